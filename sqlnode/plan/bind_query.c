/* Queries as a whole: UNION, INTERSECT, EXCEPT, VALUES, and the clauses that follow them. */
#include "sqlnode/plan/binder.h"

/* What the clauses of one query add to the height of a plan, joins and windows aside. */
#define CLAUSE_OPERATORS_MAX 10

struct slots field_slots(struct binder *binder, const struct fields *fields)
{
    struct slots slots = {0};
    for (size_t i = 0; i < fields->len; i++)
        VEC_PUSH(binder->arena, &slots, fields->items[i]->slot);
    return slots;
}

/* Converts the values of one column, in place, to the type that holds them all, and adds a field of that type. */
static int merge_column(struct binder *binder, const char *name, const struct expr **values, size_t count,
                        struct fields *fields)
{
    struct type type;
    if (expr_merge_column(binder->eval, values, count, &type, binder->err) < 0)
        return -1;
    enum coercibility firmest = COERCE_IGNORABLE;
    for (size_t i = 0; i < count; i++) {
        firmest = MIN(firmest, (enum coercibility)values[i]->coercibility);
        values[i] = expr_convert(binder->eval, values[i], type);
    }
    VEC_PUSH(binder->arena, fields, new_field(binder, name, new_slot_like(binder, type, name, firmest)));
    return 0;
}

static int bind_values(struct binder *binder, const struct ast_rows *rows, struct query *query)
{
    size_t width = rows->items[0].len;
    if (width > RESULT_COLUMNS_MAX)
        return bind_fail(binder, ERR_TOO_MANY_FIELDS, "Too many columns");
    struct plan *plan = plan_new(&binder->planner, PLAN_VALUES, NULL);
    for (size_t i = 0; i < rows->len; i++) {
        if (rows->items[i].len == 0)
            return bind_fail(binder, ERR_EMPTY_ROW_CONSTRUCTOR,
                             "Each row of a VALUES clause must have at least one column, unless when used as source in "
                             "an INSERT statement.");
        if (rows->items[i].len != width)
            return bind_fail(binder, ERR_WRONG_VALUE_COUNT_ON_ROW, "Column count doesn't match value count at row %zu",
                             i + 1);
        struct exprs row = {0};
        if (bind_exprs(binder, &rows->items[i], &row) < 0)
            return -1;
        VEC_PUSH(binder->arena, &plan->rows, row);
    }
    *query = (struct query){.plan = plan};
    const struct expr **values = ARENA_ARRAY(binder->arena, const struct expr *, rows->len);
    for (size_t column = 0; column < width; column++) {
        for (size_t i = 0; i < rows->len; i++)
            values[i] = plan->rows.items[i].items[column];
        if (merge_column(binder, arena_printf(binder->arena, "column_%zu", column), values, rows->len, &query->fields) <
            0)
            return -1;
        for (size_t i = 0; i < rows->len; i++)
            plan->rows.items[i].items[column] = values[i];
    }
    plan->outputs = field_slots(binder, &query->fields);
    return 0;
}

/* The last UNION DISTINCT removes the duplicates of all that comes before it. What follows is only appended. */
static struct plan *remove_duplicates(struct binder *binder, struct plan *append)
{
    size_t count = append->inputs.len;
    while (count > 1 && append->combination.keeps_duplicates[count - 1])
        count--;
    if (count == 1)
        return append;
    if (count == append->inputs.len)
        return plan_distinct(&binder->planner, append, &append->outputs);

    struct plan *head = plan_copy(&binder->planner, append);
    head->inputs.len = count;
    head->outputs = (struct slots){0};
    for (size_t i = 0; i < append->outputs.len; i++) {
        struct slot_info info = *slot_info(&binder->planner, append->outputs.items[i]);
        VEC_PUSH(binder->arena, &head->outputs, new_slot(binder, info.type, info.name));
    }
    struct plan *tail = plan_new(&binder->planner, PLAN_APPEND, plan_distinct(&binder->planner, head, &head->outputs));
    tail->outputs = append->outputs;
    tail->combination.columns = ARENA_ARRAY(binder->arena, struct slots, append->inputs.len - count + 1);
    tail->combination.columns[0] = head->outputs;
    for (size_t i = count; i < append->inputs.len; i++) {
        tail->combination.columns[tail->inputs.len] = append->combination.columns[i];
        VEC_PUSH(binder->arena, &tail->inputs, append->inputs.items[i]);
    }
    return tail;
}

int combine_queries(struct binder *binder, const struct ast_query *ast, const struct query *operands, size_t count,
                    struct query *query)
{
    enum plan_kind kind = ast->kind == AST_QUERY_UNION       ? PLAN_APPEND
                          : ast->kind == AST_QUERY_INTERSECT ? PLAN_INTERSECT
                                                             : PLAN_EXCEPT;
    struct plan *plan = plan_new(&binder->planner, kind, NULL);
    struct combination *combination = &plan->combination;
    combination->columns = ARENA_ARRAY(binder->arena, struct slots, count);
    combination->keeps_duplicates = ARENA_ARRAY(binder->arena, bool, count);
    struct definitions *conversions = ARENA_ARRAY(binder->arena, struct definitions, count);
    const struct expr **values = ARENA_ARRAY(binder->arena, const struct expr *, count);
    for (size_t i = 0; i < count; i++) {
        if (operands[i].fields.len != operands[0].fields.len)
            return bind_fail(binder, ERR_WRONG_NUMBER_OF_COLUMNS,
                             "The used SELECT statements have a different number of columns");
    }

