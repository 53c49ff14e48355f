#include "tests/sim/cluster/cluster.h"

#include <stdio.h>

#include "common/base/mem.h"
#include "common/codec/mutation.h"
#include "common/node/tso.h"
#include "common/rpc/message.h"
#include "kvnode/kvnode.h"
#include "pd/pd.h"
#include "sqlnode/txn/resolve.h"

#define REPLICAS_MAX 3
#define SETTLE_MS 1000

/* ---- The three programs ---- */

static int start_pd(void *owner, struct io *io, struct error *err)
{
    struct member *member = owner;
    struct pd_settings settings = {
        .data = "/data",
        .listen = member->address,
        .advertise = "",
        .members = member->join != NULL ? "" : buf_string(&member->cluster->pd_addresses),
        .join = member->join,
        .replicas = MIN(member->cluster->shape.counts[ROLE_KV], REPLICAS_MAX),
        .policy = member->cluster->shape.policy,
    };
    return pd_start(io, &settings, &member->pd, err);
}

static void stop_pd(void *owner)
{
    pd_stop(((struct member *)owner)->pd);
}

static int start_kvnode(void *owner, struct io *io, struct error *err)
{
    struct member *member = owner;
    struct kvnode_settings settings = {
        .data = "/data",
        .listen = member->address,
        .advertise = "",
        .pd = buf_string(&member->cluster->pd_addresses),
        .host = "",
        .zone = "",
        .shares = {.cache_bytes = 256 * KIB, .buffer_bytes = 96 * KIB},
        .log_bytes_max = member->cluster->shape.log_bytes_max,
        .region_bytes = member->cluster->shape.region_bytes,
    };
    return kvnode_start(io, &settings, &member->kvnode, err);
}

static void stop_kvnode(void *owner)
{
    kvnode_stop(((struct member *)owner)->kvnode);
}

static void announce_sqlnode(struct member *member, bool is_up)
{
    struct cluster *cluster = member->cluster;
    if (cluster->sqlnode_changed != NULL && member != &cluster->observer)
        cluster->sqlnode_changed(member, is_up, cluster->owner);
}

static int start_sqlnode(void *owner, struct io *io, struct error *err)
{
    struct member *member = owner;
    member->io = io;
    member->rpc = rpc_new(io, 0);
    member->pd_client = pd_client_new(io, member->rpc, buf_string(&member->cluster->pd_addresses));
    member->client = kv_client_new(io, member->rpc, member->pd_client);
    member->ids = autoid_cache_new();
    member_start_collector(member);
    announce_sqlnode(member, true);
    return 0;
}

static void stop_sqlnode(void *owner)
{
    struct member *member = owner;
    rpc_close(member->rpc);
    io_drain(member->io);
    announce_sqlnode(member, false);
    io_drain(member->io);
    autoid_cache_free(member->ids);
    kv_client_free(member->client);
    pd_client_free(member->pd_client);
    rpc_free(member->rpc);
}

static const struct {
    const char *prefix;
    struct sim_program program;
} roles[ROLE_COUNT] = {
    [ROLE_PD] = {"pd", {start_pd, stop_pd}},
    [ROLE_KV] = {"kv", {start_kvnode, stop_kvnode}},
    [ROLE_SQL] = {"sql", {start_sqlnode, stop_sqlnode}},
};

/* ---- Life ---- */

static void member_init(struct member *member, struct cluster *cluster, enum role role, unsigned char number)
{
    *member = (struct member){.cluster = cluster, .role = role};
    snprintf(member->name, sizeof(member->name), "%s%u", roles[role].prefix, number);
    snprintf(member->address, sizeof(member->address), "%s%u:1", roles[role].prefix, number);
    member->node = world_add_node(cluster->world, member->name, &roles[role].program, member);
    if (role == ROLE_PD)
        buf_printf(&cluster->pd_addresses, "%s%s", number > 1 ? "," : "", member->address);
}

static void expect_not_halted(const struct member *member)
{
    const struct error *reason = sim_node_halt_reason(member->node);
    EXPECT(reason == NULL, "%s halted: %s", member->name, reason->message);
}

void member_start(struct member *member)
{
    expect_not_halted(member);
    if (!sim_node_is_up(member->node))
        MUST_SUCCEED(sim_node_start(member->node, &fatal));
}

