/* What the clients of a random run did and saw, and the check of it against the versions that the cluster stored.
 * Every value names its transaction, so the stored versions give each transaction its commit_ts, and from that follows
 * exactly what every read had to return. Moments are ticks of one counter for all nodes, so they are in true order. */
#pragma once

#include "common/base/arena.h"

#define KEY_COUNT 24

/* A value is its transaction's number and the number of the write within it. 0 is no value. */
typedef uint64_t value_id;
#define VALUE_ID(txn_number, write_number) ((value_id)(txn_number) << 8 | (write_number))

enum outcome { OUTCOME_FAILED, OUTCOME_UNKNOWN, OUTCOME_ACKNOWLEDGED };

struct key_use {
    bool is_written;
    value_id written;
    bool is_pinned; /* by a lock, an insert or an optimistic write: the commit must find `pinned` there */
    bool is_shared;
    value_id pinned;
};

struct txn_record {
    uint64_t number; /* from 1 */
    bool is_optimistic;
    bool is_single_statement;
    bool is_streamed;     /* so its commit may repeat the value of a key that it only held */
    uint32_t undone_keys; /* a bit each */
    uint64_t start_ts;
    uint64_t schema_version;
    uint64_t begin_tick;  /* before it asked for its start_ts */
    uint64_t commit_tick; /* before it asked to commit; 0 if it never did */
    uint64_t end_tick;
    enum outcome outcome;
    struct key_use keys[KEY_COUNT];
    uint64_t commit_ts; /* found by the check; 0 if it left no put */
};

struct read_record {
    size_t key;
    value_id value;
    uint64_t read_ts; /* 0 for a read of the latest value, which has the ticks instead */
    uint64_t begin_tick;
    uint64_t end_tick;
};

struct version_record {
    uint64_t commit_ts;
    value_id value;
};

struct version_records VEC_OF(struct version_record);

struct fence_record {
    uint64_t schema_version;
    uint64_t later_ts; /* taken after the fence returned */
};

struct id_record {
    uint64_t counter_id;
    uint64_t first;
    uint64_t last;
};

/* A zeroed one is empty. */
struct history {
    struct arena arena;
    uint64_t tick;
    VEC(struct txn_record *) txns;
    VEC(struct read_record) reads;
    VEC(struct fence_record) fences;
    VEC(struct id_record) ids;
    struct version_records versions[KEY_COUNT]; /* as stored at the end, newest first */
};

static inline uint64_t history_tick(struct history *history)
{
    return ++history->tick;
}

struct txn_record *history_add_txn(struct history *history);
/* Panics with the first anomaly. */
void history_check(struct history *history);
