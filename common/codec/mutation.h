/* A transaction's changes as they travel from sqlnode to kvnode, and the values that come back. See proto/kv.proto. */
#pragma once

#include "common/base/buf.h"

enum mutation_kind {
    MUTATION_PUT,
    MUTATION_DELETE,
    MUTATION_LOCK, /* changes nothing, but conflicts as a write does */
};

#define MUTATION_KIND_MASK 3
#define MUTATION_MUST_BE_ABSENT BIT(2)
#define MUTATION_WAS_LOCKED BIT(3)

struct mutation {
    enum mutation_kind kind;
    bool must_be_absent; /* the key has no live value, or the prewrite is refused with ALREADY_EXISTS */
    bool was_locked;     /* the transaction took a pessimistic lock on it */
    struct slice key;
    uint64_t checked_ts;
    struct slice value;
};

static inline void mutation_encode(const struct mutation *mutation, struct buf *out)
{
    buf_put_byte(out, (uint8_t)(mutation->kind | (mutation->must_be_absent ? MUTATION_MUST_BE_ABSENT : 0) |
                                (mutation->was_locked ? MUTATION_WAS_LOCKED : 0)));
    buf_put_sized(out, mutation->key);
    buf_put_varint(out, mutation->checked_ts);
    if (mutation->kind == MUTATION_PUT)
        buf_put_sized(out, mutation->value);
}

/* False at the end, or with `packed->failed` set. The result borrows from the reader's bytes. */
static inline bool mutation_decode(struct reader *packed, struct mutation *mutation)
{
    if (packed->rest.len == 0)
        return false;
    uint8_t flags = read_byte(packed);
    if ((flags & MUTATION_KIND_MASK) > MUTATION_LOCK)
        reader_fail(packed);
    mutation->kind = flags & MUTATION_KIND_MASK;
    mutation->must_be_absent = flags & MUTATION_MUST_BE_ABSENT;
    mutation->was_locked = flags & MUTATION_WAS_LOCKED;
    mutation->key = read_sized(packed);
    mutation->checked_ts = read_varint(packed);
    mutation->value = mutation->kind == MUTATION_PUT ? read_sized(packed) : SLICE_NONE;
    return !packed->failed;
}

/* `value.data` is NULL for an absent key. */
static inline void versioned_value_encode(uint64_t commit_ts, struct slice value, struct buf *out)
{
    buf_put_varint(out, commit_ts);
    buf_put_varint(out, value.data == NULL ? 0 : value.len + 1);
    buf_put(out, value);
}

static inline struct slice versioned_value_decode(struct reader *packed, uint64_t *commit_ts)
{
    *commit_ts = read_varint(packed);
    uint64_t len_plus_one = read_varint(packed);
    return len_plus_one == 0 ? SLICE_NONE : read_bytes(packed, len_plus_one - 1);
}
