/* A client's connection to a real sqlnode, in a simulated cluster. The first byte says how to take the rest:
 *
 *   'r'     as the raw bytes of the connection, from the login on
 *   other   after a login as root, as commands: each is a length byte and that many bytes
 *
 * The cluster outlives an input, so a crash may need earlier ones too. */
#include "common/base/mem.h"
#include "sqlnode/sqlnode.h"
#include "tests/fuzz/targets.h"
#include "tests/sim/cluster/cluster.h"

#define ADDRESS "front:1"
#define ANSWER_WAIT_MS 50
#define START_MS 2000
#define LENGTH_BYTES 3
#define ERROR_MARK 0xff

/* Protocol 4.1 with a database, and no password. */
/* clang-format off */
#define LOGIN \
    SLICE_LITERAL("\x08\x82\x02\0" "\0\0\0\1" "\x2d" "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0" "root\0" "\0" "test\0")
/* clang-format on */

struct rig {
    struct cluster *cluster;
    struct sqlnode *sqlnode;
    struct sim_node *client;

    struct slice input;
    struct io_stream *stream;
    struct fiber_cond answered;
    bool has_ended;
    bool has_refused;
};

static int start_sqlnode(void *owner, struct io *io, struct error *err)
{
    struct rig *rig = owner;
    struct sqlnode_settings settings = {.listen = ADDRESS, .pd = buf_string(&rig->cluster->pd_addresses), .threads = 1};
    return sqlnode_start(io, &settings, &rig->sqlnode, err);
}

static void stop_sqlnode(void *owner)
{
    sqlnode_stop(((struct rig *)owner)->sqlnode);
}

/* The network cuts a stream anywhere, so only whole packets count. */
static size_t take_answer(void *owner, struct slice input)
{
    struct rig *rig = owner;
    struct reader packets = reader_of(input);
    for (;;) {
        size_t taken = input.len - packets.rest.len;
        size_t len = read_le(&packets, LENGTH_BYTES);
        read_byte(&packets);
        struct slice payload = read_bytes(&packets, len);
        if (packets.failed)
            return taken;
        rig->has_refused = payload.len > 0 && payload.data[0] == ERROR_MARK;
        fiber_cond_signal(&rig->answered);
    }
}

static void note_end(void *owner, const struct error *reason)
{
    struct rig *rig = owner;
    rig->has_ended = true;
    fiber_cond_signal(&rig->answered);
}

/* Some commands have no answer. */
static bool await_answer(struct rig *rig)
{
    struct io *io = sim_node_io(rig->client);
    struct error err;
    return !rig->has_ended && fiber_cond_wait(io, &rig->answered, io_now_ms(io) + ANSWER_WAIT_MS, &err) == 0;
}

static bool exchange(struct rig *rig, uint8_t sequence, struct slice payload)
{
    struct buf *out = io_stream_output(rig->stream);
    buf_put_le(out, payload.len, LENGTH_BYTES);
    buf_put_byte(out, sequence);
    buf_put(out, payload);
    return await_answer(rig);
}

static void converse(void *argument)
{
    static const struct io_stream_handlers handlers = {take_answer, note_end};
    struct rig *rig = argument;
    rig->has_ended = false;
    rig->stream = io_connect(sim_node_io(rig->client), ADDRESS);
    io_stream_start(rig->stream, &handlers, rig);
    EXPECT(await_answer(rig) && !rig->has_ended, "the sqlnode does not greet");
    struct reader input = reader_of(rig->input);
    if (read_byte(&input) == 'r') {
        buf_put(io_stream_output(rig->stream), input.rest);
        await_answer(rig);
    } else {
        EXPECT(exchange(rig, 1, LOGIN) && !rig->has_refused && !rig->has_ended, "root cannot log in");
        while (input.rest.len > 0 && !rig->has_ended) {
            size_t len = read_byte(&input);
            exchange(rig, 0, read_bytes(&input, MIN(len, input.rest.len)));
        }
    }
    io_stream_close(rig->stream);
}

static void run(void *argument, struct slice input, struct arena *arena)
{
    struct rig *rig = argument;
    rig->input = input;
    EXPECT(world_run_fiber(rig->client, converse, rig, CLUSTER_PATIENCE_MS), "the client hangs");
}

static void *rig_new(void)
{
    struct rig *rig = MEM_NEW(struct rig);
    rig->cluster = cluster_new(1, (struct cluster_shape){.counts = {1, 1, 0}, .log_bytes_max = MIB});
    struct sim_program program = {start_sqlnode, stop_sqlnode};
    MUST_SUCCEED(sim_node_start(world_add_node(rig->cluster->world, "front", &program, rig), &fatal));
    /* The sqlnode takes a peer's name for its address, and root may log in only from loopback. */
    rig->client = world_add_node(rig->cluster->world, "127.0.0.1:1", NULL, NULL);
    MUST_SUCCEED(sim_node_start(rig->client, &fatal));
    world_run_for(rig->cluster->world, START_MS);
    return rig;
}

static void rig_free(void *rig)
{
    cluster_free(((struct rig *)rig)->cluster);
    free(rig);
}

const struct fuzz_target fuzz_mysql = {"mysql", run, rig_new, rig_free};
