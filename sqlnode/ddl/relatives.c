#include "sqlnode/ddl/relatives.h"

#include "sqlnode/ddl/job.h"
#include "sqlnode/ddl/shape.h"
#include "sqlnode/table/ids.h"
#include "sqlnode/table/reference.h"

static int require_no_job(const struct table *table, struct error *err)
{
    if (table == NULL || table->job_id == 0)
        return 0;
    return error_set(err, ERR_IN_USE, "Another schema change is at work on '%s.%s'", table->database, table->name);
}

int require_idle(const struct schema *schema, const struct table *table, struct arena *arena, struct error *err)
{
    struct table_list children = schema_child_tables(schema, table, arena);
    for (size_t i = 0; i < children.len; i++) {
        if (require_no_job(children.items[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        struct table_name parent = table->foreign_keys[i].parent;
        if (require_no_job(schema_find_table(schema, parent.database, parent.name), err) < 0)
            return -1;
    }
    return require_no_job(table, err);
}

int require_free_name(const struct schema *schema, const struct table *table, struct error *err)
{
    const struct database *database = schema_find_database(schema, table->database);
    if (database == NULL)
        return error_set(err, ERR_BAD_DB, "Unknown database '%s'", table->database);
    if (database->is_virtual)
        return error_set(err, ERR_DB_ACCESS_DENIED, "Access denied to database '%s'", database->name);
    const struct table *holder = schema_find_owned_table(schema, table->owner, table->database, table->name);
    if (holder != NULL && holder->id != table->id)
        return error_set(err, ERR_TABLE_EXISTS, "Table '%s' already exists", table->name);
    return 0;
}

const struct column *column_successor(const struct column *column, const struct table *table)
{
    for (size_t i = 0; i < table->public_column_count; i++) {
        if (table->columns[i].id == column->id || table->columns[i].source_column_id == column->id)
            return &table->columns[i];
    }
    return NULL;
}

bool follow_parent_names(struct foreign_key *key, const struct table *before, const struct table *after,
                         struct arena *arena)
{
    bool differs = strcmp(before->database, after->database) != 0 || strcmp(before->name, after->name) != 0;
    const char **names = ARENA_ARRAY(arena, const char *, key->column_count);
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = table_find_column(before, key->parent_columns[i]);
        column = column != NULL ? column_successor(column, after) : NULL;
        names[i] = column != NULL ? column->name : key->parent_columns[i];
        differs = differs || strcmp(names[i], key->parent_columns[i]) != 0;
    }
    key->parent = (struct table_name){after->database, after->name};
    key->parent_columns = names;
    return differs;
}

int put_table_and_follow(struct edit *edit, const struct table *table, struct error *err)
{
    const struct table *before = schema_find_table_by_id(edit->draft, table->id);
    if (edit_put_table(edit, table, err) < 0)
        return -1;
    struct table_list children = schema_child_tables(edit->draft, before, edit->arena);
    for (size_t i = 0; i < children.len; i++) {
        if (children.items[i]->id == table->id)
            continue;
        struct shape child;
        shape_init(&child, children.items[i], edit->arena);
        bool differs = false;
        for (size_t k = 0; k < child.foreign_keys.len; k++) {
            if (foreign_key_refers_to(&child.foreign_keys.items[k], before))
                differs |= follow_parent_names(&child.foreign_keys.items[k], before, table, edit->arena);
        }
        if (differs && edit_put_table(edit, &child.table, err) < 0)
            return -1;
    }
    return 0;
}

int raise_counter(const struct services *services, uint64_t counter_id, uint64_t floor, struct error *err)
{
    Pd__AllocateIdsRequest request = PD__ALLOCATE_IDS_REQUEST__INIT;
    request.counter_id = counter_id;
    request.floor = floor;
    struct arena arena = {0};
    const void *answer = pd_call(services->pd, RPC_PD_ALLOCATE_IDS, &request, pd_deadline_ms(services), &arena, err);
    arena_fini(&arena);
    return answer != NULL ? 0 : -1;
}

static int level_counters(const struct services *services, uint64_t a_id, uint64_t b_id, struct error *err)
{
    uint64_t a_next, b_next;
    if (autoid_next_unreserved(services->io, services->pd, a_id, &a_next, err) < 0 ||
        autoid_next_unreserved(services->io, services->pd, b_id, &b_next, err) < 0)
        return -1;
    return raise_counter(services, a_next < b_next ? a_id : b_id, MAX(a_next, b_next) - 1, err);
}

static int level_and_renew(const struct services *services, struct counter *a, struct counter *b, struct error *err)
{
    if (a->id == 0)
        return 0;
    a->generation++;
    b->generation++;
    return level_counters(services, a->id, b->id, err);
}

int exchange_partition(const struct services *services, struct table *partitioned, struct table *plain,
                       const struct partitioning *marked, struct arena *arena, struct error *err)
{
    size_t count = partitioned->partitioning.partition_count;
    struct partition *partitions = ARENA_ARRAY(arena, struct partition, count);
    struct partition *whole = ARENA_NEW(arena, struct partition);
    for (size_t i = 0; i < count; i++) {
        partitions[i] = partitioned->partitioning.partitions[i];
        if (marked->partitions[i].id != 0) {
            whole->id = partitions[i].id;
            partitions[i].id = marked->partitions[i].id;
        }
    }
    partitioned->partitioning.partitions = partitions;
    plain->partitioning.partitions = whole;
    plain->has_inherited_rows = partitioned->has_inherited_rows = true;

    /* Rows may still hold columns and entries of ids that the other table has dropped. */
    plain->last_column_id = partitioned->last_column_id = MAX(plain->last_column_id, partitioned->last_column_id);
    plain->last_index_id = partitioned->last_index_id = MAX(plain->last_index_id, partitioned->last_index_id);

    /* Writers go on until the fence, so either table may get rows whose ids its counter has yet to give. */
    for (int i = 0; i < 2 && plain->auto_id.kind != AUTO_ID_NONE; i++) {
        uint64_t counter_id = (i == 0 ? plain : partitioned)->auto_id.counter.id;
        if (raise_counter(services, explicit_values_counter_id(counter_id), 1, err) < 0)
            return -1;
    }
    if (level_and_renew(services, &partitioned->auto_id.counter, &plain->auto_id.counter, err) < 0)
        return -1;
    return level_and_renew(services, &partitioned->row_id_counter, &plain->row_id_counter, err);
}
