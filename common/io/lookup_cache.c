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

bool lookup_cache_get(const struct lookup_cache *cache, struct slice key, struct slice *value)
{
    const uint64_t *slot = find_slot(cache, key);
    if (slot == NULL)
        return false;
    const struct record *record = (const void *)(cache->ring + position_of(*slot) % cache->ring_bytes);
    *value = record->value_tag == 0 ? SLICE_NONE : slice_of(record->bytes + record->key_len, record->value_tag - 1);
    return slice_equal(slice_of(record->bytes, record->key_len), key);
}

void lookup_cache_put(struct lookup_cache *cache, struct slice key, struct slice value)
{
    size_t bytes = (sizeof(struct record) + key.len + value.len + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (bytes > cache->ring_bytes / RECORD_SHARE_MAX || key.len == 0)
        return;
    size_t room = cache->ring_bytes - cache->end % cache->ring_bytes;
    if (room < bytes)
        cache->end += room;
    struct record *record = (void *)(cache->ring + cache->end % cache->ring_bytes);
    *record = (struct record){(uint32_t)key.len, value.data == NULL ? 0 : (uint32_t)value.len + 1};
    memcpy(record->bytes, key.data, key.len);
    if (value.len > 0)
        memcpy(record->bytes + key.len, value.data, value.len);
    uint64_t hash = slice_hash(key);
    *slot_for(cache, hash) = (hash & ~POSITION_MASK) | cache->end / ALIGNMENT;
    cache->end += bytes;
}

void lookup_cache_prefetch(const struct lookup_cache *cache, struct slice key)
{
    __builtin_prefetch(bucket_for(cache, slice_hash(key)));
}

void lookup_cache_forget(struct lookup_cache *cache, struct slice key)
{
    uint64_t *slot = find_slot(cache, key);
    if (slot != NULL)
        *slot = 0;
}
