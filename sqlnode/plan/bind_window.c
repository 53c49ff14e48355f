/* Window functions, their windows and their frames. */
#include "sqlnode/plan/binder.h"

/* MySQL's limit. */
#define WINDOWS_MAX 127

static const struct window_signature {
    const char *name;
    enum window_function function;
    size_t arguments_min;
    size_t arguments_max;
} signatures[] = {
    {"ROW_NUMBER", WINDOW_ROW_NUMBER, 0, 0},
    {"RANK", WINDOW_RANK, 0, 0},
    {"DENSE_RANK", WINDOW_DENSE_RANK, 0, 0},
    {"PERCENT_RANK", WINDOW_PERCENT_RANK, 0, 0},
    {"CUME_DIST", WINDOW_CUME_DIST, 0, 0},
    {"NTILE", WINDOW_NTILE, 1, 1},
    {"LAG", WINDOW_LAG, 1, 3},
    {"LEAD", WINDOW_LEAD, 1, 3},
    {"FIRST_VALUE", WINDOW_FIRST_VALUE, 1, 1},
    {"LAST_VALUE", WINDOW_LAST_VALUE, 1, 1},
    {"NTH_VALUE", WINDOW_NTH_VALUE, 2, 2},
};

static const struct window_signature *find_signature(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(signatures); i++) {
        if (strcmp(signatures[i].name, name) == 0)
            return &signatures[i];
    }
    return NULL;
}

bool is_window_function(const char *name)
{
    return find_signature(name) != NULL;
}

static const char *window_name(const struct ast_window *window)
{
    return window->name != NULL ? window->name : "<unnamed window>";
}

/* Fills in what the window takes from the one that it names. */
static int resolve_window(struct binder *binder, const struct ast_window *ast, size_t depth, struct ast_window *window)
{
    const struct ast_windows *named = &binder->scope->block->select->windows;
    *window = *ast;
    if (ast->base == NULL)
        return 0;
    if (depth > named->len)
        return bind_fail(binder, ERR_WINDOW_CIRCULARITY, "There is a circularity in the window dependency graph.");
    size_t i = 0;
    while (i < named->len && !name_equal(named->items[i]->name, ast->base))
        i++;
    if (i == named->len)
        return bind_fail(binder, ERR_WINDOW_NO_SUCH_WINDOW, "Window name '%s' is not defined.", ast->base);
    struct ast_window base;
    if (resolve_window(binder, named->items[i], depth + 1, &base) < 0)
        return -1;
    if (ast->name == NULL && ast->partition_by.len == 0 && ast->order_by.len == 0 && ast->frame == AST_FRAME_NONE) {
        *window = base;
        return 0;
    }
    if (ast->partition_by.len > 0)
        return bind_fail(binder, ERR_WINDOW_NO_CHILD_PARTITIONING,
                         "A window which depends on another cannot define partitioning.");
    if (base.frame != AST_FRAME_NONE)
        return bind_fail(binder, ERR_WINDOW_NO_INHERIT_FRAME,
                         "Window '%s' has a frame definition, so cannot be referenced by another window.", ast->base);
    if (ast->order_by.len > 0 && base.order_by.len > 0)
        return bind_fail(binder, ERR_WINDOW_NO_REDEFINE_ORDER_BY,
                         "Window '%s' cannot inherit '%s' since both contain an ORDER BY clause.", window_name(ast),
                         ast->base);
    window->partition_by = base.partition_by;
    window->order_by = ast->order_by.len > 0 ? ast->order_by : base.order_by;
    return 0;
}

static int add_window_key(struct binder *binder, const struct ast_window *window, struct ast_order key,
                          struct ordered_exprs *keys)
{
    if (key.expr->kind == AST_LITERAL && key.expr->literal.kind == AST_LITERAL_INTEGER)
        return bind_fail(
            binder, ERR_WINDOW_ILLEGAL_ORDER_BY,
            "Window '%s': ORDER BY or PARTITION BY uses legacy position indication which is not supported, "
            "use expression.",
            window_name(window));
    const struct expr *expr = bind_expr(binder, key.expr);
    if (expr == NULL)
        return -1;
    VEC_PUSH(binder->arena, keys, (struct ordered_expr){expr, key.is_descending});
    return 0;
}

