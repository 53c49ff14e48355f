/* A search is bound by cache misses. So a node skips the prefix that its bounds have in common, and holds the next
 * eight bytes of each key itself. Only a tie has to read the key.
 *
 * A write copies the nodes on its path that a snapshot may have, and changes all others in place. */
#include "common/io/change_tree.h"

#include "common/base/assert.h"
#include "common/base/bytes.h"
#include "common/base/mem.h"

#define NODE_KEYS_MAX 32
#define ALLOCATOR_SLACK_BYTES 16
#define PREFETCH_DISTANCE 4
#define CACHE_LINE_BYTES 64

struct tree_node {
    uint16_t count;
    bool is_leaf;
    uint32_t prefix_len;
    uint64_t generation;
    uint64_t heads[NODE_KEYS_MAX];
    struct tree_change *keys[NODE_KEYS_MAX]; /* an inner node's key i is the least that child i + 1 may have */
    struct tree_node *children[];
};

/* The keys that a node may have. NULL is no bound. */
struct bounds {
    const struct tree_change *low;
    const struct tree_change *high;
};

static size_t node_bytes(bool is_leaf)
{
    return sizeof(struct tree_node) + (is_leaf ? 0 : (NODE_KEYS_MAX + 1) * sizeof(struct tree_node *));
}

static size_t change_bytes(const struct tree_change *change)
{
    return sizeof(*change) + change->key_len + change->value_len + ALLOCATOR_SLACK_BYTES;
}

static uint64_t head_of(struct slice key, size_t prefix_len)
{
    size_t len = key.len - prefix_len;
    if (LIKELY(len >= 8))
        return load_be(key.data + prefix_len, 8);
    return len == 0 ? 0 : load_be(key.data + prefix_len, len) << (64 - 8 * len);
}

