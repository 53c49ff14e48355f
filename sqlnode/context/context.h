/* What a running statement knows of its connection and its node. */
#pragma once

#include "common/expr/expr.h"
#include "sqlnode/autoid/autoid.h"
#include "sqlnode/catalog/catalog.h"
#include "sqlnode/txn/txn.h"

/* One for each loop. */
struct services {
    struct io *io;
    struct pd_client *pd;
    struct kv_client *kv;
    struct catalog *catalog;     /* shared by all loops */
    struct autoid_cache *autoid; /* likewise */
};

/* What the OK packet tells. Zeroed before each run of a statement. */
struct outcome {
    uint64_t affected_rows;
    uint64_t insert_id;
    uint64_t first_generated_id; /* becomes LAST_INSERT_ID() if the statement succeeds; 0 for none */
    const char *info;
};

struct context {
    const struct services *services;
    const char *database;   /* NULL: none chosen */
    bool counts_found_rows; /* the client set CLIENT_FOUND_ROWS */
    /* Rises when a setting that plans depend on changes: the database, sql_mode, collations, the time zone. */
    uint64_t planning_generation;
    _Atomic bool interrupted;

    /* For the running statement. */
    struct arena arena;
    struct eval eval; /* sql_mode, time zone, the statement's time, warnings */
    const struct schema *schema;
    struct txn *txn; /* NULL where the statement needs none */
    /* Autocommit's first try: an optimistic transaction, whose inserts may leave their checks to the commit.
     * After a conflict or a duplicate there, the session runs the statement again with locks. */
    bool is_optimistic_attempt;
    struct outcome outcome;
};
