#include "common/raft/entries.h"

#include "common/base/mem.h"
#include "common/raft/members.h"

#define CAPACITY_MIN 4

uint64_t entries_term(const struct entries *entries, uint64_t index)
{
    if (index < entries->base_index || index > entries_last(entries))
        return 0;
    return index == entries->base_index ? entries->base_term : entries_at(entries, index)->term;
}

static uint64_t bytes_through(const struct entries *entries, uint64_t index)
{
    return index <= entries->base_index ? entries->base_bytes : entries_at(entries, index)->bytes_so_far;
}

uint64_t entries_bytes(const struct entries *entries, uint64_t after, uint64_t through)
{
    return through <= after ? 0 : bytes_through(entries, through) - bytes_through(entries, after);
}

static void resize(struct entries *entries, size_t capacity)
{
    struct entry_slot *ring = mem_alloc(capacity * sizeof(*ring));
    for (size_t i = 0; i < entries->len; i++)
        ring[i] = *entries_at(entries, entries->base_index + 1 + i);
    free(entries->ring);
    entries->ring = ring;
    entries->capacity = capacity;
    entries->first = 0;
}

void entries_append(struct entries *entries, const struct entry *entry, struct wal_span span)
{
    if (entries->len == entries->capacity)
        resize(entries, MAX(2 * entries->capacity, CAPACITY_MIN));
    uint64_t bytes_before = bytes_through(entries, entries_last(entries));
    entries->len++;
    *entries_at(entries, entries_last(entries)) = (struct entry_slot){
        .term = entry->term,
        .span = span,
        .bytes_so_far = bytes_before + span.len,
        .copy = entry->kind == ENTRY_MEMBERS ? slice_clone(entry->payload).data : NULL,
        .kind = entry->kind,
    };
}

void entry_slot_drop_copy(struct entry_slot *slot)
{
    if (slot->copy != NULL)
        slice_free(slice_of(slot->copy, slot->span.len));
    slot->copy = NULL;
}

void entries_truncate(struct entries *entries, uint64_t last)
{
    for (; entries->len > 0 && entries_last(entries) > last; entries->len--)
        entry_slot_drop_copy(entries_at(entries, entries_last(entries)));
}

void entries_compact(struct entries *entries, uint64_t base_index)
{
    while (entries->base_index < base_index) {
        struct entry_slot *slot = entries_at(entries, entries->base_index + 1);
        entry_slot_drop_copy(slot);
        entries->base_index++;
        entries->base_term = slot->term;
        entries->base_bytes = slot->bytes_so_far;
        entries->first++;
        entries->len--;
    }
    size_t capacity = entries->capacity;
    while (capacity > CAPACITY_MIN && entries->len < capacity / 4)
        capacity /= 2;
    if (capacity != entries->capacity)
        resize(entries, capacity);
}

void entries_reset(struct entries *entries, uint64_t base_index, uint64_t base_term)
{
    entries_truncate(entries, 0);
    free(entries->ring);
    *entries = (struct entries){.base_index = base_index, .base_term = base_term};
}

void entry_write(struct buf *out, const struct entry *entry)
{
    buf_put_varint(out, entry->term);
    buf_put_byte(out, (uint8_t)entry->kind);
    buf_put_sized(out, entry->payload);
}

struct entry entry_read(struct reader *reader)
{
    struct entry entry = {.term = read_varint(reader)};
    entry.kind = read_byte(reader);
    entry.payload = read_sized(reader);
    struct group_members members;
    bool is_valid = entry.kind == ENTRY_COMMAND || entry.kind == ENTRY_BARRIER ||
                    (entry.kind == ENTRY_MEMBERS && group_members_decode(entry.payload, &members));
    if (!is_valid || entry.term == 0)
        reader_fail(reader);
    return entry;
}
