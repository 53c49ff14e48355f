/* Makes the physical plan from the top down. Each node tells its input what it would like, an order or only a few rows,
 * and the input weighs that against its own costs, so every subtree is planned once. */
#include "sqlnode/plan/optimizer.h"

#define COST_SORT_COMPARISON 0.05
#define GUESSED_LIMIT 100.0
#define GUESSED_GENERATED_ROWS 100.0

double disorder_cost(const struct demand *demand, double rows)
{
    if (demand->order.len == 0)
        return 0;
    return rows *
           (demand->is_for_grouping ? COST_HASH_PROBE : COST_SORT_COMPARISON * log2(2 + MIN(rows, demand->rows)));
}

static struct plan *with_input(struct planner *planner, const struct plan *logical, struct plan *input)
{
    struct plan *plan = plan_copy(planner, logical);
    plan->inputs.items[0] = input;
    plan->estimated_rows = input->estimated_rows;
    plan->cost = input->cost;
    return plan;
}

static double share_passing(struct planner *planner, const struct exprs *conditions)
{
    double share = 1;
    for (size_t i = 0; i < conditions->len; i++)
        share *= estimate_condition(planner, conditions->items[i]);
    return share;
}

struct plan *choose_filter(struct planner *planner, struct plan *input, struct exprs conditions)
{
    struct plan *filter = plan_filter(planner, input, conditions);
    filter->estimated_rows = MAX(input->estimated_rows * share_passing(planner, &conditions), 1.0);
    return filter;
}

/* ---- Order and limits ---- */

static struct choice choose_compute(struct planner *planner, const struct plan *compute, struct demand demand)
{
    struct sort_keys order = {0};
    for (size_t i = 0; i < demand.order.len; i++) {
        struct sort_key key = demand.order.items[i];
        for (size_t j = compute->definitions.len; j-- > 0 && key.slot != NO_SLOT;) {
            const struct definition *definition = &compute->definitions.items[j];
            if (definition->slot == key.slot)
                key.slot = definition->expr->kind == EXPR_COLUMN ? definition->expr->slot : NO_SLOT;
        }
        if (key.slot == NO_SLOT) {
            struct demand unordered = {.rows = INFINITY, .is_repeated = demand.is_repeated};
            return (struct choice){
                with_input(planner, compute, choose_plan(planner, plan_input(compute), unordered).plan)};
        }
        VEC_PUSH(planner->arena, &order, key);
    }
    demand.order = order;
    struct choice input = choose_plan(planner, plan_input(compute), demand);
    return (struct choice){with_input(planner, compute, input.plan), input.is_ordered};
}

static bool starts_with(const struct sort_keys *keys, const struct sort_keys *prefix)
{
    for (size_t i = 0; i < prefix->len; i++) {
        if (i == keys->len || keys->items[i].slot != prefix->items[i].slot ||
            keys->items[i].is_descending != prefix->items[i].is_descending)
            return false;
    }
    return true;
}

static struct plan *choose_sorted(struct planner *planner, const struct plan *input, struct demand demand)
{
    struct choice choice = choose_plan(planner, input, demand);
    if (choice.is_ordered)
        return choice.plan;
    struct plan *sort = plan_new(planner, PLAN_SORT, choice.plan);
    sort->keys = demand.order;
    sort->cost += disorder_cost(&demand, sort->estimated_rows);
    return sort;
}

static struct choice choose_sort(struct planner *planner, const struct plan *sort, const struct demand *demand)
{
    bool is_ordered = starts_with(&sort->keys, &demand->order);
    struct demand own = {sort->keys, false, is_ordered ? demand->rows : INFINITY, demand->is_repeated};
    return (struct choice){choose_sorted(planner, plan_input(sort), own), is_ordered};
}

static double guess_count(const struct expr *count)
{
    return count == NULL ? 0 : count->kind == EXPR_CONSTANT ? (double)count->value.u : GUESSED_LIMIT;
}

