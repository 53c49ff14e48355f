/* How much a range holds, and where to cut it in two. */
#pragma once

#include "kvnode/engine/engine.h"

struct range_size {
    uint64_t bytes; /* of all versions, with their keys */
    uint64_t keys;  /* that have a value now */
};

/* What a version adds to `bytes`. */
static inline uint64_t version_bytes(struct slice key, const struct version *version)
{
    return key.len + sizeof(version->commit_ts) + version->value.len;
}

/* Whether a count has moved by more than 1 / `divisor` of what it was. */
static inline bool size_has_drifted(uint64_t before, uint64_t now, uint64_t divisor)
{
    return MAX(before, now) - MIN(before, now) > before / divisor;
}

/* Reads the whole range, so it belongs off the loop. `*middle` lives in `arena`. It has at least one key on each
 * side, and about half of the bytes; it is empty if the range has fewer than two keys. */
MUST_CHECK int measure_range(struct store *store, const struct store_view *view, struct key_range range,
                             struct arena *arena, struct range_size *size, struct slice *middle, struct error *err);
