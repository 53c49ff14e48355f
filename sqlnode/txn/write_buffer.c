#include "sqlnode/txn/write_buffer.h"

struct buffer_entry *buffer_entry_for(struct write_buffer *buffer, struct slice key)
{
    struct buffer_entry *entry = buffer_find(buffer, key);
    if (entry == NULL) {
        entry = ARENA_NEW(&buffer->arena, struct buffer_entry);
        entry->node.key = arena_copy(&buffer->arena, key);
        keymap_insert(&buffer->entries, &entry->node);
    }
    return entry;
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
