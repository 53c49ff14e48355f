#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/io/uv_io.h"
#include "tests/unit/io/rig.h"

/* One end of a connection. It consumes whole records. */
struct side {
    struct io_stream *stream;
    size_t record_bytes;
    bool pauses_after_each;
    bool closes_on_input;
    struct buf received;
    size_t drained_count;
    enum error_code ending;
};

struct pair {
    struct io_listener *listener;
    struct side client;
    struct side server;
};

static void side_close(struct side *side)
{
    if (side->stream != NULL)
        io_stream_close(side->stream);
    side->stream = NULL;
}

static size_t on_input(void *owner, struct slice input)
{
    struct side *side = owner;
    input.len -= input.len % MAX(side->record_bytes, 1);
    if (side->pauses_after_each && input.len > 0) {
        input.len = side->record_bytes;
        io_stream_pause(side->stream, true);
    }
    buf_put(&side->received, input);
    if (side->closes_on_input)
        side_close(side);
    return input.len;
}

static void on_ended(void *owner, const struct error *reason)
{
    struct side *side = owner;
    ck_assert_int_eq(side->ending, ERR_NONE);
    side->ending = reason->code;
}

static void on_drained(void *owner)
{
    ((struct side *)owner)->drained_count++;
}

static void side_start(void *owner, struct io_stream *stream)
{
    static const struct io_stream_handlers handlers = {on_input, on_ended, on_drained};
    ((struct side *)owner)->stream = stream;
    io_stream_start(stream, &handlers, owner);
}

static void pair_open(struct rig *rig, struct pair *pair, const char *address)
{
    RIG_OK(rig, io_listen(rig->io, rig->address, false, side_start, &pair->server, &pair->listener, &rig->err));
    side_start(&pair->client, io_connect(rig->io, address));
}

static void pair_close(struct pair *pair)
{
    io_listener_close(pair->listener);
    side_close(&pair->client);
    side_close(&pair->server);
    buf_fini(&pair->client.received);
    buf_fini(&pair->server.received);
}

RIG_TEST(a_slow_reader_gets_every_byte)
{
    const size_t total = 7 * (2 * MIB);
    struct pair pair = {.server.record_bytes = 7};
    pair_open(rig, &pair, rig->address);
    RIG_AWAIT(rig, pair.server.stream != NULL);
    io_stream_pause(pair.server.stream, true);
    uint8_t *sent = arena_alloc(&rig->arena, total);
    for (size_t i = 0; i < total; i += 8)
        store_le(sent + i, i, 8);
    buf_put(io_stream_output(pair.client.stream), slice_of(sent, total));
    RIG_OK(rig, fiber_sleep(rig->io, 20, &rig->err));
    ck_assert(pair.server.received.len == 0 && io_stream_backlog(pair.client.stream) > 0);
    ck_assert_uint_eq(pair.client.drained_count, 0);

    io_stream_pause(pair.server.stream, false);
    RIG_AWAIT(rig, pair.server.received.len == total);
    ck_assert(slice_equal(buf_slice(&pair.server.received), slice_of(sent, total)));
    ck_assert(io_stream_backlog(pair.client.stream) == 0 && pair.client.drained_count == 1);
    pair_close(&pair);
}

#define CROWD 70 /* more than one system call takes */

struct crowd {
    struct side servers[CROWD];
    size_t count;
};

static void join_crowd(void *owner, struct io_stream *stream)
{
    struct crowd *crowd = owner;
    side_start(&crowd->servers[crowd->count++], stream);
}

RIG_TEST(streams_that_send_in_one_turn_fare_each_on_its_own)
{
    enum { SLOW = 3, GONE = 5 };
    const size_t slow_bytes = 16 * MIB;
    struct crowd crowd = {0};
    struct side clients[CROWD] = {0};
    struct io_listener *listener;
    RIG_OK(rig, io_listen(rig->io, rig->address, false, join_crowd, &crowd, &listener, &rig->err));
    for (size_t i = 0; i < CROWD; i++) {
        side_start(&clients[i], io_connect(rig->io, rig->address));
        RIG_AWAIT(rig, crowd.count > i);
    }
    io_stream_pause(clients[SLOW].stream, true);
    io_stream_pause(crowd.servers[GONE].stream, true); /* so only a write can learn of the end */
    side_close(&clients[GONE]);
    memset(buf_extend(io_stream_output(crowd.servers[SLOW].stream), slow_bytes), 's', slow_bytes);

    size_t rounds = 0;
    for (; crowd.servers[GONE].ending == ERR_NONE; rounds++) {
        ck_assert_uint_lt(rounds, 1000);
        for (size_t i = 0; i < CROWD; i++)
            buf_put_byte(io_stream_output(crowd.servers[i].stream), (uint8_t)i);
        RIG_AWAIT(rig, clients[CROWD - 1].received.len > rounds);
    }
    ck_assert_uint_gt(io_stream_backlog(crowd.servers[SLOW].stream), 0);
    io_stream_pause(clients[SLOW].stream, false);
    for (size_t i = 0; i < CROWD; i++) {
        const struct buf *received = &clients[i].received;
        RIG_AWAIT(rig, received->len == (i == GONE ? 0 : rounds) + (i == SLOW ? slow_bytes : 0));
        ck_assert(i == GONE || (received->data[received->len - 1] == i && crowd.servers[i].ending == ERR_NONE));
    }
    for (size_t i = 0; i < CROWD; i++) {
        side_close(&clients[i]);
        side_close(&crowd.servers[i]);
        buf_fini(&clients[i].received);
    }
    io_listener_close(listener);
}

