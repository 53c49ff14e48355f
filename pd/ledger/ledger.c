#include "pd/ledger/ledger.h"

#include <inttypes.h>

#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "common/rpc/message.h"

#define GROUP_ID 1
#define KEY_BYTES 9
#define WAIT_MS 2000
#define HAND_OVER_MS 1000
#define PROPOSE_RETRY_MS 5
/* Entries are tiny, and take more memory than log. A snapshot is small too, so a longer log would gain nothing. */
#define LOG_BYTES_MAX (1 * MIB)

struct ledger {
    struct io *io;
    struct ledger_options options;
    struct store *store;
    struct raft_host *host;
    struct raft_group *group; /* NULL while a snapshot replaces it */
    bool is_stopped;

    uint64_t reign_term; /* 0 between reigns */
    struct buf unproposed;
    uint64_t mark;
    uint64_t durable_mark;
    struct fiber_cond progressed;
    struct io_task propose_task;
    struct io_timer retry_timer;
};

struct entry {
    struct raft_proposal proposal;
    struct ledger *ledger;
    uint64_t term;
    uint64_t mark;
};

struct key {
    uint8_t bytes[KEY_BYTES];
};

static struct key key_of(enum record_kind kind, uint64_t id)
{
    struct key key = {{(uint8_t)kind}};
    store_be(key.bytes + 1, id, sizeof(id));
    return key;
}

static struct slice key_slice(const struct key *key)
{
    return slice_of(key->bytes, KEY_BYTES);
}

/* ---- Reading ---- */

static struct slice get(struct ledger *ledger, enum record_kind kind, uint64_t id, struct arena *arena)
{
    struct key key = key_of(kind, id);
    struct slice value = SLICE_NONE;
    struct error err;
    if (store_get(ledger->store, NULL, key_slice(&key), arena, &value, &err) < 0)
        io_halt(ledger->io, &err);
    return value;
}

static void halt_on_bad_record(struct ledger *ledger, enum record_kind kind)
{
    struct error err;
    error_format(&err, ERR_CORRUPT, "%s holds a malformed record of kind '%c'", ledger->options.folder, kind);
    io_halt(ledger->io, &err);
}

static void *decode(struct ledger *ledger, enum record_kind kind, const ProtobufCMessageDescriptor *type,
                    struct slice value, struct arena *arena)
{
    void *message = message_decode(type, value, arena);
    if (message == NULL)
        halt_on_bad_record(ledger, kind);
    return message;
}

uint64_t ledger_get_number(struct ledger *ledger, enum record_kind kind, uint64_t id)
{
    struct arena arena = {0};
    struct slice value = get(ledger, kind, id, &arena);
    uint64_t number = 0;
    if (value.len == sizeof(number))
        number = load_be(value.data, sizeof(number));
    else if (value.data != NULL)
        halt_on_bad_record(ledger, kind);
    arena_fini(&arena);
    return number;
}

void *ledger_get_message(struct ledger *ledger, enum record_kind kind, uint64_t id,
                         const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    struct slice value = get(ledger, kind, id, arena);
    return value.data == NULL ? NULL : decode(ledger, kind, type, value, arena);
}

void ledger_for_each(struct ledger *ledger, enum record_kind kind, const ProtobufCMessageDescriptor *type,
                     void (*visit)(void *argument, const void *message), void *argument)
{
    struct key first = key_of(kind, 0);
    struct slice prefix = slice_of(first.bytes, 1);
    struct arena arena = {0};
    struct store_cursor *cursor = store_cursor_new(ledger->store, NULL, false);
    for (bool found = store_cursor_seek(cursor, prefix); found && slice_has_prefix(store_cursor_key(cursor), prefix);
         found = store_cursor_next(cursor)) {
        const void *message = decode(ledger, kind, type, store_cursor_value(cursor), &arena);
        if (message != NULL)
            visit(argument, message);
        arena_reset(&arena);
    }
    struct error err;
    if (store_cursor_status(cursor, &err) < 0)
        io_halt(ledger->io, &err);
    store_cursor_free(cursor);
    arena_fini(&arena);
}

/* ---- Changing ---- */

static void end_reign(struct ledger *ledger)
{
    if (ledger->reign_term == 0)
        return;
    ledger->reign_term = 0;
    ledger->unproposed.len = 0;
    io_task_cancel(&ledger->propose_task);
    io_timer_stop(ledger->io, &ledger->retry_timer);
    fiber_cond_broadcast(&ledger->progressed);
    ledger->options.handlers->ended(ledger->options.owner);
}

static void on_entry_done(struct raft_proposal *proposal, const struct error *err)
{
    struct entry *entry = CONTAINER_OF(proposal, struct entry, proposal);
    struct ledger *ledger = entry->ledger;
    /* An accepted entry fails only when its leader is deposed, which ends the reign too. */
    if (err == NULL && entry->term == ledger->reign_term) {
        ledger->durable_mark = entry->mark;
        fiber_cond_broadcast(&ledger->progressed);
    }
    free(entry);
}

