/* Rewrites that are always worth making: conditions move down, joins flatten, and an outer join whose NULL rows a
 * condition refuses becomes an inner one. A volatile condition stays where it was written. */
#include "sqlnode/plan/optimizer.h"

/* A condition may grow to so many nodes by taking in the expressions of derived columns. */
#define SUBSTITUTED_NODES_MAX 256
/* More are not worth sorting twice. */
#define EARLY_LIMIT_ROWS_MAX 8192

static struct plan *push(struct planner *planner, struct plan *plan, struct exprs conditions);

static bool is_volatile(const struct expr *expr)
{
    return (expr->uses & USES_VOLATILE) != 0;
}

static struct plan *rewrite_inputs(struct planner *planner, struct plan *plan)
{
    for (size_t i = 0; i < plan->inputs.len; i++)
        plan->inputs.items[i] = rewrite_plan(planner, plan->inputs.items[i]);
    return plan;
}

/* Applies `below` to the node's one input, and `above` to its result. */
static struct plan *split_around(struct planner *planner, struct plan *plan, struct exprs below, struct exprs above)
{
    plan->inputs.items[0] = push(planner, plan_input(plan), below);
    return plan_filter(planner, plan, above);
}

/* ---- Computed columns ---- */

static const struct expr *defining_expr(const struct expr *node, void *context)
{
    const struct definitions *definitions = context;
    for (size_t i = 0; node->kind == EXPR_COLUMN && i < definitions->len; i++) {
        if (definitions->items[i].slot == node->slot)
            return definitions->items[i].expr;
    }
    return NULL;
}

/* The condition in terms of the node's input, or NULL. */
static const struct expr *substitute(struct planner *planner, struct plan *compute, const struct slot_set *defined,
                                     const struct expr *condition)
{
    if (!expr_reads_any(condition, defined))
        return condition;
    if ((condition->uses & USES_CALLBACK) != 0)
        return NULL;
    size_t limit = expr_size(condition, SIZE_MAX - 1) + SUBSTITUTED_NODES_MAX;
    const struct expr *result = expr_rewrite(planner->eval, condition, defining_expr, &compute->definitions);
    bool is_fit =
        (result->uses & USES_CALLBACK) == 0 && result->depth <= AST_DEPTH_MAX && expr_size(result, limit) <= limit;
    return is_fit && !expr_reads_any(result, defined) ? result : NULL;
}

static struct plan *push_through_compute(struct planner *planner, struct plan *compute, struct exprs conditions)
{
    struct slots slots = {0};
    bool has_volatile = false;
    for (size_t i = 0; conditions.len > 0 && i < compute->definitions.len; i++) {
        VEC_PUSH(planner->arena, &slots, compute->definitions.items[i].slot);
        has_volatile |= is_volatile(compute->definitions.items[i].expr);
    }
    struct slot_set defined = slot_set_of(planner->arena, &slots);
    struct exprs below = {0}, above = {0};
    for (size_t i = 0; i < conditions.len; i++) {
        const struct expr *condition = conditions.items[i];
        const struct expr *moved =
            has_volatile || is_volatile(condition) ? NULL : substitute(planner, compute, &defined, condition);
        conditions_add(planner, moved != NULL ? &below : &above, moved != NULL ? moved : condition);
    }
    return split_around(planner, compute, below, above);
}

/* ---- Groups, partitions of windows, and unions ---- */

/* Whether it could tell apart keys that are equal, such as 'a' and 'A', or 1 and 1.0 in JSON. */
static bool may_split_group(const struct expr *expr, const struct slot_set *keys)
{
    if (expr->kind == EXPR_COLUMN)
        return slot_set_has(keys, expr->slot) &&
               (expr->type.id == TYPE_JSON ||
                (type_is_string(&expr->type) && expr->type.collation != COLLATION_BINARY));
    bool compares = (expr->op >= OP_EQ && expr->op <= OP_GE) || expr->op == OP_IN || expr->op == OP_BETWEEN ||
                    expr->op == OP_IS_NULL;
    for (size_t i = 0; i < expr->argument_count; i++) {
        const struct expr *argument = expr->arguments[i];
        bool is_compared_as_key =
            compares && argument->kind == EXPR_COLUMN && argument->type.collation == expr->arguments[0]->type.collation;
        if (!is_compared_as_key && may_split_group(argument, keys))
            return true;
    }
    return false;
}

