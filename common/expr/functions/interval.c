/* Adding to dates and times, the distance between them, and EXTRACT. */
#include <glib.h>

#include "common/expr/functions/calendar.h"

enum field { YEARS, MONTHS, DAYS, HOURS, MINUTES, SECONDS, MICROS, FIELD_COUNT };

/* The fields from `first` to `last`. A quarter and a week are multiples of one. */
static const struct unit {
    const char *name;
    enum field first, last;
    int multiple;
} units[] = {
    {"YEAR", YEARS, YEARS, 1},
    {"QUARTER", MONTHS, MONTHS, 3},
    {"MONTH", MONTHS, MONTHS, 1},
    {"WEEK", DAYS, DAYS, 7},
    {"DAY", DAYS, DAYS, 1},
    {"HOUR", HOURS, HOURS, 1},
    {"MINUTE", MINUTES, MINUTES, 1},
    {"SECOND", SECONDS, SECONDS, 1},
    {"MICROSECOND", MICROS, MICROS, 1},
    {"YEAR_MONTH", YEARS, MONTHS, 1},
    {"DAY_HOUR", DAYS, HOURS, 1},
    {"DAY_MINUTE", DAYS, MINUTES, 1},
    {"DAY_SECOND", DAYS, SECONDS, 1},
    {"DAY_MICROSECOND", DAYS, MICROS, 1},
    {"HOUR_MINUTE", HOURS, MINUTES, 1},
    {"HOUR_SECOND", HOURS, SECONDS, 1},
    {"HOUR_MICROSECOND", HOURS, MICROS, 1},
    {"MINUTE_SECOND", MINUTES, SECONDS, 1},
    {"MINUTE_MICROSECOND", MINUTES, MICROS, 1},
    {"SECOND_MICROSECOND", SECONDS, MICROS, 1},
};

/* In months for the first two, and in microseconds for the rest. */
static const int64_t field_sizes[FIELD_COUNT] = {
    12, 1, MICROS_PER_DAY, 3600 * MICROS_PER_SECOND, 60 * MICROS_PER_SECOND, MICROS_PER_SECOND, 1};

/* MySQL's type for the text of a date, a time or both. */
static struct type moment_text_type(const struct eval *eval)
{
    return (struct type){
        .id = TYPE_CHAR, .length = 29, .is_nullable = true, .is_moment_text = true, .collation = eval->collation};
}

static int prepare_unit(struct expr *call, size_t index, struct error *err)
{
    const struct expr *given = index < call->argument_count ? call->arguments[index] : NULL;
    struct slice name = given == NULL                       ? SLICE_LITERAL("DAY")
                        : given->value.kind == VALUE_STRING ? value_slice(given->value)
                                                            : SLICE_NONE;
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        call->prepared = &units[i];
        if (text_is_word(name, units[i].name))
            return 0;
    }
    return error_set(err, ERR_PARSE, "%s needs a unit such as DAY", call->name);
}

/* Numbers between any other characters. If there are too few, they are the last fields. */
static bool parse_interval(struct slice text, const struct unit *unit, int128_t *amount)
{
    int128_t numbers[FIELD_COUNT];
    size_t count = 0, digits = 0, at = 0;
    while (at < text.len && g_ascii_isspace(text.data[at]))
        at++;
    bool is_negative = at < text.len && text.data[at] == '-';
    for (;;) {
        while (at < text.len && !g_ascii_isdigit(text.data[at]))
            at++;
        if (at == text.len)
            break;
        if (count == unit->last - unit->first + 1)
            return false;
        for (numbers[count] = 0, digits = 0; at < text.len && g_ascii_isdigit(text.data[at]); at++, digits++) {
            numbers[count] = numbers[count] * 10 + (text.data[at] - '0');
            if (numbers[count] > INT64_MAX)
                return false;
        }
        count++;
    }
    if (unit->last == MICROS && count > 0 && digits < SECOND_SCALE_MAX)
        numbers[count - 1] *= powers_of_ten[SECOND_SCALE_MAX - digits];
    *amount = 0;
    for (size_t i = 0; i < count; i++)
        *amount += (is_negative ? -1 : 1) * numbers[count - 1 - i] * field_sizes[unit->last - i];
    return true;
}

