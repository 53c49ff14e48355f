/* The commands of prepared statements. */
#include "common/base/mem.h"
#include "sqlnode/mysql/connection.h"
#include "sqlnode/mysql/parameters.h"

/* A cursor is a result that waits in memory. One that would take a connection past this is sent at once, which the
 * protocol allows a server to do. */
#define CURSORS_BYTES_MAX (16 * MIB)
#define CURSOR_READ_ONLY 1

struct long_data {
    bool is_given;
    struct buf bytes;
};

struct wire_statement {
    uint32_t id;
    struct prepared *prepared;
    size_t parameter_count;
    bool has_types; /* a client declares them once, and again only if they change */
    struct parameter_type *types;

    struct long_data *long_data;     /* NULL unless there is some */
    enum error_code long_data_error; /* that command has no reply, so the next execution tells */

    bool has_cursor;
    struct buf cursor; /* its rows, as packets */
    size_t cursor_position;
};

static void drop_long_data(struct connection *connection, struct wire_statement *statement)
{
    for (size_t i = 0; statement->long_data != NULL && i < statement->parameter_count; i++) {
        connection->long_data_bytes -= statement->long_data[i].bytes.len;
        buf_fini(&statement->long_data[i].bytes);
    }
    free(statement->long_data);
    statement->long_data = NULL;
    statement->long_data_error = ERR_NONE;
}

static void close_cursor(struct connection *connection, struct wire_statement *statement)
{
    if (!statement->has_cursor)
        return;
    connection->cursor_bytes -= statement->cursor.len;
    buf_fini(&statement->cursor);
    statement->has_cursor = false;
}

static void free_statement(struct connection *connection, struct wire_statement *statement)
{
    drop_long_data(connection, statement);
    close_cursor(connection, statement);
    session_free_prepared(connection->session, statement->prepared);
    free(statement->types);
    free(statement);
}

void connection_free_statements(struct connection *connection)
{
    struct wire_statement *statement;
    for (size_t position = 0; (statement = hashmap_next(&connection->statements, &position)) != NULL;)
        free_statement(connection, statement);
    hashmap_fini(&connection->statements);
    connection->statements = (struct hashmap){0};
}

static void refuse_malformed(struct connection *connection)
{
    struct error err;
    error_format(&err, ERR_MALFORMED_PACKET, "Malformed communication packet.");
    connection_refuse(connection, &err);
}

/* ---- COM_STMT_PREPARE ---- */

/* With a `stride` of 0 it repeats one column. */
static void reply_columns(struct connection *connection, const struct result_column *columns, size_t count,
                          size_t stride)
{
    for (size_t i = 0; i < count; i++) {
        size_t start = packet_begin(connection);
        put_column_definition(connection, &columns[i * stride]);
        packet_end(connection, start);
    }
    if (count > 0)
        reply_end_of_columns(connection);
}

static void prepare(struct connection *connection, struct slice text)
{
    struct prepared *prepared;
    const struct result_column *columns = NULL;
    size_t column_count;
    struct error err;
    if (session_prepare(connection->session, text, &prepared, &columns, &column_count, &err) < 0) {
        result_end(connection, -1, 0, &err);
        return;
    }
    struct wire_statement *statement = MEM_NEW(struct wire_statement);
    do
        statement->id = ++connection->last_statement_id;
    while (statement->id == 0 || hashmap_get(&connection->statements, HASH_KEY(statement->id)) != NULL);
    statement->prepared = prepared;
    statement->parameter_count = prepared_parameter_count(prepared);
    statement->types = MEM_ARRAY(struct parameter_type, statement->parameter_count + 1);
    hashmap_put(&connection->statements, HASH_KEY(statement->id), statement);

    struct buf *reply = &connection->reply;
    const struct context *context = session_context(connection->session);
    size_t start = packet_begin(connection);
    buf_put_byte(reply, HEADER_OK);
    buf_put_le(reply, statement->id, 4);
    buf_put_le(reply, column_count, 2);
    buf_put_le(reply, statement->parameter_count, 2);
    buf_put_byte(reply, 0);
    buf_put_le(reply, MIN(context->eval.warnings.count, 0xffff), 2);
    packet_end(connection, start);
    struct result_column parameter = {.name = "?", .type = type_varchar(0, context->eval.collation)};
    reply_columns(connection, &parameter, statement->parameter_count, 0);
    reply_columns(connection, columns, column_count, 1);
    session_tidy(connection->session);
}

