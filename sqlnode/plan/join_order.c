/* Orders the inputs of a join group into a left-deep tree, and picks each join's method. From each likely first input
 * it adds, greedily, the input that is cheapest to join next; the cheapest whole tree wins. */
#include "sqlnode/plan/optimizer.h"

/* A larger group is tried only from so many of its smallest inputs. */
#define FIRST_INPUTS_MAX 10
#define LOOKUP_BATCH_ROWS 1024.0
/* What a row of a join's result is expected to cost the joins after it. */
#define COST_LATER_ROW 1.0
/* Keeps the products of wide cross joins finite. */
#define ESTIMATE_MAX 1e30
#define NO_INPUT SIZE_MAX

#define INPUT_BIT(i) (UINT64_C(1) << (i))

struct join_input {
    const struct plan *logical;
    enum join_kind kind;
    struct slot_set slots;
    uint64_t after; /* the inputs that must come before it */
    bool is_lateral;
    struct slots sole_keys; /* of a semi or anti join: the columns by which it matches, if by nothing else */
    struct plan *alone;     /* read by itself */
    /* The last answer of choose_lookup(), and the inputs whose equalities it had. */
    uint64_t lookup_inputs;
    struct plan *lookup;
};

struct join_condition {
    const struct expr *expr;
    size_t owner; /* the input whose ON it is part of, or NO_INPUT */
    uint64_t inputs;
    uint64_t sides[2]; /* of an equality */
    double share;
};

struct join_graph {
    struct planner *planner;
    const struct demand *demand;
    struct join_input *inputs;
    size_t count;
    VEC(struct join_condition) conditions;
    struct exprs last_conditions; /* costly or volatile, so tested on the final rows */
};

struct step {
    size_t input;
    enum join_method method;
    bool builds_left;
    bool right_does_matching; /* it has taken in the conditions that may_steer() */
    struct plan *right;
    double rows;
    double cost; /* of the whole tree so far */
};

struct ordering {
    struct step steps[JOIN_INPUTS_MAX];
    size_t count;
    uint64_t joined;
    bool is_pipelined; /* every join keeps the order of the first input, and stops when the reader does */
    bool is_ordered;
    double score;
};

static uint64_t inputs_read(const struct join_graph *graph, const struct expr *expr)
{
    uint64_t inputs = 0;
    for (size_t i = 0; i < graph->count; i++)
        inputs |= expr_reads_any(expr, &graph->inputs[i].slots) ? INPUT_BIT(i) : 0;
    return inputs;
}

static void add_conditions(struct join_graph *graph, const struct exprs *exprs, size_t owner)
{
    for (size_t i = 0; i < exprs->len; i++) {
        const struct expr *expr = exprs->items[i];
        struct join_condition condition = {expr, owner, inputs_read(graph, expr),
                                           .share = estimate_condition(graph->planner, expr)};
        if (owner == NO_INPUT && (expr->uses & (USES_VOLATILE | USES_CALLBACK)) != 0) {
            VEC_PUSH(graph->planner->arena, &graph->last_conditions, expr);
            continue;
        }
        for (size_t side = 0; expr->op == OP_EQ && (expr->uses & USES_VOLATILE) == 0 && side < 2; side++)
            condition.sides[side] = inputs_read(graph, expr->arguments[side]);
        if (owner != NO_INPUT)
            graph->inputs[owner].after |= condition.inputs & ~INPUT_BIT(owner);
        VEC_PUSH(graph->planner->arena, &graph->conditions, condition);
    }
}

/* Which side of an equality reads just `input` while the other reads only what is `joined`; or -1. */
static int key_side(const struct join_condition *condition, size_t input, uint64_t joined)
{
    for (int side = 0; side < 2; side++) {
        uint64_t other = condition->sides[1 - side];
        if (condition->sides[side] == INPUT_BIT(input) && other != 0 && (other & ~joined) == 0)
            return side;
    }
    return -1;
}

static bool needs_one_match(const struct join_input *input)
{
    return input->kind == JOIN_SEMI || input->kind == JOIN_ANTI;
}

static struct slots find_sole_keys(const struct join_graph *graph, size_t input)
{
    struct slots keys = {0};
    for (size_t i = 0; i < graph->conditions.len; i++) {
        const struct join_condition *condition = &graph->conditions.items[i];
        if (condition->owner != input)
            continue;
        int side = key_side(condition, input, ~INPUT_BIT(input));
        if (side < 0 || condition->expr->arguments[side]->kind != EXPR_COLUMN ||
            !types_compare_alike(&condition->expr->arguments[0]->type, &condition->expr->arguments[1]->type))
            return (struct slots){0};
        VEC_PUSH(graph->planner->arena, &keys, condition->expr->arguments[side]->slot);
    }
    return keys;
}

