/* Random clients against random faults. See tests/sim/world/seeds.h for how to run more seeds, or one again. */
#include <stdio.h>
#include <stdlib.h>

#include "common/rpc/message.h"
#include "tests/sim/cluster/census.h"
#include "tests/sim/cluster/workload.h"
#include "tests/sim/world/seeds.h"

#define DEFAULT_SEEDS 2
#define FAULTY_MS 25000
#define REPLAY_EVERY 16
#define PRUNING_ONLY_LIFE_MS 600000 /* longer than a run */
#define DISK_BYTES ((uint64_t)64 << 30)
#define HALT_DELAY_MS 200   /* for a failed job to report */
#define DRIFT_PPM_MAX 45000 /* two clocks then differ by nearly the tenth that leases allow */

static uint64_t draw(struct cluster *cluster, uint64_t bound)
{
    return rng_below(world_rng(cluster->world), bound);
}

static struct sim_node *draw_node(struct cluster *cluster)
{
    return cluster->members[draw(cluster, cluster->member_count)].node;
}

/* ---- Faults ---- */

static void stop_one(struct cluster *cluster)
{
    struct sim_node *node = draw_node(cluster);
    const enum sim_stop ways[] = {SIM_SHUT_DOWN, SIM_KILL, SIM_POWER_CUT, SIM_POWER_CUT};
    enum sim_stop way = ways[draw(cluster, ARRAY_LEN(ways))];
    sim_node_stop(node, sim_node_is_up(node) ? way : SIM_POWER_CUT);
}

static void cut_power_briefly(struct cluster *cluster)
{
    bool is_everywhere = draw(cluster, 2);
    for (size_t i = 0; i < cluster->member_count; i++) {
        if (is_everywhere || draw(cluster, 3) == 0)
            sim_node_stop(cluster->members[i].node, SIM_POWER_CUT);
    }
    world_run_for(cluster->world, draw(cluster, 100));
    for (size_t i = 0; i < cluster->member_count; i++)
        member_start(&cluster->members[i]);
}

/* Long syncs leave much unsynced at the cut, so whatever was acknowledged too early is lost. */
static void cut_power_to_slow_disks(struct cluster *cluster)
{
    cluster_heal(cluster);
    world_run_for(cluster->world, 1500);
    for (size_t i = 0; i < cluster->member_count; i++)
        sim_disk_delay(cluster->members[i].node, 10000, 100000);
    world_run_for(cluster->world, 200 + draw(cluster, 500));
    for (size_t i = 0; i < cluster->member_count; i++) {
        struct member *member = &cluster->members[i];
        if (member->role != ROLE_SQL)
            sim_node_stop(member->node, SIM_POWER_CUT);
        sim_disk_delay(member->node, 100, 2000);
    }
    cluster_heal(cluster);
}

static void pause_one(struct cluster *cluster)
{
    struct sim_node *node = draw_node(cluster);
    if (sim_node_is_up(node))
        sim_node_pause(node, true);
}

static void isolate_one(struct cluster *cluster)
{
    sim_net_isolate(draw_node(cluster));
}

static void for_each_link(struct cluster *cluster, uint64_t sides, uint64_t one_in,
                          void (*act)(struct sim_node *from, struct sim_node *to))
{
    for (size_t from = 0; from < cluster->member_count; from++) {
        for (size_t to = 0; to < cluster->member_count; to++) {
            if ((sides >> from & 1) && !(sides >> to & 1) && draw(cluster, one_in) == 0)
                act(cluster->members[from].node, cluster->members[to].node);
        }
    }
}

/* Two sides, cut both ways or one way, wholly or leaving bridges. */
static void partition(struct cluster *cluster)
{
    uint64_t sides = draw(cluster, UINT32_MAX);
    uint64_t one_in = 1 + draw(cluster, 2);
    for_each_link(cluster, sides, one_in, draw(cluster, 2) ? sim_net_cut : sim_net_cut_one_way);
}

/* Clients can still reach it, so it goes on serving for as long as it believes that it leads. */
static void cut_from_peers(struct cluster *cluster)
{
    struct member *victim = &cluster->members[draw(cluster, cluster->member_count)];
    member_cut_from(victim, victim->role);
}

static struct member *draw_member(struct cluster *cluster, enum role role)
{
    return cluster_member(cluster, role, draw(cluster, cluster->shape.counts[role]));
}

