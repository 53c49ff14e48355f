/* Databases, tables, views and partitions. */
#include "common/rpc/message.h"
#include "common/types/temporal.h"
#include "sqlnode/catalog/format.h"
#include "sqlnode/ddl/describe.h"
#include "sqlnode/inspect/system_table.h"
#include "sqlnode/table/keys.h"

#define FORMAT_VERSION 10 /* of MySQL's table files, which it still reports */

static const struct column schemata_columns[] = {
    NAME_COLUMN("CATALOG_NAME"),           NAME_COLUMN("SCHEMA_NAME"), NAME_COLUMN("DEFAULT_CHARACTER_SET_NAME"),
    NAME_COLUMN("DEFAULT_COLLATION_NAME"), NAME_COLUMN("SQL_PATH"),    NAME_COLUMN("DEFAULT_ENCRYPTION"),
};

static int produce_schemata(struct inquiry *inquiry)
{
    const struct rights *rights = &inquiry->context->rights;
    struct database_list databases = schema_databases(inquiry->context->schema, &inquiry->arena);
    for (size_t i = 0; i < databases.len; i++) {
        const struct database *database = databases.items[i];
        if (!rights_see_database(rights, database->name) && !rights_have_global(rights, PRIV_SHOW_DATABASES))
            continue;
        if (INQUIRY_EMIT(inquiry, CATALOG_NAME, text_value(database->name),
                         text_value(database->collation->charset->name), text_value(database->collation->name),
                         VALUE_OF_NULL, yes_or_no(false)) < 0)
            return -1;
    }
    return 0;
}

/* ---- Sizes ---- */

struct size {
    uint64_t rows;
    uint64_t bytes;
};

/* From pd's estimates. A region that several tables share counts for the one in which it starts. */
static int add_size(struct inquiry *inquiry, const struct table *table, const struct partition *partition,
                    struct size *size)
{
    if (table->kind != TABLE_STORED ||
        !(inquiry_wants(inquiry, "TABLE_ROWS") || inquiry_wants(inquiry, "DATA_LENGTH") ||
          inquiry_wants(inquiry, "AVG_ROW_LENGTH")))
        return 0;
    struct key_range range = partition_range(partition->id, &inquiry->arena);
    struct region_reports reports = {0};
    if (kv_list_regions(inquiry->context->services->kv, range, &inquiry->arena, &reports, inquiry->err) < 0)
        return -1;
    size_t keys_per_row = table->index_count + table->has_row_id;
    for (size_t i = 0; i < reports.len; i++) {
        const Pd__RegionReport *report = reports.items[i];
        if (report->stats != NULL && key_range_contains(range, slice_of_bytes(report->region->start_key))) {
            size->rows += report->stats->approximate_keys / keys_per_row;
            size->bytes += report->stats->approximate_bytes;
        }
    }
    return 0;
}

static uint64_t row_bytes(struct size size)
{
    return size.rows > 0 ? size.bytes / size.rows : 0;
}

static struct value creation_time(const struct table *table)
{
    return table->kind == TABLE_VIRTUAL
               ? VALUE_OF_NULL
               : datetime_from_epoch_micros((int64_t)table->created_unix_s * MICROS_PER_SECOND);
}

/* ---- TABLES ---- */

static const struct column tables_columns[] = {
    NAME_COLUMN("TABLE_CATALOG"),
    NAME_COLUMN("TABLE_SCHEMA"),
    NAME_COLUMN("TABLE_NAME"),
    NAME_COLUMN("TABLE_TYPE"),
    NAME_COLUMN("ENGINE"),
    SIGNED_COLUMN("VERSION"),
    NAME_COLUMN("ROW_FORMAT"),
    UNSIGNED_COLUMN("TABLE_ROWS"),
    UNSIGNED_COLUMN("AVG_ROW_LENGTH"),
    UNSIGNED_COLUMN("DATA_LENGTH"),
    UNSIGNED_COLUMN("MAX_DATA_LENGTH"),
    UNSIGNED_COLUMN("INDEX_LENGTH"),
    UNSIGNED_COLUMN("DATA_FREE"),
    UNSIGNED_COLUMN("AUTO_INCREMENT"),
    TIMESTAMP_COLUMN("CREATE_TIME"),
    DATETIME_COLUMN("UPDATE_TIME"),
    DATETIME_COLUMN("CHECK_TIME"),
    NAME_COLUMN("TABLE_COLLATION"),
    SIGNED_COLUMN("CHECKSUM"),
    VARCHAR_COLUMN("CREATE_OPTIONS", 256),
    TEXT_COLUMN("TABLE_COMMENT"),
    SIGNED_COLUMN("TIDB_TABLE_ID"),
    NAME_COLUMN("TIDB_ROW_ID_SHARDING_INFO"),
    NAME_COLUMN("TIDB_PK_TYPE"),
};

