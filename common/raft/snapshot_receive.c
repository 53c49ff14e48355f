/* Receiving a snapshot. Its chunks are staged in a file, while the replica goes on as before. Only when the file is
 * whole and durable does c-raft hear of the snapshot; if it wants it, replace.c does the rest. */
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/raft/snapshot_file.h"
#include "common/rpc/message.h"
#include "proto/raft.pb-c.h"

/* Being received or installed. */
#define SNAPSHOTS_MAX 16

struct arrival {
    struct raft_host *host;
    struct arena arena;
    uint64_t from_node;
    uint64_t transfer_id;
    uint64_t next_sequence;
    const Raft__SnapshotOffer *offer;
    struct applied_state applied;
    struct group_ranges ranges;
    struct snapshot_file staged;
    uint64_t heard_ms;

    const Raft__SnapshotRequest *chunk; /* being staged, or NULL */
    int result;
    struct error error;
    struct io_job discard;
    struct list_link link;
};

static void arrival_free(struct arrival *arrival)
{
    list_remove(&arrival->link);
    snapshot_file_close(&arrival->staged);
    arena_fini(&arrival->arena);
    free(arrival);
}

static void discard_work(struct io_job *job)
{
    snapshot_file_discard(&CONTAINER_OF(job, struct arrival, discard)->staged);
}

static void discard_done(struct io_job *job)
{
    arrival_free(CONTAINER_OF(job, struct arrival, discard));
}

static void abandon(struct arrival *arrival)
{
    if (arrival->staged.file == NULL) {
        arrival_free(arrival);
        return;
    }
    list_remove(&arrival->link);
    arrival->discard = (struct io_job){.work = discard_work, .done = discard_done};
    io_submit(arrival->host->io, IO_LANE_BACKGROUND, &arrival->discard);
}

void snapshot_expire_arrivals(struct raft_host *host, uint64_t quiet_ms)
{
    LIST_FOR_EACH (arrival, &host->arrivals, struct arrival, link) {
        if (arrival->chunk == NULL && arrival->heard_ms < quiet_ms)
            abandon(arrival);
    }
}

/* The replica, if the snapshot would be of use to it now. */
static struct raft_group *find_taker(const struct arrival *arrival, struct error *err)
{
    const Raft__SnapshotOffer *offer = arrival->offer;
    const struct applied_state *applied = &arrival->applied;
    struct raft_host *host = arrival->host;
    struct raft_group *group =
        host->is_stopped ? NULL : group_for_message(host, offer->group_id, offer->to_replica, offer->leader_term);
    const char *refusal = NULL;
    if (group == NULL)
        refusal = "has no such replica";
    else if (offer->leader_term < group->term)
        refusal = "knows a newer leader";
    else if (group->state == GROUP_RESTORING)
        refusal = "is installing a snapshot";
    else if (applied->index <= group->applied.index || entries_term(&group->log, applied->index) == applied->term)
        refusal = "has those entries";
    else if (ranges_are_taken(host, group->id, applied->descriptor))
        refusal = "has some of those keys in another group";
    if (refusal == NULL)
        return group;
    error_format(err, ERR_STORE_BUSY, "Node %" PRIu64 " %s", host->options.node_id, refusal);
    return NULL;
}

static int admit(struct arrival *arrival, struct error *err)
{
    struct raft_host *host = arrival->host;
    const Raft__SnapshotOffer *offer = arrival->offer;
    struct reader reader = reader_of(slice_of_bytes(offer->applied));
    applied_state_read(&reader, &arrival->applied);
    if (reader.failed || arrival->applied.term > offer->leader_term || offer->from_replica == 0 ||
        offer->to_replica == 0)
        return error_set(err, ERR_BAD_REQUEST, "The snapshot offer is malformed");

    LIST_FOR_EACH (older, &host->arrivals, struct arrival, link) {
        if (older->offer->group_id == offer->group_id && older->offer->leader_term <= offer->leader_term &&
            older->chunk == NULL)
            abandon(older);
    }
    size_t busy = host->arrivals.len;
    LIST_FOR_EACH (replacement, &host->replacements, struct replacement, link)
        busy += replacement->file_id != 0;
    if (busy >= SNAPSHOTS_MAX)
        return error_set(err, ERR_STORE_BUSY, "Node %" PRIu64 " is busy with other snapshots", host->options.node_id);
    return find_taker(arrival, err) != NULL ? 0 : -1;
}

