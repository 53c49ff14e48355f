/* Lets one read serve a correlated lookup for many outer rows. The lookup goes under a PLAN_PREFETCH, with its
 * correlated conditions above that, and the outer rows come through a PLAN_LOOKAHEAD, where the prefetch can see those
 * that are still to come. The subquery itself runs as before, so this suits any shape of it, in any clause.
 *
 * A prefetch also reads rows that no run may ask for. So nothing below it may warn, fail or lock. */
#include "sqlnode/plan/optimizer.h"

/* ---- Inside the subquery ---- */

static bool all_only_compare(const struct exprs *exprs)
{
    for (size_t i = 0; i < exprs->len; i++) {
        if (!expr_only_compares(exprs->items[i]))
            return false;
    }
    return true;
}

/* Of the node itself. */
static bool is_harmless(const struct plan *plan)
{
    if (!all_only_compare(&plan->conditions))
        return false;
    if (plan->kind == PLAN_JOIN || plan->kind == PLAN_CACHE)
        return plan->join->method != JOIN_APPLY && all_only_compare(&plan->join->keys[0]) &&
               all_only_compare(&plan->join->keys[1]);
    return plan->kind == PLAN_FILTER || (plan->kind == PLAN_TABLE && !plan->source->is_locked);
}

static bool is_all_harmless(const struct plan *plan)
{
    for (size_t i = 0; i < plan->inputs.len; i++) {
        if (!is_all_harmless(plan->inputs.items[i]))
            return false;
    }
    return is_harmless(plan);
}

/* Which side of an equality is a column of the table, while the other reads only outer rows; or -1. */
static int lookup_side(const struct expr *condition, const struct source *source)
{
    for (int side = 0; (condition->op == OP_EQ || condition->op == OP_NULL_SAFE_EQ) && side < 2; side++) {
        const struct expr *own = expr_compared_operand(condition->arguments[side]);
        const struct expr *other = condition->arguments[1 - side];
        if (own->kind == EXPR_COLUMN && expr_reads_source(own, source) && (other->uses & USES_ROW) != 0 &&
            (other->uses & USES_CALLBACK) == 0 && !expr_reads_source(other, source))
            return side;
    }
    return -1;
}

static bool calls_back(const struct key_tests *tests)
{
    for (size_t i = 0; i < tests->len; i++) {
        const struct key_test *test = tests->items[i];
        for (size_t j = 0; j < test->value_count; j++) {
            if ((test->values[j]->uses & USES_CALLBACK) != 0)
                return true;
        }
        if (calls_back(&test->children))
            return true;
    }
    return false;
}

static bool is_outer_bound(const struct key_test *test, bool is_upper)
{
    return test->kind == TEST_COMPARE && (test->values[0]->uses & USES_ROW) != 0 &&
           (is_upper ? test->op == OP_LT || test->op == OP_LE : test->op == OP_GT || test->op == OP_GE);
}

/* One that every row must pass, or NULL. */
static const struct key_test *find_outer_bound(const struct key_tests *tests, bool is_upper)
{
    const struct key_test *found = NULL;
    for (size_t i = 0; found == NULL && i < tests->len; i++) {
        const struct key_test *test = tests->items[i];
        if (test->kind == TEST_AND)
            found = find_outer_bound(&test->children, is_upper);
        else if (is_outer_bound(test, is_upper))
            found = test;
    }
    return found;
}

/* Whether the outer row gives both ends of a range. Its rows are served in the column's order, so the reader must not
 * have promised another. */
static bool has_outer_bounds(const struct access *access)
{
    const struct key_test *low = find_outer_bound(&access->range_tests, false);
    const struct key_test *high = find_outer_bound(&access->range_tests, true);
    return low != NULL && high != NULL && low->column == high->column && !access->is_ordered;
}

static bool may_read_early(const struct plan *table)
{
    return !table->source->is_locked && !plan_is_volatile(table) && !calls_back(&table->access->range_tests) &&
           !calls_back(&table->access->partition_tests);
}

bool prefetches_range(const struct plan *plan)
{
    return plan->kind == PLAN_TABLE && has_outer_bounds(plan->access) && may_read_early(plan);
}

/* The length of a range between outer values cannot be estimated, so the prefetch finds out as it runs. */
static bool is_short_lookup(const struct plan *table)
{
    const struct access *access = table->access;
    bool has_key = false;
    for (size_t i = 0; i < access->range_conditions.len; i++)
        has_key |= lookup_side(access->range_conditions.items[i], table->source) >= 0;
    return (has_key && access->scanned_rows <= PREFETCHED_ROWS_PER_KEY && may_read_early(table)) ||
           prefetches_range(table);
}

