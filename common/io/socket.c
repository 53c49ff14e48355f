/* TCP streams and listeners. libuv only says when a socket is ready, and the system calls are made here: its own
 * streams want a request for each blocked write, and drop the connections that arrive while descriptors are short. */
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/io/address.h"
#include "common/io/uv_loop.h"

#define ACCEPTS_PER_TURN_MAX 64
#define ACCEPT_RETRY_MS 50
#define LISTEN_BACKLOG 4096
/* A peer that vanished without a word is noticed after about two minutes. */
#define KEEPALIVE_IDLE_SECONDS 60
#define KEEPALIVE_INTERVAL_SECONDS 7
#define NAME_CHECK_MS 5000

/* A descriptor that libuv watches. It is apart from its owner, as libuv needs it until the turn after it is closed. */
struct watch {
    uv_poll_t poll;
    int fd;
    int events;
    void *owner; /* NULL once closed */
};

struct socket_stream {
    struct io_stream stream;
    struct watch *watch;
    bool awaits_room;

    /* For a stream that was dialled. */
    struct lookup_client name;
    struct io_timer name_check;
    const struct addrinfo *next_candidate;
    bool is_connecting;
};

struct socket_listener {
    struct io_listener listener;
    struct watch *watch;
    struct io_timer retry;
    bool failing;
};

/* NULL, with errno set and `fd` closed, if it cannot be watched. */
static struct watch *watch_new(struct io *io, int fd, void *owner)
{
    struct watch *watch = MEM_NEW(struct watch);
    int status = uv_poll_init_socket(&uv_io_of(io)->loop, &watch->poll, fd);
    if (status < 0) {
        free(watch);
        close(fd);
        errno = -status;
        return NULL;
    }
    uv_unref((uv_handle_t *)&watch->poll);
    watch->fd = fd;
    watch->owner = owner;
    return watch;
}

/* A change costs system calls, so callers leave the events alone for as long as they can. */
static void watch_for(struct watch *watch, int events, uv_poll_cb ready)
{
    if (events != watch->events)
        uv_poll_start(&watch->poll, events, ready);
    watch->events = events;
}

static void watch_free(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct watch, poll));
}

static void watch_close(struct watch *watch)
{
    if (watch == NULL)
        return;
    watch->owner = NULL;
    uv_close((uv_handle_t *)&watch->poll, watch_free);
    close(watch->fd);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof(value));
}

/* Accepted sockets inherit these options from their listener. */
static int open_socket(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS);
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    return fd;
}

static int take_socket_error(int fd)
{
    int number = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof(number)});
    return number;
}

/* ---- Streams ---- */

static void on_stream_ready(uv_poll_t *poll, int status, int events);

static struct socket_stream *socket_of(struct io_stream *stream)
{
    return CONTAINER_OF(stream, struct socket_stream, stream);
}

static void update_watch(struct socket_stream *socket)
{
    int events = (stream_wants_input(&socket->stream) ? UV_READABLE : 0) | (socket->awaits_room ? UV_WRITABLE : 0);
    watch_for(socket->watch, events, on_stream_ready);
}

static void on_stream_ready(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = CONTAINER_OF(poll, struct watch, poll);
    struct socket_stream *socket = watch->owner;
    struct uv_io *uv = uv_io_of(socket->stream.io);
    uv_io_begin_turn(uv);
    if (status < 0) { /* libuv has stopped watching; the next read or write learns why */
        events = watch->events;
        watch->events = 0;
    }
    if ((events & UV_WRITABLE) != 0) {
        socket->awaits_room = false;
        stream_writable(&socket->stream);
    }
    /* A paused stream stays watched until input does arrive, so a pause for each request costs nothing. */
    if (watch->events != UV_READABLE || !stream_wants_input(&socket->stream))
        update_watch(socket);
    if ((events & UV_READABLE) == 0 || !stream_wants_input(&socket->stream))
        return;

    ssize_t len = recv(watch->fd, uv->read_buffer, READ_BUFFER_BYTES, 0);
    if (len > 0)
        stream_receive(&socket->stream, slice_of(uv->read_buffer, (size_t)len));
    else if (len == 0)
        stream_end(&socket->stream, ERR_CONNECTION_LOST, "closed by the other side");
    else if (errno != EAGAIN && errno != EINTR)
        stream_end(&socket->stream, ERR_CONNECTION_LOST, g_strerror(errno));
}

