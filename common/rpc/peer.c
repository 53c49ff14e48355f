/* The calling half. Frames are held until the server's HELLO has arrived, so a call that fails before then is known
 * not to have been delivered. One timer serves all of a peer's deadlines: it is moved only to make it earlier, and
 * when it fires it looks at every call. Calls rarely time out, so as a rule a call touches no timer. */
#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "common/io/tls.h"
#include "common/rpc/endpoint.h"
#include "common/rpc/message.h"

#define REDIAL_MS 20
#define DIAL_TIMEOUT_MS 2000
/* Calls wait only this long for a peer whose last connection fell silent, though the dialling goes on. */
#define SUSPECT_HOLD_MS 100
/* Nodes start in any order, so a peer is reported only once it has been out of reach for this long. */
#define REPORT_AFTER_MS 3000

enum peer_state {
    PEER_IDLE,    /* no connection; it dials once it holds frames and `redial_ms` has come */
    PEER_DIALING, /* until the server's HELLO */
    PEER_READY,
};

struct rpc_peer {
    struct rpc *rpc;
    char *address;
    enum peer_state state;
    struct io_stream *stream;
    struct greeting greeting;
    struct buf held;
    bool suspect;
    uint64_t report_ms; /* 0 until a dial fails; NO_DEADLINE once that is logged */

    struct list calls;
    struct hashmap calls_by_id;
    uint64_t last_call_id;

    /* Each is NO_DEADLINE while it does not apply. */
    struct io_timer timer;
    uint64_t give_up_ms; /* on the connection, unless something arrives */
    uint64_t drop_held_ms;
    uint64_t redial_ms;
    uint64_t probe_ms;
};

/* Calls that have failed together. Their callbacks run in a task, never inside the call that found the failure. */
struct failed_calls {
    struct io_task task;
    struct list calls;
    struct error reason;
};

static uint64_t now_ms(const struct rpc_peer *peer)
{
    return io_now_ms(peer->rpc->io);
}

static void wake_by(struct rpc_peer *peer, uint64_t deadline_ms)
{
    if (peer->timer.heap_position == 0 || deadline_ms < peer->timer.deadline_ms)
        io_timer_start(peer->rpc->io, &peer->timer, deadline_ms);
}

/* Starts one of the peer's own deadlines, unless it is running. */
static void start_deadline(struct rpc_peer *peer, uint64_t *deadline_ms, uint64_t duration_ms)
{
    if (*deadline_ms != NO_DEADLINE)
        return;
    *deadline_ms = now_ms(peer) + duration_ms;
    wake_by(peer, *deadline_ms);
}

void rpc_cancel(struct rpc_call *call)
{
    if (call->peer != NULL)
        hashmap_remove(&call->peer->calls_by_id, HASH_KEY(call->id));
    call->peer = NULL;
    list_remove(&call->link);
}

static void report_failures(struct io_task *task)
{
    struct failed_calls *failed = CONTAINER_OF(task, struct failed_calls, task);
    for (struct rpc_call *call; (call = LIST_ITEM(list_pop(&failed->calls), struct rpc_call, link)) != NULL;)
        call->done(call, NULL, &failed->reason);
    free(failed);
}

static void fail_call(struct rpc_peer *peer, struct rpc_call *call, const struct error *reason,
                      struct failed_calls **batch)
{
    if (*batch == NULL) {
        *batch = MEM_NEW(struct failed_calls);
        (*batch)->task.run = report_failures;
        (*batch)->reason = *reason;
        io_defer(peer->rpc->io, &(*batch)->task, IO_PHASE_RUN);
    }
    rpc_cancel(call);
    list_append(&(*batch)->calls, &call->link);
}

static void fail_all(struct rpc_peer *peer, const struct error *reason)
{
    struct failed_calls *batch = NULL;
    LIST_FOR_EACH (call, &peer->calls, struct rpc_call, link)
        fail_call(peer, call, reason, &batch);
    buf_fini(&peer->held);
    peer->drop_held_ms = NO_DEADLINE;
}