static struct value sharding_info(struct inquiry *inquiry, const struct table *table)
{
    if (table->kind != TABLE_STORED)
        return VALUE_OF_NULL;
    if (table->auto_id.kind == AUTO_ID_RANDOM) {
        buf_printf(&inquiry->text, "PK_AUTO_RANDOM_BITS=%u", table->auto_id.shard_bits);
        if (table->auto_id.range_bits != 64)
            buf_printf(&inquiry->text, ", RANGE BITS=%u", table->auto_id.range_bits);
    } else if (table->row_id_shard_bits > 0) {
        buf_printf(&inquiry->text, "SHARD_BITS=%u", table->row_id_shard_bits);
    } else {
        bool key_is_handle = !table->has_row_id && table_has_integer_handle(table);
        buf_put_string(&inquiry->text, key_is_handle ? "NOT_SHARDED(PK_IS_HANDLE)" : "NOT_SHARDED");
    }
    return inquiry_take_text(inquiry);
}

static int describe_status(struct inquiry *inquiry, const struct table *table)
{
    static const char *const kinds[] = {[TABLE_STORED] = "BASE TABLE",
                                        [TABLE_VIEW] = "VIEW",
                                        [TABLE_SEQUENCE] = "SEQUENCE",
                                        [TABLE_VIRTUAL] = "SYSTEM VIEW"};
    const struct services *services = inquiry->context->services;
    bool is_stored = table->kind == TABLE_STORED;
    struct size size = {0};
    for (size_t i = 0; i < table->partitioning.partition_count; i++) {
        if (add_size(inquiry, table, &table->partitioning.partitions[i], &size) < 0)
            return -1;
    }
    uint64_t next_id = 0;
    if (table->auto_id.kind == AUTO_ID_INCREMENT && inquiry_wants(inquiry, "AUTO_INCREMENT") &&
        autoid_next_unreserved(services->io, services->pd, table->auto_id.counter.id, &next_id, inquiry->err) < 0)
        return -1;
    const char *options = table->partitioning.method != PARTITION_NONE ? "partitioned" : "";
    const char *key_type = table->has_row_id ? "NONCLUSTERED" : "CLUSTERED";
    return INQUIRY_EMIT(inquiry, CATALOG_NAME, text_value(table->database), text_value(table->name),
                        text_value(kinds[table->kind]), text_value(is_stored ? "InnoDB" : NULL),
                        number_if(is_stored, FORMAT_VERSION), text_value(is_stored ? "Dynamic" : NULL),
                        number_if(is_stored, size.rows), number_if(is_stored, row_bytes(size)),
                        number_if(is_stored, size.bytes), number_if(is_stored, 0), number_if(is_stored, 0),
                        number_if(is_stored, 0), number_if(next_id != 0, next_id), creation_time(table), VALUE_OF_NULL,
                        VALUE_OF_NULL, text_value(is_stored ? table->collation->name : NULL), VALUE_OF_NULL,
                        text_value(table->kind == TABLE_VIEW ? NULL : options),
                        text_or_empty(table->kind == TABLE_VIEW ? "VIEW" : table->comment),
                        number_if(table->kind != TABLE_VIRTUAL, shown_table_id(table)), sharding_info(inquiry, table),
                        text_value(is_stored ? key_type : NULL));
}

/* ---- VIEWS ---- */

static const struct column views_columns[] = {
    NAME_COLUMN("TABLE_CATALOG"),        NAME_COLUMN("TABLE_SCHEMA"),  NAME_COLUMN("TABLE_NAME"),
    TEXT_COLUMN("VIEW_DEFINITION"),      NAME_COLUMN("CHECK_OPTION"),  NAME_COLUMN("IS_UPDATABLE"),
    VARCHAR_COLUMN("DEFINER", 288),      NAME_COLUMN("SECURITY_TYPE"), NAME_COLUMN("CHARACTER_SET_CLIENT"),
    NAME_COLUMN("COLLATION_CONNECTION"),
};

static int describe_view_definition(struct inquiry *inquiry, const struct table *table)
{
    const struct view *view = &table->view;
    if (table->kind != TABLE_VIEW)
        return 0;
    unsigned to_show = PRIV_SELECT | PRIV_SHOW_VIEW;
    bool is_shown = (rights_privileges(&inquiry->context->rights, table->database, table->name) & to_show) == to_show;
    buf_printf(&inquiry->text, "%s@%s", view->definer_user, view->definer_host);
    return INQUIRY_EMIT(inquiry, CATALOG_NAME, text_value(table->database), text_value(table->name),
                        text_value(is_shown ? view->select : ""),
                        text_value(view->check_option != NULL ? view->check_option : "NONE"), yes_or_no(false),
                        inquiry_take_text(inquiry), text_value(view->security), text_value(view->client_charset),
                        text_value(view->connection_collation));
}

/* ---- PARTITIONS ---- */

