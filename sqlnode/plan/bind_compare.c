/* Comparisons of rows, which are expanded into comparisons of values, and subqueries in expressions. */
#include "sqlnode/plan/binder.h"

/* Expanding a comparison repeats its operands, and comparisons may nest. */
#define EXPANDED_NODES_MAX 4000000

/* A row with its nested rows flattened. `shape` has the width of each row and 1 for each value, parents first. */
struct operand {
    struct exprs values;
    VEC(size_t) shape;
};

bool is_row_operand(const struct ast_expr *ast)
{
    return ast->kind == AST_ROW || ast->kind == AST_SUBQUERY;
}

static struct subquery *new_subquery(struct binder *binder, const struct ast_query *ast, enum subquery_kind kind)
{
    if (binder->options == NULL)
        return bind_fail_null(binder, ERR_NOT_SUPPORTED_YET, UNSUPPORTED_FORMAT, "a subquery in this place");
    struct binder outer = *binder;
    binder->clause_name = NULL;
    binder->inherited_locking = NULL;
    binder->is_on_null_side = false;
    struct query query;
    if (bind_query(binder, ast, &query) < 0)
        return NULL;
    binder->clause_name = outer.clause_name;
    binder->inherited_locking = outer.inherited_locking;
    binder->is_on_null_side = outer.is_on_null_side;

    struct statement_plan *statement = binder->planner.statement;
    struct subquery *subquery = ARENA_NEW(binder->arena, struct subquery);
    *subquery = (struct subquery){
        .kind = kind, .plan = query.plan, .id = statement->subqueries.len, .is_volatile = plan_is_volatile(query.plan)};
    for (size_t i = 0; kind != SUBQUERY_EXISTS && i < query.fields.len; i++)
        VEC_PUSH(binder->arena, &subquery->outputs, field_expr(binder, query.fields.items[i]));
    VEC_PUSH(binder->arena, &statement->subqueries, subquery);
    return subquery;
}

static void add_outer_columns(struct binder *binder, struct subquery *subquery, struct exprs *arguments)
{
    struct slots outer = plan_outer_slots(binder->arena, subquery->plan);
    subquery->is_correlated = outer.len > 0;
    for (size_t i = 0; i < outer.len; i++)
        VEC_PUSH(binder->arena, arguments, slot_expr(&binder->planner, outer.items[i]));
}

static const struct expr *subquery_expr(struct binder *binder, struct subquery *subquery, size_t column,
                                        struct type type, const struct exprs *arguments)
{
    struct subquery_column *state = ARENA_NEW(binder->arena, struct subquery_column);
    *state = (struct subquery_column){subquery, column};
    return expr_callback(binder->eval, binder->options->subquery_callback, state, type,
                         subquery->is_volatile ? USES_VOLATILE : 0, arguments->items, arguments->len);
}

static struct type truth_type(struct binder *binder, bool is_nullable)
{
    struct type type = expr_boolean(binder->eval, true)->type;
    type.is_nullable = is_nullable;
    return type;
}

static void add_shape(struct binder *binder, struct operand *operand, size_t width)
{
    VEC_PUSH(binder->arena, &operand->shape, width);
    for (size_t i = 0; width > 1 && i < width; i++)
        VEC_PUSH(binder->arena, &operand->shape, 1);
}

static int add_subquery_row(struct binder *binder, const struct ast_query *ast, struct operand *operand)
{
    struct subquery *subquery = new_subquery(binder, ast, SUBQUERY_SCALAR);
    if (subquery == NULL)
        return -1;
    struct exprs arguments = {0};
    add_outer_columns(binder, subquery, &arguments);
    add_shape(binder, operand, subquery->outputs.len);
    for (size_t i = 0; i < subquery->outputs.len; i++) {
        struct type type = subquery->outputs.items[i]->type;
        type.is_nullable = true;
        VEC_PUSH(binder->arena, &operand->values,
                 with_coercibility(subquery_expr(binder, subquery, i, type, &arguments),
                                   subquery->outputs.items[i]->coercibility));
    }
    return 0;
}