static bool skips_rows(const struct plan *lock)
{
    for (size_t i = 0; i < lock->locked.len; i++) {
        if (lock->locked.items[i]->wait == TXN_SKIP_LOCKED)
            return true;
    }
    return false;
}

static struct plan *choose_limit(struct planner *planner, const struct plan *limit, const struct demand *demand)
{
    double count = guess_count(limit->limit.count);
    struct demand own = {.rows = limit->counts_found_rows ? INFINITY : count + guess_count(limit->limit.offset),
                         .is_repeated = demand->is_repeated};
    struct plan *plan = with_input(planner, limit, choose_plan(planner, plan_input(limit), own).plan);
    plan->estimated_rows = MAX(MIN(plan->estimated_rows, count), 1.0);
    struct plan *below = plan_input(plan);
    while (below->kind == PLAN_COMPUTE || (below->kind == PLAN_LOCK && !skips_rows(below)))
        below = plan_input(below);
    if (below->kind == PLAN_SORT && !limit->counts_found_rows) {
        below->limit = limit->limit;
        below->estimated_rows = MIN(below->estimated_rows, own.rows);
    }
    return plan;
}

static struct choice choose_lock(struct planner *planner, const struct plan *lock, struct demand demand)
{
    struct choice input = choose_plan(planner, plan_input(lock), demand);
    struct plan *below = input.plan;
    while (below->kind == PLAN_COMPUTE || below->kind == PLAN_SORT)
        below = plan_input(below);
    if (below->kind == PLAN_TABLE && below->source->is_locked)
        below->access->locks_points = true;
    return (struct choice){with_input(planner, lock, input.plan), input.is_ordered};
}

/* ---- Grouping ---- */

/* MIN or MAX of a column as the first row of an index, or NULL. */
static struct plan *choose_extreme(struct planner *planner, const struct plan *aggregate, struct aggregate_call *call)
{
    const struct expr *column = call->function.argument_count == 1 ? call->function.arguments[0] : NULL, *is_null,
                      *has_value;
    struct error ignored;
    if ((call->function.kind != AGGREGATE_MIN && call->function.kind != AGGREGATE_MAX) || column->kind != EXPR_COLUMN ||
        type_class(&column->type) == CLASS_MEMBER ||
        expr_call(planner->eval, "IS NULL", &column, 1, &is_null, &ignored) < 0 ||
        expr_call(planner->eval, "NOT", &is_null, 1, &has_value, &ignored) < 0)
        return NULL;
    struct plan *table = plan_copy(planner, plan_input(aggregate));
    table->conditions.capacity = table->conditions.len;
    if (column->type.is_nullable)
        conditions_add(planner, &table->conditions, has_value);
    struct sort_key key = {column->slot, call->function.kind == AGGREGATE_MAX};
    struct choice reader = choose_access(planner, table, &(struct demand){.order = {&key, 1, 1}, .rows = 1});
    if (!reader.is_ordered)
        return NULL;
    struct plan *first = plan_new(planner, PLAN_LIMIT, reader.plan);
    first->limit.count = expr_literal(planner->eval, value_of_int(1));
    first->estimated_rows = 1;
    struct plan *plan = with_input(planner, aggregate, first);
    plan->grouping.calls = (struct aggregate_calls){call, 1, 1};
    plan->grouping.is_streamed = true;
    return plan;
}

/* NULL unless every call is such an extreme. */
static struct plan *choose_extremes(struct planner *planner, const struct plan *aggregate)
{
    const struct aggregate_calls *calls = &aggregate->grouping.calls;
    if (plan_input(aggregate)->kind != PLAN_TABLE || calls->len > JOIN_INPUTS_MAX || plan_is_volatile(aggregate))
        return NULL;
    struct plan *plan = NULL;
    for (size_t i = 0; i < calls->len; i++) {
        struct plan *extreme = choose_extreme(planner, aggregate, &calls->items[i]);
        if (extreme == NULL)
            return NULL;
        if (plan != NULL) {
            plan = plan_new(planner, PLAN_JOIN, plan);
            VEC_PUSH(planner->arena, &plan->inputs, extreme);
            plan->join = ARENA_NEW(planner->arena, struct join);
            plan->join->method = JOIN_APPLY;
            plan->cost += extreme->cost;
        } else {
            plan = extreme;
        }
    }
    return plan;
}

