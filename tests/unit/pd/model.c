#include "tests/unit/pd/model.h"

#include "common/base/mem.h"
#include "common/base/rng.h"
#include "common/rpc/message.h"

#define CAPACITY_BYTES (1000 * MIB)
#define COPY_MS 200
#define QUIET_MS 60000
#define SETTLE_MS_MAX (4 * 3600 * 1000)

struct model *model_new(size_t store_count, size_t region_count)
{
    struct model *model = MEM_NEW(struct model);
    *model = (struct model){.now_ms = 1, .store_count = store_count, .region_count = region_count};
    model->stores = MEM_ARRAY(struct model_store, store_count + 1);
    for (size_t id = 1; id <= store_count; id++)
        model->stores[id].available_bytes = CAPACITY_BYTES;
    model->regions = MEM_ARRAY(struct model_region, region_count + 1);
    for (size_t id = 1; id <= region_count; id++) {
        struct model_region *region = &model->regions[id];
        *region = (struct model_region){.replica_count = MODEL_REPLICAS, .leader = 1, .bytes = 10 * MIB};
        store_be(region->bounds[0], id, 4);
        store_be(region->bounds[1], id + 1, 4);
        for (size_t i = 0; i < MODEL_REPLICAS; i++) {
            region->replicas[i] = (struct map_replica){i + 1, .is_voter = true};
            region->store_ids[i] = i + 1;
        }
    }
    return model;
}

struct model *model_new_unsettled(size_t store_count, size_t region_count)
{
    struct model *model = model_new(store_count, region_count);
    size_t old_count = store_count - store_count / 10;
    struct rng rng = {1};
    for (size_t id = 1; id <= region_count; id++) {
        struct model_region *region = &model->regions[id];
        for (size_t i = 0, at = rng_below(&rng, old_count); i < MODEL_REPLICAS; i++)
            region->store_ids[i] = 1 + (at += 1 + rng_below(&rng, old_count / MODEL_REPLICAS)) % old_count;
        region->leader = region->store_ids[0];
    }
    model->stores[1].is_down = true;
    return model;
}

void model_free(struct model *model)
{
    schedule_fini(&model->schedule);
    map_fini(&model->map);
    free(model->stores);
    free(model->regions);
    free(model);
}

void model_start_pd(struct model *model, struct placement_policy policy)
{
    schedule_fini(&model->schedule);
    map_fini(&model->map);
    model->map = (struct map){0};
    model->schedule =
        (struct schedule){&model->map, policy, MODEL_REPLICAS, model->now_ms, model->now_ms << 24, 1 << 24};
    struct arena arena = {0};
    for (uint64_t id = 1; id <= model->store_count; id++) {
        Meta__Store meta = META__STORE__INIT;
        meta.id = id;
        meta.host = arena_printf(&arena, "%zu", model->host_of != NULL ? model->host_of(id) : id);
        meta.zone = arena_printf(&arena, "%zu", model->zone_of != NULL ? model->zone_of(id) : 0);
        map_put_store(&model->map, &meta);
        model->stores[id].owes_full_report = true;
    }
    arena_fini(&arena);
}

const struct store_tally *model_tally(const struct model *model, uint64_t store_id)
{
    return &map_store(&model->map, store_id)->tally;
}

struct key_range model_range(const struct model *model, size_t first_region, size_t last_region)
{
    return (struct key_range){
        slice_of(model->regions[first_region].bounds[0], first_region > 1 ? 4 : 0),
        slice_of(model->regions[last_region].bounds[1], last_region < model->region_count ? 4 : 0)};
}

static Pd__RegionReport *describe(const struct model *model, size_t id, struct arena *arena)
{
    const struct model_region *region = &model->regions[id];
    struct key_range range = model_range(model, id, id);
    struct map_region *shown = ARENA_NEW(arena, struct map_region);
    *shown = (struct map_region){id, {range.start}, range.end, 1, region->members_epoch, region->term};
    shown->leader = map_store(&model->map, region->leader);
    for (; shown->replica_count < region->replica_count; shown->replica_count++) {
        size_t i = shown->replica_count;
        shown->replicas[i] = region->replicas[i];
        shown->replicas[i].store = map_store(&model->map, region->store_ids[i]);
    }
    meta__region_stats__init(&shown->stats);
    shown->stats.approximate_bytes = region->bytes;
    shown->stats.requests = region->requests;
    shown->stats.written_keys = region->written_keys;
    return map_describe_region(shown, arena);
}

static void remove_replica(const struct model *model, struct model_region *region, size_t at)
{
    ASSERT(region->store_ids[at] != region->leader);
    region->replica_count--;
    region->replicas[at] = region->replicas[region->replica_count];
    region->store_ids[at] = region->store_ids[region->replica_count];
    size_t voters = 0, up = 0;
    for (size_t i = 0; i < region->replica_count; i++) {
        voters += region->replicas[i].is_voter;
        up += region->replicas[i].is_voter && !model->stores[region->store_ids[i]].is_down;
    }
    ASSERT(voters >= MODEL_REPLICAS && up > voters / 2);
}