static void build_graph(struct join_graph *graph, const struct plan *group)
{
    struct planner *planner = graph->planner;
    graph->count = group->inputs.len;
    graph->inputs = ARENA_ARRAY(planner->arena, struct join_input, graph->count);
    for (size_t i = 0; i < graph->count; i++) {
        struct join_input *input = &graph->inputs[i];
        input->logical = group->inputs.items[i];
        input->kind = group->members.items[i].kind;
        input->slots = plan_slot_set(planner->arena, input->logical);
        struct slots outer = plan_outer_slots(planner->arena, input->logical);
        for (size_t j = 0; j < outer.len; j++) {
            for (size_t k = 0; k < i; k++)
                input->after |= slot_set_has(&graph->inputs[k].slots, outer.items[j]) ? INPUT_BIT(k) : 0;
        }
        input->is_lateral = input->after != 0;
        input->after |= group->members.items[i].is_straight ? INPUT_BIT(i) - 1 : 0;
        struct demand alone = {.rows = INFINITY, .is_repeated = graph->demand->is_repeated || input->is_lateral};
        input->alone = choose_plan(planner, input->logical, alone).plan;
    }
    add_conditions(graph, &group->conditions, NO_INPUT);
    for (size_t i = 0; i < graph->count; i++) {
        add_conditions(graph, &group->members.items[i].conditions, i);
        struct join_input *input = &graph->inputs[i];
        if (needs_one_match(input) && !input->is_lateral)
            input->sole_keys = find_sole_keys(graph, i);
        skip_repeats(planner, input->alone, &input->sole_keys);
    }
}

/* ---- One step ---- */

enum condition_role { ROLE_NONE, ROLE_MATCH, ROLE_FILTER };

/* Whether the condition decides what matches when `input` is joined, or filters that join's result. */
static enum condition_role role_of(const struct join_graph *graph, const struct ordering *ordering,
                                   const struct join_condition *condition, size_t input)
{
    if (condition->owner != NO_INPUT && condition->owner != ordering->steps[0].input)
        return condition->owner == input ? ROLE_MATCH : ROLE_NONE;
    bool is_complete = (condition->inputs & ~(ordering->joined | INPUT_BIT(input))) == 0;
    bool is_new = (condition->inputs & INPUT_BIT(input)) != 0 ||
                  (ordering->count == 1 && (condition->inputs & ~ordering->joined) == 0);
    if (!is_complete || !is_new)
        return ROLE_NONE;
    return graph->inputs[input].kind == JOIN_INNER ? ROLE_MATCH : ROLE_FILTER;
}

static const struct plan *table_under(const struct plan *plan)
{
    while (plan->kind == PLAN_COMPUTE && !plan_is_volatile(plan))
        plan = plan_input(plan);
    return plan->kind == PLAN_TABLE && !plan_is_volatile(plan) ? plan : NULL;
}

static struct plan *with_table(struct planner *planner, const struct plan *logical, struct plan *table)
{
    if (logical->kind == PLAN_TABLE)
        return table;
    struct plan *compute = plan_new(planner, PLAN_COMPUTE, with_table(planner, plan_input(logical), table));
    compute->definitions = logical->definitions;
    return compute;
}

static struct plan *find_lookup(struct join_graph *graph, const struct ordering *ordering, size_t position,
                                uint64_t partners)
{
    struct join_input *input = &graph->inputs[position];
    if (input->lookup_inputs == partners)
        return input->lookup;
    const struct plan *table = table_under(input->logical);
    if (table == NULL)
        return NULL;
    /* Columns that are computed above the table have no values yet when its ranges are made. */
    struct slot_set stored = plan_slot_set(graph->planner->arena, table);
    struct exprs equalities = {0};
    for (size_t i = 0; i < graph->conditions.len; i++) {
        const struct join_condition *condition = &graph->conditions.items[i];
        int side = key_side(condition, position, ordering->joined);
        if (role_of(graph, ordering, condition, position) == ROLE_MATCH && side >= 0 &&
            expr_reads_only(condition->expr->arguments[side], &stored))
            VEC_PUSH(graph->planner->arena, &equalities, condition->expr);
    }
    struct plan *reader = choose_lookup(graph->planner, table, &equalities);
    input->lookup_inputs = partners;
    input->lookup = reader != NULL ? with_table(graph->planner, input->logical, reader) : NULL;
    if (reader != NULL)
        skip_repeats(graph->planner, input->lookup, &input->sole_keys);
    return input->lookup;
}

