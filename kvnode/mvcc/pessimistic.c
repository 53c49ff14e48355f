/* Taking pessimistic locks; renewing locks, and handing them to the next leader. */
#include "kvnode/mvcc/share.h"

#define PESSIMISTIC_BYTES_MAX (256 * MIB)
#define SWEEP_INTERVAL_MS 1000
#define EXPORTED_SECONDARY_BYTES_MAX (128 * KIB)

/* Only a primary is renewed, so an expired lock may belong to a live transaction. It goes only to make room. */
static void make_room(struct mvcc *mvcc, uint64_t now_ms)
{
    if (mvcc->pessimistic_bytes >= PESSIMISTIC_BYTES_MAX && now_ms >= mvcc->next_sweep_ms) {
        mvcc->next_sweep_ms = now_ms + SWEEP_INTERVAL_MS;
        for (struct key_slot *slot = slot_of(keymap_first(&mvcc->slots)), *next; slot != NULL; slot = next) {
            next = slot_of(keymap_next(&slot->node));
            const struct key_lock *lock = slot->lock;
            if (lock != NULL && lock->is_pessimistic && lock->expiry_ms <= now_ms && slot->claimants.len == 0)
                slot_release(mvcc, slot, lock->stored.start_ts, now_ms);
        }
    }
}

static void put_lock(struct step *step, const struct lock_claim *claim, struct key_slot *slot)
{
    (claim->is_shared ? slot_lock_share : slot_lock_pessimistic)(step->mvcc, slot, claim, step->now_ms);
}

static int take_lock(struct step *step, const struct lock_claim *claim, struct key_ref *ref, struct error *err)
{
    struct mvcc *mvcc = step->mvcc;
    const struct key_lock *own = slot_lock_of(ref->slot, claim->start_ts);
    /* A transaction whose first lock failed has chosen another primary since. */
    if (own != NULL && own->is_pessimistic && (own->is_turn || !slice_equal(own->stored.primary, claim->primary)))
        put_lock(step, claim, ref->slot);
    if (own != NULL)
        return 0;
    bool is_rolled_back;
    if (records_is_rolled_back(step, *ref, claim->start_ts, &is_rolled_back, err) < 0)
        return -1;
    if (is_rolled_back)
        return step_refuse(step, VERDICT_ROLLED_BACK, ref->key);
    if (slot_is_held_by_another(ref->slot, claim->start_ts))
        return step_blocked_by(step, ref->slot);
    if (mvcc->pessimistic_bytes >= PESSIMISTIC_BYTES_MAX)
        return step_refuse(step, VERDICT_BUSY, ref->key);
    if (ref->slot == NULL)
        ref->slot = slot_add(mvcc, ref->key);
    put_lock(step, claim, ref->slot);
    return 0;
}

/* H3 */
static int take_exclusive(struct step *step, const struct lock_claim *claim, struct key_ref *ref, struct error *err)
{
    const struct key_slot *share = share_find_other(step->mvcc, ref->key, claim->start_ts);
    if ((share == NULL || claim->may_wait) && take_lock(step, claim, ref, err) < 0)
        return -1;
    if (share == NULL || step->verdict != VERDICT_DONE)
        return 0;
    /* Its transaction may have no other lock to keep alive yet. */
    struct key_lock *own = slot_lock_of(ref->slot, claim->start_ts);
    if (own != NULL)
        own->expiry_ms = step->now_ms + claim->ttl_ms;
    return step_blocked_by(step, share);
}

static int take_share(struct step *step, const struct lock_claim *claim, struct slice share_key, struct key_ref *shared,
                      struct error *err)
{
    struct key_ref ref = key_ref_of(step, share_key);
    if (slot_lock_of(ref.slot, claim->start_ts) == NULL && slot_is_held_by_another(shared->slot, claim->start_ts))
        return step_blocked_by(step, shared->slot);
    int result = take_lock(step, claim, &ref, err);
    const struct key_lock *own = slot_lock_of(shared->slot, claim->start_ts);
    if (own != NULL && own->is_turn) {
        slot_release(step->mvcc, shared->slot, claim->start_ts, step->now_ms);
        *shared = key_ref_of(step, shared->key);
    }
    return result;
}

