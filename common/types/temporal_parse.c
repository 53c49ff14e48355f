#include "common/types/temporal_parse.h"

#include <glib.h>

enum field { FIELD_YEAR, FIELD_MONTH, FIELD_DAY, FIELD_HOUR, FIELD_MINUTE, FIELD_SECOND, FIELD_COUNT };

/* Numbers stop here, beyond the range of every field. */
#define FIELD_VALUE_MAX 999999999
/* The shortest text that parse_time() tries as a DATETIME: YYMMDDhhmmss. */
#define DATETIME_BYTES_MIN 12
#define DATE_FIELD_MAX 999999

/* 0 at the end. */
static uint8_t peek(struct slice text, size_t offset)
{
    return offset < text.len ? text.data[offset] : 0;
}

static void skip_spaces(struct slice *text)
{
    text_take_while(text, G_ASCII_SPACE);
}

static uint32_t take_number(struct slice *text, size_t digits_max)
{
    uint64_t number = 0;
    for (; digits_max > 0 && g_ascii_isdigit(peek(*text, 0)); digits_max--) {
        number = MIN(number * 10 + (text->data[0] - '0'), FIELD_VALUE_MAX);
        *text = slice_after(*text, 1);
    }
    return (uint32_t)number;
}

static void take_fraction(struct slice *text, struct parsed_temporal *parsed)
{
    if (peek(*text, 0) != '.')
        return;
    *text = slice_after(*text, 1);
    size_t before = text->len;
    uint32_t digits = take_number(text, SECOND_SCALE_MAX);
    parsed->scale = (uint8_t)(before - text->len);
    parsed->parts.microsecond = digits * (uint32_t)powers_of_ten[SECOND_SCALE_MAX - parsed->scale];
    parsed->rounds_up = take_number(text, 1) >= 5;
    take_number(text, SIZE_MAX);
}

static enum parse_status status_of_rest(struct slice rest)
{
    skip_spaces(&rest);
    return rest.len == 0 ? PARSE_OK : PARSE_TRAILING;
}

unsigned year_of_two_digits(unsigned year)
{
    return year + (year < 70 ? 2000 : 1900);
}

bool parse_utc_offset(struct slice text, int32_t *seconds)
{
    uint8_t sign = peek(text, 0);
    if ((sign != '+' && sign != '-') || !g_ascii_isdigit(peek(text, 1)))
        return false;
    text = slice_after(text, 1);
    int64_t hours = take_number(&text, SIZE_MAX);
    if (peek(text, 0) != ':' || !g_ascii_isdigit(peek(text, 1)))
        return false;
    text = slice_after(text, 1);
    int64_t minutes = take_number(&text, SIZE_MAX);
    int64_t total = (sign == '-' ? -1 : 1) * (hours * 60 + minutes);
    if (text.len > 0 || minutes > 59 || total <= -14 * 60 || total > 14 * 60)
        return false;
    *seconds = (int32_t)total * 60;
    return true;
}

/* For text without separators, such as 20240131T1200, the digits of its year; otherwise 0. */
static size_t packed_year_digits(struct slice text)
{
    size_t len = 0;
    while (g_ascii_isdigit(peek(text, len)) || peek(text, len) == 'T')
        len++;
    if (len < text.len && text.data[len] != '.')
        return 0;
    return len == 4 || len == 8 || len >= 14 ? 4 : 2;
}

/* Any punctuation separates fields, but spaces only the date from the time. */
static bool skip_separators(struct slice *text, enum field after)
{
    if (after == FIELD_DAY && peek(*text, 0) == 'T') {
        *text = slice_after(*text, 1);
        return true;
    }
    for (; g_ascii_ispunct(peek(*text, 0)) || g_ascii_isspace(peek(*text, 0)); *text = slice_after(*text, 1)) {
        if (g_ascii_isspace(text->data[0]) && after != FIELD_DAY)
            return false;
    }
    return true;
}

