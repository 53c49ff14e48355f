/* A store whose writes gather in memory, in front of another that is on disk.
 *
 * LevelDB's own write buffer keeps every change, and a random insert there costs several microseconds. This one keeps
 * only the last change of each key, and hands them over in order. A key that is put and deleted between two flushes,
 * as nearly every lock and old version is, never reaches the disk. Lookups that go on to the disk are cached. */
#include <pthread.h>

#include "common/base/mem.h"
#include "common/io/backend.h"
#include "common/io/change_tree.h"
#include "common/io/lookup_cache.h"
#include "common/io/tree_flush.h"

#define SCATTERED_BYTES_MAX (64 * KIB)

/* Newest first. The second exists only while it is being flushed. */
enum { LAYER_OPEN, LAYER_FLUSHING, LAYER_COUNT };

struct layer {
    struct change_tree tree;
    bool is_flushed; /* the last view that has it frees it */
};

struct buffered_store {
    struct store store;
    struct store *disk;
    size_t buffer_bytes;
    pthread_mutex_t mutex; /* guards the rest */
    struct layer *layers[LAYER_COUNT];
    struct lookup_cache lookups;
    uint64_t write_count;
    uint64_t flush_count;
    size_t viewed_count; /* of the flushed layers that views keep */
};

struct buffered_view {
    struct store_view view;
    struct store_view *disk;
    struct layer *layers[LAYER_COUNT];
    const struct tree_node *roots[LAYER_COUNT];
};

struct buffered_cursor {
    struct store_cursor cursor;
    struct store_view *own_view; /* NULL if the caller gave one */
    struct store_cursor *disk;
    struct change_walk walks[LAYER_COUNT];
    const struct tree_change *nearest; /* of the walks */
    bool is_reverse;
    bool is_on_disk; /* the current key is there, and before `nearest` */
    bool has_failed;
};

static struct buffered_store *buffered_of(struct store *store)
{
    return CONTAINER_OF(store, struct buffered_store, store);
}

static const struct buffered_view *view_of(const struct store_view *view)
{
    return CONTAINER_OF(view, struct buffered_view, view);
}

static void layer_free(struct layer *layer)
{
    if (layer != NULL)
        change_tree_fini(&layer->tree);
    free(layer);
}

static void close_store(struct store *base)
{
    struct buffered_store *store = buffered_of(base);
    for (size_t i = 0; i < LAYER_COUNT; i++)
        layer_free(store->layers[i]);
    lookup_cache_fini(&store->lookups);
    store_close(store->disk);
    pthread_mutex_destroy(&store->mutex);
    free(store);
}

/* ---- Writing ---- */

/* A few at a time, so that their cache misses overlap. A large batch is in key order. */
static void write_some(struct buffered_store *store, struct reader *batch, bool is_scattered)
{
    struct change_tree *tree = &store->layers[LAYER_OPEN]->tree;
    struct slice keys[CHANGE_TREE_PUTS_MAX];
    struct slice values[CHANGE_TREE_PUTS_MAX];
    size_t count = 0;
    for (; count < CHANGE_TREE_PUTS_MAX && store_batch_next(batch, &keys[count], &values[count]); count++)
        lookup_cache_prefetch(&store->lookups, keys[count]);
    (is_scattered ? change_tree_put_scattered : change_tree_put_runs)(tree, keys, values, count);
    for (size_t i = 0; i < count; i++)
        lookup_cache_update(&store->lookups, keys[i], values[i]);
}

static int write_batch(struct store *base, struct slice batch, struct error *err)
{
    struct buffered_store *store = buffered_of(base);
    struct slice key;
    struct slice value;
    struct reader reader = reader_of(batch);
    while (store_batch_next(&reader, &key, &value))
        continue;
    if (reader.failed)
        return store_batch_error(err);

    pthread_mutex_lock(&store->mutex);
    for (reader = reader_of(batch); reader.rest.len > 0;)
        write_some(store, &reader, batch.len <= SCATTERED_BYTES_MAX);
    store->write_count++;
    pthread_mutex_unlock(&store->mutex);
    return 0;
}

