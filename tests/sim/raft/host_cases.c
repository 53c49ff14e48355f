/* Whole hosts in set scenes. Times are the simulator's, so they measure the protocol and not the machine. */
#include "common/io/file.h"
#include "common/raft/checkpoint_file.h"
#include "tests/sim/raft/cases.h"
#include "tests/sim/raft/cluster.h"

#define SMALL_LOG (64 * KIB)
#define AGREEMENT_MS 10000

static void fill_log(struct cluster *cluster, uint8_t key, size_t bytes)
{
    for (size_t written = 0; written < bytes; written += 2 * KIB)
        cluster_write(cluster, key, 2 * KIB);
}

static void finish(struct cluster *cluster)
{
    cluster_await_agreement(cluster, AGREEMENT_MS);
    cluster_free(cluster);
}

static void restart_all(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->node_count; i++)
        sim_node_stop(cluster->nodes[i].sim, SIM_POWER_CUT);
    for (size_t i = 0; i < cluster->node_count; i++)
        node_start(&cluster->nodes[i]);
}

static void change_members(struct cluster *cluster, struct group_members members, enum error_code expected)
{
    struct error err = {ERR_NONE};
    int result = raft_group_change_members(cluster_await_leader(cluster, 0, 100)->group, &members, &err);
    ck_assert_int_eq(result < 0 ? err.code : ERR_NONE, expected);
    world_run_for(cluster->world, 500);
}

START_TEST(a_standby_gets_no_data_until_its_joining_has_committed)
{
    struct cluster *cluster = cluster_founded(1, 4, 3, 0);
    cluster_write(cluster, 0, 0);
    struct test_node *leader = cluster_await_leader(cluster, 0, 100)->node;
    for (size_t i = 0; i < 3; i++) {
        if (&cluster->nodes[i] != leader)
            sim_net_isolate(cluster->nodes[i].sim);
    }
    change_members(cluster, members_of(4, 3), ERR_NONE);
    ck_assert(node_shard(&cluster->nodes[3], 0) == NULL);
    sim_net_heal(cluster->world);
    world_run_for(cluster->world, 1000);
    ck_assert(node_shard(&cluster->nodes[3], 0) != NULL);
    finish(cluster);
}
END_TEST

START_TEST(founders_that_start_apart_elect_at_once)
{
    struct cluster *cluster = cluster_new(1, 3, 0);
    struct group_members members = members_of(3, 3);
    for (size_t i = 0; i < 3; i++) {
        struct test_node *node = &cluster->nodes[(i + (size_t)_i) % 3];
        world_run_for(cluster->world, 300);
        node_start(node);
        node_found(node, &members);
    }
    ck_assert_uint_eq(cluster_await_leader(cluster, 0, 80)->node->id, 1);
    cluster_write(cluster, 0, 0);
    finish(cluster);
}
END_TEST

START_TEST(groups_of_one_and_two_survive_a_power_cut)
{
    struct cluster *cluster = cluster_founded(1, (size_t)_i, (size_t)_i, 0);
    cluster_split(cluster, 32);
    cluster_write(cluster, 1, 0);
    cluster_write(cluster, 40, 0);
    restart_all(cluster);
    cluster_await_leader(cluster, 40, _i == 1 ? 10 : 1300);
    finish(cluster);
}
END_TEST

START_TEST(a_child_is_led_at_once_and_reopened_without_its_parents_leader)
{
    struct cluster *cluster = cluster_founded(1, 3, 3, 0);
    for (uint8_t key = 8; key < KEY_COUNT; key += 8) {
        cluster_split(cluster, key);
        ck_assert_uint_eq(cluster_await_leader(cluster, key, 20)->node->id, 1);
        cluster_write(cluster, key, 0);
    }
    world_run_for(cluster->world, 20);
    restart_all(cluster);
    for (size_t i = 0; i < 3; i++)
        ck_assert_uint_eq(cluster->nodes[i].opens, 8);
    finish(cluster);
}
END_TEST

