#include "sqlnode/table/bound.h"

/* The expressions of a column or a check that is not public name the columns of the definition that it belongs to.
 * There, a column that is not public either takes the place of any public one with its name. */
static const struct table *with_hidden_columns(const struct table *table, struct arena *arena)
{
    size_t named_count = table->column_count - table->has_row_id;
    if (table->public_column_count == named_count)
        return table;
    struct column *columns = ARENA_ARRAY(arena, struct column, table->column_count);
    memcpy(columns, table->columns, table->column_count * sizeof(*columns));
    for (size_t i = table->public_column_count; i < named_count; i++) {
        const struct column *shadowed = table_find_column(table, columns[i].name);
        if (shadowed != NULL && columns[i].visibility != COLUMN_INDEX_PART)
            columns[column_position(table, shadowed)].name = "";
        columns[i].state = STATE_PUBLIC;
    }
    struct table *copy = ARENA_NEW(arena, struct table);
    *copy = *table;
    copy->columns = columns;
    copy->public_column_count = named_count;
    return copy;
}

static int bind_text(struct context *context, const struct bound_table *bound, enum element_state state,
                     const char *text, struct arena *arena, const struct expr **expr, struct error *err)
{
    if (text == NULL || state == STATE_DELETE_ONLY)
        return 0;
    const struct table *table = state == STATE_PUBLIC ? bound->table : with_hidden_columns(bound->table, arena);
    return bound->bind(context, table, text, arena, expr, err);
}

static int bind_all(struct context *context, struct bound_table *bound, struct arena *arena, struct error *err)
{
    const struct table *table = bound->table;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        const char *text = column->generation_expression;
        if (column->default_kind == DEFAULT_EXPRESSION && column->state == STATE_PUBLIC)
            text = column->default_expression;
        if (bind_text(context, bound, column->state, text, arena, &bound->column_values[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < table->check_count; i++) {
        const struct check_constraint *check = &table->checks[i];
        if (check->is_enforced &&
            bind_text(context, bound, check->state, check->expression, arena, &bound->checks[i], err) < 0)
            return -1;
    }
    if (bind_text(context, bound, STATE_PUBLIC, table->partitioning.expression, arena, &bound->partition_expression,
                  err) < 0)
        return -1;
    return bind_text(context, bound, STATE_PUBLIC, table->next_partitioning.expression, arena,
                     &bound->next_partition_expression, err);
}

int table_bind(struct context *context, const struct table *table, expr_binder *bind, struct arena *arena,
               const struct bound_table **result, struct error *err)
{
    struct bound_table *bound = ARENA_NEW(arena, struct bound_table);
    *bound = (struct bound_table){
        .table = table,
        .bind = bind,
        .column_values = ARENA_ARRAY(arena, const struct expr *, table->column_count),
        .checks = ARENA_ARRAY(arena, const struct expr *, table->check_count),
        .children = schema_child_tables(context->schema, table, arena),
    };
    *result = bound;
    return bind_all(context, bound, arena, err);
}
