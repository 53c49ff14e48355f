#include "tests/sim/cluster/census.h"

#include "kvnode/kvnode.h"
#include "pd/pd.h"

#define ASK_TIMEOUT_MS 5000
#define LOOK_INTERVAL_MS 200
#define REST_MS 3000

struct question {
    struct member *observer;
    enum rpc_method method;
    const void *request;
    struct arena *arena;
    struct error *err;
    void *answer;
};

static void ask(void *argument)
{
    struct question *question = argument;
    question->answer = pd_call(question->observer->pd_client, question->method, question->request,
                               io_now_ms(question->observer->io) + ASK_TIMEOUT_MS, question->arena, question->err);
}

void *ask_pd(struct cluster *cluster, enum rpc_method method, const void *request, struct arena *arena,
             struct error *err)
{
    struct question question = {&cluster->observer, method, request, arena, err};
    member_run(&cluster->observer, ask, &question);
    return question.answer;
}

int ask_for_role(struct cluster *cluster, uint64_t store_id, Pd__StoreRole role, struct error *err)
{
    Pd__SetStoreRoleRequest request = PD__SET_STORE_ROLE_REQUEST__INIT;
    request.store_id = store_id;
    request.role = role;
    struct arena arena = {0};
    bool is_done = ask_pd(cluster, RPC_PD_SET_STORE_ROLE, &request, &arena, err) != NULL;
    arena_fini(&arena);
    return is_done ? 0 : -1;
}

struct listing {
    struct census *census;
    struct kv_client *client;
};

static void list_regions(void *argument)
{
    const struct listing *listing = argument;
    struct census *census = listing->census;
    MUST_SUCCEED(kv_list_regions(listing->client, (struct key_range){0}, &census->arena, &census->regions, &fatal));
}

void census_take(struct census *census, struct cluster *cluster)
{
    Pd__Empty empty = PD__EMPTY__INIT;
    struct error err;
    arena_reset(&census->arena);
    member_run(&cluster->observer, list_regions, &(struct listing){census, cluster->observer.client});
    census->stores = ask_pd(cluster, RPC_PD_GET_STORES, &empty, &census->arena, &err);
    census->moves = ask_pd(cluster, RPC_PD_GET_MOVES, &empty, &census->arena, &err);
    EXPECT(census->stores != NULL && census->moves != NULL, "pd does not answer: %s", err.message);
}

/* The newest, since a node with an emptied disk joins again under a new id. */
const Pd__StoreStatus *census_store(const struct census *census, const struct member *kvnode)
{
    const Pd__StoreStatus *found = NULL;
    for (size_t i = 0; i < census->stores->n_stores; i++) {
        const Pd__StoreStatus *status = census->stores->stores[i];
        if (strcmp(status->store->address, kvnode->address) == 0 &&
            (found == NULL || status->store->id > found->store->id))
            found = status;
    }
    return found;
}

/* NULL if there is none. */
static const char *find_unrest(struct census *census, struct cluster *cluster)
{
    if (census->moves->n_moves > 0)
        return "a move is under way";
    uint64_t replicas_per_region = census->stores->replicas_per_region, live_count = 0;
    for (size_t i = 0; i < census->regions.len; i++) {
        const Pd__RegionReport *report = census->regions.items[i];
        if (report->region->n_replicas != replicas_per_region || report->n_lagging_store_ids > 0)
            return arena_printf(&census->arena, "region %lu has %zu replicas, of which %zu are behind",
                                report->region->id, report->region->n_replicas, report->n_lagging_store_ids);
    }
    for (size_t i = 0; i < cluster->shape.counts[ROLE_KV]; i++) {
        const struct member *member = cluster_member(cluster, ROLE_KV, i);
        const Pd__StoreStatus *status = census_store(census, member);
        if (!sim_node_is_up(member->node))
            continue;
        if (status == NULL || kvnode_replica_count(member->kvnode) != status->replica_count)
            return arena_printf(&census->arena, "%s holds %zu replicas, and pd has %lu for it", member->name,
                                kvnode_replica_count(member->kvnode),
                                status != NULL ? (uint64_t)status->replica_count : 0);
        live_count += status->replica_count;
    }
    return live_count == census->regions.len * replicas_per_region ? NULL : "a store that is down has replicas";
}

/* Every election, split and change of members alters it. */
static uint64_t fingerprint(const struct census *census)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < census->regions.len; i++) {
        const Meta__Region *region = census->regions.items[i]->region;
        sum += region->id * (region->term + region->members_epoch + region->range_epoch);
    }
    return sum;
}

void census_await_rest(struct census *census, struct cluster *cluster)
{
    uint64_t start_ms = world_now_ms(cluster->world), still_since_ms = start_ms, last = 0;
    while (world_now_ms(cluster->world) < still_since_ms + REST_MS) {
        world_run_for(cluster->world, LOOK_INTERVAL_MS);
        census_take(census, cluster);
        const char *unrest = fingerprint(census) != last ? "regions keep changing" : find_unrest(census, cluster);
        last = fingerprint(census);
        if (unrest != NULL)
            still_since_ms = world_now_ms(cluster->world);
        EXPECT(still_since_ms < start_ms + CLUSTER_PATIENCE_MS, "the cluster does not come to rest: %s", unrest);
    }
}

static void hand_over(void *argument)
{
    struct member *member = argument;
    if (member->role == ROLE_PD)
        pd_hand_over(member->pd);
    else if (member->role == ROLE_KV)
        kvnode_hand_over(member->kvnode);
}

void member_stop_gently(struct member *member)
{
    sim_node_pause(member->node, false);
    member_run(member, hand_over, member);
    sim_node_stop(member->node, SIM_SHUT_DOWN);
}
