/* Dates to and from text by formats such as '%Y-%m-%d'. Names are English. */
#include <glib.h>

#include "common/expr/functions/calendar.h"

#define SHORT_NAME_BYTES 3
#define DATE_SPECIFIERS "abcDdejMmUuVvWwXxYy"
#define TIME_SPECIFIERS "fHhIiklprSsT"

static const char *expansion_of(char specifier)
{
    return specifier == 'r' ? "%I:%i:%S %p" : specifier == 'T' ? "%H:%i:%S" : NULL;
}

static unsigned week_mode_of(char specifier)
{
    return (g_ascii_islower(specifier) ? WEEK_STARTS_MONDAY : 0) |
           (g_ascii_toupper(specifier) == 'U' ? 0 : WEEK_NEVER_ZERO);
}

static const char *ordinal_suffix(unsigned day)
{
    unsigned last = day / 10 == 1 ? 0 : day % 10;
    return last == 1 ? "st" : last == 2 ? "nd" : last == 3 ? "rd" : "th";
}

/* False where the date lacks what the specifier shows. */
static bool put_date_part(struct buf *out, struct datetime date, char specifier)
{
    unsigned weekday = day_of_week(day_number_of(date));
    unsigned week_year;
    unsigned week = week_of(date, week_mode_of(specifier), &week_year);
    switch (specifier) {
    case 'b':
    case 'M':
        if (date.month > 0)
            buf_printf(out, "%.*s", specifier == 'b' ? SHORT_NAME_BYTES : INT8_MAX, month_names[date.month - 1]);
        return date.month > 0;
    case 'a':
    case 'W':
        buf_printf(out, "%.*s", specifier == 'a' ? SHORT_NAME_BYTES : INT8_MAX, day_names[weekday]);
        return date.year > 0 || date.month > 0;
    case 'w':
        buf_printf(out, "%u", (weekday + 1) % 7);
        return date.year > 0 || date.month > 0;
    case 'c':
    case 'm':
        buf_printf(out, specifier == 'c' ? "%u" : "%02u", date.month);
        return true;
    case 'D':
    case 'd':
    case 'e':
        buf_printf(out, specifier == 'd' ? "%02u%s" : "%u%s", date.day,
                   specifier == 'D' ? ordinal_suffix(date.day) : "");
        return true;
    case 'j':
        buf_printf(out, "%03d", (int)(day_number_of(date) - day_number(date.year, 1, 0)));
        return true;
    case 'X':
    case 'x':
    case 'Y':
        buf_printf(out, "%04u", specifier == 'Y' ? date.year : week_year);
        return true;
    default:
        buf_printf(out, "%02u", specifier == 'y' ? date.year % 100 : week);
        return true;
    }
}

static void put_time_part(struct buf *out, struct datetime time, char specifier)
{
    unsigned of_twelve = (time.hour + 11) % 12 + 1;
    if (specifier == 'p')
        buf_put_string(out, time.hour % 24 < 12 ? "AM" : "PM");
    else if (specifier == 'f')
        buf_printf(out, "%06u", time.microsecond);
    else if (specifier == 'k' || specifier == 'l')
        buf_printf(out, "%u", specifier == 'k' ? time.hour : of_twelve);
    else
        buf_printf(out, "%02u",
                   specifier == 'H'                       ? time.hour
                   : specifier == 'i'                     ? time.minute
                   : specifier == 'h' || specifier == 'I' ? of_twelve
                                                          : time.second);
}

static bool is_among(char specifier, const char *specifiers)
{
    return specifier != '\0' && strchr(specifiers, specifier) != NULL;
}

static bool put_formatted(struct buf *out, struct value moment, struct slice format)
{
    struct datetime parts = value_datetime(moment);
    for (size_t i = 0; i < format.len; i++) {
        bool is_specifier = format.data[i] == '%' && i + 1 < format.len;
        char letter = (char)format.data[i += is_specifier];
        if (is_specifier && expansion_of(letter) != NULL) {
            put_formatted(out, moment, slice_of_string(expansion_of(letter)));
        } else if (is_specifier && is_among(letter, TIME_SPECIFIERS)) {
            put_time_part(out, parts, letter);
        } else if (is_specifier && is_among(letter, DATE_SPECIFIERS)) {
            if ((moment.kind == VALUE_TIME && !is_among(letter, "cdemYy")) || !put_date_part(out, parts, letter))
                return false;
        } else {
            buf_put_byte(out, (uint8_t)letter);
        }
    }
    return true;
}