/* The demanded order followed by the other group keys; empty if the demand is for anything else. */
static struct sort_keys order_of_groups(struct planner *planner, const struct sort_keys *keys,
                                        const struct sort_keys *demanded)
{
    struct sort_keys order = {0};
    for (size_t i = 0; i < demanded->len; i++) {
        if (!sort_keys_have(keys, demanded->items[i].slot))
            return (struct sort_keys){0};
        VEC_PUSH(planner->arena, &order, demanded->items[i]);
    }
    for (size_t i = 0; demanded->len > 0 && i < keys->len; i++) {
        if (!sort_keys_have(demanded, keys->items[i].slot))
            VEC_PUSH(planner->arena, &order, (struct sort_key){keys->items[i].slot, demanded->items[0].is_descending});
    }
    return order;
}

static struct choice choose_aggregate(struct planner *planner, const struct plan *aggregate,
                                      const struct demand *demand)
{
    struct plan *extremes = aggregate->keys.len == 0 ? choose_extremes(planner, aggregate) : NULL;
    if (extremes != NULL)
        return (struct choice){extremes, true};
    struct demand own = {aggregate->keys, false, INFINITY, demand->is_repeated};
    struct choice input = {.is_ordered = true};
    bool gives_order = aggregate->keys.len == 0;
    if (aggregate->grouping.rollup_slot != NO_SLOT) {
        input.plan = choose_sorted(planner, plan_input(aggregate), own);
    } else {
        struct sort_keys order = order_of_groups(planner, &aggregate->keys, &demand->order);
        own.order = order.len > 0 ? order : own.order;
        own.is_for_grouping = order.len == 0;
        own.rows = order.len > 0 ? demand->rows * GUESSED_LIMIT : INFINITY;
        input = choose_plan(planner, plan_input(aggregate), own);
        input.is_ordered |= aggregate->keys.len == 0;
        gives_order |= order.len > 0 && input.is_ordered;
    }
    struct plan *plan = with_input(planner, aggregate, input.plan);
    plan->grouping.is_streamed = input.is_ordered;
    double groups = 1;
    for (size_t i = 0; i < plan->keys.len; i++)
        groups = MIN(groups * estimate_distinct(planner, plan->keys.items[i].slot, plan->estimated_rows),
                     plan->estimated_rows);
    plan->cost += plan->estimated_rows * (input.is_ordered ? COST_CONDITION : COST_HASH_BUILD);
    plan->estimated_rows = groups;
    return (struct choice){plan, gives_order};
}

/* ---- Nodes that run many times ---- */

static struct plan *new_cache(struct planner *planner, struct plan *input)
{
    struct plan *cache = plan_new(planner, PLAN_CACHE, input);
    cache->join = ARENA_NEW(planner->arena, struct join);
    cache->cost = input->estimated_rows * COST_CONDITION;
    return cache;
}

/* Reads a node's rows once without its correlated conditions, and finds those of each run by hash. NULL if it cannot.
 */
