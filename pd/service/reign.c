#include "pd/service/reign.h"

#include <inttypes.h>

#include "common/base/mem.h"

#define SCHEDULE_IDS 1000

static void save_cluster(struct reign *reign)
{
    ledger_put_message(reign->ledger, RECORD_CLUSTER, 0, reign->cluster);
    reign->cluster_mark = ledger_mark(reign->ledger);
}

static bool has_started(const PdRecord__Cluster *cluster, uint64_t node_id)
{
    for (size_t i = 0; i < cluster->n_started_node_ids; i++) {
        if (cluster->started_node_ids[i] == node_id)
            return true;
    }
    return false;
}

/* So that a member which comes back with an empty folder can be told from one that starts late. */
static void record_started_members(struct reign *reign)
{
    PdRecord__Cluster *cluster = reign->cluster;
    for (uint64_t node_id = 1; node_id <= FOUNDERS_MAX; node_id++) {
        if (has_started(cluster, node_id) || !ledger_is_held_by(reign->ledger, node_id))
            continue;
        uint64_t *ids = ARENA_ARRAY(&reign->arena, uint64_t, cluster->n_started_node_ids + 1);
        for (size_t i = 0; i < cluster->n_started_node_ids; i++)
            ids[i] = cluster->started_node_ids[i];
        ids[cluster->n_started_node_ids++] = node_id;
        cluster->started_node_ids = ids;
        save_cluster(reign);
    }
}

/* Orders travel only in answers to heartbeats, which a deposed leader cannot give. */
void reign_wake_stores(struct reign *reign)
{
    Pd__Empty notice = PD__EMPTY__INIT;
    FOR_EACH_STORE (store, &reign->map) {
        if (store->has_new_orders)
            rpc_notify(rpc_peer(reign->rpc, store->meta->address), RPC_KV_WAKE, &notice);
        store->has_new_orders = false;
    }
}

static void supply_ids(struct reign *reign)
{
    struct schedule *schedule = &reign->schedule;
    if (schedule->ids_left >= SCHEDULE_IDS / 4 || reign->cluster->first_region == NULL)
        return;
    if (reign->coming_ids.count == 0) {
        reign->coming_ids = counters_reserve(&reign->counters, COUNTER_CLUSTER, 0, SCHEDULE_IDS);
        reign->coming_ids_mark = ledger_mark(reign->ledger);
    } else if (ledger_is_durable(reign->ledger, reign->coming_ids_mark)) {
        schedule->next_id = reign->coming_ids.last_taken + 1;
        schedule->ids_left = reign->coming_ids.count;
        reign->coming_ids.count = 0;
    }
}

static void on_tick(struct io_timer *timer)
{
    struct reign *reign = CONTAINER_OF(timer, struct reign, tick);
    uint64_t now_ms = io_now_ms(reign->io);
    record_started_members(reign);
    roster_take_step(reign->roster, reign->ledger);
    supply_ids(reign);
    schedule_tick(&reign->schedule, now_ms);
    reign_wake_stores(reign);
    waits_sweep(&reign->waits, now_ms);
    watch_tick(&reign->watch, now_ms, io_wall_us(reign->io) / 1000);
    io_timer_start(reign->io, &reign->tick, now_ms + SCHEDULE_TICK_MS);
}

static void load_store(void *argument, const void *record)
{
    struct reign *reign = argument;
    const Meta__Store *meta = record;
    map_put_store(&reign->map, meta);
    map_store(&reign->map, meta->id)->role = ledger_get_number(reign->ledger, RECORD_STORE_ROLE, meta->id);
}

struct reign *reign_new(struct io *io, struct rpc *rpc, struct ledger *ledger, const struct reign_options *options)
{
    uint32_t replicas_per_region = options->replicas_per_region;
    struct reign *reign = MEM_NEW(struct reign);
    *reign = (struct reign){io, rpc, ledger, options->roster, .tick.fire = on_tick};
    timestamps_init(&reign->timestamps, io, ledger);
    reign->horizon.unsettled_ts = reign->timestamps.limit_ts;
    watch_init(&reign->watch, io_now_ms(io));
    counters_init(&reign->counters, ledger);
    ledger_for_each(ledger, RECORD_STORE, &meta__store__descriptor, load_store, reign);

    reign->cluster = ledger_get_message(ledger, RECORD_CLUSTER, 0, &pd_record__cluster__descriptor, &reign->arena);
    if (reign->cluster == NULL) {
        reign->cluster = ARENA_NEW(&reign->arena, PdRecord__Cluster);
        pd_record__cluster__init(reign->cluster);
        reign->cluster->id = io_random(io) >> 1 | 1;
        reign->cluster->replicas_per_region = replicas_per_region;
        save_cluster(reign);
    } else if (reign->cluster->replicas_per_region != replicas_per_region) {
        io_log(io, LOG_WARNING, "--replicas is ignored: this cluster was created with %u",
               reign->cluster->replicas_per_region);
    }
    reign->schedule =
        (struct schedule){&reign->map, options->policy, reign->cluster->replicas_per_region, io_now_ms(io)};
    io_timer_start(io, &reign->tick, io_now_ms(io) + SCHEDULE_TICK_MS);
    return reign;
}

void reign_free(struct reign *reign)
{
    io_timer_stop(reign->io, &reign->tick);
    watch_fini(&reign->watch);
    safe_point_fini(&reign->safe_point);
    horizon_fini(&reign->horizon);
    waits_fini(&reign->waits);
    schedule_fini(&reign->schedule);
    map_fini(&reign->map);
    counters_fini(&reign->counters);
    arena_fini(&reign->arena);
    free(reign);
}

