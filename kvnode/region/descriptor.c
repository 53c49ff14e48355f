#include "kvnode/region/descriptor.h"

#include "common/node/garbage.h"

struct fences VEC_OF(Region__Fence *);

Region__Descriptor *descriptor_new(struct key_range range, uint64_t range_epoch, struct arena *arena)
{
    Region__Descriptor *descriptor = ARENA_NEW(arena, Region__Descriptor);
    region__descriptor__init(descriptor);
    descriptor->start_key = bytes_of(range.start);
    descriptor->end_key = bytes_of(range.end);
    descriptor->range_epoch = range_epoch;
    descriptor->size = ARENA_NEW(arena, Region__Size);
    region__size__init(descriptor->size);
    return descriptor;
}

Region__Descriptor *descriptor_decode(struct slice bytes, struct arena *arena)
{
    Region__Descriptor *descriptor = message_decode(&region__descriptor__descriptor, bytes, arena);
    if (descriptor == NULL || descriptor->size == NULL)
        return NULL;
    struct key_range range = descriptor_range(descriptor);
    return key_before_end(range.start, range.end) ? descriptor : NULL;
}

Region__Fence *fence_new(struct key_range range, uint64_t min_schema_version, struct arena *arena)
{
    Region__Fence *fence = ARENA_NEW(arena, Region__Fence);
    region__fence__init(fence);
    fence->start_key = bytes_of(range.start);
    fence->end_key = bytes_of(range.end);
    fence->min_schema_version = min_schema_version;
    return fence;
}

/* Adds the part of `range` that is within `bounds` after the fences so far, joining it to the last if it can. */
static void append_clipped(struct fences *fences, struct key_range range, struct key_range bounds, uint64_t version,
                           struct arena *arena)
{
    if (version == 0 || !key_range_overlaps(range, bounds))
        return;
    range = key_range_intersect(range, bounds);
    if (!key_before_end(range.start, range.end))
        return;
    Region__Fence *last = fences->len > 0 ? fences->items[fences->len - 1] : NULL;
    if (last != NULL && last->min_schema_version == version && slice_equal(fence_range(last).end, range.start))
        last->end_key = bytes_of(range.end);
    else
        VEC_PUSH(arena, fences, fence_new(range, version, arena));
}

/* Adds a stretch that has one version throughout, raised where `fence` covers it. */
static void append_raised(struct fences *fences, struct key_range stretch, uint64_t version, const Region__Fence *fence,
                          struct arena *arena)
{
    struct key_range raised = fence_range(fence);
    if (raised.start.len > 0)
        append_clipped(fences, stretch, (struct key_range){.end = raised.start}, version, arena);
    append_clipped(fences, stretch, raised, MAX(version, fence->min_schema_version), arena);
    if (raised.end.len > 0)
        append_clipped(fences, stretch, (struct key_range){.start = raised.end}, version, arena);
}

void descriptor_raise_fence(Region__Descriptor *descriptor, const Region__Fence *fence, struct arena *arena)
{
    if (!key_before_end(fence_range(fence).start, fence_range(fence).end))
        return;
    struct fences fences = {0};
    struct key_range rest = descriptor_range(descriptor);
    bool has_rest = true;
    for (size_t i = 0; i < descriptor->n_fences; i++) {
        struct key_range old = fence_range(descriptor->fences[i]);
        if (!slice_equal(rest.start, old.start))
            append_raised(&fences, (struct key_range){rest.start, old.start}, 0, fence, arena);
        append_raised(&fences, old, descriptor->fences[i]->min_schema_version, fence, arena);
        rest.start = old.end;
        has_rest = !slice_equal(old.end, rest.end);
    }
    if (has_rest)
        append_raised(&fences, rest, 0, fence, arena);
    descriptor->fences = fences.items;
    descriptor->n_fences = fences.len;
}

