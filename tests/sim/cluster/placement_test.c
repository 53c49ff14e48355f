/* Scenes of placement in the simulated cluster. Time is simulated, so the bounds on it hold on every machine. */
#include "kvnode/succession.h"
#include "tests/sim/cluster/scene.h"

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

START_TEST(a_late_heartbeat_leaves_no_stale_report)
{
    struct scene scene = scene_with_rows(1, 3, (struct placement_policy){0});
    world_run_for(scene.cluster->world, 30000); /* until no figure changes, and so nothing is reported */
    census_take(&scene.census, scene.cluster);
    Pd__RegionReport *report = scene.census.regions.items[0];
    report->lagging_store_ids = &report->region->replicas[0]->store_id;
    report->n_lagging_store_ids = 1;
    Pd__HeartbeatRequest late = PD__HEARTBEAT_REQUEST__INIT;
    late.store = store_status_of(scene.census.stores, report->region->leader_store_id)->store;
    late.serial = 1;
    late.regions = &report;
    late.n_regions = 1;
    MUST_SUCCEED(ask_pd(scene.cluster, RPC_PD_HEARTBEAT, &late, &scene.census.arena, &fatal) != NULL ? 0 : -1);
    census_await_rest(&scene.census, scene.cluster);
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

static const Pd__MembersResponse *list_members(struct scene *scene)
{
    Pd__MembersRequest request = PD__MEMBERS_REQUEST__INIT;
    struct error err;
    census_take(&scene->census, scene->cluster);
    const Pd__MembersResponse *response =
        ask_pd(scene->cluster, RPC_PD_GET_MEMBERS, &request, &scene->census.arena, &err);
    ck_assert(response != NULL && response->is_leader);
    return response;
}

static bool remove_member(struct scene *scene, uint64_t id)
{
    Pd__Member request = PD__MEMBER__INIT;
    request.id = id;
    struct error err;
    bool is_done = ask_pd(scene->cluster, RPC_PD_REMOVE_MEMBER, &request, &scene->census.arena, &err) != NULL;
    ck_assert_msg(is_done || strstr(err.message, "no majority") != NULL, "%s", err.message);
    return is_done;
}

/* Each loses its disk in turn, and all lose power at a different point of each change. */
START_TEST(every_member_of_pd_is_replaced)
{
    struct scene scene = scene_with_rows(3, 3, (struct placement_policy){0});
    struct cluster *cluster = scene.cluster;
    for (uint64_t id = 1; id <= 3; id++) {
        struct member *member = cluster_member(cluster, ROLE_PD, id - 1);
        sim_node_stop(member->node, SIM_POWER_CUT);
        sim_disk_wipe(member->node);
        world_run_for(cluster->world, 3000);
        ck_assert(id == 3 || !remove_member(&scene, 3));
        ck_assert(remove_member(&scene, id));
        member->join = buf_string(&cluster->pd_addresses);
        member_start(member);
        world_run_for(cluster->world, (uint64_t)_i * 150 + id * 40);
        for (size_t i = 0; i < 3; i++)
            sim_node_stop(cluster_member(cluster, ROLE_PD, i)->node, SIM_POWER_CUT);
        cluster_heal(cluster);
        world_run_for(cluster->world, 8000);

        const Pd__MembersResponse *listed = list_members(&scene);
        ck_assert_uint_eq(listed->n_members, 3);
        for (size_t i = 0; i < listed->n_members; i++)
            ck_assert(listed->members[i]->id > id && listed->members[i]->is_voter && listed->members[i]->is_caught_up);
        as_client(&scene, write_keys);
    }
    as_client(&scene, check_keys);
    scene_end(&scene);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_scatter_waits_for_no_heartbeat, 0, 2);
    tcase_add_loop_test(tests, a_planned_stop_costs_no_election_timeout, 0, 2);
    tcase_add_test(tests, a_planned_stop_ends_even_with_nobody_to_take_over);
    tcase_add_test(tests, stores_restart_while_pd_is_away);
    tcase_add_test(tests, a_late_heartbeat_leaves_no_stale_report);
    tcase_add_test(tests, a_lost_store_is_replaced_and_deletes_its_replicas_if_it_returns);
    tcase_add_test(tests, a_store_with_an_emptied_disk_takes_its_own_place);
    tcase_add_test(tests, leaders_leave_a_stalled_disk_and_stay_away);
    tcase_add_loop_test(tests, every_member_of_pd_is_replaced, 0, 5);
    add_reshape_cases(tests);
}