static enum store_fill fill(struct store *base)
{
    struct buffered_store *store = buffered_of(base);
    size_t bytes = 0;
    pthread_mutex_lock(&store->mutex);
    for (size_t i = 0; i < LAYER_COUNT && store->layers[i] != NULL; i++)
        bytes += store->layers[i]->tree.bytes;
    pthread_mutex_unlock(&store->mutex);
    if (bytes < store->buffer_bytes)
        return STORE_HAS_ROOM;
    return bytes < 2 * store->buffer_bytes ? STORE_FULL : STORE_OVERFULL;
}

static int flush(struct store *base, struct error *err)
{
    struct buffered_store *store = buffered_of(base);
    pthread_mutex_lock(&store->mutex);
    bool has_failed_before = store->layers[LAYER_FLUSHING] != NULL;
    if (!has_failed_before) {
        store->layers[LAYER_FLUSHING] = store->layers[LAYER_OPEN];
        store->layers[LAYER_OPEN] = MEM_NEW(struct layer);
    }
    struct layer *layer = store->layers[LAYER_FLUSHING];
    pthread_mutex_unlock(&store->mutex);
    if (tree_flush(&layer->tree, store->disk, err) < 0)
        return -1;

    pthread_mutex_lock(&store->mutex);
    store->layers[LAYER_FLUSHING] = NULL;
    store->flush_count++;
    layer->is_flushed = true;
    bool is_unused = layer->tree.snapshot_count == 0;
    store->viewed_count += !is_unused;
    pthread_mutex_unlock(&store->mutex);
    if (is_unused)
        layer_free(layer);
    return has_failed_before ? flush(base, err) : 0;
}

static int checkpoint(struct store *base, struct error *err)
{
    return store_checkpoint(buffered_of(base)->disk, err);
}

static bool has_old_views(struct store *base)
{
    struct buffered_store *store = buffered_of(base);
    pthread_mutex_lock(&store->mutex);
    bool has_some = store->viewed_count > 0;
    pthread_mutex_unlock(&store->mutex);
    return has_some;
}

static int compact(struct store *base, struct key_range range, struct error *err)
{
    return store_compact(buffered_of(base)->disk, range, err);
}

/* ---- Reading ---- */

/* The disk's view may have a part of the layer that is being flushed, and nothing of the open one. */
static struct store_view *view_new(struct store *base)
{
    struct buffered_store *store = buffered_of(base);
    struct buffered_view *view = MEM_NEW(struct buffered_view);
    view->view.store = base;
    pthread_mutex_lock(&store->mutex);
    for (size_t i = 0; i < LAYER_COUNT && store->layers[i] != NULL; i++) {
        view->layers[i] = store->layers[i];
        view->roots[i] = change_tree_snapshot(&store->layers[i]->tree);
    }
    view->disk = store_view_new(store->disk);
    pthread_mutex_unlock(&store->mutex);
    return &view->view;
}

static void view_free(struct store_view *base)
{
    struct buffered_store *store = buffered_of(base->store);
    struct buffered_view *view = CONTAINER_OF(base, struct buffered_view, view);
    store_view_free(view->disk);
    for (size_t i = 0; i < LAYER_COUNT && view->layers[i] != NULL; i++) {
        struct layer *layer = view->layers[i];
        pthread_mutex_lock(&store->mutex);
        change_tree_release(&layer->tree);
        bool is_unused = layer->is_flushed && layer->tree.snapshot_count == 0;
        store->viewed_count -= is_unused;
        pthread_mutex_unlock(&store->mutex);
        if (is_unused)
            layer_free(layer);
    }
    free(view);
}

static bool find_in(const struct tree_node *root, struct slice key, struct slice *value)
{
    const struct tree_change *change = change_tree_find(root, key);
    if (change != NULL)
        *value = tree_change_value(change);
    return change != NULL;
}

static bool find_in_layers(const struct buffered_store *store, struct slice key, struct slice *value)
{
    for (size_t i = 0; i < LAYER_COUNT && store->layers[i] != NULL; i++) {
        if (find_in(store->layers[i]->tree.root, key, value))
            return true;
    }
    return false;
}

