/* The changes of ALTER TABLE that concern columns. A column whose stored values must change gets a new id, and so do
 * its indexes: the job builds them beside the old ones. */
#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/relatives.h"
#include "sqlnode/ddl/sql_text.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/table/derive.h"
#include "sqlnode/table/ids.h"
#include "sqlnode/table/reference.h"

static const struct column *require_column(const struct definition *definition, const char *name, struct error *err)
{
    const struct column *column = table_find_column(definition->table, name);
    if (column != NULL && column->id != ROW_ID_COLUMN_ID)
        return column;
    error_format(err, ERR_BAD_FIELD, "Unknown column '%s' in '%s'", name, definition->table->name);
    return NULL;
}

/* A change names a column as it was before the statement, so that columns can trade names. */
static const struct column *require_changed_column(const struct definition *definition, const char *name,
                                                   struct error *err)
{
    const struct column *known = table_find_column(definition->original, name);
    const struct column *column = known != NULL ? column_successor(known, definition->table) : NULL;
    return column != NULL ? column : require_column(definition, name, err);
}

static bool is_new(const struct definition *definition, const struct column *column)
{
    return column->source_column_id == 0 && table_find_column_by_id(definition->original, column->id) == NULL;
}

/* `*position` is where the column stays without FIRST or AFTER. `moved` is NULL for a new one. */
static int choose_position(const struct definition *definition, const struct ast_alter *change,
                           const struct column *moved, size_t *position, struct error *err)
{
    if (change->is_first)
        *position = 0;
    if (change->after == NULL)
        return 0;
    const struct column *after = require_column(definition, change->after, err);
    if (after == NULL)
        return -1;
    if (after == moved)
        return error_set(err, ERR_BAD_FIELD, "Unknown column '%s' in '%s'", change->after, definition->table->name);
    *position = column_position(definition->table, after) + (moved == NULL || after < moved);
    return 0;
}

static int define_own_constraints(struct definition *definition, const struct ast_column *ast, struct error *err)
{
    for (size_t i = 0; i < ast->constraints.len; i++) {
        if (define_constraint(definition, ast->constraints.items[i], ast->name, err) < 0)
            return -1;
    }
    return 0;
}

static int add_column(struct definition *definition, const struct ast_alter *change, struct error *err)
{
    struct column column;
    struct auto_id auto_id;
    size_t position = table_named_column_count(definition->table);
    if (make_column(definition, change->column, &column, &auto_id, err) < 0 ||
        choose_position(definition, change, NULL, &position, err) < 0)
        return -1;
    if (auto_id.kind == AUTO_ID_RANDOM)
        return refuse_auto_random("unsupported add column with AUTO_RANDOM", err);
    if (auto_id.kind == AUTO_ID_INCREMENT)
        return refuse_unsupported("add column with AUTO_INCREMENT", err);
    if (column.default_kind == DEFAULT_SEQUENCE)
        return error_set(err, ERR_SEQUENCE_DEFAULT_IN_ADD_COLUMN,
                         "Unsupported using sequence as default value in add column '%s'", column.name);
    if (place_column(definition, column, change->column, position, err) < 0)
        return -1;
    return define_own_constraints(definition, change->column, err);
}

