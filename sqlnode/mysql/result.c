/* Result sets, in the text and the binary protocol. */
#include "sqlnode/mysql/connection.h"

#define FLUSH_BYTES (16 * KIB)
#define BINARY_COLLATION_ID 63

enum column_flag {
    FLAG_NOT_NULL = BIT(0),
    FLAG_PRIMARY_KEY = BIT(1),
    FLAG_UNIQUE_KEY = BIT(2),
    FLAG_MULTIPLE_KEY = BIT(3),
    FLAG_BLOB = BIT(4),
    FLAG_UNSIGNED = BIT(5),
    FLAG_ZEROFILL = BIT(6),
    FLAG_BINARY = BIT(7),
    FLAG_ENUM = BIT(8),
    FLAG_AUTO_INCREMENT = BIT(9),
    FLAG_SET = BIT(11),
    FLAG_PART_OF_KEY = BIT(14),
};

static const struct wire_form {
    enum wire_type type;
    unsigned flags;
} wire_forms[] = {
    [TYPE_NULL] = {WIRE_NULL, FLAG_BINARY},
    [TYPE_TINYINT] = {WIRE_TINY},
    [TYPE_SMALLINT] = {WIRE_SHORT},
    [TYPE_MEDIUMINT] = {WIRE_INT24},
    [TYPE_INT] = {WIRE_LONG},
    [TYPE_BIGINT] = {WIRE_LONGLONG},
    [TYPE_BIT] = {WIRE_BIT, FLAG_UNSIGNED},
    [TYPE_DECIMAL] = {WIRE_DECIMAL},
    [TYPE_FLOAT] = {WIRE_FLOAT},
    [TYPE_DOUBLE] = {WIRE_DOUBLE},
    [TYPE_CHAR] = {WIRE_STRING},
    [TYPE_VARCHAR] = {WIRE_VAR_STRING},
    [TYPE_TEXT] = {WIRE_BLOB, FLAG_BLOB},
    [TYPE_ENUM] = {WIRE_STRING, FLAG_ENUM},
    [TYPE_SET] = {WIRE_STRING, FLAG_SET},
    [TYPE_DATE] = {WIRE_DATE, FLAG_BINARY},
    [TYPE_TIME] = {WIRE_TIME, FLAG_BINARY},
    [TYPE_DATETIME] = {WIRE_DATETIME, FLAG_BINARY},
    [TYPE_TIMESTAMP] = {WIRE_TIMESTAMP, FLAG_BINARY},
    [TYPE_YEAR] = {WIRE_YEAR, FLAG_UNSIGNED | FLAG_ZEROFILL},
    [TYPE_JSON] = {WIRE_JSON, FLAG_BLOB | FLAG_BINARY},
};

/* The collation in which text of this one reaches the client. */
static const struct collation *sent_collation(const struct connection *connection, const struct collation *own)
{
    if (connection->session == NULL || own == COLLATION_BINARY)
        return own;
    const struct collation *wanted = context_collation(session_context(connection->session), VAR_CHARACTER_SET_RESULTS);
    return wanted == NULL || wanted == COLLATION_BINARY ? own : wanted;
}

static struct slice converted(const struct connection *connection, struct slice text, const struct collation *own,
                              struct arena *arena)
{
    const struct charset *sent = sent_collation(connection, own)->charset;
    if (sent != own->charset)
        charset_convert(own->charset, sent, &text, arena);
    return text;
}

struct slice text_for_client(struct connection *connection, const char *text)
{
    return converted(connection, slice_of_string(text != NULL ? text : ""), COLLATION_DEFAULT, &connection->arena);
}

/* ---- Columns ---- */

/* MySQL also marks text of a _bin collation as binary. Since that is Shoal's default, and some drivers then give
 * bytes and not strings, it does not. */
static unsigned column_flags(const struct result_column *column)
{
    const struct type *type = &column->type;
    bool is_computed_number = type->collation == NULL && column->column == NULL;
    bool is_key = column->is_primary_key || column->is_unique_key || column->is_key;
    return wire_forms[type->id].flags | (type->is_nullable ? 0 : FLAG_NOT_NULL) |
           (type->is_unsigned ? FLAG_UNSIGNED : 0) | (type->is_zerofill ? FLAG_ZEROFILL : 0) |
           (type->collation == COLLATION_BINARY || is_computed_number ? FLAG_BINARY : 0) |
           (column->is_primary_key ? FLAG_PRIMARY_KEY : 0) | (column->is_unique_key ? FLAG_UNIQUE_KEY : 0) |
           (column->is_key ? FLAG_MULTIPLE_KEY : 0) | (is_key ? FLAG_PART_OF_KEY : 0) |
           (column->is_auto_increment ? FLAG_AUTO_INCREMENT : 0);
}

