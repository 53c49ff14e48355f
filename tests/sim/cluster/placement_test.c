/* Scenes of placement in the simulated cluster. Time is simulated, so the bounds on it hold on every machine. */
#include "common/node/tso.h"
#include "tests/sim/cluster/census.h"
#include "tests/unit/suite.h"

static const struct slice keys[] = {SLICE_LITERAL("b"), SLICE_LITERAL("c"), SLICE_LITERAL("d"),
                                    SLICE_LITERAL("e"), SLICE_LITERAL("f"), SLICE_LITERAL("g"),
                                    SLICE_LITERAL("h"), SLICE_LITERAL("i"), SLICE_LITERAL("j")};

struct scene {
    struct cluster *cluster;
    struct census census;
    uint64_t lap_start_ms;
};

static struct scene scene_new(size_t pd_count, size_t kv_count, struct placement_policy policy)
{
    return (struct scene){cluster_new(1, (struct cluster_shape){{pd_count, kv_count, 1}, .policy = policy})};
}

static void scene_end(struct scene *scene)
{
    arena_fini(&scene->census.arena);
    cluster_free(scene->cluster);
}

static uint64_t lap_ms(struct scene *scene)
{
    uint64_t start_ms = scene->lap_start_ms;
    scene->lap_start_ms = world_now_ms(scene->cluster->world);
    return scene->lap_start_ms - start_ms;
}

static struct member *kvnode(struct scene *scene, size_t index)
{
    return cluster_member(scene->cluster, ROLE_KV, index);
}

static void as_client(struct scene *scene, void (*body)(void *client))
{
    member_run(&scene->cluster->observer, body, scene->cluster->observer.client);
}

static void split_and_scatter(void *client)
{
    size_t made_count;
    double done_ratio;
    MUST_SUCCEED(kv_split(client, keys, ARRAY_LEN(keys), true, &made_count, &fatal));
    MUST_SUCCEED(kv_scatter(client, (struct key_range){0}, CLUSTER_PATIENCE_MS, &done_ratio, &fatal));
}

static void write_keys(void *client)
{
    struct txn *txn;
    MUST_SUCCEED(txn_begin(client, &(struct txn_options){0}, &txn, &fatal));
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        MUST_SUCCEED(txn_put(txn, keys[i], keys[i], &fatal));
    MUST_SUCCEED(txn_commit(txn, &fatal));
}

/* It needs no pd. */
static void check_keys(void *client)
{
    struct arena arena = {0};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        ck_assert(slice_equal(read_stored_version(client, keys[i], TS_LATEST, &arena).value, keys[i]));
    arena_fini(&arena);
}

static struct scene scene_with_rows(size_t pd_count, size_t kv_count, struct placement_policy policy)
{
    struct scene scene = scene_new(pd_count, kv_count, policy);
    as_client(&scene, split_and_scatter);
    as_client(&scene, write_keys);
    census_await_rest(&scene.census, scene.cluster);
    return scene;
}

START_TEST(a_scatter_waits_for_no_heartbeat)
{
    size_t store_count = _i == 0 ? 3 : 5;
    struct scene scene = scene_new(1, store_count, (struct placement_policy){0});
    lap_ms(&scene);
    as_client(&scene, split_and_scatter);
    ck_assert_uint_lt(lap_ms(&scene), store_count == 3 ? 100 : 2000);
    census_await_rest(&scene.census, scene.cluster);
    for (size_t i = 0; i < store_count; i++) {
        const Pd__StoreStatus *status = census_store(&scene.census, kvnode(&scene, i));
        ck_assert_uint_ge(status->leader_count, 10 / store_count);
        ck_assert_uint_ge(status->replica_count, 30 / store_count - 1);
    }
    scene_end(&scene);
}

START_TEST(a_planned_stop_costs_no_election_timeout)
{
    struct scene scene = scene_with_rows(3, 3, (struct placement_policy){0});
    struct member *member = _i == 0 ? kvnode(&scene, 0) : cluster_pd_leader(scene.cluster);
    lap_ms(&scene);
    member_stop_gently(member);
    as_client(&scene, write_keys);
    ck_assert_uint_lt(lap_ms(&scene), 300);
    scene_end(&scene);
}

