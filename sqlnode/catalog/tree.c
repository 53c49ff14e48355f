/* A treap whose priorities are the hashes of its keys, so its depth is logarithmic whatever the order of changes. */
#include "sqlnode/catalog/tree.h"

#include <stdatomic.h>

#include "common/base/mem.h"

struct tree {
    struct shared shared;
    struct tree *children[2];
    struct shared *object;
    uint64_t priority;
    size_t key_len;
    uint8_t key[];
};

void shared_retain(struct shared *object)
{
    atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
}

void shared_release(struct shared *object)
{
    if (atomic_fetch_sub_explicit(&object->references, 1, memory_order_acq_rel) == 1)
        object->destroy(object);
}

struct tree *tree_retain(struct tree *tree)
{
    if (tree != NULL)
        shared_retain(&tree->shared);
    return tree;
}

void tree_release(struct tree *tree)
{
    if (tree != NULL)
        shared_release(&tree->shared);
}

static struct slice node_key(const struct tree *node)
{
    return slice_of(node->key, node->key_len);
}

static void node_destroy(struct shared *shared)
{
    struct tree *node = CONTAINER_OF(shared, struct tree, shared);
    tree_release(node->children[0]);
    tree_release(node->children[1]);
    shared_release(node->object);
    free(node);
}

static struct tree *node_new(struct slice key, struct shared *object)
{
    struct tree *node = mem_alloc(sizeof(*node) + key.len);
    *node =
        (struct tree){.shared = {1, node_destroy}, .object = object, .priority = slice_hash(key), .key_len = key.len};
    memcpy(node->key, key.data, key.len);
    shared_retain(object);
    return node;
}

/* Makes `*link` a node that no other tree holds, so that it may be changed. */
static struct tree *unshare(struct tree **link)
{
    struct tree *node = *link;
    if (atomic_load_explicit(&node->shared.references, memory_order_acquire) == 1)
        return node;
    struct tree *copy = node_new(node_key(node), node->object);
    copy->children[0] = tree_retain(node->children[0]);
    copy->children[1] = tree_retain(node->children[1]);
    tree_release(node);
    return *link = copy;
}

/* Lifts a child of the unshared node at `link` above it. Returns the link at which that node then hangs. */
static struct tree **rotate(struct tree **link, int side)
{
    struct tree *node = *link;
    struct tree *child = unshare(&node->children[side]);
    node->children[side] = child->children[!side];
    child->children[!side] = node;
    *link = child;
    return &child->children[!side];
}

void tree_put(struct tree **tree, struct slice key, struct shared *object)
{
    if (*tree == NULL) {
        *tree = node_new(key, object);
        return;
    }
    struct tree *node = unshare(tree);
    int order = slice_compare(key, node_key(node));
    if (order == 0) {
        shared_retain(object);
        shared_release(node->object);
        node->object = object;
        return;
    }
    int side = order > 0;
    tree_put(&node->children[side], key, object);
    if (node->children[side]->priority > node->priority)
        rotate(tree, side);
}

void tree_remove(struct tree **tree, struct slice key)
{
    while (*tree != NULL) {
        struct tree *node = unshare(tree);
        int order = slice_compare(key, node_key(node));
        if (order != 0) {
            tree = &node->children[order > 0];
        } else if (node->children[0] != NULL && node->children[1] != NULL) {
            tree = rotate(tree, node->children[1]->priority > node->children[0]->priority);
        } else {
            *tree = tree_retain(node->children[node->children[0] == NULL]);
            tree_release(node);
            return;
        }
    }
}

struct shared *tree_get(const struct tree *tree, struct slice key)
{
    while (tree != NULL) {
        int order = slice_compare(key, node_key(tree));
        if (order == 0)
            return tree->object;
        tree = tree->children[order > 0];
    }
    return NULL;
}

void tree_walk(const struct tree *tree, struct slice prefix, void (*visit)(void *owner, struct shared *object),
               void *owner)
{
    while (tree != NULL) {
        if (!slice_has_prefix(node_key(tree), prefix)) {
            tree = tree->children[slice_compare(prefix, node_key(tree)) > 0];
            continue;
        }
        tree_walk(tree->children[0], prefix, visit, owner);
        visit(owner, tree->object);
        tree = tree->children[1];
    }
}
