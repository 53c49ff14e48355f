/* Random requests, changes and faults under one seed; then healing, after which every key must take a write and all
 * replicas must hold just what was applied. cluster.h lists what is checked on the way. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/sim/raft/cases.h"
#include "tests/sim/raft/cluster.h"
#include "tests/sim/world/seeds.h"

#define DEFAULT_SEEDS 15
#define STORM_MS 20000
#define HEALING_MS 30000
#define GROUPS_MAX 6

struct storm {
    struct cluster *cluster;
    struct rng *rng;
    uint64_t fault_one_in;
    size_t splits;
    bool is_paused[NODES_MAX];
};

static uint64_t below(struct storm *storm, uint64_t bound)
{
    return rng_below(storm->rng, bound);
}

static struct test_node *any_node(struct storm *storm)
{
    return &storm->cluster->nodes[below(storm, storm->cluster->node_count)];
}

static void pause_node(struct storm *storm, struct test_node *node, bool paused)
{
    storm->is_paused[node->id - 1] = paused;
    if (sim_node_is_up(node->sim))
        sim_node_pause(node->sim, paused);
}

static void stop_node(struct storm *storm, struct test_node *node, enum sim_stop how)
{
    storm->is_paused[node->id - 1] = false;
    if (sim_node_is_up(node->sim) || how == SIM_POWER_CUT)
        sim_node_stop(node->sim, how);
}

static void revive(struct storm *storm, struct test_node *node)
{
    const struct error *halt = sim_node_halt_reason(node->sim);
    if (halt != NULL)
        PANIC("node %" PRIu64 " halted: %s", node->id, halt->message);
    pause_node(storm, node, false);
    sim_disk_stall(node->sim, false);
    if (!sim_node_is_up(node->sim))
        node_start(node);
}

static void heal(struct storm *storm)
{
    sim_net_heal(storm->cluster->world);
    for (size_t i = 0; i < storm->cluster->node_count; i++)
        revive(storm, &storm->cluster->nodes[i]);
}

static void disturb_network(struct storm *storm, struct sim_node *node)
{
    struct sim_node *other = any_node(storm)->sim;
    uint64_t choice = below(storm, 5);
    if (choice == 0 || other == node)
        sim_net_isolate(node);
    else if (choice == 1)
        sim_net_cut(node, other);
    else if (choice == 2)
        sim_net_cut_one_way(node, other);
    else if (choice == 3)
        sim_net_reset(node, other);
    else
        sim_net_slow_link(node, other, below(storm, 400000));
}

static void inject_fault(struct storm *storm)
{
    struct test_node *node = any_node(storm);
    uint64_t choice = below(storm, 100);
    if (choice < 15) {
        stop_node(storm, node, choice < 10 ? SIM_POWER_CUT : choice < 14 ? SIM_KILL : SIM_SHUT_DOWN);
    } else if (choice < 25) {
        stop_node(storm, node, SIM_POWER_CUT);
        revive(storm, node);
    } else if (choice < 27) {
        for (size_t i = 0; i < storm->cluster->node_count; i++)
            stop_node(storm, &storm->cluster->nodes[i], SIM_POWER_CUT);
        heal(storm);
    } else if (choice < 45) {
        disturb_network(storm, node->sim);
    } else if (choice < 50) {
        pause_node(storm, node, true);
    } else if (choice < 54) {
        sim_disk_stall(node->sim, true);
    } else if (choice < 60) {
        sim_disk_delay(node->sim, 100, 100 + below(storm, 60000));
    } else if (choice < 63) {
        sim_clock_drift(node->sim, (int64_t)below(storm, 80000) - 40000);
    } else if (choice < 80) {
        revive(storm, node);
    } else {
        heal(storm);
    }
}

/* Adds a standby, promotes one, or removes a member: whichever fits the chosen node. */
static void change_members(struct storm *storm, struct raft_group *group)
{
    struct group_members members = *raft_group_members(group);
    uint64_t node_id = any_node(storm)->id;
    struct group_member *member = (struct group_member *)group_members_on_node(&members, node_id);
    if (member == NULL)
        members.items[members.len++] = (struct group_member){storm->cluster->next_id++, node_id, false};
    else if (!member->is_voter && below(storm, 8) != 0)
        member->is_voter = true;
    else if (members.len > 3 || below(storm, 4) == 0)
        *member = members.items[--members.len];
    struct error err;
    if (raft_group_change_members(group, &members, &err) < 0)
        ASSERT(err.code == ERR_BAD_REQUEST || err.code == ERR_NOT_LEADER || err.code == ERR_STORE_BUSY);
}

