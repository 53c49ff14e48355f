/* Each operation first tries machine integers, and falls back on GMP. */
#include "common/types/decimal.h"

#include <gmp.h>
#include <stdio.h>
#include <stdlib.h>

#define GROUP_DIGITS 9
#define INTEGER_BITS_MAX 100

const int64_t powers_of_ten[POWER_OF_TEN_MAX + 1] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
};

static bool is_narrow(struct value a)
{
    return a.len == 0;
}

/* Sets `number` to the coefficient that `a` has at `scale`, which is at least its own. */
static void wide_init(mpz_t number, struct value a, unsigned scale)
{
    if (!is_narrow(a)) {
        mpz_init(number);
        mpz_import(number, a.len - 1, -1, 1, 0, 0, a.bytes + 1);
        if (a.bytes[0] != 0)
            mpz_neg(number, number);
    } else if (a.kind == VALUE_UINT) {
        mpz_init_set_ui(number, a.u);
    } else {
        mpz_init_set_si(number, a.i);
    }
    for (unsigned missing = scale - a.scale, step; missing > 0; missing -= step) {
        step = MIN(missing, POWER_OF_TEN_MAX);
        mpz_mul_si(number, number, powers_of_ten[step]);
    }
}

static void wide_drop_digits(mpz_t number, unsigned count, enum rounding rounding)
{
    mpz_t unit;
    mpz_init(unit);
    mpz_ui_pow_ui(unit, 10, count);
    if (rounding == ROUND_HALF_UP) {
        mpz_mul_2exp(number, number, 1);
        (mpz_sgn(number) < 0 ? mpz_sub : mpz_add)(number, number, unit);
        mpz_mul_2exp(unit, unit, 1);
    }
    (rounding == ROUND_FLOOR ? mpz_fdiv_q : rounding == ROUND_CEILING ? mpz_cdiv_q : mpz_tdiv_q)(number, number, unit);
    mpz_clear(unit);
}

/* Frees `number`. Digits after the point that exceed DECIMAL_DIGITS_MAX are cut off. */
static struct value wide_finish(mpz_t number, unsigned scale, struct arena *arena)
{
    size_t digits = MAX(mpz_sizeinbase(number, 10) - 1, scale);
    if (digits > DECIMAL_DIGITS_MAX) {
        unsigned excess = (unsigned)MIN(digits - DECIMAL_DIGITS_MAX, scale);
        wide_drop_digits(number, excess, ROUND_TOWARD_ZERO);
        scale -= excess;
    }
    struct value result = value_of_decimal(mpz_get_si(number), scale);
    if (!mpz_fits_slong_p(number)) {
        result.len = (uint32_t)(1 + (mpz_sizeinbase(number, 2) + 7) / 8);
        uint8_t *bytes = arena_alloc(arena, result.len);
        bytes[0] = mpz_sgn(number) < 0;
        mpz_export(bytes + 1, NULL, -1, 1, 0, 0, number);
        result.bytes = bytes;
    }
    mpz_clear(number);
    return result;
}

struct value decimal_of_coefficient(int128_t coefficient, unsigned scale, struct arena *arena)
{
    if (LIKELY(coefficient == (int64_t)coefficient))
        return value_of_decimal((int64_t)coefficient, scale);
    unsigned __int128 magnitude = coefficient < 0 ? -(unsigned __int128)coefficient : (unsigned __int128)coefficient;
    uint8_t *bytes = arena_alloc(arena, 1 + sizeof(magnitude));
    uint32_t len = 0;
    bytes[len++] = coefficient < 0;
    for (; magnitude != 0; magnitude >>= 8)
        bytes[len++] = (uint8_t)magnitude;
    return (struct value){.kind = VALUE_DECIMAL, .scale = (uint8_t)scale, .len = len, .bytes = bytes};
}

struct value decimal_of_digits(bool is_negative, struct slice digits, unsigned scale, struct arena *arena)
{
    if (digits.len <= (size_t)2 * POWER_OF_TEN_MAX) {
        int128_t coefficient = 0;
        for (size_t i = 0; i < digits.len; i++)
            coefficient = coefficient * 10 + (digits.data[i] - '0');
        return decimal_of_coefficient(is_negative ? -coefficient : coefficient, scale, arena);
    }
    mpz_t number;
    mpz_init_set_str(number, arena_string(arena, digits), 10);
    if (is_negative)
        mpz_neg(number, number);
    return wide_finish(number, scale, arena);
}

struct value decimal_limit(unsigned precision, unsigned scale, bool is_negative, struct arena *arena)
{
    uint8_t nines[DECIMAL_DIGITS_MAX];
    memset(nines, '9', sizeof(nines));
    return decimal_of_digits(is_negative, slice_of(nines, MIN(precision, sizeof(nines))), scale, arena);
}

