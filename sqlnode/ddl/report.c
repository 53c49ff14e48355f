#include "sqlnode/ddl/report.h"

#include "sqlnode/exec/exec.h"

#define REPORT_COLLATION (&collations[COLLATE_UTF8MB4_GENERAL_CI])
#define REPORT_TEXT_CHARS 1024

void report_begin(struct report *report, const char *const *names, size_t count, struct error *err)
{
    struct arena *arena = &report->context->arena;
    struct result_column *results = ARENA_ARRAY(arena, struct result_column, count);
    struct column *columns = ARENA_ARRAY(arena, struct column, count);
    for (size_t i = 0; i < count; i++) {
        char mark = names[i][0];
        struct type type = mark == '#' || mark == '-' ? type_integer(TYPE_BIGINT, mark == '#')
                           : mark == '%'              ? type_of(TYPE_DOUBLE)
                                                      : type_varchar(REPORT_TEXT_CHARS, REPORT_COLLATION);
        results[i] = (struct result_column){.name = names[i] + !type_is_string(&type), .type = type};
        columns[i] = (struct column){.name = results[i].name, .id = (uint32_t)i + 1, .type = type};
    }
    struct table *table = ARENA_NEW(arena, struct table);
    *table = (struct table){.database = "", .name = "", .kind = TABLE_VIRTUAL, .collation = REPORT_COLLATION};
    table->columns = columns;
    table->column_count = table->public_column_count = count;

    report->err = err;
    report->column_count = count;
    report->row = ARENA_ARRAY(arena, struct value, count);
    report->has_failed =
        (report->where != NULL && statement_bind_row_expr(report->context, table, report->where, "where clause", arena,
                                                          &report->condition, err) < 0) ||
        report->sink->columns(report->sink, results, count, err) < 0;
}

bool report_may_want(const struct report *report, struct slice first)
{
    return report->like == NULL || collation_like(REPORT_COLLATION, first, slice_of_string(report->like), '\\', NULL);
}

static int send_row(struct report *report)
{
    struct eval *eval = &report->context->eval;
    bool is_wanted = report_may_want(report, value_slice(report->row[0]));
    struct arena *outer = eval->arena;
    eval->arena = &report->row_arena;
    int result = is_wanted && report->condition != NULL
                     ? expr_test(eval, report->condition, report->row, &is_wanted, report->err)
                     : 0;
    eval->arena = outer;
    return result == 0 && is_wanted ? report->sink->row(report->sink, report->row, report->err) : result;
}

void report_value(struct report *report, struct value value)
{
    if (report->has_failed)
        return;
    report->row[report->filled++] = value_copy(value, &report->row_arena);
    if (report->filled < report->column_count)
        return;
    report->has_failed = send_row(report) < 0;
    report->filled = 0;
    arena_reset(&report->row_arena);
}

void report_text(struct report *report, const char *text)
{
    report_value(report, text != NULL ? value_of_string(slice_of_string(text)) : VALUE_OF_NULL);
}

void report_buf(struct report *report, struct buf *text)
{
    report_value(report, value_of_string(text->len > 0 ? buf_slice(text) : SLICE_LITERAL("")));
    buf_fini(text);
    *text = (struct buf){0};
}

void report_number(struct report *report, uint64_t number)
{
    report_value(report, value_of_uint(number));
}

void report_nulls(struct report *report, size_t count)
{
    for (size_t i = 0; i < count; i++)
        report_value(report, VALUE_OF_NULL);
}

void report_time(struct report *report, uint64_t unix_s)
{
    if (unix_s == 0) {
        report_nulls(report, 1);
        return;
    }
    struct eval then = {.now_micros = (int64_t)unix_s * MICROS_PER_SECOND,
                        .time_zone = report->context->eval.time_zone};
    struct type type = type_of(TYPE_DATETIME);
    struct buf text = {0};
    value_format(eval_now(&then, &type), &type, NULL, &text);
    report_buf(report, &text);
}

int report_end(struct report *report)
{
    arena_fini(&report->row_arena);
    return report->has_failed ? -1 : 0;
}