    *query = (struct query){0};
    for (size_t column = 0; column < operands[0].fields.len; column++) {
        for (size_t i = 0; i < count; i++)
            values[i] = field_expr(binder, operands[i].fields.items[column]);
        if (merge_column(binder, operands[0].fields.items[column]->name, values, count, &query->fields) < 0)
            return -1;
        for (size_t i = 0; i < count; i++)
            VEC_PUSH(binder->arena, &combination->columns[i], define_slot(binder, &conversions[i], values[i]));
    }
    for (size_t i = 0; i < count; i++) {
        combination->keeps_duplicates[i] = ast->operands.items[i].is_all;
        VEC_PUSH(binder->arena, &plan->inputs, plan_compute(&binder->planner, operands[i].plan, conversions[i]));
    }
    plan->outputs = field_slots(binder, &query->fields);
    query->plan = kind == PLAN_APPEND ? remove_duplicates(binder, plan) : plan;
    return 0;
}

static int bind_operands(struct binder *binder, const struct ast_query *ast, struct query *operands)
{
    const struct ast_locking *inherited = binder->inherited_locking;
    if (ast->locking.len > 1 || (ast->locking.len == 1 && ast->locking.items[0].tables.len > 0))
        return bind_fail(binder, ERR_NOT_SUPPORTED_YET, UNSUPPORTED_FORMAT,
                         "FOR UPDATE OF after parentheses or a UNION");
    if (ast->locking.len == 1)
        binder->inherited_locking = &ast->locking.items[0];
    for (size_t i = 0; i < ast->operands.len; i++) {
        if (bind_query(binder, ast->operands.items[i].query, &operands[i]) < 0)
            return -1;
    }
    binder->inherited_locking = inherited;
    return 0;
}

/* ORDER BY and LIMIT, which see only the result's columns. */
static int bind_result_clauses(struct binder *binder, const struct ast_query *ast, struct block *block,
                               struct query *query)
{
    const struct ast_query *inner = ast->kind == AST_QUERY_NESTED ? ast->operands.items[0].query : NULL;
    bool sees_table_names =
        inner != NULL && inner->select != NULL && inner->order_by.len == 0 && inner->limit.count == NULL;
    for (size_t i = 0; i < ast->order_by.len && !sees_table_names; i++) {
        const struct ast_expr *key = ast->order_by.items[i].expr;
        if (key->kind == AST_COLUMN && key->column.table != NULL)
            return bind_fail(binder, ERR_TABLE_NAME_NOT_ALLOWED_HERE,
                             "Table '%s' from one of the SELECTs cannot be used in global ORDER clause",
                             key->column.table);
    }
    block->from.fields = query->fields;
    for (size_t i = 0; ast->order_by.len > 0 && i < query->fields.len; i++) {
        const struct field *field = query->fields.items[i];
        VEC_PUSH(binder->arena, &block->items, (struct select_item){.name = field->name, .field = field});
    }
    struct ordered_exprs order = {0};
    if (bind_order_by(binder, &ast->order_by, &order) < 0)
        return -1;
    query->plan = add_limit(binder, add_sort(binder, query->plan, &order), &ast->limit);
    return query->plan != NULL ? 0 : -1;
}

int finish_compound_query(struct binder *binder, const struct ast_query *ast, const struct query *operands,
                          struct query *query)
{
    struct block block = {.depth = binder->query_depth, .clause = CLAUSE_ASSIGNMENT};
    struct scope scope = {binder->scope, &block, &block.from};
    binder->scope = &scope;
    if (ast->kind == AST_QUERY_NESTED)
        *query = operands[0];
    else if ((ast->kind == AST_QUERY_VALUES ? bind_values(binder, &ast->rows, query)
                                            : combine_queries(binder, ast, operands, ast->operands.len, query)) < 0)
        return -1;
    if (bind_result_clauses(binder, ast, &block, query) < 0)
        return -1;
    binder->scope = scope.parent;
    return 0;
}

static int bind_compound_query(struct binder *binder, const struct ast_query *ast, struct query *query)
{
    struct query *operands = ARENA_ARRAY(binder->arena, struct query, ast->operands.len);
    return bind_operands(binder, ast, operands) < 0 ? -1 : finish_compound_query(binder, ast, operands, query);
}

int bind_query(struct binder *binder, const struct ast_query *ast, struct query *query)
{
    if (binder->query_depth > QUERY_DEPTH_MAX)
        return bind_fail(binder, ERR_TOO_HIGH_LEVEL_OF_NESTING, "Too high level of nesting for select");
    if (descend(binder) < 0)
        return -1;
    if (binder->arena->reserved_bytes - binder->bytes_before > PLAN_BYTES_MAX)
        return bind_fail(binder, ERR_MEMORY_QUOTA,
                         "The statement needs more than %zu bytes once its views are expanded", PLAN_BYTES_MAX);
    struct cte *outer_ctes = binder->ctes;
    size_t height_of_others = binder->height;
    binder->height = 0;
    binder->query_depth++;
    if (declare_ctes(binder, &ast->with) < 0)
        return -1;
    if ((ast->kind == AST_QUERY_SELECT ? bind_select : bind_compound_query)(binder, ast, query) < 0)
        return -1;
    binder->height += CLAUSE_OPERATORS_MAX;
    if (binder->height > PLAN_HEIGHT_MAX)
        return bind_fail(binder, ERR_STACK_OVERRUN, "The statement stacks more than %d joins, windows and other steps",
                         PLAN_HEIGHT_MAX);
    binder->height = MAX(binder->height, height_of_others);
    binder->query_depth--;
    binder->ctes = outer_ctes;
    binder->call_depth--;
    return 0;
}
