#include "kvnode/mvcc/share.h"

#include "common/node/tso.h"

struct key_slot *share_find_other(const struct mvcc *mvcc, struct slice key, uint64_t start_ts)
{
    if (LIKELY(mvcc->share_count == 0))
        return NULL;
    for (struct keymap_node *node = keymap_at_or_after(&mvcc->slots, key);
         node != NULL && slice_has_prefix(node->key, key) && (node->key.len == key.len || node->key.data[key.len] == 0);
         node = keymap_next(node)) {
        struct key_slot *slot = slot_of(node);
        if (slot_is_held_by_another(slot, start_ts) && slot->lock->stored.kind == MUTATION_SHARE &&
            slice_equal(shared_key_of(node->key), key))
            return slot;
    }
    return NULL;
}

bool mvcc_would_part_shares(const struct mvcc *mvcc, struct slice boundary)
{
    for (size_t len = 1; len < boundary.len; len++) {
        if (boundary.data[len] == 0 && share_find_other(mvcc, slice_of(boundary.data, len), 0) != NULL)
            return true;
    }
    return false;
}

int share_narrow_reading(struct step *step, struct key_ref shared, uint64_t start_ts, struct reading *newest,
                         struct error *err)
{
    if (newest->holder != NULL && newest->holder->start_ts == start_ts &&
        records_version(step, shared, &(struct snapshot){TS_LATEST, {start_ts}}, newest, err) < 0)
        return -1;
    newest->ts = newest->version.commit_ts;
    return 0;
}

int share_check(struct step *step, struct key_ref ref, uint64_t start_ts, const struct mutation *mutation,
                bool checks_exactly, struct error *err)
{
    struct key_ref shared = key_ref_of(step, shared_key_of(ref.key));
    struct reading newest;
    if (records_newest(step, shared, &newest, err) < 0 ||
        share_narrow_reading(step, shared, start_ts, &newest, err) < 0)
        return -1;
    /* H3: whoever has locked the key since is still waiting for this share. */
    bool is_awaited = slot_lock_of(ref.slot, start_ts) != NULL && slot_is_held_by_another(shared.slot, start_ts) &&
                      shared.slot->lock->is_pessimistic;
    if (is_awaited)
        shared.slot = NULL;
    records_admit(step, shared, &newest, start_ts, mutation, checks_exactly);
    return 0;
}

int share_raise_guard(struct step *step, struct slice share_key, uint64_t commit_ts, struct error *err)
{
    struct key_ref shared = key_ref_of(step, shared_key_of(share_key));
    /* By H1 such a lock is the transaction's own, whose commit will do, and must find no record of its time. */
    if (shared.slot != NULL && shared.slot->lock != NULL && !shared.slot->lock->is_pessimistic)
        return 0;
    struct reading newest;
    if (records_newest(step, shared, &newest, err) < 0)
        return -1;
    if (newest.ts < commit_ts)
        records_raise_guard(step, shared, commit_ts);
    return 0;
}
