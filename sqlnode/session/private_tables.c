/* Temporary tables, and CREATE TABLE ... SELECT, whose table is private until it is full. A session holds its lease for
 * as long as it has a private table, so any sqlnode can tell the ones that a dead sqlnode has left. */
#include "sqlnode/ddl/ddl.h"
#include "sqlnode/ddl/private_table.h"
#include "sqlnode/session/state.h"

#define PATROL_MS 5000

static bool says_temporary(const struct ast_statement *ast)
{
    return ast->kind == AST_CREATE_TABLE ? ast->create_table->is_temporary : ast->is_temporary;
}

bool private_tables_concern(const struct session *session, const struct ast_statement *ast)
{
    return says_temporary(ast) || (ast->kind == AST_CREATE_TABLE && ast->create_table->query != NULL) ||
           (ast->kind == AST_DROP_TABLE && session->context.temporary_owner != 0);
}

/* With a context of its own, since the session's may have been interrupted. */
static void drop_quietly(const struct services *services, uint64_t owner, uint64_t id)
{
    struct context context;
    struct error err;
    context_init(&context, services);
    if (private_tables_drop(&context, owner, id, &err) < 0)
        io_log(services->io, LOG_DEBUG, "private tables are left to expire: %s", err.message);
    context_fini(&context);
}

/* ---- CREATE TABLE ... SELECT ---- */

static struct runnable part_of(struct session *session, const struct runnable *whole, struct ast_statement *part)
{
    part->text = whole->ast->text;
    part->parameter_count = whole->ast->parameter_count;
    return (struct runnable){.ast = part,
                             .parameter_types = whole->parameter_types,
                             .parameters = whole->parameters,
                             .plan_arena = &session->arena};
}

static int fill(struct session *session, const struct runnable *whole, const struct selection *selection, uint64_t id,
                struct error *err)
{
    const struct ast_create_table *create = whole->ast->create_table;
    struct ast_insert insert = {create->is_replace, create->is_ignore, create->table, .query = create->query};
    for (size_t i = 0; i < selection->count; i++)
        VEC_PUSH(&session->arena, &insert.columns, (struct ast_column_name){.name = selection->columns[i].name});
    struct ast_statement ast = {AST_INSERT, .insert = &insert};
    struct runnable runnable = part_of(session, whole, &ast);
    session->context.staged_table_id = id;
    int status = runnable_run(session, &runnable, &session->client->receiver, err);
    session->context.staged_table_id = 0;
    runnable_forget_plan(&runnable);
    if (create->is_temporary)
        return status;
    if (status < 0)
        transaction_rollback(session);
    return status < 0 ? -1 : transaction_commit(session, err);
}

static int create_from_query(struct session *session, const struct runnable *whole, struct error *err)
{
    struct context *context = &session->context;
    struct ast_statement ast = {AST_SELECT, .query = whole->ast->create_table->query};
    struct runnable query = part_of(session, whole, &ast);
    struct selection selection;
    uint64_t owner = session->locks.lease_id, id = 0;
    /* Its columns are described without running it, so no fence would reveal a stale schema. */
    int status = session_use_current_schema(session, err) < 0 ? -1 : runnable_plan(session, &query, err);
    if (status == 0) {
        warnings_clear(&context->eval.warnings);
        selection.count = statement_columns(query.statement, &selection.columns);
        status = private_table_create(context, whole->ast, owner, &selection, &id, err);
    }
    if (status == 0 && id != 0)
        status =
            fill(session, whole, &selection, id, err) < 0 ? -1 : private_table_publish(context, whole->ast, id, err);
    if (status < 0 && id != 0)
        drop_quietly(context->services, owner, id);
    runnable_forget_plan(&query);
    return status;
}

/* ---- Statements ---- */

static int change_tables(struct session *session, const struct runnable *runnable, struct error *err)
{
    struct context *context = &session->context;
    const struct ast_statement *ast = runnable->ast;
    if (ast->kind == AST_DROP_TABLE) {
        if (!ast->is_temporary && table_locks_admit_ddl(session, ast, err) < 0)
            return -1;
        return ddl_run(context, ast, &session->client->receiver.sink, err);
    }
    if (ast->create_table->query != NULL)
        return create_from_query(session, runnable, err);
    return private_table_create(context, ast, session->locks.lease_id, NULL, &(uint64_t){0}, err);
}

static void set_owner(struct session *session, uint64_t owner)
{
    if (session->context.temporary_owner != 0)
        lease_leave(session);
    session->context.temporary_owner = owner;
    session->context.planning_generation++;
}

/* Looks at what there is, since a change that failed may have taken effect all the same. Takes over the statement's
 * use of the lease. An open transaction goes on with the new schema, or its names would keep their old meanings. */
static int take_stock(struct session *session, struct error *err)
{
    uint64_t owner = session->locks.lease_id;
    if (session_use_current_schema(session, err) < 0) {
        set_owner(session, owner);
        session->client->hang_up(session->client);
        return -1;
    }
    bool has_any = schema_private_tables(session->context.schema, owner, &session->arena).len > 0;
    set_owner(session, has_any ? owner : 0);
    if (!has_any)
        lease_leave(session);
    return session->transaction.txn != NULL ? transaction_adopt_schema(session, err) : 0;
}

int private_tables_run(struct session *session, const struct runnable *runnable, struct error *err)
{
    if (!says_temporary(runnable->ast) && transaction_commit(session, err) < 0)
        return -1;
    if (session->transaction.characteristics.is_read_only)
        return fail_read_only(err);
    if (lease_enter(session, err) < 0)
        return -1;
    if (change_tables(session, runnable, err) == 0)
        return take_stock(session, err);
    struct error later;
    if (take_stock(session, &later) < 0)
        io_log(session_io(session), LOG_DEBUG, "after a failed change of private tables: %s", later.message);
    return -1;
}

void private_tables_close(struct session *session)
{
    if (session->context.temporary_owner != 0)
        drop_quietly(&session->loop->services, session->context.temporary_owner, 0);
    set_owner(session, 0);
}

/* ---- The tables of dead sessions ---- */

struct inquest {
    const struct session_loop *loop;
    uint64_t owner;
    bool is_alive;
};

static int check_lease(struct txn *txn, void *argument, struct arena *arena, struct error *err)
{
    struct inquest *inquest = argument;
    return lease_is_alive(inquest->loop, txn, inquest->owner, arena, &inquest->is_alive, err);
}

static void keep_patrolling(void *argument)
{
    const struct session_loop *loop = argument;
    const struct services *services = &loop->services;
    struct error err;
    while (fiber_sleep(services->io, PATROL_MS, &err) == 0) {
        struct arena arena = {0};
        const struct schema *schema = catalog_latest(services->catalog);
        struct table_list tables = schema_private_tables(schema, 0, &arena);
        struct inquest inquest = {loop};
        for (size_t i = 0; i < tables.len; i++) {
            if (tables.items[i]->owner == inquest.owner)
                continue;
            inquest.owner = tables.items[i]->owner;
            if (records_update(services, check_lease, &inquest, &err) == 0 && !inquest.is_alive)
                drop_quietly(services, inquest.owner, 0);
        }
        schema_release(schema);
        arena_fini(&arena);
    }
}

void private_tables_patrol(struct session_loop *loop)
{
    fiber_spawn(loop->services.io, keep_patrolling, loop);
}
