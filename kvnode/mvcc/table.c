#include "kvnode/mvcc/table.h"

#include "common/base/mem.h"

/* A lock with more than this beside its primary leaves it to the store, so a large transaction takes little memory. */
#define LOCK_KEPT_BYTES_MAX ((size_t)512)
#define KEPT_BATCH_BYTES_MAX (64 * KIB)

/* Copies the bytes to `*room`, and moves that on. */
static struct slice keep(struct slice bytes, uint8_t **room)
{
    if (bytes.data == NULL)
        return bytes;
    struct slice kept = slice_of(memcpy(*room, bytes.data, bytes.len), bytes.len);
    *room += bytes.len;
    return kept;
}

struct key_slot *slot_add(struct mvcc *mvcc, struct slice key)
{
    struct key_slot *slot = mem_alloc(sizeof(*slot) + key.len);
    uint8_t *room = slot->bytes;
    *slot = (struct key_slot){0};
    slot->node.key = keep(key, &room);
    struct keymap_node *taken = keymap_insert(&mvcc->slots, &slot->node);
    ASSERT(taken == NULL);
    return slot;
}

static void free_if_idle(struct mvcc *mvcc, struct key_slot *slot)
{
    if (slot->lock != NULL || slot->newest_change != NULL)
        return;
    ASSERT(slot->claimants.len == 0 && slot->watchers.len == 0); /* M7 */
    keymap_remove(&mvcc->slots, &slot->node);
    free(slot);
}

static size_t pessimistic_bytes_of(const struct key_lock *lock)
{
    if (!lock->is_pessimistic)
        return 0;
    return sizeof(*lock) + lock->stored.primary.len + sizeof(struct key_slot) + lock->slot->node.key.len;
}

static void drop_lock(struct mvcc *mvcc, struct key_slot *slot)
{
    if (slot->lock == NULL)
        return;
    mvcc->pessimistic_bytes -= pessimistic_bytes_of(slot->lock);
    mvcc->share_count -= slot->lock->stored.kind == MUTATION_SHARE;
    list_remove(&slot->lock->large_link);
    free(slot->lock);
    slot->lock = NULL;
}

/* `model` may borrow from the lock that it replaces. */
static struct key_lock *set_lock(struct mvcc *mvcc, struct key_slot *slot, const struct key_lock *model)
{
    const struct stored_lock *stored = &model->stored;
    struct key_lock *lock =
        mem_alloc(sizeof(*lock) + stored->primary.len + stored->secondaries.len + stored->value.len);
    *lock = *model;
    lock->slot = slot;
    uint8_t *room = lock->bytes;
    lock->stored.primary = keep(stored->primary, &room);
    lock->stored.secondaries = keep(stored->secondaries, &room);
    lock->stored.value = keep(stored->value, &room);
    drop_lock(mvcc, slot);
    mvcc->pessimistic_bytes += pessimistic_bytes_of(lock);
    mvcc->share_count += lock->stored.kind == MUTATION_SHARE;
    return slot->lock = lock;
}

static bool is_large(const struct stored_lock *stored)
{
    return stored->secondaries.len + stored->value.len > LOCK_KEPT_BYTES_MAX;
}

static void set_written_lock(struct mvcc *mvcc, struct key_slot *slot, const struct stored_lock *stored,
                             uint64_t expiry_ms)
{
    struct key_lock model = {.stored = *stored, .is_abridged = is_large(stored), .expiry_ms = expiry_ms};
    if (model.is_abridged)
        model.stored.secondaries = model.stored.value = SLICE_NONE;
    set_lock(mvcc, slot, &model);
}

static struct key_lock *set_pessimistic_lock(struct mvcc *mvcc, struct key_slot *slot, enum mutation_kind kind,
                                             const struct lock_claim *claim, uint64_t now_ms)
{
    return set_lock(mvcc, slot,
                    &(struct key_lock){
                        .stored = {.kind = kind, .start_ts = claim->start_ts, .primary = claim->primary},
                        .is_pessimistic = true,
                        .expiry_ms = now_ms + claim->ttl_ms,
                    });
}

void slot_lock_pessimistic(struct mvcc *mvcc, struct key_slot *slot, const struct lock_claim *claim, uint64_t now_ms)
{
    set_pessimistic_lock(mvcc, slot, MUTATION_LOCK, claim, now_ms)->is_turn = claim->is_shared;
}

