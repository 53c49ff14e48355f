/* A hash table keyed by tuples of values. */
#pragma once

#include "common/types/value.h"

struct value_entry {
    struct value_entry *next; /* in the order of adding */
    uint64_t hash;
    struct value keys[]; /* and after them the payload */
};

/* NULL equals NULL here. */
struct value_table {
    size_t key_count;
    const struct collation **collations; /* NULL: keys are equal only if they are identical */
    size_t payload_bytes;
    struct arena arena; /* also for what payloads point at */
    struct value_entry **buckets;
    size_t bucket_count;
    size_t count;
    struct value_entry *first;
    struct value_entry *last;
};

/* Leaves it empty and fit for use. */
void value_table_fini(struct value_table *table);

static inline size_t value_table_bytes(const struct value_table *table)
{
    return table->arena.reserved_bytes + table->bucket_count * sizeof(*table->buckets);
}

static inline void *value_entry_payload(const struct value_table *table, struct value_entry *entry)
{
    return &entry->keys[table->key_count];
}

uint64_t value_table_hash(const struct value_table *table, const struct value *keys);
/* The payload, or NULL. */
void *value_table_find(const struct value_table *table, const struct value *keys, uint64_t hash);
/* Copies keys that are not in the table yet. The payload is zeroed. */
void *value_table_add(struct value_table *table, const struct value *keys, uint64_t hash);
/* One or the other. `is_new` may be NULL. */
void *value_table_put(struct value_table *table, const struct value *keys, bool *is_new);
