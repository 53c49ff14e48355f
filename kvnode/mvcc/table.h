/* The table in memory, for this folder alone: a slot for each key that has a lock or an unwritten change. */
#pragma once

#include "kvnode/mvcc/roster.h"

struct key_lock {
    struct stored_lock stored; /* borrows from `bytes` */
    bool is_pessimistic;
    bool is_turn;     /* a sharer has reached the head of the key's queue, and will pass the lock on */
    bool is_abridged; /* the value and the secondaries are only in the store */
    uint64_t expiry_ms;
    uint64_t batch; /* that writes it, or 0 */
    struct key_slot *slot;
    struct list_link large_link;
    uint8_t bytes[];
};

enum change_kind {
    CHANGE_VERSION,
    CHANGE_STAGED,
    CHANGE_TIDIED, /* the newest version is now this one, or none, which is what its staged version stood for */
    CHANGE_GUARD,
    CHANGE_ROLLBACK,
};

struct change {
    enum change_kind kind;
    struct version version; /* borrows from `bytes` */
    uint64_t batch;
    struct key_slot *slot;
    struct change *older; /* of the same key */
    struct change *newer;
    bool is_decided; /* see struct step */
    struct list_link link;
    uint8_t bytes[];
};

static inline bool change_is_version(const struct change *change)
{
    return change->kind <= CHANGE_TIDIED;
}

struct key_slot {
    struct keymap_node node;
    struct key_lock *lock;
    struct change *newest_change;
    struct list claimants; /* waiters that want the lock, in order of arrival */
    struct list watchers;  /* waiters that only want it gone */
    uint8_t bytes[];
};

/* Where a function takes a slot that it does not change, NULL stands for an empty one. */
static inline struct key_slot *slot_find(const struct mvcc *mvcc, struct slice key)
{
    return KEYMAP_ITEM(keymap_get(&mvcc->slots, key), struct key_slot, node);
}

static inline struct key_slot *slot_of(struct keymap_node *node)
{
    return KEYMAP_ITEM(node, struct key_slot, node);
}

/* NULL unless that transaction holds the key. */
static inline struct key_lock *slot_lock_of(const struct key_slot *slot, uint64_t start_ts)
{
    return slot != NULL && slot->lock != NULL && slot->lock->stored.start_ts == start_ts ? slot->lock : NULL;
}

static inline struct key_lock *slot_prewrite_of(const struct key_slot *slot, uint64_t start_ts)
{
    struct key_lock *lock = slot_lock_of(slot, start_ts);
    return lock != NULL && !lock->is_pessimistic ? lock : NULL;
}

static inline bool slot_is_held_by_another(const struct key_slot *slot, uint64_t start_ts)
{
    return slot != NULL && slot->lock != NULL && slot->lock->stored.start_ts != start_ts;
}

/* For a key that has none. The caller gives it a lock or a change at once. */
struct key_slot *slot_add(struct mvcc *mvcc, struct slice key);

/* Each replaces the slot's lock, if it has one, and leaves the waiters waiting. */
void slot_lock_pessimistic(struct mvcc *mvcc, struct key_slot *slot, const struct lock_claim *claim, uint64_t now_ms);
void slot_lock_share(struct mvcc *mvcc, struct key_slot *slot, const struct lock_claim *claim, uint64_t now_ms);
void slot_lock_prewrite(struct mvcc *mvcc, struct key_slot *slot, const struct stored_lock *stored, uint64_t now_ms);

/* Takes from the transaction its lock and its place in the queue, if it has either. May free the slot. */
void slot_release(struct mvcc *mvcc, struct key_slot *slot, uint64_t start_ts, uint64_t now_ms);

void waiters_wake_all(struct list *waiters);

/* Notes a write that has gone into the open batch (M2). */
void slot_add_change(struct mvcc *mvcc, struct key_slot *slot, enum change_kind kind, const struct version *version);