void slot_lock_share(struct mvcc *mvcc, struct key_slot *slot, const struct lock_claim *claim, uint64_t now_ms)
{
    set_pessimistic_lock(mvcc, slot, MUTATION_SHARE, claim, now_ms);
}

void slot_lock_prewrite(struct mvcc *mvcc, struct key_slot *slot, const struct stored_lock *stored, uint64_t now_ms)
{
    uint64_t expiry_ms = MAX(now_ms + stored->ttl_ms, slot->lock != NULL ? slot->lock->expiry_ms : 0);
    struct key_lock *lock =
        set_lock(mvcc, slot, &(struct key_lock){.stored = *stored, .expiry_ms = expiry_ms, .batch = mvcc->batch});
    if (is_large(stored))
        list_append(&mvcc->large_locks, &lock->large_link);
}

/* ---- Waiters ---- */

void mvcc_stop_waiting(struct mvcc_waiter *waiter)
{
    list_remove(&waiter->link);
    waiter->slot = NULL;
    waiter->stream = NULL;
}

static void wake(struct mvcc_waiter *waiter)
{
    mvcc_stop_waiting(waiter);
    waiter->wake(waiter);
}

void waiters_wake_all(struct list *waiters)
{
    LIST_FOR_EACH (waiter, waiters, struct mvcc_waiter, link)
        wake(waiter);
}

void mvcc_wait(const struct step *step, struct mvcc_waiter *waiter)
{
    if (step->verdict == VERDICT_UNWRITTEN) {
        list_append(&step->mvcc->store_waiters, &waiter->link);
        return;
    }
    if (step->stream != NULL) {
        waiter->stream = step->stream;
        list_append(&step->stream->waiters, &waiter->link);
        return;
    }
    waiter->slot = slot_find(step->mvcc, step->key);
    bool is_claimant = waiter->claim != NULL && waiter->slot->lock->stored.kind != MUTATION_SHARE;
    list_append(is_claimant ? &waiter->slot->claimants : &waiter->slot->watchers, &waiter->link);
}

static struct lock_holder holder_of(const struct key_slot *slot)
{
    const struct key_lock *lock = slot->lock;
    return (struct lock_holder){lock->stored.start_ts, lock->stored.primary, lock->is_pessimistic, lock->expiry_ms};
}

static struct lock_holder holder_of_stream(const struct region_stream *stream)
{
    return (struct lock_holder){stream->start_ts, stream->primary, stream->state == STREAM_RUNNING, stream->expiry_ms,
                                .is_streamed = true};
}

struct lock_holder mvcc_holder(const struct step *step)
{
    return step->stream != NULL ? holder_of_stream(step->stream) : holder_of(slot_find(step->mvcc, step->key));
}

struct lock_holder mvcc_awaited(const struct mvcc_waiter *waiter)
{
    if (waiter->stream != NULL)
        return holder_of_stream(waiter->stream);
    return waiter->slot != NULL ? holder_of(waiter->slot) : (struct lock_holder){0};
}

/* A transaction may be queued twice, if it has repeated its request. */
static void wake_claimants_of(struct key_slot *slot, uint64_t start_ts, bool is_dismissed)
{
    LIST_FOR_EACH (waiter, &slot->claimants, struct mvcc_waiter, link) {
        if (waiter->claim->start_ts == start_ts) {
            waiter->is_dismissed = is_dismissed;
            wake(waiter);
        }
    }
}

void slot_release(struct mvcc *mvcc, struct key_slot *slot, uint64_t start_ts, uint64_t now_ms)
{
    if (slot_lock_of(slot, start_ts) == NULL) {
        wake_claimants_of(slot, start_ts, true);
        return;
    }
    drop_lock(mvcc, slot);
    waiters_wake_all(&slot->watchers);
    struct mvcc_waiter *next = LIST_ITEM(slot->claimants.first, struct mvcc_waiter, link);
    if (next != NULL) {
        slot_lock_pessimistic(mvcc, slot, next->claim, now_ms);
        wake_claimants_of(slot, next->claim->start_ts, false);
    }
    free_if_idle(mvcc, slot);
}

/* ---- Batches ---- */

