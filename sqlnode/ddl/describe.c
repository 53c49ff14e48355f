#include "sqlnode/ddl/describe.h"

#include <inttypes.h>

#include "sqlnode/catalog/format.h"
#include "sqlnode/table/sequence.h"

static void put_comment(const char *prefix, const char *comment, struct buf *out)
{
    if (comment == NULL)
        return;
    buf_put_string(out, prefix);
    quote_string(slice_of_string(comment), out);
}

static void put_now(const struct type *type, struct buf *out)
{
    buf_put_string(out, "CURRENT_TIMESTAMP");
    if (type->scale > 0)
        buf_printf(out, "(%u)", type->scale);
}

static void put_bits(uint64_t bits, struct buf *out)
{
    buf_put_string(out, "b'");
    for (int i = bits == 0 ? 0 : 63 - __builtin_clzll(bits); i >= 0; i--)
        buf_put_byte(out, '0' + (bits >> i & 1));
    buf_put_byte(out, '\'');
}

/* A constant default as UTF-8 text, quoted if `is_sql`. Bytes that are not text are shown in hex. */
static void put_constant(const struct context *context, const struct column *column, bool is_sql, struct buf *out)
{
    const struct type *type = &column->type;
    const struct charset *utf8 = &charsets[CHARSET_UTF8MB4];
    if (type->id == TYPE_BIT) {
        put_bits(column->default_value.u, out);
        return;
    }
    struct arena arena = {0};
    struct buf formatted = {0};
    value_format(column->default_value, type, context->eval.time_zone, &formatted);
    struct slice text = buf_slice(&formatted);
    if (type->collation != NULL && charset_convert(type->collation->charset, utf8, &text, &arena) != CHARSET_LOSSLESS) {
        buf_put_string(out, "0x");
        buf_put_hex(out, buf_slice(&formatted));
    } else if (is_sql) {
        quote_string(text, out);
    } else {
        buf_put(out, text);
    }
    buf_fini(&formatted);
    arena_fini(&arena);
}

static void put_default(const struct context *context, const struct table *table, const struct column *column,
                        bool is_sql, struct buf *out)
{
    switch (column->default_kind) {
    case DEFAULT_NONE:
        buf_put_string(out, "NULL");
        break;
    case DEFAULT_CONSTANT:
        put_constant(context, column, is_sql, out);
        break;
    case DEFAULT_NOW:
        put_now(&column->type, out);
        break;
    case DEFAULT_EXPRESSION:
        buf_printf(out, is_sql ? "(%s)" : "%s", column->default_expression);
        break;
    case DEFAULT_SEQUENCE:
        buf_put_string(out, is_sql ? "(nextval(" : "nextval(");
        /* A dump may be restored under another name. */
        if (!name_equal(column->default_sequence.database, table->database)) {
            quote_name(column->default_sequence.database, out);
            buf_put_byte(out, '.');
        }
        quote_name(column->default_sequence.name, out);
        buf_put_string(out, is_sql ? "))" : ")");
        break;
    }
}

bool describe_default(const struct context *context, const struct table *table, const struct column *column,
                      struct buf *out)
{
    if (column->default_kind != DEFAULT_NONE)
        put_default(context, table, column, false, out);
    return column->default_kind != DEFAULT_NONE;
}

static enum auto_id_kind auto_id_of(const struct table *table, const struct column *column)
{
    return table->auto_id.column == column_position(table, column) ? table->auto_id.kind : AUTO_ID_NONE;
}

void describe_extra(const struct table *table, const struct column *column, struct buf *out)
{
    size_t start = out->len;
    bool has_generated_default = column->default_kind > DEFAULT_CONSTANT;
    if (auto_id_of(table, column) != AUTO_ID_NONE)
        buf_put_string(out, table->auto_id.kind == AUTO_ID_INCREMENT ? "auto_increment" : "auto_random");
    if (column->generation_expression != NULL)
        buf_put_string(out, column->is_declared_stored ? "STORED GENERATED" : "VIRTUAL GENERATED");
    if (has_generated_default)
        buf_put_string(out, "DEFAULT_GENERATED");
    if (column->is_now_on_update) {
        buf_put_string(out, has_generated_default ? " on update " : "on update ");
        put_now(&column->type, out);
    }
    if (column->visibility == COLUMN_INVISIBLE)
        buf_put_string(out, out->len > start ? " INVISIBLE" : "INVISIBLE");
}

