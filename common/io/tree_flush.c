#include "common/io/tree_flush.h"

#define BATCH_BYTES (256 * KIB)
/* A seek reads a block of every table, and a lookup mostly none. */
#define KEYS_PER_SEEK_MIN 32

struct flush {
    struct store *disk;
    struct buf batch;

    /* For asking whether the disk has each of some rising keys. */
    struct store_cursor *cursor; /* unplaced, or at the first key from an earlier one on */
    bool is_placed;
    bool is_on_key;
    size_t keys_before_seek;
    struct arena arena;
};

static int write_batch(struct flush *flush, struct error *err)
{
    int result = flush->batch.len == 0 ? 0 : store_write(flush->disk, buf_slice(&flush->batch), err);
    flush->batch.len = 0;
    return result;
}

static int add_change(struct flush *flush, const struct tree_change *change, struct error *err)
{
    if (change->is_delete)
        store_batch_delete(&flush->batch, tree_change_key(change));
    else
        store_batch_put(&flush->batch, tree_change_key(change), tree_change_value(change));
    return flush->batch.len < BATCH_BYTES ? 0 : write_batch(flush, err);
}

/* Returns 1, 0 or -1. Mostly the disk has nothing near these keys, and one seek answers for many. */
static int disk_has(struct flush *flush, struct slice key, struct error *err)
{
    flush->keys_before_seek -= flush->keys_before_seek > 0;
    bool is_behind = !flush->is_placed || (flush->is_on_key && slice_compare(store_cursor_key(flush->cursor), key) < 0);
    if (is_behind && flush->keys_before_seek > 0) {
        struct slice value;
        arena_reset(&flush->arena);
        return store_get(flush->disk, NULL, key, &flush->arena, &value, err) < 0 ? -1 : value.data != NULL;
    }
    if (is_behind) {
        flush->is_placed = true;
        flush->keys_before_seek = KEYS_PER_SEEK_MIN;
        flush->is_on_key = store_cursor_seek(flush->cursor, key);
        if (store_cursor_status(flush->cursor, err) < 0)
            return -1;
    }
    return flush->is_on_key && slice_equal(store_cursor_key(flush->cursor), key);
}

/* These come first, since a seek would step over each key that the flush has written ahead of it. */
static int add_undoing_deletes(struct flush *flush, const struct change_tree *tree, struct error *err)
{
    flush->cursor = store_cursor_new(flush->disk, NULL, false);
    struct change_walk walk = {tree->root};
    int result = 0;
    for (change_walk_seek(&walk, SLICE_NONE); walk.at != NULL && result == 0; change_walk_next(&walk)) {
        if (walk.at->undoes_put && (result = disk_has(flush, tree_change_key(walk.at), err)) > 0)
            result = add_change(flush, walk.at, err);
    }
    store_cursor_free(flush->cursor);
    return result;
}

/* From the last key down: LevelDB's skip list then finds each place at its head, with few comparisons. */
static int add_other_changes(struct flush *flush, const struct change_tree *tree, struct error *err)
{
    struct change_walk walk = {tree->root};
    for (change_walk_seek_before(&walk, SLICE_NONE); walk.at != NULL; change_walk_prev(&walk)) {
        if (!walk.at->undoes_put && add_change(flush, walk.at, err) < 0)
            return -1;
    }
    return 0;
}

int tree_flush(const struct change_tree *tree, struct store *disk, struct error *err)
{
    struct flush flush = {disk};
    bool has_failed = (tree->has_undone_puts && add_undoing_deletes(&flush, tree, err) < 0) ||
                      add_other_changes(&flush, tree, err) < 0 || write_batch(&flush, err) < 0;
    buf_fini(&flush.batch);
    arena_fini(&flush.arena);
    return has_failed ? -1 : 0;
}
