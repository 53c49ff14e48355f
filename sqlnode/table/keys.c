#include "sqlnode/table/keys.h"

#include <xxhash.h>

#include "common/base/mem.h"
#include "common/codec/key.h"

/* Rows up to this wide are coded without the heap. */
#define STACK_COLUMNS 64

bool table_has_integer_handle(const struct table *table)
{
    return table->handle->part_count == 1 && type_is_integer(&table->columns[table->handle->parts[0].column].type);
}

static struct key_part key_part_of(const struct table *table, const struct index_part *part)
{
    return (struct key_part){.type = &table->columns[part->column].type, .prefix_length = part->prefix_chars};
}

static void put_unsharded_prefix(const struct index *index, uint64_t partition_id, struct buf *key)
{
    if (index->is_clustered)
        key_put_row_prefix(key, (int64_t)partition_id);
    else
        key_put_index_prefix(key, (int64_t)partition_id, index->id);
}

void index_put_prefix(const struct index *index, uint64_t partition_id, unsigned shard, struct buf *key)
{
    put_unsharded_prefix(index, partition_id, key);
    if (index->shard_bits > 0)
        buf_put_be(key, shard, SHARD_BYTES);
}

static size_t prefix_bytes(const struct index *index)
{
    if (index->is_clustered)
        return KEY_ROW_PREFIX_BYTES;
    return KEY_INDEX_PREFIX_BYTES + (index->shard_bits > 0 ? SHARD_BYTES : 0);
}

void index_put_part(const struct table *table, const struct index *index, size_t part, struct value value,
                    struct buf *key)
{
    if (!index->is_clustered || !table_has_integer_handle(table))
        key_put_datum(key, value, key_part_of(table, &index->parts[part]));
    else if (!value_is_null(value))
        key_put_integer_handle(key, value);
}

/* The shard is a hash of all that follows it, so equal values of a unique index always meet. */
static void fill_shard(const struct index *index, struct buf *key, size_t start)
{
    if (index->shard_bits == 0)
        return;
    size_t body = start + prefix_bytes(index);
    uint64_t hash = XXH64(key->data + body, key->len - body, 0);
    store_be(key->data + body - SHARD_BYTES, hash >> (64 - index->shard_bits), SHARD_BYTES);
}

void index_put_unique_key(const struct table *table, const struct index *index, uint64_t partition_id,
                          const struct value *values, struct buf *key)
{
    size_t start = key->len;
    index_put_prefix(index, partition_id, 0, key);
    for (size_t i = 0; i < index->part_count; i++)
        index_put_part(table, index, i, values[i], key);
    fill_shard(index, key, start);
}

struct key_range prefix_range(struct slice prefix, struct arena *arena)
{
    struct buf end = {0};
    buf_put(&end, prefix);
    key_advance_past_prefix(&end);
    struct key_range range = {arena_copy(arena, prefix), arena_copy(arena, buf_slice(&end))};
    buf_fini(&end);
    return range;
}

struct key_range index_range(const struct index *index, uint64_t partition_id, struct arena *arena)
{
    struct buf prefix = {0};
    put_unsharded_prefix(index, partition_id, &prefix);
    struct key_range range = prefix_range(buf_slice(&prefix), arena);
    buf_fini(&prefix);
    return range;
}

struct key_range partition_range(uint64_t partition_id, struct arena *arena)
{
    struct buf keys = {0};
    key_put_table_prefix(&keys, (int64_t)partition_id);
    key_put_table_prefix(&keys, (int64_t)partition_id + 1);
    struct slice both = arena_copy(arena, buf_slice(&keys));
    buf_fini(&keys);
    return (struct key_range){slice_of(both.data, KEY_TABLE_PREFIX_BYTES), slice_after(both, KEY_TABLE_PREFIX_BYTES)};
}

static struct slice leading_key(const struct table *table, const struct index *index, uint64_t partition_id,
                                unsigned shard, const struct value *values, size_t part_count, struct buf *key)
{
    key->len = 0;
    index_put_prefix(index, partition_id, shard, key);
    for (size_t i = 0; i < part_count; i++)
        index_put_part(table, index, i, values[i], key);
    return buf_slice(key);
}

