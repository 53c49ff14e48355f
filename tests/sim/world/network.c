/* TCP between nodes. Each end of a connection has a queue of packets on their way to it, and a buffer of what has
 * arrived but is unread. The machine does this part even while its process is paused. */
#include "common/base/mem.h"
#include "tests/sim/world/model.h"

/* A sender blocks once this much is unread. */
#define WINDOW_BYTES (256 * KIB)
#define RETRANSMIT_DELAY ((struct time_range){0, 200000})
#define PARTIAL_READ_PERCENT 10

enum packet_kind { PACKET_DIAL, PACKET_ANSWER, PACKET_DATA, PACKET_FINISH, PACKET_RESET };

struct packet {
    enum packet_kind kind;
    uint64_t due_us;
    struct list_link link;
    size_t len;
    uint8_t bytes[];
};

enum end_state {
    END_DIALING,
    END_EXPECTED, /* the listening side, until the dial arrives */
    END_OPEN,
    END_CLOSED,
};

struct end {
    struct connection *connection;
    struct end *other;
    struct sim_node *node;
    enum end_state state;
    struct sim_stream *stream; /* NULL while expected or closed */

    struct list packets;
    struct io_timer arrival; /* stopped while the packets are held back */
    struct buf received;
    size_t unread_bytes; /* in both */
    bool finished;
    bool reset;
};

struct connection {
    struct end ends[2];
    struct port *port;
    struct list_link link;
};

/* An address belongs to the last node that listened on it. */
struct port {
    char *address;
    struct sim_node *node;
    struct sim_listener *listener;
};

struct sim_listener {
    struct io_listener listener;
    struct port *port;
};

struct sim_stream {
    struct io_stream stream;
    struct end *end; /* NULL in a dead process */
    bool unaccepted;
    struct io_task ready;
};

static struct sim_stream *sim_of(struct io_stream *stream)
{
    return CONTAINER_OF(stream, struct sim_stream, stream);
}

static void wake(struct end *end)
{
    if (end->stream != NULL)
        process_add_event(process_of(end->stream->stream.io), &end->stream->ready);
}

static void schedule_arrival(struct end *end, uint64_t earliest_us)
{
    const struct packet *first = LIST_ITEM(end->packets.first, struct packet, link);
    if (first != NULL)
        timer_heap_set(&end->node->world->events, &end->arrival, MAX(first->due_us, earliest_us));
}

static void transmit(struct end *from, enum packet_kind kind, struct slice bytes)
{
    struct world *world = from->node->world;
    struct end *to = from->other;
    struct packet *packet = mem_alloc(sizeof(*packet) + bytes.len);
    uint64_t delay_us = world_pick_us(world, world->net_delay) + from->node->links[to->node->index].extra_us;
    *packet = (struct packet){.kind = kind, .due_us = world->now_us + delay_us, .len = bytes.len};
    if (bytes.len > 0)
        memcpy(packet->bytes, bytes.data, bytes.len);
    to->unread_bytes += bytes.len;
    list_append(&to->packets, &packet->link);
    if (to->packets.len == 1)
        schedule_arrival(to, 0);
}

static void drop_packets(struct end *end)
{
    while (end->packets.len > 0)
        free(LIST_ITEM(list_pop(&end->packets), struct packet, link));
    end->unread_bytes = end->received.len;
    timer_heap_remove(&end->node->world->events, &end->arrival);
}

static void connection_free(struct connection *connection)
{
    for (size_t side = 0; side < 2; side++) {
        drop_packets(&connection->ends[side]);
        buf_fini(&connection->ends[side].received);
    }
    list_remove(&connection->link);
    free(connection);
}

static void free_if_unused(struct connection *connection)
{
    if (connection->ends[0].stream == NULL && connection->ends[1].stream == NULL)
        connection_free(connection);
}

static void close_end(struct end *end, bool silently)
{
    io_task_cancel(&end->stream->ready);
    end->stream->end = NULL;
    end->stream = NULL;
    end->state = END_CLOSED;
    if (!silently)
        transmit(end, end->received.len > 0 ? PACKET_RESET : PACKET_FINISH, SLICE_NONE);
    else if (end->other->arrival.heap_position == 0 || world_chance(end->node->world, 50))
        drop_packets(end->other); /* they had not left the machine */
}

static void release_stream(struct io_stream *base)
{
    struct sim_stream *stream = sim_of(base);
    struct end *end = stream->end;
    if (end != NULL) {
        close_end(end, false);
        free_if_unused(end->connection);
    }
    process_of(base->io)->open_handles--;
    free(stream);
}

static void read_some(struct end *end)
{
    struct world *world = end->node->world;
    struct buf bytes = end->received;
    end->received = (struct buf){0};
    if (world_chance(world, PARTIAL_READ_PERCENT)) {
        size_t len = 1 + rng_below(&world->rng, bytes.len);
        buf_put(&end->received, slice_after(buf_slice(&bytes), len));
        bytes.len = len;
    }
    if (end->unread_bytes >= WINDOW_BYTES)
        wake(end->other);
    end->unread_bytes -= bytes.len;
    if (end->received.len > 0 || end->finished || end->reset)
        wake(end);
    world_record(end->node, PACKET_DATA, buf_slice(&bytes));
    stream_receive(&end->stream->stream, buf_slice(&bytes));
    buf_fini(&bytes);
}