/* The number of the node's keys below `key`. */
static size_t search(const struct tree_node *node, struct slice key, bool *is_found)
{
    uint64_t head = head_of(key, node->prefix_len);
    size_t low = 0;
    for (size_t i = 0; i < node->count; i++)
        low += node->heads[i] < head;
    size_t high = low;
    while (high < node->count && node->heads[high] == head)
        high++;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = slice_compare(tree_change_key(node->keys[middle]), key);
        if (order == 0) {
            *is_found = true;
            return middle;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *is_found = false;
    return low;
}

static size_t child_index(const struct tree_node *node, struct slice key)
{
    bool is_found;
    size_t index = search(node, key, &is_found);
    return index + is_found;
}

const struct tree_change *change_tree_find(const struct tree_node *root, struct slice key)
{
    const struct tree_node *node = root;
    if (node == NULL)
        return NULL;
    while (!node->is_leaf)
        node = node->children[child_index(node, key)];
    bool is_found;
    size_t index = search(node, key, &is_found);
    return is_found ? node->keys[index] : NULL;
}

/* ---- Memory ---- */

static struct tree_node *node_new(struct change_tree *tree, bool is_leaf)
{
    struct tree_node *node = mem_alloc(node_bytes(is_leaf));
    node->count = 0;
    node->is_leaf = is_leaf;
    node->prefix_len = 0;
    node->generation = tree->generation;
    tree->bytes += node_bytes(is_leaf);
    return node;
}

static void retire(struct change_tree *tree, void *memory, size_t bytes)
{
    if (tree->snapshot_count == 0) {
        tree->bytes -= bytes;
        free(memory);
        return;
    }
    buf_put(&tree->retired, slice_of(&memory, sizeof(memory)));
    tree->retired_bytes += bytes;
}

const struct tree_node *change_tree_snapshot(struct change_tree *tree)
{
    tree->snapshot_count++;
    tree->generation++;
    return tree->root;
}

void change_tree_release(struct change_tree *tree)
{
    ASSERT(tree->snapshot_count > 0);
    if (--tree->snapshot_count > 0)
        return;
    void **retired = (void **)tree->retired.data;
    for (size_t i = 0; i < tree->retired.len / sizeof(*retired); i++)
        free(retired[i]);
    buf_fini(&tree->retired);
    tree->bytes -= tree->retired_bytes;
    tree->retired_bytes = 0;
}

static void node_free(struct tree_node *node)
{
    for (size_t i = 0; node->is_leaf && i < node->count; i++)
        free(node->keys[i]);
    for (size_t i = 0; !node->is_leaf && i <= node->count; i++)
        node_free(node->children[i]);
    free(node);
}

void change_tree_fini(struct change_tree *tree)
{
    ASSERT(tree->snapshot_count == 0);
    if (tree->root != NULL)
        node_free(tree->root);
    arena_fini(&tree->separators);
    *tree = (struct change_tree){0};
}

/* ---- Writing ---- */

static bool is_own(const struct change_tree *tree, const struct tree_node *node)
{
    return tree->snapshot_count == 0 || node->generation == tree->generation;
}

static struct tree_node *make_own(struct change_tree *tree, struct tree_node **place)
{
    struct tree_node *shared = *place;
    if (LIKELY(is_own(tree, shared)))
        return shared;
    struct tree_node *copy = node_new(tree, shared->is_leaf);
    memcpy(copy, shared, node_bytes(shared->is_leaf));
    copy->generation = tree->generation;
    retire(tree, shared, node_bytes(shared->is_leaf));
    return *place = copy;
}

static void insert_key(struct tree_node *node, size_t index, struct tree_change *change)
{
    size_t after = node->count++ - index;
    memmove(&node->heads[index + 1], &node->heads[index], after * sizeof(node->heads[0]));
    memmove(&node->keys[index + 1], &node->keys[index], after * sizeof(struct tree_change *));
    node->heads[index] = head_of(tree_change_key(change), node->prefix_len);
    node->keys[index] = change;
}

static void fit_to_bounds(struct tree_node *node, struct bounds bounds)
{
    uint32_t len = node->prefix_len;
    if (bounds.low == NULL || bounds.high == NULL)
        return;
    while (len < MIN(bounds.low->key_len, bounds.high->key_len) && bounds.low->bytes[len] == bounds.high->bytes[len])
        len++;
    if (len == node->prefix_len)
        return;
    node->prefix_len = len;
    for (size_t i = 0; i < node->count; i++)
        node->heads[i] = head_of(tree_change_key(node->keys[i]), len);
}

static struct bounds child_bounds(const struct tree_node *node, size_t index, struct bounds bounds)
{
    return (struct bounds){index > 0 ? node->keys[index - 1] : bounds.low,
                           index < node->count ? node->keys[index] : bounds.high};
}

/* A copy, since a leaf's change is freed when the next one replaces it. */
static struct tree_change *separator_for(struct change_tree *tree, const struct tree_change *change)
{
    struct tree_change *separator = arena_alloc(&tree->separators, sizeof(*separator) + change->key_len);
    *separator = (struct tree_change){.key_len = change->key_len};
    memcpy(separator->bytes, change->bytes, change->key_len);
    tree->bytes += change_bytes(separator);
    return separator;
}

/* The parent has room, and no snapshot has it or the child. */
static void split_child(struct change_tree *tree, struct tree_node *parent, size_t index, struct bounds bounds)
{
    struct tree_node *left = parent->children[index];
    struct tree_node *right = node_new(tree, left->is_leaf);
    size_t middle = NODE_KEYS_MAX / 2;
    size_t first_moved = left->is_leaf ? middle : middle + 1;
    right->count = (uint16_t)(NODE_KEYS_MAX - first_moved);
    right->prefix_len = left->prefix_len;
    memcpy(right->heads, &left->heads[first_moved], right->count * sizeof(right->heads[0]));
    memcpy(right->keys, &left->keys[first_moved], right->count * sizeof(struct tree_change *));
    if (!left->is_leaf)
        memcpy(right->children, &left->children[first_moved], (right->count + 1) * sizeof(struct tree_node *));
    left->count = (uint16_t)middle;

    memmove(&parent->children[index + 2], &parent->children[index + 1],
            (parent->count - index) * sizeof(struct tree_node *));
    parent->children[index + 1] = right;
    insert_key(parent, index, left->is_leaf ? separator_for(tree, left->keys[middle]) : left->keys[middle]);
    fit_to_bounds(left, child_bounds(parent, index, bounds));
    fit_to_bounds(right, child_bounds(parent, index + 1, bounds));
}

struct found_leaf {
    struct tree_node *leaf;
    struct bounds bounds;
};

/* Splits full nodes on the way down, so the leaf has room. Of the leaves, it changes only the key's own. */
static struct found_leaf own_leaf_for(struct change_tree *tree, struct slice key)
{
    if (tree->root == NULL)
        tree->root = node_new(tree, true);
    struct tree_node *node = make_own(tree, &tree->root);
    if (node->count == NODE_KEYS_MAX) {
        tree->root = node_new(tree, false);
        tree->root->children[0] = node;
        node = tree->root;
        tree->inner_levels++;
    }
    struct bounds bounds = {0};
    while (!node->is_leaf) {
        size_t index = child_index(node, key);
        if (make_own(tree, &node->children[index])->count == NODE_KEYS_MAX) {
            split_child(tree, node, index, bounds);
            index = child_index(node, key);
        }
        bounds = child_bounds(node, index, bounds);
        node = node->children[index];
    }
    return (struct found_leaf){node, bounds};
}

static bool takes_put(const struct change_tree *tree, const struct tree_node *leaf)
{
    return leaf != NULL && leaf->count < NODE_KEYS_MAX && is_own(tree, leaf);
}

static void put_in_leaf(struct change_tree *tree, struct tree_node *leaf, struct slice key, struct slice value)
{
    struct tree_change *change = mem_alloc(sizeof(*change) + key.len + value.len);
    *change = (struct tree_change){(uint32_t)key.len, (uint32_t)value.len, .is_delete = value.data == NULL};
    if (key.len > 0)
        memcpy(change->bytes, key.data, key.len);
    if (value.len > 0)
        memcpy(change->bytes + key.len, value.data, value.len);
    tree->bytes += change_bytes(change);

    bool is_found;
    size_t index = search(leaf, key, &is_found);
    if (!is_found) {
        insert_key(leaf, index, change);
        return;
    }
    struct tree_change *replaced = leaf->keys[index];
    change->undoes_put = change->is_delete && (!replaced->is_delete || replaced->undoes_put);
    tree->has_undone_puts |= change->undoes_put;
    leaf->keys[index] = change;
    retire(tree, replaced, change_bytes(replaced));
}

/* Level by level, so that the keys wait for memory together. */
static void find_leaves(const struct change_tree *tree, const struct slice *keys, size_t count,
                        struct tree_node **nodes)
{
    for (size_t i = 0; i < count; i++)
        nodes[i] = tree->root;
    for (size_t level = 0; level < tree->inner_levels; level++) {
        size_t child_bytes = node_bytes(level + 1 == tree->inner_levels);
        for (size_t i = 0; i < count; i++) {
            nodes[i] = nodes[i]->children[child_index(nodes[i], keys[i])];
            for (size_t offset = 0; offset < child_bytes; offset += CACHE_LINE_BYTES)
                __builtin_prefetch((const char *)nodes[i] + offset);
        }
    }
}

void change_tree_put_scattered(struct change_tree *tree, const struct slice *keys, const struct slice *values,
                               size_t count)
{
    ASSERT(count <= CHANGE_TREE_PUTS_MAX);
    struct tree_node *leaves[CHANGE_TREE_PUTS_MAX];
    find_leaves(tree, keys, count, leaves);
    for (size_t i = 0; i < count; i++) {
        if (!takes_put(tree, leaves[i])) {
            for (size_t later = i + 1; later < count; later++)
                leaves[later] = leaves[later] == leaves[i] ? NULL : leaves[later];
            leaves[i] = own_leaf_for(tree, keys[i]).leaf;
        }
        put_in_leaf(tree, leaves[i], keys[i], values[i]);
    }
}

static bool belongs_in(const struct found_leaf *found, struct slice key)
{
    struct bounds bounds = found->bounds;
    return found->leaf != NULL && (bounds.high == NULL || slice_compare(key, tree_change_key(bounds.high)) < 0) &&
           (bounds.low == NULL || slice_compare(key, tree_change_key(bounds.low)) >= 0);
}

/* The two leaves that it remembers are never the same, so a split of one leaves the other right. */
void change_tree_put_runs(struct change_tree *tree, const struct slice *keys, const struct slice *values, size_t count)
{
    struct found_leaf recent[2] = {0};
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_known = belongs_in(&recent[at], keys[i]) || belongs_in(&recent[at ^= 1], keys[i]);
        if (!is_known || !takes_put(tree, recent[at].leaf))
            recent[at] = own_leaf_for(tree, keys[i]);
        put_in_leaf(tree, recent[at].leaf, keys[i], values[i]);
    }
}

