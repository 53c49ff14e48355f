#include "sqlnode/table/derive.h"

#include <inttypes.h>

int column_convert(struct context *context, const struct column *column, struct value *value, const struct type *from,
                   uint64_t row_number, struct arena *arena, struct error *err)
{
    struct arena *outer = context->eval.arena;
    context->eval.arena = arena;
    int result = eval_assign(&context->eval, value, from, &column->type, column->name, row_number, err);
    context->eval.arena = outer;
    return result;
}

int column_compute(struct context *context, const struct column *column, const struct expr *expr,
                   const struct value *row, uint64_t row_number, struct arena *arena, struct value *value,
                   struct error *err)
{
    struct arena *outer = context->eval.arena;
    context->eval.arena = arena;
    int result = expr_eval(&context->eval, expr, row, value, err);
    context->eval.arena = outer;
    return result < 0 ? -1 : column_convert(context, column, value, &expr->type, row_number, arena, err);
}

int column_replace_null(struct context *context, const struct column *column, bool is_error, struct value *value,
                        struct error *err)
{
    if (!value_is_null(*value) || column->type.is_nullable)
        return 0;
    error_format(err, ERR_BAD_NULL, "Column '%s' cannot be null", column->name);
    if (is_error)
        return -1;
    warnings_add(&context->eval.warnings, LEVEL_WARNING, err->code, "%s", err->message);
    *value = eval_implicit_default(&context->eval, &column->type);
    return 0;
}

static int refuse_truncation(const struct column *column, uint64_t row_number, struct error *err)
{
    return error_set(err, ERR_DATA_TRUNCATED, "Data truncated for column '%s' at row %" PRIu64, column->name,
                     row_number);
}

/* MySQL copies such strings without the checks of an assignment, and so has another error for one that is too long. */
static bool differs_only_in_length(const struct type *a, const struct type *b)
{
    return a->id == b->id && a->collation == b->collation && (a->id == TYPE_CHAR || a->id == TYPE_VARCHAR);
}

static int convert_source(struct context *context, const struct table *table, const struct column *column,
                          const struct value *row, uint64_t row_number, struct arena *arena, struct value *value,
                          struct error *err)
{
    const struct column *source = table_find_column_by_id(table, column->source_column_id);
    *value = row[column_position(table, source)];
    const struct time_zone *own_zone = context->eval.time_zone;
    struct time_zone *zone = NULL;
    if (column->source_time_zone != NULL &&
        (own_zone == NULL || strcmp(time_zone_name(own_zone), column->source_time_zone) != 0) &&
        time_zone_new(column->source_time_zone, &zone, err) < 0)
        return -1;
    context->eval.time_zone = zone != NULL ? zone : own_zone;
    int result = column_convert(context, column, value, &source->type, row_number, arena, err);
    context->eval.time_zone = own_zone;
    if (zone != NULL)
        time_zone_free(zone);
    if (result < 0 && (err->code != ERR_DATA_TOO_LONG || !differs_only_in_length(&source->type, &column->type)))
        return -1;
    if (result < 0 || column_replace_null(context, column, context->eval.is_strict, value, err) < 0)
        return refuse_truncation(column, row_number, err);
    return 0;
}

int row_derive(struct context *context, const struct bound_table *bound, struct value *row, bool hidden_only,
               uint64_t row_number, struct arena *arena, struct error *err)
{
    const struct table *table = bound->table;
    for (size_t i = hidden_only ? table->public_column_count : 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        struct value value;
        if (column->state == STATE_DELETE_ONLY)
            continue;
        if (column->generation_expression != NULL) {
            if (column_compute(context, column, bound->column_values[i], row, row_number, arena, &value, err) < 0 ||
                column_replace_null(context, column, context->eval.is_strict, &value, err) < 0)
                return -1;
            row[i] = value;
        } else if (column->source_column_id != 0) {
            if (convert_source(context, table, column, row, row_number, arena, &value, err) < 0)
                return -1;
            row[i] = value;
        }
    }
    return 0;
}

static int check_holds(struct context *context, const struct check_constraint *check, const struct expr *expr,
                       const struct value *row, struct error *err)
{
    struct value value;
    bool is_true = true;
    if (expr_eval(&context->eval, expr, row, &value, err) < 0)
        return -1;
    if (value.kind == VALUE_INT || value.kind == VALUE_UINT)
        is_true = value.u != 0;
    else if (!value_is_null(value) && expr_test(&context->eval, expr, row, &is_true, err) < 0)
        return -1;
    return is_true ? 0 : error_set(err, ERR_CHECK_VIOLATED, "Check constraint '%s' is violated.", check->name);
}

int row_check(struct context *context, const struct bound_table *bound, const struct value *row, bool hidden_only,
              struct arena *arena, struct error *err)
{
    const struct table *table = bound->table;
    for (size_t i = 0; table->job_id != 0 && i < table->public_column_count; i++) {
        if (table->columns[i].refuses_null && value_is_null(row[i]))
            return error_set(err, ERR_INVALID_USE_OF_NULL, "Invalid use of NULL value");
    }
    struct arena *outer = context->eval.arena;
    context->eval.arena = arena;
    int result = 0;
    for (size_t i = 0; i < table->check_count && result == 0; i++) {
        if (bound->checks[i] != NULL && !(hidden_only && table->checks[i].state == STATE_PUBLIC))
            result = check_holds(context, &table->checks[i], bound->checks[i], row, err);
    }
    context->eval.arena = outer;
    return result;
}
