#include "kvnode/region/heartbeat.h"

#include <inttypes.h>

#include "common/io/file.h"
#include "kvnode/region/merge.h"
#include "kvnode/region/orders.h"

#define CALL_TIMEOUT_MS 2000
/* A store with no replica may be about to found the first region, if stores are still joining. */
#define FOUNDING_INTERVAL_MS 20
#define FOUNDING_PATIENCE_MS 5000
/* A region may lack a leader only because a peer has come back at another address. */
#define LEADERLESS_INTERVAL_MS 100
/* An order may come too early, as before a standby has caught up. The wait for its repeat doubles up to this. */
#define ORDER_RETRY_MS_MAX 128
#define AUDITED_REPLICAS_MAX 256
#define TRAFFIC_SAMPLE_MS 1000
#define SPACE_INTERVAL_MS 400

/* ---- Disk space. A heartbeat never waits for the disk. ---- */

static void read_space(struct io_job *job)
{
    struct heartbeat *heartbeat = CONTAINER_OF(job, struct heartbeat, space_job);
    struct disk_space *space = &heartbeat->fresh_space;
    struct error err;
    if (folder_space(heartbeat->regions->io, heartbeat->folder, &space->capacity_bytes, &space->available_bytes, &err) <
        0)
        *space = (struct disk_space){0};
}

static void take_space(struct io_job *job)
{
    struct heartbeat *heartbeat = CONTAINER_OF(job, struct heartbeat, space_job);
    heartbeat->space = heartbeat->fresh_space;
    heartbeat->is_asking_space = false;

    struct regions *regions = heartbeat->regions;
    bool is_full = heartbeat->space.available_bytes < disk_reserved_bytes(heartbeat->space.capacity_bytes);
    if (is_full && !regions->is_disk_full)
        io_log(regions->io, LOG_ERROR, "the disk of %s is nearly full, so new rows are refused", heartbeat->folder);
    else if (!is_full && regions->is_disk_full)
        io_log(regions->io, LOG_INFO, "the disk has room again");
    regions->is_disk_full = is_full;
}

static void refresh_space(struct heartbeat *heartbeat)
{
    struct io *io = heartbeat->regions->io;
    if (heartbeat->is_asking_space || io_now_ms(io) < heartbeat->next_space_ms)
        return;
    heartbeat->is_asking_space = true;
    heartbeat->next_space_ms = io_now_ms(io) + SPACE_INTERVAL_MS;
    heartbeat->space_job = (struct io_job){.work = read_space, .done = take_space};
    io_submit(io, IO_LANE_BACKGROUND, &heartbeat->space_job);
}

/* ---- Reports ---- */

/* Each sample weighs as much as all before it. */
static uint64_t smoothed(uint64_t per_second, uint64_t count, uint64_t elapsed_ms)
{
    return (per_second + count * 1000 / elapsed_ms + (count > 0)) / 2;
}

static void sample_traffic(struct leader *leader, uint64_t now_ms)
{
    struct report_state *report = &leader->report;
    uint64_t elapsed_ms = now_ms - report->sampled_ms;
    if (elapsed_ms < TRAFFIC_SAMPLE_MS)
        return;
    struct traffic old = report->per_second;
    report->per_second = (struct traffic){
        smoothed(old.written_bytes, leader->traffic.written_bytes, elapsed_ms),
        smoothed(old.written_keys, leader->traffic.written_keys, elapsed_ms),
        smoothed(old.read_bytes, leader->traffic.read_bytes, elapsed_ms),
        smoothed(old.read_keys, leader->traffic.read_keys, elapsed_ms),
        smoothed(old.requests, leader->traffic.requests, elapsed_ms),
    };
    report->is_due |= memcmp(&old, &report->per_second, sizeof(old)) != 0;
    report->sampled_ms = now_ms;
    leader->traffic = (struct traffic){0};
}

static void sample_busy_time(struct heartbeat *heartbeat)
{
    struct io *io = heartbeat->regions->io;
    uint64_t elapsed_ms = io_now_ms(io) - heartbeat->busy_sampled_ms;
    if (elapsed_ms < TRAFFIC_SAMPLE_MS)
        return;
    uint64_t busy_us = io_busy_us(io);
    heartbeat->busy_percent = (uint32_t)((busy_us - heartbeat->busy_us) / elapsed_ms / 10);
    heartbeat->busy_us = busy_us;
    heartbeat->busy_sampled_ms = io_now_ms(io);
}

