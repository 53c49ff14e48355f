/* What stands between c-raft 0.22.1 and its peers. The library trusts every message, and has faults that lose data or
 * stall a group. Each is met here by filtering or rewriting messages; none by writing to the library's state.
 * tests/sim/raft/guard_cases.c shows each guard's fault with that guard off.
 *
 * G1. A replica gives no vote within an election timeout of hearing from a leader, or of restarting, unless the
 *     request carries that leader's consent (STICKY, DISR). Leases rest on this.
 * G2. c-raft never sees an AppendEntries that starts below what it has committed (FLOOR).
 * G3. In what c-raft sees, a membership entry is always the first of its message, and the membership before it is
 *     known to be committed (CSPLIT, CPREV).
 * G4. Nothing that answers an older term can pass for an acknowledgement (STALE). */
#include "common/raft/state.h"

static void step_message(struct raft_group *group, struct raft_message *message, struct replica_input input)
{
    input.event = (struct raft_event){.type = RAFT_RECEIVE, .receive.message = message};
    replica_step(group, &input);
}

/* ---- On a follower ---- */

/* FLOOR. A late message could move c-raft's commit index backwards. What we have committed, its sender has too. */
static void skip_committed(const struct raft_group *group, struct raft_append_entries *append,
                           const struct entry **entries)
{
    uint64_t floor = MAX(raft_commit_index(group->raft), group->log.base_index);
    if (append->prev_log_index >= floor)
        return;
    unsigned skipped = (unsigned)MIN(append->n_entries, floor - append->prev_log_index);
    *entries += skipped;
    append->n_entries -= skipped;
    append->prev_log_index = floor;
    append->prev_log_term = entries_term(&group->log, floor);
}

/* CSPLIT. c-raft files a membership under the index of the first new entry of its message. */
static size_t piece_length(const struct raft_group *group, const struct entry *entries, size_t count)
{
    for (size_t i = 1; i < count && guard_is_on(group, GUARD_CSPLIT); i++) {
        if (entries[i].kind == ENTRY_MEMBERS)
            return i;
    }
    return count;
}

/* CPREV. c-raft rolls back to the last membership that it was told is committed, which may be two changes old.
 * A leader proposes a change only after the one before has committed, so this message proves that it has. */
static void commit_previous_members(struct raft_group *group, uint64_t prev_index)
{
    struct group_members members;
    uint64_t index = replica_members_at(group, prev_index, &members);
    replica_commit_members(group, index, &members);
}

static void step_pieces(struct raft_group *group, const struct raft_message *message, const struct entry *entries)
{
    struct raft_append_entries rest = message->append_entries;
    for (;;) {
        size_t count = piece_length(group, entries, rest.n_entries);
        bool matches = entries_term(&group->log, rest.prev_log_index) == rest.prev_log_term;
        if (matches && count > 0 && entries[0].kind == ENTRY_MEMBERS && guard_is_on(group, GUARD_CPREV))
            commit_previous_members(group, rest.prev_log_index);

        struct raft_message piece = *message;
        piece.append_entries = rest;
        step_message(group, &piece, (struct replica_input){.entries = entries, .entry_count = count});
        if (!matches || count == rest.n_entries)
            return;
        rest.prev_log_index += count;
        rest.prev_log_term = entries[count - 1].term;
        rest.n_entries -= (unsigned)count;
        entries += count;
    }
}

static bool may_sleep(const struct raft_group *group, const struct raft_append_entries *append)
{
    uint64_t last = entries_last(&group->log);
    return group->state == GROUP_OPEN && append->n_entries == 0 && append->prev_log_index == last &&
           append->prev_log_term == entries_term(&group->log, last) && append->leader_commit == last &&
           group->durable_index == last;
}

/* Takes the sender for the leader, unless its term is over. */
static bool follow(struct raft_group *group, const struct raft_peer *from, uint64_t from_replica, uint64_t term)
{
    /* Only a broken peer would claim our own term, and c-raft would corrupt its memory. */
    if (term < group->term || term == group->lead.term)
        return false;
    if (term > group->term)
        replica_save_vote(group, term, 0);
    if (group->followed.replica_id != from_replica)
        apply_schedule(group);
    group->followed = (struct group_member){from_replica, from->node_id, true};
    group->campaigns = 0;
    return true;
}

