/* What a sqlnode remembers of the statements that it has run: counts for metrics, totals by digest, and the slow ones.
 * All of it is bounded, and ends with the process. */
#pragma once

#include <pthread.h>

#include "common/base/hashmap.h"
#include "common/base/histogram.h"
#include "common/io/io.h"
#include "proto/session.pb-c.h"
#include "sqlnode/catalog/schema.h"

/* ---- Counts. Each loop writes its own, and any thread may read them. ---- */

enum statement_class {
    CLASS_OF_SELECT,
    CLASS_OF_INSERT,
    CLASS_OF_UPDATE,
    CLASS_OF_DELETE,
    CLASS_OF_LOAD,
    CLASS_OF_DDL,
    CLASS_OF_BEGIN,
    CLASS_OF_COMMIT,
    CLASS_OF_ROLLBACK,
    CLASS_OF_SHOW,
    CLASS_OF_SET,
    CLASS_OF_OTHER,
    STATEMENT_CLASS_COUNT,
};

extern const char *const statement_class_names[STATEMENT_CLASS_COUNT];

enum error_slot {
#define ERROR_CODE(name, number, sqlstate) SLOT_OF_##name,
#include "common/base/error_codes.def"
#undef ERROR_CODE
    ERROR_SLOT_COUNT,
};

extern const enum error_code error_slot_codes[ERROR_SLOT_COUNT];

struct statement_counts {
    struct histogram latency[STATEMENT_CLASS_COUNT];
    _Atomic uint64_t errors[ERROR_SLOT_COUNT];
    _Atomic uint64_t slow;
    _Atomic uint64_t sent_rows;
    _Atomic uint64_t affected_rows;
    _Atomic uint64_t examined_rows;
};

/* ---- summary.c: totals for each digest, database and account. Each loop has its own. ---- */

/* Past this, the one that ran longest ago is added to a row that has no digest. */
#define SUMMARIES_MAX 3000
#define SUMMARY_TEXT_BYTES_MAX KIB

/* Its loop changes it under the loop's mutex, which other threads take to read it. A zeroed one is empty. */
struct summaries {
    struct hashmap by_key;
    struct list by_age;
    Session__Summary evicted;
};

struct summary_key {
    uint64_t digest;
    uint64_t account_id;
    uint64_t database_hash;
};

/* NULL if there is none. The owning loop needs no mutex for this. */
const Session__Summary *summaries_find(const struct summaries *summaries, struct summary_key key);
/* Adds the figures of `run`, and copies its texts, which are read only if it is the first or the slowest so far. */
void summaries_add(struct summaries *summaries, struct summary_key key, const Session__Summary *run);
void summaries_fini(struct summaries *summaries);

/* ---- slow_log.c. The node has one, which any loop may use. ---- */

#define SLOW_QUERIES_KEPT 1000
#define SLOW_TEXT_BYTES_MAX (4 * KIB)

struct slow_log;

struct slow_log *slow_log_new(void);
/* Once every loop has drained. */
void slow_log_free(struct slow_log *log);
/* Before any loop runs. Checks that the file can be written. `path` is borrowed. */
MUST_CHECK int slow_log_use_file(struct slow_log *log, struct io *io, const char *path, struct error *err);
/* Copies the query. Does not yield, and never waits for the disk. */
void slow_log_add(struct slow_log *log, struct io *io, const Session__SlowQuery *query, const char *shape);

/* ---- Reading. Any thread may. A list is a copy of what belongs to the account, or with 0 to any. ---- */

struct session_host;

uint64_t host_slow_count(const struct session_host *host);
/* The most total time first. */
void host_list_summaries(struct session_host *host, uint64_t account_id, struct arena *arena, Session__Answer *answer);
/* The newest first. */
void slow_log_list(struct slow_log *log, uint64_t account_id, struct arena *arena, Session__Answer *answer);

/* history_tables.c */
struct catalog;
void history_add_tables(struct catalog *catalog);
