#include "sqlnode/plan/pushdown.h"

#include "common/expr/serial.h"
#include "sqlnode/plan/optimizer.h"
#include "sqlnode/table/keys.h"

/* Slots are looked up among the definitions one by one. */
#define DEFINITIONS_MAX 256
/* Binding a fragment costs a kvnode about what it saves on this many rows. */
#define SHORT_SCAN_ROWS 256

struct pusher {
    struct planner *planner;
    struct plan *reader;
    struct pushdown pushdown;
    struct slots defined; /* by the fragment's definitions */
    bool *is_read;        /* for each column */
    bool has_failed;      /* the expression in hand reads a slot that the fragment lacks */
};

/* The fragment's slot for one of the statement's, or NO_SLOT. */
static uint32_t fragment_slot(struct pusher *pusher, uint32_t slot)
{
    const struct source *source = pusher->reader->source;
    if (slot >= source->first_slot && slot < source_key_slot(source)) {
        pusher->is_read[slot - source->first_slot] = true;
        return slot - source->first_slot;
    }
    for (size_t i = 0; i < pusher->defined.len; i++) {
        if (pusher->defined.items[i] == slot)
            return (uint32_t)(source->table->column_count + i);
    }
    return NO_SLOT;
}

static const struct expr *renumber_column(const struct expr *node, void *context)
{
    struct pusher *pusher = context;
    if (node->kind != EXPR_COLUMN)
        return (node->uses & USES_ROW) != 0 ? NULL : node;
    const struct table *table = pusher->reader->source->table;
    uint32_t slot = fragment_slot(pusher, node->slot);
    if (slot == NO_SLOT) {
        pusher->has_failed = true;
        return node;
    }
    /* The kvnode makes the reference again from the slot's type alone. */
    const struct type *type =
        slot < table->column_count ? &table->columns[slot].type : fragment_slot_type(&pusher->pushdown.fragment, slot);
    const struct expr *column = expr_column(pusher->planner->eval, slot, node->type, NULL);
    pusher->has_failed |= !type_equal(type, &node->type) || column->coercibility != node->coercibility;
    return column;
}

/* Over the fragment's slots, or NULL if it must stay on the sqlnode. */
static const struct expr *translate(struct pusher *pusher, const struct expr *expr)
{
    if (!expr_can_push(expr))
        return NULL;
    pusher->has_failed = false;
    expr = expr_rewrite(pusher->planner->eval, expr, renumber_column, pusher);
    return pusher->has_failed ? NULL : expr;
}

/* ---- The parts of a fragment. Each returns whether it could push all of its part. ---- */

/* A condition that stays may be guarding a later one from an error, so only a mere comparison overtakes it; and none
 * overtakes one whose evaluations count. */
static bool push_conditions(struct pusher *pusher, const struct exprs *conditions)
{
    struct pushdown *pushdown = &pusher->pushdown;
    struct arena *arena = pusher->planner->arena;
    bool is_behind_volatile = false;
    for (size_t i = 0; i < conditions->len; i++) {
        const struct expr *condition = conditions->items[i];
        bool may_go = pushdown->kept_conditions.len == 0 || (!is_behind_volatile && expr_only_compares(condition));
        const struct expr *translated = may_go ? translate(pusher, condition) : NULL;
        VEC_PUSH(arena, translated != NULL ? &pushdown->pushed_conditions : &pushdown->kept_conditions, condition);
        if (translated != NULL)
            VEC_PUSH(arena, &pushdown->fragment.conditions, translated);
        is_behind_volatile |= (condition->uses & USES_VOLATILE) != 0;
    }
    return pushdown->kept_conditions.len == 0;
}

/* Those of `plan` and the nodes below it. */
static bool push_definitions(struct pusher *pusher, const struct plan *plan)
{
    if (plan->kind != PLAN_COMPUTE)
        return true;
    if (!push_definitions(pusher, plan_input(plan)) || pusher->defined.len + plan->definitions.len > DEFINITIONS_MAX)
        return false;
    for (size_t i = 0; i < plan->definitions.len; i++) {
        const struct definition *definition = &plan->definitions.items[i];
        const struct expr *expr = translate(pusher, definition->expr);
        if (expr == NULL || !type_equal(&expr->type, &slot_info(pusher->planner, definition->slot)->type))
            return false;
        VEC_PUSH(pusher->planner->arena, &pusher->pushdown.fragment.definitions, expr);
        VEC_PUSH(pusher->planner->arena, &pusher->defined, definition->slot);
    }
    return true;
}