struct value format_moment(struct eval *eval, struct value moment, struct slice format)
{
    struct buf out = {0};
    buf_put_string(&out, moment.kind == VALUE_TIME && moment.i < 0 ? "-" : "");
    bool is_whole =
        format.len > 0 && put_formatted(&out, moment, format) && result_fits_packet(eval, out.len, "date_format");
    struct value text = string_from_buf(eval, &out);
    return is_whole ? text : VALUE_OF_NULL;
}

int result_formatted(struct eval *eval, struct expr *call, struct error *err)
{
    const uint64_t growth_max = 10;
    call->type = type_varchar(type_display_length(argument_type(call, 1)) * growth_max, call->collation);
    return 0;
}

static struct value date_format(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return format_moment(eval, arguments[0], value_slice(arguments[1]));
}

struct scan {
    struct slice rest;
    struct datetime parts;
    bool has_twelve_hours, is_afternoon;
    uint32_t day_of_year;
    uint32_t weekday; /* from 1, Monday */
    uint32_t week, week_year;
    char week_specifier, week_year_specifier;
};

static bool scan_number(struct scan *scan, size_t digits_max, uint32_t *number)
{
    size_t count = 0;
    for (*number = 0; count < MIN(digits_max, scan->rest.len) && g_ascii_isdigit(scan->rest.data[count]); count++)
        *number = *number * 10 + (scan->rest.data[count] - '0');
    scan->rest = slice_after(scan->rest, count);
    return count > 0;
}

static struct slice scan_class(struct scan *scan, guint16 ascii_class)
{
    return text_take_while(&scan->rest, ascii_class);
}

/* Takes a name, or a start of one that no other shares. Counts from 1. */
static bool scan_name(struct scan *scan, const char *const *names, uint32_t count, size_t bytes_max, uint32_t *number)
{
    struct slice word = scan_class(scan, G_ASCII_ALPHA);
    size_t matches = 0;
    for (uint32_t i = 0; i < count && word.len > 0 && word.len <= bytes_max; i++) {
        if (g_ascii_strncasecmp((const char *)word.data, names[i], word.len) == 0) {
            *number = i + 1;
            matches++;
        }
    }
    return matches == 1;
}

static bool scan_date_part(struct scan *scan, char specifier)
{
    struct datetime *parts = &scan->parts;
    size_t before = scan->rest.len;
    bool is_there;
    switch (specifier) {
    case 'Y':
    case 'y':
        is_there = scan_number(scan, specifier == 'Y' ? 4 : 2, &parts->year);
        parts->year = before - scan->rest.len <= 2 ? year_of_two_digits(parts->year) : parts->year;
        return is_there;
    case 'c':
    case 'm':
        return scan_number(scan, 2, &parts->month);
    case 'b':
    case 'M':
        return scan_name(scan, month_names, 12, specifier == 'b' ? SHORT_NAME_BYTES : SIZE_MAX, &parts->month);
    case 'D':
    case 'd':
    case 'e':
        is_there = scan_number(scan, 2, &parts->day);
        scan->rest = slice_after(scan->rest, specifier == 'D' ? MIN(scan->rest.len, strlen("th")) : 0);
        return is_there;
    case 'j':
        return scan_number(scan, 3, &scan->day_of_year);
    case 'a':
    case 'W':
        return scan_name(scan, day_names, 7, specifier == 'a' ? SHORT_NAME_BYTES : SIZE_MAX, &scan->weekday);
    case 'w':
        is_there = scan_number(scan, 1, &scan->weekday) && scan->weekday < 7;
        scan->weekday = scan->weekday == 0 ? 7 : scan->weekday;
        return is_there;
    case 'X':
    case 'x':
        scan->week_year_specifier = specifier;
        return scan_number(scan, 4, &scan->week_year);
    default:
        scan->week_specifier = specifier;
        return scan_number(scan, 2, &scan->week) && scan->week <= 53 &&
               (scan->week > 0 || g_ascii_toupper(specifier) == 'U');
    }
}

