/* SHOW statements about the schema. */
#include "sqlnode/ddl/ddl.h"
#include "sqlnode/ddl/describe.h"
#include "sqlnode/ddl/regions.h"
#include "sqlnode/ddl/report.h"
#include "sqlnode/ddl/statement.h"
#include "sqlnode/table/sequence.h"

static const char *or_empty(const char *text)
{
    return text != NULL ? text : "";
}

static int next_of_counter(const struct context *context, struct counter counter, uint64_t *next, struct error *err)
{
    *next = 0;
    return counter.id != 0 ? autoid_next_unreserved(context->services->io, context->services->pd, counter.id, next, err)
                           : 0;
}

static const char *with_pattern(struct report *report, const char *title)
{
    return report->like != NULL ? arena_printf(&report->context->arena, "%s (%s)", title, report->like) : title;
}

static int show_databases(struct report *report, struct error *err)
{
    struct database_list databases = schema_databases(report->context->schema, &report->context->arena);
    const char *title = with_pattern(report, "Database");
    REPORT_BEGIN(report, err, title);
    for (size_t i = 0; i < databases.len; i++)
        report_text(report, databases.items[i]->name);
    return report_end(report);
}

static const char *kind_name(const struct table *table)
{
    static const char *const names[] = {[TABLE_STORED] = "BASE TABLE",
                                        [TABLE_VIEW] = "VIEW",
                                        [TABLE_SEQUENCE] = "SEQUENCE",
                                        [TABLE_VIRTUAL] = "SYSTEM VIEW"};
    return names[table->kind];
}

static int show_tables(struct report *report, const struct database *database, bool is_full, struct error *err)
{
    struct arena *arena = &report->context->arena;
    struct table_list tables = schema_tables(report->context->schema, database->name, arena);
    const char *titles[] = {with_pattern(report, arena_printf(arena, "Tables_in_%s", database->name)), "Table_type"};
    report_begin(report, titles, is_full ? 2 : 1, err);
    for (size_t i = 0; i < tables.len; i++) {
        report_text(report, tables.items[i]->name);
        if (is_full)
            report_text(report, kind_name(tables.items[i]));
    }
    return report_end(report);
}

/* Sizes are NULL: the catalog does not know them. */
static int show_table_status(struct report *report, const struct database *database, struct error *err)
{
    struct table_list tables = schema_tables(report->context->schema, database->name, &report->context->arena);
    REPORT_BEGIN(report, err, "Name", "Engine", "#Version", "Row_format", "#Rows", "#Avg_row_length", "#Data_length",
                 "#Max_data_length", "#Index_length", "#Data_free", "#Auto_increment", "Create_time", "Update_time",
                 "Check_time", "Collation", "#Checksum", "Create_options", "Comment");
    for (size_t i = 0; i < tables.len && !report->has_failed; i++) {
        const struct table *table = tables.items[i];
        bool is_view = table->kind == TABLE_VIEW;
        uint64_t next_id = 0;
        if (!report_may_want(report, slice_of_string(table->name)))
            continue;
        if (table->auto_id.kind == AUTO_ID_INCREMENT)
            report->has_failed = next_of_counter(report->context, table->auto_id.counter, &next_id, err) < 0;
        report_text(report, table->name);
        report_text(report, is_view ? NULL : "InnoDB");
        report_value(report, is_view ? VALUE_OF_NULL : value_of_uint(10));
        report_text(report, is_view ? NULL : "Dynamic");
        report_nulls(report, 6);
        report_value(report, next_id > 0 ? value_of_uint(next_id) : VALUE_OF_NULL);
        report_time(report, table->created_unix_s);
        report_nulls(report, 2);
        report_text(report, is_view ? NULL : table->collation->name);
        report_nulls(report, 1);
        report_text(report, is_view ? NULL : table->partitioning.method != PARTITION_NONE ? "partitioned" : "");
        report_text(report, is_view ? "VIEW" : or_empty(table->comment));
    }
    return report_end(report);
}

