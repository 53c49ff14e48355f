/* A key's records as the steps see them, for this folder alone: the unwritten changes on top of the store.
 * Reads note the batch that they rest on. What they return is valid until the scratch arena is next reset. */
#pragma once

#include "kvnode/mvcc/table.h"

/* A key, with its slot or NULL. */
struct key_ref {
    struct slice key;
    struct key_slot *slot;
};

static inline struct key_ref key_ref_of(const struct step *step, struct slice key)
{
    return (struct key_ref){key, slot_find(step->mvcc, key)};
}

static inline void step_rest_on(struct step *step, uint64_t batch)
{
    step->rests_on = MAX(step->rests_on, batch);
}

/* For an answer that rests on the absence of locks, which a batch in flight may have removed. */
static inline void step_rest_on_removals(struct step *step)
{
    const struct change *last = LIST_ITEM(step->mvcc->changes.last, struct change, link);
    if (last != NULL)
        step_rest_on(step, last->batch);
}

/* Returns 0, for a step to return in turn. */
static inline int step_refuse(struct step *step, enum verdict verdict, struct slice key)
{
    step->verdict = verdict;
    step->key = key;
    return 0;
}

static inline int step_blocked_by(struct step *step, const struct key_slot *slot)
{
    step_rest_on(step, slot->lock->batch);
    return step_refuse(step, VERDICT_LOCKED, slot->node.key);
}

/* M8. Refuses the step if it is for a snapshot or a transaction below the safe point. */
static inline bool step_is_too_old(struct step *step, uint64_t ts)
{
    if (LIKELY(ts >= step->mvcc->safe_ts))
        return false;
    step_refuse(step, VERDICT_COLLECTED, SLICE_NONE);
    return true;
}

static inline void records_note_garbage(struct mvcc *mvcc, uint64_t garbage_ts)
{
    mvcc->garbage_ts = earliest_garbage_ts(mvcc->garbage_ts, garbage_ts);
    mvcc->unswept_ts = earliest_garbage_ts(mvcc->unswept_ts, garbage_ts);
}

MUST_CHECK int records_version(struct step *step, struct key_ref ref, uint64_t read_ts, struct version *version,
                               struct error *err);
/* The newest version, and the commit_ts of the newest commit of any kind. */
MUST_CHECK int records_newest(struct step *step, struct key_ref ref, struct version *version, uint64_t *newest_ts,
                              struct error *err);
MUST_CHECK int records_fate(struct step *step, struct key_ref ref, uint64_t start_ts, struct fate *fate,
                            struct error *err);
/* Cheaper than records_fate(): for a recent transaction it reads nothing from the store. */
MUST_CHECK int records_is_rolled_back(struct step *step, struct key_ref ref, uint64_t start_ts, bool *is_rolled_back,
                                      struct error *err);
/* The whole of a prewrite lock. */
MUST_CHECK int records_lock(struct step *step, const struct key_lock *lock, struct stored_lock *stored,
                            struct error *err);
/* Appends a versioned value to an answer. */
MUST_CHECK int records_put_value(uint64_t commit_ts, struct slice value, struct buf *values, struct error *err);

void records_prewrite(struct step *step, struct key_ref ref, const struct stored_lock *lock);
/* These two also release the transaction's lock. `replaced` is the newest version, unless `kind` is MUTATION_LOCK. */
void records_commit(struct step *step, struct key_ref ref, enum mutation_kind kind, const struct version *version,
                    const struct version *replaced);
void records_roll_back(struct step *step, struct key_ref ref, uint64_t start_ts);
