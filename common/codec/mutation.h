/* A transaction's changes as they travel from sqlnode to kvnode, and the values that come back. See proto/kv.proto. */
#pragma once

#include "common/base/buf.h"

enum mutation_kind {
    MUTATION_PUT,
    MUTATION_DELETE,
    MUTATION_LOCK,  /* changes nothing, but conflicts as a write does */
    MUTATION_SHARE, /* of a share key; conflicts with all but other shares */
};

static inline bool mutation_writes(enum mutation_kind kind)
{
    return kind <= MUTATION_DELETE;
}

/* A share key stands for one transaction's shared lock on a key: it is that key, a zero byte and the start_ts. No key
 * of a table goes on with a zero after another, so the two lie in one region, with only share keys between them. */
#define SHARE_SUFFIX_BYTES (1 + sizeof(uint64_t))

static inline void share_suffix_store(uint8_t suffix[SHARE_SUFFIX_BYTES], uint64_t start_ts)
{
    suffix[0] = 0;
    store_be(suffix + 1, start_ts, sizeof(start_ts));
}

static inline bool may_be_share_key(struct slice key)
{
    return key.len > SHARE_SUFFIX_BYTES && key.data[key.len - SHARE_SUFFIX_BYTES] == 0;
}

static inline struct slice shared_key_of(struct slice share_key)
{
    return slice_of(share_key.data, share_key.len - SHARE_SUFFIX_BYTES);
}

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
    mutation->kind = flags & MUTATION_KIND_MASK;
    mutation->must_be_absent = flags & MUTATION_MUST_BE_ABSENT;
    mutation->was_locked = flags & MUTATION_WAS_LOCKED;
    mutation->key = read_sized(packed);
    mutation->checked_ts = read_varint(packed);
    mutation->value = mutation->kind == MUTATION_PUT ? read_sized(packed) : SLICE_NONE;
    if (mutation->kind == MUTATION_SHARE && !may_be_share_key(mutation->key))
        reader_fail(packed);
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