static int add_operand(struct binder *binder, const struct ast_expr *ast, struct operand *operand)
{
    if (ast->kind == AST_SUBQUERY)
        return add_subquery_row(binder, ast->subquery.query, operand);
    if (ast->kind == AST_ROW) {
        VEC_PUSH(binder->arena, &operand->shape, ast->args.len);
        for (size_t i = 0; i < ast->args.len; i++) {
            if (add_operand(binder, ast->args.items[i], operand) < 0)
                return -1;
        }
        return 0;
    }
    const struct expr *value = bind_expr(binder, ast);
    if (value == NULL)
        return -1;
    add_shape(binder, operand, 1);
    VEC_PUSH(binder->arena, &operand->values, value);
    return 0;
}

static int check_same_shape(struct binder *binder, const struct operand *left, const struct operand *right)
{
    for (size_t i = 0; i < left->shape.len; i++) {
        if (i == right->shape.len || left->shape.items[i] != right->shape.items[i])
            return bind_fail(binder, ERR_OPERAND_COLUMNS, "Operand should contain %zu column(s)", left->shape.items[i]);
    }
    return 0;
}

static const struct expr *combine(struct binder *binder, const char *connective, const struct exprs *terms)
{
    return terms->len == 1 ? terms->items[0] : make_call(binder, connective, terms->items, terms->len);
}

static const struct expr *compare_each(struct binder *binder, enum ast_operator op, const struct exprs *left,
                                       const struct exprs *right)
{
    struct exprs terms = {0};
    for (size_t i = 0; i < left->len; i++) {
        const struct expr *term = make_binary(binder, operator_name(op), left->items[i], right->items[i]);
        if (term == NULL)
            return NULL;
        VEC_PUSH(binder->arena, &terms, term);
    }
    return combine(binder, op == AST_OP_NE ? "OR" : "AND", &terms);
}

/* (a, b) < (x, y) is a < x OR (a = x AND b < y), which also gives ranges on an index of (a, b). */
static const struct expr *compare_rows(struct binder *binder, enum ast_operator op, const struct exprs *left,
                                       const struct exprs *right)
{
    if (op == AST_OP_EQ || op == AST_OP_NULL_SAFE_EQ || op == AST_OP_NE)
        return compare_each(binder, op, left, right);
    const char *strictly = op == AST_OP_LT || op == AST_OP_LE ? "<" : ">";
    size_t i = left->len - 1;
    const struct expr *result = make_binary(binder, operator_name(op), left->items[i], right->items[i]);
    while (result != NULL && i-- > 0) {
        const struct expr *tie = make_binary(binder, "=", left->items[i], right->items[i]);
        const struct expr *decided =
            tie != NULL ? make_binary(binder, strictly, left->items[i], right->items[i]) : NULL;
        result = decided != NULL ? make_binary(binder, "OR", decided, make_binary(binder, "AND", tie, result)) : NULL;
    }
    return result;
}

const struct expr *bind_row_comparison(struct binder *binder, const struct ast_expr *ast)
{
    struct operand left = {0};
    if (add_operand(binder, ast->args.items[0], &left) < 0)
        return NULL;
    bool is_list_of_values = ast->op == AST_OP_IN && left.values.len == 1;
    struct exprs terms = {0};
    if (is_list_of_values)
        exprs_append(binder->arena, &terms, &left.values);
    for (size_t i = 1; i < ast->args.len; i++) {
        struct operand right = {0};
        if (add_operand(binder, ast->args.items[i], &right) < 0 || check_same_shape(binder, &left, &right) < 0)
            return NULL;
        const struct expr *term = is_list_of_values ? right.values.items[0]
                                                    : compare_rows(binder, ast->op == AST_OP_IN ? AST_OP_EQ : ast->op,
                                                                   &left.values, &right.values);
        if (term == NULL)
            return NULL;
        VEC_PUSH(binder->arena, &terms, term);
    }
    const struct expr *result =
        is_list_of_values ? make_call(binder, "IN", terms.items, terms.len) : combine(binder, "OR", &terms);
    if (result != NULL && expr_size(result, EXPANDED_NODES_MAX) > EXPANDED_NODES_MAX)
        return bind_fail_null(binder, ERR_STACK_OVERRUN, "A comparison of rows expands to more than %d terms",
                              EXPANDED_NODES_MAX);
    return result;
}