/* ---- Walking ---- */

static size_t last_index(const struct tree_node *node)
{
    return node->count - (size_t)node->is_leaf;
}

static void push(struct change_walk *walk, const struct tree_node *node, size_t index)
{
    ASSERT(walk->depth < CHANGE_TREE_DEPTH_MAX);
    walk->path[walk->depth].node = node;
    walk->path[walk->depth++].index = index;
}

/* Goes down from the end of the path to the first or the last change under it. */
static void descend(struct change_walk *walk, bool to_last)
{
    const struct tree_node *node = walk->path[walk->depth - 1].node;
    size_t index = walk->path[walk->depth - 1].index;
    while (!node->is_leaf) {
        node = node->children[index];
        index = to_last ? last_index(node) : 0;
        push(walk, node, index);
    }
    walk->at = node->keys[index];
    size_t ahead = to_last ? index - PREFETCH_DISTANCE : index + PREFETCH_DISTANCE;
    if (ahead < node->count)
        __builtin_prefetch(node->keys[ahead]);
}

void change_walk_next(struct change_walk *walk)
{
    while (walk->depth > 0 && walk->path[walk->depth - 1].index >= last_index(walk->path[walk->depth - 1].node))
        walk->depth--;
    walk->at = NULL;
    if (walk->depth == 0)
        return;
    walk->path[walk->depth - 1].index++;
    descend(walk, false);
}