static void make_request(struct storm *storm, struct shard *shard, uint8_t key)
{
    uint64_t choice = below(storm, 1000);
    struct error err;
    if (choice < 600) {
        shard_put(shard, key, below(storm, below(storm, 20) == 0 ? 4000 : 200));
    } else if (choice < 700) {
        shard_delete(shard, key);
    } else if (choice < 725) {
        change_members(storm, shard->group);
    } else if (choice < 735) {
        if (raft_group_transfer(shard->group, any_node(storm)->id, &err) < 0)
            ASSERT(err.code != ERR_NONE);
    } else if (choice < 740 && storm->splits + 1 < GROUPS_MAX) {
        storm->splits += shard_split(shard, key) == ERR_NONE;
    }
}

/* Every node is asked, so that a deposed leader has its chance to answer wrongly. */
static void use_key(struct storm *storm, uint8_t key)
{
    for (size_t i = 0; i < storm->cluster->node_count; i++) {
        struct shard *shard = storm->is_paused[i] ? NULL : node_shard(&storm->cluster->nodes[i], key);
        if (shard != NULL && raft_group_is_serving(shard->group)) {
            shard_try_read(shard, key);
            make_request(storm, shard, key);
        }
    }
}

static void rage(struct storm *storm)
{
    struct world *world = storm->cluster->world;
    uint64_t end_ms = world_now_ms(world) + STORM_MS, quiet_until_ms = 0;
    while (world_now_ms(world) < end_ms) {
        if (below(storm, storm->fault_one_in) == 0)
            inject_fault(storm);
        /* Long enough for groups to fall asleep. */
        if (below(storm, 1500) == 0)
            quiet_until_ms = world_now_ms(world) + 4000;
        if (world_now_ms(world) >= quiet_until_ms) {
            for (uint64_t burst = below(storm, 4); burst > 0; burst--)
                use_key(storm, (uint8_t)below(storm, KEY_COUNT));
            if (below(storm, 50) == 0)
                cluster_collect_replicas(storm->cluster);
        }
        world_run_for(world, below(storm, 4) == 0 ? below(storm, 80) : below(storm, 4));
    }
}

static uint64_t run_storm(uint64_t seed)
{
    struct rng shape = {seed};
    size_t log_bytes_max = (16 * KIB) << rng_below(&shape, 5);
    static const size_t founders[] = {1, 2, 3, 3, 3, 5};
    size_t voters = founders[rng_below(&shape, ARRAY_LEN(founders))];
    struct cluster *cluster = cluster_founded(seed, NODES_MAX, voters, log_bytes_max);
    struct storm storm = {cluster, world_rng(cluster->world), 10 << rng_below(&shape, 4)};
    rage(&storm);

    heal(&storm);
    for (size_t i = 0; i < cluster->node_count; i++)
        sim_disk_delay(cluster->nodes[i].sim, 100, 2000);
    world_run_for(cluster->world, 3000);
    cluster_await_agreement(cluster, HEALING_MS);
    for (uint8_t key = 0; key < KEY_COUNT; key += 3)
        cluster_write(cluster, key, 0);
    cluster_await_agreement(cluster, HEALING_MS);
    heal(&storm);

    uint64_t hash = world_hash(cluster->world);
    cluster_free(cluster);
    return hash;
}

static void run_seed(uint64_t seed)
{
    run_storm(seed);
}

START_TEST(random_faults_lose_nothing)
{
    for_each_seed(DEFAULT_SEEDS, run_seed);
}
END_TEST

START_TEST(a_seed_replays_exactly)
{
    uint64_t hash = run_storm(1);
    ck_assert_uint_eq(run_storm(1), hash);
}
END_TEST

void add_random_cases(TCase *tests)
{
    tcase_add_test(tests, random_faults_lose_nothing);
    if (getenv("SEED") == NULL)
        tcase_add_test(tests, a_seed_replays_exactly);
}
