/* What a committed entry does, on every replica. The effect on the store and on the descriptor depends on the entry
 * and the descriptor alone, so entries may be applied again after a crash. Bequests are in memory, and are hints. */
#include <inttypes.h>

#include "kvnode/region/leader.h"

/* The descriptor's size is left alone until it is off by this share. */
#define SIZE_DRIFT_DIVISOR 16

static bool are_writes_valid(struct slice writes)
{
    struct reader batch = reader_of(writes);
    struct slice key;
    struct slice value;
    while (store_batch_next(&batch, &key, &value)) {
        if (key.len == 0 || key.data[0] == 0) /* the Raft host's own */
            return false;
    }
    return !batch.failed;
}

static bool changes_descriptor(const Region__Entry *entry, const Region__Descriptor *descriptor)
{
    const Region__Size *saved = descriptor->size;
    return entry->safe_ts != descriptor->safe_ts || entry->garbage_ts != descriptor->garbage_ts ||
           entry->changes_roster || entry->n_sweeps > 0 || entry->n_fences > 0 || entry->split != NULL ||
           entry->merge != NULL || saved->is_guess != entry->size->is_guess ||
           size_has_drifted(saved->bytes, entry->size->bytes, SIZE_DRIFT_DIVISOR) ||
           size_has_drifted(saved->keys, entry->size->keys, SIZE_DRIFT_DIVISOR);
}

static struct slice encode(struct regions *regions, const Region__Descriptor *descriptor)
{
    struct buf encoded = {0};
    message_encode(descriptor, &encoded);
    struct slice bytes = arena_copy(&regions->scratch, buf_slice(&encoded));
    buf_fini(&encoded);
    return bytes;
}

static void save_descriptor(struct region *region, const Region__Descriptor *descriptor)
{
    raft_group_set_descriptor(region->group, encode(region->regions, descriptor));
    region_adopt_descriptor(region, descriptor);
}

/* The parent's leader was the last to serve the child's keys only as long as it is the child's first leader. */
static void bequeath(struct leader *parent, struct region *child)
{
    uint64_t now_ms = io_now_ms(child->regions->io);
    child->bequest = (struct bequest){GROUP_FIRST_LEADER_TERM, now_ms, mvcc_mark_to_inherit(&parent->mvcc)};
    mvcc_export_locks(&parent->mvcc, child->range, now_ms, &child->bequest.locks);
}

static void apply_split(struct region *region, const Region__Descriptor *whole, const Region__Split *split,
                        struct buf *batch)
{
    struct regions *regions = region->regions;
    struct engine engine = {0};
    save_descriptor(region, descriptor_part(whole, split, 0, &regions->scratch));
    for (size_t i = 0; i < split->n_child_ids; i++) {
        uint64_t id = split->child_ids[i];
        const Region__Descriptor *part = descriptor_part(whole, split, i + 1, &regions->scratch);
        bool is_new = regions_find(regions, id) == NULL;
        engine_put_stop(&engine, descriptor_range(part).start, batch);
        raft_group_split(region->group, id, encode(regions, part));
        struct region *child = regions_find(regions, id);
        if (region->leader != NULL && is_new && child != NULL)
            bequeath(region->leader, child);
    }
    engine_fini(&engine);
    if (region->leader != NULL)
        leader_split_applied(region->leader);
}

/* G2 of merge.h */
static bool can_merge(const struct region *region, const Region__Merge *merge)
{
    if (merge->step != REGION__MERGE__STEP__ABSORB)
        return (merge->step == REGION__MERGE__STEP__FREEZE) == (merge->freeze != NULL);
    const struct region *source = regions_find(region->regions, region->descriptor->next_region_id);
    return merge->source != NULL && merge->source->size != NULL && source != NULL &&
           source->descriptor->range_epoch == merge->source->range_epoch;
}

