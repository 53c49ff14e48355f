/* A transaction over the key space, under snapshot isolation. Writes wait in memory until the commit, or until
 * txn_make_room() moves them to the stores.
 *
 * One fiber uses a transaction at a time. Whatever yields follows leader changes and splits, and resolves the locks
 * of dead transactions, by itself. It can fail with ERR_UNAVAILABLE or ERR_PD_TIMEOUT after a bounded time, with
 * ERR_SNAPSHOT_COLLECTED, ERR_QUERY_INTERRUPTED or ERR_SHUTDOWN, and with ERR_SCHEMA_CHANGED where it meets a fence. */
#pragma once

#include "common/base/list.h"
#include "sqlnode/txn/client.h"

#define TXN_KEY_BYTES_MAX (16 * KIB)  /* ERR_ENTRY_TOO_LARGE */
#define TXN_ENTRY_BYTES_MAX (6 * MIB) /* a key and its value: ERR_ENTRY_TOO_LARGE */
#define TXN_BYTES_MAX (1024 * MIB)    /* of memory, undone writes included: ERR_TXN_TOO_LARGE */
#define TXN_BUFFER_BYTES (8 * MIB)

struct txn;

enum txn_mode {
    TXN_PESSIMISTIC, /* txn_lock() waits for other writers */
    TXN_OPTIMISTIC,  /* txn_lock() only reads; the commit fails with ERR_WRITE_CONFLICT if the key has changed since */
};

/* What a transaction's calls have cost their caller. */
struct txn_usage {
    uint64_t lock_us;
    uint64_t commit_us;
    uint64_t examined_rows; /* by scans */
};

struct txn_options {
    enum txn_mode mode;
    /* The transaction is one statement, so its start timestamp was fetched for this commit and can serve twice. */
    bool is_single_statement;
    /* Nothing that it reads is shown to anyone unless it commits, or ends with txn_fail(). So txn_lock() need not wait
     * until the last holder's write is durable, and the writers of a hot row share Raft rounds. */
    bool hides_reads;
    uint64_t lock_wait_ms; /* for each wait; 0 for the default, 50 s */
    size_t buffer_bytes;   /* for txn_make_room(); 0 for TXN_BUFFER_BYTES */
    /* Optional. Once it is true, waits end with ERR_QUERY_INTERRUPTED, except for those of a commit. */
    const _Atomic bool *interrupted;
    struct txn_usage *usage; /* optional; it is added to until the commit or the rollback */
};

/* Takes the start timestamp. Yields. */
MUST_CHECK int txn_begin(struct kv_client *client, const struct txn_options *options, struct txn **begun,
                         struct error *err);
/* Yields, and frees the transaction whatever the outcome. After a failure nothing is committed, except with
 * ERR_OUTCOME_UNKNOWN, which must never reach a client as a failure. Conflicts are ERR_DUP_ENTRY (see txn_insert),
 * ERR_WRITE_CONFLICT if optimistic, and ERR_DEADLOCK if a pessimistic lock was lost. A key that was written without
 * a lock may wait for another's, and so end in ERR_LOCK_WAIT_TIMEOUT or ERR_DEADLOCK too. */
MUST_CHECK int txn_commit(struct txn *txn, struct error *err);
/* Frees the transaction, and releases its locks in the background. Does not yield. */
void txn_rollback(struct txn *txn);
/* Rolls back after the failure in `err`. If that may have come from a value that was never committed, it becomes
 * ERR_DEADLOCK. Yields. */
void txn_fail(struct txn *txn, struct error *err);

uint64_t txn_start_ts(const struct txn *txn);
/* Came with the start timestamp. Plan with exactly this version: fences compare against it. */
uint64_t txn_schema_version(const struct txn *txn);
/* For a transaction that has planned with a newer version, and whose earlier writes are right under that one too. */
void txn_set_schema_version(struct txn *txn, uint64_t schema_version);
void txn_set_lock_wait(struct txn *txn, uint64_t lock_wait_ms);
bool txn_has_writes(const struct txn *txn);
/* Whether reads in the range must see the transaction's own writes, which rules out running them on a kvnode. */
bool txn_has_writes_in(const struct txn *txn, struct key_range range);
/* Whether it has outgrown its buffer, and so holds whole regions as far as kv_await_unlocked() can tell. */
bool txn_is_streamed(const struct txn *txn);
/* Whether it has written, locked or tried to lock a key there. */
bool txn_has_locks_in(const struct txn *txn, struct key_range range);
/* The same, less the keys that it only tried to lock. */
bool txn_holds_keys_in(const struct txn *txn, struct key_range range);

struct txn_keys VEC_OF(struct slice);

/* The keys in the range that the transaction wrote after locking them at a version newer than its snapshot, in order.
 * They outlast txn_make_room(). Costs nothing unless some locked key was that new. */
struct txn_keys txn_overtaken_keys(const struct txn *txn, struct key_range range, struct arena *arena);

/* ---- Reading. A read sees the transaction's own writes. An absent key has a NULL `data`. ---- */

enum txn_view {
    TXN_SNAPSHOT, /* as of the start, or of the last txn_refresh_snapshot() */
    TXN_CURRENT, /* for finding rows to change: as of a timestamp taken in this statement; the snapshot if optimistic */
};

/* For READ COMMITTED. Yields. */
MUST_CHECK int txn_refresh_snapshot(struct txn *txn, struct error *err);