static bool may_steer(const struct join_condition *condition)
{
    return (condition->expr->uses & (USES_VOLATILE | USES_CALLBACK)) == 0;
}

static bool is_steered(const struct plan *reader)
{
    for (size_t i = 0; i < reader->inputs.len; i++) {
        if (is_steered(reader->inputs.items[i]))
            return true;
    }
    return reader->kind == PLAN_TABLE && access_reads_outer_row(reader->access);
}

/* The table as it is read for one left row, if an index serves that; or NULL. It suits a range, an OR, <=>, and the
 * first of many matches. A table without statistics is probably tiny, and then a round trip for each left row would
 * cost far more than it saves. */
static struct plan *find_steered_reader(struct join_graph *graph, const struct ordering *ordering, size_t position)
{
    struct planner *planner = graph->planner;
    const struct join_input *input = &graph->inputs[position];
    if (input->logical->kind != PLAN_TABLE || input->logical->source->statistics == NULL ||
        plan_is_volatile(input->logical))
        return NULL;
    struct exprs conditions = {0};
    for (size_t i = 0; i < graph->conditions.len; i++) {
        const struct join_condition *condition = &graph->conditions.items[i];
        if (role_of(graph, ordering, condition, position) == ROLE_MATCH && may_steer(condition))
            VEC_PUSH(planner->arena, &conditions, condition->expr);
    }
    if (conditions.len == 0)
        return NULL;
    struct plan *table = plan_copy(planner, input->logical);
    table->conditions.capacity = table->conditions.len;
    exprs_append(planner->arena, &table->conditions, &conditions);
    struct plan *reader =
        choose_reading(planner, table, &(struct demand){.rows = needs_one_match(input) ? 1 : INFINITY}).plan;
    return is_steered(reader) ? reader : NULL;
}

static double base_rows(const struct join_input *input)
{
    return input->logical->kind == PLAN_TABLE ? estimate_table_rows(input->logical->source)
                                              : input->alone->estimated_rows;
}

/* `*partners` gets the inputs to which it has equalities. */
static double estimate_join_rows(const struct join_graph *graph, const struct ordering *ordering, size_t position,
                                 uint64_t *partners)
{
    const struct join_input *input = &graph->inputs[position];
    double key_share = 1, least_key_share = 1, match_share = 1, filter_share = 1;
    for (size_t i = 0; i < graph->conditions.len; i++) {
        const struct join_condition *condition = &graph->conditions.items[i];
        enum condition_role role = role_of(graph, ordering, condition, position);
        int side = role == ROLE_MATCH ? key_side(condition, position, ordering->joined) : -1;
        if (side >= 0) {
            *partners |= condition->sides[1 - side];
            key_share *= condition->share;
            least_key_share = MIN(least_key_share, condition->share);
        } else if (role != ROLE_NONE) {
            *(role == ROLE_MATCH ? &match_share : &filter_share) *= condition->share;
        }
    }
    /* The columns of one composite key are far from independent: together they pick a row of the smaller table. */
    if (__builtin_popcountll(*partners) == 1) {
        double smaller = MIN(base_rows(input), base_rows(&graph->inputs[__builtin_ctzll(*partners)]));
        key_share = MAX(key_share, MIN(least_key_share, 1 / smaller));
    }
    double matches = input->alone->estimated_rows * key_share * match_share;
    double per_left_row = input->kind == JOIN_INNER  ? matches
                          : input->kind == JOIN_LEFT ? MAX(matches, 1.0)
                          : input->kind == JOIN_SEMI ? MIN(matches, 1.0)
                                                     : MAX(1 - matches, 0.5);
    double rows = ordering->steps[ordering->count - 1].rows * per_left_row * filter_share;
    return MIN(MAX(rows, 1.0), ESTIMATE_MAX);
}

static bool matches_by_more_than_keys(const struct join_graph *graph, const struct ordering *ordering, size_t position)
{
    for (size_t i = 0; i < graph->conditions.len; i++) {
        const struct join_condition *condition = &graph->conditions.items[i];
        if (role_of(graph, ordering, condition, position) == ROLE_MATCH &&
            key_side(condition, position, ordering->joined) < 0)
            return true;
    }
    return false;
}

