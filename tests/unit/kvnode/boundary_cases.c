/* The keys that a region offers for a split. None may lie between a key and its share keys. */
#include "kvnode/region/halving.h"
#include "kvnode/region/sampler.h"
#include "tests/unit/kvnode/rig.h"

#define SHARE_KEY SLICE_LITERAL("m\0\0\0\0\0\0\0\0\x14")

START_TEST(load_is_halved_at_a_whole_key)
{
    /* A share of `m`, or a scan that resumes after it. */
    bool is_scan = _i == 1;
    struct key_range upper = {is_scan ? SLICE_LITERAL("m\0") : SHARE_KEY, SLICE_LITERAL("n")};
    struct halving halving = {.stride = 1};
    while (halving.sample_count < HALVING_SAMPLES) {
        halving_offer(&halving, (struct key_range){SLICE_LITERAL("a"), SLICE_LITERAL("a")}, false);
        halving_offer(&halving, upper, is_scan);
    }
    ck_assert_slice_eq(halving_find_key(&halving), SLICE_LITERAL("m"));
    arena_fini(&halving.arena);
}

START_TEST(a_share_is_sampled_as_its_key)
{
    struct sampler sampler = {0};
    sampler_take(&sampler, &(struct mutation){MUTATION_SHARE, .key = SHARE_KEY}, 1, 0, 0);
    ck_assert_uint_eq(sampler.taken.len, 1);
    ck_assert_slice_eq(sampler.taken.items[0].key, SLICE_LITERAL("m"));
    sampler_fini(&sampler);
}

void add_boundary_cases(TCase *tests)
{
    tcase_add_loop_test(tests, load_is_halved_at_a_whole_key, 0, 2);
    tcase_add_test(tests, a_share_is_sampled_as_its_key);
}
