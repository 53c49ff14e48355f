/* The writes of a streamed transaction, as they travel and as they are stored. See docs/internals/large-writes.md.
 *
 * Each write has a sequence number. A mark is a number that the transaction may yet roll back to, or read below. So of
 * a key's writes only the newest is kept, and the last one below each mark. */
#pragma once

#include "common/codec/mutation.h"

/* For qsort() and bsearch() over uint64_t. */
static inline int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Sorted. */
struct marks {
    const uint64_t *items;
    size_t len;
};

/* Whether the write numbered `older` is needed, though `newer` has replaced it. */
static inline bool marks_keep(struct marks marks, uint64_t older, uint64_t newer)
{
    size_t low = 0;
    for (size_t high = marks.len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (marks.items[middle] > older)
            high = middle;
        else
            low = middle + 1;
    }
    return low < marks.len && marks.items[low] <= newer;
}

struct staged_mutation {
    struct mutation newest; /* MUTATION_LOCK if the key has no write */
    uint64_t sequence;
    struct slice earlier; /* versioned values with sequence numbers for timestamps, newest first */
};

static inline void staged_mutation_encode(const struct staged_mutation *staged, struct buf *out)
{
    mutation_encode(&staged->newest, out);
    buf_put_varint(out, staged->sequence);
    buf_put_sized(out, staged->earlier);
}

/* As mutation_decode(). */
static inline bool staged_mutation_decode(struct reader *packed, struct staged_mutation *staged)
{
    if (!mutation_decode(packed, &staged->newest))
        return false;
    if (staged->newest.kind == MUTATION_SHARE)
        reader_fail(packed);
    staged->sequence = read_varint(packed);
    staged->earlier = read_sized(packed);
    struct reader earlier = reader_of(staged->earlier);
    for (uint64_t newer = staged->sequence, sequence; earlier.rest.len > 0; newer = sequence) {
        versioned_value_decode(&earlier, &sequence);
        if (earlier.failed || sequence >= newer)
            reader_fail(packed);
    }
    return !packed->failed;
}
