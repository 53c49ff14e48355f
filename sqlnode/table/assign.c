/* The part of the writer that makes rows: assignments and defaults. */
#include "common/expr/sql_mode.h"
#include "sqlnode/table/derive.h"
#include "sqlnode/table/sequence.h"
#include "sqlnode/table/writer_state.h"

static struct value *start_row(struct table_writer *writer, const struct value *old_row, struct arena *arena)
{
    writer->row_number++;
    writer->old_row = old_row;
    memset(writer->is_assigned, false, writer->table->column_count);
    return ARENA_ARRAY(arena, struct value, writer->table->column_count);
}

struct value *writer_new_row(struct table_writer *writer, struct arena *arena)
{
    return start_row(writer, NULL, arena);
}

struct value *writer_copy_row(struct table_writer *writer, const struct value *old_row, struct arena *arena)
{
    return memcpy(start_row(writer, old_row, arena), old_row, writer->table->column_count * sizeof(*old_row));
}

static bool is_row_id(const struct table *table, size_t column)
{
    return table->has_row_id && column == table->column_count - 1;
}

static bool is_generated_id(const struct table *table, size_t column)
{
    return is_row_id(table, column) || (table->auto_id.kind != AUTO_ID_NONE && column == table->auto_id.column);
}

static int store(struct table_writer *writer, struct value *row, size_t column, struct value value, struct error *err)
{
    struct context *context = writer->context;
    bool is_insert = writer->old_row == NULL;
    const struct writer_options *options = writer->options;
    bool refuses_null = is_insert ? options->is_single_row : options->refuses_null_updates;
    bool null_is_error = context->eval.is_strict || (refuses_null && !options->ignores_errors);
    if (!(is_insert && is_generated_id(writer->table, column)) &&
        column_replace_null(context, &writer->table->columns[column], null_is_error, &value, err) < 0)
        return -1;
    row[column] = value;
    writer->is_assigned[column] = true;
    return 0;
}

/* mariadb-dump writes out the values of generated columns. Under the lock and the mode that its dumps set, the refusal
 * is a warning, and the value is computed afresh. */
static int refuse_generated(struct table_writer *writer, const struct column *column, struct error *err)
{
    struct context *context = writer->context;
    error_format(err, ERR_VALUE_FOR_GENERATED_COLUMN,
                 "The value specified for generated column '%s' in table '%s' is not allowed.", column->name,
                 writer->table->name);
    if (!context->holds_write_lock || !context_is_restoring(context))
        return -1;
    warnings_add(&context->eval.warnings, LEVEL_WARNING, err->code, "%s", err->message);
    return 0;
}

int writer_assign(struct table_writer *writer, struct value *row, size_t column, struct value value,
                  const struct type *type, struct arena *arena, struct error *err)
{
    const struct table *table = writer->table;
    const struct column *target = &table->columns[column];
    if (target->generation_expression != NULL)
        return refuse_generated(writer, target, err);
    if (is_row_id(table, column) && !context_number(writer->context, VAR_TIDB_OPT_WRITE_ROW_ID))
        return error_set(err, ERR_UNKNOWN, "Writing " ROW_ID_NAME " needs tidb_opt_write_row_id=ON");
    if (column_convert(writer->context, target, &value, type, writer->row_number, arena, err) < 0)
        return -1;
    return store(writer, row, column, value_copy(value, arena), err);
}

static int lacks_default(const struct column *column, struct error *err)
{
    return error_set(err, ERR_NO_DEFAULT_FOR_FIELD, "Field '%s' doesn't have a default value", column->name);
}

static int next_of_sequence(struct context *context, const struct column *column, struct value *value,
                            struct error *err)
{
    struct table_name name = column->default_sequence;
    const struct table *sequence = sequence_require(context->schema, name.database, name.name, err);
    if (sequence == NULL || sequence_next(context, sequence, value, err) < 0)
        return -1;
    struct type type = type_integer(TYPE_BIGINT, false);
    return eval_assign(&context->eval, value, &type, &column->type, column->name, 1, err);
}

int column_default(struct context *context, const struct column *column, struct value *value, struct error *err)
{
    switch (column->default_kind) {
    case DEFAULT_CONSTANT:
        *value = column->default_value;
        return 0;
    case DEFAULT_NOW:
        *value = eval_now(&context->eval, &column->type);
        return 0;
    case DEFAULT_SEQUENCE:
        return next_of_sequence(context, column, value, err);
    case DEFAULT_EXPRESSION:
        return error_set(err, ERR_DEFAULT_OF_EXPRESSION,
                         "DEFAULT function cannot be used with default value expressions");
    case DEFAULT_NONE:
        break;
    }
    if (!column->type.is_nullable && column->type.id != TYPE_ENUM)
        return lacks_default(column, err);
    *value = column->type.is_nullable ? VALUE_OF_NULL : value_zero(&column->type);
    return 0;
}

int writer_assign_default(struct table_writer *writer, struct value *row, size_t column, struct arena *arena,
                          struct error *err)
{
    struct context *context = writer->context;
    const struct column *target = &writer->table->columns[column];
    if (target->generation_expression != NULL)
        return 0;
    struct value value = VALUE_OF_NULL;
    if (is_generated_id(writer->table, column)) {
        if (writer->old_row != NULL)
            value = is_row_id(writer->table, column) ? row[column] : value_zero(&target->type);
    } else if (target->default_kind == DEFAULT_EXPRESSION) {
        const struct expr *expr = writer->bound->column_values[column];
        if (column_compute(context, target, expr, row, writer->row_number, arena, &value, err) < 0)
            return -1;
    } else if (column_default(context, target, &value, err) < 0) {
        if (err->code != ERR_NO_DEFAULT_FOR_FIELD || context->eval.is_strict)
            return -1;
        warnings_add(&context->eval.warnings, LEVEL_WARNING, err->code, "%s", err->message);
        value = eval_implicit_default(&context->eval, &target->type);
    }
    return store(writer, row, column, value, err);
}

bool rows_identical(const struct table *table, const struct value *a, const struct value *b)
{
    for (size_t i = 0; i < table->public_column_count; i++) {
        if (!value_identical(a[i], b[i]))
            return false;
    }
    return true;
}

static void end_update(struct table_writer *writer, struct value *row)
{
    const struct table *table = writer->table;
    for (size_t i = 0; i < table->public_column_count; i++) {
        if (table->columns[i].is_now_on_update && !writer->is_assigned[i] &&
            !rows_identical(table, writer->old_row, row))
            row[i] = eval_now(&writer->context->eval, &table->columns[i].type);
    }
}

int writer_end_row(struct table_writer *writer, struct value *row, struct arena *arena, struct error *err)
{
    const struct table *table = writer->table;
    if (writer->old_row != NULL) {
        end_update(writer, row);
        return 0;
    }
    /* Expressions come last, since they may read the other defaults. */
    for (int wants_expressions = 0; wants_expressions < 2; wants_expressions++) {
        for (size_t i = 0; i < table->public_column_count; i++) {
            if (!writer->is_assigned[i] &&
                (table->columns[i].default_kind == DEFAULT_EXPRESSION) == wants_expressions &&
                writer_assign_default(writer, row, i, arena, err) < 0)
                return -1;
        }
    }
    for (size_t i = table->public_column_count; i < table->column_count - table->has_row_id; i++)
        row[i] = table->columns[i].absent_value;
    return 0;
}
