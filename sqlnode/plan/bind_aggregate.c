/* GROUP BY, and the calls of aggregate functions. */
#include "sqlnode/plan/binder.h"

/* How many of a block's latest calls are searched for one that a new call repeats. */
#define REPEATED_CALL_SEARCH_MAX 64

static bool allows_aggregates(enum clause clause)
{
    return clause == CLAUSE_SELECT || clause == CLAUSE_HAVING || clause == CLAUSE_ORDER_BY || clause == CLAUSE_WINDOW;
}

static int fail_invalid_use(struct binder *binder)
{
    return bind_fail(binder, ERR_INVALID_GROUP_FUNC_USE, "Invalid use of group function");
}

const struct expr *match_group_key(struct binder *binder, const struct expr *expr)
{
    const struct block *block = binder->scope->block;
    if (block->group_definitions.len == 0 || expr->kind != EXPR_CALL || (expr->uses & USES_VOLATILE) != 0 ||
        binder->aggregate_depth > 0 || !allows_aggregates(block->clause))
        return expr;
    for (size_t i = 0; i < block->group_definitions.len; i++) {
        if (expr_equal(expr, block->group_definitions.items[i].expr))
            return as_computed(slot_expr(&binder->planner, block->group_definitions.items[i].slot));
    }
    return expr;
}

int bind_aggregate_function(struct binder *binder, const struct ast_expr *ast, struct aggregate *function)
{
    struct exprs arguments = {0};
    if (bind_exprs(binder, &ast->args, &arguments) < 0)
        return -1;
    if (strcmp(ast->call->name, "GROUP_CONCAT") == 0) {
        const struct expr *separator = ast->call->separator != NULL
                                           ? bind_expr(binder, ast->call->separator)
                                           : expr_literal(binder->eval, value_of_string(SLICE_LITERAL(",")));
        if (separator == NULL)
            return -1;
        VEC_PUSH(binder->arena, &arguments, separator);
    } else if (ast->call->order_by.len > 0 || ast->call->separator != NULL ||
               (strcmp(ast->call->name, "COUNT") == 0 && arguments.len > 1 && !ast->call->is_distinct)) {
        return bind_fail(binder, ERR_PARSE, "You have an error in your SQL syntax near '%.*s'",
                         SLICE_PRINTF(ast->text));
    }
    return aggregate_bind(binder->eval, ast->call->name, arguments.items, arguments.len, function, binder->err);
}

/* A position counts the function's own arguments. */
static int bind_call_order(struct binder *binder, const struct ast_expr *ast, struct ordered_exprs *order)
{
    for (size_t i = 0; i < ast->call->order_by.len; i++) {
        const struct ast_order *key = &ast->call->order_by.items[i];
        const struct ast_expr *sorted = key->expr;
        if (sorted->kind == AST_LITERAL && sorted->literal.kind == AST_LITERAL_INTEGER) {
            if (sorted->literal.number == 0 || sorted->literal.number > ast->args.len)
                return bind_fail(binder, ERR_BAD_FIELD, "Unknown column '%.*s' in 'order clause'",
                                 SLICE_PRINTF(sorted->text));
            sorted = ast->args.items[sorted->literal.number - 1];
        }
        const struct expr *expr = bind_expr(binder, sorted);
        if (expr == NULL)
            return -1;
        VEC_PUSH(binder->arena, order, (struct ordered_expr){expr, key->is_descending});
    }
    return 0;
}

/* The innermost query whose columns the call reads, if that can take it; or else the one in which it is written. */
static struct block *owning_block(struct binder *binder, const struct slots *read)
{
    unsigned depth = 0;
    for (size_t i = 0; i < read->len; i++)
        depth = MAX(depth, slot_info(&binder->planner, read->items[i])->depth);
    struct block *owner = NULL;
    for (const struct scope *scope = binder->scope; scope != NULL; scope = scope->parent) {
        if (scope->block->select != NULL && allows_aggregates(scope->block->clause))
            owner = scope->block;
        if (scope->block->depth <= depth || (read->len == 0 && owner != NULL))
            break;
    }
    return owner;
}