static struct plan *choose_cached_rows(struct planner *planner, const struct plan *plan)
{
    if (plan->kind == PLAN_FILTER && plan_outer_slots(planner->arena, plan_input(plan)).len > 0)
        return NULL;
    struct slot_set own_slots = plan_slot_set(planner->arena, plan);
    struct plan *rows = plan_copy(planner, plan);
    struct exprs correlated = {0};
    rows->conditions = (struct exprs){0};
    for (size_t i = 0; i < plan->conditions.len; i++) {
        struct exprs *place = expr_reads_only(plan->conditions.items[i], &own_slots) ? &rows->conditions : &correlated;
        VEC_PUSH(planner->arena, place, plan->conditions.items[i]);
    }
    struct plan *cache = new_cache(planner, choose_plan(planner, rows, DEMAND_ALL).plan);
    for (size_t i = 0; i < correlated.len; i++) {
        const struct expr *condition = correlated.items[i];
        for (size_t side = 0; condition->op == OP_EQ && side < 2; side++) {
            if (expr_reads_only(condition->arguments[side], &own_slots) &&
                !expr_reads_any(condition->arguments[1 - side], &own_slots)) {
                VEC_PUSH(planner->arena, &cache->join->keys[0], condition->arguments[1 - side]);
                VEC_PUSH(planner->arena, &cache->join->keys[1], condition->arguments[side]);
                break;
            }
        }
    }
    return choose_filter(planner, cache, correlated);
}

/* Its plan is NULL if caching does not apply. */
static struct choice choose_cached(struct planner *planner, const struct plan *plan, struct demand demand)
{
    if (plan->kind == PLAN_VALUES || plan->kind == PLAN_SHARED || plan_is_volatile(plan))
        return (struct choice){0};
    if (plan_outer_slots(planner->arena, plan).len == 0) {
        demand.is_repeated = false;
        struct choice choice = choose_plan(planner, plan, demand);
        return (struct choice){new_cache(planner, choice.plan), choice.is_ordered};
    }
    if (plan->kind == PLAN_TABLE) {
        struct choice choice = choose_access(planner, plan, &demand);
        if (access_reads_outer_row(choice.plan->access) || plan->source->is_locked)
            return choice;
    }
    return (struct choice){plan->kind == PLAN_TABLE || plan->kind == PLAN_FILTER ? choose_cached_rows(planner, plan)
                                                                                 : NULL};
}

/* ---- The rest ---- */

static void optimize_shared(struct planner *planner, struct shared_query *shared)
{
    if (shared->is_optimized)
        return;
    shared->is_optimized = true;
    shared->plan = optimize_query(planner, shared->plan, &shared->outputs, NULL, DEMAND_ALL);
}

/* For the nodes that have no choice to make, and keep no order. */
static struct plan *choose_inputs(struct planner *planner, const struct plan *logical, const struct demand *demand)
{
    struct plan *plan = plan_copy(planner, logical);
    plan->estimated_rows = plan->cost = 0;
    for (size_t i = 0; i < plan->inputs.len; i++) {
        struct demand own = {.rows = plan->kind == PLAN_APPEND && demand->order.len == 0 ? demand->rows : INFINITY,
                             .is_repeated = demand->is_repeated || (plan->kind == PLAN_RECURSIVE && i > 0)};
        struct plan *input = plan->inputs.items[i] = choose_plan(planner, plan->inputs.items[i], own).plan;
        plan->cost += input->cost;
        if (i == 0 || plan->kind == PLAN_APPEND || plan->kind == PLAN_RECURSIVE)
            plan->estimated_rows += input->estimated_rows;
    }
    if (plan->kind == PLAN_SHARED)
        optimize_shared(planner, plan->shared);
    if (plan->inputs.len == 0) {
        plan->estimated_rows = plan->kind == PLAN_VALUES   ? (double)plan->rows.len
                               : plan->kind == PLAN_SHARED ? plan->shared->plan->estimated_rows
                                                           : GUESSED_GENERATED_ROWS;
        plan->cost = plan->estimated_rows * COST_CONDITION;
    }
    return plan;
}

