#include "sqlnode/exec/cursor.h"

#include <stdlib.h>

#include "common/codec/key.h"
#include "sqlnode/exec/value_table.h"
#include "sqlnode/table/keys.h"
#include "sqlnode/table/partition.h"

/* One scan takes as many runs of keys as keep it to this many ranges. */
#define SCAN_RANGES_MAX 4096

bool cursor_needs_partition(const struct cursor *cursor, size_t partition)
{
    const bool *selected = cursor->source->selected_partitions, *unpruned = cursor->ranges->partitions;
    return (selected == NULL || selected[partition]) && (unpruned == NULL || unpruned[partition]);
}

/* ---- Fetching ---- */

int cursor_fetch(const struct cursor *cursor, const struct slice *keys, size_t count, struct arena *arena,
                 struct slice *values, struct error *err)
{
    struct context *context = cursor->run->context;
    if (context->txn == NULL && cursor->access->is_single_point && count == 1) {
        context->outcome.has_read_key = keys[0].len <= TXN_KEY_BYTES_MAX;
        return kv_get_latest(context->services->kv, schema_version(context->schema), keys[0], arena, values, err);
    }
    struct txn *txn;
    if (run_txn(cursor->run, &txn, err) < 0)
        return -1;
    if (!cursor->locks)
        return txn_get(txn, cursor->source->view, keys, count, arena, values, err);
    struct txn_locked *locked = arena_alloc(arena, count * sizeof(*locked));
    if (txn_make_room(txn, err) < 0 || (cursor->source->is_shared ? txn_share : txn_lock)(
                                           txn, keys, count, cursor->source->wait, arena, locked, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        values[i] = locked[i].is_skipped ? SLICE_NONE : locked[i].value;
    return 0;
}

/* A unique key has all the partitioning columns, unless it is the row id. */
static bool tells_partition(const struct table *table, const struct index *index)
{
    return table->partitioning.method == PARTITION_NONE || index->name != NULL;
}

static int locate_point(struct cursor *cursor, const struct value *point, const struct partition **partition,
                        struct error *err)
{
    const struct table *table = cursor->source->table;
    const struct index *index = cursor->access->index;
    *partition = table->partitioning.partitions;
    if (table->partitioning.method == PARTITION_NONE)
        return 0;
    struct value *row = &cursor->run->slots[cursor->source->first_slot];
    for (size_t i = 0; i < index->part_count; i++)
        row[index->parts[i].column] = point[i];
    cursor->run->eval->arena = &cursor->ranges->arena;
    return partition_locate(cursor->run->context, cursor->source->bound, row, partition, err);
}

static int list_keys(struct cursor *cursor, struct error *err)
{
    const struct table *table = cursor->source->table;
    struct range_set *set = cursor->ranges;
    for (size_t i = 0; i < set->ranges.len; i++) {
        const struct value *point = set->ranges.items[cursor->is_reversed ? set->ranges.len - 1 - i : i].point;
        const struct partition *partition;
        if (locate_point(cursor, point, &partition, err) < 0)
            return -1;
        if (partition == NULL || !cursor_needs_partition(cursor, (size_t)(partition - table->partitioning.partitions)))
            continue;
        set->key.len = 0;
        index_put_unique_key(table, cursor->access->index, partition->id, point, &set->key);
        VEC_PUSH(&set->arena, &cursor->keys, arena_copy(&set->arena, buf_slice(&set->key)));
    }
    return 0;
}

static int next_fetched(struct cursor *cursor, struct entry *entry, struct error *err)
{
    while (cursor->position < cursor->keys.len) {
        if (cursor->position == cursor->batch_end) {
            size_t count =
                MIN(cursor->keys.len - cursor->position, MIN(MAX(cursor->wanted, cursor->position), BATCH_ROWS_MAX));
            /* The usual single batch needs no arena of its own. */
            struct arena *arena = count == cursor->keys.len ? &cursor->ranges->arena : &cursor->batch;
            arena_reset(&cursor->batch);
            cursor->values = arena_alloc(arena, count * sizeof(*cursor->values));
            cursor->batch_start = cursor->position;
            cursor->batch_end = cursor->position + count;
            if (cursor_fetch(cursor, &cursor->keys.items[cursor->position], count, arena, cursor->values, err) < 0)
                return -1;
        }
        *entry = (struct entry){cursor->keys.items[cursor->position],
                                cursor->values[cursor->position - cursor->batch_start]};
        cursor->position++;
        if (entry->value.data != NULL) {
            cursor->run->context->usage.examined_rows++;
            return 1;
        }
    }
    return 0;
}

/* ---- Scanning ---- */

int compare_slices(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static void list_runs(struct cursor *cursor)
{
    const struct partitioning *partitioning = &cursor->source->table->partitioning;
    struct range_set *set = cursor->ranges;
    for (size_t i = 0; i < partitioning->partition_count; i++) {
        for (unsigned shard = 0; cursor_needs_partition(cursor, i) && shard < index_shard_count(cursor->access->index);
             shard++) {
            set->key.len = 0;
            index_put_prefix(cursor->access->index, partitioning->partitions[i].id, shard, &set->key);
            VEC_PUSH(&set->arena, &cursor->keys, arena_copy(&set->arena, buf_slice(&set->key)));
        }
    }
    if (cursor->keys.len > 1)
        qsort(cursor->keys.items, cursor->keys.len, sizeof(struct slice), compare_slices);
}

static struct slice bound_in_run(struct range_set *set, struct slice prefix, struct slice bound, bool is_end,
                                 struct arena *arena)
{
    set->key.len = 0;
    buf_put(&set->key, prefix);
    buf_put(&set->key, bound);
    if (is_end && bound.len == 0)
        key_advance_past_prefix(&set->key);
    return arena_copy(arena, buf_slice(&set->key));
}

/* Of the next `run_count` runs. */
static int start_scan(struct cursor *cursor, size_t run_count, struct arena *arena, struct txn_scan **scan,
                      struct error *err)
{
    struct range_set *set = cursor->ranges;
    struct txn *txn;
    if (run_txn(cursor->run, &txn, err) < 0)
        return -1;
    struct key_range *ranges = arena_alloc(arena, run_count * set->ranges.len * sizeof(*ranges));
    size_t count = 0;
    for (size_t end = cursor->position + run_count; cursor->position < end; cursor->position++) {
        struct slice prefix = cursor->keys.items[cursor->position];
        for (size_t i = 0; i < set->ranges.len; i++)
            ranges[count++] = (struct key_range){bound_in_run(set, prefix, set->ranges.items[i].low, false, arena),
                                                 bound_in_run(set, prefix, set->ranges.items[i].high, true, arena)};
    }
    *scan = txn_scan_new(txn, &(struct txn_scan_options){.view = cursor->source->view,
                                                         .ranges = ranges,
                                                         .range_count = count,
                                                         .reverse = cursor->is_reversed,
                                                         .fragment = cursor->fragment,
                                                         .cuts = cursor->access->cuts.items,
                                                         .cut_count = cursor->access->cuts.len,
                                                         .rows_hint = cursor->wanted == ALL_ROWS ? 0 : cursor->wanted});
    return 0;
}

static int next_scanned(struct cursor *cursor, struct entry *entry, struct error *err)
{
    struct txn_scan **scan = &cursor->scans[0];
    for (;;) {
        if (*scan != NULL) {
            int status = txn_scan_next(*scan, &entry->key, &entry->value, err);
            if (status != 0)
                return status;
            txn_scan_free(*scan);
            *scan = NULL;
        }
        if (cursor->position == cursor->keys.len)
            return 0;
        size_t run_count =
            MIN(cursor->keys.len - cursor->position, MAX(SCAN_RANGES_MAX / cursor->ranges->ranges.len, 1));
        arena_reset(&cursor->batch);
        if (start_scan(cursor, run_count, run_count == cursor->keys.len ? &cursor->ranges->arena : &cursor->batch, scan,
                       err) < 0)
            return -1;
    }
}

/* Returns 1 with the key by which the run's next entry is ordered, 0 at its end, or -1. */
static int advance_run(struct cursor *cursor, size_t run, struct slice *key, struct error *err)
{
    struct entry *head = &cursor->heads[run];
    int status = txn_scan_next(cursor->scans[run], &head->key, &head->value, err);
    if (status > 0)
        *key = slice_after(head->key, cursor->keys.items[run].len);
    return status;
}

static int start_merge(struct cursor *cursor, struct error *err)
{
    struct arena *arena = &cursor->ranges->arena;
    size_t count = cursor->keys.len;
    cursor->heads = ARENA_ARRAY(arena, struct entry, count);
    cursor->merge = (struct merge){ARENA_ARRAY(arena, struct merge_head, count), 0, cursor->is_reversed};
    cursor->wanted = MIN(cursor->wanted, MAX(BATCH_ROWS_MAX / count, 1));
    for (size_t run = 0; run < count; run++) {
        if (start_scan(cursor, 1, arena, &cursor->scans[run], err) < 0 ||
            txn_scan_ask_early(cursor->scans[run], err) < 0)
            return -1;
    }
    for (size_t run = 0; run < count; run++) {
        struct slice key;
        int status = advance_run(cursor, run, &key, err);
        if (status < 0)
            return -1;
        if (status > 0)
            merge_add(&cursor->merge, (struct merge_head){key, run});
    }
    return 0;
}

static int next_merged(struct cursor *cursor, struct entry *entry, struct error *err)
{
    struct merge *merge = &cursor->merge;
    if (cursor->heads == NULL) {
        if (start_merge(cursor, err) < 0)
            return -1;
    } else {
        struct slice key;
        int status = advance_run(cursor, merge->heads[0].stream, &key, err);
        if (status < 0)
            return -1;
        status > 0 ? merge_advance(merge, key) : merge_drop(merge);
    }
    if (merge->count == 0)
        return 0;
    *entry = cursor->heads[merge->heads[0].stream];
    return 1;
}

int cursor_open(struct cursor *cursor, struct run *run, const struct plan *table, struct range_set *ranges,
                uint64_t wanted, bool is_reversed, struct error *err)
{
    *cursor = (struct cursor){run, table->source, table->access, ranges, MAX(wanted, 1), is_reversed};
    cursor->is_fetching = tells_partition(table->source->table, table->access->index) || ranges->ranges.len == 0;
    for (size_t i = 0; i < ranges->ranges.len; i++)
        cursor->is_fetching &= ranges->ranges.items[i].point != NULL;
    cursor->locks = cursor->is_fetching && table->access->locks_points;
    if (cursor->is_fetching)
        return list_keys(cursor, err);
    run->context->has_scanned_fully |= table->access->range_tests.len == 0;
    list_runs(cursor);
    cursor->scan_count = table->access->is_ordered ? MAX(cursor->keys.len, 1) : 1;
    cursor->scans = ARENA_ARRAY(&ranges->arena, struct txn_scan *, cursor->scan_count);
    return 0;
}

int cursor_next(struct cursor *cursor, struct entry *entry, struct error *err)
{
    if (cursor->is_fetching)
        return next_fetched(cursor, entry, err);
    return cursor->scan_count > 1 ? next_merged(cursor, entry, err) : next_scanned(cursor, entry, err);
}

void cursor_close(struct cursor *cursor)
{
    for (size_t i = 0; i < cursor->scan_count; i++) {
        if (cursor->scans[i] != NULL)
            txn_scan_free(cursor->scans[i]);
    }
    cursor->scan_count = 0;
    arena_fini(&cursor->batch);
}
