/* How a table of information_schema is declared, and how it gives its rows. */
#pragma once

#include "sqlnode/context/context.h"

#define SYSTEM_COLUMNS_MAX 40

/* One reading of a system table. */
struct inquiry {
    struct context *context;
    const struct system_table *source;
    struct row_consumer *consumer;
    struct error *err;
    /* Where these are set, no other database or table is described. */
    const struct database *only_database;
    const struct table *only_table;

    struct arena arena; /* emptied after each table that is described */
    struct buf text;    /* see inquiry_take_text() */
};

struct system_table {
    struct table table;
    size_t show_only_count; /* columns that follow the table's own, for a SHOW statement */

    unsigned privilege; /* the global one that reading it takes, if any */

    /* It has `produce`, or `describe`, or no rows. Both may yield. */
    int (*produce)(struct inquiry *inquiry);
    /* Called for each table that the user may see, unless the query rules out its names in these two columns. */
    int (*describe)(struct inquiry *inquiry, const struct table *table);
    size_t schema_column;
    size_t name_column; /* 0 if it has none */
};

#define SYSTEM_COLUMN(label, ...) \
    { \
        .name = (label), .type = {.is_nullable = true, __VA_ARGS__ } \
    }
#define VARCHAR_COLUMN(label, chars) \
    SYSTEM_COLUMN(label, .id = TYPE_VARCHAR, .length = (chars), .collation = COLLATION_SYSTEM)
#define NAME_COLUMN(label) VARCHAR_COLUMN(label, NAME_CHARS_MAX)
#define TEXT_COLUMN(label) \
    SYSTEM_COLUMN(label, .id = TYPE_TEXT, .length = LONG_TEXT_BYTES, .collation = COLLATION_SYSTEM)
/* SQL for the user to run, which must keep the characters that the system's set lacks. */
#define STATEMENT_COLUMN(label) \
    SYSTEM_COLUMN(label, .id = TYPE_TEXT, .length = LONG_TEXT_BYTES, \
                  .collation = &collations[COLLATE_UTF8MB4_GENERAL_CI])
#define SIGNED_COLUMN(label) SYSTEM_COLUMN(label, .id = TYPE_BIGINT, .length = 20)
#define UNSIGNED_COLUMN(label) SYSTEM_COLUMN(label, .id = TYPE_BIGINT, .length = 20, .is_unsigned = true)
#define DATETIME_COLUMN(label) SYSTEM_COLUMN(label, .id = TYPE_DATETIME, .length = 19)
#define TIMESTAMP_COLUMN(label) SYSTEM_COLUMN(label, .id = TYPE_TIMESTAMP, .length = 19)

/* The `table` of a system table whose columns are the first `count` of `array`. */
#define SYSTEM_TABLE_OF(label, array, count) \
    { \
        .database = INFORMATION_SCHEMA, .name = (label), .kind = TABLE_VIRTUAL, .collation = COLLATION_SYSTEM, \
        .columns = (array), .column_count = (count), .public_column_count = (count), \
        .produce_rows = system_table_produce_rows \
    }
#define SYSTEM_TABLE(label, array) SYSTEM_TABLE_OF(label, array, ARRAY_LEN(array))

MUST_CHECK int system_table_produce_rows(struct context *context, const struct table *table,
                                         struct row_consumer *consumer, struct error *err);
/* Gives all rows to the consumer, and frees what the inquiry holds. */
MUST_CHECK int inquiry_run(struct inquiry *inquiry);

/* Gives one row. Text is in UTF-8, and an integer takes the sign of its column. */
#define INQUIRY_EMIT(inquiry, ...) \
    inquiry_emit((inquiry), (struct value[]){__VA_ARGS__}, ARRAY_LEN(((struct value[]){__VA_ARGS__})))
MUST_CHECK int inquiry_emit(struct inquiry *inquiry, struct value *values, size_t count);

/* Whether the query reads the column; for those that cost a call to pd. */
bool inquiry_wants(const struct inquiry *inquiry, const char *column);
/* Empties `inquiry->text` into a value in its arena. */
struct value inquiry_take_text(struct inquiry *inquiry);

/* NULL for NULL. */
static inline struct value text_value(const char *text)
{
    return text != NULL ? value_of_string(slice_of_string(text)) : VALUE_OF_NULL;
}

static inline struct value text_or_empty(const char *text)
{
    return text_value(text != NULL ? text : "");
}

static inline struct value yes_or_no(bool is_yes)
{
    return text_value(is_yes ? "YES" : "NO");
}

static inline struct value number_if(bool is_known, uint64_t number)
{
    return is_known ? value_of_uint(number) : VALUE_OF_NULL;
}

/* The id in the table's keys, unless it has partitions. */
static inline uint64_t shown_table_id(const struct table *table)
{
    bool has_own_keys = table->kind == TABLE_STORED && table->partitioning.method == PARTITION_NONE;
    return has_own_keys ? table->partitioning.partitions[0].id : table->id;
}

/* MySQL has one catalog. */
#define CATALOG_NAME text_value("def")

/* Each list ends in a table without a name. */
extern const struct system_table definition_tables[], column_tables[], key_tables[], server_tables[], cluster_tables[],
    privilege_tables[], absent_feature_tables[], advice_tables[], hotspot_tables[];
