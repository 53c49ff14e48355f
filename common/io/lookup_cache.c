/* A slot holds the top of a key's hash and the position of its record. Nothing is ever evicted: a slot is dead once the
 * ring has come round to its record. A bucket has at most one slot with a given tag. */
#include "common/io/lookup_cache.h"

#include "common/base/mem.h"

#define BUCKET_SLOTS 4
#define BYTES_PER_SLOT 128
#define POSITION_BITS 52 /* in units of the alignment */
#define POSITION_MASK ((UINT64_C(1) << POSITION_BITS) - 1)
#define ALIGNMENT 8
#define RECORD_SHARE_MAX 256 /* of the ring */

struct record {
    uint32_t key_len;
    uint32_t value_tag; /* its length + 1, or 0 if absent */
    uint8_t bytes[];
};

void lookup_cache_init(struct lookup_cache *cache, size_t bytes)
{
    size_t bucket_count = MAX(bytes / BYTES_PER_SLOT / BUCKET_SLOTS, 1);
    size_t ring_bytes = bucket_count * BUCKET_SLOTS * (BYTES_PER_SLOT - sizeof(uint64_t));
    /* Position 0 is never used, so that a zeroed slot is dead. */
    *cache = (struct lookup_cache){mem_alloc(ring_bytes), ring_bytes, ALIGNMENT,
                                   MEM_ARRAY(uint64_t, bucket_count * BUCKET_SLOTS), bucket_count};
}

void lookup_cache_fini(struct lookup_cache *cache)
{
    free(cache->ring);
    free(cache->slots);
}

static uint64_t position_of(uint64_t slot)
{
    return (slot & POSITION_MASK) * ALIGNMENT;
}

static uint64_t *bucket_for(const struct lookup_cache *cache, uint64_t hash)
{
    return &cache->slots[(hash & UINT32_MAX) * cache->bucket_count / (UINT64_C(1) << 32) * BUCKET_SLOTS];
}

/* The slot with the hash's tag, or else the oldest of its bucket. */
static uint64_t *slot_for(const struct lookup_cache *cache, uint64_t hash)
{
    uint64_t *bucket = bucket_for(cache, hash);
    uint64_t *oldest = bucket;
    for (uint64_t *slot = bucket; slot < bucket + BUCKET_SLOTS; slot++) {
        if (*slot != 0 && (*slot ^ hash) <= POSITION_MASK)
            return slot;
        if (position_of(*slot) < position_of(*oldest))
            oldest = slot;
    }
    return oldest;
}

/* NULL unless a live slot has the tag of the key, which need not be that slot's. */
static uint64_t *find_slot(const struct lookup_cache *cache, struct slice key)
{
    if (cache->end == ALIGNMENT)
        return NULL;
    uint64_t hash = slice_hash(key);
    uint64_t *slot = slot_for(cache, hash);
    bool is_live = *slot != 0 && cache->end - position_of(*slot) <= cache->ring_bytes;
    return is_live && (*slot ^ hash) <= POSITION_MASK ? slot : NULL;
}

static struct record *record_at(const struct lookup_cache *cache, uint64_t position)
{
    return (void *)(cache->ring + position % cache->ring_bytes);
}

static size_t record_bytes(size_t key_len, size_t value_len)
{
    return (sizeof(struct record) + key_len + value_len + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static bool is_record_of(const struct record *record, struct slice key)
{
    return slice_equal(slice_of(record->bytes, record->key_len), key);
}

static void set_value(struct record *record, struct slice value)
{
    record->value_tag = value.data == NULL ? 0 : (uint32_t)value.len + 1;
    if (value.len > 0)
        memcpy(record->bytes + record->key_len, value.data, value.len);
}

bool lookup_cache_get(const struct lookup_cache *cache, struct slice key, struct slice *value)
{
    const uint64_t *slot = find_slot(cache, key);
    if (slot == NULL)
        return false;
    const struct record *record = record_at(cache, position_of(*slot));
    *value = record->value_tag == 0 ? SLICE_NONE : slice_of(record->bytes + record->key_len, record->value_tag - 1);
    return is_record_of(record, key);
}

void lookup_cache_put(struct lookup_cache *cache, struct slice key, struct slice value)
{
    size_t bytes = record_bytes(key.len, value.len);
    if (bytes > cache->ring_bytes / RECORD_SHARE_MAX || key.len == 0)
        return;
    size_t room = cache->ring_bytes - cache->end % cache->ring_bytes;
    if (room < bytes)
        cache->end += room;
    struct record *record = record_at(cache, cache->end);
    record->key_len = (uint32_t)key.len;
    memcpy(record->bytes, key.data, key.len);
    set_value(record, value);
    uint64_t hash = slice_hash(key);
    *slot_for(cache, hash) = (hash & ~POSITION_MASK) | cache->end / ALIGNMENT;
    cache->end += bytes;
}

void lookup_cache_prefetch(const struct lookup_cache *cache, struct slice key)
{
    __builtin_prefetch(bucket_for(cache, slice_hash(key)));
}

/* A row that was read and then changed is likely to be read again. One that was just inserted is not. */
void lookup_cache_update(struct lookup_cache *cache, struct slice key, struct slice value)
{
    uint64_t *slot = find_slot(cache, key);
    struct record *record = slot != NULL ? record_at(cache, position_of(*slot)) : NULL;
    if (record == NULL || !is_record_of(record, key))
        return;
    bool was_present = record->value_tag != 0;
    if (was_present && record_bytes(key.len, value.len) <= record_bytes(key.len, record->value_tag - 1)) {
        set_value(record, value);
        return;
    }
    *slot = 0;
    if (was_present)
        lookup_cache_put(cache, key, value);
}