/* Stored expressions go by name, so a column that one reads can be neither dropped nor renamed. */
static int require_no_reader(const struct definition *definition, const struct column *column, struct error *err)
{
    const struct table *table = definition->table;
    struct arena *arena = definition->arena;
    if (partitioning_has_column(&table->partitioning, column_position(table, column)))
        return error_set(err, ERR_PARTITIONING_DEPENDS,
                         "Column '%s' has a partitioning function dependency and cannot be dropped or renamed.",
                         column->name);
    for (size_t i = 0; i < table->public_column_count; i++) {
        bool is_read = text_reads_column(table->columns[i].generation_expression, column->name, arena);
        if (is_read && table->columns[i].visibility == COLUMN_INDEX_PART)
            return error_set(err, ERR_EXPRESSION_INDEX_DEPENDS,
                             "Column '%s' has a functional index dependency and cannot be dropped or renamed.",
                             column->name);
        if (is_read)
            return error_set(err, ERR_GENERATED_COLUMN_DEPENDS, "Column '%s' has a generated column dependency.",
                             column->name);
        if (text_reads_column(table->columns[i].default_expression, column->name, arena))
            return error_set(
                err, ERR_DEFAULT_EXPRESSION_DEPENDS,
                "Column '%s' of table '%s' has a default value expression dependency and cannot be dropped "
                "or renamed.",
                column->name, table->name);
    }
    for (size_t i = 0; i < table->check_count; i++) {
        if (text_reads_column(table->checks[i].expression, column->name, arena))
            return error_set(err, ERR_CHECK_DEPENDS,
                             "Check constraint '%s' uses column '%s', hence column cannot be dropped or renamed.",
                             table->checks[i].name, column->name);
    }
    return 0;
}

/* A foreign key that has the column on either side, or NULL. `*child` is NULL if the column is the referencing one. */
static const struct foreign_key *find_foreign_key(const struct definition *definition, const struct column *column,
                                                  const struct table **child)
{
    const struct table *table = definition->table, *original = definition->original;
    *child = NULL;
    for (const struct foreign_key *key = table->foreign_keys; key != table->foreign_keys + table->foreign_key_count;
         key++) {
        for (size_t i = 0; i < key->column_count; i++) {
            if (key->columns[i] == column_position(table, column))
                return key;
        }
    }
    const struct column *known = table_find_column_by_id(original, column->id);
    struct table_list children = schema_child_tables(definition->context->schema, original, definition->arena);
    for (size_t c = 0; known != NULL && c < children.len; c++) {
        *child = children.items[c]->id == table->id ? table : children.items[c];
        for (size_t k = 0; k < (*child)->foreign_key_count; k++) {
            const struct foreign_key *key = &(*child)->foreign_keys[k];
            for (size_t i = 0; foreign_key_refers_to(key, original) && i < key->column_count; i++) {
                if (name_equal(key->parent_columns[i], known->name))
                    return key;
            }
        }
    }
    return NULL;
}

static void drop_checks_of_column_alone(struct definition *definition, const char *name)
{
    struct shape *shape = &definition->shape;
    for (size_t i = shape->checks.len; i-- > 0;) {
        struct ast_names names = columns_read_by(shape->checks.items[i].expression, definition->arena);
        bool reads_only_it = names.len > 0;
        for (size_t k = 0; k < names.len; k++)
            reads_only_it = reads_only_it && name_equal(names.items[k], name);
        if (reads_only_it)
            VEC_REMOVE_AT(&shape->checks, i);
    }
    shape_sync(shape);
}

/* As in MySQL, an index goes on without the column. */
static void drop_from_indexes(struct definition *definition, size_t position)
{
    struct shape *shape = &definition->shape;
    for (size_t i = shape->indexes.len; i-- > 0;) {
        struct index *index = &shape->indexes.items[i];
        if (!index_has_column(index, position))
            continue;
        VEC(struct index_part) parts = {0};
        for (size_t k = 0; k < index->part_count; k++) {
            if (index->parts[k].column != position)
                VEC_PUSH(definition->arena, &parts, index->parts[k]);
        }
        index->parts = parts.items;
        index->part_count = parts.len;
        if (parts.len > 0)
            index->id = ++shape->table.last_index_id;
        else
            VEC_REMOVE_AT(&shape->indexes, i);
    }
}

