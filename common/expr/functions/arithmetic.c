/* + - * / DIV %. Binding picks the integer, decimal or double body of each. */
#include "common/expr/functions/arithmetic.h"

enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, DIVIDE_WHOLE, REMAINDER };

static struct value divided_by_zero(struct eval *eval)
{
    if ((eval->sql_mode & MODE_ERROR_FOR_DIVISION_BY_ZERO) != 0)
        eval_warn(eval, ERR_DIVISION_BY_ZERO, "Division by 0");
    return VALUE_OF_NULL;
}

static inline struct value on_integers(struct eval *eval, const struct expr *call, enum operation operation,
                                       struct value a, struct value b)
{
    int128_t x = value_integer(a);
    int128_t y = value_integer(b);
    if (operation == ADD || operation == SUBTRACT)
        return integer_result(eval, call, operation == ADD ? x + y : x - y);
    /* Only two huge unsigned factors overflow 128 bits, and they wrap to a negative number, which is refused too. */
    if (operation == MULTIPLY)
        return integer_result(eval, call, (int128_t)((unsigned __int128)x * (unsigned __int128)y));
    return y == 0 ? divided_by_zero(eval) : integer_result(eval, call, operation == REMAINDER ? x % y : x / y);
}

static inline struct value on_decimals(struct eval *eval, const struct expr *call, enum operation operation,
                                       struct value a, struct value b)
{
    struct arena *arena = eval->arena;
    int64_t word;
    bool are_words = (a.len | b.len) == 0 && a.kind != VALUE_UINT && b.kind != VALUE_UINT;
    if (operation == MULTIPLY) {
        if (LIKELY(are_words && a.scale + b.scale <= DECIMAL_SCALE_MAX && !__builtin_mul_overflow(a.i, b.i, &word)))
            return value_of_decimal(word, a.scale + b.scale);
        return exact_result(eval, call, decimal_multiply(a, b, arena));
    }
    if (operation == ADD || operation == SUBTRACT) {
        if (LIKELY(are_words && a.scale == b.scale &&
                   !(operation == ADD ? __builtin_add_overflow(a.i, b.i, &word)
                                      : __builtin_sub_overflow(a.i, b.i, &word))))
            return value_of_decimal(word, a.scale);
        return exact_result(eval, call, decimal_add(a, operation == ADD ? b : decimal_negate(b, arena), arena));
    }
    if (decimal_sign(b) == 0)
        return divided_by_zero(eval);
    if (operation == REMAINDER)
        return decimal_remainder(a, b, arena);
    if (operation == DIVIDE_WHOLE)
        return integer_result(eval, call, decimal_to_integer(decimal_divide(a, b, 0, arena), ROUND_TOWARD_ZERO));
    return exact_result(eval, call,
                        decimal_divide(a, b, decimal_quotient_scale(a, b, eval->div_precision_increment), arena));
}

static inline struct value on_doubles(struct eval *eval, const struct expr *call, enum operation operation,
                                      struct value a, struct value b)
{
    if (operation <= MULTIPLY)
        return real_result(eval, call, operation == ADD ? a.d + b.d : operation == SUBTRACT ? a.d - b.d : a.d * b.d);
    return b.d == 0 ? divided_by_zero(eval)
                    : real_result(eval, call, operation == REMAINDER ? fmod(a.d, b.d) : a.d / b.d);
}

#define BODY(name, on_class, operation) \
    static struct value name(struct eval *eval, const struct expr *call, const struct value *row) \
    { \
        struct value a = expr_value(eval, call->arguments[0], row); \
        struct value b = expr_value(eval, call->arguments[1], row); \
        return value_is_null(a) || value_is_null(b) ? VALUE_OF_NULL : on_class(eval, call, operation, a, b); \
    }

BODY(add_integers, on_integers, ADD)
BODY(add_decimals, on_decimals, ADD)
BODY(add_doubles, on_doubles, ADD)
BODY(subtract_integers, on_integers, SUBTRACT)
BODY(subtract_decimals, on_decimals, SUBTRACT)
BODY(subtract_doubles, on_doubles, SUBTRACT)
BODY(multiply_integers, on_integers, MULTIPLY)
BODY(multiply_decimals, on_decimals, MULTIPLY)
BODY(multiply_doubles, on_doubles, MULTIPLY)
BODY(divide_decimals, on_decimals, DIVIDE)
BODY(divide_doubles, on_doubles, DIVIDE)
BODY(divide_whole_integers, on_integers, DIVIDE_WHOLE)
BODY(divide_whole_decimals, on_decimals, DIVIDE_WHOLE)
BODY(remainder_integers, on_integers, REMAINDER)
BODY(remainder_decimals, on_decimals, REMAINDER)
BODY(remainder_doubles, on_doubles, REMAINDER)

static expr_evaluator *const bodies[][CLASS_REAL + 1] = {
    [ADD] = {[CLASS_INTEGER] = add_integers, add_decimals, add_doubles},
    [SUBTRACT] = {[CLASS_INTEGER] = subtract_integers, subtract_decimals, subtract_doubles},
    [MULTIPLY] = {[CLASS_INTEGER] = multiply_integers, multiply_decimals, multiply_doubles},
    [DIVIDE] = {[CLASS_DECIMAL] = divide_decimals, divide_doubles},
    [DIVIDE_WHOLE] = {[CLASS_INTEGER] = divide_whole_integers, divide_whole_decimals},
    [REMAINDER] = {[CLASS_INTEGER] = remainder_integers, remainder_decimals, remainder_doubles},
};