static int lock_and_read(struct step *step, const struct lock_claim *claim, struct slice key, struct buf *values,
                         struct error *err)
{
    struct mvcc *mvcc = step->mvcc;
    struct reading newest;
    /* A staged version stands for a lock, so where there may be one the key is read first. */
    bool may_be_staged = mvcc->roster.uncommitted.len > 0;
    struct key_ref ref = key_ref_of(step, claim->is_shared ? shared_key_of(key) : key);
    if (may_be_staged && records_newest(step, ref, &newest, err) < 0)
        return -1;
    if (may_be_staged && newest.holder != NULL) {
        /* A waiter is granted the pessimistic lock when its holder stages the key. */
        if (slot_lock_of(ref.slot, claim->start_ts) != NULL)
            slot_release(mvcc, ref.slot, claim->start_ts, step->now_ms);
        if (newest.holder->start_ts != claim->start_ts)
            return step_blocked_by_stream(step, newest.holder, ref.key);
    } else if ((claim->is_shared ? take_share(step, claim, key, &ref, err) : take_exclusive(step, claim, &ref, err)) <
               0) {
        return -1;
    }
    if (step->verdict != VERDICT_DONE)
        return 0;
    if (!may_be_staged && records_newest(step, ref, &newest, err) < 0)
        return -1;
    if (claim->is_shared && share_narrow_reading(step, ref, claim->start_ts, &newest, err) < 0)
        return -1;
    return records_put_value(newest.ts, newest.version.value, values, err);
}

int mvcc_lock(struct step *step, const struct lock_claim *claim, struct key_list keys, struct buf *values,
              struct error *err)
{
    struct mvcc *mvcc = step->mvcc;
    if (step_is_too_old(step, claim->start_ts) || roster_disowns(step, claim->start_ts))
        return 0;
    mvcc->read_mark = MAX(mvcc->read_mark, claim->start_ts); /* M9 */
    make_room(mvcc, step->now_ms);
    if (!claim->is_shared && records_are_worth_walking(keys))
        engine_begin_walk(&mvcc->engine);
    int result = 0;
    for (size_t i = 0; i < keys.len && result == 0 && step->verdict == VERDICT_DONE; i++) {
        result = lock_and_read(step, claim, keys.items[i], values, err);
        arena_reset(&mvcc->scratch);
    }
    engine_end_walk(&mvcc->engine);
    return result;
}

void mvcc_keep_alive(struct step *step, const struct lock_claim *claim)
{
    struct key_lock *lock = slot_lock_of(slot_find(step->mvcc, claim->primary), claim->start_ts);
    if (lock != NULL)
        lock->expiry_ms = MAX(lock->expiry_ms, step->now_ms + claim->ttl_ms);
}

/* A large transaction's secondaries would outgrow a Raft entry. Those that are left out get a whole lifetime again. */
static bool is_worth_exporting(const struct key_lock *lock, struct slice key, size_t *secondary_bytes)
{
    if (lock->is_pessimistic)
        return !lock->is_turn;
    return slice_equal(lock->stored.primary, key) || (*secondary_bytes += key.len) <= EXPORTED_SECONDARY_BYTES_MAX;
}

/* Each lock is packed as: sized key, varint start_ts, sized primary, varint milliseconds left, kind. A prewrite lock is
 * in the store already, and has an empty primary here. */
void mvcc_export_locks(const struct mvcc *mvcc, struct key_range range, uint64_t now_ms, struct buf *out)
{
    size_t secondary_bytes = 0;
    for (struct keymap_node *node = keymap_at_or_after(&mvcc->slots, range.start);
         node != NULL && key_before_end(node->key, range.end); node = keymap_next(node)) {
        const struct key_lock *lock = slot_of(node)->lock;
        if (lock == NULL || !is_worth_exporting(lock, node->key, &secondary_bytes))
            continue;
        buf_put_sized(out, node->key);
        buf_put_varint(out, lock->stored.start_ts);
        buf_put_sized(out, lock->is_pessimistic ? lock->stored.primary : SLICE_NONE);
        buf_put_varint(out, lock->expiry_ms - MIN(lock->expiry_ms, now_ms));
        buf_put_byte(out, lock->stored.kind);
    }
}

void mvcc_import_locks(struct mvcc *mvcc, struct slice packed, uint64_t now_ms)
{
    struct reader reader = reader_of(packed);
    while (reader.rest.len > 0) {
        struct slice key = read_sized(&reader);
        struct lock_claim claim = {0};
        claim.start_ts = read_varint(&reader);
        claim.primary = read_sized(&reader);
        claim.ttl_ms = (uint32_t)read_varint(&reader);
        bool is_share = read_byte(&reader) == MUTATION_SHARE && may_be_share_key(key);
        if (reader.failed)
            return;
        struct key_slot *slot = slot_find(mvcc, key);
        if (claim.primary.len == 0 && slot_prewrite_of(slot, claim.start_ts) != NULL)
            slot->lock->expiry_ms = now_ms + claim.ttl_ms;
        else if (claim.primary.len > 0 && slot == NULL)
            (is_share ? slot_lock_share : slot_lock_pessimistic)(mvcc, slot_add(mvcc, key), &claim, now_ms);
    }
}
