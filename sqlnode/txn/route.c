/* R1. Routes are disjoint, and of two that would overlap the one with the higher range epoch is kept.
 * R2. A key that has had a route always has one. A newer region that covers part of an older route leaves the rest in
 *     place, since its stores can still say where those keys went. So a warm cache needs no pd. */
#include "sqlnode/txn/route.h"

#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "common/node/tso.h"
#include "common/rpc/message.h"
#include "proto/pd.pb-c.h"

#define LOAD_REGIONS_MAX 64
#define RELOAD_INTERVAL_MS 100
#define RELOAD_TIMEOUT_MS 2000
#define PROBE_INTERVAL_MS 90
#define PROBE_TIMEOUT_MS 500

struct known_store {
    uint64_t id;
    struct rpc_peer *peer;
};

static struct route *route_at(struct keymap_node *node)
{
    return KEYMAP_ITEM(node, struct route, node);
}

void route_hold(struct route *route)
{
    route->references++;
}

void route_release(struct route *route)
{
    if (--route->references > 0)
        return;
    slice_free(route->range.start);
    slice_free(route->range.end);
    free(route);
}

void route_cache_fini(struct route_cache *cache)
{
    for (struct route *route; (route = route_at(keymap_first(&cache->routes))) != NULL;) {
        keymap_remove(&cache->routes, &route->node);
        route_release(route);
    }
    size_t position = 0;
    for (struct known_store *store; (store = hashmap_next(&cache->stores, &position)) != NULL;)
        free(store);
    hashmap_fini(&cache->stores);
}

struct route *route_find(const struct route_cache *cache, struct route_position position)
{
    if (position.is_before && position.key.len == 0) {
        struct route *last = route_at(keymap_last(&cache->routes));
        return last != NULL && last->range.end.len == 0 ? last : NULL;
    }
    struct route *route = route_at(keymap_at_or_before(&cache->routes, position.key));
    if (position.is_before && route != NULL && slice_equal(route->range.start, position.key))
        route = route_at(keymap_prev(&route->node));
    if (route == NULL || key_before_end(position.key, route->range.end))
        return route;
    return position.is_before && slice_equal(position.key, route->range.end) ? route : NULL;
}

struct rpc_peer *route_peer(const struct route_cache *cache, uint64_t store_id)
{
    struct known_store *store = hashmap_get(&cache->stores, HASH_KEY(store_id));
    return store == NULL ? NULL : store->peer;
}

Kv__Header route_header(const struct route *route, uint64_t schema_version)
{
    Kv__Header header = KV__HEADER__INIT;
    header.region_id = route->region_id;
    header.range_epoch = route->range_epoch;
    header.schema_version = schema_version;
    return header;
}

/* ---- Learning ---- */

static void learn_store(struct route_cache *cache, const Meta__Store *described)
{
    struct known_store *store = hashmap_get(&cache->stores, HASH_KEY(described->id));
    if (store == NULL) {
        store = MEM_NEW(struct known_store);
        store->id = described->id;
        hashmap_put(&cache->stores, HASH_KEY(store->id), store);
    }
    store->peer = rpc_peer(cache->rpc, described->address);
}

static void learn_replicas(struct route *route, const Meta__Region *region)
{
    if (region->members_epoch >= route->members_epoch) {
        route->members_epoch = region->members_epoch;
        route->store_count = MIN(region->n_replicas, ROUTE_REPLICAS_MAX);
        for (size_t i = 0; i < route->store_count; i++)
            route->store_ids[i] = region->replicas[i]->store_id;
    }
    if (region->leader_store_id != 0 && region->term > route->term) {
        route->term = region->term;
        route->leader_store_id = region->leader_store_id;
    }
}

static void insert_copy(struct route_cache *cache, const struct route *model, struct key_range range)
{
    struct route *route = MEM_NEW(struct route);
    *route = *model;
    route->range = (struct key_range){slice_clone(range.start), slice_clone(range.end)};
    route->node.key = route->range.start;
    route->references = 1;
    ASSERT(keymap_insert(&cache->routes, &route->node) == NULL);
}

static struct route *if_overlapping(struct keymap_node *node, struct key_range range)
{
    return node != NULL && key_range_overlaps(route_at(node)->range, range) ? route_at(node) : NULL;
}

static struct route *first_overlapping(const struct route_cache *cache, struct key_range range)
{
    struct route *route = route_find(cache, (struct route_position){range.start});
    return route != NULL ? route : if_overlapping(keymap_at_or_after(&cache->routes, range.start), range);
}

static void make_room(struct route_cache *cache, struct key_range range)
{
    for (struct route *old; (old = first_overlapping(cache, range)) != NULL;) {
        keymap_remove(&cache->routes, &old->node);
        if (slice_compare(old->range.start, range.start) < 0)
            insert_copy(cache, old, (struct key_range){old->range.start, range.start});
        if (range.end.len > 0 && key_before_end(range.end, old->range.end))
            insert_copy(cache, old, (struct key_range){range.end, old->range.end});
        route_release(old);
    }
}