_Static_assert(STREAM_SENDS_MAX <= SEND_BATCH_MAX, "one call takes all the sends");

static void send_bytes(struct stream_send *sends, size_t count)
{
    struct socket_write writes[STREAM_SENDS_MAX];
    for (size_t i = 0; i < count; i++)
        writes[i] = (struct socket_write){socket_of(sends[i].stream)->watch->fd, sends[i].bytes};
    send_batch(&uv_io_of(sends[0].stream->io)->batcher, writes, count);
    for (size_t i = 0; i < count; i++) {
        struct socket_stream *socket = socket_of(sends[i].stream);
        ssize_t result = writes[i].result;
        sends[i].taken = result < 0 ? 0 : (size_t)result;
        if (result < 0 && result != -EAGAIN && result != -EINTR) {
            stream_end(&socket->stream, ERR_CONNECTION_LOST, g_strerror((int)-result));
        } else if (sends[i].taken < sends[i].bytes.len) {
            socket->awaits_room = true;
            update_watch(socket);
        }
    }
}

static void resume_input(struct io_stream *stream)
{
    struct socket_stream *socket = socket_of(stream);
    if (socket->watch != NULL && !socket->is_connecting)
        update_watch(socket);
}

int socket_duplicate(struct io_stream *stream)
{
    return fcntl(socket_of(stream)->watch->fd, F_DUPFD_CLOEXEC, 0);
}

static void release_stream(struct io_stream *stream)
{
    struct socket_stream *socket = socket_of(stream);
    lookup_leave(&socket->name);
    io_timer_stop(stream->io, &socket->name_check);
    watch_close(socket->watch);
    free(socket);
}

/* ---- Connecting ---- */

static void on_connect_ready(uv_poll_t *poll, int status, int events);

/* Tries the host's addresses in turn. `failure` is the errno of the last attempt. */
static void connect_next(struct socket_stream *socket, int failure)
{
    for (;;) {
        watch_close(socket->watch);
        socket->watch = NULL;
        const struct addrinfo *candidate = socket->next_candidate;
        if (candidate == NULL) {
            stream_end(&socket->stream, ERR_NOT_CONNECTED, g_strerror(failure));
            return;
        }
        socket->next_candidate = candidate->ai_next;
        int fd = open_socket(candidate);
        if (fd >= 0 && (socket->watch = watch_new(socket->stream.io, fd, socket)) != NULL &&
            (connect(fd, candidate->ai_addr, candidate->ai_addrlen) == 0 || errno == EINPROGRESS)) {
            watch_for(socket->watch, UV_WRITABLE, on_connect_ready);
            return;
        }
        failure = errno;
    }
}

/* Dialling a free local port can join a socket to itself, which would keep the port from the node that owns it. */
static bool is_connected_to_itself(int fd)
{
    struct sockaddr_storage local = {0};
    struct sockaddr_storage remote = {0};
    socklen_t len = sizeof(local);
    return getsockname(fd, (struct sockaddr *)&local, &len) == 0 &&
           getpeername(fd, (struct sockaddr *)&remote, &len) == 0 && memcmp(&local, &remote, len) == 0;
}

static void check_name_later(struct socket_stream *socket)
{
    io_timer_start(socket->stream.io, &socket->name_check, io_now_ms(socket->stream.io) + NAME_CHECK_MS);
}

static void on_connect_ready(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = CONTAINER_OF(poll, struct watch, poll);
    struct socket_stream *socket = watch->owner;
    int failure = take_socket_error(watch->fd);
    if (failure != 0 || status < 0 || is_connected_to_itself(watch->fd)) {
        connect_next(socket, failure != 0 ? failure : ECONNREFUSED);
        return;
    }
    socket->is_connecting = false;
    update_watch(socket);
    stream_writable(&socket->stream);
    if (socket->name.lookup != NULL)
        check_name_later(socket);
}

