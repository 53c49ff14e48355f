/* RPC between two simulated nodes. The server answers a request for `count` timestamps with that number. */
#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "common/rpc/endpoint.h"
#include "proto/pd.pb-c.h"
#include "proto/raft.pb-c.h"
#include "tests/sim/world/seeds.h"
#include "tests/sim/world/world.h"
#include "tests/unit/suite.h"

#define ADDRESS "server:1"
#define CLUSTER 42
#define NEVER_MS 3600000

struct party {
    struct sim_node *node;
    struct io *io;
    struct rpc *rpc;
    uint64_t cluster_id;
    bool listens;
    uint64_t delay_ms;
    size_t handled_count;
    uint64_t last_notice;
};

struct scene {
    struct world *world;
    struct party server;
    struct party client;
    struct arena arena;
};

struct outcome {
    struct rpc_call call;
    bool done;
    uint64_t answer;
    struct error err;
};

static void handle_tso(void *owner, struct rpc_request *request)
{
    struct party *server = owner;
    server->handled_count++;
    Pd__TsoResponse response = PD__TSO_RESPONSE__INIT;
    response.first_ts = ((Pd__TsoRequest *)request->message)->count;
    struct error err = {ERR_NOT_LEADER, "100% refused"};
    if (response.first_ts == 0 || (server->delay_ms > 0 && fiber_sleep(server->io, server->delay_ms, &err) < 0))
        rpc_fail(request, &err);
    else
        rpc_reply(request, &response);
}

static void handle_notice(void *owner, struct rpc_request *request)
{
    struct party *server = owner;
    uint64_t number = ((Raft__Messages *)request->message)->from_node;
    ck_assert_uint_gt(number, server->last_notice);
    server->last_notice = number;
}

static int start_party(void *owner, struct io *io, struct error *err)
{
    static const struct rpc_handler handlers[] = {{RPC_PD_TSO, handle_tso, true}, {RPC_RAFT_MESSAGES, handle_notice}};
    struct party *party = owner;
    party->io = io;
    party->rpc = rpc_new(io, party->cluster_id);
    rpc_serve(party->rpc, handlers, ARRAY_LEN(handlers), party);
    return party->listens ? rpc_listen(party->rpc, ADDRESS, err) : 0;
}

static void stop_party(void *owner)
{
    struct party *party = owner;
    rpc_close(party->rpc);
    io_drain(party->io);
    rpc_free(party->rpc);
}

static void start(struct party *party)
{
    struct error err;
    ck_assert_int_eq(sim_node_start(party->node, &err), 0);
}

static struct scene *scene_new(uint64_t seed, uint64_t client_cluster_id)
{
    static const struct sim_program program = {start_party, stop_party};
    struct scene *scene = MEM_NEW(struct scene);
    scene->world = world_new(seed);
    scene->server = (struct party){world_add_node(scene->world, "server", &program, &scene->server),
                                   .cluster_id = CLUSTER, .listens = true};
    scene->client = (struct party){world_add_node(scene->world, "client", &program, &scene->client),
                                   .cluster_id = client_cluster_id};
    start(&scene->server);
    start(&scene->client);
    return scene;
}

static void scene_free(struct scene *scene)
{
    world_free(scene->world);
    arena_fini(&scene->arena);
    free(scene);
}

static void note_outcome(struct rpc_call *call, void *response, const struct error *err)
{
    struct outcome *outcome = CONTAINER_OF(call, struct outcome, call);
    ck_assert(!outcome->done && (response == NULL) != (err == NULL));
    outcome->done = true;
    if (err != NULL)
        outcome->err = *err;
    else if (call->method == RPC_PD_TSO)
        outcome->answer = ((Pd__TsoResponse *)response)->first_ts;
}

static struct outcome *send_request(struct scene *scene, enum rpc_method method, const void *request,
                                    uint64_t timeout_ms)
{
    struct outcome *outcome = ARENA_NEW(&scene->arena, struct outcome);
    outcome->call = (struct rpc_call){note_outcome, &scene->arena};
    rpc_start(rpc_peer(scene->client.rpc, ADDRESS), method, request, io_now_ms(scene->client.io) + timeout_ms,
              &outcome->call);
    ck_assert(!outcome->done);
    return outcome;
}

static struct outcome *ask(struct scene *scene, uint32_t count, uint64_t timeout_ms)
{
    Pd__TsoRequest request = PD__TSO_REQUEST__INIT;
    request.count = count;
    return send_request(scene, RPC_PD_TSO, &request, timeout_ms);
}

static void notify(struct scene *scene, uint64_t number)
{
    Raft__Messages notice = RAFT__MESSAGES__INIT;
    notice.from_node = number;
    rpc_notify(rpc_peer(scene->client.rpc, ADDRESS), RPC_RAFT_MESSAGES, &notice);
}