static const struct column partitions_columns[] = {
    NAME_COLUMN("TABLE_CATALOG"),
    NAME_COLUMN("TABLE_SCHEMA"),
    NAME_COLUMN("TABLE_NAME"),
    NAME_COLUMN("PARTITION_NAME"),
    NAME_COLUMN("SUBPARTITION_NAME"),
    UNSIGNED_COLUMN("PARTITION_ORDINAL_POSITION"),
    UNSIGNED_COLUMN("SUBPARTITION_ORDINAL_POSITION"),
    NAME_COLUMN("PARTITION_METHOD"),
    NAME_COLUMN("SUBPARTITION_METHOD"),
    VARCHAR_COLUMN("PARTITION_EXPRESSION", 2048),
    VARCHAR_COLUMN("SUBPARTITION_EXPRESSION", 2048),
    TEXT_COLUMN("PARTITION_DESCRIPTION"),
    UNSIGNED_COLUMN("TABLE_ROWS"),
    UNSIGNED_COLUMN("AVG_ROW_LENGTH"),
    UNSIGNED_COLUMN("DATA_LENGTH"),
    UNSIGNED_COLUMN("MAX_DATA_LENGTH"),
    UNSIGNED_COLUMN("INDEX_LENGTH"),
    UNSIGNED_COLUMN("DATA_FREE"),
    TIMESTAMP_COLUMN("CREATE_TIME"),
    DATETIME_COLUMN("UPDATE_TIME"),
    DATETIME_COLUMN("CHECK_TIME"),
    SIGNED_COLUMN("CHECKSUM"),
    TEXT_COLUMN("PARTITION_COMMENT"),
    VARCHAR_COLUMN("NODEGROUP", 256),
    VARCHAR_COLUMN("TABLESPACE_NAME", 268),
    SIGNED_COLUMN("TIDB_PARTITION_ID"),
};

static const char *method_name(const struct partitioning *partitioning)
{
    static const char *const names[][2] = {
        [PARTITION_RANGE] = {"RANGE", "RANGE COLUMNS"},
        [PARTITION_LIST] = {"LIST", "LIST COLUMNS"},
        [PARTITION_HASH] = {"HASH", "HASH"},
        [PARTITION_KEY] = {"KEY", "KEY"},
    };
    return names[partitioning->method][partitioning->expression == NULL];
}

static struct value partition_expression(struct inquiry *inquiry, const struct table *table)
{
    const struct partitioning *partitioning = &table->partitioning;
    if (partitioning->expression != NULL || partitioning->method == PARTITION_NONE)
        return text_value(partitioning->expression);
    format_column_names(table, partitioning->columns, partitioning->column_count, ",", &inquiry->text);
    return inquiry_take_text(inquiry);
}

static struct value partition_description(struct inquiry *inquiry, const struct table *table,
                                          const struct partition *partition)
{
    if (partition->value_count == 0 && !partition->is_default)
        return VALUE_OF_NULL;
    describe_partition_values(table, partition, &inquiry->text);
    return inquiry_take_text(inquiry);
}

static int describe_partitions(struct inquiry *inquiry, const struct table *table)
{
    const struct partitioning *partitioning = &table->partitioning;
    bool is_partitioned = partitioning->method != PARTITION_NONE;
    for (size_t i = 0; table->kind == TABLE_STORED && i < partitioning->partition_count; i++) {
        const struct partition *partition = &partitioning->partitions[i];
        struct size size = {0};
        if (add_size(inquiry, table, partition, &size) < 0 ||
            INQUIRY_EMIT(inquiry, CATALOG_NAME, text_value(table->database), text_value(table->name),
                         text_value(is_partitioned ? partition->name : NULL), VALUE_OF_NULL,
                         number_if(is_partitioned, i + 1), VALUE_OF_NULL, text_value(method_name(partitioning)),
                         VALUE_OF_NULL, partition_expression(inquiry, table), VALUE_OF_NULL,
                         partition_description(inquiry, table, partition), value_of_uint(size.rows),
                         value_of_uint(row_bytes(size)), value_of_uint(size.bytes), value_of_uint(0), value_of_uint(0),
                         value_of_uint(0), creation_time(table), VALUE_OF_NULL, VALUE_OF_NULL, VALUE_OF_NULL,
                         text_or_empty(partition->comment), text_value(is_partitioned ? "default" : ""), VALUE_OF_NULL,
                         number_if(is_partitioned, partition->id)) < 0)
            return -1;
    }
    return 0;
}

const struct system_table definition_tables[] = {
    {SYSTEM_TABLE("SCHEMATA", schemata_columns), .produce = produce_schemata},
    {SYSTEM_TABLE("TABLES", tables_columns), .describe = describe_status, .schema_column = 1, .name_column = 2},
    {SYSTEM_TABLE("VIEWS", views_columns), .describe = describe_view_definition, .schema_column = 1, .name_column = 2},
    {SYSTEM_TABLE("PARTITIONS", partitions_columns), .describe = describe_partitions, .schema_column = 1,
     .name_column = 2},
    {{0}},
};
