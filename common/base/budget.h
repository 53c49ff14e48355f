/* One limit on the memory of many holders, which may be on different threads.
 * Holders are charged in whole steps, so a small one never touches what is shared, and is never refused. */
#pragma once

#include "common/base/error.h"

#define BUDGET_STEP_BYTES (256 * KIB)

struct budget {
    size_t bytes_max;
    _Atomic size_t used_bytes;
};

/* One holder's part. With a NULL `budget` it has no limit. Charge it 0 before it goes. */
struct budget_share {
    struct budget *budget;
    size_t bytes;
};

static inline void budget_charge(struct budget_share *share, size_t held_bytes)
{
    size_t bytes = held_bytes - held_bytes % BUDGET_STEP_BYTES;
    if (LIKELY(bytes == share->bytes) || share->budget == NULL)
        return;
    share->budget->used_bytes += bytes - share->bytes;
    share->bytes = bytes;
}

/* Whether a holder that can do with less should. */
static inline bool budget_is_tight(const struct budget_share *share)
{
    return share->bytes > 0 && share->budget->used_bytes > share->budget->bytes_max / 2;
}

/* Fails with ERR_MEMORY_QUOTA if the share is charged anything, and all together are past the limit. */
static inline MUST_CHECK int budget_check(const struct budget_share *share, struct error *err)
{
    if (LIKELY(share->bytes == 0) || share->budget->used_bytes <= share->budget->bytes_max)
        return 0;
    return error_set(err, ERR_MEMORY_QUOTA,
                     "Statements and transactions together need more memory than this node's --memory-limit (%zu "
                     "bytes). Try again later, or do less at once",
                     share->budget->bytes_max);
}
