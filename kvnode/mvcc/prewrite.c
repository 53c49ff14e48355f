/* Prewrite: checks every key, then locks them all or, in one phase, commits them all.
 *
 * A repeat must be told from a conflict, since the transaction's own commit looks like one. A committed transaction
 * has a lock or a commit on every one of its keys. So one key that has neither proves a request new, which costs
 * nothing in the usual case; failing that, the fate of any one key without a lock is the transaction's. */
#include "common/node/tso.h"
#include "kvnode/mvcc/share.h"

/* One phase moves every replaced version in one batch. Past this it takes two, whose commit can go in parts. */
#define REPLACED_BYTES_MAX MVCC_BATCH_BYTES

struct checked_key {
    struct key_ref ref;
    bool is_prewritten;
    struct version replaced;
};

struct check {
    struct checked_key *keys;
    const struct checked_key *first_unlocked;
    bool is_proven_new;
    uint64_t bound_ts; /* commit_ts must be above it */
    size_t replaced_bytes;

    /* Of the locks that an earlier request left. */
    size_t prewritten_count;
    bool has_two_phase_lock;
    uint64_t min_commit_ts;
};

static void note_own_lock(struct step *step, const struct key_lock *lock, struct check *check)
{
    step_rest_on(step, lock->batch);
    check->prewritten_count++;
    check->has_two_phase_lock |= lock->stored.min_commit_ts == 0;
    check->min_commit_ts = MAX(check->min_commit_ts, lock->stored.min_commit_ts);
}

static int check_key(struct step *step, const struct prewrite *prewrite, const struct mutation *mutation,
                     struct checked_key *key, struct check *check, struct error *err)
{
    uint64_t start_ts = prewrite->claim.start_ts;
    *key = (struct checked_key){.ref = key_ref_of(step, mutation->key)};
    const struct key_lock *own_lock = slot_prewrite_of(key->ref.slot, start_ts);
    if (own_lock != NULL && (own_lock->stored.kind != MUTATION_LOCK || !mutation_writes(mutation->kind))) {
        key->is_prewritten = true;
        note_own_lock(step, own_lock, check);
        return 0;
    }
    if (check->first_unlocked == NULL)
        check->first_unlocked = key;

    bool is_rolled_back;
    struct reading newest;
    if (records_is_rolled_back(step, key->ref, start_ts, &is_rolled_back, err) < 0 ||
        records_newest(step, key->ref, &newest, err) < 0)
        return -1;
    key->replaced = newest.version;
    /* The transaction's own commit would be above both start_ts and checked_ts. */
    uint64_t seen_ts = mutation->checked_ts == TS_LATEST ? start_ts : MAX(start_ts, mutation->checked_ts);
    check->is_proven_new |= newest.ts <= seen_ts && mutation->kind != MUTATION_SHARE;
    check->bound_ts = MAX(check->bound_ts, MAX(newest.ts, seen_ts));
    check->replaced_bytes += key->replaced.value.len;

    if (is_rolled_back || prewrite->bar != VERDICT_DONE)
        return step_refuse(step, is_rolled_back ? VERDICT_ROLLED_BACK : prewrite->bar, mutation->key);
    if (mutation->kind == MUTATION_SHARE)
        return share_check(step, key->ref, start_ts, mutation, prewrite->checks_exactly, err);
    records_admit(step, key->ref, &newest, start_ts, mutation, prewrite->checks_exactly);
    return 0;
}

static struct prewritten choose_mode(const struct mvcc *mvcc, const struct prewrite *prewrite,
                                     const struct check *check)
{
    const struct prewritten two_phase = {COMMIT_TWO_PHASE, 0};
    if (prewrite->mode == COMMIT_TWO_PHASE || check->has_two_phase_lock)
        return two_phase;
    if (check->prewritten_count == prewrite->mutation_count)
        return (struct prewritten){COMMIT_ASYNC, check->min_commit_ts};
    if (prewrite->mode == COMMIT_ONE_PHASE &&
        (check->prewritten_count > 0 || check->replaced_bytes > REPLACED_BYTES_MAX))
        return two_phase;

    uint64_t bound_ts = MAX(MAX(check->bound_ts, prewrite->floor_ts), mvcc->read_mark);
    uint64_t commit_ts = (bound_ts + 1) | 1;
    if (!mvcc->knows_read_mark || commit_ts > prewrite->issued_ts + 1) /* M4, M5 */
        return two_phase;
    return (struct prewritten){prewrite->mode, MAX(commit_ts, check->min_commit_ts)};
}

