/* What a leader does for its owner: proposals, changes of members, and handing over. */
#include <inttypes.h>

#include "common/raft/state.h"

/* Of one group. One entry may exceed the bytes. */
#define UNAPPLIED_BYTES_MAX (32 * MIB)
#define UNAPPLIED_ENTRIES_MAX 4096
#define CAUGHT_UP_ENTRIES WIRE_ENTRIES_MAX

int leader_refuse(const struct raft_group *group, struct error *err)
{
    return error_set(err, ERR_NOT_LEADER, "Node %" PRIu64 " does not lead group %" PRIu64, group->host->options.node_id,
                     group->id);
}

static bool submit(struct raft_group *group, enum entry_kind kind, struct slice payload)
{
    struct entry entry = {group->term, kind, payload};
    struct replica_input input = {.event.type = RAFT_SUBMIT, .entries = &entry, .entry_count = 1};
    sleep_postpone(group);
    /* PACE. With nothing in flight, a follower that c-raft is probing would get this only with the next heartbeat. */
    bool is_idle = raft_commit_index(group->raft) == entries_last(&group->log);
    return is_idle ? replica_step_eagerly(group, &input) : replica_step(group, &input);
}

void leader_begin(struct raft_group *group)
{
    group->lead = (struct leadership){.term = group->term};
    group->campaigns = 0;
    replication_track_members(group);
    sleep_postpone(group);
}

/* GATE. Until an entry of its own term commits, a leader knows neither the commit index nor whether a change of members
 * is pending elsewhere. c-raft adds such an entry only if it has uncommitted ones. */
void leader_open_term(struct raft_group *group)
{
    uint64_t last = entries_last(&group->log);
    bool has_barrier = last > raft_commit_index(group->raft);
    if (!has_barrier && guard_is_on(group, GUARD_GATE))
        submit(group, ENTRY_BARRIER, SLICE_NONE);
    group->lead.term_start = entries_last(&group->log);
}

/* LEARN. A standby that held the only copy of a new term's entries could block every election. */
bool leader_may_feed(const struct raft_group *group, const struct follower *follower)
{
    return follower->member.is_voter || raft_commit_index(group->raft) >= group->lead.term_start ||
           !guard_is_on(group, GUARD_LEARN);
}

void leader_end(struct raft_group *group)
{
    group->lead = (struct leadership){0};
    sleep_wake(group);
    apply_schedule(group);
}

void leader_end_proposals(struct raft_group *group)
{
    if (group->proposals.len == 0)
        return;
    struct error unknown;
    error_format(&unknown, ERR_OUTCOME_UNKNOWN, "Group %" PRIu64 " lost its leader before the write was confirmed",
                 group->id);
    while (group->proposals.len > 0) {
        struct raft_proposal *proposal = LIST_ITEM(list_pop(&group->proposals), struct raft_proposal, link);
        proposal->done(proposal, &unknown);
    }
}

static bool takes_requests(const struct raft_group *group)
{
    return raft_group_is_serving(group) && group->lead.transfer == TRANSFER_NONE;
}

int raft_group_propose(struct raft_group *group, struct slice entry, struct raft_proposal *proposal, struct error *err)
{
    if (!takes_requests(group))
        return leader_refuse(group, err);
    if (entry.len > GROUP_ENTRY_BYTES_MAX)
        return error_set(err, ERR_ENTRY_TOO_LARGE, "Entry too large: %zu bytes, and the limit is %zu", entry.len,
                         GROUP_ENTRY_BYTES_MAX);
    uint64_t last = entries_last(&group->log);
    if (last - group->applied.index >= UNAPPLIED_ENTRIES_MAX ||
        entries_bytes(&group->log, group->applied.index, last) >= UNAPPLIED_BYTES_MAX)
        return error_set(err, ERR_STORE_BUSY, "Too many writes to group %" PRIu64 " wait for a majority", group->id);
    if (host_is_congested(group->host))
        return error_set(err, ERR_STORE_BUSY, "Too many writes wait for the disk of node %" PRIu64,
                         group->host->options.node_id);
    if (!submit(group, ENTRY_COMMAND, entry))
        return leader_refuse(group, err);

    proposal->index = last + 1;
    proposal->link = (struct list_link){0};
    group->proposals_term = group->term;
    list_append(&group->proposals, &proposal->link);
    return 0;
}