static void learn_region(struct route_cache *cache, const Meta__Region *region, uint64_t source_store_id)
{
    struct key_range range = {slice_of_bytes(region->start_key), slice_of_bytes(region->end_key)};
    if (region->n_replicas == 0 || !key_before_end(range.start, range.end))
        return;
    for (struct route *old = first_overlapping(cache, range); old != NULL;
         old = if_overlapping(keymap_next(&old->node), range)) {
        if (old->range_epoch > region->range_epoch)
            return;
        if (old->range_epoch == region->range_epoch && old->region_id == region->id) {
            learn_replicas(old, region);
            return;
        }
    }
    struct route route = {
        .region_id = region->id,
        .range_epoch = region->range_epoch,
        .leader_store_id = source_store_id != 0 ? source_store_id : region->replicas[0]->store_id,
    };
    learn_replicas(&route, region);
    make_room(cache, range);
    insert_copy(cache, &route, range);
}

void route_learn(struct route_cache *cache, Meta__Region *const *regions, size_t count, uint64_t source_store_id)
{
    for (size_t i = 0; i < count; i++)
        learn_region(cache, regions[i], source_store_id);
}

void route_redirect(struct route *route, uint64_t store_id, uint64_t hint_store_id)
{
    if (route->leader_store_id != store_id)
        return; /* another fiber has moved on already */
    if (hint_store_id != 0) {
        route->leader_store_id = hint_store_id;
        return;
    }
    size_t next = 0;
    for (size_t i = 0; i < route->store_count; i++) {
        if (route->store_ids[i] == store_id)
            next = (i + 1) % route->store_count;
    }
    route->leader_store_id = route->store_ids[next];
}

/* ---- Asking pd ---- */

int route_load(struct route_cache *cache, struct route_position position, uint64_t deadline_ms, struct error *err)
{
    Pd__RegionsRequest request = PD__REGIONS_REQUEST__INIT;
    *(position.is_before ? &request.end_key : &request.start_key) = bytes_of(position.key);
    request.from_end = position.is_before;
    request.limit = LOAD_REGIONS_MAX;

    struct arena arena = {0};
    Pd__RegionsResponse *response = pd_call(cache->pd, RPC_PD_GET_REGIONS, &request, deadline_ms, &arena, err);
    for (size_t i = 0; response != NULL && i < response->n_stores; i++)
        learn_store(cache, response->stores[i]);
    for (size_t i = 0; response != NULL && i < response->n_regions; i++) {
        if (response->regions[i]->region != NULL)
            learn_region(cache, response->regions[i]->region, 0);
    }
    arena_fini(&arena);
    return response != NULL ? 0 : -1;
}

struct reload {
    struct route_cache *cache;
    struct route *route;
    struct route_position position;
};

static void run_reload(void *argument)
{
    struct reload *reload = argument;
    struct io *io = reload->cache->io;
    struct error err;
    if (route_load(reload->cache, reload->position, io_now_ms(io) + RELOAD_TIMEOUT_MS, &err) < 0)
        io_log(io, LOG_DEBUG, "cannot reload the route of region %lu: %s", reload->route->region_id, err.message);
    reload->route->next_reload_ms = io_now_ms(io) + RELOAD_INTERVAL_MS;
    route_release(reload->route);
    slice_free(reload->position.key);
    free(reload);
}

void route_reload(struct route_cache *cache, struct route *route, struct route_position position)
{
    if (io_now_ms(cache->io) < route->next_reload_ms)
        return;
    route->next_reload_ms = io_now_ms(cache->io) + RELOAD_TIMEOUT_MS;
    route_hold(route);
    struct reload *reload = MEM_NEW(struct reload);
    *reload = (struct reload){cache, route, {slice_clone(position.key), position.is_before}};
    fiber_spawn(cache->io, run_reload, reload);
}

/* ---- Asking the other replicas ---- */

struct probe {
    struct rpc_call call;
    struct arena arena;
    struct route_cache *cache;
    struct route *route;
    uint64_t store_id;
};

/* Hints are ignored here: one from a replica that is cut off would take calls away from a leader that is only slow. */
static void probe_done(struct rpc_call *call, void *message, const struct error *err)
{
    struct probe *probe = CONTAINER_OF(call, struct probe, call);
    const Kv__GetResponse *response = message;
    if (response != NULL && response->refusal == NULL)
        probe->route->leader_store_id = probe->store_id;
    else if (response != NULL)
        route_learn(probe->cache, response->refusal->regions, response->refusal->n_regions, probe->store_id);
    route_release(probe->route);
    arena_fini(&probe->arena);
    free(probe);
}

void route_probe(struct route_cache *cache, struct route *route)
{
    uint64_t now_ms = io_now_ms(cache->io);
    if (now_ms < route->next_probe_ms)
        return;
    route->next_probe_ms = now_ms + PROBE_INTERVAL_MS;

    /* A read of no keys, which only a leader with a lease answers. */
    Kv__Header header = route_header(route, UINT64_MAX);
    Kv__GetRequest request = KV__GET_REQUEST__INIT;
    request.header = &header;
    request.read_ts = TS_LATEST;
    for (size_t i = 0; i < route->store_count; i++) {
        struct rpc_peer *peer = route_peer(cache, route->store_ids[i]);
        if (peer == NULL || route->store_ids[i] == route->leader_store_id)
            continue;
        struct probe *probe = MEM_NEW(struct probe);
        *probe = (struct probe){
            .call = {.done = probe_done, .arena = &probe->arena},
            .cache = cache,
            .route = route,
            .store_id = route->store_ids[i],
        };
        route_hold(route);
        rpc_start(peer, RPC_KV_GET, &request, now_ms + PROBE_TIMEOUT_MS, &probe->call);
    }
}
