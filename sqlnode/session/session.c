/* A session's life, and what encloses each of its statements. */
#include "common/base/mem.h"
#include "common/io/stopwatch.h"
#include "sqlnode/account/account.h"
#include "sqlnode/ddl/ddl.h"
#include "sqlnode/session/state.h"

static void execution_time_is_up(struct io_timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, execution_timer);
    session->has_timed_out = true;
    session->context.interrupted = true;
    fiber_cond_broadcast(&session->interruption);
}

struct session *session_new(struct session_loop *loop, struct session_client *client, const struct login *login)
{
    struct session *session = MEM_NEW(struct session);
    session->loop = loop;
    session->client = client;
    session->login = *login;
    session->login.address = mem_strdup(login->address);
    session->activity.since_ms = io_now_ms(loop->services.io);
    session->execution_timer.fire = execution_time_is_up;

    struct context *context = &session->context;
    context_init(context, &loop->services);
    context->eval.shared_loop = loop->services.io;
    context->eval.session = &session_hooks;
    context->connection_id = login->connection_id;
    context->counts_found_rows = login->counts_found_rows;
    struct buf user = {0};
    buf_printf(&user, "%s@%s", login->user, login->client_host);
    context->user = buf_string(&user);
    context->rights = (struct rights){.user = session->login.user, .client_host = session->login.client_host};
    session_follow_accounts(session);
    session_use_cached_schema(session);
    session_set_names(session, login->collation);
    if (login->is_interactive)
        context->variables.values[VAR_WAIT_TIMEOUT] = context->variables.values[VAR_INTERACTIVE_TIMEOUT];
    session_reset_characteristics(session);

    pthread_mutex_lock(&loop->mutex);
    list_append(&loop->sessions, &session->link);
    pthread_mutex_unlock(&loop->mutex);
    return session;
}

void session_free(struct session *session)
{
    transaction_rollback(session);
    struct error err;
    if (table_locks_release(session, &err) < 0)
        io_log(session_io(session), LOG_DEBUG, "table locks are left to expire: %s", err.message);
    named_locks_close(session);
    private_tables_close(session);
    lease_close(session);
    pthread_mutex_lock(&session->loop->mutex);
    list_remove(&session->link);
    pthread_mutex_unlock(&session->loop->mutex);

    session_free_named_statements(session);
    buf_fini(&session->plan_setting.key);
    schema_release(session->context.schema);
    free((char *)session->context.user);
    context_fini(&session->context);
    arena_fini(&session->arena);
    free(session->activity.database);
    schema_release(session->context.rights.accounts);
    free((char *)session->login.address);
    free(session);
}

void session_abandon(struct session *session)
{
    session->is_killed = true;
    session->context.interrupted = true;
    fiber_cond_broadcast(&session->interruption);
}

const struct context *session_context(const struct session *session)
{
    return &session->context;
}

struct session_status session_status(const struct session *session)
{
    return (struct session_status){
        .is_in_transaction = session->transaction.is_open,
        .is_in_read_only_transaction = session->transaction.characteristics.is_read_only,
        .is_ending = session->is_ending || session->is_killed,
    };
}

int session_pause(struct session *session, uint64_t duration_ms, struct error *err)
{
    struct io *io = session_io(session);
    uint64_t deadline_ms = io_exact_now_ms(io) + duration_ms;
    struct error woken;
    while (!session->context.interrupted) {
        if (duration_ms == 0)
            return 0;
        if (fiber_cond_wait(io, &session->interruption, deadline_ms, &woken) < 0)
            return woken.code == ERR_TIMEOUT ? 0 : error_set(err, woken.code, "%s", woken.message);
    }
    return error_set(err, ERR_QUERY_INTERRUPTED, "Query execution was interrupted");
}

/* ---- The current database ---- */

static void set_database(struct session *session, const struct database *database)
{
    struct context *context = &session->context;
    pthread_mutex_lock(&session->loop->mutex);
    free(session->activity.database);
    session->activity.database = database != NULL ? mem_strdup(database->name) : NULL;
    pthread_mutex_unlock(&session->loop->mutex);
    context->database = session->activity.database;
    context->planning_generation++;
    context->variables.values[VAR_COLLATION_DATABASE].collation =
        database != NULL ? database->collation : context_collation(context, VAR_COLLATION_SERVER);
}

int session_use_at_login(struct session *session, const char *name, struct error *err)
{
    const struct rights *rights = &session->context.rights;
    if (name[0] == '\0')
        return error_set(err, ERR_NO_DB, "No database selected");
    if (rights_require_database(rights, 0, name, err) < 0)
        return -1;
    const struct database *database = schema_find_database(rights->accounts, name);
    if (database == NULL)
        return error_set(err, ERR_BAD_DB, "Unknown database '%.192s'", name);
    set_database(session, database);
    return 0;
}