/* ---- Members ---- */

static bool is_caught_up(const struct raft_group *group, const struct follower *follower)
{
    const struct raft_host *host = group->host;
    uint64_t heard_ms = follower->is_asleep ? follower->peer->heard_ms : follower->heard_ms;
    uint64_t match = follower_match(group, follower);
    return heard_ms != 0 && io_now_ms(host->io) < heard_ms + host->options.election_ms / 2 && match != 0 &&
           match + CAUGHT_UP_ENTRIES >= raft_commit_index(group->raft);
}

bool raft_group_is_caught_up(const struct raft_group *group, uint64_t node_id)
{
    FOR_EACH_FOLLOWER (follower, group) {
        if (follower->member.node_id == node_id)
            return is_caught_up(group, follower);
    }
    return group_is_leader(group) && node_id == group->host->options.node_id;
}

uint64_t raft_group_successor(const struct raft_group *group, size_t turn)
{
    uint64_t node_ids[GROUP_MEMBERS_MAX];
    size_t count = 0;
    FOR_EACH_FOLLOWER (follower, group) {
        if (follower->member.is_voter && is_caught_up(group, follower))
            node_ids[count++] = follower->member.node_id;
    }
    return count > 0 ? node_ids[turn % count] : 0;
}

/* GATE. Majorities overlap only if voters come and go one at a time, and c-raft goes on leading after removing itself.
 */
static int check_one_step(struct raft_group *group, const struct group_members *wanted, struct error *err)
{
    const struct group_members *now = &group->members;
    if (!group_members_are_valid(wanted))
        return error_set(err, ERR_BAD_REQUEST, "A group needs a voter, and distinct replicas on distinct nodes");
    if (!group_members_has_voter(wanted, group->replica_id))
        return error_set(err, ERR_BAD_REQUEST, "A leader stays a voter: transfer the leadership first");

    size_t kept = 0, steps = 0;
    for (size_t i = 0; i < wanted->len; i++) {
        const struct group_member *member = &wanted->items[i], *old = group_members_on_node(now, member->node_id);
        struct follower *follower = follower_find(group, member->replica_id);
        bool is_kept = old != NULL && old->replica_id == member->replica_id;
        if (is_kept ? old->is_voter && !member->is_voter : member->is_voter)
            return error_set(err, ERR_BAD_REQUEST, "A replica joins as a standby, and a voter is never demoted");
        bool is_promoted = is_kept && !old->is_voter && member->is_voter;
        if (is_promoted && (!is_caught_up(group, follower) || follower_match(group, follower) < group->members_index))
            return error_set(err, ERR_STORE_BUSY, "Replica %" PRIu64 " has not caught up", member->replica_id);
        kept += is_kept;
        steps += !is_kept || is_promoted;
    }
    if (steps + (now->len - kept) != 1)
        return error_set(err, ERR_BAD_REQUEST, "Members change one step at a time");
    return 0;
}

int raft_group_change_members(struct raft_group *group, const struct group_members *members, struct error *err)
{
    if (!takes_requests(group))
        return leader_refuse(group, err);
    if (raft_group_is_changing_members(group))
        return error_set(err, ERR_STORE_BUSY, "The members of group %" PRIu64 " are already changing", group->id);
    if (check_one_step(group, members, err) < 0)
        return -1;

    struct group_members next = *members;
    next.version = group->members.version + 1;
    struct buf payload = {0};
    group_members_write(&payload, &next);
    bool accepted = submit(group, ENTRY_MEMBERS, buf_slice(&payload));
    buf_fini(&payload);
    return accepted ? 0 : leader_refuse(group, err);
}

/* ---- Handing over ---- */