START_TEST(a_planned_stop_ends_even_with_nobody_to_take_over)
{
    struct scene scene = scene_with_rows(1, 3, (struct placement_policy){0});
    sim_net_isolate(kvnode(&scene, 0)->node);
    lap_ms(&scene);
    member_stop_gently(kvnode(&scene, 0));
    ck_assert_uint_le(lap_ms(&scene), 2100);
    scene_end(&scene);
}

START_TEST(stores_restart_while_pd_is_away)
{
    struct scene scene = scene_with_rows(1, 3, (struct placement_policy){0});
    sim_node_stop(cluster_member(scene.cluster, ROLE_PD, 0)->node, SIM_KILL);
    for (size_t i = 0; i < 3; i++) {
        sim_node_stop(kvnode(&scene, i)->node, SIM_POWER_CUT);
        member_start(kvnode(&scene, i));
    }
    as_client(&scene, check_keys);
    scene_end(&scene);
}

START_TEST(a_lost_store_is_replaced_and_deletes_its_replicas_if_it_returns)
{
    struct scene scene = scene_with_rows(3, 4, (struct placement_policy){.repair_after_s = 5});
    sim_node_stop(kvnode(&scene, 0)->node, SIM_POWER_CUT);
    world_run_for(scene.cluster->world, 4000);
    do
        census_take(&scene.census, scene.cluster);
    while (!census_store(&scene.census, kvnode(&scene, 0))->is_lost || scene.census.moves->n_moves == 0);
    sim_node_stop(cluster_pd_leader(scene.cluster)->node, SIM_KILL);
    census_await_rest(&scene.census, scene.cluster);
    ck_assert_uint_eq(census_store(&scene.census, kvnode(&scene, 0))->replica_count, 0);

    member_start(kvnode(&scene, 0));
    census_await_rest(&scene.census, scene.cluster);
    ck_assert_uint_gt(census_store(&scene.census, kvnode(&scene, 0))->replica_count, 0);
    sim_node_stop(kvnode(&scene, 1)->node, SIM_POWER_CUT);
    as_client(&scene, check_keys);
    scene_end(&scene);
}

START_TEST(a_store_with_an_emptied_disk_takes_its_own_place)
{
    struct scene scene = scene_with_rows(1, 3, (struct placement_policy){.repair_after_s = 5});
    for (size_t i = 0; i < 3; i++) {
        sim_node_stop(kvnode(&scene, i)->node, SIM_POWER_CUT);
        sim_disk_wipe(kvnode(&scene, i)->node);
        member_start(kvnode(&scene, i));
        census_await_rest(&scene.census, scene.cluster);
    }
    as_client(&scene, check_keys);
    scene_end(&scene);
}

START_TEST(leaders_leave_a_stalled_disk_and_stay_away)
{
    struct scene scene = scene_with_rows(1, 3, (struct placement_policy){0});
    sim_disk_stall(kvnode(&scene, 0)->node, true);
    as_client(&scene, write_keys);
    for (int i = 0; i < 4; i++) {
        world_run_for(scene.cluster->world, 4000);
        census_take(&scene.census, scene.cluster);
        ck_assert_uint_eq(census_store(&scene.census, kvnode(&scene, 0))->leader_count, 0);
        ck_assert_uint_eq(scene.census.moves->n_moves, 0);
    }
    sim_disk_stall(kvnode(&scene, 0)->node, false);
    scene_end(&scene);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_scatter_waits_for_no_heartbeat, 0, 2);
    tcase_add_loop_test(tests, a_planned_stop_costs_no_election_timeout, 0, 2);
    tcase_add_test(tests, a_planned_stop_ends_even_with_nobody_to_take_over);
    tcase_add_test(tests, stores_restart_while_pd_is_away);
    tcase_add_test(tests, a_lost_store_is_replaced_and_deletes_its_replicas_if_it_returns);
    tcase_add_test(tests, a_store_with_an_emptied_disk_takes_its_own_place);
    tcase_add_test(tests, leaders_leave_a_stalled_disk_and_stay_away);
}
