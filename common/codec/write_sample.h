/* A sampled write, on its way from a kvnode through pd to the sqlnode that diagnoses hotspots. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buf.h"

/* pd keeps samples for this long. */
#define WRITE_WINDOW_MS 10000

struct write_sample {
    struct slice key;
    uint64_t weight; /* the writes that it stands for */
    uint64_t age_ms;
    uint64_t schema_version; /* that its statement was planned with */
    bool is_delete;
    /* pd adds these two: where the key is now. */
    uint64_t region_id;
    uint64_t store_id;
};

struct write_samples VEC_OF(struct write_sample);

static inline void write_sample_encode(const struct write_sample *sample, struct buf *out)
{
    buf_put_sized(out, sample->key);
    buf_put_varint(out, sample->weight);
    buf_put_varint(out, sample->age_ms);
    buf_put_varint(out, sample->schema_version);
    buf_put_byte(out, sample->is_delete);
    buf_put_varint(out, sample->region_id);
    buf_put_varint(out, sample->store_id);
}

/* False at the end, or at malformed bytes. The result borrows from the reader's. */
static inline bool write_sample_decode(struct reader *packed, struct write_sample *sample)
{
    if (packed->rest.len == 0)
        return false;
    sample->key = read_sized(packed);
    sample->weight = read_varint(packed);
    sample->age_ms = read_varint(packed);
    sample->schema_version = read_varint(packed);
    sample->is_delete = read_byte(packed) != 0;
    sample->region_id = read_varint(packed);
    sample->store_id = read_varint(packed);
    if (sample->weight == 0 || sample->weight > UINT32_MAX || sample->age_ms > UINT32_MAX)
        reader_fail(packed);
    return !packed->failed;
}

/* For qsort(): by key, and then the oldest first. */
static inline int write_sample_compare(const void *left, const void *right)
{
    const struct write_sample *a = left, *b = right;
    int order = slice_compare(a->key, b->key);
    return order != 0 ? order : (a->age_ms < b->age_ms) - (a->age_ms > b->age_ms);
}
