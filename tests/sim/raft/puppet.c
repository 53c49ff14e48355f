#include "tests/sim/raft/puppet.h"

#include "common/base/mem.h"
#include "common/rpc/message.h"
#include "proto/raft.pb-c.h"

#define ANSWER_MS 10
#define PATIENCE_MS 5000
#define MESSAGE_VERSION 2

static void notify(struct stage *stage, uint64_t from, struct slice packed)
{
    Raft__Messages notice = RAFT__MESSAGES__INIT;
    notice.from_node = from;
    notice.to_node = 1;
    notice.boot_id = 1;
    notice.sent_ms = world_now_ms(stage->cluster->world);
    notice.packed = bytes_of(packed);
    rpc_notify(rpc_peer(stage->rpc, stage->node->address), RPC_RAFT_MESSAGES, &notice);
}

static void post(struct stage *stage, uint64_t from, struct wire_message message)
{
    message.group_id = FIRST_GROUP;
    message.from_replica = from;
    message.to_replica = 1;
    struct buf packed = {0};
    wire_write(&packed, &message);
    notify(stage, from, buf_slice(&packed));
    buf_fini(&packed);
}

static void hear(void *owner, struct rpc_request *request)
{
    struct stage *stage = owner;
    const Raft__Messages *notice = request->message;
    struct entry entries[WIRE_ENTRIES_MAX];
    for (struct reader reader = reader_of(slice_of_bytes(notice->packed)); reader.rest.len > 0;) {
        struct wire_message message;
        wire_read(&reader, &message, entries);
        if (reader.failed)
            return;
        message.entries = NULL;
        VEC_PUSH(&stage->arena, &stage->heard, message);
        if (message.raft.type != RAFT_APPEND_ENTRIES || !(stage->answering & BIT(message.to_replica)))
            continue;
        const struct raft_append_entries *append = &message.raft.append_entries;
        struct wire_message answer = {.raft.type = RAFT_APPEND_ENTRIES_RESULT, .echo_ms = notice->sent_ms};
        answer.raft.append_entries_result = (struct raft_append_entries_result){
            MESSAGE_VERSION, append->term, .last_log_index = append->prev_log_index + append->n_entries};
        post(stage, message.to_replica, answer);
    }
}

static int start_puppet(void *owner, struct io *io, struct error *err)
{
    static const struct rpc_handler handler = {RPC_RAFT_MESSAGES, hear, false};
    struct stage *stage = owner;
    stage->io = io;
    stage->rpc = rpc_new(io, 1);
    rpc_serve(stage->rpc, &handler, 1, stage);
    return rpc_listen(stage->rpc, PUPPET_ADDRESS, err);
}

static void stop_puppet(void *owner)
{
    struct stage *stage = owner;
    rpc_close(stage->rpc);
    io_drain(stage->io);
    rpc_free(stage->rpc);
}

struct stage *stage_new(const struct group_members *members, unsigned guards_off)
{
    struct stage *stage = MEM_NEW(struct stage);
    stage->cluster = cluster_new(1, 1, 0);
    stage->cluster->guards_off = guards_off;
    stage->node = &stage->cluster->nodes[0];
    struct sim_program program = {start_puppet, stop_puppet};
    stage->puppet = world_add_node(stage->cluster->world, "puppet", &program, stage);
    struct error err;
    if (sim_node_start(stage->puppet, &err) < 0)
        PANIC("%s", err.message);
    node_start(stage->node);
    if (members != NULL) {
        struct group_members turned = *members;
        turned.items[0] = members->items[members->len - 1];
        turned.items[members->len - 1] = members->items[0];
        node_found(stage->node, &turned);
    }
    stage_run(stage, ANSWER_MS);
    return stage;
}

void stage_free(struct stage *stage)
{
    cluster_free(stage->cluster);
    arena_fini(&stage->arena);
    free(stage);
}

struct raft_group *stage_group(const struct stage *stage)
{
    return group_find(stage->node->host, FIRST_GROUP);
}

void stage_run(struct stage *stage, uint64_t duration_ms)
{
    world_run_for(stage->cluster->world, duration_ms);
}

void stage_restart(struct stage *stage)
{
    sim_node_stop(stage->node->sim, SIM_KILL);
    sim_node_stop(stage->node->sim, SIM_POWER_CUT);
    sim_disk_stall(stage->node->sim, false);
    node_start(stage->node);
    stage_run(stage, 100);
}

void puppet_send_bytes(struct stage *stage, uint64_t from, struct slice packed)
{
    notify(stage, from, packed);
    stage_run(stage, ANSWER_MS);
}

void puppet_send(struct stage *stage, uint64_t from, struct raft_message message)
{
    post(stage, from, (struct wire_message){.raft = message});
    stage_run(stage, ANSWER_MS);
}

