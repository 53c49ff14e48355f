/* The format of batches, and the way from a store's operations to its backend. */
#include "common/io/backend.h"

void store_batch_put(struct buf *batch, struct slice key, struct slice value)
{
    buf_put_sized(batch, key);
    buf_put_varint(batch, value.len + 1);
    buf_put(batch, value);
}

void store_batch_delete(struct buf *batch, struct slice key)
{
    buf_put_sized(batch, key);
    buf_put_varint(batch, 0);
}

bool store_batch_next(struct reader *batch, struct slice *key, struct slice *value)
{
    if (batch->rest.len == 0)
        return false;
    *key = read_sized(batch);
    uint64_t tag = read_varint(batch);
    *value = tag == 0 ? SLICE_NONE : read_bytes(batch, tag - 1);
    return !batch->failed;
}

int store_batch_error(struct error *err)
{
    return error_set(err, ERR_CORRUPT, "a batch of changes to the store is malformed");
}

int store_open(struct io *io, const char *path, const struct store_options *options, struct store **store,
               struct error *err)
{
    if (folder_create(io, path, err) < 0 || io->backend->stores->open(io, path, options, store, err) < 0)
        return -1;
    if (options->buffer_bytes > 0)
        *store = buffered_store_new(*store, options);
    return 0;
}

void store_close(struct store *store)
{
    store->backend->close(store);
}

int store_write(struct store *store, struct slice batch, struct error *err)
{
    return store->backend->write(store, batch, err);
}

enum store_fill store_fill(struct store *store)
{
    return store->backend->fill != NULL ? store->backend->fill(store) : STORE_HAS_ROOM;
}

int store_flush(struct store *store, struct error *err)
{
    return store->backend->flush != NULL ? store->backend->flush(store, err) : 0;
}

int store_flush_if_full(struct store *store, struct error *err)
{
    return store_fill(store) == STORE_HAS_ROOM ? 0 : store_flush(store, err);
}

int store_checkpoint(struct store *store, struct error *err)
{
    return store->backend->checkpoint(store, err);
}

bool store_has_old_views(struct store *store)
{
    return store->backend->has_old_views != NULL && store->backend->has_old_views(store);
}

int store_compact(struct store *store, struct key_range range, struct error *err)
{
    return store->backend->compact(store, range, err);
}

struct store_view *store_view_new(struct store *store)
{
    return store->backend->view_new(store);
}

void store_view_free(struct store_view *view)
{
    view->store->backend->view_free(view);
}

int store_get(struct store *store, const struct store_view *view, struct slice key, struct arena *arena,
              struct slice *value, struct error *err)
{
    return store->backend->get(store, view, key, arena, value, err);
}

int store_try_get(struct store *store, struct slice key, struct arena *arena, struct slice *value, struct error *err)
{
    return store->backend->try_get(store, key, arena, value, err);
}

struct store_cursor *store_cursor_new(struct store *store, const struct store_view *view, bool fill_cache)
{
    return store->backend->cursor_new(store, view, fill_cache);
}

void store_cursor_free(struct store_cursor *cursor)
{
    cursor->backend->cursor_free(cursor);
}

void store_cursor_check_late(struct store_cursor *cursor)
{
    cursor->checks_late = true;
}

static bool move_cursor(struct store_cursor *cursor, enum cursor_move move, struct slice key)
{
    cursor->on_key = cursor->backend->cursor_move(cursor, move, key);
    return cursor->on_key;
}

bool store_cursor_seek(struct store_cursor *cursor, struct slice key)
{
    return move_cursor(cursor, CURSOR_SEEK, key);
}

bool store_cursor_seek_before(struct store_cursor *cursor, struct slice key)
{
    return move_cursor(cursor, CURSOR_SEEK_BEFORE, key);
}

bool store_cursor_next(struct store_cursor *cursor)
{
    return cursor->on_key && move_cursor(cursor, CURSOR_NEXT, SLICE_NONE);
}

bool store_cursor_prev(struct store_cursor *cursor)
{
    return cursor->on_key && move_cursor(cursor, CURSOR_PREV, SLICE_NONE);
}

int store_cursor_status(struct store_cursor *cursor, struct error *err)
{
    return cursor->backend->cursor_status(cursor, err);
}

struct slice store_cursor_key(const struct store_cursor *cursor)
{
    ASSERT(cursor->on_key);
    return cursor->key;
}

struct slice store_cursor_value(const struct store_cursor *cursor)
{
    ASSERT(cursor->on_key);
    return cursor->value;
}
