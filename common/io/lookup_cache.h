/* What recent lookups found, or that they found nothing, in a fixed amount of memory. Calls must not overlap. */
#pragma once

#include "common/base/slice.h"

struct lookup_cache {
    uint8_t *ring; /* records in order of arrival; new ones overwrite the oldest */
    size_t ring_bytes;
    uint64_t end; /* counts every byte ever added */
    uint64_t *slots;
    size_t bucket_count;
};

/* Memory is taken only as it fills. */
void lookup_cache_init(struct lookup_cache *cache, size_t bytes);
void lookup_cache_fini(struct lookup_cache *cache);

/* `value` is valid until the next change, and has a NULL `data` for a key that is known to be absent. */
bool lookup_cache_get(const struct lookup_cache *cache, struct slice key, struct slice *value);
/* It may decline. */
void lookup_cache_put(struct lookup_cache *cache, struct slice key, struct slice value);
void lookup_cache_prefetch(const struct lookup_cache *cache, struct slice key);
/* The key has changed. The cache takes the new value, or forgets the key. */
void lookup_cache_update(struct lookup_cache *cache, struct slice key, struct slice value);
