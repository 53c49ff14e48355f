/* The current time, the parts of dates and times, and conversions between them and numbers. */
#include <glib.h>

#include "common/expr/functions/calendar.h"
#include "common/node/tso.h"

/* 3001-01-18 23:59:59 UTC, the last moment that FROM_UNIXTIME and its kin take. */
#define UNIX_SECONDS_MAX INT64_C(32536771199)
#define IN_UTC 0x100

static int resolve_now(struct eval *eval, struct expr *call, struct error *err)
{
    int64_t scale = 0;
    if (call->argument_count == 1 && (!constant_integer(eval, call->arguments[0], &scale) || scale < 0))
        return error_set(err, ERR_PARSE, "The precision of %s must be a whole number", call->name);
    call->type = type_temporal((enum type_id)(call->builtin->variant & ~IN_UTC), (unsigned)MIN(scale, UINT8_MAX));
    return type_check_column(&call->type, call_label(eval, call), err);
}

static struct value now(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct type type =
        type_temporal((call->builtin->variant & IN_UTC) != 0 ? TYPE_TIMESTAMP : TYPE_DATETIME, call->type.scale);
    struct value moment = eval_now(eval, &type);
    return call->type.id == TYPE_DATE   ? datetime_date(moment)
           : call->type.id == TYPE_TIME ? moment_time(moment)
                                        : moment;
}

enum part {
    PART_YEAR,
    PART_QUARTER,
    PART_MONTH,
    PART_DAY,
    PART_HOUR,
    PART_MINUTE,
    PART_SECOND,
    PART_MICROSECOND,
    PART_DAY_OF_WEEK,
    PART_WEEKDAY,
    PART_DAY_OF_YEAR,
    PART_DAY_NUMBER,
    PART_SECOND_NUMBER,
    PART_SECONDS_OF_TIME,
};

static int64_t part_of(struct datetime parts, enum part part)
{
    switch (part) {
    case PART_DAY_OF_WEEK:
        return (day_of_week(day_number_of(parts)) + 1) % 7 + 1;
    case PART_WEEKDAY:
        return day_of_week(day_number_of(parts));
    case PART_DAY_OF_YEAR:
        return day_number_of(parts) - day_number(parts.year, 1, 0);
    case PART_DAY_NUMBER:
        return day_number_of(parts);
    case PART_SECOND_NUMBER:
        return datetime_to_micros(parts) / MICROS_PER_SECOND;
    case PART_SECONDS_OF_TIME:
        return datetime_time_micros(parts) / MICROS_PER_SECOND;
    default:
        return (uint32_t[]){parts.year, (parts.month + 2) / 3, parts.month,  parts.day,
                            parts.hour, parts.minute,          parts.second, parts.microsecond}[part];
    }
}

static struct value get_part(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int(part_of(value_datetime(arguments[0]), (enum part)call->builtin->variant));
}

static struct value day_name(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_string(slice_of_string(day_names[part_of(value_datetime(arguments[0]), PART_WEEKDAY)]));
}

static struct value month_name(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    unsigned month = value_datetime(arguments[0]).month;
    return month == 0 ? VALUE_OF_NULL : value_of_string(slice_of_string(month_names[month - 1]));
}

enum week_function { WEEK, WEEK_OF_YEAR, YEAR_AND_WEEK };

static struct value week(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    enum week_function function = (enum week_function)call->builtin->variant;
    if (value_is_null(arguments[0]))
        return VALUE_OF_NULL;
    unsigned mode = call->argument_count == 2  ? (unsigned)arguments[1].u
                    : function == WEEK         ? eval->default_week_format
                    : function == WEEK_OF_YEAR ? WEEK_STARTS_MONDAY
                                               : 0;
    unsigned year;
    unsigned number = week_of(value_datetime(arguments[0]), mode | (function == WEEK ? 0 : WEEK_NEVER_ZERO), &year);
    return value_of_int(number + (function == YEAR_AND_WEEK ? year * 100 : 0));
}

static int result_date(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_of(TYPE_DATE);
    return 0;
}

/* Of the type in `variant`, with the fraction of the first argument. */
static int result_like_first(struct eval *eval, struct expr *call, struct error *err)
{
    enum type_id id = (enum type_id)call->builtin->variant;
    call->type = type_temporal(id, expr_second_scale(eval, call->arguments[0], id == TYPE_TIME));
    return 0;
}