void slot_add_change(struct mvcc *mvcc, struct key_slot *slot, enum change_kind kind, const struct version *version)
{
    struct change *change = mem_alloc(sizeof(*change) + version->value.len + version->staging.len);
    uint8_t *room = change->bytes;
    *change = (struct change){kind, *version, mvcc->batch, slot, .older = slot->newest_change};
    change->version.value = keep(version->value, &room);
    change->version.staging = keep(version->staging, &room);
    if (change->older != NULL)
        change->older->newer = change;
    slot->newest_change = change;
    list_append(&mvcc->changes, &change->link);
    if (version->value.data != NULL || kind == CHANGE_STAGED)
        voids_cut(&mvcc->voids, slot->node.key);
}

void mvcc_next_batch(struct mvcc *mvcc)
{
    if (mvcc->writes.capacity > KEPT_BATCH_BYTES_MAX) {
        buf_fini(&mvcc->writes);
        buf_fini(&mvcc->staging);
        engine_fini(&mvcc->engine);
    }
    mvcc->writes.len = 0;
    mvcc->is_roster_changed = false;
    mvcc->batch++;
}

void mvcc_written(struct mvcc *mvcc, uint64_t batch)
{
    mvcc->written_batch = batch;
    LIST_FOR_EACH (change, &mvcc->changes, struct change, link) {
        if (change->batch > batch)
            break;
        *(change->newer != NULL ? &change->newer->older : &change->slot->newest_change) = NULL;
        free_if_idle(mvcc, change->slot);
        list_remove(&change->link);
        free(change);
    }
    LIST_FOR_EACH (lock, &mvcc->large_locks, struct key_lock, large_link) {
        if (lock->batch > batch)
            break;
        set_written_lock(mvcc, lock->slot, &lock->stored, lock->expiry_ms);
    }
    waiters_wake_all(&mvcc->store_waiters);
}

/* ---- Opening and closing ---- */

struct loading {
    struct mvcc *mvcc;
    uint64_t now_ms;
};

static void load_lock(void *owner, struct slice key, const struct stored_lock *stored)
{
    struct loading *loading = owner;
    set_written_lock(loading->mvcc, slot_add(loading->mvcc, key), stored, loading->now_ms + stored->ttl_ms);
}

int mvcc_open(struct mvcc *mvcc, struct store *store, struct key_range range, uint64_t now_ms, struct error *err)
{
    *mvcc = (struct mvcc){.batch = 1, .engine.store = store};
    if (engine_has_guards(&mvcc->engine, range, &mvcc->has_guards, err) < 0)
        return -1;
    return engine_each_lock(&mvcc->engine, range, load_lock, &(struct loading){mvcc, now_ms}, err);
}

void mvcc_give_up(struct mvcc *mvcc, struct key_range range)
{
    struct key_slot *slot = slot_of(keymap_at_or_after(&mvcc->slots, range.start));
    while (slot != NULL && key_before_end(slot->node.key, range.end)) {
        struct key_slot *next = slot_of(keymap_next(&slot->node));
        drop_lock(mvcc, slot);
        waiters_wake_all(&slot->claimants);
        waiters_wake_all(&slot->watchers);
        free_if_idle(mvcc, slot);
        slot = next;
    }
    roster_wake_all(mvcc);
    buf_fini(&mvcc->overwrites);
}

void mvcc_close(struct mvcc *mvcc)
{
    voids_fini(&mvcc->voids);
    mvcc_give_up(mvcc, (struct key_range){0});
    mvcc_written(mvcc, UINT64_MAX);
    ASSERT(mvcc->slots.len == 0 && mvcc->pessimistic_bytes == 0);
    roster_close(mvcc);
    buf_fini(&mvcc->staging);
    buf_fini(&mvcc->writes);
    engine_fini(&mvcc->engine);
    arena_fini(&mvcc->scratch);
}

void mvcc_learn_read_mark(struct mvcc *mvcc, uint64_t ts)
{
    mvcc->read_mark = MAX(mvcc->read_mark, ts);
    mvcc->rollback_mark = MAX(mvcc->rollback_mark, ts);
    mvcc->knows_read_mark = true;
}

uint64_t mvcc_mark_to_inherit(const struct mvcc *mvcc)
{
    return mvcc->knows_read_mark ? MAX(mvcc->read_mark, mvcc->rollback_mark) : 0;
}