void change_walk_prev(struct change_walk *walk)
{
    while (walk->depth > 0 && walk->path[walk->depth - 1].index == 0)
        walk->depth--;
    walk->at = NULL;
    if (walk->depth == 0)
        return;
    walk->path[walk->depth - 1].index--;
    descend(walk, true);
}

/* Leaves the path where `key` belongs, which may be just past a leaf's last change. */
static void locate(struct change_walk *walk, struct slice key)
{
    walk->depth = 0;
    walk->at = NULL;
    const struct tree_node *node = walk->root;
    if (node == NULL)
        return;
    while (!node->is_leaf) {
        size_t index = child_index(node, key);
        push(walk, node, index);
        node = node->children[index];
    }
    bool is_found;
    size_t index = search(node, key, &is_found);
    push(walk, node, index);
    walk->at = index < node->count ? node->keys[index] : NULL;
}

void change_walk_seek(struct change_walk *walk, struct slice key)
{
    locate(walk, key);
    if (walk->at == NULL)
        change_walk_next(walk);
}

void change_walk_seek_before(struct change_walk *walk, struct slice key)
{
    if (key.len > 0 || walk->root == NULL) {
        locate(walk, key);
        change_walk_prev(walk);
        return;
    }
    walk->depth = 0;
    push(walk, walk->root, last_index(walk->root));
    descend(walk, true);
}
