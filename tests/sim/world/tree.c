/* A treap. A node that several versions share is copied before it changes; one that is not changes in place. */
#include "tests/sim/world/tree.h"

#include "common/base/mem.h"

struct shared_entry {
    struct tree_entry entry;
    size_t references;
    uint64_t priority;
    uint8_t bytes[];
};

struct tree {
    size_t references;
    uint64_t bytes; /* with its descendants */
    struct shared_entry *shared;
    struct tree *children[2];
};

static void entry_release(struct shared_entry *shared)
{
    if (--shared->references == 0)
        free(shared);
}

struct tree *sim_tree_share(struct tree *tree)
{
    if (tree != NULL)
        tree->references++;
    return tree;
}

void sim_tree_release(struct tree *tree)
{
    if (tree == NULL || --tree->references > 0)
        return;
    sim_tree_release(tree->children[0]);
    sim_tree_release(tree->children[1]);
    entry_release(tree->shared);
    free(tree);
}

uint64_t sim_tree_bytes(const struct tree *tree)
{
    return tree == NULL ? 0 : tree->bytes;
}

static struct tree *recount(struct tree *tree)
{
    const struct tree_entry *entry = &tree->shared->entry;
    tree->bytes =
        entry->key.len + entry->value.len + sim_tree_bytes(tree->children[0]) + sim_tree_bytes(tree->children[1]);
    return tree;
}

/* Each function from here to erase() takes over the references that it is given, and returns one. */
static struct tree *node_new(struct shared_entry *shared, struct tree *left, struct tree *right)
{
    struct tree *tree = mem_alloc(sizeof(*tree));
    *tree = (struct tree){.references = 1, .shared = shared, .children = {left, right}};
    return recount(tree);
}

static struct tree *unshare(struct tree *tree)
{
    if (tree->references == 1)
        return tree;
    tree->references--;
    tree->shared->references++;
    return node_new(tree->shared, sim_tree_share(tree->children[0]), sim_tree_share(tree->children[1]));
}

static struct tree *insert(struct tree *tree, struct shared_entry *shared)
{
    if (tree == NULL)
        return node_new(shared, NULL, NULL);
    tree = unshare(tree);
    int order = slice_compare(shared->entry.key, tree->shared->entry.key);
    if (order == 0) {
        entry_release(tree->shared);
        tree->shared = shared;
        return recount(tree);
    }
    bool side = order > 0;
    struct tree *child = tree->children[side] = insert(tree->children[side], shared);
    if (child->shared->priority <= tree->shared->priority)
        return recount(tree);
    tree->children[side] = child->children[!side];
    child->children[!side] = recount(tree);
    return recount(child);
}

static struct tree *join(struct tree *left, struct tree *right)
{
    if (left == NULL || right == NULL)
        return left != NULL ? left : right;
    if (left->shared->priority > right->shared->priority) {
        left = unshare(left);
        left->children[1] = join(left->children[1], right);
        return recount(left);
    }
    right = unshare(right);
    right->children[0] = join(left, right->children[0]);
    return recount(right);
}

static struct tree *erase(struct tree *tree, struct slice key)
{
    if (tree == NULL)
        return NULL;
    int order = slice_compare(key, tree->shared->entry.key);
    if (order == 0) {
        struct tree *left = sim_tree_share(tree->children[0]);
        struct tree *right = sim_tree_share(tree->children[1]);
        sim_tree_release(tree);
        return join(left, right);
    }
    tree = unshare(tree);
    tree->children[order > 0] = erase(tree->children[order > 0], key);
    return recount(tree);
}

void sim_tree_put(struct tree **tree, struct slice key, struct slice value)
{
    struct shared_entry *shared = mem_alloc(sizeof(*shared) + key.len + value.len);
    if (key.len > 0)
        memcpy(shared->bytes, key.data, key.len);
    if (value.len > 0)
        memcpy(shared->bytes + key.len, value.data, value.len);
    shared->entry = (struct tree_entry){slice_of(shared->bytes, key.len), slice_of(shared->bytes + key.len, value.len)};
    shared->references = 1;
    shared->priority = slice_hash(key);
    *tree = insert(*tree, shared);
}

void sim_tree_remove(struct tree **tree, struct slice key)
{
    *tree = erase(*tree, key);
}

const struct tree_entry *sim_tree_find(const struct tree *tree, enum tree_search search, struct slice key)
{
    const struct tree_entry *best = NULL;
    while (tree != NULL) {
        const struct tree_entry *entry = &tree->shared->entry;
        int order = search == TREE_LAST ? 1 : slice_compare(key, entry->key);
        if (order == 0 && (search == TREE_AT || search == TREE_AT_OR_AFTER))
            return entry;
        bool goes_right = order > 0 || (order == 0 && search == TREE_AFTER);
        if (search != TREE_AT && goes_right == (search == TREE_BEFORE || search == TREE_LAST))
            best = entry;
        tree = tree->children[goes_right];
    }
    return best;
}

uint64_t sim_tree_bytes_before(const struct tree *tree, struct slice key)
{
    uint64_t bytes = 0;
    while (tree != NULL) {
        bool goes_right = slice_compare(key, tree->shared->entry.key) > 0;
        if (goes_right)
            bytes += tree->bytes - sim_tree_bytes(tree->children[1]);
        tree = tree->children[goes_right];
    }
    return bytes;
}
