/* Finds deadlocks by telling pd's wait-for graph about the waits that last.
 *
 * D1. A wait is reported only once one holder has blocked it for a whole tick. A deadlock's holders never change,
 *     while a hot row's change all the time, so neither a free key nor a busy one costs a call.
 * D2. A waiter that gives up is answered only after its edge has been withdrawn, or has expired. Its transaction
 *     lives on, and could otherwise be blamed for a wait that is over. An edge whose holder has ended can be in no
 *     cycle, so nobody waits for its withdrawal.
 * D3. One call is out at a time, so pd sees a store's edges in order. */
#pragma once

#include "common/node/pd_client.h"
#include "kvnode/mvcc/mvcc.h"

/* Set the first two; the rest starts zeroed. */
struct deadlock_detector {
    struct io *io;
    struct pd_client *pd;

    struct list watches;
    struct buf withdrawals; /* pairs of timestamps, for the next call */
    struct io_timer timer;
    bool is_ticking;
    bool is_calling;
    uint64_t call_count;
};

enum watch_end {
    WATCH_DEADLOCK,  /* the waiter must give up */
    WATCH_WITHDRAWN, /* see deadlock_withdraw() */
    WATCH_ABANDONED, /* the caller is gone, so a lock granted to it would only stand in the way */
};

/* Set the first four; the rest starts zeroed. */
struct deadlock_watch {
    void (*ended)(struct deadlock_watch *watch, enum watch_end how);
    const struct mvcc_waiter *waiter;
    const struct rpc_request *request;
    uint64_t waiter_ts;

    uint64_t seen_holder_ts;
    uint64_t reported_holder_ts;
    uint64_t reported_ms;
    uint64_t withdrawn_by_call; /* 0 unless withdrawing */
    struct list_link link;
};

void deadlock_watch(struct deadlock_detector *detector, struct deadlock_watch *watch);
/* Harmless on a watch that has ended or never began. */
void deadlock_unwatch(struct deadlock_detector *detector, struct deadlock_watch *watch);
/* D2. Returns false if pd has never heard of the wait. Otherwise `ended` follows. */
MUST_CHECK bool deadlock_withdraw(struct deadlock_detector *detector, struct deadlock_watch *watch);

/* After io_drain(). */
void deadlock_detector_fini(struct deadlock_detector *detector);
