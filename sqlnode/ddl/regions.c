#include "sqlnode/ddl/regions.h"

#include <inttypes.h>

#include "common/codec/key.h"
#include "sqlnode/ddl/placement.h"
#include "sqlnode/ddl/split_points.h"
#include "sqlnode/ddl/statement.h"
#include "sqlnode/exec/exec.h"
#include "sqlnode/table/partition.h"

#define SPLIT_REGIONS_MAX 1000
#define INTEGER_STEP_MIN 1000

static int choose_partitions(const struct table *table, struct ast_names names, struct arena *arena,
                             struct id_list *ids, struct error *err)
{
    bool *is_chosen = ARENA_ARRAY(arena, bool, table->partitioning.partition_count);
    if (names.len > 0 && partition_select(table, names.items, names.len, is_chosen, err) < 0)
        return -1;
    for (size_t i = 0; i < table->partitioning.partition_count; i++) {
        if (names.len == 0 || is_chosen[i])
            VEC_PUSH(arena, ids, table->partitioning.partitions[i].id);
    }
    return 0;
}

/* The handle if `name` is NULL. NULL comes with an error. */
static const struct index *choose_index(const struct table *table, const char *name, struct error *err)
{
    const struct index *index = name != NULL ? table_find_index(table, name) : table->handle;
    if (index != NULL && (name == NULL || !index->is_clustered))
        return index;
    error_format(err, ERR_KEY_DOES_NOT_EXIST, "Key '%s' doesn't exist in table '%s'", name, table->name);
    return NULL;
}

/* ---- SPLIT ---- */

struct split {
    struct context *context;
    struct arena *arena;
    const struct table *table;
    const struct index *index;
    struct key_list points; /* what follows the prefix of each run of the index */
};

static int fit_value(struct split *split, const struct column *column, const struct ast_expr *ast, struct value *value,
                     struct error *err)
{
    struct eval *eval = &split->context->eval;
    struct type type;
    if (statement_evaluate(split->context, ast, value, &type, err) < 0)
        return -1;
    if (value_is_null(*value) && split->index->is_clustered)
        return error_set(err, ERR_BAD_NULL, "Column '%s' cannot be null", column->name);
    bool was_strict = eval->is_strict;
    eval->is_strict = true;
    int result = eval_assign(eval, value, &type, &column->type, column->name, 1, err);
    eval->is_strict = was_strict;
    if (result == 0)
        return 0;
    if (err->code == ERR_DATA_OUT_OF_RANGE)
        return error_set(err, ERR_VALUE_OUT_OF_RANGE, "constant %.*s overflows %s", SLICE_PRINTF(ast->text),
                         type_name(&column->type));
    return error_set(err, ERR_DATA_TRUNCATED, "Incorrect value: %.*s for column '%s'", SLICE_PRINTF(ast->text),
                     column->name);
}

static bool has_right_count(const struct split *split, struct ast_exprs values)
{
    return values.len == split->index->part_count ||
           (!split->index->is_clustered && values.len > 0 && values.len < split->index->part_count);
}

static int encode_point(struct split *split, struct ast_exprs values, struct slice *point, struct error *err)
{
    struct buf key = {0};
    int result = 0;
    for (size_t i = 0; i < values.len && result == 0; i++) {
        struct value value;
        result = fit_value(split, &split->table->columns[split->index->parts[i].column], values.items[i], &value, err);
        if (result == 0)
            index_put_part(split->table, split->index, i, value, &key);
    }
    *point = arena_copy(split->arena, buf_slice(&key));
    buf_fini(&key);
    return result;
}

static int add_listed_points(struct split *split, struct ast_rows rows, struct error *err)
{
    for (size_t i = 0; i < rows.len; i++) {
        struct slice point;
        if (!has_right_count(split, rows.items[i]))
            return error_set(err, ERR_WRONG_VALUE_COUNT_ON_ROW, "Column count doesn't match value count at row %zu",
                             i + 1);
        if (encode_point(split, rows.items[i], &point, err) < 0)
            return -1;
        VEC_PUSH(split->arena, &split->points, point);
    }
    return 0;
}

static uint64_t leading_number(struct slice bytes, uint8_t padding)
{
    uint64_t number = 0;
    for (size_t i = 0; i < sizeof(number); i++)
        number = number << 8 | (i < bytes.len ? bytes.data[i] : padding);
    return number;
}

/* A zero byte after a whole key would part that key from its share keys. No datum starts with one. */
static struct slice cut_at_stray_zero(struct slice point)
{
    struct reader datums = reader_of(point);
    while (key_skip_datum(&datums).data != NULL && datums.rest.len > 0) {
        if (datums.rest.data[0] == 0)
            return slice_of(point.data, point.len - datums.rest.len);
    }
    return point;
}

