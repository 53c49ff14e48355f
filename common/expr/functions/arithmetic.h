/* Operands of arithmetic, and its results, checked against the call's type. */
#pragma once

#include <math.h>

#include "common/expr/coerce.h"

/* Unlike an operator of two, a function of one number reads a date or a time as a double. */
static inline const struct expr *sole_number(struct eval *eval, const struct expr *operand)
{
    return type_is_temporal(&operand->type) ? expr_convert(eval, operand, type_of(TYPE_DOUBLE))
                                            : expr_as_number(eval, operand);
}

static inline struct value integer_result(struct eval *eval, const struct expr *call, int128_t number)
{
    if (call->type.is_unsigned)
        return LIKELY(number == (uint64_t)number) ? value_of_uint((uint64_t)number)
                                                  : call_out_of_range(eval, call, "BIGINT UNSIGNED");
    return LIKELY(number == (int64_t)number) ? value_of_int((int64_t)number) : call_out_of_range(eval, call, "BIGINT");
}

static inline struct value exact_result(struct eval *eval, const struct expr *call, struct value number)
{
    if (LIKELY(number.len == 0) || decimal_integer_digits(number) <= DECIMAL_PRECISION_MAX)
        return number;
    return call_out_of_range(eval, call, "DECIMAL");
}

static inline struct value real_result(struct eval *eval, const struct expr *call, double number)
{
    return LIKELY(isfinite(number)) ? value_of_double(number) : call_out_of_range(eval, call, "DOUBLE");
}