static int bind_window_keys(struct binder *binder, const struct ast_window *window, struct ordered_exprs *keys)
{
    struct block *block = binder->scope->block;
    enum clause clause = block->clause;
    block->clause = CLAUSE_WINDOW;
    binder->clause_name = "window partition by";
    for (size_t i = 0; i < window->partition_by.len; i++) {
        if (add_window_key(binder, window, (struct ast_order){.expr = window->partition_by.items[i]}, keys) < 0)
            return -1;
    }
    binder->clause_name = NULL;
    for (size_t i = 0; i < window->order_by.len; i++) {
        if (add_window_key(binder, window, window->order_by.items[i], keys) < 0)
            return -1;
    }
    block->clause = clause;
    return 0;
}

/* ---- Frames ---- */

static int fail_frame(struct binder *binder, const struct ast_window *window)
{
    return bind_fail(binder, ERR_WINDOW_FRAME_ILLEGAL,
                     "Window '%s': frame start or end is negative, NULL or of non-integral type", window_name(window));
}

static int bind_range_edge(struct binder *binder, const struct ast_window *window, const struct ordered_exprs *keys,
                           enum ast_unit unit, struct frame_bound *bound)
{
    const char *name = window_name(window);
    const struct ordered_expr *key = window->order_by.len == 1 ? &keys->items[keys->len - 1] : NULL;
    enum type_class kind = key != NULL ? type_class(&key->expr->type) : CLASS_NULL;
    bool is_temporal = kind == CLASS_DATETIME || kind == CLASS_TIME;
    if (!is_temporal && kind != CLASS_INTEGER && kind != CLASS_DECIMAL && kind != CLASS_REAL)
        return bind_fail(
            binder, ERR_WINDOW_RANGE_FRAME_ORDER_TYPE,
            "Window '%s' with RANGE N PRECEDING/FOLLOWING frame requires exactly one ORDER BY expression, of "
            "numeric or temporal type",
            name);
    if (is_temporal && unit == AST_UNIT_NONE)
        return bind_fail(
            binder, ERR_WINDOW_RANGE_FRAME_TEMPORAL_TYPE,
            "Window '%s' with RANGE frame has ORDER BY expression of datetime type. Only INTERVAL bound value "
            "allowed.",
            name);
    if (!is_temporal && unit != AST_UNIT_NONE)
        return bind_fail(
            binder, ERR_WINDOW_RANGE_FRAME_NUMERIC_TYPE,
            "Window '%s' with RANGE frame has ORDER BY expression of numeric type, INTERVAL bound value not "
            "allowed.",
            name);

    bool adds = (bound->kind == AST_BOUND_FOLLOWING) != key->is_descending;
    const struct expr *pair[] = {key->expr, NULL};
    if (is_temporal) {
        const struct expr *arguments[] = {key->expr, bound->offset, make_unit(binder, unit)};
        pair[1] = make_call(binder, adds ? "DATE_ADD" : "DATE_SUB", arguments, ARRAY_LEN(arguments));
    } else {
        /* An edge may lie outside the range of the key's own type. */
        const struct expr *wide =
            kind == CLASS_INTEGER ? expr_convert(binder->eval, key->expr, type_decimal(20, 0)) : key->expr;
        pair[1] = make_binary(binder, adds ? "+" : "-", wide, bound->offset);
    }
    if (pair[1] == NULL || expr_make_comparable(binder->eval, "<", pair, 2, binder->err) < 0)
        return -1;
    bound->key = pair[0];
    bound->edge = pair[1];
    return 0;
}

static int bind_bound(struct binder *binder, const struct ast_window *window, const struct ordered_exprs *keys,
                      const struct ast_bound *ast, struct frame_bound *bound)
{
    *bound = (struct frame_bound){.kind = ast->kind};
    if (ast->offset == NULL)
        return 0;
    const struct expr *offset = bound->offset = bind_expr(binder, ast->offset);
    if (offset == NULL)
        return -1;
    if (!expr_is_fixed(offset))
        return bind_fail(binder, ERR_WINDOW_RANGE_BOUND_NOT_CONSTANT, "Window '%s' has a non-constant frame bound.",
                         window_name(window));
    if (offset->kind == EXPR_CONSTANT &&
        (value_is_null(offset->value) || (offset->value.kind == VALUE_INT && offset->value.i < 0)))
        return fail_frame(binder, window);
    if (window->frame == AST_FRAME_RANGE)
        return bind_range_edge(binder, window, keys, ast->unit, bound);
    if (ast->unit != AST_UNIT_NONE)
        return bind_fail(binder, ERR_WINDOW_ROWS_INTERVAL_USE,
                         "Window '%s': INTERVAL can only be used with RANGE frames.", window_name(window));
    return offset->kind == EXPR_CONSTANT && !type_is_integer(&offset->type) ? fail_frame(binder, window) : 0;
}

