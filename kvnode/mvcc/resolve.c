/* Ending a transaction on its keys, and learning how it ended. */
#include <inttypes.h>

#include "kvnode/mvcc/share.h"

struct key_list mvcc_locked_keys(struct step *step, uint64_t start_ts)
{
    VEC(struct slice) keys = {0};
    for (struct keymap_node *node = keymap_first(&step->mvcc->slots); node != NULL; node = keymap_next(node)) {
        if (slot_lock_of(slot_of(node), start_ts) != NULL)
            VEC_PUSH(step->arena, &keys, arena_copy(step->arena, node->key));
    }
    step_rest_on_removals(step);
    return (struct key_list){keys.items, keys.len};
}

static void check_older_locks(struct step *step, struct key_range range, uint64_t below_ts, bool counts_all)
{
    step_rest_on_removals(step);
    if (roster_blocks(step, counts_all ? STREAM_RUNNING : STREAM_SEALED, below_ts, range.start))
        return;
    for (struct keymap_node *node = keymap_at_or_after(&step->mvcc->slots, range.start);
         node != NULL && key_before_end(node->key, range.end); node = keymap_next(node)) {
        const struct key_lock *lock = slot_of(node)->lock;
        if (lock != NULL && (counts_all || mutation_writes(lock->stored.kind)) && lock->stored.start_ts < below_ts) {
            step_blocked_by(step, slot_of(node));
            return;
        }
    }
}

void mvcc_check_drained(struct step *step, struct key_range range, uint64_t below_ts)
{
    check_older_locks(step, range, below_ts, false);
}

void mvcc_check_unlocked(struct step *step, struct key_range range, uint64_t below_ts)
{
    check_older_locks(step, range, below_ts, true);
}

/* Releases a pessimistic lock, or a place in the queue for one. */
static void unlock(struct step *step, struct key_ref ref, uint64_t start_ts)
{
    if (ref.slot != NULL && slot_prewrite_of(ref.slot, start_ts) == NULL)
        slot_release(step->mvcc, ref.slot, start_ts, step->now_ms);
}

static int refuse_commit_ts(const struct resolution *resolution, struct error *err)
{
    return error_set(err, ERR_BAD_REQUEST, "Transaction %" PRIu64 " cannot commit as early as %" PRIu64,
                     resolution->start_ts, resolution->commit_ts);
}

/* Refuses what M6 forbids. Sets `*is_pending` unless the key already has its record or will never need one. */
static int check_key(struct step *step, const struct resolution *resolution, struct key_ref ref, bool *is_pending,
                     struct error *err)
{
    bool commits = resolution->action == RESOLVE_COMMIT;
    const struct key_lock *lock = slot_lock_of(ref.slot, resolution->start_ts);
    if (lock != NULL && !lock->is_pessimistic) {
        *is_pending = true;
        return commits && resolution->commit_ts < lock->stored.min_commit_ts ? refuse_commit_ts(resolution, err) : 0;
    }
    struct fate fate;
    if (records_fate(step, ref, resolution->start_ts, &fate, err) < 0)
        return -1;
    arena_reset(&step->mvcc->scratch);
    *is_pending = !commits && fate.kind == FATE_UNKNOWN;
    if (!commits)
        return fate.kind == FATE_COMMITTED ? step_refuse(step, VERDICT_COMMITTED, ref.key) : 0;
    /* A committed transaction may leave behind a pessimistic lock on a key that it did not prewrite. */
    bool is_leftover = fate.kind == FATE_UNKNOWN && lock != NULL && !slice_equal(lock->stored.primary, ref.key);
    if (fate.kind == FATE_COMMITTED || is_leftover)
        return 0;
    return step_refuse(step, resolution->start_ts < step->mvcc->safe_ts ? VERDICT_COLLECTED : VERDICT_ROLLED_BACK,
                       ref.key);
}

static int commit_key(struct step *step, const struct resolution *resolution, struct key_ref ref, struct error *err)
{
    const struct key_lock *lock = slot_prewrite_of(ref.slot, resolution->start_ts);
    if (lock == NULL)
        return 0;
    struct stored_lock stored;
    struct reading newest;
    if (records_lock(step, lock, &stored, err) < 0 || records_newest(step, ref, &newest, err) < 0)
        return -1;
    if (resolution->commit_ts <= newest.ts)
        return refuse_commit_ts(resolution, err);
    if (stored.kind == MUTATION_SHARE && share_raise_guard(step, ref.key, resolution->commit_ts, err) < 0)
        return -1;
    struct version version = {resolution->start_ts, resolution->commit_ts, stored.value};
    if (resolution->is_streamed && mutation_writes(stored.kind)) {
        engine_put_outcome(&step->mvcc->engine, ref.key, version.start_ts, version.commit_ts, &step->mvcc->writes);
        records_note_garbage(step->mvcc, version.commit_ts);
    }
    records_commit(step, ref, stored.kind, &version, &newest.version);
    arena_reset(&step->mvcc->scratch);
    return 0;
}

