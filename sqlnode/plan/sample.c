/* Gathers statistics in one scan. Quantiles come from a reservoir sample (Vitter, "Random Sampling with a Reservoir"),
 * and distinct counts from all rows (Flajolet et al., "HyperLogLog").
 *
 * Stored form, all varints: version, table id, rows, when, duration, columns; then for each column its id, NULLs,
 * distinct values and quantile count, followed by the packed quantiles. */
#include <math.h>

#include "common/base/mem.h"
#include "common/codec/pack.h"
#include "common/io/fiber.h"
#include "sqlnode/plan/statistics.h"
#include "sqlnode/table/keys.h"

#define FORMAT_VERSION 1
#define REGISTER_BITS 10
#define REGISTER_COUNT (1u << REGISTER_BITS)
/* A wide table gets fewer of each, which bounds the sample's memory and the stored size. */
#define SAMPLE_ROWS_MAX 8192
#define SAMPLE_VALUES_MAX 262144
#define COLUMN_QUANTILES_MAX 128
#define TABLE_QUANTILES_MAX 16384
#define SAMPLED_CHARACTERS_MAX 48
#define ROWS_PER_PAUSE 1024

struct column_sketch {
    uint64_t null_count;
    uint8_t registers[REGISTER_COUNT];
};

struct sampler {
    struct io *io;
    const struct table *table;
    struct rng rng;
    uint64_t row_count;
    struct column_sketch *sketches;
    struct buf *sample; /* packed rows */
    size_t sample_capacity;
    struct value *row;
};

static void add_to_sketch(struct column_sketch *sketch, struct value value, const struct type *type)
{
    if (value_is_null(value)) {
        sketch->null_count++;
        return;
    }
    uint64_t weak_hash = value_hash(value, type->collation), hash = slice_hash(HASH_KEY(weak_hash));
    uint8_t rank = (uint8_t)(__builtin_ctzll(hash | UINT64_C(1) << (64 - REGISTER_BITS)) + 1);
    uint8_t *highest = &sketch->registers[hash >> (64 - REGISTER_BITS)];
    *highest = MAX(*highest, rank);
}

static uint64_t count_distinct(const struct column_sketch *sketch, uint64_t value_count)
{
    double sum = 0, empty = 0, count = REGISTER_COUNT;
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        sum += ldexp(1, -sketch->registers[i]);
        empty += sketch->registers[i] == 0;
    }
    double estimate = 0.7213 / (1 + 1.079 / count) * count * count / sum;
    if (estimate <= 2.5 * count && empty > 0)
        estimate = count * log(count / empty);
    return MIN((uint64_t)llround(estimate), value_count);
}

static void add_row(struct sampler *sampler)
{
    const struct table *table = sampler->table;
    uint64_t place = sampler->row_count++;
    if (place >= sampler->sample_capacity)
        place = rng_below(&sampler->rng, sampler->row_count);
    struct buf *sampled = place < sampler->sample_capacity ? &sampler->sample[place] : NULL;
    if (sampled != NULL)
        sampled->len = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct type *type = &table->columns[i].type;
        struct value value = sampler->row[i];
        add_to_sketch(&sampler->sketches[i], value, type);
        if (sampled != NULL && value.kind == VALUE_STRING)
            value =
                value_of_string(charset_prefix(type->collation->charset, value_slice(value), SAMPLED_CHARACTERS_MAX));
        if (sampled != NULL)
            pack_value(sampled, value.kind == VALUE_JSON ? VALUE_OF_NULL : value);
    }
}

static int scan_partition(struct sampler *sampler, struct txn *txn, uint64_t partition_id, struct error *err)
{
    struct arena bounds = {0}, values = {0};
    struct key_range rows = index_range(sampler->table->handle, partition_id, &bounds);
    struct txn_scan *scan = txn_scan_new(txn, &(struct txn_scan_options){.ranges = &rows, .range_count = 1});
    struct entry_layout layout = index_layout(sampler->table, sampler->table->handle, NULL, &bounds);
    struct slice key, value;
    int status;
    while ((status = txn_scan_next(scan, &key, &value, err)) > 0) {
        arena_reset(&values);
        if ((status = entry_decode(&layout, key, value, &values, sampler->row, err)) < 0)
            break;
        add_row(sampler);
        if (sampler->row_count % ROWS_PER_PAUSE == 0)
            fiber_yield(sampler->io);
    }
    txn_scan_free(scan);
    arena_fini(&bounds);
    arena_fini(&values);
    return status;
}

