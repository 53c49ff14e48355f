/* A sample of the keys that a store's leaders write, from which hotspots are diagnosed. It takes about the same number
 * each second however heavy the load, so nearly every request costs one comparison and one subtraction. */
#pragma once

#include "common/base/rng.h"
#include "common/codec/mutation.h"
#include "common/codec/write_sample.h"

#define SAMPLES_PER_SECOND 256

/* A zeroed one is ready. */
struct sampler {
    uint64_t skip_count; /* writes to pass before the next sample */
    uint64_t gap;        /* what that was drawn as */
    uint64_t mean_gap;
    struct rng rng;
    struct arena arena;
    struct write_samples taken; /* their `age_ms` holds the time of taking */
    uint64_t drained_ms;
};

void sampler_fini(struct sampler *sampler);
/* For sampler_offer(). */
void sampler_take(struct sampler *sampler, const struct mutation *mutations, size_t count, uint64_t schema_version,
                  uint64_t now_ms);

static inline void sampler_offer(struct sampler *sampler, const struct mutation *mutations, size_t count,
                                 uint64_t schema_version, uint64_t now_ms)
{
    if (LIKELY(count <= sampler->skip_count))
        sampler->skip_count -= count;
    else
        sampler_take(sampler, mutations, count, schema_version, now_ms);
}

/* The samples since the last call, packed in `arena`. */
struct slice sampler_drain(struct sampler *sampler, uint64_t now_ms, struct arena *arena);
