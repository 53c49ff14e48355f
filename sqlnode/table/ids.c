#include "sqlnode/table/ids.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "sqlnode/table/keys.h"

#define PROBED_IDS_MIN 1024
#define PROBED_IDS_MAX (1u << 20)
#define BATCHES_PER_COLUMN_MIN 1024

static uint64_t largest_id(const struct type *type)
{
    if (type_is_integer(type))
        return type_integer_max(type);
    return UINT64_C(1) << (type->id == TYPE_FLOAT ? FLT_MANT_DIG : DBL_MANT_DIG);
}

/* Each sqlnode holds a batch, and each restart loses one, so it must be a small part of a narrow column's ids. */
static uint64_t default_batch_size(const struct type *type)
{
    uint64_t share = largest_id(type) / BATCHES_PER_COLUMN_MIN;
    return share < AUTOID_BATCH_DEFAULT ? MAX(share, 1) : 0;
}

/* Lets pd place the batches, if rows lie in the order of their ids. */
static void note_row_order(struct id_source *source)
{
    const struct table *table = source->table;
    const struct index *handle = table->handle;
    if (source->shard_bits == 0 && table->partitioning.partition_count == 1 && table_has_integer_handle(table) &&
        handle->parts[0].column == source->column) {
        source->counter.keyed_table_id = table->partitioning.partitions[0].id;
        source->counter.is_unsigned = table->columns[source->column].type.is_unsigned;
    }
}

struct id_source auto_id_source(const struct table *table)
{
    const struct auto_id *auto_id = &table->auto_id;
    const struct type *type = &table->columns[auto_id->column].type;
    uint64_t batch_size = table->auto_id_cache != 0 ? table->auto_id_cache : default_batch_size(type);
    struct id_source source = {
        .table = table,
        .column = auto_id->column,
        .counter = {auto_id->counter.id, auto_id->counter.generation, batch_size},
        .counter_max = largest_id(type),
    };
    if (auto_id->kind == AUTO_ID_RANDOM) {
        source.shard_bits = auto_id->shard_bits;
        source.value_bits = auto_id->range_bits - !type->is_unsigned;
        source.counter_max = (UINT64_C(1) << (source.value_bits - source.shard_bits)) - 1;
    }
    note_row_order(&source);
    return source;
}

struct id_source row_id_source(const struct table *table)
{
    /* AUTO_ID_CACHE=1 orders the ids that users see. Row ids stay cached. */
    uint64_t batch_size = table->auto_id_cache == 1 ? 0 : table->auto_id_cache;
    struct id_source source = {
        .table = table,
        .column = table->column_count - 1,
        .counter = {table->row_id_counter.id, table->row_id_counter.generation, batch_size},
        .shard_bits = table->row_id_shard_bits,
        .value_bits = 63,
        .counter_max = INT64_MAX >> table->row_id_shard_bits_max,
        .is_row_id = true,
    };
    note_row_order(&source);
    return source;
}

static const struct type *type_of_ids(const struct id_source *source)
{
    return &source->table->columns[source->column].type;
}

struct value id_value(const struct id_source *source, uint64_t id)
{
    const struct type *type = type_of_ids(source);
    if (!type_is_integer(type))
        return value_of_double((double)id);
    return type->is_unsigned ? value_of_uint(id) : value_of_int((int64_t)id);
}

uint64_t id_of_value(struct value value)
{
    if (value.kind != VALUE_DOUBLE)
        return value.u;
    return fabs(value.d) < 0x1p63 ? (uint64_t)llrint(value.d) : INT64_MAX;
}

/* 0 for a value that no counter gives. */
static uint64_t counter_part(const struct id_source *source, struct value value)
{
    uint64_t id = id_of_value(value);
    if (value_is_null(value) || (value.kind != VALUE_UINT && (int64_t)id < 0))
        return 0;
    return source->value_bits > 0 ? id & source->counter_max : id;
}

static uint64_t increment_of(const struct context *context, const struct id_source *source)
{
    return source->is_row_id ? 1 : context_number(context, VAR_AUTO_INCREMENT_INCREMENT);
}

