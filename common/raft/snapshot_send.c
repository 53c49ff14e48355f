/* Sending a group's data to a follower that the log cannot serve. A fiber reads it from a view of the store, a chunk at
 * a time and off the loop, and waits for each chunk's answer. After any failure c-raft asks again.
 *
 * Snapshots wait their turn in a queue, or those that a node keeps refusing could crowd out the one that it needs
 * first. */
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/raft/state.h"
#include "common/rpc/message.h"
#include "proto/raft.pb-c.h"

#define SENDS_MAX 8
#define RETRY_HEARTBEATS 2
#define CHUNK_BYTES_MAX (1 * MIB)
#define CALL_ELECTION_TIMEOUTS 5
#define LAST_CALL_ELECTION_TIMEOUTS 60 /* it syncs the whole file */
#define PIN_ELECTION_TIMEOUTS 60

struct departure {
    struct raft_host *host;
    struct raft_peer *peer;
    uint64_t group_id;
    uint64_t to_replica;
    uint64_t term;
    uint64_t index;
    Raft__SnapshotRequest request;

    struct arena arena;
    struct group_ranges ranges;
    size_t ranges_read;
    struct store_view *view;
    struct store_cursor *cursor;
    bool is_in_range;
    struct buf chunk;
    int result;
    struct error error;
    struct list_link link;
};

/* NULL once the term or the replica is over. */
static struct follower *find_follower(const struct departure *departure, struct raft_group **group)
{
    *group = group_find(departure->host, departure->group_id);
    if (*group == NULL || (*group)->lead.term != departure->term || departure->host->is_stopped)
        return NULL;
    return follower_find(*group, departure->to_replica);
}

/* The follower may have found its way back to the log, as by applying the split that makes its group. */
static bool is_wanted(const struct departure *departure, struct raft_group **group)
{
    const struct follower *follower = find_follower(departure, group);
    return follower != NULL && follower_match(*group, follower) < (*group)->raft_snapshot_index;
}

static void read_chunk(void *argument)
{
    struct departure *departure = argument;
    struct store_cursor *cursor = departure->cursor;
    size_t chunk_bytes = MIN(departure->host->options.log_bytes_max / 4, CHUNK_BYTES_MAX);
    departure->chunk.len = 0;
    while (departure->ranges_read < departure->ranges.len && departure->chunk.len <= chunk_bytes) {
        struct key_range range = departure->ranges.items[departure->ranges_read];
        bool is_on_key = departure->is_in_range ? store_cursor_next(cursor) : store_cursor_seek(cursor, range.start);
        departure->is_in_range = is_on_key && key_before_end(store_cursor_key(cursor), range.end);
        if (departure->is_in_range)
            store_batch_put(&departure->chunk, store_cursor_key(cursor), store_cursor_value(cursor));
        else if ((departure->result = store_cursor_status(cursor, &departure->error)) < 0)
            return;
        else
            departure->ranges_read++;
    }
}

static int call(struct departure *departure)
{
    struct raft_host *host = departure->host;
    struct raft_group *group;
    struct error err;
    struct rpc_peer *link = is_wanted(departure, &group) ? transport_link(host, departure->peer) : NULL;
    if (link == NULL)
        return -1;
    uint64_t timeouts = departure->request.is_last ? LAST_CALL_ELECTION_TIMEOUTS : CALL_ELECTION_TIMEOUTS;
    uint64_t deadline_ms = io_now_ms(host->io) + timeouts * host->options.election_ms;
    struct arena arena = {0};
    bool is_taken = rpc_call(link, RPC_RAFT_SNAPSHOT, &departure->request, deadline_ms, &arena, &err) != NULL;
    arena_fini(&arena);
    if (!is_taken)
        io_log(host->io, LOG_DEBUG, "group %" PRIu64 ": no snapshot for node %" PRIu64 ": %s", departure->group_id,
               departure->peer->node_id, err.message);

    struct follower *follower = find_follower(departure, &group);
    if (follower != NULL && (is_taken || departure->request.sequence > 0)) {
        follower->pinned_index = is_taken ? departure->index : 0;
        follower->pinned_until_ms = io_now_ms(host->io) + PIN_ELECTION_TIMEOUTS * host->options.election_ms;
    }
    departure->request.sequence++;
    return is_taken ? 0 : -1;
}

