#include "common/node/raft_metrics.h"

#include "common/raft/stats.h"

void raft_write_metrics(const struct raft_host *host, struct metrics *metrics)
{
    struct raft_stats stats = raft_host_stats(host);
    metrics_histogram(metrics, "raft_sync_duration_seconds", stats.sync_time, "Writes to the log, with their sync.");
    metrics_counter(metrics, "raft_logged_bytes_total", (double)stats.logged_bytes, "Bytes written to the log.");
    metrics_gauge(metrics, "raft_log_bytes", (double)stats.log_bytes, "The size of the log.");
    metrics_gauge(metrics, "raft_unsynced_bytes", (double)stats.unsynced_bytes, "Bytes that wait for the log's disk.");
    metrics_gauge(metrics, "raft_apply_lag_entries", (double)stats.unwritten_entries,
                  "Committed entries that the store does not have yet.");
    metrics_gauge(metrics, "raft_disk_stalled", raft_host_is_disk_stalled(host),
                  "1 while the log or the store makes no progress, else 0.");
    metrics_gauge(metrics, "raft_awake_groups", (double)stats.awake_groups, "Groups that are not idle.");
    metrics_gauge(metrics, "raft_leaderless_groups", (double)stats.leaderless_groups, "Groups that know no leader.");
    metrics_family(metrics, METRIC_GAUGE, "raft_snapshots", "direction", "Snapshots under way or waiting to be.");
    metrics_sample(metrics, "in", (double)stats.snapshots_in);
    metrics_sample(metrics, "out", (double)stats.snapshots_out);
}
