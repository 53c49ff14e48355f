#include "common/rpc/message.h"
#include "pd/cluster/waits.h"
#include "pd/schedule/leaders.h"
#include "tests/unit/suite.h"

#define STORE_COUNT 3
#define NOW_MS 100000

static const struct key_range everything = {{0}};

static void add_stores(struct map *map)
{
    for (uint64_t id = 1; id <= STORE_COUNT; id++) {
        Meta__Store meta = META__STORE__INIT;
        meta.id = id;
        ck_assert(map_put_store(map, &meta));
        map_store(map, id)->heard_ms = NOW_MS;
    }
}

struct report {
    uint64_t id;
    struct key_range range;
    uint64_t epoch;
    uint64_t term;
    uint64_t leader;
    uint64_t lagging;
};

static void hear(struct map *map, struct report heard)
{
    struct arena arena = {0};
    Meta__Replica *replicas[STORE_COUNT];
    for (uint64_t i = 0; i < STORE_COUNT; i++)
        replicas[i] = map_describe_replica(&(struct map_replica){i + 1, i + 1, true}, &arena);
    Meta__Region meta = META__REGION__INIT;
    meta.id = heard.id;
    meta.start_key = bytes_of(heard.range.start);
    meta.end_key = bytes_of(heard.range.end);
    meta.range_epoch = heard.epoch;
    meta.term = heard.term;
    meta.replicas = replicas;
    meta.n_replicas = STORE_COUNT;
    Pd__RegionReport report = PD__REGION_REPORT__INIT;
    report.region = &meta;
    report.lagging_store_ids = &heard.lagging;
    report.n_lagging_store_ids = heard.lagging != 0;
    ck_assert(map_report_is_valid(&report));
    map_put_region(map, map_store(map, heard.leader), &report);
    arena_fini(&arena);
}

static struct key_range range(const char *start, const char *end)
{
    return (struct key_range){slice_of_string(start), slice_of_string(end)};
}

/* Region i covers the one-byte keys from i to i + 1. */
static void add_regions(struct map *map, uint8_t count, uint64_t lagging)
{
    for (uint8_t i = 1; i <= count; i++) {
        uint8_t end = i + 1;
        hear(map, (struct report){i, {HASH_KEY(i), HASH_KEY(end)}, 1, 1, 1, lagging});
    }
}

/* Plays the stores' part. Returns the number of moves. */
static size_t finish_moves(struct map *map)
{
    size_t count = map->moves.len;
    LIST_FOR_EACH (region, &map->moves, struct map_region, move_link) {
        struct key_range keys = {region->node.key, region->end_key};
        hear(map, (struct report){region->id, keys, 1, region->term + 1, region->next_leader->meta->id});
    }
    ck_assert_uint_eq(map->moves.len, 0);
    return count;
}

static unsigned leading_stores(const struct map *map, struct key_range keys)
{
    unsigned stores = 0;
    for (const struct map_region *region = map_first_in(map, keys); region != NULL; region = map_next_in(region, keys))
        stores |= BIT(region->leader->meta->id);
    return (unsigned)__builtin_popcount(stores);
}

START_TEST(late_reports_do_not_undo_a_split_or_an_election)
{
    struct map map = {0};
    add_stores(&map);
    hear(&map, (struct report){1, everything, 1, 5, 1});
    hear(&map, (struct report){2, range("m", ""), 2, 6, 2});
    ck_assert_ptr_null(map_first_in(&map, range("a", "b")));

    hear(&map, (struct report){1, everything, 1, 5, 1});
    ck_assert_ptr_null(map_first_in(&map, range("a", "b")));
    hear(&map, (struct report){1, range("", "m"), 2, 6, 3});
    hear(&map, (struct report){1, range("", "m"), 2, 5, 1});
    ck_assert_uint_eq(map_first_in(&map, range("a", ""))->leader->meta->id, 3);
    ck_assert_uint_eq(map_first_in(&map, range("m", ""))->id, 2);
    ck_assert_uint_eq(map_last_in(&map, range("", "m"))->id, 1);
    ck_assert_uint_eq(map_last_in(&map, everything)->id, 2);
    map_fini(&map);
}

START_TEST(balancing_evens_out_neighbours_and_then_rests)
{
    struct map map = {0};
    add_stores(&map);
    add_regions(&map, 30, 0);
    leaders_balance(&map, NOW_MS);
    ck_assert_uint_eq(finish_moves(&map), 20);
    for (size_t i = 0; i < STORE_COUNT; i++)
        ck_assert_uint_eq(map.stores[i]->led_regions.len, 10);
    for (uint8_t start = 1, end = 7; end <= 31; start++, end++)
        ck_assert_uint_eq(leading_stores(&map, (struct key_range){HASH_KEY(start), HASH_KEY(end)}), 3);
    leaders_balance(&map, NOW_MS);
    ck_assert_uint_eq(map.moves.len, 0);
    map_fini(&map);
}

START_TEST(balancing_passes_over_stores_that_are_not_ready)
{
    struct map map = {0};
    add_stores(&map);
    add_regions(&map, 6, 2);
    map_store(&map, 3)->up_since_ms = NOW_MS;
    leaders_balance(&map, NOW_MS);
    ck_assert_uint_eq(map.moves.len, 0);

    leaders_balance(&map, NOW_MS + STORE_WARM_UP_MS);
    ck_assert_uint_eq(map.moves.len, 3);
    leaders_balance(&map, NOW_MS + STORE_SILENCE_MS_MAX + 1);
    ck_assert_uint_eq(map.moves.len, 0);
    map_fini(&map);
}

START_TEST(a_scattered_range_stays_spread_while_the_rest_is_balanced)
{
    struct map map = {0};
    add_stores(&map);
    add_regions(&map, 12, 0);
    struct key_range table = range("\x04", "\x07");
    leaders_scatter(&map, table, NOW_MS);
    ck_assert_uint_eq(finish_moves(&map), 2);
    leaders_balance(&map, NOW_MS);
    ck_assert_uint_eq(finish_moves(&map), 6);
    ck_assert_uint_eq(leading_stores(&map, table), 3);
    map_fini(&map);
}

START_TEST(only_a_live_cycle_is_a_deadlock)
{
    struct waits waits = {0};
    ck_assert(waits_add(&waits, 1, 2, 0, 100));
    ck_assert(waits_add(&waits, 2, 3, 0, 100));
    ck_assert(waits_add(&waits, 2, 4, 0, 200));
    ck_assert(!waits_add(&waits, 3, 1, 0, 100));
    ck_assert(!waits_add(&waits, 4, 1, 0, 100));

    waits_remove(&waits, 2, 3);
    ck_assert(waits_add(&waits, 3, 1, 0, 100));
    ck_assert(waits_add(&waits, 4, 1, 100, 200));
    waits_sweep(&waits, 200);
    ck_assert_uint_eq(waits.by_waiter.len, 0);
    waits_fini(&waits);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, late_reports_do_not_undo_a_split_or_an_election);
    tcase_add_test(tests, balancing_evens_out_neighbours_and_then_rests);
    tcase_add_test(tests, balancing_passes_over_stores_that_are_not_ready);
    tcase_add_test(tests, a_scattered_range_stays_spread_while_the_rest_is_balanced);
    tcase_add_test(tests, only_a_live_cycle_is_a_deadlock);
}
