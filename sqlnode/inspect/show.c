/* SHOW statements that are some columns of a system table, under other titles. */
#include "sqlnode/ddl/report.h"
#include "sqlnode/ddl/statement.h"
#include "sqlnode/inspect/inspect.h"
#include "sqlnode/inspect/system_table.h"

#define SHOWN_COLUMNS_MAX 18

enum subject { OF_SERVER, OF_DATABASE, OF_TABLE };

struct shown_column {
    const char *title;
    const char *source; /* NULL if that column is named as the title */
    bool is_only_in_full;
};

static const struct show_form {
    const char *source;
    enum subject subject;
    struct shown_column columns[SHOWN_COLUMNS_MAX + 1]; /* LIKE tests the first */
} forms[] = {
    [AST_SHOW_DATABASES] = {"SCHEMATA", OF_SERVER, {{"Database", "SCHEMA_NAME"}}},
    [AST_SHOW_TABLES] = {"TABLES", OF_DATABASE, {{"Tables_in_", "TABLE_NAME"}, {"Table_type", "TABLE_TYPE", true}}},
    // clang-format off
    [AST_SHOW_TABLE_STATUS] = {"TABLES", OF_DATABASE, {
        {"Name", "TABLE_NAME"}, {"Engine"}, {"Version"}, {"Row_format"}, {"Rows", "TABLE_ROWS"}, {"Avg_row_length"},
        {"Data_length"}, {"Max_data_length"}, {"Index_length"}, {"Data_free"}, {"Auto_increment"}, {"Create_time"},
        {"Update_time"}, {"Check_time"}, {"Collation", "TABLE_COLLATION"}, {"Checksum"}, {"Create_options"},
        {"Comment", "TABLE_COMMENT"}}},
    [AST_SHOW_COLUMNS] = {"COLUMNS", OF_TABLE, {
        {"Field", "COLUMN_NAME"}, {"Type", "COLUMN_TYPE"}, {"Collation", "COLLATION_NAME", true},
        {"Null", "IS_NULLABLE"}, {"Key", "COLUMN_KEY"}, {"Default", "COLUMN_DEFAULT"}, {"Extra"},
        {"Privileges", NULL, true}, {"Comment", "COLUMN_COMMENT", true}}},
    [AST_SHOW_INDEX] = {"STATISTICS", OF_TABLE, {
        {"Table", "TABLE_NAME"}, {"Non_unique"}, {"Key_name", "INDEX_NAME"}, {"Seq_in_index"}, {"Column_name"},
        {"Collation"}, {"Cardinality"}, {"Sub_part"}, {"Packed"}, {"Null", "NULLABLE"}, {"Index_type"}, {"Comment"},
        {"Index_comment"}, {"Visible", "IS_VISIBLE"}, {"Expression"}, {"Clustered"}}},
    [AST_SHOW_CHARSETS] = {"CHARACTER_SETS", OF_SERVER, {
        {"Charset", "CHARACTER_SET_NAME"}, {"Description"}, {"Default collation", "DEFAULT_COLLATE_NAME"}, {"Maxlen"}}},
    [AST_SHOW_COLLATIONS] = {"COLLATIONS", OF_SERVER, {
        {"Collation", "COLLATION_NAME"}, {"Charset", "CHARACTER_SET_NAME"}, {"Id"}, {"Default", "IS_DEFAULT"},
        {"Compiled", "IS_COMPILED"}, {"Sortlen"}, {"Pad_attribute"}}},
    [AST_SHOW_ENGINES] = {"ENGINES", OF_SERVER, {
        {"Engine"}, {"Support"}, {"Comment"}, {"Transactions"}, {"XA"}, {"Savepoints"}}},
    [AST_SHOW_PLUGINS] = {"PLUGINS", OF_SERVER, {
        {"Name", "PLUGIN_NAME"}, {"Status", "PLUGIN_STATUS"}, {"Type", "PLUGIN_TYPE"}, {"Library", "PLUGIN_LIBRARY"},
        {"License", "PLUGIN_LICENSE"}}},
    [AST_SHOW_TRIGGERS] = {"TRIGGERS", OF_DATABASE, {
        {"Trigger", "TRIGGER_NAME"}, {"Event", "EVENT_MANIPULATION"}, {"Table", "EVENT_OBJECT_TABLE"},
        {"Statement", "ACTION_STATEMENT"}, {"Timing", "ACTION_TIMING"}, {"Created"}, {"sql_mode"}, {"Definer"},
        {"character_set_client"}, {"collation_connection"}, {"Database Collation", "DATABASE_COLLATION"}}},
    [AST_SHOW_EVENTS] = {"EVENTS", OF_DATABASE, {
        {"Db", "EVENT_SCHEMA"}, {"Name", "EVENT_NAME"}, {"Definer"}, {"Time zone", "TIME_ZONE"}, {"Type", "EVENT_TYPE"},
        {"Execute at", "EXECUTE_AT"}, {"Interval value", "INTERVAL_VALUE"}, {"Interval field", "INTERVAL_FIELD"},
        {"Starts"}, {"Ends"}, {"Status"}, {"Originator"}, {"character_set_client"}, {"collation_connection"},
        {"Database Collation", "DATABASE_COLLATION"}}},
    [AST_SHOW_ROUTINES] = {"ROUTINES", OF_SERVER, {
        {"Db", "ROUTINE_SCHEMA"}, {"Name", "ROUTINE_NAME"}, {"Type", "ROUTINE_TYPE"}, {"Language", "ROUTINE_BODY"},
        {"Definer"}, {"Modified", "LAST_ALTERED"}, {"Created"}, {"Security_type"}, {"Comment", "ROUTINE_COMMENT"},
        {"character_set_client"}, {"collation_connection"}, {"Database Collation", "DATABASE_COLLATION"}}},
    // clang-format on
};

