#include "pd/service/service.h"

#include <inttypes.h>

#include "common/node/tso.h"
#include "common/rpc/message.h"
#include "pd/dashboard/overview.h"

#define REGIONS_PER_ANSWER_MAX 4096

/* A leader serves once its connections check the cluster id, so that no node of another cluster is ever heard. */
static bool is_ready(const struct service *service)
{
    return service->reign != NULL && rpc_cluster_id(service->rpc) != 0;
}

static void get_members(void *owner, struct rpc_request *request)
{
    const struct service *service = owner;
    Pd__MembersResponse response = PD__MEMBERS_RESPONSE__INIT;
    response.cluster_id = rpc_cluster_id(service->rpc);
    roster_describe(&service->roster, service->ledger, &response, &request->arena);
    response.is_leader = is_ready(service);
    if (service->ledger != NULL) {
        const PdRecord__Cluster *cluster =
            ledger_get_message(service->ledger, RECORD_CLUSTER, 0, &pd_record__cluster__descriptor, &request->arena);
        if (cluster != NULL) {
            response.started_node_ids = cluster->started_node_ids;
            response.n_started_node_ids = cluster->n_started_node_ids;
        }
    }
    rpc_reply(request, &response);
}

/* ---- The leader's methods. Each replies and returns 0, or returns -1. ---- */

static int reply(struct rpc_request *request, const void *response)
{
    rpc_reply(request, response);
    return 0;
}

static int reply_empty(struct rpc_request *request)
{
    Pd__Empty response = PD__EMPTY__INIT;
    return reply(request, &response);
}

static int issue_tsos(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__TsoRequest *asked = request->message;
    if (asked->count == 0 || asked->count > TSO_BATCH_MAX)
        return error_set(err, ERR_BAD_REQUEST, "a request is for 1 to %d timestamps", TSO_BATCH_MAX);
    struct tso first = timestamps_take(&reign->timestamps, asked->count);
    if (asked->claim != NULL)
        horizon_hear(&reign->horizon, asked->claim, reign->timestamps.next_ts - TSO_STEP);
    horizon_advance(&reign->horizon, first.ts, reign->safe_point.released_ts, io_now_ms(reign->io));
    Pd__TsoResponse response = PD__TSO_RESPONSE__INIT;
    response.first_ts = first.ts;
    response.schema_version = first.schema_version;
    response.horizon_ts = asked->claim != NULL ? reign->horizon.ts : 0;
    return timestamps_cover(&reign->timestamps, err) < 0 ? -1 : reply(request, &response);
}

static int publish_schema(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__PublishSchemaRequest *asked = request->message;
    if (timestamps_publish_schema(&reign->timestamps, asked->schema_version, err) < 0)
        return -1;
    return reply_empty(request);
}

static int allocate_ids(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__AllocateIdsRequest *asked = request->message;
    struct id_batch batch = counters_reserve(&reign->counters, asked->counter_id, asked->floor, asked->count);
    if (ledger_sync(reign->ledger, err) < 0)
        return -1;
    Pd__AllocateIdsResponse response = PD__ALLOCATE_IDS_RESPONSE__INIT;
    response.last_taken = batch.last_taken;
    response.count = batch.count;
    return reply(request, &response);
}

static int place_ids(struct reign *reign, struct rpc_request *request, struct error *err)
{
    Pd__PlaceIdsResponse response = PD__PLACE_IDS_RESPONSE__INIT;
    response.is_placing = schedule_place_ids(&reign->schedule, request->message, io_now_ms(reign->io));
    reign_wake_stores(reign);
    return reply(request, &response);
}

static int drop_counter(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__DropCounterRequest *asked = request->message;
    if (asked->counter_id == COUNTER_CLUSTER)
        return error_set(err, ERR_BAD_REQUEST, "the cluster's own counter cannot be dropped");
    counters_drop(&reign->counters, asked->counter_id);
    return ledger_sync(reign->ledger, err) < 0 ? -1 : reply_empty(request);
}

static int heartbeat(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__HeartbeatRequest *heard = request->message;
    if (reign_hear(reign, heard, err) < 0 || ledger_sync(reign->ledger, err) < 0)
        return -1;
    Pd__HeartbeatResponse response = PD__HEARTBEAT_RESPONSE__INIT;
    reign_instruct(reign, heard, &response, &request->arena);
    return reply(request, &response);
}

