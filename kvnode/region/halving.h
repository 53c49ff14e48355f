/* Finds the key that halves a region's load, from a sample of its requests. */
#pragma once

#include "common/base/arena.h"

#define HALVING_SAMPLES 256

/* Set `stride`; the rest starts zeroed. */
struct halving {
    uint64_t stride; /* one request in so many is sampled */
    uint64_t seen_count;
    struct arena arena;
    struct key_range samples[HALVING_SAMPLES]; /* each from a request's first key to its last, in order of arrival */
    size_t sample_count;
};

/* An empty `span.end` has no bound. `is_range` says that the request names a range, and not keys. */
void halving_offer(struct halving *halving, struct key_range span, bool is_range);

/* Chooses a key by the first half of a complete sample, and tests it on the second. So it finds none, and returns an
 * empty slice, where the load moves on as rising keys do; nor where it is on one key, or many requests would be cut in
 * two. The key lives in the arena. */
struct slice halving_find_key(struct halving *halving);