static bool push_keys(struct pusher *pusher, const struct sort_keys *keys)
{
    for (size_t i = 0; i < keys->len; i++) {
        struct fragment_key key = {fragment_slot(pusher, keys->items[i].slot), keys->items[i].is_descending};
        if (key.slot == NO_SLOT)
            return false;
        VEC_PUSH(pusher->planner->arena, &pusher->pushdown.fragment.keys, key);
    }
    return true;
}

static bool push_aggregates(struct pusher *pusher, const struct aggregate_calls *calls)
{
    for (size_t i = 0; i < calls->len; i++) {
        const struct aggregate_call *call = &calls->items[i];
        struct aggregate aggregate = call->function;
        if (call->is_distinct || !fragment_takes_aggregate(&aggregate))
            return false;
        aggregate.arguments = ARENA_ARRAY(pusher->planner->arena, const struct expr *, aggregate.argument_count);
        for (size_t j = 0; j < aggregate.argument_count; j++) {
            if ((aggregate.arguments[j] = translate(pusher, call->function.arguments[j])) == NULL)
                return false;
        }
        VEC_PUSH(pusher->planner->arena, &pusher->pushdown.fragment.aggregates, aggregate);
    }
    return true;
}

static uint32_t count_grouping_parts(const struct pusher *pusher, const struct sort_keys *keys)
{
    struct slots slots = {0};
    for (size_t i = 0; i < keys->len; i++)
        VEC_PUSH(pusher->planner->arena, &slots, keys->items[i].slot);
    return count_deciding_parts(pusher->reader, &slots);
}

static bool push_top_node(struct pusher *pusher, const struct plan *top)
{
    struct fragment *fragment = &pusher->pushdown.fragment;
    fragment->kind = top->kind == PLAN_AGGREGATE ? FRAGMENT_GROUPS
                     : top->kind == PLAN_SORT    ? FRAGMENT_TOP
                                                 : FRAGMENT_ROWS;
    if (top->kind == PLAN_SORT || top->kind == PLAN_LIMIT)
        pusher->pushdown.limit = top->limit;
    /* Skipping rows would lose the warnings and errors that a condition gives on them. */
    if (top->kind == PLAN_AGGREGATE && top->grouping.calls.len == 0 && fragment->conditions.len == 0)
        fragment->distinct_parts = count_grouping_parts(pusher, &top->keys);
    else if (pusher->pushdown.kept_conditions.len == 0)
        fragment->distinct_parts = pusher->reader->access->distinct_parts;
    return push_keys(pusher, &top->keys) &&
           (top->kind != PLAN_AGGREGATE || push_aggregates(pusher, &top->grouping.calls));
}

/* ---- Outputs ---- */

static bool is_read_above(const struct pusher *pusher, uint32_t slot)
{
    const struct pushdown *pushdown = &pusher->pushdown;
    struct slot_set set = {slot, 1, &(uint64_t){1}};
    bool is_read = slot_is_live(pusher->planner, slot) || sort_keys_have(&pushdown->top->keys, slot);
    for (size_t i = 0; !is_read && i < pushdown->kept_conditions.len; i++)
        is_read = expr_reads_any(pushdown->kept_conditions.items[i], &set);
    return is_read;
}

static void offer_output(struct pusher *pusher, uint32_t slot)
{
    if (!is_read_above(pusher, slot))
        return;
    VEC_PUSH(pusher->planner->arena, &pusher->pushdown.outputs, slot);
    VEC_PUSH(pusher->planner->arena, &pusher->pushdown.fragment.outputs, fragment_slot(pusher, slot));
}

static void choose_outputs(struct pusher *pusher)
{
    const struct source *source = pusher->reader->source;
    const struct access *access = pusher->reader->access;
    for (uint32_t column = 0; column < source->table->column_count; column++) {
        if (pusher->reader->wanted[column])
            offer_output(pusher, source->first_slot + column);
    }
    for (size_t i = 0; i < pusher->defined.len; i++)
        offer_output(pusher, pusher->defined.items[i]);
    bool merges_runs =
        access->is_ordered && (source->table->partitioning.partition_count > 1 || access->index->shard_bits > 0);
    pusher->pushdown.fragment.keeps_keys = merges_runs || is_read_above(pusher, source_key_slot(source));
}