struct key_ranges index_leading_ranges(const struct table *table, const struct index *index, const struct value *low,
                                       const struct value *high, size_t part_count, struct arena *arena)
{
    struct key_ranges ranges = {0};
    struct buf key = {0};
    for (size_t i = 0; i < table->partitioning.partition_count; i++) {
        uint64_t id = table->partitioning.partitions[i].id;
        for (unsigned shard = 0; shard < index_shard_count(index); shard++) {
            struct slice start = arena_copy(arena, leading_key(table, index, id, shard, low, part_count, &key));
            leading_key(table, index, id, shard, high, part_count, &key);
            key_advance_past_prefix(&key);
            VEC_PUSH(arena, &ranges, {start, arena_copy(arena, buf_slice(&key))});
        }
    }
    buf_fini(&key);
    key_ranges_normalize(&ranges);
    return ranges;
}

static int compare_starts(const void *a, const void *b)
{
    return slice_compare(((const struct key_range *)a)->start, ((const struct key_range *)b)->start);
}

void key_ranges_normalize(struct key_ranges *ranges)
{
    if (ranges->len < 2)
        return;
    qsort(ranges->items, ranges->len, sizeof(*ranges->items), compare_starts);
    struct key_range *last = ranges->items;
    for (size_t i = 1; i < ranges->len; i++) {
        struct key_range next = ranges->items[i];
        if (slice_compare(next.start, last->end) > 0)
            *++last = next;
        else if (slice_compare(next.end, last->end) > 0)
            last->end = next.end;
    }
    ranges->len = (size_t)(last - ranges->items) + 1;
}

bool index_covers(const struct table *table, const struct index *index, size_t column)
{
    return index->is_clustered || index_has_whole_column(index, column) ||
           index_has_whole_column(table->handle, column);
}

/* The covered columns of which the key holds only sort keys. `columns` has room for two indexes' parts. */
static size_t restored_columns(const struct table *table, const struct index *index, size_t *columns)
{
    size_t count = 0;
    for (size_t i = 0; i < index->part_count + table->handle->part_count; i++) {
        bool is_handle = i >= index->part_count;
        const struct index_part *part = is_handle ? &table->handle->parts[i - index->part_count] : &index->parts[i];
        if (part->prefix_chars == 0 && !key_part_is_decodable(key_part_of(table, part)) &&
            !(is_handle && index_has_whole_column(index, part->column)))
            columns[count++] = part->column;
    }
    return count;
}

/* ---- Encoding ---- */

static void put_parts(const struct table *table, const struct index *index, const struct value *row, struct buf *out)
{
    for (size_t i = 0; i < index->part_count; i++)
        index_put_part(table, index, i, row[index->parts[i].column], out);
}

static size_t column_kept_in_key(const struct table *table)
{
    return table_has_integer_handle(table) ? table->handle->parts[0].column : SIZE_MAX;
}

static void put_row_value(const struct table *table, const struct value *row, struct buf *out)
{
    uint32_t few_ids[STACK_COLUMNS];
    struct value few_values[STACK_COLUMNS];
    bool is_wide = table->column_count > STACK_COLUMNS;
    uint32_t *ids = is_wide ? MEM_ARRAY(uint32_t, table->column_count) : few_ids;
    struct value *values = is_wide ? MEM_ARRAY(struct value, table->column_count) : few_values;
    size_t in_key = column_kept_in_key(table);
    size_t count = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        if (i == in_key || table->columns[i].state == STATE_DELETE_ONLY)
            continue;
        ids[count] = table->columns[i].id;
        values[count++] = row[i];
    }
    row_encode(out, ids, values, count);
    if (is_wide) {
        free(ids);
        free(values);
    }
}

static void put_restored_values(const struct table *table, const struct index *index, const struct value *row,
                                struct buf *out)
{
    size_t columns[2 * INDEX_PARTS_MAX];
    uint32_t ids[2 * INDEX_PARTS_MAX];
    struct value values[2 * INDEX_PARTS_MAX];
    size_t count = restored_columns(table, index, columns);
    for (size_t i = 0; i < count; i++) {
        ids[i] = table->columns[columns[i]].id;
        values[i] = row[columns[i]];
    }
    if (count > 0)
        row_encode(out, ids, values, count);
}

