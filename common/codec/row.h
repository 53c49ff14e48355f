/* Stored rows. Columns are found by id, so adding or dropping one rewrites nothing, and reading one costs the same in
 * a row of any width. docs/internals/codec.md has the bytes. */
#pragma once

#include "common/types/value.h"

/* Appends a row, which is never empty. The ids are distinct, in any order; rising order is fastest. */
void row_encode(struct buf *out, const uint32_t *column_ids, const struct value *values, size_t count);

struct row_column {
    uint32_t id;
    uint32_t slot;        /* where in `values` it goes */
    struct value missing; /* for a row that was written without the column */
};

/* The values borrow from `row`. Fails with ERR_UNKNOWN_FORMAT or ERR_CORRUPT. */
MUST_CHECK int row_decode(struct slice row, const struct row_column *columns, size_t count, struct value *values,
                          struct error *err);
