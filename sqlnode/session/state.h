/* The inside of a session, for the files of this folder. */
#pragma once

#include "common/io/fiber.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/session/session.h"

#define TIMESTAMP_WAIT_MS 10000

struct characteristics {
    enum isolation isolation;
    bool is_read_only;
};

/* A transaction of several statements. Zeroed while there is none. */
struct transaction {
    bool is_open;
    bool is_optimistic;
    struct characteristics characteristics;
    struct txn *txn; /* NULL until a statement needs a timestamp */
    /* As in MySQL, the first plain read fixes the snapshot; locks that were taken before it do not. */
    bool has_snapshot;
    const struct schema *schema;          /* of the version that `txn` carries */
    const struct schema *snapshot_schema; /* which the rows of the snapshot obey; it may be older */
    struct list savepoints;
};

/* What other threads see of a session. */
struct activity {
    char *database;
    struct slice statement; /* absent while idle */
    uint64_t since_ms;
    _Atomic bool awaits_named_lock; /* it has a place in the queue */
};

/* What the history needs to know of the running statement. */
struct statement_trace {
    const struct ast_statement *ast; /* NULL if it did not parse */
    uint64_t sql_mode;               /* under which it did */
    uint64_t started_us;             /* by the stopwatch */
    uint64_t started_wall_us;
    uint64_t retries;
    uint64_t digest; /* 0 unless it is known already */

    bool is_prepared; /* and so the rest is set */
    const char *database;
    const struct value *parameters;
    const struct type *parameter_types;
};

struct session {
    struct context context; /* it holds a reference to its `schema` */
    struct session_loop *loop;
    struct session_client *client;
    struct login login;
    struct list_link link;
    struct activity activity;
    struct statement_trace trace;

    struct arena arena; /* for the statement; unlike the context's, it outlasts a second try */
    struct transaction transaction;
    struct characteristics next_characteristics;
    struct hashmap prepared_by_name;
    struct plan_setting plan_setting;
    struct held_locks locks;
    uint64_t error_count;

    /* After an optimistic try is lost, so many writes in autocommit go straight to locks. */
    unsigned locking_writes_left;
    unsigned locking_writes_next;

    _Atomic bool is_killed;
    bool is_ending;
    bool has_timed_out;
    struct io_timer execution_timer;
    struct fiber_cond interruption;
};

/* A statement, and its plan for as long as that is good. */
struct runnable {
    const struct ast_statement *ast;
    const struct type *parameter_types;
    const struct value *parameters;
    /* Optional: runs in place of the plan, with locks from the start. */
    int (*run)(struct session *session, const struct runnable *runnable, struct error *err);

    struct arena *plan_arena;
    bool owns_plan_arena; /* it may be reset for a new plan */
    bool is_from_cache;   /* so only the text of `ast` is good for a new plan */
    struct statement *statement;
    const struct schema *schema; /* a reference */
    uint64_t planning_generation;
    struct table_list tables;
};

static inline struct io *session_io(const struct session *session)
{
    return session->loop->services.io;
}

/* ---- session.c ---- */

MUST_CHECK int session_parse(struct session *session, struct slice text, bool allows_parameters, struct arena *arena,
                             struct ast_statement **ast, struct slice *rest, struct error *err);
/* These two enclose each statement of the client. `ast` is NULL if it did not parse. The second returns `status`. */
void session_begin_statement(struct session *session, struct slice text, const struct ast_statement *ast);
MUST_CHECK int session_end_statement(struct session *session, int status, struct error *err);
/* Runs a statement of any kind between those. */
MUST_CHECK int session_dispatch(struct session *session, struct runnable *runnable, struct error *err);

/* Fails with ERR_QUERY_INTERRUPTED, as soon as the statement is. */
MUST_CHECK int session_pause(struct session *session, uint64_t duration_ms, struct error *err);

/* SHOW WARNINGS and SHOW ERRORS, which leave the last statement's in place. `ast` may be NULL. */
bool shows_diagnostics(const struct ast_statement *ast);

/* ---- trace.c. Nothing yields. ---- */

/* For the two calls that enclose a statement. The second also shows the session as idle. */
void trace_begin(struct session *session, const struct ast_statement *ast, uint64_t wall_us);
void trace_end(struct session *session, enum error_code error);
uint64_t session_digest(struct session *session, const struct ast_statement *ast, uint64_t sql_mode);
/* The start of a statement as others may see it: valid UTF-8, and without what may be a password. */
const char *public_text(struct slice text, size_t bytes_max, struct arena *arena);

/* ---- schema.c: each sets the context's schema ---- */

