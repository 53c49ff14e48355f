/* The file that says what every group's data amounted to when the store was last made durable. */
#pragma once

#include "common/raft/state.h"

struct checkpoint_header {
    uint64_t number;     /* 0 for the one that a new host starts with */
    uint64_t mark_frame; /* holds its RECORD_MARK */
    uint64_t first_segment;
};

/* The last index of a group's log, whose entries recovery must find before the mark. */
struct saved_log_end {
    struct raft_group *group;
    uint64_t last_index;
};

struct saved_log_ends VEC_OF(struct saved_log_end);

/* The store's record of the newest checkpoint that was begun on it. */
#define CHECKPOINT_STORE_KEY SLICE_LITERAL("\0checkpoint")

const char *checkpoint_file_path(const struct raft_host *host, struct arena *arena);
void checkpoint_file_encode(const struct raft_host *host, const struct checkpoint_header *header, struct buf *out);
/* Gives the host its salt, groups, tombstones and replacements. No group is open yet. */
MUST_CHECK int checkpoint_file_decode(struct raft_host *host, struct slice contents, struct checkpoint_header *header,
                                      struct arena *arena, struct saved_log_ends *ends, struct error *err);
