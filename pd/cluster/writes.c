#include "pd/cluster/writes.h"

#include "common/base/mem.h"
#include "common/base/rng.h"
#include "common/codec/key.h"

/* Locating takes a lookup each, on the loop that issues timestamps. */
#define LOCATED_SAMPLES_MAX 16384
/* A sample counts once more for each so many bytes of its key. */
#define COSTLY_KEY_BYTES 256

struct write_batch {
    struct list_link link;
    uint64_t store_id;
    uint64_t heard_ms;
    size_t len;
    uint8_t packed[];
};

void recent_writes_fini(struct recent_writes *writes)
{
    recent_writes_expire(writes, UINT64_MAX);
}

void recent_writes_add(struct recent_writes *writes, uint64_t store_id, struct slice packed, uint64_t now_ms)
{
    if (packed.len == 0)
        return;
    struct write_batch *batch = mem_alloc(sizeof(*batch) + packed.len);
    *batch = (struct write_batch){.store_id = store_id, .heard_ms = now_ms, .len = packed.len};
    memcpy(batch->packed, packed.data, packed.len);
    list_append(&writes->batches, &batch->link);
}

void recent_writes_expire(struct recent_writes *writes, uint64_t now_ms)
{
    LIST_FOR_EACH (batch, &writes->batches, struct write_batch, link) {
        if (now_ms - batch->heard_ms < WRITE_WINDOW_MS)
            return;
        list_remove(&batch->link);
        free(batch);
    }
}

static bool passes(const struct write_filter *filter, const struct write_sample *sample)
{
    enum key_kind kind = key_parse(sample->key).kind;
    return (kind == KEY_ROW || kind == KEY_INDEX) && sample->age_ms >= filter->age_ms_min &&
           sample->age_ms < filter->age_ms_end && key_range_contains(filter->range, sample->key);
}

static void thin(struct write_samples *samples, size_t one_in)
{
    struct rng rng = {0};
    size_t kept_count = 0;
    for (size_t i = 0; i < samples->len; i++) {
        struct write_sample sample = samples->items[i];
        sample.weight = MIN(sample.weight * one_in, UINT32_MAX);
        if (rng_below(&rng, one_in) == 0)
            samples->items[kept_count++] = sample;
    }
    samples->len = kept_count;
}

struct write_samples recent_writes_select(const struct recent_writes *writes, struct write_filter filter,
                                          uint64_t now_ms, struct arena *arena)
{
    struct write_samples samples = {0};
    size_t cost = 0;
    LIST_FOR_EACH (batch, &writes->batches, struct write_batch, link) {
        struct reader packed = reader_of(slice_of(batch->packed, batch->len));
        struct write_sample sample;
        while (now_ms - batch->heard_ms < filter.age_ms_end && write_sample_decode(&packed, &sample)) {
            sample.age_ms += now_ms - batch->heard_ms;
            sample.store_id = batch->store_id;
            if (!passes(&filter, &sample))
                continue;
            cost += 1 + sample.key.len / COSTLY_KEY_BYTES;
            VEC_PUSH(arena, &samples, sample);
        }
    }
    if (cost > filter.count_max)
        thin(&samples, cost / filter.count_max + 1);
    return samples;
}

struct slice recent_writes_locate(const struct recent_writes *writes, const struct map *map, struct key_range range,
                                  uint64_t now_ms, struct arena *arena)
{
    struct write_samples samples = recent_writes_select(
        writes, (struct write_filter){range, 0, WRITE_WINDOW_MS, LOCATED_SAMPLES_MAX}, now_ms, arena);
    struct buf packed = {0};
    for (size_t i = 0; i < samples.len; i++) {
        struct write_sample *sample = &samples.items[i];
        const struct map_region *region = map_region_of(map, sample->key);
        if (region == NULL)
            continue;
        sample->region_id = region->id;
        sample->store_id = region->leader->meta->id;
        write_sample_encode(sample, &packed);
    }
    struct slice copy = arena_copy(arena, buf_slice(&packed));
    buf_fini(&packed);
    return copy;
}
