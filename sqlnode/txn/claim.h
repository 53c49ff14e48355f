/* A loop's claim on the horizon (pd/cluster/horizon.h), which goes with each of its requests for timestamps. */
#pragma once

#include "common/node/pd_client.h"
#include "sqlnode/txn/client.h"

/* Starts zeroed. Until claim_start(), the loop's transactions hold nothing back. */
struct claim {
    uint64_t loop_id;
    uint64_t sequence;
    uint64_t unsettled_ts;
    struct io_timer withdrawal;
    bool is_withdrawing;
};

void claim_start(struct kv_client *client, uint64_t loop_id);
/* Yields until its transactions have ended and pd knows that, or until the deadline. */
void claim_withdraw(struct kv_client *client, uint64_t deadline_ms);
void claim_stop(struct kv_client *client);
/* Before the transaction leaves the open ones, if it may have left prewrite locks or staged writes. */
void claim_note_unsettled(struct kv_client *client, uint64_t start_ts);
/* After it has left. */
void claim_note_end(struct kv_client *client);