static void apply_merge(struct region *region, Region__Descriptor *next, const Region__Merge *merge, uint64_t index,
                        struct buf *batch)
{
    buf_fini(&region->merge_locks);
    if (merge->step == REGION__MERGE__STEP__ABSORB) {
        struct region *source = regions_find(region->regions, next->next_region_id);
        struct engine engine = {0};
        engine_delete_stop(&engine, source->range.start, batch);
        engine_fini(&engine);
        if (region->leader != NULL)
            buf_put(&region->merge_locks, buf_slice(&source->merge_locks));
        raft_group_absorb(region->group, source->group);
        next = descriptor_join(next, merge->source, &region->regions->scratch);
    } else {
        buf_put(&region->merge_locks, slice_of_bytes(merge->locks));
        next->freeze = merge->freeze;
        next->range_epoch++;
    }
    save_descriptor(region, next);
    if (region->leader != NULL)
        leader_merge_applied(region->leader, merge->step, index);
}

static void accept_hand_over(struct region *region, const Region__HandOver *hand_over)
{
    region_drop_bequest(region);
    region->bequest = (struct bequest){hand_over->term + 1, io_now_ms(region->regions->io)};
    buf_put(&region->bequest.locks, slice_of_bytes(hand_over->locks));
}

static void apply_collection(struct region *region, const Region__Entry *entry, Region__Descriptor *next)
{
    next->safe_ts = entry->safe_ts;
    next->garbage_ts = entry->garbage_ts;
    for (size_t i = 0; i < entry->n_sweeps; i++) {
        const Region__Sweep *sweep = entry->sweeps[i];
        if (sweep->is_dropped && key_range_contains(sweep_range(sweep), region->range.start)) {
            next->is_start_pinned = false;
            next->is_start_dropped = true;
        }
        compaction_request(&region->regions->sweeper, sweep);
    }
}

static int apply_entry(struct region *region, const Region__Entry *entry, uint64_t index, struct buf *batch,
                       struct error *err)
{
    struct arena *arena = &region->regions->scratch;
    if (entry != NULL && entry->range_epoch != region->descriptor->range_epoch)
        return error_set(err, ERR_STALE_ROUTE, "Region %" PRIu64 " changed its range under a write", region->id);
    if (entry == NULL || entry->size == NULL || !are_writes_valid(slice_of_bytes(entry->writes)) ||
        (entry->split != NULL && !descriptor_can_split(region->descriptor, entry->split)) ||
        (entry->merge != NULL && !can_merge(region, entry->merge))) {
        /* Other replicas may well understand it, so skipping it could let them diverge. */
        error_format(err, ERR_CORRUPT, "Region %" PRIu64 " has a malformed entry in its log", region->id);
        io_halt(region->regions->io, err);
        return -1;
    }

    buf_put(batch, slice_of_bytes(entry->writes));
    region->size.bytes = entry->size->bytes;
    region->size.keys = entry->size->keys;
    region->size.is_guess = entry->size->is_guess;
    if (changes_descriptor(entry, region->descriptor)) {
        Region__Descriptor *next = message_copy(region->descriptor, arena);
        next->size = entry->size;
        if (entry->changes_roster)
            next->roster = entry->roster;
        apply_collection(region, entry, next);
        for (size_t i = 0; i < entry->n_fences; i++)
            descriptor_raise_fence(next, entry->fences[i], arena);
        if (entry->split != NULL)
            apply_split(region, next, entry->split, batch);
        else if (entry->merge != NULL)
            apply_merge(region, next, entry->merge, index, batch);
        else
            save_descriptor(region, next);
    }
    if (entry->checksum_id != 0)
        checksum_begin(region, entry->checksum_id);
    if (entry->hand_over != NULL && entry->hand_over->to_store_id == region->regions->store_id)
        accept_hand_over(region, entry->hand_over);
    return 0;
}

int region_apply(void *user, uint64_t index, struct slice bytes, struct buf *batch, struct error *err)
{
    struct region *region = user;
    struct arena *arena = &region->regions->scratch;
    int result = apply_entry(region, message_decode(&region__entry__descriptor, bytes, arena), index, batch, err);
    arena_reset(arena);
    return result;
}