static void disconnect(struct rpc_peer *peer, const struct error *reason)
{
    if (peer->stream != NULL)
        io_stream_close(peer->stream);
    peer->stream = NULL;
    peer->state = PEER_IDLE;
    peer->greeting = (struct greeting){0};
    peer->give_up_ms = peer->probe_ms = NO_DEADLINE;
    peer->redial_ms = now_ms(peer) + REDIAL_MS;
    io_timer_stop(peer->rpc->io, &peer->timer);
    fail_all(peer, reason);
}

static enum log_level level_of_failed_dial(struct rpc_peer *peer)
{
    if (peer->report_ms == 0)
        peer->report_ms = now_ms(peer) + REPORT_AFTER_MS;
    if (now_ms(peer) < peer->report_ms)
        return LOG_DEBUG;
    peer->report_ms = NO_DEADLINE;
    return LOG_WARNING;
}

/* Once frames have gone out, whatever ends the connection leaves their fate unknown. */
static void give_up(struct rpc_peer *peer, enum error_code code_if_unsent, const char *cause)
{
    struct error reason;
    if (peer->state == PEER_READY)
        error_format(&reason, ERR_CONNECTION_LOST, "lost the connection to %s: %s", peer->address, cause);
    else
        error_format(&reason, code_if_unsent, "cannot connect to %s: %s", peer->address, cause);
    io_log(peer->rpc->io, peer->state == PEER_READY ? LOG_WARNING : level_of_failed_dial(peer), "%s", reason.message);
    disconnect(peer, &reason);
}

static struct buf *ready_output(struct rpc_peer *peer)
{
    start_deadline(peer, &peer->give_up_ms, RPC_SILENCE_MS);
    return io_stream_output(peer->stream);
}

static void become_ready(struct rpc_peer *peer)
{
    if (peer->report_ms == NO_DEADLINE)
        io_log(peer->rpc->io, LOG_INFO, "connected to %s", peer->address);
    peer->report_ms = 0;
    peer->state = PEER_READY;
    peer->suspect = false;
    peer->give_up_ms = peer->drop_held_ms = NO_DEADLINE;
    buf_put(ready_output(peer), buf_slice(&peer->held));
    buf_fini(&peer->held);
    start_deadline(peer, &peer->probe_ms, RPC_ALIVE_MS);
}

static int take_answer(struct rpc_peer *peer, const struct frame *frame, struct error *err)
{
    struct rpc_call *call = hashmap_get(&peer->calls_by_id, HASH_KEY(frame->id));
    if (call == NULL) /* it timed out or was cancelled */
        return 0;
    void *response = NULL;
    if (frame->kind == FRAME_RESPONSE)
        response = message_decode(rpc_methods[call->method].response, frame->payload, call->arena);
    else
        error_format(err, frame->number, "%.*s", SLICE_PRINTF(frame->payload));
    if (frame->kind == FRAME_RESPONSE ? response == NULL : frame->number == ERR_NONE)
        return frame_malformed(frame, err);
    rpc_cancel(call);
    call->done(call, response, response == NULL ? err : NULL);
    return 0;
}

static int take_frame(struct rpc_peer *peer, const struct frame *frame, struct error *err)
{
    switch (frame->kind) {
    case FRAME_HELLO:
        if (peer->state == PEER_DIALING)
            become_ready(peer);
        return 0;
    case FRAME_ALIVE:
        return 0;
    case FRAME_RESPONSE:
    case FRAME_FAILURE:
        return take_answer(peer, frame, err);
    default:
        return frame_malformed(frame, err);
    }
}

static size_t on_input(void *owner, struct slice input)
{
    struct rpc_peer *peer = owner;
    if (peer->state == PEER_READY)
        peer->give_up_ms = NO_DEADLINE;
    struct slice rest = input;
    for (const struct io_stream *stream = peer->stream; peer->stream == stream;) {
        struct frame frame;
        struct error err;
        int taken = frame_take(&rest, &peer->greeting, peer->rpc->cluster_id, &frame, &err);
        if (taken == 0)
            break;
        if (taken < 0 || take_frame(peer, &frame, &err) < 0)
            give_up(peer, err.code, err.message);
    }
    return input.len - rest.len;
}

