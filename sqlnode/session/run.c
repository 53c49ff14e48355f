/* Runs queries and writes: chooses the schema and the transaction, and tries again where the client cannot tell.
 *
 * R1. A statement runs with the schema version that its transaction carries.
 * R2. A try that fails leaves no write, and one that is repeated leaves no row, warning or variable either.
 * R3. Only a single statement is ever repeated, and only while the client has seen nothing of it.
 * R4. A statement that looks at the newest rows ends under the newest definitions. A store's fence tells it of a
 * change; if it has asked no store about a table, it asks pd. */
#include "sqlnode/account/account.h"
#include "sqlnode/session/state.h"

/* A schema change may fence a table for a while before it publishes the version that passes. */
#define SCHEMA_PATIENCE_MS 10000
#define SCHEMA_PAUSE_MS_MAX 50
/* A commit cannot be interrupted, so a real wait for another's lock is left to the second try, where KILL ends it. */
#define OPTIMISTIC_LOCK_WAIT_MS 5
#define DEADLOCK_TRIES_MAX 3
#define LOCKING_WRITES_MAX 256u

struct execution {
    struct session *session;
    struct runnable *runnable;
    struct receiver *receiver;
    uint64_t last_insert_id; /* before the statement */
    struct characteristics characteristics;

    bool needs_timestamp;           /* the cached schema has met a fence */
    bool relies_on_fences;          /* in this attempt */
    bool may_have_read_uncommitted; /* in the last attempt, had it failed */
    bool must_lock;
    unsigned deadlock_count;
    uint64_t schema_deadline_ms;
    uint64_t schema_pause_ms;
};

/* ---- Planning ---- */

void runnable_forget_plan(struct runnable *runnable)
{
    schema_release(runnable->schema);
    runnable->schema = NULL;
    runnable->statement = NULL;
    if (runnable->owns_plan_arena)
        arena_reset(runnable->plan_arena);
}

/* A literal that could be a parameter under one schema may not be one under the next. */
static int parse_afresh(struct session *session, struct runnable *runnable, struct error *err)
{
    struct ast_statement *ast;
    if (session_parse(session, runnable->ast->text, false, runnable->plan_arena, &ast, NULL, err) < 0)
        return -1;
    *runnable = (struct runnable){.ast = ast, .plan_arena = runnable->plan_arena};
    return 0;
}

int runnable_plan_here(struct session *session, struct runnable *runnable, struct error *err)
{
    struct context *context = &session->context;
    if (runnable->schema == context->schema && runnable->planning_generation == context->planning_generation)
        return 0;
    runnable_forget_plan(runnable);
    if (runnable->is_from_cache && parse_afresh(session, runnable, err) < 0)
        return -1;
    struct table_list tables = {0};
    context->planned_tables = &tables;
    int status = statement_prepare(context, runnable->ast, runnable->parameter_types, runnable->plan_arena,
                                   &runnable->statement, err);
    context->planned_tables = NULL;
    if (status < 0)
        return -1;
    if (runnable->ast->kind == AST_EXPLAIN && guard_explained_views(context, tables, err) < 0)
        return -1;
    runnable->schema = schema_retain(context->schema);
    runnable->planning_generation = context->planning_generation;
    runnable->tables = (struct table_list){0};
    for (size_t i = 0; i < tables.len; i++)
        VEC_PUSH(runnable->plan_arena, &runnable->tables, tables.items[i]);
    return 0;
}

static int plan(struct session *session, struct runnable *runnable, struct error *err)
{
    bool has_lease = session_has_rights_lease(session);
    session_follow_accounts(session);
    if (runnable_plan_here(session, runnable, err) < 0)
        return -1;
    if (has_lease || runnable->tables.len == 0)
        return 0;
    return session_renew_rights(session, err) < 0 ? -1 : runnable_plan_here(session, runnable, err);
}

/* After a planning error, which a newer schema may cure. */
static int plan_with_current_schema(struct session *session, struct runnable *runnable, struct error *err)
{
    uint64_t failed_version = schema_version(session->context.schema);
    if (session_use_current_schema(session, err) < 0 || schema_version(session->context.schema) == failed_version)
        return -1;
    warnings_clear(&session->context.eval.warnings);
    return plan(session, runnable, err);
}

int runnable_plan(struct session *session, struct runnable *runnable, struct error *err)
{
    session_use_cached_schema(session);
    return plan(session, runnable, err) == 0 ? 0 : plan_with_current_schema(session, runnable, err);
}

static bool is_plain_read(enum statement_access access)
{
    return access == ACCESS_SINGLE_KEY || access == ACCESS_READ;
}

