#include "sqlnode/plan/tree.h"

const struct expr *slot_expr_as(struct planner *planner, uint32_t slot, struct type type, const char *name)
{
    return with_coercibility(expr_column(planner->eval, slot, type, name), slot_info(planner, slot)->coercibility);
}

const struct expr *slot_expr(struct planner *planner, uint32_t slot)
{
    const struct slot_info *info = slot_info(planner, slot);
    return slot_expr_as(planner, slot, info->type, info->name);
}

/* ---- Sets of slots ---- */

struct slot_set slot_set_of(struct arena *arena, const struct slots *slots)
{
    if (slots->len == 0)
        return (struct slot_set){0};
    uint32_t first = UINT32_MAX, last = 0;
    for (size_t i = 0; i < slots->len; i++) {
        first = MIN(first, slots->items[i]);
        last = MAX(last, slots->items[i]);
    }
    struct slot_set set = {first, last - first + 1, ARENA_ARRAY(arena, uint64_t, (last - first) / 64 + 1)};
    for (size_t i = 0; i < slots->len; i++) {
        uint32_t offset = slots->items[i] - first;
        set.words[offset / 64] |= UINT64_C(1) << (offset % 64);
    }
    return set;
}

static void slot_set_remove(struct slot_set *set, uint32_t slot)
{
    uint32_t offset = slot - set->first;
    set->words[offset / 64] &= ~(UINT64_C(1) << (offset % 64));
}

/* ---- Expressions ---- */

const struct expr *with_coercibility(const struct expr *fresh, enum coercibility coercibility)
{
    if (fresh->type.collation != NULL)
        ((struct expr *)fresh)->coercibility = (uint8_t)coercibility;
    return fresh;
}

const struct expr *as_computed(const struct expr *fresh)
{
    ((struct expr *)fresh)->is_computed = true;
    return fresh;
}

struct subquery *expr_subquery(const struct expr *expr)
{
    if (expr->kind != EXPR_CALLBACK || strcmp(expr->callback->name, SUBQUERY_CALLBACK_NAME) != 0)
        return NULL;
    return ((const struct subquery_column *)expr->state)->subquery;
}

void expr_add_slots(struct arena *arena, const struct expr *expr, struct slots *slots)
{
    if (expr->kind == EXPR_COLUMN)
        VEC_PUSH(arena, slots, expr->slot);
    for (size_t i = 0; (expr->uses & USES_ROW) != 0 && i < expr->argument_count; i++)
        expr_add_slots(arena, expr->arguments[i], slots);
}

static bool reads_slot_where(const struct expr *expr, const struct slot_set *set, bool is_member)
{
    if (expr->kind == EXPR_COLUMN)
        return slot_set_has(set, expr->slot) == is_member;
    for (size_t i = 0; (expr->uses & USES_ROW) != 0 && i < expr->argument_count; i++) {
        if (reads_slot_where(expr->arguments[i], set, is_member))
            return true;
    }
    return false;
}

bool expr_reads_any(const struct expr *expr, const struct slot_set *set)
{
    return reads_slot_where(expr, set, true);
}

bool expr_reads_only(const struct expr *expr, const struct slot_set *set)
{
    return !reads_slot_where(expr, set, false);
}

bool expr_reads_source(const struct expr *expr, const struct source *source)
{
    if (expr->kind == EXPR_COLUMN)
        return expr->slot >= source->first_slot && expr->slot < source_key_slot(source);
    for (size_t i = 0; (expr->uses & USES_ROW) != 0 && i < expr->argument_count; i++) {
        if (expr_reads_source(expr->arguments[i], source))
            return true;
    }
    return false;
}

bool expr_only_compares(const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN || expr_is_fixed(expr))
        return true;
    bool does = expr->op != OP_NONE && expr->op != OP_CAST;
    for (size_t i = 0; does && i < expr->argument_count; i++)
        does = expr_only_compares(expr->arguments[i]);
    return does;
}

size_t expr_size(const struct expr *expr, size_t limit)
{
    size_t count = 1;
    for (size_t i = 0; i < expr->argument_count && count <= limit; i++)
        count += expr_size(expr->arguments[i], limit - count);
    return count;
}

void conditions_add(struct planner *planner, struct exprs *conditions, const struct expr *condition)
{
    if (condition->op == OP_AND) {
        for (size_t i = 0; i < condition->argument_count; i++)
            conditions_add(planner, conditions, condition->arguments[i]);
    } else if (condition->kind != EXPR_CONSTANT || condition->value.kind != VALUE_INT || condition->value.i == 0) {
        VEC_PUSH(planner->arena, conditions, condition);
    }
}

void exprs_append(struct arena *arena, struct exprs *exprs, const struct exprs *more)
{
    for (size_t i = 0; i < more->len; i++)
        VEC_PUSH(arena, exprs, more->items[i]);
}