static void update_report(struct leader *leader, uint64_t now_ms)
{
    const struct region *region = leader->region;
    const struct group_members *members = raft_group_members(region->group);
    unsigned lagging = 0;
    for (size_t i = 0; i < members->len; i++) {
        uint64_t store_id = members->items[i].node_id;
        if (store_id != region->regions->store_id && !raft_group_is_caught_up(region->group, store_id))
            lagging |= BIT(i);
    }
    struct report_state *report = &leader->report;
    report->is_due |= lagging != report->lagging_members || report->size.bytes != leader->mvcc.size.bytes ||
                      report->size.keys != leader->mvcc.size.keys;
    report->lagging_members = lagging;
    report->size = leader->mvcc.size;
    sample_traffic(leader, now_ms);
}

static Pd__RegionReport *describe(const struct leader *leader, struct arena *arena)
{
    const struct report_state *state = &leader->report;
    Meta__RegionStats *stats = ARENA_NEW(arena, Meta__RegionStats);
    meta__region_stats__init(stats);
    stats->approximate_bytes = state->size.bytes;
    stats->approximate_keys = state->size.keys;
    stats->written_bytes = state->per_second.written_bytes;
    stats->written_keys = state->per_second.written_keys;
    stats->read_bytes = state->per_second.read_bytes;
    stats->read_keys = state->per_second.read_keys;
    stats->requests = state->per_second.requests;

    Pd__RegionReport *report = ARENA_NEW(arena, Pd__RegionReport);
    pd__region_report__init(report);
    report->region = region_describe(leader->region, arena);
    report->stats = stats;
    const Region__Descriptor *descriptor = leader->region->descriptor;
    report->next_region_id = descriptor->next_region_id;
    report->frozen_for_epoch = descriptor->freeze != NULL ? descriptor->freeze->heir_epoch : 0;
    report->is_start_pinned = descriptor->is_start_pinned;
    report->is_start_dropped = descriptor->is_start_dropped;
    report->lagging_store_ids = ARENA_ARRAY(arena, uint64_t, report->region->n_replicas);
    for (size_t i = 0; i < report->region->n_replicas; i++) {
        if (state->lagging_members & BIT(i))
            report->lagging_store_ids[report->n_lagging_store_ids++] = report->region->replicas[i]->store_id;
    }
    return report;
}

static void gather_reports(struct heartbeat *heartbeat, Pd__HeartbeatRequest *request, struct arena *arena)
{
    struct regions *regions = heartbeat->regions;
    VEC(Pd__RegionReport *) reports = {0};
    heartbeat->has_leaderless_region = false;
    for (struct region *region = regions_from(regions, SLICE_NONE); region != NULL; region = region_next(region)) {
        heartbeat->has_leaderless_region |= raft_group_leader(region->group) == 0;
        struct leader *leader = region->leader;
        if (leader == NULL)
            continue;
        update_report(leader, io_now_ms(regions->io));
        if (leader->report.is_due || request->is_full)
            VEC_PUSH(arena, &reports, describe(leader, arena));
        leader->report.is_due = false;
    }
    request->regions = reports.items;
    request->n_regions = reports.len;
}

/* A replica is not told that its region has dropped it, and may be down or asleep at the time. So pd sees them all. */
static void gather_held(struct heartbeat *heartbeat, Pd__HeartbeatRequest *request, struct arena *arena)
{
    struct regions *regions = heartbeat->regions;
    if (io_now_ms(regions->io) < heartbeat->next_audit_ms)
        return;
    heartbeat->next_audit_ms = io_now_ms(regions->io) + HEARTBEAT_MS;
    request->n_held = MIN(regions->unaudited.len, AUDITED_REPLICAS_MAX);
    request->held = ARENA_ARRAY(arena, Pd__HeldReplica *, request->n_held);
    for (size_t i = 0; i < request->n_held; i++) {
        struct region *region = LIST_ITEM(list_pop(&regions->unaudited), struct region, audit_link);
        list_append(&regions->unaudited, &region->audit_link);
        Pd__HeldReplica *held = request->held[i] = ARENA_NEW(arena, Pd__HeldReplica);
        pd__held_replica__init(held);
        held->region_id = region->id;
        held->replica_id = raft_group_replica_id(region->group);
        held->members_epoch = raft_group_members(region->group)->version;
        held->range_epoch = region->descriptor->range_epoch;
        held->start_key = bytes_of(arena_copy(arena, region->range.start));
    }
}

/* ---- Answers ---- */