/* Odd seeds let the groups fall asleep first. */
START_TEST(failover_takes_little_more_than_the_election_timeout)
{
    struct cluster *cluster = cluster_founded((uint64_t)_i, 3, 3, 0);
    for (uint8_t key = 8; key < KEY_COUNT; key += 8)
        cluster_split(cluster, key);
    world_run_for(cluster->world, _i % 2 == 1 ? 3000 : 100);
    sim_node_stop(cluster->nodes[0].sim, _i % 4 < 2 ? SIM_KILL : SIM_POWER_CUT);
    uint64_t stop_ms = world_now_ms(cluster->world);
    size_t led_by_2 = 0;
    for (uint8_t key = 0; key < KEY_COUNT; key += 8)
        led_by_2 += cluster_await_leader(cluster, key, 2000)->node->id == 2;
    ck_assert_uint_le(world_now_ms(cluster->world) - stop_ms, 1150);
    ck_assert(led_by_2 > 0 && led_by_2 < 8);

    /* The node's return starts no election. */
    world_run_for(cluster->world, 3000);
    uint64_t term = raft_group_term(node_shard(&cluster->nodes[1], 0)->group);
    node_start(&cluster->nodes[0]);
    world_run_for(cluster->world, 3000);
    ck_assert_uint_eq(raft_group_term(node_shard(&cluster->nodes[0], 0)->group), term);
    finish(cluster);
}
END_TEST

struct lease_wait {
    struct raft_group *group;
    enum error_code outcome;
};

static void wait_for_lease(void *argument)
{
    struct lease_wait *wait = argument;
    struct error err;
    uint64_t deadline_ms = io_now_ms(wait->group->host->io) + 50;
    wait->outcome = raft_group_await_lease(wait->group, deadline_ms, &err) < 0 ? err.code : ERR_NONE;
}

static enum error_code await_lease(struct test_node *node, uint64_t limit_ms)
{
    struct lease_wait wait = {node_shard(node, 0)->group};
    ck_assert(world_run_fiber(node->sim, wait_for_lease, &wait, limit_ms));
    return wait.outcome;
}

START_TEST(idle_groups_sleep_and_busy_ones_keep_their_lease)
{
    struct cluster *cluster = cluster_founded(1, 3, 3, 0);
    cluster_split(cluster, 32);
    struct raft_group *busy = cluster_await_leader(cluster, 32, 100)->group;
    for (int i = 0; i < 100; i++) {
        world_run_for(cluster->world, 50);
        ck_assert(raft_group_has_lease(busy));
    }
    for (size_t i = 0; i < 3; i++)
        ck_assert_uint_eq(cluster->nodes[i].host->awake.len, 1);
    ck_assert_int_eq(await_lease(&cluster->nodes[0], 5), ERR_NONE);
    ck_assert_int_eq(await_lease(&cluster->nodes[1], 5), ERR_NOT_LEADER);

    /* A dead follower does not keep them awake. */
    sim_node_stop(cluster->nodes[2].sim, SIM_KILL);
    cluster_write(cluster, 0, 0);
    world_run_for(cluster->world, 4000);
    ck_assert_uint_eq(cluster->nodes[0].host->awake.len + cluster->nodes[1].host->awake.len, 0);

    sim_net_isolate(cluster->nodes[0].sim);
    ck_assert_int_eq(await_lease(&cluster->nodes[0], 100), ERR_NOT_LEADER);
    sim_net_heal(cluster->world);
    node_start(&cluster->nodes[2]);
    finish(cluster);
}
END_TEST

static bool is_installing(void *node)
{
    return ((struct test_node *)node)->host->replacements.len > 0;
}

