#include "tests/unit/pd/schedule_cases.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/pd/model.h"

static const struct placement_policy policy = {.repair_after_s = 30};

static struct model *settled(size_t store_count, size_t region_count)
{
    struct model *model = model_new(store_count, region_count);
    model_start_pd(model, policy);
    model_settle(model);
    return model;
}

static uint64_t copy_count(const struct model *model)
{
    return model->order_counts[PD__ORDER__KIND__ADD_STANDBY];
}

static size_t count_leading_stores(const struct model *model, size_t first_region, size_t last_region)
{
    unsigned stores = 0;
    for (size_t id = first_region; id <= last_region; id++)
        stores |= BIT(model->regions[id].leader);
    return (size_t)__builtin_popcount(stores);
}

static void assert_even(const struct model *model, uint64_t first_store, int64_t percent)
{
    int64_t regions = (int64_t)model->region_count, stores = (int64_t)(model->store_count - first_store + 1);
    for (uint64_t id = first_store; id <= model->store_count; id++) {
        const struct store_tally *tally = model_tally(model, id);
        ck_assert_int_le(llabs(tally->replicas * stores - regions * MODEL_REPLICAS),
                         regions * MODEL_REPLICAS * percent / 100);
        ck_assert_int_le(llabs(tally->leaders * stores - regions), regions * percent / 100);
        ck_assert_int_eq(tally->copies + tally->arrivals, 0);
    }
}

START_TEST(leaders_even_out_among_neighbours)
{
    struct model *model = settled(3, 30);
    ck_assert_uint_eq(model->order_counts[PD__ORDER__KIND__TRANSFER_LEADER], 20);
    assert_even(model, 1, 0);
    for (size_t first = 1; first + 5 <= 30; first++)
        ck_assert_uint_eq(count_leading_stores(model, first, first + 5), 3);
    model_free(model);
}

START_TEST(a_stalled_store_gives_up_its_leaders_and_gets_them_back_once_warm)
{
    struct model *model = settled(3, 30);
    model->stores[1].shuns_leaders = true;
    model_run(model, 1000);
    ck_assert_int_eq(model_tally(model, 1)->leaders, 0);
    model->stores[1].shuns_leaders = false;
    model_run(model, STORE_WARM_UP_MS);
    ck_assert_int_eq(model_tally(model, 1)->leaders, 0);
    model_settle(model);
    assert_even(model, 1, 0);
    model_free(model);
}

START_TEST(new_stores_fill_up_through_failovers_with_few_copies)
{
    struct model *model = model_new(5, 100);
    for (uint64_t reign_ms = 3000; reign_ms < 5000; reign_ms += SCHEDULE_TICK_MS) {
        model_start_pd(model, policy);
        model_run(model, reign_ms);
    }
    model_settle(model);
    assert_even(model, 1, 10);
    ck_assert_uint_le(copy_count(model), 130); /* 120 are needed */
    model_free(model);
}

START_TEST(a_lost_store_is_replaced_only_after_the_wait)
{
    struct model *model = settled(5, 100);
    uint64_t copies_before = copy_count(model);
    model->stores[1].is_down = true;
    model_run(model, 29000);
    ck_assert_uint_eq(copy_count(model), copies_before);
    model_settle(model);
    ck_assert_int_eq(model_tally(model, 1)->replicas, 0);
    assert_even(model, 2, 10);
    model_free(model);
}

START_TEST(a_standby_on_a_store_that_dies_is_removed)
{
    struct model *model = model_new(4, 20);
    model_start_pd(model, (struct placement_policy){0});
    while (copy_count(model) == 0)
        model_run(model, SCHEDULE_TICK_MS);
    model->stores[4].is_down = true;
    model_settle(model);
    ck_assert_int_eq(model_tally(model, 4)->replicas, 0);
    model_free(model);
}

static size_t in_pairs(uint64_t store_id)
{
    return (store_id + 1) / 2;
}

/* Stores 1 and 2 share the label, and at first every region. */
START_TEST(replicas_part_by_host_and_by_zone)
{
    struct model *model = model_new(6, 60);
    *(_i == 0 ? &model->host_of : &model->zone_of) = in_pairs;
    model_start_pd(model, policy);
    model_settle(model);
    for (size_t id = 1; id <= model->region_count; id++) {
        const uint64_t *stores = model->regions[id].store_ids;
        ck_assert_uint_eq(BIT(in_pairs(stores[0])) | BIT(in_pairs(stores[1])) | BIT(in_pairs(stores[2])), 14);
    }
    assert_even(model, 1, 10);
    model_free(model);
}

