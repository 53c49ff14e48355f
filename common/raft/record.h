/* The records of the shared log. Each is a kind byte, varints for the group, the replica and two numbers, and for some
 * kinds a body. The frame's version covers this layout. */
#pragma once

#include "common/raft/state.h"

enum record_kind {
    RECORD_VOTE = 1,    /* term, vote */
    RECORD_ENTRY = 2,   /* index, applied index; the entry. It replaces those from its index on. */
    RECORD_APPLIED = 3, /* 0, applied index */
    RECORD_FOUND = 4,   /* 0, 0; the applied state */
    RECORD_REMOVE = 5,  /* 0, 0 */
    RECORD_MARK = 6,    /* checkpoint number, 0. That checkpoint covers the records before this one. */
};

struct record {
    enum record_kind kind;
    uint64_t group_id;
    uint64_t replica_id;
    union {
        uint64_t term;
        uint64_t index;
        uint64_t checkpoint_number;
    };
    union {
        uint64_t vote;
        uint64_t applied_index;
    };
    struct entry entry;
    struct applied_state *founding; /* the caller's room */
};

/* Returns an empty span at the record's end. Recovery appends nothing, since it repeats what the log already says. */
struct wal_span record_append(struct raft_host *host, const struct record *record);
/* Returns the span of the payload. */
struct wal_span record_append_entry(struct raft_group *group, uint64_t index, const struct entry *entry);
/* Set `founding` first. The record borrows from the reader. */
void record_read(struct reader *reader, struct record *record);
