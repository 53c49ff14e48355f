#include <glib.h>
#include <math.h>

#include "sqlnode/parse/build.h"

#define PARAMETERS_MAX 65535
#define NO_ARGS ((struct ast_exprs){0})

uint32_t depth_above(struct parser *p, uint32_t child_depth)
{
    if (UNLIKELY(child_depth >= AST_DEPTH_MAX))
        parser_fail_too_deep(p);
    return child_depth + 1;
}

uint32_t exprs_depth(struct ast_exprs exprs)
{
    uint32_t depth = 0;
    for (size_t i = 0; i < exprs.len; i++)
        depth = MAX(depth, exprs.items[i]->depth);
    return depth;
}

uint32_t orders_depth(struct ast_orders orders)
{
    uint32_t depth = 0;
    for (size_t i = 0; i < orders.len; i++)
        depth = MAX(depth, orders.items[i].expr->depth);
    return depth;
}

uint32_t window_depth(const struct ast_window *window)
{
    uint32_t keys = MAX(exprs_depth(window->partition_by), orders_depth(window->order_by));
    uint32_t bounds = MAX(expr_depth(window->start.offset), expr_depth(window->end.offset));
    return MAX(keys, bounds);
}

/* For a child that is not among the node's arguments. */
static struct ast_expr *deepen(struct parser *p, struct ast_expr *expr, uint32_t child_depth)
{
    expr->depth = depth_above(p, MAX(expr->depth - 1, child_depth));
    return expr;
}

struct ast_exprs exprs_of(struct parser *p, struct ast_expr *const *items, size_t count)
{
    size_t bytes = count * sizeof(*items);
    return (struct ast_exprs){memcpy(arena_alloc(p->arena, bytes), items, bytes), count, count};
}

struct ast_exprs exprs_prepend(struct parser *p, struct ast_expr *first, struct ast_exprs rest)
{
    VEC_PUSH(p->arena, &rest, first);
    memmove(rest.items + 1, rest.items, (rest.len - 1) * sizeof(*rest.items));
    rest.items[0] = first;
    return rest;
}

static bool read_number(struct slice digits, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < digits.len; i++)
        if (digits.data[i] < '0' || digits.data[i] > '9' || __builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, digits.data[i] - '0', number))
            return false;
    return true;
}

uint64_t build_number(struct parser *p, struct span span)
{
    uint64_t number;
    if (!read_number(parser_text(p, span), &number))
        parser_fail_at(p, span);
    return number;
}

int64_t build_signed_number(struct parser *p, struct span span, uint64_t magnitude, bool is_negative)
{
    if (magnitude > (uint64_t)INT64_MAX + is_negative)
        parser_fail_at(p, span);
    return (int64_t)(is_negative ? -magnitude : magnitude);
}

enum ast_unit build_unit(struct parser *p, struct span span)
{
    struct slice odbc_prefix = SLICE_LITERAL("SQL_TSI_");
    struct slice word = parser_text(p, span);
    if (word.len > odbc_prefix.len && text_is_word(slice_of(word.data, odbc_prefix.len), "SQL_TSI_"))
        span.start += odbc_prefix.len;
    return AST_UNIT_MICROSECOND +
           parser_expect(p, span,
                         "MICROSECOND SECOND MINUTE HOUR DAY WEEK MONTH QUARTER YEAR SECOND_MICROSECOND "
                         "MINUTE_MICROSECOND MINUTE_SECOND HOUR_MICROSECOND HOUR_SECOND HOUR_MINUTE DAY_MICROSECOND "
                         "DAY_SECOND DAY_MINUTE DAY_HOUR YEAR_MONTH");
}

struct ast_expr *build_expr(struct parser *p, struct span span, enum ast_expr_kind kind, struct ast_exprs args)
{
    struct ast_expr *expr = arena_alloc(p->arena, sizeof(*expr));
    *expr = (struct ast_expr){
        .kind = kind,
        .depth = depth_above(p, exprs_depth(args)),
        .text = parser_text(p, span),
        .args = args,
    };
    return expr;
}

/* ---- Leaves ---- */

struct ast_expr *build_literal(struct parser *p, struct span span, enum ast_literal_kind kind, struct slice bytes)
{
    struct ast_expr *expr = build_expr(p, span, AST_LITERAL, NO_ARGS);
    expr->literal = (struct ast_literal){.kind = kind, .bytes = bytes};
    return expr;
}