static int drop_column(struct definition *definition, const char *name, struct error *err)
{
    struct table *table = definition->table;
    const struct column *column = require_column(definition, name, err);
    if (column == NULL)
        return refuse_drop(name, err);
    size_t position = column_position(table, column);
    const struct table *child;
    const struct foreign_key *key = find_foreign_key(definition, column, &child);
    if (key != NULL && child == NULL)
        return error_set(err, ERR_COLUMN_NEEDED_BY_FOREIGN_KEY,
                         "Cannot drop column '%s': needed in a foreign key constraint '%s'", name, key->name);
    if (key != NULL)
        return error_set(err, ERR_COLUMN_NEEDED_BY_CHILD,
                         "Cannot drop column '%s': needed in a foreign key constraint '%s' of table '%s'", name,
                         key->name, child->name);
    drop_checks_of_column_alone(definition, name);
    if (require_no_reader(definition, column, err) < 0)
        return -1;
    if (table_primary_key(table) != NULL && index_has_column(table_primary_key(table), position))
        return refuse_unsupported("drop column that is part of the primary key", err);
    if (table->auto_id.kind != AUTO_ID_NONE && table->auto_id.column == position)
        table->auto_id = (struct auto_id){0};
    drop_from_indexes(definition, position);
    shape_remove_column(&definition->shape, position);
    return 0;
}

static bool extends_members(const struct type *from, const struct type *to)
{
    for (size_t i = 0; i < from->member_count; i++) {
        if (i == to->member_count || !slice_equal(from->members[i], to->members[i]))
            return false;
    }
    return true;
}

bool type_keeps_values(const struct type *from, const struct type *to)
{
    if (type_is_integer(from) && type_is_integer(to))
        return from->is_unsigned == to->is_unsigned && from->id <= to->id;
    if (from->collation != to->collation)
        return false;
    if (type_is_string(from) && type_is_string(to)) {
        uint64_t width = from->collation->charset->character_bytes_max;
        if (to->id == TYPE_TEXT)
            return (from->id == TYPE_TEXT ? from->length : from->length * width) <= to->length;
        if (to->id == TYPE_CHAR)
            return from->id == TYPE_CHAR &&
                   (to->collation == COLLATION_BINARY ? from->length == to->length : from->length <= to->length);
        return from->id != TYPE_TEXT && from->length <= to->length;
    }
    if (from->id != to->id)
        return false;
    if (type_class(from) == CLASS_MEMBER)
        return extends_members(from, to);
    return type_is_temporal(from) ? from->scale <= to->scale : type_equal(from, to);
}