/* Of the type in `variant`, with the fraction of the last argument, which is a number of seconds. */
static int result_from_seconds(struct eval *eval, struct expr *call, struct error *err)
{
    const struct type *seconds = argument_type(call, call->argument_count - 1);
    call->type =
        type_temporal((enum type_id)call->builtin->variant, seconds->collation != NULL || seconds->id == TYPE_JSON
                                                                ? SECOND_SCALE_MAX
                                                                : MIN(seconds->scale, SECOND_SCALE_MAX));
    return 0;
}

static struct value date_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return datetime_date(convert_to_datetime(eval, arguments[0], argument_type(call, 0), eval->sql_mode));
}

static struct value time_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return round_seconds(eval, arguments[0], call->type.scale);
}

static struct value last_day(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct datetime parts = value_datetime(arguments[0]);
    if (parts.month == 0)
        return convert_to_datetime(eval, arguments[0], &call->type, DATES_REAL);
    return value_of_datetime((struct datetime){parts.year, parts.month, days_in_month(parts.year, parts.month)});
}

static struct value date_of_day(int128_t day)
{
    return day > DAY_NUMBER_MAX ? VALUE_OF_NULL : datetime_from_micros((int64_t)day * MICROS_PER_DAY);
}

static struct value from_days(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const int64_t zero_date_from = 3652500;
    int64_t day = arguments[0].i;
    if (day > DAY_NUMBER_MAX && day < zero_date_from)
        return eval_warn(eval, ERR_DATETIME_FUNCTION_OVERFLOW, "Datetime function: from_days field overflow");
    return date_of_day(day < day_number(1, 1, 1) || day >= zero_date_from ? 0 : day);
}

static struct value make_date(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    int64_t year = arguments[0].i;
    if (year < 0 || year > 9999 || arguments[1].i < 1)
        return VALUE_OF_NULL;
    return date_of_day((int128_t)day_number(year < 100 ? year_of_two_digits((unsigned)year) : (unsigned)year, 1, 0) +
                       arguments[1].i);
}

static struct value make_time(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    int128_t hours = arguments[0].i;
    int128_t whole_seconds = decimal_to_integer(arguments[2], ROUND_FLOOR);
    if (arguments[1].i < 0 || arguments[1].i > 59 || whole_seconds < 0 || whole_seconds > 59)
        return VALUE_OF_NULL;
    int128_t micros =
        (ABS(hours) * 60 + arguments[1].i) * 60 * MICROS_PER_SECOND + seconds_to_micros(eval, arguments[2]);
    return time_result(eval, hours < 0 ? -micros : micros);
}

static struct value sec_to_time(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return round_seconds(eval, time_result(eval, seconds_to_micros(eval, arguments[0])), call->type.scale);
}

static struct value date_difference(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return value_of_int(day_number_of(value_datetime(arguments[0])) - day_number_of(value_datetime(arguments[1])));
}

/* Months since year 0; -1 for what is no period. */
static int64_t months_of_period(int64_t period)
{
    int64_t year = period / 100;
    if (period <= 0 || period > INT32_MAX || period % 100 < 1 || period % 100 > 12)
        return -1;
    return (year < 100 ? year_of_two_digits((unsigned)year) : year) * 12 + period % 100 - 1;
}

static struct value period(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    bool adds = call->builtin->variant;
    int64_t first = months_of_period(arguments[0].i);
    int64_t second = adds ? CLAMP(arguments[1].i, INT32_MIN, INT32_MAX) : months_of_period(arguments[1].i);
    if (first < 0 || (adds ? first + second : second) < 0)
        return eval_fail(eval, ERR_WRONG_ARGUMENTS, "Incorrect arguments to %s", call_label(eval, call));
    return value_of_int(adds ? (first + second) / 12 * 100 + (first + second) % 12 + 1 : first - second);
}

static bool is_unix_time(int128_t micros)
{
    return micros >= 0 && micros / MICROS_PER_SECOND <= UNIX_SECONDS_MAX;
}

static int resolve_unix_timestamp(struct eval *eval, struct expr *call, struct error *err)
{
    unsigned scale = call->argument_count == 0 ? 0 : expr_second_scale(eval, call->arguments[0], false);
    call->type = scale == 0 ? type_of(TYPE_BIGINT) : decimal_result(12, scale);
    if (call->argument_count == 0)
        call->own_uses |= USES_STATEMENT;
    return 0;
}

