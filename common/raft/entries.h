/* One group's Raft log: where each of its entries lies in the shared log. */
#pragma once

#include "common/raft/wal.h"

/* Stored and sent, so a value never changes. */
enum entry_kind {
    ENTRY_COMMAND = 1, /* the owner's bytes */
    ENTRY_BARRIER = 2, /* empty */
    ENTRY_MEMBERS = 3, /* the whole new membership */
};

struct entry {
    uint64_t term;
    enum entry_kind kind;
    struct slice payload;
};

struct entry_slot {
    uint64_t term;
    struct wal_span span;  /* of the payload */
    uint64_t bytes_so_far; /* a running total of payloads, with this one */
    const uint8_t *copy;   /* of the payload: always for ENTRY_MEMBERS, and for others while they are being moved */
    enum entry_kind kind;
};

/* The entries from `base_index` + 1 on. A zeroed one is empty. */
struct entries {
    uint64_t base_index;
    uint64_t base_term;
    uint64_t base_bytes;
    struct entry_slot *ring;
    size_t capacity; /* zero or a power of two */
    size_t first;
    size_t len;
};

static inline uint64_t entries_last(const struct entries *entries)
{
    return entries->base_index + entries->len;
}

/* Valid until the entries next change. */
static inline struct entry_slot *entries_at(const struct entries *entries, uint64_t index)
{
    ASSERT(index > entries->base_index && index <= entries_last(entries));
    return &entries->ring[(entries->first + (index - entries->base_index - 1)) & (entries->capacity - 1)];
}

/* 0 for an index before the base or after the last. */
uint64_t entries_term(const struct entries *entries, uint64_t index);
/* The payload bytes of the entries after `after`, through `through`. */
uint64_t entries_bytes(const struct entries *entries, uint64_t after, uint64_t through);

void entries_append(struct entries *entries, const struct entry *entry, struct wal_span span);
/* Keeps those through `last`. */
void entries_truncate(struct entries *entries, uint64_t last);
/* Keeps those after `base_index`. */
void entries_compact(struct entries *entries, uint64_t base_index);
/* Keeps none, and holds no memory afterwards. */
void entries_reset(struct entries *entries, uint64_t base_index, uint64_t base_term);

void entry_slot_drop_copy(struct entry_slot *slot);

void entry_write(struct buf *out, const struct entry *entry);
/* Fails the reader on an entry that no leader would make. The payload borrows from it. */
struct entry entry_read(struct reader *reader);