static bool is_connected_to_any(int fd, const struct addrinfo *candidates)
{
    struct sockaddr_storage remote = {0};
    socklen_t len = sizeof(remote);
    getpeername(fd, (struct sockaddr *)&remote, &len);
    while (candidates != NULL && (candidates->ai_addrlen != len || memcmp(candidates->ai_addr, &remote, len) != 0))
        candidates = candidates->ai_next;
    return candidates != NULL;
}

/* When nodes swap addresses, a stale answer leads to the wrong one, which would keep the connection open for good. */
static void on_name_answered(struct lookup_client *name, const struct addrinfo *found, const char *failure)
{
    struct socket_stream *socket = CONTAINER_OF(name, struct socket_stream, name);
    if (socket->is_connecting && found == NULL) {
        stream_end(&socket->stream, ERR_NOT_CONNECTED, failure);
    } else if (socket->is_connecting) {
        socket->next_candidate = found;
        connect_next(socket, EADDRNOTAVAIL);
    } else if (found != NULL && !is_connected_to_any(socket->watch->fd, found)) {
        stream_end(&socket->stream, ERR_CONNECTION_LOST, "the name now has another address");
    } else {
        check_name_later(socket);
    }
}

static void look_up_name(struct io_timer *timer)
{
    struct socket_stream *socket = CONTAINER_OF(timer, struct socket_stream, name_check);
    struct io *io = socket->stream.io;
    struct address address;
    struct error err;
    if (address_parse(socket->stream.peer, &address, &err) == 0)
        lookup_ask(&uv_io_of(io)->lookups, io, &address, &socket->name);
    else
        stream_end(&socket->stream, ERR_NOT_CONNECTED, err.message);
}

static struct io_stream *connect_stream(struct io *io, const char *text)
{
    struct socket_stream *socket = MEM_NEW(struct socket_stream);
    stream_init(&socket->stream, io, text);
    socket->stream.blocked = socket->is_connecting = true;
    socket->name.answered = on_name_answered;
    socket->name_check.fire = look_up_name;

    struct address address;
    struct error err;
    struct addrinfo *numeric;
    if (address_parse(text, &address, &err) == 0 && lookup_now(&address, AI_NUMERICHOST, &numeric) == 0) {
        on_name_answered(&socket->name, numeric, NULL);
        socket->next_candidate = NULL;
        freeaddrinfo(numeric);
    } else {
        look_up_name(&socket->name_check);
    }
    return &socket->stream;
}

/* ---- Listening ---- */

/* Returns 0 or an errno value. */
static int accept_one(struct socket_listener *listener)
{
    struct sockaddr_storage peer = {0};
    socklen_t peer_len = sizeof(peer);
    int fd = accept4(listener->watch->fd, (struct sockaddr *)&peer, &peer_len, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct watch *watch = fd < 0 ? NULL : watch_new(listener->listener.io, fd, NULL);
    if (watch == NULL)
        return errno;

    char host[INET6_ADDRSTRLEN + IF_NAMESIZE] = "";
    char port[8] = "";
    char address[ADDRESS_BYTES_MAX];
    getnameinfo((struct sockaddr *)&peer, peer_len, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(address, sizeof(address), peer.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);

    struct socket_stream *socket = MEM_NEW(struct socket_stream);
    stream_init(&socket->stream, listener->listener.io, address);
    socket->watch = watch;
    watch->owner = socket;
    listener->failing = false;
    listener->listener.accepted(listener->listener.owner, &socket->stream);
    return 0;
}

static void on_listener_ready(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = CONTAINER_OF(poll, struct watch, poll);
    struct socket_listener *listener = watch->owner;
    struct io *io = listener->listener.io;
    uv_io_begin_turn(uv_io_of(io));
    int failure = -status;
    for (size_t i = 0; i < ACCEPTS_PER_TURN_MAX && failure == 0 && watch->owner != NULL; i++)
        failure = accept_one(listener);
    if (failure == 0 || failure == EAGAIN || failure == ECONNABORTED)
        return;
    /* Most likely out of descriptors. The connections wait in the kernel's queue meanwhile. */
    if (!listener->failing)
        io_log(io, LOG_WARNING, "cannot accept connections for now: %s", g_strerror(failure));
    listener->failing = true;
    watch_for(watch, 0, on_listener_ready);
    io_timer_start(io, &listener->retry, io_now_ms(io) + ACCEPT_RETRY_MS);
}

static void resume_accepting(struct io_timer *timer)
{
    watch_for(CONTAINER_OF(timer, struct socket_listener, retry)->watch, UV_READABLE, on_listener_ready);
}

static bool this_process_listens_on(const struct addrinfo *address)
{
    g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name; descriptors != NULL && (name = g_dir_read_name(descriptors)) != NULL;) {
        int fd = (int)strtol(name, NULL, 10);
        int listens = 0;
        struct sockaddr_storage bound;
        socklen_t len = sizeof(bound);
        if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof(listens)}) == 0 && listens &&
            getsockname(fd, (struct sockaddr *)&bound, &len) == 0 && len == address->ai_addrlen &&
            memcmp(&bound, address->ai_addr, len) == 0)
            return true;
    }
    return false;
}

