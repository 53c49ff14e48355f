/* The keys of the early samples are fences, and the late samples fall between them. Scattered writes fill the gaps
 * evenly. A front puts all its late writes into the one gap beyond its last fence, and in the order of their time.
 * The samples in between are left out, so that keys which rise only roughly, or in steps, have time to move on. */
#include "sqlnode/hotspot/pattern.h"

#include <stdlib.h>

#define EARLY_PERCENT 40
#define LATE_PERCENT 40
/* More fronts or repeated keys than this are spread well enough by a split. */
#define HEAVY_PARTS_MAX 20
#define HEAVY_SAMPLES_MIN 4
/* A front of so few keys stays on each for long enough to make it hot. */
#define STEPS_MAX 8
/* Statements that began before a change of key may still be committing. */
#define HANDOVER_OVERLAP_MS 400

/* The samples of one key. */
struct tally {
    const struct write_sample *samples;
    size_t count;
    uint64_t late_weight;
    bool is_fence;
    bool is_fresh_fence; /* written in the later half of the early time */
};

struct analysis {
    uint64_t early_age_ms; /* at least */
    uint64_t fresh_age_ms; /* at most */
    uint64_t late_age_ms;  /* at most */
    uint64_t late_span_ms;
    uint64_t late_weight;
    VEC(struct tally) tallies;
    uint64_t most_repeated_weight;
    struct write_pattern pattern;
};

struct age_span age_span_of(const struct write_sample *samples, size_t count)
{
    struct age_span span = {0, UINT64_MAX};
    for (size_t i = 0; i < count; i++)
        span = (struct age_span){MAX(span.oldest_ms, samples[i].age_ms), MIN(span.newest_ms, samples[i].age_ms)};
    return span;
}

static bool precedes(struct age_span earlier, struct age_span later)
{
    return earlier.oldest_ms > later.oldest_ms + HANDOVER_OVERLAP_MS &&
           earlier.newest_ms + HANDOVER_OVERLAP_MS >= later.oldest_ms;
}

bool age_spans_hand_over(struct age_span a, struct age_span b)
{
    return precedes(a, b) || precedes(b, a);
}