static int add_even_points(struct split *split, const struct ast_split *ast, struct error *err)
{
    if (!has_right_count(split, ast->low) || !has_right_count(split, ast->high))
        return error_set(err, ERR_UNKNOWN, "A bound of the split has the wrong number of values");
    struct slice low, high;
    if (encode_point(split, ast->low, &low, err) < 0 || encode_point(split, ast->high, &high, err) < 0)
        return -1;
    if (slice_compare(low, high) >= 0)
        return error_set(err, ERR_INVALID_SPLIT_RANGE,
                         "Failed to split region ranges: the lower value should be less than "
                         "the upper value");
    bool is_integer = split->index->is_clustered && table_has_integer_handle(split->table);
    size_t common = 0;
    while (!is_integer && common < low.len && low.data[common] == high.data[common])
        common++;
    uint64_t first = leading_number(slice_after(low, common), 0);
    uint64_t step = (leading_number(slice_after(high, common), 0xff) - first) / ast->region_count;
    if (is_integer && step < INTEGER_STEP_MIN)
        return error_set(err, ERR_INVALID_SPLIT_RANGE,
                         "Failed to split region ranges: the region size is too small, expected at least %d, but got "
                         "%" PRIu64,
                         INTEGER_STEP_MIN, step);
    for (uint64_t k = 1; k < ast->region_count; k++) {
        uint8_t *point = arena_alloc(split->arena, common + sizeof(first));
        memcpy(point, low.data, common);
        store_be(point + common, first + k * step, sizeof(first));
        struct slice bytes = slice_of(point, common + sizeof(first));
        VEC_PUSH(split->arena, &split->points, is_integer ? bytes : cut_at_stray_zero(bytes));
    }
    return 0;
}

static void add_keys(const struct split *split, uint64_t partition_id, bool is_even, struct key_list *keys)
{
    const struct index *index = split->index;
    struct key_range range = index_range(index, partition_id, split->arena);
    bool has_indexes_below = false;
    for (size_t i = 0; i < split->table->index_count; i++) {
        const struct index *other = &split->table->indexes[i];
        has_indexes_below |= !other->is_clustered && (index->is_clustered || other->id < index->id);
    }
    if (has_indexes_below && (is_even || !index->is_clustered))
        VEC_PUSH(split->arena, keys, range.start);
    if (!index->is_clustered)
        VEC_PUSH(split->arena, keys, range.end);

    struct buf key = {0};
    for (unsigned shard = 0; shard < index_shard_count(index); shard++) {
        for (size_t i = 0; i < split->points.len; i++) {
            key.len = 0;
            index_put_prefix(index, partition_id, shard, &key);
            buf_put(&key, split->points.items[i]);
            VEC_PUSH(split->arena, keys, arena_copy(split->arena, buf_slice(&key)));
        }
    }
    buf_fini(&key);
}

static int add_found_keys(const struct split *split, struct id_list ids, size_t count, struct key_list *keys,
                          struct error *err)
{
    struct key_ranges ranges = {0};
    for (size_t i = 0; i < ids.len; i++)
        VEC_PUSH(split->arena, &ranges, index_range(split->index, ids.items[i], split->arena));
    key_ranges_normalize(&ranges);
    return find_split_points(split->context, ranges, count, keys, err);
}

static int record_boundaries(const struct split *split, struct key_list keys, struct error *err)
{
    struct txn *txn;
    if (txn_begin(split->context->services->kv, &(struct txn_options){.mode = TXN_PESSIMISTIC}, &txn, err) < 0)
        return -1;
    for (size_t i = 0; i < keys.len; i++) {
        if (boundary_record(txn, keys.items[i], split->arena, err) < 0) {
            txn_rollback(txn);
            return -1;
        }
    }
    return txn_commit(txn, err);
}

int split_table(struct report *report, const struct ast_split *ast, struct error *err)
{
    struct context *context = report->context;
    struct split split = {context, &context->arena, require_stored_table(context, ast->table, err)};
    struct id_list ids = {0};
    bool is_even = ast->points.len == 0;
    if (split.table == NULL || (split.index = choose_index(split.table, ast->index, err)) == NULL ||
        choose_partitions(split.table, ast->partitions, split.arena, &ids, err) < 0)
        return -1;
    if (is_even && (ast->region_count < 1 || ast->region_count > SPLIT_REGIONS_MAX))
        return error_set(err, ERR_UNKNOWN, "The number of regions must be from 1 to %d", SPLIT_REGIONS_MAX);
    if (!ast->finds_points &&
        (is_even ? add_even_points(&split, ast, err) : add_listed_points(&split, ast->points, err)) < 0)
        return -1;
    if (split.points.len * ids.len * index_shard_count(split.index) > NEW_REGIONS_MAX)
        return error_set(err, ERR_UNKNOWN, "A split may make at most %d regions", NEW_REGIONS_MAX);
    struct key_list keys = {0};
    for (size_t i = 0; i < ids.len; i++)
        add_keys(&split, ids.items[i], is_even, &keys);
    if (ast->finds_points && add_found_keys(&split, ids, ast->region_count, &keys, err) < 0)
        return -1;

    bool waits = context_number(context, VAR_TIDB_WAIT_SPLIT_REGION_FINISH);
    uint64_t wait_ms = waits ? context_number(context, VAR_TIDB_WAIT_SPLIT_REGION_TIMEOUT) * 1000 : 0;
    size_t made_count;
    double ratio;
    if (record_boundaries(&split, keys, err) < 0 ||
        split_and_scatter(context->services, keys, wait_ms, &made_count, &ratio, err) < 0)
        return -1;
    REPORT_BEGIN(report, err, "#TOTAL_SPLIT_REGION", "%SCATTER_FINISH_RATIO");
    report_number(report, made_count);
    report_value(report, value_of_double(waits ? ratio : 0));
    return report_end(report);
}

