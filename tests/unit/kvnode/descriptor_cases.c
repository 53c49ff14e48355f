/* Fences and splits, on keys of one byte. */
#include "kvnode/region/descriptor.h"
#include "tests/unit/kvnode/rig.h"

#define KEY_COUNT 12

/* 0 and KEY_COUNT stand for no bound. */
static struct slice bound(size_t index)
{
    static const char letters[KEY_COUNT + 1] = "abcdefghijkl";
    return index == 0 || index == KEY_COUNT ? SLICE_NONE : slice_of(&letters[index], 1);
}

static void assert_fences(const Region__Descriptor *descriptor, size_t from, size_t to, const uint64_t *versions)
{
    size_t run_count = 0;
    uint64_t highest = 0;
    for (size_t i = 0; i < KEY_COUNT; i++) {
        uint64_t expected = i >= from && i < to ? versions[i] : 0;
        ck_assert_uint_eq(descriptor_fence_at(descriptor, bound(i)), expected);
        run_count += expected != 0 && (i == from || versions[i - 1] != expected);
        highest = MAX(highest, expected);
    }
    ck_assert_uint_eq(descriptor->n_fences, run_count);
    ck_assert_uint_eq(descriptor_fence_in(descriptor, (struct key_range){0}), highest);
}

START_TEST(fences_only_rise_and_are_joined_and_clipped)
{
    struct rng rng = {1};
    for (int trial = 0; trial < 100; trial++) {
        struct arena arena = {0};
        size_t from = rng_below(&rng, 3), to = KEY_COUNT - rng_below(&rng, 3);
        Region__Descriptor *descriptor = descriptor_new((struct key_range){bound(from), bound(to)}, 1, &arena);
        uint64_t versions[KEY_COUNT] = {0};
        for (int step = 0; step < 6; step++) {
            size_t start = rng_below(&rng, KEY_COUNT), end = start + 1 + rng_below(&rng, KEY_COUNT - start);
            uint64_t version = rng_below(&rng, 4);
            descriptor_raise_fence(descriptor, fence_new((struct key_range){bound(start), bound(end)}, version, &arena),
                                   &arena);
            for (size_t i = start; i < end; i++)
                versions[i] = MAX(versions[i], version);
            assert_fences(descriptor, from, to, versions);
        }

        size_t cuts[] = {from, 3 + rng_below(&rng, 3), 6 + rng_below(&rng, 3), to};
        Region__Split split = REGION__SPLIT__INIT;
        split.child_start_keys = (ProtobufCBinaryData[]){bytes_of(bound(cuts[1])), bytes_of(bound(cuts[2]))};
        split.child_ids = (uint64_t[]){7, 8};
        split.n_child_start_keys = split.n_child_ids = 2;
        ck_assert(descriptor_can_split(descriptor, &split));
        for (size_t part = 0; part < 3; part++)
            assert_fences(descriptor_part(descriptor, &split, part, &arena), cuts[part], cuts[part + 1], versions);
        arena_fini(&arena);
    }
}

START_TEST(a_split_raises_the_epoch_and_a_pin_does_not)
{
    struct arena arena = {0};
    Region__Descriptor *descriptor = descriptor_new((struct key_range){bound(2), bound(8)}, 4, &arena);
    descriptor->size->bytes = 100;
    Region__Split split = REGION__SPLIT__INIT;
    split.pins_start = true;
    const Region__Descriptor *pinned = descriptor_part(descriptor, &split, 0, &arena);
    ck_assert(pinned->is_start_pinned && pinned->range_epoch == 4 && !pinned->size->is_guess);

    ProtobufCBinaryData key;
    split = (Region__Split)REGION__SPLIT__INIT;
    split.child_start_keys = &key;
    split.child_ids = (uint64_t[]){7};
    split.n_child_start_keys = split.n_child_ids = 1;
    for (size_t i = 1; i < KEY_COUNT; i++) {
        key = bytes_of(bound(i));
        ck_assert(descriptor_can_split(pinned, &split) == (i > 2 && i < 8));
    }
    key = bytes_of(bound(5));
    const Region__Descriptor *left = descriptor_part(pinned, &split, 0, &arena);
    const Region__Descriptor *right = descriptor_part(pinned, &split, 1, &arena);
    ck_assert(left->is_start_pinned && !right->is_start_pinned);
    ck_assert(left->range_epoch == 5 && right->range_epoch == 5);
    ck_assert(right->size->bytes == 50 && right->size->is_guess);
    ck_assert_slice_eq(descriptor_range(left).end, descriptor_range(right).start);
    arena_fini(&arena);
}

void add_descriptor_cases(TCase *tests)
{
    tcase_add_test(tests, fences_only_rise_and_are_joined_and_clipped);
    tcase_add_test(tests, a_split_raises_the_epoch_and_a_pin_does_not);
}
