/* The changes of ALTER TABLE that concern partitions. A partition that keeps its id keeps its rows; where others get
 * new ids and their rows must live on, the job copies those. */
#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/phase.h"
#include "sqlnode/ddl/relatives.h"
#include "sqlnode/table/partition.h"

static bool is_hashed(const struct partitioning *partitioning)
{
    return partitioning->method == PARTITION_HASH || partitioning->method == PARTITION_KEY;
}

/* Appends the partitions from `first` up to `end`, but not the flagged ones. */
static void keep(struct definition *definition, size_t first, size_t end, const bool *is_left_out,
                 struct partition_list *list)
{
    for (size_t i = first; i < end; i++) {
        if (is_left_out == NULL || !is_left_out[i])
            VEC_PUSH(definition->arena, list, definition->original->partitioning.partitions[i]);
    }
}

/* For a change that moves no row. */
static int put_in_one_step(struct definition *definition, struct error *err)
{
    return definition_finish(definition, err) < 0 ? -1
                                                  : edit_put_table(definition->statement->edit, definition->table, err);
}

static int put_moving_rows(struct definition *definition, struct error *err)
{
    return definition_finish(definition, err) < 0 ? -1 : put_altered_table(definition, err);
}

static int rehash(struct definition *definition, struct partition_list list, struct error *err)
{
    for (size_t i = 0; i < list.len; i++)
        list.items[i].id = edit_new_id(definition->statement->edit);
    set_partitions(definition, list);
    return put_moving_rows(definition, err);
}

static int add_partitions(struct definition *definition, const struct ast_alter *change, struct error *err)
{
    const struct partitioning *old = &definition->original->partitioning;
    if (change->partitions.len == 0 && !is_hashed(old))
        return error_set(err, ERR_PARTITIONS_MUST_BE_DEFINED, "For %s partitions each partition must be defined",
                         old->method == PARTITION_RANGE ? "RANGE" : "LIST");
    if (change->partitions.len == 0 && change->count == 0)
        return error_set(err, ERR_ADD_NO_PARTITION, "At least one partition must be added");
    struct partition_list list = {0};
    keep(definition, 0, old->partition_count, NULL, &list);
    for (size_t i = 0; i < list.len; i++) {
        if (list.items[i].is_default)
            return refuse_unsupported("ADD PARTITION to a list with a DEFAULT partition; use REORGANIZE PARTITION",
                                      err);
    }
    if (make_partitions(definition, change->partitions, &list, err) < 0 ||
        fill_partitions(definition, old->partition_count + MIN(change->count, UINT32_MAX), &list, err) < 0)
        return -1;
    if (is_hashed(old))
        return rehash(definition, list, err);
    set_partitions(definition, list);
    return put_in_one_step(definition, err);
}

static int refuse_last_partition(struct error *err)
{
    return error_set(err, ERR_DROP_LAST_PARTITION, "Cannot remove all partitions, use DROP TABLE instead");
}

static int coalesce_partitions(struct definition *definition, uint64_t count, struct error *err)
{
    const struct partitioning *old = &definition->original->partitioning;
    if (!is_hashed(old))
        return error_set(err, ERR_COALESCE_ONLY_ON_HASH, "COALESCE PARTITION can only be used on HASH/KEY partitions");
    if (count == 0)
        return error_set(err, ERR_COALESCE_NO_PARTITION, "At least one partition must be coalesced");
    if (count >= old->partition_count)
        return refuse_last_partition(err);
    struct partition_list list = {0};
    keep(definition, 0, old->partition_count - count, NULL, &list);
    return rehash(definition, list, err);
}

/* For DROP and REORGANIZE. NULL comes with an error. */
static bool *choose_partitions(struct definition *definition, struct ast_names names, const char *verb,
                               struct error *err)
{
    const struct table *table = definition->original;
    if (is_hashed(&table->partitioning)) {
        error_format(err, ERR_ONLY_ON_RANGE_OR_LIST, "%s PARTITION can only be used on RANGE/LIST partitions", verb);
        return NULL;
    }
    bool *is_chosen = ARENA_ARRAY(definition->arena, bool, table->partitioning.partition_count);
    if (names.len > 0 && partition_select(table, names.items, names.len, is_chosen, err) == 0)
        return is_chosen;
    error_format(err, ERR_PARTITION_LIST_WRONG, "Error in list of partitions to %s", verb);
    return NULL;
}