START_TEST(a_full_disk_sheds_and_a_tight_one_takes_nothing)
{
    struct model *model = model_new(5, 20);
    model->stores[1].available_bytes = 50 * MIB;
    model->stores[5].available_bytes = 150 * MIB;
    model_start_pd(model, policy);
    model_settle(model);
    ck_assert_int_eq(model_tally(model, 1)->replicas + model_tally(model, 5)->replicas, 0);
    model_free(model);
}

START_TEST(copies_keep_to_the_rate)
{
    struct model *model = model_new(4, 100);
    model_start_pd(model, (struct placement_policy){.move_bytes_per_s = 5 * MIB});
    model_run(model, STORE_WARM_UP_MS + 20000);
    ck_assert_uint_ge(copy_count(model), 9);
    ck_assert_uint_le(copy_count(model), 11);
    model_free(model);
}

START_TEST(a_scattered_range_spreads_and_stays_spread)
{
    struct model *model = model_new(6, 30);
    for (size_t id = 7; id <= 12; id++)
        model->regions[id].bytes = 0;
    model_start_pd(model, policy);
    model_run(model, SCHEDULE_TICK_MS);
    schedule_scatter(&model->schedule, model_range(model, 7, 12), model->now_ms);
    model_settle(model);
    ck_assert_uint_eq(count_leading_stores(model, 7, 12), 6);
    size_t counts[7] = {0};
    for (size_t id = 7; id <= 12; id++) {
        for (size_t i = 0; i < MODEL_REPLICAS; i++)
            ck_assert_uint_le(++counts[model->regions[id].store_ids[i]], 4);
    }
    model_free(model);
}

START_TEST(hot_leaders_part_and_balancing_leaves_them_apart)
{
    struct model *model = settled(3, 30);
    size_t hot_count = 0;
    for (size_t id = 1; hot_count < 6; id++) {
        model->regions[id].requests = model->regions[id].leader == 1 ? 1000 : 0;
        hot_count += model->regions[id].leader == 1;
    }
    model_run(model, 5000);
    model_settle(model);
    for (uint64_t id = 1; id <= 3; id++)
        ck_assert_int_eq(model_tally(model, id)->load, 2000);
    assert_even(model, 1, 10);
    model_free(model);
}

START_TEST(only_a_busy_store_among_idle_ones_splits_by_load)
{
    struct model *model = model_new(3, 3);
    model->regions[1].requests = 50000;
    model_start_pd(model, (struct placement_policy){.busy_percent = 60});
    const uint64_t *split_count = &model->order_counts[PD__ORDER__KIND__SPLIT_BY_LOAD];
    model_run(model, 30000);
    ck_assert_uint_eq(*split_count, 0);
    model->stores[1].is_busy = model->stores[2].is_busy = model->stores[3].is_busy = true;
    model_run(model, 30000);
    ck_assert_uint_eq(*split_count, 0);
    model->stores[model->regions[1].leader % 3 + 1].is_busy = false;
    model_run(model, 5000);
    ck_assert_uint_gt(*split_count, 0);
    model_free(model);
}

/* Store 1 follows all six written regions, which other stores lead evenly. */
START_TEST(a_busy_follower_gives_writes_to_idle_stores)
{
    struct model *model = model_new(7, 700);
    for (size_t id = 1; id <= model->region_count; id++) {
        struct model_region *region = &model->regions[id];
        for (size_t i = 0; i < MODEL_REPLICAS; i++)
            region->store_ids[i] = id <= 6 ? (i == 2 ? 1 : 2 + (id + i) % 6) : 1 + (id + i) % 7;
        region->leader = region->store_ids[0];
        region->written_keys = id <= 6 ? 2000 : 0;
    }
    model_start_pd(model, (struct placement_policy){.busy_percent = 60});
    model_settle(model);
    int64_t unrelieved = model_tally(model, 1)->write_load;
    ck_assert_int_eq(unrelieved, 6000);

    for (size_t id = 1; id <= model->store_count; id++)
        model->stores[id].is_busy = true;
    model_settle(model);
    ck_assert_int_eq(model_tally(model, 1)->write_load, unrelieved);

    for (size_t id = 2; id <= model->store_count; id++)
        model->stores[id].is_busy = false;
    model_settle(model);
    for (uint64_t id = 1; id <= model->store_count; id++) {
        ck_assert_int_le(model_tally(model, id)->write_load, 3000);
        ck_assert_int_le(model_tally(model, id)->load, 1000);
    }
    model_free(model);
}