static bool read_interval(struct eval *eval, struct value value, const struct type *type, const struct unit *unit,
                          int128_t *amount)
{
    if (unit->first != unit->last)
        return parse_interval(convert_to_own_text(eval, value, type), unit, amount);
    if (unit->first == SECONDS) {
        struct value micros =
            decimal_multiply(convert_to_exact(eval, value, type), value_of_int(MICROS_PER_SECOND), eval->arena);
        *amount = decimal_to_integer(micros, ROUND_TOWARD_ZERO);
    } else {
        *amount = convert_to_integer(eval, value, type) * unit->multiple * field_sizes[unit->first];
    }
    return true;
}

static struct value overflow(struct eval *eval, const char *what)
{
    return eval_warn(eval, ERR_DATETIME_FUNCTION_OVERFLOW, "Datetime function: %s field overflow", what);
}

/* As in MySQL, days that fall in the year 0 become the zero date. */
static struct value add_micros(struct value datetime, int128_t amount)
{
    int128_t micros = datetime_to_micros(value_datetime(datetime)) + amount;
    if (micros < 0 || micros > INT64_MAX)
        return VALUE_OF_NULL;
    return datetime_from_micros(
        (int64_t)(micros < day_number(1, 1, 1) * MICROS_PER_DAY ? micros % MICROS_PER_DAY : micros));
}

static struct value add_months(struct value datetime, int128_t amount)
{
    struct datetime parts = value_datetime(datetime);
    int128_t months = (int128_t)parts.year * 12 + parts.month - 1 + amount;
    if (months < 0 || months >= (int128_t)10000 * 12)
        return VALUE_OF_NULL;
    parts.year = (uint32_t)(months / 12);
    parts.month = (uint32_t)(months % 12 + 1);
    parts.day = MIN(parts.day, days_in_month(parts.year, parts.month));
    return value_of_datetime(parts);
}

/* For a call whose result is text, since only each value tells whether it is a date, a time or both. */
static struct value as_result(struct eval *eval, const struct expr *call, struct value moment, enum type_id id)
{
    if (value_is_null(moment) || type_is_temporal(&call->type))
        return moment;
    struct buf text = {0};
    temporal_format(moment, id, value_datetime(moment).microsecond == 0 ? 0 : SECOND_SCALE_MAX, &text);
    return string_from_buf(eval, &text);
}

/* `variant` is the sign, and for TIMESTAMPADD, whose arguments come in reverse, 2. */
static size_t subject_index(const struct expr *call)
{
    return call->builtin->variant == 2 ? 2 : 0;
}

static struct value date_add(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const struct unit *unit = call->prepared;
    const struct type *type = argument_type(call, subject_index(call));
    struct value given = arguments[subject_index(call)];
    struct value start = call->type.id == TYPE_TIME ? given : convert_to_datetime(eval, given, type, DATES_REAL);
    int128_t amount;
    if (value_is_null(start))
        return start;
    if (!read_interval(eval, arguments[1], argument_type(call, 1), unit, &amount))
        return overflow(eval, "date_add_interval");
    amount = call->builtin->variant < 0 ? -amount : amount;
    if (call->type.id == TYPE_TIME)
        return ABS(start.i + amount) > TIME_MICROS_MAX ? overflow(eval, "time")
                                                       : value_of_time((int64_t)(start.i + amount));
    struct value result = (unit->last <= MONTHS ? add_months : add_micros)(start, amount);
    if (value_is_null(result))
        return overflow(eval, "datetime");
    if (type_is_temporal(&call->type))
        return result;
    bool is_date = unit->last <= DAYS && read_moment(eval, given, type, false).id == TYPE_DATE;
    return as_result(eval, call, result, is_date ? TYPE_DATE : TYPE_DATETIME);
}

