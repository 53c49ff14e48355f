/* The stores' samples of the last WRITE_WINDOW_MS of writes to tables. */
#pragma once

#include "common/codec/write_sample.h"
#include "pd/cluster/map.h"

/* A zeroed one is empty. */
struct recent_writes {
    struct list batches; /* the oldest first */
};

void recent_writes_fini(struct recent_writes *writes);
/* Takes in a heartbeat's samples, up to the first that is malformed. */
void recent_writes_add(struct recent_writes *writes, uint64_t store_id, struct slice packed, uint64_t now_ms);
/* Frees what has left the window. */
void recent_writes_expire(struct recent_writes *writes, uint64_t now_ms);

struct write_filter {
    struct key_range range;
    uint64_t age_ms_min;
    uint64_t age_ms_end;
    size_t count_max; /* of more than about this many, some are drawn to stand for all */
};

/* The samples have the store that took them, and borrow their keys until the next recent_writes_expire(). */
struct write_samples recent_writes_select(const struct recent_writes *writes, struct write_filter filter,
                                          uint64_t now_ms, struct arena *arena);
/* Packs the samples in the range, each with the region and the leader that its key has now. */
struct slice recent_writes_locate(const struct recent_writes *writes, const struct map *map, struct key_range range,
                                  uint64_t now_ms, struct arena *arena);
