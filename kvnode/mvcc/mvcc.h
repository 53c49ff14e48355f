/* Percolator-style transactions on one region, as its leader sees them. Nothing here knows of the network or Raft.
 *
 * A step reads the store and the table in memory, and appends puts and deletes to the open batch. The owner closes
 * batches, gets them committed in order, and says when the store has them. Until then their effects are in the table,
 * where later steps see them, so many writes to one key can be in flight at once.
 *
 * M1. A key has at most one lock. Prewrite locks are in the table and in the store; pessimistic ones in the table
 *     alone. No rule of safety rests on a pessimistic lock: prewrite checks for conflicts again.
 * M2. A commit or rollback stays in the table until the store has it.
 * M3. A step's answer holds only once batch `rests_on` has committed: the last that it wrote to or read from.
 *     A version of a transaction that was decided elsewhere needs no batch.
 * M4. A computed commit_ts is above the read mark, so it cannot change what any snapshot has seen. A new leader
 *     does not know the mark, and computes none until it has a timestamp issued after its election.
 * M5. A computed commit_ts is odd, above the key's newest record, and at most one above a timestamp that pd has
 *     issued, so every later snapshot sees it. Where no number is all three, the commit takes two phases.
 * M6. A transaction leaves on a key a commit or a rollback, never both, and every step may be repeated.
 * M7. A key that has waiters has a lock. Releasing it grants it to the first waiter that wants it.
 * M8. Below the safe point records may be gone. So no older snapshot reads, no older transaction locks or prewrites,
 *     and that such a transaction "was rolled back" means only that it will not commit from now on.
 * M9. A commit that follows a pessimistic lock, lost or not, is above the start_ts of the lock's holder. So it cannot
 *     be collected before that holder's prewrite has met it.
 *
 * Steps fail only as the store does, or where their header says so. A failed or refused step writes nothing, unless its
 * header says so. roster.h adds the rules of streamed transactions, which keep no locks. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/keymap.h"
#include "common/codec/staged.h"
#include "common/node/garbage.h"
#include "kvnode/engine/garbage.h"
#include "kvnode/engine/scanner.h"
#include "kvnode/mvcc/voids.h"

/* A step that has more to write than this stops early, where it can. */
#define MVCC_BATCH_BYTES (4 * MIB)

struct roster {
    struct hashmap streams; /* by start_ts */
    struct list uncommitted;
    struct list committed;
    uint64_t newest_commit_ts;
    uint64_t batch; /* the last that changed it */

    size_t untidy_count; /* rolled back, and not erased */
    enum { TIDY_IDLE, TIDY_WALKING, TIDY_WALKED } phase;
    struct buf tidied_to;
    uint64_t tidy_batch; /* the store must have it before the next page */
};

struct mvcc {
    struct buf writes;      /* the open batch */
    uint64_t batch;         /* its number, from 1 */
    struct range_size size; /* with every batch so far; the owner may correct it */
    uint64_t read_mark;     /* no snapshot above it has read here */
    bool knows_read_mark;   /* M4 */
    uint64_t written_batch; /* the store has all up to it */
    uint64_t safe_ts;       /* M8; the owner sets it at first */
    uint64_t sweep_ts;      /* the highest safe point of this term's sweeps; every region has been cleared below it */
    uint64_t horizon_ts;    /* the owner raises it; see prune.h */
    uint64_t garbage_ts;    /* with every batch so far; the owner sets it at first */
    bool is_roster_changed; /* by the open batch, which must store it */
    struct voids voids;
    size_t committed_streams_max; /* more are tidied away; 0 for no limit */

    /* The rest is private. */
    struct engine engine;
    struct arena scratch;
    struct buf staging;
    struct buf overwrites; /* for pruning, oldest first */
    struct keymap slots;
    struct roster roster;
    struct list changes;     /* unwritten, oldest first */
    struct list large_locks; /* likewise */
    struct list store_waiters;
    uint64_t rollback_mark; /* once the read mark is known, no transaction above this has a rollback here */
    uint64_t unswept_ts;    /* the `garbage_ts` of what a running sweep will not delete */
    bool has_guards;
    size_t pessimistic_bytes;
    size_t share_count;
    uint64_t next_sweep_ms;
};