static void receive_append(struct raft_group *group, const struct raft_peer *from, struct wire_message *message,
                           uint64_t sent_ms, uint64_t received_ms)
{
    struct raft_append_entries *append = &message->raft.append_entries;
    if (append->term < group->term) {
        step_message(group, &message->raft, (struct replica_input){.is_from_old_leader = true});
        return;
    }
    if (!follow(group, from, message->from_replica, append->term))
        return;
    group->echo_ms = MAX(group->echo_ms, sent_ms);
    if (message->sleep && may_sleep(group, append))
        sleep_enter(group);

    /* The leader learns of dropped entries when its next heartbeat is rejected. */
    if (group->state == GROUP_RESTORING || host_is_congested(group->host))
        append->n_entries = 0;
    const struct entry *entries = message->entries;
    if (guard_is_on(group, GUARD_FLOOR))
        skip_committed(group, append, &entries);
    step_pieces(group, &message->raft, entries);
    election_note_contact(group, received_ms);
}

bool guard_receive_snapshot(struct raft_group *group, struct raft_peer *from, uint64_t from_replica,
                            uint64_t leader_term, const struct applied_state *applied)
{
    /* BUSY. c-raft leaks a snapshot that comes during an install. */
    if (group->state == GROUP_RESTORING && guard_is_on(group, GUARD_BUSY))
        return false;
    /* STALE. It answers an older term's snapshot with a success, at an index that it never set. */
    if (!follow(group, from, from_replica, leader_term) && guard_is_on(group, GUARD_STALE))
        return false;

    struct raft_message message = {.type = RAFT_INSTALL_SNAPSHOT, from_replica, from->name};
    message.install_snapshot = (struct raft_install_snapshot){
        .term = leader_term,
        .last_index = applied->index,
        .last_term = applied->term,
        .conf = group_members_configuration(&applied->members),
        .conf_index = applied->members_index,
    };
    uint64_t snapshot_index = group->raft_snapshot_index;
    sleep_wake(group);
    step_message(group, &message, (struct replica_input){0});
    election_note_contact(group, io_exact_now_ms(group->host->io));
    return group->raft_snapshot_index != snapshot_index;
}

/* DISR. The consent of a leader that hands over covers the next term alone. */
static void receive_timeout_now(struct raft_group *group, struct raft_message *message)
{
    bool is_current = message->timeout_now.term == group->term;
    if (replica_is_sole_voter(group) || (!is_current && guard_is_on(group, GUARD_DISR)))
        return;
    if (is_current)
        group->disrupt_term = group->term + 1;
    step_message(group, message, (struct replica_input){0});
}

/* ---- Elections ---- */

/* NONV. A replica may be a voter without having heard so, and c-raft would refuse the vote that its group needs. */
static bool owes_vote(const struct raft_group *group, const struct raft_request_vote *request)
{
    uint64_t last = entries_last(&group->log), last_term = entries_term(&group->log, last);
    bool log_is_current =
        request->last_log_term > last_term || (request->last_log_term == last_term && request->last_log_index >= last);
    return !group_members_has_voter(&group->members, group->replica_id) && group->state != GROUP_RESTORING &&
           request->term >= group->term && log_is_current && guard_is_on(group, GUARD_NONV);
}

static void receive_vote_request(struct raft_group *group, struct raft_message *message)
{
    struct raft_request_vote *request = &message->request_vote;
    /* STICKY. c-raft refuses until its own timer fires, which on a standby is never, yet agrees at once after a
     * restart. So we decide, and it is told to ignore its leader. */
    if (!group_is_leader(group) && !request->disrupt_leader && guard_is_on(group, GUARD_STICKY)) {
        if (io_now_ms(group->host->io) < group->votes_from_ms)
            return;
        request->disrupt_leader = true;
    }
    bool voted_for_another = request->term == group->term && group->vote != 0 && group->vote != request->candidate_id;
    if (voted_for_another && !request->pre_vote)
        return;
    step_message(group, message, (struct replica_input){.must_grant_vote = owes_vote(group, request)});
}

static void receive_vote_result(struct raft_group *group, struct raft_message *message)
{
    /* VRES. In any other state, c-raft reads a candidate's field out of a union. */
    if (raft_state(group->raft) != RAFT_CANDIDATE && guard_is_on(group, GUARD_VRES))
        return;
    /* VERS. Without its version, a late pre-vote counts as a vote. */
    if (!guard_is_on(group, GUARD_VERS))
        message->request_vote_result.version = 0;
    else if (message->request_vote_result.version < 2)
        return;
    step_message(group, message, (struct replica_input){0});
}

/* ---- On a leader ---- */