static int resolve_date_add(struct eval *eval, struct expr *call, struct error *err)
{
    if (prepare_unit(call, 2 - subject_index(call), err) < 0)
        return -1;
    const struct unit *unit = call->prepared;
    const struct type *type = argument_type(call, subject_index(call));
    const struct type *amount = argument_type(call, 1);
    unsigned scale = unit->last == MICROS ? SECOND_SCALE_MAX : 0;
    if (unit->first == SECONDS && unit->last == SECONDS)
        scale = amount->collation != NULL || amount->id == TYPE_JSON ? SECOND_SCALE_MAX
                                                                     : MIN(amount->scale, SECOND_SCALE_MAX);
    bool stays = type->id == TYPE_DATE ? unit->last <= DAYS : type->id == TYPE_TIME && unit->first >= HOURS;
    if (type_is_temporal(type))
        call->type = type_temporal(stays ? type->id : TYPE_DATETIME, MAX(scale, type->scale));
    else
        call->type = moment_text_type(eval);
    return 0;
}

static int64_t whole_months_between(struct value earlier, struct value later)
{
    struct datetime from = value_datetime(earlier);
    struct datetime to = value_datetime(later);
    int64_t months = ((int64_t)to.year - from.year) * 12 + to.month - from.month;
    to.year = from.year;
    to.month = from.month;
    return months - (value_of_datetime(to).i < earlier.i);
}

static struct value timestamp_diff(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const struct unit *unit = call->prepared;
    struct value from = arguments[1], to = arguments[2];
    int64_t distance = datetime_to_micros(value_datetime(to)) - datetime_to_micros(value_datetime(from));
    if (unit->last <= MONTHS)
        distance = distance < 0 ? -whole_months_between(to, from) : whole_months_between(from, to);
    return value_of_int(distance / (field_sizes[unit->last] * unit->multiple));
}

static int resolve_unit_first(struct eval *eval, struct expr *call, struct error *err)
{
    return prepare_unit(call, 0, err) < 0 ? -1 : result_int(eval, call, err);
}

static struct value extract(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const struct unit *unit = call->prepared;
    const struct type *type = argument_type(call, 1);
    struct value moment;
    if (unit->last <= DAYS)
        moment = convert_to_datetime(eval, arguments[1], type,
                                     unit->multiple == 7 ? DATES_REAL : loose_date_rules(eval, type));
    else
        moment = convert_to_moment(eval, arguments[1], type).value;
    if (value_is_null(moment))
        return moment;
    struct datetime parts = value_datetime(moment);
    unsigned year;
    if (unit->multiple > 1)
        return value_of_int(unit->first == MONTHS ? (parts.month + 2) / 3
                                                  : week_of(parts, eval->default_week_format, &year));
    uint32_t fields[FIELD_COUNT] = {parts.year,   parts.month,  parts.day,        parts.hour,
                                    parts.minute, parts.second, parts.microsecond};
    int64_t number = 0;
    for (enum field field = unit->first; field <= unit->last; field++)
        number = number * (field == MICROS ? MICROS_PER_SECOND : 100) + fields[field];
    return value_of_int(parts.is_negative ? -number : number);
}

static unsigned common_scale(struct eval *eval, const struct expr *call)
{
    unsigned first = expr_second_scale(eval, call->arguments[0], call->builtin->variant != 0);
    unsigned last = expr_second_scale(eval, call->arguments[call->argument_count - 1], call->argument_count > 1);
    return MAX(first, last);
}

/* ADDTIME and SUBTIME have their sign in `variant`; TIMESTAMP has 0. */
static struct value add_time(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const struct type *type = argument_type(call, 0);
    struct value start = call->builtin->variant == 0 ? convert_to_datetime(eval, arguments[0], type, eval->sql_mode)
                                                     : convert_to_moment(eval, arguments[0], type).value;
    if (value_is_null(start) || call->argument_count == 1)
        return round_seconds(eval, start, call->type.scale);
    struct moment added = convert_to_moment(eval, arguments[1], argument_type(call, 1));
    if (value_is_null(added.value) || (added.id != TYPE_TIME && !type_is_temporal(argument_type(call, 1))))
        return VALUE_OF_NULL;
    if (added.id == TYPE_DATETIME)
        return VALUE_OF_NULL;
    int64_t amount = (call->builtin->variant < 0 ? -1 : 1) * moment_time(added.value).i;
    if (start.kind == VALUE_TIME)
        return as_result(eval, call, time_result(eval, (int128_t)start.i + amount), TYPE_TIME);
    struct value result = add_micros(start, amount);
    if (value_is_null(result) && amount > 0)
        return overflow(eval, "add_time");
    return value_datetime(result).day == 0 ? VALUE_OF_NULL : as_result(eval, call, result, TYPE_DATETIME);
}