void describe_column(const struct context *context, const struct table *table, const struct column *column,
                     struct buf *out)
{
    const struct type *type = &column->type;
    quote_name(column->name, out);
    buf_put_byte(out, ' ');
    type_format(type, out);
    if (type->collation != NULL && type->collation != table->collation &&
        (type->collation != COLLATION_BINARY || !type_is_string(type)))
        buf_printf(out, " CHARACTER SET %s COLLATE %s", type->collation->charset->name, type->collation->name);
    if (column->generation_expression != NULL)
        buf_printf(out, " GENERATED ALWAYS AS (%s) %s", column->generation_expression,
                   column->is_declared_stored ? "STORED" : "VIRTUAL");
    if (!type->is_nullable || type->id == TYPE_TIMESTAMP)
        buf_put_string(out, type->is_nullable ? " NULL" : " NOT NULL");
    if (column->default_kind != DEFAULT_NONE ||
        (type->is_nullable && column->generation_expression == NULL && type->id != TYPE_TEXT)) {
        buf_put_string(out, " DEFAULT ");
        put_default(context, table, column, true, out);
    }
    if (column->is_now_on_update) {
        buf_put_string(out, " ON UPDATE ");
        put_now(type, out);
    }
    if (auto_id_of(table, column) == AUTO_ID_INCREMENT)
        buf_put_string(out, " AUTO_INCREMENT");
    if (auto_id_of(table, column) == AUTO_ID_RANDOM) {
        buf_printf(out, " /*T![auto_rand] AUTO_RANDOM(%u", table->auto_id.shard_bits);
        if (table->auto_id.range_bits != 64)
            buf_printf(out, ", %u", table->auto_id.range_bits);
        buf_put_string(out, ") */");
    }
    if (column->visibility == COLUMN_INVISIBLE)
        buf_put_string(out, " /*!80023 INVISIBLE */");
    put_comment(" COMMENT ", column->comment, out);
}

static void put_index(const struct table *table, const struct index *index, struct buf *out)
{
    buf_put_string(out, index->is_primary ? "PRIMARY KEY" : index->is_unique ? "UNIQUE KEY " : "KEY ");
    if (!index->is_primary)
        quote_name(index->name, out);
    for (size_t i = 0; i < index->part_count; i++) {
        const struct index_part *part = &index->parts[i];
        buf_put_string(out, i == 0 ? " (" : ",");
        const struct column *column = &table->columns[part->column];
        if (column->visibility == COLUMN_INDEX_PART)
            buf_printf(out, "(%s)", column->generation_expression);
        else
            quote_name(column->name, out);
        if (part->prefix_chars > 0)
            buf_printf(out, "(%u)", part->prefix_chars);
        buf_put_string(out, part->is_descending ? " DESC" : "");
    }
    buf_put_byte(out, ')');
    put_comment(" COMMENT ", index->comment, out);
    if (index->is_invisible)
        buf_put_string(out, " /*!80000 INVISIBLE */");
    if (index->is_primary)
        buf_printf(out, " /*T![clustered_index] %s */", index->is_clustered ? "CLUSTERED" : "NONCLUSTERED");
    if (index->shard_bits > 0)
        buf_printf(out, " /*T! SHARD_BITS=%u */", index->shard_bits);
}

