/* Numbers from text and to text, by MySQL's rules: read the longest prefix that is a number. */
#pragma once

#include "common/types/decimal.h"

enum parse_status {
    PARSE_OK,       /* perhaps with spaces around */
    PARSE_TRAILING, /* other text follows the value */
    PARSE_BLANK,    /* there are only spaces */
    PARSE_INVALID,  /* it does not start with a value */
    PARSE_OVERFLOW, /* the result is the nearest that fits */
};

/* Each gives zero where there is no number. */

/* Only a sign and digits. It stops at the ends of BIGINT and BIGINT UNSIGNED taken together. */
enum parse_status parse_integer(struct slice text, int128_t *number);
enum parse_status parse_decimal(struct slice text, struct arena *arena, struct value *number);
enum parse_status parse_double(struct slice text, double *number);

/* The fewest digits that read back as `number`. */
void double_get_digits(double number, struct decimal_digits *digits);
/* False if it has too many digits before the point; the result is then the nearest decimal. */
bool double_to_decimal(double number, struct arena *arena, struct value *decimal);
/* A FLOAT shows six digits at most. `scale` may be SCALE_FLOATING. */
void double_format(double number, bool is_float, unsigned scale, struct buf *out);
/* The same without a scale, in `width` characters if an exponent allows that, or if `may_round`, fewer digits. */
void double_format_within(double number, bool is_float, size_t width, bool may_round, struct buf *out);
/* Rounds half to even, or cuts off, at `scale` digits after the point. */
double double_round(double number, int64_t scale, bool truncates);
