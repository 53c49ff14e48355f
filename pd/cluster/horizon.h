/* The horizon: a timestamp that follows the oldest open transaction of the cluster within a fraction of a second.
 * Below it, no snapshot reads, and no transaction has a lock that its records would be needed to resolve.
 *
 * Each request for timestamps carries its loop's claim: the start of its oldest transaction, counting those that wait
 * for their timestamp and those that are still removing their locks.
 *
 * Z1. The horizon is at most every claim, and at most every timestamp that is yet to be issued.
 * Z2. No clock ends a claim. That of a dead loop lasts until a released safe point has passed all its timestamps.
 * Z3. Where locks may be left that no claim covers, the horizon stands until a released safe point has passed them.
 *     That is so when a loop gives up on a transaction, and in every reign but the cluster's first. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/list.h"
#include "proto/pd.pb-c.h"

/* Starts zeroed, but for `unsettled_ts`. */
struct horizon {
    uint64_t ts;
    uint64_t unsettled_ts; /* Z3: the highest start of a transaction that may have left locks; 0 for none */

    /* The rest is private. */
    struct list claims;
    struct hashmap claims_by_id;
    uint64_t next_move_ms;
};

void horizon_fini(struct horizon *horizon);

/* In the turn that grants the request its timestamps, up to `granted_ts`. */
void horizon_hear(struct horizon *horizon, const Pd__Claim *heard, uint64_t granted_ts);
/* `released_ts` is the safe point below which all locks are resolved. */
void horizon_advance(struct horizon *horizon, uint64_t issued_ts, uint64_t released_ts, uint64_t now_ms);
/* Whether releasing `safe_ts` would end a standstill. */
bool horizon_awaits(const struct horizon *horizon, uint64_t released_ts, uint64_t safe_ts);