/* A leader sleeps through the next election, and so does a sqlnode. They wake with only each other to talk to. */
static void oversleep(struct cluster *cluster)
{
    cluster_heal(cluster);
    struct member *server = draw_member(cluster, draw(cluster, 3) == 0 ? ROLE_PD : ROLE_KV);
    struct member *client = draw_member(cluster, ROLE_SQL);
    member_cut_from(server, server->role);
    sim_node_pause(server->node, true);
    sim_node_pause(client->node, true);
    world_run_for(cluster->world, 1500 + draw(cluster, 2000));
    sim_node_pause(client->node, false);
    world_run_for(cluster->world, draw(cluster, 200));
    sim_node_pause(server->node, false);
}

/* The new leaders get no timestamp, so they cannot tell what was read before them. */
static void fail_over_without_pd(struct cluster *cluster)
{
    cluster_heal(cluster);
    for (size_t i = 0; i < cluster->shape.counts[ROLE_KV]; i++)
        member_cut_from(cluster_member(cluster, ROLE_KV, i), ROLE_PD);
    struct member *victim = draw_member(cluster, ROLE_KV);
    sim_net_cut(victim->node, draw_member(cluster, ROLE_SQL)->node);
    world_run_for(cluster->world, draw(cluster, 300));
    sim_node_stop(victim->node, SIM_KILL);
    world_run_for(cluster->world, 2000);
}

static void reset_connections(struct cluster *cluster)
{
    for (size_t left = 1 + draw(cluster, 20); left > 0; left--) {
        for_each_link(cluster, draw(cluster, UINT32_MAX), 2, sim_net_reset);
        world_run_for(cluster->world, draw(cluster, 20));
    }
}

static void slow_link(struct cluster *cluster)
{
    struct sim_node *from = draw_node(cluster);
    struct sim_node *to = draw_node(cluster);
    if (from != to)
        sim_net_slow_link(from, to, draw(cluster, 1500000));
}

static void upset_clock(struct cluster *cluster)
{
    struct sim_node *node = draw_node(cluster);
    sim_clock_step(node, (int64_t)draw(cluster, 120000) - 60000);
    sim_clock_drift(node, (int64_t)draw(cluster, 2 * DRIFT_PPM_MAX) - DRIFT_PPM_MAX);
}

static void upset_disk(struct cluster *cluster)
{
    struct sim_node *node = draw_node(cluster);
    if (draw(cluster, 2))
        sim_disk_stall(node, true);
    else
        sim_disk_delay(node, 100, 1000 + draw(cluster, 50000));
}

/* A node may halt over either fault, and must then start again with nothing lost. */
static void break_disk_briefly(struct cluster *cluster)
{
    cluster_heal(cluster);
    struct sim_node *node = draw_member(cluster, draw(cluster, 3) == 0 ? ROLE_PD : ROLE_KV)->node;
    if (draw(cluster, 2))
        sim_disk_fail_syncs(node, true);
    else
        sim_disk_capacity(node, sim_disk_used_bytes(node));
    world_run_for(cluster->world, draw(cluster, 2000));
    sim_disk_fail_syncs(node, false);
    sim_disk_capacity(node, DISK_BYTES);
    world_run_for(cluster->world, HALT_DELAY_MS);
    if (sim_node_halt_reason(node) != NULL)
        MUST_SUCCEED(sim_node_start(node, &fatal));
}

/* Long enough for calls to give up, and for commits to end in doubt. */
static void lose_majority_for_long(struct cluster *cluster)
{
    if (draw(cluster, 3) > 0)
        return;
    for (size_t i = 1; i < cluster->shape.counts[ROLE_KV]; i++) {
        sim_net_isolate(cluster_member(cluster, ROLE_KV, i)->node);
        world_run_for(cluster->world, draw(cluster, 10));
    }
    world_run_for(cluster->world, 19000 + draw(cluster, 5000));
    cluster_heal(cluster);
    world_run_for(cluster->world, 3000);
}

static void stop_one_gently(struct cluster *cluster)
{
    struct member *member = &cluster->members[draw(cluster, cluster->member_count)];
    if (sim_node_is_up(member->node))
        member_stop_gently(member);
}

/* For long enough that its replicas are replaced, if there is a store to take them. */
static void lose_store(struct cluster *cluster)
{
    cluster_heal(cluster);
    sim_node_stop(cluster_member(cluster, ROLE_KV, draw(cluster, cluster->shape.counts[ROLE_KV]))->node, SIM_POWER_CUT);
    world_run_for(cluster->world, cluster->shape.policy.repair_after_s * 1000 + draw(cluster, 1000));
}

/* Once in a run, so the other stores have all that they ever acknowledged. Later faults hit the rebuilding. */
static void lose_disk(struct cluster *cluster)
{
    if (cluster->wiped != NULL)
        return;
    cluster_heal(cluster);
    cluster->wiped = draw_member(cluster, ROLE_KV);
    sim_node_stop(cluster->wiped->node, SIM_POWER_CUT);
    sim_disk_wipe(cluster->wiped->node);
    world_run_for(cluster->world, draw(cluster, 500));
    member_start(cluster->wiped);
}