struct ast_expr *build_integer(struct parser *p, struct span span)
{
    struct ast_expr *expr = build_literal(p, span, AST_LITERAL_INTEGER, parser_text(p, span));
    if (!read_number(expr->text, &expr->literal.number))
        expr->literal.kind = AST_LITERAL_DECIMAL;
    return expr;
}

struct ast_expr *build_double(struct parser *p, struct span span)
{
    struct ast_expr *expr = build_literal(p, span, AST_LITERAL_DOUBLE, parser_text(p, span));
    expr->literal.real = g_ascii_strtod((const char *)expr->text.data, NULL);
    if (!isfinite(expr->literal.real))
        parser_fail(p, ERR_ILLEGAL_VALUE_FOR_TYPE, "Illegal double '%.*s' value found during parsing",
                    (int)MIN(expr->text.len, 192), (const char *)expr->text.data);
    return expr;
}

static struct ast_expr *string_in(struct parser *p, struct span span, struct slice bytes,
                                  const struct collation *collation)
{
    struct ast_expr *expr = build_literal(p, span, AST_LITERAL_STRING, bytes);
    expr->literal.collation = collation;
    return expr;
}

struct ast_expr *build_string(struct parser *p, struct span span, struct slice value)
{
    const struct charset *charset = p->connection->charset;
    if (charset == p->client || charset->id == CHARSET_BINARY)
        value = parser_client_bytes(p, value);
    else if (charset != p->source_charset && p->client->id != CHARSET_BINARY)
        charset_convert(p->source_charset, charset, &value, p->arena);
    return string_in(p, span, value, p->connection);
}

struct ast_expr *build_national_string(struct parser *p, struct span span, struct slice value)
{
    return build_introduced(p, span, SLICE_LITERAL("utf8mb3"), value);
}

struct ast_expr *build_introduced(struct parser *p, struct span span, struct slice charset, struct slice bytes)
{
    struct ast_expr *expr = string_in(p, span, bytes, charset_by_name(parser_name(p, charset))->default_collation);
    expr->literal.has_introducer = true;
    return expr;
}

/* {d '...'}, {t '...'} and {ts '...'} are literals. MySQL ignores any other word. */
struct ast_expr *build_odbc_escape(struct parser *p, struct span span, struct slice word, struct ast_expr *expr)
{
    int position = word_position(word, "D T TS");
    if (position < 0 || expr->kind != AST_LITERAL || expr->literal.kind != AST_LITERAL_STRING)
        return expr;
    return build_literal(p, span, AST_LITERAL_DATE + position, expr->literal.bytes);
}

struct ast_expr *build_parameter(struct parser *p, struct span span)
{
    if (!p->allows_parameters)
        parser_fail_at(p, span);
    if (p->statement->parameter_count == PARAMETERS_MAX)
        parser_fail(p, ERR_TOO_MANY_PLACEHOLDERS, "Prepared statement contains too many placeholders");
    struct ast_expr *expr = build_expr(p, span, AST_PARAMETER, NO_ARGS);
    expr->parameter = p->statement->parameter_count++;
    return expr;
}

struct ast_expr *build_variable(struct parser *p, struct span span, enum ast_expr_kind kind, const char *name,
                                struct ast_exprs args)
{
    struct ast_expr *expr = build_expr(p, span, kind, args);
    expr->variable.name = name;
    return expr;
}

/* `name.database` is what stands before a dot. */
struct ast_expr *build_system_variable(struct parser *p, struct span span, struct ast_table_name name)
{
    static const enum ast_scope scopes[] = {AST_SCOPE_GLOBAL, AST_SCOPE_GLOBAL, AST_SCOPE_SESSION, AST_SCOPE_SESSION};
    struct ast_expr *expr = build_variable(p, span, AST_SYSTEM_VARIABLE, name.name, NO_ARGS);
    if (name.database != NULL) {
        int position = word_position(slice_of_string(name.database), "GLOBAL PERSIST SESSION LOCAL");
        if (position >= 0)
            expr->variable.scope = scopes[position];
        else
            expr->variable.name = arena_printf(p->arena, "%s.%s", name.database, name.name);
    }
    return expr;
}

