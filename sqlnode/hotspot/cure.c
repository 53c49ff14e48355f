#include "sqlnode/hotspot/cure.h"

#include "sqlnode/catalog/format.h"
#include "sqlnode/ddl/describe.h"
#include "sqlnode/ddl/placement.h"
#include "sqlnode/ddl/widen_ids.h"
#include "sqlnode/table/ids.h"

#define SPREAD_BITS_MIN 3
#define SPREAD_BITS_MAX 9
/* Ids of so many bits are exact as doubles, and so in JavaScript and in most readers of JSON. */
#define EXACT_ID_BITS 53

/* Two regions for each store leave pd room to even them out. */
static uint8_t spread_bits(size_t store_count)
{
    uint8_t bits = SPREAD_BITS_MIN;
    while (bits < SPREAD_BITS_MAX && (size_t)1 << bits < 2 * store_count)
        bits++;
    return bits;
}

static void put_head(const char *verb, const struct table *table, struct buf *out)
{
    buf_printf(out, "%s TABLE ", verb);
    quote_name(table->database, out);
    buf_put_byte(out, '.');
    quote_name(table->name, out);
}

static void split(const struct finding *finding, uint8_t bits, struct buf *out)
{
    put_head("SPLIT", finding->table, out);
    if (!finding->index->is_clustered) {
        buf_put_string(out, " INDEX ");
        quote_name(finding->index->name, out);
    }
    buf_printf(out, " REGIONS %u", 1u << bits);
}

/* `added_count` is for each partition. */
static bool has_room_for_regions(const struct table *table, uint64_t added_count)
{
    return placement_region_count(table) + added_count * table->partitioning.partition_count <= NEW_REGIONS_MAX;
}

static bool shard_index(const struct finding *finding, uint8_t bits, struct buf *out)
{
    if (finding->index->shard_bits >= bits || !has_room_for_regions(finding->table, 1u << bits))
        return false;
    put_head("ALTER", finding->table, out);
    buf_put_string(out, " ALTER INDEX ");
    quote_name(finding->index->name, out);
    buf_printf(out, " SHARD_BITS = %u", bits);
    return true;
}

/* Half of the ids must be left, so that the cure does not bring on their end. */
static bool has_room_for_ids(struct id_source ids, struct circumstances circumstances)
{
    return circumstances.next_id < ids.counter_max / 2;
}

static bool shard_row_ids(const struct table *table, uint8_t bits, struct circumstances circumstances, struct buf *out)
{
    struct table cured = *table;
    cured.row_id_shard_bits_max = MAX(table->row_id_shard_bits_max, bits);
    if (table->row_id_shard_bits >= bits || !has_room_for_ids(row_id_source(&cured), circumstances) ||
        !has_room_for_regions(table, 1u << bits))
        return false;
    put_head("ALTER", table, out);
    buf_printf(out, " SHARD_ROW_ID_BITS = %u PRE_SPLIT_REGIONS = %u", bits, bits);
    return true;
}

/* Not where the application gives ids itself, which AUTO_RANDOM refuses, or has asked for them in order. */
static bool randomize_ids(const struct table *table, bool is_widened, uint8_t bits, struct circumstances circumstances,
                          struct buf *out)
{
    const struct column *column = &table->columns[table->handle->parts[0].column];
    if (table->auto_id.kind == AUTO_ID_NONE || table->auto_id.column != column_position(table, column) ||
        column->type.id != TYPE_BIGINT || circumstances.had_explicit_ids || table->auto_id_cache == 1 ||
        table->auto_id.shard_bits >= bits || !has_room_for_regions(table, 1u << bits))
        return false;
    struct table cured = *table;
    cured.auto_id.kind = AUTO_ID_RANDOM;
    cured.auto_id.shard_bits = bits;
    if (table->auto_id.kind == AUTO_ID_INCREMENT)
        cured.auto_id.range_bits = EXACT_ID_BITS + !column->type.is_unsigned;
    struct id_source ids = auto_id_source(&cured);
    if (ids.value_bits - bits < AUTO_RANDOM_COUNTER_BITS_MIN || !has_room_for_ids(ids, circumstances))
        return false;
    put_head("ALTER", table, out);
    if (is_widened) {
        buf_put_string(out, " MODIFY ");
        describe_column(NULL, table, column, out);
        buf_put_byte(out, ',');
    }
    buf_put_string(out, " ALTER COLUMN ");
    quote_name(column->name, out);
    buf_printf(out, " SET AUTO_RANDOM(%u, %u), PRE_SPLIT_REGIONS = %u", bits, cured.auto_id.range_bits, bits);
    return true;
}

/* The last resort, since the application must then hold ids in 64 bits. */
static bool widen_and_randomize_ids(const struct table *table, uint8_t bits, struct circumstances circumstances,
                                    struct buf *out)
{
    if (table->auto_id.kind != AUTO_ID_INCREMENT || !type_is_integer(&table->columns[table->auto_id.column].type) ||
        circumstances.is_id_in_foreign_key)
        return false;
    struct arena arena = {0};
    const struct table *widened = table_with_wide_ids(table, &arena);
    bool is_cured = widened != NULL && randomize_ids(widened, true, bits, circumstances, out);
    arena_fini(&arena);
    return is_cured;
}

static bool can_partition_by(const struct table *table, size_t column)
{
    bool can = table->columns[column].type.id != TYPE_TEXT;
    for (size_t i = 0; i < table->index_count; i++)
        can &= !table->indexes[i].is_unique || index_has_whole_column(&table->indexes[i], column);
    return can;
}

/* The key's last column is the one that tells neighbouring rows apart, so the hash must include it. */
static bool partition(const struct table *table, uint8_t bits, struct circumstances circumstances, struct buf *out)
{
    const struct index *key = table->handle;
    if (table->partitioning.method != PARTITION_NONE || table->foreign_key_count > 0 || circumstances.is_parent ||
        !can_partition_by(table, key->parts[key->part_count - 1].column) ||
        placement_region_count(table) << bits > NEW_REGIONS_MAX)
        return false;
    size_t columns[INDEX_PARTS_MAX], count = 0;
    for (size_t i = 0; i < key->part_count; i++) {
        if (can_partition_by(table, key->parts[i].column))
            columns[count++] = key->parts[i].column;
    }
    put_head("ALTER", table, out);
    buf_put_string(out, " PARTITION BY KEY (");
    format_column_names(table, columns, count, ", ", out);
    buf_printf(out, ") PARTITIONS %u", 1u << bits);
    return true;
}

void cure_write(const struct finding *finding, struct circumstances circumstances, struct buf *out)
{
    const struct table *table = finding->table;
    uint8_t bits = spread_bits(circumstances.store_count);
    bool is_cured = false;
    switch (finding->cause) {
    case CAUSE_RISING_ROWID:
        is_cured = shard_row_ids(table, bits, circumstances, out);
        break;
    case CAUSE_RISING_PRIMARY_KEY:
        is_cured = randomize_ids(table, false, bits, circumstances, out) ||
                   partition(table, bits, circumstances, out) ||
                   widen_and_randomize_ids(table, bits, circumstances, out);
        break;
    case CAUSE_RISING_INDEX:
    case CAUSE_REPEATED_INDEX_VALUE:
        is_cured = shard_index(finding, bits, out);
        break;
    default:
        break;
    }
    /* Fronts under different leading values stay apart, once a split has parted them. */
    bool has_lasting_fronts = finding->front_count > 1 && finding->index->part_count > 1;
    if (finding->cause == CAUSE_UNSPLIT_TABLE || (!is_cured && has_lasting_fronts))
        split(finding, bits, out);
}
