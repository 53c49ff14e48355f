/* Rows that are added once, and then read by number. Those that come after memory has run short go to a file, in pages
 * of which the last few used are kept. So it suits readers that each move forward. Adding and reading may yield. */
#pragma once

#include "sqlnode/exec/spool.h"

struct row_page;

struct page_end {
    size_t row;
    uint64_t offset;
};

/* Set the first three fields, and leave the rest zeroed. */
struct row_store {
    struct op *op; /* the holder */
    size_t width;
    size_t cached_pages_max; /* at least 2 */
    size_t count;

    /* The rest is private. */
    struct arena arena;
    size_t charged_bytes;
    VEC(const struct value *) first_rows;
    VEC(struct page_end) page_ends;
    struct buf open_page;
    struct spool spool;
    struct spool_reader reader;
    struct row_page *cache; /* the last used first */
};

/* Forgets the rows. */
void row_store_reset(struct row_store *store);
/* A zeroed one needs none. */
void row_store_fini(struct row_store *store);

/* Copies the values. */
MUST_CHECK int row_store_add(struct row_store *store, const struct value *row, struct error *err);
/* Between the last addition and the first read of any row but the first. */
MUST_CHECK int row_store_finish(struct row_store *store, struct error *err);

static inline bool row_store_has_spilled(const struct row_store *store)
{
    return store->count > store->first_rows.len;
}

const struct value *row_store_get_spilled(struct row_store *store, size_t row, struct error *err);

/* NULL after a failure. Once the store has spilled, a row is sure to outlast only one further read. */
static inline const struct value *row_store_get(struct row_store *store, size_t row, struct error *err)
{
    return LIKELY(row < store->first_rows.len) ? store->first_rows.items[row] : row_store_get_spilled(store, row, err);
}
