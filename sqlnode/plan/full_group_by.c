/* ONLY_FULL_GROUP_BY: a column outside an aggregate must be functionally dependent on the group keys. The set of such
 * columns starts as the keys, and grows until nothing adds to it: through unique keys, equalities, generated columns,
 * and the expressions and groups of derived tables. */
#include "sqlnode/plan/binder.h"

struct dependence {
    struct binder *binder;
    const struct block *block;
    bool *is_determined; /* for each slot of the block's FROM clause */
    bool has_grown;
};

static bool is_from_slot(const struct block *block, uint32_t slot)
{
    return slot >= block->first_from_slot && slot < block->end_from_slot;
}

static bool is_determined(const struct dependence *dependence, uint32_t slot)
{
    return !is_from_slot(dependence->block, slot) ||
           dependence->is_determined[slot - dependence->block->first_from_slot];
}

static void determine(struct dependence *dependence, uint32_t slot)
{
    if (!is_determined(dependence, slot)) {
        dependence->is_determined[slot - dependence->block->first_from_slot] = true;
        dependence->has_grown = true;
    }
}

/* The first column in the expression that is not determined, or NULL. */
static const struct expr *find_loose_column(const struct dependence *dependence, const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN)
        return is_determined(dependence, expr->slot) ? NULL : expr;
    if (expr->kind == EXPR_CALL && strcmp(expr->name, "ANY_VALUE") == 0)
        return NULL;
    const struct expr *loose = NULL;
    for (size_t i = 0; loose == NULL && i < expr->argument_count; i++)
        loose = find_loose_column(dependence, expr->arguments[i]);
    return loose;
}

static bool is_expr_determined(const struct dependence *dependence, const struct expr *expr)
{
    return (expr->uses & USES_VOLATILE) == 0 && find_loose_column(dependence, expr) == NULL;
}

static bool is_column(const struct expr *column, void *slot)
{
    return column->slot == *(uint32_t *)slot;
}

/* Conditions that hold for all rows, innermost first. */
struct filters {
    const struct exprs *conditions;
    const struct filters *outer;
};

static bool is_never_null(const struct source *source, size_t column, const struct filters *filters)
{
    uint32_t slot = source->first_slot + (uint32_t)column;
    for (; filters != NULL; filters = filters->outer) {
        for (size_t i = 0; i < filters->conditions->len; i++) {
            if (expr_rejects_nulls(filters->conditions->items[i], is_column, &slot))
                return true;
        }
    }
    return !source->table->columns[column].type.is_nullable;
}

static void extend_by_table(struct dependence *dependence, const struct source *source, const struct filters *filters)
{
    const struct table *table = source->table;
    for (size_t i = 0; i <= table->index_count; i++) {
        const struct index *index = i < table->index_count ? &table->indexes[i] : table->handle;
        bool is_key_determined =
            index != NULL && (index->is_unique || index->is_clustered) && index->state == STATE_PUBLIC;
        for (size_t j = 0; is_key_determined && j < index->part_count; j++) {
            size_t column = index->parts[j].column;
            is_key_determined = is_determined(dependence, source->first_slot + (uint32_t)column) &&
                                is_never_null(source, column, filters);
        }
        for (uint32_t slot = source->first_slot; is_key_determined && slot < source_key_slot(source); slot++)
            determine(dependence, slot);
    }
    for (size_t i = 0; i < table->public_column_count; i++) {
        const char *text = table->columns[i].generation_expression;
        struct binder *binder = dependence->binder;
        const struct expr *expr;
        struct error ignored;
        if (text == NULL || is_determined(dependence, source->first_slot + (uint32_t)i) ||
            binder->options->bind_stored(binder->planner.context, table, text, binder->arena, &expr, &ignored) < 0)
            continue;
        struct slots read = {0};
        expr_add_slots(binder->arena, expr, &read);
        while (read.len > 0 && is_determined(dependence, source->first_slot + read.items[read.len - 1]))
            read.len--;
        if (read.len == 0)
            determine(dependence, source->first_slot + (uint32_t)i);
    }
}