void session_set_schema(struct session *session, const struct schema *schema);
/* The newest that this node has loaded, which may be behind. Does not yield. */
void session_use_cached_schema(struct session *session);
MUST_CHECK int session_use_schema_version(struct session *session, uint64_t version, struct error *err);
/* Takes a timestamp, so the schema has every change that finished before this call. */
MUST_CHECK int session_use_current_schema(struct session *session, struct error *err);

/* ---- identity.c: each may change the context's rights, and then voids its plans ---- */

/* To the newest accounts that this node has loaded. Does not yield. */
void session_follow_accounts(struct session *session);
/* Whether those can be trusted, if they are taken now. */
bool session_has_rights_lease(const struct session *session);
/* To the accounts with every change that finished before this call. */
MUST_CHECK int session_renew_rights(struct session *session, struct error *err);

/* ---- processes.c ---- */

/* Without the PROCESS privilege, only those of the same user. */
struct processes session_list_processes(struct session *session, struct arena *arena);
void processes_add_tables(struct catalog *catalog);

/* ---- transaction.c ---- */

/* Whether a statement that touches rows now would be part of a longer transaction. */
bool transaction_is_wanted(const struct session *session);
struct txn_options session_txn_options(struct session *session, enum txn_mode mode);
/* Spends what SET TRANSACTION chose for the next transaction. */
struct characteristics session_take_characteristics(struct session *session);
void session_reset_characteristics(struct session *session);

/* Opens it if need be, and takes its timestamp if it has none. Sets the context's schema to its own. */
MUST_CHECK int transaction_start(struct session *session, struct error *err);
/* Moves it to the context's newer schema. Fails with ERR_SCHEMA_CHANGED if a table that it holds differs there. */
MUST_CHECK int transaction_adopt_schema(struct session *session, struct error *err);
/* Moves its snapshot, and its schema with it, to the present. */
MUST_CHECK int transaction_refresh(struct session *session, struct error *err);
bool txn_has_written_table(const struct txn *txn, const struct table *table, struct arena *arena);
bool txn_holds_rows_of(const struct txn *txn, const struct table *table, struct arena *arena);
bool txn_has_locked_rows_of(const struct txn *txn, const struct table *table, struct arena *arena);

/* These end it, if there is one, whatever the outcome. */
MUST_CHECK int transaction_commit(struct session *session, struct error *err);
void transaction_rollback(struct session *session);

/* BEGIN, COMMIT, ROLLBACK and the statements of savepoints. */
MUST_CHECK int transaction_control(struct session *session, const struct ast_statement *ast, struct error *err);
MUST_CHECK int fail_read_only(struct error *err);

/* ---- run.c ---- */

/* Frees its plan. It may be run again. */
void runnable_forget_plan(struct runnable *runnable);
/* With the context's schema and rights as they are, unless the plan is still good. */
MUST_CHECK int runnable_plan_here(struct session *session, struct runnable *runnable, struct error *err);
/* Plans with the cached schema, or if that fails with the current one. */
MUST_CHECK int runnable_plan(struct session *session, struct runnable *runnable, struct error *err);
/* Runs a query or a write, all or nothing, in the session's transaction or in one of its own. */
MUST_CHECK int runnable_run(struct session *session, struct runnable *runnable, struct receiver *receiver,
                            struct error *err);

/* ---- capture.c ---- */

/* The value of an expression of `outer`'s statement, in the session's arena. It may hold subqueries. */
MUST_CHECK int session_evaluate(struct session *session, const struct runnable *outer, struct ast_expr *expr,
                                struct value *value, struct type *type, struct error *err);
MUST_CHECK int session_select_into(struct session *session, struct runnable *runnable, struct error *err);

/* ---- private_tables.c ---- */

/* Whether the statement may make or drop a temporary table, or is CREATE TABLE ... SELECT. */
bool private_tables_concern(const struct session *session, const struct ast_statement *ast);
MUST_CHECK int private_tables_run(struct session *session, const struct runnable *runnable, struct error *err);
/* Drops them all. Yields. */
void private_tables_close(struct session *session);

/* ---- The other statements ---- */

MUST_CHECK int session_set(struct session *session, const struct runnable *runnable, struct error *err);
MUST_CHECK int session_show(struct session *session, const struct ast_statement *ast, struct error *err);
MUST_CHECK int session_load_data(struct session *session, const struct ast_load_data *ast, struct error *err);
MUST_CHECK int session_kill(struct session *session, const struct runnable *runnable, struct error *err);
/* PREPARE, EXECUTE and DEALLOCATE. */
MUST_CHECK int session_named_statement(struct session *session, const struct runnable *runnable, struct error *err);
void session_free_named_statements(struct session *session);
void session_set_names(struct session *session, const struct collation *collation);

extern const struct session_hooks session_hooks;
