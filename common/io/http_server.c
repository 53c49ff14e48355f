/* The seam's listener accepts, the first byte tells TLS from plain text, and one of two libmicrohttpd daemons takes
 * the socket over. They have no threads: the loop watches their epoll descriptors. */
#include "common/io/http_server.h"

#include <unistd.h>

#include "common/base/mem.h"
#include "common/io/file.h"
#include "common/io/tls.h"
#include "common/io/uv_loop.h"

#define TLS_HANDSHAKE_RECORD 0x16
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

struct http_daemon {
    struct http_server *server;
    struct MHD_Daemon *mhd;
    uv_poll_t poll;
    struct io_task turn;
};

/* An open socket. Shutting it down makes whoever reads it let go, which bounds both time and numbers. */
struct guest {
    struct http_server *server;
    int fd;
    struct list_link link; /* in no list once shut down */
    struct io_timer patience;
    char peer[ADDRESS_BYTES_MAX];
};

/* One that has sent nothing yet. */
struct newcomer {
    struct guest guest;
    uv_poll_t poll;
};

struct daemon_guest {
    struct guest guest;
    struct http_daemon *daemon;
};

/* ---- Guests ---- */

static void guest_forget(struct guest *guest)
{
    list_remove(&guest->link);
    io_timer_stop(guest->server->io, &guest->patience);
}

static void guest_evict(struct io_timer *patience)
{
    struct guest *guest = CONTAINER_OF(patience, struct guest, patience);
    guest_forget(guest);
    shutdown(guest->fd, SHUT_RDWR);
}

static void guest_renew(struct guest *guest)
{
    struct http_server *server = guest->server;
    list_remove(&guest->link);
    list_append(&server->guests, &guest->link);
    io_timer_start(server->io, &guest->patience, io_now_ms(server->io) + HTTP_EXCHANGE_MS_MAX);
}

static void guest_init(struct guest *guest, struct http_server *server, int fd, const char *peer)
{
    *guest = (struct guest){.server = server, .fd = fd, .patience.fire = guest_evict};
    snprintf(guest->peer, sizeof(guest->peer), "%s", peer);
    guest_renew(guest);
}

/* ---- Daemons ---- */

static void take_turn(struct io_task *task)
{
    struct http_daemon *daemon = CONTAINER_OF(task, struct http_daemon, turn);
    MHD_run(daemon->mhd);
    /* It has no timeouts of its own, so it names one only while it has work left. */
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(daemon->mhd, &timeout_ms) == MHD_YES && daemon->server->listener != NULL)
        io_defer(daemon->server->io, &daemon->turn, IO_PHASE_NEXT_TURN);
}

static void wake_daemon(struct http_daemon *daemon)
{
    io_defer(daemon->server->io, &daemon->turn, IO_PHASE_RUN);
}

static void on_daemon_ready(uv_poll_t *poll, int status, int events)
{
    wake_daemon(CONTAINER_OF(poll, struct http_daemon, poll));
}

static struct daemon_guest *guest_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_connection(void *closure, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    struct daemon_guest *hosted = *context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        guest_forget(&hosted->guest);
        free(hosted);
        return;
    }
    *context = hosted = MEM_NEW(struct daemon_guest);
    hosted->daemon = closure;
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    guest_init(&hosted->guest, hosted->daemon->server, fd, hosted->daemon->server->adopted_peer);
}

static void on_exchange_ended(void *closure, struct MHD_Connection *connection, void **state,
                              enum MHD_RequestTerminationCode how)
{
    struct guest *guest = &guest_of(connection)->guest;
    if (guest->link.list != NULL)
        guest_renew(guest);
}

const char *http_connection_peer(struct MHD_Connection *connection)
{
    return guest_of(connection)->guest.peer;
}

void http_connection_resume(struct MHD_Connection *connection)
{
    MHD_resume_connection(connection);
    wake_daemon(guest_of(connection)->daemon);
}

/* `certificate` and `key` are PEM, or NULL for plain text. Returns NULL if they cannot be used. */
static struct http_daemon *daemon_new(struct http_server *server, const char *certificate, const char *key)
{
    struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (char *)certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (char *)key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END},
    };
    struct http_daemon *daemon = MEM_NEW(struct http_daemon);
    *daemon = (struct http_daemon){.server = server, .turn.run = take_turn};
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;
    /* Its own limit on connections is for evicted guests whose handlers still run. */
    daemon->mhd = MHD_start_daemon(
        flags | (key != NULL ? MHD_USE_TLS : 0), 0, NULL, NULL, http_take_request, server, MHD_OPTION_CONNECTION_LIMIT,
        2U * HTTP_CONNECTIONS_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HTTP_REQUEST_BYTES_MAX,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, daemon, MHD_OPTION_NOTIFY_COMPLETED, on_exchange_ended, NULL,
        MHD_OPTION_ARRAY, key != NULL ? tls_options : &tls_options[ARRAY_LEN(tls_options) - 1], MHD_OPTION_END);
    if (daemon->mhd == NULL) {
        free(daemon);
        return NULL;
    }
    int fd = MHD_get_daemon_info(daemon->mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    if (uv_poll_init(&uv_io_of(server->io)->loop, &daemon->poll, fd) < 0)
        PANIC("cannot watch an epoll descriptor");
    uv_poll_start(&daemon->poll, UV_READABLE, on_daemon_ready);
    return daemon;
}

