#include "kvnode/monitor.h"

#include "kvnode/kvnode.h"
#include "kvnode/region/heartbeat.h"

static int check_health(void *node, struct error *err)
{
    const struct heartbeat *heartbeat = node;
    const struct regions *regions = heartbeat->regions;
    if (regions->host == NULL)
        return error_set(err, ERR_UNAVAILABLE, "this store has not joined the cluster yet");
    if (regions->is_leaving)
        return error_set(err, ERR_UNAVAILABLE, "the node is stopping");
    if (raft_host_is_disk_stalled(regions->host))
        return error_set(err, ERR_UNAVAILABLE, "the disk has stalled");
    if (regions->is_disk_full)
        return error_set(err, ERR_DISK_FULL, "the disk is nearly full, so new rows are refused");
    if (heartbeat->is_pd_silent || !heartbeat->is_pd_current)
        return error_set(err, ERR_UNAVAILABLE, "pd has not taken this store's report");
    return 0;
}

static void write_metrics(void *node, struct metrics *metrics)
{
    const struct heartbeat *heartbeat = node;
    metrics_gauge(metrics, "kv_replicas", (double)heartbeat->regions->by_id.len, "Replicas that this store holds.");
}

const struct monitored kvnode_monitored = {"kvnode", KVNODE_HTTP_PORT, check_health, write_metrics};