int session_use(struct session *session, const char *name, struct error *err)
{
    return session_renew_rights(session, err) < 0 ? -1 : session_use_at_login(session, name, err);
}

/* ---- Around a statement ---- */

static void set_activity(struct session *session, struct slice statement)
{
    pthread_mutex_lock(&session->loop->mutex);
    session->activity.statement = statement;
    session->activity.since_ms = io_now_ms(session_io(session));
    pthread_mutex_unlock(&session->loop->mutex);
}

void session_tidy(struct session *session)
{
    session->context.outcome = (struct outcome){0};
    arena_reset(&session->context.arena);
    arena_reset(&session->arena);
}

int session_parse(struct session *session, struct slice text, bool allows_parameters, struct arena *arena,
                  struct ast_statement **ast, struct slice *rest, struct error *err)
{
    const struct context *context = &session->context;
    struct parse_options options = {
        .sql_mode = context->eval.sql_mode,
        .client = context_collation(context, VAR_CHARACTER_SET_CLIENT),
        .connection = context->eval.collation,
        .allows_parameters = allows_parameters,
    };
    return parse_statement(text, &options, arena, ast, rest, err);
}

bool shows_diagnostics(const struct ast_statement *ast)
{
    return ast != NULL && ast->kind == AST_SHOW &&
           (ast->show->kind == AST_SHOW_WARNINGS || ast->show->kind == AST_SHOW_ERRORS);
}

void session_begin_statement(struct session *session, struct slice text, const struct ast_statement *ast)
{
    struct context *context = &session->context;
    /* KILL QUERY between statements stops nothing. KILL sets `is_killed` first, so it cannot be missed here. */
    context->interrupted = false;
    if (session->is_killed)
        context->interrupted = true;
    session->has_timed_out = false;
    context->variables.values[VAR_WARNING_COUNT].number = context->eval.warnings.count;
    context->variables.values[VAR_ERROR_COUNT].number = session->error_count;
    if (!shows_diagnostics(ast) && context->eval.warnings.count > 0) {
        warnings_clear(&context->eval.warnings);
        session->error_count = 0;
    }
    context->outcome = (struct outcome){0};
    context->eval.arena = &context->arena;
    uint64_t chosen_us = context_number(context, VAR_TIMESTAMP) * MICROS_PER_SECOND;
    uint64_t wall_us = io_wall_us(session_io(session));
    eval_start_statement(&context->eval, (int64_t)(chosen_us != 0 ? chosen_us : wall_us));
    trace_begin(session, ast, wall_us);
    loop_count_event(session->loop, COUNTER_QUESTIONS);
    set_activity(session, text);
}

static void drop_notes(struct warnings *warnings)
{
    size_t kept = 0;
    for (size_t i = 0; i < warnings->kept.len; i++)
        if (warnings->kept.items[i].level != LEVEL_NOTE)
            warnings->kept.items[kept++] = warnings->kept.items[i];
    warnings->count -= warnings->kept.len - kept;
    warnings->kept.len = kept;
    if (warnings->count == 0)
        warnings_clear(warnings);
}

int session_end_statement(struct session *session, int status, struct error *err)
{
    struct context *context = &session->context;
    user_variables_keep(context);
    if (!context_number(context, VAR_SQL_NOTES))
        drop_notes(&context->eval.warnings);
    if (status < 0 && err->code == ERR_QUERY_INTERRUPTED && session->has_timed_out)
        error_format(err, ERR_QUERY_TIMEOUT,
                     "Query execution was interrupted, maximum statement execution time exceeded");
    trace_end(session, status < 0 ? err->code : ERR_NONE);
    if (status == 0)
        return 0;
    context->row_count = -1;
    session->error_count++;
    warnings_add(&context->eval.warnings, LEVEL_ERROR, err->code, "%s", err->message);
    return -1;
}

/* ---- By kind ---- */

static int run_select(struct session *session, struct runnable *runnable, struct error *err)
{
    struct io *io = session_io(session);
    const struct ast_statement *ast = runnable->ast;
    uint64_t limit_ms =
        ast->max_execution_ms > 0 ? ast->max_execution_ms : context_number(&session->context, VAR_MAX_EXECUTION_TIME);
    if (limit_ms > 0)
        io_timer_start(io, &session->execution_timer, io_exact_now_ms(io) + limit_ms);
    int status = ast->into.len > 0 ? session_select_into(session, runnable, err)
                                   : runnable_run(session, runnable, &session->client->receiver, err);
    if (limit_ms > 0)
        io_timer_stop(io, &session->execution_timer);
    return status;
}