static bool calls_equal(const struct aggregate_call *a, const struct aggregate_call *b)
{
    if (a->function.kind != b->function.kind || a->is_distinct != b->is_distinct ||
        a->function.argument_count != b->function.argument_count || a->order.len > 0 || b->order.len > 0)
        return false;
    for (size_t i = 0; i < a->function.argument_count; i++) {
        if ((a->function.arguments[i]->uses & USES_VOLATILE) != 0 ||
            !expr_equal(a->function.arguments[i], b->function.arguments[i]))
            return false;
    }
    return true;
}

static bool reads_aggregate_of(const struct block *block, const struct slots *read, uint32_t first_new_slot)
{
    const struct aggregate_calls *calls = &block->grouping.calls;
    for (size_t i = 0; i < read->len; i++) {
        for (size_t j = 0; read->items[i] >= first_new_slot && j < calls->len; j++) {
            if (calls->items[j].slot == read->items[i])
                return true;
        }
    }
    return false;
}

const struct expr *bind_aggregate(struct binder *binder, const struct ast_expr *ast)
{
    struct aggregate_call call = {.is_distinct = ast->call->is_distinct};
    binder->aggregate_depth++;
    if (bind_aggregate_function(binder, ast, &call.function) < 0 || bind_call_order(binder, ast, &call.order) < 0)
        return NULL;
    binder->aggregate_depth--;
    if (call.function.kind == AGGREGATE_MIN || call.function.kind == AGGREGATE_MAX)
        call.is_distinct = false;

    struct slots read = {0};
    for (size_t i = 0; i < call.function.argument_count; i++)
        expr_add_slots(binder->arena, call.function.arguments[i], &read);
    for (size_t i = 0; i < call.order.len; i++)
        expr_add_slots(binder->arena, call.order.items[i].expr, &read);
    const struct block *written_in = binder->scope->block;
    struct block *owner = owning_block(binder, &read);
    if (owner == NULL && written_in->clause == CLAUSE_GROUP_BY)
        return bind_fail_null(binder, ERR_WRONG_GROUP_FIELD, "Can't group on '%.*s'", SLICE_PRINTF(ast->text));
    if (owner == NULL && written_in->clause == CLAUSE_ORDER_BY && written_in->items.len > 0)
        return bind_fail_null(binder, ERR_AGGREGATE_ORDER_FOR_UNION,
                              "Expression #1 of ORDER BY contains aggregate function and applies to a UNION, EXCEPT or "
                              "INTERSECT");
    if (owner == NULL || reads_aggregate_of(owner, &read, owner->end_from_slot)) {
        fail_invalid_use(binder);
        return NULL;
    }

    struct aggregate_calls *calls = &owner->grouping.calls;
    for (size_t i = calls->len - MIN(calls->len, REPEATED_CALL_SEARCH_MAX); i < calls->len; i++) {
        if (calls_equal(&calls->items[i], &call))
            return as_computed(slot_expr(&binder->planner, calls->items[i].slot));
    }
    enum coercibility coercibility =
        call.function.argument_count > 0 ? call.function.arguments[0]->coercibility : COERCE_IMPLICIT;
    call.slot = new_slot_like(binder, call.function.type, arena_string(binder->arena, ast->text), coercibility);
    binder->planner.statement->slots.items[call.slot].depth = owner->depth;
    VEC_PUSH(binder->arena, calls, call);
    return as_computed(slot_expr(&binder->planner, call.slot));
}

static const struct expr *bind_is_rolled_up(struct binder *binder, const struct ast_expr *ast, size_t argument)
{
    const struct block *block = binder->scope->block;
    const struct expr *expr = bind_expr(binder, ast);
    if (expr == NULL)
        return NULL;
    for (size_t i = 0; expr->kind == EXPR_COLUMN && i < block->group_keys.len; i++) {
        if (block->group_keys.items[i].slot == expr->slot)
            return make_binary(binder, "<=", slot_expr(&binder->planner, block->grouping.rollup_slot),
                               expr_literal(binder->eval, value_of_int((int64_t)i)));
    }
    return bind_fail_null(binder, ERR_GROUPING_NOT_IN_GROUP_BY, "Argument #%zu of GROUPING function is not in GROUP BY",
                          argument + 1);
}

