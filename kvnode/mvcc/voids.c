#include "kvnode/mvcc/voids.h"

static void drop(struct voids *voids, struct kept_void *dropped)
{
    slice_free(dropped->keys.range.start);
    slice_free(dropped->keys.range.end);
    *dropped = voids->items[--voids->len];
}

void voids_fini(struct voids *voids)
{
    while (voids->len > 0)
        drop(voids, &voids->items[0]);
}

static void replace_key(struct slice *kept, struct slice key)
{
    struct slice copy = slice_clone(key);
    slice_free(*kept);
    *kept = copy;
}

void voids_cut(struct voids *voids, struct slice key)
{
    for (size_t i = voids->len; i-- > 0;) {
        struct key_range *range = &voids->items[i].keys.range;
        if (slice_equal(key, range->start))
            drop(voids, &voids->items[i]);
        else if (key_range_contains(*range, key))
            replace_key(&range->end, key);
    }
}

void voids_plan_scan(const struct voids *voids, struct scan_spec *spec, struct arena *arena)
{
    if (LIKELY(voids->len == 0) || spec->reverse || spec->range_count == 0)
        return;
    struct key_range scanned = {spec->ranges[0].start, spec->ranges[spec->range_count - 1].end};
    VEC(struct key_void) usable = {0};
    for (const struct kept_void *kept = voids->items; kept < voids->items + voids->len; kept++) {
        struct key_void copy = kept->keys;
        if (kept->claim != 0 || copy.dead_ts > spec->read_ts || !key_range_overlaps(copy.range, scanned))
            continue;
        copy.range = (struct key_range){arena_copy(arena, copy.range.start), arena_copy(arena, copy.range.end)};
        VEC_PUSH(arena, &usable, copy);
    }
    spec->voids = usable.items;
    spec->void_count = usable.len;
}

static struct kept_void *find_claim(struct voids *voids)
{
    for (size_t i = 0; i < voids->len; i++) {
        if (voids->items[i].claim != 0)
            return &voids->items[i];
    }
    return NULL;
}

void voids_claim(struct voids *voids, uint64_t claim, struct slice start)
{
    struct kept_void *earlier = find_claim(voids);
    if (earlier != NULL)
        drop(voids, earlier);
    voids->items[voids->len++] = (struct kept_void){{{slice_clone(start), slice_clone(SLICE_NONE)}}, claim};
}

static size_t worth(const struct kept_void *kept, uint64_t safe_ts)
{
    return kept->keys.dead_ts < safe_ts ? 0 : kept->keys.tombstone_count;
}

void voids_confirm(struct voids *voids, uint64_t claim, const struct key_void *found, uint64_t safe_ts)
{
    struct kept_void *claimed = find_claim(voids);
    if (claimed == NULL || claimed->claim != claim)
        return;
    struct key_void *keys = &claimed->keys;
    if (key_before_end(found->range.end, keys->range.end))
        replace_key(&keys->range.end, found->range.end);
    keys->dead_ts = found->dead_ts;
    keys->tombstone_count = found->tombstone_count;

    struct key_range range = keys->range;
    for (size_t i = voids->len; i-- > 0;) {
        const struct kept_void *kept = &voids->items[i];
        if (kept->claim == 0 && key_range_contains(range, kept->keys.range.start) &&
            slice_compare(kept->keys.range.end, range.end) <= 0)
            drop(voids, &voids->items[i]);
    }
    find_claim(voids)->claim = 0;
    if (voids->len <= VOIDS_MAX)
        return;
    struct kept_void *least = voids->items;
    for (struct kept_void *kept = voids->items; kept < voids->items + voids->len; kept++)
        least = worth(kept, safe_ts) <= worth(least, safe_ts) ? kept : least;
    drop(voids, least);
}
