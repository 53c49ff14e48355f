/* A timestamp is (milliseconds since 1970 << 18) | a counter.
 *
 * pd issues only even ones. A commit timestamp that a kvnode computes is odd, so it never equals a start timestamp,
 * and every timestamp issued later is above it. */
#pragma once

#include "common/base/compiler.h"

#define TSO_LOGICAL_BITS 18
#define TSO_STEP 2
#define TSO_BATCH_MAX 65536
/* Reads the newest committed value. */
#define TS_LATEST UINT64_MAX

static inline uint64_t tso_from_ms(uint64_t unix_ms)
{
    return unix_ms << TSO_LOGICAL_BITS;
}

static inline uint64_t tso_ms(uint64_t ts)
{
    return ts >> TSO_LOGICAL_BITS;
}