void member_cut_from(struct member *member, enum role role)
{
    for (size_t i = 0; i < member->cluster->shape.counts[role]; i++) {
        struct member *other = cluster_member(member->cluster, role, i);
        if (other != member)
            sim_net_cut(member->node, other->node);
    }
}

void cluster_heal(struct cluster *cluster)
{
    sim_net_heal(cluster->world);
    for (size_t i = 0; i < cluster->member_count; i++) {
        struct member *member = &cluster->members[i];
        sim_disk_stall(member->node, false);
        member_start(member);
        sim_node_pause(member->node, false);
    }
}

struct cluster *cluster_new(uint64_t seed, struct cluster_shape shape)
{
    struct cluster *cluster = MEM_NEW(struct cluster);
    cluster->world = world_new(seed);
    cluster->shape = shape;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        ASSERT(cluster->member_count + shape.counts[role] <= CLUSTER_NODES_MAX);
        for (size_t i = 0; i < shape.counts[role]; i++)
            member_init(&cluster->members[cluster->member_count++], cluster, role, i + 1);
    }
    member_init(&cluster->observer, cluster, ROLE_SQL, 0);
    cluster_heal(cluster);
    member_start(&cluster->observer);
    cluster_region_leader(cluster, SLICE_LITERAL("a"));
    world_run_for(cluster->world, SETTLE_MS);
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->member_count; i++)
        expect_not_halted(&cluster->members[i]);
    world_free(cluster->world);
    buf_fini(&cluster->pd_addresses);
    free(cluster);
}

struct member *cluster_member(struct cluster *cluster, enum role role, size_t index)
{
    ASSERT(index < cluster->shape.counts[role]);
    for (enum role earlier = 0; earlier < role; earlier++)
        index += cluster->shape.counts[earlier];
    return &cluster->members[index];
}

void member_run(struct member *member, void (*body)(void *argument), void *argument)
{
    EXPECT(world_run_fiber(member->node, body, argument, 10 * CLUSTER_PATIENCE_MS), "a fiber of %s hangs",
           member->name);
}

/* ---- The observer's errands ---- */

struct errand {
    struct dispatch dispatch;
    struct cluster *cluster;
    uint64_t read_ts;
    uint64_t give_up_ms;
    struct arena *arena;
    struct stored_version version;
    const char *leader_address;
};

/* Resolving a lock has a client's patience, which a fault may outlast. */
static int await_lock_patiently(const struct errand *errand, struct batch *batch, Kv__Refusal *refusal,
                                struct error *err)
{
    int result = await_locks(batch, refusal, (struct lock_waiter){CLUSTER_PATIENCE_MS}, err);
    bool is_outage = result < 0 && (err->code == ERR_UNAVAILABLE || err->code == ERR_PD_TIMEOUT);
    return is_outage && io_now_ms(kv_client_io(errand->dispatch.client)) < errand->give_up_ms ? BATCH_AGAIN : result;
}

static int send_version_read(struct batch *batch, struct error *err)
{
    struct errand *errand = CONTAINER_OF(batch->dispatch, struct errand, dispatch);
    Kv__GetRequest request = KV__GET_REQUEST__INIT;
    request.read_ts = errand->read_ts;
    request.header = &batch->header;
    request.keys = batch_keys(batch, &request.n_keys);
    struct rpc_peer *peer = route_peer(&batch->dispatch->client->routes, batch->route->leader_store_id);
    struct batch_answer answer;
    int result = batch_call(batch, &(struct batch_request){RPC_KV_GET, &request, 0, errand->arena}, &answer, err);
    if (result != 0)
        return result;
    if (answer.refusal != NULL)
        return await_lock_patiently(errand, batch, answer.refusal, err);
    struct reader values = reader_of(slice_of_bytes(((Kv__GetResponse *)answer.response)->values));
    errand->version.value = versioned_value_decode(&values, &errand->version.commit_ts);
    errand->leader_address = rpc_peer_address(peer);
    return values.failed ? batch_fail_malformed(batch, err) : 0;
}

static struct errand version_read(struct kv_client *client, const struct slice *key, uint64_t read_ts)
{
    return (struct errand){
        .dispatch = {client, key, 1, .send = send_version_read, .schema_version = UINT64_MAX,
                     .patience_ms = CLUSTER_PATIENCE_MS},
        .read_ts = read_ts,
        .give_up_ms = io_now_ms(kv_client_io(client)) + CLUSTER_PATIENCE_MS,
    };
}

static void run_dispatch(void *argument)
{
    MUST_SUCCEED(dispatch_run(argument, &fatal));
}