static int resolve_key(struct step *step, const struct resolution *resolution, struct slice key, bool is_pending,
                       struct error *err)
{
    struct key_ref ref = key_ref_of(step, key);
    if (!is_pending)
        unlock(step, ref, resolution->start_ts);
    else if (resolution->action == RESOLVE_COMMIT)
        return commit_key(step, resolution, ref, err);
    else
        records_roll_back(step, ref, resolution->start_ts);
    return 0;
}

int mvcc_resolve(struct step *step, struct resolution *resolution, struct error *err)
{
    struct key_list *keys = &resolution->keys;
    bool *is_pending = ARENA_ARRAY(step->arena, bool, keys->len);
    size_t primary = keys->len;
    for (size_t i = 0; i < keys->len && resolution->action != RESOLVE_UNLOCK; i++) {
        struct key_ref ref = key_ref_of(step, keys->items[i]);
        if (check_key(step, resolution, ref, &is_pending[i], err) < 0)
            return -1;
        if (step->verdict != VERDICT_DONE)
            return 0;
        const struct key_lock *lock = slot_prewrite_of(ref.slot, resolution->start_ts);
        if (lock != NULL && slice_equal(lock->stored.primary, ref.key))
            primary = i;
    }

    /* The primary decides, so no secondary may go in an earlier batch. */
    if (primary < keys->len) {
        if (resolve_key(step, resolution, keys->items[primary], true, err) < 0)
            return -1;
        is_pending[primary] = false;
    }
    for (; keys->len > 0; keys->items++, keys->len--, is_pending++) {
        if (step->has_written && step->mvcc->writes.len >= MVCC_BATCH_BYTES)
            break;
        if (resolve_key(step, resolution, keys->items[0], *is_pending, err) < 0)
            return -1;
    }
    return 0;
}

/* For a key with no prewrite lock. Unless `may_roll_back`, a transaction with no record there is running. */
static int settle(struct step *step, struct key_ref ref, uint64_t start_ts, bool may_roll_back,
                  struct txn_status *status, struct error *err)
{
    struct fate fate;
    if (records_fate(step, ref, start_ts, &fate, err) < 0)
        return -1;
    arena_reset(&step->mvcc->scratch);
    if (fate.kind != FATE_UNKNOWN) {
        unlock(step, ref, start_ts);
        *status = (struct txn_status){fate.kind == FATE_COMMITTED ? TXN_COMMITTED : TXN_ROLLED_BACK, fate.commit_ts};
    } else if (may_roll_back) {
        records_roll_back(step, ref, start_ts);
        *status = (struct txn_status){TXN_ROLLED_BACK};
    } else {
        *status = (struct txn_status){TXN_RUNNING};
    }
    return 0;
}

int mvcc_check_primary(struct step *step, uint64_t start_ts, struct slice key, bool force, struct txn_status *status,
                       struct error *err)
{
    struct key_ref ref = key_ref_of(step, key);
    const struct key_lock *lock = slot_lock_of(ref.slot, start_ts);
    bool is_alive = lock != NULL && !force && step->now_ms < lock->expiry_ms;
    if (lock == NULL || lock->is_pessimistic)
        return settle(step, ref, start_ts, !is_alive, status, err);

    step_rest_on(step, lock->batch);
    if (!slice_equal(lock->stored.primary, key)) {
        *status = (struct txn_status){TXN_NOT_PRIMARY};
    } else if (is_alive) {
        *status = (struct txn_status){TXN_RUNNING};
    } else if (lock->stored.min_commit_ts == 0) {
        records_roll_back(step, ref, start_ts);
        *status = (struct txn_status){TXN_ROLLED_BACK};
    } else {
        struct stored_lock stored;
        arena_reset(&step->mvcc->scratch);
        if (records_lock(step, lock, &stored, err) < 0)
            return -1;
        *status = (struct txn_status){TXN_PREWRITTEN_ASYNC, stored.min_commit_ts, stored.secondaries};
    }
    return 0;
}

int mvcc_check_secondaries(struct step *step, uint64_t start_ts, struct key_list keys, struct txn_status *status,
                           struct error *err)
{
    *status = (struct txn_status){TXN_PREWRITTEN_ASYNC};
    for (size_t i = 0; i < keys.len; i++) {
        struct key_ref ref = key_ref_of(step, keys.items[i]);
        const struct key_lock *lock = slot_prewrite_of(ref.slot, start_ts);
        if (lock == NULL)
            return settle(step, ref, start_ts, true, status, err);
        step_rest_on(step, lock->batch);
        if (lock->stored.min_commit_ts == 0)
            status->state = TXN_PREWRITTEN_TWO_PHASE;
        status->commit_ts = MAX(status->commit_ts, lock->stored.min_commit_ts);
    }
    return 0;
}