static void obey(struct model *model, const Pd__Order *order)
{
    struct model_region *region = &model->regions[order->region_id];
    ASSERT(order->members_epoch == region->members_epoch);
    size_t at = 0;
    while (at < region->replica_count && region->store_ids[at] != order->store_id)
        at++;
    bool is_down = model->stores[order->store_id].is_down;
    ASSERT(order->store_id == 0 || (at == region->replica_count) == (order->kind == PD__ORDER__KIND__ADD_STANDBY));
    if (order->kind == PD__ORDER__KIND__TRANSFER_LEADER) {
        ASSERT(region->replicas[at].is_voter);
        if (is_down)
            return;
        region->leader = order->store_id;
        region->term++;
    } else if (order->kind == PD__ORDER__KIND__ADD_STANDBY) {
        region->replicas[at] = (struct map_replica){order->new_id};
        region->store_ids[region->replica_count++] = order->store_id;
        region->copied_ms = model->now_ms + COPY_MS;
    } else if (order->kind == PD__ORDER__KIND__PROMOTE) {
        if (is_down || model->now_ms < region->copied_ms)
            return;
        region->replicas[at].is_voter = true;
    } else if (order->kind == PD__ORDER__KIND__REMOVE) {
        remove_replica(model, region, at);
    }
    region->members_epoch += order->store_id != 0 && order->kind != PD__ORDER__KIND__TRANSFER_LEADER;
    region->is_due = true;
    model->order_counts[order->kind]++;
}

static void elect_if_leaderless(const struct model *model, struct model_region *region)
{
    for (size_t i = 0; model->stores[region->leader].is_down && i < region->replica_count; i++) {
        if (region->replicas[i].is_voter && !model->stores[region->store_ids[i]].is_down) {
            region->leader = region->store_ids[i];
            region->term++;
            region->is_due = true;
        }
    }
}

Pd__HeartbeatRequest **model_make_heartbeats(struct model *model, struct arena *arena)
{
    struct reports VEC_OF(Pd__RegionReport *) *reports = ARENA_ARRAY(arena, struct reports, model->store_count + 1);
    for (size_t id = 1; id <= model->region_count; id++) {
        struct model_region *region = &model->regions[id];
        elect_if_leaderless(model, region);
        if (region->is_due || region->requests + region->written_keys > 0 ||
            model->stores[region->leader].owes_full_report)
            VEC_PUSH(arena, &reports[region->leader], describe(model, id, arena));
        region->is_due = false;
    }
    Pd__HeartbeatRequest **heartbeats = ARENA_ARRAY(arena, Pd__HeartbeatRequest *, model->store_count + 1);
    for (uint64_t id = 1; id <= model->store_count; id++) {
        struct model_store *store = &model->stores[id];
        if (store->is_down)
            continue;
        Pd__HeartbeatRequest *heartbeat = heartbeats[id] = ARENA_NEW(arena, Pd__HeartbeatRequest);
        pd__heartbeat_request__init(heartbeat);
        heartbeat->capacity_bytes = CAPACITY_BYTES;
        heartbeat->available_bytes = store->available_bytes;
        heartbeat->busy_percent = store->is_busy ? 100 : 0;
        heartbeat->shuns_leaders = store->shuns_leaders;
        heartbeat->is_full = store->owes_full_report;
        heartbeat->regions = reports[id].items;
        heartbeat->n_regions = reports[id].len;
        store->owes_full_report = false;
    }
    return heartbeats;
}

void model_obey(struct model *model, uint64_t store_id, const Pd__HeartbeatResponse *response)
{
    for (size_t i = 0; i < response->n_orders; i++) {
        if (model->regions[response->orders[i]->region_id].leader == store_id)
            obey(model, response->orders[i]);
    }
}

static void beat_all(struct model *model)
{
    struct arena arena = {0};
    Pd__HeartbeatRequest **heartbeats = model_make_heartbeats(model, &arena);
    for (uint64_t id = 1; id <= model->store_count; id++) {
        if (heartbeats[id] == NULL)
            continue;
        Pd__HeartbeatResponse response = PD__HEARTBEAT_RESPONSE__INIT;
        schedule_hear(&model->schedule, map_store(&model->map, id), heartbeats[id], model->now_ms);
        schedule_answer(&model->schedule, map_store(&model->map, id), heartbeats[id], &response, &arena);
        model_obey(model, id, &response);
    }
    arena_fini(&arena);
}

void model_run(struct model *model, uint64_t duration_ms)
{
    for (uint64_t end_ms = model->now_ms + duration_ms; model->now_ms < end_ms; model->now_ms += SCHEDULE_TICK_MS) {
        beat_all(model);
        schedule_tick(&model->schedule, model->now_ms);
    }
}

uint64_t model_settle(struct model *model)
{
    uint64_t start_ms = model->now_ms, busy_ms = start_ms;
    while (model->now_ms < busy_ms + QUIET_MS) {
        model_run(model, SCHEDULE_TICK_MS);
        busy_ms = model->map.moves.len > 0 ? model->now_ms : busy_ms;
        ASSERT(busy_ms < start_ms + SETTLE_MS_MAX);
    }
    return busy_ms - start_ms;
}