void put_column_definition(struct connection *connection, const struct result_column *column)
{
    struct buf *reply = &connection->reply;
    const struct type *type = &column->type;
    const char *names[] = {"def", column->database, column->table_alias, column->table, column->name, column->column};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        put_counted(reply, text_for_client(connection, names[i]));

    uint64_t length = type->id == TYPE_TEXT || type->id == TYPE_BIT ? type->length : type_display_length(type);
    unsigned collation_id = BINARY_COLLATION_ID;
    if (type->collation != NULL) {
        const struct collation *sent = sent_collation(connection, type->collation);
        collation_id = sent->id;
        length *= sent->charset->character_bytes_max;
    }
    put_length(reply, 12);
    buf_put_le(reply, collation_id, 2);
    buf_put_le(reply, MIN(length, UINT32_MAX), 4);
    buf_put_byte(reply, wire_forms[type->id].type);
    buf_put_le(reply, column_flags(column), 2);
    buf_put_byte(reply, type_is_string(type) && column->column == NULL ? SCALE_FLOATING : type->scale);
    buf_put_le(reply, 0, 2);
}

static int send_columns(struct result_sink *sink, const struct result_column *columns, size_t count, struct error *err)
{
    struct connection *connection = CONTAINER_OF(sink, struct connection, client.receiver.sink);
    struct result *result = &connection->result;
    result->columns = columns;
    result->column_count = count;
    size_t start = packet_begin(connection);
    put_length(&connection->reply, count);
    packet_end(connection, start);
    for (size_t i = 0; i < count; i++) {
        start = packet_begin(connection);
        put_column_definition(connection, &columns[i]);
        packet_end(connection, start);
    }
    result->columns_end = connection->reply.len;
    result->columns_end_sequence = connection->sequence;
    reply_end_of_columns(connection);
    result->rows_start = connection->reply.len;
    return 0;
}

/* ---- Rows ---- */

static void put_as_text(struct connection *connection, struct value value, const struct type *type,
                        struct arena *scratch)
{
    struct buf *reply = &connection->reply;
    if (value.kind == VALUE_STRING) {
        put_counted(reply, converted(connection, value_slice(value), type->collation, scratch));
        return;
    }
    size_t start = reply->len;
    buf_put_byte(reply, 0);
    value_format(value, type, session_context(connection->session)->eval.time_zone, reply);
    struct slice text = slice_after(buf_slice(reply), start + 1);
    const struct collation *own = type->id == TYPE_JSON ? COLLATION_DEFAULT : type->collation;
    if (own == NULL && text.len < TEXT_NULL) {
        reply->data[start] = (uint8_t)text.len;
        return;
    }
    text = arena_copy(scratch, text);
    reply->len = start;
    put_counted(reply, own != NULL ? converted(connection, text, own, scratch) : text);
}

static void put_datetime(struct buf *out, struct datetime parts)
{
    bool has_time = parts.hour != 0 || parts.minute != 0 || parts.second != 0;
    bool has_date = parts.year != 0 || parts.month != 0 || parts.day != 0;
    uint8_t bytes[] = {0,
                       0,
                       (uint8_t)parts.month,
                       (uint8_t)parts.day,
                       (uint8_t)parts.hour,
                       (uint8_t)parts.minute,
                       (uint8_t)parts.second,
                       0,
                       0,
                       0,
                       0};
    store_le(bytes, parts.year, 2);
    store_le(bytes + 7, parts.microsecond, 4);
    put_counted(out, slice_of(bytes, parts.microsecond != 0 ? 11 : has_time ? 7 : has_date ? 4 : 0));
}

static void put_time(struct buf *out, struct value value)
{
    struct datetime parts = value_datetime(value);
    uint8_t bytes[] = {parts.is_negative,     (uint8_t)(parts.hour / 24), 0, 0, 0, (uint8_t)(parts.hour % 24),
                       (uint8_t)parts.minute, (uint8_t)parts.second,      0, 0, 0, 0};
    store_le(bytes + 8, parts.microsecond, 4);
    put_counted(out, slice_of(bytes, parts.microsecond != 0 ? 12 : value.i != 0 ? 8 : 0));
}