RIG_TEST(input_left_at_a_pause_comes_before_the_end)
{
    struct pair pair = {.server = {.record_bytes = 2, .pauses_after_each = true}};
    pair_open(rig, &pair, rig->address);
    buf_put_string(io_stream_output(pair.client.stream), "aa");
    RIG_AWAIT(rig, pair.server.received.len == 2);
    buf_put_string(io_stream_output(pair.client.stream), "bbccdd");
    side_close(&pair.client);
    for (size_t len = 4; len <= 8; len += 2) {
        ck_assert_int_eq(pair.server.ending, ERR_NONE);
        io_stream_pause(pair.server.stream, false);
        RIG_AWAIT(rig, pair.server.received.len == len);
    }
    io_stream_pause(pair.server.stream, false);
    RIG_AWAIT(rig, pair.server.ending == ERR_CONNECTION_LOST);
    ck_assert_str_eq(buf_string(&pair.server.received), "aabbccdd");
    pair_close(&pair);
}

RIG_TEST(a_handler_may_close_its_stream)
{
    struct pair pair = {.server.closes_on_input = true};
    pair_open(rig, &pair, rig->address);
    buf_put_string(io_stream_output(pair.client.stream), "bye");
    RIG_AWAIT(rig, pair.client.ending == ERR_CONNECTION_LOST);
    ck_assert_int_eq(pair.server.ending, ERR_NONE);
    pair_close(&pair);
}

RIG_TEST(a_failed_dial_is_reported_later)
{
    const char *addresses[] = {rig->address, "no port", "[::1:7"};
    for (size_t i = 0; i < ARRAY_LEN(addresses); i++) {
        struct side side = {0};
        side_start(&side, io_connect(rig->io, addresses[i]));
        ck_assert_int_eq(side.ending, ERR_NONE);
        RIG_AWAIT(rig, side.ending == ERR_NOT_CONNECTED);
        side_close(&side);
    }
}

RIG_TEST(an_address_has_one_listener)
{
    struct io_listener *first;
    struct io_listener *second;
    RIG_OK(rig, io_listen(rig->io, rig->address, false, side_start, NULL, &first, &rig->err));
    RIG_FAILS(rig, io_listen(rig->io, rig->address, false, side_start, NULL, &second, &rig->err), ERR_IN_USE);
    io_listener_close(first);
}

RIG_TEST(a_name_is_looked_up)
{
    const char *by_name = arena_printf(&rig->arena, "localhost%s", strchr(rig->address, ':'));
    io_stream_close(io_connect(rig->io, by_name));
    struct pair pair = {0};
    pair_open(rig, &pair, by_name);
    buf_put_string(io_stream_output(pair.client.stream), "hello");
    RIG_AWAIT(rig, pair.server.received.len == 5);
    pair_close(&pair);
}

RIG_TEST(an_address_is_shared_within_one_process_only)
{
    struct io_listener *listeners[3];
    for (size_t i = 0; i < 2; i++)
        RIG_OK(rig, io_listen(rig->io, rig->address, true, side_start, NULL, &listeners[i], &rig->err));
    pid_t child = fork();
    if (child == 0) {
        closefrom(STDERR_FILENO + 1);
        struct io *io;
        bool refused = uv_io_new(&io, &rig->err) == 0 &&
                       io_listen(io, rig->address, true, side_start, NULL, &listeners[2], &rig->err) < 0;
        _exit(refused && rig->err.code == ERR_IN_USE ? 0 : 1);
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    io_listener_close(listeners[0]);
    io_listener_close(listeners[1]);
}

RIG_TEST(a_connection_waits_while_descriptors_are_short)
{
    struct pair pair = {0};
    pair_open(rig, &pair, rig->address);
    buf_put_string(io_stream_output(pair.client.stream), "hello");
    struct rlimit files;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &files), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}), 0);
    int slept = fiber_sleep(rig->io, 20, &rig->err);
    ck_assert(setrlimit(RLIMIT_NOFILE, &files) == 0 && slept == 0 && pair.server.stream == NULL);
    RIG_AWAIT(rig, pair.server.received.len == 5);
    pair_close(&pair);
}

void add_stream_tests(TCase *tests)
{
    add_on_both(tests, a_slow_reader_gets_every_byte);
    add_on_real(tests, streams_that_send_in_one_turn_fare_each_on_its_own);
    add_on_both(tests, input_left_at_a_pause_comes_before_the_end);
    add_on_both(tests, a_handler_may_close_its_stream);
    add_on_both(tests, a_failed_dial_is_reported_later);
    add_on_both(tests, an_address_has_one_listener);
    add_on_real(tests, a_name_is_looked_up);
    add_on_real(tests, an_address_is_shared_within_one_process_only);
    add_on_real(tests, a_connection_waits_while_descriptors_are_short);
}