/* Yields. The keys may be in any order; regions are asked in parallel. `values` has room for `count`. */
MUST_CHECK int txn_get(struct txn *txn, enum txn_view view, const struct slice *keys, size_t count, struct arena *arena,
                       struct slice *values, struct error *err);

/* The same in the snapshot, but as if the transaction had written nothing. */
MUST_CHECK int txn_get_beneath(struct txn *txn, const struct slice *keys, size_t count, struct arena *arena,
                               struct slice *values, struct error *err);

/* The newest committed value of one key, with no transaction and no timestamp. Yields. */
MUST_CHECK int kv_get_latest(struct kv_client *client, uint64_t schema_version, struct slice key, struct arena *arena,
                             struct slice *value, struct error *err);

struct txn_scan;

/* Work for the kvnodes to do on a scan's rows: see common/expr/fragment.h. */
struct txn_fragment {
    /* Empty for none. It may be called from any fiber or callback of the loop, and does not yield. */
    struct slice (*bytes)(struct txn_fragment *fragment);
    bool suits_long_scans_only; /* so the first page comes without it */
};

struct txn_scan_options {
    enum txn_view view;
    const struct key_range *ranges; /* sorted and disjoint; they must outlive the scan */
    size_t range_count;
    bool reverse;
    bool keys_only;
    size_t rows_hint; /* how many the caller expects to take, or 0; pages grow from there */
    /* Optional, and unused if the ranges hold the transaction's own writes. The scan then gives its records. */
    struct txn_fragment *fragment;
    /* Optional: keys, in any order, at which a region may be divided so that several threads read it. */
    const struct slice *cuts;
    size_t cut_count;
};

/* Memory stays bounded however many rows there are. Writes made after this call are not seen by the scan. */
struct txn_scan *txn_scan_new(struct txn *txn, const struct txn_scan_options *options);
/* Optional, before the first row: asks for the first page now, so that several scans wait together. May yield. */
MUST_CHECK int txn_scan_ask_early(struct txn_scan *scan, struct error *err);
/* Yields. Returns 1 with a row that is valid until the next call, 0 at the end, or -1. */
MUST_CHECK int txn_scan_next(struct txn_scan *scan, struct slice *key, struct slice *value, struct error *err);
/* Before the transaction ends. Does not yield. */
void txn_scan_free(struct txn_scan *scan);

/* ---- Locking ---- */

enum txn_wait { TXN_WAIT, TXN_NOWAIT, TXN_SKIP_LOCKED };

struct txn_locked {
    struct slice value; /* the newest, or the transaction's own */
    bool is_skipped;    /* TXN_SKIP_LOCKED: another transaction holds it */
    bool is_changed;    /* it is newer than what this statement's TXN_CURRENT reads have seen */
};

/* Locks the keys, present or not, until the transaction ends, and reads them. Yields. `results` has room for `count`.
 * Fails with ERR_LOCK_WAIT_TIMEOUT or ERR_LOCK_NOWAIT, or with ERR_DEADLOCK, after which the caller rolls back. */
MUST_CHECK int txn_lock(struct txn *txn, const struct slice *keys, size_t count, enum txn_wait wait,
                        struct arena *arena, struct txn_locked *results, struct error *err);
/* The same, but other transactions may share the keys too. One that is streamed locks them instead. */
MUST_CHECK int txn_share(struct txn *txn, const struct slice *keys, size_t count, enum txn_wait wait,
                         struct arena *arena, struct txn_locked *results, struct error *err);

/* ---- Writing. These copy their arguments, and do not yield. ----
 * A pessimistic transaction locks a row or a unique key before it writes it. It may write without a lock a key that
 * only the holder of such a lock would touch, such as the row's entry in an index that is not unique. */

MUST_CHECK int txn_put(struct txn *txn, struct slice key, struct slice value, struct error *err);
MUST_CHECK int txn_delete(struct txn *txn, struct slice key, struct error *err);
/* A put that saves reading the key first. If the key has a value it fails with ERR_DUP_ENTRY: now, where the
 * transaction knows so, or else at the commit. The message of that error is the key in hex, as far as it fits; a
 * caller that must report it runs the statement again with txn_lock(). */
MUST_CHECK int txn_insert(struct txn *txn, struct slice key, struct slice value, struct error *err);

/* If the writes and locks in memory pass `buffer_bytes`, stages them on the stores, and yields. That keeps memory
 * bounded and changes no result. A savepoint from before the call is void, unless it is a mark. It fails as a commit
 * does, and every later call then fails with ERR_DEADLOCK. */
MUST_CHECK int txn_make_room(struct txn *txn, struct error *err);

/* ---- Statements and savepoints ---- */

struct txn_savepoint {
    size_t write_count;
};

/* A savepoint that outlasts txn_make_room(). */
struct txn_mark {
    struct txn_savepoint savepoint;
    struct list_link link;
};

void txn_mark(struct txn *txn, struct txn_mark *mark);
/* Before the transaction ends. */
void txn_unmark(struct txn_mark *mark);

/* Call before each statement, and before running one again. The next TXN_CURRENT read takes a new timestamp, unless
 * the transaction is a single statement that has read nothing yet. */
void txn_begin_statement(struct txn *txn);
struct txn_savepoint txn_savepoint(struct txn *txn);
/* Undoes the writes since then. Locks stay. */
void txn_rollback_to(struct txn *txn, struct txn_savepoint savepoint);