/* Stores that are up, no two on one host. Returns their number. */
static size_t choose_founders(const struct reign *reign, struct map_store *founders[GROUP_MEMBERS_MAX])
{
    size_t count = 0;
    for (size_t i = 0; i < reign->map.store_count && count < reign->cluster->replicas_per_region; i++) {
        struct map_store *store = reign->map.stores[i];
        bool is_eligible = map_store_is_up(store, io_now_ms(reign->io));
        for (size_t j = 0; j < count; j++)
            is_eligible &= strcmp(founders[j]->meta->host, store->meta->host) != 0;
        if (is_eligible)
            founders[count++] = store;
    }
    return count;
}

static void create_first_region(struct reign *reign, struct map_store *const *founders, size_t count)
{
    struct id_batch ids = counters_reserve(&reign->counters, COUNTER_CLUSTER, 0, count + 1);
    Meta__Region *region = ARENA_NEW(&reign->arena, Meta__Region);
    meta__region__init(region);
    region->id = ids.last_taken + 1;
    region->range_epoch = 1;
    region->members_epoch = 1;
    region->n_replicas = count;
    region->replicas = ARENA_ARRAY(&reign->arena, Meta__Replica *, count);
    for (size_t i = 0; i < count; i++) {
        struct map_replica replica = {.id = region->id + 1 + i, .store = founders[i], .is_voter = true};
        region->replicas[i] = map_describe_replica(&replica, &reign->arena);
    }
    reign->cluster->first_region = region;
    save_cluster(reign);
    io_log(reign->io, LOG_INFO, "created the first region on %zu stores", count);
}

static void try_bootstrap(struct reign *reign, bool is_news)
{
    struct map_store *founders[GROUP_MEMBERS_MAX];
    size_t count = choose_founders(reign, founders);
    if (count == reign->cluster->replicas_per_region)
        create_first_region(reign, founders, count);
    else if (is_news)
        io_log(reign->io, LOG_INFO, "waiting for %u kvnodes with different --host labels; there are %zu",
               reign->cluster->replicas_per_region, count);
}

static bool heartbeat_is_valid(const Pd__HeartbeatRequest *heartbeat)
{
    const Meta__Store *store = heartbeat->store;
    bool is_valid = store != NULL && store->id != 0 && store->address[0] != '\0';
    for (size_t i = 0; is_valid && i < heartbeat->n_regions; i++)
        is_valid = map_report_is_valid(heartbeat->regions[i]);
    return is_valid;
}

int reign_hear(struct reign *reign, const Pd__HeartbeatRequest *heartbeat, struct error *err)
{
    if (!heartbeat_is_valid(heartbeat))
        return error_set(err, ERR_BAD_REQUEST, "malformed heartbeat");

    const Meta__Store *meta = heartbeat->store;
    const struct map_store *known = map_store(&reign->map, meta->id);
    if (known != NULL && known->role == PD__STORE_ROLE__REMOVED)
        return 0;
    bool is_news = map_put_store(&reign->map, meta);
    if (is_news) {
        ledger_put_message(reign->ledger, RECORD_STORE, meta->id, meta);
        io_log(reign->io, LOG_INFO, "store %" PRIu64 " is at %s", meta->id, meta->address);
    }
    struct map_store *store = map_store(&reign->map, meta->id);
    store->is_out_of_order =
        !heartbeat->is_full && (store->is_out_of_order || heartbeat->serial != store->heard_serial + 1);
    store->heard_serial = heartbeat->serial;
    schedule_hear(&reign->schedule, store, heartbeat, io_now_ms(reign->io));
    safe_point_hear_store(&reign->safe_point, heartbeat->garbage_ts);
    recent_writes_add(&reign->watch.writes, meta->id, slice_of_bytes(heartbeat->write_samples), io_now_ms(reign->io));
    if (reign->cluster->first_region == NULL)
        try_bootstrap(reign, is_news);
    supply_ids(reign);
    return 0;
}

Meta__Store **reign_list_stores(const struct reign *reign, size_t *count, struct arena *arena)
{
    Meta__Store **stores = ARENA_ARRAY(arena, Meta__Store *, reign->map.store_count);
    *count = 0;
    FOR_EACH_STORE (store, &reign->map) {
        if (store->role != PD__STORE_ROLE__REMOVED)
            stores[(*count)++] = store->meta;
    }
    return stores;
}

static bool is_founder(const Meta__Region *first_region, uint64_t store_id)
{
    for (size_t i = 0; first_region != NULL && i < first_region->n_replicas; i++) {
        if (first_region->replicas[i]->store_id == store_id)
            return true;
    }
    return false;
}

void reign_instruct(struct reign *reign, const Pd__HeartbeatRequest *heartbeat, Pd__HeartbeatResponse *response,
                    struct arena *arena)
{
    struct map_store *store = map_store(&reign->map, heartbeat->store->id);
    response->stores = reign_list_stores(reign, &response->n_stores, arena);
    response->safe_ts = reign->safe_point.released_ts;
    response->wants_full_report = !store->has_reported || store->is_out_of_order;
    response->is_removed = store->role == PD__STORE_ROLE__REMOVED;
    if (heartbeat->replica_count == 0 && ledger_is_durable(reign->ledger, reign->cluster_mark) &&
        is_founder(reign->cluster->first_region, store->meta->id))
        response->first_region = reign->cluster->first_region;
    schedule_answer(&reign->schedule, store, heartbeat, response, arena);
    reign_wake_stores(reign);
}
