/* The life of a connection, and the framing of its requests. */
#include "sqlnode/mysql/connection.h"

#include "common/base/mem.h"
#include "sqlnode/mysql/server.h"

#define LOGIN_REQUEST_BYTES_MAX (128 * KIB)
#define BACKLOG_BYTES_MAX (256 * KIB)
#define KEPT_BUFFER_BYTES_MAX (32 * KIB)
#define LOGIN_WRITE_TIMEOUT_S 10

static void release(void *argument)
{
    struct connection *connection = argument;
    connection_end_session(connection);
    connection->server->loop->host->connection_count--;
    list_remove(&connection->link);
    budget_charge(&connection->memory, 0);
    free(connection->request_refusal);
    buf_fini(&connection->request);
    buf_fini(&connection->reply);
    arena_fini(&connection->arena);
    arena_fini(&connection->row_arena);
    free((char *)connection->login.address);
    free(connection);
}

void connection_close(struct connection *connection)
{
    if (connection->stream == NULL)
        return;
    io_stream_close(connection->stream);
    connection->stream = NULL;
    io_timer_stop(connection->server->io, &connection->idle_timer);
    fiber_cond_broadcast(&connection->changed);
    if (connection->session != NULL)
        session_abandon(connection->session);
    if (connection->state == CONNECTION_IDLE)
        fiber_spawn(connection->server->io, release, connection);
}

static void hand_over(struct connection *connection)
{
    if (connection->stream != NULL && connection->reply.len > 0)
        buf_put(io_stream_output(connection->stream), buf_slice(&connection->reply));
    connection->reply.len = 0;
    connection->result.can_rewind = false;
}

void connection_refuse(struct connection *connection, const struct error *err)
{
    reply_error(connection, err);
    hand_over(connection);
    connection_close(connection);
}

static int wait_for_change(struct connection *connection, uint64_t deadline_ms, struct error *err)
{
    if (connection->stream != NULL &&
        fiber_cond_wait(connection->server->io, &connection->changed, deadline_ms, err) < 0)
        connection_close(connection);
    if (connection->stream == NULL)
        return error_set(err, ERR_QUERY_INTERRUPTED, "The client's connection is closed");
    return 0;
}

int connection_flush(struct connection *connection, struct error *err)
{
    hand_over(connection);
    uint64_t timeout_s = connection->session != NULL
                             ? context_number(session_context(connection->session), VAR_NET_WRITE_TIMEOUT)
                             : LOGIN_WRITE_TIMEOUT_S;
    /* The time limit is on a client that reads nothing, not on one that reads slowly. */
    while (connection->stream == NULL || io_stream_backlog(connection->stream) > BACKLOG_BYTES_MAX) {
        if (connection->stream == NULL)
            return wait_for_change(connection, NO_DEADLINE, err);
        struct io *io = connection->server->io;
        size_t backlog = io_stream_backlog(connection->stream);
        if (fiber_cond_wait(io, &connection->changed, io_now_ms(io) + 1000 * timeout_s, err) < 0 &&
            connection->stream != NULL &&
            (err->code != ERR_TIMEOUT || io_stream_backlog(connection->stream) == backlog))
            connection_close(connection);
    }
    return 0;
}

static void take_requests(struct connection *connection, enum connection_state state)
{
    connection->state = state;
    connection->request.len = 0;
    io_stream_pause(connection->stream, false);
}

int connection_exchange(struct connection *connection, uint64_t deadline_ms, struct error *err)
{
    if (connection_flush(connection, err) < 0)
        return -1;
    take_requests(connection, CONNECTION_AWAITING);
    while (connection->state == CONNECTION_AWAITING)
        if (wait_for_change(connection, deadline_ms, err) < 0)
            return -1;
    return 0;
}

/* ---- Between commands ---- */

/* The timer moves only when it must fire sooner, which spares most commands a change of the timer heap. */
static void watch_idleness(struct connection *connection)
{
    struct io_timer *timer = &connection->idle_timer;
    if (timer->heap_position == 0 || timer->deadline_ms > connection->idle_deadline_ms)
        io_timer_start(connection->server->io, timer, connection->idle_deadline_ms);
}

