/* Packets, and the short replies that end a command. */
#include "sqlnode/mysql/connection.h"

size_t packet_begin(struct connection *connection)
{
    buf_extend(&connection->reply, PACKET_HEADER_BYTES);
    return connection->reply.len - PACKET_HEADER_BYTES;
}

void packet_end(struct connection *connection, size_t start)
{
    struct buf *reply = &connection->reply;
    for (;;) {
        size_t rest = reply->len - start - PACKET_HEADER_BYTES;
        store_le(reply->data + start, MIN(rest, PACKET_PAYLOAD_BYTES_MAX), 3);
        reply->data[start + 3] = connection->sequence++;
        if (LIKELY(rest < PACKET_PAYLOAD_BYTES_MAX))
            return;
        start += PACKET_HEADER_BYTES + PACKET_PAYLOAD_BYTES_MAX;
        buf_extend(reply, PACKET_HEADER_BYTES);
        memmove(reply->data + start + PACKET_HEADER_BYTES, reply->data + start, rest - PACKET_PAYLOAD_BYTES_MAX);
    }
}

static unsigned session_status_bits(const struct connection *connection)
{
    const struct context *context = session_context(connection->session);
    struct session_status status = session_status(connection->session);
    return (status.is_in_transaction ? STATUS_IN_TRANSACTION : 0) |
           (status.is_in_read_only_transaction ? STATUS_IN_READ_ONLY_TRANSACTION : 0) |
           (context_number(context, VAR_AUTOCOMMIT) ? STATUS_AUTOCOMMIT : 0) |
           ((context->eval.sql_mode & MODE_NO_BACKSLASH_ESCAPES) ? STATUS_NO_BACKSLASH_ESCAPES : 0);
}

static uint64_t warning_count(const struct connection *connection)
{
    return connection->result.counts_warnings ? MIN(session_context(connection->session)->eval.warnings.count, 0xffff)
                                              : 0;
}

static void put_ok(struct connection *connection, enum reply_header header, const struct outcome *outcome,
                   unsigned status)
{
    struct buf *reply = &connection->reply;
    size_t start = packet_begin(connection);
    buf_put_byte(reply, header);
    put_length(reply, outcome->affected_rows);
    put_length(reply, outcome->insert_id);
    buf_put_le(reply, session_status_bits(connection) | status, 2);
    buf_put_le(reply, warning_count(connection), 2);
    if (outcome->info != NULL)
        put_counted(reply, slice_of_string(outcome->info));
    packet_end(connection, start);
}

void reply_ok(struct connection *connection, unsigned status)
{
    put_ok(connection, HEADER_OK, &session_context(connection->session)->outcome, status);
}

void reply_error(struct connection *connection, const struct error *err)
{
    struct buf *reply = &connection->reply;
    size_t start = packet_begin(connection);
    buf_put_byte(reply, HEADER_ERROR);
    buf_put_le(reply, err->code, 2);
    if (connection->capabilities & CLIENT_PROTOCOL_41) {
        buf_put_byte(reply, '#');
        buf_put_string(reply, error_sqlstate(err->code));
    }
    /* A message may quote bytes that are not text, or be cut within a character. */
    struct slice message = slice_of_string(err->message);
    charset_convert(&charsets[CHARSET_BINARY], &charsets[CHARSET_UTF8MB4], &message, &connection->arena);
    buf_put(reply, text_for_client(connection, arena_string(&connection->arena, message)));
    packet_end(connection, start);
}

void reply_end_of_rows(struct connection *connection, unsigned status)
{
    if (connection->capabilities & CLIENT_DEPRECATE_EOF) {
        put_ok(connection, HEADER_EOF, &(struct outcome){0}, status);
        return;
    }
    size_t start = packet_begin(connection);
    buf_put_byte(&connection->reply, HEADER_EOF);
    buf_put_le(&connection->reply, warning_count(connection), 2);
    buf_put_le(&connection->reply, session_status_bits(connection) | status, 2);
    packet_end(connection, start);
}

void reply_end_of_columns(struct connection *connection)
{
    if (!(connection->capabilities & CLIENT_DEPRECATE_EOF))
        reply_end_of_rows(connection, 0);
}
