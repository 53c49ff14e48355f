/* A persistent ordered map from byte strings to shared objects. Changing a tree copies only the path to the key, so
 * any number of versions share the rest, also between threads. NULL is the empty tree. */
#pragma once

#include "common/base/slice.h"

/* Embed it, with one reference for its maker. */
struct shared {
    _Atomic size_t references;
    void (*destroy)(struct shared *object);
};

void shared_retain(struct shared *object);
void shared_release(struct shared *object);

struct tree;

struct tree *tree_retain(struct tree *tree);
void tree_release(struct tree *tree);

/* These two trade the reference in `*tree` for one to the changed tree. The key is copied and the object retained. */
void tree_put(struct tree **tree, struct slice key, struct shared *object);
void tree_remove(struct tree **tree, struct slice key);

/* NULL if absent. */
struct shared *tree_get(const struct tree *tree, struct slice key);
/* Visits, in order, the objects whose keys start with `prefix`. */
void tree_walk(const struct tree *tree, struct slice prefix, void (*visit)(void *owner, struct shared *object),
               void *owner);