static void put_as_binary(struct connection *connection, struct value value, const struct type *type,
                          struct arena *scratch)
{
    struct buf *reply = &connection->reply;
    size_t integer_bytes = wire_integer_bytes(wire_forms[type->id].type);
    if (integer_bytes > 0) {
        buf_put_le(reply, value.u, integer_bytes);
    } else if (type->id == TYPE_FLOAT) {
        buf_put(reply, slice_of(&(float){(float)value.d}, sizeof(float)));
    } else if (type->id == TYPE_DOUBLE) {
        buf_put(reply, slice_of(&value.d, sizeof(double)));
    } else if (type->id == TYPE_TIME) {
        put_time(reply, value);
    } else if (type_is_temporal(type)) {
        if (type->id == TYPE_TIMESTAMP)
            value = time_zone_to_local(session_context(connection->session)->eval.time_zone, value);
        put_datetime(reply, value_datetime(value));
    } else {
        put_as_text(connection, value, type, scratch);
    }
}

static void put_text_row(struct connection *connection, const struct value *values, struct arena *scratch)
{
    const struct result *result = &connection->result;
    for (size_t i = 0; i < result->column_count; i++) {
        if (value_is_null(values[i]))
            buf_put_byte(&connection->reply, TEXT_NULL);
        else
            put_as_text(connection, values[i], &result->columns[i].type, scratch);
    }
}

static void put_binary_row(struct connection *connection, const struct value *values, struct arena *scratch)
{
    const struct result *result = &connection->result;
    struct buf *reply = &connection->reply;
    buf_put_byte(reply, HEADER_OK);
    /* The first two bits of the map of NULLs are reserved. */
    size_t map = reply->len;
    size_t map_bytes = (result->column_count + 2 + 7) / 8;
    memset(buf_extend(reply, map_bytes), 0, map_bytes);
    for (size_t i = 0; i < result->column_count; i++) {
        if (value_is_null(values[i]))
            reply->data[map + (i + 2) / 8] |= (uint8_t)BIT((i + 2) % 8);
        else
            put_as_binary(connection, values[i], &result->columns[i].type, scratch);
    }
}

static int send_row(struct result_sink *sink, const struct value *values, struct error *err)
{
    struct connection *connection = CONTAINER_OF(sink, struct connection, client.receiver.sink);
    struct result *result = &connection->result;
    size_t start = packet_begin(connection);
    (result->is_binary ? put_binary_row : put_text_row)(connection, values, &connection->row_arena);
    packet_end(connection, start);
    connection->client.sent_rows++;
    if (connection->row_arena.used > 0)
        arena_reset(&connection->row_arena);
    if (connection->reply.len < MAX(FLUSH_BYTES, result->cursor_bytes_max))
        return 0;
    result->cursor_bytes_max = 0;
    return connection_flush(connection, err);
}

/* ---- Around a statement ---- */

static bool rewind_result(struct receiver *receiver)
{
    struct connection *connection = CONTAINER_OF(receiver, struct connection, client.receiver);
    struct result *result = &connection->result;
    if (!result->can_rewind)
        return false;
    connection->reply.len = result->rewind_offset;
    connection->sequence = result->rewind_sequence;
    result->columns = NULL;
    return true;
}

const struct receiver result_receiver = {{send_columns, send_row}, rewind_result};

void result_begin(struct connection *connection, bool is_binary)
{
    connection->result = (struct result){
        .is_binary = is_binary,
        .counts_warnings = true,
        .can_rewind = true,
        .rewind_offset = connection->reply.len,
        .rewind_sequence = connection->sequence,
    };
}

void result_end(struct connection *connection, int status, unsigned server_status, const struct error *err)
{
    struct error closed;
    if (status < 0) {
        rewind_result(&connection->client.receiver);
        if (err->code != ERR_OUTCOME_UNKNOWN)
            reply_error(connection, err);
        else
            io_log(connection->server->io, LOG_WARNING, "closing connection %u: %s", connection->login.connection_id,
                   err->message);
    } else if (connection->result.columns != NULL) {
        reply_end_of_rows(connection, server_status);
    } else {
        reply_ok(connection, server_status);
    }
    bool is_ending = session_status(connection->session).is_ending || (status < 0 && err->code == ERR_OUTCOME_UNKNOWN);
    session_tidy(connection->session);
    if ((is_ending || connection->reply.len >= FLUSH_BYTES) && connection_flush(connection, &closed) == 0 && is_ending)
        connection_close(connection);
}