/* ---- Operators ---- */

struct ast_expr *build_operator(struct parser *p, struct span span, enum ast_operator op, struct ast_exprs args)
{
    struct ast_expr *expr = build_expr(p, span, AST_OPERATOR, args);
    expr->op = op;
    return expr;
}

/* Also through parentheses, since query builders write long chains as ((a OR b) OR c) OR d. */
struct ast_expr *build_connective(struct parser *p, struct span span, enum ast_operator op, struct ast_expr *left,
                                  struct ast_expr *right)
{
    if (left->kind != AST_OPERATOR || left->op != op)
        return build_operator(p, span, op, exprs_of(p, (struct ast_expr *[]){left, right}, 2));
    VEC_PUSH(p->arena, &left->args, right);
    left->text = parser_text(p, span);
    return deepen(p, left, right->depth);
}

struct ast_expr *build_negated(struct parser *p, bool is_negated, struct ast_expr *expr)
{
    if (!is_negated)
        return expr;
    struct ast_expr *negated = build_operator(p, (struct span){0}, AST_OP_NOT, exprs_of(p, &expr, 1));
    negated->text = expr->text;
    return negated;
}

static void note_choices(struct parser *p, struct ast_exprs choices)
{
    for (size_t i = 0; i < choices.len; i++) {
        if (choices.items[i]->kind == AST_PARAMETER)
            p->statement->chooses_parameter = true;
    }
}

struct ast_expr *build_case(struct parser *p, struct span span, struct ast_expr *operand, struct ast_exprs branches,
                            struct ast_expr *otherwise)
{
    if (operand != NULL)
        branches = exprs_prepend(p, operand, branches);
    if (otherwise != NULL)
        VEC_PUSH(p->arena, &branches, otherwise);
    note_choices(p, branches);
    struct ast_expr *expr = build_expr(p, span, AST_CASE, branches);
    expr->has_operand = operand != NULL;
    expr->has_else = otherwise != NULL;
    return expr;
}

struct ast_expr *build_cast(struct parser *p, struct span span, struct ast_expr *operand, struct ast_type *type)
{
    struct ast_expr *expr = build_expr(p, span, AST_CAST, exprs_of(p, &operand, 1));
    expr->type = type;
    return expr;
}

struct ast_expr *build_cast_at_zone(struct parser *p, struct span span, struct ast_expr *operand, const char *zone,
                                    struct ast_type *type, struct span type_span)
{
    if (type->id != TYPE_DATETIME)
        parser_fail_at(p, type_span);
    if (strcmp(zone, "+00:00") != 0 && strcmp(zone, "UTC") != 0)
        parser_fail(p, ERR_UNKNOWN_TIME_ZONE, "Unknown or incorrect time zone: '%.64s'", zone);
    return build_cast(p, span, build_call(p, span, "IN UTC", exprs_of(p, &operand, 1)), type);
}

struct ast_expr *build_subquery(struct parser *p, struct span span, enum ast_expr_kind kind, struct ast_query *query)
{
    struct ast_expr *expr = build_expr(p, span, kind, NO_ARGS);
    expr->subquery.query = query;
    return deepen(p, expr, query->depth);
}

struct ast_expr *build_quantified(struct parser *p, struct span span, enum ast_expr_kind kind, enum ast_operator op,
                                  struct ast_expr *operand, struct ast_query *query)
{
    if (op == AST_OP_NULL_SAFE_EQ)
        parser_fail_at(p, span);
    struct ast_expr *expr = build_subquery(p, span, kind, query);
    expr->subquery.op = op;
    expr->args = exprs_of(p, &operand, 1);
    return deepen(p, expr, operand->depth);
}

/* ---- Calls ---- */

struct ast_expr *build_call(struct parser *p, struct span span, const char *name, struct ast_exprs args)
{
    struct ast_expr *expr = build_expr(p, span, AST_CALL, args);
    expr->call = ARENA_NEW(p->arena, struct ast_call);
    expr->call->name = name;
    return expr;
}

