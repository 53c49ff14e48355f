/* A treap: a search tree by key and a heap by random priority, which keeps it balanced on average. */
#include "common/base/keymap.h"

#include "common/base/bytes.h"

enum side { LEFT, RIGHT };

/* As slice_compare(). Keys are short and share a prefix, so a call to memcmp() would be most of a search. */
static inline int compare(struct slice a, struct slice b)
{
    const size_t word = sizeof(uint64_t);
    size_t common = MIN(a.len, b.len);
    if (common < word || common > 8 * word)
        return slice_compare(a, b);
    for (size_t at = 0;; at = MIN(at + word, common - word)) {
        uint64_t left = load_be(a.data + at, word), right = load_be(b.data + at, word);
        if (left != right)
            return left < right ? -1 : 1;
        if (at == common - word)
            return (a.len > b.len) - (a.len < b.len);
    }
}

static struct keymap_node **link_to(struct keymap *map, const struct keymap_node *node)
{
    struct keymap_node *parent = node->parent;
    return parent == NULL ? &map->root : &parent->children[parent->children[RIGHT] == node];
}

static void rotate_up(struct keymap *map, struct keymap_node *node)
{
    struct keymap_node *parent = node->parent;
    enum side side = parent->children[RIGHT] == node;
    struct keymap_node *inner = node->children[!side];

    *link_to(map, parent) = node;
    node->parent = parent->parent;
    node->children[!side] = parent;
    parent->parent = node;
    parent->children[side] = inner;
    if (inner != NULL)
        inner->parent = parent;
}

static bool follows_latest(const struct keymap *map, struct slice key)
{
    return map->latest != NULL && compare(key, map->latest->key) > 0 &&
           (map->after_latest == NULL || compare(key, map->after_latest->key) < 0);
}

struct keymap_node *keymap_insert(struct keymap *map, struct keymap_node *node)
{
    struct keymap_node *parent = NULL, *successor = NULL;
    struct keymap_node **link = &map->root;
    if (follows_latest(map, node->key)) {
        successor = map->after_latest;
        parent = map->latest->children[RIGHT] == NULL ? map->latest : successor;
        link = &parent->children[parent == map->latest ? RIGHT : LEFT];
    }
    while (*link != NULL) {
        parent = *link;
        int order = compare(node->key, parent->key);
        if (order == 0)
            return parent;
        successor = order < 0 ? parent : successor;
        link = &parent->children[order > 0];
    }
    map->latest = node;
    map->after_latest = successor;
    *node = (struct keymap_node){.key = node->key, .parent = parent, .priority = rng_next(&map->priorities)};
    *link = node;
    while (node->parent != NULL && node->priority > node->parent->priority)
        rotate_up(map, node);
    map->len++;
    return NULL;
}

void keymap_remove(struct keymap *map, struct keymap_node *node)
{
    if (node == map->latest)
        map->latest = NULL;
    else if (node == map->after_latest)
        map->after_latest = keymap_next(node);
    while (node->children[LEFT] != NULL && node->children[RIGHT] != NULL)
        rotate_up(map, node->children[node->children[RIGHT]->priority > node->children[LEFT]->priority]);
    struct keymap_node *child = node->children[node->children[LEFT] == NULL];
    *link_to(map, node) = child;
    if (child != NULL)
        child->parent = node->parent;
    map->len--;
}

/* The node with `key`, or else the nearest one on the given side of it. */
static struct keymap_node *nearest(const struct keymap *map, struct slice key, enum side side)
{
    struct keymap_node *best = NULL;
    for (struct keymap_node *node = map->root; node != NULL;) {
        int order = compare(node->key, key);
        if (order == 0)
            return node;
        if ((order > 0) == (side == RIGHT))
            best = node;
        node = node->children[order < 0];
    }
    return best;
}

struct keymap_node *keymap_get(const struct keymap *map, struct slice key)
{
    struct keymap_node *node = follows_latest(map, key) ? NULL : map->root;
    for (int order; node != NULL && (order = compare(key, node->key)) != 0;)
        node = node->children[order > 0];
    return node;
}

struct keymap_node *keymap_at_or_after(const struct keymap *map, struct slice key)
{
    return nearest(map, key, RIGHT);
}

struct keymap_node *keymap_at_or_before(const struct keymap *map, struct slice key)
{
    return nearest(map, key, LEFT);
}

static struct keymap_node *outermost(struct keymap_node *node, enum side side)
{
    while (node != NULL && node->children[side] != NULL)
        node = node->children[side];
    return node;
}

struct keymap_node *keymap_first(const struct keymap *map)
{
    return outermost(map->root, LEFT);
}

struct keymap_node *keymap_last(const struct keymap *map)
{
    return outermost(map->root, RIGHT);
}

static struct keymap_node *neighbour(const struct keymap_node *node, enum side side)
{
    if (node->children[side] != NULL)
        return outermost(node->children[side], !side);
    while (node->parent != NULL && node->parent->children[side] == node)
        node = node->parent;
    return node->parent;
}

struct keymap_node *keymap_next(const struct keymap_node *node)
{
    return neighbour(node, RIGHT);
}

struct keymap_node *keymap_prev(const struct keymap_node *node)
{
    return neighbour(node, LEFT);
}