/* ---- SHOW ---- */

struct slice visible_boundary(const struct rights *rights, const struct table *table, struct slice key)
{
    struct key_info info = key_parse(key);
    bool is_own = false;
    for (size_t i = 0; info.kind != KEY_OTHER && !is_own && i < table->partitioning.partition_count; i++)
        is_own = table->partitioning.partitions[i].id == (uint64_t)info.table_id;
    if (rights_privileges(rights, is_own ? table->database : NULL, table->name) & PRIV_SELECT)
        return key;
    return slice_of(key.data, MIN(key.len, info.kind == KEY_OTHER ? 1 : KEY_TABLE_PREFIX_BYTES));
}

static void report_key(struct report *report, const struct table *table, ProtobufCBinaryData key)
{
    enum handle_form form = HANDLE_DATUMS;
    if (table_has_integer_handle(table))
        form = table->columns[table->handle->parts[0].column].type.is_unsigned ? HANDLE_UNSIGNED : HANDLE_SIGNED;
    struct buf text = {0};
    key_format(visible_boundary(&report->context->rights, table, slice_of_bytes(key)), form, &text);
    report_buf(report, &text);
}

static void report_region(struct report *report, const struct table *table, const Pd__RegionReport *status)
{
    static const Meta__RegionStats no_stats = META__REGION_STATS__INIT;
    const Meta__Region *region = status->region;
    const Meta__RegionStats *stats = status->stats != NULL ? status->stats : &no_stats;
    struct buf peers = {0};
    uint64_t leader_id = 0;
    for (size_t i = 0; i < region->n_replicas; i++) {
        buf_printf(&peers, "%s%" PRIu64, i > 0 ? ", " : "", region->replicas[i]->id);
        if (region->replicas[i]->store_id == region->leader_store_id)
            leader_id = region->replicas[i]->id;
    }
    report_number(report, region->id);
    report_key(report, table, region->start_key);
    report_key(report, table, region->end_key);
    report_number(report, leader_id);
    report_number(report, region->leader_store_id);
    report_buf(report, &peers);
    report_number(report, status->is_scattering);
    report_number(report, stats->written_bytes);
    report_number(report, stats->read_bytes);
    report_number(report, (stats->approximate_bytes + MIB - 1) / MIB);
    report_number(report, stats->approximate_keys);
    report_text(report, "");
    report_text(report, "");
}

static int collect_regions(struct context *context, const struct index *index, struct id_list ids, struct hashmap *seen,
                           struct region_reports *all, struct error *err)
{
    for (size_t p = 0; p < ids.len; p++) {
        struct region_reports regions = {0};
        struct key_range range = index_range(index, ids.items[p], &context->arena);
        if (kv_list_regions(context->services->kv, range, &context->arena, &regions, err) < 0)
            return -1;
        for (size_t i = 0; i < regions.len; i++) {
            if (hashmap_put(seen, HASH_KEY(regions.items[i]->region->id), regions.items[i]) == NULL)
                VEC_PUSH(&context->arena, all, regions.items[i]);
        }
    }
    return 0;
}

int show_regions(struct report *report, const struct table *table, const struct ast_show *ast, struct error *err)
{
    struct context *context = report->context;
    const struct index *first = choose_index(table, ast->index, err);
    struct id_list ids = {0};
    if (first == NULL || choose_partitions(table, ast->partitions, &context->arena, &ids, err) < 0)
        return -1;
    struct hashmap seen = {0};
    struct region_reports regions = {0};
    int result = collect_regions(context, first, ids, &seen, &regions, err);
    for (size_t i = 0; result == 0 && ast->index == NULL && i < table->index_count; i++) {
        if (!table->indexes[i].is_clustered && table->indexes[i].state == STATE_PUBLIC)
            result = collect_regions(context, &table->indexes[i], ids, &seen, &regions, err);
    }
    hashmap_fini(&seen);
    if (result < 0)
        return -1;
    REPORT_BEGIN(report, err, "#REGION_ID", "START_KEY", "END_KEY", "#LEADER_ID", "#LEADER_STORE_ID", "PEERS",
                 "#SCATTERING", "#WRITTEN_BYTES", "#READ_BYTES", "#APPROXIMATE_SIZE(MB)", "#APPROXIMATE_KEYS",
                 "SCHEDULING_CONSTRAINTS", "SCHEDULING_STATE");
    for (size_t i = 0; i < regions.len; i++)
        report_region(report, table, regions.items[i]);
    return report_end(report);
}
