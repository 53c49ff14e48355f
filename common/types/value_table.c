#include "common/types/value_table.h"

#include "common/base/mem.h"

#define BUCKETS_MIN 32

void value_table_fini(struct value_table *table)
{
    arena_fini(&table->arena);
    free(table->buckets);
    *table = (struct value_table){table->key_count, table->collations, table->payload_bytes};
}

uint64_t value_table_hash(const struct value_table *table, const struct value *keys)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < table->key_count; i++) {
        hash = (hash ^ value_hash(keys[i], table->collations != NULL ? table->collations[i] : COLLATION_BINARY)) *
               UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

static bool keys_equal(const struct value_table *table, const struct value *a, const struct value *b)
{
    for (size_t i = 0; i < table->key_count; i++) {
        if (table->collations != NULL ? value_compare(a[i], b[i], table->collations[i]) != 0
                                      : !value_identical(a[i], b[i]))
            return false;
    }
    return true;
}

void *value_table_find(const struct value_table *table, const struct value *keys, uint64_t hash)
{
    size_t mask = table->bucket_count - 1;
    for (size_t i = hash & mask; table->count > 0 && table->buckets[i] != NULL; i = (i + 1) & mask) {
        struct value_entry *entry = table->buckets[i];
        if (entry->hash == hash && keys_equal(table, entry->keys, keys))
            return value_entry_payload(table, entry);
    }
    return NULL;
}

static void place(struct value_table *table, struct value_entry *entry)
{
    size_t mask = table->bucket_count - 1, i = entry->hash & mask;
    while (table->buckets[i] != NULL)
        i = (i + 1) & mask;
    table->buckets[i] = entry;
}

void *value_table_add(struct value_table *table, const struct value *keys, uint64_t hash)
{
    if (table->count * 2 >= table->bucket_count) {
        free(table->buckets);
        table->bucket_count = MAX(table->bucket_count * 4, BUCKETS_MIN);
        table->buckets = MEM_ARRAY(struct value_entry *, table->bucket_count);
        for (struct value_entry *entry = table->first; entry != NULL; entry = entry->next)
            place(table, entry);
    }
    struct value_entry *entry =
        arena_zalloc(&table->arena, 1, sizeof(*entry) + table->key_count * sizeof(*keys) + table->payload_bytes);
    entry->hash = hash;
    for (size_t i = 0; i < table->key_count; i++)
        entry->keys[i] = keys[i];
    values_keep(entry->keys, table->key_count, &table->arena);
    *(table->last != NULL ? &table->last->next : &table->first) = entry;
    table->last = entry;
    table->count++;
    place(table, entry);
    return value_entry_payload(table, entry);
}

void *value_table_put(struct value_table *table, const struct value *keys, bool *is_new)
{
    uint64_t hash = value_table_hash(table, keys);
    void *payload = value_table_find(table, keys, hash);
    if (is_new != NULL)
        *is_new = payload == NULL;
    return payload != NULL ? payload : value_table_add(table, keys, hash);
}