static bool same_text(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static void fit_prefixes(struct definition *definition, struct index *index, size_t position, const struct type *type)
{
    struct index_part *parts = ARENA_ARRAY(definition->arena, struct index_part, index->part_count);
    for (size_t i = 0; i < index->part_count; i++) {
        parts[i] = index->parts[i];
        if (parts[i].column == position &&
            (!type_is_string(type) || (type->id != TYPE_TEXT && parts[i].prefix_chars >= type->length)))
            parts[i].prefix_chars = 0;
    }
    index->parts = parts;
}

int rebuild_column(struct definition *definition, size_t position, struct column *column, struct error *err)
{
    struct table *table = definition->table;
    struct column *old = &definition->shape.columns.items[position];
    const struct index *primary = table_primary_key(table);
    if (primary != NULL && index_has_column(primary, position))
        return refuse_unsupported("modify column: this column has primary key flag", err);
    if (partitioning_has_column(&table->partitioning, position))
        return refuse_unsupported("modify column: this column is a partitioning column", err);
    if (column->generation_expression == NULL && !is_new(definition, old))
        column->source_column_id = old->source_column_id != 0 ? old->source_column_id : old->id;
    if ((old->type.id == TYPE_TIMESTAMP) != (column->type.id == TYPE_TIMESTAMP))
        column->source_time_zone = definition->statement->revision.job->time_zone;
    column->absent_value = VALUE_OF_NULL;
    column->id = old->id = ++table->last_column_id;
    for (size_t i = 0; i < table->index_count; i++) {
        struct index *index = &definition->shape.indexes.items[i];
        if (!index_has_column(index, position))
            continue;
        index->id = ++table->last_index_id;
        fit_prefixes(definition, index, position, &column->type);
    }
    return 0;
}

static int require_rebuildable(struct definition *definition, const struct column *column, const struct type *type,
                               struct error *err)
{
    const struct table *table = definition->table, *child;
    const struct foreign_key *key = find_foreign_key(definition, column, &child);
    if (key != NULL && (!type_is_string(type) || type->collation != column->type.collation))
        return error_set(err, ERR_FOREIGN_KEY_TYPES_DIFFER,
                         "The new type of column '%s' is incompatible with foreign key constraint '%s'.", column->name,
                         key->name);
    if (key != NULL)
        return error_set(err, child == NULL ? ERR_FOREIGN_KEY_COLUMN_CHANGED : ERR_REFERENCED_COLUMN_CHANGED,
                         "Cannot change column '%s': used in a foreign key constraint '%s'", column->name, key->name);
    for (size_t i = 0; i < table_named_column_count(table); i++) {
        if (text_reads_column(table->columns[i].generation_expression, column->name, definition->arena))
            return refuse_unsupported("modify column: a generated column reads this column", err);
    }
    return 0;
}

/* The keys of other tables follow when the new name becomes public. */
static void rename_in_own_references(struct definition *definition, const char *from, const char *to)
{
    for (size_t k = 0; k < definition->shape.foreign_keys.len; k++) {
        struct foreign_key *key = &definition->shape.foreign_keys.items[k];
        if (!foreign_key_refers_to(key, definition->table))
            continue;
        const char **names = ARENA_ARRAY(definition->arena, const char *, key->column_count);
        for (size_t i = 0; i < key->column_count; i++)
            names[i] = name_equal(key->parent_columns[i], from) ? to : key->parent_columns[i];
        key->parent_columns = names;
    }
}

/* Makes `column` the successor of the one at `position`, and puts it at `new_position`. */
static int replace_column(struct definition *definition, size_t position, struct column column,
                          const struct ast_column *ast, size_t new_position, struct error *err)
{
    const struct column *old = &definition->table->columns[position];
    column.id = old->id;
    column.source_column_id = old->source_column_id;
    column.source_time_zone = old->source_time_zone;
    column.absent_value = old->absent_value;
    if (!name_equal(old->name, column.name) && require_no_reader(definition, old, err) < 0)
        return -1;
    if ((old->generation_expression == NULL) != (column.generation_expression == NULL))
        return error_set(err, ERR_UNSUPPORTED_FOR_GENERATED_COLUMN,
                         "'Changing the STORED status' is not supported for generated columns.");
    bool is_rebuilt = !type_keeps_values(&old->type, &column.type) ||
                      !same_text(old->generation_expression, column.generation_expression);
    /* KEY partitions hash a value's text, which shows its scale. */
    is_rebuilt |=
        old->type.scale != column.type.scale && partitioning_has_column(&definition->table->partitioning, position);
    if (is_rebuilt && (require_rebuildable(definition, old, &column.type, err) < 0 ||
                       rebuild_column(definition, position, &column, err) < 0))
        return -1;
    rename_in_own_references(definition, old->name, column.name);
    return place_column(definition, column, ast, new_position, err);
}

static int require_room_for_shards(struct definition *definition, struct auto_id wanted, struct error *err)
{
    struct table widened = *definition->table;
    widened.auto_id = wanted;
    bool is_in_the_way;
    if (counter_exceeds(definition, wanted.counter, auto_id_source(&widened).counter_max, &is_in_the_way, err) < 0)
        return -1;
    return is_in_the_way ? refuse_auto_random("the ids so far would reach into the shard bits", err) : 0;
}

/* phpMyAdmin's dumps add the attribute last. Their sql_mode keeps zeros, so no row changes. */
static int add_auto_increment(struct definition *definition, const struct column *old, const struct type *type,
                              struct error *err)
{
    const struct table *original = definition->original;
    const struct column *stored = table_find_column_by_id(original, old->id);
    if (!context_is_restoring(definition->context) || stored == NULL || stored->type.is_nullable ||
        !type_is_integer(type) || !type_keeps_values(&stored->type, type) ||
        table_index_led_by(original, &(size_t){column_position(original, stored)}, 1) == NULL)
        return refuse_unsupported("modify column: can't set auto_increment", err);
    struct auto_id *auto_id = &definition->table->auto_id;
    if (auto_id->kind != AUTO_ID_NONE)
        return refuse_auto_key(err);
    *auto_id = (struct auto_id){AUTO_ID_INCREMENT, column_position(definition->table, old)};
    return start_counter_above(definition, stored, &auto_id->counter, err);
}

static int randomize_ids(struct definition *definition, const struct column *old, struct auto_id wanted,
                         struct error *err)
{
    struct table *table = definition->table;
    struct auto_id had = table->auto_id;
    if (had.kind == AUTO_ID_NONE || had.column != column_position(table, old))
        return refuse_auto_random("only an AUTO_INCREMENT clustered primary key can become AUTO_RANDOM", err);
    if (had.kind == AUTO_ID_RANDOM && (wanted.shard_bits < had.shard_bits || wanted.range_bits != had.range_bits))
        return refuse_auto_random("the shard bits can only rise, and the range bits cannot change", err);
    wanted.column = had.column;
    wanted.counter = had.counter;
    if (require_room_for_shards(definition, wanted, err) < 0)
        return -1;
    table->auto_id = wanted;
    return 0;
}

static int change_auto_id(struct definition *definition, const struct column *old, const struct type *type,
                          struct auto_id wanted, struct error *err)
{
    struct table *table = definition->table;
    bool had_ids = table->auto_id.kind != AUTO_ID_NONE && table->auto_id.column == column_position(table, old);
    struct auto_id had = had_ids ? table->auto_id : (struct auto_id){0};
    if (wanted.kind == AUTO_ID_INCREMENT)
        return had.kind == AUTO_ID_INCREMENT ? 0 : add_auto_increment(definition, old, type, err);
    if (had.kind == AUTO_ID_INCREMENT && !context_number(definition->context, VAR_TIDB_ALLOW_REMOVE_AUTO_INC))
        return refuse_unsupported(
            "modify column: can't remove auto_increment without @@tidb_allow_remove_auto_inc enabled", err);
    if (wanted.kind == AUTO_ID_NONE) {
        if (had.kind == AUTO_ID_RANDOM)
            return refuse_auto_random("the attribute cannot be removed", err);
        table->auto_id = had_ids ? wanted : table->auto_id;
        return 0;
    }
    return old->type.id == type->id && old->type.is_unsigned == type->is_unsigned
               ? randomize_ids(definition, old, wanted, err)
               : refuse_auto_random("the column's type cannot change", err);
}

static int change_column(struct definition *definition, const struct column *old, const struct ast_alter *change,
                         struct error *err)
{
    size_t position = column_position(definition->table, old), new_position = position;
    struct column column;
    struct auto_id auto_id;
    if (make_column(definition, change->column, &column, &auto_id, err) < 0 ||
        choose_position(definition, change, old, &new_position, err) < 0 ||
        change_auto_id(definition, old, &column.type, auto_id, err) < 0 ||
        replace_column(definition, position, column, change->column, new_position, err) < 0)
        return -1;
    return define_own_constraints(definition, change->column, err);
}

int alter_column(struct definition *definition, const struct ast_alter *change, struct error *err)
{
    if (change->kind == AST_ALTER_ADD_COLUMN)
        return add_column(definition, change, err);
    if (change->kind == AST_ALTER_DROP_COLUMN)
        return drop_column(definition, change->name, err);
    const struct table *table = definition->table;
    const struct column *old = require_changed_column(definition, change->name, err);
    if (old == NULL)
        return -1;
    if (change->kind == AST_ALTER_CHANGE_COLUMN)
        return change_column(definition, old, change, err);
    if (change->kind == AST_ALTER_COLUMN_RANDOM) {
        struct auto_id wanted;
        return make_auto_random(change->column, &old->type, &wanted, err) < 0
                   ? -1
                   : randomize_ids(definition, old, wanted, err);
    }

    size_t position = column_position(table, old);
    struct column column = *old;
    if (change->kind == AST_ALTER_RENAME_COLUMN)
        column.name = change->new_name;
    else if (change->kind == AST_ALTER_COLUMN_VISIBLE)
        column.visibility = change->is_on ? COLUMN_VISIBLE : COLUMN_INVISIBLE;
    else if (set_default(definition, &column, change->default_value, err) < 0)
        return -1;
    if (column.default_kind != DEFAULT_NONE && table->auto_id.kind != AUTO_ID_NONE && table->auto_id.column == position)
        return table->auto_id.kind == AUTO_ID_RANDOM
                   ? refuse_auto_random("it does not go with DEFAULT", err)
                   : error_set(err, ERR_INVALID_DEFAULT, "Invalid default value for '%s'", column.name);
    if (check_name(column.name, NAME_OF_COLUMN, err) < 0)
        return -1;
    return replace_column(definition, position, column, NULL, position, err);
}

int convert_charset(struct definition *definition, struct error *err)
{
    const struct table *table = definition->table;
    for (size_t i = 0; i < table_named_column_count(table); i++) {
        struct column column = table->columns[i];
        struct type from = column.type;
        if (from.collation == NULL || from.collation == COLLATION_BINARY || from.collation == table->collation)
            continue;
        change_type_collation(&column.type, table->collation, definition->arena);
        if (type_check_column(&column.type, column.name, err) < 0 ||
            column_convert(definition->context, &column, &column.default_value, &from, 1, definition->arena, err) < 0 ||
            replace_column(definition, i, column, NULL, i, err) < 0)
            return -1;
    }
    return 0;
}

/* Old rows are not rewritten, so they can take only a default that is the same for all of them. */
static int set_absent_value(struct definition *definition, struct column *column, struct error *err)
{
    struct context *context = definition->context;
    const struct expr *expr;
    switch (column->default_kind) {
    case DEFAULT_CONSTANT:
        column->absent_value = column->default_value;
        return 0;
    case DEFAULT_NOW:
        column->absent_value = eval_now(&context->eval, &column->type);
        return 0;
    case DEFAULT_EXPRESSION:
        if (statement_bind_stored(context, definition->table, column->default_expression, definition->arena, &expr,
                                  err) < 0)
            return -1;
        if (!expr_is_fixed(expr))
            return refuse_unsupported("add column with a default that differs from row to row; add the column first, "
                                      "then set its default",
                                      err);
        if (column_compute(context, column, expr, NULL, 1, definition->arena, &column->absent_value, err) < 0)
            return -1;
        return column_replace_null(context, column, true, &column->absent_value, err);
    default:
        column->absent_value =
            column->type.is_nullable ? VALUE_OF_NULL : eval_implicit_default(&context->eval, &column->type);
        return 0;
    }
}

/* Whether `table` has a generated column or a check that `other` lacks, and so would be hidden beside it. */
static bool has_own_expression(const struct table *table, const struct table *other, bool counts_checks)
{
    for (size_t i = 0; i < table->public_column_count; i++) {
        if (table->columns[i].generation_expression != NULL &&
            table_find_column_by_id(other, table->columns[i].id) == NULL)
            return true;
    }
    for (size_t i = 0; counts_checks && i < table->check_count; i++) {
        if (table->checks[i].is_enforced && !table_enforces_check(other, table->checks[i].expression))
            return true;
    }
    return false;
}

int finish_column_changes(struct definition *definition, struct error *err)
{
    const struct table *table = definition->table, *original = definition->original;
    bool renames = false;
    for (size_t i = 0; i < table->public_column_count; i++) {
        struct column *column = &definition->shape.columns.items[i];
        const struct column *earlier = table_find_column_by_id(original, column->id);
        renames = renames || (earlier != NULL && !name_equal(earlier->name, column->name));
        if (is_new(definition, column) && column->generation_expression == NULL &&
            set_absent_value(definition, column, err) < 0)
            return -1;
    }
    if (renames && (has_own_expression(table, original, true) || has_own_expression(original, table, false)))
        return refuse_unsupported("rename of a column together with a change of generated columns or checks", err);
    return 0;
}
