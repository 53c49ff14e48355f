/* When the planners run: on each tick a patrol takes them to the next stretch of regions. */
#include "common/rpc/message.h"
#include "pd/schedule/planners.h"

#define PATROL_REGIONS 1024

void schedule_fini(struct schedule *schedule)
{
    ids_forget_writers(schedule, UINT64_MAX);
    buf_fini(&schedule->patrol_key);
}

/* ---- Ticks ---- */

/* What lets the patrol pass over a well-placed region without looking at every store. */
static void survey_stores(struct schedule *schedule)
{
    struct arena arena = {0};
    bool *is_zone_seen = ARENA_ARRAY(&arena, bool, schedule->map->store_count);
    schedule->zone_count = 0;
    schedule->least_weight = INT64_MAX;
    FOR_EACH_STORE (store, schedule->map) {
        if (!store_takes_balance(schedule, store))
            continue;
        schedule->zone_count += !is_zone_seen[store->zone];
        is_zone_seen[store->zone] = true;
        schedule->least_weight = MIN(schedule->least_weight, store->tally.weight);
    }
    arena_fini(&arena);
}

static void inspect(struct schedule *schedule, struct map_region *region)
{
    map_end_ramp(region, schedule->now_ms);
    if (region_is_free(region) && map_store_is_up(region->leader, schedule->now_ms) &&
        !replicas_mend(schedule, region) && !merges_plan(schedule, region) && replicas_balance(schedule, region))
        survey_stores(schedule);
}

static void patrol(struct schedule *schedule)
{
    const struct keymap *regions = &schedule->map->regions;
    struct keymap_node *node = keymap_at_or_after(regions, buf_slice(&schedule->patrol_key));
    for (size_t left = MIN(regions->len, PATROL_REGIONS); left > 0; left--) {
        node = node != NULL ? node : keymap_first(regions);
        inspect(schedule, KEYMAP_ITEM(node, struct map_region, node));
        node = keymap_next(node);
    }
    schedule->patrol_key.len = 0;
    if (node != NULL)
        buf_put(&schedule->patrol_key, node->key);
}

void schedule_tick(struct schedule *schedule, uint64_t now_ms)
{
    schedule->now_ms = now_ms;
    LIST_FOR_EACH (move, &schedule->map->moves, struct map_move, link) {
        if (map_store_is_up(move->region->leader, now_ms))
            move_advance(schedule, move->region);
        else
            map_end_move(move->region);
    }
    LIST_FOR_EACH (region, &schedule->map->errands, struct map_region, errand.link) {
        if (now_ms >= region->errand.deadline_ms)
            map_end_errand(region);
    }
    ids_forget_writers(schedule, now_ms);
    merges_see_through(schedule);
    survey_stores(schedule);
    load_balance(schedule);
    patrol(schedule);
    leaders_balance(schedule);
}

/* ---- Heartbeats ---- */

void schedule_hear(struct schedule *schedule, struct map_store *store, const Pd__HeartbeatRequest *heartbeat,
                   uint64_t now_ms)
{
    schedule->now_ms = now_ms;
    if (!map_store_is_up(store, now_ms) || store->shuns_leaders)
        store->able_since_ms = now_ms;
    store->heard_ms = now_ms;
    store->has_reported |= heartbeat->is_full;
    store->shuns_leaders = heartbeat->shuns_leaders;
    store->busy_percent = heartbeat->busy_percent;
    store->split_bytes = heartbeat->split_bytes;
    store->capacity_bytes = heartbeat->capacity_bytes;
    store->available_bytes = heartbeat->available_bytes;
    for (size_t i = 0; i < heartbeat->n_regions; i++) {
        struct map_region *region = map_put_region(schedule->map, store, heartbeat->regions[i], now_ms);
        if (region != NULL)
            move_advance(schedule, region);
    }
    merges_see_through(schedule);
}

static Pd__Order *order_for(const struct map_region *region, struct move_step step, struct arena *arena)
{
    Pd__Order *order = ARENA_NEW(arena, Pd__Order);
    pd__order__init(order);
    order->kind = step.kind;
    order->region_id = region->id;
    order->range_epoch = region->range_epoch;
    order->members_epoch = region->members_epoch;
    order->store_id = step.store != NULL ? step.store->meta->id : 0;
    order->new_id = step.new_id;
    order->key = bytes_of(region->errand.key);
    return order;
}

void schedule_answer(struct schedule *schedule, struct map_store *store, const Pd__HeartbeatRequest *heartbeat,
                     Pd__HeartbeatResponse *response, struct arena *arena)
{
    VEC(Pd__Order *) orders = {0};
    LIST_FOR_EACH (move, &schedule->map->moves, struct map_move, link) {
        struct map_region *region = move->region;
        if (region->leader != store)
            continue;
        /* Another move may have made way for it since the last tick. */
        if (move->step.kind == PD__ORDER__KIND__NONE)
            move_advance(schedule, region);
        if (region->move != NULL && region->move->step.kind != PD__ORDER__KIND__NONE)
            VEC_PUSH(arena, &orders, order_for(region, region->move->step, arena));
    }
    LIST_FOR_EACH (region, &schedule->map->errands, struct map_region, errand.link) {
        struct move_step step = {region->errand.kind, .new_id = region->errand.new_id};
        if (region->leader == store)
            VEC_PUSH(arena, &orders, order_for(region, step, arena));
    }
    response->orders = orders.items;
    response->n_orders = orders.len;
    store->has_new_orders = false;

    response->dropped = ARENA_ARRAY(arena, Pd__HeldReplica *, heartbeat->n_held);
    for (size_t i = 0; i < heartbeat->n_held; i++) {
        if (map_has_dropped(schedule->map, heartbeat->held[i]))
            response->dropped[response->n_dropped++] = heartbeat->held[i];
    }
}
