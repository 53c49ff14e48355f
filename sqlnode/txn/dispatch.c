/* Workers share a cursor over the keys. Each takes a chunk, which is one batch by the routes of that moment, and sees
 * it through alone, in pieces if the region has split meanwhile. The caller's fiber is the first worker, and another
 * is started only when a chunk leaves keys behind.
 *
 * D1. A key belongs to one worker, so at most one call that names it is awaited at a time.
 * D2. A call is not repeated just because it is slow, which would feed an overload. While it waits, the other replicas
 *     are probed, and it is abandoned once one of them turns out to lead.
 * D3. Doubt sticks to a chunk: after one unanswered call, no later refusal proves that the chunk had no effect. */
#include "sqlnode/txn/dispatch.h"

#include <stdlib.h>

#include "common/rpc/message.h"

#define SILENCE_MS 250 /* before the first probe */
#define SILENCE_POLL_MS 100
#define CALL_TIMEOUT_MS 10000
#define PROMPT_RETRIES 2
#define BACK_OFF_MS_MAX 96

static struct route_cache *routes_of(const struct batch *batch)
{
    return &batch->dispatch->client->routes;
}

static struct route_position position_of(const struct dispatch *dispatch, const struct span *span)
{
    if (dispatch->keys != NULL)
        return (struct route_position){dispatch->keys[span->first]};
    return (struct route_position){dispatch->is_reverse ? span->range.end : span->range.start, dispatch->is_reverse};
}

/* ---- Waiting and giving up ---- */

int dispatch_check_wanted(const struct dispatch *dispatch, struct error *err)
{
    if (dispatch->is_stopped || (dispatch->interrupted != NULL && *dispatch->interrupted))
        return error_set(err, ERR_QUERY_INTERRUPTED, "Query execution was interrupted");
    return 0;
}

static uint64_t give_up_time(struct batch *batch, uint64_t wait_ms)
{
    uint64_t patience_ms = batch->dispatch->patience_ms != 0 ? batch->dispatch->patience_ms : DISPATCH_PATIENCE_MS;
    if (batch->give_up_ms == 0)
        batch->give_up_ms = io_now_ms(routes_of(batch)->io) + wait_ms + patience_ms;
    return batch->give_up_ms;
}

int batch_back_off(struct batch *batch, unsigned round, struct error *err)
{
    if (round < PROMPT_RETRIES)
        return 0;
    struct io *io = routes_of(batch)->io;
    uint64_t ceiling_ms = MIN((uint64_t)1 << MIN(round - PROMPT_RETRIES, 16), BACK_OFF_MS_MAX);
    return fiber_sleep(io, ceiling_ms - io_random(io) % (ceiling_ms / 2 + 1), err);
}

/* `err` comes in as the reason for this failure. */
static int retry_later(struct batch *batch, struct error *err)
{
    if (io_now_ms(routes_of(batch)->io) >= give_up_time(batch, 0))
        return error_set(err, ERR_UNAVAILABLE, "Region is unavailable: %s", err->message);
    return batch_back_off(batch, batch->failure_count++, err) < 0 ? -1 : BATCH_AGAIN;
}

/* ---- One call ---- */

struct pending_call {
    struct rpc_call call;
    struct fiber_cond finished;
    bool is_finished;
    void *response;
    struct error *err;
};

static void call_done(struct rpc_call *call, void *response, const struct error *err)
{
    struct pending_call *pending = CONTAINER_OF(call, struct pending_call, call);
    pending->is_finished = true;
    pending->response = response;
    if (response == NULL)
        *pending->err = *err;
    fiber_cond_signal(&pending->finished);
}

/* Fails if the call to `store_id` is no longer worth waiting for (D2). */
static int look_for_other_leader(struct batch *batch, uint64_t store_id, struct error *err)
{
    struct route_cache *routes = routes_of(batch);
    struct route_position position = position_of(batch->dispatch, &batch->span);
    struct route *route = route_find(routes, position);
    if (route->leader_store_id != store_id)
        return error_set(err, ERR_TIMEOUT, "no answer");
    route_probe(routes, route);
    route_reload(routes, route, position);
    return dispatch_check_wanted(batch->dispatch, err);
}