static void write_key(struct step *step, const struct prewrite *prewrite, const struct mutation *mutation,
                      const struct checked_key *key, struct prewritten plan)
{
    const struct lock_claim *claim = &prewrite->claim;
    if (plan.mode == COMMIT_ONE_PHASE) {
        struct version version = {claim->start_ts, plan.commit_ts, mutation->value};
        records_commit(step, key->ref, mutation->kind, &version, &key->replaced);
        return;
    }
    bool lists_secondaries = plan.mode == COMMIT_ASYNC && slice_equal(mutation->key, claim->primary);
    records_prewrite(step, key->ref,
                     &(struct stored_lock){
                         .kind = mutation->kind,
                         .start_ts = claim->start_ts,
                         .min_commit_ts = plan.commit_ts,
                         .ttl_ms = claim->ttl_ms,
                         .primary = claim->primary,
                         .secondaries = lists_secondaries ? prewrite->secondaries : SLICE_NONE,
                         .value = mutation->value,
                     });
}

static int check_keys(struct step *step, const struct prewrite *prewrite, struct check *check, struct error *err)
{
    int result = 0;
    bool is_worth_walking = prewrite->mutation_count >= WALKED_KEYS_MIN;
    for (size_t i = 0; is_worth_walking && i < prewrite->mutation_count; i++)
        is_worth_walking = prewrite->mutations[i].kind != MUTATION_SHARE; /* whose check goes back a key */
    if (is_worth_walking)
        engine_begin_walk(&step->mvcc->engine);
    for (size_t i = 0; i < prewrite->mutation_count && result == 0 && step->verdict == VERDICT_DONE; i++) {
        result = check_key(step, prewrite, &prewrite->mutations[i], &check->keys[i], check, err);
        if (check->replaced_bytes > REPLACED_BYTES_MAX)
            arena_reset(&step->mvcc->scratch);
    }
    engine_end_walk(&step->mvcc->engine);
    return result;
}

static int check_and_write(struct step *step, const struct prewrite *prewrite, struct prewritten *result,
                           struct error *err)
{
    struct check check = {.keys = arena_alloc(step->arena, prewrite->mutation_count * sizeof(struct checked_key))};
    if (check_keys(step, prewrite, &check, err) < 0)
        return -1;
    if (!check.is_proven_new && check.first_unlocked != NULL) {
        struct fate fate;
        if (records_fate(step, check.first_unlocked->ref, prewrite->claim.start_ts, &fate, err) < 0)
            return -1;
        if (fate.kind == FATE_COMMITTED) {
            step->verdict = VERDICT_DONE;
            *result = (struct prewritten){COMMIT_ONE_PHASE, fate.commit_ts};
            return 0;
        }
    }
    if (step->verdict != VERDICT_DONE)
        return 0;

    step->avoids_disk = false; /* it must not stop halfway */
    *result = choose_mode(step->mvcc, prewrite, &check);
    for (size_t i = 0; i < prewrite->mutation_count; i++) {
        const struct mutation *mutation = &prewrite->mutations[i];
        if (result->mode == COMMIT_ONE_PHASE && mutation->kind == MUTATION_SHARE &&
            share_raise_guard(step, mutation->key, result->commit_ts, err) < 0)
            return -1;
        if (!check.keys[i].is_prewritten)
            write_key(step, prewrite, mutation, &check.keys[i], *result);
    }
    return 0;
}

int mvcc_prewrite(struct step *step, const struct prewrite *prewrite, struct prewritten *result, struct error *err)
{
    *result = (struct prewritten){0};
    if (step_is_too_old(step, prewrite->claim.start_ts))
        return 0;
    int status = check_and_write(step, prewrite, result, err);
    arena_reset(&step->mvcc->scratch);
    return status;
}
