/* Snapshot reads. Each raises the read mark and looks for locks and unwritten commits in one step (M4). */
#include "common/node/tso.h"
#include "kvnode/mvcc/records.h"

/* A scan looks at no more of the table than this, so that a page costs little beside a large transaction. */
#define SCANNED_SLOTS_MAX 4096

static void raise_read_mark(struct mvcc *mvcc, uint64_t read_ts)
{
    if (read_ts != TS_LATEST)
        mvcc->read_mark = MAX(mvcc->read_mark, read_ts);
}

/* Whether the lock may yet become a version that the snapshot has to see. A pessimistic one writes nothing. */
static bool blocks_reader(const struct key_lock *lock, const struct snapshot *snapshot)
{
    return lock != NULL && mutation_writes(lock->stored.kind) && lock->stored.start_ts < snapshot->read_ts &&
           lock->stored.min_commit_ts <= snapshot->read_ts;
}

static bool refuses_snapshot(struct step *step, const struct snapshot *snapshot)
{
    uint64_t own_ts = snapshot->own.start_ts; /* S5 */
    return step_is_too_old(step, snapshot->read_ts) ||
           (own_ts != 0 && (step_is_too_old(step, own_ts) || roster_disowns(step, own_ts)));
}

static int get_key(struct step *step, const struct snapshot *snapshot, struct slice key, struct buf *values,
                   struct error *err)
{
    struct key_ref ref = key_ref_of(step, key);
    if (ref.slot != NULL && blocks_reader(ref.slot->lock, snapshot))
        return step_blocked_by(step, ref.slot);
    struct reading reading;
    if (records_version(step, ref, snapshot, &reading, err) < 0)
        return -1;
    if (reading.holder != NULL)
        return step_blocked_by_stream(step, reading.holder, ref.key);
    return records_put_value(reading.version.commit_ts, reading.version.value, values, err);
}

int mvcc_get(struct step *step, const struct snapshot *snapshot, struct key_list keys, struct buf *values,
             struct error *err)
{
    struct mvcc *mvcc = step->mvcc;
    if (refuses_snapshot(step, snapshot))
        return 0;
    raise_read_mark(mvcc, snapshot->read_ts);
    if (records_are_worth_walking(keys))
        engine_begin_walk(&mvcc->engine);
    int result = 0;
    for (size_t i = 0; i < keys.len && result == 0 && step->verdict == VERDICT_DONE; i++) {
        result = get_key(step, snapshot, keys.items[i], values, err);
        arena_reset(&mvcc->scratch);
    }
    engine_end_walk(&mvcc->engine);
    return result;
}

static bool may_see_staged(const struct mvcc *mvcc, const struct snapshot *snapshot, uint64_t start_ts)
{
    const struct region_stream *stream = roster_find(mvcc, start_ts);
    return start_ts == snapshot->own.start_ts || stream == NULL ||
           (stream->state == STREAM_COMMITTED && stream->commit_ts <= snapshot->read_ts);
}

static bool store_is_behind(const struct mvcc *mvcc, const struct key_slot *slot, const struct snapshot *snapshot)
{
    uint64_t read_ts = snapshot->read_ts;
    for (const struct change *change = slot->newest_change; change != NULL; change = change->older) {
        if ((change->kind == CHANGE_VERSION && change->version.commit_ts <= read_ts) ||
            (change->kind == CHANGE_STAGED && may_see_staged(mvcc, snapshot, change->version.start_ts)) ||
            (change->kind == CHANGE_ROLLBACK && change->version.start_ts < read_ts))
            return true;
    }
    return false;
}

static struct keymap_node *first_in(const struct keymap *slots, struct key_range range, bool reverse)
{
    if (!reverse)
        return keymap_at_or_after(slots, range.start);
    if (range.end.len == 0)
        return keymap_last(slots);
    struct keymap_node *node = keymap_at_or_before(slots, range.end);
    return node != NULL && slice_equal(node->key, range.end) ? keymap_prev(node) : node;
}

static const struct key_slot *first_obstacle(struct step *step, const struct snapshot *snapshot, struct key_range range,
                                             bool reverse, size_t *budget)
{
    for (struct keymap_node *node = first_in(&step->mvcc->slots, range, reverse);
         node != NULL && key_range_contains(range, node->key); node = reverse ? keymap_prev(node) : keymap_next(node)) {
        const struct key_slot *slot = slot_of(node);
        if (blocks_reader(slot->lock, snapshot))
            step_blocked_by(step, slot);
        else if (store_is_behind(step->mvcc, slot, snapshot))
            step_refuse(step, VERDICT_UNWRITTEN, node->key);
        if (step->verdict != VERDICT_DONE || --*budget == 0)
            return slot;
    }
    return NULL;
}

/* Keeps the first `count` ranges in the order of the scan, and of the last one what comes before `key`. */
static struct slice cut_before(struct scan_spec *spec, size_t count, struct slice key, struct arena *arena)
{
    struct key_range *kept = ARENA_ARRAY(arena, struct key_range, count);
    memcpy(kept, spec->ranges + (spec->reverse ? spec->range_count - count : 0), count * sizeof(*kept));
    spec->ranges = kept;
    spec->range_count = count;
    key = arena_copy(arena, key);
    if (!spec->reverse)
        return kept[count - 1].end = key;
    return kept[0].start = slice_of(key.data, key.len + 1); /* with the copy's zero byte: the next key up */
}

struct slice mvcc_plan_scan(struct step *step, const struct snapshot *snapshot, struct scan_spec *spec)
{
    if (refuses_snapshot(step, snapshot) ||
        (spec->range_count > 0 && roster_blocks(step, STREAM_SEALED, snapshot->read_ts, spec->ranges[0].start))) {
        spec->range_count = 0;
        return SLICE_NONE;
    }
    raise_read_mark(step->mvcc, snapshot->read_ts);
    spec->own = snapshot->own;
    roster_plan_scan(step, spec);
    voids_plan_scan(&step->mvcc->voids, spec, step->arena);
    size_t budget = SCANNED_SLOTS_MAX;
    for (size_t i = 0; i < spec->range_count; i++) {
        struct key_range range = spec->ranges[spec->reverse ? spec->range_count - 1 - i : i];
        const struct key_slot *obstacle = first_obstacle(step, snapshot, range, spec->reverse, &budget);
        if (obstacle != NULL)
            return cut_before(spec, i + 1, obstacle->node.key, step->arena);
    }
    return SLICE_NONE;
}

void mvcc_claim_void(struct mvcc *mvcc, uint64_t claim, struct slice start)
{
    struct keymap_node *node = keymap_at_or_after(&mvcc->slots, start);
    for (size_t budget = SCANNED_SLOTS_MAX; node != NULL && slot_of(node)->newest_change == NULL && budget > 0;
         budget--)
        node = keymap_next(node);
    voids_claim(&mvcc->voids, claim, start);
    if (node != NULL)
        voids_cut(&mvcc->voids, node->key);
}