static int compare_values(const void *a, const void *b, void *collation)
{
    return value_compare(*(const struct value *)a, *(const struct value *)b, collation);
}

static void put_columns(const struct sampler *sampler, struct buf *stored)
{
    const struct table *table = sampler->table;
    size_t sampled_count = MIN(sampler->row_count, sampler->sample_capacity);
    struct reader *rows = MEM_ARRAY(struct reader, sampler->sample_capacity);
    struct value *values = MEM_ARRAY(struct value, sampler->sample_capacity);
    for (size_t i = 0; i < sampled_count; i++)
        rows[i] = reader_of(buf_slice(&sampler->sample[i]));
    for (size_t column = 0; column < table->column_count; column++) {
        const struct column_sketch *sketch = &sampler->sketches[column];
        size_t count = 0;
        for (size_t i = 0; i < sampled_count; i++) {
            values[count] = unpack_value(&rows[i]);
            count += !value_is_null(values[count]);
        }
        qsort_r(values, count, sizeof(*values), compare_values, (void *)table->columns[column].type.collation);
        size_t quantile_count = MIN(count, MIN(COLUMN_QUANTILES_MAX, TABLE_QUANTILES_MAX / table->column_count));
        buf_put_varint(stored, table->columns[column].id);
        buf_put_varint(stored, sketch->null_count);
        buf_put_varint(stored, count_distinct(sketch, sampler->row_count - sketch->null_count));
        buf_put_varint(stored, quantile_count);
        for (size_t i = 0; i < quantile_count; i++)
            pack_value(stored, values[(2 * i + 1) * count / (2 * quantile_count)]);
        fiber_yield(sampler->io);
    }
    free(rows);
    free(values);
}

int statistics_gather(struct io *io, struct txn *txn, const struct table *table, struct buf *stored, struct error *err)
{
    size_t capacity = MIN(SAMPLE_ROWS_MAX, SAMPLE_VALUES_MAX / table->column_count);
    struct sampler sampler = {.io = io,
                              .table = table,
                              .rng = {table->id},
                              .sketches = MEM_ARRAY(struct column_sketch, table->column_count),
                              .sample = MEM_ARRAY(struct buf, capacity),
                              .sample_capacity = capacity,
                              .row = MEM_ARRAY(struct value, table->column_count)};
    uint64_t start_ms = io_now_ms(io);
    int status = 0;
    for (size_t i = 0; status == 0 && i < table->partitioning.partition_count; i++)
        status = scan_partition(&sampler, txn, table->partitioning.partitions[i].id, err);
    const uint64_t header[] = {FORMAT_VERSION,           table->id,          sampler.row_count, io_wall_us(io) / 1000,
                               io_now_ms(io) - start_ms, table->column_count};
    for (size_t i = 0; i < ARRAY_LEN(header); i++)
        buf_put_varint(stored, header[i]);
    if (status == 0)
        put_columns(&sampler, stored);
    for (size_t i = 0; i < capacity; i++)
        buf_fini(&sampler.sample[i]);
    free(sampler.sample);
    free(sampler.sketches);
    free(sampler.row);
    return status;
}

const struct table_statistics *statistics_decode(struct slice stored, const struct table *table, struct arena *arena)
{
    struct reader reader = reader_of(stored);
    if (read_varint(&reader) != FORMAT_VERSION || read_varint(&reader) != table->id)
        return NULL;
    struct table_statistics *statistics = ARENA_NEW(arena, struct table_statistics);
    statistics->row_count = (double)read_varint(&reader);
    statistics->gathered_unix_ms = read_varint(&reader);
    statistics->gathering_ms = read_varint(&reader);
    statistics->column_count = read_varint(&reader);
    if (statistics->column_count > reader.rest.len)
        return NULL;
    struct column_statistics *columns = ARENA_ARRAY(arena, struct column_statistics, statistics->column_count);
    for (size_t i = 0; i < statistics->column_count; i++) {
        columns[i].column_id = (uint32_t)read_varint(&reader);
        columns[i].null_share = (double)read_varint(&reader) / MAX(statistics->row_count, 1.0);
        columns[i].distinct_count = (double)read_varint(&reader);
        if ((columns[i].quantile_count = read_varint(&reader)) > COLUMN_QUANTILES_MAX)
            return NULL;
        struct value *quantiles = ARENA_ARRAY(arena, struct value, columns[i].quantile_count);
        for (size_t j = 0; j < columns[i].quantile_count; j++)
            quantiles[j] = unpack_value(&reader);
        columns[i].quantiles = quantiles;
    }
    statistics->columns = columns;
    return reader.failed ? NULL : statistics;
}
