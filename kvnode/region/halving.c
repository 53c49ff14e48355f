#include "kvnode/region/halving.h"

#include "common/codec/mutation.h"

#define HALF (HALVING_SAMPLES / 2)
#define SIDE_MIN (HALF / 4)
#define CUT_MAX (HALF / 8)

void halving_offer(struct halving *halving, struct key_range span, bool is_range)
{
    /* A split must not part a key from its share keys. A scan resumes between them, at the key and a zero byte. */
    if (may_be_share_key(span.start))
        span.start = shared_key_of(span.start);
    else if (is_range && span.start.len > 0 && span.start.data[span.start.len - 1] == 0)
        span.start.len--;
    if (halving->sample_count < HALVING_SAMPLES && ++halving->seen_count % halving->stride == 0)
        halving->samples[halving->sample_count++] =
            (struct key_range){arena_copy(&halving->arena, span.start), arena_copy(&halving->arena, span.end)};
}

/* The requests on the emptier side of the key; 0 if it cuts too many. */
static size_t merit_of(struct slice key, const struct key_range samples[HALF])
{
    size_t below = 0, above = 0;
    for (size_t i = 0; i < HALF; i++) {
        below += samples[i].end.len > 0 && slice_compare(samples[i].end, key) < 0;
        above += slice_compare(samples[i].start, key) >= 0;
    }
    return below + above + CUT_MAX >= HALF ? MIN(below, above) : 0;
}

struct slice halving_find_key(struct halving *halving)
{
    struct slice best = SLICE_NONE;
    size_t best_merit = 0;
    for (size_t i = 0; i < HALF; i++) {
        size_t merit = merit_of(halving->samples[i].start, halving->samples);
        if (merit > best_merit) {
            best = halving->samples[i].start;
            best_merit = merit;
        }
    }
    return best_merit >= SIDE_MIN && merit_of(best, halving->samples + HALF) >= SIDE_MIN ? best : SLICE_NONE;
}
