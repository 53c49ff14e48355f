/* Where a region's data lies in the store. DATA_FORMAT_VERSION covers all of it.
 *
 *   space     store key                           value                       read by
 *   newest    'n' key                             version                     Get, scans
 *   history   'h' sealed(key) ~commit_ts          version                     Seek, for an old snapshot
 *   guard     'g' key                             commit_ts                   Get
 *   outcome   'o' sealed(key) start_ts            commit_ts, 0 if rolled back Get
 *   lock      'l' sealed(key)                     prewrite lock               a new leader; a large lock's commit
 *             'l' sealed(region start) 0x00       empty: a stop
 *
 * A key's newest version has an exact store key, so the bloom filter serves point reads and insert checks, a scan
 * walks one record a row, and neither slows down with the number of versions. An overwrite moves the old version to
 * the history. A commit that only locked a key leaves its versions alone: it writes the guard, with which later
 * writers conflict, and an outcome, which tells the transaction's fate. A rollback writes only an outcome.
 * The commit of a streamed transaction's primary writes one too.
 *
 * sealed() cuts a key into groups of 8 bytes, padded with zeros, each followed by its count of real bytes, or by 9
 * if more groups follow. It keeps the order, and no sealed key is a prefix of another. Timestamps in keys are
 * big-endian. The store walks deleted keys one by one and has no upper bound for a cursor, so a stop at the start of
 * each region keeps a walk over one region's locks out of the deleted locks of the next.
 *
 * L1. In each space, a range of keys is one range of store keys.
 * L2. Every version in the history is older than the key's newest one, and moves there in the batch that replaces it.
 * L3. Versions and outcomes have keys of their own, so neither can overwrite the other.
 * L4. A key whose newest version is a tombstone has a history, or else the tombstone has an outcome too. */
#pragma once

#include "common/base/arena.h"
#include "common/codec/mutation.h"

enum space {
    SPACE_GUARD = 'g',
    SPACE_HISTORY = 'h',
    SPACE_LOCK = 'l',
    SPACE_NEWEST = 'n',
    SPACE_OUTCOME = 'o',
};

#define SPACE_COUNT 5

/* The spaces in the order of the store. */
enum space layout_space_at(size_t index);
size_t layout_space_index(enum space space);

/* These replace the contents of `out`, and return them. */
struct slice layout_key(enum space space, struct slice key, struct buf *out);
struct slice layout_history_key(struct slice key, uint64_t commit_ts, struct buf *out);
struct slice layout_outcome_key(struct slice key, uint64_t start_ts, struct buf *out);
struct slice layout_stop_key(struct slice region_start, struct buf *out);

/* Replaces the contents of `key` with the key inside a store key of a sealed space, and leaves the reader after it. */
void layout_unseal(struct reader *store_key, struct buf *key);

struct key_range layout_range(enum space space, struct key_range range, struct arena *arena);
void layout_all_ranges(struct key_range range, struct arena *arena, struct key_range ranges[SPACE_COUNT]);

/* Stored as: kind and a flag for staged, varint commit_ts, varint (commit_ts - start_ts), any sized staging, value. */
struct version {
    uint64_t start_ts;
    uint64_t commit_ts;   /* 0: there is no version */
    struct slice value;   /* NULL `data` for a delete */
    struct slice staging; /* empty unless it is staged: see staging.h */
};

static inline bool version_is_staged(const struct version *version)
{
    return version->staging.len > 0;
}

void version_encode(const struct version *version, struct buf *out);
/* False if malformed. The result borrows from `bytes`. */
MUST_CHECK bool version_decode(struct slice bytes, struct version *version);

/* Stored as: kind, varints start_ts, min_commit_ts and ttl_ms, sized primary, sized secondaries, value. */
struct stored_lock {
    enum mutation_kind kind;
    uint64_t start_ts;
    uint64_t min_commit_ts; /* 0 unless the commit is async */
    uint32_t ttl_ms;
    struct slice primary;
    struct slice secondaries; /* sized keys, on the primary of an async commit */
    struct slice value;       /* NULL `data` unless a put */
};

void stored_lock_encode(const struct stored_lock *lock, struct buf *out);
/* False if malformed. The result borrows from `bytes`. */
MUST_CHECK bool stored_lock_decode(struct slice bytes, struct stored_lock *lock);
