/* A transaction that outgrows its memory, or commits many neighbouring keys, is streamed: it stages its writes on the
 * stores, and forgets them. See docs/internals/large-writes.md.
 *
 * W1. The primary is prewritten before anything is staged, and alone tells the fate. It stays in the buffer, as
 *     shares do, and the commit prewrites them in full.
 * W2. Writes below `staged_below` are on the stores, and later ones in the buffer. A key that is staged stays held.
 * W3. A stage that fails may still arrive, so after one the transaction can only be rolled back.
 * W4. A rollback to a savepoint reaches the stores before the next read, lock or stage. */
#pragma once

#include "sqlnode/txn/commit.h"

struct txn_stream {
    struct arena arena;
    struct slice primary;
    size_t staged_below;
    size_t undo_from;        /* W4; SIZE_MAX if nothing waits */
    struct keymap spans;     /* for each index of each table, the range of its staged keys */
    struct keymap overtaken; /* the staged keys for txn_overtaken_keys() */
    bool is_broken;          /* W3 */
};

/* These yield. The first does W4, and fails after W3. */
MUST_CHECK int txn_stream_catch_up(struct txn *txn, struct error *err);
/* Stages the keys, but for the primary and the shares. They must be all of the buffer's. */
MUST_CHECK int txn_stream_stage(struct txn *txn, struct commit_keys keys, bool is_last, struct error *err);
MUST_CHECK int txn_stream_seal(struct txn *txn, struct error *err);
/* Tells the regions what `txn->cleanup` says. */
MUST_CHECK int txn_stream_end(struct txn *txn, struct error *err);

void txn_stream_undo(struct txn_stream *stream, size_t sequence);
/* Whether the range may have a staged key, or one with a write. */
bool txn_stream_reaches(const struct txn_stream *stream, struct key_range range, bool counts_locks);
void txn_stream_free(struct txn_stream *stream);