/* The columns that the table's ranges hold equal to outer values, if it tests nothing else but fixed bounds. */
static struct slots sole_lookup_keys(struct planner *planner, const struct plan *table)
{
    const struct exprs *conditions = &table->access->range_conditions;
    struct slot_set own_slots = plan_slot_set(planner->arena, table);
    struct slots keys = {0};
    for (size_t i = 0; i < conditions->len && table->access->row_conditions.len == 0; i++) {
        const struct expr *condition = conditions->items[i];
        int side = lookup_side(condition, table->source);
        if (side >= 0 && condition->arguments[side]->kind == EXPR_COLUMN)
            VEC_PUSH(planner->arena, &keys, condition->arguments[side]->slot);
        else if (!expr_reads_only(condition, &own_slots) || !expr_only_compares(condition))
            return (struct slots){0};
    }
    return keys;
}

/* The one correlated lookup that every row of the plan comes from, or NULL. Joins above it are prefetched with it. */
static struct plan *find_lookup(struct planner *planner, struct plan *plan)
{
    if (plan->kind == PLAN_TABLE)
        return is_short_lookup(plan) ? plan : NULL;
    if (plan->kind != PLAN_JOIN || !is_harmless(plan))
        return NULL;
    struct plan *lookup = find_lookup(planner, plan_input(plan));
    if (lookup == NULL || !is_all_harmless(plan->inputs.items[1]))
        return NULL;
    struct exprs conditions = lookup->conditions;
    lookup->conditions = (struct exprs){0};
    bool reads_outer_row = plan_outer_slots(planner->arena, plan).len > 0;
    lookup->conditions = conditions;
    return reads_outer_row ? NULL : lookup;
}

static void lift_conditions(struct planner *planner, struct exprs *conditions, const struct slot_set *own_slots,
                            struct exprs *lifted)
{
    struct exprs kept = {0};
    for (size_t i = 0; i < conditions->len; i++) {
        const struct expr *condition = conditions->items[i];
        struct exprs *place = expr_reads_only(condition, own_slots) && expr_only_compares(condition) ? &kept : lifted;
        VEC_PUSH(planner->arena, place, condition);
    }
    *conditions = kept;
}

/* After conditions have left its access. */
static void list_conditions(struct planner *planner, struct plan *table)
{
    table->conditions = (struct exprs){0};
    exprs_append(planner->arena, &table->conditions, &table->access->range_conditions);
    exprs_append(planner->arena, &table->conditions, &table->access->entry_conditions);
    exprs_append(planner->arena, &table->conditions, &table->access->row_conditions);
}

static struct plan *under_prefetch(struct planner *planner, struct plan *plan, struct plan *lookup)
{
    struct plan *node = plan_new(planner, PLAN_PREFETCH, plan);
    struct prefetch *prefetch = node->prefetch = ARENA_NEW(planner->arena, struct prefetch);
    struct access *access = lookup->access;
    prefetch->lookup = lookup;
    prefetch->outer_slots = plan_outer_slots(planner->arena, lookup);
    for (size_t i = 0; i < access->range_conditions.len; i++) {
        const struct expr *condition = access->range_conditions.items[i];
        int side = lookup_side(condition, lookup->source);
        if (side >= 0) {
            VEC_PUSH(planner->arena, &prefetch->outer_keys, condition->arguments[1 - side]);
            VEC_PUSH(planner->arena, &prefetch->own_keys, condition->arguments[side]);
        }
    }
    if (has_outer_bounds(access)) {
        prefetch->low = find_outer_bound(&access->range_tests, false);
        prefetch->high = find_outer_bound(&access->range_tests, true);
    }
    struct slot_set own_slots = plan_slot_set(planner->arena, lookup);
    struct exprs lifted = {0};
    lift_conditions(planner, &access->range_conditions, &own_slots, &lifted);
    lift_conditions(planner, &access->entry_conditions, &own_slots, &lifted);
    lift_conditions(planner, &access->row_conditions, &own_slots, &lifted);
    list_conditions(planner, lookup);
    return plan_filter(planner, node, lifted);
}

/* An index join steers its right input itself. */
static size_t open_input_count(const struct plan *plan)
{
    return plan->kind == PLAN_JOIN && plan->join->method == JOIN_INDEX ? 1 : plan->inputs.len;
}

