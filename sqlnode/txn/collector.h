/* A loop's part in garbage collection: it holds the safe point back for its open transactions, and runs the rounds
 * that pd gives it. pd/cluster/safe_point.h has the other side. */
#pragma once

#include "common/io/fiber.h"
#include "sqlnode/txn/client.h"

struct collection_round {
    uint64_t safe_ts;
    bool has_garbage; /* some region has; pd knows nothing of dropped ranges */
};

/* Every loop that runs transactions needs one. Set the first three fields, and leave the rest zeroed. It must live
 * until the loop is drained. */
struct collector {
    struct kv_client *client;
    /* How long an old version stays readable at least. The cluster follows the longest that any loop names. */
    uint64_t (*life_ms)(struct collector *collector);
    /* Optional: without it the loop only holds. Yields. What a failed round leaves is done by the next. */
    int (*run_round)(struct collector *collector, struct collection_round round, struct error *err);

    uint64_t id;
    uint64_t cleared_ts;
    struct collection_round round; /* its `safe_ts` is 0 while none runs */
    struct fiber_cond has_news;
};

void collector_start(struct collector *collector);

/* For `run_round`. Both yield. */

/* Resolves every lock below the round's safe point, and then has pd release it, so that the stores begin to delete. */
MUST_CHECK int collector_release(struct collector *collector, struct error *err);
/* Does that first, then deletes a range that no transaction at or above the safe point uses. */
MUST_CHECK int collector_erase(struct collector *collector, struct key_range range, struct error *err);
