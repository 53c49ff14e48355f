/* Walking, rewriting, comparing and printing trees. */
#include <glib.h>

#include "common/expr/functions/disjunction.h"

void expr_walk(const struct expr *expr, bool (*visit)(const struct expr *node, void *context), void *context)
{
    if (!visit(expr, context))
        return;
    for (size_t i = 0; i < expr->argument_count; i++)
        expr_walk(expr->arguments[i], visit, context);
}

/* Sets an argument of `*copy`, which is made from `original` when it is first needed. */
static void replace_argument(struct eval *eval, const struct expr *original, struct expr **copy, size_t index,
                             const struct expr *argument)
{
    if (argument == original->arguments[index])
        return;
    if (*copy == NULL) {
        *copy = expr_new(eval, original->kind, original->type, original->arguments, original->argument_count);
        const struct expr *const *arguments = (*copy)->arguments;
        **copy = *original;
        (*copy)->arguments = arguments;
    }
    call_arguments(*copy)[index] = argument;
    if (argument->type.is_nullable && !argument_type(original, index)->is_nullable)
        (*copy)->type.is_nullable = true;
}

const struct expr *expr_rewrite(struct eval *eval, const struct expr *expr,
                                const struct expr *(*replace)(const struct expr *node, void *context), void *context)
{
    const struct expr *replacement = replace(expr, context);
    if (replacement != NULL)
        return replacement;
    struct expr *copy = NULL;
    for (size_t i = 0; i < expr->argument_count; i++)
        replace_argument(eval, expr, &copy, i, expr_rewrite(eval, expr->arguments[i], replace, context));
    if (copy == NULL)
        return expr;
    expr_inherit(copy);
    if (copy->op == OP_OR)
        disjunction_prepare(eval, copy);
    return copy;
}

const struct expr *expr_specialize(struct eval *eval, const struct expr *expr)
{
    const unsigned fixed = USES_STATEMENT | USES_SESSION;
    if ((expr->uses & fixed) == 0)
        return expr;
    struct expr *copy = NULL;
    for (size_t i = 0; i < expr->argument_count; i++)
        replace_argument(eval, expr, &copy, i, expr_specialize(eval, expr->arguments[i]));
    if (copy != NULL) {
        expr_inherit(copy);
        /* Binding again lets the call prepare for its new constants. If it refuses them, evaluation will warn. */
        struct error ignored;
        if (copy->kind != EXPR_CALL || call_rebind(eval, copy, copy->arguments, &expr, &ignored) < 0)
            expr = copy;
    }
    return expr_fold(eval, expr, fixed);
}

bool expr_equal(const struct expr *a, const struct expr *b)
{
    if (a == b)
        return true;
    if (a->kind != b->kind || a->slot != b->slot || a->builtin != b->builtin || a->callback != b->callback ||
        a->state != b->state || a->argument_count != b->argument_count || !value_identical(a->value, b->value))
        return false;
    if ((a->kind == EXPR_CONSTANT || a->op == OP_CAST) && !type_equal(&a->type, &b->type))
        return false;
    for (size_t i = 0; i < a->argument_count; i++) {
        if (!expr_equal(a->arguments[i], b->arguments[i]))
            return false;
    }
    return true;
}

struct null_columns {
    bool (*is_null)(const struct expr *column, void *context);
    void *context;
};

static bool is_surely_null(const struct expr *expr, const struct null_columns *columns)
{
    if (expr->kind == EXPR_COLUMN)
        return columns->is_null(expr, columns->context);
    if (expr->kind != EXPR_CALL)
        return expr->kind == EXPR_CONSTANT && value_is_null(expr->value);
    size_t deciding = (expr->builtin->flags & FN_TAKES_NULL) == 0 ? expr->argument_count : 0;
    if (expr->op == OP_IN || expr->op == OP_BETWEEN)
        deciding = 1;
    for (size_t i = 0; i < deciding; i++) {
        if (is_surely_null(expr->arguments[i], columns))
            return true;
    }
    return false;
}

bool expr_rejects_nulls(const struct expr *expr, bool (*is_null)(const struct expr *column, void *context),
                        void *context)
{
    if (expr->op == OP_AND || expr->op == OP_OR) {
        for (size_t i = 0; i < expr->argument_count; i++) {
            if (expr_rejects_nulls(expr->arguments[i], is_null, context) == (expr->op == OP_AND))
                return expr->op == OP_AND;
        }
        return expr->op == OP_OR;
    }
    if (expr->op == OP_NOT && expr->arguments[0]->op == OP_IS_NULL)
        expr = expr->arguments[0]->arguments[0];
    return is_surely_null(expr, &(struct null_columns){is_null, context});
}

static void format_name(const char *name, struct buf *out)
{
    for (; *name != '\0'; name++)
        buf_put_byte(out, (uint8_t)g_ascii_tolower(*name));
}

static void format_list(const struct expr *expr, size_t first, struct buf *out)
{
    buf_put_byte(out, '(');
    for (size_t i = first; i < expr->argument_count; i++) {
        buf_put_string(out, i > first ? ", " : "");
        expr_format(expr->arguments[i], out);
    }
    buf_put_byte(out, ')');
}

static void format_cast(const struct expr *expr, struct buf *out)
{
    buf_put_string(out, "cast(");
    expr_format(expr->arguments[0], out);
    buf_put_string(out, " as ");
    if (expr->type.collation != NULL)
        buf_printf(out, "char collate %s", expr->type.collation->name);
    else if (expr->type.id == TYPE_BIGINT)
        buf_put_string(out, expr->type.is_unsigned ? "unsigned" : "signed");
    else
        type_format(&expr->type, out);
    buf_put_byte(out, ')');
}

static void format_infix(const struct expr *expr, struct buf *out)
{
    buf_put_byte(out, '(');
    expr_format(expr->arguments[0], out);
    for (size_t i = 1; i == 1 || i < expr->argument_count; i++) {
        buf_put_byte(out, ' ');
        format_name(i == 2 && expr->op == OP_BETWEEN ? "and"
                    : i == 2 && expr->op == OP_LIKE  ? "escape"
                                                     : expr->name,
                    out);
        buf_put_string(out, i < expr->argument_count ? " " : "");
        if (strcmp(expr->name, "IN") == 0) {
            format_list(expr, 1, out);
            break;
        }
        if (i < expr->argument_count)
            expr_format(expr->arguments[i], out);
    }
    buf_put_byte(out, ')');
}

void expr_format(const struct expr *expr, struct buf *out)
{
    if (expr->kind == EXPR_CONSTANT) {
        value_format_literal(expr->value, &expr->type, NULL, out);
    } else if (expr->kind == EXPR_PARAMETER) {
        buf_put_byte(out, '?');
    } else if (expr->kind == EXPR_COLUMN) {
        if (expr->name != NULL)
            buf_put_string(out, expr->name);
        else
            buf_printf(out, "%s#%u", expr->kind == EXPR_COLUMN ? "Column" : "Outer", expr->slot);
    } else if (expr->op == OP_CAST) {
        format_cast(expr, out);
    } else if (expr->kind == EXPR_CALL && (expr->builtin->flags & FN_INFIX) != 0 &&
               (expr->argument_count > 1 || expr->builtin->arguments_max == 1)) {
        format_infix(expr, out);
    } else {
        format_name(expr->name, out);
        format_list(expr, 0, out);
    }
}