/* SO_REUSEPORT alone would let a second process take half of the first one's clients. So the first bind goes without
 * it, and a conflict is forgiven only if the other listener is ours. */
static int bind_and_listen(int fd, const struct addrinfo *address, bool shared)
{
    int failure = bind(fd, address->ai_addr, address->ai_addrlen) < 0 ? errno : 0;
    if (shared)
        set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    if (shared && failure == EADDRINUSE && this_process_listens_on(address))
        failure = bind(fd, address->ai_addr, address->ai_addrlen) < 0 ? errno : 0;
    return failure == 0 && listen(fd, LISTEN_BACKLOG) < 0 ? errno : failure;
}

/* Returns 0 or an errno value. */
static int open_listener(struct io *io, const struct addrinfo *address, bool shared, struct io_listener **opened)
{
    int fd = open_socket(address);
    struct watch *watch = fd < 0 ? NULL : watch_new(io, fd, NULL);
    int failure = watch == NULL ? errno : bind_and_listen(fd, address, shared);
    if (watch == NULL || failure != 0) {
        watch_close(watch);
        return failure;
    }
    struct socket_listener *listener = MEM_NEW(struct socket_listener);
    listener->watch = watch;
    listener->retry.fire = resume_accepting;
    char ip[INET6_ADDRSTRLEN];
    listener->listener.is_exposed = uv_ip_name(address->ai_addr, ip, sizeof(ip)) != 0 || !ip_is_loopback(ip);
    watch->owner = listener;
    watch_for(watch, UV_READABLE, on_listener_ready);
    *opened = &listener->listener;
    return 0;
}

static int listen_on(struct io *io, const char *text, bool shared, struct io_listener **listener, struct error *err)
{
    struct address address;
    if (address_parse(text, &address, err) < 0)
        return -1;
    struct addrinfo *found;
    int status = lookup_now(&address, 0, &found);
    if (status != 0)
        return error_set(err, ERR_BAD_OPTION, "cannot listen on %s: %s", text, gai_strerror(status));
    int failure = EADDRNOTAVAIL;
    for (struct addrinfo *next = found; next != NULL && failure != 0 && failure != EADDRINUSE; next = next->ai_next)
        failure = open_listener(io, next, shared, listener);
    freeaddrinfo(found);
    if (failure != 0)
        return error_set(err, failure == EADDRINUSE ? ERR_IN_USE : ERR_IO, "cannot listen on %s: %s", text,
                         g_strerror(failure));
    return 0;
}

static void close_listener(struct io_listener *base)
{
    struct socket_listener *listener = CONTAINER_OF(base, struct socket_listener, listener);
    io_timer_stop(base->io, &listener->retry);
    watch_close(listener->watch);
    free(listener);
}

const struct net_backend socket_backend = {
    .listen = listen_on,
    .close_listener = close_listener,
    .connect = connect_stream,
    .send = send_bytes,
    .resume_input = resume_input,
    .release = release_stream,
};