static void propose(struct io_task *task)
{
    struct ledger *ledger = CONTAINER_OF(task, struct ledger, propose_task);
    if (ledger->unproposed.len == 0)
        return;
    struct entry *entry = MEM_NEW(struct entry);
    *entry = (struct entry){{.done = on_entry_done}, ledger, ledger->reign_term, ledger->mark};
    struct error err;
    if (raft_group_propose(ledger->group, buf_slice(&ledger->unproposed), &entry->proposal, &err) == 0) {
        ledger->unproposed.len = 0;
        return;
    }
    free(entry);
    io_timer_start(ledger->io, &ledger->retry_timer, io_now_ms(ledger->io) + PROPOSE_RETRY_MS);
}

static void retry_proposal(struct io_timer *timer)
{
    struct ledger *ledger = CONTAINER_OF(timer, struct ledger, retry_timer);
    io_defer(ledger->io, &ledger->propose_task, IO_PHASE_BATCH);
}

static void change(struct ledger *ledger, enum record_kind kind, uint64_t id, struct slice value)
{
    ASSERT(ledger->reign_term != 0);
    struct key key = key_of(kind, id);
    if (value.data != NULL)
        store_batch_put(&ledger->unproposed, key_slice(&key), value);
    else
        store_batch_delete(&ledger->unproposed, key_slice(&key));
    ledger->mark++;
    io_defer(ledger->io, &ledger->propose_task, IO_PHASE_BATCH);
}

void ledger_put_number(struct ledger *ledger, enum record_kind kind, uint64_t id, uint64_t number)
{
    uint8_t bytes[sizeof(number)];
    store_be(bytes, number, sizeof(bytes));
    change(ledger, kind, id, slice_of(bytes, sizeof(bytes)));
}

void ledger_put_message(struct ledger *ledger, enum record_kind kind, uint64_t id, const void *message)
{
    struct buf value = {0};
    message_encode(message, &value);
    change(ledger, kind, id, buf_slice(&value));
    buf_fini(&value);
}

void ledger_delete(struct ledger *ledger, enum record_kind kind, uint64_t id)
{
    change(ledger, kind, id, SLICE_NONE);
}

uint64_t ledger_mark(const struct ledger *ledger)
{
    return ledger->mark;
}

bool ledger_is_durable(const struct ledger *ledger, uint64_t mark)
{
    return mark <= ledger->durable_mark;
}

/* Every failure reads the same to a client, which then looks for the leader again. */
static int check_reign(const struct ledger *ledger, uint64_t term, int waited, struct error *err)
{
    if (waited < 0 || term == 0 || ledger->reign_term != term)
        return error_set(err, ERR_NOT_LEADER, "this pd member does not lead a majority");
    return 0;
}

int ledger_sync(struct ledger *ledger, struct error *err)
{
    uint64_t term = ledger->reign_term;
    uint64_t mark = ledger->mark;
    uint64_t deadline_ms = io_now_ms(ledger->io) + WAIT_MS;
    int waited = 0;
    while (waited == 0 && term != 0 && ledger->reign_term == term && !ledger_is_durable(ledger, mark))
        waited = fiber_cond_wait(ledger->io, &ledger->progressed, deadline_ms, err);
    return check_reign(ledger, term, waited, err);
}

int ledger_confirm(struct ledger *ledger, struct error *err)
{
    uint64_t term = ledger->reign_term;
    int waited = term == 0 ? -1 : raft_group_await_lease(ledger->group, io_now_ms(ledger->io) + WAIT_MS, err);
    return check_reign(ledger, term, waited, err);
}

/* ---- The group ---- */

static void *on_opened(void *owner, struct raft_group *group, struct slice descriptor)
{
    struct ledger *ledger = owner;
    ledger->group = group;
    return ledger;
}

static void on_closed(void *user)
{
    struct ledger *ledger = user;
    end_reign(ledger);
    ledger->group = NULL;
}

static int on_apply(void *user, uint64_t index, struct slice entry, struct buf *batch, struct error *err)
{
    buf_put(batch, entry);
    return 0;
}

static void on_written(void *user, uint64_t index)
{
    const struct ledger *ledger = user;
    ledger->options.handlers->written(ledger->options.owner);
}

static void on_changed(void *user)
{
    struct ledger *ledger = user;
    bool is_serving = !ledger->is_stopped && raft_group_is_serving(ledger->group);
    uint64_t term = is_serving ? raft_group_term(ledger->group) : 0;
    if (term == ledger->reign_term)
        return;
    end_reign(ledger);
    if (is_serving) {
        ledger->reign_term = term;
        ledger->mark = ledger->durable_mark = 0;
        ledger->options.handlers->began(ledger->options.owner);
    }
}

