/* One group's message to one replica, and its packed form. A notice carries many of these, end to end. */
#pragma once

#include <raft.h>

#include "common/raft/entries.h"

/* In one AppendEntries. */
#define WIRE_ENTRIES_MAX 256

struct wire_message {
    uint64_t group_id;
    uint64_t from_replica;
    uint64_t to_replica;
    struct raft_message raft; /* without its sender or receiver, and without the entries of an AppendEntries */
    const struct entry *entries;
    uint64_t echo_ms; /* in a result: the leader's clock, from the newest AppendEntries taken in this term */
    bool sleep;       /* in an AppendEntries: the group may sleep; in a result: this replica does */
};

/* InstallSnapshot has no packed form: snapshots travel in calls of their own. */
void wire_write(struct buf *out, const struct wire_message *message);
/* Fails the reader on what c-raft must not be shown. Entries go in `room`, and borrow from the reader. */
void wire_read(struct reader *reader, struct wire_message *message, struct entry room[WIRE_ENTRIES_MAX]);
