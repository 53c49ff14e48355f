/* How a Raft host is doing, for metrics. */
#pragma once

#include "common/base/histogram.h"
#include "common/raft/host.h"

struct raft_stats {
    const struct histogram *sync_time; /* the host's own; from closing a frame of the log until it is durable */
    uint64_t logged_bytes;
    uint64_t log_bytes;
    uint64_t unsynced_bytes;
    uint64_t unwritten_entries; /* committed, and not yet in the store */
    uint64_t awake_groups;
    uint64_t leaderless_groups;
    uint64_t snapshots_in;
    uint64_t snapshots_out;
};

/* It walks the groups. */
struct raft_stats raft_host_stats(const struct raft_host *host);