static int compare_ages(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* By rank and not by the clock, so that a load of a few large statements has both parts too. */
static void divide_time(struct analysis *analysis, const struct write_sample *samples, size_t count,
                        struct arena *arena)
{
    uint64_t *ages = ARENA_ARRAY(arena, uint64_t, count);
    for (size_t i = 0; i < count; i++)
        ages[i] = samples[i].age_ms;
    qsort(ages, count, sizeof(*ages), compare_ages);
    analysis->late_age_ms = ages[count * LATE_PERCENT / 100];
    analysis->early_age_ms = ages[count * (100 - EARLY_PERCENT) / 100];
    analysis->fresh_age_ms = ages[count * (100 - EARLY_PERCENT / 2) / 100];
    analysis->late_span_ms = analysis->late_age_ms - ages[0];
}

static void count_keys(struct analysis *analysis, const struct write_sample *samples, size_t count, struct arena *arena)
{
    for (const struct write_sample *sample = samples; sample < samples + count; sample++) {
        if (sample == samples || !slice_equal(sample->key, sample[-1].key))
            VEC_PUSH(arena, &analysis->tallies, {sample});
        struct tally *tally = &analysis->tallies.items[analysis->tallies.len - 1];
        tally->count++;
        if (sample->age_ms <= analysis->late_age_ms) {
            tally->late_weight += sample->weight;
            analysis->late_weight += sample->weight;
        } else if (sample->age_ms >= analysis->early_age_ms) {
            tally->is_fence = true;
            tally->is_fresh_fence |= sample->age_ms <= analysis->fresh_age_ms;
        }
    }
}

static bool is_heavy(const struct analysis *analysis, uint64_t late_weight, size_t count)
{
    return count >= HEAVY_SAMPLES_MIN && late_weight * HEAVY_PARTS_MAX >= analysis->late_weight;
}

static double share_of(const struct analysis *analysis, uint64_t late_weight)
{
    return (double)late_weight / (double)analysis->late_weight;
}

/* Both must have lasted: the keys of one statement also end before those of the next begin. */
static bool is_step(const struct tally *a, const struct tally *b)
{
    struct age_span first = age_span_of(a->samples, a->count), second = age_span_of(b->samples, b->count);
    return MIN(a->count, b->count) >= HEAVY_SAMPLES_MIN && first.oldest_ms > first.newest_ms &&
           second.oldest_ms > second.newest_ms && age_spans_hand_over(first, second);
}

static void judge_key(struct analysis *analysis, size_t position)
{
    const struct tally *tally = &analysis->tallies.items[position];
    struct write_pattern *pattern = &analysis->pattern;
    if (!is_heavy(analysis, tally->late_weight, tally->count))
        return;
    if ((position > 0 && is_step(tally - 1, tally)) ||
        (position + 1 < analysis->tallies.len && is_step(tally, tally + 1))) {
        pattern->stepping_share += share_of(analysis, tally->late_weight);
    } else if (tally->is_fence) {
        pattern->repeated_share += share_of(analysis, tally->late_weight);
        pattern->repeated_count++;
        if (tally->late_weight > analysis->most_repeated_weight) {
            analysis->most_repeated_weight = tally->late_weight;
            pattern->most_repeated = tally->samples->key;
        }
    }
}

/* Positive if the lowest third of the late samples is clearly older than the highest, negative if clearly newer. */
static int direction_of(const struct analysis *analysis, const struct write_sample *first,
                        const struct write_sample *end)
{
    int64_t count = 0, seen = 0, difference_ms = 0;
    for (const struct write_sample *sample = first; sample < end; sample++)
        count += sample->age_ms <= analysis->late_age_ms;
    int64_t third = count / 3;
    for (const struct write_sample *sample = first; sample < end; sample++) {
        if (sample->age_ms > analysis->late_age_ms)
            continue;
        difference_ms += (int64_t)sample->age_ms * ((seen < third) - (seen >= count - third));
        seen++;
    }
    int64_t clear_ms = third * (int64_t)analysis->late_span_ms / 4;
    return (difference_ms > clear_ms) - (difference_ms < -clear_ms);
}

static bool is_front(const struct analysis *analysis, size_t first, size_t end)
{
    const struct tally *tallies = analysis->tallies.items;
    if (end - first < 2)
        return false;
    int direction = direction_of(analysis, tallies[first].samples, tallies[end - 1].samples + tallies[end - 1].count);
    return (direction > 0 && first > 0 && tallies[first - 1].is_fresh_fence) ||
           (direction < 0 && end < analysis->tallies.len && tallies[end].is_fresh_fence);
}

static void judge_gap(struct analysis *analysis, size_t first, size_t end)
{
    uint64_t late_weight = 0;
    size_t count = 0;
    for (const struct tally *tally = analysis->tallies.items + first; tally < analysis->tallies.items + end; tally++) {
        late_weight += tally->late_weight;
        count += tally->count;
    }
    if (is_heavy(analysis, late_weight, count) && is_front(analysis, first, end)) {
        struct write_pattern *pattern = &analysis->pattern;
        bool is_stepping = end - first <= STEPS_MAX && count >= (end - first) * HEAVY_SAMPLES_MIN;
        *(is_stepping ? &pattern->stepping_share : &pattern->rising_share) += share_of(analysis, late_weight);
        pattern->front_count += !is_stepping;
        return;
    }
    for (size_t i = first; i < end; i++)
        judge_key(analysis, i);
}

struct write_pattern pattern_of(const struct write_sample *samples, size_t count, struct arena *arena)
{
    struct analysis analysis = {0};
    divide_time(&analysis, samples, count, arena);
    count_keys(&analysis, samples, count, arena);
    size_t gap_start = 0;
    for (size_t i = 0; i < analysis.tallies.len; i++) {
        if (!analysis.tallies.items[i].is_fence)
            continue;
        judge_gap(&analysis, gap_start, i);
        judge_key(&analysis, i);
        gap_start = i + 1;
    }
    judge_gap(&analysis, gap_start, analysis.tallies.len);
    return analysis.pattern;
}
