/* Regions and stores, as pd last heard of them. */
#include "common/types/json.h"
#include "sqlnode/ddl/job.h"
#include "sqlnode/ddl/regions.h"
#include "sqlnode/inspect/system_table.h"
#include "sqlnode/table/keys.h"

#define HOT_KEYS_PER_SECOND 100

/* The rows of one partition, or one of its indexes, in one region. */
struct tenancy {
    const struct table *table;
    const struct partition *partition;
    const struct index *index; /* NULL for the rows */
    const Meta__Region *region;
    const Meta__RegionStats *stats;
};

typedef int tenancy_visitor(struct inquiry *inquiry, const struct tenancy *tenancy);

static int visit_index(struct inquiry *inquiry, struct tenancy tenancy, const struct index *index,
                       struct region_reports reports, tenancy_visitor *visit)
{
    static const Meta__RegionStats no_stats = META__REGION_STATS__INIT;
    struct key_range keys = index_range(index, tenancy.partition->id, &inquiry->arena);
    tenancy.index = index->is_clustered ? NULL : index;
    for (size_t i = 0; i < reports.len; i++) {
        tenancy.region = reports.items[i]->region;
        tenancy.stats = reports.items[i]->stats != NULL ? reports.items[i]->stats : &no_stats;
        struct key_range held = {slice_of_bytes(tenancy.region->start_key), slice_of_bytes(tenancy.region->end_key)};
        if (key_range_overlaps(keys, held) && visit(inquiry, &tenancy) < 0)
            return -1;
    }
    return 0;
}

static int visit_tenancies(struct inquiry *inquiry, const struct table *table, tenancy_visitor *visit)
{
    for (size_t p = 0; table->kind == TABLE_STORED && p < table->partitioning.partition_count; p++) {
        struct tenancy tenancy = {table, &table->partitioning.partitions[p]};
        struct region_reports reports = {0};
        if (kv_list_regions(inquiry->context->services->kv, partition_range(tenancy.partition->id, &inquiry->arena),
                            &inquiry->arena, &reports, inquiry->err) < 0 ||
            visit_index(inquiry, tenancy, table->handle, reports, visit) < 0)
            return -1;
        for (size_t i = 0; i < table->index_count; i++) {
            const struct index *index = &table->indexes[i];
            if (!index->is_clustered && index->state == STATE_PUBLIC &&
                visit_index(inquiry, tenancy, index, reports, visit) < 0)
                return -1;
        }
    }
    return 0;
}

static struct value index_id(const struct tenancy *tenancy)
{
    return tenancy->index != NULL ? value_of_uint(tenancy->index->id) : VALUE_OF_NULL;
}

static struct value index_name(const struct tenancy *tenancy)
{
    return text_value(tenancy->index != NULL ? tenancy->index->name : NULL);
}

static const struct column region_columns[] = {
    SIGNED_COLUMN("REGION_ID"),
    TEXT_COLUMN("START_KEY"),
    TEXT_COLUMN("END_KEY"),
    SIGNED_COLUMN("TABLE_ID"),
    NAME_COLUMN("DB_NAME"),
    NAME_COLUMN("TABLE_NAME"),
    SIGNED_COLUMN("IS_INDEX"),
    SIGNED_COLUMN("INDEX_ID"),
    NAME_COLUMN("INDEX_NAME"),
    SIGNED_COLUMN("IS_PARTITION"),
    SIGNED_COLUMN("PARTITION_ID"),
    NAME_COLUMN("PARTITION_NAME"),
    SIGNED_COLUMN("EPOCH_CONF_VER"),
    SIGNED_COLUMN("EPOCH_VERSION"),
    SIGNED_COLUMN("WRITTEN_BYTES"),
    SIGNED_COLUMN("READ_BYTES"),
    SIGNED_COLUMN("APPROXIMATE_SIZE"),
    SIGNED_COLUMN("APPROXIMATE_KEYS"),
    NAME_COLUMN("REPLICATIONSTATUS_STATE"),
    SIGNED_COLUMN("REPLICATIONSTATUS_STATEID"),
};

static struct value hex_key(struct inquiry *inquiry, const struct table *table, ProtobufCBinaryData key)
{
    buf_put_hex(&inquiry->text, visible_boundary(&inquiry->context->rights, table, slice_of_bytes(key)));
    return inquiry_take_text(inquiry);
}

static int emit_region(struct inquiry *inquiry, const struct tenancy *tenancy)
{
    const struct table *table = tenancy->table;
    const Meta__Region *region = tenancy->region;
    const Meta__RegionStats *stats = tenancy->stats;
    bool is_partition = table->partitioning.method != PARTITION_NONE;
    return INQUIRY_EMIT(
        inquiry, value_of_uint(region->id), hex_key(inquiry, table, region->start_key),
        hex_key(inquiry, table, region->end_key), value_of_uint(shown_table_id(table)), text_value(table->database),
        text_value(table->name), value_of_uint(tenancy->index != NULL), index_id(tenancy), index_name(tenancy),
        value_of_uint(is_partition), number_if(is_partition, tenancy->partition->id),
        text_value(is_partition ? tenancy->partition->name : NULL), value_of_uint(region->members_epoch),
        value_of_uint(region->range_epoch), value_of_uint(stats->written_bytes), value_of_uint(stats->read_bytes),
        value_of_uint((stats->approximate_bytes + MIB - 1) / MIB), value_of_uint(stats->approximate_keys),
        VALUE_OF_NULL, VALUE_OF_NULL);
}

static int describe_regions(struct inquiry *inquiry, const struct table *table)
{
    return visit_tenancies(inquiry, table, emit_region);
}

