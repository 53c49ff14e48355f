/* x IN (SELECT c FROM t), where it cannot become a join, reads all of t to answer. If c has an index and few rows will
 * ask, it is better to look each x up. */
#include "sqlnode/plan/optimizer.h"

/* The table, if the plan does no more than filter it. `*share` is multiplied by the share of its rows that pass. */
static const struct source *filtered_source(struct planner *planner, const struct plan *plan, double *share)
{
    for (size_t i = 0; i < plan->conditions.len; i++)
        *share *= estimate_condition(planner, plan->conditions.items[i]);
    if (plan->kind == PLAN_TABLE)
        return plan->source;
    bool keeps_rows = plan->kind == PLAN_FILTER || plan->kind == PLAN_COMPUTE || plan->kind == PLAN_JOIN_GROUP;
    return keeps_rows && plan->inputs.len == 1 ? filtered_source(planner, plan_input(plan), share) : NULL;
}

static bool leads_an_index(const struct source *source, size_t column)
{
    const struct table *table = source->table;
    for (size_t i = 0; i < table->index_count; i++) {
        if ((source->hints.for_search >> i & 1) != 0 && table->indexes[i].parts[0].column == column)
            return true;
    }
    return false;
}

/* NULL on failure. A NULL operand wants any one row, since only an empty subquery makes its result false. */
static const struct expr *probing_condition(struct planner *planner, const struct expr *output,
                                            const struct expr *operand)
{
    const struct expr *arms[2], *either;
    struct error ignored;
    if (expr_call(planner->eval, "=", (const struct expr *[]){output, operand}, 2, &arms[0], &ignored) < 0)
        return NULL;
    if (!operand->type.is_nullable)
        return arms[0];
    if (expr_call(planner->eval, "IS NULL", &operand, 1, &arms[1], &ignored) < 0 ||
        expr_call(planner->eval, "OR", arms, 2, &either, &ignored) < 0)
        return NULL;
    return either;
}

void probe_subquery(struct planner *planner, const struct expr *expr, double evaluations)
{
    struct subquery *subquery = expr_subquery(expr);
    if (subquery->kind != SUBQUERY_ANY || subquery->op != OP_EQ || subquery->operand_count != 1 ||
        subquery->is_volatile)
        return;
    const struct expr *operand = expr->arguments[0], *output = subquery->outputs.items[0];
    const struct expr *column = expr_compared_operand(output);
    double share = 1;
    const struct source *source = filtered_source(planner, subquery->plan, &share);
    if (source == NULL || source->is_locked || column->kind != EXPR_COLUMN || !expr_reads_source(column, source) ||
        column->type.is_nullable || !leads_an_index(source, column->slot - source->first_slot) ||
        !expr_only_compares(expr_compared_operand(operand)))
        return;
    if (expr_is_fixed(operand))
        evaluations = 1;
    if (evaluations * COST_ROUND_TRIP > estimate_table_rows(source) * share)
        return;
    const struct expr *condition = probing_condition(planner, output, operand);
    if (condition == NULL || key_test_of(planner, source, condition) == NULL)
        return;
    struct exprs conditions = {0};
    conditions_add(planner, &conditions, condition);
    subquery->plan = plan_filter(planner, subquery->plan, conditions);
    subquery->is_correlated |= !expr_is_fixed(operand);
}