static void free_closed_daemon(uv_handle_t *poll)
{
    free(CONTAINER_OF(poll, struct http_daemon, poll));
}

static void daemon_free(struct http_daemon *daemon)
{
    if (daemon == NULL)
        return;
    io_task_cancel(&daemon->turn);
    uv_close((uv_handle_t *)&daemon->poll, free_closed_daemon);
    MHD_stop_daemon(daemon->mhd);
}

/* ---- Newcomers ---- */

static void free_closed_newcomer(uv_handle_t *poll)
{
    free(CONTAINER_OF(poll, struct newcomer, poll));
}

static void on_first_byte(uv_poll_t *poll, int status, int events)
{
    struct guest *guest = &CONTAINER_OF(poll, struct newcomer, poll)->guest;
    struct http_server *server = guest->server;
    uv_io_begin_turn(uv_io_of(server->io));
    guest_forget(guest);
    uv_close((uv_handle_t *)poll, free_closed_newcomer);

    uint8_t first = 0;
    struct sockaddr_storage peer;
    socklen_t peer_len = sizeof(peer);
    bool has_spoken = recv(guest->fd, &first, 1, MSG_PEEK) == 1;
    struct http_daemon *daemon = first == TLS_HANDSHAKE_RECORD ? server->secure : server->plain;
    if (!has_spoken || daemon == NULL || getpeername(guest->fd, (struct sockaddr *)&peer, &peer_len) < 0) {
        close(guest->fd);
        return;
    }
    server->adopted_peer = guest->peer;
    MHD_add_connection(daemon->mhd, guest->fd, (struct sockaddr *)&peer, peer_len); /* if it fails, it closes it */
    wake_daemon(daemon);
}

static void on_accepted(void *owner, struct io_stream *stream)
{
    struct http_server *server = owner;
    if (server->guests.len >= HTTP_CONNECTIONS_MAX)
        guest_evict(&LIST_ITEM(server->guests.first, struct guest, link)->patience);
    struct newcomer *newcomer = MEM_NEW(struct newcomer);
    int fd = socket_duplicate(stream);
    if (fd >= 0 && uv_poll_init_socket(&uv_io_of(server->io)->loop, &newcomer->poll, fd) == 0) {
        guest_init(&newcomer->guest, server, fd, io_stream_peer(stream));
        newcomer->poll.data = server; /* which marks it for dismiss_if_newcomer() */
        uv_poll_start(&newcomer->poll, UV_READABLE, on_first_byte);
    } else {
        if (fd >= 0)
            close(fd);
        free(newcomer);
    }
    io_stream_close(stream);
}

static void dismiss_if_newcomer(uv_handle_t *handle, void *server)
{
    if (handle->type != UV_POLL || uv_is_closing(handle) || handle->data != server)
        return;
    struct guest *guest = &CONTAINER_OF(handle, struct newcomer, poll)->guest;
    guest_forget(guest);
    uv_close(handle, free_closed_newcomer);
    close(guest->fd);
}

/* ---- The server ---- */

static int start_daemons(struct http_server *server, const char *tls_folder, struct error *err)
{
    if ((server->plain = daemon_new(server, NULL, NULL)) == NULL)
        return error_set(err, ERR_IO, "cannot start an HTTP server");
    if (tls_folder == NULL || tls_folder[0] == '\0')
        return 0;
    const char *certificate_path = arena_printf(&server->arena, "%s/" TLS_CERTIFICATE_FILE, tls_folder);
    const char *key_path = arena_printf(&server->arena, "%s/" TLS_KEY_FILE, tls_folder);
    struct buf certificate = {0};
    struct buf key = {0};
    int result = file_load(server->io, certificate_path, &certificate, err) < 0
                     ? -1
                     : file_load(server->io, key_path, &key, err);
    if (result == 0 && (server->secure = daemon_new(server, buf_string(&certificate), buf_string(&key))) == NULL)
        result = error_set(err, ERR_BAD_OPTION, "cannot use %s for HTTPS", certificate_path);
    buf_fini(&certificate);
    buf_fini(&key);
    return result;
}

int http_server_new(struct io *io, const char *address, const char *tls_folder, struct http_server **started,
                    struct error *err)
{
    struct http_server *server = MEM_NEW(struct http_server);
    server->io = io;
    if (io_listen(io, address, false, on_accepted, server, &server->listener, err) < 0 ||
        start_daemons(server, tls_folder, err) < 0) {
        http_server_close(server);
        http_server_free(server);
        return -1;
    }
    server->is_exposed = io_listener_is_exposed(server->listener);
    *started = server;
    return 0;
}

void http_serve(struct http_server *server, const struct http_route *routes, size_t count, void *owner)
{
    VEC_PUSH(&server->arena, &server->route_sets, (struct http_route_set){routes, count, owner});
}

bool http_server_is_exposed(const struct http_server *server)
{
    return server->is_exposed;
}

void http_server_close(struct http_server *server)
{
    if (server == NULL || server->listener == NULL)
        return;
    io_listener_close(server->listener);
    server->listener = NULL;
    uv_walk(&uv_io_of(server->io)->loop, dismiss_if_newcomer, server);
}

void http_server_free(struct http_server *server)
{
    if (server == NULL)
        return;
    daemon_free(server->plain);
    daemon_free(server->secure);
    arena_fini(&server->arena);
    free(server);
}
