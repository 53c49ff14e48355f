/* Messages between hosts. All that a turn has for one node, from every group, goes out as one notice. A node that gets
 * nothing else gets an empty one with each heartbeat, from which its sleeping groups know that we are alive.
 * Any message may be dropped. */
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/raft/state.h"
#include "common/rpc/message.h"
#include "proto/raft.pb-c.h"

#define NOTICE_BYTES (1 * MIB) /* a fuller outbox is sent at once */
#define BACKLOG_BYTES_MAX (8 * MIB)
#define HELD_BYTES_MAX (4 * KIB)

struct raft_peer *transport_peer(struct raft_host *host, uint64_t node_id)
{
    struct raft_peer *peer = hashmap_get(&host->peers_by_id, HASH_KEY(node_id));
    if (peer == NULL) {
        peer = MEM_NEW(struct raft_peer);
        peer->node_id = node_id;
        peer->heard_ms = io_now_ms(host->io);
        node_name_format(node_id, peer->name);
        hashmap_put(&host->peers_by_id, HASH_KEY(peer->node_id), peer);
        list_append(&host->peers, &peer->peers_link);
    }
    return peer;
}

struct rpc_peer *transport_link(struct raft_host *host, struct raft_peer *peer)
{
    const char *address = host->options.handlers->address_of(host->options.owner, peer->node_id);
    if (address != NULL && (peer->link == NULL || strcmp(address, rpc_peer_address(peer->link)) != 0))
        peer->link = rpc_peer(host->rpc, address);
    return peer->link;
}

bool transport_has_room(const struct raft_peer *peer)
{
    return peer->link == NULL || rpc_peer_backlog(peer->link) < BACKLOG_BYTES_MAX;
}

static void send_notice(struct raft_host *host, struct raft_peer *peer)
{
    Raft__Messages notice = RAFT__MESSAGES__INIT;
    notice.from_node = host->options.node_id;
    notice.to_node = peer->node_id;
    notice.boot_id = host->boot_id;
    notice.sent_ms = io_now_ms(host->io);
    notice.packed = bytes_of(buf_slice(&peer->outbox));
    if (!host->is_stopped && transport_link(host, peer) != NULL)
        rpc_notify(peer->link, RPC_RAFT_MESSAGES, &notice);

    peer->has_mail = false;
    peer->pinged_ms = notice.sent_ms;
    peer->outbox.len = 0;
    if (peer->outbox.capacity > NOTICE_BYTES)
        buf_fini(&peer->outbox);
}

static void send_all(struct io_task *task)
{
    struct raft_host *host = CONTAINER_OF(task, struct raft_host, send_task);
    while (host->sending.len > 0)
        replication_send(LIST_ITEM(list_pop(&host->sending), struct raft_group, sending_link));
    LIST_FOR_EACH (peer, &host->peers, struct raft_peer, peers_link) {
        if (peer->has_mail)
            send_notice(host, peer);
    }
    io_task_cancel(task);
}

void transport_schedule(struct raft_host *host)
{
    if (!host->is_stopped)
        io_defer(host->io, &host->send_task, IO_PHASE_SUBMIT);
}

static void note_mail(struct raft_host *host, struct raft_peer *peer)
{
    peer->has_mail = true;
    if (peer->outbox.len >= NOTICE_BYTES)
        send_notice(host, peer);
    else
        transport_schedule(host);
}

/* HOLD. A vote that was sent but not synced could be given again after a crash. */
bool transport_is_holding(const struct raft_group *group)
{
    return !wal_is_synced(group->host->wal, group->vote_frame) && guard_is_on(group, GUARD_HOLD);
}

void transport_send(struct raft_group *group, struct raft_peer *to, uint64_t to_replica, struct wire_message *message)
{
    message->group_id = group->id;
    message->from_replica = group->replica_id;
    message->to_replica = to_replica;
    if (!transport_is_holding(group)) {
        wire_write(&to->outbox, message);
        note_mail(group->host, to);
    } else if (group->held.len < HELD_BYTES_MAX) {
        struct buf packed = {0};
        wire_write(&packed, message);
        buf_put_varint(&group->held, to->node_id);
        buf_put_sized(&group->held, buf_slice(&packed));
        buf_fini(&packed);
    }
}

