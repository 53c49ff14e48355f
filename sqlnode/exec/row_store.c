#include "sqlnode/exec/row_store.h"

#include "common/base/mem.h"
#include "common/codec/pack.h"

#define PAGE_BYTES_MAX (128 * KIB)

/* Rows [start, end). */
struct row_page {
    size_t start;
    size_t end;
    struct value *values;
    struct arena arena;
};

void row_store_reset(struct row_store *store)
{
    for (size_t i = 0; store->cache != NULL && i < store->cached_pages_max; i++)
        arena_fini(&store->cache[i].arena);
    free(store->cache);
    buf_fini(&store->open_page);
    spool_reader_fini(&store->reader);
    spool_fini(&store->spool);
    arena_reset(&store->arena);
    run_charge(store->op->run, &store->charged_bytes, 0);
    *store = (struct row_store){store->op, store->width, store->cached_pages_max, .arena = store->arena};
}

void row_store_fini(struct row_store *store)
{
    if (store->op != NULL)
        row_store_reset(store);
    arena_fini(&store->arena);
}

static size_t page_start(const struct row_store *store, size_t page)
{
    return page > 0 ? store->page_ends.items[page - 1].row : store->first_rows.len;
}

int row_store_finish(struct row_store *store, struct error *err)
{
    if (store->count == page_start(store, store->page_ends.len))
        return 0;
    store->spool.run = store->op->run;
    store->spool.is_spilling = true;
    if (spool_add(&store->spool, buf_slice(&store->open_page), err) < 0)
        return -1;
    VEC_PUSH(&store->arena, &store->page_ends, (struct page_end){store->count, spool_size(&store->spool)});
    store->op->spilled_bytes += store->open_page.len;
    store->open_page.len = 0;
    return 0;
}

int row_store_add(struct row_store *store, const struct value *row, struct error *err)
{
    struct run *run = store->op->run;
    size_t row_bytes = store->width * sizeof(*row);
    if (!row_store_has_spilled(store) && !run_should_spill(run, store->charged_bytes)) {
        struct value *copy = memcpy(arena_alloc(&store->arena, row_bytes), row, row_bytes);
        values_keep(copy, store->width, &store->arena);
        VEC_PUSH(&store->arena, &store->first_rows, copy);
        store->count++;
        run_charge(run, &store->charged_bytes, store->arena.reserved_bytes);
        return 0;
    }
    for (size_t i = 0; i < store->width; i++)
        pack_value(&store->open_page, row[i]);
    size_t rows_in_page = ++store->count - page_start(store, store->page_ends.len);
    /* The cache is not charged to the quota, so it shrinks with it. */
    size_t bytes_max = MIN(run->memory_quota / 8 / store->cached_pages_max, PAGE_BYTES_MAX);
    return store->open_page.len + rows_in_page * MAX(row_bytes, 1) >= bytes_max ? row_store_finish(store, err) : 0;
}

static int read_page(struct row_store *store, size_t row, struct row_page *page, struct error *err)
{
    const struct page_end *ends = store->page_ends.items;
    size_t found = 0;
    for (size_t last = store->page_ends.len - 1; found < last;) {
        size_t middle = (found + last) / 2;
        if (ends[middle].row <= row)
            found = middle + 1;
        else
            last = middle;
    }
    arena_fini(&page->arena);
    *page = (struct row_page){0};
    struct slice record;
    spool_reader_start(&store->reader, &store->spool, found > 0 ? ends[found - 1].offset : 0, ends[found].offset);
    if (spool_read(&store->reader, &record, err) < 0)
        return -1;
    size_t count = (ends[found].row - page_start(store, found)) * store->width;
    struct reader packed = reader_of(arena_copy(&page->arena, record));
    page->values = arena_alloc(&page->arena, count * sizeof(*page->values));
    for (size_t i = 0; i < count; i++)
        page->values[i] = unpack_value(&packed);
    page->start = page_start(store, found);
    page->end = ends[found].row;
    return packed.failed ? fail_damaged_spool(err) : 0;
}

const struct value *row_store_get_spilled(struct row_store *store, size_t row, struct error *err)
{
    if (store->cache == NULL)
        store->cache = MEM_ARRAY(struct row_page, store->cached_pages_max);
    struct row_page *cache = store->cache;
    size_t i = 0;
    while (i < store->cached_pages_max && (row < cache[i].start || row >= cache[i].end))
        i++;
    if (i == store->cached_pages_max && read_page(store, row, &cache[--i], err) < 0)
        return NULL;
    struct row_page page = cache[i];
    memmove(cache + 1, cache, i * sizeof(*cache));
    cache[0] = page;
    return page.values + (row - page.start) * store->width;
}