static bool scan_time_part(struct scan *scan, char specifier)
{
    struct datetime *parts = &scan->parts;
    size_t before = scan->rest.len;
    if (specifier == 'p') {
        struct slice half = slice_of(scan->rest.data, MIN(scan->rest.len, 2));
        scan->rest = slice_after(scan->rest, half.len);
        scan->is_afternoon = text_is_word(half, "PM");
        return scan->has_twelve_hours && (scan->is_afternoon || text_is_word(half, "AM"));
    }
    if (specifier == 'f') {
        bool is_there = scan_number(scan, SECOND_SCALE_MAX, &parts->microsecond);
        parts->microsecond *= (uint32_t)powers_of_ten[SECOND_SCALE_MAX - (before - scan->rest.len)];
        return is_there;
    }
    scan->has_twelve_hours |= is_among(specifier, "hIl");
    return scan_number(scan, 2,
                       specifier == 'i'            ? &parts->minute
                       : is_among(specifier, "Ss") ? &parts->second
                                                   : &parts->hour);
}

/* Text that ends early leaves the remaining fields zero. */
static bool scan_format(struct scan *scan, struct slice format)
{
    for (size_t i = 0; i < format.len; i++) {
        scan_class(scan, G_ASCII_SPACE);
        if (scan->rest.len == 0)
            break;
        bool is_specifier = format.data[i] == '%' && i + 1 < format.len;
        char letter = (char)format.data[i += is_specifier];
        bool matches = true;
        if (!is_specifier && !g_ascii_isspace(letter)) {
            matches = scan->rest.data[0] == (uint8_t)letter;
            scan->rest = slice_after(scan->rest, 1);
        } else if (!is_specifier) {
            continue;
        } else if (expansion_of(letter) != NULL) {
            matches = scan_format(scan, slice_of_string(expansion_of(letter)));
        } else if (is_among(letter, ".@#")) {
            scan_class(scan, letter == '.' ? G_ASCII_PUNCT : letter == '@' ? G_ASCII_ALPHA : G_ASCII_DIGIT);
        } else {
            matches = is_among(letter, DATE_SPECIFIERS)
                          ? scan_date_part(scan, letter)
                          : is_among(letter, TIME_SPECIFIERS) && scan_time_part(scan, letter);
        }
        if (!matches)
            return false;
    }
    return true;
}

static bool set_day(struct datetime *parts, int64_t day)
{
    struct value date = datetime_from_micros(day * MICROS_PER_DAY);
    struct datetime found = value_datetime(date);
    parts->year = found.year;
    parts->month = found.month;
    parts->day = found.day;
    return day > 0 && !value_is_null(date);
}

/* Works out the hour and the date from the fields that give them indirectly. */
static bool settle(struct scan *scan)
{
    struct datetime *parts = &scan->parts;
    if (scan->has_twelve_hours) {
        if (parts->hour < 1 || parts->hour > 12)
            return false;
        parts->hour = parts->hour % 12 + (scan->is_afternoon ? 12 : 0);
    }
    if (scan->day_of_year > 0 && !set_day(parts, day_number(parts->year, 1, 0) + scan->day_of_year))
        return false;
    if (scan->week_specifier != 0 && scan->weekday > 0) {
        unsigned mode = week_mode_of(scan->week_specifier);
        bool has_own_year = (mode & WEEK_NEVER_ZERO) != 0;
        if (scan->week_year_specifier != (scan->week_specifier == 'V' ? 'X' : has_own_year ? 'x' : 0))
            return false;
        int64_t week_start =
            first_week_start(has_own_year ? scan->week_year : parts->year, mode) + ((int64_t)scan->week - 1) * 7;
        if (!set_day(parts, week_start + ((mode & WEEK_STARTS_MONDAY) != 0 ? scan->weekday - 1 : scan->weekday % 7)))
            return false;
    }
    return datetime_in_range(*parts);
}

