/* The serving half: accepted connections, and the requests that are open on them. */
#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "common/io/tls.h"
#include "common/rpc/endpoint.h"
#include "common/rpc/message.h"

#define HELLO_TIMEOUT_MS 10000
#define OPEN_REQUEST_BYTES_MAX (256 * MIB)
#define SPARE_REQUESTS_MAX 256
#define WARNING_INTERVAL_MS 1000

struct connection {
    struct rpc *rpc;
    struct io_stream *stream; /* NULL once closed */
    struct greeting greeting;
    struct io_timer timer; /* for the HELLO, and after it for the next ALIVE */
    bool paused;
    size_t load; /* open requests and running fibers, which also keep a closed connection in memory */
    size_t open_request_bytes;
    bool reading; /* likewise */
    struct list_link link;
};

struct open_request {
    struct rpc_request request;
    struct connection *connection;
    enum rpc_method method;
    uint64_t id;
    size_t bytes;
    struct list_link link; /* while spare */
};

static bool is_overloaded(const struct connection *connection)
{
    return connection->load >= RPC_CONNECTION_LOAD_MAX || connection->open_request_bytes > OPEN_REQUEST_BYTES_MAX ||
           io_stream_backlog(connection->stream) > RPC_BACKLOG_BYTES_MAX;
}

/* Follows every change of load. It may free the connection. */
static void settle(struct connection *connection)
{
    if (connection->stream == NULL) {
        if (connection->load == 0 && !connection->reading)
            free(connection);
    } else if (connection->paused != is_overloaded(connection)) {
        connection->paused = !connection->paused;
        io_stream_pause(connection->stream, connection->paused);
    }
}

static void close_connection(struct connection *connection)
{
    io_stream_close(connection->stream);
    connection->stream = NULL;
    io_timer_stop(connection->rpc->io, &connection->timer);
    list_remove(&connection->link);
    settle(connection);
}

/* A node that is refused dials again at once, so the warnings are rationed. */
static void refuse(struct connection *connection, const char *cause)
{
    struct rpc *rpc = connection->rpc;
    if (io_now_ms(rpc->io) >= rpc->next_warning_ms) {
        rpc->next_warning_ms = io_now_ms(rpc->io) + WARNING_INTERVAL_MS;
        io_log(rpc->io, LOG_WARNING, "closed the connection from %s: %s", io_stream_peer(connection->stream), cause);
    }
    close_connection(connection);
}

static struct open_request *request_new(struct connection *connection, const struct frame *frame)
{
    struct rpc *rpc = connection->rpc;
    struct open_request *open = LIST_ITEM(list_pop(&rpc->spare_requests), struct open_request, link);
    if (open == NULL)
        open = MEM_NEW(struct open_request);
    open->connection = connection;
    open->method = frame->number;
    open->id = frame->id;
    open->bytes = frame->payload.len;
    connection->load++;
    connection->open_request_bytes += open->bytes;
    rpc->open_request_count++;
    return open;
}

static void request_free(struct open_request *open)
{
    arena_fini(&open->request.arena);
    free(open);
}

static void request_finish(struct open_request *open)
{
    struct connection *connection = open->connection;
    struct list *spares = &connection->rpc->spare_requests;
    connection->load--;
    connection->open_request_bytes -= open->bytes;
    connection->rpc->open_request_count--;
    if (spares->len < SPARE_REQUESTS_MAX) {
        open->connection = NULL;
        arena_reset(&open->request.arena);
        list_insert(spares, &open->link, spares->first);
    } else {
        request_free(open);
    }
    settle(connection);
}

static void put_failure(struct connection *connection, uint64_t id, const struct error *err)
{
    ASSERT(err->code != ERR_NONE);
    if (connection->stream != NULL)
        frame_put(io_stream_output(connection->stream),
                  (struct frame){FRAME_FAILURE, err->code, id, slice_of_string(err->message)});
}

static struct open_request *awaiting_answer(struct rpc_request *request)
{
    struct open_request *open = CONTAINER_OF(request, struct open_request, request);
    ASSERT(open->connection != NULL && rpc_methods[open->method].response != NULL);
    return open;
}

void rpc_reply(struct rpc_request *request, const void *response)
{
    struct open_request *open = awaiting_answer(request);
    ASSERT(((const ProtobufCMessage *)response)->descriptor == rpc_methods[open->method].response);
    struct io_stream *stream = open->connection->stream;
    struct error err;
    if (stream != NULL &&
        frame_put_message(io_stream_output(stream), (struct frame){FRAME_RESPONSE, 0, open->id}, response, &err) < 0)
        put_failure(open->connection, open->id, &err);
    request_finish(open);
}

void rpc_fail(struct rpc_request *request, const struct error *err)
{
    struct open_request *open = awaiting_answer(request);
    put_failure(open->connection, open->id, err);
    request_finish(open);
}

bool rpc_request_abandoned(const struct rpc_request *request)
{
    return CONTAINER_OF(request, struct open_request, request)->connection->stream == NULL;
}

static void run_handler(struct open_request *open)
{
    const struct served_method *served = &open->connection->rpc->served[open->method];
    bool is_notice = rpc_methods[open->method].response == NULL;
    served->handler.handle(served->owner, &open->request);
    if (is_notice)
        request_finish(open);
}

static void run_handler_on_fiber(void *argument)
{
    struct open_request *open = argument;
    struct connection *connection = open->connection;
    run_handler(open);
    connection->load--;
    settle(connection);
}