static bool reads_only_metadata(const struct runnable *runnable)
{
    for (size_t i = 0; i < runnable->tables.len; i++)
        if (runnable->tables.items[i]->kind != TABLE_VIRTUAL)
            return false;
    return true;
}

/* ---- One try ---- */

/* After waiting for LOCK TABLES it starts over, since the holder may have changed both rows and definitions. */
static int obey_table_locks(struct execution *execution, struct error *err)
{
    const struct runnable *runnable = execution->runnable;
    int status = table_locks_admit(execution->session, runnable->tables,
                                   !is_plain_read(statement_access(runnable->statement)), err);
    if (status <= 0)
        return status;
    execution->schema_deadline_ms = 0;
    return error_set(err, ERR_SCHEMA_CHANGED, "Information schema is changed: the statement waited for a table lock");
}

static int run_once(struct execution *execution, struct txn *txn, struct error *err)
{
    struct context *context = &execution->session->context;
    const struct runnable *runnable = execution->runnable;
    context->txn = txn;
    context->outcome = (struct outcome){0};
    context->eval.arena = &context->arena;
    int status = runnable->run != NULL ? runnable->run(execution->session, runnable, err)
                                       : statement_run(context, runnable->statement, runnable->parameters,
                                                       &execution->receiver->sink, err);
    if (status == 0 && statement_access(runnable->statement) == ACCESS_WRITE)
        status = table_locks_check_writes(execution->session, txn, err);
    context->txn = NULL;
    context->eval.arena = &context->arena;
    return status;
}

/* A transaction that holds keys of a table cannot commit past a change of it. */
static bool has_passed_fences(struct execution *execution, const struct txn *txn)
{
    struct context *context = &execution->session->context;
    struct table_list tables = execution->runnable->tables;
    if (txn == NULL)
        return context->outcome.has_read_key;
    for (size_t i = 0; i < tables.len; i++) {
        if (tables.items[i]->kind == TABLE_STORED && !txn_holds_rows_of(txn, tables.items[i], &context->arena))
            return false;
    }
    return true;
}

static bool may_come_of_definitions(enum error_code code)
{
    return code < ERR_PD_TIMEOUT && code != ERR_SCHEMA_CHANGED && code != ERR_QUERY_INTERRUPTED &&
           code != ERR_SHUTDOWN && code != ERR_DEADLOCK && code != ERR_LOCK_WAIT_TIMEOUT;
}

/* Among the plan's stored tables, or else among its views and sequences. */
static const struct table *find_changed(const struct runnable *runnable, const struct schema *schema, bool is_stored)
{
    for (size_t i = 0; i < runnable->tables.len; i++) {
        const struct table *planned = runnable->tables.items[i];
        if (planned->kind == TABLE_VIRTUAL || (planned->kind == TABLE_STORED) != is_stored)
            continue;
        const struct table *now = schema_find_table_by_id(schema, planned->id);
        if (now == NULL || now->schema_version != planned->schema_version)
            return planned;
    }
    return NULL;
}

/* R4. Takes and returns the status of the try. */
static int confirm_schema(struct execution *execution, const struct txn *txn, int status, struct error *err)
{
    struct session *session = execution->session;
    if (!execution->relies_on_fences || (status < 0 && !may_come_of_definitions(err->code)) ||
        has_passed_fences(execution, txn))
        return status;
    if (session_use_current_schema(session, err) < 0)
        return -1;
    const struct table *changed = find_changed(execution->runnable, session->context.schema, true);
    return changed == NULL
               ? status
               : error_set(err, ERR_SCHEMA_CHANGED, "Information schema is changed: table '%s.%s' was altered",
                           changed->database, changed->name);
}

/* R2 and R3. */
static bool take_back(struct execution *execution, struct error *err)
{
    struct session *session = execution->session;
    struct context *context = &session->context;
    if (!execution->receiver->rewind(execution->receiver) || session_pause(session, 0, err) < 0)
        return false;
    user_variables_undo(context);
    context->variables.values[VAR_LAST_INSERT_ID].number = execution->last_insert_id;
    warnings_clear(&context->eval.warnings);
    arena_reset(&context->arena);
    loop_count_event(session->loop, COUNTER_STATEMENT_RETRIES);
    session->trace.retries++;
    session->client->sent_rows = 0;
    return true;
}

/* A row that changed before it was locked stays locked for the next round, so the rounds make progress. */
static int run_atomically(struct execution *execution, struct txn *txn, struct error *err)
{
    struct txn_mark mark;
    txn_mark(txn, &mark);
    int status;
    while ((status = run_once(execution, txn, err)) < 0) {
        txn_rollback_to(txn, mark.savepoint);
        if (err->code != ERR_WRITE_CONFLICT || execution->session->context.is_optimistic_attempt ||
            !take_back(execution, err))
            break;
        txn_begin_statement(txn);
    }
    if ((status = confirm_schema(execution, txn, status, err)) < 0)
        txn_rollback_to(txn, mark.savepoint);
    txn_unmark(&mark);
    return status;
}