static struct value str_to_date(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct scan scan = {.rest = value_slice(arguments[0])};
    bool is_time = call->type.id == TYPE_TIME;
    uint64_t rules = eval->sql_mode | ((eval->sql_mode & MODE_NO_ZERO_DATE) != 0 ? MODE_NO_ZERO_IN_DATE : 0);
    if (!scan_format(&scan, value_slice(arguments[1])) || !settle(&scan) ||
        (!is_time &&
         (!date_is_allowed(scan.parts, rules) || (scan.parts.year == 0 && (rules & MODE_NO_ZERO_DATE) != 0))))
        return eval_warn(eval, ERR_WRONG_VALUE_FOR_TYPE, "Incorrect datetime value: '%.*s' for function str_to_date",
                         QUOTED(value_slice(arguments[0])));
    scan_class(&scan, G_ASCII_SPACE);
    if (scan.rest.len > 0)
        eval_warn(eval, ERR_TRUNCATED_WRONG_VALUE, "Truncated incorrect %s value: '%.*s'", type_name(&call->type),
                  QUOTED(value_slice(arguments[0])));
    return is_time ? value_of_time(scan.parts.day * MICROS_PER_DAY + datetime_time_micros(scan.parts))
                   : value_of_datetime(scan.parts);
}

static int resolve_str_to_date(struct eval *eval, struct expr *call, struct error *err)
{
    struct value format = call->arguments[1]->value;
    call->type = type_temporal(TYPE_DATETIME, SECOND_SCALE_MAX);
    if (format.kind != VALUE_STRING)
        return 0;
    bool has_date = false, has_time = false, has_fraction = false;
    for (size_t i = 0; i + 1 < format.len; i++) {
        if (format.bytes[i] != '%')
            continue;
        char letter = (char)format.bytes[++i];
        /* A day alone is a number of days in a TIME. */
        has_date |= is_among(letter, DATE_SPECIFIERS) && !is_among(letter, "Dde");
        has_time |= is_among(letter, TIME_SPECIFIERS);
        has_fraction |= letter == 'f';
    }
    call->type = type_temporal(!has_time  ? TYPE_DATE
                               : has_date ? TYPE_DATETIME
                                          : TYPE_TIME,
                               has_fraction ? SECOND_SCALE_MAX : 0);
    return 0;
}

static struct value get_format(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    static const struct {
        const char *standard, *date, *datetime, *time;
    } formats[] = {
        {"USA", "%m.%d.%Y", "%Y-%m-%d %H.%i.%s", "%h:%i:%s %p"}, {"JIS", "%Y-%m-%d", "%Y-%m-%d %H:%i:%s", "%H:%i:%s"},
        {"ISO", "%Y-%m-%d", "%Y-%m-%d %H:%i:%s", "%H:%i:%s"},    {"EUR", "%d.%m.%Y", "%Y-%m-%d %H.%i.%s", "%H.%i.%s"},
        {"INTERNAL", "%Y%m%d", "%Y%m%d%H%i%s", "%H%i%s"},
    };
    struct slice kind = value_slice(arguments[0]);
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        if (text_is_word(value_slice(arguments[1]), formats[i].standard))
            return value_of_string(slice_of_string(text_is_word(kind, "DATE")   ? formats[i].date
                                                   : text_is_word(kind, "TIME") ? formats[i].time
                                                                                : formats[i].datetime));
    }
    return VALUE_OF_NULL;
}

/* clang-format off */
const struct builtin date_format_builtins[] = {
    {"DATE_FORMAT", 2, 2, {ARG_DATETIME, ARG_MORE_TEXT}, result_formatted,    date_format},
    {"TIME_FORMAT", 2, 2, {ARG_TIME, ARG_MORE_TEXT},     result_formatted,    date_format},
    {"STR_TO_DATE", 2, 2, {ARG_UTF8},                    resolve_str_to_date, str_to_date},
    {"GET_FORMAT",  2, 2, {ARG_UTF8},                    result_short_text,   get_format},
    {0},
};
/* clang-format on */