static uint64_t next_shard(struct context *context, const struct id_source *source)
{
    if (source->shard_bits == 0)
        return 0;
    uint64_t start_ts = txn_start_ts(context->txn);
    if (context->sharded_ids.start_ts != start_ts)
        context->sharded_ids = (struct sharded_ids){.start_ts = start_ts};
    struct rng hash = {start_ts};
    hash.state = rng_next(&hash) + context->sharded_ids.count++ / context_number(context, VAR_TIDB_SHARD_ALLOCATE_STEP);
    return rng_next(&hash) >> (64 - source->shard_bits) << (source->value_bits - source->shard_bits);
}

static int refuse_exhausted(const struct id_source *source, uint64_t id, struct error *err)
{
    if (!source->is_row_id && source->table->auto_id.kind == AUTO_ID_RANDOM)
        return error_set(err, ERR_AUTO_RANDOM_READ_FAILED, "Failed to read auto-random value from storage engine");
    if (source->is_row_id || type_of_ids(source)->id == TYPE_BIGINT)
        return error_set(err, ERR_AUTOINC_READ_FAILED, "Failed to read auto-increment value from storage engine");
    return error_set(err, ERR_VALUE_OUT_OF_RANGE, "constant %" PRIu64 " overflows %s", id,
                     type_name(type_of_ids(source)));
}

static int take_block(struct context *context, const struct id_source *source, size_t count, uint64_t *first,
                      struct error *err)
{
    const struct services *services = context->services;
    struct attempted_ids *attempted = &context->attempted_ids;
    if (!context->is_optimistic_attempt && attempted->counter_id == source->counter.id && attempted->count == count) {
        *first = attempted->first;
        *attempted = (struct attempted_ids){0};
        return 0;
    }
    uint64_t offset = source->is_row_id ? 1 : context_number(context, VAR_AUTO_INCREMENT_OFFSET);
    if (autoid_take(services->autoid, services->io, services->pd, &source->counter, count,
                    increment_of(context, source), offset, first, err) < 0)
        return -1;
    if (context->is_optimistic_attempt && attempted->count == 0)
        *attempted = (struct attempted_ids){source->counter.id, *first, count};
    return 0;
}