/* ---- In autocommit ---- */

static bool choose_optimism(struct execution *execution)
{
    struct session *session = execution->session;
    if (execution->must_lock)
        return false;
    if (session->locking_writes_left == 0)
        return true;
    session->locking_writes_left--;
    execution->must_lock = true;
    return false;
}

static int run_in_own_transaction(struct execution *execution, struct error *err)
{
    struct session *session = execution->session;
    struct runnable *runnable = execution->runnable;
    enum statement_access access = statement_access(runnable->statement);
    if (!is_plain_read(access) && execution->characteristics.is_read_only)
        return fail_read_only(err);
    bool is_optimistic = access == ACCESS_WRITE && choose_optimism(execution);
    struct txn_options options = session_txn_options(session, is_optimistic ? TXN_OPTIMISTIC : TXN_PESSIMISTIC);
    options.is_single_statement = true;
    options.hides_reads = access == ACCESS_WRITE && runnable->run == NULL;
    if (is_optimistic)
        options.lock_wait_ms = OPTIMISTIC_LOCK_WAIT_MS;
    struct txn *txn;
    if (txn_begin(session->loop->services.kv, &options, &txn, err) < 0)
        return -1;
    bool may_run = session_use_schema_version(session, txn_schema_version(txn), err) == 0 &&
                   plan(session, runnable, err) == 0 && obey_table_locks(execution, err) == 0;
    session->context.is_optimistic_attempt = may_run && is_optimistic;
    if (!may_run || run_atomically(execution, txn, err) < 0) {
        txn_fail(txn, err);
        execution->may_have_read_uncommitted =
            options.hides_reads && (err->code == ERR_DEADLOCK || err->code == ERR_QUERY_INTERRUPTED);
        return -1;
    }
    execution->may_have_read_uncommitted = options.hides_reads && !is_optimistic;
    if (txn_commit(txn, err) < 0)
        return -1;
    if (is_optimistic)
        session->locking_writes_next /= 2;
    return 0;
}

static int try_alone(struct execution *execution, struct error *err)
{
    struct runnable *runnable = execution->runnable;
    if (runnable_plan(execution->session, runnable, err) < 0)
        return -1;
    if (statement_access(runnable->statement) == ACCESS_NONE)
        return run_once(execution, NULL, err);
    session_reset_characteristics(execution->session);
    if (statement_access(runnable->statement) != ACCESS_SINGLE_KEY || execution->needs_timestamp)
        return run_in_own_transaction(execution, err);
    execution->relies_on_fences = true;
    return obey_table_locks(execution, err) < 0 ? -1
                                                : confirm_schema(execution, NULL, run_once(execution, NULL, err), err);
}

/* ---- In the session's transaction ---- */

static int plan_for_transaction(struct execution *execution, struct error *err)
{
    struct session *session = execution->session;
    struct runnable *runnable = execution->runnable;
    if (session->transaction.txn == NULL)
        return runnable_plan(session, runnable, err);
    if (execution->needs_timestamp)
        return session_use_current_schema(session, err) < 0 ? -1 : plan(session, runnable, err);
    session_set_schema(session, session->transaction.schema);
    if (plan(session, runnable, err) < 0)
        return plan_with_current_schema(session, runnable, err);
    if (statement_needs_fresh_schema(runnable->statement)) {
        if (session_use_current_schema(session, err) < 0)
            return -1;
        if (find_changed(runnable, session->context.schema, false) != NULL)
            return plan(session, runnable, err);
        /* Under a newer schema, tables that have changed could not be read in the snapshot. */
        session_set_schema(session, session->transaction.schema);
    }
    execution->relies_on_fences =
        !session->transaction.is_optimistic && !is_plain_read(statement_access(runnable->statement));
    return 0;
}

static bool reads_snapshot(const struct runnable *runnable)
{
    return is_plain_read(statement_access(runnable->statement)) || statement_reads_snapshot(runnable->statement);
}

static int enter_transaction(struct execution *execution, struct error *err)
{
    struct session *session = execution->session;
    struct transaction *transaction = &session->transaction;
    if (transaction->txn == NULL)
        return transaction_start(session, err);
    if (transaction_adopt_schema(session, err) < 0)
        return -1;
    txn_begin_statement(transaction->txn);
    txn_set_lock_wait(transaction->txn, session_txn_options(session, TXN_PESSIMISTIC).lock_wait_ms);
    /* An optimistic commit checks its writes against the first snapshot, so that one must stay. */
    bool keeps_snapshot = transaction->is_optimistic ||
                          (transaction->has_snapshot && transaction->characteristics.isolation >= REPEATABLE_READ);
    return keeps_snapshot || !reads_snapshot(execution->runnable) ? 0 : transaction_refresh(session, err);
}