static int obey(struct heartbeat *heartbeat, const Pd__HeartbeatResponse *response, struct error *err)
{
    struct regions *regions = heartbeat->regions;
    if (response->is_removed)
        return error_set(err, ERR_BAD_OPTION,
                         "store %" PRIu64 " was removed from the cluster; to join again, start on an empty folder",
                         regions->store_id);
    if (peers_learn(&regions->peers, response->stores, response->n_stores))
        heartbeat->founding_until_ms = io_now_ms(regions->io) + FOUNDING_PATIENCE_MS;
    sweeper_learn(regions, response->safe_ts);
    for (size_t i = 0; i < response->n_orders; i++)
        order_carry_out(regions, response->orders[i]);
    heartbeat->order_retry_ms = response->n_orders > 0 ? MIN(2 * heartbeat->order_retry_ms + 2, ORDER_RETRY_MS_MAX) : 0;
    for (size_t i = 0; i < response->n_dropped; i++)
        order_drop_replica(regions, response->dropped[i]);
    return response->first_region != NULL ? regions_found(regions, response->first_region, err) : 0;
}

static int beat(struct heartbeat *heartbeat, struct arena *arena, struct error *err)
{
    struct regions *regions = heartbeat->regions;
    refresh_space(heartbeat);
    Pd__HeartbeatRequest request = PD__HEARTBEAT_REQUEST__INIT;
    request.store = heartbeat->store;
    request.capacity_bytes = heartbeat->space.capacity_bytes;
    request.available_bytes = heartbeat->space.available_bytes;
    request.replica_count = regions->by_id.len;
    request.garbage_ts = sweeper_garbage_ts(regions);
    request.serial = ++heartbeat->serial;
    request.is_full = !heartbeat->is_pd_current;
    request.shuns_leaders = regions->is_leaving || raft_host_is_disk_stalled(regions->host);
    sample_busy_time(heartbeat);
    request.busy_percent = heartbeat->busy_percent;
    request.split_bytes = regions->split_bytes;
    request.write_samples = bytes_of(sampler_drain(&regions->sampler, io_now_ms(regions->io), arena));
    gather_reports(heartbeat, &request, arena);
    gather_held(heartbeat, &request, arena);
    if (regions->has_news)
        heartbeat->order_retry_ms = 0;
    regions->has_news = false;

    uint64_t deadline_ms = io_now_ms(regions->io) + CALL_TIMEOUT_MS;
    const Pd__HeartbeatResponse *response = pd_call(regions->pd, RPC_PD_HEARTBEAT, &request, deadline_ms, arena, err);
    heartbeat->is_pd_current = response != NULL && !response->wants_full_report;
    if (response == NULL)
        return -1;
    regions->has_news |= response->wants_full_report && !request.is_full;
    return obey(heartbeat, response, err);
}

static uint64_t interval_ms(const struct heartbeat *heartbeat)
{
    const struct regions *regions = heartbeat->regions;
    if (heartbeat->order_retry_ms != 0 && !heartbeat->is_pd_silent)
        return heartbeat->order_retry_ms;
    if (regions->by_id.len == 0 && io_now_ms(regions->io) < heartbeat->founding_until_ms)
        return FOUNDING_INTERVAL_MS;
    return heartbeat->has_leaderless_region || heartbeat->is_pd_silent ? LEADERLESS_INTERVAL_MS : HEARTBEAT_MS;
}

static void on_wake(void *regions, struct rpc_request *request)
{
    regions_tell_pd(regions);
}

static bool is_final(enum error_code code)
{
    return code == ERR_SHUTDOWN || code == ERR_WRONG_CLUSTER || code == ERR_UNKNOWN_FORMAT || code == ERR_BAD_OPTION;
}

void heartbeat_run(struct heartbeat *heartbeat, struct error *reason)
{
    static const struct rpc_handler handler = {RPC_KV_WAKE, on_wake};
    struct regions *regions = heartbeat->regions;
    rpc_serve(regions->rpc, &handler, 1, regions);
    merge_serve(regions);
    for (;;) {
        struct arena arena = {0};
        bool has_failed = beat(heartbeat, &arena, reason) < 0;
        arena_fini(&arena);
        if (has_failed && is_final(reason->code))
            return;
        if (has_failed && !heartbeat->is_pd_silent)
            io_log(regions->io, LOG_WARNING, "cannot report to pd: %s", reason->message);
        else if (!has_failed && heartbeat->is_pd_silent)
            io_log(regions->io, LOG_INFO, "pd answers again");
        heartbeat->is_pd_silent = has_failed;

        uint64_t deadline_ms = io_now_ms(regions->io) + interval_ms(heartbeat);
        if (!regions->has_news && fiber_cond_wait(regions->io, &regions->news, deadline_ms, reason) < 0 &&
            reason->code == ERR_SHUTDOWN)
            return;
    }
}