static int bind_frame(struct binder *binder, const struct ast_window *window, const struct ordered_exprs *keys,
                      struct window_call *call)
{
    if (window->frame == AST_FRAME_NONE) {
        call->start.kind = AST_BOUND_UNBOUNDED_PRECEDING;
        call->end.kind = AST_BOUND_CURRENT_ROW;
        return 0;
    }
    if (window->start.kind == AST_BOUND_UNBOUNDED_FOLLOWING)
        return bind_fail(binder, ERR_WINDOW_FRAME_START_ILLEGAL,
                         "Window '%s': frame start cannot be UNBOUNDED FOLLOWING.", window_name(window));
    if (window->end.kind == AST_BOUND_UNBOUNDED_PRECEDING)
        return bind_fail(binder, ERR_WINDOW_FRAME_END_ILLEGAL, "Window '%s': frame end cannot be UNBOUNDED PRECEDING.",
                         window_name(window));
    if (window->start.kind > window->end.kind)
        return fail_frame(binder, window);
    call->counts_rows = window->frame == AST_FRAME_ROWS;
    if (bind_bound(binder, window, keys, &window->start, &call->start) < 0)
        return -1;
    return bind_bound(binder, window, keys, &window->end, &call->end);
}

static int bind_window(struct binder *binder, const struct ast_window *ast, struct window_group *group,
                       struct window_call *call)
{
    struct ast_window window;
    if (resolve_window(binder, ast, 0, &window) < 0 || bind_window_keys(binder, &window, &group->keys) < 0)
        return -1;
    group->window.partition_key_count = window.partition_by.len;
    return bind_frame(binder, &window, &group->keys, call);
}

int check_named_windows(struct binder *binder, struct block *block)
{
    const struct ast_windows *named = &block->select->windows;
    if (named->len > WINDOWS_MAX)
        return bind_fail(binder, ERR_TOO_MANY_WINDOWS, "Too many windows in SELECT: %zu. Maximum allowed is %d.",
                         named->len, WINDOWS_MAX);
    for (size_t i = 0; i < named->len; i++) {
        for (size_t j = 0; j < i; j++) {
            if (name_equal(named->items[i]->name, named->items[j]->name))
                return bind_fail(binder, ERR_WINDOW_DUPLICATE_NAME, "Window '%s' is defined twice.",
                                 named->items[i]->name);
        }
        block->is_in_window_call = true;
        if (bind_window(binder, named->items[i], &(struct window_group){0}, &(struct window_call){0}) < 0)
            return -1;
        block->is_in_window_call = false;
    }
    return 0;
}

/* ---- Calls ---- */

static int bind_window_aggregate(struct binder *binder, const struct ast_expr *ast, struct window_call *call,
                                 struct type *type)
{
    if (strcmp(call->name, "GROUP_CONCAT") == 0)
        return bind_fail(binder, ERR_NOT_SUPPORTED_YET, UNSUPPORTED_FORMAT, "group_concat as window function");
    if (bind_aggregate_function(binder, ast, &call->aggregate) < 0)
        return -1;
    if (ast->call->is_distinct && call->aggregate.kind != AGGREGATE_MIN && call->aggregate.kind != AGGREGATE_MAX)
        return bind_fail(binder, ERR_NOT_SUPPORTED_YET, UNSUPPORTED_FORMAT, "<window function>(DISTINCT ..)");
    *type = call->aggregate.type;
    return 0;
}

