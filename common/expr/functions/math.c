/* Numeric functions. */
#include <glib.h>

#include "common/expr/functions/arithmetic.h"

/* The modulus of MySQL's generator, whose sequence for a seed programs rely on. */
#define SEEDED_MODULUS 0x3fffffffu

static int resolve_abs(struct eval *eval, struct expr *call, struct error *err)
{
    const struct type *type = &(call_arguments(call)[0] = sole_number(eval, call->arguments[0]))->type;
    if (numeric_class(type) == CLASS_INTEGER) {
        call->type = type_integer(TYPE_BIGINT, type_has_unsigned_values(type));
    } else {
        call->type = type->id == TYPE_DECIMAL ? type_decimal(type->length, 0) : type_of(TYPE_DOUBLE);
        call->type.scale = type->id == TYPE_NULL ? SCALE_FLOATING : type->scale;
    }
    return 0;
}

static struct value absolute(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct value number = arguments[0];
    if (number.kind == VALUE_DOUBLE)
        return value_of_double(fabs(number.d));
    if (decimal_sign(number) >= 0)
        return number;
    return number.kind == VALUE_INT ? integer_result(eval, call, -value_integer(number))
                                    : decimal_negate(number, eval->arena);
}

static struct value sign(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int((arguments[0].d > 0) - (arguments[0].d < 0));
}

static int resolve_whole(struct eval *eval, struct expr *call, struct error *err)
{
    resolve_abs(eval, call, err);
    if (call->type.id == TYPE_DECIMAL) {
        unsigned digits = call->type.length - call->type.scale + (call->type.scale > 0);
        call->type = digits <= POWER_OF_TEN_MAX ? type_of(TYPE_BIGINT) : decimal_result(digits, 0);
    } else if (call->type.id == TYPE_DOUBLE) {
        call->type.scale = SCALE_FLOATING;
    }
    return 0;
}

static struct value round_to(struct eval *eval, const struct expr *call, struct value number, int64_t scale,
                             enum rounding rounding)
{
    scale = CLAMP(scale, -DECIMAL_DIGITS_MAX - 1, call->type.scale);
    struct value rounded = decimal_round(number, (int)scale, rounding, eval->arena);
    return call->type.id == TYPE_DECIMAL ? exact_result(eval, call, rounded)
                                         : integer_result(eval, call, decimal_to_integer(rounded, rounding));
}

static struct value whole(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    enum rounding rounding = (enum rounding)call->builtin->variant;
    if (arguments[0].kind == VALUE_DOUBLE)
        return value_of_double(rounding == ROUND_FLOOR ? floor(arguments[0].d) : ceil(arguments[0].d));
    return round_to(eval, call, arguments[0], 0, rounding);
}

static int resolve_round(struct eval *eval, struct expr *call, struct error *err)
{
    resolve_abs(eval, call, err);
    int64_t scale = 0;
    if (call->type.id == TYPE_DOUBLE)
        call->type.scale = SCALE_FLOATING;
    if (call->type.id != TYPE_DECIMAL)
        return 0;
    if (call->argument_count == 2 && !constant_integer(eval, call->arguments[1], &scale))
        scale = call->type.scale;
    scale = CLAMP(scale, 0, call->type.scale);
    bool may_carry = call->builtin->variant == ROUND_HALF_UP;
    call->type = decimal_result(call->type.length - call->type.scale + may_carry, (unsigned)scale);
    return 0;
}

static struct value round_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    enum rounding rounding = (enum rounding)call->builtin->variant;
    int64_t scale = call->argument_count == 2 ? arguments[1].i : 0;
    if (arguments[0].kind == VALUE_DOUBLE)
        return real_result(eval, call, double_round(arguments[0].d, scale, rounding == ROUND_TOWARD_ZERO));
    return round_to(eval, call, arguments[0], scale, rounding);
}

static double cotangent(double angle)
{
    return 1 / tan(angle);
}

static double to_degrees(double angle)
{
    return angle * (180 / M_PI) + 0.0; /* never -0 */
}

static double to_radians(double angle)
{
    return angle * (M_PI / 180);
}

enum { SQRT, EXP, SIN, COS, TAN, COT, ASIN, ACOS, ATAN, DEGREES, RADIANS, LN, LOG2, LOG10 };

static double (*const of_one[])(double) = {
    sqrt, exp, sin, cos, tan, cotangent, asin, acos, atan, to_degrees, to_radians, log, log2, log10,
};

/* Outside its domain, a function gives NULL. */
static struct value real_function(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    double result = call->argument_count == 2 ? atan2(arguments[0].d, arguments[1].d)
                                              : of_one[call->builtin->variant](arguments[0].d);
    return isnan(result) ? VALUE_OF_NULL : real_result(eval, call, result);
}

static struct value logarithm(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    bool has_base = call->argument_count == 2;
    if (arguments[0].d <= 0 || (has_base && (arguments[1].d <= 0 || arguments[0].d == 1)))
        return eval_warn(eval, ERR_INVALID_LOGARITHM, "Invalid argument for logarithm");
    return value_of_double(has_base ? log(arguments[1].d) / log(arguments[0].d)
                                    : of_one[call->builtin->variant](arguments[0].d));
}