static void idle_timer_fired(struct io_timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, idle_timer);
    if (connection->state != CONNECTION_IDLE)
        return;
    if (io_now_ms(connection->server->io) >= connection->idle_deadline_ms)
        connection_close(connection);
    else
        watch_idleness(connection);
}

static void shrink(struct buf *buffer)
{
    if (buffer->capacity > KEPT_BUFFER_BYTES_MAX)
        buf_fini(buffer);
}

static void become_idle(struct connection *connection)
{
    struct error err;
    if (connection_flush(connection, &err) < 0) {
        release(connection);
        return;
    }
    const struct context *context = session_context(connection->session);
    connection->sequence = 0;
    connection->request_bytes_max = context_number(context, VAR_MAX_ALLOWED_PACKET);
    connection->idle_deadline_ms = io_now_ms(connection->server->io) + 1000 * context_number(context, VAR_WAIT_TIMEOUT);
    watch_idleness(connection);
    shrink(&connection->request);
    shrink(&connection->reply);
    budget_charge(&connection->memory, connection->long_data_bytes);
    arena_reset(&connection->arena);
    take_requests(connection, CONNECTION_IDLE);
}

static void serve(void *argument)
{
    connection_serve(argument);
    become_idle(argument);
}

/* ---- Framing ---- */

static void refuse(struct connection *connection, enum error_code code, const char *message)
{
    struct error err;
    error_format(&err, code, "%s", message);
    connection_refuse(connection, &err);
}

/* Sets `request_refusal` unless there is room for `len` more bytes. */
static void admit_payload(struct connection *connection, size_t len)
{
    struct error err;
    budget_charge(&connection->memory, connection->long_data_bytes + connection->request.len + len);
    if (connection->request.len + len > connection->request_bytes_max)
        error_format(&err, ERR_PACKET_TOO_LARGE, "Got a packet bigger than 'max_allowed_packet' bytes");
    else if (budget_check(&connection->memory, &err) == 0)
        return;
    connection->request_refusal = MEM_NEW(struct error);
    *connection->request_refusal = err;
    budget_charge(&connection->memory, connection->long_data_bytes);
}

static size_t skip_payload(struct connection *connection, size_t available)
{
    size_t skipped = MIN(available, connection->skipped_bytes_left);
    connection->skipped_bytes_left -= skipped;
    if (connection->skipped_bytes_left == 0 && connection->is_last_skipped_packet)
        connection_refuse(connection, connection->request_refusal);
    return skipped;
}

static void start_request(struct connection *connection)
{
    if (connection->state == CONNECTION_IDLE)
        fiber_spawn(connection->server->io, serve, connection);
    else
        fiber_cond_signal(&connection->changed);
    connection->state = CONNECTION_BUSY;
}

/* Returns how much it took, which is 0 if it needs more. */
static size_t take_packet(struct connection *connection, struct slice input)
{
    if (connection->skipped_bytes_left > 0)
        return skip_payload(connection, input.len);
    if (input.len < PACKET_HEADER_BYTES)
        return 0;
    size_t len = load_le(input.data, 3);
    if (input.data[3] != connection->sequence) {
        connection->sequence = input.data[3] + 1;
        refuse(connection, ERR_PACKETS_OUT_OF_ORDER, "Got packets out of order");
        return 0;
    }
    if (connection->request_refusal == NULL)
        admit_payload(connection, len);
    if (connection->request_refusal != NULL) {
        connection->sequence++;
        connection->is_last_skipped_packet = len < PACKET_PAYLOAD_BYTES_MAX;
        connection->skipped_bytes_left = len;
        buf_fini(&connection->request);
        if (connection->session == NULL)
            connection_refuse(connection, connection->request_refusal);
        else
            skip_payload(connection, 0);
        return PACKET_HEADER_BYTES;
    }
    if (input.len < PACKET_HEADER_BYTES + len)
        return 0;
    connection->sequence++;
    buf_put(&connection->request, slice_of(input.data + PACKET_HEADER_BYTES, len));
    if (len < PACKET_PAYLOAD_BYTES_MAX)
        start_request(connection);
    return PACKET_HEADER_BYTES + len;
}

