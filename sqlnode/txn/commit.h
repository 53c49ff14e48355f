/* What commit.c shares with stream.c. */
#pragma once

#include "common/codec/mutation.h"
#include "sqlnode/txn/state.h"

/* The entries that were written or locked, in key order, in the buffer's arena. */
struct commit_keys {
    struct buffer_entry **entries;
    struct slice *keys;
    size_t count;
    size_t key_bytes;
    size_t value_bytes;
};

/* Also chooses the primary, if there is none yet. */
struct commit_keys commit_keys_of(struct txn *txn);
struct mutation mutation_for(const struct txn *txn, const struct buffer_entry *entry);
/* For the refusal of a prewrite or a stage. Yields. Returns BATCH_AGAIN, or -1. */
MUST_CHECK int handle_refused_write(const struct txn *txn, struct batch *batch, Kv__Refusal *refusal,
                                    struct error *err);
/* Prewrites the primary alone, without its write, so that its lock blocks no reader. Yields. */
MUST_CHECK int prewrite_primary(struct txn *txn, struct error *err);
