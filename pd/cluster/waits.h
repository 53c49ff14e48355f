/* Which transaction waits for which, across all stores. The graph never has a cycle. A zeroed one is empty. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/list.h"

struct waits {
    struct hashmap by_waiter;
    struct list waiters;
    uint64_t search_count;
};

void waits_fini(struct waits *waits);

/* Adds or renews an edge. Returns false, and leaves it out, if it would close a cycle. */
bool waits_add(struct waits *waits, uint64_t waiter_ts, uint64_t holder_ts, uint64_t now_ms, uint64_t expiry_ms);
void waits_remove(struct waits *waits, uint64_t waiter_ts, uint64_t holder_ts);
/* Frees the edges that have expired. They already count for nothing. */
void waits_sweep(struct waits *waits, uint64_t now_ms);
