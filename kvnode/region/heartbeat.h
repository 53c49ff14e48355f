/* A store's dialogue with pd: it reports the regions that it leads, and does as it is told. */
#pragma once

#include "kvnode/region/region.h"

/* Set the first three; the rest starts zeroed. It must live until `io` is drained. */
struct heartbeat {
    struct regions *regions;
    Meta__Store *store;
    const char *folder; /* whose disk is reported */

    uint64_t serial;
    bool is_pd_current; /* pd has had every report so far */
    bool is_pd_silent;
    bool has_leaderless_region;
    uint64_t founding_until_ms;
    uint64_t order_retry_ms; /* 0 while pd has no orders */
    uint64_t next_audit_ms;
    uint64_t busy_us;
    uint64_t busy_sampled_ms;
    uint32_t busy_percent;

    struct io_job space_job;
    bool is_asking_space;
    uint64_t next_space_ms;
    struct disk_space {
        uint64_t capacity_bytes;
        uint64_t available_bytes;
    } space, fresh_space;
};

/* Kept free for the log, for compactions and for deletes. */
static inline uint64_t disk_reserved_bytes(uint64_t capacity_bytes)
{
    return MIN(256 * MIB, capacity_bytes / 4);
}

/* Yields until the node stops (ERR_SHUTDOWN), pd turns out to be of another cluster or version, or it has removed this
 * store. */
void heartbeat_run(struct heartbeat *heartbeat, struct error *reason);
