#include "kvnode/monitor.h"

#include "common/node/raft_metrics.h"
#include "common/node/tso.h"
#include "kvnode/kvnode.h"
#include "kvnode/region/heartbeat.h"
#include "kvnode/region/leader.h"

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

static void write_regions(const struct regions *regions, struct metrics *metrics)
{
    uint64_t leader_count = 0;
    struct traffic rates = {0};
    for (const struct region *region = regions_from(regions, SLICE_NONE); region != NULL;
         region = region_next(region)) {
        if (region->leader == NULL)
            continue;
        const struct traffic *own = &region->leader->report.per_second;
        leader_count++;
        rates.requests += own->requests;
        rates.read_keys += own->read_keys;
        rates.read_bytes += own->read_bytes;
        rates.written_keys += own->written_keys;
        rates.written_bytes += own->written_bytes;
    }
    metrics_gauge(metrics, "kv_replicas", (double)regions->by_id.len, "Replicas that this store holds.");
    metrics_gauge(metrics, "kv_leaders", (double)leader_count, "Regions that this store leads.");
    metrics_gauge(metrics, "kv_requests_per_second", (double)rates.requests, "Requests to the regions that it leads.");
    metrics_family(metrics, METRIC_GAUGE, "kv_keys_per_second", "access", "Keys, in the regions that it leads.");
    metrics_sample(metrics, "read", (double)rates.read_keys);
    metrics_sample(metrics, "write", (double)rates.written_keys);
    metrics_family(metrics, METRIC_GAUGE, "kv_bytes_per_second", "access", "Bytes, in the regions that it leads.");
    metrics_sample(metrics, "read", (double)rates.read_bytes);
    metrics_sample(metrics, "write", (double)rates.written_bytes);
}

static double unix_seconds(uint64_t ts)
{
    return (double)tso_ms(ts) / 1000;
}

static void write_metrics(void *node, struct metrics *metrics)
{
    const struct heartbeat *heartbeat = node;
    const struct regions *regions = heartbeat->regions;
    if (regions->host == NULL)
        return;
    metrics_gauge(metrics, "kv_store_id", (double)regions->store_id, "This store's id, which pd's metrics go by.");
    metrics_counter(metrics, "kv_loop_cpu_seconds_total", (double)io_busy_us(regions->io) / 1e6,
                    "Processor time of the one thread that serves requests.");
    metrics_gauge(metrics, "kv_disk_capacity_bytes", (double)heartbeat->space.capacity_bytes, "The size of its disk.");
    metrics_gauge(metrics, "kv_disk_available_bytes", (double)heartbeat->space.available_bytes,
                  "The room on its disk.");
    metrics_gauge(metrics, "kv_disk_full", regions->is_disk_full, "1 while new rows are refused for lack of room.");
    metrics_counter(metrics, "kv_cold_requests_total", (double)regions->cold_request_count,
                    "Requests for keys that neither its caches nor the page cache had.");
    write_regions(regions, metrics);
    metrics_gauge(metrics, "kv_gc_safe_point_timestamp_seconds", unix_seconds(regions->sweeper.safe_ts),
                  "Old versions from before this time may be deleted; 0 until the first round.");
    metrics_gauge(metrics, "kv_gc_oldest_garbage_timestamp_seconds", unix_seconds(sweeper_garbage_ts(regions)),
                  "The oldest version that waits to be deleted; 0 if there is none.");
    metrics_gauge(metrics, "kv_gc_pending_compactions", (double)regions->sweeper.compactions.len,
                  "Ranges whose disk space has yet to be given back.");
    raft_write_metrics(regions->host, metrics);
}

const struct monitored kvnode_monitored = {"kvnode", KVNODE_HTTP_PORT, check_health, write_metrics};
