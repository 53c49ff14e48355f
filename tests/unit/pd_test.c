#include "common/rpc/message.h"
#include "pd/cluster/map.h"
#include "pd/cluster/waits.h"
#include "tests/unit/pd/schedule_cases.h"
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
};

static void hear(struct map *map, struct report heard)
{
    struct arena arena = {0};
    Meta__Replica *replicas[STORE_COUNT];
    for (uint64_t i = 0; i < STORE_COUNT; i++)
        replicas[i] = map_describe_replica(&(struct map_replica){i + 1, map_store(map, i + 1), true}, &arena);
    Meta__Region meta = META__REGION__INIT;
    meta.id = heard.id;
    meta.start_key = bytes_of(heard.range.start);
    meta.end_key = bytes_of(heard.range.end);
    meta.range_epoch = heard.epoch;
    meta.members_epoch = heard.epoch;
    meta.term = heard.term;
    meta.replicas = replicas;
    meta.n_replicas = STORE_COUNT;
    Pd__RegionReport report = PD__REGION_REPORT__INIT;
    report.region = &meta;
    ck_assert(map_report_is_valid(&report));
    map_put_region(map, map_store(map, heard.leader), &report, NOW_MS);
    arena_fini(&arena);
}

static struct key_range range(const char *start, const char *end)
{
    return (struct key_range){slice_of_string(start), slice_of_string(end)};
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

static bool has_dropped(const struct map *map, uint64_t region_id, uint64_t replica_id, uint64_t epoch)
{
    Pd__HeldReplica held = PD__HELD_REPLICA__INIT;
    held.region_id = region_id;
    held.replica_id = replica_id;
    held.members_epoch = held.range_epoch = epoch;
    held.start_key = bytes_of(slice_of_string(region_id == 2 ? "m" : "c"));
    return map_has_dropped(map, &held);
}

START_TEST(a_replica_is_dropped_only_on_later_news)
{
    struct map map = {0};
    add_stores(&map);
    hear(&map, (struct report){1, range("", "m"), 4, 5, 1});
    ck_assert(has_dropped(&map, 1, 9, 3));
    ck_assert(!has_dropped(&map, 1, 2, 3));
    ck_assert(!has_dropped(&map, 1, 9, 4)); /* it is being added */
    ck_assert(!has_dropped(&map, 2, 9, 3)); /* its region has yet to report */
    ck_assert(has_dropped(&map, 3, 9, 3));  /* its region was absorbed */
    ck_assert(!has_dropped(&map, 3, 9, 5)); /* its region has just split off */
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
    tcase_add_test(tests, a_replica_is_dropped_only_on_later_news);
    add_schedule_cases(tests);
    tcase_add_test(tests, only_a_live_cycle_is_a_deadlock);
}