START_TEST(a_node_that_missed_splits_and_the_log_catches_up_by_snapshots)
{
    struct cluster *cluster = cluster_founded(1, 3, 3, SMALL_LOG);
    struct test_node *absent = &cluster->nodes[2];
    for (uint8_t key = 0; key < KEY_COUNT; key++)
        cluster_write(cluster, key, KIB);
    sim_node_stop(absent->sim, SIM_POWER_CUT);
    for (uint8_t key = 16; key < KEY_COUNT; key += 16) {
        cluster_split(cluster, key);
        ck_assert_int_eq(shard_delete(cluster_await_leader(cluster, key, 100), key), ERR_NONE);
    }
    /* The other groups are idle meanwhile. */
    fill_log(cluster, 1, 8 * SMALL_LOG);
    ck_assert_uint_le(wal_bytes(cluster->nodes[0].host->wal), SMALL_LOG + SMALL_LOG / 4);

    /* Each run cuts the power at a later step of the first install. */
    node_start(absent);
    ck_assert(world_run_until(cluster->world, is_installing, absent, AGREEMENT_MS));
    world_run_for(cluster->world, (uint64_t)_i);
    sim_node_stop(absent->sim, SIM_POWER_CUT);
    node_start(absent);
    cluster_await_agreement(cluster, AGREEMENT_MS);
    ck_assert_uint_gt(node_shard(absent, 0)->group->log.base_index, KEY_COUNT + FOUNDING_INDEX);

    struct arena arena = {0};
    struct folder_names names = {0};
    struct error err;
    world_run_for(cluster->world, 500);
    ck_assert_int_eq(folder_list(absent->io, RAFT_FOLDER, &arena, &names, &err), 0);
    ck_assert_str_eq(names.items[names.len - 1], "checkpoint"); /* a staged snapshot would sort after it */
    arena_fini(&arena);
    finish(cluster);
}
END_TEST

START_TEST(a_group_with_no_majority_does_not_pin_the_log)
{
    struct cluster *cluster = cluster_founded(1, 2, 2, SMALL_LOG);
    struct test_node *leader = &cluster->nodes[0];
    cluster_split(cluster, 32);
    change_members(cluster, members_of(1, 1), ERR_NONE);
    sim_node_stop(cluster->nodes[1].sim, SIM_KILL);
    ck_assert_int_eq(shard_put(node_shard(leader, 40), 40, 100), ERR_NONE);
    world_run_for(cluster->world, 2000);
    fill_log(cluster, 1, 8 * SMALL_LOG);
    ck_assert_uint_le(wal_bytes(leader->host->wal), SMALL_LOG + SMALL_LOG / 4);

    restart_all(cluster);
    cluster_await_agreement(cluster, AGREEMENT_MS);
    ck_assert_uint_ne(cluster->keys[40].write_id, 0);
    cluster_free(cluster);
}
END_TEST

START_TEST(a_follower_is_fed_from_the_log_file_and_large_entries_pass)
{
    struct cluster *cluster = cluster_founded(1, 3, 3, 0);
    struct test_node *absent = &cluster->nodes[2];
    sim_node_stop(absent->sim, SIM_KILL);
    for (uint8_t key = 0; key < 5; key++)
        cluster_write(cluster, key, key == 2 ? 16 * MIB : 100);
    ck_assert_int_eq(shard_put(cluster_leader(cluster, 0), 0, GROUP_ENTRY_BYTES_MAX), ERR_ENTRY_TOO_LARGE);
    node_start(absent);
    cluster_await_agreement(cluster, AGREEMENT_MS);
    ck_assert_uint_eq(absent->opens, 1);
    cluster_free(cluster);
}
END_TEST

START_TEST(proposals_are_refused_while_too_many_wait)
{
    struct cluster *cluster = cluster_founded(1, 3, 3, 0);
    struct shard *leader = cluster_leader(cluster, 0);
    sim_net_isolate(leader->node->sim);
    enum error_code refusal = ERR_NONE;
    for (int i = 0; i < 10000 && refusal == ERR_NONE; i++)
        refusal = shard_put(leader, 0, 0);
    ck_assert_int_eq(refusal, ERR_STORE_BUSY);
    world_run_for(cluster->world, 1500);
    ck_assert(cluster->pending == 0 && cluster->acknowledged == 0);
    sim_net_heal(cluster->world);
    finish(cluster);
}
END_TEST