static int get_newest(struct buffered_store *store, struct slice key, bool may_block, struct arena *arena,
                      struct slice *value, struct error *err)
{
    pthread_mutex_lock(&store->mutex);
    bool is_found = lookup_cache_get(&store->lookups, key, value) || find_in_layers(store, key, value);
    if (is_found && value->data != NULL)
        *value = arena_copy(arena, *value);
    uint64_t write_count = store->write_count;
    uint64_t flush_count = store->flush_count;
    pthread_mutex_unlock(&store->mutex);
    if (is_found)
        return 0;

    if ((may_block ? store_get(store->disk, NULL, key, arena, value, err)
                   : store_try_get(store->disk, key, arena, value, err)) < 0)
        return -1;
    /* A change that came meanwhile is still in a layer, unless a flush has ended. */
    struct slice newer;
    pthread_mutex_lock(&store->mutex);
    if (store->write_count == write_count || (store->flush_count == flush_count && !find_in_layers(store, key, &newer)))
        lookup_cache_put(&store->lookups, key, *value);
    pthread_mutex_unlock(&store->mutex);
    return 0;
}

static int try_get(struct store *base, struct slice key, struct arena *arena, struct slice *value, struct error *err)
{
    return get_newest(buffered_of(base), key, false, arena, value, err);
}

static int get(struct store *base, const struct store_view *view, struct slice key, struct arena *arena,
               struct slice *value, struct error *err)
{
    struct buffered_store *store = buffered_of(base);
    if (view == NULL)
        return get_newest(store, key, true, arena, value, err);
    for (size_t i = 0; i < LAYER_COUNT; i++) {
        if (find_in(view_of(view)->roots[i], key, value)) {
            *value = value->data != NULL ? arena_copy(arena, *value) : SLICE_NONE;
            return 0;
        }
    }
    return store_get(store->disk, view_of(view)->disk, key, arena, value, err);
}

static struct store_cursor *cursor_new(struct store *base, const struct store_view *view, bool fill_cache)
{
    struct buffered_cursor *cursor = MEM_NEW(struct buffered_cursor);
    cursor->cursor.backend = base->backend;
    if (view == NULL)
        view = cursor->own_view = view_new(base);
    cursor->disk = store_cursor_new(buffered_of(base)->disk, view_of(view)->disk, fill_cache);
    for (size_t i = 0; i < LAYER_COUNT; i++)
        cursor->walks[i].root = view_of(view)->roots[i];
    return &cursor->cursor;
}

static void cursor_free(struct store_cursor *base)
{
    struct buffered_cursor *cursor = CONTAINER_OF(base, struct buffered_cursor, cursor);
    store_cursor_free(cursor->disk);
    if (cursor->own_view != NULL)
        view_free(cursor->own_view);
    free(cursor);
}

static bool comes_before(const struct buffered_cursor *cursor, struct slice a, struct slice b)
{
    return cursor->is_reverse ? slice_compare(a, b) > 0 : slice_compare(a, b) < 0;
}

static void find_nearest(struct buffered_cursor *cursor)
{
    cursor->nearest = NULL;
    for (size_t i = 0; i < LAYER_COUNT; i++) {
        const struct tree_change *at = cursor->walks[i].at;
        if (at != NULL &&
            (cursor->nearest == NULL || comes_before(cursor, tree_change_key(at), tree_change_key(cursor->nearest))))
            cursor->nearest = at;
    }
}

/* Past a failure on disk, the buffer's keys alone would look like all the rest. */
static void move_on_disk(struct buffered_cursor *cursor, enum cursor_move move, struct slice key)
{
    struct error err;
    cursor->disk->on_key = cursor->disk->backend->cursor_move(cursor->disk, move, key);
    if (!cursor->disk->on_key && store_cursor_status(cursor->disk, &err) < 0)
        cursor->has_failed = true;
}

static void step_on_disk(struct buffered_cursor *cursor)
{
    move_on_disk(cursor, cursor->is_reverse ? CURSOR_PREV : CURSOR_NEXT, SLICE_NONE);
}

