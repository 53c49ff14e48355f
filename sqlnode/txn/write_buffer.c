#include "sqlnode/txn/write_buffer.h"

struct write_buffer *buffer_new(void)
{
    struct arena arena = {0};
    struct write_buffer *buffer = arena_alloc(&arena, sizeof(*buffer));
    *buffer = (struct write_buffer){arena, 1};
    return buffer;
}

struct write_buffer *buffer_hold(struct write_buffer *buffer)
{
    buffer->references++;
    return buffer;
}

void buffer_release(struct write_buffer *buffer)
{
    struct arena arena = buffer->arena;
    if (--buffer->references == 0)
        arena_fini(&arena);
}

struct buffer_entry *buffer_entry_for(struct write_buffer *buffer, struct slice key)
{
    if (buffer->recent != NULL && slice_equal(buffer->recent->node.key, key))
        return buffer->recent;
    if (buffer->spare == NULL)
        buffer->spare = ARENA_NEW(&buffer->arena, struct buffer_entry);
    buffer->spare->node.key = key;
    buffer->recent = buffer_entry_at(keymap_insert(&buffer->entries, &buffer->spare->node));
    if (buffer->recent == NULL) {
        buffer->recent = buffer->spare;
        buffer->recent->node.key = arena_copy(&buffer->arena, key);
        buffer->spare = NULL;
    }
    return buffer->recent;
}

const struct buffered_write *buffer_next_kept(const struct buffered_write *write, struct marks marks)
{
    while (write->older != NULL && !marks_keep(marks, write->older->sequence, write->sequence))
        write = write->older;
    return write->older;
}

struct buffer_entry *buffer_carry_over(struct write_buffer *buffer, const struct buffer_entry *entry,
                                       struct marks marks)
{
    struct buffer_entry *copy = buffer_entry_for(buffer, entry->node.key);
    copy->lock = entry->lock;
    copy->is_share = entry->is_share;
    copy->checked_ts = entry->checked_ts;
    copy->has_locked_value = entry->has_locked_value;
    copy->locked_value = copy_value(&buffer->arena, entry->locked_value);
    struct buffered_write *newer = NULL;
    for (const struct buffered_write *write = entry->write; write != NULL; write = buffer_next_kept(write, marks)) {
        struct buffered_write *kept = ARENA_NEW(&buffer->arena, struct buffered_write);
        *kept = (struct buffered_write){copy, .sequence = write->sequence, .must_be_absent = write->must_be_absent};
        kept->value = copy_value(&buffer->arena, write->value);
        if (newer != NULL)
            newer->older = newer->previous = kept;
        else
            copy->write = buffer->last_write = kept;
        newer = kept;
    }
    return copy;
}

void buffer_write(struct write_buffer *buffer, struct buffer_entry *entry, struct slice value, bool must_be_absent)
{
    struct buffered_write *write = arena_alloc(&buffer->arena, sizeof(*write));
    *write = (struct buffered_write){
        .entry = entry,
        .older = entry->write,
        .previous = buffer->last_write,
        .sequence = buffer->next_sequence++,
        .value = copy_value(&buffer->arena, value),
        /* Only the first write says anything about the stored value. */
        .must_be_absent = entry->write != NULL ? entry->write->must_be_absent : must_be_absent,
    };
    entry->write = buffer->last_write = write;
}

void buffer_undo(struct write_buffer *buffer, size_t sequence)
{
    for (struct buffered_write *write; (write = buffer->last_write) != NULL && write->sequence >= sequence;) {
        write->entry->write = write->older;
        buffer->last_write = write->previous;
    }
}

const struct buffered_write *buffer_write_before(const struct buffer_entry *entry, size_t sequence)
{
    const struct buffered_write *write = entry->write;
    while (write != NULL && write->sequence >= sequence)
        write = write->older;
    return write;
}

bool buffer_has_writes_in(const struct write_buffer *buffer, struct key_range range)
{
    if (buffer->last_write == NULL)
        return false;
    for (struct keymap_node *node = keymap_at_or_after(&buffer->entries, range.start);
         node != NULL && key_before_end(node->key, range.end); node = keymap_next(node)) {
        if (buffer_entry_at(node)->write != NULL)
            return true;
    }
    return false;
}
