#include "sqlnode/exec/patch.h"

#include <stdlib.h>

#include "common/codec/key.h"
#include "sqlnode/table/keys.h"

struct added_entry {
    struct entry entry;
    struct slice row_key;
};

struct patch {
    struct cursor *cursor;
    struct slices row_keys; /* sorted */
    size_t prefix_len;      /* of the index's keys */
    VEC(struct added_entry) entries;
    size_t position;
    struct entry ahead; /* the cursor's next entry, if its key has data */
    bool has_cursor_ended;
};

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct patch *patch = context;
    const struct added_entry *a = left, *b = right;
    int order =
        slice_compare(slice_after(a->entry.key, patch->prefix_len), slice_after(b->entry.key, patch->prefix_len));
    order = order != 0 ? order : slice_compare(a->row_key, b->row_key);
    return patch->cursor->is_reversed ? -order : order;
}

static int compare_with_range(const void *key, const void *element)
{
    const struct interval *range = element;
    struct slice parts = *(const struct slice *)key;
    return slice_compare(parts, range->low) < 0 ? -1 : !key_before_end(parts, range->high);
}

static int add_entries(struct patch *patch, struct error *err)
{
    const struct cursor *cursor = patch->cursor;
    const struct table *table = cursor->source->table;
    struct range_set *set = cursor->ranges;
    struct slice *rows = ARENA_ARRAY(&set->arena, struct slice, patch->row_keys.len);
    struct value *row = ARENA_ARRAY(&set->arena, struct value, table->column_count);
    struct buf value = {0};
    int status = cursor_fetch(cursor, patch->row_keys.items, patch->row_keys.len, &set->arena, rows, err);
    for (size_t i = 0; status == 0 && i < patch->row_keys.len; i++) {
        struct slice row_key = patch->row_keys.items[i];
        if (rows[i].data == NULL ||
            (status = table_decode_row(table, row_key, rows[i], NULL, &set->arena, row, err)) < 0)
            continue;
        set->key.len = value.len = 0;
        index_encode(table, cursor->access->index, (uint64_t)key_parse(row_key).table_id, row, &set->key, &value);
        struct slice parts = slice_after(buf_slice(&set->key), patch->prefix_len);
        if (bsearch(&parts, set->ranges.items, set->ranges.len, sizeof(struct interval), compare_with_range) != NULL)
            VEC_PUSH(&set->arena, &patch->entries,
                     (struct added_entry){
                         {arena_copy(&set->arena, buf_slice(&set->key)), arena_copy(&set->arena, buf_slice(&value))},
                         row_key});
    }
    buf_fini(&value);
    if (patch->entries.len > 1)
        qsort_r(patch->entries.items, patch->entries.len, sizeof(struct added_entry), compare_entries, patch);
    return status;
}

static void sort_uniquely(struct slices *keys)
{
    qsort(keys->items, keys->len, sizeof(struct slice), compare_slices);
    size_t count = 0;
    for (size_t i = 0; i < keys->len; i++) {
        if (count == 0 || !slice_equal(keys->items[i], keys->items[count - 1]))
            keys->items[count++] = keys->items[i];
    }
    keys->len = count;
}

/* Adds the rows that the snapshot has under those of a unique index's keys that the transaction has overwritten. */
static int add_displaced_rows(const struct cursor *cursor, uint64_t partition_id, struct slices *row_keys,
                              struct error *err)
{
    struct txn *txn = cursor->run->context->txn;
    const struct index *index = cursor->access->index;
    struct arena *arena = &cursor->ranges->arena;
    struct txn_keys keys = txn_overtaken_keys(txn, index_range(index, partition_id, arena), arena);
    if (keys.len == 0)
        return 0;
    struct slice *values = ARENA_ARRAY(arena, struct slice, keys.len);
    if (txn_get_beneath(txn, keys.items, keys.len, arena, values, err) < 0)
        return -1;
    for (size_t i = 0; i < keys.len; i++) {
        struct slice row_key;
        if (values[i].data == NULL)
            continue;
        if (index_entry_row_key(cursor->source->table, index, keys.items[i], values[i], arena, &row_key, err) < 0)
            return -1;
        VEC_PUSH(arena, row_keys, row_key);
    }
    return 0;
}

int patch_new(struct cursor *cursor, struct patch **patch, struct error *err)
{
    const struct txn *txn = cursor->run->context->txn;
    const struct table *table = cursor->source->table;
    struct range_set *set = cursor->ranges;
    *patch = NULL;
    if (cursor->access->index->is_clustered || cursor->source->view != TXN_SNAPSHOT || txn == NULL ||
        !txn_has_writes(txn) || set->ranges.len == 0)
        return 0;
    struct slices row_keys = {0};
    for (size_t i = 0; i < table->partitioning.partition_count; i++) {
        if (!cursor_needs_partition(cursor, i))
            continue;
        uint64_t partition_id = table->partitioning.partitions[i].id;
        struct key_range rows = index_range(table->handle, partition_id, &set->arena);
        struct txn_keys overtaken = txn_overtaken_keys(txn, rows, &set->arena);
        for (size_t j = 0; j < overtaken.len; j++)
            VEC_PUSH(&set->arena, &row_keys, overtaken.items[j]);
        if (cursor->access->index->is_unique && add_displaced_rows(cursor, partition_id, &row_keys, err) < 0)
            return -1;
    }
    if (row_keys.len == 0)
        return 0;
    sort_uniquely(&row_keys);
    set->key.len = 0;
    index_put_prefix(cursor->access->index, 0, 0, &set->key);
    *patch = ARENA_NEW(&set->arena, struct patch);
    **patch = (struct patch){cursor, row_keys, set->key.len};
    return add_entries(*patch, err);
}

static int read_ahead(struct patch *patch, struct arena *scratch, struct error *err)
{
    const struct cursor *cursor = patch->cursor;
    while (patch->ahead.key.data == NULL && !patch->has_cursor_ended) {
        struct entry entry;
        struct slice row_key;
        int status = cursor_next(patch->cursor, &entry, err);
        patch->has_cursor_ended = status == 0;
        if (status <= 0)
            return status;
        arena_reset(scratch);
        if (index_entry_row_key(cursor->source->table, cursor->access->index, entry.key, entry.value, scratch, &row_key,
                                err) < 0)
            return -1;
        if (bsearch(&row_key, patch->row_keys.items, patch->row_keys.len, sizeof(row_key), compare_slices) == NULL)
            patch->ahead = entry;
    }
    return 0;
}

int patch_next(struct patch *patch, struct arena *scratch, struct entry *entry, struct error *err)
{
    if (read_ahead(patch, scratch, err) < 0)
        return -1;
    const struct cursor *cursor = patch->cursor;
    bool has_added = patch->position < patch->entries.len;
    struct added_entry ahead = {patch->ahead};
    arena_reset(scratch);
    if (has_added && !patch->has_cursor_ended &&
        index_entry_row_key(cursor->source->table, cursor->access->index, ahead.entry.key, ahead.entry.value, scratch,
                            &ahead.row_key, err) < 0)
        return -1;
    if (has_added &&
        (patch->has_cursor_ended || compare_entries(&patch->entries.items[patch->position], &ahead, patch) < 0)) {
        *entry = patch->entries.items[patch->position++].entry;
        return 1;
    }
    *entry = patch->ahead;
    patch->ahead.key = SLICE_NONE;
    return !patch->has_cursor_ended;
}