static int run_ddl(struct session *session, const struct runnable *runnable, struct error *err)
{
    const struct ast_statement *ast = runnable->ast;
    struct context *context = &session->context;
    if (ast->kind != AST_ADMIN && context_number(context, VAR_TRANSACTION_READ_ONLY))
        return fail_read_only(err);
    if (private_tables_concern(session, ast))
        return private_tables_run(session, runnable, err);
    if (transaction_commit(session, err) < 0 || table_locks_admit_ddl(session, ast, err) < 0 ||
        ddl_run(context, ast, &session->client->receiver.sink, err) < 0)
        return -1;
    bool is_of_current_database = (ast->kind == AST_DROP_DATABASE || ast->kind == AST_ALTER_DATABASE) &&
                                  context->database != NULL &&
                                  (ast->database.name == NULL || name_equal(ast->database.name, context->database));
    if (is_of_current_database) {
        session_use_cached_schema(session);
        set_database(session, schema_find_database(context->schema, context->database));
    }
    return 0;
}

static int run_account(struct session *session, const struct ast_statement *ast, struct error *err)
{
    struct context *context = &session->context;
    if (ast->account->action == AST_SHOW_GRANTS)
        return account_show_grants(context, ast->account, &session->client->receiver.sink, err);
    if (context_number(context, VAR_TRANSACTION_READ_ONLY))
        return fail_read_only(err);
    return transaction_commit(session, err) < 0 ? -1 : account_change(context, ast, err);
}

static int run_by_kind(struct session *session, struct runnable *runnable, struct error *err)
{
    const struct ast_statement *ast = runnable->ast;
    switch (ast->kind) {
    case AST_EMPTY:
        return 0;
    case AST_SELECT:
        return run_select(session, runnable, err);
    case AST_INSERT ... AST_EXPLAIN:
        return runnable_run(session, runnable, &session->client->receiver, err);
    case AST_CREATE_DATABASE ... AST_ANALYZE_TABLE:
        return run_ddl(session, runnable, err);
    case AST_SHOW:
        return session_show(session, ast, err);
    case AST_ACCOUNT:
        return run_account(session, ast, err);
    case AST_USE:
        return session_use(session, ast->name, err);
    case AST_SET:
        return session_set(session, runnable, err);
    case AST_BEGIN ... AST_RELEASE_SAVEPOINT:
        return transaction_control(session, ast, err);
    case AST_KILL:
        return session_kill(session, runnable, err);
    case AST_PREPARE ... AST_DEALLOCATE:
        return session_named_statement(session, runnable, err);
    case AST_FLUSH: /* nothing is cached in a way that a client could tell */
        return transaction_commit(session, err);
    case AST_LOAD_DATA:
        return session_load_data(session, ast->load_data, err);
    case AST_LOCK_TABLES:
        return transaction_commit(session, err) < 0 ? -1 : table_locks_take(session, ast->table_locks, err);
    case AST_UNLOCK_TABLES:
        if (session->locks.tables != NULL && transaction_commit(session, err) < 0)
            return -1;
        return table_locks_release(session, err);
    }
    UNREACHABLE();
}

int session_dispatch(struct session *session, struct runnable *runnable, struct error *err)
{
    const struct ast_statement *ast = runnable->ast;
    if (guard_concerns(ast) &&
        (session_renew_rights(session, err) < 0 || guard_statement(&session->context, ast, err) < 0))
        return -1;
    if (lease_check(session, err) < 0 || run_by_kind(session, runnable, err) < 0 || lease_check(session, err) < 0)
        return -1;
    bool gives_rows =
        (ast->kind == AST_SELECT && ast->into.len == 0) || ast->kind == AST_SHOW || ast->kind == AST_EXPLAIN;
    if (ast->kind != AST_EXECUTE)
        session->context.row_count = gives_rows ? -1 : (int64_t)session->context.outcome.affected_rows;
    return 0;
}

int session_query(struct session *session, struct slice text, struct slice *rest, struct error *err)
{
    uint64_t unparsed_us = io_stopwatch_us(session_io(session));
    struct runnable runnable = {.plan_arena = &session->arena};
    struct plan_search search = plan_cache_find(session, text, &runnable);
    int status = 0;
    if (search.found == NULL) {
        struct ast_statement *ast = NULL;
        status = session_parse(session, text, false, &session->arena, &ast, rest, err);
        runnable.ast = ast;
    } else if (rest != NULL) {
        *rest = SLICE_NONE;
    }
    session_begin_statement(session, status == 0 ? runnable.ast->text : text, runnable.ast);
    session->trace.started_us = unparsed_us;
    session->trace.digest = search.digest;
    if (status == 0 && (status = session_dispatch(session, &runnable, err)) == 0)
        plan_cache_learn(session, &search, &runnable);
    runnable_forget_plan(&runnable);
    status = session_end_statement(session, status, err);
    plan_cache_release(&search);
    return status;
}
