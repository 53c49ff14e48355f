/* Functions that choose among their arguments, and evaluate no more of them than they need. */
#include "common/expr/functions/compare.h"

#define STEPS_PER_EVALUATION 64

/* The results are the arguments from `first` on at every `step`, and the last one in any case. */
static int merge_results(struct eval *eval, struct expr *call, size_t first, size_t step, struct error *err)
{
    size_t last = call->argument_count - 1;
    VEC(const struct expr *) results = {0};
    for (size_t i = first; i <= last; i++) {
        if ((i - first) % step == 0 || i == last)
            VEC_PUSH(eval->arena, &results, call->arguments[i]);
    }
    if (call_merge_results(eval, call, results.items, results.len, err) < 0)
        return -1;
    for (size_t i = first; i <= last; i++) {
        /* A decimal keeps the digits that its type does not show. */
        bool stays = call->type.id == TYPE_DECIMAL && argument_type(call, i)->id == TYPE_DECIMAL;
        if (((i - first) % step == 0 || i == last) && !stays)
            call_arguments(call)[i] = expr_convert(eval, call->arguments[i], call->type);
    }
    return 0;
}

/* IF is a CASE with one WHEN. */
static struct value searched_case(struct eval *eval, const struct expr *call, const struct value *row)
{
    size_t i = 0;
    for (; i + 1 < call->argument_count; i += 2) {
        if (expr_truth(eval, call->arguments[i], row) == TRUTH_TRUE)
            return expr_value(eval, call->arguments[i + 1], row);
    }
    return i < call->argument_count ? expr_value(eval, call->arguments[i], row) : VALUE_OF_NULL;
}

static int resolve_searched_case(struct eval *eval, struct expr *call, struct error *err)
{
    if (merge_results(eval, call, 1, 2, err) < 0)
        return -1;
    call->type.is_nullable |= call->argument_count % 2 == 0;
    return 0;
}

static struct value simple_case(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value subject = expr_value(eval, call->arguments[0], row);
    size_t i = 1;
    for (; i + 1 < call->argument_count; i += 2) {
        if (pairwise_equal(eval, call, subject, i, row) == TRUTH_TRUE)
            return expr_value(eval, call->arguments[i + 1], row);
    }
    return i < call->argument_count ? expr_value(eval, call->arguments[i], row) : VALUE_OF_NULL;
}

static int resolve_simple_case(struct eval *eval, struct expr *call, struct error *err)
{
    if (prepare_pairwise(eval, call, 2, call->argument_count - 1, err) < 0 || merge_results(eval, call, 2, 2, err) < 0)
        return -1;
    call->type.is_nullable |= call->argument_count % 2 == 1;
    return 0;
}

static struct value coalesce(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value value = VALUE_OF_NULL;
    for (size_t i = 0; i < call->argument_count && value_is_null(value); i++)
        value = expr_value(eval, call->arguments[i], row);
    return value;
}

static int resolve_coalesce(struct eval *eval, struct expr *call, struct error *err)
{
    if (merge_results(eval, call, 0, 1, err) < 0)
        return -1;
    for (size_t i = 0; i < call->argument_count; i++)
        call->type.is_nullable &= argument_type(call, i)->is_nullable;
    return 0;
}

static struct value null_if(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value value = expr_value(eval, call->arguments[0], row);
    if (pairwise_equal(eval, call, value, 1, row) == TRUTH_TRUE)
        return VALUE_OF_NULL;
    const struct type *from = argument_type(call, 0);
    return type_class(from) == CLASS_MEMBER ? convert_value(eval, value, from, &call->type) : value;
}

static struct value first_argument(struct eval *eval, const struct expr *call, const struct value *row)
{
    return expr_value(eval, call->arguments[0], row);
}

static int resolve_as_first(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = *argument_type(call, 0);
    call->coercibility = call->arguments[0]->coercibility;
    return 0;
}

static int resolve_null_if(struct eval *eval, struct expr *call, struct error *err)
{
    resolve_as_first(eval, call, err);
    if (type_class(&call->type) == CLASS_MEMBER)
        call->type = type_varchar(type_display_length(&call->type), call->type.collation);
    call->type.is_nullable = true;
    call->type.is_bit_literal = call->type.is_boolean = false;
    return adapt_to_year(eval, call, 0, err) < 0 ? -1 : prepare_pairwise(eval, call, 1, 2, err);
}

static struct value named_constant(struct eval *eval, const struct expr *call, const struct value *row)
{
    return call->arguments[1]->value;
}

static int resolve_named_constant(struct eval *eval, struct expr *call, struct error *err)
{
    if (call->arguments[0]->kind != EXPR_CONSTANT || call->arguments[1]->kind != EXPR_CONSTANT)
        return error_set(err, ERR_WRONG_ARGUMENTS, "Incorrect arguments to NAME_CONST");
    call->type = *argument_type(call, 1);
    call->coercibility = call->arguments[1]->coercibility;
    return 0;
}

static struct value benchmark(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value given = expr_value(eval, call->arguments[0], row);
    if (value_is_null(given))
        return given;
    int128_t count = convert_to_integer(eval, given, argument_type(call, 0));
    if (count < 0)
        return eval_warn(eval, ERR_WRONG_VALUE_FOR_TYPE, "Incorrect count value: '%lld' for function benchmark",
                         (long long)count);
    struct arena *callers_arena = eval->arena, scratch = {0};
    size_t spent_bytes = eval->spent_bytes;
    for (; count > 0 && !eval_should_stop(eval, STEPS_PER_EVALUATION); count--) {
        eval->arena = &scratch;
        expr_value(eval, call->arguments[1], row);
        eval->spent_bytes = spent_bytes;
        arena_reset(&scratch);
    }
    eval->arena = callers_arena;
    arena_fini(&scratch);
    return value_of_int(0);
}

#define CHOICE (FN_LAZY | FN_TAKES_NULL)

/* clang-format off */
const struct builtin control_builtins[] = {
    {"IF",        3, 3,         {ARG_ANY}, resolve_searched_case, searched_case,  CHOICE},
    {"CASE",      2, ARGS_MANY, {ARG_ANY}, resolve_searched_case, searched_case,  CHOICE},
    {"CASE OF",   3, ARGS_MANY, {ARG_ANY}, resolve_simple_case,   simple_case,    CHOICE},
    {"COALESCE",  1, ARGS_MANY, {ARG_ANY}, resolve_coalesce,      coalesce,       CHOICE},
    {"IFNULL",    2, 2,         {ARG_ANY}, resolve_coalesce,      coalesce,       CHOICE},
    {"NULLIF",    2, 2,         {ARG_ANY}, resolve_null_if,       null_if,        CHOICE},
    {"ANY_VALUE", 1, 1,         {ARG_ANY}, resolve_as_first,      first_argument, CHOICE},
    {"NAME_CONST", 2, 2,        {ARG_ANY}, resolve_named_constant, named_constant, CHOICE},
    {"BENCHMARK", 2, 2,         {ARG_ANY}, result_small_int,      benchmark,      CHOICE | FN_VOLATILE},
    {0},
};
/* clang-format on */
