#include "kvnode/region/sampler.h"

/* The gap doubles after each so many samples, or bytes of them, which bounds what a sudden load leaves for a drain. */
#define DOUBLING_SAMPLES SAMPLES_PER_SECOND
#define DOUBLING_BYTES (64 * KIB)
#define GAP_MAX (1u << 20)
/* Heartbeats come early when regions change, and a shorter time says little about the rate. */
#define RATE_MS_MIN 100

void sampler_fini(struct sampler *sampler)
{
    arena_fini(&sampler->arena);
}

/* Gaps are random, or they could fall into step with a statement's row and index entries. */
static void draw_gap(struct sampler *sampler)
{
    size_t doublings = MAX(sampler->taken.len / DOUBLING_SAMPLES, sampler->arena.reserved_bytes / DOUBLING_BYTES);
    uint64_t mean = MIN(((sampler->mean_gap + 1) << MIN(doublings, 20)) - 1, GAP_MAX);
    sampler->skip_count = sampler->gap = rng_below(&sampler->rng, 2 * mean + 1);
}

void sampler_take(struct sampler *sampler, const struct mutation *mutations, size_t count, uint64_t schema_version,
                  uint64_t now_ms)
{
    while (sampler->skip_count < count) {
        const struct mutation *chosen = mutations + sampler->skip_count;
        /* A sample may become a region's boundary, which a share key must not. */
        struct slice key = chosen->kind == MUTATION_SHARE ? shared_key_of(chosen->key) : chosen->key;
        struct write_sample sample = {arena_copy(&sampler->arena, key), sampler->gap + 1, now_ms, schema_version,
                                      chosen->kind == MUTATION_DELETE};
        VEC_PUSH(&sampler->arena, &sampler->taken, sample);
        count -= sampler->skip_count + 1;
        mutations = chosen + 1;
        draw_gap(sampler);
    }
    sampler->skip_count -= count;
}

struct slice sampler_drain(struct sampler *sampler, uint64_t now_ms, struct arena *arena)
{
    uint64_t elapsed_ms = now_ms - sampler->drained_ms;
    if (elapsed_ms < RATE_MS_MIN)
        return SLICE_NONE;
    struct buf packed = {0};
    uint64_t write_count = 0;
    for (size_t i = 0; i < sampler->taken.len; i++) {
        struct write_sample *sample = &sampler->taken.items[i];
        sample->age_ms = now_ms - sample->age_ms;
        write_count += sample->weight;
        write_sample_encode(sample, &packed);
    }
    /* It falls by halves, since a load in bursts leaves some heartbeats empty. */
    sampler->mean_gap = MAX(write_count * 1000 / elapsed_ms / SAMPLES_PER_SECOND, sampler->mean_gap / 2);
    sampler->taken = (struct write_samples){0};
    arena_fini(&sampler->arena);
    sampler->drained_ms = now_ms;
    /* A gap that was drawn under a heavy load would hide a lighter one for long. */
    if (sampler->skip_count > 2 * sampler->mean_gap)
        draw_gap(sampler);

    struct slice copy = arena_copy(arena, buf_slice(&packed));
    buf_fini(&packed);
    return copy;
}
