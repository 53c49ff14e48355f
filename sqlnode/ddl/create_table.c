/* CREATE TABLE, and the checks that every definition passes. */
#include <inttypes.h>

#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/relatives.h"
#include "sqlnode/table/ids.h"

void definition_init(struct definition *definition, struct ddl_statement *statement, const struct table *table,
                     bool is_new)
{
    *definition = (struct definition){
        .statement = statement,
        .context = statement->context,
        .arena = statement->arena,
        .table = &definition->shape.table,
        .original = is_new ? NULL : table,
    };
    shape_init(&definition->shape, table, statement->arena);
}

int definition_finish(struct definition *definition, struct error *err)
{
    if (table_named_column_count(definition->table) == 0)
        return error_set(err, ERR_CANT_REMOVE_ALL_FIELDS,
                         "You can't delete all columns with ALTER TABLE; use DROP TABLE instead");
    drop_superseded_indexes(definition);
    drop_unused_expression_parts(definition);
    if (retype_expression_parts(definition, err) < 0 || check_indexes(definition, err) < 0 ||
        check_columns(definition, err) < 0 || check_partitioning(definition, err) < 0 ||
        check_constraints(definition, err) < 0)
        return -1;
    return check_table_options(definition, err);
}

static int define_columns(struct definition *definition, struct ast_columns columns, struct error *err)
{
    const struct selection *selection = definition->statement->selection;
    if (columns.len == 0 && selection == NULL)
        return error_set(err, ERR_TABLE_MUST_HAVE_COLUMNS, "A table must have at least 1 column");
    for (size_t i = 0; i < columns.len; i++) {
        struct column column;
        struct auto_id auto_id;
        if (make_column(definition, columns.items[i], &column, &auto_id, err) < 0 ||
            place_column(definition, column, columns.items[i], i, err) < 0)
            return -1;
        if (auto_id.kind == AUTO_ID_NONE)
            continue;
        if (definition->table->auto_id.kind != AUTO_ID_NONE)
            return auto_id.kind == AUTO_ID_RANDOM || definition->table->auto_id.kind == AUTO_ID_RANDOM
                       ? refuse_auto_random("a table may have only one column of generated ids", err)
                       : refuse_auto_key(err);
        auto_id.column = i;
        definition->table->auto_id = auto_id;
    }
    return selection != NULL ? add_selected_columns(definition, selection, err) : 0;
}

static const char *column_of_constraint(struct ast_columns columns, const struct ast_constraint *constraint)
{
    for (size_t i = 0; i < columns.len; i++) {
        for (size_t k = 0; k < columns.items[i]->constraints.len; k++) {
            if (columns.items[i]->constraints.items[k] == constraint)
                return columns.items[i]->name;
        }
    }
    return NULL;
}

/* Foreign keys come last, so that they find the indexes that are written after them. */
static int define_constraints(struct definition *definition, const struct ast_create_table *ast, struct error *err)
{
    for (int wants_foreign_keys = 0; wants_foreign_keys < 2; wants_foreign_keys++) {
        for (size_t i = 0; i < ast->constraints.len; i++) {
            const struct ast_constraint *constraint = ast->constraints.items[i];
            if ((constraint->kind == AST_CONSTRAINT_FOREIGN_KEY) == wants_foreign_keys &&
                define_constraint(definition, constraint, column_of_constraint(ast->columns, constraint), err) < 0)
                return -1;
        }
    }
    return 0;
}

static void add_row_id(struct definition *definition)
{
    struct column column = {.name = ROW_ID_NAME, .id = ROW_ID_COLUMN_ID, .type = type_integer(TYPE_BIGINT, false)};
    column.type.is_nullable = false;
    shape_place_column(&definition->shape, column, definition->table->column_count);
}

static int define_table(struct definition *definition, const struct ast_create_table *ast, struct error *err)
{
    struct table *table = definition->table;
    table->partitioning = whole_table_partitioning(table->id, definition->arena);
    if (collation_of_options(ast->options, table->collation, &table->collation, err) < 0 ||
        define_columns(definition, ast->columns, err) < 0 || define_constraints(definition, ast, err) < 0)
        return -1;
    if (table->handle == NULL)
        add_row_id(definition);
    if (start_counters(definition, err) < 0 || apply_table_options(definition, ast->options, err) < 0)
        return -1;
    apply_session_defaults(definition, ast->options);
    if (ast->partitioning == NULL)
        return 0;
    return check_indexes(definition, err) < 0 ? -1 : define_partitioning(definition, ast->partitioning, err);
}

/* The copy keeps the ids of columns and indexes, so that it can be exchanged with a partition. As in MySQL, it gets no
 * foreign keys, and its checks get generated names. */
static int copy_table(struct definition *definition, struct ast_table_name name, struct error *err)
{
    struct table fresh = *definition->table;
    const struct table *model = require_stored_table(definition->context, name, err);
    if (model == NULL || require_idle(definition->context->schema, model, definition->arena, err) < 0)
        return -1;
    for (size_t i = 0; i < model->column_count; i++) {
        if (require_right_to_default(definition, &model->columns[i], err) < 0)
            return -1;
    }
    struct table copy = *model;
    copy.id = fresh.id;
    copy.owner = fresh.owner;
    copy.database = fresh.database;
    copy.name = fresh.name;
    copy.created_unix_s = fresh.created_unix_s;
    copy.has_inherited_rows = false;
    copy.foreign_key_count = copy.check_count = 0;
    struct shape *shape = &definition->shape;
    shape_init(shape, &copy, definition->arena);
    for (size_t i = 0; i < model->check_count; i++) {
        struct check_constraint check = model->checks[i];
        check.name = next_constraint_name(shape_sync(shape), CHECK_INFIX, definition->arena);
        VEC_PUSH(definition->arena, &shape->checks, check);
    }
    shape_sync(shape);

    struct partition_list partitions = {0};
    for (size_t i = 0; i < model->partitioning.partition_count; i++) {
        struct partition partition = model->partitioning.partitions[i];
        partition.id =
            model->partitioning.method == PARTITION_NONE ? copy.id : edit_new_id(definition->statement->edit);
        VEC_PUSH(definition->arena, &partitions, partition);
    }
    set_partitions(definition, partitions);
    return start_counters(definition, err);
}

int plan_create_table(struct ddl_statement *statement, struct error *err)
{
    const struct ast_create_table *ast = statement->ast->create_table;
    struct table table;
    if (start_table(statement, ast->table, TABLE_STORED, &table, err) < 0)
        return excuse_if(statement->ast->is_conditional && err->code == ERR_TABLE_EXISTS, statement->context, err);
    struct definition definition;
    definition_init(&definition, statement, &table, true);
    int result = ast->like.name != NULL ? copy_table(&definition, ast->like, err) : define_table(&definition, ast, err);
    if (result < 0 || definition_finish(&definition, err) < 0 ||
        require_idle(statement->context->schema, definition.table, statement->arena, err) < 0)
        return -1;
    if (definition.table->auto_id.kind == AUTO_ID_RANDOM)
        warnings_add(&statement->context->eval.warnings, LEVEL_NOTE, ERR_UNKNOWN,
                     "Available implicit allocation times: %" PRIu64, auto_id_source(definition.table).counter_max);
    return edit_put_table(statement->edit, definition.table, err);
}