static enum error_code await(struct scene *scene, struct outcome *outcome, uint64_t within_ms)
{
    ck_assert(world_run_until_set(scene->world, &outcome->done, within_ms));
    return outcome->err.code;
}

static enum error_code call(struct scene *scene, uint64_t within_ms)
{
    return await(scene, ask(scene, 1, NEVER_MS), within_ms);
}

START_TEST(calls_get_answers_or_errors)
{
    struct scene *scene = scene_new(1, CLUSTER);
    struct outcome *cancelled = ask(scene, 4, 1000);
    struct outcome *answered = ask(scene, 5, 1000);
    struct outcome *refused = ask(scene, 0, 1000);
    rpc_cancel(&cancelled->call);
    ck_assert_int_eq(await(scene, refused, 10), ERR_NOT_LEADER);
    ck_assert_str_eq(refused->err.message, "100% refused");
    ck_assert(answered->answer == 5 && !cancelled->done);
    ck_assert_int_eq(await(scene, send_request(scene, RPC_PD_GET_STORES, &(Pd__Empty)PD__EMPTY__INIT, 1000), 10),
                     ERR_BAD_REQUEST);
    struct outcome *interrupted = ask(scene, 6, 1000);
    rpc_close(scene->client.rpc);
    ck_assert_int_eq(await(scene, interrupted, 1), ERR_SHUTDOWN);
    ck_assert_int_eq(call(scene, 1), ERR_SHUTDOWN);
    scene_free(scene);
}
END_TEST

START_TEST(another_cluster_is_refused)
{
    struct scene *scene = scene_new(1, CLUSTER + 1);
    ck_assert_int_eq(call(scene, 10), ERR_WRONG_CLUSTER);
    ck_assert_uint_eq(scene->server.handled_count, 0);
    scene_free(scene);

    scene = scene_new(1, 0);
    ck_assert_int_eq(call(scene, 10), ERR_NONE);
    rpc_set_cluster_id(scene->client.rpc, CLUSTER + 1);
    ck_assert_int_eq(call(scene, 100), ERR_WRONG_CLUSTER);
    scene_free(scene);
}
END_TEST

START_TEST(each_call_has_its_own_deadline)
{
    struct scene *scene = scene_new(1, CLUSTER);
    scene->server.delay_ms = 5 * RPC_SILENCE_MS;
    struct outcome *patient = ask(scene, 1, NEVER_MS);
    struct outcome *later = ask(scene, 2, 700);
    ck_assert_int_eq(await(scene, ask(scene, 3, 30), 31), ERR_TIMEOUT);
    ck_assert_uint_ge(world_now_ms(scene->world), 29);
    ck_assert_int_eq(await(scene, later, 671), ERR_TIMEOUT);
    ck_assert_uint_ge(world_now_ms(scene->world), 699);
    ck_assert_int_eq(await(scene, patient, scene->server.delay_ms), ERR_NONE);
    scene_free(scene);
}
END_TEST

START_TEST(a_restarted_peer_is_reached_at_once)
{
    struct scene *scene = scene_new(1, CLUSTER);
    scene->server.delay_ms = 10;
    struct outcome *interrupted = ask(scene, 1, NEVER_MS);
    world_run_for(scene->world, 5);
    sim_node_stop(scene->server.node, SIM_KILL);
    ck_assert_int_eq(await(scene, interrupted, 2), ERR_CONNECTION_LOST);
    for (size_t i = 0; i < 50; i++)
        ck_assert_int_eq(call(scene, 25), ERR_NOT_CONNECTED);
    start(&scene->server);
    ck_assert_int_eq(call(scene, 40), ERR_NONE);
    scene_free(scene);
}
END_TEST

START_TEST(a_silent_peer_is_given_up)
{
    struct scene *scene = scene_new(1, CLUSTER);
    ck_assert_int_eq(call(scene, 10), ERR_NONE);
    sim_net_cut_one_way(scene->server.node, scene->client.node);
    ck_assert_int_eq(call(scene, RPC_SILENCE_MS + 1), ERR_CONNECTION_LOST);
    ck_assert_int_eq(call(scene, 101), ERR_NOT_CONNECTED);
    sim_net_heal(scene->world);
    world_run_for(scene->world, 250);
    ck_assert_int_eq(call(scene, 10), ERR_NONE);
    ck_assert_uint_eq(scene->server.handled_count, 3);
    scene_free(scene);
}
END_TEST

