/* A sorted map of byte strings whose versions share structure, so that a snapshot costs nothing.
 * A version is a counted reference to its root, and NULL is the empty map. */
#pragma once

#include "common/base/slice.h"

struct tree;

/* Versions in which a key has not changed have the same entry for it. */
struct tree_entry {
    struct slice key;
    struct slice value;
};

struct tree *sim_tree_share(struct tree *tree);
void sim_tree_release(struct tree *tree);

/* These change only the version in `*tree`. */
const struct tree_entry *sim_tree_put(struct tree **tree, struct slice key, struct slice value);
/* Copies nothing: the key and value lie within `holder`, an entry of any tree, which they keep alive. */
void sim_tree_put_within(struct tree **tree, struct slice key, struct slice value, const struct tree_entry *holder);
void sim_tree_remove(struct tree **tree, struct slice key);

enum tree_search { TREE_AT, TREE_AT_OR_AFTER, TREE_AFTER, TREE_BEFORE, TREE_LAST };

/* NULL if there is none. It lives until this version changes or is released. */
const struct tree_entry *sim_tree_find(const struct tree *tree, enum tree_search search, struct slice key);
/* Of keys and values. */
uint64_t sim_tree_bytes(const struct tree *tree);