static int get_regions(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__RegionsRequest *asked = request->message;
    struct key_range range = {slice_of_bytes(asked->start_key), slice_of_bytes(asked->end_key)};
    size_t limit = asked->limit == 0 ? REGIONS_PER_ANSWER_MAX : MIN(asked->limit, REGIONS_PER_ANSWER_MAX);

    const struct map_region *region =
        asked->from_end ? map_last_in(&reign->map, range) : map_first_in(&reign->map, range);
    for (size_t i = 1; asked->from_end && region != NULL && i < limit && map_prev_in(region, range) != NULL; i++)
        region = map_prev_in(region, range);
    VEC(Pd__RegionReport *) reports = {0};
    for (; region != NULL && reports.len < limit; region = map_next_in(region, range))
        VEC_PUSH(&request->arena, &reports, map_describe_region(region, &request->arena));

    Pd__RegionsResponse response = PD__REGIONS_RESPONSE__INIT;
    response.regions = reports.items;
    response.n_regions = reports.len;
    response.stores = reign_list_stores(reign, &response.n_stores, &request->arena);
    return reply(request, &response);
}

static int get_stores(struct reign *reign, struct rpc_request *request, struct error *err)
{
    Pd__StoresResponse response = PD__STORES_RESPONSE__INIT;
    schedule_describe_stores(&reign->schedule, io_now_ms(reign->io), &response, &request->arena);
    return reply(request, &response);
}

static int get_moves(struct reign *reign, struct rpc_request *request, struct error *err)
{
    Pd__MovesResponse response = PD__MOVES_RESPONSE__INIT;
    schedule_describe_moves(&reign->schedule, io_now_ms(reign->io), &response, &request->arena);
    return reply(request, &response);
}

static int set_store_role(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__SetStoreRoleRequest *asked = request->message;
    if (schedule_set_role(&reign->schedule, asked->store_id, asked->role, io_now_ms(reign->io), err) < 0)
        return -1;
    ledger_put_number(reign->ledger, RECORD_STORE_ROLE, asked->store_id, asked->role);
    io_log(reign->io, LOG_INFO, "store %" PRIu64 " is now %s", asked->store_id,
           protobuf_c_enum_descriptor_get_value(&pd__store_role__descriptor, (int)asked->role)->name);
    return ledger_sync(reign->ledger, err) < 0 ? -1 : reply_empty(request);
}

static int transfer_leader(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__TransferLeaderRequest *asked = request->message;
    if (schedule_transfer(&reign->schedule, asked->region_id, asked->to_store_id, io_now_ms(reign->io), err) < 0)
        return -1;
    reign_wake_stores(reign);
    Pd__TransferLeaderResponse response = PD__TRANSFER_LEADER_RESPONSE__INIT;
    response.is_done = map_region(&reign->map, asked->region_id)->leader->meta->id == asked->to_store_id;
    return reply(request, &response);
}

static int scatter(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__ScatterRequest *asked = request->message;
    struct key_range range = {slice_of_bytes(asked->start_key), slice_of_bytes(asked->end_key)};
    schedule_scatter(&reign->schedule, range, io_now_ms(reign->io));
    reign_wake_stores(reign);
    return reply_empty(request);
}

static int join(struct reign *reign, struct rpc_request *request, struct error *err)
{
    if (roster_join(reign->roster, reign->ledger, request->message, err) < 0 || ledger_sync(reign->ledger, err) < 0)
        return -1;
    return reply_empty(request);
}

static int remove_member(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__Member *asked = request->message;
    if (roster_remove(reign->roster, reign->ledger, asked->id, err) < 0 || ledger_sync(reign->ledger, err) < 0)
        return -1;
    return reply_empty(request);
}

static int detect_deadlock(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__DeadlockRequest *asked = request->message;
    uint64_t now_ms = io_now_ms(reign->io);
    Pd__DeadlockResponse response = PD__DEADLOCK_RESPONSE__INIT;
    response.victims = ARENA_ARRAY(&request->arena, Pd__WaitEdge *, asked->n_edges);
    for (size_t i = 0; i < asked->n_edges; i++) {
        Pd__WaitEdge *edge = asked->edges[i];
        if (edge->ttl_ms == 0)
            waits_remove(&reign->waits, edge->waiter_ts, edge->holder_ts);
        else if (!waits_add(&reign->waits, edge->waiter_ts, edge->holder_ts, now_ms, now_ms + edge->ttl_ms))
            response.victims[response.n_victims++] = edge;
    }
    return reply(request, &response);
}