static size_t first_fence_ending_after(const Region__Descriptor *descriptor, struct slice key)
{
    size_t low = 0;
    for (size_t high = descriptor->n_fences; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (key_before_end(key, fence_range(descriptor->fences[middle]).end))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

uint64_t descriptor_fence_at(const Region__Descriptor *descriptor, struct slice key)
{
    size_t i = first_fence_ending_after(descriptor, key);
    bool is_fenced = i < descriptor->n_fences && key_range_contains(fence_range(descriptor->fences[i]), key);
    return is_fenced ? descriptor->fences[i]->min_schema_version : 0;
}

uint64_t descriptor_fence_in(const Region__Descriptor *descriptor, struct key_range range)
{
    uint64_t highest = 0;
    for (size_t i = first_fence_ending_after(descriptor, range.start);
         i < descriptor->n_fences && key_range_overlaps(fence_range(descriptor->fences[i]), range); i++)
        highest = MAX(highest, descriptor->fences[i]->min_schema_version);
    return highest;
}

bool descriptor_can_split(const Region__Descriptor *descriptor, const Region__Split *split)
{
    if (split->n_child_ids != split->n_child_start_keys)
        return false;
    struct key_range rest = descriptor_range(descriptor);
    for (size_t i = 0; i < split->n_child_ids; i++) {
        struct slice key = slice_of_bytes(split->child_start_keys[i]);
        if (split->child_ids[i] == 0 || slice_compare(key, rest.start) <= 0 || !key_before_end(key, rest.end))
            return false;
        rest.start = key;
    }
    return true;
}

Region__Descriptor *descriptor_part(const Region__Descriptor *descriptor, const Region__Split *split, size_t part,
                                    struct arena *arena)
{
    size_t child_count = split->n_child_ids;
    struct key_range range = descriptor_range(descriptor);
    if (part > 0)
        range.start = slice_of_bytes(split->child_start_keys[part - 1]);
    if (part < child_count)
        range.end = slice_of_bytes(split->child_start_keys[part]);

    Region__Descriptor *made = descriptor_new(range, descriptor->range_epoch + (child_count > 0), arena);
    made->is_start_pinned = part > 0 ? split->pins_children : descriptor->is_start_pinned || split->pins_start;
    made->is_start_dropped = part == 0 && descriptor->is_start_dropped;
    made->next_region_id = part < child_count ? split->child_ids[part] : descriptor->next_region_id;
    made->safe_ts = descriptor->safe_ts;
    made->garbage_ts = descriptor->garbage_ts;
    made->roster = descriptor->roster;
    const Region__Size *size = descriptor->size;
    made->size->bytes = size->bytes / (child_count + 1);
    made->size->keys = size->keys / (child_count + 1);
    made->size->is_guess = size->is_guess || (child_count > 0 && size->bytes > 0 && !split->is_even);

    struct fences fences = {0};
    for (size_t i = first_fence_ending_after(descriptor, range.start);
         i < descriptor->n_fences && key_range_overlaps(fence_range(descriptor->fences[i]), range); i++) {
        const Region__Fence *fence = descriptor->fences[i];
        append_clipped(&fences, fence_range(fence), range, fence->min_schema_version, arena);
    }
    made->fences = fences.items;
    made->n_fences = fences.len;
    return made;
}

Region__Descriptor *descriptor_join(const Region__Descriptor *heir, const Region__Descriptor *source,
                                    struct arena *arena)
{
    struct key_range range = {descriptor_range(heir).start, descriptor_range(source).end};
    Region__Descriptor *made = descriptor_new(range, MAX(heir->range_epoch, source->range_epoch) + 1, arena);
    made->is_start_pinned = heir->is_start_pinned;
    made->is_start_dropped = heir->is_start_dropped;
    made->next_region_id = source->next_region_id;
    made->safe_ts = MAX(heir->safe_ts, source->safe_ts);
    made->garbage_ts = earliest_garbage_ts(heir->garbage_ts, source->garbage_ts);
    struct buf roster = {0};
    buf_put(&roster, slice_of_bytes(heir->roster));
    buf_put(&roster, slice_of_bytes(source->roster));
    made->roster = bytes_of(arena_copy(arena, buf_slice(&roster)));
    buf_fini(&roster);

    struct fences fences = {0};
    const Region__Descriptor *parts[] = {heir, source};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        made->size->bytes += parts[i]->size->bytes;
        made->size->keys += parts[i]->size->keys;
        made->size->is_guess |= parts[i]->size->is_guess;
        for (size_t j = 0; j < parts[i]->n_fences; j++)
            append_clipped(&fences, fence_range(parts[i]->fences[j]), range, parts[i]->fences[j]->min_schema_version,
                           arena);
    }
    made->fences = fences.items;
    made->n_fences = fences.len;
    return made;
}
