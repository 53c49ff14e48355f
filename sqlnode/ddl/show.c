/* SHOW CREATE, and the SHOW statements about a table's regions and counters. */
#include "sqlnode/ddl/ddl.h"
#include "sqlnode/ddl/describe.h"
#include "sqlnode/ddl/regions.h"
#include "sqlnode/ddl/report.h"
#include "sqlnode/ddl/statement.h"
#include "sqlnode/table/sequence.h"

static int next_of_counter(const struct context *context, struct counter counter, uint64_t *next, struct error *err)
{
    *next = 0;
    return counter.id != 0 ? autoid_next_unreserved(context->services->io, context->services->pd, counter.id, next, err)
                           : 0;
}

static int show_create(struct report *report, const struct table *table, enum ast_show_kind kind, struct error *err)
{
    if ((kind == AST_SHOW_CREATE_VIEW && table->kind != TABLE_VIEW) ||
        (kind == AST_SHOW_CREATE_SEQUENCE && table->kind != TABLE_SEQUENCE))
        return error_set(err, ERR_WRONG_OBJECT, "'%s.%s' is not %s", table->database, table->name,
                         kind == AST_SHOW_CREATE_VIEW ? "VIEW" : "SEQUENCE");
    uint64_t next_id;
    struct counter counter = table->kind == TABLE_SEQUENCE ? table->sequence.counter : table->auto_id.counter;
    if (next_of_counter(report->context, counter, &next_id, err) < 0)
        return -1;
    struct buf text = {0};
    if (table->kind == TABLE_VIEW) {
        REPORT_BEGIN(report, err, "View", "Create View", "character_set_client", "collation_connection");
        describe_view(table, &text);
    } else if (table->kind == TABLE_SEQUENCE) {
        REPORT_BEGIN(report, err, "Sequence", "Create Sequence");
        /* Dump tools ask with SHOW CREATE TABLE, and have no other way to learn where it stands. */
        struct table unused = *table;
        unused.sequence.next_at_zero = table->sequence.start;
        if (kind == AST_SHOW_CREATE_SEQUENCE)
            describe_sequence(&unused, 0, &text);
        else
            describe_sequence(table, next_id - 1, &text);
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

static int show_create_database(struct report *report, const struct ast_statement *ast, struct error *err)
{
    struct table_name name;
    if (qualify(report->context, ast->show->table, &name, err) < 0)
        return -1;
    const struct database *database = schema_find_database(report->context->schema, name.database);
    if (database == NULL)
        return error_set(err, ERR_BAD_DB, "Unknown database '%s'", name.database);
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
    if (show->kind == AST_SHOW_CREATE_DATABASE)
        return show_create_database(&report, ast, err);
    const struct table *table = show->kind == AST_SHOW_REGIONS ? require_stored_table(context, show->table, err)
                                                               : require_table(context, show->table, err);
    if (table == NULL)
        return -1;
    switch (show->kind) {
    case AST_SHOW_REGIONS:
        return show_regions(&report, table, show, err);
    case AST_SHOW_NEXT_ROW_ID:
        return show_next_row_id(&report, table, err);
    default:
        return show_create(&report, table, show->kind, err);
    }
}