static int drop_partitions(struct definition *definition, const struct ast_alter *change, struct error *err)
{
    const bool *is_dropped = choose_partitions(definition, change->names, "DROP", err);
    if (is_dropped == NULL)
        return excuse_if(change->is_conditional && err->code == ERR_PARTITION_LIST_WRONG, definition->context, err);
    struct partition_list list = {0};
    keep(definition, 0, definition->original->partitioning.partition_count, is_dropped, &list);
    if (list.len == 0)
        return refuse_last_partition(err);
    set_partitions(definition, list);
    return put_in_one_step(definition, err);
}

static int truncate_partitions(struct definition *definition, struct ast_names names, struct error *err)
{
    const struct table *table = definition->original;
    bool *is_chosen = names.len > 0 ? ARENA_ARRAY(definition->arena, bool, table->partitioning.partition_count) : NULL;
    if ((is_chosen != NULL && partition_select(table, names.items, names.len, is_chosen, err) < 0) ||
        empty_partitions(definition, is_chosen, err) < 0)
        return -1;
    return put_in_one_step(definition, err);
}

static int reorganize_partitions(struct definition *definition, const struct ast_alter *change, struct error *err)
{
    const struct table *table = definition->original;
    const struct partitioning *old = &table->partitioning;
    const bool *is_chosen = choose_partitions(definition, change->names, "REORGANIZE", err);
    if (is_chosen == NULL)
        return -1;
    size_t first = 0, end = old->partition_count;
    while (!is_chosen[first])
        first++;
    while (!is_chosen[end - 1])
        end--;
    if (old->method == PARTITION_RANGE && memchr(is_chosen + first, false, end - first) != NULL)
        return refuse_unsupported("REORGANIZE PARTITION of ranges that are not adjacent", err);

    struct partition_list list = {0};
    keep(definition, 0, first, NULL, &list);
    if (make_partitions(definition, change->partitions, &list, err) < 0)
        return -1;
    if (old->method == PARTITION_RANGE && end < old->partition_count &&
        partition_compare(table, old, list.items[list.len - 1].values, old->partitions[end - 1].values) != 0)
        return error_set(err, ERR_REORGANIZE_OUTSIDE_RANGE,
                         "Reorganize of range partitions cannot change total ranges except for last partition where it "
                         "can extend the range");
    keep(definition, first, old->partition_count, is_chosen, &list);
    /* Rows may enter or leave a DEFAULT partition, so it is built again too. */
    for (size_t i = 0; i < list.len; i++) {
        if (list.items[i].is_default)
            list.items[i].id = edit_new_id(definition->statement->edit);
    }
    set_partitions(definition, list);
    return put_moving_rows(definition, err);
}

/* ---- EXCHANGE ---- */

static bool stores_alike_column(const struct column *a, const struct column *b)
{
    bool is_generated = a->generation_expression != NULL;
    return a->id == b->id && name_equal(a->name, b->name) && type_equal(&a->type, &b->type) &&
           a->type.is_nullable == b->type.is_nullable && value_identical(a->absent_value, b->absent_value) &&
           is_generated == (b->generation_expression != NULL) &&
           (!is_generated || strcmp(a->generation_expression, b->generation_expression) == 0);
}

static bool stores_alike_index(const struct index *a, const struct index *b)
{
    bool is_alike = b != NULL && a->part_count == b->part_count && a->is_unique == b->is_unique &&
                    a->is_primary == b->is_primary && a->shard_bits == b->shard_bits;
    for (size_t i = 0; is_alike && i < a->part_count; i++)
        is_alike = a->parts[i].column == b->parts[i].column && a->parts[i].prefix_chars == b->parts[i].prefix_chars;
    return is_alike;
}

static bool enforces_checks_of(const struct table *table, const struct table *other)
{
    for (size_t i = 0; i < other->check_count; i++) {
        if (other->checks[i].is_enforced && !table_enforces_check(table, other->checks[i].expression))
            return false;
    }
    return true;
}

