/* Three-valued logic. */
#include "common/expr/functions/disjunction.h"

static inline struct value connective(struct eval *eval, const struct expr *const *terms, size_t count,
                                      const struct value *row, enum truth deciding)
{
    struct value result = value_of_int(deciding == TRUTH_FALSE);
    for (size_t i = 0; i < count; i++) {
        enum truth truth = expr_truth(eval, terms[i], row);
        if (truth == deciding)
            return value_of_int(deciding == TRUTH_TRUE);
        if (truth == TRUTH_UNKNOWN)
            result = VALUE_OF_NULL;
    }
    return result;
}

static struct value logical_and(struct eval *eval, const struct expr *call, const struct value *row)
{
    return connective(eval, call->arguments, call->argument_count, row, TRUTH_FALSE);
}

static struct value logical_or(struct eval *eval, const struct expr *call, const struct value *row)
{
    const struct expr *const *arms;
    size_t count = disjunction_find(eval, call, row, &arms);
    return connective(eval, arms, count, row, TRUTH_TRUE);
}

static int resolve_connective(struct eval *eval, struct expr *call, struct error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < call->argument_count; i++)
        count += call->arguments[i]->op == call->op ? call->arguments[i]->argument_count : 1;
    if (count > call->argument_count) {
        const struct expr **flat = ARENA_ARRAY(eval->arena, const struct expr *, count);
        for (size_t i = 0, at = 0; i < call->argument_count; i++) {
            const struct expr *argument = call->arguments[i];
            if (argument->op != call->op)
                flat[at++] = argument;
            for (size_t j = 0; argument->op == call->op && j < argument->argument_count; j++)
                flat[at++] = argument->arguments[j];
        }
        call->arguments = flat;
        call->argument_count = (uint32_t)count;
    }
    if (call->op == OP_OR)
        disjunction_prepare(eval, call);
    return result_boolean(eval, call, err);
}

static struct value logical_not(struct eval *eval, const struct expr *call, const struct value *row)
{
    enum truth truth = expr_truth(eval, call->arguments[0], row);
    return truth == TRUTH_UNKNOWN ? VALUE_OF_NULL : value_of_int(truth == TRUTH_FALSE);
}

static struct value logical_xor(struct eval *eval, const struct expr *call, const struct value *row)
{
    enum truth a = expr_truth(eval, call->arguments[0], row);
    enum truth b = a == TRUTH_UNKNOWN ? a : expr_truth(eval, call->arguments[1], row);
    return b == TRUTH_UNKNOWN ? VALUE_OF_NULL : value_of_int(a != b);
}

static struct value is_null(struct eval *eval, const struct expr *call, const struct value *row)
{
    return value_of_int(value_is_null(expr_value(eval, call->arguments[0], row)));
}

static struct value has_truth(struct eval *eval, const struct expr *call, const struct value *row)
{
    return value_of_int(expr_truth(eval, call->arguments[0], row) == (enum truth)call->builtin->variant);
}

#define CONNECTIVE (FN_LAZY | FN_INFIX | FN_OPERATOR | FN_TAKES_NULL | FN_TOTAL)
#define TEST (FN_LAZY | FN_TAKES_NULL | FN_NEVER_NULL)

/* clang-format off */
const struct builtin logic_builtins[] = {
    {"AND",      2, ARGS_MANY, {ARG_ANY},    resolve_connective, logical_and, CONNECTIVE, OP_AND},
    {"OR",       2, ARGS_MANY, {ARG_ANY},    resolve_connective, logical_or,  CONNECTIVE, OP_OR},
    {"NOT",      1, 1,         {ARG_ANY},    result_boolean,     logical_not, FN_LAZY | FN_OPERATOR | FN_TOTAL, OP_NOT},
    {"XOR",      2, 2,         {ARG_ANY},    result_boolean,     logical_xor, FN_LAZY | FN_INFIX | FN_TOTAL},
    {"IS NULL",  1, 1,         {ARG_ANY},    result_boolean,     is_null,     TEST | FN_INFIX | FN_OPERATOR, OP_IS_NULL},
    {"ISNULL",   1, 1,         {ARG_ANY},    result_boolean,     is_null,     TEST | FN_OPERATOR, OP_IS_NULL},
    {"IS TRUE",  1, 1,         {ARG_ANY},    result_boolean,     has_truth,   TEST | FN_INFIX, TRUTH_TRUE},
    {"IS FALSE", 1, 1,         {ARG_ANY},    result_boolean,     has_truth,   TEST | FN_INFIX, TRUTH_FALSE},
    {0},
};
/* clang-format on */