static int show_columns(struct report *report, const struct table *table, bool is_full, struct error *err)
{
    static const char *const keys[] = {[COLUMN_KEY_NONE] = "",
                                       [COLUMN_KEY_MULTIPLE] = "MUL",
                                       [COLUMN_KEY_UNIQUE] = "UNI",
                                       [COLUMN_KEY_PRIMARY] = "PRI"};
    if (is_full)
        REPORT_BEGIN(report, err, "Field", "Type", "Collation", "Null", "Key", "Default", "Extra", "Privileges",
                     "Comment");
    else
        REPORT_BEGIN(report, err, "Field", "Type", "Null", "Key", "Default", "Extra");
    for (size_t i = 0; i < table->public_column_count; i++) {
        const struct column *column = &table->columns[i];
        const struct collation *collation = column->type.collation;
        struct buf text = {0};
        report_text(report, column->name);
        type_format(&column->type, &text);
        report_buf(report, &text);
        if (is_full)
            report_text(report, collation != NULL && collation != COLLATION_BINARY ? collation->name : NULL);
        report_text(report, column->type.is_nullable ? "YES" : "NO");
        report_text(report, keys[table_column_key(table, i)]);
        if (describe_default(report->context, column, &text))
            report_buf(report, &text);
        else
            report_nulls(report, 1);
        describe_extra(table, column, &text);
        report_buf(report, &text);
        if (is_full) {
            report_text(report, "select,insert,update,references");
            report_text(report, or_empty(column->comment));
        }
    }
    return report_end(report);
}

static int show_index(struct report *report, const struct table *table, struct error *err)
{
    REPORT_BEGIN(report, err, "Table", "#Non_unique", "Key_name", "#Seq_in_index", "Column_name", "Collation",
                 "#Cardinality", "#Sub_part", "Packed", "Null", "Index_type", "Comment", "Index_comment", "Visible",
                 "Expression", "Clustered");
    for (const struct index *index = table->indexes; index != table->indexes + table->index_count; index++) {
        for (size_t i = 0; index->state == STATE_PUBLIC && i < index->part_count; i++) {
            const struct index_part *part = &index->parts[i];
            report_text(report, table->name);
            report_number(report, !index->is_unique);
            report_text(report, index->name);
            report_number(report, i + 1);
            report_text(report, table->columns[part->column].name);
            report_text(report, part->is_descending ? "D" : "A");
            report_number(report, 0);
            report_value(report, part->prefix_chars > 0 ? value_of_uint(part->prefix_chars) : VALUE_OF_NULL);
            report_nulls(report, 1);
            report_text(report, table->columns[part->column].type.is_nullable ? "YES" : "");
            report_text(report, "BTREE");
            report_text(report, "");
            report_text(report, or_empty(index->comment));
            report_text(report, index->is_invisible ? "NO" : "YES");
            report_nulls(report, 1);
            report_text(report, index->is_clustered ? "YES" : "NO");
        }
    }
    return report_end(report);
}

static int show_create(struct report *report, const struct table *table, enum ast_show_kind kind, struct error *err)
{
    if ((kind == AST_SHOW_CREATE_VIEW && table->kind != TABLE_VIEW) ||
        (kind == AST_SHOW_CREATE_SEQUENCE && table->kind != TABLE_SEQUENCE))
        return error_set(err, ERR_WRONG_OBJECT, "'%s.%s' is not %s", table->database, table->name,
                         kind == AST_SHOW_CREATE_VIEW ? "VIEW" : "SEQUENCE");
    uint64_t next_id;
    if (next_of_counter(report->context, table->auto_id.counter, &next_id, err) < 0)
        return -1;
    struct buf text = {0};
    if (table->kind == TABLE_VIEW) {
        REPORT_BEGIN(report, err, "View", "Create View", "character_set_client", "collation_connection");
        describe_view(table, &text);
    } else if (table->kind == TABLE_SEQUENCE) {
        REPORT_BEGIN(report, err, "Sequence", "Create Sequence");
        describe_sequence(table, &text);
    } else {
        REPORT_BEGIN(report, err, "Table", "Create Table");
        describe_table(report->context, table, next_id, &text);
    }
    report_text(report, table->name);
    report_buf(report, &text);
    if (table->kind == TABLE_VIEW) {
        report_text(report, table->view.client_charset);
        report_text(report, table->view.connection_collation);
    }
    return report_end(report);
}

