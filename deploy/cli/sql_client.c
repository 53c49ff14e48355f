#include "deploy/cli/sql_client.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "deploy/cli/loopback.h"

#define HEADER_BYTES 4
#define PAYLOAD_BYTES_MAX 4096

#define CLIENT_PROTOCOL_41 BIT(9)
#define CLIENT_SECURE_CONNECTION BIT(15)
#define CLIENT_PLUGIN_AUTH BIT(19)
#define UTF8MB4_GENERAL_CI 45
#define LOGIN_FILLER_BYTES 23

enum { PACKET_OK = 0x00, PACKET_EOF = 0xfe, PACKET_AUTH_SWITCH = 0xfe, PACKET_ERROR = 0xff };
enum { COM_QUIT = 1, COM_QUERY = 3 };
enum { VALUE_IS_NULL = 0xfb, LENGTH_IN_TWO_BYTES = 0xfc };

static bool await_input(const struct sql_client *client)
{
    if (client->children != NULL)
        return children_wait(client->children, client->fd, client->timeout_ms);
    return poll(&(struct pollfd){client->fd, POLLIN}, 1, client->timeout_ms) > 0;
}

static int receive(struct sql_client *client, uint8_t *bytes, size_t len, struct error *err)
{
    for (size_t done = 0; done < len;) {
        if (!await_input(client))
            return error_set(err, ERR_TIMEOUT, "it does not answer");
        ssize_t count = recv(client->fd, bytes + done, len - done, 0);
        if (count <= 0)
            return error_set(err, ERR_CONNECTION_LOST, "it closed the connection");
        done += (size_t)count;
    }
    return 0;
}

/* Returns the first byte of the payload. An error packet is a failure, with the server's number. */
static int read_packet(struct sql_client *client, struct error *err)
{
    uint8_t header[HEADER_BYTES];
    if (receive(client, header, sizeof(header), err) < 0)
        return -1;
    size_t len = load_le(header, 3);
    client->sequence = header[3] + 1;
    if (len == 0 || len > PAYLOAD_BYTES_MAX)
        return error_set(err, ERR_UNKNOWN_FORMAT, "it does not speak MySQL's protocol");
    client->payload.len = 0;
    if (receive(client, buf_extend(&client->payload, len), len, err) < 0)
        return -1;
    struct reader reader = reader_of(buf_slice(&client->payload));
    uint8_t kind = read_byte(&reader);
    if (kind != PACKET_ERROR)
        return kind;
    enum error_code code = (enum error_code)read_le(&reader, 2);
    if (slice_has_prefix(reader.rest, SLICE_LITERAL("#")))
        read_bytes(&reader, strlen("#HY000"));
    return error_set(err, code, "%.*s", SLICE_PRINTF(reader.rest));
}

/* A failure shows in the next read. */
static void write_packet(struct sql_client *client, uint8_t sequence, struct slice payload)
{
    struct buf packet = {0};
    buf_put_le(&packet, payload.len, 3);
    buf_put_byte(&packet, sequence);
    buf_put(&packet, payload);
    send(client->fd, packet.data, packet.len, MSG_NOSIGNAL);
    buf_fini(&packet);
}

static int log_in(struct sql_client *client, struct error *err)
{
    if (read_packet(client, err) < 0)
        return -1;
    struct buf login = {0};
    buf_put_le(&login, CLIENT_PROTOCOL_41 | CLIENT_SECURE_CONNECTION | CLIENT_PLUGIN_AUTH, 4);
    buf_put_le(&login, PAYLOAD_BYTES_MAX, 4);
    buf_put_byte(&login, UTF8MB4_GENERAL_CI);
    memset(buf_extend(&login, LOGIN_FILLER_BYTES), 0, LOGIN_FILLER_BYTES);
    buf_put(&login, SLICE_LITERAL("root\0"));
    buf_put_sized(&login, SLICE_NONE); /* the password */
    buf_put(&login, SLICE_LITERAL("mysql_native_password\0"));
    write_packet(client, client->sequence, buf_slice(&login));
    buf_fini(&login);

    int kind = read_packet(client, err);
    if (kind == PACKET_AUTH_SWITCH) {
        write_packet(client, client->sequence, SLICE_NONE);
        kind = read_packet(client, err);
    }
    if (kind > PACKET_OK)
        return error_set(err, ERR_UNKNOWN_FORMAT, "it wants more than an empty password");
    return kind;
}

int sql_client_open(struct sql_client *client, uint16_t port, struct error *err)
{
    client->fd = loopback_connect(port, err);
    return client->fd < 0 ? -1 : log_in(client, err);
}

void sql_client_close(struct sql_client *client)
{
    if (client->fd >= 0) {
        write_packet(client, 0, slice_of(&(uint8_t){COM_QUIT}, 1));
        close(client->fd);
    }
    client->fd = -1;
    buf_fini(&client->payload);
}

/* No packet is long enough for the wider forms of a length. */
static struct sql_row read_row(struct slice payload, struct arena *arena)
{
    struct sql_row row = {0};
    for (struct reader reader = reader_of(payload); reader.rest.len > 0 && !reader.failed;) {
        uint8_t first = read_byte(&reader);
        uint64_t len = first == LENGTH_IN_TWO_BYTES ? read_le(&reader, 2) : first;
        VEC_PUSH(arena, &row, first == VALUE_IS_NULL ? NULL : arena_string(arena, read_bytes(&reader, len)));
    }
    return row;
}

int sql_client_query(struct sql_client *client, const char *statement, struct arena *arena, struct sql_rows *rows,
                     struct error *err)
{
    struct buf query = {0};
    buf_printf(&query, "%c%s", COM_QUERY, statement);
    write_packet(client, 0, buf_slice(&query));
    buf_fini(&query);
    int kind = read_packet(client, err);
    if (kind <= PACKET_OK)
        return kind;
    /* One EOF packet follows the columns, and one the rows. */
    for (size_t eof_count = 0; eof_count < 2; eof_count += kind == PACKET_EOF) {
        kind = read_packet(client, err);
        if (kind < 0)
            return -1;
        if (kind != PACKET_EOF && eof_count == 1)
            VEC_PUSH(arena, rows, read_row(buf_slice(&client->payload), arena));
    }
    return 0;
}

/* Its user may have dropped `test` or locked root out. Only a loaded catalog gives these answers. */
static bool is_refusal_of_root(enum error_code code)
{
    return code == ERR_BAD_DB || code == ERR_ACCESS_DENIED || code == ERR_DB_ACCESS_DENIED ||
           code == ERR_ACCOUNT_HAS_BEEN_LOCKED;
}

int sql_probe(struct children *children, uint16_t port, struct error *err)
{
    struct sql_client client = {children, PROBE_TIMEOUT_MS};
    struct arena arena = {0};
    bool has_answered = sql_client_open(&client, port, err) == 0 &&
                        sql_client_query(&client, "USE test", &arena, &(struct sql_rows){0}, err) == 0;
    arena_fini(&arena);
    sql_client_close(&client);
    return has_answered || is_refusal_of_root(err->code) ? 0 : -1;
}