static void lay_out(struct pusher *pusher)
{
    const struct table *table = pusher->reader->source->table;
    struct fragment *fragment = &pusher->pushdown.fragment;
    fragment->layout = index_layout(table, pusher->reader->access->index, pusher->is_read, pusher->planner->arena);
    fragment->types = ARENA_ARRAY(pusher->planner->arena, struct type, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        if (pusher->is_read[i])
            fragment->types[i] = table->columns[i].type;
    }
}

/* ---- The choice ---- */

/* The reader at the foot of the chain that starts at `top`, or NULL. */
static struct plan *find_reader(struct plan *top)
{
    bool reduces = top->kind == PLAN_AGGREGATE || (top->kind == PLAN_SORT && top->limit.count != NULL) ||
                   (top->kind == PLAN_LIMIT && !top->counts_found_rows);
    struct plan *reader = reduces ? plan_input(top) : top;
    while (reader->kind == PLAN_COMPUTE)
        reader = plan_input(reader);
    if (reader->kind != PLAN_TABLE || reader->access->is_point || (reader->access->fetches_rows && reader != top))
        return NULL;
    return top->kind == PLAN_SORT && reader->access->is_ordered ? NULL : reader;
}

static bool build_fragment(struct pusher *pusher, const struct plan *top)
{
    const struct access *access = pusher->reader->access;
    struct fragment *fragment = &pusher->pushdown.fragment;
    if (access->fetches_rows) {
        fragment->kind = FRAGMENT_ENTRIES;
        push_conditions(pusher, &access->entry_conditions);
        return fragment->conditions.len > 0;
    }
    if (!push_conditions(pusher, &access->row_conditions) && top != pusher->reader)
        return false;
    bool has_own_work = top->kind != PLAN_COMPUTE && top->kind != PLAN_TABLE;
    if (!push_definitions(pusher, has_own_work ? plan_input(top) : top) || !push_top_node(pusher, top))
        return false;
    choose_outputs(pusher);
    bool narrows = access->index->is_clustered && fragment->outputs.len * 2 <= fragment->column_count;
    return fragment->conditions.len > 0 || fragment->kind != FRAGMENT_ROWS || fragment->distinct_parts > 0 || narrows;
}

void plan_pushdown(struct planner *planner, struct plan *top)
{
    struct plan *reader = top->pushdown == NULL ? find_reader(top) : NULL;
    if (reader == NULL || context_number(planner->context, VAR_SHOAL_ENABLE_PUSHDOWN) == 0)
        return;
    size_t column_count = reader->source->table->column_count;
    struct pusher pusher = {planner,
                            reader,
                            {.fragment.column_count = column_count, .top = top},
                            .is_read = ARENA_ARRAY(planner->arena, bool, column_count)};
    if (!build_fragment(&pusher, top))
        return;
    lay_out(&pusher);

    struct pushdown *pushdown =
        memcpy(arena_alloc(planner->arena, sizeof(*pushdown)), &pusher.pushdown, sizeof(*pushdown));
    const struct fragment *fragment = &pushdown->fragment;
    bool may_be_short = reader->access->range_tests.len > 0 || reader->access->scanned_rows <= SHORT_SCAN_ROWS;
    bool surely_shrinks = fragment->conditions.len > 0 || fragment->kind == FRAGMENT_TOP ||
                          (fragment->kind == FRAGMENT_GROUPS && fragment->keys.len == 0);
    pushdown->suits_long_scans_only = may_be_short || !surely_shrinks || !fragment_is_light(fragment);
    pushdown->result_slot = (uint32_t)planner->statement->slots.len;
    VEC_PUSH(planner->arena, &planner->statement->slots,
             (struct slot_info){.type = type_text(LONG_TEXT_BYTES, COLLATION_BINARY)});
    for (struct plan *plan = top; plan != reader; plan = plan_input(plan))
        plan->pushdown = pushdown;
    reader->pushdown = pushdown;
}