static void put_items(const struct context *context, const struct table *table, struct buf *out)
{
    for (size_t i = 0; i < table_named_column_count(table); i++) {
        buf_put_string(out, i > 0 ? ",\n  " : "  ");
        describe_column(context, table, &table->columns[i], out);
    }
    for (size_t i = 0; i < table->index_count; i++) {
        if (table->indexes[i].state != STATE_PUBLIC)
            continue;
        buf_put_string(out, ",\n  ");
        put_index(table, &table->indexes[i], out);
    }
    for (size_t i = 0; i < table->foreign_key_count; i++) {
        if (table->foreign_keys[i].state != STATE_PUBLIC)
            continue;
        buf_put_string(out, ",\n  ");
        format_foreign_key(table, &table->foreign_keys[i], out);
    }
    for (size_t i = 0; i < table->check_count; i++) {
        const struct check_constraint *check = &table->checks[i];
        if (check->state != STATE_PUBLIC)
            continue;
        buf_put_string(out, ",\n  CONSTRAINT ");
        quote_name(check->name, out);
        buf_printf(out, " CHECK ((%s))%s", check->expression, check->is_enforced ? "" : " /*!80016 NOT ENFORCED */");
    }
}

static void put_options(const struct table *table, uint64_t next_id, struct buf *out)
{
    buf_printf(out, " ENGINE=InnoDB DEFAULT CHARSET=%s", table->collation->charset->name);
    if (table->collation != COLLATION_BINARY)
        buf_printf(out, " COLLATE=%s", table->collation->name);
    if (table->auto_id.kind == AUTO_ID_INCREMENT && next_id > 1)
        buf_printf(out, " AUTO_INCREMENT=%" PRIu64, next_id);
    if (table->auto_id_cache > 0)
        buf_printf(out, " /*T![auto_id_cache] AUTO_ID_CACHE=%" PRIu64 " */", table->auto_id_cache);
    if (table->auto_id.kind == AUTO_ID_RANDOM && next_id > 1)
        buf_printf(out, " /*T![auto_rand_base] AUTO_RANDOM_BASE=%" PRIu64 " */", next_id);
    if (table->row_id_shard_bits > 0 || table->pre_split_bits > 0) {
        buf_put_string(out, " /*T!");
        if (table->row_id_shard_bits > 0)
            buf_printf(out, " SHARD_ROW_ID_BITS=%u", table->row_id_shard_bits);
        if (table->pre_split_bits > 0)
            buf_printf(out, " PRE_SPLIT_REGIONS=%u", table->pre_split_bits);
        buf_put_string(out, " */");
    }
    put_comment(" COMMENT=", table->comment, out);
}

void describe_partition_values(const struct table *table, const struct partition *partition, struct buf *out)
{
    const struct partitioning *partitioning = &table->partitioning;
    bool has_tuples = partitioning->method == PARTITION_LIST && partitioning->width > 1;
    for (size_t i = 0; i < partition->value_count; i++) {
        size_t field = i % partitioning->width;
        struct partition_value value = partition->values[i];
        struct type type = partitioning->expression != NULL ? type_integer(TYPE_BIGINT, value.value.kind == VALUE_UINT)
                                                            : table->columns[partitioning->columns[field]].type;
        buf_put_string(out, i > 0 ? "," : "");
        buf_put_string(out, has_tuples && field == 0 ? "(" : "");
        if (value.is_max)
            buf_put_string(out, "MAXVALUE");
        else
            value_format_literal(value.value, &type, NULL, out);
        buf_put_string(out, has_tuples && field == partitioning->width - 1 ? ")" : "");
    }
    if (partition->is_default)
        buf_put_string(out, partition->value_count > 0 ? ",DEFAULT" : "DEFAULT");
}

static bool has_plain_partitions(const struct partitioning *partitioning)
{
    struct buf name = {0};
    bool is_plain = partitioning->method == PARTITION_HASH || partitioning->method == PARTITION_KEY;
    for (size_t i = 0; is_plain && i < partitioning->partition_count; i++) {
        name.len = 0;
        buf_printf(&name, "p%zu", i);
        is_plain = partitioning->partitions[i].comment == NULL &&
                   strcmp(partitioning->partitions[i].name, buf_string(&name)) == 0;
    }
    buf_fini(&name);
    return is_plain;
}