const struct expr *bind_grouping_function(struct binder *binder, const struct ast_expr *ast)
{
    const struct block *block = binder->scope->block;
    if (ast->call->over != NULL || ast->call->is_distinct)
        return bind_fail_null(binder, ERR_PARSE, "You have an error in your SQL syntax near '%.*s'",
                              SLICE_PRINTF(ast->text));
    if (block->select == NULL || !block->select->has_rollup || !allows_aggregates(block->clause) ||
        binder->aggregate_depth > 0 || ast->args.len == 0) {
        fail_invalid_use(binder);
        return NULL;
    }
    const struct expr *bits = expr_literal(binder->eval, value_of_int(0));
    for (size_t i = 0; bits != NULL && i < ast->args.len; i++) {
        const struct expr *shifted = make_binary(binder, "*", bits, expr_literal(binder->eval, value_of_int(2)));
        bits = shifted != NULL ? make_binary(binder, "+", shifted, bind_is_rolled_up(binder, ast->args.items[i], i))
                               : NULL;
    }
    return bits;
}

static const struct expr *bind_grouped_item(struct binder *binder, struct select_item *item)
{
    if (item->expr != NULL)
        return item->expr;
    const struct expr *expr = reference_item(binder, item);
    if (expr == NULL && (binder->err->code == ERR_WRONG_GROUP_FIELD || binder->err->code == ERR_WINDOW_INVALID_USE))
        return bind_fail_null(binder, ERR_WRONG_GROUP_FIELD, "Can't group on '%s'", item->name);
    return expr;
}

static uint32_t group_key_slot(struct binder *binder, struct block *block, const struct expr *expr)
{
    for (size_t i = 0; (expr->uses & USES_VOLATILE) == 0 && i < block->group_keys.len; i++) {
        if (expr_equal(block->group_keys.items[i].expr, expr))
            return block->group_keys.items[i].slot;
    }
    return define_slot(binder, &block->group_definitions, expr);
}

static void make_nullable(struct binder *binder, struct block *block, uint32_t slot)
{
    binder->planner.statement->slots.items[slot].type.is_nullable = true;
    for (size_t i = 0; i < block->from.tables.len; i++) {
        const struct fields *fields = &block->from.tables.items[i]->fields;
        for (size_t j = 0; j < fields->len; j++)
            fields->items[j]->type.is_nullable |= fields->items[j]->slot == slot;
    }
}

int bind_group_by(struct binder *binder, struct block *block)
{
    const struct ast_select *select = block->select;
    if (select->group_by.len > RESULT_COLUMNS_MAX)
        return bind_fail(binder, ERR_TOO_MANY_FIELDS, "Too many columns");
    for (size_t i = 0; i < select->group_by.len; i++) {
        const struct ast_expr *ast = select->group_by.items[i];
        struct select_item *item;
        if (find_listed_item(binder, ast, &item) < 0)
            return -1;
        struct group_key key = {.expr = item != NULL ? bind_grouped_item(binder, item) : bind_expr(binder, ast)};
        if (key.expr == NULL)
            return -1;
        struct field *field = NULL;
        if (item == NULL && ast->kind == AST_COLUMN)
            find_field(&block->from, &ast->column, &field);
        key.field = item != NULL ? item->field : field;
        key.slot = group_key_slot(binder, block, key.expr);
        VEC_PUSH(binder->arena, &block->group_keys, key);
        if (select->has_rollup)
            make_nullable(binder, block, key.slot);
        if (item != NULL && item->field == NULL) {
            item->slot = key.slot;
            item->expr = as_computed(slot_expr(&binder->planner, key.slot));
        }
    }
    if (select->has_rollup) {
        struct type type = type_integer(TYPE_BIGINT, false);
        type.is_nullable = false;
        block->grouping.rollup_slot = new_slot(binder, type, "rollup_level");
    }
    return 0;
}