/* ---- COM_STMT_EXECUTE ---- */

static int read_parameters(struct connection *connection, struct wire_statement *statement, struct reader *request,
                           struct value *values, struct type *types, struct error *err)
{
    const struct context *context = session_context(connection->session);
    size_t count = statement->parameter_count;
    if (count == 0)
        return 0;
    struct slice nulls = read_bytes(request, (count + 7) / 8);
    if (read_byte(request) != 0) {
        struct slice declared = read_bytes(request, count * sizeof(*statement->types));
        statement->has_types = !request->failed;
        if (statement->has_types)
            memcpy(statement->types, declared.data, declared.len);
    }
    if (request->failed || !statement->has_types)
        return error_set(err, ERR_WRONG_ARGUMENTS, "Incorrect arguments to mysqld_stmt_execute");
    for (size_t i = 0; i < count; i++) {
        struct parameter_type declared = statement->types[i];
        if (statement->long_data != NULL && statement->long_data[i].is_given)
            parameter_of_bytes(context, declared, buf_slice(&statement->long_data[i].bytes), &connection->arena,
                               &values[i], &types[i]);
        else if (nulls.data[i / 8] & BIT(i % 8))
            values[i] = VALUE_OF_NULL;
        else if (parameter_read(context, declared, request, &connection->arena, &values[i], &types[i], err) < 0)
            return -1;
    }
    return 0;
}

/* Moves the rows out of the reply. */
static void open_cursor(struct connection *connection, struct wire_statement *statement)
{
    const struct result *result = &connection->result;
    statement->has_cursor = true;
    statement->cursor_position = 0;
    buf_put(&statement->cursor, slice_after(buf_slice(&connection->reply), result->rows_start));
    connection->cursor_bytes += statement->cursor.len;
    connection->reply.len = result->columns_end;
    connection->sequence = result->columns_end_sequence;
}

static void execute(struct connection *connection, struct wire_statement *statement, struct reader *request)
{
    bool wants_cursor = read_byte(request) & CURSOR_READ_ONLY;
    read_le(request, 4); /* an iteration count, which is always 1 */
    struct value *values = arena_alloc(&connection->arena, (statement->parameter_count + 1) * sizeof(*values));
    struct type *types = arena_alloc(&connection->arena, (statement->parameter_count + 1) * sizeof(*types));
    struct error err;
    int status = read_parameters(connection, statement, request, values, types, &err);
    if (request->failed) {
        refuse_malformed(connection);
        return;
    }
    if (statement->long_data_error == ERR_PACKET_TOO_LARGE)
        status = error_set(&err, ERR_UNKNOWN,
                           "Parameter of prepared statement which is set through mysql_send_long_data() is longer than "
                           "'max_allowed_packet' bytes");
    else if (statement->long_data_error != ERR_NONE)
        status = error_set(&err, ERR_WRONG_ARGUMENTS, "Incorrect arguments to mysqld_stmt_send_long_data");

    close_cursor(connection, statement);
    result_begin(connection, true);
    struct result *result = &connection->result;
    if (wants_cursor)
        result->cursor_bytes_max = CURSORS_BYTES_MAX - connection->cursor_bytes;
    if (status == 0)
        status = session_execute(connection->session, statement->prepared, values, types, &err);
    if (status == 0 && result->columns != NULL && connection->reply.len < result->cursor_bytes_max)
        open_cursor(connection, statement);
    result_end(connection, status, statement->has_cursor ? STATUS_CURSOR_EXISTS : 0, &err);
    if (statement->long_data != NULL || statement->long_data_error != ERR_NONE)
        drop_long_data(connection, statement);
}

