/* A leader's AppendEntries. c-raft decides which entries each follower should get; this file decides when. It takes
 * c-raft's messages as wishes, and once a turn makes the real ones. So several wishes cost one message, a wish for
 * nothing costs none, the bytes in flight are bounded, and entries that must first be read from disk go late.
 *
 * Any AppendEntries that a leader cuts from its own log is a correct one, so none of this bears on safety. */
#include "common/raft/state.h"

/* For each follower. One entry may exceed it. */
#define INFLIGHT_BYTES_MAX (4 * MIB)

struct follower *follower_find(struct raft_group *group, uint64_t replica_id)
{
    FOR_EACH_FOLLOWER (follower, group) {
        if (follower->member.replica_id == replica_id)
            return follower;
    }
    return NULL;
}

uint64_t follower_match(const struct raft_group *group, const struct follower *follower)
{
    raft_index match = 0;
    int status = raft_match_index(group->raft, follower->member.replica_id, &match);
    ASSERT(status == 0);
    return match;
}

void replication_track_members(struct raft_group *group)
{
    struct follower followers[GROUP_MEMBERS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < group->members.len; i++) {
        const struct group_member *member = &group->members.items[i];
        if (member->replica_id == group->replica_id)
            continue;
        const struct follower *known = follower_find(group, member->replica_id);
        followers[count] =
            known != NULL ? *known : (struct follower){.peer = transport_peer(group->host, member->node_id)};
        followers[count++].member = *member;
    }
    memcpy(group->lead.followers, followers, count * sizeof(followers[0]));
    group->lead.follower_count = count;
}

void replication_schedule(struct raft_group *group)
{
    list_append_once(&group->host->sending, &group->sending_link);
    transport_schedule(group->host);
}

void replication_want(struct raft_group *group, struct follower *follower, const struct raft_append_entries *request)
{
    uint64_t after = request->prev_log_index, through = after + request->n_entries;
    /* c-raft goes back whenever a follower is slow or away. We go back only when a rejection shows a loss: links keep
     * their order, so any loss makes the next heartbeat fail. */
    bool is_ahead = after > follower->wanted_index;
    if (is_ahead || follower->has_rejected) {
        follower->sent_index = is_ahead ? after : MIN(follower->sent_index, after);
        follower->rewound_index = follower->sent_index;
        follower->wanted_index = through;
        follower->has_rejected = false;
        follower->is_owed_heartbeat = true;
    }
    follower->wanted_index = MAX(follower->wanted_index, through);
    replication_schedule(group);
}

void replication_reach_all(struct raft_group *group)
{
    FOR_EACH_FOLLOWER (follower, group)
        follower->is_owed_heartbeat = true;
    replication_schedule(group);
}

static size_t gather_entries(struct raft_group *group, const struct follower *follower, struct entry *entries)
{
    uint64_t settled = MAX(follower_match(group, follower), follower->rewound_index);
    size_t count = 0;
    for (uint64_t index = follower->sent_index + 1; index <= follower->wanted_index && count < WIRE_ENTRIES_MAX;
         index++) {
        if (entries_bytes(&group->log, settled, index - 1) >= INFLIGHT_BYTES_MAX)
            break;
        const struct entry_slot *slot = entries_at(&group->log, index);
        entries[count] = (struct entry){.term = slot->term, .kind = slot->kind};
        if (!wal_read(group->host->wal, slot->span, &entries[count].payload)) {
            list_append_once(&group->host->starved, &group->starved_link);
            break;
        }
        count++;
    }
    return count;
}

/* Returns whether there may be more to send. */
static bool send_append(struct raft_group *group, struct follower *follower)
{
    struct entry entries[WIRE_ENTRIES_MAX];
    size_t count = 0;
    if (follower->sent_index < follower->wanted_index && transport_has_room(follower->peer))
        count = gather_entries(group, follower, entries);
    if (count == 0 && !follower->is_owed_heartbeat)
        return false;

    struct wire_message message = {
        .raft.type = RAFT_APPEND_ENTRIES,
        .raft.append_entries = {.term = group->term,
                                .prev_log_index = follower->sent_index,
                                .prev_log_term = entries_term(&group->log, follower->sent_index),
                                .leader_commit = raft_commit_index(group->raft),
                                .n_entries = (unsigned)count},
        .entries = entries,
        .sleep = group->lead.offers_sleep,
    };
    transport_send(group, follower->peer, follower->member.replica_id, &message);
    follower->sent_index += count;
    follower->is_owed_heartbeat = false;
    return count == WIRE_ENTRIES_MAX;
}

void replication_send(struct raft_group *group)
{
    if (!group_is_leader(group) || transport_is_holding(group))
        return;
    FOR_EACH_FOLLOWER (follower, group) {
        if (!leader_may_feed(group, follower))
            continue;
        /* What it lacks was trimmed. It will reject this, and c-raft will ask for a snapshot. */
        follower->sent_index = MAX(follower->sent_index, group->log.base_index);
        while (send_append(group, follower))
            continue;
    }
}