/* Whether the stored rows and entries of each are, as they stand, those of the other. */
static bool stores_alike(const struct table *a, const struct table *b)
{
    bool is_alike = a->column_count == b->column_count && a->index_count == b->index_count &&
                    a->auto_id.kind == b->auto_id.kind && a->auto_id.column == b->auto_id.column &&
                    a->auto_id.shard_bits == b->auto_id.shard_bits && a->auto_id.range_bits == b->auto_id.range_bits &&
                    a->row_id_shard_bits_max == b->row_id_shard_bits_max && enforces_checks_of(a, b) &&
                    enforces_checks_of(b, a);
    for (size_t i = 0; is_alike && i < a->column_count; i++)
        is_alike = stores_alike_column(&a->columns[i], &b->columns[i]);
    for (size_t i = 0; is_alike && i < a->index_count; i++)
        is_alike = stores_alike_index(&a->indexes[i], table_find_index_by_id(b, a->indexes[i].id));
    return is_alike;
}

/* The job is the plain table's. Its next layout has the other table's bounds, with its own id in the exchanged
 * partition and none in the rest, so that writers and the backfill refuse any row that would not fit. That is done even
 * WITHOUT VALIDATION, since pruning would hide a misplaced row. */
static int start_exchange(struct definition *definition, const struct ast_alter *change, struct error *err)
{
    struct ddl_statement *statement = definition->statement;
    const struct schema *schema = definition->context->schema;
    const struct table *table = definition->original;
    const struct table *plain = require_stored_table(definition->context, change->table, err);
    if (plain == NULL || require_idle(schema, plain, definition->arena, err) < 0)
        return -1;
    if (plain->owner != 0)
        return error_set(err, ERR_EXCHANGE_WITH_TEMPORARY, "Table to exchange with partition is temporary: '%s'",
                         plain->name);
    if (plain->partitioning.method != PARTITION_NONE)
        return error_set(err, ERR_EXCHANGE_WITH_PARTITIONED, "Table to exchange with partition is partitioned: '%s'",
                         plain->name);
    if (plain->foreign_key_count > 0 || schema_child_tables(schema, plain, definition->arena).len > 0)
        return error_set(err, ERR_EXCHANGE_WITH_FOREIGN_KEY,
                         "Table to exchange with partition has foreign key references: '%s'", plain->name);
    bool *is_chosen = ARENA_ARRAY(definition->arena, bool, table->partitioning.partition_count);
    if (partition_select(table, &change->name, 1, is_chosen, err) < 0)
        return -1;
    if (!stores_alike(table, plain))
        return error_set(err, ERR_EXCHANGE_DEFINITIONS_DIFFER, "Tables have different definitions");

    struct partition_list marked = {0};
    keep(definition, 0, table->partitioning.partition_count, NULL, &marked);
    for (size_t i = 0; i < marked.len; i++)
        marked.items[i].id = is_chosen[i] ? plain->partitioning.partitions[0].id : 0;
    struct table target = *plain;
    target.next_partitioning = table->partitioning;
    target.next_partitioning.partitions = marked.items;

    Catalog__Job *job = statement->revision.job;
    job->table_id = 0;
    job->exchanged_table_id = table->id;
    name_job(statement, plain);
    return phase_start(&statement->revision, plain, &target, err);
}

int alter_partitions(struct definition *definition, const struct ast_alter *change, struct error *err)
{
    if (change->kind == AST_ALTER_PARTITION_BY)
        return define_partitioning(definition, change->partitioning, err) < 0 ? -1 : put_moving_rows(definition, err);
    if (definition->original->partitioning.method == PARTITION_NONE)
        return error_set(err, ERR_NOT_PARTITIONED, "Partition management on a not partitioned table is not possible");
    switch (change->kind) {
    case AST_ALTER_ADD_PARTITION:
        return add_partitions(definition, change, err);
    case AST_ALTER_DROP_PARTITION:
        return drop_partitions(definition, change, err);
    case AST_ALTER_TRUNCATE_PARTITION:
        return truncate_partitions(definition, change->names, err);
    case AST_ALTER_COALESCE_PARTITION:
        return coalesce_partitions(definition, change->count, err);
    case AST_ALTER_REORGANIZE_PARTITION:
        return reorganize_partitions(definition, change, err);
    case AST_ALTER_EXCHANGE_PARTITION:
        return start_exchange(definition, change, err);
    default:
        definition->table->partitioning =
            whole_table_partitioning(edit_new_id(definition->statement->edit), definition->arena);
        return put_moving_rows(definition, err);
    }
}
