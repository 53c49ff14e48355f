/* An index on an expression is one on a hidden column. A condition that reads that column in place of the expression
 * can use the index like any other. */
#include "sqlnode/plan/optimizer.h"
#include "sqlnode/table/bound.h"

struct replacement {
    struct planner *planner;
    uint32_t first_slot;
    const struct expr *expr; /* over the source's slots */
    uint32_t slot;
    bool depends_on_time_zone;
};

static const struct expr *move_to_source(const struct expr *node, void *context)
{
    struct replacement *replacement = context;
    if (node->kind != EXPR_COLUMN)
        return NULL;
    replacement->depends_on_time_zone |= node->type.id == TYPE_TIMESTAMP;
    return slot_expr(replacement->planner, replacement->first_slot + node->slot);
}

static const struct expr *read_column(const struct expr *node, void *context)
{
    const struct replacement *replacement = context;
    if (!expr_equal(node, replacement->expr))
        return NULL;
    struct planner *planner = replacement->planner;
    return slot_expr_as(planner, replacement->slot, node->type, slot_info(planner, replacement->slot)->name);
}

/* A decimal or a real number may have more digits while it is computed than once it is stored. */
static bool is_stored_exactly(const struct expr *expr, const struct column *column)
{
    return (expr->uses & USES_ROW) != 0 &&
           (type_is_temporal(&expr->type) ? expr->type.id == column->type.id && expr->type.scale == column->type.scale
                                          : (type_is_integer(&expr->type) || type_is_string(&expr->type)) &&
                                                types_compare_alike(&expr->type, &column->type));
}

void use_indexed_expressions(struct planner *planner, const struct source *source, struct exprs *conditions)
{
    const struct table *table = source->table;
    for (size_t c = table_named_column_count(table); source->bound != NULL && c < table->public_column_count; c++) {
        struct replacement replacement = {planner, source->first_slot, .slot = source->first_slot + (uint32_t)c};
        replacement.expr = expr_rewrite(planner->eval, source->bound->column_values[c], move_to_source, &replacement);
        if (replacement.depends_on_time_zone || !is_stored_exactly(replacement.expr, &table->columns[c]))
            continue;
        for (size_t i = 0; i < conditions->len; i++)
            conditions->items[i] = expr_rewrite(planner->eval, conditions->items[i], read_column, &replacement);
    }
}