static void on_ready(struct io_task *task)
{
    struct sim_stream *sim = CONTAINER_OF(task, struct sim_stream, ready);
    struct io_stream *stream = &sim->stream;
    struct end *end = sim->end;
    if (sim->unaccepted) {
        struct io_listener *listener = &end->connection->port->listener->listener;
        sim->unaccepted = false;
        listener->accepted(listener->owner, stream);
        return;
    }
    if (end->state == END_DIALING) {
        if (end->reset)
            stream_end(stream, ERR_NOT_CONNECTED, "Connection refused");
        return;
    }
    if (stream->blocked && !end->reset && end->other->unread_bytes < WINDOW_BYTES)
        stream_writable(stream);
    if (stream_wants_input(stream) && end->received.len > 0)
        read_some(end);
    else if (end->reset && (stream_wants_input(stream) || stream->blocked))
        stream_end(stream, ERR_CONNECTION_LOST, "Connection reset by peer");
    else if (end->finished && stream_wants_input(stream))
        stream_end(stream, ERR_CONNECTION_LOST, "closed by the other side");
}

static struct sim_stream *stream_new(struct process *process, const char *peer, struct end *end)
{
    struct sim_stream *stream = MEM_NEW(struct sim_stream);
    stream_init(&stream->stream, &process->io, peer);
    stream->ready.run = on_ready;
    stream->end = end;
    if (end != NULL)
        end->stream = stream;
    process->open_handles++;
    return stream;
}

static void answer_dial(struct end *end)
{
    const struct port *port = end->connection->port;
    bool listens = port->listener != NULL && port->node == end->node;
    end->state = listens ? END_OPEN : END_CLOSED;
    transmit(end, listens ? PACKET_ANSWER : PACKET_RESET, SLICE_NONE);
    if (listens)
        stream_new(end->node->process, end->other->node->name, end)->unaccepted = true;
}

static void take_packet(struct end *end, const struct packet *packet)
{
    world_record(end->node, packet->kind, SLICE_NONE);
    if (end->state == END_CLOSED) {
        if (packet->kind != PACKET_RESET)
            transmit(end, PACKET_RESET, SLICE_NONE);
        return;
    }
    switch (packet->kind) {
    case PACKET_DIAL:
        answer_dial(end);
        break;
    case PACKET_ANSWER:
        end->state = END_OPEN;
        break;
    case PACKET_DATA:
        buf_put(&end->received, slice_of(packet->bytes, packet->len));
        break;
    case PACKET_FINISH:
        end->finished = true;
        break;
    case PACKET_RESET:
        end->reset = true;
        break;
    }
    wake(end);
}

static bool is_reachable(const struct end *end)
{
    return !end->node->powered_off && !end->other->node->links[end->node->index].cut;
}

static void on_arrival(struct io_timer *timer)
{
    struct end *end = CONTAINER_OF(timer, struct end, arrival);
    if (!is_reachable(end))
        return;
    struct packet *packet = LIST_ITEM(list_pop(&end->packets), struct packet, link);
    schedule_arrival(end, 0);
    take_packet(end, packet);
    free(packet);
}

void net_retransmit(struct world *world)
{
    LIST_FOR_EACH (connection, &world->connections, struct connection, link) {
        for (struct end *end = connection->ends; end < connection->ends + 2; end++) {
            if (end->packets.len > 0 && end->arrival.heap_position == 0)
                schedule_arrival(end, world->now_us + world_pick_us(world, RETRANSMIT_DELAY));
        }
    }
}

static struct port *port_at(struct world *world, const char *address)
{
    struct port *port = hashmap_get(&world->ports, slice_of_string(address));
    if (port == NULL) {
        port = MEM_NEW(struct port);
        port->address = mem_strdup(address);
        hashmap_put(&world->ports, slice_of_string(port->address), port);
    }
    return port;
}

static struct io_stream *connect_stream(struct io *io, const char *address)
{
    struct process *process = process_of(io);
    struct end *caller = NULL;
    if (!process->dead) {
        struct world *world = process->node->world;
        struct connection *connection = MEM_NEW(struct connection);
        connection->port = port_at(world, address);
        struct sim_node *target = connection->port->node != NULL ? connection->port->node : process->node;
        caller = &connection->ends[0];
        struct end *callee = &connection->ends[1];
        *caller = (struct end){connection, callee, process->node, END_DIALING, .arrival.fire = on_arrival};
        *callee = (struct end){connection, caller, target, END_EXPECTED, .arrival.fire = on_arrival};
        list_append(&world->connections, &connection->link);
        transmit(caller, PACKET_DIAL, SLICE_NONE);
    }
    struct io_stream *stream = &stream_new(process, address, caller)->stream;
    stream->blocked = true;
    return stream;
}

