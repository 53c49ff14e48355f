/* Other transactions' locks: learning a transaction's fate, finishing it if it is dead, and waiting if it is not. */
#pragma once

#include "sqlnode/txn/dispatch.h"

/* A lock outlives its transaction's last sign of life by this much. */
#define LOCK_TTL_MS 2000
#define LOCK_WAIT_DEFAULT_MS 50000

enum txn_fate_kind {
    FATE_RUNNING,
    FATE_COMMITTED,
    FATE_ROLLED_BACK,
    FATE_NOT_PRIMARY, /* the transaction has since chosen another primary */
};

struct txn_fate {
    enum txn_fate_kind kind;
    uint64_t commit_ts;
    bool is_collected; /* FATE_ROLLED_BACK is right for any lock that is left, but may hide a commit that left none */
};

/* The transaction that is being asked about or ended, and how long to keep trying (see struct dispatch). */
struct resolver {
    struct kv_client *client;
    uint64_t start_ts;
    uint64_t patience_ms;
    const _Atomic bool *interrupted;
    bool is_decided;   /* the transaction is known to have committed */
    bool is_streamed;  /* for committing its primary */
    bool *is_in_doubt; /* optional: resolve_keys() says whether a call went unanswered */
};

/* Yields. A transaction whose primary has expired, or any with `force`, is given a fate if it has none. */
MUST_CHECK int resolve_fate(const struct resolver *resolver, struct slice primary, bool force, struct txn_fate *fate,
                            struct error *err);
/* Yields. The keys are sorted and distinct. Committing a key that was rolled back fails with ERR_WRITE_CONFLICT. */
MUST_CHECK int resolve_keys(const struct resolver *resolver, Kv__ResolveRequest__Action action, uint64_t commit_ts,
                            const struct slice *keys, size_t count, struct error *err);

/* Sends the request to the batch's region, as a dispatch's `send`. */
MUST_CHECK int advance_stream(struct batch *batch, Kv__AdvanceStreamRequest request, struct error *err);
Kv__AdvanceStreamRequest__State stream_state_after(Kv__ResolveRequest__Action action);

/* Yields. Removes those of a LOCKED refusal's locks that are dead, and leaves the others in the refusal. */
MUST_CHECK int resolve_dead_locks(struct batch *batch, Kv__Refusal *refusal, struct error *err);

struct lock_waiter {
    uint64_t limit_ms;
    uint64_t reader_ts; /* the start_ts of a reader that holds locks, and so may be part of a cycle; or 0 */
};

/* Fails with ERR_LOCK_WAIT_TIMEOUT once the batch has been blocked for `limit_ms`. */
MUST_CHECK int check_lock_wait(struct batch *batch, uint64_t limit_ms, struct error *err);
/* Handles the LOCKED refusal of a read, a prewrite or a fence. Yields. Returns BATCH_AGAIN, or -1. */
MUST_CHECK int await_locks(struct batch *batch, Kv__Refusal *refusal, struct lock_waiter waiter, struct error *err);

MUST_CHECK int fail_deadlock(struct error *err);
