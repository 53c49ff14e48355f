/* The last minutes or the last hour of the cluster's load, in equal steps and in bounded memory. */
#pragma once

#include "common/base/histogram.h"
#include "common/codec/write_sample.h"

#define HISTORY_MOMENTS 120

/* Statements a second. */
struct statement_rates {
    uint64_t reads;
    uint64_t writes;
    uint64_t others;
    uint64_t errors;
};

struct moment {
    uint64_t unix_ms;
    struct statement_rates rates;
    uint64_t latency_counts[HISTOGRAM_BUCKETS];
    struct write_samples points; /* in key order; their weights add up to the step's writes */
    struct arena arena;
};

/* Set `step_ms`; the rest starts zeroed. */
struct history {
    uint64_t step_ms;
    uint64_t added_count;
    struct moment moments[HISTORY_MOMENTS];
};

void history_fini(struct history *history);

static inline size_t history_len(const struct history *history)
{
    return MIN(history->added_count, HISTORY_MOMENTS);
}

/* The oldest is at 0. */
static inline const struct moment *history_at(const struct history *history, size_t position)
{
    return &history->moments[(history->added_count - history_len(history) + position) % HISTORY_MOMENTS];
}

void statement_rates_add(struct statement_rates *sum, struct statement_rates part);

/* Keeps a copy with a bounded number of points, and returns it. It sorts the given ones. */
const struct moment *history_add(struct history *history, struct moment moment);
/* Adds one moment for those that `source` has had during the last step. */
void history_add_summary(struct history *history, const struct history *source);

/* The duration that this share of the statements stayed within; 0 if there were none. */
uint64_t moment_latency_us(const struct moment *moment, double share);
