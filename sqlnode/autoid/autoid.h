/* Ranges of ids, reserved from pd's counters and served from memory. All loops of a sqlnode share one cache. */
#pragma once

#include "common/node/pd_client.h"

#define AUTOID_BATCH_DEFAULT 30000

struct autoid_cache;

struct autoid_cache *autoid_cache_new(void);
void autoid_cache_free(struct autoid_cache *cache);

struct autoid_counter {
    uint64_t id;         /* pd's counter; the catalog gives each its own, never COUNTER_CLUSTER */
    uint64_t generation; /* a batch that was cached under a lower one is dropped */
    uint64_t batch_size; /* 0 for the default; 1 asks pd each time, so that ids rise across nodes */
    /* Where the ids are row handles as they are: the table id in the rows' keys, so that pd can place them. Or 0. */
    uint64_t keyed_table_id;
    bool is_unsigned;
};

/* What may yield takes the calling loop's `io` and `pd`. */

/* `count` ids, from `*first` in steps of `increment`, placed as MySQL does for auto_increment_offset.
 * Fails with ERR_AUTOINC_READ_FAILED past 2^64 - 1; the column's own limit is the caller's to check. */
MUST_CHECK int autoid_take(struct autoid_cache *cache, struct io *io, struct pd_client *pd,
                           const struct autoid_counter *counter, uint64_t count, uint64_t increment, uint64_t offset,
                           uint64_t *first, struct error *err);
/* `used` was stored explicitly: this node's later ids, and all later batches, lie above it. */
MUST_CHECK int autoid_rebase(struct autoid_cache *cache, struct io *io, struct pd_client *pd,
                             const struct autoid_counter *counter, uint64_t used, struct error *err);
/* The last id that this node has served or skipped; 0 if it has no batch. Does not yield. */
uint64_t autoid_last_taken(struct autoid_cache *cache, const struct autoid_counter *counter);
/* The first id that no node has reserved. */
MUST_CHECK int autoid_next_unreserved(struct io *io, struct pd_client *pd, uint64_t counter_id, uint64_t *next,
                                      struct error *err);
/* Frees the batch of a counter that is gone. */
void autoid_forget(struct autoid_cache *cache, uint64_t counter_id);