static int accept_offer(struct raft_host *host, const Raft__SnapshotRequest *request, struct error *err)
{
    struct arrival *arrival = MEM_NEW(struct arrival);
    arrival->host = host;
    arrival->from_node = request->from_node;
    arrival->transfer_id = request->transfer_id;
    arrival->next_sequence = 1;
    arrival->heard_ms = io_now_ms(host->io);
    arrival->staged = (struct snapshot_file){host, io_random(host->io) | 1};
    arrival->offer = message_copy(request->offer, &arrival->arena);
    if (admit(arrival, err) < 0) {
        arrival_free(arrival);
        return -1;
    }
    arrival->ranges = ranges_of_descriptor(host, arrival->applied.descriptor, &arrival->arena);
    list_append(&host->arrivals, &arrival->link);
    return 0;
}

static bool is_within(const struct group_ranges *ranges, struct slice batch)
{
    struct reader reader = reader_of(batch);
    struct slice key, value;
    while (store_batch_next(&reader, &key, &value)) {
        size_t i = 0;
        while (i < ranges->len && !key_range_contains(ranges->items[i], key))
            i++;
        if (i == ranges->len)
            return false;
    }
    return !reader.failed;
}

static void stage_chunk(void *argument)
{
    struct arrival *arrival = argument;
    struct slice batch = slice_of_bytes(arrival->chunk->batch);
    if (is_within(&arrival->ranges, batch))
        arrival->result = snapshot_file_append(&arrival->staged, batch, arrival->chunk->is_last, &arrival->error);
    else
        arrival->result = error_set(&arrival->error, ERR_BAD_REQUEST, "The snapshot has keys outside its ranges");
}

static int install(struct arrival *arrival, struct error *err)
{
    struct raft_host *host = arrival->host;
    const Raft__SnapshotOffer *offer = arrival->offer;
    struct raft_group *group = find_taker(arrival, err);
    if (group == NULL)
        return -1;
    if (!guard_receive_snapshot(group, transport_peer(host, arrival->from_node), offer->from_replica,
                                offer->leader_term, &arrival->applied))
        return error_set(err, ERR_STORE_BUSY, "Node %" PRIu64 " has no use for the snapshot", host->options.node_id);

    group_close(group);
    group_move(group, GROUP_RESTORING);
    /* A group that has absorbed another has all its own old keys still, but perhaps not all of the other's. */
    struct raft_group *source = absorb_find_source(host, group->id, arrival->applied.descriptor);
    struct slice old_descriptor = (source != NULL ? source : group)->applied.descriptor;
    replacement_start(
        replacement_new(host, group->id, old_descriptor, arrival->applied.descriptor, arrival->staged.id));
    if (source != NULL)
        absorb_end_source(source);
    group_rebase(group, &arrival->applied);
    return 0;
}

static int accept_chunk(struct raft_host *host, const Raft__SnapshotRequest *request, struct error *err)
{
    struct arrival *arrival = NULL;
    LIST_FOR_EACH (candidate, &host->arrivals, struct arrival, link) {
        if (candidate->transfer_id == request->transfer_id && candidate->from_node == request->from_node)
            arrival = candidate;
    }
    if (arrival == NULL || arrival->chunk != NULL || request->sequence != arrival->next_sequence++)
        return error_set(err, ERR_BAD_REQUEST, "No snapshot waits for that chunk");

    arrival->chunk = request;
    fiber_run_job(host->io, IO_LANE_BACKGROUND, stage_chunk, arrival);
    arrival->chunk = NULL;
    arrival->heard_ms = io_now_ms(host->io);
    if (arrival->result < 0) {
        *err = arrival->error;
        io_log(host->io, LOG_WARNING, "group %" PRIu64 ": snapshot not staged: %s", arrival->offer->group_id,
               err->message);
    }
    if (arrival->result < 0 || (request->is_last && install(arrival, err) < 0)) {
        abandon(arrival);
        return -1;
    }
    if (request->is_last)
        arrival_free(arrival);
    return 0;
}

static void handle_snapshot(void *owner, struct rpc_request *call)
{
    struct raft_host *host = owner;
    const Raft__SnapshotRequest *request = call->message;
    struct error err;
    int result;
    if (request->to_node != host->options.node_id || request->from_node == 0)
        result = error_set(&err, ERR_BAD_REQUEST, "This is node %" PRIu64, host->options.node_id);
    else
        result = request->offer != NULL ? accept_offer(host, request, &err) : accept_chunk(host, request, &err);

    Raft__SnapshotResponse response = RAFT__SNAPSHOT_RESPONSE__INIT;
    if (result < 0)
        rpc_fail(call, &err);
    else
        rpc_reply(call, &response);
}

void snapshot_serve(struct raft_host *host)
{
    static const struct rpc_handler handler = {RPC_RAFT_SNAPSHOT, handle_snapshot, true};
    rpc_serve(host->rpc, &handler, 1, host);
}

void snapshot_fini(struct raft_host *host)
{
    LIST_FOR_EACH (arrival, &host->arrivals, struct arrival, link)
        arrival_free(arrival);
}
