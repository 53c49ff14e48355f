/* IN and EXISTS as semi joins, and their negations as anti joins. The subquery's WHERE gives up the conditions that
 * read the outer query; that must leave nothing else in the subquery that does. */
#include "sqlnode/plan/optimizer.h"

static const struct expr *without_not(const struct expr *condition)
{
    return condition->op == OP_NOT ? condition->arguments[0] : condition;
}

bool may_decorrelate(const struct expr *condition)
{
    const struct expr *test = without_not(condition);
    const struct subquery *subquery = expr_subquery(test);
    if (subquery == NULL || (test->uses & USES_VOLATILE) != 0 || (test->uses & USES_ROW) == 0)
        return false;
    if (subquery->kind == SUBQUERY_EXISTS)
        return true;
    /* NOT IN is not true where either side is NULL, which an anti join would let through. */
    return subquery->kind == SUBQUERY_ANY && subquery->op == OP_EQ && (test == condition || !test->type.is_nullable);
}

static bool is_limit_of_some(const struct plan *plan)
{
    const struct expr *count = plan->limit.count;
    return plan->limit.offset == NULL && count->kind == EXPR_CONSTANT && count->value.u > 0;
}

/* Drops the nodes at the top that change neither whether there is a row, nor which values there are. */
static struct plan *strip(struct plan *plan, bool needs_values)
{
    for (;; plan = plan_input(plan)) {
        bool is_distinct = plan->kind == PLAN_AGGREGATE && plan->grouping.calls.len == 0 && plan->keys.len > 0 &&
                           plan->grouping.rollup_slot == NO_SLOT;
        bool shapes_values =
            plan->kind == PLAN_COMPUTE || is_distinct || (plan->kind == PLAN_LIMIT && is_limit_of_some(plan));
        if (plan->kind != PLAN_SORT && (needs_values || !shapes_values))
            return plan;
    }
}

static bool reads_any(struct planner *planner, const struct plan *plan, const struct slot_set *set)
{
    struct slots outer = plan_outer_slots(planner->arena, plan);
    for (size_t i = 0; i < outer.len; i++) {
        if (slot_set_has(set, outer.items[i]))
            return true;
    }
    return false;
}

/* A copy of the plan without the conditions at its top that read `outer`, which go to `lifted`. */
static struct plan *lift_conditions(struct planner *planner, struct plan *plan, const struct slot_set *outer,
                                    struct exprs *lifted)
{
    if (plan->kind != PLAN_COMPUTE && plan->kind != PLAN_FILTER && plan->kind != PLAN_JOIN_GROUP)
        return plan;
    struct plan *copy = plan_copy(planner, plan);
    copy->conditions = (struct exprs){0};
    for (size_t i = 0; i < plan->conditions.len; i++) {
        struct exprs *place = expr_reads_any(plan->conditions.items[i], outer) ? lifted : &copy->conditions;
        VEC_PUSH(planner->arena, place, plan->conditions.items[i]);
    }
    copy->inputs.items[0] = lift_conditions(planner, plan_input(plan), outer, lifted);
    return copy->kind == PLAN_FILTER && copy->conditions.len == 0 ? plan_input(copy) : copy;
}

bool decorrelate(struct planner *planner, struct plan *group, const struct expr *condition)
{
    if (!may_decorrelate(condition))
        return false;
    const struct expr *test = without_not(condition);
    const struct subquery *subquery = expr_subquery(test);
    struct slot_set outer = plan_slot_set(planner->arena, group);
    struct member member = {.kind = test == condition ? JOIN_SEMI : JOIN_ANTI};
    struct plan *plan = strip(subquery->plan, subquery->kind == SUBQUERY_ANY);
    plan = lift_conditions(planner, plan, &outer, &member.conditions);
    if (!expr_reads_any(test, &outer) || reads_any(planner, plan, &outer))
        return false;
    for (size_t i = 0; i < subquery->operand_count; i++) {
        const struct expr *pair[] = {test->arguments[i], subquery->outputs.items[i]}, *equal;
        struct error ignored;
        if (expr_call(planner->eval, "=", pair, 2, &equal, &ignored) < 0)
            return false;
        conditions_add(planner, &member.conditions, equal);
    }
    VEC_PUSH(planner->arena, &group->inputs, plan);
    VEC_PUSH(planner->arena, &group->members, member);
    return true;
}
