/* store.h on a simulated disk. An image's version counts the batches that led to it. */
#include "common/base/mem.h"
#include "tests/sim/world/disk.h"

/* Of the lookups that find their key: those that the page cache cannot answer. */
#define COLD_PERCENT 25

struct sim_store {
    struct store store;
    struct process *process;
    struct inode *inode;
    char *path;
    size_t reader_count;
};

struct sim_view {
    struct store_view view;
    struct tree *tree;
};

struct sim_cursor {
    struct store_cursor cursor;
    struct sim_store *store;
    struct tree *tree;
};

static struct sim_store *sim_of(struct store *store)
{
    return CONTAINER_OF(store, struct sim_store, store);
}

static struct tree *contents(struct store *store, const struct store_view *view)
{
    return view != NULL ? CONTAINER_OF(view, struct sim_view, view)->tree : sim_of(store)->inode->current.tree;
}

static void apply(struct tree **tree, const struct tree_entry *batch)
{
    struct reader reader = reader_of(batch->value);
    for (struct slice key, value; store_batch_next(&reader, &key, &value);) {
        if (value.data == NULL)
            sim_tree_remove(tree, key);
        else
            sim_tree_put_within(tree, key, value, batch);
    }
}

void store_lose_power(struct inode *inode, struct world *world, unsigned kept_percent)
{
    uint64_t last_version = inode->current.version;
    image_assign(&inode->current, &inode->durable);
    for (uint64_t version = inode->durable.version + 1; version <= last_version; version++) {
        if (world_chance(world, kept_percent))
            apply(&inode->current.tree, sim_tree_find(inode->batches, TREE_AT, NUMBER_KEY(version)));
    }
    sim_tree_release(inode->batches);
    inode->batches = NULL;
}

static int open_store(struct io *io, const char *path, const struct store_options *options, struct store **opened,
                      struct error *err)
{
    struct process *process = process_of(io);
    struct inode *inode = disk_name_at(process->disk, path)->current;
    if (inode->store_is_open)
        return error_set(err, ERR_IO, "the store in %s is already open", path);
    inode->store_is_open = true;
    struct sim_store *store = MEM_NEW(struct sim_store);
    *store = (struct sim_store){{&sim_store_backend}, process, inode, mem_strdup(path)};
    process->open_handles++;
    *opened = &store->store;
    return 0;
}

static void close_store(struct store *base)
{
    struct sim_store *store = sim_of(base);
    ASSERT(store->reader_count == 0);
    store->inode->store_is_open = false;
    store->process->open_handles--;
    free(store->path);
    free(store);
}

static int write_batch(struct store *base, struct slice batch, struct error *err)
{
    struct sim_store *store = sim_of(base);
    struct inode *inode = store->inode;
    struct reader reader = reader_of(batch);
    size_t added_bytes = 0;
    for (struct slice key, value; store_batch_next(&reader, &key, &value);)
        added_bytes += value.data != NULL ? key.len + value.len : 0;
    if (reader.failed)
        return store_batch_error(err);
    jobs_await_transfer(store->process);
    if (disk_reserve(store->process, added_bytes, store->path, err) < 0)
        return -1;
    world_record(store->process->node, 0, batch);
    inode->current.version++;
    apply(&inode->current.tree, sim_tree_put(&inode->batches, NUMBER_KEY(inode->current.version), batch));
    return 0;
}

static int checkpoint(struct store *base, struct error *err)
{
    struct sim_store *store = sim_of(base);
    struct inode *inode = store->inode;
    struct image covered = {0};
    image_assign(&covered, &inode->current);
    int result = jobs_await_sync(store->process, store->path, err);
    if (result == 0 && covered.version > inode->durable.version) {
        for (uint64_t version = inode->durable.version + 1; version <= covered.version; version++)
            sim_tree_remove(&inode->batches, NUMBER_KEY(version));
        image_assign(&inode->durable, &covered);
    }
    sim_tree_release(covered.tree);
    return result;
}

/* Deleted keys take no space here, so this only takes time. */
static int compact(struct store *base, struct key_range range, struct error *err)
{
    jobs_await_transfer(sim_of(base)->process);
    return 0;
}

static struct store_view *view_new(struct store *base)
{
    struct sim_view *view = MEM_NEW(struct sim_view);
    *view = (struct sim_view){{base}, sim_tree_share(contents(base, NULL))};
    sim_of(base)->reader_count++;
    return &view->view;
}

static void view_free(struct store_view *base)
{
    struct sim_view *view = CONTAINER_OF(base, struct sim_view, view);
    sim_of(base->store)->reader_count--;
    sim_tree_release(view->tree);
    free(view);
}

static int get(struct store *base, const struct store_view *view, struct slice key, struct arena *arena,
               struct slice *value, struct error *err)
{
    const struct tree_entry *entry = sim_tree_find(contents(base, view), TREE_AT, key);
    *value = entry == NULL ? SLICE_NONE : arena_copy(arena, entry->value);
    if (entry != NULL)
        jobs_await_transfer(sim_of(base)->process);
    return 0;
}

static int try_get(struct store *base, struct slice key, struct arena *arena, struct slice *value, struct error *err)
{
    int result = get(base, NULL, key, arena, value, err);
    if (value->data != NULL && world_chance(sim_of(base)->process->node->world, COLD_PERCENT))
        return error_set(err, ERR_WOULD_BLOCK, "the key is not in memory");
    return result;
}

static struct store_cursor *cursor_new(struct store *base, const struct store_view *view, bool fill_cache)
{
    struct sim_cursor *cursor = MEM_NEW(struct sim_cursor);
    *cursor = (struct sim_cursor){{&sim_store_backend}, sim_of(base), sim_tree_share(contents(base, view))};
    cursor->store->reader_count++;
    return &cursor->cursor;
}

static void cursor_free(struct store_cursor *base)
{
    struct sim_cursor *cursor = CONTAINER_OF(base, struct sim_cursor, cursor);
    cursor->store->reader_count--;
    sim_tree_release(cursor->tree);
    free(cursor);
}

static bool cursor_move(struct store_cursor *base, enum cursor_move move, struct slice key)
{
    const struct tree *tree = CONTAINER_OF(base, struct sim_cursor, cursor)->tree;
    const struct tree_entry *entry;
    if (move == CURSOR_SEEK)
        entry = sim_tree_find(tree, TREE_AT_OR_AFTER, key);
    else if (move == CURSOR_SEEK_BEFORE)
        entry = sim_tree_find(tree, key.len == 0 ? TREE_LAST : TREE_BEFORE, key);
    else
        entry = sim_tree_find(tree, move == CURSOR_NEXT ? TREE_AFTER : TREE_BEFORE, base->key);
    if (entry == NULL)
        return false;
    base->key = entry->key;
    base->value = entry->value;
    return true;
}

static int cursor_status(struct store_cursor *base, struct error *err)
{
    return 0;
}

const struct store_backend sim_store_backend = {
    .open = open_store,
    .close = close_store,
    .write = write_batch,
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
