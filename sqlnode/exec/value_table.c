#include "sqlnode/exec/value_table.h"

#include "common/base/mem.h"

#define BUCKETS_MIN 32
#define BATCH_BYTES_MAX (4 * MIB)

void value_table_for_exprs(struct value_table *table, struct run *run, const struct exprs *keys, size_t payload_bytes)
{
    table->key_count = keys->len;
    table->payload_bytes = payload_bytes;
    table->collations = RUN_ARRAY(run, const struct collation *, keys->len);
    for (size_t i = 0; i < keys->len; i++)
        table->collations[i] = keys->items[i]->type.collation;
}

void value_table_for_slots(struct value_table *table, struct run *run, const struct slots *keys, size_t payload_bytes)
{
    table->key_count = keys->len;
    table->payload_bytes = payload_bytes;
    table->collations = RUN_ARRAY(run, const struct collation *, keys->len);
    for (size_t i = 0; i < keys->len; i++)
        table->collations[i] = run->plan->slots.items[keys->items[i]].type.collation;
}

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

struct stored_row *row_list_extend(struct row_list *list, size_t count, struct arena *arena)
{
    struct stored_row *row = arena_alloc(arena, sizeof(*row) + count * sizeof(struct value));
    *row = (struct stored_row){0};
    *(list->last != NULL ? &list->last->next : &list->first) = row;
    list->last = row;
    return row;
}

void row_list_add(struct row_list *list, const struct run *run, const struct slots *slots, struct arena *arena)
{
    struct stored_row *row = row_list_extend(list, slots->len, arena);
    slots_read(run, slots, row->values);
    values_keep(row->values, slots->len, arena);
}

void row_batch_start(struct row_batch *batch, struct op *input, const struct slots *slots, uint64_t wanted)
{
    *batch = (struct row_batch){input, slots, batch->arena, .limit = MAX(MIN(wanted, BATCH_ROWS_MAX), 1)};
}

int row_batch_fill(struct row_batch *batch, struct error *err)
{
    struct run *run = batch->input->run;
    if (batch->is_last)
        return 0;
    if (batch->input_values != NULL) {
        slots_write(run, batch->slots, batch->input_values);
        batch->limit = MIN(batch->limit * 2, BATCH_ROWS_MAX);
    }
    arena_reset(&batch->arena);
    batch->rows = (struct row_list){0};
    for (batch->count = 0; batch->count < batch->limit && batch->arena.reserved_bytes < BATCH_BYTES_MAX;
         batch->count++) {
        int status = operator_next(batch->input, err);
        if (status <= 0) {
            batch->is_last = true;
            return status < 0 ? -1 : batch->count > 0;
        }
        row_list_add(&batch->rows, run, batch->slots, &batch->arena);
    }
    batch->input_values = ARENA_ARRAY(&batch->arena, struct value, batch->slots->len);
    slots_read(run, batch->slots, batch->input_values);
    return 1;
}