struct plan *add_prefetches(struct planner *planner, struct plan *plan, bool is_for_existence)
{
    /* Skipping makes a lookup short, however many rows it has. */
    if (is_for_existence && plan->kind == PLAN_TABLE && may_read_early(plan)) {
        struct slots keys = sole_lookup_keys(planner, plan);
        plan->access->distinct_parts = count_deciding_parts(plan, &keys);
        if (plan->access->distinct_parts > 0)
            return under_prefetch(planner, plan, plan);
    }
    struct plan *lookup = find_lookup(planner, plan);
    if (lookup != NULL)
        return under_prefetch(planner, plan, lookup);
    for (size_t i = 0; i < open_input_count(plan); i++)
        plan->inputs.items[i] = add_prefetches(planner, plan->inputs.items[i], false);
    return plan;
}

/* ---- Around it ---- */

struct feeder {
    struct use_visitor visitor;
    struct planner *planner;
    struct plan *input;     /* that gives the outer rows */
    struct plan *lookahead; /* above it, once a prefetch wants one */
};

static bool is_steered_by(const struct prefetch *prefetch, const struct slot_set *given)
{
    bool is_steered = prefetch->low != NULL && (expr_reads_any(prefetch->low->values[0], given) ||
                                                expr_reads_any(prefetch->high->values[0], given));
    for (size_t i = 0; i < prefetch->outer_keys.len; i++)
        is_steered |= expr_reads_any(prefetch->outer_keys.items[i], given);
    return is_steered;
}

static void feed_prefetches(struct feeder *feeder, const struct plan *plan)
{
    for (size_t i = 0; i < plan->inputs.len; i++)
        feed_prefetches(feeder, plan->inputs.items[i]);
    if (plan->kind != PLAN_PREFETCH || plan->prefetch->lookahead != NULL || plan_is_volatile(feeder->input))
        return;
    struct slot_set given = plan_slot_set(feeder->planner->arena, feeder->input);
    if (!is_steered_by(plan->prefetch, &given))
        return;
    if (feeder->lookahead == NULL)
        feeder->lookahead = plan_new(feeder->planner, PLAN_LOOKAHEAD, feeder->input);
    plan->prefetch->lookahead = feeder->lookahead;
}

static void feed_subqueries(struct use_visitor *visitor, const struct expr *expr)
{
    const struct subquery *subquery = expr_subquery(expr);
    if (subquery != NULL)
        feed_prefetches(CONTAINER_OF(visitor, struct feeder, visitor), subquery->plan);
    for (size_t i = 0; (expr->uses & USES_CALLBACK) != 0 && i < expr->argument_count; i++)
        feed_subqueries(visitor, expr->arguments[i]);
}

struct plan *look_ahead_for(struct planner *planner, struct plan *input, const struct exprs *exprs)
{
    struct feeder feeder = {{0}, planner, input};
    for (size_t i = 0; i < exprs->len; i++)
        feed_subqueries(&feeder.visitor, exprs->items[i]);
    return feeder.lookahead != NULL ? feeder.lookahead : input;
}

/* Takes the subqueries out of a reader. A later condition goes with them, since they may be guarding it. */
static struct plan *split_reader(struct planner *planner, struct plan *table)
{
    struct access *access = table->access;
    struct exprs kept = {0}, moved = {0};
    for (size_t i = 0; i < access->row_conditions.len; i++) {
        const struct expr *condition = access->row_conditions.items[i];
        bool moves = (condition->uses & USES_CALLBACK) != 0 || (moved.len > 0 && !expr_only_compares(condition));
        struct exprs *place = moves ? &moved : &kept;
        VEC_PUSH(planner->arena, place, condition);
    }
    bool takes_locks = access->is_point && access->locks_points;
    struct plan *input = takes_locks || access->is_single_point ? table : look_ahead_for(planner, table, &moved);
    if (input == table)
        return table;
    access->row_conditions = kept;
    access->locks_points = false;
    list_conditions(planner, table);
    return plan_filter(planner, input, moved);
}

struct plan *add_lookaheads(struct planner *planner, struct plan *plan)
{
    if (plan->kind == PLAN_TABLE)
        return split_reader(planner, plan);
    for (size_t i = 0; plan->kind != PLAN_PREFETCH && i < open_input_count(plan); i++)
        plan->inputs.items[i] = add_lookaheads(planner, plan->inputs.items[i]);
    bool is_apply = plan->kind == PLAN_JOIN && plan->join->method == JOIN_APPLY;
    if (!is_apply && plan->kind != PLAN_FILTER && plan->kind != PLAN_COMPUTE && plan->kind != PLAN_AGGREGATE)
        return plan;
    struct feeder feeder = {{.expr = feed_subqueries}, planner, plan_input(plan)};
    if (is_apply)
        feed_prefetches(&feeder, plan->inputs.items[1]);
    else
        plan_visit_uses(plan, &feeder.visitor);
    if (feeder.lookahead != NULL)
        plan->inputs.items[0] = feeder.lookahead;
    return plan;
}
