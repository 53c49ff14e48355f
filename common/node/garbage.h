/* What the three kinds of node agree on for garbage collection. See docs/internals/garbage.md. */
#pragma once

#include "common/base/compiler.h"

/* Each step of the horizon costs a write of the descriptor in every region that prunes. */
#define HORIZON_STEP_MS 50
#define HOLD_INTERVAL_MS 1000
/* A sqlnode that is silent for a lifetime counts as dead, so this leaves room for a lost report or two. */
#define GARBAGE_LIFE_MS_MIN (3 * HOLD_INTERVAL_MS)

/* A `garbage_ts` is the lowest safe point that may let something be deleted, or 0 if none would. */
static inline uint64_t earliest_garbage_ts(uint64_t a, uint64_t b)
{
    return a == 0 || b == 0 ? a + b : MIN(a, b);
}

static inline bool garbage_is_due(uint64_t garbage_ts, uint64_t safe_ts)
{
    return garbage_ts != 0 && garbage_ts <= safe_ts;
}