struct choice choose_plan(struct planner *planner, const struct plan *plan, struct demand demand)
{
    struct choice choice = demand.is_repeated ? choose_cached(planner, plan, demand) : (struct choice){0};
    if (choice.plan != NULL)
        return choice;
    switch (plan->kind) {
    case PLAN_TABLE:
        return choose_reading(planner, plan, &demand);
    case PLAN_FILTER:
        demand.rows /= share_passing(planner, &plan->conditions);
        choice = choose_plan(planner, plan_input(plan), demand);
        return (struct choice){choose_filter(planner, choice.plan, plan->conditions), choice.is_ordered};
    case PLAN_COMPUTE:
        return choose_compute(planner, plan, demand);
    case PLAN_JOIN_GROUP:
        return choose_joins(planner, plan, &demand);
    case PLAN_AGGREGATE:
        return choose_aggregate(planner, plan, &demand);
    case PLAN_SORT:
        return choose_sort(planner, plan, &demand);
    case PLAN_LIMIT:
        return (struct choice){choose_limit(planner, plan, &demand)};
    case PLAN_LOCK:
        return choose_lock(planner, plan, demand);
    case PLAN_WINDOW:
        return (struct choice){choose_inputs(planner, plan, &demand), starts_with(&plan->keys, &demand.order)};
    default:
        return (struct choice){choose_inputs(planner, plan, &demand)};
    }
}

void optimize_subqueries(struct planner *planner, const struct expr *expr, double evaluations)
{
    if ((expr->uses & USES_CALLBACK) == 0)
        return;
    for (size_t i = 0; i < expr->argument_count; i++)
        optimize_subqueries(planner, expr->arguments[i], evaluations);
    struct subquery *subquery = expr_subquery(expr);
    if (subquery == NULL || subquery->is_optimized)
        return;
    probe_subquery(planner, expr, evaluations);
    struct slots outputs = {0};
    for (size_t i = 0; i < subquery->outputs.len; i++)
        expr_add_slots(planner->arena, subquery->outputs.items[i], &outputs);
    struct demand demand = {.rows = subquery->kind == SUBQUERY_EXISTS ? 1 : INFINITY,
                            .is_repeated = subquery->is_correlated,
                            .is_for_existence = subquery->kind == SUBQUERY_EXISTS};
    subquery->is_optimized = true;
    subquery->plan = optimize_query(planner, subquery->plan, &outputs, NULL, demand);
}

struct subquery_finder {
    struct use_visitor visitor;
    struct planner *planner;
    bool is_repeated;
    double evaluations; /* of the node in hand */
};

static void visit_subqueries(struct use_visitor *visitor, const struct expr *expr)
{
    struct subquery_finder *finder = CONTAINER_OF(visitor, struct subquery_finder, visitor);
    optimize_subqueries(finder->planner, expr, finder->evaluations);
}

static void optimize_subqueries_under(struct subquery_finder *finder, const struct plan *plan)
{
    bool is_counted = !finder->is_repeated && plan->inputs.len <= 1;
    finder->evaluations = !is_counted                ? INFINITY
                          : plan->kind == PLAN_TABLE ? plan->access->scanned_rows
                          : plan->inputs.len > 0     ? plan_input(plan)->estimated_rows
                                                     : plan->estimated_rows;
    plan_visit_uses(plan, &finder->visitor);
    for (size_t i = 0; i < plan->inputs.len; i++)
        optimize_subqueries_under(finder, plan->inputs.items[i]);
}

struct plan *optimize_query(struct planner *planner, struct plan *plan, const struct slots *outputs,
                            const struct exprs *evaluated, struct demand demand)
{
    plan = prune_plan(planner, rewrite_plan(planner, plan), outputs);
    plan = choose_plan(planner, plan, demand).plan;
    if (planner->statement->subqueries.len > 0)
        optimize_subqueries_under(&(struct subquery_finder){{.expr = visit_subqueries}, planner, demand.is_repeated},
                                  plan);
    if (planner->statement->sources.len > 1)
        plan = add_lookaheads(planner, add_prefetches(planner, plan, demand.is_for_existence));
    if (evaluated != NULL)
        plan = look_ahead_for(planner, plan, evaluated);
    assign_carried(planner, plan, outputs);
    return plan;
}
