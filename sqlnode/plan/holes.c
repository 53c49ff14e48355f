#include "sqlnode/plan/holes.h"

struct finder {
    const struct table *table;
    const struct charset *charset;
    struct arena *arena;
    struct ast_exprs *holes;
};

static bool is_operator(const struct ast_expr *ast, enum ast_operator op)
{
    return ast->kind == AST_OPERATOR && ast->op == op;
}

/* `ast` may be NULL. */
static bool is_simple(const struct ast_expr *ast)
{
    if (ast == NULL || ast->kind == AST_LITERAL || ast->kind == AST_COLUMN || ast->kind == AST_STAR ||
        ast->kind == AST_INSERTED_VALUE || (ast->kind == AST_DEFAULT && ast->args.len == 0))
        return true;
    bool is_simple_so_far = ast->kind == AST_OPERATOR || (ast->kind == AST_CALL && strcmp(ast->call->name, "NOW") == 0);
    for (size_t i = 0; is_simple_so_far && i < ast->args.len; i++)
        is_simple_so_far = is_simple(ast->args.items[i]);
    return is_simple_so_far;
}

/* `kinds` has a bit for each kind of literal that will do. */
static void add_hole(struct finder *finder, struct ast_expr *ast, unsigned kinds)
{
    if (ast->kind == AST_LITERAL && (BIT(ast->literal.kind) & kinds) != 0)
        VEC_PUSH(finder->arena, finder->holes, ast);
}

static void add_signed_hole(struct finder *finder, struct ast_expr *ast, unsigned kinds)
{
    if (is_operator(ast, AST_OP_NEGATE))
        add_hole(finder, ast->args.items[0], kinds & ~BIT(AST_LITERAL_STRING));
    else
        add_hole(finder, ast, kinds);
}

/* The kinds of literal that meet the operand as they are. None, unless it is a column. */
static unsigned kinds_that_fit(const struct finder *finder, const struct ast_expr *operand)
{
    const struct column *column =
        operand->kind == AST_COLUMN ? table_find_column(finder->table, operand->column.name) : NULL;
    if (column == NULL)
        return 0;
    const struct type *type = &column->type;
    if (type_is_integer(type))
        return BIT(AST_LITERAL_INTEGER);
    if (type->id == TYPE_DECIMAL)
        return BIT(AST_LITERAL_INTEGER) | BIT(AST_LITERAL_DECIMAL);
    bool is_text = (type->id == TYPE_CHAR || type->id == TYPE_VARCHAR) && type->collation->charset == finder->charset;
    return is_text ? BIT(AST_LITERAL_STRING) : 0;
}

/* For what is stored in a column. */
static bool take_value(struct finder *finder, struct ast_expr *ast)
{
    const unsigned numbers = BIT(AST_LITERAL_INTEGER) | BIT(AST_LITERAL_DECIMAL);
    if (is_operator(ast, AST_OP_ADD) || is_operator(ast, AST_OP_SUBTRACT))
        add_hole(finder, ast->args.items[1], kinds_that_fit(finder, ast->args.items[0]) & numbers);
    else
        add_signed_hole(finder, ast, numbers | BIT(AST_LITERAL_STRING));
    return is_simple(ast);
}

static bool take_assignments(struct finder *finder, const struct ast_assignments *assignments)
{
    for (size_t i = 0; i < assignments->len; i++) {
        if (!take_value(finder, assignments->items[i].value))
            return false;
    }
    return true;
}

static void take_conditions(struct finder *finder, const struct ast_expr *ast)
{
    if (is_operator(ast, AST_OP_EQ))
        add_signed_hole(finder, ast->args.items[1], kinds_that_fit(finder, ast->args.items[0]));
    for (size_t i = 0; is_operator(ast, AST_OP_AND) && i < ast->args.len; i++)
        take_conditions(finder, ast->args.items[i]);
}

static bool take_search(struct finder *finder, const struct ast_with *with, const struct ast_from *from,
                        const struct ast_expr *where, const struct ast_orders *order_by)
{
    if (with->ctes.len > 0 || from == NULL || from->kind != AST_FROM_TABLE || where == NULL || order_by->len > 0)
        return false;
    take_conditions(finder, where);
    return is_simple(where);
}

static bool take_query(struct finder *finder, const struct ast_query *query)
{
    const struct ast_select *select = query->select;
    if (query->kind != AST_QUERY_SELECT || select->group_by.len > 0 || select->having != NULL ||
        select->windows.len > 0)
        return false;
    for (size_t i = 0; i < select->items.len; i++) {
        if (!is_simple(select->items.items[i].expr))
            return false;
    }
    return take_search(finder, &query->with, select->from, select->where, &query->order_by);
}

static bool take_insert(struct finder *finder, const struct ast_insert *insert)
{
    for (size_t i = 0; i < insert->rows.len; i++) {
        for (size_t j = 0; j < insert->rows.items[i].len; j++) {
            if (!take_value(finder, insert->rows.items[i].items[j]))
                return false;
        }
    }
    /* Under an alias, a name may be that of another column. */
    return insert->query == NULL && insert->column_aliases.len == 0 && take_assignments(finder, &insert->on_duplicate);
}

bool find_holes(const struct ast_statement *ast, const struct table *table, const struct charset *charset,
                struct arena *arena, struct ast_exprs *holes)
{
    struct finder finder = {table, charset, arena, holes};
    switch (ast->kind) {
    case AST_SELECT:
        return ast->into.len == 0 && take_query(&finder, ast->query);
    case AST_INSERT:
        return take_insert(&finder, ast->insert);
    case AST_UPDATE:
        return take_assignments(&finder, &ast->update->assignments) &&
               take_search(&finder, &ast->update->with, ast->update->from, ast->update->where, &ast->update->order_by);
    case AST_DELETE:
        return take_search(&finder, &ast->delete_->with, ast->delete_->from, ast->delete_->where,
                           &ast->delete_->order_by);
    default:
        return false;
    }
}