void transport_release(struct raft_group *group)
{
    if (group->vote_frame == 0 || transport_is_holding(group))
        return;
    group->vote_frame = 0;
    for (struct reader held = reader_of(buf_slice(&group->held)); held.rest.len > 0;) {
        struct raft_peer *to = transport_peer(group->host, read_varint(&held));
        buf_put(&to->outbox, read_sized(&held));
        note_mail(group->host, to);
    }
    buf_fini(&group->held);
    if (group_is_leader(group))
        replication_schedule(group);
}

/* ---- Which nodes are alive ---- */

static bool shares_a_group(const struct raft_host *host, const struct raft_peer *peer)
{
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        if (group_members_on_node(&group->members, peer->node_id) != NULL)
            return true;
    }
    return false;
}

void transport_ping(struct raft_host *host)
{
    uint64_t now_ms = io_now_ms(host->io);
    LIST_FOR_EACH (peer, &host->peers, struct raft_peer, peers_link) {
        if (peer->is_silent && now_ms < peer->pinged_ms + host->options.election_ms / 2)
            continue;
        peer->pinged_ms = now_ms;
        if (!peer->is_silent || shares_a_group(host, peer))
            note_mail(host, peer);
    }
}

void transport_watch_peers(struct raft_host *host)
{
    LIST_FOR_EACH (peer, &host->peers, struct raft_peer, peers_link) {
        if (!peer->is_silent && io_now_ms(host->io) >= peer->heard_ms + host->options.election_ms) {
            peer->is_silent = true;
            sleep_note_peer(host, peer);
        }
    }
}

static void note_heard(struct raft_host *host, struct raft_peer *peer, uint64_t boot_id)
{
    /* First, so that followers count from when the old process was last heard. */
    if (peer->is_silent || peer->boot_id != boot_id)
        sleep_note_peer(host, peer);
    peer->is_silent = false;
    peer->boot_id = boot_id;
    peer->heard_ms = io_now_ms(host->io);
}

/* ---- Receiving ---- */

static struct raft_group *addressee(struct raft_host *host, const struct wire_message *message)
{
    if (message->raft.type == RAFT_APPEND_ENTRIES)
        return group_for_message(host, message->group_id, message->to_replica, message->raft.append_entries.term);
    /* An empty replica may hold the deciding vote, as when it has missed the split that made its group. */
    if (message->raft.type == RAFT_REQUEST_VOTE)
        return group_for_message(host, message->group_id, message->to_replica, 0);
    struct raft_group *group = group_find(host, message->group_id);
    return group != NULL && group->replica_id == message->to_replica && !group->is_dropped ? group : NULL;
}

static void receive_notice(void *owner, struct rpc_request *request)
{
    struct raft_host *host = owner;
    const Raft__Messages *notice = request->message;
    uint64_t self = host->options.node_id;
    if (host->is_stopped || notice->to_node != self || notice->from_node == self || notice->from_node == 0)
        return;
    struct raft_peer *from = transport_peer(host, notice->from_node);
    note_heard(host, from, notice->boot_id);

    /* The turn's clock could be older than the notice, and a lease counts on this being no earlier. */
    uint64_t received_ms = io_exact_now_ms(host->io);
    struct entry entries[WIRE_ENTRIES_MAX];
    for (struct reader reader = reader_of(slice_of_bytes(notice->packed)); reader.rest.len > 0 && !host->is_stopped;) {
        struct wire_message message;
        wire_read(&reader, &message, entries);
        if (reader.failed || message.from_replica == message.to_replica) {
            io_log(host->io, LOG_WARNING, "dropped a malformed Raft message from node %" PRIu64, from->node_id);
            return;
        }
        struct raft_group *group = addressee(host, &message);
        if (group != NULL)
            guard_receive(group, from, &message, notice->sent_ms, received_ms);
    }
}

void transport_start(struct raft_host *host)
{
    static const struct rpc_handler handler = {RPC_RAFT_MESSAGES, receive_notice, false};
    rpc_serve(host->rpc, &handler, 1, host);
}

void transport_init(struct raft_host *host)
{
    host->send_task.run = send_all;
}

void transport_fini(struct raft_host *host)
{
    LIST_FOR_EACH (peer, &host->peers, struct raft_peer, peers_link) {
        buf_fini(&peer->outbox);
        free(peer);
    }
    hashmap_fini(&host->peers_by_id);
}