static void on_ended(void *owner, const struct error *reason)
{
    struct rpc_peer *peer = owner;
    struct error failure = *reason;
    failure.code = peer->state == PEER_READY ? ERR_CONNECTION_LOST : ERR_NOT_CONNECTED;
    io_log(peer->rpc->io, peer->state == PEER_READY ? LOG_INFO : level_of_failed_dial(peer), "%s", reason->message);
    peer->suspect = false;
    disconnect(peer, &failure);
}

static void dial_when_due(struct rpc_peer *peer)
{
    static const struct io_stream_handlers handlers = {.input = on_input, .ended = on_ended};
    if (now_ms(peer) < peer->redial_ms) {
        wake_by(peer, peer->redial_ms);
        return;
    }
    peer->state = PEER_DIALING;
    peer->stream = io_connect(peer->rpc->io, peer->address);
    if (io_cluster_tls(peer->rpc->io) != NULL)
        io_stream_start_tls(peer->stream, io_cluster_tls(peer->rpc->io), TLS_CLIENT);
    io_stream_start(peer->stream, &handlers, peer);
    frame_put_hello(io_stream_output(peer->stream), peer->rpc->cluster_id);
    start_deadline(peer, &peer->give_up_ms, DIAL_TIMEOUT_MS);
}

static struct buf *output(struct rpc_peer *peer)
{
    if (LIKELY(peer->state == PEER_READY))
        return ready_output(peer);
    if (peer->state == PEER_IDLE)
        dial_when_due(peer);
    if (peer->suspect)
        start_deadline(peer, &peer->drop_held_ms, SUSPECT_HOLD_MS);
    return &peer->held;
}

/* Returns the earliest deadline of those that are left. */
static uint64_t expire_calls(struct rpc_peer *peer)
{
    struct failed_calls *batch = NULL;
    struct error reason;
    error_format(&reason, ERR_TIMEOUT, "%s did not answer in time", peer->address);
    uint64_t earliest_ms = NO_DEADLINE;
    LIST_FOR_EACH (call, &peer->calls, struct rpc_call, link) {
        if (call->deadline_ms <= now_ms(peer))
            fail_call(peer, call, &reason, &batch);
        else
            earliest_ms = MIN(earliest_ms, call->deadline_ms);
    }
    return earliest_ms;
}

static void on_timer(struct io_timer *timer)
{
    struct rpc_peer *peer = CONTAINER_OF(timer, struct rpc_peer, timer);
    if (peer->drop_held_ms <= now_ms(peer)) {
        struct error reason;
        error_format(&reason, ERR_NOT_CONNECTED, "cannot connect to %s: it does not answer", peer->address);
        fail_all(peer, &reason);
    }
    uint64_t next_ms = expire_calls(peer);
    if (peer->give_up_ms <= now_ms(peer)) {
        peer->suspect = true;
        give_up(peer, ERR_NOT_CONNECTED, "it does not answer");
        return;
    }
    if (peer->state == PEER_IDLE && peer->held.len > 0)
        dial_when_due(peer);
    if (peer->probe_ms <= now_ms(peer)) {
        peer->probe_ms = NO_DEADLINE;
        if (peer->calls.len > 0) {
            frame_put(ready_output(peer), (struct frame){.kind = FRAME_ALIVE});
            start_deadline(peer, &peer->probe_ms, RPC_ALIVE_MS);
        }
    }
    wake_by(peer, MIN(next_ms, peer->give_up_ms));
    wake_by(peer, MIN(peer->probe_ms, peer->drop_held_ms));
}

struct rpc_peer *rpc_peer(struct rpc *rpc, const char *address)
{
    struct rpc_peer *peer = hashmap_get(&rpc->peers, slice_of_string(address));
    if (peer != NULL)
        return peer;
    peer = MEM_NEW(struct rpc_peer);
    peer->rpc = rpc;
    peer->address = mem_strdup(address);
    peer->timer.fire = on_timer;
    peer->give_up_ms = peer->drop_held_ms = peer->probe_ms = NO_DEADLINE;
    hashmap_put(&rpc->peers, slice_of_string(peer->address), peer);
    return peer;
}

