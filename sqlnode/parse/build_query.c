#include "sqlnode/parse/build.h"

#define COLUMN_NAME_CHARS_MAX 255
#define JSON_NESTING_MAX 16

/* Text that is made a name, whatever bytes it holds. */
static const char *label(struct parser *p, struct slice text, const struct charset *charset)
{
    const struct charset *utf8 = &charsets[CHARSET_UTF8MB4];
    while (text.len > 0 && text.data[0] <= ' ')
        text = slice_after(text, 1);
    text = charset_prefix(charset, text, COLUMN_NAME_CHARS_MAX);
    charset_convert(charset == utf8 ? &charsets[CHARSET_BINARY] : charset, utf8, &text, p->arena);
    return arena_string(p->arena, text);
}

static const char *implied_name(struct parser *p, struct span span, const struct ast_expr *expr)
{
    const struct charset *utf8 = &charsets[CHARSET_UTF8MB4];
    if (expr->kind == AST_COLUMN)
        return expr->column.name;
    if (expr->kind == AST_CALL && strcmp(expr->call->name, "NAME_CONST") == 0 && expr->args.len > 0)
        return implied_name(p, span, expr->args.items[0]);
    if (expr->kind != AST_LITERAL)
        return label(p, parser_text(p, span), utf8);
    uint8_t last = expr->text.data[expr->text.len - 1];
    if (expr->literal.kind == AST_LITERAL_STRING && (last == '\'' || last == '"'))
        return label(p, expr->literal.bytes, expr->literal.collation->charset);
    return expr->literal.kind == AST_LITERAL_NULL ? "NULL" : label(p, expr->text, utf8);
}

struct ast_select_item build_select_item(struct parser *p, struct span span, struct ast_expr *expr, const char *alias)
{
    return (struct ast_select_item){expr, alias, alias != NULL ? alias : implied_name(p, span, expr)};
}

struct ast_select_item build_star(struct parser *p, struct span span, const char *database, const char *table)
{
    struct ast_expr *star = build_expr(p, span, AST_STAR, (struct ast_exprs){0});
    star->column = (struct ast_column_name){.database = database, .table = table};
    return (struct ast_select_item){.expr = star};
}

/* ---- Queries ---- */

static struct ast_query *new_query(struct parser *p, struct span span, enum ast_query_kind kind)
{
    struct ast_query *query = ARENA_NEW(p->arena, struct ast_query);
    query->kind = kind;
    query->depth = 1;
    query->text = parser_text(p, span);
    return query;
}

static void deepen(struct parser *p, struct ast_query *query, uint32_t child_depth)
{
    if (child_depth >= query->depth)
        query->depth = depth_above(p, child_depth);
}

void build_group_by(struct ast_select *select, struct ast_exprs keys, bool has_rollup)
{
    const struct ast_expr *only = keys.len == 1 && !has_rollup ? keys.items[0] : NULL;
    bool is_rollup_call = only != NULL && only->kind == AST_CALL && strcmp(only->call->name, "ROLLUP") == 0 &&
                          only->args.len > 0 && only->call->over == NULL;
    select->group_by = is_rollup_call ? only->args : keys;
    select->has_rollup = has_rollup || is_rollup_call;
}

struct ast_query *build_select(struct parser *p, struct span span, struct ast_select *select)
{
    struct ast_query *query = new_query(p, span, AST_QUERY_SELECT);
    query->select = select;
    for (size_t i = 0; i < select->items.len; i++)
        deepen(p, query, select->items.items[i].expr->depth);
    for (size_t i = 0; i < select->windows.len; i++)
        deepen(p, query, window_depth(select->windows.items[i]));
    deepen(p, query, select->from != NULL ? select->from->depth : 0);
    deepen(p, query, expr_depth(select->where));
    deepen(p, query, exprs_depth(select->group_by));
    deepen(p, query, expr_depth(select->having));
    return query;
}

struct ast_query *build_table_query(struct parser *p, struct span span, struct ast_table_name table)
{
    struct ast_select *select = ARENA_NEW(p->arena, struct ast_select);
    VEC_PUSH(p->arena, &select->items, build_star(p, span, NULL, NULL));
    select->from = build_table(p, table, NULL);
    return build_select(p, span, select);
}

struct ast_query *build_values_query(struct parser *p, struct span span, struct ast_rows rows)
{
    struct ast_query *query = new_query(p, span, AST_QUERY_VALUES);
    query->rows = rows;
    for (size_t i = 0; i < rows.len; i++)
        deepen(p, query, exprs_depth(rows.items[i]));
    return query;
}

static void add_operand(struct parser *p, struct ast_query *query, struct ast_query *operand, bool is_all)
{
    VEC_PUSH(p->arena, &query->operands, (struct ast_operand){operand, is_all});
    deepen(p, query, operand->depth);
}

struct ast_query *build_set_operation(struct parser *p, struct span span, enum ast_query_kind kind,
                                      struct ast_query *left, bool is_all, struct ast_query *right)
{
    struct ast_query *query = left;
    if (left->kind != kind || left->is_parenthesized) {
        query = new_query(p, span, kind);
        add_operand(p, query, left, false);
    }
    add_operand(p, query, right, is_all);
    query->text = parser_text(p, span);
    return query;
}

