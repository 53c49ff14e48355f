/* Conditions that follow from others. They change no result, but let a table be narrowed before it is joined. */
#include "sqlnode/plan/optimizer.h"

/* Inference compares conditions in pairs, so it leaves longer lists alone. */
#define INFERRED_FROM_MAX 256

/* ---- a = b AND a = 5 gives b = 5 ---- */

/* The column that the condition holds to fixed values, or NULL. */
static const struct expr *pinned_column(const struct expr *condition)
{
    if (condition->op != OP_EQ && condition->op != OP_IN)
        return NULL;
    size_t side = condition->op == OP_EQ && expr_is_fixed(condition->arguments[0]) ? 1 : 0;
    for (size_t i = 0; i < condition->argument_count; i++) {
        if (i != side && !expr_is_fixed(condition->arguments[i]))
            return NULL;
    }
    return condition->arguments[side]->kind == EXPR_COLUMN ? condition->arguments[side] : NULL;
}

static const struct expr *find_pin(const struct exprs *conditions, uint32_t slot)
{
    for (size_t i = 0; i < conditions->len; i++) {
        const struct expr *column = pinned_column(conditions->items[i]);
        if (column != NULL && column->slot == slot)
            return conditions->items[i];
    }
    return NULL;
}

/* Adds to `equalities` what they and `facts` give. Returns whether it added any. */
static bool propagate_values(struct planner *planner, const struct exprs *facts, struct exprs *equalities)
{
    size_t count = equalities->len;
    for (size_t i = 0; i < count && count <= INFERRED_FROM_MAX && facts->len <= INFERRED_FROM_MAX; i++) {
        const struct expr *equal = equalities->items[i];
        for (size_t side = 0; equal->op == OP_EQ && side < 2; side++) {
            const struct expr *known = equal->arguments[side], *other = equal->arguments[1 - side], *result;
            if (known->kind != EXPR_COLUMN || other->kind != EXPR_COLUMN ||
                !types_compare_alike(&known->type, &other->type))
                break;
            const struct expr *pin = find_pin(facts, known->slot);
            if (pin == NULL || find_pin(equalities, other->slot) != NULL || find_pin(facts, other->slot) != NULL)
                continue;
            struct exprs arguments = {0};
            for (size_t j = 0; j < pin->argument_count; j++)
                VEC_PUSH(planner->arena, &arguments,
                         pin->arguments[j]->kind == EXPR_COLUMN ? other : pin->arguments[j]);
            struct error ignored;
            if (expr_call(planner->eval, pin->name, arguments.items, arguments.len, &result, &ignored) == 0 &&
                pinned_column(result) == other)
                VEC_PUSH(planner->arena, equalities, result);
        }
    }
    return equalities->len > count;
}

/* ---- (a AND x) OR (a AND y) gives a, and (a1 AND x) OR (a2 AND y) gives a1 OR a2 ---- */

static struct exprs conjuncts(struct planner *planner, const struct expr *condition)
{
    struct exprs list = {0};
    conditions_add(planner, &list, condition);
    return list;
}

static bool has_conjunct(const struct expr *arm, const struct expr *wanted)
{
    for (size_t i = 0; arm->op == OP_AND && i < MIN(arm->argument_count, INFERRED_FROM_MAX); i++) {
        if (expr_equal(arm->arguments[i], wanted))
            return true;
    }
    return expr_equal(arm, wanted);
}

static const struct expr *connect(struct planner *planner, const char *connective, const struct exprs *terms)
{
    const struct expr *result;
    struct error ignored;
    if (terms->len <= 1)
        return terms->len == 1 ? terms->items[0] : NULL;
    return expr_call(planner->eval, connective, terms->items, terms->len, &result, &ignored) < 0 ? NULL : result;
}

static const struct expr *restrict_to_input(struct planner *planner, const struct expr *either,
                                            const struct slot_set *input)
{
    struct exprs arms = {0};
    for (size_t i = 0; i < either->argument_count; i++) {
        struct exprs terms = conjuncts(planner, either->arguments[i]), own = {0};
        for (size_t j = 0; j < terms.len; j++) {
            if ((terms.items[j]->uses & USES_ROW) != 0 && expr_reads_only(terms.items[j], input))
                VEC_PUSH(planner->arena, &own, terms.items[j]);
        }
        const struct expr *arm = connect(planner, "AND", &own);
        if (arm == NULL)
            return NULL;
        VEC_PUSH(planner->arena, &arms, arm);
    }
    return connect(planner, "OR", &arms);
}

static void infer_from_either(struct planner *planner, struct plan *group, const struct expr *either,
                              const struct slot_set *input_slots)
{
    size_t inputs_read = 0;
    for (size_t i = 0; i < group->inputs.len; i++)
        inputs_read += expr_reads_any(either, &input_slots[i]);
    if (inputs_read < 2)
        return;
    struct exprs first = conjuncts(planner, either->arguments[0]);
    for (size_t i = 0; i < MIN(first.len, INFERRED_FROM_MAX); i++) {
        size_t arm = 1;
        while (first.items[i]->op == OP_EQ && arm < either->argument_count &&
               has_conjunct(either->arguments[arm], first.items[i]))
            arm++;
        if (arm == either->argument_count)
            VEC_PUSH(planner->arena, &group->conditions, first.items[i]);
    }
    for (size_t i = 0; i < group->inputs.len; i++) {
        const struct expr *own =
            group->members.items[i].kind == JOIN_INNER ? restrict_to_input(planner, either, &input_slots[i]) : NULL;
        if (own != NULL)
            conditions_add(planner, &group->conditions, own);
    }
}

void infer_conditions(struct planner *planner, struct plan *group, const struct slot_set *input_slots)
{
    for (size_t i = 0, count = group->conditions.len; i < count; i++) {
        const struct expr *condition = group->conditions.items[i];
        if (condition->op == OP_OR && (condition->uses & (USES_VOLATILE | USES_CALLBACK)) == 0)
            infer_from_either(planner, group, condition, input_slots);
    }
    while (propagate_values(planner, &group->conditions, &group->conditions))
        continue;
    for (size_t i = 0; i < group->members.len; i++)
        propagate_values(planner, &group->conditions, &group->members.items[i].conditions);
}