static int bind_window_function(struct binder *binder, const struct ast_expr *ast,
                                const struct window_signature *signature, struct window_call *call, struct type *type)
{
    if (ast->call->over == NULL || ast->call->is_distinct || ast->args.len < signature->arguments_min ||
        ast->args.len > signature->arguments_max)
        return bind_fail(binder, ERR_PARSE, "You have an error in your SQL syntax near '%.*s'",
                         SLICE_PRINTF(ast->text));
    struct exprs arguments = {0};
    if (bind_exprs(binder, &ast->args, &arguments) < 0)
        return -1;
    call->function = signature->function;
    if (call->function <= WINDOW_NTILE) {
        bool is_fraction = call->function == WINDOW_PERCENT_RANK || call->function == WINDOW_CUME_DIST;
        *type = is_fraction ? type_of(TYPE_DOUBLE) : type_integer(TYPE_BIGINT, true);
        type->is_nullable = false;
        call->number = arguments.len > 0 ? arguments.items[0] : NULL;
    } else {
        call->number = arguments.len > 1 ? arguments.items[1] : NULL;
        const struct expr *values[] = {arguments.items[0], arguments.items[arguments.len > 2 ? 2 : 0]};
        if (expr_merge_types(binder->eval, call->name, values, 2, type, binder->err) < 0)
            return -1;
        type->is_nullable = true;
        call->value = expr_convert(binder->eval, values[0], *type);
        call->fallback = arguments.len > 2 ? expr_convert(binder->eval, values[1], *type) : NULL;
    }
    if (call->number != NULL && (!expr_is_fixed(call->number) ||
                                 (call->number->kind == EXPR_CONSTANT && !type_is_integer(&call->number->type))))
        return bind_fail(binder, ERR_WRONG_ARGUMENTS, "Incorrect arguments to %s", call->name);
    return 0;
}

static bool windows_equal(const struct window_group *a, const struct window_group *b)
{
    if (a->keys.len != b->keys.len || a->window.partition_key_count != b->window.partition_key_count)
        return false;
    for (size_t i = 0; i < a->keys.len; i++) {
        if (a->keys.items[i].is_descending != b->keys.items[i].is_descending ||
            !expr_equal(a->keys.items[i].expr, b->keys.items[i].expr))
            return false;
    }
    return true;
}

const struct expr *bind_window_call(struct binder *binder, const struct ast_expr *ast)
{
    struct block *block = binder->scope->block;
    if (block->select == NULL || (block->clause != CLAUSE_SELECT && block->clause != CLAUSE_ORDER_BY) ||
        block->is_in_window_call || binder->aggregate_depth > 0)
        return bind_fail_null(binder, ERR_WINDOW_INVALID_USE,
                              "You cannot use the window function '%s' in this context.'", ast->call->name);
    const struct window_signature *signature = find_signature(ast->call->name);
    struct window_call call = {.name = ast->call->name};
    struct window_group group = {0};
    struct type type;
    block->is_in_window_call = true;
    if ((signature != NULL ? bind_window_function(binder, ast, signature, &call, &type)
                           : bind_window_aggregate(binder, ast, &call, &type)) < 0 ||
        bind_window(binder, ast->call->over, &group, &call) < 0)
        return NULL;
    block->is_in_window_call = false;

    size_t i = 0;
    while (i < block->windows.len && !windows_equal(&block->windows.items[i], &group))
        i++;
    if (i == WINDOWS_MAX)
        return bind_fail_null(binder, ERR_TOO_MANY_WINDOWS, "Too many windows in SELECT: %zu. Maximum allowed is %d.",
                              i + 1, WINDOWS_MAX);
    if (i == block->windows.len)
        VEC_PUSH(binder->arena, &block->windows, group);
    call.slot = new_slot(binder, type, arena_string(binder->arena, ast->text));
    VEC_PUSH(binder->arena, &block->windows.items[i].window.calls, call);
    block->window_call_count++;
    return as_computed(slot_expr(&binder->planner, call.slot));
}

struct plan *add_windows(struct binder *binder, const struct block *block, struct plan *plan)
{
    for (size_t i = 0; i < block->windows.len; i++) {
        const struct window_group *group = &block->windows.items[i];
        struct definitions definitions = {0};
        struct sort_keys keys = {0};
        for (size_t j = 0; j < group->keys.len; j++) {
            uint32_t slot = define_slot(binder, &definitions, group->keys.items[j].expr);
            VEC_PUSH(binder->arena, &keys, (struct sort_key){slot, group->keys.items[j].is_descending});
        }
        if (keys.len > 0) {
            plan = plan_new(&binder->planner, PLAN_SORT, plan_compute(&binder->planner, plan, definitions));
            plan->keys = keys;
        }
        plan = plan_new(&binder->planner, PLAN_WINDOW, plan);
        plan->keys = keys;
        plan->window = group->window;
    }
    return plan;
}