static int hold_safe_point(struct reign *reign, struct rpc_request *request, struct error *err)
{
    Pd__HoldResponse response = PD__HOLD_RESPONSE__INIT;
    safe_point_hear_holder(&reign->safe_point, request->message, io_now_ms(reign->io), &response);
    if (response.safe_ts != 0 && horizon_awaits(&reign->horizon, reign->safe_point.released_ts, response.safe_ts))
        response.has_garbage = true;
    return reply(request, &response);
}

static int get_writes(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Pd__WritesRequest *asked = request->message;
    struct key_range range = {slice_of_bytes(asked->start_key), slice_of_bytes(asked->end_key)};
    uint64_t now_ms = io_now_ms(reign->io);
    Pd__WritesResponse response = PD__WRITES_RESPONSE__INIT;
    response.samples =
        bytes_of(recent_writes_locate(&reign->watch.writes, &reign->map, range, now_ms, &request->arena));
    response.hot_writes_per_s = reign->schedule.policy.hot_writes_per_s;
    FOR_EACH_STORE (store, &reign->map)
        response.store_count += store->role == PD__STORE_ROLE__SERVING && map_store_is_up(store, now_ms);
    return reply(request, &response);
}

static int report_activity(struct reign *reign, struct rpc_request *request, struct error *err)
{
    Pd__ActivityResponse response = PD__ACTIVITY_RESPONSE__INIT;
    watch_hear_sqlnode(&reign->watch, request->message, io_now_ms(reign->io), &response, &request->arena);
    return reply(request, &response);
}

static int get_overview(struct reign *reign, struct rpc_request *request, struct error *err)
{
    const Dashboard__OverviewRequest *asked = request->message;
    Pd__MembersResponse members = PD__MEMBERS_RESPONSE__INIT;
    roster_describe(reign->roster, reign->ledger, &members, &request->arena);
    Dashboard__Overview overview = DASHBOARD__OVERVIEW__INIT;
    overview.members = members.members;
    overview.n_members = members.n_members;
    overview_describe(&reign->watch, &reign->schedule, asked->is_long, io_now_ms(reign->io), &overview,
                      &request->arena);
    return reply(request, &overview);
}

/* The lease is checked after the request has arrived, so a deposed leader answers nothing from its memory. */
static void run_on_leader(const struct service *service, struct rpc_request *request,
                          int (*method)(struct reign *reign, struct rpc_request *request, struct error *err))
{
    struct error err;
    if (!is_ready(service))
        error_format(&err, ERR_NOT_LEADER, "this pd member does not lead");
    else if (ledger_confirm(service->ledger, &err) == 0 && method(service->reign, request, &err) == 0)
        return;
    rpc_fail(request, &err);
}

#define LEADER_METHODS(X) \
    X(RPC_PD_TSO, issue_tsos) \
    X(RPC_PD_PUBLISH_SCHEMA, publish_schema) \
    X(RPC_PD_ALLOCATE_IDS, allocate_ids) \
    X(RPC_PD_PLACE_IDS, place_ids) \
    X(RPC_PD_DROP_COUNTER, drop_counter) \
    X(RPC_PD_HOLD_SAFE_POINT, hold_safe_point) \
    X(RPC_PD_HEARTBEAT, heartbeat) \
    X(RPC_PD_GET_REGIONS, get_regions) \
    X(RPC_PD_GET_STORES, get_stores) \
    X(RPC_PD_GET_MOVES, get_moves) \
    X(RPC_PD_SET_STORE_ROLE, set_store_role) \
    X(RPC_PD_TRANSFER_LEADER, transfer_leader) \
    X(RPC_PD_JOIN, join) \
    X(RPC_PD_REMOVE_MEMBER, remove_member) \
    X(RPC_PD_SCATTER, scatter) \
    X(RPC_PD_GET_WRITES, get_writes) \
    X(RPC_PD_REPORT_ACTIVITY, report_activity) \
    X(RPC_PD_GET_OVERVIEW, get_overview) \
    X(RPC_PD_DETECT_DEADLOCK, detect_deadlock)

#define DEFINE_HANDLER(number, method) \
    static void handle_##method(void *owner, struct rpc_request *request) \
    { \
        run_on_leader(owner, request, method); \
    }
#define HANDLER_ROW(number, method) {number, handle_##method, .on_fiber = true},

LEADER_METHODS(DEFINE_HANDLER)

static const struct rpc_handler handlers[] = {{RPC_PD_GET_MEMBERS, get_members}, LEADER_METHODS(HANDLER_ROW)};

void service_serve(struct service *service)
{
    rpc_serve(service->rpc, handlers, ARRAY_LEN(handlers), service);
}