/* Loads the range's locks. The store must have every earlier leader's writes. Close it even after a failure. */
MUST_CHECK int mvcc_open(struct mvcc *mvcc, struct store *store, struct key_range range, uint64_t now_ms,
                         struct error *err);
/* Forgets all that the store does not have, and wakes every waiter. */
void mvcc_close(struct mvcc *mvcc);

/* No earlier leader of these keys has heard of a timestamp above `ts`. */
void mvcc_learn_read_mark(struct mvcc *mvcc, uint64_t ts);
/* The read mark that a region split from this one may learn; 0 if unknown. */
uint64_t mvcc_mark_to_inherit(const struct mvcc *mvcc);

/* The owner has taken `writes`. */
void mvcc_next_batch(struct mvcc *mvcc);
/* The store has every batch up to this one. */
void mvcc_written(struct mvcc *mvcc, uint64_t batch);

/* Pessimistic locks, and the time that prewrite locks have left, packed for the range's next leader. Importing takes
 * no key that has a lock. */
void mvcc_export_locks(const struct mvcc *mvcc, struct key_range range, uint64_t now_ms, struct buf *out);
void mvcc_import_locks(struct mvcc *mvcc, struct slice packed, uint64_t now_ms);
/* The streamed transactions, packed. Both parts of a split take all of them, and a merge joins the bytes. */
void mvcc_export_roster(const struct mvcc *mvcc, struct buf *out);
MUST_CHECK int mvcc_import_roster(struct mvcc *mvcc, struct slice packed, uint64_t now_ms, struct error *err);
/* Whether a region that starts there could have a share of a key that lies in the region before. */
bool mvcc_would_part_shares(const struct mvcc *mvcc, struct slice boundary);
/* After a split: drops the range's locks from the table, and wakes their waiters. */
void mvcc_give_up(struct mvcc *mvcc, struct key_range range);

/* ---- Steps ---- */

enum verdict {
    VERDICT_DONE,
    VERDICT_LOCKED,    /* another transaction holds `key` */
    VERDICT_UNWRITTEN, /* the store lacks a write that the step needs */
    VERDICT_BUSY,
    VERDICT_FENCED,
    VERDICT_DISK_FULL,
    VERDICT_WRITE_CONFLICT,
    VERDICT_ALREADY_EXISTS,
    VERDICT_ROLLED_BACK,
    VERDICT_COMMITTED,
    VERDICT_COLLECTED, /* M8 */
};

struct step {
    struct mvcc *mvcc;
    struct arena *arena;
    uint64_t now_ms;
    bool is_decided;  /* were its commits lost, their locks would be back, and would lead to the same commits */
    bool avoids_disk; /* a get, lock or prewrite may fail with ERR_WOULD_BLOCK, and can then be run again */

    /* Results, zeroed at first. `key` is valid until the next step. */
    enum verdict verdict;
    struct slice key;
    struct region_stream *stream; /* that holds `key`, if no lock does */
    uint64_t rests_on;            /* M3 */
    bool has_written;
};

struct key_list {
    const struct slice *items;
    size_t len;
};

struct snapshot {
    uint64_t read_ts;
    struct own_writes own;
};

/* Appends a versioned value for each key. Fails with ERR_ENTRY_TOO_LARGE if they would not fit a message. */
MUST_CHECK int mvcc_get(struct step *step, const struct snapshot *snapshot, struct key_list keys, struct buf *values,
                        struct error *err);

/* Cuts the scan short of the first key that the store alone cannot answer for. A scanner that starts before the next
 * step gives the right rows for what is left, and they rest on no batch. If it cut, it returns the key at which to
 * resume, and the verdict says what to wait for there, if anything. Otherwise the result has a NULL `data`. */