static struct type decimal_type_of(const struct eval *eval, enum operation operation, const struct expr *a,
                                   const struct expr *b)
{
    unsigned a_whole = expr_precision(a) - a->type.scale;
    unsigned b_whole = expr_precision(b) - b->type.scale;
    if (operation == MULTIPLY)
        return decimal_result(a_whole + b_whole, a->type.scale + b->type.scale);
    if (operation == DIVIDE)
        return decimal_result(a_whole + b->type.scale, a->type.scale + eval->div_precision_increment);
    return decimal_result(MAX(a_whole, b_whole) + (operation != REMAINDER), MAX(a->type.scale, b->type.scale));
}

/* Doubles of fixed scale give one too. */
static struct type real_type_of(const struct eval *eval, enum operation operation, const struct expr *a,
                                const struct expr *b)
{
    struct type type = type_of(TYPE_DOUBLE);
    unsigned scale = MAX(a->type.scale, b->type.scale) + (operation == DIVIDE ? eval->div_precision_increment : 0);
    type.scale = (uint8_t)MIN(scale, SCALE_FLOATING);
    return type;
}

static const struct expr *convert_number(struct eval *eval, const struct expr *number, enum type_class class)
{
    if (class != CLASS_REAL)
        return type_class(&number->type) != CLASS_REAL
                   ? number
                   : expr_convert(eval, number, type_decimal(DECIMAL_PRECISION_MAX, DECIMAL_SCALE_MAX));
    struct type real = type_of(TYPE_DOUBLE);
    real.scale = number->type.scale;
    return expr_convert(eval, number, real);
}

static int resolve_binary(struct eval *eval, struct expr *call, struct error *err)
{
    enum operation operation = (enum operation)call->builtin->variant;
    const struct expr *a = expr_as_number(eval, call->arguments[0]);
    const struct expr *b = expr_as_number(eval, call->arguments[1]);
    enum type_class class = MAX(numeric_class(&a->type), numeric_class(&b->type));
    if ((operation == DIVIDE && class == CLASS_INTEGER) || (operation == DIVIDE_WHOLE && class == CLASS_REAL))
        class = CLASS_DECIMAL;

    if (class == CLASS_INTEGER || operation == DIVIDE_WHOLE) {
        bool is_unsigned = a->type.is_unsigned || (b->type.is_unsigned && operation != REMAINDER);
        if (operation == SUBTRACT && (eval->sql_mode & MODE_NO_UNSIGNED_SUBTRACTION) != 0)
            is_unsigned = false;
        call->type = type_integer(TYPE_BIGINT, is_unsigned);
        if (class == CLASS_INTEGER)
            call->type.length = MIN(call->type.length, decimal_type_of(eval, operation, a, b).length + !is_unsigned);
    } else {
        call->type = (class == CLASS_DECIMAL ? decimal_type_of : real_type_of)(eval, operation, a, b);
    }
    if (operation == ADD || operation == SUBTRACT) {
        a = expr_scaled_like(eval, a, b);
        b = expr_scaled_like(eval, b, a);
    }
    call_arguments(call)[0] = convert_number(eval, a, class);
    call_arguments(call)[1] = convert_number(eval, b, class);
    call->evaluate = bodies[operation][class];
    return 0;
}

static struct value negate(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value value = expr_value(eval, call->arguments[0], row);
    if (value_is_null(value))
        return value;
    if (value.kind == VALUE_DOUBLE)
        return value_of_double(-value.d);
    return call->type.id == TYPE_DECIMAL ? decimal_negate(value, eval->arena)
                                         : integer_result(eval, call, -value_integer(value));
}

static int resolve_minus(struct eval *eval, struct expr *call, struct error *err)
{
    if (call->argument_count == 2)
        return resolve_binary(eval, call, err);
    const struct expr *operand = call_arguments(call)[0] = sole_number(eval, call->arguments[0]);
    enum type_class class = numeric_class(&operand->type);
    call->evaluate = negate;
    call->type = class == CLASS_INTEGER ? type_of(TYPE_BIGINT) : real_type_of(eval, SUBTRACT, operand, operand);
    /* A constant that is negative, or too large, makes a decimal. */
    bool is_wide = class == CLASS_INTEGER && operand->kind == EXPR_CONSTANT && !value_is_null(operand->value) &&
                   (operand->value.kind == VALUE_UINT ? operand->value.u > (uint64_t)INT64_MIN : operand->value.i < 0);
    if (class == CLASS_DECIMAL || is_wide)
        call->type = type_decimal(expr_precision(operand), operand->type.scale);
    return 0;
}

/* clang-format off */
const struct builtin arithmetic_builtins[] = {
    {"+",   2, 2, {ARG_ANY}, resolve_binary, NULL, FN_LAZY | FN_INFIX | FN_TOTAL, ADD},
    {"-",   1, 2, {ARG_ANY}, resolve_minus,  NULL, FN_LAZY | FN_INFIX | FN_TOTAL, SUBTRACT},
    {"*",   2, 2, {ARG_ANY}, resolve_binary, NULL, FN_LAZY | FN_INFIX | FN_TOTAL, MULTIPLY},
    {"/",   2, 2, {ARG_ANY}, resolve_binary, NULL, FN_LAZY | FN_INFIX,            DIVIDE},
    {"DIV", 2, 2, {ARG_ANY}, resolve_binary, NULL, FN_LAZY | FN_INFIX,            DIVIDE_WHOLE},
    {"%",   2, 2, {ARG_ANY}, resolve_binary, NULL, FN_LAZY | FN_INFIX,            REMAINDER},
    {"MOD", 2, 2, {ARG_ANY}, resolve_binary, NULL, FN_LAZY | FN_INFIX,            REMAINDER},
    {0},
};
/* clang-format on */
