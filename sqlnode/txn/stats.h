/* What a loop's transactions have done, for metrics. Any thread may read it. */
#pragma once

#include "common/base/histogram.h"
#include "sqlnode/txn/client.h"

/* commit.c explains the forms. */
enum commit_form { COMMIT_ONE_PHASE, COMMIT_ASYNC, COMMIT_TWO_PHASE, COMMIT_STREAMED, COMMIT_FORM_COUNT };

struct kv_stats {
    _Atomic uint64_t commits[COMMIT_FORM_COUNT];
    struct histogram commit_time; /* failures included */
    struct histogram lock_time;
    _Atomic uint64_t blocked_requests; /* answered with another transaction's lock */
    _Atomic uint64_t misrouted_requests;
};

const struct kv_stats *kv_client_stats(const struct kv_client *client);