int ids_generate(struct context *context, const struct id_source *source, struct value *const *rows, size_t count,
                 struct error *err)
{
    uint64_t increment = increment_of(context, source), id;
    if (take_block(context, source, count, &id, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++, id += increment) {
        if (id > source->counter_max)
            return refuse_exhausted(source, id, err);
        rows[i][source->column] = id_value(source, next_shard(context, source) | id);
    }
    return 0;
}

static int rebase(struct context *context, const struct autoid_counter *counter, uint64_t used, struct error *err)
{
    const struct services *services = context->services;
    return autoid_rebase(services->autoid, services->io, services->pd, counter, used, err);
}

int ids_rebase(struct context *context, const struct id_source *source, struct value *const *rows, size_t count,
               struct error *err)
{
    uint64_t used = 0;
    for (size_t i = 0; i < count; i++)
        used = MAX(used, counter_part(source, rows[i][source->column]));
    if (used == 0)
        return 0;
    struct autoid_counter record = {.id = explicit_values_counter_id(source->counter.id)};
    if (!source->is_row_id && rebase(context, &record, 1, err) < 0)
        return -1;
    return rebase(context, &source->counter, used, err);
}

static const struct index *leading_index(const struct id_source *source)
{
    const struct table *table = source->table;
    return source->is_row_id ? table->handle : table_index_led_by(table, &source->column, 1);
}

const struct index *ids_unique_index(const struct id_source *source)
{
    const struct index *index = leading_index(source);
    return index != NULL && index->is_unique && index->part_count == 1 ? index : NULL;
}

/* Sets a flag for each of the `count` ids from `first` on that a row has. */
static int find_taken(struct context *context, const struct id_source *source, uint64_t first, uint64_t count,
                      struct arena *arena, bool *is_taken, struct error *err)
{
    const struct table *table = source->table;
    const struct index *index = leading_index(source);
    struct value low = id_value(source, first), high = id_value(source, first + count - 1);
    struct key_ranges ranges = index_leading_ranges(table, index, &low, &high, 1, arena);
    struct txn_scan_options options = {.view = TXN_CURRENT, .ranges = ranges.items, .range_count = ranges.len};
    struct txn_scan *scan = txn_scan_new(context->txn, &options);
    struct value *row = ARENA_ARRAY(arena, struct value, table->column_count);
    bool *wanted = ARENA_ARRAY(arena, bool, table->column_count);
    wanted[source->column] = true;
    struct entry_layout layout = index_layout(table, index, wanted, arena);
    struct slice key, value;
    int result;
    while ((result = txn_scan_next(scan, &key, &value, err)) == 1 &&
           (result = entry_decode(&layout, key, value, arena, row, err)) == 0) {
        uint64_t position = id_of_value(row[source->column]) - first;
        if (position < count)
            is_taken[position] = true;
    }
    txn_scan_free(scan);
    return result;
}

/* With many partitions or shards to look through, it is cheaper to learn first that no id was ever explicit. */
static int could_be_taken(struct context *context, const struct id_source *source, bool *answer, struct error *err)
{
    const struct services *services = context->services;
    const struct index *index = leading_index(source);
    *answer = index != NULL;
    if (index == NULL || source->is_row_id ||
        source->table->partitioning.partition_count * index_shard_count(index) == 1)
        return 0;
    uint64_t next;
    if (autoid_next_unreserved(services->io, services->pd, explicit_values_counter_id(source->counter.id), &next, err) <
        0)
        return -1;
    *answer = next > 1;
    return 0;
}

/* Moves the counter to the last taken id before the first gap that has room for `needed` ids. */
static int skip_run(struct context *context, const struct id_source *source, uint64_t first, uint64_t needed,
                    struct arena *arena, struct error *err)
{
    uint64_t counter = MIN(counter_part(source, id_value(source, first)), source->counter_max);
    uint64_t gap = 0;
    for (uint64_t window = PROBED_IDS_MIN; gap < needed && window <= PROBED_IDS_MAX; window *= 4) {
        uint64_t count = MIN(window, source->counter_max - counter);
        if (count == 0)
            break;
        bool *is_taken = ARENA_ARRAY(arena, bool, count);
        if (find_taken(context, source, first + 1, count, arena, is_taken, err) < 0)
            return -1;
        for (uint64_t i = 0; i < count && gap < needed; i++, first++, counter++)
            gap = is_taken[i] ? 0 : gap + 1;
    }
    return rebase(context, &source->counter, counter - gap, err);
}

static int skip_block_if_taken(struct context *context, const struct id_source *source, uint64_t first, size_t count,
                               struct arena *arena, bool *were_taken, struct error *err)
{
    uint64_t increment = increment_of(context, source);
    size_t ids_per_probe = MAX(1, PROBED_IDS_MAX / increment);
    for (size_t done = 0; done < count && !*were_taken; done += ids_per_probe) {
        uint64_t span = (MIN(ids_per_probe, count - done) - 1) * increment + 1;
        bool *is_taken = ARENA_ARRAY(arena, bool, span);
        if (find_taken(context, source, first + done * increment, span, arena, is_taken, err) < 0)
            return -1;
        for (uint64_t i = 0; i < span; i += increment)
            *were_taken |= is_taken[i];
        arena_reset(arena);
    }
    if (!*were_taken)
        return 0;
    return skip_run(context, source, first + (count - 1) * increment, count * increment, arena, err);
}

int ids_skip_taken(struct context *context, const struct id_source *source, struct value *const *rows, size_t count,
                   bool *were_taken, struct error *err)
{
    *were_taken = false;
    bool is_possible;
    if (could_be_taken(context, source, &is_possible, err) < 0)
        return -1;
    struct arena arena = {0};
    uint64_t increment = increment_of(context, source);
    int result = 0;
    /* A change of shard ends a block of consecutive ids. */
    for (size_t start = 0, end = 1; is_possible && start < count && result == 0 && !*were_taken; start = end++) {
        uint64_t first = id_of_value(rows[start][source->column]);
        while (end < count && id_of_value(rows[end][source->column]) == first + (end - start) * increment)
            end++;
        result = skip_block_if_taken(context, source, first, end - start, &arena, were_taken, err);
    }
    arena_fini(&arena);
    return result;
}
