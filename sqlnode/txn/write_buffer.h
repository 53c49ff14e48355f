/* What a transaction has done to each key, in key order: its writes, newest first, and its lock.
 * An entry is never removed, so a pointer to one lasts as long as the buffer. */
#pragma once

#include "common/base/arena.h"
#include "common/base/keymap.h"
#include "common/codec/staged.h"

struct buffered_write {
    struct buffer_entry *entry;
    struct buffered_write *older;    /* of the same key */
    struct buffered_write *previous; /* of any key */
    size_t sequence;                 /* rises with each write, and is not reused after an undo */
    struct slice value;              /* NULL `data` deletes */
    bool must_be_absent;             /* the key must have had no value before the transaction */
};

enum lock_state {
    LOCK_NONE,
    LOCK_REQUESTED, /* the store may hold a lock, which protects nothing but must be released */
    LOCK_HELD,      /* the commit checks that the key is still at `checked_ts` */
};

struct buffer_entry {
    struct keymap_node node;
    struct buffered_write *write; /* the newest, or NULL */
    enum lock_state lock;
    bool is_share; /* its key is a share key, and the locked value is the shared key's */
    bool has_locked_value;
    struct slice locked_value;
    uint64_t checked_ts;
};

struct write_buffer {
    struct arena arena; /* holds this struct too */
    size_t references;
    struct keymap entries;
    struct buffered_write *last_write;
    size_t next_sequence;
    struct buffer_entry *spare;  /* so that finding or adding an entry is one search */
    struct buffer_entry *recent; /* a key is often locked and then written */
};

static inline struct buffer_entry *buffer_entry_at(struct keymap_node *node)
{
    return KEYMAP_ITEM(node, struct buffer_entry, node);
}

static inline struct buffer_entry *buffer_find(const struct write_buffer *buffer, struct slice key)
{
    return buffer_entry_at(keymap_get(&buffer->entries, key));
}

#define BUFFER_FOR_EACH(entry, buffer) \
    for (struct buffer_entry *entry = buffer_entry_at(keymap_first(&(buffer)->entries)); entry != NULL; \
         entry = buffer_entry_at(keymap_next(&entry->node)))

/* With one reference. */
struct write_buffer *buffer_new(void);
struct write_buffer *buffer_hold(struct write_buffer *buffer);
void buffer_release(struct write_buffer *buffer);

/* Copies another buffer's entry, with the writes that the marks keep. Only one such entry may have writes. */
struct buffer_entry *buffer_carry_over(struct write_buffer *buffer, const struct buffer_entry *entry,
                                       struct marks marks);
/* The next older write of the key that a mark needs, or NULL. */
const struct buffered_write *buffer_next_kept(const struct buffered_write *write, struct marks marks);

/* Adds the entry if there is none. */
struct buffer_entry *buffer_entry_for(struct write_buffer *buffer, struct slice key);
/* Copies the value. */
void buffer_write(struct write_buffer *buffer, struct buffer_entry *entry, struct slice value, bool must_be_absent);
/* Undoes the writes from `sequence` on. */
void buffer_undo(struct write_buffer *buffer, size_t sequence);
/* The newest write that is older than `sequence`, or NULL. */
const struct buffered_write *buffer_write_before(const struct buffer_entry *entry, size_t sequence);
bool buffer_has_writes_in(const struct write_buffer *buffer, struct key_range range);

/* A copy that is absent if the value is. */
static inline struct slice copy_value(struct arena *arena, struct slice value)
{
    return value.data == NULL ? SLICE_NONE : arena_copy(arena, value);
}
