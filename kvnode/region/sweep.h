/* Deleting garbage from the regions that a store leads, and giving its disk space back on every replica.
 *
 * S1. A sweep uses only a safe point below which the whole cluster has no lock left.
 * S2. The region's safe point goes into the log ahead of the deletes, so no leader serves what they have broken.
 * S3. A sweep's view is taken once the store has every batch from before the sweep began. So each piece of garbage is
 *     in the view or is noted afresh, and the region's `garbage_ts` misses none.
 * S4. A sweep has one batch in flight, and pauses after it. It ends with its leader's term or range, and whoever leads
 *     next starts again. */
#pragma once

#include "common/io/fiber.h"
#include "proto/region.pb-c.h"

struct regions;

/* Starts zeroed. */
struct sweeper {
    uint64_t safe_ts; /* the highest that pd has released (S1) */
    struct fiber_cond has_due_region;

    struct list compactions; /* disjoint ranges of store keys, in order */
    struct fiber_cond has_compaction;
};

/* Starts the fibers, which end with the node. */
void sweeper_start(struct regions *regions);
void sweeper_fini(struct sweeper *sweeper);

/* For heartbeats: the lowest `garbage_ts` of the regions that the store leads, and pd's answer. */
uint64_t sweeper_garbage_ts(const struct regions *regions);
void sweeper_learn(struct regions *regions, uint64_t safe_ts);

/* Deletes a range of the region that no transaction from `safe_ts` on uses. Yields, until about the deadline at most.
 * Fails with ERR_NOT_LEADER if the region changes meanwhile. It may be repeated, and must be until `*is_done`. */
MUST_CHECK int sweep_dropped_range(struct regions *regions, uint64_t region_id, uint64_t range_epoch,
                                   struct key_range range, uint64_t safe_ts, uint64_t deadline_ms, bool *is_done,
                                   struct error *err);

/* compaction.c */
void compaction_request(struct sweeper *sweeper, const Region__Sweep *sweep);
void compaction_run(void *argument); /* a fiber, given the regions */