static int try_in_transaction(struct execution *execution, struct error *err)
{
    struct session *session = execution->session;
    struct transaction *transaction = &session->transaction;
    struct runnable *runnable = execution->runnable;
    if (plan_for_transaction(execution, err) < 0)
        return -1;
    if (statement_access(runnable->statement) == ACCESS_NONE)
        return run_once(execution, NULL, err);
    /* As in MySQL, information_schema shows the present, and opens no transaction. */
    if (reads_only_metadata(runnable))
        return run_in_own_transaction(execution, err);
    if (enter_transaction(execution, err) < 0) {
        execution->schema_deadline_ms = 1; /* no later schema can cure this */
        return -1;
    }
    if (plan(session, runnable, err) < 0)
        return -1;
    bool is_plain = is_plain_read(statement_access(runnable->statement));
    if (!is_plain && transaction->characteristics.is_read_only)
        return fail_read_only(err);
    for (size_t i = 0; i < runnable->tables.len; i++)
        if ((reads_snapshot(runnable) || transaction->is_optimistic) &&
            check_unchanged_since(transaction->snapshot_schema, runnable->tables.items[i], err) < 0)
            return -1;
    if (obey_table_locks(execution, err) < 0)
        return -1;
    transaction->has_snapshot |= is_plain;
    session->context.optimistic_schema = transaction->is_optimistic ? transaction->snapshot_schema : NULL;
    int status = run_atomically(execution, transaction->txn, err);
    session->context.optimistic_schema = NULL;
    return status;
}

/* ---- Trying again ---- */

static bool wait_for_schema(struct execution *execution, struct error *err)
{
    uint64_t now_ms = io_now_ms(session_io(execution->session));
    if (execution->schema_deadline_ms == 0)
        execution->schema_deadline_ms = now_ms + SCHEMA_PATIENCE_MS;
    uint64_t pause_ms = execution->schema_pause_ms;
    execution->schema_pause_ms = MIN(2 * pause_ms + 1, SCHEMA_PAUSE_MS_MAX);
    execution->needs_timestamp = true;
    return now_ms < execution->schema_deadline_ms && session_pause(execution->session, pause_ms, err) == 0;
}

static bool is_worth_repeating(struct execution *execution, bool is_alone, struct error *err)
{
    struct session *session = execution->session;
    if (err->code == ERR_SCHEMA_CHANGED)
        return wait_for_schema(execution, err);
    if (!is_alone)
        return false;
    bool is_contested =
        err->code == ERR_WRITE_CONFLICT || err->code == ERR_DUP_ENTRY || err->code == ERR_LOCK_WAIT_TIMEOUT;
    if (session->context.is_optimistic_attempt && is_contested) {
        session->locking_writes_left = session->locking_writes_next;
        session->locking_writes_next = MIN(2 * session->locking_writes_next + 1, LOCKING_WRITES_MAX);
        execution->must_lock = true;
        return true;
    }
    execution->must_lock = true;
    return err->code == ERR_DEADLOCK && ++execution->deadlock_count < DEADLOCK_TRIES_MAX;
}

int runnable_run(struct session *session, struct runnable *runnable, struct receiver *receiver, struct error *err)
{
    struct context *context = &session->context;
    struct execution execution = {
        .session = session,
        .runnable = runnable,
        .receiver = receiver,
        .last_insert_id = context_number(context, VAR_LAST_INSERT_ID),
        .characteristics = session->next_characteristics,
        .must_lock = runnable->run != NULL,
    };
    context->attempted_ids = (struct attempted_ids){0};
    bool is_alone = !transaction_is_wanted(session);
    user_variables_keep(context);
    int status;
    do {
        context->is_optimistic_attempt = execution.relies_on_fences = false;
        status = is_alone ? try_alone(&execution, err) : try_in_transaction(&execution, err);
    } while (status < 0 && is_worth_repeating(&execution, is_alone, err) && take_back(&execution, err));
    context->is_optimistic_attempt = false;

    if (status < 0 && err->code == ERR_DEADLOCK)
        transaction_rollback(session);
    if (status < 0 && execution.may_have_read_uncommitted)
        user_variables_undo(context);
    if (status == 0 && context->outcome.first_generated_id != 0)
        context->variables.values[VAR_LAST_INSERT_ID].number = context->outcome.first_generated_id;
    return status;
}