static struct value unix_timestamp(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    int64_t micros = eval->now_micros;
    if (call->argument_count == 1) {
        struct value utc = arguments[0];
        if (argument_type(call, 0)->id != TYPE_TIMESTAMP)
            utc = time_zone_to_utc(eval->time_zone, convert_to_datetime(eval, utc, argument_type(call, 0), DATES_REAL));
        micros = datetime_to_epoch_micros(utc);
        micros = is_unix_time(micros) && micros >= MICROS_PER_SECOND ? micros : 0;
    }
    int64_t coefficient = micros / powers_of_ten[SECOND_SCALE_MAX - call->type.scale];
    return call->type.scale == 0 ? value_of_int(coefficient) : value_of_decimal(coefficient, call->type.scale);
}

static struct value from_unixtime(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    int128_t micros = seconds_to_micros(eval, arguments[0]);
    const int nanosecond_digits = 9; /* all that MySQL looks at */
    if (!is_unix_time(micros) ||
        decimal_sign(decimal_round(arguments[0], nanosecond_digits, ROUND_TOWARD_ZERO, eval->arena)) < 0)
        return VALUE_OF_NULL;
    struct value local = time_zone_to_local(eval->time_zone, datetime_from_epoch_micros((int64_t)micros));
    return call->argument_count == 1 ? local : format_moment(eval, local, value_slice(arguments[1]));
}

static int resolve_from_unixtime(struct eval *eval, struct expr *call, struct error *err)
{
    return (call->argument_count == 1 ? result_from_seconds : result_formatted)(eval, call, err);
}

static struct value tso_time(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (arguments[0].i <= 0)
        return VALUE_OF_NULL;
    int64_t micros = (int64_t)tso_ms(arguments[0].u) * 1000;
    return time_zone_to_local(eval->time_zone, datetime_from_epoch_micros(micros));
}

static int resolve_tso_time(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_temporal(TYPE_DATETIME, SECOND_SCALE_MAX);
    return 0;
}

static struct value tso_counter(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return arguments[0].i <= 0 ? VALUE_OF_NULL : value_of_int(arguments[0].i % (INT64_C(1) << TSO_LOGICAL_BITS));
}

static bool open_zone(struct eval *eval, struct value name, struct time_zone **zone)
{
    struct error ignored;
    return time_zone_new(arena_string(eval->arena, value_slice(name)), zone, &ignored) == 0;
}

/* Outside the range of Unix time, MySQL leaves the value as it is. */
static struct value convert_tz(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct time_zone *from = NULL, *to = NULL;
    struct value result = VALUE_OF_NULL;
    if (open_zone(eval, arguments[1], &from) && open_zone(eval, arguments[2], &to)) {
        struct value utc = time_zone_to_utc(from, arguments[0]);
        int64_t micros = datetime_to_epoch_micros(utc);
        result = is_unix_time(micros) && micros >= MICROS_PER_SECOND ? time_zone_to_local(to, utc) : arguments[0];
    }
    time_zone_free(from);
    time_zone_free(to);
    return result;
}

#define CLOCK (FN_STATEMENT | FN_NEVER_NULL)

