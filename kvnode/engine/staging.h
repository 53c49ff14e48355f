/* What a staged version has beside its value, and who sees it. kvnode/mvcc/roster.h has the rules. */
#pragma once

#include "kvnode/engine/layout.h"

/* Stored as: `has_base`, varint `next_sequence`, varint distance from there to `sequence` or 0, `earlier`. */
struct staging {
    bool has_base;          /* the key had a version before, which is now the newest of its history */
    uint64_t next_sequence; /* above every write that the key has had, undone ones too */
    bool has_write;         /* if not, the key is only held, and the value is its base's */
    uint64_t sequence;
    struct slice earlier; /* see struct staged_mutation */
};

void staging_encode(const struct staging *staging, struct buf *out);
/* Of a staged version, from which it borrows. */
struct staging staging_of(const struct version *version);
/* Takes back the writes from `sequence` on. If one is left, sets `*value` to the newest. */
void staging_rewind(struct staging *staging, uint64_t sequence, struct slice *value);

/* The staged writes that a reader has made itself: those numbered below `below`. Zeroed if there are none. */
struct own_writes {
    uint64_t start_ts;
    uint64_t below;
};

/* For a staged version: whether it holds one of those writes. If so, makes that its value. */
bool staging_show_own(struct version *version, struct own_writes own);
