#include "common/types/number.h"

#include <float.h>
#include <glib.h>
#include <math.h>
#include <stdio.h>

/* Any exponent this large overflows or vanishes, whatever the digits are. */
#define EXPONENT_MAX INT64_C(10000000000)
/* Beyond so many zeros, MySQL writes an exponent. */
#define PLAIN_DIGITS_MAX 15

struct numeral {
    bool is_negative;
    struct slice whole; /* the digits before the point */
    struct slice fraction;
    int64_t exponent;
    struct slice text; /* all of it */
};

static bool take_byte(struct slice *text, char byte)
{
    bool is_there = text->len > 0 && text->data[0] == (uint8_t)byte;
    *text = slice_after(*text, is_there);
    return is_there;
}

/* Returns whether it is a minus. */
static bool take_sign(struct slice *text)
{
    return !take_byte(text, '+') && take_byte(text, '-');
}

static int64_t take_exponent(struct slice *text)
{
    struct slice rest = *text;
    if (!take_byte(&rest, 'e') && !take_byte(&rest, 'E'))
        return 0;
    bool is_negative = take_sign(&rest);
    struct slice digits = text_take_while(&rest, G_ASCII_DIGIT);
    int64_t exponent = 0;
    for (size_t i = 0; i < digits.len && exponent < EXPONENT_MAX; i++)
        exponent = exponent * 10 + (digits.data[i] - '0');
    if (digits.len > 0)
        *text = rest;
    return is_negative ? -exponent : exponent;
}

static enum parse_status scan_numeral(struct slice text, bool takes_fraction, struct numeral *numeral)
{
    text_take_while(&text, G_ASCII_SPACE);
    *numeral = (struct numeral){.text = text};
    if (text.len == 0)
        return PARSE_BLANK;
    numeral->is_negative = take_sign(&text);
    numeral->whole = text_take_while(&text, G_ASCII_DIGIT);
    if (takes_fraction && take_byte(&text, '.'))
        numeral->fraction = text_take_while(&text, G_ASCII_DIGIT);
    if (numeral->whole.len + numeral->fraction.len == 0) {
        *numeral = (struct numeral){0};
        return PARSE_INVALID;
    }
    if (takes_fraction)
        numeral->exponent = take_exponent(&text);
    numeral->text.len -= text.len;
    text_take_while(&text, G_ASCII_SPACE);
    return text.len == 0 ? PARSE_OK : PARSE_TRAILING;
}

enum parse_status parse_integer(struct slice text, int128_t *number)
{
    struct numeral numeral;
    enum parse_status status = scan_numeral(text, false, &numeral);
    int128_t limit = numeral.is_negative ? -(int128_t)INT64_MIN : (int128_t)UINT64_MAX;
    int128_t magnitude = 0;
    for (size_t i = 0; i < numeral.whole.len && magnitude <= limit; i++)
        magnitude = magnitude * 10 + (numeral.whole.data[i] - '0');
    *number = (numeral.is_negative ? -1 : 1) * MIN(magnitude, limit);
    return magnitude > limit ? PARSE_OVERFLOW : status;
}

/* Counts from the first digit of `whole`, and goes on into `fraction`; there are zeros on both sides. */
static uint8_t numeral_digit(const struct numeral *numeral, int64_t position)
{
    if (position < 0 || (size_t)position >= numeral->whole.len + numeral->fraction.len)
        return '0';
    size_t at = (size_t)position;
    return at < numeral->whole.len ? numeral->whole.data[at] : numeral->fraction.data[at - numeral->whole.len];
}

static bool numeral_to_decimal(const struct numeral *numeral, struct arena *arena, struct value *number)
{
    int64_t count = (int64_t)(numeral->whole.len + numeral->fraction.len);
    int64_t point = (int64_t)numeral->whole.len + numeral->exponent;
    int64_t first = 0;
    while (first < count && numeral_digit(numeral, first) == '0')
        first++;
    int64_t whole_digits = first == count ? 0 : MAX(point - first, 0);
    if (whole_digits > DECIMAL_DIGITS_MAX) {
        *number = decimal_limit(DECIMAL_PRECISION_MAX, 0, numeral->is_negative, arena);
        return false;
    }
    int64_t scale = CLAMP(count - point, 0, DECIMAL_DIGITS_MAX - whole_digits);
    uint8_t digits[DECIMAL_DIGITS_MAX];
    for (int64_t i = 0; i < whole_digits + scale; i++)
        digits[i] = numeral_digit(numeral, point - whole_digits + i);
    *number = decimal_of_digits(numeral->is_negative, slice_of(digits, (size_t)(whole_digits + scale)), (unsigned)scale,
                                arena);
    return true;
}