static void receive_append_result(struct raft_group *group, struct wire_message *message)
{
    struct raft_append_entries_result *result = &message->raft.append_entries_result;
    struct follower *follower = follower_find(group, message->from_replica);
    if (follower != NULL && result->term == group->lead.term) {
        follower->heard_ms = io_now_ms(group->host->io);
        follower->echo_ms = MAX(follower->echo_ms, message->echo_ms);
        follower->is_asleep = message->sleep;
        fiber_cond_broadcast(&group->lease_waiters);

        /* REJ. A late rejection would set c-raft's next index below its match index, and there it would stay. */
        uint64_t match = follower_match(group, follower);
        if (result->rejected != 0 && guard_is_on(group, GUARD_REJ)) {
            /* One that is not late comes from a replica whose last frame was damaged after its sync. */
            if (result->rejected <= match && message->echo_ms > follower->matched_ms)
                leader_start_over(group);
            if (result->rejected <= match)
                return;
            result->last_log_index = MAX(result->last_log_index, match);
        }
        if (result->rejected == 0 && result->last_log_index > match)
            follower->matched_ms = follower->heard_ms;
        follower->has_rejected |= result->rejected != 0;
        if (follower->sent_index < follower->wanted_index)
            replication_schedule(group);
    }
    step_message(group, &message->raft, (struct replica_input){0});
    leader_drive_transfer(group);
}

void guard_receive(struct raft_group *group, struct raft_peer *from, struct wire_message *message, uint64_t sent_ms,
                   uint64_t received_ms)
{
    message->raft.server_id = message->from_replica;
    message->raft.server_address = from->name;
    if (message->raft.type != RAFT_APPEND_ENTRIES_RESULT)
        sleep_wake(group);
    switch (message->raft.type) {
    case RAFT_APPEND_ENTRIES:
        receive_append(group, from, message, sent_ms, received_ms);
        break;
    case RAFT_APPEND_ENTRIES_RESULT:
        receive_append_result(group, message);
        break;
    case RAFT_REQUEST_VOTE:
        receive_vote_request(group, &message->raft);
        break;
    case RAFT_REQUEST_VOTE_RESULT:
        receive_vote_result(group, &message->raft);
        break;
    case RAFT_TIMEOUT_NOW:
        receive_timeout_now(group, &message->raft);
        break;
    default:
        UNREACHABLE();
    }
}

/* ---- Going out ---- */

static void amend_append_result(const struct raft_group *group, struct raft_append_entries_result *result,
                                const struct replica_input *cause)
{
    if (cause->is_from_old_leader) {
        /* STALE. c-raft leaves this field unset, and the sender may lead our term by the time it reads it. */
        result->last_log_index = 0;
    } else if (result->rejected != 0 && entries_term(&group->log, result->rejected) != 0 &&
               guard_is_on(group, GUARD_HINT)) {
        /* HINT. The leader would otherwise step back through our conflicting entries one round trip at a time. */
        result->last_log_index = MIN(raft_commit_index(group->raft), result->rejected - 1);
    }
}

static void amend_vote_result(struct raft_group *group, struct raft_message *message, const struct replica_input *cause)
{
    struct raft_request_vote_result *result = &message->request_vote_result;
    if (cause->must_grant_vote) {
        result->vote_granted = true;
        if (!result->pre_vote)
            replica_save_vote(group, group->term, message->server_id);
    }
    /* PREV. c-raft echoes the term of a pre-vote, so the replica with the best log might never learn of ours. */
    if (guard_is_on(group, GUARD_PREV))
        result->term = MAX(result->term, group->term);
    /* A rival that starts now would split the vote. */
    if (result->pre_vote && result->vote_granted)
        election_postpone(group, group->host->heartbeat_ms);
}

void guard_send(struct raft_group *group, const struct raft_message *message, const struct replica_input *cause)
{
    if (message->type == RAFT_APPEND_ENTRIES) {
        replication_want(group, follower_find(group, message->server_id), &message->append_entries);
        return;
    }
    if (message->type == RAFT_INSTALL_SNAPSHOT) {
        snapshot_send(group, follower_find(group, message->server_id));
        return;
    }

    struct wire_message out = {.raft = *message};
    if (message->type == RAFT_APPEND_ENTRIES_RESULT) {
        amend_append_result(group, &out.raft.append_entries_result, cause);
        out.echo_ms = group->echo_ms;
        out.sleep = group_is_asleep(group);
    } else if (message->type == RAFT_REQUEST_VOTE_RESULT) {
        amend_vote_result(group, &out.raft, cause);
    } else if (message->type == RAFT_REQUEST_VOTE && guard_is_on(group, GUARD_DISR)) {
        /* DISR. c-raft keeps the flag through its retries, which would break the lease of a later leader. */
        out.raft.request_vote.disrupt_leader = message->request_vote.term == group->disrupt_term;
    }
    struct raft_peer *to = transport_peer(group->host, node_name_parse(message->server_address));
    transport_send(group, to, message->server_id, &out);
}