/* `only`, unless it is NULL, has the columns that may become determined. */
static void extend_by_equalities(struct dependence *dependence, const struct exprs *conditions,
                                 const struct slot_set *only)
{
    for (size_t i = 0; i < conditions->len; i++) {
        const struct expr *condition = conditions->items[i];
        for (size_t side = 0; condition->op == OP_EQ && side < 2; side++) {
            const struct expr *column = expr_compared_operand(condition->arguments[side]);
            const struct expr *other = expr_compared_operand(condition->arguments[1 - side]);
            if (column->kind == EXPR_COLUMN && (only == NULL || slot_set_has(only, column->slot)) &&
                (other->kind == EXPR_COLUMN || (other->uses & USES_ROW) == 0) && is_expr_determined(dependence, other))
                determine(dependence, column->slot);
        }
    }
}

/* The ON of an outer join determines columns of its null side only if all else that it reads is determined. */
static void extend_by_outer_join(struct dependence *dependence, const struct plan *input, const struct exprs *on)
{
    struct arena scratch = {0};
    struct slot_set null_side = plan_slot_set(&scratch, input);
    struct slots read = {0};
    for (size_t i = 0; i < on->len; i++)
        expr_add_slots(&scratch, on->items[i], &read);
    while (read.len > 0 &&
           (slot_set_has(&null_side, read.items[read.len - 1]) || is_determined(dependence, read.items[read.len - 1])))
        read.len--;
    if (read.len == 0)
        extend_by_equalities(dependence, on, &null_side);
    arena_fini(&scratch);
}

static void extend_by_groups(struct dependence *dependence, const struct plan *aggregate)
{
    for (size_t i = 0; i < aggregate->keys.len; i++) {
        if (!is_determined(dependence, aggregate->keys.items[i].slot))
            return;
    }
    for (size_t i = 0; aggregate->grouping.rollup_slot == NO_SLOT && i < aggregate->grouping.calls.len; i++)
        determine(dependence, aggregate->grouping.calls.items[i].slot);
}

static void extend(struct dependence *dependence, const struct plan *plan, const struct filters *outer)
{
    struct filters filters = {&plan->conditions, outer};
    extend_by_equalities(dependence, &plan->conditions, NULL);
    if (plan->kind == PLAN_TABLE)
        extend_by_table(dependence, plan->source, outer);
    if (plan->kind == PLAN_AGGREGATE)
        extend_by_groups(dependence, plan);
    for (size_t i = 0; plan->kind == PLAN_COMPUTE && i < plan->definitions.len; i++) {
        if (is_expr_determined(dependence, plan->definitions.items[i].expr))
            determine(dependence, plan->definitions.items[i].slot);
    }
    for (size_t i = 0; plan->outputs.len == 0 && i < plan->inputs.len; i++) {
        struct filters with_on = filters;
        if (plan->kind == PLAN_JOIN_GROUP && plan->members.items[i].kind == JOIN_LEFT) {
            with_on = (struct filters){&plan->members.items[i].conditions, &filters};
            extend_by_outer_join(dependence, plan->inputs.items[i], with_on.conditions);
        }
        extend(dependence, plan->inputs.items[i], &with_on);
    }
}

static const char *column_name(struct binder *binder, const struct block *block, const struct expr *column)
{
    for (size_t i = 0; i < block->from.tables.len; i++) {
        const struct named_table *table = block->from.tables.items[i];
        for (size_t j = 0; j < table->fields.len; j++) {
            if (table->fields.items[j]->slot == column->slot)
                return arena_printf(binder->arena, "%s%s%s.%s", table->database != NULL ? table->database : "",
                                    table->database != NULL ? "." : "", table->alias, table->fields.items[j]->name);
        }
    }
    return column->name;
}

static struct dependence new_dependence(struct binder *binder, const struct block *block)
{
    size_t count = block->end_from_slot - block->first_from_slot;
    return (struct dependence){binder, block, ARENA_ARRAY(binder->arena, bool, count), true};
}

struct grouping_check {
    struct use_visitor visitor;
    struct dependence dependence;
    const struct plan *rows;
    const char *clause;
    size_t position;
    int status;
};