enum parse_status parse_datetime(struct slice text, struct parsed_temporal *parsed)
{
    *parsed = (struct parsed_temporal){0};
    skip_spaces(&text);
    if (text.len == 0)
        return PARSE_BLANK;
    size_t packed_digits = packed_year_digits(text);
    uint32_t fields[FIELD_COUNT] = {0};
    size_t count = 0;
    size_t year_digits = 0;
    for (; count < FIELD_COUNT && g_ascii_isdigit(peek(text, 0)); count++) {
        size_t before = text.len;
        fields[count] = take_number(&text, packed_digits == 0 ? SIZE_MAX : count == FIELD_YEAR ? packed_digits : 2);
        if (count == FIELD_YEAR)
            year_digits = before - text.len;
        if (count != FIELD_SECOND && !skip_separators(&text, (enum field)count))
            return PARSE_INVALID;
    }
    if (count <= FIELD_DAY)
        return PARSE_INVALID;
    parsed->id = count > FIELD_HOUR ? TYPE_DATETIME : TYPE_DATE;
    parsed->parts = (struct datetime){fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]};
    if (count == FIELD_COUNT) {
        take_fraction(&text, parsed);
        if (peek(text, 0) == '+' || peek(text, 0) == '-') {
            text = text_without_trailing_spaces(text);
            parsed->has_offset = text.len == strlen("+00:00") && parse_utc_offset(text, &parsed->offset_seconds);
            if (!parsed->has_offset)
                return PARSE_INVALID;
            text.len = 0;
        }
    }
    if (!datetime_in_range(parsed->parts))
        return PARSE_INVALID;
    bool is_all_zeros = value_of_datetime(parsed->parts).u == 0;
    if (year_digits == 2 && !is_all_zeros)
        parsed->parts.year = year_of_two_digits(parsed->parts.year);
    enum parse_status status = status_of_rest(text);
    return is_all_zeros && status != PARSE_OK ? PARSE_INVALID : status;
}

static void split_clock(uint64_t hhmmss, struct datetime *parts)
{
    parts->hour = (uint32_t)(hhmmss / 10000);
    parts->minute = hhmmss / 100 % 100;
    parts->second = hhmmss % 100;
}

static enum parse_status time_overflow(struct parsed_temporal *parsed)
{
    parsed->parts = value_datetime(value_of_time(parsed->parts.is_negative ? -TIME_MICROS_MAX : TIME_MICROS_MAX));
    parsed->rounds_up = false;
    return PARSE_OVERFLOW;
}

static enum parse_status check_time(struct parsed_temporal *parsed, enum parse_status status)
{
    if (parsed->parts.minute > 59 || parsed->parts.second > 59)
        return PARSE_INVALID;
    return llabs(datetime_time_micros(parsed->parts)) > TIME_MICROS_MAX ? time_overflow(parsed) : status;
}

/* Whether the text has no separators, or has a space or a T after its date. To MySQL, a short number that runs into
 * a word is a malformed date, and not a time with something after it. */
static bool may_be_datetime(struct slice text)
{
    if (text.len < DATETIME_BYTES_MIN)
        return false;
    if (packed_year_digits(text) != 0)
        return memchr(text.data, '.', DATETIME_BYTES_MIN) == NULL;
    struct slice rest = text;
    uint32_t first = take_number(&rest, SIZE_MAX);
    if (rest.len < text.len && !g_ascii_ispunct(peek(rest, 0)) && !g_ascii_isspace(peek(rest, 0)))
        return first <= DATE_FIELD_MAX;
    for (enum field field = FIELD_YEAR; field < FIELD_DAY; field++) {
        take_number(&text, SIZE_MAX);
        if (!skip_separators(&text, field))
            return false;
    }
    take_number(&text, SIZE_MAX);
    return g_ascii_isspace(peek(text, 0)) || peek(text, 0) == 'T';
}

static bool take_colon_field(struct slice *text, uint32_t *field)
{
    if (peek(*text, 0) != ':' || !g_ascii_isdigit(peek(*text, 1)))
        return false;
    *text = slice_after(*text, 1);
    *field = take_number(text, SIZE_MAX);
    return true;
}

enum parse_status parse_time(struct slice text, struct parsed_temporal *parsed)
{
    skip_spaces(&text);
    bool is_negative = peek(text, 0) == '-';
    text = slice_after(text, is_negative);
    if (may_be_datetime(text))
        return parse_datetime(text, parsed);

