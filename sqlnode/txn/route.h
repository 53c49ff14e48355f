/* One loop's best guess at which store leads each part of the key space. A wrong guess costs a refusal, never a
 * wrong answer, because stores check the leadership and the epoch of every request. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/keymap.h"
#include "common/node/pd_client.h"
#include "proto/kv.pb-c.h"

#define ROUTE_REPLICAS_MAX 9

struct route {
    struct keymap_node node;
    struct key_range range; /* the region's, or what newer routes have left of it */
    uint64_t region_id;
    uint64_t range_epoch;
    uint64_t members_epoch;
    uint64_t term; /* of the newest leader that a region's description has named */
    uint64_t store_ids[ROUTE_REPLICAS_MAX];
    size_t store_count;
    uint64_t leader_store_id; /* the store to try next */
    uint64_t next_probe_ms;
    uint64_t next_reload_ms;
    size_t references;
};

struct route_cache {
    struct io *io;
    struct rpc *rpc;
    struct pd_client *pd;
    struct keymap routes;  /* disjoint, by start key */
    struct hashmap stores; /* by id */
};

/* A place in the key space: a key, or the last key before it. Before the empty key means the very end. */
struct route_position {
    struct slice key;
    bool is_before;
};

void route_cache_fini(struct route_cache *cache);

/* NULL if none is cached. A route lives until the next yield or change of the cache, unless it is held. */
struct route *route_find(const struct route_cache *cache, struct route_position position);
void route_hold(struct route *route);
void route_release(struct route *route);
/* NULL while the store's address is unknown. */
struct rpc_peer *route_peer(const struct route_cache *cache, uint64_t store_id);
Kv__Header route_header(const struct route *route, uint64_t schema_version);

/* Asks pd about the position and its neighbours. Yields. pd may not know yet, so look again afterwards. */
MUST_CHECK int route_load(struct route_cache *cache, struct route_position position, uint64_t deadline_ms,
                          struct error *err);
/* Takes in what is newer than the cache. `source_store_id` is the store that said so, or 0 for pd. */
void route_learn(struct route_cache *cache, Meta__Region *const *regions, size_t count, uint64_t source_store_id);
/* `store_id` did not serve the route. `hint_store_id` is the leader that it named, or 0. */
void route_redirect(struct route *route, uint64_t store_id, uint64_t hint_store_id);

/* These correct the route in the background, and limit their own rate. The first asks pd; the second asks the other
 * replicas whether one of them leads. */
void route_reload(struct route_cache *cache, struct route *route, struct route_position position);
void route_probe(struct route_cache *cache, struct route *route);
