/* One client's connection, for the files of this folder.
 *
 * A fiber serves it from the greeting to the end of the login, then one for each command, and a last one frees it.
 * An idle connection has none. Replies gather in `reply`, and reach the stream when the command ends or they grow
 * large: so a short answer is one write, and the session can take back what has not left. */
#pragma once

#include "common/io/fiber.h"
#include "common/io/tls.h"
#include "sqlnode/mysql/protocol.h"
#include "sqlnode/session/session.h"

struct mysql_server {
    struct session_loop *loop;
    struct io *io;
    struct io_listener *listener;
    struct tls *tls;
    struct list connections;
    bool is_open;
    struct io_task opening;
};

enum connection_state {
    CONNECTION_IDLE,     /* the next request starts a fiber */
    CONNECTION_BUSY,     /* its fiber is at work, and input waits */
    CONNECTION_AWAITING, /* its fiber waits for a request */
};

/* The statement whose columns and rows are being sent. */
struct result {
    bool is_binary;
    bool counts_warnings;                /* a ping does not tell of those that an earlier statement left */
    const struct result_column *columns; /* NULL unless it has begun */
    size_t column_count;

    bool can_rewind;
    size_t rewind_offset;
    uint8_t rewind_sequence;

    /* The rows stay in `reply`, to become a cursor, while they fit in this many bytes. */
    size_t cursor_bytes_max;
    size_t columns_end;
    uint8_t columns_end_sequence;
    size_t rows_start;
};

struct connection {
    struct mysql_server *server;
    struct list_link link;
    struct io_stream *stream; /* NULL once it is closed */
    enum connection_state state;
    struct fiber_cond changed; /* a request came, the output drained, or the stream closed */
    struct io_timer idle_timer;
    uint64_t idle_deadline_ms;

    uint8_t sequence; /* of the next packet, in either direction */
    struct buf request;
    size_t request_bytes_max;
    struct budget_share memory; /* for the request, and parameters sent ahead */
    /* A request past a limit is skipped as it arrives, since a client reads no error until it has sent all. */
    struct error *request_refusal; /* NULL for none */
    bool is_last_skipped_packet;
    size_t skipped_bytes_left;

    struct buf reply;
    struct result result;
    struct arena arena; /* for the command */
    struct arena row_arena;

    uint32_t capabilities;
    char scramble[SCRAMBLE_BYTES + 1]; /* clients use the same one for COM_CHANGE_USER */
    struct login login;
    struct session_client client;
    struct session *session; /* NULL until it has logged in */
    struct hashmap statements;
    uint32_t last_statement_id;
    size_t long_data_bytes;
    size_t cursor_bytes;
};

/* ---- connection.c ---- */

/* Closes the stream, after what has been handed over. The connection is freed later. */
void connection_close(struct connection *connection);
/* Answers with the error, then closes. */
void connection_refuse(struct connection *connection, const struct error *err);
/* Sends the reply so far, then yields until the next packets are in `request`. Any failure closes the connection. */
MUST_CHECK int connection_exchange(struct connection *connection, uint64_t deadline_ms, struct error *err);
/* Hands the reply to the stream, and yields while the client is far behind. Any failure closes the connection. */
MUST_CHECK int connection_flush(struct connection *connection, struct error *err);

/* ---- reply.c ---- */

/* Append the payload to `reply` between these two. */
size_t packet_begin(struct connection *connection);
void packet_end(struct connection *connection, size_t start);

/* `status` is added to the session's. */
void reply_ok(struct connection *connection, unsigned status);
void reply_error(struct connection *connection, const struct error *err);
/* Ends a list of columns, for a client that wants that. */
void reply_end_of_columns(struct connection *connection);
void reply_end_of_rows(struct connection *connection, unsigned status);

/* ---- result.c ---- */

extern const struct receiver result_receiver;

void result_begin(struct connection *connection, bool is_binary);
/* Ends the rows, or sends the OK packet, or the error. Closes the connection where the session says so. */
void result_end(struct connection *connection, int status, unsigned server_status, const struct error *err);
void put_column_definition(struct connection *connection, const struct result_column *column);
/* UTF-8 text in the character set that the client wants results in. */
struct slice text_for_client(struct connection *connection, const char *text);

/* ---- login.c ---- */

/* Greets, and logs the client in. Yields. Each of these closes the connection if it fails. */
void connection_log_in(struct connection *connection);
void connection_change_user(struct connection *connection, struct reader *request);
void connection_reset(struct connection *connection);
/* Yields. */
void connection_end_session(struct connection *connection);
/* COM_INIT_DB, whose name is in the client's character set. */
MUST_CHECK int connection_use(struct connection *connection, struct slice name, struct error *err);

/* ---- authenticate.c ---- */

/* In the connection's arena, since a further exchange overwrites the request. */
struct credentials {
    const char *user;
    struct slice proof;
    struct slice database;
    struct slice plugin;
    unsigned collation_id;
};

/* Puts the account in `login`. Yields. */
MUST_CHECK int connection_authenticate(struct connection *connection, const struct credentials *credentials,
                                       uint64_t deadline_ms, struct error *err);

/* ---- command.c ---- */

/* Answers the command in `request`. Yields. */
void connection_serve(struct connection *connection);
MUST_CHECK int client_request_file(struct session_client *client, struct slice name, struct error *err);
MUST_CHECK int client_read_file(struct session_client *client, struct slice *chunk, struct error *err);

/* ---- statements.c ---- */

/* The COM_STMT commands. */
void connection_serve_statement(struct connection *connection, enum command command, struct reader *request);
void connection_free_statements(struct connection *connection);