static void assert_refused(struct model *model, uint64_t store_id, Pd__StoreRole role, const char *reason)
{
    struct error err;
    ck_assert_int_eq(schedule_set_role(&model->schedule, store_id, role, model->now_ms, &err), -1);
    ck_assert_msg(strstr(err.message, reason) != NULL, "%s", err.message);
}

START_TEST(a_store_is_drained_and_removed_only_where_that_is_safe)
{
    struct model *model = settled(4, 20);
    struct error err;
    assert_refused(model, 9, PD__STORE_ROLE__DRAINING, "no store 9");
    assert_refused(model, 1, PD__STORE_ROLE__REMOVED, "not been drained");
    model->stores[2].is_down = true;
    model_run(model, 3000);
    assert_refused(model, 1, PD__STORE_ROLE__DRAINING, "2 hosts are up");
    model->stores[1].is_down = true;
    model_run(model, 3000);
    assert_refused(model, 1, PD__STORE_ROLE__DRAINING, "lost its quorum");

    model->stores[1].is_down = model->stores[2].is_down = false;
    model_run(model, 3000);
    ck_assert_int_eq(schedule_set_role(&model->schedule, 1, PD__STORE_ROLE__DRAINING, model->now_ms, &err), 0);
    assert_refused(model, 1, PD__STORE_ROLE__REMOVED, "not been drained");
    model_settle(model);
    ck_assert_int_eq(schedule_set_role(&model->schedule, 1, PD__STORE_ROLE__REMOVED, model->now_ms, &err), 0);
    assert_refused(model, 1, PD__STORE_ROLE__SERVING, "has been removed");
    model_free(model);
}

START_TEST(a_region_that_falls_idle_under_a_new_leader_grows_cold)
{
    struct model *model = model_new(3, 1);
    model->regions[1].requests = 1000;
    model_start_pd(model, policy);
    model_run(model, 1000);
    model->regions[1].requests = 0;
    model->regions[1].is_due = true;
    model_run(model, 1000);
    ck_assert_int_eq(map_region(&model->map, 1)->load, 1000);
    model_run(model, 5000);
    ck_assert_int_eq(map_region(&model->map, 1)->load, 0);
    ck_assert_int_eq(model_tally(model, 1)->load, 0);
    model_free(model);
}

/* STORES=200 runs it at the size that pd is meant for. */
START_TEST(a_large_cluster_converges)
{
    const char *wanted = getenv("STORES");
    size_t store_count = wanted != NULL ? strtoul(wanted, NULL, 10) : 20;
    struct model *model = model_new_unsettled(store_count, store_count * (wanted != NULL ? 1000 : 50));
    model_start_pd(model, policy);
    uint64_t taken_ms = model_settle(model);
    ck_assert_int_eq(model_tally(model, 1)->replicas, 0);
    assert_even(model, 2, 7);
    if (wanted != NULL)
        printf("%zu regions settled in %lu s, with %lu copies\n", model->region_count, taken_ms / 1000,
               copy_count(model));
    model_free(model);
}

void add_schedule_cases(TCase *tests)
{
    tcase_add_test(tests, leaders_even_out_among_neighbours);
    tcase_add_test(tests, a_stalled_store_gives_up_its_leaders_and_gets_them_back_once_warm);
    tcase_add_test(tests, new_stores_fill_up_through_failovers_with_few_copies);
    tcase_add_test(tests, a_lost_store_is_replaced_only_after_the_wait);
    tcase_add_test(tests, a_standby_on_a_store_that_dies_is_removed);
    tcase_add_loop_test(tests, replicas_part_by_host_and_by_zone, 0, 2);
    tcase_add_test(tests, a_full_disk_sheds_and_a_tight_one_takes_nothing);
    tcase_add_test(tests, copies_keep_to_the_rate);
    tcase_add_test(tests, a_scattered_range_spreads_and_stays_spread);
    tcase_add_test(tests, hot_leaders_part_and_balancing_leaves_them_apart);
    tcase_add_test(tests, only_a_busy_store_among_idle_ones_splits_by_load);
    tcase_add_test(tests, a_busy_follower_gives_writes_to_idle_stores);
    tcase_add_test(tests, a_store_is_drained_and_removed_only_where_that_is_safe);
    tcase_add_test(tests, a_region_that_falls_idle_under_a_new_leader_grows_cold);
    tcase_add_test(tests, a_large_cluster_converges);
}