/* A condition on the first `key_count` keys alone keeps or drops whole groups. */
static struct plan *push_through_keys(struct planner *planner, struct plan *plan, size_t key_count,
                                      struct exprs conditions)
{
    if (key_count == 0 || conditions.len == 0)
        return plan_filter(planner, rewrite_inputs(planner, plan), conditions);
    struct slots key_slots = {0};
    for (size_t i = 0; i < key_count; i++)
        VEC_PUSH(planner->arena, &key_slots, plan->keys.items[i].slot);
    struct slot_set keys = slot_set_of(planner->arena, &key_slots), own = plan_slot_set(planner->arena, plan);
    struct exprs below = {0}, above = {0};
    for (size_t i = 0; i < conditions.len; i++) {
        const struct expr *condition = conditions.items[i];
        struct slots read = {0};
        expr_add_slots(planner->arena, condition, &read);
        bool is_movable = !is_volatile(condition) && !may_split_group(condition, &keys);
        for (size_t j = 0; j < read.len; j++)
            is_movable &= slot_set_has(&keys, read.items[j]) || !slot_set_has(&own, read.items[j]);
        struct exprs *place = is_movable ? &below : &above;
        VEC_PUSH(planner->arena, place, condition);
    }
    return split_around(planner, plan, below, above);
}

struct renaming {
    struct planner *planner;
    const struct slots *from;
    const struct slots *to;
};

static const struct expr *renamed_column(const struct expr *node, void *context)
{
    const struct renaming *renaming = context;
    for (size_t i = 0; node->kind == EXPR_COLUMN && i < renaming->from->len; i++) {
        if (renaming->from->items[i] == node->slot)
            return with_coercibility(
                expr_column(renaming->planner->eval, renaming->to->items[i], node->type, node->name),
                node->coercibility);
    }
    return NULL;
}

static struct plan *push_into_branches(struct planner *planner, struct plan *append, struct exprs conditions)
{
    struct exprs movable = {0}, above = {0};
    for (size_t i = 0; i < conditions.len; i++) {
        struct exprs *place = (conditions.items[i]->uses & (USES_VOLATILE | USES_CALLBACK)) == 0 ? &movable : &above;
        VEC_PUSH(planner->arena, place, conditions.items[i]);
    }
    for (size_t i = 0; i < append->inputs.len; i++) {
        struct renaming renaming = {planner, &append->outputs, &append->combination.columns[i]};
        struct exprs own = {0};
        for (size_t j = 0; j < movable.len; j++)
            VEC_PUSH(planner->arena, &own, expr_rewrite(planner->eval, movable.items[j], renamed_column, &renaming));
        append->inputs.items[i] = push(planner, append->inputs.items[i], own);
    }
    return plan_filter(planner, append, above);
}

static struct plan *inline_shared(struct planner *planner, const struct plan *reader)
{
    struct definitions copies = {0};
    for (size_t i = 0; i < reader->outputs.len; i++)
        VEC_PUSH(planner->arena, &copies,
                 (struct definition){reader->outputs.items[i], slot_expr(planner, reader->shared->outputs.items[i])});
    return plan_compute(planner, reader->shared->plan, copies);
}

/* ---- Joins ---- */

static bool any_volatile(const struct exprs *conditions)
{
    for (size_t i = 0; i < conditions->len; i++) {
        if (is_volatile(conditions->items[i]))
            return true;
    }
    return false;
}

/* `*room` is how many more inputs the group can take. */
static void add_flattened(struct planner *planner, struct plan *group, struct plan *input, struct member member,
                          size_t *room)
{
    bool is_open = member.kind == JOIN_INNER && !any_volatile(&input->conditions);
    if (is_open && input->kind == PLAN_FILTER) {
        exprs_append(planner->arena, &group->conditions, &input->conditions);
        add_flattened(planner, group, plan_input(input), member, room);
    } else if (is_open && input->kind == PLAN_JOIN_GROUP && input->inputs.len - 1 <= *room) {
        *room -= input->inputs.len - 1;
        for (size_t i = 0; i < input->inputs.len; i++) {
            struct member nested = input->members.items[i];
            nested.is_straight |= member.is_straight;
            add_flattened(planner, group, input->inputs.items[i], nested, room);
        }
        exprs_append(planner->arena, &group->conditions, &input->conditions);
    } else {
        VEC_PUSH(planner->arena, &group->inputs, input);
        VEC_PUSH(planner->arena, &group->members, member);
    }
}

