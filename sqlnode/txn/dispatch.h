/* The one way to send keys or a range to the regions that hold them: cut into batches, several at a time, and cut
 * again whenever a region turns out to have split. */
#pragma once

#include "common/io/fiber.h"
#include "sqlnode/txn/claim.h"
#include "sqlnode/txn/client.h"
#include "sqlnode/txn/route.h"
#include "sqlnode/txn/stats.h"

#define BATCH_KEYS_MAX 2048
#define BATCH_BYTES_MAX (512 * KIB) /* a single larger item travels alone */
#define PACKED_BYTES_KEPT (2 * BATCH_BYTES_MAX)
#define DISPATCH_PARALLELISM 16
#define DISPATCH_PATIENCE_MS 20000

struct kv_client {
    struct route_cache routes;
    struct list open_txns; /* from before they have a timestamp until their clean-up has ended */
    struct claim claim;
    struct budget *budget;
    struct buf packed; /* for building a request; its contents do not last over a yield */
    struct kv_stats stats;
};

/* Beside 0 and -1: nothing is wrong, but the batch must be sent again. */
#define BATCH_AGAIN 1

/* The keys from index `first` up to `end`. A range counts as one item until its last part is done. */
struct span {
    size_t first;
    size_t end;
    struct key_range range;
};

struct batch;

/* Set the first two groups of fields, and leave the rest zeroed. Embed it to give `send` more to work with. */
struct dispatch {
    struct kv_client *client;
    const struct slice *keys; /* sorted and distinct; NULL to send `range` */
    size_t key_count;
    struct key_range range;
    /* Yields. Returns 0, BATCH_AGAIN or -1. With 0 it may cut `batch->span` short, and gets the rest again. */
    int (*send)(struct batch *batch, struct error *err);

    /* Optional. */
    size_t (*value_bytes)(struct dispatch *dispatch, size_t index);
    bool is_one_batch; /* if one region has the keys; the caller has seen that they fit a request */
    bool is_serial;    /* one batch at a time, in key order */
    bool is_reverse;   /* for a range: from its end */
    uint64_t schema_version;
    uint64_t patience_ms; /* how long a region may give no answer; 0 for DISPATCH_PATIENCE_MS */
    const _Atomic bool *interrupted;

    bool is_stopped;    /* by a failure, or by `send` when it needs no more */
    bool has_untouched; /* some key was certainly not acted on, and never will be */
    bool is_in_doubt;   /* some call went unanswered, so it may have run, or may still run */
    struct span rest;   /* what no worker has taken */

    struct fiber_group helpers;
    struct error *err; /* NULL once it holds the first failure */
};

/* Part of a dispatch that lies within one region, as far as the cache knows. */
struct batch {
    struct dispatch *dispatch;
    struct span span;
    Kv__Header header;
    struct arena arena; /* reset after each `send` */

    uint64_t blocked_since_ms; /* for lock waits; these two are zeroed when a batch is done */
    unsigned blocked_count;
    uint64_t holder_ts; /* of the first lock that it last met */
    uint64_t holder_met_ms;

    struct route *route;
    ProtobufCBinaryData only_key; /* spares a point read the arena */
    size_t keys_max;
    uint64_t give_up_ms;
    unsigned failure_count;
    bool is_in_doubt;
};

/* Yields until every batch is done, or the first failure has stopped the others. One region needs no extra fiber.
 * Fails with what `send` does, and with ERR_UNAVAILABLE, ERR_PD_TIMEOUT, ERR_QUERY_INTERRUPTED or ERR_SHUTDOWN. */
MUST_CHECK int dispatch_run(struct dispatch *dispatch, struct error *err);

/* Fails with ERR_QUERY_INTERRUPTED once the dispatch is interrupted or stopped. */
MUST_CHECK int dispatch_check_wanted(const struct dispatch *dispatch, struct error *err);

struct batch_request {
    enum rpc_method method;
    const void *message; /* with `&batch->header` as its header */
    uint64_t wait_ms;    /* how long the store was asked to hold it */
    struct arena *arena; /* for the response; NULL for the batch's */
};

struct batch_answer {
    void *response;
    Kv__Refusal *refusal; /* NULL on success; never about routing, the schema or the safe point */
};

/* Calls the region's leader. Returns 0 with an answer, BATCH_AGAIN having corrected the route, or -1. */
MUST_CHECK int batch_call(struct batch *batch, const struct batch_request *request, struct batch_answer *answer,
                          struct error *err);
/* The batch's keys or its range, for a request. */
ProtobufCBinaryData *batch_keys(struct batch *batch, size_t *count);
Kv__Range batch_range(const struct batch *batch);
/* Sleeps for a time that starts at nothing and grows with `round` to about a tenth of a second. */
MUST_CHECK int batch_back_off(struct batch *batch, unsigned round, struct error *err);
/* These fail with ERR_BAD_REQUEST: the store sent what no correct one would. */
MUST_CHECK int batch_fail_unexpected(const struct batch *batch, const Kv__Refusal *refusal, struct error *err);
MUST_CHECK int batch_fail_malformed(const struct batch *batch, struct error *err);

/* A caller's keys as a dispatch needs them. */
struct sorted_keys {
    const struct slice *keys;
    size_t count;
    const size_t *places; /* where each of the caller's went; NULL if they were in order already */
};

struct sorted_keys sort_keys(const struct slice *keys, size_t count, struct arena *arena);

static inline size_t sorted_place(const struct sorted_keys *sorted, size_t original_index)
{
    return sorted->places == NULL ? original_index : sorted->places[original_index];
}
