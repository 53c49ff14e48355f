#include "pd/dashboard/history.h"

#include <stdlib.h>

#define POINTS_MAX 256
/* Enough to order all but the longest keys. */
#define POINT_KEY_BYTES_MAX 80

void history_fini(struct history *history)
{
    for (size_t i = 0; i < HISTORY_MOMENTS; i++)
        arena_fini(&history->moments[i].arena);
}

void statement_rates_add(struct statement_rates *sum, struct statement_rates part)
{
    sum->reads += part.reads;
    sum->writes += part.writes;
    sum->others += part.others;
    sum->errors += part.errors;
}

/* Points at even steps of weight, which draw a smoother map than a random choice would. */
static struct write_samples reduce(struct write_samples samples, struct arena *arena)
{
    if (samples.len > 1)
        qsort(samples.items, samples.len, sizeof(*samples.items), write_sample_compare);
    uint64_t total = 0, gathered = 0;
    for (size_t i = 0; i < samples.len; i++)
        total += samples.items[i].weight;
    /* Sized at once: an arena keeps every array that a vector outgrows, and this one lasts up to an hour. */
    struct write_samples points = {.capacity = MIN(samples.len, POINTS_MAX + 1)};
    points.items = arena_alloc(arena, points.capacity * sizeof(*points.items));
    for (size_t i = 0; i < samples.len; i++) {
        struct write_sample point = samples.items[i];
        gathered += point.weight;
        if (gathered * POINTS_MAX < total && i + 1 < samples.len)
            continue;
        point.key = arena_copy(arena, slice_of(point.key.data, MIN(point.key.len, POINT_KEY_BYTES_MAX)));
        point.weight = gathered;
        gathered = 0;
        VEC_PUSH(arena, &points, point);
    }
    return points;
}

const struct moment *history_add(struct history *history, struct moment moment)
{
    struct moment *kept = &history->moments[history->added_count++ % HISTORY_MOMENTS];
    arena_fini(&kept->arena);
    *kept = moment;
    kept->arena = (struct arena){0};
    kept->points = reduce(moment.points, &kept->arena);
    return kept;
}

void history_add_summary(struct history *history, const struct history *source)
{
    size_t len = history_len(source), count = history->step_ms / source->step_ms;
    struct moment sum = {0};
    for (size_t i = len - MIN(len, count); i < len; i++) {
        const struct moment *part = history_at(source, i);
        sum.unix_ms = part->unix_ms;
        statement_rates_add(&sum.rates, part->rates);
        for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
            sum.latency_counts[bucket] += part->latency_counts[bucket];
        for (size_t p = 0; p < part->points.len; p++)
            VEC_PUSH(&sum.arena, &sum.points, part->points.items[p]);
    }
    sum.rates = (struct statement_rates){sum.rates.reads / count, sum.rates.writes / count, sum.rates.others / count,
                                         sum.rates.errors / count};
    history_add(history, sum);
    arena_fini(&sum.arena);
}

uint64_t moment_latency_us(const struct moment *moment, double share)
{
    double rank = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        rank += share * (double)moment->latency_counts[i];
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        double count = (double)moment->latency_counts[i];
        if (count > 0 && rank <= count) {
            uint64_t low_us = i > 0 ? histogram_bound_us(i - 1) : 0;
            return low_us + (uint64_t)((double)(histogram_bound_us(i) - low_us) * rank / count);
        }
        rank -= count;
    }
    return 0;
}
