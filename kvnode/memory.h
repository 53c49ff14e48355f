/* How a kvnode divides its memory. */
#pragma once

#include "common/base/error.h"

#define MEMORY_BYTES_MIN (128 * MIB)
#define MEMORY_CACHE_BYTES_MIN MIB
#define MEMORY_BUFFER_BYTES_MIN (64 * KIB)

struct memory_shares {
    uint64_t cache_bytes;
    uint64_t buffer_bytes;
};

/* Sets each share that is 0. Fails with ERR_BAD_OPTION if those that are given do not fit. */
MUST_CHECK int memory_divide(uint64_t total_bytes, struct memory_shares *shares, struct error *err);
