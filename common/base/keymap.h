/* An intrusive map from byte strings to objects, in key order. A zeroed map is empty. It allocates nothing. */
#pragma once

#include "common/base/rng.h"
#include "common/base/slice.h"

struct keymap_node {
    struct slice key; /* borrowed; set it before inserting, and leave it alone while in the map */
    struct keymap_node *parent;
    struct keymap_node *children[2];
    uint64_t priority;
};

struct keymap {
    struct keymap_node *root;
    size_t len;
    struct rng priorities;
    /* The last node inserted, if it is still there, and its successor. Rising keys land between them with no search. */
    struct keymap_node *latest;
    struct keymap_node *after_latest;
};

/* The object around a node, or NULL for a NULL node. */
#define KEYMAP_ITEM(node, type, member) ((type *)keymap_item_at((node), offsetof(type, member)))

static inline void *keymap_item_at(struct keymap_node *node, size_t offset)
{
    return node == NULL ? NULL : (char *)node - offset;
}

/* Returns NULL once inserted. If the key is taken, returns the node that has it and changes nothing. */
struct keymap_node *keymap_insert(struct keymap *map, struct keymap_node *node);
/* Other nodes stay valid, so a walk may remove as it goes. */
void keymap_remove(struct keymap *map, struct keymap_node *node);

/* Each returns NULL where there is no such node. */
struct keymap_node *keymap_get(const struct keymap *map, struct slice key);
struct keymap_node *keymap_at_or_after(const struct keymap *map, struct slice key);
struct keymap_node *keymap_at_or_before(const struct keymap *map, struct slice key);
struct keymap_node *keymap_first(const struct keymap *map);
struct keymap_node *keymap_last(const struct keymap *map);
struct keymap_node *keymap_next(const struct keymap_node *node);
struct keymap_node *keymap_prev(const struct keymap_node *node);
