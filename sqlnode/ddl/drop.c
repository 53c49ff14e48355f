/* DROP, TRUNCATE and RENAME. None of them touches a row. */
#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/placement.h"
#include "sqlnode/ddl/relatives.h"
#include "sqlnode/table/reference.h"

/* A foreign key of another table in the draft that refers to this one, or NULL. */
static const struct foreign_key *find_referrer(struct ddl_statement *statement, const struct table *table,
                                               const struct table **child)
{
    struct context *context = statement->context;
    struct table_list children = schema_child_tables(context->schema, table, statement->arena);
    for (size_t c = 0; c < children.len && context_number(context, VAR_FOREIGN_KEY_CHECKS); c++) {
        *child = children.items[c];
        for (size_t i = 0; (*child)->id != table->id && i < (*child)->foreign_key_count; i++) {
            if (foreign_key_refers_to(&(*child)->foreign_keys[i], table))
                return &(*child)->foreign_keys[i];
        }
    }
    return NULL;
}

int drop_tables(struct ddl_statement *statement, struct table_list tables, struct error *err)
{
    for (size_t i = 0; i < tables.len; i++) {
        if (require_idle(statement->edit->base, tables.items[i], statement->arena, err) < 0)
            return -1;
        edit_remove(statement->edit, RECORD_TABLE, tables.items[i]->id);
    }
    for (size_t i = 0; i < tables.len; i++) {
        const struct table *child;
        const struct foreign_key *key = find_referrer(statement, tables.items[i], &child);
        if (key != NULL)
            return error_set(err, ERR_DROP_REFERENCED_TABLE,
                             "Cannot drop table '%s' referenced by a foreign key constraint '%s' on table '%s'.",
                             tables.items[i]->name, key->name, child->name);
    }
    return 0;
}

static int refuse_missing(enum table_kind kind, const char *names, struct error *err)
{
    if (kind == TABLE_SEQUENCE)
        return error_set(err, ERR_UNKNOWN_SEQUENCE, "Unknown SEQUENCE: '%s'", names);
    return error_set(err, ERR_BAD_TABLE, "Unknown table '%s'", names);
}

int plan_drop_tables(struct ddl_statement *statement, struct error *err)
{
    const struct ast_statement *ast = statement->ast;
    struct context *context = statement->context;
    enum table_kind kind = ast->kind == AST_DROP_VIEW       ? TABLE_VIEW
                           : ast->kind == AST_DROP_SEQUENCE ? TABLE_SEQUENCE
                                                            : TABLE_STORED;
    struct table_list tables = {0};
    const char *missing = NULL;
    for (size_t i = 0; i < ast->tables.len; i++) {
        struct table_name name;
        if (qualify(context, ast->tables.items[i], &name, err) < 0)
            return -1;
        const struct table *table = kind == TABLE_STORED
                                        ? context_require_table(context, name.database, name.name, err)
                                        : schema_require_table(context->schema, name.database, name.name, err);
        if (table == NULL && err->code != ERR_NO_SUCH_TABLE)
            return -1;
        if (table != NULL && ast->is_temporary && table->owner == 0)
            table = NULL;
        if (table != NULL && table->kind != kind && kind != TABLE_STORED)
            return error_set(err, ERR_WRONG_OBJECT, "'%s.%s' is not %s", table->database, table->name,
                             kind == TABLE_VIEW ? "VIEW" : "SEQUENCE");
        for (size_t k = 0; k < tables.len; k++) {
            if (tables.items[k] == table)
                return error_set(err, ERR_NONUNIQ_TABLE, "Not unique table/alias: '%s'", name.name);
        }
        /* A dump drops each sequence as if it were a table. */
        if (table != NULL &&
            (table->kind == kind || (table->kind == TABLE_SEQUENCE && context_is_restoring(context)))) {
            name_job(statement, table);
            VEC_PUSH(statement->arena, &tables, table);
            continue;
        }
        const char *full = arena_printf(statement->arena, "%s.%s", name.database, name.name);
        if (refuse_missing(kind, full, err) < 0 && excuse_if(ast->is_conditional, context, err) < 0)
            missing = missing == NULL ? full : arena_printf(statement->arena, "%.400s,%s", missing, full);
    }
    return missing != NULL ? refuse_missing(kind, missing, err) : drop_tables(statement, tables, err);
}

int empty_partitions(struct definition *definition, const bool *is_chosen, struct error *err)
{
    struct edit *edit = definition->statement->edit;
    const struct partitioning *partitioning = &definition->table->partitioning;
    struct partition_list list = {0};
    for (size_t i = 0; i < partitioning->partition_count; i++) {
        struct partition partition = partitioning->partitions[i];
        if (is_chosen == NULL || is_chosen[i]) {
            partition.id = edit_new_id(edit);
            if (boundaries_inherit(edit, partitioning->partitions[i].id, partition.id, err) < 0)
                return -1;
        }
        VEC_PUSH(definition->arena, &list, partition);
    }
    set_partitions(definition, list);
    return 0;
}

int plan_truncate_table(struct ddl_statement *statement, struct error *err)
{
    struct context *context = statement->context;
    const struct table *table = require_table(context, statement->ast->tables.items[0], err);
    if (table == NULL || require_idle(context->schema, table, statement->arena, err) < 0)
        return -1;
    if (table->kind != TABLE_STORED)
        return error_set(err, ERR_NO_SUCH_TABLE, "Table '%s.%s' doesn't exist", table->database, table->name);
    const struct table *child;
    const struct foreign_key *key = find_referrer(statement, table, &child);
    if (key != NULL)
        return error_set(err, ERR_TRUNCATE_REFERENCED_TABLE,
                         "Cannot truncate a table referenced in a foreign key constraint (`%s`.`%s`, CONSTRAINT `%s`)",
                         child->database, child->name, key->name);
    name_job(statement, table);
    struct definition definition;
    definition_init(&definition, statement, table, false);
    if (empty_partitions(&definition, NULL, err) < 0 || start_counters(&definition, err) < 0)
        return -1;
    return edit_put_table(statement->edit, definition.table, err);
}

int rename_definition(struct definition *definition, struct ast_table_name to, struct error *err)
{
    struct table_name name;
    if (qualify(definition->context, to, &name, err) < 0 || check_name(to.name, NAME_OF_TABLE, err) < 0)
        return -1;
    rename_shape(&definition->shape, name);
    return require_free_name(definition->context->schema, definition->table, err);
}

int plan_rename_tables(struct ddl_statement *statement, struct error *err)
{
    struct ast_renames renames = statement->ast->renames;
    for (const struct ast_rename *rename = renames.items; rename < renames.items + renames.len; rename++) {
        struct table_name from; /* as in MySQL, never a temporary table */
        if (qualify(statement->context, rename->from, &from, err) < 0)
            return -1;
        const struct table *table = schema_require_table(statement->context->schema, from.database, from.name, err);
        if (table == NULL || require_idle(statement->context->schema, table, statement->arena, err) < 0)
            return -1;
        if (table->kind == TABLE_VIRTUAL)
            return error_set(err, ERR_DB_ACCESS_DENIED, "Access denied to database '%s'", table->database);
        struct definition definition;
        definition_init(&definition, statement, table, false);
        if (rename_definition(&definition, rename->to, err) < 0)
            return -1;
        if (strcmp(table->name, definition.table->name) == 0 && name_equal(table->database, definition.table->database))
            return error_set(err, ERR_TABLE_EXISTS, "Table '%s' already exists", table->name);
        name_job(statement, definition.table);
        if (put_table_and_follow(statement->edit, definition.table, err) < 0)
            return -1;
    }
    return 0;
}