const char *rpc_peer_address(const struct rpc_peer *peer)
{
    return peer->address;
}

size_t rpc_peer_backlog(const struct rpc_peer *peer)
{
    return peer->state == PEER_READY ? io_stream_backlog(peer->stream) : peer->held.len;
}

static int shutting_down(struct error *err)
{
    return error_set(err, ERR_SHUTDOWN, "Server shutdown in progress");
}

static int send_message(struct rpc_peer *peer, struct frame frame, const ProtobufCMessage *message,
                        size_t backlog_bytes_max, struct error *err)
{
    const struct method_types *types = &rpc_methods[frame.number];
    ASSERT(message->descriptor == types->request && (types->response == NULL) == (frame.kind == FRAME_NOTICE));
    if (peer->rpc->closed)
        return shutting_down(err);
    if (rpc_peer_backlog(peer) > backlog_bytes_max)
        return error_set(err, ERR_NOT_CONNECTED, "%s is too far behind to take more requests", peer->address);
    return frame_put_message(output(peer), frame, message, err);
}

void rpc_start(struct rpc_peer *peer, enum rpc_method method, const void *request, uint64_t deadline_ms,
               struct rpc_call *call)
{
    ASSERT(call->link.list == NULL);
    call->method = method;
    call->id = ++peer->last_call_id;
    call->deadline_ms = deadline_ms;
    struct error err;
    if (send_message(peer, (struct frame){FRAME_REQUEST, method, call->id}, request, RPC_BACKLOG_BYTES_MAX, &err) < 0) {
        struct failed_calls *batch = NULL;
        fail_call(peer, call, &err, &batch);
        return;
    }
    call->peer = peer;
    list_append(&peer->calls, &call->link);
    hashmap_put(&peer->calls_by_id, HASH_KEY(call->id), call);
    wake_by(peer, deadline_ms);
    if (peer->state == PEER_READY)
        start_deadline(peer, &peer->probe_ms, RPC_ALIVE_MS);
}

void rpc_notify(struct rpc_peer *peer, enum rpc_method method, const void *message)
{
    struct error err;
    if (send_message(peer, (struct frame){FRAME_NOTICE, method}, message, RPC_BACKLOG_BYTES_MAX / 2, &err) < 0 &&
        err.code == ERR_PACKET_TOO_LARGE)
        io_log(peer->rpc->io, LOG_ERROR, "dropped %s for %s: %s", rpc_methods[method].name, peer->address, err.message);
}

struct waiting_call {
    struct rpc_call call;
    struct fiber_cond done;
    void *response;
    struct error *err;
};

static void wake_caller(struct rpc_call *call, void *response, const struct error *err)
{
    struct waiting_call *waiting = CONTAINER_OF(call, struct waiting_call, call);
    waiting->response = response;
    if (err != NULL)
        *waiting->err = *err;
    fiber_cond_signal(&waiting->done);
}

void *rpc_call(struct rpc_peer *peer, enum rpc_method method, const void *request, uint64_t deadline_ms,
               struct arena *arena, struct error *err)
{
    struct waiting_call waiting = {.call = {.done = wake_caller, .arena = arena}, .err = err};
    rpc_start(peer, method, request, deadline_ms, &waiting.call);
    if (fiber_cond_wait(peer->rpc->io, &waiting.done, NO_DEADLINE, err) < 0)
        rpc_cancel(&waiting.call);
    return waiting.response;
}

void peer_announce_cluster(struct rpc_peer *peer)
{
    struct error err;
    if (peer->stream == NULL)
        return;
    frame_put_hello(io_stream_output(peer->stream), peer->rpc->cluster_id);
    if (greeting_check(&peer->greeting, peer->rpc->cluster_id, &err) < 0)
        give_up(peer, err.code, err.message);
}

void peer_close(struct rpc_peer *peer)
{
    struct error reason;
    shutting_down(&reason);
    disconnect(peer, &reason);
}

void peer_free(struct rpc_peer *peer)
{
    hashmap_fini(&peer->calls_by_id);
    free(peer->address);
    free(peer);
}
