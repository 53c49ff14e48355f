/* A hash table from byte strings to objects. A zeroed map is empty.
 * Keys are borrowed, so keep each inside its object. The order of iteration depends only on the keys and the
 * order of calls, never on addresses, so simulated runs replay. */
#pragma once

#include "common/base/slice.h"

struct hashmap {
    struct hashmap_slot *slots;
    size_t capacity;
    size_t len;
};

/* The key for an integer or a padding-free struct. */
#define HASH_KEY(lvalue) slice_of(&(lvalue), sizeof(lvalue))

/* Frees the table, not the objects. */
void hashmap_fini(struct hashmap *map);
/* NULL if absent. */
void *hashmap_get(const struct hashmap *map, struct slice key);
/* `object` is not NULL. Returns the object that it replaces, or NULL. */
void *hashmap_put(struct hashmap *map, struct slice key, void *object);
/* Returns the object, or NULL if absent. */
void *hashmap_remove(struct hashmap *map, struct slice key);
/* The next object or NULL; start with `*position` at 0. The map must not change in between. */
void *hashmap_next(const struct hashmap *map, size_t *position);
