#include "common/base/slice.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/base/mem.h"

struct slice slice_clone(struct slice slice)
{
    uint8_t *copy = mem_alloc(slice.len);
    if (slice.len > 0)
        memcpy(copy, slice.data, slice.len);
    return slice_of(copy, slice.len);
}

void slice_free(struct slice slice)
{
    free((void *)slice.data);
}

uint64_t slice_hash(struct slice slice)
{
    return XXH3_64bits(slice.data, slice.len);
}

struct key_range key_range_intersect(struct key_range a, struct key_range b)
{
    return (struct key_range){
        .start = slice_compare(a.start, b.start) > 0 ? a.start : b.start,
        .end = a.end.len > 0 && key_before_end(a.end, b.end) ? a.end : b.end,
    };
}
