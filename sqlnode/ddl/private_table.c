#include "sqlnode/ddl/private_table.h"

#include "sqlnode/ddl/definition.h"
#include "sqlnode/ddl/relatives.h"

/* A statement, with what its planner needs besides. */
struct request {
    struct ast_statement ast;
    uint64_t owner;
    uint64_t id;
    const struct selection *selection;
};

static struct request *request_of(const struct ddl_statement *statement)
{
    return CONTAINER_OF((struct ast_statement *)statement->ast, struct request, ast);
}

/* A table that is to be staged is first planned as what it will become, so that it meets the same checks. */
static int plan_creation(struct ddl_statement *statement, struct error *err)
{
    struct request *request = request_of(statement);
    statement->owner = request->ast.create_table->is_temporary ? request->owner : 0;
    statement->selection = request->selection;
    if (plan_create_table(statement, err) < 0)
        return -1;
    request->id = statement->revision.job->table_id;
    if (request->id == 0 || request->selection == NULL)
        return 0;
    struct table table = *schema_find_table_by_id(statement->edit->draft, request->id);
    table.owner = request->owner;
    table.is_staged = true;
    return edit_put_table(statement->edit, &table, err);
}

int private_table_create(struct context *context, const struct ast_statement *ast, uint64_t owner,
                         const struct selection *selection, uint64_t *id, struct error *err)
{
    struct request request = {*ast, owner, .selection = selection};
    int status = ddl_statement_run(context, &request.ast, "create table", plan_creation, err);
    *id = request.id;
    return status;
}

static int plan_publication(struct ddl_statement *statement, struct error *err)
{
    const struct ast_create_table *ast = statement->ast->create_table;
    const struct table *staged = schema_find_table_by_id(statement->edit->draft, request_of(statement)->id);
    if (staged == NULL)
        return error_set(err, ERR_NO_SUCH_TABLE, "Table '%s' expired while it was being filled", ast->table.name);
    struct table table = *staged;
    table.is_staged = false;
    table.has_inherited_rows = true;
    table.owner = ast->is_temporary ? table.owner : 0;
    name_job(statement, &table);
    if (require_free_name(statement->edit->draft, &table, err) < 0)
        return -1;
    /* Foreign keys may wait for a parent of this name. */
    struct definition definition;
    definition_init(&definition, statement, &table, true);
    return check_constraints(&definition, err) < 0 ? -1 : edit_put_table(statement->edit, &table, err);
}

int private_table_publish(struct context *context, const struct ast_statement *ast, uint64_t id, struct error *err)
{
    struct request request = {*ast, .id = id};
    return ddl_statement_run(context, &request.ast, "publish table", plan_publication, err);
}

static int plan_drop(struct ddl_statement *statement, struct error *err)
{
    const struct request *request = request_of(statement);
    struct table_list owned = schema_private_tables(statement->edit->base, request->owner, statement->arena);
    struct table_list dropped = {0};
    for (size_t i = 0; i < owned.len; i++) {
        if (request->id == 0 || owned.items[i]->id == request->id) {
            name_job(statement, owned.items[i]);
            VEC_PUSH(statement->arena, &dropped, owned.items[i]);
        }
    }
    return drop_tables(statement, dropped, err);
}

int private_tables_drop(struct context *context, uint64_t owner, uint64_t id, struct error *err)
{
    ASSERT(owner != 0);
    struct request request = {{AST_DROP_TABLE}, owner, id};
    return ddl_statement_run(context, &request.ast, "drop table", plan_drop, err);
}