static void flatten(struct planner *planner, struct plan *group)
{
    struct plan nested = *group;
    size_t room = JOIN_INPUTS_MAX - nested.inputs.len;
    *group = (struct plan){.kind = PLAN_JOIN_GROUP};
    for (size_t i = 0; i < nested.inputs.len; i++)
        add_flattened(planner, group, nested.inputs.items[i], nested.members.items[i], &room);
    exprs_append(planner->arena, &group->conditions, &nested.conditions);
}

static bool is_in_set(const struct expr *column, void *set)
{
    return slot_set_has(set, column->slot);
}

/* Returns whether it changed any. */
static bool simplify_outer_joins(struct planner *planner, struct plan *group)
{
    bool has_changed = false;
    for (size_t i = group->inputs.len; i-- > 0;) {
        struct member *member = &group->members.items[i];
        if (member->kind != JOIN_LEFT)
            continue;
        struct slot_set null_side = plan_slot_set(planner->arena, group->inputs.items[i]);
        for (size_t j = 0; j < group->conditions.len && member->kind == JOIN_LEFT; j++) {
            if (!expr_rejects_nulls(group->conditions.items[j], is_in_set, &null_side))
                continue;
            exprs_append(planner->arena, &group->conditions, &member->conditions);
            *member = (struct member){.kind = JOIN_INNER, .is_straight = member->is_straight};
            has_changed = true;
        }
    }
    return has_changed;
}

static bool has_correlated_subquery(const struct expr *expr)
{
    const struct subquery *subquery = expr_subquery(expr);
    bool has = subquery != NULL && subquery->is_correlated;
    for (size_t i = 0; !has && (expr->uses & USES_CALLBACK) != 0 && i < expr->argument_count; i++)
        has = has_correlated_subquery(expr->arguments[i]);
    return has;
}

/* The one input that the condition reads; `none` if it reads none, and SIZE_MAX if it cannot move to any. */
static size_t sole_input(const struct expr *condition, const struct slot_set *input_slots, size_t count, size_t none)
{
    if (is_volatile(condition) || has_correlated_subquery(condition))
        return SIZE_MAX;
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        if (!expr_reads_any(condition, &input_slots[i]))
            continue;
        if (found != SIZE_MAX)
            return SIZE_MAX;
        found = i;
    }
    return found != SIZE_MAX ? found : none;
}

static struct plan *push_into_group(struct planner *planner, struct plan *group, struct exprs conditions)
{
    exprs_append(planner->arena, &group->conditions, &conditions);
    do
        flatten(planner, group);
    while (simplify_outer_joins(planner, group));

    struct exprs all = group->conditions;
    group->conditions = (struct exprs){0};
    for (size_t i = 0; i < all.len; i++) {
        if (group->inputs.len == JOIN_INPUTS_MAX || !decorrelate(planner, group, all.items[i]))
            VEC_PUSH(planner->arena, &group->conditions, all.items[i]);
    }
    size_t count = group->inputs.len;
    if (count == 1)
        return push(planner, plan_input(group), group->conditions);

    struct slot_set *input_slots = ARENA_ARRAY(planner->arena, struct slot_set, count);
    struct exprs *own = ARENA_ARRAY(planner->arena, struct exprs, count);
    for (size_t i = 0; i < count; i++)
        input_slots[i] = plan_slot_set(planner->arena, group->inputs.items[i]);
    infer_conditions(planner, group, input_slots);
    /* Each member's conditions may enter that member, and the group's may enter any inner one. */
    for (size_t owner = 0; owner <= count; owner++) {
        struct exprs *list = owner < count ? &group->members.items[owner].conditions : &group->conditions;
        all = *list;
        *list = (struct exprs){0};
        for (size_t i = 0; i < all.len; i++) {
            size_t input = sole_input(all.items[i], input_slots, count, owner < count ? owner : 0);
            bool may_enter =
                owner < count ? input == owner : input < count && group->members.items[input].kind == JOIN_INNER;
            struct exprs *place = may_enter ? &own[input] : list;
            VEC_PUSH(planner->arena, place, all.items[i]);
        }
    }
    for (size_t i = 0; i < count; i++)
        group->inputs.items[i] = push(planner, group->inputs.items[i], own[i]);
    return group;
}

/* ---- Limits ---- */