static void *call_store(struct batch *batch, uint64_t store_id, const struct batch_request *request, struct error *err)
{
    struct io *io = routes_of(batch)->io;
    struct rpc_peer *peer = route_peer(routes_of(batch), store_id);
    if (peer == NULL) {
        error_format(err, ERR_NOT_CONNECTED, "its address is unknown");
        return NULL;
    }
    struct pending_call pending = {
        .call = {.done = call_done, .arena = request->arena != NULL ? request->arena : &batch->arena},
        .err = err,
    };
    uint64_t due_ms = io_now_ms(io) + request->wait_ms;
    uint64_t give_up_ms = give_up_time(batch, request->wait_ms);
    uint64_t deadline_ms = MIN(due_ms + CALL_TIMEOUT_MS, MAX(give_up_ms, due_ms + SILENCE_MS));
    rpc_start(peer, request->method, request->message, deadline_ms, &pending.call);

    for (uint64_t wake_ms = due_ms + SILENCE_MS;; wake_ms = io_now_ms(io) + SILENCE_POLL_MS) {
        struct error woken;
        int waited = fiber_cond_wait(io, &pending.finished, wake_ms, &woken);
        if (pending.is_finished)
            return pending.response;
        if (waited < 0 && woken.code != ERR_TIMEOUT)
            *err = woken;
        else if (look_for_other_leader(batch, store_id, err) == 0)
            continue;
        rpc_cancel(&pending.call);
        return NULL;
    }
}

/* `err` comes in as what was wrong with the store. */
static int try_elsewhere(struct batch *batch, uint64_t store_id, uint64_t hint_store_id, struct error *err)
{
    struct route_position position = position_of(batch->dispatch, &batch->span);
    struct route *route = route_find(routes_of(batch), position);
    if (route == batch->route) {
        route_redirect(route, store_id, hint_store_id);
        if (batch->failure_count > 0)
            route_reload(routes_of(batch), route, position);
    }
    error_format(err, err->code, "region %lu, store %lu: %s", batch->header.region_id, store_id, err->message);
    return retry_later(batch, err);
}

static int handle_failed_call(struct batch *batch, uint64_t store_id, struct error *err)
{
    size_t key_count = batch->span.end - batch->span.first;
    if (err->code == ERR_ENTRY_TOO_LARGE && key_count > 1) { /* the values do not fit one answer */
        batch->keys_max = key_count / 2;
        return BATCH_AGAIN;
    }
    if (err->code != ERR_NOT_CONNECTED)
        batch->is_in_doubt = batch->dispatch->is_in_doubt = true;
    switch (err->code) {
    case ERR_NOT_CONNECTED:
    case ERR_CONNECTION_LOST:
    case ERR_TIMEOUT:
    case ERR_OUTCOME_UNKNOWN:
    case ERR_NOT_LEADER:
    case ERR_STALE_ROUTE:
    case ERR_STORE_BUSY:
        return try_elsewhere(batch, store_id, 0, err);
    default:
        return -1;
    }
}

/* Returns 0 for a refusal that is the caller's to handle. */
static int handle_refusal(struct batch *batch, uint64_t store_id, const Kv__Refusal *refusal, struct error *err)
{
    switch (refusal->reason) {
    case KV__REFUSAL__REASON__NOT_LEADER:
    case KV__REFUSAL__REASON__STALE_EPOCH:
        counter_add(&batch->dispatch->client->stats.misrouted_requests, 1);
        route_learn(routes_of(batch), refusal->regions, refusal->n_regions, store_id);
        error_format(err, ERR_NOT_LEADER, "%s",
                     refusal->reason == KV__REFUSAL__REASON__STALE_EPOCH ? "the route is out of date"
                     : refusal->leader_store_id == 0 ? "it knows of no leader; a majority may be down"
                                                     : "the leader that it names does not serve");
        return try_elsewhere(batch, store_id, refusal->leader_store_id, err);
    case KV__REFUSAL__REASON__BUSY:
        /* A leader that is cut off fills up before it notices. */
        if (batch->failure_count >= PROMPT_RETRIES)
            route_probe(routes_of(batch), batch->route);
        error_format(err, ERR_STORE_BUSY, "it is busy");
        return try_elsewhere(batch, store_id, store_id, err);
    case KV__REFUSAL__REASON__LOCKED:
        counter_add(&batch->dispatch->client->stats.blocked_requests, 1);
        return 0;
    case KV__REFUSAL__REASON__SCHEMA_CHANGED:
        return error_set(err, ERR_SCHEMA_CHANGED,
                         "Information schema is changed during the execution of the statement");
    case KV__REFUSAL__REASON__DISK_FULL:
        return error_set(err, ERR_DISK_FULL, "The disk of store %lu is full; free some space, or add a kvnode",
                         store_id);
    case KV__REFUSAL__REASON__SNAPSHOT_COLLECTED:
        return error_set(err, ERR_SNAPSHOT_COLLECTED,
                         "The transaction is older than the garbage collection safe point");
    default:
        return 0;
    }
}

