/* Reading the columns of a row or of an index entry without the catalog, as a kvnode must.
 *
 * A row's key is the row prefix and the handle. Its value is all its columns, but for an integer handle.
 *
 * An index entry's key is the index prefix, the shard in two bytes if there are shards, a datum for each part, and the
 * handle unless the entry is unique. Its value is a format byte, the handle with a length before it (empty if it is in
 * the key), and then, if the key does not give back all the columns that the index covers, a row of those.
 *
 * No stored value of either kind starts with a zero byte. */
#pragma once

#include "common/codec/row.h"

#define ENTRY_FORMAT 1

struct entry_part {
    uint32_t slot;
    const struct type *type; /* NULL to skip it */
};

struct entry_parts {
    const struct entry_part *items;
    size_t len;
};

struct entry_layout {
    uint32_t prefix_bytes;
    bool is_row;
    bool has_integer_handle;
    struct entry_parts key;    /* of an index entry: all its parts */
    struct entry_parts handle; /* of a row: none, unless it is an integer */
    const struct row_column *columns;
    size_t column_count;
};

/* Fills the layout's slots of `row`, which borrow from the key, the value and `arena`.
 * Both fail with ERR_CORRUPT or ERR_UNKNOWN_FORMAT. */
MUST_CHECK int entry_decode(const struct entry_layout *layout, struct slice key, struct slice value,
                            struct arena *arena, struct value *row, struct error *err);
/* Of an entry of an index with so many parts. */
MUST_CHECK int entry_find_handle(size_t prefix_bytes, size_t part_count, struct slice key, struct slice value,
                                 struct slice *handle, struct error *err);
