/* The result of a SHOW or ADMIN statement, with its LIKE or WHERE applied. After a failure the other calls do nothing,
 * and report_end() tells of it. */
#pragma once

#include "sqlnode/context/context.h"
#include "sqlnode/exec/result.h"
#include "sqlnode/parse/ast.h"

struct report {
    struct context *context;
    struct result_sink *sink;
    const char *like;             /* optional: a pattern for the first column */
    const struct ast_expr *where; /* optional */

    const struct expr *condition;
    struct value *row;
    size_t column_count;
    size_t filled;
    struct arena row_arena;
    bool has_failed;
    struct error *err;
};

/* Set the first group of fields, and zero the rest. A column is text, unless its name starts with '#' for an unsigned
 * number, '-' for a signed one, or '%' for a double. The names must outlive the statement. */
void report_begin(struct report *report, const char *const *names, size_t count, struct error *err);
#define REPORT_BEGIN(report, err, ...) \
    report_begin((report), (const char *const[]){__VA_ARGS__}, ARRAY_LEN(((const char *const[]){__VA_ARGS__})), (err))

/* Whether a row with this first column passes LIKE, for rows that are costly to make. */
bool report_may_want(const struct report *report, struct slice first);

/* Each fills the next column, and the last column sends the row, which may yield. */
void report_value(struct report *report, struct value value);
/* NULL gives NULL. */
void report_text(struct report *report, const char *text);
/* Takes the contents, and leaves the buf empty. */
void report_buf(struct report *report, struct buf *text);
void report_number(struct report *report, uint64_t number);
void report_nulls(struct report *report, size_t count);
/* In the session's time zone. 0 gives NULL. */
void report_time(struct report *report, uint64_t unix_s);

MUST_CHECK int report_end(struct report *report);