static bool is_at_wiped_node(const struct cluster *cluster, const Pd__StoreStatus *status)
{
    return cluster->wiped != NULL && strcmp(status->store->address, cluster->wiped->address) == 0;
}

/* Until then a comparison would wait for the lost store in every region. */
static void await_rebuilding(struct cluster *cluster)
{
    struct census census = {0};
    uint64_t deadline_ms = world_now_ms(cluster->world) + CLUSTER_PATIENCE_MS;
    for (bool is_rebuilt = cluster->wiped == NULL; !is_rebuilt;) {
        EXPECT(world_now_ms(cluster->world) < deadline_ms, "the replicas of a lost disk are not rebuilt");
        world_run_for(cluster->world, 200);
        census_take(&census, cluster);
        is_rebuilt = true;
        for (size_t i = 0; i < census.stores->n_stores; i++) {
            const Pd__StoreStatus *status = census.stores->stores[i];
            is_rebuilt &= !is_at_wiped_node(cluster, status) || status->is_up || status->replica_count == 0;
        }
    }
    arena_fini(&census.arena);
}

/* pd may well refuse, or not answer. It takes a lost store for up a while longer, and would let its heir be drained. */
static void drain_or_resume(struct cluster *cluster)
{
    struct arena arena = {0};
    struct error err;
    Pd__Empty empty = PD__EMPTY__INIT;
    const Pd__StoresResponse *listed = ask_pd(cluster, RPC_PD_GET_STORES, &empty, &arena, &err);
    const Pd__StoreStatus *status = listed != NULL ? listed->stores[draw(cluster, listed->n_stores)] : NULL;
    if (status != NULL && !is_at_wiped_node(cluster, status)) {
        Pd__StoreRole role =
            status->role == PD__STORE_ROLE__SERVING ? PD__STORE_ROLE__DRAINING : PD__STORE_ROLE__SERVING;
        EXPECT(ask_for_role(cluster, status->store->id, role, &err) == 0 || err.code == ERR_BAD_REQUEST ||
                   err.code == ERR_PD_TIMEOUT,
               "a drain failed: %s", err.message);
    }
    arena_fini(&arena);
}

static void (*const faults[])(struct cluster *cluster) = {
    stop_one,
    stop_one,
    cut_power_briefly,
    pause_one,
    isolate_one,
    partition,
    cut_from_peers,
    reset_connections,
    slow_link,
    upset_clock,
    upset_disk,
    oversleep,
    fail_over_without_pd,
    break_disk_briefly,
    lose_majority_for_long,
    stop_one_gently,
    lose_store,
    drain_or_resume,
    cut_power_to_slow_disks,
    lose_disk,
};

/* Each run leaves some kinds out, so that the others go deeper. */
static void inject_faults(struct cluster *cluster)
{
    uint64_t enabled = draw(cluster, UINT32_MAX);
    enabled |= draw(cluster, UINT32_MAX);
    uint64_t end_ms = world_now_ms(cluster->world) + FAULTY_MS;
    while (world_now_ms(cluster->world) < end_ms) {
        size_t kind = draw(cluster, ARRAY_LEN(faults));
        if (enabled >> kind & 1)
            faults[kind](cluster);
        world_run_for(cluster->world, draw(cluster, draw(cluster, 2) ? 300 : 2500));
        if (draw(cluster, 2) == 0) {
            cluster_heal(cluster);
            world_run_for(cluster->world, draw(cluster, 1500));
        }
    }
    cluster_heal(cluster);
}

/* ---- The healed cluster ---- */

/* Every lock that is left must give way, pessimistic ones too. */
static void lock_everything(void *argument)
{
    struct arena arena = {0};
    struct slice keys[KEY_COUNT];
    struct txn_locked results[KEY_COUNT];
    for (size_t i = 0; i < KEY_COUNT; i++)
        keys[i] = workload_key(i, &arena);
    struct txn *txn;
    MUST_SUCCEED(txn_begin(argument, &(struct txn_options){.lock_wait_ms = 10000}, &txn, &fatal));
    MUST_SUCCEED(txn_lock(txn, keys, KEY_COUNT, TXN_WAIT, &arena, results, &fatal));
    txn_rollback(txn);
    arena_fini(&arena);
}

