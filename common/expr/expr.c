/* Leaves, and the entry points of evaluation. */
#include "common/expr/builtin.h"

static struct value read_parameter(struct eval *eval, const struct expr *expr, const struct value *row)
{
    return eval->parameters[expr->slot];
}

static struct value run_callback(struct eval *eval, const struct expr *expr, const struct value *row)
{
    struct value result;
    struct error err;
    if (eval_has_failed(eval))
        return VALUE_OF_NULL;
    return expr->callback->evaluate(eval, expr, row, &result, &err) < 0 ? eval_fail_with(eval, &err) : result;
}

struct expr *expr_new(struct eval *eval, enum expr_kind kind, struct type type, const struct expr *const *arguments,
                      size_t count)
{
    struct expr *expr = arena_alloc(eval->arena, sizeof(*expr) + count * sizeof(arguments[0]));
    const struct expr **copies = (const struct expr **)(expr + 1);
    *expr =
        (struct expr){.kind = kind, .type = type, .arguments = copies, .argument_count = (uint32_t)count, .depth = 1};
    expr->coercibility = (uint8_t)usual_coercibility(
        &type, kind == EXPR_CONSTANT || kind == EXPR_PARAMETER ? COERCE_LITERAL : COERCE_IMPLICIT);
    for (size_t i = 0; i < count; i++)
        copies[i] = arguments[i];
    expr_inherit(expr);
    return expr;
}

void expr_inherit(struct expr *expr)
{
    expr->uses = expr->own_uses;
    for (size_t i = 0; i < expr->argument_count; i++) {
        expr->uses |= expr->arguments[i]->uses;
        expr->depth = MAX(expr->depth, expr->arguments[i]->depth + 1);
    }
}

enum coercibility usual_coercibility(const struct type *type, enum coercibility of_text)
{
    if (type->collation != NULL)
        return of_text;
    if (type->id == TYPE_JSON || type->id == TYPE_BIT)
        return COERCE_IMPLICIT;
    return type->id == TYPE_NULL ? COERCE_IGNORABLE : COERCE_NUMERIC;
}

const struct expr *expr_constant(struct eval *eval, struct value value, struct type type)
{
    type.is_nullable = value_is_null(value);
    struct expr *expr = expr_new(eval, EXPR_CONSTANT, type, NULL, 0);
    expr->value = value;
    return expr;
}

const struct expr *expr_literal(struct eval *eval, struct value value)
{
    return expr_constant(eval, value, value_type(value, eval->collation));
}

const struct expr *expr_boolean(struct eval *eval, bool truth)
{
    return expr_constant(eval, value_of_int(truth), (struct type){.id = TYPE_BIGINT, .length = 1, .is_boolean = true});
}

const struct expr *expr_bit_literal(struct eval *eval, struct slice bytes)
{
    struct type type = type_varchar(bytes.len, COLLATION_BINARY);
    type.is_bit_literal = true;
    return expr_constant(eval, value_of_string(bytes), type);
}

int expr_temporal_literal(struct eval *eval, enum type_id id, struct slice text, const struct expr **result,
                          struct error *err)
{
    struct type string = type_varchar(text.len, eval->collation);
    struct moment moment = read_moment(eval, value_of_string(text), &string, id == TYPE_TIME);
    if (moment.status != PARSE_OK || moment.id != id ||
        (id != TYPE_TIME && !date_is_allowed(value_datetime(moment.value), eval->sql_mode)))
        return error_set(err, ERR_WRONG_VALUE, "Incorrect %s value: '%.*s'",
                         id == TYPE_DATE   ? "DATE"
                         : id == TYPE_TIME ? "TIME"
                                           : "DATETIME",
                         QUOTED(text));
    *result = expr_constant(eval, moment.value, type_temporal(id, moment.scale));
    return 0;
}

static const struct expr *slot_new(struct eval *eval, enum expr_kind kind, uint32_t slot, struct type type,
                                   const char *name)
{
    type.is_bit_literal = type.is_moment_text = false; /* in a column, these are strings like any other */
    struct expr *expr = expr_new(eval, kind, type, NULL, 0);
    expr->slot = slot;
    expr->name = name;
    expr->uses = kind == EXPR_COLUMN ? USES_ROW : USES_STATEMENT;
    expr->evaluate = read_parameter;
    return expr;
}

const struct expr *expr_column(struct eval *eval, uint32_t slot, struct type type, const char *name)
{
    return slot_new(eval, EXPR_COLUMN, slot, type, name);
}

const struct expr *expr_parameter(struct eval *eval, uint32_t slot, struct type type)
{
    return slot_new(eval, EXPR_PARAMETER, slot, type, NULL);
}

const struct expr *expr_callback(struct eval *eval, const struct expr_callback *callback, void *state, struct type type,
                                 unsigned uses, const struct expr *const *arguments, size_t count)
{
    struct expr *expr = expr_new(eval, EXPR_CALLBACK, type, arguments, count);
    expr->name = callback->name;
    expr->callback = callback;
    expr->state = state;
    expr->evaluate = run_callback;
    expr->own_uses = (uint8_t)(uses | USES_CALLBACK);
    expr_inherit(expr);
    return expr;
}

int expr_eval(struct eval *eval, const struct expr *expr, const struct value *row, struct value *result,
              struct error *err)
{
    *result = expr_value(eval, expr, row);
    return eval_finish(eval, err);
}

int expr_test(struct eval *eval, const struct expr *expr, const struct value *row, bool *is_true, struct error *err)
{
    *is_true = expr_truth(eval, expr, row) == TRUTH_TRUE;
    return eval_finish(eval, err);
}