enum parse_status parse_decimal(struct slice text, struct arena *arena, struct value *number)
{
    struct numeral numeral;
    enum parse_status status = scan_numeral(text, true, &numeral);
    return numeral_to_decimal(&numeral, arena, number) ? status : PARSE_OVERFLOW;
}

enum parse_status parse_double(struct slice text, double *number)
{
    struct numeral numeral;
    enum parse_status status = scan_numeral(text, true, &numeral);
    struct buf terminated = {0};
    buf_put(&terminated, numeral.text);
    *number = g_ascii_strtod(buf_string(&terminated), NULL);
    buf_fini(&terminated);
    if (isfinite(*number))
        return status;
    *number = copysign(DBL_MAX, *number);
    return PARSE_OVERFLOW;
}

/* Returns whether so many digits read back as `number`. */
static bool get_significant_digits(double number, int count, struct decimal_digits *digits)
{
    char text[32];
    snprintf(text, sizeof(text), "%.*e", count - 1, fabs(number));
    const char *exponent = strchr(text, 'e');
    digits->is_negative = signbit(number);
    digits->point = number == 0 ? 0 : (int)strtol(exponent + 1, NULL, 10) + 1;
    digits->count = 0;
    for (const char *at = text; at < exponent; at++) {
        if (*at != '.')
            digits->digits[digits->count++] = *at;
    }
    while (digits->count > 0 && digits->digits[digits->count - 1] == '0')
        digits->count--;
    return g_ascii_strtod(text, NULL) == fabs(number);
}

void double_get_digits(double number, struct decimal_digits *digits)
{
    int count = isnormal(number) ? DBL_DIG : 1;
    while (!get_significant_digits(number, count, digits) && count < DBL_DECIMAL_DIG)
        count++;
}

bool double_to_decimal(double number, struct arena *arena, struct value *decimal)
{
    struct decimal_digits digits;
    double_get_digits(number, &digits);
    struct numeral numeral = {
        .is_negative = digits.is_negative,
        .fraction = slice_of(digits.digits, digits.count),
        .exponent = digits.point,
    };
    return numeral_to_decimal(&numeral, arena, decimal);
}

/* Plain notation if that is neither too wide nor all zeros at one end; otherwise with an exponent. */
static void format_floating(struct decimal_digits *digits, size_t width, struct buf *out)
{
    size_t start = out->len;
    int fraction_digits = MAX((int)digits->count - digits->point, 0);
    if (digits->point > -PLAIN_DIGITS_MAX && (digits->point <= PLAIN_DIGITS_MAX || fraction_digits > 0)) {
        decimal_digits_format(digits, (unsigned)fraction_digits, out);
        if (out->len - start <= width || digits->count == 0)
            return;
        out->len = start;
    }
    int exponent = digits->point - 1;
    digits->point = 1;
    decimal_digits_format(digits, (unsigned)digits->count - 1, out);
    buf_printf(out, "e%d", exponent);
}

static void get_shown_digits(double number, bool is_float, struct decimal_digits *digits)
{
    if (is_float)
        get_significant_digits(number, FLT_DIG, digits);
    else
        double_get_digits(number, digits);
}

void double_format(double number, bool is_float, unsigned scale, struct buf *out)
{
    struct decimal_digits digits;
    get_shown_digits(number, is_float && scale == SCALE_FLOATING, &digits);
    if (scale == SCALE_FLOATING)
        format_floating(&digits, SIZE_MAX, out);
    else if ((int)digits.count - digits.point > (int)scale)
        buf_printf(out, "%.*f", (int)scale, number);
    else
        decimal_digits_format(&digits, scale, out);
}

void double_format_within(double number, bool is_float, size_t width, bool may_round, struct buf *out)
{
    size_t start = out->len;
    struct decimal_digits digits;
    get_shown_digits(number, is_float, &digits);
    int count = (int)digits.count;
    format_floating(&digits, width, out);
    while (may_round && out->len - start > width && --count > 0) {
        out->len = start;
        get_significant_digits(number, count, &digits);
        format_floating(&digits, width, out);
    }
}

double double_round(double number, int64_t scale, bool truncates)
{
    double unit = pow(10, fabs((double)scale));
    double (*to_whole)(double) = truncates ? trunc : rint;
    if (scale < 0)
        return isinf(unit) ? 0 : to_whole(number / unit) * unit;
    return isfinite(number * unit) ? to_whole(number * unit) / unit : number;
}