bool index_encode(const struct table *table, const struct index *index, uint64_t partition_id, const struct value *row,
                  struct buf *key, struct buf *value)
{
    size_t start = key->len;
    index_put_prefix(index, partition_id, 0, key);
    put_parts(table, index, row, key);
    if (index->is_clustered) {
        put_row_value(table, row, value);
        return true;
    }

    bool is_unique = index->is_unique;
    for (size_t i = 0; i < index->part_count; i++)
        is_unique = is_unique && !value_is_null(row[index->parts[i].column]);
    size_t handle_start = key->len;
    put_parts(table, table->handle, row, key);
    buf_put_byte(value, ENTRY_FORMAT);
    buf_put_sized(value, is_unique ? slice_after(buf_slice(key), handle_start) : SLICE_NONE);
    if (is_unique)
        key->len = handle_start;
    fill_shard(index, key, start);
    put_restored_values(table, index, row, value);
    return is_unique;
}

/* ---- Decoding ---- */

static bool is_wanted(const bool *wanted, size_t column)
{
    return wanted == NULL || wanted[column];
}

static struct entry_parts lay_out_parts(const struct table *table, const struct index *index, const bool *wanted,
                                        struct arena *arena)
{
    struct entry_part *parts = arena_alloc(arena, index->part_count * sizeof(*parts));
    for (size_t i = 0; i < index->part_count; i++) {
        struct key_part part = key_part_of(table, &index->parts[i]);
        bool is_read = is_wanted(wanted, index->parts[i].column) && key_part_is_decodable(part);
        parts[i] = (struct entry_part){(uint32_t)index->parts[i].column, is_read ? part.type : NULL};
    }
    return (struct entry_parts){parts, index->part_count};
}

struct entry_layout index_layout(const struct table *table, const struct index *index, const bool *wanted,
                                 struct arena *arena)
{
    struct entry_layout layout = {(uint32_t)prefix_bytes(index), index->is_clustered, table_has_integer_handle(table)};
    if (!index->is_clustered)
        layout.key = lay_out_parts(table, index, wanted, arena);
    if (!index->is_clustered || layout.has_integer_handle)
        layout.handle = lay_out_parts(table, table->handle, wanted, arena);

    size_t restored[2 * INDEX_PARTS_MAX];
    size_t count = index->is_clustered ? table->column_count : restored_columns(table, index, restored);
    size_t in_key = column_kept_in_key(table);
    struct row_column *columns = arena_alloc(arena, count * sizeof(*columns));
    for (size_t i = 0; i < count; i++) {
        size_t position = index->is_clustered ? i : restored[i];
        const struct column *column = &table->columns[position];
        if (position != in_key && is_wanted(wanted, position))
            columns[layout.column_count++] = (struct row_column){column->id, (uint32_t)position, column->absent_value};
    }
    layout.columns = columns;
    return layout;
}

int table_decode_row(const struct table *table, struct slice key, struct slice value, const bool *wanted,
                     struct arena *arena, struct value *row, struct error *err)
{
    return index_decode(table, table->handle, key, value, wanted, arena, row, err);
}

int index_decode(const struct table *table, const struct index *index, struct slice key, struct slice value,
                 const bool *wanted, struct arena *arena, struct value *row, struct error *err)
{
    struct entry_layout layout = index_layout(table, index, wanted, arena);
    return entry_decode(&layout, key, value, arena, row, err);
}

int index_entry_row_key(const struct table *table, const struct index *index, struct slice key, struct slice value,
                        struct arena *arena, struct slice *row_key, struct error *err)
{
    struct slice handle;
    if (entry_find_handle(prefix_bytes(index), index->part_count, key, value, &handle, err) < 0)
        return -1;
    struct buf bytes = {0};
    key_put_row_prefix(&bytes, key_parse(key).table_id);
    buf_put(&bytes, handle);
    *row_key = arena_copy(arena, buf_slice(&bytes));
    buf_fini(&bytes);
    return 0;
}
