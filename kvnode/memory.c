#include "kvnode/memory.h"

#include <inttypes.h>

#include "common/base/assert.h"

/* For the tables' filters and indexes, the Raft log, regions, locks and requests. */
#define RESERVE_DIVISOR 4
#define RESERVE_BYTES_MIN (64 * MIB)
/* Two buffers, and LevelDB's copies of two flushes. */
#define BUFFER_COPIES 4
/* Of what the reserve leaves, writes take two thirds. */
#define BUFFER_DIVISOR 6
/* A larger one would not fill between the checkpoints of a log of the default size. */
#define BUFFER_DEFAULT_BYTES_MAX (128 * MIB)

int memory_divide(uint64_t total_bytes, struct memory_shares *shares, struct error *err)
{
    ASSERT(total_bytes >= MEMORY_BYTES_MIN);
    uint64_t room = total_bytes - MAX(total_bytes / RESERVE_DIVISOR, RESERVE_BYTES_MIN);
    uint64_t cache_bytes = MAX(shares->cache_bytes, MEMORY_CACHE_BYTES_MIN);
    uint64_t asked = cache_bytes + BUFFER_COPIES * MAX(shares->buffer_bytes, MEMORY_BUFFER_BYTES_MIN);
    if (asked > room)
        return error_set(err, ERR_BAD_OPTION,
                         "cache-size and four times write-buffer-size must fit in the %" PRIu64
                         " MiB that a memory-size of %" PRIu64 " MiB has for them; raise that, or omit them",
                         room / MIB, total_bytes / MIB);
    if (shares->buffer_bytes == 0)
        shares->buffer_bytes =
            MIN(MIN(room / BUFFER_DIVISOR, BUFFER_DEFAULT_BYTES_MAX), (room - cache_bytes) / BUFFER_COPIES);
    if (shares->cache_bytes == 0)
        shares->cache_bytes = room - BUFFER_COPIES * shares->buffer_bytes;
    return 0;
}