static double batched_trips_cost(double left_rows)
{
    return COST_ROUND_TRIP * ceil(left_rows / LOOKUP_BATCH_ROWS);
}

static double apply_cost(const struct plan *reader, double left_rows)
{
    if (!prefetches_range(reader))
        return left_rows * reader->cost;
    return left_rows * (reader->cost - COST_ROUND_TRIP + COST_PREFETCHED_RANGE) + batched_trips_cost(left_rows);
}

/* Its cost is infinite if there is no way to make it. */
static struct step best_step(struct join_graph *graph, const struct ordering *ordering, size_t position)
{
    const struct join_input *input = &graph->inputs[position];
    const struct step *last = &ordering->steps[ordering->count - 1];
    uint64_t partners = 0;
    struct step step = {position, .right = input->alone,
                        .rows = estimate_join_rows(graph, ordering, position, &partners)};
    double right_rows = input->alone->estimated_rows;
    if (input->is_lateral) {
        step.method = JOIN_APPLY;
        step.cost = last->cost + MIN(last->rows * input->alone->cost, ESTIMATE_MAX);
        return step;
    }
    step.method = JOIN_HASH;
    step.builds_left = last->rows < right_rows && (partners != 0 || input->kind == JOIN_INNER);
    step.cost = input->alone->cost + COST_HASH_BUILD * (step.builds_left ? last->rows : right_rows) +
                COST_HASH_PROBE * (step.builds_left ? right_rows : last->rows) +
                COST_CONDITION * (partners != 0 ? step.rows : last->rows * right_rows);
    if (ordering->is_pipelined)
        step.cost = INFINITY;

    struct plan *lookup = partners != 0 ? find_lookup(graph, ordering, position, partners) : NULL;
    double lookup_cost =
        lookup == NULL ? INFINITY : last->rows * (lookup->cost + COST_HASH_PROBE) + batched_trips_cost(last->rows);
    if (lookup_cost < step.cost)
        step = (struct step){position, JOIN_INDEX, .right = lookup, .rows = step.rows, .cost = lookup_cost};
    /* Round trips alone may rule it out, which spares the planning. */
    bool may_apply = matches_by_more_than_keys(graph, ordering, position)
                         ? last->rows * COST_PREFETCHED_RANGE + COST_ROUND_TRIP < step.cost
                         : needs_one_match(input) && last->rows * COST_ROUND_TRIP < step.cost;
    struct plan *reader = may_apply ? find_steered_reader(graph, ordering, position) : NULL;
    if (reader != NULL && apply_cost(reader, last->rows) < step.cost)
        step = (struct step){position, JOIN_APPLY, false, true, reader, step.rows, apply_cost(reader, last->rows)};
    step.cost += last->cost;
    return step;
}

/* ---- The search ---- */

static struct plan *leading_plan(struct join_graph *graph, size_t position)
{
    const struct join_input *input = &graph->inputs[position];
    if (input->kind == JOIN_INNER)
        return input->alone;
    struct plan *distinct = plan_distinct(graph->planner, input->alone, &input->sole_keys);
    distinct->cost += COST_HASH_BUILD * distinct->estimated_rows;
    return distinct;
}

static void complete(struct join_graph *graph, size_t first, struct plan *plan, struct ordering *ordering)
{
    ordering->steps[0] = (struct step){first, .right = plan, .rows = plan->estimated_rows, .cost = plan->cost};
    ordering->count = 1;
    ordering->joined = INPUT_BIT(first);
    ordering->score = INFINITY;
    while (ordering->count < graph->count) {
        struct step best = {.input = NO_INPUT};
        for (size_t i = 0; i < graph->count; i++) {
            if ((ordering->joined & INPUT_BIT(i)) != 0 || (graph->inputs[i].after & ~ordering->joined) != 0)
                continue;
            struct step step = best_step(graph, ordering, i);
            if (isfinite(step.cost) && (best.input == NO_INPUT || step.cost + COST_LATER_ROW * step.rows <
                                                                      best.cost + COST_LATER_ROW * best.rows))
                best = step;
        }
        if (best.input == NO_INPUT)
            return;
        ordering->steps[ordering->count++] = best;
        ordering->joined |= INPUT_BIT(best.input);
    }
    const struct step *last = &ordering->steps[ordering->count - 1];
    double taken_share = ordering->is_pipelined ? MIN(graph->demand->rows / last->rows, 1.0) : 1;
    ordering->score = last->cost * taken_share + (ordering->is_ordered ? 0 : disorder_cost(graph->demand, last->rows));
}

