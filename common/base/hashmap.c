/* Linear probing. Removal shifts later slots back, so there are no tombstones. */
#include "common/base/hashmap.h"

#include "common/base/assert.h"
#include "common/base/mem.h"

#define CAPACITY_MIN ((size_t)8)

struct hashmap_slot {
    uint64_t hash;
    struct slice key;
    void *object; /* NULL in a free slot */
};

/* The slot that has `key`, or the free one where it belongs. */
static struct hashmap_slot *find_slot(const struct hashmap *map, struct slice key, uint64_t hash)
{
    size_t mask = map->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        struct hashmap_slot *slot = &map->slots[i];
        if (slot->object == NULL || (slot->hash == hash && slice_equal(slot->key, key)))
            return slot;
    }
}

static void resize(struct hashmap *map, size_t capacity)
{
    struct hashmap old = *map;
    map->slots = MEM_ARRAY(struct hashmap_slot, capacity);
    map->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].object != NULL)
            *find_slot(map, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    }
    free(old.slots);
}

void hashmap_fini(struct hashmap *map)
{
    free(map->slots);
    *map = (struct hashmap){0};
}

void *hashmap_get(const struct hashmap *map, struct slice key)
{
    return map->len == 0 ? NULL : find_slot(map, key, slice_hash(key))->object;
}

void *hashmap_put(struct hashmap *map, struct slice key, void *object)
{
    ASSERT(object != NULL);
    if (map->len >= map->capacity / 4 * 3)
        resize(map, MAX(map->capacity * 2, CAPACITY_MIN));
    uint64_t hash = slice_hash(key);
    struct hashmap_slot *slot = find_slot(map, key, hash);
    void *replaced = slot->object;
    *slot = (struct hashmap_slot){hash, key, object};
    map->len += replaced == NULL;
    return replaced;
}

void *hashmap_remove(struct hashmap *map, struct slice key)
{
    if (map->len == 0)
        return NULL;
    struct hashmap_slot *slot = find_slot(map, key, slice_hash(key));
    void *removed = slot->object;
    if (removed == NULL)
        return NULL;

    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].object != NULL; i = (i + 1) & mask) {
        size_t probes_from_home = (i - map->slots[i].hash) & mask;
        if (probes_from_home >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].object = NULL;
    map->len--;
    return removed;
}

void *hashmap_next(const struct hashmap *map, size_t *position)
{
    while (*position < map->capacity) {
        void *object = map->slots[(*position)++].object;
        if (object != NULL)
            return object;
    }
    return NULL;
}