START_TEST(a_follower_on_a_stalled_disk_stops_taking_entries)
{
    struct cluster *cluster = cluster_founded(1, 3, 3, 0);
    struct test_node *slow = &cluster->nodes[2];
    sim_disk_stall(slow->sim, true);
    for (int i = 0; i < 24; i++) {
        cluster_write(cluster, 0, MIB);
        world_run_for(cluster->world, 50);
    }
    ck_assert_uint_le(wal_unsynced_bytes(slow->host->wal), 6 * MIB);
    sim_disk_stall(slow->sim, false);
    finish(cluster);
}
END_TEST

START_TEST(a_replica_moves_in_three_steps)
{
    struct cluster *cluster = cluster_founded(1, 4, 3, 0);
    cluster_write(cluster, 7, 0);
    change_members(cluster, members_of(4, 4), ERR_BAD_REQUEST);
    change_members(cluster, members_of(3, 2), ERR_BAD_REQUEST);
    change_members(cluster, members_of(1, 1), ERR_BAD_REQUEST);
    sim_node_stop(cluster->nodes[3].sim, SIM_KILL);
    change_members(cluster, members_of(4, 3), ERR_NONE);
    change_members(cluster, members_of(4, 4), ERR_STORE_BUSY);
    node_start(&cluster->nodes[3]);
    cluster_await_agreement(cluster, AGREEMENT_MS);
    change_members(cluster, members_of(4, 4), ERR_NONE);

    struct group_members moved = members_of(4, 4);
    moved.items[0] = moved.items[--moved.len];
    change_members(cluster, moved, ERR_BAD_REQUEST);
    struct error err;
    ck_assert_int_eq(raft_group_transfer(cluster_leader(cluster, 0)->group, 4, &err), 0);
    ck_assert_uint_eq(cluster_await_leader(cluster, 0, 20)->node->id, 4);
    change_members(cluster, moved, ERR_NONE);
    ck_assert_uint_eq(raft_group_members(cluster_leader(cluster, 0)->group)->version, 4);
    finish(cluster);
}
END_TEST

START_TEST(a_leader_whose_successor_died_serves_again)
{
    struct cluster *cluster = cluster_founded(1, 3, 3, 0);
    struct error err;
    sim_node_stop(cluster->nodes[1].sim, SIM_KILL);
    ck_assert_int_eq(raft_group_transfer(cluster_leader(cluster, 0)->group, 2, &err), 0);
    ck_assert_ptr_null(cluster_leader(cluster, 0));
    ck_assert_uint_eq(cluster_await_leader(cluster, 0, 600)->node->id, 1);
    finish(cluster);
}
END_TEST

START_TEST(a_leader_on_a_stalled_disk_hands_over)
{
    struct cluster *cluster = cluster_founded(1, 3, 3, 0);
    sim_disk_stall(cluster->nodes[0].sim, true);
    cluster_write(cluster, 0, 0);
    world_run_for(cluster->world, 2200);
    ck_assert_uint_ne(cluster_await_leader(cluster, 0, 0)->node->id, 1);
    cluster_write(cluster, 1, 0);
    sim_disk_stall(cluster->nodes[0].sim, false);
    finish(cluster);
}
END_TEST

/* The parent is the last in every list, and all the other snapshots are refused until it has had its own. */
START_TEST(refused_snapshots_do_not_crowd_out_the_one_that_is_needed)
{
    struct cluster *cluster = cluster_founded(1, 3, 3, SMALL_LOG);
    sim_node_stop(cluster->nodes[2].sim, SIM_KILL);
    for (uint8_t key = KEY_COUNT - 1; key > 0; key--)
        cluster_split(cluster, key);
    fill_log(cluster, 1, 2 * SMALL_LOG);
    struct raft_group *parent = cluster_leader(cluster, 0)->group;
    list_remove(&parent->awake_link);
    list_append(&parent->host->awake, &parent->awake_link);
    node_start(&cluster->nodes[2]);
    cluster_await_agreement(cluster, 3000);
    cluster_free(cluster);
}
END_TEST