static void begin_transfer(struct raft_group *group, uint64_t replica_id)
{
    group->lead.transfer = TRANSFER_CATCHING_UP;
    group->lead.transfer_replica = replica_id;
    group->lead.transfer_deadline_ms = io_now_ms(group->host->io) + group->host->options.election_ms;
    sleep_postpone(group);
    replication_reach_all(group);
    leader_drive_transfer(group);
}

int raft_group_transfer(struct raft_group *group, uint64_t node_id, struct error *err)
{
    if (!takes_requests(group))
        return leader_refuse(group, err);
    const struct group_member *target = group_members_on_node(&group->members, node_id);
    if (target == NULL || !target->is_voter)
        return error_set(err, ERR_BAD_REQUEST, "Node %" PRIu64 " has no voter of group %" PRIu64, node_id, group->id);
    if (target->replica_id == group->replica_id)
        return 0;
    if (!raft_group_is_caught_up(group, node_id))
        return error_set(err, ERR_STORE_BUSY, "Replica %" PRIu64 " has not caught up", target->replica_id);

    begin_transfer(group, target->replica_id);
    return 0;
}

/* Its heartbeats would keep it leader for as long as the stall lasts, while it can serve nothing. */
static void leave_stalled_disk(struct raft_group *group)
{
    FOR_EACH_FOLLOWER (follower, group) {
        if (follower->member.is_voter && is_caught_up(group, follower) &&
            follower_match(group, follower) == entries_last(&group->log)) {
            begin_transfer(group, follower->member.replica_id);
            return;
        }
    }
}

/* The target may yet be elected without waiting for our lease, so this term can serve no more reads. The way out is a
 * new term. We hold the only lease, so we may consent to our own candidacy. */
static void stand_again(struct raft_group *group)
{
    group->disrupt_term = group->term + 1;
    replica_start(group);
    election_campaign(group);
}

void leader_start_over(struct raft_group *group)
{
    if (group->lead.transfer != TRANSFER_NONE)
        return;
    io_log(group->host->io, LOG_WARNING, "group %" PRIu64 ": a replica has lost entries that it had synced", group->id);
    group->lead.transfer = TRANSFER_HANDED_OVER;
    group->lead.transfer_deadline_ms = io_now_ms(group->host->io);
}

void leader_drive_transfer(struct raft_group *group)
{
    struct leadership *lead = &group->lead;
    if (lead->transfer == TRANSFER_NONE)
        return;
    uint64_t now_ms = io_now_ms(group->host->io), last = entries_last(&group->log);
    bool is_late = now_ms >= lead->transfer_deadline_ms;
    if (lead->transfer == TRANSFER_HANDED_OVER) {
        if (is_late && group->durable_index == last)
            stand_again(group);
        return;
    }

    /* XFER. c-raft sends TimeoutNow on the first answer, even to a target that will ignore it for being behind.
     * Waiting for our own proposals as well lets each end with a known outcome. */
    const struct follower *target = follower_find(group, lead->transfer_replica);
    bool is_ready =
        follower_match(group, target) == last && (group->applied.index == last || group->host->is_disk_stalled);
    if (is_ready || !guard_is_on(group, GUARD_XFER)) {
        lead->transfer = TRANSFER_HANDED_OVER;
        lead->transfer_deadline_ms = now_ms + group->host->options.election_ms / 2;
        replica_step(group, &(struct replica_input){
                                .event = {.type = RAFT_TRANSFER, .transfer.server_id = lead->transfer_replica}});
    } else if (is_late) {
        lead->transfer = TRANSFER_NONE;
    }
}

/* ---- Heartbeats ---- */

/* PACE. Each timeout makes c-raft distrust the followers that were silent since the last one. So it gets one for each
 * heartbeat, whatever raft_timeout() says, and every follower is given something to answer. */
void leader_heartbeat(struct raft_group *group)
{
    if (sleep_leader(group))
        return;
    replica_step_eagerly(group, &(struct replica_input){.event.type = RAFT_TIMEOUT});
    replication_reach_all(group);
    if (group->host->is_disk_stalled && group->lead.transfer == TRANSFER_NONE)
        leave_stalled_disk(group);
}
