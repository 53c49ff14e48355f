/* Finds the records of a range that no snapshot at or above a safe point can need, a page at a time.
 * It works on one view of the store, blocks, and may move from thread to thread between calls.
 *
 *   record                 is garbage once the safe point has reached
 *   overwritten version    the commit that overwrote it
 *   tombstone, guard       its own commit
 *   outcome                its commit, or passed the start of a transaction that was rolled back
 *
 * G1. The walk reads the history, the outcomes and the guards, which hold nothing but present and future garbage. By
 *     L4 they lead to every tombstone, so live rows are never scanned.
 * G2. Deleting the pages in order, and stopping after any of them, changes no snapshot at or above the safe point and
 *     keeps L2 and L4: a tombstone goes after the rest of its history, together with the last record that leads to it.
 * G3. A later commit reuses the store key of a tombstone or a guard, so those are only candidates. */
#pragma once

#include "kvnode/engine/measure.h"

/* Garbage, unless the key has had another commit since. */
struct garbage_candidate {
    enum space space; /* SPACE_NEWEST or SPACE_GUARD */
    struct slice key;
    uint64_t commit_ts;
    struct slice companion; /* the store key that goes with it; may be empty */
    uint64_t bytes;         /* of both, as in struct range_size */
};

struct garbage_page {
    struct buf deletes;     /* a store batch */
    struct range_size size; /* of those deletes */
    VEC(struct garbage_candidate) candidates;
    struct arena arena;
};

/* What a walk has found in one space so far. */
struct garbage_tally {
    uint64_t records;
    uint64_t bytes;
};

struct garbage_walk {
    struct garbage_page page;
    bool is_done;
    bool has_younger; /* it passed something that a later safe point will make garbage */
    struct garbage_tally tallies[SPACE_COUNT];

    /* The rest is private. */
    struct key_range range;
    uint64_t safe_ts;
    struct arena arena;
    struct store_view *view;
    struct store_cursor *cursor;
    struct store_cursor *newest;
    size_t spaces_done;
    struct slice end; /* of the current space; NULL `data` before it is entered */
    bool is_on_record;
    struct buf key;
    struct buf scratch;

    /* Of the key whose history is being walked. */
    struct buf history_prefix;
    struct garbage_candidate tombstone; /* its `commit_ts` is 0 unless one is waiting for the end of that history */
    struct buf companion;
};

/* As a safe point: the range is dropped, so all of it but its locks is garbage. */
#define GARBAGE_ALL UINT64_MAX

/* Takes the view. The range must outlive the walk. */
void garbage_walk_init(struct garbage_walk *walk, struct store *store, struct key_range range, uint64_t safe_ts);
void garbage_walk_fini(struct garbage_walk *walk);
/* Replaces `walk->page` with the next one, which may be empty. */
MUST_CHECK int garbage_walk_next(struct garbage_walk *walk, struct error *err);