static void report_counter(struct report *report, const struct table *table, const char *column, struct counter counter,
                           const char *type)
{
    uint64_t next;
    if (counter.id == 0 || report->has_failed)
        return;
    report->has_failed = next_of_counter(report->context, counter, &next, report->err) < 0;
    struct value value = value_of_uint(next);
    if (table->kind == TABLE_SEQUENCE) {
        value.kind = VALUE_INT;
        if (!sequence_value_after(&table->sequence, next - 1, &value.i))
            value = VALUE_OF_NULL;
    }
    report_text(report, table->database);
    report_text(report, table->name);
    report_text(report, column);
    report_value(report, value);
    report_text(report, type);
}

static int show_next_row_id(struct report *report, const struct table *table, struct error *err)
{
    const char *next_title = table->kind == TABLE_SEQUENCE ? "-NEXT_GLOBAL_ROW_ID" : "#NEXT_GLOBAL_ROW_ID";
    REPORT_BEGIN(report, err, "DB_NAME", "TABLE_NAME", "COLUMN_NAME", next_title, "ID_TYPE");
    report_counter(report, table, ROW_ID_NAME, table->row_id_counter, "_TIDB_ROWID");
    if (table->auto_id.kind != AUTO_ID_NONE)
        report_counter(report, table, table->columns[table->auto_id.column].name, table->auto_id.counter,
                       table->auto_id.kind == AUTO_ID_INCREMENT ? "AUTO_INCREMENT" : "AUTO_RANDOM");
    report_counter(report, table, "", table->sequence.counter, "SEQUENCE");
    return report_end(report);
}

static int show_of_database(struct report *report, const struct ast_statement *ast, struct error *err)
{
    struct table_name name;
    if (qualify(report->context, ast->show->table, &name, err) < 0)
        return -1;
    const struct database *database = schema_find_database(report->context->schema, name.database);
    if (database == NULL)
        return error_set(err, ERR_BAD_DB, "Unknown database '%s'", name.database);
    if (ast->show->kind == AST_SHOW_TABLES)
        return show_tables(report, database, ast->show->is_full, err);
    if (ast->show->kind == AST_SHOW_TABLE_STATUS)
        return show_table_status(report, database, err);
    struct buf text = {0};
    describe_database(database, ast->is_conditional, &text);
    REPORT_BEGIN(report, err, "Database", "Create Database");
    report_text(report, database->name);
    report_buf(report, &text);
    return report_end(report);
}

int ddl_show(struct context *context, const struct ast_statement *ast, struct result_sink *sink, struct error *err)
{
    const struct ast_show *show = ast->show;
    struct report report = {.context = context, .sink = sink, .like = show->like, .where = show->where};
    if (show->kind == AST_SHOW_DATABASES)
        return show_databases(&report, err);
    if (show->kind == AST_SHOW_TABLES || show->kind == AST_SHOW_TABLE_STATUS || show->kind == AST_SHOW_CREATE_DATABASE)
        return show_of_database(&report, ast, err);
    const struct table *table = show->kind == AST_SHOW_REGIONS ? require_stored_table(context, show->table, err)
                                                               : require_table(context, show->table, err);
    if (table == NULL)
        return -1;
    switch (show->kind) {
    case AST_SHOW_COLUMNS:
        return show_columns(&report, table, show->is_full, err);
    case AST_SHOW_INDEX:
        return show_index(&report, table, err);
    case AST_SHOW_REGIONS:
        return show_regions(&report, table, show, err);
    case AST_SHOW_NEXT_ROW_ID:
        return show_next_row_id(&report, table, err);
    default:
        return show_create(&report, table, show->kind, err);
    }
}
