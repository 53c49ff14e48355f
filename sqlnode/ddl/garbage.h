/* A sqlnode's rounds of garbage collection, which also erase what schema changes have dropped. */
#pragma once

#include "sqlnode/context/context.h"
#include "sqlnode/txn/collector.h"

/* One for each loop. It must live until the loop is drained. */
struct garbage_worker {
    struct collector collector;
    const struct services *services;
};

/* Every loop holds the safe point back for its transactions. One loop of each sqlnode also runs rounds. */
void garbage_worker_start(struct garbage_worker *worker, const struct services *services, bool runs_rounds);
