/* A heap of the next keys of several sorted streams. Of equal keys, the earlier stream's comes first. */
#pragma once

#include "common/base/slice.h"

struct merge_head {
    struct slice key;
    size_t stream;
};

/* The caller gives `heads` room for every stream. The least is `heads[0]`. */
struct merge {
    struct merge_head *heads;
    size_t count;
    bool is_reversed;
};

void merge_add(struct merge *merge, struct merge_head head);
/* The first head's stream has moved on to this key. */
void merge_advance(struct merge *merge, struct slice key);
/* The first head's stream has ended. */
void merge_drop(struct merge *merge);
