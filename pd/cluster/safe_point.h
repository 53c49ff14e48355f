/* Chooses the safe points of garbage collection. Each loop of each sqlnode, a "holder", reports its oldest timestamp
 * every second. Once in each lifetime one of them is given a safe point, clears the locks below it, and reports that;
 * pd then releases it to the stores.
 *
 * P1. A safe point was issued at least a lifetime ago, and is not above the oldest timestamp of any holder that has
 *     reported within a lifetime.
 * P2. Time is never read off a timestamp, so a step of the wall clock ages nothing. It is measured between reports,
 *     and a gap counts for little, so a pause or a partition of pd itself does not make the holders look dead.
 * P3. Nothing is stored. A new reign waits a whole lifetime, in which every live holder reports. Regions remember the
 *     safe point that they have acted on, so it does no harm if a later one is lower. */
#pragma once

#include "common/base/list.h"
#include "proto/pd.pb-c.h"

/* Starts zeroed. */
struct safe_point {
    uint64_t released_ts;

    /* The rest is private. */
    struct list holders;
    uint64_t clock_ms; /* P2 */
    uint64_t heard_ms; /* on the loop's clock */
    uint64_t aging_ts; /* the next safe point at most; 0 until the first report */
    uint64_t aging_since_ms;
    uint64_t garbage_ts; /* the lowest that the stores have reported since the last round; 0 for none */
};

void safe_point_fini(struct safe_point *point);

void safe_point_hear_holder(struct safe_point *point, const Pd__HoldRequest *report, uint64_t now_ms,
                            Pd__HoldResponse *response);
void safe_point_hear_store(struct safe_point *point, uint64_t garbage_ts);
