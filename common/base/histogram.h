/* Counters and histograms that one thread writes, at the cost of a plain addition, and that any thread may read. */
#pragma once

#include <stdatomic.h>

#include "common/base/compiler.h"

static inline void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount, memory_order_relaxed);
}

/* Bucket i holds durations up to 64 µs * 2^i, so the last bound is 67 s. The final bucket holds the rest. */
#define HISTOGRAM_BUCKETS 22
#define HISTOGRAM_FIRST_BOUND_US 64

/* A zeroed one is empty. */
struct histogram {
    _Atomic uint64_t counts[HISTOGRAM_BUCKETS];
    _Atomic uint64_t sum_us;
};

static inline uint64_t histogram_bound_us(size_t bucket)
{
    return (uint64_t)HISTOGRAM_FIRST_BOUND_US << bucket;
}

static inline void histogram_observe(struct histogram *histogram, uint64_t duration_us)
{
    uint64_t units = duration_us > 0 ? (duration_us - 1) / HISTOGRAM_FIRST_BOUND_US : 0;
    size_t bucket = units == 0 ? 0 : 64 - (size_t)__builtin_clzll(units);
    counter_add(&histogram->counts[MIN(bucket, HISTOGRAM_BUCKETS - 1)], 1);
    counter_add(&histogram->sum_us, duration_us);
}

static inline uint64_t histogram_count(const struct histogram *histogram)
{
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        count += histogram->counts[i];
    return count;
}

static inline void histogram_merge(struct histogram *total, const struct histogram *part)
{
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        counter_add(&total->counts[i], part->counts[i]);
    counter_add(&total->sum_us, part->sum_us);
}