START_TEST(unacknowledged_notices_end_the_connection)
{
    struct scene *scene = scene_new(1, CLUSTER);
    uint64_t number = 0;
    for (; number < 100; world_run_for(scene->world, 100))
        notify(scene, ++number);
    ck_assert_uint_eq(scene->server.last_notice, number);
    sim_net_cut(scene->server.node, scene->client.node);
    for (; number < 125; world_run_for(scene->world, 100))
        notify(scene, ++number);
    ck_assert_int_eq(call(scene, 101), ERR_NOT_CONNECTED);
    scene_free(scene);
}
END_TEST

START_TEST(a_loaded_server_holds_input_back_and_stays_connected)
{
    struct scene *scene = scene_new(1, CLUSTER);
    scene->server.delay_ms = 2 * RPC_SILENCE_MS;
    const size_t running_max = RPC_CONNECTION_LOAD_MAX / 2;
    struct outcome *last = NULL;
    for (size_t i = 0; i < running_max + 10; i++)
        last = ask(scene, 1, NEVER_MS);
    world_run_for(scene->world, scene->server.delay_ms - 1);
    ck_assert_uint_eq(scene->server.handled_count, running_max);
    ck_assert_int_eq(await(scene, last, 2 * scene->server.delay_ms), ERR_NONE);
    scene_free(scene);
}
END_TEST

static struct outcome *send_bulk(struct scene *scene, uint8_t *bytes, size_t len)
{
    Pd__RegionsRequest request = PD__REGIONS_REQUEST__INIT;
    request.start_key = (ProtobufCBinaryData){len, bytes};
    return send_request(scene, RPC_PD_GET_REGIONS, &request, NEVER_MS);
}

START_TEST(messages_and_backlogs_are_bounded)
{
    struct scene *scene = scene_new(1, CLUSTER);
    struct rpc_peer *peer = rpc_peer(scene->client.rpc, ADDRESS);
    uint8_t *bytes = ARENA_ARRAY(&scene->arena, uint8_t, RPC_MESSAGE_BYTES_MAX);
    ck_assert_int_eq(call(scene, 10), ERR_NONE);
    ck_assert_int_eq(await(scene, send_bulk(scene, bytes, RPC_MESSAGE_BYTES_MAX), 1), ERR_PACKET_TOO_LARGE);

    sim_node_pause(scene->server.node, true);
    struct outcome *last = NULL;
    while (rpc_peer_backlog(peer) <= RPC_BACKLOG_BYTES_MAX)
        last = send_bulk(scene, bytes, 5 * MIB);
    notify(scene, 1);
    ck_assert_int_eq(call(scene, 1), ERR_NOT_CONNECTED);
    sim_node_pause(scene->server.node, false);
    ck_assert_int_eq(await(scene, last, 1000), ERR_BAD_REQUEST); /* it arrived; this server lacks the method */
    ck_assert_int_eq(call(scene, 10), ERR_NONE);
    ck_assert_uint_eq(scene->server.last_notice, 0);
    scene_free(scene);
}
END_TEST

/* A stream without RPC on top, which sends `script` and ignores what it gets. */
struct stranger {
    struct io_stream *stream;
    struct buf script;
    bool dropped;
};

static size_t ignore_input(void *owner, struct slice input)
{
    return input.len;
}

static void note_drop(void *owner, const struct error *reason)
{
    ((struct stranger *)owner)->dropped = true;
}

static void stranger_start(void *owner, struct io_stream *stream)
{
    static const struct io_stream_handlers handlers = {ignore_input, note_drop};
    struct stranger *stranger = owner;
    stranger->stream = stream;
    io_stream_start(stream, &handlers, stranger);
    buf_put(io_stream_output(stream), buf_slice(&stranger->script));
    buf_fini(&stranger->script);
}

enum { BAD_PROTOCOL, BAD_VERSION, BAD_LENGTH, BAD_KIND, BAD_MESSAGE, BAD_COUNT };

static void put_bad_script(struct buf *script, int fault, enum frame_kind message_kind)
{
    if (fault == BAD_PROTOCOL)
        buf_put_string(script, "GET / HTTP/1.1\r\nHost: shoal\r\n\r\n");
    else if (fault == BAD_VERSION)
        frame_put(script, (struct frame){FRAME_HELLO, RPC_PROTOCOL_VERSION + 1, CLUSTER, SLICE_LITERAL("ShoalRPC")});
    frame_put_hello(script, CLUSTER);
    size_t start = script->len;
    frame_put(script, (struct frame){fault == BAD_KIND ? 99 : message_kind, RPC_PD_TSO, 1,
                                     fault == BAD_MESSAGE ? SLICE_LITERAL("\x08") : SLICE_NONE});
    if (fault == BAD_LENGTH)
        store_le(script->data + start, RPC_MESSAGE_BYTES_MAX + 1, 4);
}

