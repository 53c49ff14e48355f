/* What a running statement knows of its connection and its node. */
#pragma once

#include "common/expr/expr.h"
#include "sqlnode/autoid/autoid.h"
#include "sqlnode/catalog/catalog.h"
#include "sqlnode/context/rights.h"
#include "sqlnode/context/variables.h"
#include "sqlnode/txn/txn.h"

/* One for each loop. */
struct services {
    struct io *io;
    struct pd_client *pd;
    struct kv_client *kv;
    struct statistics_cache *statistics;
    struct catalog *catalog;     /* shared by all loops */
    struct autoid_cache *autoid; /* likewise */
    struct globals *globals;     /* likewise */
};

/* What the session and the OK packet need to know. Zeroed before each run of a statement. */
struct outcome {
    uint64_t affected_rows;
    uint64_t insert_id;
    uint64_t first_generated_id; /* becomes LAST_INSERT_ID() if the statement succeeds; 0 for none */
    const char *info;
    bool has_read_key; /* from a store, with no transaction */
};

struct context {
    const struct services *services;
    const char *database;   /* NULL: none chosen */
    bool counts_found_rows; /* the client set CLIENT_FOUND_ROWS */
    /* Rises when a setting that plans depend on changes: the database, sql_mode, collations, the time zone, rights. */
    uint64_t planning_generation;
    _Atomic bool interrupted;
    uint64_t connection_id;
    const char *user;     /* as USER() gives it: name@host */
    struct rights rights; /* the session holds a reference to its `accounts` */
    struct variables variables;
    struct user_variables user_variables;
    int64_t row_count;     /* ROW_COUNT(); the session sets it from the outcome */
    uint64_t found_rows;   /* FOUND_ROWS(); the executor sets it */
    bool holds_write_lock; /* under LOCK TABLES ... WRITE */
    /* The `owner` of the session's private tables, or 0 while it has none. Its plans then serve no other session. */
    uint64_t temporary_owner;
    /* How many ids with a shard the transaction that began at `start_ts` has generated. */
    struct sharded_ids {
        uint64_t start_ts;
        uint64_t count;
    } sharded_ids;

    /* For the running statement. */
    struct arena arena;
    struct eval eval; /* sql_mode, time zone, the statement's time, warnings */
    const struct schema *schema;
    struct txn *txn; /* NULL where the statement needs none */
    /* In BEGIN OPTIMISTIC, where writes too read the snapshot: the schema as of then. Otherwise NULL. */
    const struct schema *optimistic_schema;
    /* Autocommit's first try: an optimistic transaction, whose inserts may leave their checks to the commit.
     * After a conflict or a duplicate there, the session runs the statement again with locks. */
    bool is_optimistic_attempt;
    /* The first block of ids that such an attempt generated. The run with locks takes it again, to leave no gap. */
    struct attempted_ids {
        uint64_t counter_id;
        uint64_t first;
        uint64_t count;
    } attempted_ids;
    struct outcome outcome;
    uint64_t staged_table_id; /* not 0: the target of the INSERT that CREATE TABLE ... SELECT runs */
    /* These two are for the slow log, and cover all of the statement's tries. */
    struct txn_usage usage;
    bool has_scanned_fully;
    struct table_list *planned_tables; /* where context_note_table() puts them, in `arena`; may be NULL */
};

/* With the global value of each variable, no database, and no session hooks. */
void context_init(struct context *context, const struct services *services);
void context_fini(struct context *context);
/* Sets the session's value of a variable, and what follows from it in `eval`. */
void context_set(struct context *context, const struct variable_spec *spec, struct variable_value value);

/* The session's temporary table of that name in `schema`, or NULL. It needs no privileges. */
const struct table *context_temporary_table(const struct context *context, const struct schema *schema,
                                            const char *database, const char *name);
/* As schema_require_table(), but a temporary table hides any other of its name. */
MUST_CHECK const struct table *context_require_table(const struct context *context, const char *database,
                                                     const char *name, struct error *err);

/* Fails with ERR_TABLE_DEF_CHANGED if the table has been altered, replaced or made with rows since a snapshot with
 * that schema, whose rows it may then misread. */
MUST_CHECK int check_unchanged_since(const struct schema *snapshot, const struct table *table, struct error *err);

/* The planner names each table and view that a statement refers to, so the session can tell whether a schema change or
 * a table lock concerns it. */
void context_note_table(struct context *context, const struct table *table);

/* The session's value of a SWITCH, NUMBER or CHOICE variable. */
static inline uint64_t context_number(const struct context *context, enum variable_id id)
{
    return context->variables.values[id].number;
}

/* Every dump tool starts its files with exactly this sql_mode. docs/dumps.md lists what it allows. */
static inline bool context_is_restoring(const struct context *context)
{
    return context->eval.sql_mode == MODE_NO_AUTO_VALUE_ON_ZERO;
}

static inline const struct collation *context_collation(const struct context *context, enum variable_id id)
{
    return context->variables.values[id].collation;
}
