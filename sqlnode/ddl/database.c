/* CREATE, ALTER and DROP DATABASE. */
#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/relatives.h"

static int put_with_options(struct ddl_statement *statement, struct database database, struct error *err)
{
    struct ast_options options = statement->ast->database.options;
    for (size_t i = 0; i < options.len; i++) {
        if (options.items[i].kind == AST_OPTION_ENCRYPTION && check_encryption(&options.items[i], err) < 0)
            return -1;
    }
    const struct collation *inherited = context_collation(statement->context, VAR_COLLATION_SERVER);
    if (collation_of_options(options, inherited, &database.collation, err) < 0)
        return -1;
    statement->revision.job->database = (char *)database.name;
    statement->context->outcome.affected_rows = 1;
    return edit_put_database(statement->edit, &database, err);
}

int plan_create_database(struct ddl_statement *statement, struct error *err)
{
    struct context *context = statement->context;
    const char *name = statement->ast->database.name;
    if (check_name(name, NAME_OF_DATABASE, err) < 0)
        return -1;
    if (schema_find_database(context->schema, name) != NULL) {
        error_format(err, ERR_DB_CREATE_EXISTS, "Can't create database '%s'; database exists", name);
        return excuse_if(statement->ast->is_conditional, context, err);
    }
    struct database database = {edit_new_id(statement->edit), name, context_collation(context, VAR_COLLATION_SERVER)};
    return put_with_options(statement, database, err);
}

static int require_changeable(const struct database *database, struct error *err)
{
    return database->is_virtual ? error_set(err, ERR_DB_ACCESS_DENIED, "Access denied to database '%s'", database->name)
                                : 0;
}

int plan_alter_database(struct ddl_statement *statement, struct error *err)
{
    struct table_name name;
    if (qualify(statement->context, (struct ast_table_name){statement->ast->database.name}, &name, err) < 0)
        return -1;
    const struct database *database = schema_find_database(statement->context->schema, name.database);
    if (database == NULL)
        return error_set(err, ERR_BAD_DB, "Unknown database '%s'", name.database);
    return require_changeable(database, err) < 0 ? -1 : put_with_options(statement, *database, err);
}

int plan_drop_database(struct ddl_statement *statement, struct error *err)
{
    struct context *context = statement->context;
    const char *name = statement->ast->database.name;
    const struct database *database = schema_find_database(context->schema, name);
    if (database == NULL) {
        error_format(err, ERR_DB_DROP_EXISTS, "Can't drop database '%s'; database doesn't exist", name);
        return excuse_if(statement->ast->is_conditional, context, err);
    }
    struct table_list tables = schema_tables(context->schema, name, statement->arena);
    if (require_changeable(database, err) < 0 || drop_tables(statement, tables, err) < 0)
        return -1;
    edit_remove(statement->edit, RECORD_DATABASE, database->id);
    statement->revision.job->database = (char *)database->name;
    context->outcome.affected_rows = tables.len;
    return 0;
}