    *parsed = (struct parsed_temporal){.id = TYPE_TIME, .parts.is_negative = is_negative};
    if (text.len == 0)
        return PARSE_BLANK;
    if (!g_ascii_isdigit(text.data[0]) && text.data[0] != '.' && text.data[0] != ':')
        return PARSE_INVALID;
    struct datetime *parts = &parsed->parts;
    uint32_t first = take_number(&text, SIZE_MAX);
    size_t before_spaces = text.len;
    skip_spaces(&text);
    bool has_days = text.len < before_spaces && text.len > 1 && g_ascii_isdigit(text.data[0]);
    parts->hour = first;
    if (has_days)
        parts->hour = MIN(first, FIELD_VALUE_MAX / 24) * 24 + take_number(&text, SIZE_MAX);
    if (take_colon_field(&text, &parts->minute))
        take_colon_field(&text, &parts->second);
    else if (!has_days)
        split_clock(first, parts);
    take_fraction(&text, parsed);
    if (g_ascii_toupper((char)peek(text, 0)) == 'E' &&
        g_ascii_isdigit(peek(text, 1 + (peek(text, 1) == '-' || peek(text, 1) == '+'))))
        return PARSE_INVALID;
    return check_time(parsed, status_of_rest(text));
}

/* Returns the magnitude of the whole part. */
static int128_t split_number(struct value number, struct parsed_temporal *parsed)
{
    struct arena scratch = {0};
    struct value tenths_of_micros = decimal_multiply(number, value_of_int(10 * MICROS_PER_SECOND), &scratch);
    int128_t ticks = decimal_to_integer(tenths_of_micros, ROUND_TOWARD_ZERO);
    arena_fini(&scratch);
    *parsed = (struct parsed_temporal){.scale = MIN(number.scale, SECOND_SCALE_MAX), .parts.is_negative = ticks < 0};
    ticks = ABS(ticks);
    parsed->rounds_up = ticks % 10 >= 5;
    parsed->parts.microsecond = (uint32_t)(ticks / 10 % MICROS_PER_SECOND);
    return ticks / 10 / MICROS_PER_SECOND;
}

enum parse_status number_to_datetime(struct value number, struct parsed_temporal *parsed)
{
    static const struct {
        int64_t first, last;
        bool has_century, has_clock;
    } forms[] = {
        {0, 0, true, true},
        {101, 691231, false, false},
        {700101, 991231, false, false},
        {10000101, 99991231, true, false},
        {101000000, 691231235959, false, true},
        {700101000000, 991231235959, false, true},
        {991231235960, 99991231235959, true, true},
    };
    int128_t digits = split_number(number, parsed);
    struct datetime *parts = &parsed->parts;
    enum parse_status status = PARSE_OK;
    for (size_t i = 0; i < ARRAY_LEN(forms) && !parts->is_negative; i++) {
        if (digits < forms[i].first || digits > forms[i].last)
            continue;
        parsed->id = forms[i].has_clock ? TYPE_DATETIME : TYPE_DATE;
        if (forms[i].has_clock) {
            split_clock((uint64_t)(digits % 1000000), parts);
            digits /= 1000000;
        } else {
            status = parts->microsecond != 0 ? PARSE_TRAILING : PARSE_OK;
            parts->microsecond = 0;
            parsed->rounds_up = false;
        }
        parts->year = (uint32_t)(digits / 10000);
        parts->month = (uint32_t)(digits / 100 % 100);
        parts->day = (uint32_t)(digits % 100);
        if (!forms[i].has_century)
            parts->year = year_of_two_digits(parts->year);
        return datetime_in_range(*parts) ? status : PARSE_INVALID;
    }
    return PARSE_INVALID;
}

enum parse_status number_to_time(struct value number, struct parsed_temporal *parsed)
{
    const int64_t time_max = 8385959;
    const int64_t datetime_min = 10000000000;
    if (decimal_compare(number, value_of_int(datetime_min)) >= 0 && number_to_datetime(number, parsed) == PARSE_OK &&
        parsed->parts.month > 0 && parsed->parts.day > 0)
        return PARSE_OK;
    int128_t digits = split_number(number, parsed);
    parsed->id = TYPE_TIME;
    if (digits > time_max)
        return time_overflow(parsed);
    split_clock((uint64_t)digits, &parsed->parts);
    return check_time(parsed, PARSE_OK);
}