static void try_first(struct join_graph *graph, size_t first, struct ordering *candidate, struct ordering *best)
{
    const struct demand *demand = graph->demand;
    const struct join_input *input = &graph->inputs[first];
    candidate->is_pipelined = candidate->is_ordered = false;
    complete(graph, first, leading_plan(graph, first), candidate);
    if (candidate->score < best->score)
        *best = *candidate;

    if (input->kind != JOIN_INNER || table_under(input->logical) == NULL ||
        (demand->order.len == 0 && isinf(demand->rows)))
        return;
    for (size_t i = 0; i < demand->order.len; i++) {
        if (!slot_set_has(&input->slots, demand->order.items[i].slot))
            return;
    }
    struct choice choice = choose_plan(graph->planner, input->logical, *demand);
    if (demand->order.len > 0 && !choice.is_ordered)
        return;
    /* The share that is taken applies to the whole tree, so this input counts in full. */
    choice.plan->cost = MAX(choice.plan->cost, input->alone->cost);
    candidate->is_pipelined = true;
    candidate->is_ordered = choice.is_ordered;
    complete(graph, first, choice.plan, candidate);
    if (candidate->score < best->score)
        *best = *candidate;
}

static bool is_likely_first(const struct join_graph *graph, size_t position)
{
    const struct join_input *input = &graph->inputs[position];
    /* A semi join can come first as its distinct keys. */
    if (input->kind == JOIN_INNER ? input->after != 0 : input->kind != JOIN_SEMI || input->sole_keys.len == 0)
        return false;
    size_t smaller = 0;
    for (size_t i = 0; i < graph->count; i++) {
        double rows = graph->inputs[i].alone->estimated_rows;
        smaller += rows < input->alone->estimated_rows || (rows == input->alone->estimated_rows && i < position);
    }
    return position == 0 || smaller < FIRST_INPUTS_MAX;
}

static struct plan *make_join(struct join_graph *graph, const struct ordering *before, const struct step *step,
                              struct plan *left)
{
    struct planner *planner = graph->planner;
    struct plan *plan = plan_new(planner, PLAN_JOIN, left);
    VEC_PUSH(planner->arena, &plan->inputs, step->right);
    struct join *join = plan->join = ARENA_NEW(planner->arena, struct join);
    *join = (struct join){graph->inputs[step->input].kind, step->method, step->builds_left};
    struct exprs filters = {0};
    for (size_t i = 0; i < graph->conditions.len; i++) {
        const struct join_condition *condition = &graph->conditions.items[i];
        enum condition_role role = role_of(graph, before, condition, step->input);
        if (role == ROLE_MATCH && step->right_does_matching && may_steer(condition))
            continue;
        int side =
            role == ROLE_MATCH && step->method != JOIN_APPLY ? key_side(condition, step->input, before->joined) : -1;
        if (side >= 0) {
            VEC_PUSH(planner->arena, &join->keys[0], condition->expr->arguments[1 - side]);
            VEC_PUSH(planner->arena, &join->keys[1], condition->expr->arguments[side]);
        } else if (role != ROLE_NONE) {
            struct exprs *place = role == ROLE_MATCH ? &plan->conditions : &filters;
            VEC_PUSH(planner->arena, place, condition->expr);
        }
    }
    plan->estimated_rows = step->rows;
    plan->cost = step->cost;
    return plan_filter(planner, plan, filters);
}

struct choice choose_joins(struct planner *planner, const struct plan *group, const struct demand *demand)
{
    struct join_graph graph = {.planner = planner, .demand = demand};
    build_graph(&graph, group);
    struct ordering *best = ARENA_NEW(planner->arena, struct ordering);
    struct ordering *candidate = ARENA_NEW(planner->arena, struct ordering);
    best->score = INFINITY;
    for (size_t i = 0; i < graph.count; i++) {
        if (is_likely_first(&graph, i))
            try_first(&graph, i, candidate, best);
    }
    ASSERT(best->count == graph.count); /* the order as written is always possible */

    struct plan *plan = best->steps[0].right;
    best->joined = INPUT_BIT(best->steps[0].input);
    for (best->count = 1; best->count < graph.count; best->count++) {
        plan = make_join(&graph, best, &best->steps[best->count], plan);
        best->joined |= INPUT_BIT(best->steps[best->count].input);
    }
    return (struct choice){choose_filter(planner, plan, graph.last_conditions), best->is_ordered};
}