static void check_expr(struct use_visitor *visitor, const struct expr *expr)
{
    struct grouping_check *check = CONTAINER_OF(visitor, struct grouping_check, visitor);
    struct dependence *dependence = &check->dependence;
    const struct expr *loose;
    while ((loose = find_loose_column(dependence, expr)) != NULL && dependence->has_grown) {
        dependence->has_grown = false;
        extend(dependence, check->rows, NULL);
    }
    if (loose == NULL || check->status < 0)
        return;
    struct binder *binder = dependence->binder;
    const char *name = column_name(binder, dependence->block, loose);
    if (dependence->block->group_keys.len == 0)
        check->status = bind_fail(binder, ERR_MIX_OF_GROUP_FUNC_AND_FIELDS,
                                  "In aggregated query without GROUP BY, expression #%zu of %s contains nonaggregated "
                                  "column '%s'; this is incompatible with sql_mode=only_full_group_by",
                                  check->position, check->clause, name);
    else
        check->status = bind_fail(binder, ERR_WRONG_FIELD_WITH_GROUP,
                                  "Expression #%zu of %s is not in GROUP BY clause and contains nonaggregated column "
                                  "'%s' which is not functionally dependent on columns in GROUP BY clause; this is "
                                  "incompatible with sql_mode=only_full_group_by",
                                  check->position, check->clause, name);
}

static void check_at(struct grouping_check *check, const char *clause, size_t index, const struct expr *expr)
{
    check->clause = clause;
    check->position = index + 1;
    check_expr(&check->visitor, expr);
}

int check_full_group_by(struct binder *binder, const struct block *block, const struct plan *rows,
                        const struct expr *having, const struct ordered_exprs *order)
{
    struct grouping_check check = {
        .visitor.expr = check_expr, .dependence = new_dependence(binder, block), .rows = rows};
    for (size_t i = 0; i < block->group_keys.len; i++)
        determine(&check.dependence, block->group_keys.items[i].slot);
    /* The NULLs of ROLLUP determine nothing. */
    check.dependence.has_grown = !block->select->has_rollup;

    for (size_t i = 0; i < block->items.len; i++)
        check_at(&check, "SELECT list", i, block->items.items[i].expr);
    for (size_t i = 0; i < block->windows.len; i++) {
        const struct window_group *group = &block->windows.items[i];
        for (size_t j = 0; j < group->keys.len; j++)
            check_at(&check, "PARTITION BY or ORDER BY clause of a window", j, group->keys.items[j].expr);
        check.clause = "SELECT list";
        plan_visit_uses(&(struct plan){.kind = PLAN_WINDOW, .window = group->window}, &check.visitor);
    }
    /* Without GROUP BY there is one row, and its order is not looked at. */
    for (size_t i = 0; block->group_keys.len > 0 && i < order->len; i++)
        check_at(&check, "ORDER BY clause", i, order->items[i].expr);
    if (having != NULL)
        check_at(&check, "HAVING clause", 0, having);
    return check.status;
}

static bool is_selected(const struct block *block, uint32_t slot)
{
    for (size_t i = 0; i < block->items.len; i++) {
        if (block->items.items[i].slot == slot)
            return true;
    }
    return false;
}

static bool reads_unselected_aggregate(struct binder *binder, const struct block *block, const struct expr *expr)
{
    struct slots slots = {0};
    expr_add_slots(binder->arena, expr, &slots);
    struct slot_set read = slot_set_of(binder->arena, &slots);
    for (size_t i = 0; i < block->grouping.calls.len; i++) {
        uint32_t slot = block->grouping.calls.items[i].slot;
        if (slot_set_has(&read, slot) && !is_selected(block, slot))
            return true;
    }
    return false;
}

int check_distinct_order(struct binder *binder, const struct block *block, const struct ordered_exprs *order)
{
    if (order->len == 0)
        return 0;
    struct dependence selected = new_dependence(binder, block);
    for (size_t i = 0; i < block->items.len; i++)
        determine(&selected, block->items.items[i].slot);
    for (size_t i = 0; i < order->len; i++) {
        if (reads_unselected_aggregate(binder, block, order->items[i].expr))
            return bind_fail(binder, ERR_AGGREGATE_IN_ORDER_NOT_SELECT,
                             "Expression #%zu of ORDER BY clause is not in SELECT list, contains aggregate function; "
                             "this is incompatible with DISTINCT",
                             i + 1);
        const struct expr *loose = find_loose_column(&selected, order->items[i].expr);
        if (loose != NULL)
            return bind_fail(
                binder, ERR_FIELD_IN_ORDER_NOT_SELECT,
                "Expression #%zu of ORDER BY clause is not in SELECT list, references column '%s' which is "
                "not in SELECT list; this is incompatible with DISTINCT",
                i + 1, column_name(binder, block, loose));
    }
    return 0;
}