struct slice mvcc_plan_scan(struct step *step, const struct snapshot *snapshot, struct scan_spec *spec);

/* voids_claim(), less the keys whose writes the store lacks. */
void mvcc_claim_void(struct mvcc *mvcc, uint64_t claim, struct slice start);

/* Who takes a lock, and for how long. */
struct lock_claim {
    uint64_t start_ts;
    struct slice primary;
    uint32_t ttl_ms;
    bool is_shared; /* its keys are share keys: see share.h */
    bool may_wait;  /* so it may keep a lock that it cannot use until the key's sharers are gone */
};

/* Takes pessimistic locks in the order given, and keeps those it has if it is refused. Reads as mvcc_get(). */
MUST_CHECK int mvcc_lock(struct step *step, const struct lock_claim *claim, struct key_list keys, struct buf *values,
                         struct error *err);
void mvcc_keep_alive(struct step *step, const struct lock_claim *claim);

enum commit_mode { COMMIT_TWO_PHASE, COMMIT_ONE_PHASE, COMMIT_ASYNC };

struct prewrite {
    struct lock_claim claim;
    const struct mutation *mutations; /* of distinct keys */
    size_t mutation_count;
    enum commit_mode mode;
    uint64_t floor_ts;
    uint64_t issued_ts;       /* the highest timestamp that pd is known to have issued (M5) */
    struct slice secondaries; /* sized keys */
    bool checks_exactly;      /* a locked key must still have the very record that its lock saw */
    enum verdict bar;         /* unless it is VERDICT_DONE, all but a repeat is refused with it */
};

struct prewritten {
    enum commit_mode mode;
    uint64_t commit_ts;
};

/* A transaction that has already committed gets COMMIT_ONE_PHASE and its commit_ts, whatever it asked for. A write
 * takes the place of the transaction's own MUTATION_LOCK. */
MUST_CHECK int mvcc_prewrite(struct step *step, const struct prewrite *prewrite, struct prewritten *result,
                             struct error *err);

enum resolve_action { RESOLVE_COMMIT, RESOLVE_ROLL_BACK, RESOLVE_UNLOCK };

struct resolution {
    uint64_t start_ts;
    enum resolve_action action;
    uint64_t commit_ts;
    struct key_list keys;
    bool is_streamed; /* N3 of prune.h */
};

/* The keys on which the transaction has a lock, in the step's arena. */
struct key_list mvcc_locked_keys(struct step *step, uint64_t start_ts);
/* Removes from `keys` those that it has resolved, which is all unless the batch has filled up.
 * Fails with ERR_BAD_REQUEST for a commit_ts that the locks do not allow. It may fail after resolving some keys. */
MUST_CHECK int mvcc_resolve(struct step *step, struct resolution *resolution, struct error *err);

enum txn_state {
    TXN_RUNNING,
    TXN_COMMITTED,
    TXN_ROLLED_BACK,
    TXN_PREWRITTEN_ASYNC,
    TXN_PREWRITTEN_TWO_PHASE,
    TXN_NOT_PRIMARY,
};

struct txn_status {
    enum txn_state state;
    uint64_t commit_ts;
    struct slice secondaries; /* sized keys, valid until the next step */
};

/* See CheckTxnRequest. */
MUST_CHECK int mvcc_check_primary(struct step *step, uint64_t start_ts, struct slice key, bool force,
                                  struct txn_status *status, struct error *err);
MUST_CHECK int mvcc_check_secondaries(struct step *step, uint64_t start_ts, struct key_list keys,
                                      struct txn_status *status, struct error *err);

/* VERDICT_LOCKED while a transaction that began below `below_ts` may yet commit a version in the range. */
void mvcc_check_drained(struct step *step, struct key_range range, uint64_t below_ts);
/* The same while it has any lock there, a pessimistic one too. */
void mvcc_check_unlocked(struct step *step, struct key_range range, uint64_t below_ts);

/* ---- Streamed transactions ---- */