START_TEST(a_failed_sync_halts_and_acknowledges_nothing)
{
    struct cluster *cluster = cluster_founded(1, 1, 1, 0);
    sim_disk_fail_syncs(cluster->nodes[0].sim, true);
    ck_assert_int_eq(shard_put(cluster_leader(cluster, 0), 0, 0), ERR_NONE);
    world_run_for(cluster->world, 100);
    ck_assert_int_eq(sim_node_halt_reason(cluster->nodes[0].sim)->code, ERR_IO);
    ck_assert_uint_eq(cluster->acknowledged, 0);
    cluster_free(cluster);
}
END_TEST

static void expect_refusal(struct test_node *node, enum error_code expected)
{
    struct error err;
    ck_assert_int_eq(sim_node_start(node->sim, &err), -1);
    ck_assert_int_eq(err.code, expected);
}

START_TEST(a_folder_that_does_not_add_up_is_refused)
{
    struct cluster *cluster = cluster_founded(1, 1, 1, SMALL_LOG);
    struct test_node *node = &cluster->nodes[0];
    fill_log(cluster, 0, 2 * SMALL_LOG);
    world_run_for(cluster->world, 100);
    sim_node_stop(node->sim, SIM_SHUT_DOWN);

    const struct {
        uint64_t offset;
        enum error_code refusal;
    } damage[] = {{0, ERR_CORRUPT}, {4, ERR_UNKNOWN_FORMAT}, {20, ERR_CORRUPT}};
    for (size_t i = 0; i < ARRAY_LEN(damage); i++) {
        ck_assert(sim_disk_corrupt(node->sim, RAFT_FOLDER "/checkpoint", damage[i].offset));
        expect_refusal(node, damage[i].refusal);
        ck_assert(sim_disk_corrupt(node->sim, RAFT_FOLDER "/checkpoint", damage[i].offset));
    }
    node->id++;
    expect_refusal(node, ERR_WRONG_CLUSTER);
    node->id--;

    node_start(node);
    struct buf batch = {0};
    struct error err;
    store_batch_delete(&batch, CHECKPOINT_STORE_KEY);
    ck_assert_int_eq(store_write(node->store, buf_slice(&batch), &err), 0);
    ck_assert_int_eq(store_flush(node->store, &err), 0);
    buf_fini(&batch);
    sim_node_stop(node->sim, SIM_KILL);
    expect_refusal(node, ERR_CORRUPT);
    cluster_free(cluster);
}
END_TEST

void add_host_cases(TCase *tests)
{
    tcase_add_test(tests, a_standby_gets_no_data_until_its_joining_has_committed);
    tcase_add_loop_test(tests, founders_that_start_apart_elect_at_once, 0, 3);
    tcase_add_loop_test(tests, groups_of_one_and_two_survive_a_power_cut, 1, 3);
    tcase_add_test(tests, a_child_is_led_at_once_and_reopened_without_its_parents_leader);
    tcase_add_loop_test(tests, failover_takes_little_more_than_the_election_timeout, 0, 4);
    tcase_add_test(tests, idle_groups_sleep_and_busy_ones_keep_their_lease);
    tcase_add_loop_test(tests, a_node_that_missed_splits_and_the_log_catches_up_by_snapshots, 0, 12);
    tcase_add_test(tests, a_group_with_no_majority_does_not_pin_the_log);
    tcase_add_test(tests, a_follower_is_fed_from_the_log_file_and_large_entries_pass);
    tcase_add_test(tests, proposals_are_refused_while_too_many_wait);
    tcase_add_test(tests, a_follower_on_a_stalled_disk_stops_taking_entries);
    tcase_add_test(tests, a_replica_moves_in_three_steps);
    tcase_add_test(tests, a_leader_whose_successor_died_serves_again);
    tcase_add_test(tests, a_leader_on_a_stalled_disk_hands_over);
    tcase_add_test(tests, refused_snapshots_do_not_crowd_out_the_one_that_is_needed);
    tcase_add_test(tests, a_failed_sync_halts_and_acknowledges_nothing);
    tcase_add_test(tests, a_folder_that_does_not_add_up_is_refused);
}
