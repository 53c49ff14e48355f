/* A treap. A node that several versions share is copied before it changes; one that is not changes in place. */
#include "tests/sim/world/tree.h"

#include <endian.h>

#include "common/base/mem.h"

/* The start of a key is kept in its node as two numbers, so that most comparisons touch no other memory. */
struct prefix {
    uint64_t words[2];
};

struct search_key {
    struct prefix prefix;
    struct slice whole;
};

struct shared_entry {
    struct tree_entry entry;
    size_t references;
    struct shared_entry *holder; /* of its bytes; NULL if they follow */
    uint8_t bytes[];
};

struct tree {
    struct prefix prefix;
    uint32_t references;
    uint32_t priority;
    uint64_t own_bytes;
    uint64_t bytes; /* with its descendants */
    struct shared_entry *shared;
    struct tree *children[2];
};

static void entry_release(struct shared_entry *shared)
{
    if (--shared->references > 0)
        return;
    if (shared->holder != NULL)
        entry_release(shared->holder);
    free(shared);
}

static struct search_key search_key_of(struct slice key)
{
    uint64_t words[2] = {0};
    if (key.len > 0)
        memcpy(words, key.data, MIN(key.len, sizeof(words)));
    return (struct search_key){{{be64toh(words[0]), be64toh(words[1])}}, key};
}

static inline int compare(const struct search_key *key, const struct tree *tree)
{
    for (size_t i = 0; i < ARRAY_LEN(tree->prefix.words); i++) {
        if (key->prefix.words[i] != tree->prefix.words[i])
            return key->prefix.words[i] < tree->prefix.words[i] ? -1 : 1;
    }
    /* A cursor looks for the very bytes that it stands on, and some keys are long. */
    struct slice own = tree->shared->entry.key;
    return key->whole.data == own.data && key->whole.len == own.len ? 0 : slice_compare(key->whole, own);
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
    tree->bytes = tree->own_bytes + sim_tree_bytes(tree->children[0]) + sim_tree_bytes(tree->children[1]);
    return tree;
}

/* Each function from here to erase() takes over the references that it is given, and returns one. */
static struct tree *unshare(struct tree *tree)
{
    if (tree->references == 1)
        return tree;
    tree->references--;
    struct tree *copy = mem_alloc(sizeof(*copy));
    *copy = *tree;
    copy->references = 1;
    copy->shared->references++;
    sim_tree_share(copy->children[0]);
    sim_tree_share(copy->children[1]);
    return copy;
}

static struct tree *insert(struct tree *tree, const struct search_key *key, struct tree *leaf)
{
    if (tree == NULL)
        return leaf;
    int order = compare(key, tree);
    if (order == 0) {
        leaf->children[0] = sim_tree_share(tree->children[0]);
        leaf->children[1] = sim_tree_share(tree->children[1]);
        sim_tree_release(tree);
        return recount(leaf);
    }
    tree = unshare(tree);
    bool side = order > 0;
    tree->bytes -= sim_tree_bytes(tree->children[side]);
    struct tree *child = tree->children[side] = insert(tree->children[side], key, leaf);
    tree->bytes += child->bytes;
    if (child->priority <= tree->priority)
        return tree;
    tree->children[side] = child->children[!side];
    child->children[!side] = recount(tree);
    return recount(child);
}

static struct tree *join(struct tree *left, struct tree *right)
{
    if (left == NULL || right == NULL)
        return left != NULL ? left : right;
    if (left->priority > right->priority) {
        left = unshare(left);
        left->children[1] = join(left->children[1], right);
        return recount(left);
    }
    right = unshare(right);
    right->children[0] = join(left, right->children[0]);
    return recount(right);
}

static struct tree *erase(struct tree *tree, const struct search_key *key)
{
    if (tree == NULL)
        return NULL;
    int order = compare(key, tree);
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

/* From the ends of the key alone, since some keys are long. */
static uint32_t priority_of(struct slice key)
{
    size_t len = MIN(key.len, 64);
    return (uint32_t)(slice_hash(slice_of(key.data, len)) + 3 * slice_hash(slice_after(key, key.len - len)));
}

static void put_entry(struct tree **tree, struct shared_entry *shared)
{
    struct search_key key = search_key_of(shared->entry.key);
    uint64_t bytes = key.whole.len + shared->entry.value.len;
    struct tree *leaf = mem_alloc(sizeof(*leaf));
    *leaf = (struct tree){key.prefix, 1, priority_of(key.whole), bytes, bytes, shared};
    *tree = insert(*tree, &key, leaf);
}

const struct tree_entry *sim_tree_put(struct tree **tree, struct slice key, struct slice value)
{
    struct shared_entry *shared = mem_alloc(sizeof(*shared) + key.len + value.len);
    *shared =
        (struct shared_entry){{slice_of(shared->bytes, key.len), slice_of(shared->bytes + key.len, value.len)}, 1};
    if (key.len > 0)
        memcpy(shared->bytes, key.data, key.len);
    if (value.len > 0)
        memcpy(shared->bytes + key.len, value.data, value.len);
    put_entry(tree, shared);
    return &shared->entry;
}

void sim_tree_put_within(struct tree **tree, struct slice key, struct slice value, const struct tree_entry *holder)
{
    struct shared_entry *shared = mem_alloc(sizeof(*shared));
    *shared = (struct shared_entry){{key, value}, 1, CONTAINER_OF(holder, struct shared_entry, entry)};
    shared->holder->references++;
    put_entry(tree, shared);
}

void sim_tree_remove(struct tree **tree, struct slice key)
{
    struct search_key sought = search_key_of(key);
    *tree = erase(*tree, &sought);
}

const struct tree_entry *sim_tree_find(const struct tree *tree, enum tree_search search, struct slice key)
{
    struct search_key sought = search_key_of(key);
    const struct tree_entry *best = NULL;
    while (tree != NULL) {
        const struct tree_entry *entry = &tree->shared->entry;
        int order = search == TREE_LAST ? 1 : compare(&sought, tree);
        if (order == 0 && (search == TREE_AT || search == TREE_AT_OR_AFTER))
            return entry;
        bool goes_right = order > 0 || (order == 0 && search == TREE_AFTER);
        if (search != TREE_AT && goes_right == (search == TREE_BEFORE || search == TREE_LAST))
            best = entry;
        tree = tree->children[goes_right];
    }
    return best;
}
