/* ID counters for one reign. They only rise. Ids that are reserved here may be handed out after ledger_sync(). */
#pragma once

#include "common/base/hashmap.h"
#include "pd/ledger/ledger.h"

struct counters {
    struct ledger *ledger;
    struct hashmap by_id; /* those used in this reign, which are ahead of the store */
};

struct id_batch {
    uint64_t last_taken; /* the batch starts after it */
    uint64_t count;
};

void counters_init(struct counters *counters, struct ledger *ledger);
void counters_fini(struct counters *counters);

/* Raises the counter to `floor`, then by `count`, or by as much of that as fits in 64 bits. */
struct id_batch counters_reserve(struct counters *counters, uint64_t counter_id, uint64_t floor, uint64_t count);
void counters_drop(struct counters *counters, uint64_t counter_id);
