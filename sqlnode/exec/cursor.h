/* The entries of one index within a set of ranges, over all partitions and shards. Whole unique keys are fetched in
 * batches; anything else is scanned. This is where a reader meets the key space. */
#pragma once

#include "sqlnode/exec/merge.h"
#include "sqlnode/exec/ranges.h"

struct entry {
    struct slice key;
    struct slice value;
};

/* For qsort() and bsearch(). */
int compare_slices(const void *a, const void *b);

/* A zeroed cursor is closed. */
struct cursor {
    struct run *run;
    const struct source *source;
    const struct access *access;
    struct range_set *ranges; /* its arena also holds the cursor's lists */
    uint64_t wanted;
    bool is_reversed;
    bool locks;                    /* the keys that it reads */
    struct txn_fragment *fragment; /* for its scans, or NULL; set it after opening */

    /* Fetching: the keys. Scanning: the prefixes of the runs of keys, in the order of reading. */
    struct slices keys;
    size_t position;
    bool is_fetching;
    struct arena batch;
    struct slice *values; /* of the keys from `batch_start` */
    size_t batch_start;
    size_t batch_end;

    struct txn_scan **scans; /* one at a time, or one for each run if they are merged */
    size_t scan_count;
    struct entry *heads;
    struct merge merge;
};

/* `ranges` are finished, and stay as they are while the cursor is open. May yield. */
MUST_CHECK int cursor_open(struct cursor *cursor, struct run *run, const struct plan *table, struct range_set *ranges,
                           uint64_t wanted, bool is_reversed, struct error *err);
/* Returns 1 with an entry that is valid until the next call, 0 at the end, or -1. */
MUST_CHECK int cursor_next(struct cursor *cursor, struct entry *entry, struct error *err);
void cursor_close(struct cursor *cursor);
bool cursor_needs_partition(const struct cursor *cursor, size_t partition);

/* Reads other keys in the cursor's way: with locks, if it takes them. One that is absent or skipped has no data. */
MUST_CHECK int cursor_fetch(const struct cursor *cursor, const struct slice *keys, size_t count, struct arena *arena,
                            struct slice *values, struct error *err);
