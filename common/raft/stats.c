#include "common/raft/stats.h"

#include "common/raft/state.h"
#include "common/raft/wal_private.h"

struct raft_stats raft_host_stats(const struct raft_host *host)
{
    struct raft_stats stats = {
        .sync_time = &host->wal->sync_time,
        .logged_bytes = host->wal->logged_bytes,
        .log_bytes = host->wal->used_bytes,
        .unsynced_bytes = wal_unsynced_bytes(host->wal),
        .awake_groups = host->awake.len,
        .snapshots_in = host->arrivals.len,
        .snapshots_out = host->snapshot_senders + host->departures.len,
    };
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        if (group->state != GROUP_OPEN || group->raft == NULL)
            continue;
        uint64_t commit_index = raft_commit_index(group->raft);
        stats.unwritten_entries += commit_index - MIN(commit_index, group->written_index);
        stats.leaderless_groups += raft_group_leader(group) == 0;
    }
    return stats;
}