static const struct column hot_region_columns[] = {
    SIGNED_COLUMN("TABLE_ID"),     SIGNED_COLUMN("INDEX_ID"),   NAME_COLUMN("DB_NAME"), NAME_COLUMN("TABLE_NAME"),
    NAME_COLUMN("INDEX_NAME"),     SIGNED_COLUMN("REGION_ID"),  NAME_COLUMN("TYPE"),    SIGNED_COLUMN("MAX_HOT_DEGREE"),
    SIGNED_COLUMN("REGION_COUNT"), SIGNED_COLUMN("FLOW_BYTES"),
};

static int emit_if_hot(struct inquiry *inquiry, const struct tenancy *tenancy, const char *type, uint64_t keys,
                       uint64_t bytes)
{
    if (keys < HOT_KEYS_PER_SECOND)
        return 0;
    return INQUIRY_EMIT(inquiry, value_of_uint(shown_table_id(tenancy->table)), index_id(tenancy),
                        text_value(tenancy->table->database), text_value(tenancy->table->name), index_name(tenancy),
                        value_of_uint(tenancy->region->id), text_value(type), value_of_uint(keys / HOT_KEYS_PER_SECOND),
                        value_of_uint(1), value_of_uint(bytes));
}

static int emit_heat(struct inquiry *inquiry, const struct tenancy *tenancy)
{
    const Meta__RegionStats *stats = tenancy->stats;
    if (emit_if_hot(inquiry, tenancy, "write", stats->written_keys, stats->written_bytes) < 0)
        return -1;
    return emit_if_hot(inquiry, tenancy, "read", stats->read_keys, stats->read_bytes);
}

static int describe_hot_regions(struct inquiry *inquiry, const struct table *table)
{
    return visit_tenancies(inquiry, table, emit_heat);
}

static const struct column store_columns[] = {
    SIGNED_COLUMN("STORE_ID"),     VARCHAR_COLUMN("ADDRESS", ADDRESS_BYTES_MAX),
    SIGNED_COLUMN("STORE_STATE"),  NAME_COLUMN("STORE_STATE_NAME"),
    TEXT_COLUMN("LABEL"),          NAME_COLUMN("VERSION"),
    NAME_COLUMN("CAPACITY"),       NAME_COLUMN("AVAILABLE"),
    SIGNED_COLUMN("LEADER_COUNT"), SIGNED_COLUMN("LEADER_WEIGHT"),
    SIGNED_COLUMN("LEADER_SCORE"), SIGNED_COLUMN("LEADER_SIZE"),
    SIGNED_COLUMN("REGION_COUNT"), SIGNED_COLUMN("REGION_WEIGHT"),
    SIGNED_COLUMN("REGION_SCORE"), SIGNED_COLUMN("REGION_SIZE"),
    DATETIME_COLUMN("START_TS"),   DATETIME_COLUMN("LAST_HEARTBEAT_TS"),
    NAME_COLUMN("UPTIME"),
};

static struct value labels(struct inquiry *inquiry, const Meta__Store *store)
{
    struct buf *text = &inquiry->text;
    buf_put_string(text, "[{\"key\": \"host\", \"value\": ");
    json_quote(slice_of_string(store->host), text);
    if (store->zone[0] != '\0') {
        buf_put_string(text, "}, {\"key\": \"zone\", \"value\": ");
        json_quote(slice_of_string(store->zone), text);
    }
    buf_put_string(text, "}]");
    return inquiry_take_text(inquiry);
}

static struct value gibibytes(struct inquiry *inquiry, uint64_t bytes)
{
    return text_value(arena_printf(&inquiry->arena, "%.1fGiB", (double)bytes / (double)(1024 * MIB)));
}

static int produce_stores(struct inquiry *inquiry)
{
    const struct services *services = inquiry->context->services;
    Pd__Empty request = PD__EMPTY__INIT;
    const Pd__StoresResponse *response =
        pd_call(services->pd, RPC_PD_GET_STORES, &request, pd_deadline_ms(services), &inquiry->arena, inquiry->err);
    if (response == NULL)
        return -1;
    for (size_t i = 0; i < response->n_stores; i++) {
        const Pd__StoreStatus *status = response->stores[i];
        if (status->store != NULL &&
            INQUIRY_EMIT(inquiry, value_of_uint(status->store->id), text_value(status->store->address),
                         value_of_uint(0), text_value(status->is_up ? "Up" : "Disconnected"),
                         labels(inquiry, status->store), VALUE_OF_NULL, gibibytes(inquiry, status->capacity_bytes),
                         gibibytes(inquiry, status->available_bytes), value_of_uint(status->leader_count),
                         value_of_uint(1), value_of_uint(status->leader_count), VALUE_OF_NULL,
                         value_of_uint(status->replica_count), value_of_uint(1), value_of_uint(status->replica_count),
                         VALUE_OF_NULL, VALUE_OF_NULL, VALUE_OF_NULL, VALUE_OF_NULL) < 0)
            return -1;
    }
    return 0;
}

const struct system_table cluster_tables[] = {
    {SYSTEM_TABLE("TIKV_REGION_STATUS", region_columns), .privilege = PRIV_PROCESS, .describe = describe_regions,
     .schema_column = 4, .name_column = 5},
    {SYSTEM_TABLE("TIDB_HOT_REGIONS", hot_region_columns), .privilege = PRIV_PROCESS, .describe = describe_hot_regions,
     .schema_column = 2, .name_column = 3},
    {SYSTEM_TABLE("TIKV_STORE_STATUS", store_columns), .privilege = PRIV_PROCESS, .produce = produce_stores},
    {{0}},
};