/* clang-format off */
const struct builtin date_builtins[] = {
    {"NOW",               0, 1, {ARG_INT},      resolve_now, now, CLOCK, TYPE_DATETIME},
    {"CURRENT_TIMESTAMP", 0, 1, {ARG_INT},      resolve_now, now, CLOCK, TYPE_DATETIME},
    {"LOCALTIME",         0, 1, {ARG_INT},      resolve_now, now, CLOCK, TYPE_DATETIME},
    {"LOCALTIMESTAMP",    0, 1, {ARG_INT},      resolve_now, now, CLOCK, TYPE_DATETIME},
    {"SYSDATE",           0, 1, {ARG_INT},      resolve_now, now, CLOCK, TYPE_DATETIME},
    {"CURDATE",           0, 0, {0},            resolve_now, now, CLOCK, TYPE_DATE},
    {"CURRENT_DATE",      0, 0, {0},            resolve_now, now, CLOCK, TYPE_DATE},
    {"CURTIME",           0, 1, {ARG_INT},      resolve_now, now, CLOCK, TYPE_TIME},
    {"CURRENT_TIME",      0, 1, {ARG_INT},      resolve_now, now, CLOCK, TYPE_TIME},
    {"UTC_TIMESTAMP",     0, 1, {ARG_INT},      resolve_now, now, CLOCK, TYPE_DATETIME | IN_UTC},
    {"UTC_DATE",          0, 0, {0},            resolve_now, now, CLOCK, TYPE_DATE | IN_UTC},
    {"UTC_TIME",          0, 1, {ARG_INT},      resolve_now, now, CLOCK, TYPE_TIME | IN_UTC},

    {"YEAR",              1, 1, {ARG_DATETIME}, result_small_int, get_part, 0, PART_YEAR},
    {"QUARTER",           1, 1, {ARG_DATETIME}, result_small_int, get_part, 0, PART_QUARTER},
    {"MONTH",             1, 1, {ARG_DATETIME}, result_small_int, get_part, 0, PART_MONTH},
    {"DAY",               1, 1, {ARG_DATETIME}, result_small_int, get_part, 0, PART_DAY},
    {"DAYOFMONTH",        1, 1, {ARG_DATETIME}, result_small_int, get_part, 0, PART_DAY},
    {"HOUR",              1, 1, {ARG_TIME},     result_small_int, get_part, 0, PART_HOUR},
    {"MINUTE",            1, 1, {ARG_TIME},     result_small_int, get_part, 0, PART_MINUTE},
    {"SECOND",            1, 1, {ARG_TIME},     result_small_int, get_part, 0, PART_SECOND},
    {"MICROSECOND",       1, 1, {ARG_TIME},     result_small_int, get_part, 0, PART_MICROSECOND},
    {"DAYOFWEEK",         1, 1, {ARG_DAY},      result_small_int, get_part, 0, PART_DAY_OF_WEEK},
    {"WEEKDAY",           1, 1, {ARG_DAY},      result_small_int, get_part, 0, PART_WEEKDAY},
    {"DAYOFYEAR",         1, 1, {ARG_DAY},      result_small_int, get_part, 0, PART_DAY_OF_YEAR},
    {"TO_DAYS",           1, 1, {ARG_DAY},      result_small_int, get_part, 0, PART_DAY_NUMBER},
    {"TO_SECONDS",        1, 1, {ARG_DAY},      result_int, get_part, 0, PART_SECOND_NUMBER},
    {"TIME_TO_SEC",       1, 1, {ARG_TIME},     result_small_int, get_part, 0, PART_SECONDS_OF_TIME},

    {"DAYNAME",        1, 1, {ARG_DAY},                     result_short_text,      day_name},
    {"MONTHNAME",      1, 1, {ARG_DATETIME},                result_short_text,      month_name},
    {"WEEK",           1, 2, {ARG_DAY, ARG_BITS},           result_small_int,       week, FN_TAKES_NULL, WEEK},
    {"WEEKOFYEAR",     1, 1, {ARG_DAY},                     result_small_int,       week, 0, WEEK_OF_YEAR},
    {"YEARWEEK",       1, 2, {ARG_DAY, ARG_BITS},           result_small_int,       week, FN_TAKES_NULL, YEAR_AND_WEEK},
    {"DATE",           1, 1, {ARG_ANY},                     result_date,            date_body},
    {"TIME",           1, 1, {ARG_TIME},                    result_like_first,      time_body, 0, TYPE_TIME},
    {"LAST_DAY",       1, 1, {ARG_DATETIME},                result_date,            last_day},
    {"FROM_DAYS",      1, 1, {ARG_INT},                     result_date,            from_days},
    {"MAKEDATE",       2, 2, {ARG_INT},                     result_date,            make_date},
    {"MAKETIME",       3, 3, {ARG_INT, ARG_INT, ARG_EXACT}, result_from_seconds,    make_time, 0, TYPE_TIME},
    {"SEC_TO_TIME",    1, 1, {ARG_EXACT},                   result_from_seconds,    sec_to_time, 0, TYPE_TIME},
    {"DATEDIFF",       2, 2, {ARG_DAY},                     result_small_int,       date_difference},
    {"PERIOD_ADD",     2, 2, {ARG_INT},                     result_int,             period, 0, true},
    {"PERIOD_DIFF",    2, 2, {ARG_INT},                     result_int,             period, 0, false},
    {"UNIX_TIMESTAMP", 0, 1, {ARG_ANY},                     resolve_unix_timestamp, unix_timestamp},
    {"FROM_UNIXTIME",  1, 2, {ARG_EXACT, ARG_MORE_TEXT},    resolve_from_unixtime,  from_unixtime, 0, TYPE_DATETIME},
    {"CONVERT_TZ",     3, 3, {ARG_DAY, ARG_UTF8},           result_like_first,      convert_tz, 0, TYPE_DATETIME},
    {"TIDB_PARSE_TSO", 1, 1, {ARG_INT},                     resolve_tso_time,       tso_time},
    {"TIDB_PARSE_TSO_LOGICAL", 1, 1, {ARG_INT},             result_int,             tso_counter},
    {0},
};
/* clang-format on */
