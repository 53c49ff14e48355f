/* Exact numbers.
 *
 * A VALUE_DECIMAL is a coefficient divided by ten to the power of `scale`. A coefficient that fits in 64 bits is in
 * `i`, with `len` 0, and needs no memory; any other is in `bytes`: a sign byte, then the magnitude, lowest byte first.
 * A value may have more digits after the point than its type shows, as a quotient does in MySQL.
 *
 * Every function here also takes VALUE_INT and VALUE_UINT, and allocates only for a wide result. */
#pragma once

#include "common/types/value.h"

typedef __int128 int128_t;

/* What a value may hold in all, and so also the greatest scale. */
#define DECIMAL_DIGITS_MAX 81
/* A coefficient of DECIMAL_DIGITS_MAX digits, with room to spare, and its sign. */
#define DECIMAL_WIDE_BYTES_MAX 40
#define POWER_OF_TEN_MAX 18

extern const int64_t powers_of_ten[POWER_OF_TEN_MAX + 1];

enum rounding { ROUND_HALF_UP, ROUND_TOWARD_ZERO, ROUND_FLOOR, ROUND_CEILING };

static inline struct value value_of_decimal(int64_t coefficient, unsigned scale)
{
    return (struct value){.kind = VALUE_DECIMAL, .scale = (uint8_t)scale, .i = coefficient};
}

/* Of a VALUE_INT or a VALUE_UINT. */
static inline int128_t value_integer(struct value value)
{
    return value.kind == VALUE_UINT ? (int128_t)value.u : (int128_t)value.i;
}

struct value decimal_of_coefficient(int128_t coefficient, unsigned scale, struct arena *arena);
/* The decimal whose coefficient is `digits`, at most DECIMAL_DIGITS_MAX of them. */
struct value decimal_of_digits(bool is_negative, struct slice digits, unsigned scale, struct arena *arena);
/* The greatest value of DECIMAL(precision, scale), or the least. */
struct value decimal_limit(unsigned precision, unsigned scale, bool is_negative, struct arena *arena);

struct value decimal_add(struct value a, struct value b, struct arena *arena);
struct value decimal_negate(struct value a, struct arena *arena);
struct value decimal_multiply(struct value a, struct value b, struct arena *arena);
/* `b` is not zero. The quotient is cut off at `scale` digits after the point. */
struct value decimal_divide(struct value a, struct value b, unsigned scale, struct arena *arena);
/* The scale at which MySQL computes a quotient: it works in groups of nine digits, and keeps the last one whole. */
unsigned decimal_quotient_scale(struct value a, struct value b, unsigned increment);
struct value decimal_remainder(struct value a, struct value b, struct arena *arena);
/* The result has exactly `scale` digits after the point; a negative scale rounds to tens, hundreds and so on. */
struct value decimal_round(struct value a, int scale, enum rounding rounding, struct arena *arena);

int decimal_compare(struct value a, struct value b);
int decimal_sign(struct value a);
/* The digits before the point; 0 for a value between -1 and 1. */
unsigned decimal_integer_digits(struct value a);

/* Stops at 2^100 on either side, which is far outside every integer type. */
int128_t decimal_to_integer(struct value a, enum rounding rounding);
double decimal_to_double(struct value a);

struct decimal_digits {
    bool is_negative;
    int point;    /* how many of the digits stand before the point; it may be below 0 or above `count` */
    size_t count; /* 0 for zero; neither the first digit nor the last is '0' */
    char digits[2 * DECIMAL_DIGITS_MAX + 4];
};

void decimal_get_digits(struct value a, struct decimal_digits *digits);
/* Appends digits in plain notation, with exactly `scale` after the point. None may be dropped by that. */
void decimal_digits_format(const struct decimal_digits *digits, unsigned scale, struct buf *out);
/* Appends the value, rounded or padded to `scale`. */
void decimal_format(struct value a, unsigned scale, struct buf *out);
