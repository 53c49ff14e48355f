/* A key's records as the steps see them, for this folder alone: the unwritten changes on top of the store.
 * Reads note the batch that they rest on. What they return is valid until the scratch arena is next reset. */
#pragma once

#include "kvnode/mvcc/table.h"

/* Fewer do not repay a cursor's first seek. */
#define WALKED_KEYS_MIN 200

bool records_are_worth_walking(struct key_list keys);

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
    step_rest_on(step, step->mvcc->roster.batch);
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

static inline int step_blocked_by_stream(struct step *step, struct region_stream *stream, struct slice key)
{
    step->stream = stream;
    return step_refuse(step, VERDICT_LOCKED, key);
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

struct reading {
    struct version version;       /* not staged, unless there is a holder */
    struct region_stream *holder; /* an undecided transaction whose staged version is in the way, or NULL */
    uint64_t ts; /* for records_newest(): the commit_ts of the newest commit of any kind, or a little more */
};

MUST_CHECK int records_version(struct step *step, struct key_ref ref, const struct snapshot *snapshot,
                               struct reading *reading, struct error *err);
/* For a writer, to whom any undecided staged version is in the way. */
MUST_CHECK int records_newest(struct step *step, struct key_ref ref, struct reading *newest, struct error *err);
/* Whether the transaction may write the mutation over `newest`. If not, it refuses the step. */
bool records_admit(struct step *step, struct key_ref ref, const struct reading *newest, uint64_t start_ts,
                   const struct mutation *mutation, bool checks_exactly);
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
/* These two also release the transaction's lock. `replaced` is the newest version, if `kind` writes. */
void records_commit(struct step *step, struct key_ref ref, enum mutation_kind kind, const struct version *version,
                    const struct version *replaced);
void records_roll_back(struct step *step, struct key_ref ref, uint64_t start_ts);
/* With no outcome, and whoever holds the key. */
void records_raise_guard(struct step *step, struct key_ref ref, uint64_t commit_ts);

/* Writes `version` with that staging, and releases the transaction's lock. `replaced` is the base, or the transaction's
 * own staged version. */
void records_stage(struct step *step, struct key_ref ref, const struct version *version, const struct staging *staging,
                   const struct version *replaced);
/* These replace a staged version with what it stands for. */
void records_settle(struct step *step, struct key_ref ref, const struct version *staged, uint64_t commit_ts);
void records_restore(struct step *step, struct key_ref ref, const struct version *staged, const struct version *base);