static int resolve_add_time(struct eval *eval, struct expr *call, struct error *err)
{
    const struct type *type = argument_type(call, 0);
    if (type_is_temporal(type) || call->builtin->variant == 0)
        call->type = type_temporal(type->id == TYPE_TIME && call->builtin->variant != 0 ? TYPE_TIME : TYPE_DATETIME,
                                   common_scale(eval, call));
    else
        call->type = moment_text_type(eval);
    return 0;
}

static struct value time_difference(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    struct moment a = convert_to_moment(eval, arguments[0], argument_type(call, 0));
    struct moment b = convert_to_moment(eval, arguments[1], argument_type(call, 1));
    if (value_is_null(a.value) || a.value.kind != b.value.kind || a.id != b.id)
        return VALUE_OF_NULL;
    return time_result(eval, datetime_to_micros(value_datetime(a.value)) - datetime_to_micros(value_datetime(b.value)));
}

static int resolve_time_difference(struct eval *eval, struct expr *call, struct error *err)
{
    call->type = type_temporal(TYPE_TIME, common_scale(eval, call));
    return 0;
}

/* For CAST(x AT TIME ZONE 'UTC' AS DATETIME). */
static struct value in_utc(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    return argument_type(call, 0)->id == TYPE_TIMESTAMP ? arguments[0]
                                                        : time_zone_to_utc(eval->time_zone, arguments[0]);
}

static int resolve_in_utc(struct eval *eval, struct expr *call, struct error *err)
{
    const struct type *type = argument_type(call, 0);
    bool is_literal = call->arguments[0]->kind == EXPR_CONSTANT && (type->id == TYPE_DATETIME || type->id == TYPE_NULL);
    if (type->id != TYPE_TIMESTAMP && !is_literal)
        return error_set(err, ERR_INVALID_CAST, "Cannot cast value to TIMESTAMP WITH TIME ZONE.");
    call->type = type_temporal(TYPE_DATETIME, type->scale);
    return 0;
}

/* clang-format off */
const struct builtin interval_builtins[] = {
    {"DATE_ADD",      3, 3, {ARG_ANY},          resolve_date_add,        date_add,        0, 1},
    {"DATE_SUB",      3, 3, {ARG_ANY},          resolve_date_add,        date_add,        0, -1},
    {"ADDDATE",       2, 3, {ARG_ANY},          resolve_date_add,        date_add,        0, 1},
    {"SUBDATE",       2, 3, {ARG_ANY},          resolve_date_add,        date_add,        0, -1},
    {"TIMESTAMPADD",  3, 3, {ARG_ANY},          resolve_date_add,        date_add,        0, 2},
    {"TIMESTAMPDIFF", 3, 3, {ARG_ANY, ARG_DAY}, resolve_unit_first,      timestamp_diff},
    {"EXTRACT",       2, 2, {ARG_ANY},          resolve_unit_first,      extract},
    {"ADDTIME",       2, 2, {ARG_ANY},          resolve_add_time,        add_time,        0, 1},
    {"SUBTIME",       2, 2, {ARG_ANY},          resolve_add_time,        add_time,        0, -1},
    {"TIMESTAMP",     1, 2, {ARG_ANY},          resolve_add_time,        add_time,        0, 0},
    {"TIMEDIFF",      2, 2, {ARG_ANY},          resolve_time_difference, time_difference, 0, -1},
    {"IN UTC",        1, 1, {ARG_ANY},          resolve_in_utc,          in_utc},
    {0},
};
/* clang-format on */