static int take_request(struct connection *connection, const struct frame *frame, struct error *err)
{
    struct rpc *rpc = connection->rpc;
    if (frame->number >= RPC_METHOD_LIMIT || rpc->served[frame->number].handler.handle == NULL) {
        error_format(err, ERR_BAD_REQUEST, "this node does not serve method %u", frame->number);
        if (frame->kind == FRAME_REQUEST)
            put_failure(connection, frame->id, err);
        return 0;
    }
    const struct method_types *types = &rpc_methods[frame->number];
    if ((types->response == NULL) != (frame->kind == FRAME_NOTICE))
        return frame_malformed(frame, err);

    struct open_request *open = request_new(connection, frame);
    open->request.message = message_decode(types->request, frame->payload, &open->request.arena);
    if (open->request.message == NULL) {
        request_finish(open);
        return frame_malformed(frame, err);
    }
    if (rpc->served[frame->number].handler.on_fiber) {
        connection->load++;
        fiber_spawn(rpc->io, run_handler_on_fiber, open);
    } else {
        run_handler(open);
    }
    return 0;
}

static int take_frame(struct connection *connection, const struct frame *frame, struct error *err)
{
    if (frame->kind == FRAME_REQUEST || frame->kind == FRAME_NOTICE)
        return take_request(connection, frame, err);
    if (frame->kind == FRAME_HELLO) /* the timer may still be waiting for it */
        io_timer_stop(connection->rpc->io, &connection->timer);
    else if (frame->kind != FRAME_ALIVE)
        return frame_malformed(frame, err);
    return 0;
}

static void schedule_alive(struct connection *connection)
{
    struct io *io = connection->rpc->io;
    if (connection->timer.heap_position == 0)
        io_timer_start(io, &connection->timer, io_now_ms(io) + RPC_ALIVE_MS);
}

static size_t on_input(void *owner, struct slice input)
{
    struct connection *connection = owner;
    struct slice rest = input;
    connection->reading = true;
    while (connection->stream != NULL && !is_overloaded(connection)) {
        struct frame frame;
        struct error err;
        int taken = frame_take(&rest, &connection->greeting, connection->rpc->cluster_id, &frame, &err);
        if (taken == 0)
            break;
        if (taken < 0 || take_frame(connection, &frame, &err) < 0)
            refuse(connection, err.message);
    }
    connection->reading = false;
    if (connection->stream != NULL)
        schedule_alive(connection);
    settle(connection);
    return input.len - rest.len;
}

static void on_ended(void *owner, const struct error *reason)
{
    struct connection *connection = owner;
    if (io_cluster_tls(connection->rpc->io) != NULL && !connection->greeting.received)
        refuse(connection, reason->message);
    else
        close_connection(connection);
}

static void on_drained(void *owner)
{
    settle(owner);
}

static void on_timer(struct io_timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, timer);
    if (!connection->greeting.received) {
        refuse(connection, "it sent no greeting");
        return;
    }
    frame_put(io_stream_output(connection->stream), (struct frame){.kind = FRAME_ALIVE});
    if (connection->paused)
        schedule_alive(connection);
}

static void on_accepted(void *owner, struct io_stream *stream)
{
    static const struct io_stream_handlers handlers = {on_input, on_ended, on_drained};
    struct rpc *rpc = owner;
    struct connection *connection = MEM_NEW(struct connection);
    *connection = (struct connection){.rpc = rpc, .stream = stream, .timer.fire = on_timer};
    list_append(&rpc->connections, &connection->link);
    io_timer_start(rpc->io, &connection->timer, io_now_ms(rpc->io) + HELLO_TIMEOUT_MS);
    if (io_cluster_tls(rpc->io) != NULL)
        io_stream_start_tls(stream, io_cluster_tls(rpc->io), TLS_SERVER);
    io_stream_start(stream, &handlers, connection);
    frame_put_hello(io_stream_output(stream), rpc->cluster_id);
}

int rpc_listen(struct rpc *rpc, const char *address, struct error *err)
{
    ASSERT(rpc->listener == NULL && !rpc->closed);
    if (io_listen(rpc->io, address, false, on_accepted, rpc, &rpc->listener, err) < 0)
        return -1;
    if (io_cluster_tls(rpc->io) != NULL || !io_listener_is_exposed(rpc->listener))
        return 0;
    io_listener_close(rpc->listener);
    rpc->listener = NULL;
    return error_set(err, ERR_BAD_OPTION,
                     "%s is not a loopback address, so it needs mutual TLS: run 'shoal cert', and pass --tls-dir",
                     address);
}

void rpc_serve(struct rpc *rpc, const struct rpc_handler *handlers, size_t count, void *owner)
{
    for (size_t i = 0; i < count; i++)
        rpc->served[handlers[i].method] = (struct served_method){handlers[i], owner};
}

void server_announce_cluster(struct rpc *rpc)
{
    LIST_FOR_EACH (connection, &rpc->connections, struct connection, link) {
        struct error err;
        frame_put_hello(io_stream_output(connection->stream), rpc->cluster_id);
        if (greeting_check(&connection->greeting, rpc->cluster_id, &err) < 0)
            refuse(connection, err.message);
    }
}

void server_close(struct rpc *rpc)
{
    if (rpc->listener != NULL)
        io_listener_close(rpc->listener);
    rpc->listener = NULL;
    LIST_FOR_EACH (connection, &rpc->connections, struct connection, link)
        close_connection(connection);
}

void server_free(struct rpc *rpc)
{
    ASSERT(rpc->open_request_count == 0);
    while (rpc->spare_requests.len > 0)
        request_free(LIST_ITEM(list_pop(&rpc->spare_requests), struct open_request, link));
}
