/* Borrowed bytes, and half-open ranges of keys. */
#pragma once

#include <string.h>

#include "common/base/compiler.h"

/* Where an interface tells "absent" from "empty", absent has a NULL `data`. */
struct slice {
    const uint8_t *data;
    size_t len;
};

#define SLICE_NONE ((struct slice){NULL, 0})
#define SLICE_LITERAL(text) ((struct slice){(const uint8_t *)("" text), sizeof(text) - 1})
/* The arguments for "%.*s". */
#define SLICE_PRINTF(slice) (int)(slice).len, ((slice).data != NULL ? (const char *)(slice).data : "")

static inline struct slice slice_of(const void *data, size_t len)
{
    return (struct slice){data, len};
}

static inline struct slice slice_of_string(const char *text)
{
    return slice_of(text, strlen(text));
}

/* What follows the first `count` bytes. */
static inline struct slice slice_after(struct slice slice, size_t count)
{
    return count == 0 ? slice : slice_of(slice.data + count, slice.len - count);
}

static inline int slice_compare(struct slice a, struct slice b)
{
    size_t common = MIN(a.len, b.len);
    int order = common == 0 ? 0 : memcmp(a.data, b.data, common);
    return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}

static inline bool slice_has_prefix(struct slice slice, struct slice prefix)
{
    return slice.len >= prefix.len && (prefix.len == 0 || memcmp(slice.data, prefix.data, prefix.len) == 0);
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.len == b.len && slice_has_prefix(a, b);
}

/* A copy on the heap, for slice_free(). Its `data` is never NULL. */
struct slice slice_clone(struct slice slice);
void slice_free(struct slice slice);

uint64_t slice_hash(struct slice slice);

/* The keys from `start` up to but without `end`. An empty `end` means no upper bound. */
struct key_range {
    struct slice start;
    struct slice end;
};

static inline bool key_before_end(struct slice key, struct slice end)
{
    return end.len == 0 || slice_compare(key, end) < 0;
}

static inline bool key_range_contains(struct key_range range, struct slice key)
{
    return slice_compare(key, range.start) >= 0 && key_before_end(key, range.end);
}

static inline bool key_range_overlaps(struct key_range a, struct key_range b)
{
    return key_before_end(a.start, b.end) && key_before_end(b.start, a.end);
}

/* The keys in both ranges, which must overlap. It borrows from them. */
struct key_range key_range_intersect(struct key_range a, struct key_range b);