/* The coefficient at `scale`, if that is sure to fit in 125 bits. */
static inline bool narrow_at_scale(struct value a, unsigned scale, int128_t *coefficient)
{
    if (!is_narrow(a) || scale - a.scale > POWER_OF_TEN_MAX)
        return false;
    *coefficient = value_integer(a) * powers_of_ten[scale - a.scale];
    return true;
}

/* `operation` on the coefficients at the scales given. */
static struct value wide_apply(void (*operation)(mpz_ptr, mpz_srcptr, mpz_srcptr), struct value a, unsigned a_scale,
                               struct value b, unsigned b_scale, unsigned result_scale, struct arena *arena)
{
    mpz_t left, right;
    wide_init(left, a, a_scale);
    wide_init(right, b, b_scale);
    operation(left, left, right);
    mpz_clear(right);
    return wide_finish(left, result_scale, arena);
}

struct value decimal_add(struct value a, struct value b, struct arena *arena)
{
    unsigned scale = MAX(a.scale, b.scale);
    int128_t left, right;
    if (LIKELY(narrow_at_scale(a, scale, &left) && narrow_at_scale(b, scale, &right)))
        return decimal_of_coefficient(left + right, scale, arena);
    return wide_apply(mpz_add, a, scale, b, scale, scale, arena);
}

struct value decimal_negate(struct value a, struct arena *arena)
{
    if (LIKELY(is_narrow(a)))
        return decimal_of_coefficient(-value_integer(a), a.scale, arena);
    return decimal_multiply(a, value_of_int(-1), arena);
}

struct value decimal_multiply(struct value a, struct value b, struct arena *arena)
{
    unsigned scale = a.scale + b.scale;
    if (LIKELY(is_narrow(a) && is_narrow(b) && scale <= DECIMAL_DIGITS_MAX &&
               (a.kind != VALUE_UINT || b.kind != VALUE_UINT)))
        return decimal_of_coefficient(value_integer(a) * value_integer(b), scale, arena);
    return wide_apply(mpz_mul, a, a.scale, b, b.scale, scale, arena);
}

struct value decimal_divide(struct value a, struct value b, unsigned scale, struct arena *arena)
{
    unsigned dividend_scale = MAX(scale + b.scale, a.scale);
    unsigned divisor_scale = dividend_scale - scale;
    int128_t dividend, divisor;
    if (narrow_at_scale(a, dividend_scale, &dividend) && narrow_at_scale(b, divisor_scale, &divisor))
        return decimal_of_coefficient(dividend / divisor, scale, arena);
    return wide_apply(mpz_tdiv_q, a, dividend_scale, b, divisor_scale, scale, arena);
}

static unsigned whole_groups(unsigned digits)
{
    return (digits + GROUP_DIGITS - 1) / GROUP_DIGITS * GROUP_DIGITS;
}

unsigned decimal_quotient_scale(struct value a, struct value b, unsigned increment)
{
    unsigned scale = MAX(whole_groups(a.scale) + whole_groups(b.scale), whole_groups(a.scale + b.scale + increment));
    return MIN(scale, DECIMAL_DIGITS_MAX);
}

struct value decimal_remainder(struct value a, struct value b, struct arena *arena)
{
    unsigned scale = MAX(a.scale, b.scale);
    int128_t left, right;
    if (narrow_at_scale(a, scale, &left) && narrow_at_scale(b, scale, &right))
        return decimal_of_coefficient(left % right, scale, arena);
    return wide_apply(mpz_tdiv_r, a, scale, b, scale, scale, arena);
}

static int128_t narrow_drop_digits(int128_t coefficient, unsigned count, enum rounding rounding)
{
    int64_t unit = powers_of_ten[count];
    int128_t kept = coefficient / unit;
    int64_t dropped = (int64_t)(coefficient - kept * unit);
    if (dropped > 0)
        return kept + (rounding == ROUND_CEILING || (rounding == ROUND_HALF_UP && 2 * dropped >= unit));
    return kept - (dropped < 0 && (rounding == ROUND_FLOOR || (rounding == ROUND_HALF_UP && -2 * dropped >= unit)));
}

