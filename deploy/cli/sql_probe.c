#include "deploy/cli/sql_probe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <unistd.h>

#define ANSWER_TIMEOUT_MS 5000
#define HEADER_BYTES 4
#define PAYLOAD_BYTES_MAX 4096

#define CLIENT_CONNECT_WITH_DB BIT(3)
#define CLIENT_PROTOCOL_41 BIT(9)
#define CLIENT_SECURE_CONNECTION BIT(15)
#define CLIENT_PLUGIN_AUTH BIT(19)
#define UTF8MB4_GENERAL_CI 45
#define LOGIN_FILLER_BYTES 23

enum { PACKET_OK = 0x00, PACKET_EOF = 0xfe, PACKET_AUTH_SWITCH = 0xfe, PACKET_ERROR = 0xff };

struct probe {
    struct children *children;
    int fd;
    uint8_t sequence;
    uint8_t payload[PAYLOAD_BYTES_MAX];
};

static int receive(struct probe *probe, uint8_t *bytes, size_t len, struct error *err)
{
    for (size_t done = 0; done < len;) {
        if (!children_wait(probe->children, probe->fd, ANSWER_TIMEOUT_MS))
            return error_set(err, ERR_TIMEOUT, "it does not answer");
        ssize_t count = recv(probe->fd, bytes + done, len - done, 0);
        if (count <= 0)
            return error_set(err, ERR_CONNECTION_LOST, "it closed the connection");
        done += (size_t)count;
    }
    return 0;
}

/* Returns the first byte of the payload. An error packet is a failure, with the server's number. */
static int read_packet(struct probe *probe, struct error *err)
{
    uint8_t header[HEADER_BYTES];
    if (receive(probe, header, sizeof(header), err) < 0)
        return -1;
    size_t len = load_le(header, 3);
    probe->sequence = header[3] + 1;
    if (len == 0 || len > sizeof(probe->payload))
        return error_set(err, ERR_UNKNOWN_FORMAT, "it does not speak MySQL's protocol");
    if (receive(probe, probe->payload, len, err) < 0)
        return -1;
    struct reader reader = reader_of(slice_of(probe->payload, len));
    uint8_t kind = read_byte(&reader);
    if (kind != PACKET_ERROR)
        return kind;
    enum error_code code = (enum error_code)read_le(&reader, 2);
    if (slice_has_prefix(reader.rest, SLICE_LITERAL("#")))
        read_bytes(&reader, strlen("#HY000"));
    return error_set(err, code, "%.*s", SLICE_PRINTF(reader.rest));
}

/* A failure shows in the next read. */
static void write_packet(struct probe *probe, uint8_t sequence, struct slice payload)
{
    struct buf packet = {0};
    buf_put_le(&packet, payload.len, 3);
    buf_put_byte(&packet, sequence);
    buf_put(&packet, payload);
    send(probe->fd, packet.data, packet.len, MSG_NOSIGNAL);
    buf_fini(&packet);
}

static int log_in(struct probe *probe, struct error *err)
{
    if (read_packet(probe, err) < 0)
        return -1;
    struct buf login = {0};
    buf_put_le(&login, CLIENT_CONNECT_WITH_DB | CLIENT_PROTOCOL_41 | CLIENT_SECURE_CONNECTION | CLIENT_PLUGIN_AUTH, 4);
    buf_put_le(&login, PAYLOAD_BYTES_MAX, 4);
    buf_put_byte(&login, UTF8MB4_GENERAL_CI);
    memset(buf_extend(&login, LOGIN_FILLER_BYTES), 0, LOGIN_FILLER_BYTES);
    buf_put(&login, SLICE_LITERAL("root\0"));
    buf_put_sized(&login, SLICE_NONE); /* the password */
    buf_put(&login, SLICE_LITERAL("test\0mysql_native_password\0"));
    write_packet(probe, probe->sequence, buf_slice(&login));
    buf_fini(&login);

    int kind = read_packet(probe, err);
    if (kind == PACKET_AUTH_SWITCH) {
        write_packet(probe, probe->sequence, SLICE_NONE);
        kind = read_packet(probe, err);
    }
    if (kind > PACKET_OK)
        return error_set(err, ERR_UNKNOWN_FORMAT, "it wants more than an empty password");
    return kind;
}

static int select_one(struct probe *probe, struct error *err)
{
    write_packet(probe, 0, SLICE_LITERAL("\003SELECT 1")); /* COM_QUERY */
    /* One EOF packet follows the columns, and one the rows. */
    for (size_t eof_count = 0; eof_count < 2;) {
        int kind = read_packet(probe, err);
        if (kind < 0)
            return -1;
        eof_count += kind == PACKET_EOF;
    }
    write_packet(probe, 0, SLICE_LITERAL("\001")); /* COM_QUIT */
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
    struct probe probe = {children, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    inet_pton(AF_INET, DEV_HOST, &address.sin_addr);
    /* The local port that this gets may be one that a node is about to bind. */
    setsockopt(probe.fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    int result;
    if (probe.fd < 0 || connect(probe.fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        result = error_set(err, ERR_NOT_CONNECTED, "%s", g_strerror(errno));
    else if (log_in(&probe, err) == 0)
        result = select_one(&probe, err);
    else
        result = is_refusal_of_root(err->code) ? 0 : -1;
    if (probe.fd >= 0)
        close(probe.fd);
    return result;
}