void puppet_append(struct stage *stage, uint64_t from, struct raft_append_entries append, const char *shape)
{
    append.n_entries = (unsigned)strlen(shape);
    struct entry *entries = ARENA_ARRAY(&stage->arena, struct entry, append.n_entries + 1);
    for (size_t i = 0; i < append.n_entries; i++) {
        entries[i] = (struct entry){append.term, shape[i] == 'b' ? ENTRY_BARRIER : ENTRY_MEMBERS};
        if (shape[i] == 'b')
            continue;
        struct group_members members = members_of((size_t)(shape[i] - '0'), 3);
        struct buf payload = {0};
        group_members_write(&payload, &members);
        entries[i].payload = arena_copy(&stage->arena, buf_slice(&payload));
        buf_fini(&payload);
    }
    post(stage, from,
         (struct wire_message){.raft = {RAFT_APPEND_ENTRIES, .append_entries = append}, .entries = entries});
    stage_run(stage, ANSWER_MS);
}

void puppet_answer(struct stage *stage, uint64_t from, uint64_t rejected, uint64_t last_log_index)
{
    struct raft_append_entries_result result = {MESSAGE_VERSION, stage_group(stage)->term, rejected, last_log_index};
    puppet_send(stage, from, (struct raft_message){RAFT_APPEND_ENTRIES_RESULT, .append_entries_result = result});
}

void puppet_grant(struct stage *stage, uint64_t from, uint64_t term, bool pre_vote)
{
    struct raft_request_vote_result result = {MESSAGE_VERSION, term, true, pre_vote};
    puppet_send(stage, from, (struct raft_message){RAFT_REQUEST_VOTE_RESULT, .request_vote_result = result});
}

bool puppet_ask_vote(struct stage *stage, uint64_t from, uint64_t term, bool pre_vote)
{
    struct raft_request_vote request = {MESSAGE_VERSION, term, from, 1000, term - 1, .pre_vote = pre_vote};
    stage->heard.len = 0;
    puppet_send(stage, from, (struct raft_message){RAFT_REQUEST_VOTE, .request_vote = request});
    const struct wire_message *answer = stage_heard(stage, from, RAFT_REQUEST_VOTE_RESULT);
    return answer != NULL && answer->raft.request_vote_result.vote_granted;
}

struct snapshot_calls {
    struct stage *stage;
    Raft__SnapshotRequest requests[2];
    struct error err;
};

static void make_snapshot_calls(void *argument)
{
    struct snapshot_calls *calls = argument;
    struct stage *stage = calls->stage;
    for (size_t i = 0; i < ARRAY_LEN(calls->requests); i++) {
        if (rpc_call(rpc_peer(stage->rpc, stage->node->address), RPC_RAFT_SNAPSHOT, &calls->requests[i],
                     io_now_ms(stage->io) + PATIENCE_MS, &stage->arena, &calls->err) == NULL)
            return;
    }
}

enum error_code puppet_send_snapshot(struct stage *stage, uint64_t group_id, const struct applied_state *applied,
                                     struct slice batch)
{
    struct buf packed = {0};
    applied_state_write(&packed, applied);
    Raft__SnapshotOffer offer = RAFT__SNAPSHOT_OFFER__INIT;
    offer.group_id = group_id;
    offer.from_replica = 2;
    offer.to_replica = 1;
    offer.leader_term = applied->term;
    offer.applied = bytes_of(buf_slice(&packed));

    struct snapshot_calls calls = {stage};
    for (size_t i = 0; i < ARRAY_LEN(calls.requests); i++) {
        raft__snapshot_request__init(&calls.requests[i]);
        calls.requests[i].from_node = 2;
        calls.requests[i].to_node = 1;
        calls.requests[i].sequence = i;
    }
    calls.requests[0].offer = &offer;
    calls.requests[1].batch = bytes_of(batch);
    calls.requests[1].is_last = true;
    bool has_ended = world_run_fiber(stage->puppet, make_snapshot_calls, &calls, 3 * PATIENCE_MS);
    ASSERT(has_ended);
    buf_fini(&packed);
    return calls.err.code;
}

const struct wire_message *stage_heard(const struct stage *stage, uint64_t to, enum raft_message_type type)
{
    for (size_t i = stage->heard.len; i > 0; i--) {
        const struct wire_message *message = &stage->heard.items[i - 1];
        if (message->to_replica == to && message->raft.type == type)
            return message;
    }
    return NULL;
}

const struct wire_message *stage_await(struct stage *stage, uint64_t to, enum raft_message_type type)
{
    stage->heard.len = 0;
    for (int waited_ms = 0; stage_heard(stage, to, type) == NULL; waited_ms++) {
        ASSERT(waited_ms < PATIENCE_MS);
        stage_run(stage, 1);
    }
    return stage_heard(stage, to, type);
}

void stage_elect(struct stage *stage, unsigned answering)
{
    uint64_t term = stage_await(stage, 2, RAFT_REQUEST_VOTE)->raft.request_vote.term;
    stage->answering = answering;
    puppet_grant(stage, 2, term, true);
    puppet_grant(stage, 2, term, false);
    ASSERT(group_is_leader(stage_group(stage)));
}