static size_t send_one(struct io_stream *stream, struct slice bytes)
{
    struct end *end = sim_of(stream)->end;
    if (end == NULL)
        return bytes.len;
    if (end->reset) {
        stream_end(stream, ERR_CONNECTION_LOST, "Broken pipe");
        return 0;
    }
    bytes.len = MIN(bytes.len, WINDOW_BYTES - end->other->unread_bytes);
    if (bytes.len > 0)
        transmit(end, PACKET_DATA, bytes);
    return bytes.len;
}

static void send_bytes(struct stream_send *sends, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sends[i].taken = send_one(sends[i].stream, sends[i].bytes);
}

static void resume_input(struct io_stream *stream)
{
    struct end *end = sim_of(stream)->end;
    if (end != NULL && (end->received.len > 0 || end->finished || end->reset))
        wake(end);
}

static int listen_on(struct io *io, const char *address, bool shared, struct io_listener **opened, struct error *err)
{
    struct process *process = process_of(io);
    struct port *port = process->dead ? NULL : port_at(process->node->world, address);
    if (port != NULL && port->listener != NULL)
        return error_set(err, ERR_IN_USE, "cannot listen on %s: Address already in use", address);
    struct sim_listener *listener = MEM_NEW(struct sim_listener);
    listener->port = port;
    if (port != NULL) {
        port->node = process->node;
        port->listener = listener;
    }
    process->open_handles++;
    *opened = &listener->listener;
    return 0;
}

/* Also drops the connections that wait to be accepted. */
static void stop_listening(struct port *port)
{
    LIST_FOR_EACH (connection, &port->node->world->connections, struct connection, link) {
        struct sim_stream *stream = connection->ends[1].stream;
        if (connection->port == port && stream != NULL && stream->unaccepted)
            io_stream_close(&stream->stream);
    }
    port->listener->port = NULL;
    port->listener = NULL;
}

static void close_listener(struct io_listener *base)
{
    struct sim_listener *listener = CONTAINER_OF(base, struct sim_listener, listener);
    if (listener->port != NULL)
        stop_listening(listener->port);
    process_of(base->io)->open_handles--;
    free(listener);
}

const struct net_backend sim_net_backend = {
    .listen = listen_on,
    .close_listener = close_listener,
    .connect = connect_stream,
    .send = send_bytes,
    .resume_input = resume_input,
    .release = release_stream,
};

void net_drop_process(struct process *process, bool silently)
{
    struct world *world = process->node->world;
    size_t position = 0;
    for (struct port *port; (port = hashmap_next(&world->ports, &position)) != NULL;) {
        if (port->node == process->node && port->listener != NULL)
            stop_listening(port);
    }
    LIST_FOR_EACH (connection, &world->connections, struct connection, link) {
        for (struct end *end = connection->ends; end < connection->ends + 2; end++) {
            if (end->node == process->node && end->stream != NULL)
                close_end(end, silently);
        }
        free_if_unused(connection);
    }
}

void net_fini(struct world *world)
{
    ASSERT(world->connections.len == 0);
    size_t position = 0;
    for (struct port *port; (port = hashmap_next(&world->ports, &position)) != NULL;) {
        free(port->address);
        free(port);
    }
    hashmap_fini(&world->ports);
}

void sim_net_delay(struct world *world, uint64_t min_us, uint64_t max_us)
{
    ASSERT(min_us <= max_us);
    world->net_delay = (struct time_range){min_us, max_us};
}

void sim_net_slow_link(struct sim_node *from, struct sim_node *to, uint64_t extra_us)
{
    from->links[to->index].extra_us = extra_us;
}

void sim_net_cut_one_way(struct sim_node *from, struct sim_node *to)
{
    world_note(from, "-- cannot reach %s", to->name);
    from->links[to->index].cut = true;
}

void sim_net_cut(struct sim_node *a, struct sim_node *b)
{
    sim_net_cut_one_way(a, b);
    sim_net_cut_one_way(b, a);
}

void sim_net_isolate(struct sim_node *node)
{
    for (size_t i = 0; i < node->world->node_count; i++) {
        if (i != node->index)
            sim_net_cut(node, node->world->nodes[i]);
    }
}

void sim_net_heal(struct world *world)
{
    for (size_t i = 0; i < world->node_count; i++) {
        world_note(world->nodes[i], "-- reaches all");
        memset(world->nodes[i]->links, 0, sizeof(world->nodes[i]->links));
    }
    net_retransmit(world);
}

void sim_net_reset(struct sim_node *a, struct sim_node *b)
{
    world_note(a, "-- connections with %s are reset", b->name);
    LIST_FOR_EACH (connection, &a->world->connections, struct connection, link) {
        struct end *ends = connection->ends;
        if (!(ends[0].node == a && ends[1].node == b) && !(ends[0].node == b && ends[1].node == a))
            continue;
        for (struct end *end = ends; end < ends + 2; end++) {
            drop_packets(end);
            end->reset = true;
            wake(end);
        }
    }
}
