/* A filter is its bits and nothing else. Tables store it under its name, so any change here needs a new name. */
#include "common/io/leveldb_filter.h"

#include "common/base/mem.h"
#include "common/base/slice.h"

#define NAME "shoal.bloom.1"
#define BITS_PER_KEY 10
#define PROBE_COUNT 6
#define BYTES_MIN ((size_t)8)

/* Double hashing, with the two halves of one hash. */
static size_t bit_of(uint64_t hash, uint32_t probe, size_t filter_bytes)
{
    uint32_t mixed = (uint32_t)hash + probe * (uint32_t)(hash >> 32);
    return mixed * (8 * (uint64_t)filter_bytes) >> 32;
}

static char *create(void *state, const char *const *keys, const size_t *key_lens, int count, size_t *len)
{
    size_t bytes = *len = MAX((size_t)count * BITS_PER_KEY / 8, BYTES_MIN);
    uint8_t *filter = MEM_ARRAY(uint8_t, bytes);
    for (int i = 0; i < count; i++) {
        uint64_t hash = slice_hash(slice_of(keys[i], key_lens[i]));
        for (uint32_t probe = 0; probe < PROBE_COUNT; probe++) {
            size_t bit = bit_of(hash, probe, bytes);
            filter[bit / 8] |= 1 << bit % 8;
        }
    }
    return (char *)filter;
}

static uint8_t may_have(void *state, const char *key, size_t key_len, const char *filter, size_t bytes)
{
    uint64_t hash = slice_hash(slice_of(key, key_len));
    for (uint32_t probe = 0; probe < PROBE_COUNT && bytes > 0; probe++) {
        size_t bit = bit_of(hash, probe, bytes);
        if (((uint8_t)filter[bit / 8] >> bit % 8 & 1) == 0)
            return false;
    }
    return bytes > 0;
}

static const char *name(void *state)
{
    return NAME;
}

leveldb_filterpolicy_t *leveldb_filter_new(void)
{
    return leveldb_filterpolicy_create(NULL, free, create, may_have, name);
}
