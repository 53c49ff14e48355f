#include "pd/dashboard/overview.h"

#include <stdlib.h>

#include "pd/dashboard/heat.h"

#define SHOWN_MOVES_MAX 20

static int compare_stores(const void *left, const void *right)
{
    uint64_t a = (*(Pd__StoreStatus *const *)left)->store->id, b = (*(Pd__StoreStatus *const *)right)->store->id;
    return (a > b) - (a < b);
}

static void describe_placement(struct schedule *schedule, uint64_t now_ms, Dashboard__Overview *overview,
                               struct arena *arena)
{
    Pd__StoresResponse stores = PD__STORES_RESPONSE__INIT;
    schedule_describe_stores(schedule, now_ms, &stores, arena);
    if (stores.n_stores > 1)
        qsort((void *)stores.stores, stores.n_stores, sizeof(void *), compare_stores);
    overview->stores = stores.stores;
    overview->n_stores = stores.n_stores;

    Pd__MovesResponse moves = PD__MOVES_RESPONSE__INIT;
    schedule_describe_moves(schedule, now_ms, &moves, arena);
    overview->move_count = moves.n_moves;
    overview->moves = moves.moves;
    overview->n_moves = MIN(moves.n_moves, SHOWN_MOVES_MAX);

    struct region_health health = map_health(schedule->map, schedule->replicas_per_region, now_ms);
    overview->healthy_regions = health.healthy;
    overview->degraded_regions = health.degraded;
    overview->unavailable_regions = health.unavailable;
    overview->has_all_regions = map_is_complete(schedule->map);
}

static void describe_sqlnodes(const struct watch *watch, uint64_t now_ms, Dashboard__Overview *overview,
                              struct arena *arena)
{
    overview->sqlnodes = ARENA_ARRAY(arena, Dashboard__SqlNode *, watch->sqlnodes.len);
    LIST_FOR_EACH (node, &watch->sqlnodes, struct watched_sqlnode, link) {
        Dashboard__SqlNode *shown = overview->sqlnodes[overview->n_sqlnodes++] = ARENA_NEW(arena, Dashboard__SqlNode);
        dashboard__sql_node__init(shown);
        shown->address = node->address;
        shown->is_up = watched_sqlnode_is_up(node, now_ms);
        shown->statements_per_s = shown->is_up ? node->rates.reads + node->rates.writes + node->rates.others : 0;
    }
}

/* `stores` maps an id to its place in the overview's array. */
static Dashboard__Moment *describe_moment(const struct moment *moment, const struct hashmap *stores,
                                          const Dashboard__Overview *overview, struct arena *arena)
{
    Dashboard__Moment *shown = ARENA_NEW(arena, Dashboard__Moment);
    dashboard__moment__init(shown);
    shown->unix_ms = moment->unix_ms;
    shown->reads = moment->rates.reads;
    shown->writes = moment->rates.writes;
    shown->others = moment->rates.others;
    shown->errors = moment->rates.errors;
    shown->median_us = moment_latency_us(moment, 0.5);
    shown->p99_us = moment_latency_us(moment, 0.99);
    shown->n_store_writes = overview->n_stores;
    shown->store_writes = ARENA_ARRAY(arena, uint64_t, overview->n_stores);
    for (size_t i = 0; i < moment->points.len; i++) {
        Pd__StoreStatus *const *store = hashmap_get(stores, HASH_KEY(moment->points.items[i].store_id));
        if (store != NULL)
            shown->store_writes[store - overview->stores] += moment->points.items[i].weight;
    }
    for (size_t i = 0; i < overview->n_stores; i++)
        shown->store_writes[i] = shown->store_writes[i] * 1000 / overview->step_ms;
    return shown;
}

static void describe_history(const struct history *history, Dashboard__Overview *overview, struct arena *arena)
{
    struct hashmap stores = {0};
    for (size_t i = 0; i < overview->n_stores; i++)
        hashmap_put(&stores, HASH_KEY(overview->stores[i]->store->id), (void *)&overview->stores[i]);
    overview->step_ms = history->step_ms;
    overview->n_moments = history_len(history);
    overview->moments = ARENA_ARRAY(arena, Dashboard__Moment *, overview->n_moments);
    for (size_t i = 0; i < overview->n_moments; i++)
        overview->moments[i] = describe_moment(history_at(history, i), &stores, overview, arena);
    hashmap_fini(&stores);
}

void overview_describe(struct watch *watch, struct schedule *schedule, bool is_long, uint64_t now_ms,
                       Dashboard__Overview *overview, struct arena *arena)
{
    const struct history *history = is_long ? &watch->hour : &watch->minutes;
    watch->viewed_ms = now_ms;
    describe_placement(schedule, now_ms, overview, arena);
    describe_sqlnodes(watch, now_ms, overview, arena);
    overview->hotspots = watch->hotspots.items;
    overview->n_hotspots = watch->hotspots.len;
    overview->is_diagnosed = watch_is_diagnosed(watch, now_ms);
    describe_history(history, overview, arena);
    heat_describe(history, &watch->labels, overview, arena);
}