START_TEST(a_bad_caller_loses_only_its_own_connection)
{
    struct scene *scene = scene_new(1, CLUSTER);
    scene->server.delay_ms = 50;
    struct outcome *bystander = ask(scene, 1, NEVER_MS);
    struct stranger stranger = {0};
    put_bad_script(&stranger.script, _i, FRAME_REQUEST);
    stranger_start(&stranger, io_connect(scene->client.io, ADDRESS));
    ck_assert(world_run_until_set(scene->world, &stranger.dropped, 10));
    io_stream_close(stranger.stream);
    ck_assert_int_eq(await(scene, bystander, 100), ERR_NONE);
    ck_assert_uint_eq(scene->server.handled_count, 1);
    scene_free(scene);
}
END_TEST

START_TEST(a_bad_server_fails_the_call)
{
    struct scene *scene = scene_new(1, CLUSTER);
    rpc_close(scene->server.rpc);
    struct stranger stranger = {0};
    put_bad_script(&stranger.script, _i, FRAME_RESPONSE);
    struct io_listener *listener;
    struct error err;
    ck_assert_int_eq(io_listen(scene->server.io, ADDRESS, false, stranger_start, &stranger, &listener, &err), 0);
    ck_assert_int_eq(call(scene, 10), _i <= BAD_VERSION ? ERR_UNKNOWN_FORMAT : ERR_CONNECTION_LOST);
    io_stream_close(stranger.stream);
    io_listener_close(listener);
    scene_free(scene);
}
END_TEST

static void inject_fault(struct scene *scene)
{
    struct sim_node *server = scene->server.node;
    uint64_t choice = rng_below(world_rng(scene->world), 12);
    if (choice < 3)
        sim_node_stop(server, (enum sim_stop)choice);
    else if (choice == 3)
        sim_net_cut_one_way(server, scene->client.node);
    else if (choice == 4)
        sim_net_isolate(server);
    else if (choice == 5)
        sim_net_reset(server, scene->client.node);
    else if (choice < 8)
        sim_node_pause(server, choice == 6);
    else if (!sim_node_is_up(server))
        start(&scene->server);
    else
        sim_net_heal(scene->world);
}

static uint64_t run_with_faults(uint64_t seed)
{
    enum { COUNT = 200 };
    struct scene *scene = scene_new(seed, CLUSTER);
    struct outcome *outcomes[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        scene->server.delay_ms = rng_below(world_rng(scene->world), 20);
        outcomes[i] = ask(scene, i + 1, 1 + rng_below(world_rng(scene->world), 3000));
        if (i % 5 == 4)
            inject_fault(scene);
        world_run_for(scene->world, rng_below(world_rng(scene->world), 200));
    }
    sim_node_pause(scene->server.node, false);
    if (!sim_node_is_up(scene->server.node))
        start(&scene->server);
    sim_net_heal(scene->world);
    world_run_for(scene->world, 3001);

    size_t maybe_delivered_count = 0;
    for (size_t i = 0; i < COUNT; i++) {
        ck_assert(outcomes[i]->done && (outcomes[i]->err.code != ERR_NONE || outcomes[i]->answer == i + 1));
        maybe_delivered_count += outcomes[i]->err.code != ERR_NOT_CONNECTED;
    }
    ck_assert_uint_le(scene->server.handled_count, maybe_delivered_count);
    /* After a power cut, an idle connection looks alive until it is next used. */
    ck_assert(call(scene, 100) == ERR_NONE || call(scene, 100) == ERR_NONE);
    uint64_t hash = world_hash(scene->world);
    scene_free(scene);
    return hash;
}

static void run_twice(uint64_t seed)
{
    ck_assert_uint_eq(run_with_faults(seed), run_with_faults(seed));
}

START_TEST(every_call_ends_and_a_seed_replays)
{
    for_each_seed(20, run_twice);
    ck_assert_uint_ne(run_with_faults(1), run_with_faults(2));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, calls_get_answers_or_errors);
    tcase_add_test(tests, another_cluster_is_refused);
    tcase_add_test(tests, each_call_has_its_own_deadline);
    tcase_add_test(tests, a_restarted_peer_is_reached_at_once);
    tcase_add_test(tests, a_silent_peer_is_given_up);
    tcase_add_test(tests, unacknowledged_notices_end_the_connection);
    tcase_add_test(tests, a_loaded_server_holds_input_back_and_stays_connected);
    tcase_add_test(tests, messages_and_backlogs_are_bounded);
    tcase_add_loop_test(tests, a_bad_caller_loses_only_its_own_connection, 0, BAD_COUNT);
    tcase_add_loop_test(tests, a_bad_server_fails_the_call, 0, BAD_COUNT);
    tcase_add_test(tests, every_call_ends_and_a_seed_replays);
}
