/* The streamed transactions that have written to a region, for this folder alone.
 *
 * A streamed transaction puts each write straight into the key's newest version, marked as staged, and moves the
 * version that was there, its base, to the history. No lock is kept for the key. What the version means is told by the
 * transaction's one entry here, which the region's descriptor stores. So a commit costs one entry for each region.
 *
 *   RUNNING      writers wait; readers take the base
 *   SEALED       it may be committing, so newer readers wait too
 *   COMMITTED    an ordinary version, at the entry's commit_ts
 *   ROLLED_BACK  everyone takes the base
 *   no entry     committed below the safe point
 *
 * S1. The commit_ts is a TSO taken after every region is sealed, so it is above each snapshot that took a base.
 * S2. A staged version's own timestamp is above its start_ts and its base, and no higher than its commit_ts. Only the
 *     newest version is ever staged.
 * S3. An entry goes once the store has none of its staged versions, or a sweep's safe point has reached its commit.
 *     Until then another part of a split may have an undecided copy, which a merge would bring back.
 * S4. A sweep stays below the start of every entry, so it takes their versions for young, and keeps the bases.
 * S5. A transaction that others have rolled back keeps its entry until the safe point has passed it. Either one
 *     refuses its reads, at any timestamp, so that it cannot read on without its own writes. */
#pragma once

#include "kvnode/mvcc/mvcc.h"

struct region_stream {
    uint64_t start_ts;
    enum stream_state state;
    uint64_t commit_ts;
    bool is_presumed_dead; /* S5 */
    bool is_erased;        /* it is here for S5 alone */

    /* These are not stored. */
    bool is_being_tidied;
    uint64_t expiry_ms;
    uint64_t batch; /* the last that wrote for it */
    struct list waiters;
    struct list_link link;
    struct slice primary; /* borrows from `bytes`; not stored once it is decided */
    uint8_t bytes[];
};

static inline struct region_stream *roster_find(const struct mvcc *mvcc, uint64_t start_ts)
{
    const struct hashmap *streams = &mvcc->roster.streams;
    return LIKELY(streams->len == 0) ? NULL : hashmap_get(streams, HASH_KEY(start_ts));
}

static inline bool stream_is_decided(const struct region_stream *stream)
{
    return stream->state > STREAM_SEALED;
}

/* Adds a running one. The caller notes the change. */
struct region_stream *roster_add(struct mvcc *mvcc, const struct lock_claim *claim, uint64_t now_ms);
/* For a decided one. The caller notes the change. */
void roster_drop(struct mvcc *mvcc, struct region_stream *stream);
/* Has the open batch store the roster. */
void roster_note_change(struct step *step);
/* Sets what a scan must know of the roster. */
void roster_plan_scan(struct step *step, struct scan_spec *spec);

/* These refuse the step, and return true: if a transaction from before `below_ts` is undecided, and at least in
 * `state`; if this one has been rolled back. */
bool roster_blocks(struct step *step, enum stream_state state, uint64_t below_ts, struct slice key);
bool roster_disowns(struct step *step, uint64_t start_ts);

/* Drops what the safe point has passed, and returns the highest safe point that a sweep may use (S4). */
uint64_t roster_begin_sweep(struct mvcc *mvcc);
/* Notes the entries as garbage to come. */
void roster_end_sweep(struct mvcc *mvcc);

void roster_wake_all(struct mvcc *mvcc);
void roster_close(struct mvcc *mvcc);