struct stored_version read_stored_version(struct kv_client *client, struct slice key, uint64_t read_ts,
                                          struct arena *arena)
{
    struct errand errand = version_read(client, &key, read_ts);
    errand.arena = arena;
    run_dispatch(&errand.dispatch);
    return errand.version;
}

static struct member *member_at(struct cluster *cluster, const char *address)
{
    for (size_t i = 0; i < cluster->member_count; i++) {
        if (strcmp(cluster->members[i].address, address) == 0)
            return &cluster->members[i];
    }
    PANIC("no member is at %s", address);
}

struct member *cluster_region_leader(struct cluster *cluster, struct slice key)
{
    /* The next key up is in the same region, and no test locks it. */
    struct arena arena = {0};
    struct slice neighbour = slice_of(arena_copy(&arena, key).data, key.len + 1);
    struct errand errand = version_read(cluster->observer.client, &neighbour, TS_LATEST);
    member_run(&cluster->observer, run_dispatch, &errand.dispatch);
    arena_fini(&arena);
    return member_at(cluster, errand.leader_address);
}

static void find_pd_leader(void *argument)
{
    struct errand *errand = argument;
    struct member *observer = &errand->cluster->observer;
    struct arena arena = {0};
    for (size_t i = 0; errand->leader_address == NULL; i++) {
        const char *address =
            cluster_member(errand->cluster, ROLE_PD, i % errand->cluster->shape.counts[ROLE_PD])->address;
        Pd__MembersRequest request = PD__MEMBERS_REQUEST__INIT;
        struct error ignored;
        const Pd__MembersResponse *response = rpc_call(rpc_peer(observer->rpc, address), RPC_PD_GET_MEMBERS, &request,
                                                       io_now_ms(observer->io) + 100, &arena, &ignored);
        if (response != NULL && response->is_leader)
            errand->leader_address = address;
        else
            MUST_SUCCEED(fiber_sleep(observer->io, 10, &fatal));
    }
    arena_fini(&arena);
}

struct member *cluster_pd_leader(struct cluster *cluster)
{
    struct errand errand = {.cluster = cluster};
    member_run(&cluster->observer, find_pd_leader, &errand);
    return member_at(cluster, errand.leader_address);
}

static void split_and_scatter(void *argument)
{
    const struct dispatch *keys = argument;
    size_t made_count;
    double done_ratio;
    MUST_SUCCEED(kv_split(keys->client, keys->keys, keys->key_count, true, &made_count, &fatal));
    EXPECT(made_count == keys->key_count, "%zu keys made %zu regions", keys->key_count, made_count);
    MUST_SUCCEED(kv_scatter(keys->client, (struct key_range){0}, CLUSTER_PATIENCE_MS, &done_ratio, &fatal));
    EXPECT(done_ratio == 1, "the leaders were not spread");
}

void cluster_split(struct cluster *cluster, const struct slice *keys, size_t count)
{
    member_run(&cluster->observer, split_and_scatter, &(struct dispatch){cluster->observer.client, keys, count});
    world_run_for(cluster->world, SETTLE_MS);
}

struct comparing {
    struct member *observer;
    struct verdict_counts counts;
};

static void count_verdict(void *counts, const struct comparison *comparison)
{
    ((struct verdict_counts *)counts)->of[comparison->verdict]++;
}

static void compare(void *argument)
{
    struct comparing *comparing = argument;
    struct member *observer = comparing->observer;
    MUST_SUCCEED(
        compare_replicas(observer->io, observer->rpc, observer->pd_client, count_verdict, &comparing->counts, &fatal));
}

struct verdict_counts cluster_compare_replicas(struct cluster *cluster)
{
    struct comparing comparing = {&cluster->observer};
    member_run(&cluster->observer, compare, &comparing);
    return comparing.counts;
}

int publish_schema(struct kv_client *client, uint64_t schema_version, struct error *err)
{
    Pd__PublishSchemaRequest request = PD__PUBLISH_SCHEMA_REQUEST__INIT;
    request.schema_version = schema_version;
    struct arena arena = {0};
    bool is_done = pd_call(kv_client_pd(client), RPC_PD_PUBLISH_SCHEMA, &request,
                           io_now_ms(kv_client_io(client)) + DISPATCH_PATIENCE_MS, &arena, err) != NULL;
    arena_fini(&arena);
    return is_done ? 0 : -1;
}
