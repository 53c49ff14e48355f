/* The commands of a client that has logged in. */
#include "sqlnode/catalog/format.h"
#include "sqlnode/mysql/connection.h"

/* A script of statements that never wait still gives other connections their turn. */
#define STATEMENTS_PER_TURN 256

enum { OPTION_MULTI_STATEMENTS_ON, OPTION_MULTI_STATEMENTS_OFF };

static void query(struct connection *connection, struct slice text)
{
    bool allows_several = connection->capabilities & CLIENT_MULTI_STATEMENTS;
    /* A statement that reads a file overwrites the request. */
    struct buf request = connection->request;
    connection->request = (struct buf){0};
    for (size_t count = 1; connection->stream != NULL; count++) {
        struct slice rest = SLICE_NONE;
        struct error err;
        result_begin(connection, false);
        int status = session_query(connection->session, text, allows_several ? &rest : NULL, &err);
        result_end(connection, status, rest.len > 0 ? STATUS_MORE_RESULTS : 0, &err);
        if (status < 0 || rest.len == 0)
            break;
        text = rest;
        if (count % STATEMENTS_PER_TURN == 0)
            fiber_yield(connection->server->io);
    }
    buf_fini(&connection->request);
    connection->request = request;
}

static void list_fields(struct connection *connection, struct reader *request)
{
    struct buf select = {0};
    buf_put_string(&select, "SELECT * FROM ");
    quote_name(arena_string(&connection->arena, read_terminated(request)), &select);
    struct slice pattern = read_terminated(request);
    struct prepared *prepared;
    const struct result_column *columns;
    size_t count;
    struct error err;
    if (session_prepare(connection->session, buf_slice(&select), &prepared, &columns, &count, &err) < 0) {
        reply_error(connection, &err);
    } else {
        for (size_t i = 0; i < count; i++) {
            if (pattern.len > 0 &&
                !collation_like(COLLATION_SYSTEM, slice_of_string(columns[i].name), pattern, '\\', NULL))
                continue;
            size_t start = packet_begin(connection);
            put_column_definition(connection, &columns[i]);
            buf_put_byte(&connection->reply, TEXT_NULL); /* its default, which is not told */
            packet_end(connection, start);
        }
        reply_end_of_rows(connection, 0);
        session_free_prepared(connection->session, prepared);
    }
    session_tidy(connection->session);
    buf_fini(&select);
}

static void report_statistics(struct connection *connection)
{
    const struct session_host *host = connection->server->loop->host;
    uint64_t uptime_s = (io_now_ms(connection->server->io) - host->started_ms) / 1000;
    uint64_t questions = host_counter(host, COUNTER_QUESTIONS);
    size_t start = packet_begin(connection);
    buf_printf(&connection->reply, "Uptime: %lu  Threads: %zu  Questions: %lu  Queries per second avg: %.3f", uptime_s,
               (size_t)host->connection_count, questions, (double)questions / (double)MAX(uptime_s, 1));
    packet_end(connection, start);
}

static void reply_unknown_command(struct connection *connection)
{
    struct error err;
    error_format(&err, ERR_UNKNOWN_COMMAND, "Unknown command");
    reply_error(connection, &err);
}

static void set_option(struct connection *connection, struct reader *request)
{
    uint64_t option = read_le(request, 2);
    if (request->failed || option > OPTION_MULTI_STATEMENTS_OFF) {
        reply_unknown_command(connection);
        return;
    }
    connection->capabilities &= ~(uint32_t)CLIENT_MULTI_STATEMENTS;
    if (option == OPTION_MULTI_STATEMENTS_ON)
        connection->capabilities |= CLIENT_MULTI_STATEMENTS;
    reply_end_of_rows(connection, 0);
}

void connection_serve(struct connection *connection)
{
    struct reader request = reader_of(buf_slice(&connection->request));
    enum command command = read_byte(&request);
    struct error err;
    connection->result = (struct result){0};
    switch (command) {
    case COM_QUERY:
        query(connection, request.rest);
        break;
    case COM_STMT_PREPARE ... COM_STMT_RESET:
    case COM_STMT_FETCH:
        connection_serve_statement(connection, command, &request);
        break;
    case COM_QUIT:
        connection_close(connection);
        break;
    case COM_PING:
        reply_ok(connection, 0);
        break;
    case COM_INIT_DB:
        result_end(connection, connection_use(connection, request.rest, &err), 0, &err);
        break;
    case COM_FIELD_LIST:
        list_fields(connection, &request);
        break;
    case COM_STATISTICS:
        report_statistics(connection);
        break;
    case COM_SET_OPTION:
        set_option(connection, &request);
        break;
    case COM_CHANGE_USER:
        connection_change_user(connection, &request);
        break;
    case COM_RESET_CONNECTION:
        connection_reset(connection);
        break;
    default:
        reply_unknown_command(connection);
    }
}

/* ---- LOAD DATA LOCAL ---- */

int client_request_file(struct session_client *client, struct slice name, struct error *err)
{
    struct connection *connection = CONTAINER_OF(client, struct connection, client);
    if (!(connection->capabilities & CLIENT_LOCAL_FILES) ||
        !globals_number(connection->server->loop->services.globals, VAR_LOCAL_INFILE))
        return error_set(err, ERR_LOCAL_FILES_DISABLED,
                         "Loading local data is disabled; this must be enabled on both the client and server sides");
    size_t start = packet_begin(connection);
    buf_put_byte(&connection->reply, HEADER_LOCAL_FILE);
    buf_put(&connection->reply, name);
    packet_end(connection, start);
    return 0;
}

int client_read_file(struct session_client *client, struct slice *chunk, struct error *err)
{
    struct connection *connection = CONTAINER_OF(client, struct connection, client);
    uint64_t timeout_s = context_number(session_context(connection->session), VAR_NET_READ_TIMEOUT);
    if (connection_exchange(connection, io_now_ms(connection->server->io) + 1000 * timeout_s, err) < 0)
        return -1;
    *chunk = buf_slice(&connection->request);
    return 0;
}