static const struct expr *bind_quantified(struct binder *binder, const struct ast_expr *ast)
{
    static const struct {
        enum expr_op plain, inverse;
    } ops[] = {
        [AST_OP_EQ] = {OP_EQ, OP_NE}, [AST_OP_NE] = {OP_NE, OP_EQ}, [AST_OP_LT] = {OP_LT, OP_GE},
        [AST_OP_LE] = {OP_LE, OP_GT}, [AST_OP_GT] = {OP_GT, OP_LE}, [AST_OP_GE] = {OP_GE, OP_LT},
    };
    if (ast->subquery.op == AST_OP_NULL_SAFE_EQ)
        return bind_fail_null(binder, ERR_PARSE, "You have an error in your SQL syntax; <=> takes no ANY or ALL");
    struct operand left = {0}, right = {0};
    if (add_operand(binder, ast->args.items[0], &left) < 0)
        return NULL;
    struct subquery *subquery = new_subquery(binder, ast->subquery.query, SUBQUERY_ANY);
    if (subquery == NULL)
        return NULL;
    subquery->op = ast->kind == AST_ALL ? ops[ast->subquery.op].inverse : ops[ast->subquery.op].plain;
    subquery->operand_count = left.values.len;
    if (left.values.len > 1 && subquery->op != OP_EQ)
        return bind_fail_null(binder, ERR_OPERAND_COLUMNS, "Operand should contain 1 column(s)");
    add_shape(binder, &right, subquery->outputs.len);
    if (check_same_shape(binder, &left, &right) < 0)
        return NULL;

    bool is_nullable = false;
    for (size_t i = 0; i < left.values.len; i++) {
        const struct expr *pair[] = {left.values.items[i], subquery->outputs.items[i]};
        if (expr_make_comparable(binder->eval, operator_name(ast->subquery.op), pair, 2, binder->err) < 0)
            return NULL;
        left.values.items[i] = pair[0];
        subquery->outputs.items[i] = pair[1];
        is_nullable |= pair[0]->type.is_nullable || pair[1]->type.is_nullable;
    }
    add_outer_columns(binder, subquery, &left.values);
    const struct expr *any = subquery_expr(binder, subquery, 0, truth_type(binder, is_nullable), &left.values);
    return ast->kind == AST_ALL ? make_call(binder, "NOT", &any, 1) : any;
}

const struct expr *bind_subquery(struct binder *binder, const struct ast_expr *ast)
{
    if (ast->kind == AST_ANY || ast->kind == AST_ALL)
        return bind_quantified(binder, ast);
    if (ast->kind == AST_SUBQUERY) {
        struct operand row = {0};
        if (add_subquery_row(binder, ast->subquery.query, &row) < 0)
            return NULL;
        if (row.values.len != 1)
            return bind_fail_null(binder, ERR_OPERAND_COLUMNS, "Operand should contain 1 column(s)");
        return row.values.items[0];
    }
    struct subquery *subquery = new_subquery(binder, ast->subquery.query, SUBQUERY_EXISTS);
    if (subquery == NULL)
        return NULL;
    struct exprs arguments = {0};
    add_outer_columns(binder, subquery, &arguments);
    return subquery_expr(binder, subquery, 0, truth_type(binder, false), &arguments);
}
