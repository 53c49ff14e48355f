/* What a group's data in the store amounts to. Checkpoints and snapshots carry it. */
#pragma once

#include "common/raft/host.h"

/* A new group begins as if from a snapshot, so that a replica with no data can never match its log. */
#define FOUNDING_INDEX 5
#define FOUNDING_TERM (GROUP_FIRST_LEADER_TERM - 1)

struct applied_state {
    uint64_t index;
    uint64_t term;
    uint64_t members_index;
    struct group_members members;
    struct slice descriptor;
};

/* It borrows `descriptor`. */
struct applied_state applied_state_founding(const struct group_members *members, struct slice descriptor);
void applied_state_write(struct buf *out, const struct applied_state *applied);
/* The descriptor borrows from the reader. */
void applied_state_read(struct reader *reader, struct applied_state *applied);
