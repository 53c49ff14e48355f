/* An OR whose arms need different indexes: one reader for each arm, one after another. Each refuses the rows of the
 * arms before it, so no row comes twice and none need be remembered. */
#include "sqlnode/plan/optimizer.h"

#define ARMS_MAX 16
#define CANDIDATES_MAX 8

/* NULL on failure. */
static const struct expr *is_not_true(struct planner *planner, const struct expr *condition)
{
    const struct expr *is_true, *result;
    struct error ignored;
    if (expr_call(planner->eval, "IS TRUE", &condition, 1, &is_true, &ignored) < 0 ||
        expr_call(planner->eval, "NOT", &is_true, 1, &result, &ignored) < 0)
        return NULL;
    return result;
}

/* NULL unless it costs less than `cost_max`. */
static struct plan *merge_arms(struct planner *planner, const struct plan *table, size_t position, double cost_max)
{
    const struct expr *either = table->conditions.items[position];
    struct plan *merge = plan_new(planner, PLAN_APPEND, NULL);
    merge->combination.merges_indexes = true;
    struct exprs common = {0};
    for (size_t i = 0; i < table->conditions.len; i++) {
        if (i != position)
            VEC_PUSH(planner->arena, &common, table->conditions.items[i]);
    }
    for (size_t i = 0; i < either->argument_count; i++) {
        struct plan *arm = plan_copy(planner, table);
        arm->conditions = (struct exprs){0};
        conditions_add(planner, &arm->conditions, either->arguments[i]);
        exprs_append(planner->arena, &arm->conditions, &common);
        struct plan *reader = choose_access(planner, arm, &DEMAND_ALL).plan;
        const struct expr *refusal = is_not_true(planner, either->arguments[i]);
        merge->cost += reader->cost;
        merge->estimated_rows += reader->estimated_rows;
        if (merge->cost >= cost_max || refusal == NULL)
            return NULL;
        VEC_PUSH(planner->arena, &merge->inputs, reader);
        conditions_add(planner, &common, refusal);
    }
    return merge;
}

struct choice choose_reading(struct planner *planner, const struct plan *table, const struct demand *demand)
{
    struct choice best = choose_access(planner, table, demand);
    if (best.plan->access->is_single_point || plan_is_volatile(table))
        return best;
    for (size_t i = 0, tried = 0; i < table->conditions.len && tried < CANDIDATES_MAX; i++) {
        const struct expr *condition = table->conditions.items[i];
        if (condition->op != OP_OR || condition->argument_count > ARMS_MAX)
            continue;
        tried++;
        double saved_by_order = best.is_ordered ? disorder_cost(demand, best.plan->estimated_rows) : 0;
        struct plan *merge = merge_arms(planner, table, i, best.plan->cost - saved_by_order);
        if (merge != NULL) {
            best = (struct choice){merge};
            planner->statement->merges_indexes = true;
        }
    }
    return best;
}