static int offer(struct departure *departure, struct raft_group *group)
{
    struct raft_host *host = departure->host;
    applied_state_write(&departure->chunk, &group->applied);
    Raft__SnapshotOffer offer = RAFT__SNAPSHOT_OFFER__INIT;
    offer.group_id = group->id;
    offer.from_replica = group->replica_id;
    offer.to_replica = departure->to_replica;
    offer.leader_term = departure->term;
    offer.applied = bytes_of(buf_slice(&departure->chunk));
    departure->index = group->applied.index;
    struct slice descriptor = arena_copy(&departure->arena, group->applied.descriptor);
    departure->ranges = ranges_of_descriptor(host, descriptor, &departure->arena);

    departure->view = store_view_new(host->store); /* A1 */
    departure->cursor = store_cursor_new(host->store, departure->view, false);
    departure->request.offer = &offer;
    int result = call(departure);
    departure->request.offer = NULL;
    return result;
}

static void stream(struct departure *departure)
{
    struct raft_host *host = departure->host;
    do {
        fiber_run_job(host->io, IO_LANE_BACKGROUND, read_chunk, departure);
        if (departure->result < 0) {
            host_halt(host, &departure->error);
            return;
        }
        departure->request.batch = bytes_of(buf_slice(&departure->chunk));
        departure->request.is_last = departure->ranges_read == departure->ranges.len;
    } while (call(departure) == 0 && !departure->request.is_last);
}

static void depart(struct departure *departure)
{
    struct raft_host *host = departure->host;
    struct raft_group *group;
    if (is_wanted(departure, &group) && offer(departure, group) == 0)
        stream(departure);

    struct follower *follower = find_follower(departure, &group);
    if (follower != NULL) {
        follower->is_getting_snapshot = false;
        follower->snapshot_retry_ms = io_now_ms(host->io) + RETRY_HEARTBEATS * host->heartbeat_ms;
    }
    if (departure->view != NULL) {
        store_cursor_free(departure->cursor);
        store_view_free(departure->view);
    }
    buf_fini(&departure->chunk);
    arena_fini(&departure->arena);
    free(departure);
}

static void send_queued(void *argument)
{
    struct raft_host *host = argument;
    while (host->departures.len > 0)
        depart(LIST_ITEM(list_pop(&host->departures), struct departure, link));
    host->snapshot_senders--;
}

/* A joiner must not replay an entry from before its time that absorbs a group, since it does not have that group. And
 * were the entry that adds it lost, no later membership might ever tell it to give up its data. */
static bool may_join_now(const struct raft_group *group, const struct follower *follower)
{
    const struct group_member *member = group_members_on_node(&group->applied.members, follower->member.node_id);
    return group->applied.index >= group->lead.term_start && member != NULL &&
           member->replica_id == follower->member.replica_id;
}

void snapshot_send(struct raft_group *group, struct follower *follower)
{
    struct raft_host *host = group->host;
    if (follower->is_getting_snapshot || io_now_ms(host->io) < follower->snapshot_retry_ms ||
        !leader_may_feed(group, follower))
        return;
    if (!follower->member.is_voter && !may_join_now(group, follower))
        return;
    follower->is_getting_snapshot = true;

    struct departure *departure = MEM_NEW(struct departure);
    departure->host = host;
    departure->peer = follower->peer;
    departure->group_id = group->id;
    departure->to_replica = follower->member.replica_id;
    departure->term = group->term;
    raft__snapshot_request__init(&departure->request);
    departure->request.from_node = host->options.node_id;
    departure->request.to_node = follower->peer->node_id;
    departure->request.transfer_id = io_random(host->io);
    list_append(&host->departures, &departure->link);
    if (host->snapshot_senders < SENDS_MAX) {
        host->snapshot_senders++;
        fiber_spawn(host->io, send_queued, host);
    }
}