bool types_compare_alike(const struct type *a, const struct type *b)
{
    if (type_is_integer(a) || type_is_string(a))
        return type_is_integer(a) ? type_is_integer(b) : type_is_string(b) && a->collation == b->collation;
    return type_equal(a, b) && type_class(a) != CLASS_MEMBER;
}

/* ---- Nodes ---- */

bool sort_keys_have(const struct sort_keys *keys, uint32_t slot)
{
    for (size_t i = 0; i < keys->len; i++) {
        if (keys->items[i].slot == slot)
            return true;
    }
    return false;
}

struct plan *plan_new(struct planner *planner, enum plan_kind kind, struct plan *input)
{
    struct plan *plan = ARENA_NEW(planner->arena, struct plan);
    plan->kind = kind;
    if (input != NULL) {
        VEC_PUSH(planner->arena, &plan->inputs, input);
        plan->estimated_rows = input->estimated_rows;
        plan->cost = input->cost;
    }
    return plan;
}

struct plan *plan_copy(struct planner *planner, const struct plan *plan)
{
    struct plan *copy = arena_alloc(planner->arena, sizeof(*copy));
    *copy = *plan;
    copy->inputs = (struct plans){0};
    for (size_t i = 0; i < plan->inputs.len; i++)
        VEC_PUSH(planner->arena, &copy->inputs, plan->inputs.items[i]);
    return copy;
}

struct plan *plan_filter(struct planner *planner, struct plan *input, struct exprs conditions)
{
    if (conditions.len == 0)
        return input;
    struct plan *filter = plan_new(planner, PLAN_FILTER, input);
    filter->conditions = conditions;
    return filter;
}

struct plan *plan_compute(struct planner *planner, struct plan *input, struct definitions definitions)
{
    if (definitions.len == 0)
        return input;
    struct plan *compute = plan_new(planner, PLAN_COMPUTE, input);
    compute->definitions = definitions;
    return compute;
}

struct plan *plan_distinct(struct planner *planner, struct plan *input, const struct slots *slots)
{
    struct plan *distinct = plan_new(planner, PLAN_AGGREGATE, input);
    distinct->grouping.rollup_slot = NO_SLOT;
    for (size_t i = 0; i < slots->len; i++)
        VEC_PUSH(planner->arena, &distinct->keys, (struct sort_key){.slot = slots->items[i]});
    return distinct;
}

static void visit_exprs(struct use_visitor *visitor, const struct expr *const *exprs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (exprs[i] != NULL)
            visitor->expr(visitor, exprs[i]);
    }
}

static void visit_slot(struct use_visitor *visitor, uint32_t slot)
{
    if (visitor->slot != NULL)
        visitor->slot(visitor, slot);
}

static void visit_aggregate_calls(struct use_visitor *visitor, const struct aggregate_calls *calls)
{
    for (size_t i = 0; i < calls->len; i++) {
        const struct aggregate_call *call = &calls->items[i];
        visit_exprs(visitor, call->function.arguments, call->function.argument_count);
        for (size_t j = 0; j < call->order.len; j++)
            visitor->expr(visitor, call->order.items[j].expr);
    }
}

static void visit_window_calls(struct use_visitor *visitor, const struct window_calls *calls)
{
    for (size_t i = 0; i < calls->len; i++) {
        const struct window_call *call = &calls->items[i];
        const struct expr *parts[] = {call->value, call->fallback, call->start.edge, call->end.edge};
        visit_exprs(visitor, parts, ARRAY_LEN(parts));
        visit_exprs(visitor, call->aggregate.arguments, call->aggregate.argument_count);
    }
}

void plan_visit_uses(const struct plan *plan, struct use_visitor *visitor)
{
    visit_exprs(visitor, plan->conditions.items, plan->conditions.len);
    for (size_t i = 0; i < plan->keys.len; i++)
        visit_slot(visitor, plan->keys.items[i].slot);

    switch (plan->kind) {
    case PLAN_VALUES:
        for (size_t i = 0; i < plan->rows.len; i++)
            visit_exprs(visitor, plan->rows.items[i].items, plan->rows.items[i].len);
        break;
    case PLAN_JSON_ROWS:
        visitor->expr(visitor, plan->document);
        break;
    case PLAN_LAST_ROUND:
        visit_slot(visitor, plan->round_slot);
        break;
    case PLAN_COMPUTE:
        for (size_t i = 0; i < plan->definitions.len; i++)
            visitor->expr(visitor, plan->definitions.items[i].expr);
        break;
    case PLAN_JOIN_GROUP:
        for (size_t i = 0; i < plan->members.len; i++)
            visit_exprs(visitor, plan->members.items[i].conditions.items, plan->members.items[i].conditions.len);
        break;
    case PLAN_JOIN:
    case PLAN_CACHE:
        for (size_t side = 0; side < 2; side++)
            visit_exprs(visitor, plan->join->keys[side].items, plan->join->keys[side].len);
        break;
    case PLAN_AGGREGATE:
        visit_aggregate_calls(visitor, &plan->grouping.calls);
        break;
    case PLAN_WINDOW:
        visit_window_calls(visitor, &plan->window.calls);
        break;
    case PLAN_LOCK:
        for (size_t i = 0; i < plan->locked.len; i++)
            visit_slot(visitor, source_key_slot(plan->locked.items[i]));
        break;
    case PLAN_APPEND:
    case PLAN_INTERSECT:
    case PLAN_EXCEPT:
    case PLAN_RECURSIVE:
        for (size_t i = 0; i < plan->inputs.len; i++) {
            for (size_t j = 0; j < plan->outputs.len; j++)
                visit_slot(visitor, plan->combination.columns[i].items[j]);
        }
        break;
    default:
        break;
    }
}