static void put_partitioning(const struct table *table, struct buf *out)
{
    static const char *const methods[] = {
        [PARTITION_RANGE] = "RANGE", [PARTITION_LIST] = "LIST", [PARTITION_HASH] = "HASH", [PARTITION_KEY] = "KEY"};
    const struct partitioning *partitioning = &table->partitioning;
    buf_printf(out, "\nPARTITION BY %s ", methods[partitioning->method]);
    if (partitioning->expression != NULL) {
        buf_printf(out, "(%s", partitioning->expression);
    } else {
        buf_put_string(out, partitioning->method == PARTITION_KEY ? "(" : "COLUMNS(");
        format_column_names(table, partitioning->columns, partitioning->column_count, ",", out);
    }
    if (has_plain_partitions(partitioning)) {
        buf_printf(out, ") PARTITIONS %zu", partitioning->partition_count);
        return;
    }
    for (size_t i = 0; i < partitioning->partition_count; i++) {
        const struct partition *partition = &partitioning->partitions[i];
        buf_put_string(out, i == 0 ? ")\n(PARTITION " : ",\n PARTITION ");
        quote_name(partition->name, out);
        if (partitioning->method == PARTITION_RANGE || partitioning->method == PARTITION_LIST) {
            buf_put_string(out, partitioning->method == PARTITION_RANGE ? " VALUES LESS THAN (" : " VALUES IN (");
            describe_partition_values(table, partition, out);
            buf_put_byte(out, ')');
        }
        put_comment(" COMMENT ", partition->comment, out);
    }
    buf_put_byte(out, ')');
}

void describe_table(const struct context *context, const struct table *table, uint64_t next_id, struct buf *out)
{
    buf_put_string(out, table->owner != 0 ? "CREATE TEMPORARY TABLE " : "CREATE TABLE ");
    quote_name(table->name, out);
    buf_put_string(out, " (\n");
    put_items(context, table, out);
    buf_put_string(out, "\n)");
    put_options(table, next_id, out);
    if (table->partitioning.method != PARTITION_NONE)
        put_partitioning(table, out);
}

void describe_view(const struct table *table, struct buf *out)
{
    const struct view *view = &table->view;
    buf_printf(out, "CREATE ALGORITHM=%s DEFINER=", view->algorithm);
    quote_name(view->definer_user, out);
    buf_put_byte(out, '@');
    quote_name(view->definer_host, out);
    buf_printf(out, " SQL SECURITY %s VIEW ", view->security);
    quote_name(table->name, out);
    for (size_t i = 0; view->has_column_list && i < table->column_count; i++) {
        buf_put_string(out, i == 0 ? " (" : ",");
        quote_name(table->columns[i].name, out);
    }
    buf_printf(out, "%s AS %s", view->has_column_list ? ")" : "", view->select);
    if (view->check_option != NULL)
        buf_printf(out, " WITH %s CHECK OPTION", view->check_option);
}

void describe_sequence(const struct table *table, uint64_t taken_count, struct buf *out)
{
    const struct sequence *sequence = &table->sequence;
    buf_put_string(out, "CREATE SEQUENCE ");
    quote_name(table->name, out);
    buf_printf(out, " start with %" PRId64 " minvalue %" PRId64 " maxvalue %" PRId64 " increment by %" PRId64,
               sequence->start, sequence->min, sequence->max, sequence->increment);
    if (sequence->cache > 0)
        buf_printf(out, " cache %" PRIu64, sequence->cache);
    else
        buf_put_string(out, " nocache");
    buf_put_string(out, sequence->cycles ? " cycle" : " nocycle");
    int64_t next;
    if (!sequence_value_after(sequence, taken_count, &next))
        next = sequence_past_end(sequence);
    if (next != sequence->start)
        buf_printf(out, " restart with %" PRId64, next);
    buf_put_string(out, " ENGINE=InnoDB");
    put_comment(" COMMENT=", table->comment, out);
}

void describe_database(const struct database *database, bool if_not_exists, struct buf *out)
{
    buf_put_string(out, if_not_exists ? "CREATE DATABASE /*!32312 IF NOT EXISTS*/ " : "CREATE DATABASE ");
    quote_name(database->name, out);
    buf_printf(out, " /*!40100 DEFAULT CHARACTER SET %s COLLATE %s */", database->collation->charset->name,
               database->collation->name);
}