static void pass_nearest(struct buffered_cursor *cursor)
{
    const struct tree_change *passed = cursor->nearest;
    struct slice key = tree_change_key(passed);
    if (cursor->disk->on_key && slice_equal(cursor->disk->key, key))
        step_on_disk(cursor);
    for (size_t i = 0; i < LAYER_COUNT; i++) {
        struct change_walk *walk = &cursor->walks[i];
        if (walk->at == passed || (walk->at != NULL && slice_equal(tree_change_key(walk->at), key)))
            (cursor->is_reverse ? change_walk_prev : change_walk_next)(walk);
    }
    find_nearest(cursor);
}

/* Lands on the first key that is not deleted, from where the disk and the walks are. */
static bool settle(struct buffered_cursor *cursor)
{
    const struct store_cursor *disk = cursor->disk;
    while (!cursor->has_failed) {
        const struct tree_change *nearest = cursor->nearest;
        cursor->is_on_disk =
            disk->on_key && (nearest == NULL || comes_before(cursor, disk->key, tree_change_key(nearest)));
        if (cursor->is_on_disk) {
            cursor->cursor.key = disk->key;
            cursor->cursor.value = disk->value;
            return true;
        }
        if (nearest == NULL)
            break;
        if (!nearest->is_delete) {
            cursor->cursor.key = tree_change_key(nearest);
            cursor->cursor.value = tree_change_value(nearest);
            return true;
        }
        pass_nearest(cursor);
    }
    return false;
}

static bool seek(struct buffered_cursor *cursor, bool is_reverse, struct slice key)
{
    cursor->is_reverse = is_reverse;
    cursor->disk->checks_late = cursor->cursor.checks_late;
    for (size_t i = 0; i < LAYER_COUNT; i++)
        (is_reverse ? change_walk_seek_before : change_walk_seek)(&cursor->walks[i], key);
    move_on_disk(cursor, is_reverse ? CURSOR_SEEK_BEFORE : CURSOR_SEEK, key);
    find_nearest(cursor);
    return settle(cursor);
}

static bool turn_round(struct buffered_cursor *cursor)
{
    struct buf key = {0};
    buf_put(&key, cursor->cursor.key);
    if (cursor->is_reverse)
        buf_put_byte(&key, 0); /* the next key up */
    bool is_on_key = key.len > 0 && seek(cursor, !cursor->is_reverse, buf_slice(&key));
    buf_fini(&key);
    return is_on_key;
}

static bool cursor_move(struct store_cursor *base, enum cursor_move move, struct slice key)
{
    struct buffered_cursor *cursor = CONTAINER_OF(base, struct buffered_cursor, cursor);
    if (move == CURSOR_SEEK || move == CURSOR_SEEK_BEFORE)
        return seek(cursor, move == CURSOR_SEEK_BEFORE, key);
    if (cursor->is_reverse != (move == CURSOR_PREV))
        return turn_round(cursor);
    if (cursor->is_on_disk)
        step_on_disk(cursor);
    else
        pass_nearest(cursor);
    return settle(cursor);
}

static int cursor_status(struct store_cursor *base, struct error *err)
{
    return store_cursor_status(CONTAINER_OF(base, struct buffered_cursor, cursor)->disk, err);
}

static const struct store_backend buffered_backend = {
    .close = close_store,
    .write = write_batch,
    .fill = fill,
    .has_old_views = has_old_views,
    .flush = flush,
    .checkpoint = checkpoint,
    .compact = compact,
    .view_new = view_new,
    .view_free = view_free,
    .get = get,
    .try_get = try_get,
    .cursor_new = cursor_new,
    .cursor_free = cursor_free,
    .cursor_move = cursor_move,
    .cursor_status = cursor_status,
};

struct store *buffered_store_new(struct store *disk, const struct store_options *options)
{
    struct buffered_store *store = MEM_NEW(struct buffered_store);
    *store = (struct buffered_store){{&buffered_backend}, disk, options->buffer_bytes, PTHREAD_MUTEX_INITIALIZER};
    lookup_cache_init(&store->lookups, options->lookup_cache_bytes);
    store->layers[LAYER_OPEN] = MEM_NEW(struct layer);
    return &store->store;
}