static size_t record_ranges(void *owner, struct slice descriptor, struct arena *arena,
                            struct key_range ranges[GROUP_RANGES_MAX])
{
    ranges[0] = (struct key_range){SLICE_LITERAL("\x01"), SLICE_LITERAL("\xff")};
    return 1;
}

static const char *address_of(void *owner, uint64_t node_id)
{
    const struct ledger *ledger = owner;
    return ledger->options.handlers->address_of(ledger->options.owner, node_id);
}

static const struct raft_host_handlers host_handlers = {
    .opened = on_opened,
    .closed = on_closed,
    .apply = on_apply,
    .written = on_written,
    .changed = on_changed,
    .ranges = record_ranges,
    .address_of = address_of,
};

struct raft_group *ledger_group(const struct ledger *ledger)
{
    return ledger->group;
}

const struct raft_host *ledger_host(const struct ledger *ledger)
{
    return ledger->host;
}

bool ledger_knows_leader(const struct ledger *ledger)
{
    return ledger->group != NULL && raft_group_leader(ledger->group) != 0;
}

bool ledger_is_held_by(const struct ledger *ledger, uint64_t node_id)
{
    return node_id == ledger->options.node_id || raft_group_is_caught_up(ledger->group, node_id);
}

static void found_group(struct ledger *ledger)
{
    struct group_members members = {.len = ledger->options.founder_count, .version = 1};
    for (size_t i = 0; i < members.len; i++)
        members.items[i] = (struct group_member){.replica_id = i + 1, .node_id = i + 1, .is_voter = true};
    raft_host_found(ledger->host, GROUP_ID, &members, SLICE_LITERAL("pd"));
}

int ledger_open(struct io *io, struct rpc *rpc, const struct ledger_options *options, struct ledger **opened,
                struct error *err)
{
    struct ledger *ledger = *opened = MEM_NEW(struct ledger);
    ledger->io = io;
    ledger->options = *options;
    ledger->propose_task.run = propose;
    ledger->retry_timer.fire = retry_proposal;

    struct arena arena = {0};
    struct store_options store_options = {
        .block_cache_bytes = 2 * MIB, .lookup_cache_bytes = MIB, .buffer_bytes = 2 * MIB};
    struct raft_host_options host_options = {
        .folder = arena_printf(&arena, "%s/raft", options->folder),
        .node_id = options->node_id,
        .log_bytes_max = LOG_BYTES_MAX,
        .must_exist = options->must_exist,
        .handlers = &host_handlers,
        .owner = ledger,
    };
    int result = store_open(io, arena_printf(&arena, "%s/store", options->folder), &store_options, &ledger->store, err);
    if (result == 0)
        result = raft_host_open(io, rpc, ledger->store, &host_options, &ledger->host, err);
    arena_fini(&arena);
    if (result < 0)
        return -1;

    if (options->founder_count == 0)
        return 0;
    if (ledger->group == NULL)
        found_group(ledger);
    else if (raft_group_members(ledger->group)->version == 1 &&
             raft_group_members(ledger->group)->len != options->founder_count)
        return error_set(err, ERR_BAD_OPTION, "%s belongs to a pd of %zu members, but --members names %zu",
                         options->folder, raft_group_members(ledger->group)->len, options->founder_count);
    return 0;
}

void ledger_hand_over(struct ledger *ledger)
{
    uint64_t self = ledger->options.node_id, deadline_ms = io_now_ms(ledger->io) + HAND_OVER_MS;
    struct error err;
    if (ledger->group == NULL || raft_group_leader(ledger->group) != self)
        return;
    for (size_t turn = 0; ledger->group != NULL && io_now_ms(ledger->io) < deadline_ms; turn++) {
        uint64_t leader = raft_group_leader(ledger->group), successor = raft_group_successor(ledger->group, turn);
        if (leader == self ? successor == 0 : leader != 0)
            return;
        if (leader == self && raft_group_transfer(ledger->group, successor, &err) == 0)
            io_log(ledger->io, LOG_INFO, "handing over to member %" PRIu64, successor);
        if (fiber_sleep(ledger->io, PROPOSE_RETRY_MS, &err) < 0)
            return;
    }
}

void ledger_stop(struct ledger *ledger)
{
    ledger->is_stopped = true;
    end_reign(ledger);
    if (ledger->host != NULL)
        raft_host_stop(ledger->host);
}

void ledger_free(struct ledger *ledger)
{
    if (ledger->host != NULL)
        raft_host_free(ledger->host);
    if (ledger->store != NULL)
        store_close(ledger->store);
    buf_fini(&ledger->unproposed);
    free(ledger);
}