struct value decimal_round(struct value a, int scale, enum rounding rounding, struct arena *arena)
{
    int128_t coefficient;
    if (scale >= a.scale && narrow_at_scale(a, (unsigned)scale, &coefficient))
        return decimal_of_coefficient(coefficient, (unsigned)scale, arena);
    if (scale >= 0 && scale < a.scale && a.scale - scale <= POWER_OF_TEN_MAX && is_narrow(a)) {
        coefficient = narrow_drop_digits(value_integer(a), (unsigned)(a.scale - scale), rounding);
        return decimal_of_coefficient(coefficient, (unsigned)scale, arena);
    }
    mpz_t number;
    wide_init(number, a, (unsigned)MAX(scale, a.scale));
    if (scale < a.scale)
        wide_drop_digits(number, (unsigned)(a.scale - scale), rounding);
    for (; scale < 0; scale++)
        mpz_mul_ui(number, number, 10);
    return wide_finish(number, (unsigned)scale, arena);
}

int decimal_compare(struct value a, struct value b)
{
    unsigned scale = MAX(a.scale, b.scale);
    int128_t x, y;
    if (LIKELY(narrow_at_scale(a, scale, &x) && narrow_at_scale(b, scale, &y)))
        return (x > y) - (x < y);
    mpz_t left, right;
    wide_init(left, a, scale);
    wide_init(right, b, scale);
    int order = mpz_cmp(left, right);
    mpz_clears(left, right, NULL);
    return order;
}

int decimal_sign(struct value a)
{
    if (!is_narrow(a))
        return a.bytes[0] != 0 ? -1 : 1;
    return (value_integer(a) > 0) - (value_integer(a) < 0);
}

unsigned decimal_integer_digits(struct value a)
{
    struct decimal_digits digits;
    decimal_get_digits(a, &digits);
    return (unsigned)MAX(digits.point, 0);
}

int128_t decimal_to_integer(struct value a, enum rounding rounding)
{
    if (is_narrow(a) && a.scale <= POWER_OF_TEN_MAX)
        return narrow_drop_digits(value_integer(a), a.scale, rounding);
    mpz_t number;
    wide_init(number, a, a.scale);
    wide_drop_digits(number, a.scale, rounding);
    int128_t magnitude = (int128_t)1 << INTEGER_BITS_MAX;
    if (mpz_sizeinbase(number, 2) <= INTEGER_BITS_MAX)
        magnitude = (int128_t)mpz_getlimbn(number, 1) << 64 | mpz_getlimbn(number, 0);
    int sign = mpz_sgn(number);
    mpz_clear(number);
    return sign * magnitude;
}

double decimal_to_double(struct value a)
{
    /* Both operands are exact, so the one division rounds correctly. */
    const int64_t exact_max = INT64_C(1) << 53;
    if (is_narrow(a) && a.scale <= POWER_OF_TEN_MAX && value_integer(a) <= exact_max && a.i >= -exact_max)
        return (double)a.i / (double)powers_of_ten[a.scale];
    struct decimal_digits digits;
    decimal_get_digits(a, &digits);
    char text[sizeof(digits.digits) + 16];
    snprintf(text, sizeof(text), "%s0.%.*se%d", digits.is_negative ? "-" : "", (int)digits.count, digits.digits,
             digits.point);
    return strtod(text, NULL);
}

void decimal_get_digits(struct value a, struct decimal_digits *digits)
{
    digits->is_negative = decimal_sign(a) < 0;
    size_t count = 0;
    if (is_narrow(a)) {
        char reversed[20];
        for (uint64_t rest = digits->is_negative ? -a.u : a.u; rest != 0; rest /= 10)
            reversed[sizeof(reversed) - ++count] = (char)('0' + rest % 10);
        memcpy(digits->digits, reversed + sizeof(reversed) - count, count);
    } else {
        mpz_t number;
        wide_init(number, a, a.scale);
        mpz_abs(number, number);
        count = strlen(mpz_get_str(digits->digits, 10, number));
        mpz_clear(number);
    }
    digits->point = count == 0 ? 0 : (int)count - a.scale;
    while (count > 0 && digits->digits[count - 1] == '0')
        count--;
    digits->count = count;
}

void decimal_digits_format(const struct decimal_digits *digits, unsigned scale, struct buf *out)
{
    if (digits->is_negative)
        buf_put_byte(out, '-');
    for (int at = MIN(0, digits->point - 1); at < digits->point + (int)scale; at++) {
        if (at == digits->point)
            buf_put_byte(out, '.');
        buf_put_byte(out, at >= 0 && at < (int)digits->count ? (uint8_t)digits->digits[at] : '0');
    }
}

void decimal_format(struct value a, unsigned scale, struct buf *out)
{
    struct arena scratch = {0};
    struct decimal_digits digits;
    decimal_get_digits(a.scale > scale ? decimal_round(a, (int)scale, ROUND_HALF_UP, &scratch) : a, &digits);
    decimal_digits_format(&digits, scale, out);
    arena_fini(&scratch);
}