static void add_defined_slots(struct arena *arena, const struct plan *plan, struct slots *slots)
{
    for (size_t i = 0; i < plan->inputs.len; i++)
        add_defined_slots(arena, plan->inputs.items[i], slots);
    for (size_t i = 0; i < plan->outputs.len; i++)
        VEC_PUSH(arena, slots, plan->outputs.items[i]);

    switch (plan->kind) {
    case PLAN_TABLE:
    case PLAN_VIRTUAL:
        for (uint32_t slot = plan->source->first_slot; slot <= source_key_slot(plan->source); slot++)
            VEC_PUSH(arena, slots, slot);
        break;
    case PLAN_COMPUTE:
        for (size_t i = 0; i < plan->definitions.len; i++)
            VEC_PUSH(arena, slots, plan->definitions.items[i].slot);
        break;
    case PLAN_AGGREGATE:
        for (size_t i = 0; i < plan->grouping.calls.len; i++)
            VEC_PUSH(arena, slots, plan->grouping.calls.items[i].slot);
        if (plan->grouping.rollup_slot != NO_SLOT)
            VEC_PUSH(arena, slots, plan->grouping.rollup_slot);
        break;
    case PLAN_WINDOW:
        for (size_t i = 0; i < plan->window.calls.len; i++)
            VEC_PUSH(arena, slots, plan->window.calls.items[i].slot);
        break;
    case PLAN_RECURSIVE:
        VEC_PUSH(arena, slots, plan->combination.round_slot);
        break;
    default:
        break;
    }
}

struct slots plan_defined_slots(struct arena *arena, const struct plan *plan)
{
    struct slots slots = {0};
    add_defined_slots(arena, plan, &slots);
    return slots;
}

struct slot_set plan_slot_set(struct arena *arena, const struct plan *plan)
{
    struct arena scratch = {0};
    struct slots slots = plan_defined_slots(&scratch, plan);
    struct slot_set set = slot_set_of(arena, &slots);
    arena_fini(&scratch);
    return set;
}

static void visit_subtree(const struct plan *plan, struct use_visitor *visitor)
{
    plan_visit_uses(plan, visitor);
    for (size_t i = 0; i < plan->inputs.len; i++)
        visit_subtree(plan->inputs.items[i], visitor);
}

struct slot_collector {
    struct use_visitor visitor;
    struct arena arena;
    struct slots slots;
};

static void collect_expr(struct use_visitor *visitor, const struct expr *expr)
{
    struct slot_collector *collector = CONTAINER_OF(visitor, struct slot_collector, visitor);
    expr_add_slots(&collector->arena, expr, &collector->slots);
}

static void collect_slot(struct use_visitor *visitor, uint32_t slot)
{
    struct slot_collector *collector = CONTAINER_OF(visitor, struct slot_collector, visitor);
    VEC_PUSH(&collector->arena, &collector->slots, slot);
}

struct slots plan_outer_slots(struct arena *arena, const struct plan *plan)
{
    struct slot_collector used = {.visitor = {collect_expr, collect_slot}};
    visit_subtree(plan, &used.visitor);
    struct slot_set defined = plan_slot_set(&used.arena, plan);
    struct slot_set unlisted = slot_set_of(&used.arena, &used.slots);
    struct slots outer = {0};
    for (size_t i = 0; i < used.slots.len; i++) {
        uint32_t slot = used.slots.items[i];
        if (!slot_set_has(&defined, slot) && slot_set_has(&unlisted, slot)) {
            slot_set_remove(&unlisted, slot);
            VEC_PUSH(arena, &outer, slot);
        }
    }
    arena_fini(&used.arena);
    return outer;
}

struct uses_collector {
    struct use_visitor visitor;
    unsigned uses;
};

static void collect_uses(struct use_visitor *visitor, const struct expr *expr)
{
    CONTAINER_OF(visitor, struct uses_collector, visitor)->uses |= expr->uses;
}

bool plan_is_volatile(const struct plan *plan)
{
    struct uses_collector collector = {.visitor.expr = collect_uses};
    visit_subtree(plan, &collector.visitor);
    return (collector.uses & USES_VOLATILE) != 0;
}