static struct value power(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return real_result(eval, call, pow(arguments[0].d, arguments[1].d));
}

static struct value pi(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_double(M_PI);
}

static int resolve_pi(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = (struct type){.id = TYPE_DOUBLE, .length = 8, .scale = 6};
    return 0;
}

static struct random_sequence sequence_of(const struct expr *call, uint32_t seed)
{
    return (struct random_sequence){call, (seed * 0x10001u + 55555555u) % SEEDED_MODULUS,
                                    seed * 0x10000001u % SEEDED_MODULUS};
}

static struct value sequence_next(struct random_sequence *sequence)
{
    sequence->first = (sequence->first * 3 + sequence->second) % SEEDED_MODULUS;
    sequence->second = (sequence->first + sequence->second + 33) % SEEDED_MODULUS;
    return value_of_double((double)sequence->first / SEEDED_MODULUS);
}

/* A fixed seed starts one sequence for the statement; any other seeds each call. */
static struct value random_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (call->argument_count == 0)
        return value_of_double((double)(rng_next(&eval->rng) >> 11) * 0x1p-53);
    struct random_sequence fresh = sequence_of(call, (uint32_t)arguments[0].u);
    if (!expr_is_fixed(call->arguments[0]))
        return sequence_next(&fresh);
    for (size_t i = 0; i < eval->sequence_count; i++) {
        if (eval->sequences[i].call == call)
            return sequence_next(&eval->sequences[i]);
    }
    if (eval->sequence_count == ARRAY_LEN(eval->sequences))
        return eval_fail(eval, ERR_NOT_SUPPORTED_YET,
                         "A statement may have at most %zu calls of RAND() with a constant seed", eval->sequence_count);
    eval->sequences[eval->sequence_count] = fresh;
    return sequence_next(&eval->sequences[eval->sequence_count++]);
}

/* clang-format off */
const struct builtin math_builtins[] = {
    {"ABS",      1, 1, {ARG_ANY},          resolve_abs,   absolute,      FN_TOTAL},
    {"SIGN",     1, 1, {ARG_DOUBLE},       result_small_int, sign,          FN_TOTAL},
    {"CEIL",     1, 1, {ARG_ANY},          resolve_whole, whole,         FN_TOTAL, ROUND_CEILING},
    {"CEILING",  1, 1, {ARG_ANY},          resolve_whole, whole,         FN_TOTAL, ROUND_CEILING},
    {"FLOOR",    1, 1, {ARG_ANY},          resolve_whole, whole,         FN_TOTAL, ROUND_FLOOR},
    {"ROUND",    1, 2, {ARG_ANY, ARG_INT}, resolve_round, round_body,    FN_TOTAL, ROUND_HALF_UP},
    {"TRUNCATE", 2, 2, {ARG_ANY, ARG_INT}, resolve_round, round_body,    FN_TOTAL, ROUND_TOWARD_ZERO},
    {"SQRT",     1, 1, {ARG_DOUBLE},       result_double, real_function, 0, SQRT},
    {"EXP",      1, 1, {ARG_DOUBLE},       result_double, real_function, 0, EXP},
    {"SIN",      1, 1, {ARG_DOUBLE},       result_double, real_function, 0, SIN},
    {"COS",      1, 1, {ARG_DOUBLE},       result_double, real_function, 0, COS},
    {"TAN",      1, 1, {ARG_DOUBLE},       result_double, real_function, 0, TAN},
    {"COT",      1, 1, {ARG_DOUBLE},       result_double, real_function, 0, COT},
    {"ASIN",     1, 1, {ARG_DOUBLE},       result_double, real_function, 0, ASIN},
    {"ACOS",     1, 1, {ARG_DOUBLE},       result_double, real_function, 0, ACOS},
    {"ATAN",     1, 2, {ARG_DOUBLE},       result_double, real_function, 0, ATAN},
    {"ATAN2",    1, 2, {ARG_DOUBLE},       result_double, real_function, 0, ATAN},
    {"DEGREES",  1, 1, {ARG_DOUBLE},       result_double, real_function, 0, DEGREES},
    {"RADIANS",  1, 1, {ARG_DOUBLE},       result_double, real_function, 0, RADIANS},
    {"LN",       1, 1, {ARG_DOUBLE},       result_double, logarithm,     0, LN},
    {"LOG",      1, 2, {ARG_DOUBLE},       result_double, logarithm,     0, LN},
    {"LOG2",     1, 1, {ARG_DOUBLE},       result_double, logarithm,     0, LOG2},
    {"LOG10",    1, 1, {ARG_DOUBLE},       result_double, logarithm,     0, LOG10},
    {"POW",      2, 2, {ARG_DOUBLE},       result_double, power},
    {"POWER",    2, 2, {ARG_DOUBLE},       result_double, power},
    {"PI",       0, 0, {0},                resolve_pi,    pi,            FN_NEVER_NULL},
    {"RAND",     0, 1, {ARG_BITS},         result_double, random_body,   FN_VOLATILE | FN_TAKES_NULL | FN_NEVER_NULL},
    {0},
};
/* clang-format on */
