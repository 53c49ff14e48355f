/* Which slots are read above each node. A walk from the root marks what each node reads before it goes on into the
 * node's inputs. It takes the right input of a join first, since that may read the left. */
#include "sqlnode/plan/optimizer.h"
#include "sqlnode/plan/pushdown.h"

struct marker {
    struct use_visitor visitor;
    struct planner *planner;
};

static bool is_live(const struct marker *marker, uint32_t slot)
{
    return slot_is_live(marker->planner, slot);
}

static void mark_slot(struct use_visitor *visitor, uint32_t slot)
{
    struct planner *planner = CONTAINER_OF(visitor, struct marker, visitor)->planner;
    planner->marks[slot] = planner->current_mark;
}

static void mark_expr(struct use_visitor *visitor, const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN)
        mark_slot(visitor, expr->slot);
    for (size_t i = 0; (expr->uses & USES_ROW) != 0 && i < expr->argument_count; i++)
        mark_expr(visitor, expr->arguments[i]);
}

static struct marker start_marking(struct planner *planner, const struct slots *outputs)
{
    if (planner->marks == NULL)
        planner->marks = ARENA_ARRAY(planner->arena, uint32_t, planner->statement->slots.len);
    planner->current_mark++;
    struct marker marker = {{mark_expr, mark_slot}, planner};
    for (size_t i = 0; i < outputs->len; i++)
        mark_slot(&marker.visitor, outputs->items[i]);
    return marker;
}

static void prune_definitions(struct marker *marker, struct definitions *definitions)
{
    size_t first_kept = definitions->len;
    for (size_t i = definitions->len; i-- > 0;) {
        struct definition definition = definitions->items[i];
        if (is_live(marker, definition.slot) || (definition.expr->uses & USES_VOLATILE) != 0) {
            mark_expr(&marker->visitor, definition.expr);
            definitions->items[--first_kept] = definition;
        }
    }
    size_t count = definitions->len - first_kept;
    *definitions = (struct definitions){definitions->items + first_kept, count, count};
}

static void prune_appended_columns(struct marker *marker, struct plan *append)
{
    struct slots outputs = {0};
    for (size_t column = 0; column < append->outputs.len; column++) {
        if (!is_live(marker, append->outputs.items[column]))
            continue;
        for (size_t i = 0; i < append->inputs.len; i++)
            append->combination.columns[i].items[outputs.len] = append->combination.columns[i].items[column];
        VEC_PUSH(marker->planner->arena, &outputs, append->outputs.items[column]);
    }
    append->outputs = outputs;
}

static struct plan *prune(struct marker *marker, struct plan *plan)
{
    if (plan->kind == PLAN_COMPUTE) {
        prune_definitions(marker, &plan->definitions);
        if (plan->definitions.len == 0)
            return prune(marker, plan_input(plan));
    } else {
        if (plan->kind == PLAN_APPEND)
            prune_appended_columns(marker, plan);
        plan_visit_uses(plan, &marker->visitor);
    }
    if (plan->kind == PLAN_TABLE || plan->kind == PLAN_VIRTUAL) {
        size_t count = plan->source->table->column_count;
        plan->wanted = arena_alloc(marker->planner->arena, count * sizeof(bool));
        for (size_t i = 0; i < count; i++)
            plan->wanted[i] = is_live(marker, plan->source->first_slot + (uint32_t)i);
    }
    for (size_t i = plan->inputs.len; i-- > 0;)
        plan->inputs.items[i] = prune(marker, plan->inputs.items[i]);
    return plan;
}

struct plan *prune_plan(struct planner *planner, struct plan *plan, const struct slots *outputs)
{
    struct marker marker = start_marking(planner, outputs);
    return prune(&marker, plan);
}

static struct slots live_slots(const struct marker *marker, const struct plan *plan)
{
    struct arena scratch = {0};
    struct slots defined = plan_defined_slots(&scratch, plan), live = {0};
    for (size_t i = 0; i < defined.len; i++) {
        if (is_live(marker, defined.items[i]))
            VEC_PUSH(marker->planner->arena, &live, defined.items[i]);
    }
    arena_fini(&scratch);
    return live;
}

static void assign(struct marker *marker, struct plan *plan)
{
    plan_pushdown(marker->planner, plan);
    /* These need their input's slots again only for the sake of the nodes above. */
    if (plan->kind == PLAN_SORT || plan->kind == PLAN_AGGREGATE || plan->kind == PLAN_CACHE ||
        plan->kind == PLAN_PREFETCH || plan->kind == PLAN_LOOKAHEAD)
        plan->carried = live_slots(marker, plan_input(plan));
    plan_visit_uses(plan, &marker->visitor);
    if (plan->kind == PLAN_WINDOW || plan->kind == PLAN_LOCK)
        plan->carried = live_slots(marker, plan_input(plan));
    if (plan->kind == PLAN_AGGREGATE && plan->keys.len > 0) {
        plan->grouping.input_slots = live_slots(marker, plan_input(plan));
        if (plan->pushdown != NULL)
            VEC_PUSH(marker->planner->arena, &plan->grouping.input_slots, plan->pushdown->result_slot);
    }
    for (size_t i = plan->inputs.len; i-- > 0;) {
        if (plan->kind == PLAN_JOIN)
            plan->join->carried[i] = live_slots(marker, plan->inputs.items[i]);
        assign(marker, plan->inputs.items[i]);
    }
}

void assign_carried(struct planner *planner, struct plan *plan, const struct slots *outputs)
{
    struct marker marker = start_marking(planner, outputs);
    assign(&marker, plan);
}
