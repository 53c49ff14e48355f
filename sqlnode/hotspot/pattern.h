/* How the writes to one stretch of keys move with time. It knows nothing of tables. */
#pragma once

#include "common/codec/write_sample.h"

/* Shares are of the latest writes, from 0 to 1. What is in none of them is scattered. */
struct write_pattern {
    double rising_share;   /* on a few fronts that move up, or down, through new keys */
    double stepping_share; /* on one key at a time, and then on its neighbour */
    double repeated_share; /* on a few keys that stay */
    size_t front_count;
    size_t repeated_count;
    struct slice most_repeated;
};

/* When something was written: from `oldest_ms` ago to `newest_ms` ago. */
struct age_span {
    uint64_t oldest_ms;
    uint64_t newest_ms;
};

struct age_span age_span_of(const struct write_sample *samples, size_t count);
/* Whether one ended as the other began. */
bool age_spans_hand_over(struct age_span a, struct age_span b);

/* The samples, at least one, are in the order of write_sample_compare(). */
struct write_pattern pattern_of(const struct write_sample *samples, size_t count, struct arena *arena);
