/* Reading and writing single records of the layout. It knows nothing of writes that the store does not have yet.
 *
 * Reads block, and fail as the store does, or with ERR_CORRUPT. What they return lives in the arena.
 * Writes only append to a batch. */
#pragma once

#include "common/io/store.h"
#include "kvnode/engine/layout.h"

struct engine_walk {
    struct store_cursor *cursor; /* NULL unless a walk is under way */
    bool is_placed;              /* at the first record from the last key on */
    bool is_on_key;
    size_t steps_left;
    size_t lookups_left; /* before the cursor gets another try */
};

/* One thread's way to the store. Set `store`; the rest starts zeroed. */
struct engine {
    struct store *store;
    bool avoids_disk; /* engine_version() may then fail with ERR_WOULD_BLOCK */
    struct buf key;
    struct buf record;
    struct engine_walk walk;
};

void engine_fini(struct engine *engine);

enum fate_kind { FATE_UNKNOWN, FATE_COMMITTED, FATE_ROLLED_BACK };

/* What became of a transaction on one key. */
struct fate {
    enum fate_kind kind;
    uint64_t commit_ts;
};

/* The newest version up to `read_ts`. A staged one counts as its own timestamp says. */
MUST_CHECK int engine_version(struct engine *engine, struct slice key, uint64_t read_ts, struct arena *arena,
                              struct version *version, struct error *err);
/* For a job: brings the keys' newest versions into memory. It leaves a failure for the next read to meet. */
void engine_preload(struct store *store, const struct slice *keys, size_t count);
/* Like engine_version(), among the overwritten versions. */
MUST_CHECK int engine_overwritten_version(struct engine *engine, struct slice key, uint64_t read_ts,
                                          struct arena *arena, struct version *version, struct error *err);
/* Between these, engine_version() must be given rising keys, and may miss later writes. It then steps from one to the
 * next where they lie close: that is faster than lookups. */
void engine_begin_walk(struct engine *engine);
void engine_end_walk(struct engine *engine);
/* Like engine_overwritten_version(). The result is valid until the cursor moves. */
MUST_CHECK int engine_old_version(struct engine *engine, struct store_cursor *cursor, struct slice key,
                                  uint64_t read_ts, struct version *version, struct error *err);
/* Of the newest commit that only locked the key; 0 if there is none. */
MUST_CHECK int engine_guard(struct engine *engine, struct slice key, struct arena *arena, uint64_t *commit_ts,
                            struct error *err);
MUST_CHECK int engine_has_guards(struct engine *engine, struct key_range range, bool *has_guards, struct error *err);
/* Looks only among the outcomes, which hold every rollback but few commits. */
MUST_CHECK int engine_outcome(struct engine *engine, struct slice key, uint64_t start_ts, struct arena *arena,
                              struct fate *fate, struct error *err);
/* Looks everywhere. Takes time in the number of the key's versions since `start_ts`. */
MUST_CHECK int engine_fate(struct engine *engine, struct slice key, uint64_t start_ts, struct arena *arena,
                           struct fate *fate, struct error *err);
/* The key must have a lock. */
MUST_CHECK int engine_lock(struct engine *engine, struct slice key, struct arena *arena, struct stored_lock *lock,
                           struct error *err);
/* The arguments of `visit` are valid during the call. */
MUST_CHECK int engine_each_lock(struct engine *engine, struct key_range range,
                                void (*visit)(void *owner, struct slice key, const struct stored_lock *lock),
                                void *owner, struct error *err);

/* `replaced` is the key's newest version so far, if it has one. */
void engine_put_version(struct engine *engine, struct slice key, const struct version *version,
                        const struct version *replaced, struct buf *batch);
/* Overwrites the newest version without keeping it. Unless the key `has_history`, a tombstone gets its outcome (L4). */
void engine_put_newest(struct engine *engine, struct slice key, const struct version *version, bool has_history,
                       struct buf *batch);
/* Drops the newest version, and brings back `base`, the newest of the history, if there is one. */
void engine_restore_version(struct engine *engine, struct slice key, const struct version *base, struct buf *batch);
void engine_put_guard(struct engine *engine, struct slice key, uint64_t commit_ts, struct buf *batch);
/* `commit_ts` is 0 for a rollback. */
void engine_put_outcome(struct engine *engine, struct slice key, uint64_t start_ts, uint64_t commit_ts,
                        struct buf *batch);
void engine_put_lock(struct engine *engine, struct slice key, const struct stored_lock *lock, struct buf *batch);
void engine_delete_lock(struct engine *engine, struct slice key, struct buf *batch);
void engine_delete_stop(struct engine *engine, struct slice region_start, struct buf *batch);
void engine_put_stop(struct engine *engine, struct slice region_start, struct buf *batch);

/* Fills `err` for a record that cannot be decoded, and returns -1. */
int engine_corrupt(struct slice store_key, struct error *err);