struct stage {
    struct lock_claim claim;
    const struct staged_mutation *mutations; /* in key order */
    size_t mutation_count;
    struct marks marks;
    bool checks_exactly; /* as in a prewrite */
};

/* Stages keys until the batch is full. It may be refused, or fail with ERR_TXN_TOO_LARGE, after some of them. */
MUST_CHECK int mvcc_stage(struct step *step, const struct stage *stage, size_t *staged_count, struct error *err);

struct undo {
    uint64_t start_ts;
    uint64_t from;
    uint64_t below;
    struct key_range range;
};

/* One page of UndoStagedRequest. */
MUST_CHECK int mvcc_undo_staged(struct step *step, const struct undo *undo, struct slice *resume_key,
                                struct error *err);

enum stream_state { STREAM_RUNNING, STREAM_SEALED, STREAM_COMMITTED, STREAM_ROLLED_BACK };

struct stream_advance {
    uint64_t start_ts;
    enum stream_state state;
    uint64_t commit_ts;
    uint32_t ttl_ms;
    bool is_presumed_dead;
};

/* A commit may come without a seal: the part of a split that got none of the transaction's keys has its entry too. */
void mvcc_advance_stream(struct step *step, const struct stream_advance *asked);

/* While this holds, the owner calls mvcc_tidy() now and then, with the region's range. Each call does a little. */
bool mvcc_is_untidy(const struct mvcc *mvcc);
MUST_CHECK int mvcc_tidy(struct step *step, struct key_range range, struct error *err);

/* ---- Garbage collection ---- */

/* VERDICT_LOCKED while the range has a prewrite lock below `safe_ts`. Then it raises the safe point, which the owner
 * stores before it answers, so that no such lock comes later. It counts as a read there too, so whatever is prewritten
 * here afterwards commits above it. */
void mvcc_clear_locks(struct step *step, struct key_range range, uint64_t safe_ts);

/* Adds to the open batch the deletes of versions that the horizon has passed. */
void mvcc_prune(struct mvcc *mvcc);

/* With a safe point that pd has released, before any walk. That walk's view must have every earlier batch. */
void mvcc_prepare_walk(struct mvcc *mvcc, uint64_t safe_ts);
/* These enclose a walk over the whole region. The first returns the highest safe point that the walk may use. */
uint64_t mvcc_begin_sweep(struct mvcc *mvcc);
void mvcc_end_sweep(struct mvcc *mvcc, const struct garbage_walk *walk);
/* Adds a page to the open batch. It may fail after a part of the page. */
MUST_CHECK int mvcc_collect(struct mvcc *mvcc, const struct garbage_page *page, struct error *err);

/* ---- Waiting ---- */

struct mvcc_waiter {
    /* The wait is over: run the step again, but not inside this call. */
    void (*wake)(struct mvcc_waiter *waiter);
    /* For mvcc_lock(): the waiter takes its turn in the key's queue, and has the lock when it wakes. */
    const struct lock_claim *claim;
    /* Set on waking if the waiter's own transaction has let go of the key, so that it must not ask again. */
    bool is_dismissed;

    /* The rest is private. */
    struct key_slot *slot;
    struct region_stream *stream;
    struct list_link link;
};

struct lock_holder {
    uint64_t start_ts;
    struct slice primary; /* valid until the next step */
    bool is_pessimistic;
    uint64_t expiry_ms;
    bool is_streamed;
};

/* After VERDICT_LOCKED. */
struct lock_holder mvcc_holder(const struct step *step);
/* After VERDICT_LOCKED or VERDICT_UNWRITTEN. */
void mvcc_wait(const struct step *step, struct mvcc_waiter *waiter);
/* Harmless on a waiter that is not waiting. */
void mvcc_stop_waiting(struct mvcc_waiter *waiter);
/* Whom the waiter waits for now. Zeroed if it waits for no lock. */
struct lock_holder mvcc_awaited(const struct mvcc_waiter *waiter);