/* ---- The other commands ---- */

static void fetch(struct connection *connection, struct wire_statement *statement, struct reader *request)
{
    uint64_t wanted = read_le(request, 4);
    struct error err;
    if (request->failed) {
        refuse_malformed(connection);
        return;
    }
    if (!statement->has_cursor) {
        error_format(&err, ERR_NO_OPEN_CURSOR, "The statement (%u) has no open cursor.", statement->id);
        reply_error(connection, &err);
        return;
    }
    while (wanted > 0 && statement->cursor_position < statement->cursor.len) {
        const uint8_t *packet = statement->cursor.data + statement->cursor_position;
        size_t len = load_le(packet, 3);
        buf_put(&connection->reply, slice_of(packet, 3));
        buf_put_byte(&connection->reply, connection->sequence++);
        buf_put(&connection->reply, slice_of(packet + PACKET_HEADER_BYTES, len));
        statement->cursor_position += PACKET_HEADER_BYTES + len;
        wanted -= len < PACKET_PAYLOAD_BYTES_MAX;
    }
    if (wanted > 0)
        close_cursor(connection, statement);
    reply_end_of_rows(connection, statement->has_cursor ? STATUS_CURSOR_EXISTS : STATUS_LAST_ROW_SENT);
}

static void take_long_data(struct connection *connection, struct wire_statement *statement, struct reader *request)
{
    size_t parameter = read_le(request, 2);
    if (request->failed || parameter >= statement->parameter_count) {
        statement->long_data_error = ERR_WRONG_ARGUMENTS;
    } else if (connection->long_data_bytes + request->rest.len > connection->request_bytes_max) {
        statement->long_data_error = ERR_PACKET_TOO_LARGE;
    } else {
        if (statement->long_data == NULL)
            statement->long_data = MEM_ARRAY(struct long_data, statement->parameter_count);
        statement->long_data[parameter].is_given = true;
        buf_put(&statement->long_data[parameter].bytes, request->rest);
        connection->long_data_bytes += request->rest.len;
    }
}

static void reply_unknown_statement(struct connection *connection, enum command command, uint32_t id)
{
    if (command == COM_STMT_CLOSE || command == COM_STMT_SEND_LONG_DATA)
        return;
    const char *name = command == COM_STMT_EXECUTE ? "execute" : command == COM_STMT_FETCH ? "fetch" : "reset";
    struct error err;
    error_format(&err, ERR_UNKNOWN_STMT_HANDLER, "Unknown prepared statement handler (%u) given to mysqld_stmt_%s", id,
                 name);
    reply_error(connection, &err);
}

void connection_serve_statement(struct connection *connection, enum command command, struct reader *request)
{
    if (command == COM_STMT_PREPARE) {
        prepare(connection, request->rest);
        return;
    }
    uint32_t id = (uint32_t)read_le(request, 4);
    struct wire_statement *statement = hashmap_get(&connection->statements, HASH_KEY(id));
    if (request->failed) {
        refuse_malformed(connection);
    } else if (statement == NULL) {
        reply_unknown_statement(connection, command, id);
    } else if (command == COM_STMT_EXECUTE) {
        execute(connection, statement, request);
    } else if (command == COM_STMT_FETCH) {
        fetch(connection, statement, request);
    } else if (command == COM_STMT_SEND_LONG_DATA) {
        take_long_data(connection, statement, request);
    } else if (command == COM_STMT_CLOSE) {
        free_statement(connection, hashmap_remove(&connection->statements, HASH_KEY(id)));
    } else {
        drop_long_data(connection, statement);
        close_cursor(connection, statement);
        reply_ok(connection, 0);
    }
}
