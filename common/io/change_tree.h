/* The newest change of each key, in key order: a B+tree that only grows, with snapshots that cost nothing to take.
 * Calls on one tree must not overlap, but any thread may walk a snapshot at any time. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buf.h"

#define CHANGE_TREE_DEPTH_MAX 12
#define CHANGE_TREE_PUTS_MAX 16

struct tree_change {
    uint32_t key_len;
    uint32_t value_len;
    bool is_delete;
    bool undoes_put; /* a delete of a key that was put in this tree */
    uint8_t bytes[];
};

static inline struct slice tree_change_key(const struct tree_change *change)
{
    return slice_of(change->bytes, change->key_len);
}

/* Has a NULL `data` for a delete. */
static inline struct slice tree_change_value(const struct tree_change *change)
{
    return change->is_delete ? SLICE_NONE : slice_of(change->bytes + change->key_len, change->value_len);
}

struct tree_node;

/* A zeroed tree is empty. */
struct change_tree {
    struct tree_node *root;
    size_t inner_levels;
    size_t bytes; /* of memory */
    size_t snapshot_count;
    bool has_undone_puts;

    /* The rest is private. */
    uint64_t generation; /* a snapshot may have any node of an earlier one */
    struct arena separators;
    struct buf retired; /* pointers to what only snapshots still reach */
    size_t retired_bytes;
};

/* It must have no snapshots. */
void change_tree_fini(struct change_tree *tree);
/* These put up to CHANGE_TREE_PUTS_MAX changes in the order given; a NULL `data` of a value is a delete. The first is
 * faster for keys that lie far apart, and the second for one or two runs of neighbours. */
void change_tree_put_scattered(struct change_tree *tree, const struct slice *keys, const struct slice *values,
                               size_t count);
void change_tree_put_runs(struct change_tree *tree, const struct slice *keys, const struct slice *values, size_t count);

/* Returns a root under which nothing changes until the matching release. */
const struct tree_node *change_tree_snapshot(struct change_tree *tree);
void change_tree_release(struct change_tree *tree);

/* NULL if the key has no change. */
const struct tree_change *change_tree_find(const struct tree_node *root, struct slice key);

/* Set `root`; the rest starts zeroed. */
struct change_walk {
    const struct tree_node *root;
    const struct tree_change *at; /* NULL once it has left either end */
    size_t depth;
    struct {
        const struct tree_node *node;
        size_t index;
    } path[CHANGE_TREE_DEPTH_MAX];
};

/* They move as a store's cursor does. */
void change_walk_seek(struct change_walk *walk, struct slice key);
void change_walk_seek_before(struct change_walk *walk, struct slice key);
void change_walk_next(struct change_walk *walk);
void change_walk_prev(struct change_walk *walk);