#define REFUSAL_OFFSET offsetof(Kv__StatusResponse, refusal)
#define HAS_COMMON_REFUSAL(type) (offsetof(type, refusal) == REFUSAL_OFFSET)
_Static_assert(HAS_COMMON_REFUSAL(Kv__GetResponse) && HAS_COMMON_REFUSAL(Kv__ScanResponse) &&
                   HAS_COMMON_REFUSAL(Kv__LockResponse) && HAS_COMMON_REFUSAL(Kv__PrewriteResponse) &&
                   HAS_COMMON_REFUSAL(Kv__CheckTxnResponse) && HAS_COMMON_REFUSAL(Kv__SplitResponse) &&
                   HAS_COMMON_REFUSAL(Kv__FenceResponse) && HAS_COMMON_REFUSAL(Kv__EraseResponse) &&
                   HAS_COMMON_REFUSAL(Kv__StageResponse) && HAS_COMMON_REFUSAL(Kv__UndoStagedResponse),
               "batch_call() finds the refusal of any response in one place");

int batch_call(struct batch *batch, const struct batch_request *request, struct batch_answer *answer, struct error *err)
{
    uint64_t store_id = batch->route->leader_store_id;
    *answer = (struct batch_answer){.response = call_store(batch, store_id, request, err)};
    if (answer->response == NULL)
        return handle_failed_call(batch, store_id, err);
    answer->refusal = *(Kv__Refusal **)((char *)answer->response + REFUSAL_OFFSET);
    int result = answer->refusal == NULL ? 0 : handle_refusal(batch, store_id, answer->refusal, err);
    if (result == 0) {
        batch->give_up_ms = 0;
        batch->failure_count = 0;
    }
    return result;
}

ProtobufCBinaryData *batch_keys(struct batch *batch, size_t *count)
{
    *count = batch->span.end - batch->span.first;
    ProtobufCBinaryData *keys = *count == 1 ? &batch->only_key : arena_alloc(&batch->arena, *count * sizeof(*keys));
    for (size_t i = 0; i < *count; i++)
        keys[i] = bytes_of(batch->dispatch->keys[batch->span.first + i]);
    return keys;
}

Kv__Range batch_range(const struct batch *batch)
{
    Kv__Range range = KV__RANGE__INIT;
    range.start = bytes_of(batch->span.range.start);
    range.end = bytes_of(batch->span.range.end);
    return range;
}

int batch_fail_unexpected(const struct batch *batch, const Kv__Refusal *refusal, struct error *err)
{
    return error_set(err, ERR_BAD_REQUEST, "Region %lu refused a request for an unexpected reason (%d)",
                     batch->header.region_id, (int)refusal->reason);
}

int batch_fail_malformed(const struct batch *batch, struct error *err)
{
    return error_set(err, ERR_BAD_REQUEST, "Region %lu sent a malformed answer", batch->header.region_id);
}

/* ---- Cutting the work ---- */

static bool is_empty(const struct span *span)
{
    return span->first == span->end;
}

/* Sets `*route` for the start of `span`, or to NULL if another worker empties the span during a yield. */
static int locate(struct batch *batch, const struct span *span, struct route **route, struct error *err)
{
    struct route_cache *routes = routes_of(batch);
    for (bool has_asked = false;; has_asked = true) {
        *route = is_empty(span) ? NULL : route_find(routes, position_of(batch->dispatch, span));
        if (*route != NULL || is_empty(span))
            return 0;
        /* A shared span may move on during the yields below. */
        struct route_position position = position_of(batch->dispatch, span);
        position.key = arena_copy(&batch->arena, position.key);
        if (has_asked) {
            error_format(err, ERR_UNAVAILABLE, "pd knows of no region for the key");
            if (retry_later(batch, err) < 0 || dispatch_check_wanted(batch->dispatch, err) < 0)
                return -1;
        }
        if (route_load(routes, position, give_up_time(batch, 0), err) < 0)
            return -1;
    }
}

/* As much of the start of `span` as fits one batch to the route. A range borrows from the route. */
static struct span head_of(const struct batch *batch, struct span span, const struct route *route)
{
    struct dispatch *dispatch = batch->dispatch;
    if (dispatch->keys == NULL) {
        span.range = key_range_intersect(span.range, route->range);
        return span;
    }
    size_t limit = MIN(span.end, span.first + batch->keys_max);
    size_t bytes = 0;
    for (span.end = span.first; span.end < limit; span.end++) {
        struct slice key = dispatch->keys[span.end];
        bytes += key.len + (dispatch->value_bytes != NULL ? dispatch->value_bytes(dispatch, span.end) : 0);
        if (span.end > span.first &&
            ((bytes > BATCH_BYTES_MAX && !dispatch->is_one_batch) || !key_before_end(key, route->range.end)))
            break;
    }
    return span;
}