/* The query that takes clauses written outside `query`'s parentheses, if it has any. */
static struct ast_query *outer_query(struct parser *p, struct span span, struct ast_query *query, bool must_nest)
{
    if (must_nest) {
        struct ast_query *outer = new_query(p, span, AST_QUERY_NESTED);
        add_operand(p, outer, query, false);
        return outer;
    }
    query->is_parenthesized = false;
    query->text = parser_text(p, span);
    return query;
}

struct ast_query *build_query_tail(struct parser *p, struct span span, struct ast_query *query,
                                   const struct ast_query *tail)
{
    /* (SELECT a FROM t) ORDER BY b sees the result's columns alone, so it nests; a locking clause reaches inside. */
    bool is_reordered = tail->order_by.len > 0 || tail->limit.count != NULL;
    query = outer_query(p, span, query, query->is_parenthesized && is_reordered);
    if (is_reordered) {
        query->order_by = tail->order_by;
        query->limit = tail->limit;
        deepen(p, query, orders_depth(tail->order_by));
    }
    for (size_t i = 0; i < tail->locking.len; i++)
        VEC_PUSH(p->arena, &query->locking, tail->locking.items[i]);
    return query;
}

struct ast_query *build_query_with(struct parser *p, struct span span, const struct ast_with *with,
                                   struct ast_query *query)
{
    query = outer_query(p, span, query, query->with.ctes.len > 0);
    query->with = *with;
    for (size_t i = 0; i < with->ctes.len; i++)
        deepen(p, query, with->ctes.items[i].query->depth);
    return query;
}

/* ---- FROM ---- */

struct ast_from *build_table(struct parser *p, struct ast_table_name table, const char *alias)
{
    struct ast_from *from = ARENA_NEW(p->arena, struct ast_from);
    from->kind = AST_FROM_TABLE;
    from->depth = 1;
    from->table = table;
    from->alias = alias;
    return from;
}

struct ast_from *build_derived(struct parser *p, struct ast_query *query, const char *alias)
{
    if (alias == NULL)
        parser_fail(p, ERR_DERIVED_MUST_HAVE_ALIAS, "Every derived table must have its own alias");
    struct ast_from *from = ARENA_NEW(p->arena, struct ast_from);
    from->kind = AST_FROM_DERIVED;
    from->depth = depth_above(p, query->depth);
    from->query = query;
    from->alias = alias;
    return from;
}

struct ast_from *build_json_table(struct parser *p, struct ast_expr *document, struct ast_json_column *json,
                                  const char *alias)
{
    if (alias == NULL)
        parser_fail(p, ERR_TABLE_FUNCTION_MUST_HAVE_ALIAS, "Every table function must have an alias");
    struct ast_from *from = ARENA_NEW(p->arena, struct ast_from);
    from->kind = AST_FROM_JSON_TABLE;
    from->depth = depth_above(p, MAX(document->depth, json->depth));
    from->alias = alias;
    from->document = document;
    from->json = json;
    return from;
}

struct ast_json_column *build_json_nesting(struct parser *p, struct ast_json_column *nesting,
                                           struct ast_json_column *column)
{
    VEC_PUSH(p->arena, &nesting->columns, column);
    nesting->depth = MAX(nesting->depth, column->depth + 1);
    if (nesting->depth > JSON_NESTING_MAX)
        parser_fail(p, ERR_JSON_TABLE_TOO_DEEP, "More than supported %d NESTED PATHs were found in JSON_TABLE",
                    JSON_NESTING_MAX);
    return nesting;
}

struct ast_from *build_join(struct parser *p, enum ast_join_kind kind, struct ast_from *left, struct ast_from *right,
                            struct ast_expr *on)
{
    struct ast_from *from = ARENA_NEW(p->arena, struct ast_from);
    uint32_t sides = MAX(left->depth, right->depth);
    from->kind = AST_FROM_JOIN;
    from->depth = depth_above(p, MAX(sides, expr_depth(on)));
    from->join = kind;
    from->left = left;
    from->right = right;
    from->on = on;
    return from;
}

/* The grammar cannot know that "a JOIN b" has no ON of its own until it has read "b JOIN c ON x" too, so it gives
 * a JOIN (b JOIN c ON x). This makes that (a JOIN b) JOIN c ON x. */
struct ast_from *build_cross_join(struct parser *p, struct ast_from *left, struct ast_from *right, bool is_straight)
{
    struct ast_from **leftmost = &right;
    uint32_t levels = 0;
    for (; (*leftmost)->kind == AST_FROM_JOIN && !(*leftmost)->is_parenthesized; leftmost = &(*leftmost)->left)
        levels++;
    struct ast_from *join = build_join(p, AST_JOIN_INNER, left, *leftmost, NULL);
    join->is_straight = is_straight;
    *leftmost = join;
    for (struct ast_from *above = right; above != join; above = above->left, levels--)
        above->depth = depth_above(p, MAX(above->depth, join->depth + levels) - 1);
    return right;
}