struct ast_expr *build_named_call(struct parser *p, struct span span, struct slice name, struct ast_exprs args,
                                  struct span closing)
{
    /* COUNT() stands for COUNT(*), so it cannot be written. */
    if (text_is_word(name, "COUNT") && args.len != 1)
        parser_fail_at(p, closing);
    if (p->allows_parameters && word_position(name, "IF IFNULL COALESCE NULLIF") >= 0)
        note_choices(p, args);
    return build_call(p, span, text_is_word(name, "SCHEMA") ? "DATABASE" : parser_upper_case(p, name), args);
}

struct ast_expr *build_count_all(struct parser *p, struct span span, struct slice name, struct span star)
{
    if (!text_is_word(name, "COUNT"))
        parser_fail_at(p, star);
    return build_call(p, span, "COUNT", NO_ARGS);
}

struct ast_expr *build_aggregate(struct parser *p, struct span span, struct slice name, struct ast_exprs args,
                                 bool is_distinct, struct span quantifier)
{
    bool takes_distinct = word_position(name, "COUNT SUM AVG MIN MAX") >= 0;
    bool takes_all = word_position(name, "BIT_AND BIT_OR BIT_XOR STD STDDEV STDDEV_POP STDDEV_SAMP VARIANCE VAR_POP "
                                         "VAR_SAMP JSON_ARRAYAGG") >= 0;
    if (!takes_distinct && (is_distinct || !takes_all))
        parser_fail_at(p, quantifier);
    struct ast_expr *expr = build_call(p, span, parser_upper_case(p, name), args);
    expr->call->is_distinct = is_distinct;
    return expr;
}

struct ast_expr *build_group_concat(struct parser *p, struct span span, bool is_distinct, struct ast_exprs args,
                                    struct ast_orders order_by, struct ast_expr *separator)
{
    struct ast_expr *expr = build_call(p, span, "GROUP_CONCAT", args);
    expr->call->is_distinct = is_distinct;
    expr->call->order_by = order_by;
    expr->call->separator = separator;
    return deepen(p, expr, orders_depth(order_by));
}

struct ast_expr *build_over(struct parser *p, struct ast_expr *call, struct ast_window *window)
{
    call->call->over = window;
    return window != NULL ? deepen(p, call, window_depth(window)) : call;
}

struct ast_expr *build_clock(struct parser *p, struct span span, struct slice word, struct ast_exprs args)
{
    static const char *const names[] = {"CURDATE", "CURTIME", "NOW", "NOW", "NOW"};
    int position = word_position(word, "CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP");
    return build_call(p, span, position >= 0 ? names[position] : parser_upper_case(p, word), args);
}

struct ast_expr *build_unit_call(struct parser *p, struct span span, const char *name, enum ast_unit unit,
                                 struct ast_exprs args)
{
    struct ast_expr *expr = build_call(p, span, name, args);
    expr->call->unit = unit;
    return expr;
}

struct ast_expr *build_days_call(struct parser *p, struct span span, const char *name, bool takes_days,
                                 struct ast_exprs args, struct span days)
{
    if (!takes_days)
        parser_fail_at(p, days);
    return build_unit_call(p, span, name, AST_UNIT_DAY, args);
}

struct ast_expr *build_get_format(struct parser *p, struct span span, struct span kind, struct ast_expr *standard)
{
    struct slice name = slice_of_string(parser_choose(p, kind, "DATE TIME DATETIME TIMESTAMP"));
    struct ast_expr *args[] = {build_string(p, kind, name), standard};
    return build_call(p, span, "GET_FORMAT", exprs_of(p, args, ARRAY_LEN(args)));
}

struct ast_expr *build_trim(struct parser *p, struct span span, const char *name, struct ast_expr *text,
                            struct ast_expr *removed)
{
    if (removed == NULL) {
        removed = build_string(p, span, SLICE_LITERAL(" "));
        removed->text = SLICE_LITERAL("' '");
    }
    return build_call(p, span, name, exprs_of(p, (struct ast_expr *[]){text, removed}, 2));
}

struct ast_expr *build_next_value(struct parser *p, struct span span, struct span name_span,
                                  struct ast_table_name sequence)
{
    struct ast_expr *name = build_expr(p, name_span, AST_COLUMN, NO_ARGS);
    name->column = (struct ast_column_name){.table = sequence.database, .name = sequence.name};
    return build_call(p, span, "NEXTVAL", exprs_of(p, &name, 1));
}