static void check_regions_tile(void *argument)
{
    struct kv_client *client = argument;
    struct arena arena = {0};
    struct error err;
    Pd__RegionsRequest request = PD__REGIONS_REQUEST__INIT;
    request.limit = 1024;
    const Pd__RegionsResponse *map = pd_call(kv_client_pd(client), RPC_PD_GET_REGIONS, &request,
                                             io_now_ms(kv_client_io(client)) + CLUSTER_PATIENCE_MS, &arena, &err);
    EXPECT(map != NULL, "no region map: %s", err.message);
    struct slice next = SLICE_NONE;
    for (size_t i = 0; i < map->n_regions; i++) {
        const Meta__Region *region = map->regions[i]->region;
        EXPECT(slice_equal(slice_of_bytes(region->start_key), next) && (i == 0 || next.len > 0),
               "region %lu does not start at '%.*s'", region->id, SLICE_PRINTF(next));
        next = slice_of_bytes(region->end_key);
    }
    EXPECT(map->n_regions > 0 && next.len == 0, "the regions end at '%.*s'", SLICE_PRINTF(next));
    arena_fini(&arena);
}

/* Returns the hash of its events, or 0 if none is needed. */
static uint64_t run_once(uint64_t seed, bool needs_hash)
{
    struct rng shaping = {seed};
    struct cluster_shape shape = {.counts = {rng_below(&shaping, 2) ? 3 : 1, 3, 2}};
    shape.counts[ROLE_KV] += rng_below(&shaping, 2) == 0 ? 1 + rng_below(&shaping, 2) : 0;
    shape.policy.repair_after_s = 3;
    shape.policy.merge_after_s = rng_below(&shaping, 3);
    shape.log_bytes_max = rng_below(&shaping, 2) ? 80 * KIB : 0;
    shape.region_bytes = rng_below(&shaping, 4) == 0 ? 64 * KIB : 0;
    shape.life_ms = seed % 2 == 1 ? GARBAGE_LIFE_MS_MIN : seed % 4 == 2 ? PRUNING_ONLY_LIFE_MS : 0;
    struct cluster *cluster = cluster_new(seed, shape);
    if (!needs_hash)
        world_stop_hashing(cluster->world);
    struct workload workload = {.cluster = cluster};
    workload.key_count = draw(cluster, 3) == 0 ? 6 : KEY_COUNT;
    workload.pause_ms_max = 10 + draw(cluster, 100);
    workload_start(&workload);
    inject_faults(cluster);
    await_rebuilding(cluster);
    EXPECT(cluster_compare_replicas(cluster).of[REPLICAS_DAMAGED] == 0, "replicas differ under load");
    workload_finish(&workload);

    member_run(&cluster->observer, lock_everything, cluster->observer.client);
    world_run_for(cluster->world, 5000);
    struct census census = {0};
    census_await_rest(&census, cluster);
    arena_fini(&census.arena);
    member_run(&cluster->observer, check_regions_tile, cluster->observer.client);
    struct verdict_counts verdicts = cluster_compare_replicas(cluster);
    EXPECT(verdicts.of[REPLICAS_DAMAGED] + verdicts.of[REPLICAS_UNANSWERED] == 0, "replicas differ or do not answer");
    workload_read_back(&workload);
    history_check(&workload.history);

    /* Other replicas take over, and must hold the same. */
    sim_node_stop(cluster_region_leader(cluster, SLICE_LITERAL("k01"))->node, SIM_POWER_CUT);
    workload_read_back(&workload);
    history_check(&workload.history);
    size_t round_count = cluster->round_count;
    workload_end_archiving(&workload);
    if (shape.life_ms == GARBAGE_LIFE_MS_MIN)
        workload_await_collection(&workload);

    size_t outcome_counts[OUTCOME_ACKNOWLEDGED + 1] = {0};
    for (size_t i = 0; i < workload.history.txns.len; i++)
        outcome_counts[workload.history.txns.items[i]->outcome]++;
    printf("seed %lu: %zu acknowledged, %zu failed, %zu unknown; %zu reads; %zu collections\n", seed,
           outcome_counts[OUTCOME_ACKNOWLEDGED], outcome_counts[OUTCOME_FAILED], outcome_counts[OUTCOME_UNKNOWN],
           workload.history.reads.len, round_count);
    uint64_t hash = needs_hash ? world_hash(cluster->world) : 0;
    cluster_free(cluster);
    arena_fini(&workload.history.arena);
    return hash;
}

static void run_seed(uint64_t seed)
{
    bool is_replayed = seed % REPLAY_EVERY == 2;
    uint64_t hash = run_once(seed, is_replayed);
    EXPECT(!is_replayed || run_once(seed, true) == hash, "the seed does not replay");
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for_each_seed(DEFAULT_SEEDS, run_seed);
    return EXIT_SUCCESS;
}