/* A busy connection is paused only once it has more input, so that it still notices a client that leaves. */
static size_t take_input(void *owner, struct slice input)
{
    struct connection *connection = owner;
    size_t consumed = 0;
    while (consumed < input.len && connection->stream != NULL) {
        if (connection->state == CONNECTION_BUSY) {
            io_stream_pause(connection->stream, true);
            break;
        }
        size_t taken = take_packet(connection, slice_after(input, consumed));
        if (taken == 0)
            break;
        consumed += taken;
    }
    return consumed;
}

static void stream_ended(void *owner, const struct error *reason)
{
    connection_close(owner);
}

static void stream_drained(void *owner)
{
    fiber_cond_signal(&((struct connection *)owner)->changed);
}

/* ---- The server ---- */

static void hang_up(struct session_client *client)
{
    connection_close(CONTAINER_OF(client, struct connection, client));
}

static void greet(void *argument)
{
    struct connection *connection = argument;
    struct mysql_server *server = connection->server;
    struct error err;
    while (!server->is_open && connection->stream != NULL)
        if (wait_for_change(connection, NO_DEADLINE, &err) < 0)
            break;
    if (connection->stream != NULL)
        connection_log_in(connection);
    if (connection->session == NULL)
        loop_count_event(server->loop, COUNTER_ABORTED_CONNECTS);
    become_idle(connection);
}

static void accept_client(void *owner, struct io_stream *stream)
{
    static const struct io_stream_handlers handlers = {take_input, stream_ended, stream_drained};
    struct mysql_server *server = owner;
    struct session_host *host = server->loop->host;
    struct connection *connection = MEM_NEW(struct connection);
    *connection = (struct connection){
        .server = server,
        .stream = stream,
        .state = CONNECTION_BUSY,
        .idle_timer.fire = idle_timer_fired,
        .request_bytes_max = LOGIN_REQUEST_BYTES_MAX,
        .memory.budget = &host->memory,
        .login.address = mem_strdup(io_stream_peer(stream)),
        .client = {result_receiver, hang_up, client_request_file, client_read_file},
    };
    list_append(&server->connections, &connection->link);
    loop_count_event(server->loop, COUNTER_CONNECTIONS);
    io_stream_start(stream, &handlers, connection);
    if (++host->connection_count > globals_number(&host->globals, VAR_MAX_CONNECTIONS))
        refuse(connection, ERR_TOO_MANY_CONNECTIONS, "Too many connections");
    fiber_spawn(server->io, greet, connection);
}

static void open_server(struct io_task *task)
{
    struct mysql_server *server = CONTAINER_OF(task, struct mysql_server, opening);
    server->is_open = true;
    LIST_FOR_EACH (connection, &server->connections, struct connection, link) {
        fiber_cond_signal(&connection->changed);
    }
}

int mysql_server_new(struct session_loop *loop, const char *address, bool is_shared, struct tls *tls,
                     struct mysql_server **result, struct error *err)
{
    struct mysql_server *server = MEM_NEW(struct mysql_server);
    *server = (struct mysql_server){.loop = loop, .io = loop->services.io, .tls = tls, .opening.run = open_server};
    if (io_listen(server->io, address, is_shared, accept_client, server, &server->listener, err) < 0) {
        free(server);
        return -1;
    }
    *result = server;
    return 0;
}

void mysql_server_open(struct mysql_server *server)
{
    io_post(server->io, &server->opening);
}

void mysql_server_close(struct mysql_server *server)
{
    io_listener_close(server->listener);
    LIST_FOR_EACH (connection, &server->connections, struct connection, link) {
        connection_close(connection);
    }
}

void mysql_server_free(struct mysql_server *server)
{
    ASSERT(server->connections.len == 0);
    free(server);
}