static struct plan *under_computes(struct plan *plan)
{
    while (plan->kind == PLAN_COMPUTE)
        plan = plan_input(plan);
    return plan;
}

/* The offset plus the count, or NULL. */
static const struct expr *limit_end(struct planner *planner, const struct limit *limit)
{
    uint64_t end;
    if (limit->offset == NULL)
        return limit->count;
    if (limit->count->kind != EXPR_CONSTANT || limit->offset->kind != EXPR_CONSTANT ||
        __builtin_add_overflow(limit->count->value.u, limit->offset->value.u, &end))
        return NULL;
    return expr_literal(planner->eval, value_of_uint(end));
}

/* Left joins drop no row, so the first rows of their result come from the first rows of their first input. */
static void limit_first_input(struct planner *planner, struct plan *limit)
{
    const struct plan *sort = under_computes(plan_input(limit));
    if (sort->kind != PLAN_SORT || limit->counts_found_rows)
        return;
    struct plan *group = under_computes(plan_input(sort));
    if (group->kind != PLAN_JOIN_GROUP || group->conditions.len > 0 || plan_is_volatile(limit))
        return;
    for (size_t i = 1; i < group->members.len; i++) {
        if (group->members.items[i].kind != JOIN_LEFT)
            return;
    }
    struct slot_set first_slots = plan_slot_set(planner->arena, plan_input(group));
    for (size_t i = 0; i < sort->keys.len; i++) {
        if (!slot_set_has(&first_slots, sort->keys.items[i].slot))
            return;
    }
    struct plan *first = plan_new(planner, PLAN_LIMIT, plan_new(planner, PLAN_SORT, plan_input(group)));
    plan_input(first)->keys = sort->keys;
    first->limit.count = limit_end(planner, &limit->limit);
    const struct expr *count = first->limit.count;
    if (count != NULL && (count->kind != EXPR_CONSTANT || count->value.u <= EARLY_LIMIT_ROWS_MAX))
        group->inputs.items[0] = first;
}

static struct plan *push_filter(struct planner *planner, const struct plan *filter, const struct exprs *more)
{
    struct exprs conditions = filter->conditions;
    exprs_append(planner->arena, &conditions, more);
    struct plan *input = plan_input(filter);
    for (size_t i = 0; i < conditions.len && input->kind != PLAN_JOIN_GROUP && input->kind != PLAN_VALUES; i++) {
        if (may_decorrelate(conditions.items[i])) {
            input = plan_new(planner, PLAN_JOIN_GROUP, input);
            VEC_PUSH(planner->arena, &input->members, (struct member){.kind = JOIN_INNER});
        }
    }
    return push(planner, input, conditions);
}

static struct plan *push(struct planner *planner, struct plan *plan, struct exprs conditions)
{
    switch (plan->kind) {
    case PLAN_TABLE:
        exprs_append(planner->arena, &plan->conditions, &conditions);
        use_indexed_expressions(planner, plan->source, &plan->conditions);
        return plan;
    case PLAN_FILTER:
        return push_filter(planner, plan, &conditions);
    case PLAN_COMPUTE:
        return push_through_compute(planner, plan, conditions);
    case PLAN_JOIN_GROUP:
        return push_into_group(planner, plan, conditions);
    case PLAN_AGGREGATE:
        return push_through_keys(planner, plan, plan->grouping.rollup_slot == NO_SLOT ? plan->keys.len : 0, conditions);
    case PLAN_WINDOW:
        return push_through_keys(planner, plan, plan->window.partition_key_count, conditions);
    case PLAN_APPEND:
        return push_into_branches(planner, plan, conditions);
    case PLAN_SORT:
    case PLAN_LOCK:
        if (!any_volatile(&conditions))
            return split_around(planner, plan, conditions, (struct exprs){0});
        break;
    case PLAN_LIMIT:
        limit_first_input(planner, rewrite_inputs(planner, plan));
        return plan_filter(planner, plan, conditions);
    case PLAN_SHARED:
        if (plan->shared->reader_count == 1 && !plan_is_volatile(plan->shared->plan))
            return push(planner, inline_shared(planner, plan), conditions);
        break;
    default:
        break;
    }
    return plan_filter(planner, rewrite_inputs(planner, plan), conditions);
}

struct plan *rewrite_plan(struct planner *planner, struct plan *plan)
{
    return push(planner, plan, (struct exprs){0});
}
