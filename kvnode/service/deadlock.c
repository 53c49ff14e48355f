#include "kvnode/service/deadlock.h"

#include "common/io/fiber.h"
#include "proto/pd.pb-c.h"

#define TICK_MS 10
#define EDGE_TTL_MS 500
#define EDGE_RENEWAL_MS 150

struct edges VEC_OF(Pd__WaitEdge *);

static void tick(struct io_timer *timer);

static void keep_ticking(struct deadlock_detector *detector)
{
    if (detector->is_ticking)
        return;
    detector->is_ticking = true;
    detector->timer.fire = tick;
    io_timer_start(detector->io, &detector->timer, io_now_ms(detector->io) + TICK_MS);
}

static void queue_withdrawal(struct deadlock_detector *detector, struct deadlock_watch *watch)
{
    if (watch->reported_holder_ts == 0)
        return;
    buf_put_varint(&detector->withdrawals, watch->waiter_ts);
    buf_put_varint(&detector->withdrawals, watch->reported_holder_ts);
    watch->reported_holder_ts = 0;
}

void deadlock_watch(struct deadlock_detector *detector, struct deadlock_watch *watch)
{
    watch->seen_holder_ts = 0;
    watch->withdrawn_by_call = 0;
    list_append(&detector->watches, &watch->link);
    keep_ticking(detector);
}

void deadlock_unwatch(struct deadlock_detector *detector, struct deadlock_watch *watch)
{
    queue_withdrawal(detector, watch);
    list_remove(&watch->link);
}

bool deadlock_withdraw(struct deadlock_detector *detector, struct deadlock_watch *watch)
{
    if (watch->reported_holder_ts == 0)
        return false;
    queue_withdrawal(detector, watch);
    watch->withdrawn_by_call = detector->call_count + 1;
    return true;
}

static void end_watch(struct deadlock_detector *detector, struct deadlock_watch *watch, enum watch_end how)
{
    deadlock_unwatch(detector, watch);
    watch->ended(watch, how);
}

static void add_edge(struct edges *edges, uint64_t waiter_ts, uint64_t holder_ts, uint32_t ttl_ms, struct arena *arena)
{
    Pd__WaitEdge *edge = ARENA_NEW(arena, Pd__WaitEdge);
    pd__wait_edge__init(edge);
    edge->waiter_ts = waiter_ts;
    edge->holder_ts = holder_ts;
    edge->ttl_ms = ttl_ms;
    VEC_PUSH(arena, edges, edge);
}

static bool is_report_due(const struct deadlock_watch *watch, uint64_t now_ms)
{
    uint64_t holder_ts = mvcc_awaited(watch->waiter).start_ts;
    return holder_ts != 0 && holder_ts == watch->seen_holder_ts && watch->withdrawn_by_call == 0 &&
           (holder_ts != watch->reported_holder_ts || now_ms >= watch->reported_ms + EDGE_RENEWAL_MS);
}

/* Withdrawals go first, so that no new edge closes a cycle with them. */
static struct edges gather_edges(struct deadlock_detector *detector, struct arena *arena)
{
    struct edges edges = {0};
    for (struct reader pairs = reader_of(buf_slice(&detector->withdrawals)); pairs.rest.len > 0;) {
        uint64_t waiter_ts = read_varint(&pairs);
        add_edge(&edges, waiter_ts, read_varint(&pairs), 0, arena);
    }
    detector->withdrawals.len = 0;

    uint64_t now_ms = io_now_ms(detector->io);
    LIST_FOR_EACH (watch, &detector->watches, struct deadlock_watch, link) {
        if (is_report_due(watch, now_ms)) {
            watch->reported_holder_ts = watch->seen_holder_ts;
            watch->reported_ms = now_ms;
            add_edge(&edges, watch->waiter_ts, watch->reported_holder_ts, EDGE_TTL_MS, arena);
        }
    }
    return edges;
}

static bool is_victim(const struct deadlock_watch *watch, const Pd__DeadlockResponse *response)
{
    for (size_t i = 0; response != NULL && i < response->n_victims; i++) {
        const Pd__WaitEdge *victim = response->victims[i];
        if (victim->waiter_ts == watch->waiter_ts && victim->holder_ts == mvcc_awaited(watch->waiter).start_ts)
            return true;
    }
    return false;
}

static void call_pd(void *argument)
{
    struct deadlock_detector *detector = argument;
    struct arena arena = {0};
    struct edges edges = gather_edges(detector, &arena);
    Pd__DeadlockRequest request = PD__DEADLOCK_REQUEST__INIT;
    request.edges = edges.items;
    request.n_edges = edges.len;
    uint64_t call = ++detector->call_count;

    /* A failure needs no handling: by the deadline the old edges have expired, and live ones are due again. */
    struct error err;
    const Pd__DeadlockResponse *response =
        pd_call(detector->pd, RPC_PD_DETECT_DEADLOCK, &request, io_now_ms(detector->io) + EDGE_TTL_MS, &arena, &err);
    LIST_FOR_EACH (watch, &detector->watches, struct deadlock_watch, link) {
        if (is_victim(watch, response))
            end_watch(detector, watch, WATCH_DEADLOCK);
        else if (watch->withdrawn_by_call == call)
            end_watch(detector, watch, WATCH_WITHDRAWN);
    }
    detector->is_calling = false;
    arena_fini(&arena);
}

static void tick(struct io_timer *timer)
{
    struct deadlock_detector *detector = CONTAINER_OF(timer, struct deadlock_detector, timer);
    uint64_t now_ms = io_now_ms(detector->io);
    bool has_report = false;
    LIST_FOR_EACH (watch, &detector->watches, struct deadlock_watch, link) {
        uint64_t holder_ts = mvcc_awaited(watch->waiter).start_ts;
        if (rpc_request_abandoned(watch->request)) {
            end_watch(detector, watch, WATCH_ABANDONED);
        } else if (holder_ts != watch->seen_holder_ts) {
            queue_withdrawal(detector, watch);
            watch->seen_holder_ts = holder_ts;
        } else {
            has_report |= is_report_due(watch, now_ms);
        }
    }
    if (!detector->is_calling && (has_report || detector->withdrawals.len > 0)) {
        detector->is_calling = true;
        fiber_spawn(detector->io, call_pd, detector);
    }
    detector->is_ticking = false;
    if (detector->watches.len > 0 || detector->withdrawals.len > 0)
        keep_ticking(detector);
}

void deadlock_detector_fini(struct deadlock_detector *detector)
{
    io_timer_stop(detector->io, &detector->timer);
    buf_fini(&detector->withdrawals);
}
