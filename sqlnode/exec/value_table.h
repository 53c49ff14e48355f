/* Rows in memory: a hash table keyed by tuples of values, and a batch that is read ahead and replayed. */
#pragma once

#include "sqlnode/exec/operator.h"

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

/* These leave the entries alone, so they suit a zeroed table. */
void value_table_for_exprs(struct value_table *table, struct run *run, const struct exprs *keys, size_t payload_bytes);
void value_table_for_slots(struct value_table *table, struct run *run, const struct slots *keys, size_t payload_bytes);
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

/* ---- Lists of rows, as payloads ---- */

struct stored_row {
    struct stored_row *next;
    bool is_marked; /* for its holder */
    struct value values[];
};

struct row_list {
    struct stored_row *first;
    struct stored_row *last;
};

/* Appends a row with room for `count` values. */
struct stored_row *row_list_extend(struct row_list *list, size_t count, struct arena *arena);
/* Appends a copy of the slots. */
void row_list_add(struct row_list *list, const struct run *run, const struct slots *slots, struct arena *arena);

/* ---- Batches ---- */

#define BATCH_ROWS_MAX 1024

struct row_batch {
    struct op *input;
    const struct slots *slots;
    struct arena arena;
    struct row_list rows;
    size_t count;
    size_t limit;
    struct value *input_values; /* see O1 */
    bool is_last;
};

/* The input is open. Batches start at `wanted` rows, and double. */
void row_batch_start(struct row_batch *batch, struct op *input, const struct slots *slots, uint64_t wanted);
/* Returns 1 with some rows, 0 at the end of the input, or -1. */
MUST_CHECK int row_batch_fill(struct row_batch *batch, struct error *err);