/* Removes `head` from `span`, which then borrows from it. */
static void skip_head(const struct dispatch *dispatch, struct span *span, const struct span *head)
{
    if (dispatch->keys != NULL ||
        (slice_equal(head->range.start, span->range.start) && slice_equal(head->range.end, span->range.end)))
        span->first = head->end;
    else if (dispatch->is_reverse)
        span->range.end = head->range.start;
    else
        span->range.start = head->range.end;
}

/* The bounds that ranges were cut at, which must outlive the routes that they came from. */
struct crew {
    struct dispatch *dispatch;
    struct arena bounds;
};

static struct span take_head(struct crew *crew, struct span *span, struct span head)
{
    if (crew->dispatch->keys == NULL) {
        head.range.start = arena_copy(&crew->bounds, head.range.start);
        head.range.end = arena_copy(&crew->bounds, head.range.end);
    }
    skip_head(crew->dispatch, span, &head);
    return head;
}

static int send_chunk(struct crew *crew, struct batch *batch, struct span chunk, struct error *err)
{
    struct dispatch *dispatch = crew->dispatch;
    while (!is_empty(&chunk)) {
        if (dispatch_check_wanted(dispatch, err) < 0 || locate(batch, &chunk, &batch->route, err) < 0)
            return -1;
        route_hold(batch->route);
        batch->span = head_of(batch, chunk, batch->route);
        batch->header = route_header(batch->route, dispatch->schema_version);
        int result = dispatch->send(batch, err);
        if (result == 0) {
            take_head(crew, &chunk, batch->span);
            batch->blocked_since_ms = 0;
            batch->blocked_count = 0;
        }
        route_release(batch->route);
        arena_reset(&batch->arena);
        if (result < 0)
            return -1;
    }
    return 0;
}

static void work(void *argument)
{
    struct crew *crew = argument;
    struct dispatch *dispatch = crew->dispatch;
    struct batch batch = {.dispatch = dispatch,
                          .keys_max = dispatch->is_one_batch ? dispatch->key_count : BATCH_KEYS_MAX};
    struct error err;
    int result = 0;
    while (result == 0 && !dispatch->is_stopped && !is_empty(&dispatch->rest)) {
        struct route *route;
        result = locate(&batch, &dispatch->rest, &route, &err);
        if (result < 0 || route == NULL)
            break;
        struct span chunk = take_head(crew, &dispatch->rest, head_of(&batch, dispatch->rest, route));
        if (!dispatch->is_serial && !is_empty(&dispatch->rest) && dispatch->helpers.running + 1 < DISPATCH_PARALLELISM)
            fiber_group_spawn(routes_of(&batch)->io, &dispatch->helpers, work, crew);
        batch.is_in_doubt = false;
        result = send_chunk(crew, &batch, chunk, &err);
        dispatch->has_untouched |= result < 0 && !batch.is_in_doubt;
    }
    if (result < 0 && !dispatch->is_stopped) {
        dispatch->is_stopped = true;
        *dispatch->err = err;
        dispatch->err = NULL;
    }
    arena_fini(&batch.arena);
}

int dispatch_run(struct dispatch *dispatch, struct error *err)
{
    dispatch->rest = (struct span){.end = dispatch->key_count, .range = dispatch->range};
    if (dispatch->keys == NULL)
        dispatch->rest.end = key_before_end(dispatch->range.start, dispatch->range.end) ? 1 : 0;
    dispatch->err = err;

    struct crew crew = {.dispatch = dispatch};
    work(&crew);
    if (dispatch->helpers.running > 0)
        fiber_group_join(dispatch->client->routes.io, &dispatch->helpers);
    arena_fini(&crew.bounds);
    dispatch->has_untouched |= !is_empty(&dispatch->rest);
    return dispatch->err == NULL ? -1 : 0;
}

/* ---- Sorting ---- */

static int compare_key_pointers(const void *a, const void *b)
{
    return slice_compare(**(const struct slice *const *)a, **(const struct slice *const *)b);
}

struct sorted_keys sort_keys(const struct slice *keys, size_t count, struct arena *arena)
{
    size_t ordered_count = 1;
    while (ordered_count < count && slice_compare(keys[ordered_count - 1], keys[ordered_count]) < 0)
        ordered_count++;
    if (ordered_count >= count)
        return (struct sorted_keys){keys, count};

    const struct slice **order = ARENA_ARRAY(arena, const struct slice *, count);
    for (size_t i = 0; i < count; i++)
        order[i] = &keys[i];
    qsort(order, count, sizeof(*order), compare_key_pointers);

    struct slice *distinct = ARENA_ARRAY(arena, struct slice, count);
    size_t *places = ARENA_ARRAY(arena, size_t, count);
    size_t distinct_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !slice_equal(*order[i], *order[i - 1]))
            distinct[distinct_count++] = *order[i];
        places[order[i] - keys] = distinct_count - 1;
    }
    return (struct sorted_keys){distinct, distinct_count, places};
}
