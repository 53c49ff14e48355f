/* Leader leases. Each notice carries the time at which it was sent, and followers echo the newest that came with an
 * AppendEntries of this term.
 *
 * L1. A follower that echoes time t gives no vote until an election timeout after t, by its own clock (G1).
 * L2. So nobody else is elected until then, where t is what a majority has echoed. The lease ends a tenth sooner, which
 *     allows for clocks that run at different rates.
 * L3. Once a leader has told another to take over, it has no lease for the rest of its term. */
#include <inttypes.h>

#include "common/raft/state.h"

bool raft_group_is_serving(const struct raft_group *group)
{
    return group_is_leader(group) && group->written_index >= group->lead.term_start && !group->host->is_stopped &&
           !group->is_dropped;
}

bool raft_group_has_lease(struct raft_group *group)
{
    if (!raft_group_is_serving(group) || group->lead.transfer == TRANSFER_HANDED_OVER)
        return false;
    sleep_postpone(group);

    uint64_t election_ms = group->host->options.election_ms;
    uint64_t lease_ms = election_ms - election_ms / 10;
    uint64_t now_ms = io_exact_now_ms(group->host->io);
    size_t voters = 1, bound = 1;
    FOR_EACH_FOLLOWER (follower, group) {
        voters += follower->member.is_voter;
        bound += follower->member.is_voter && follower->echo_ms != 0 && now_ms < follower->echo_ms + lease_ms;
    }
    return bound > voters / 2;
}

int raft_group_await_lease(struct raft_group *group, uint64_t deadline_ms, struct error *err)
{
    struct raft_host *host = group->host;
    uint64_t group_id = group->id;
    void *user = group->user;
    while (!raft_group_has_lease(group)) {
        uint64_t leader = raft_group_leader(group);
        if (host->is_stopped || (leader != 0 && leader != host->options.node_id))
            return leader_refuse(group, err);
        bool is_late = fiber_cond_wait(host->io, &group->lease_waiters, deadline_ms, err) < 0;
        if (is_late || group_find(host, group_id) != group || group->state != GROUP_OPEN || group->user != user)
            return error_set(err, ERR_NOT_LEADER, "Node %" PRIu64 " could not confirm that it leads group %" PRIu64,
                             host->options.node_id, group_id);
    }
    return 0;
}
