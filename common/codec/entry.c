#include "common/codec/entry.h"

#include <inttypes.h>

#include "common/codec/key.h"

static int corrupt(struct slice key, struct error *err)
{
    return error_set(err, ERR_CORRUPT, "Table %" PRId64 " has a malformed key or index entry", key_parse(key).table_id);
}

static struct reader key_body(struct slice key, size_t prefix_bytes)
{
    return key.len >= prefix_bytes ? reader_of(slice_after(key, prefix_bytes)) : (struct reader){.failed = true};
}

static void read_parts(struct entry_parts parts, bool is_integer_handle, struct reader *key, struct arena *arena,
                       struct value *row)
{
    for (size_t i = 0; i < parts.len; i++) {
        const struct entry_part *part = &parts.items[i];
        if (part->type == NULL && !is_integer_handle)
            key_skip_datum(key);
        else if (part->type != NULL)
            row[part->slot] = is_integer_handle ? key_read_integer_handle(key, part->type->is_unsigned)
                                                : key_read_datum(key, (struct key_part){part->type}, arena);
    }
}

/* `body` has been read up to the end of the index's parts. */
static int split_index_value(struct slice key, const struct reader *body, struct slice value, struct slice *handle,
                             struct slice *restored, struct error *err)
{
    struct reader rest = reader_of(value);
    if (read_byte(&rest) != ENTRY_FORMAT)
        return error_set(err, ERR_UNKNOWN_FORMAT, "Table %" PRId64 " has an index entry of an unknown format",
                         key_parse(key).table_id);
    *handle = read_sized(&rest);
    *restored = rest.rest;
    if (handle->len == 0)
        *handle = body->rest;
    return rest.failed || body->failed || handle->len == 0 ? corrupt(key, err) : 0;
}

static int decode_stored(const struct entry_layout *layout, struct slice stored, struct value *row, struct error *err)
{
    return layout->column_count > 0 ? row_decode(stored, layout->columns, layout->column_count, row, err) : 0;
}

static int decode_index_entry(const struct entry_layout *layout, struct slice key, struct slice value,
                              struct arena *arena, struct value *row, struct error *err)
{
    struct reader body = key_body(key, layout->prefix_bytes);
    struct slice handle, restored;
    read_parts(layout->key, false, &body, arena, row);
    if (split_index_value(key, &body, value, &handle, &restored, err) < 0)
        return -1;
    body = reader_of(handle);
    read_parts(layout->handle, layout->has_integer_handle, &body, arena, row);
    return body.failed ? corrupt(key, err) : decode_stored(layout, restored, row, err);
}

int entry_decode(const struct entry_layout *layout, struct slice key, struct slice value, struct arena *arena,
                 struct value *row, struct error *err)
{
    if (!layout->is_row)
        return decode_index_entry(layout, key, value, arena, row, err);
    if (layout->handle.len > 0 && layout->handle.items[0].type != NULL) {
        struct reader body = key_body(key, layout->prefix_bytes);
        read_parts(layout->handle, layout->has_integer_handle, &body, arena, row);
        if (UNLIKELY(body.failed))
            return corrupt(key, err);
    }
    return decode_stored(layout, value, row, err);
}

int entry_find_handle(size_t prefix_bytes, size_t part_count, struct slice key, struct slice value,
                      struct slice *handle, struct error *err)
{
    struct reader body = key_body(key, prefix_bytes);
    for (size_t i = 0; i < part_count; i++)
        key_skip_datum(&body);
    struct slice restored;
    return split_index_value(key, &body, value, handle, &restored, err);
}