struct projection {
    struct row_consumer consumer;
    struct report report;
    const struct table *source;
    size_t positions[SHOWN_COLUMNS_MAX];
    size_t count;
    bool wanted[SYSTEM_COLUMNS_MAX];
};

bool inspect_can_show(enum ast_show_kind kind)
{
    return kind < ARRAY_LEN(forms) && forms[kind].source != NULL;
}

static int take_row(struct row_consumer *consumer, const struct value *values, struct error *err)
{
    struct projection *projection = CONTAINER_OF(consumer, struct projection, consumer);
    struct report *report = &projection->report;
    for (size_t i = 0; i < projection->count; i++) {
        struct value value = values[projection->positions[i]];
        struct buf text = {0};
        if (value.kind != VALUE_DATETIME) {
            report_value(report, value);
            continue;
        }
        value_format(value, &projection->source->columns[projection->positions[i]].type,
                     report->context->eval.time_zone, &text);
        report_buf(report, &text);
    }
    return report->has_failed ? -1 : 0;
}

static bool admits(struct row_consumer *consumer, const struct value *values, uint64_t known)
{
    struct projection *projection = CONTAINER_OF(consumer, struct projection, consumer);
    size_t first = projection->positions[0];
    return !(known >> first & 1) || report_may_want(&projection->report, value_slice(values[first]));
}

static int find_subject(struct inquiry *inquiry, const struct ast_show *show)
{
    struct context *context = inquiry->context;
    struct table_name name;
    if (forms[show->kind].subject == OF_SERVER)
        return 0;
    if (qualify(context, show->table, &name, inquiry->err) < 0)
        return -1;
    inquiry->only_database = schema_find_database(context->schema, name.database);
    if (inquiry->only_database == NULL)
        return error_set(inquiry->err, ERR_BAD_DB, "Unknown database '%s'", name.database);
    if (forms[show->kind].subject == OF_DATABASE)
        return 0;
    inquiry->only_table = context_require_table(context, name.database, name.name, inquiry->err);
    return inquiry->only_table != NULL ? 0 : -1;
}

static void begin_report(struct projection *projection, const struct inquiry *inquiry, const struct ast_show *show)
{
    struct arena *arena = &inquiry->context->arena;
    const char *titles[SHOWN_COLUMNS_MAX] = {0};
    for (const struct shown_column *shown = forms[show->kind].columns; shown->title != NULL; shown++) {
        if (shown->is_only_in_full && !show->is_full)
            continue;
        size_t position = 0;
        while (!name_equal(projection->source->columns[position].name,
                           shown->source != NULL ? shown->source : shown->title))
            position++;
        const struct type *type = &projection->source->columns[position].type;
        const char *mark = !type_is_integer(type) ? "" : type->is_unsigned ? "#" : "-";
        titles[projection->count] = arena_printf(arena, "%s%s", mark, shown->title);
        projection->positions[projection->count++] = position;
        projection->wanted[position] = true;
    }
    if (show->kind == AST_SHOW_TABLES)
        titles[0] = arena_printf(arena, "%s%s", titles[0], inquiry->only_database->name);
    if (show->like != NULL && (show->kind == AST_SHOW_TABLES || show->kind == AST_SHOW_DATABASES))
        titles[0] = arena_printf(arena, "%s (%s)", titles[0], show->like);
    report_begin(&projection->report, titles, projection->count, inquiry->err);
}

int inspect_show(struct context *context, const struct ast_show *show, struct result_sink *sink, struct error *err)
{
    struct projection projection = {
        .consumer = {take_row, projection.wanted, admits},
        .report = {.context = context, .sink = sink, .like = show->like, .where = show->where},
        .source = schema_find_table(context->schema, INFORMATION_SCHEMA, forms[show->kind].source),
    };
    struct inquiry inquiry = {context, CONTAINER_OF(projection.source, struct system_table, table),
                              &projection.consumer, err};
    if (find_subject(&inquiry, show) < 0)
        return -1;
    begin_report(&projection, &inquiry, show);
    if (!projection.report.has_failed && inquiry_run(&inquiry) < 0)
        projection.report.has_failed = true;
    return report_end(&projection.report);
}
