/* Idle groups sleep: they get no ticks, and send nothing. Their nodes watch each other instead (transport.c).
 *
 * S1. A leader offers sleep only when all of its log is applied, and on every follower whose node is alive.
 * S2. It sleeps only once those followers, and a majority, have answered its last heartbeat by sleeping. So c-raft
 *     finds a majority in recent contact whenever it wakes.
 * S3. A sleeping follower counts word from its leader's node as word from its leader.
 * S4. Any message but an acknowledgement wakes a group, as does a request, or news of a node that it depends on.
 *
 * Sleep cannot harm safety: a lease runs out as usual, and the first read afterwards waits for one round trip. */
#include "common/raft/state.h"

#define IDLE_ELECTION_TIMEOUTS 2

void sleep_enter(struct raft_group *group)
{
    list_remove(&group->awake_link);
}

void sleep_wake(struct raft_group *group)
{
    if (!group_is_asleep(group))
        return;
    list_append(&group->host->awake, &group->awake_link);
    uint64_t leader = raft_group_leader(group);
    if (group_is_leader(group)) {
        group->lead.offers_sleep = false;
        FOR_EACH_FOLLOWER (follower, group)
            follower->heard_ms = follower->is_asleep ? follower->peer->heard_ms : follower->heard_ms;
        replication_reach_all(group);
    } else if (leader != 0) {
        election_note_contact(group, transport_peer(group->host, leader)->heard_ms);
    }
}

void sleep_postpone(struct raft_group *group)
{
    group->lead.used_ms = io_now_ms(group->host->io);
    group->lead.offers_sleep = false;
    sleep_wake(group);
}

bool sleep_leader(struct raft_group *group)
{
    struct leadership *lead = &group->lead;
    const struct raft_host *host = group->host;
    uint64_t last = entries_last(&group->log);
    bool is_idle = io_now_ms(host->io) >= lead->used_ms + IDLE_ELECTION_TIMEOUTS * host->options.election_ms &&
                   group->written_index == last && group->durable_index == last && lead->transfer == TRANSFER_NONE;
    bool all_agree = lead->offers_sleep;
    size_t agreeing_voters = 1;
    FOR_EACH_FOLLOWER (follower, group) {
        if (follower->peer->is_silent)
            continue;
        is_idle = is_idle && follower_match(group, follower) == last;
        all_agree = all_agree && follower->is_asleep;
        agreeing_voters += follower->member.is_voter;
    }
    if (is_idle && all_agree && agreeing_voters > group_members_voters(&group->members) / 2) {
        sleep_enter(group);
        return true;
    }
    lead->offers_sleep = is_idle;
    FOR_EACH_FOLLOWER (follower, group)
        follower->is_asleep = false;
    return false;
}

void sleep_note_peer(struct raft_host *host, const struct raft_peer *peer)
{
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        if (group_is_leader(group) ? group_members_on_node(&group->members, peer->node_id) != NULL
                                   : raft_group_leader(group) == peer->node_id) {
            /* An answer from before the news no longer says that the follower sleeps. */
            group->lead.offers_sleep = false;
            sleep_wake(group);
        }
    }
}
