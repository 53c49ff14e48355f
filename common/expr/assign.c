/* Storing a value in a column. Each step gives the nearest value that fits, whether or not it has reported. */
#include <float.h>
#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "common/expr/convert.h"

#define TIMESTAMP_SECONDS_MAX INT32_MAX

struct assignment {
    struct eval *eval;
    struct value value;
    const struct type *from;
    const struct type *to;
    const char *column;
    uint64_t row_number;
};

#define AT_COLUMN " for column '%s' at row %" PRIu64

static void warn_out_of_range(const struct assignment *a)
{
    eval_warn(a->eval, ERR_DATA_OUT_OF_RANGE, "Out of range value" AT_COLUMN, a->column, a->row_number);
}

static void warn_truncated(const struct assignment *a)
{
    eval_warn(a->eval, ERR_DATA_TRUNCATED, "Data truncated" AT_COLUMN, a->column, a->row_number);
}

static void note_truncated(const struct assignment *a)
{
    warnings_add(&a->eval->warnings, LEVEL_NOTE, ERR_DATA_TRUNCATED, "Data truncated" AT_COLUMN, a->column,
                 a->row_number);
}

static void warn_incorrect(const struct assignment *a, enum error_code code, const char *wanted)
{
    struct slice text = convert_to_own_text(a->eval, a->value, a->from);
    eval_warn(a->eval, code, "Incorrect %s value: '%.*s'" AT_COLUMN, wanted, QUOTED(text), a->column, a->row_number);
}

static void fail_too_long(const struct assignment *a)
{
    eval_fail(a->eval, ERR_DATA_TOO_LONG, "Data too long" AT_COLUMN, a->column, a->row_number);
}

static bool is_text(const struct assignment *a)
{
    return a->value.kind == VALUE_STRING && !a->from->is_bit_literal;
}

/* An exact half rounds away from zero, and a double to the even neighbour. */
static int128_t read_integer(const struct assignment *a, enum parse_status *status)
{
    struct value number;
    *status = PARSE_OK;
    if (is_text(a))
        *status = parse_decimal(value_slice(a->value), a->eval->arena, &number);
    else if (type_is_temporal(a->from))
        return convert_to_integer(a->eval, a->value, a->from);
    else
        number = convert_to_number(a->eval, a->value, a->from);
    if (number.kind == VALUE_DOUBLE)
        return (int128_t)rint(CLAMP(number.d, -0x1p100, 0x1p100));
    if (number.kind == VALUE_DECIMAL && !is_text(a) && a->to->is_unsigned && decimal_sign(number) < 0)
        return -1;
    return decimal_to_integer(number, ROUND_HALF_UP);
}

static struct value assign_integer(const struct assignment *a)
{
    enum parse_status status = PARSE_OK;
    int128_t number = a->value.kind == VALUE_INT ? a->value.i : read_integer(a, &status);
    int128_t fitted = CLAMP(number, type_integer_min(a->to), type_integer_max(a->to));
    if (a->to->id == TYPE_YEAR) {
        if (type_is_temporal(a->from))
            number = value_datetime(convert_to_datetime(a->eval, a->value, a->from, DATES_LOOSE)).year;
        bool zero_is_2000 = is_text(a) && a->value.len != strlen("0000") && status <= PARSE_TRAILING;
        int year = year_of_number(number, zero_is_2000);
        number = year;
        fitted = MAX(year, 0);
    }
    if (fitted != number)
        warn_out_of_range(a);
    else if (status == PARSE_TRAILING)
        warn_truncated(a);
    else if (status != PARSE_OK)
        warn_incorrect(a, ERR_INCORRECT_VALUE_FOR_FIELD, "integer");
    return type_has_unsigned_values(a->to) ? value_of_uint((uint64_t)fitted) : value_of_int((int64_t)fitted);
}

static struct value assign_bits(const struct assignment *a)
{
    int128_t number = 0;
    if (a->value.kind == VALUE_STRING) {
        for (size_t i = 0; i < a->value.len && number <= UINT64_MAX; i++)
            number = number << 8 | a->value.bytes[i];
    } else if (a->value.kind == VALUE_DECIMAL && decimal_sign(a->value) < 0) {
        warn_out_of_range(a);
    } else {
        number = (uint64_t)convert_to_integer(a->eval, a->value, a->from);
    }
    if (number <= type_integer_max(a->to))
        return value_of_uint((uint64_t)number);
    (a->eval->is_strict ? fail_too_long : warn_out_of_range)(a);
    return value_of_uint(type_integer_max(a->to));
}

static struct value assign_decimal(const struct assignment *a)
{
    struct arena *arena = a->eval->arena;
    struct value number;
    enum parse_status status = PARSE_OK;
    if (is_text(a))
        status = parse_decimal(value_slice(a->value), arena, &number);
    else if ((number = convert_to_number(a->eval, a->value, a->from)).kind == VALUE_DOUBLE)
        double_to_decimal(number.d, arena, &number);
    if (status == PARSE_TRAILING && !a->eval->is_strict)
        note_truncated(a);
    else if (status != PARSE_OK && status != PARSE_OVERFLOW)
        warn_incorrect(a, ERR_INCORRECT_VALUE_FOR_FIELD, "decimal");

    bool is_negative = decimal_sign(number) < 0;
    if (is_negative && a->to->is_unsigned) {
        warn_out_of_range(a);
        return value_zero(a->to);
    }
    struct value rounded = decimal_round(number, a->to->scale, ROUND_HALF_UP, arena);
    if (decimal_integer_digits(rounded) > a->to->length - a->to->scale) {
        warn_out_of_range(a);
        return decimal_limit(a->to->length, a->to->scale, is_negative, arena);
    }
    if (number.scale > rounded.scale && decimal_compare(number, rounded) != 0)
        note_truncated(a);
    return rounded;
}

static struct value assign_real(const struct assignment *a)
{
    double number;
    enum parse_status status = PARSE_OK;
    if (is_text(a))
        status = parse_double(value_slice(a->value), &number);
    else
        number = convert_to_double(a->eval, a->value, a->from);
    if (status != PARSE_OK)
        (status == PARSE_OVERFLOW ? warn_out_of_range : warn_truncated)(a);

    double limit = a->to->id == TYPE_FLOAT ? FLT_MAX : DBL_MAX;
    if (a->to->scale != SCALE_FLOATING) {
        limit = fmin(limit, pow(10, a->to->length - a->to->scale) - 1 / pow(10, a->to->scale));
        number = floor(number) + double_round(number - floor(number), a->to->scale, false);
    }
    double fitted = CLAMP(number, a->to->is_unsigned ? 0 : -limit, limit);
    if (fitted != number)
        warn_out_of_range(a);
    return value_of_double(a->to->id == TYPE_FLOAT ? (float)fitted : fitted);
}

/* The text in the column's character set. Bytes that are malformed there end it. */
static struct slice read_text(const struct assignment *a)
{
    const struct charset *from = text_charset(a->from);
    const struct charset *to = text_charset(a->to);
    struct slice source = convert_to_own_text(a->eval, a->value, a->from);
    struct slice text = source;
    size_t loss = charset_convert(from, to, &text, a->eval->arena);
    if (loss == CHARSET_LOSSLESS)
        return text;
    eval_warn(a->eval, ERR_INCORRECT_VALUE_FOR_FIELD, "Incorrect string value: '%s'" AT_COLUMN,
              describe_bytes(a->eval, slice_after(source, loss), false), a->column, a->row_number);
    return from == to || from->id == CHARSET_BINARY ? slice_of(source.data, loss) : text;
}

/* A double loses digits rather than overflow a short column. */
static struct slice fit_double(const struct assignment *a)
{
    struct buf text = {0};
    double_format_within(a->value.d, a->from->id == TYPE_FLOAT, a->to->length, true, &text);
    return value_slice(string_from_buf(a->eval, &text));
}

static struct value assign_string(const struct assignment *a)
{
    const struct charset *charset = a->to->collation->charset;
    bool is_binary = charset->id == CHARSET_BINARY;
    struct slice text = is_floating(a->value, a->from) ? fit_double(a) : read_text(a);
    struct slice kept = charset_prefix(charset, text, a->to->length);
    if (a->to->id == TYPE_TEXT && text.len > a->to->length)
        kept.len = charset_valid_bytes(charset, slice_of(text.data, a->to->length));

    if (kept.len < (is_binary ? text : text_without_trailing_spaces(text)).len)
        (a->eval->is_strict ? fail_too_long : warn_truncated)(a);
    else if (kept.len < text.len && a->to->id != TYPE_CHAR)
        note_truncated(a);

    if (a->to->id != TYPE_CHAR)
        return value_of_string(kept);
    if (!is_binary)
        return value_of_string(text_without_trailing_spaces(kept));
    uint8_t *padded = ARENA_ARRAY(a->eval->arena, uint8_t, a->to->length + 1);
    if (kept.len > 0)
        memcpy(padded, kept.data, kept.len);
    return value_of_string(slice_of(padded, a->to->length));
}

/* From 1; 0 if there is none. Spaces after a name count, even where the collation pads. */
static uint64_t find_member(const struct type *type, struct slice name)
{
    if (type->collation != COLLATION_BINARY && text_without_trailing_spaces(name).len < name.len)
        return 0;
    for (size_t i = 0; i < type->member_count; i++) {
        if (collation_compare(type->collation, type->members[i], name) == 0)
            return i + 1;
    }
    return 0;
}

/* Returns whether every name is a member's. */
static bool find_members(const struct type *type, struct slice names, uint64_t *number)
{
    if (type->id == TYPE_ENUM)
        return (*number = find_member(type, names)) != 0;
    bool are_all_known = names.len == 0 || names.data[names.len - 1] != ',';
    for (*number = 0; names.len > 0;) {
        uint64_t member = find_member(type, text_take_item(&names, ','));
        *number |= member == 0 ? 0 : UINT64_C(1) << (member - 1);
        are_all_known = are_all_known && member != 0;
    }
    return are_all_known;
}

static struct value assign_member(const struct assignment *a)
{
    bool is_enum = a->to->id == TYPE_ENUM;
    uint64_t greatest = is_enum ? a->to->member_count : UINT64_MAX >> (64 - a->to->member_count);
    int128_t number;
    if (type_equal(a->from, a->to))
        return a->value;
    if (a->from->collation != NULL || a->from->id >= TYPE_DATE) {
        struct slice names = convert_to_own_text(a->eval, a->value, a->from);
        charset_convert(text_charset(a->from), text_charset(a->to), &names, a->eval->arena);
        struct slice trimmed = text_without_trailing_spaces(names);
        bool is_padded_set = !is_enum && trimmed.len < names.len;
        uint64_t found;
        if (find_members(a->to, a->to->collation == COLLATION_BINARY ? names : trimmed, &found) &&
            (found != 0 || !is_padded_set))
            return value_of_uint(found);
        if (found != 0 || is_padded_set || parse_integer(names, &number) != PARSE_OK || number < 0 ||
            number > greatest) {
            warn_truncated(a);
            return value_of_uint(found);
        }
        return value_of_uint((uint64_t)number);
    }
    number = decimal_to_integer(convert_to_exact(a->eval, a->value, a->from), ROUND_TOWARD_ZERO);
    if (number >= is_enum && number <= greatest)
        return value_of_uint((uint64_t)number);
    warn_truncated(a);
    if (a->value.kind != VALUE_UINT)
        number = CLAMP(number, INT64_MIN, INT64_MAX);
    return value_of_uint(is_enum ? 0 : (uint64_t)number & greatest);
}

/* MySQL's error names the value, but its warning tells only whether it was malformed or out of range. */
static void warn_bad_moment(const struct assignment *a, bool is_out_of_range)
{
    if (a->eval->is_strict)
        warn_incorrect(a, ERR_TRUNCATED_WRONG_VALUE, a->to->id == TYPE_TIMESTAMP ? "datetime" : type_name(a->to));
    else
        (is_out_of_range ? warn_out_of_range : warn_truncated)(a);
}

/* For the time of a DATETIME that goes into a DATE, and its date when it goes into a TIME. */
static void note_part_dropped(const struct assignment *a)
{
    struct slice text = convert_to_own_text(a->eval, a->value, a->from);
    if ((a->eval->sql_mode & MODE_STRICT) == 0)
        note_truncated(a);
    else
        warnings_add(&a->eval->warnings, LEVEL_NOTE, ERR_TRUNCATED_WRONG_VALUE, "Incorrect %s value: '%.*s'" AT_COLUMN,
                     type_name(a->to), QUOTED(text), a->column, a->row_number);
}

static struct value assign_time(const struct assignment *a)
{
    struct moment moment = read_moment(a->eval, a->value, a->from, true);
    if (moment.status != PARSE_OK && moment.status != PARSE_BLANK)
        warn_bad_moment(a, moment.status == PARSE_OVERFLOW || a->value.kind != VALUE_STRING);
    else if (moment.value.kind == VALUE_DATETIME && is_text(a))
        note_part_dropped(a);
    return value_is_null(moment.value) ? value_zero(a->to)
                                       : round_seconds(a->eval, moment_time(moment.value), a->to->scale);
}

/* Gives NULL outside TIMESTAMP's range. */
static struct value to_timestamp(const struct assignment *a, struct value local)
{
    struct eval *eval = a->eval;
    if (local.u == 0)
        return local;
    if (!date_is_allowed(value_datetime(local), DATES_REAL))
        return VALUE_OF_NULL;
    struct value utc = time_zone_to_utc(eval->time_zone, local);
    if (a->from->id == TYPE_TIMESTAMP)
        utc = round_seconds(eval, a->value, a->to->scale);
    int64_t seconds = datetime_to_epoch_micros(utc) / MICROS_PER_SECOND;
    if (seconds < 1 || seconds > TIMESTAMP_SECONDS_MAX)
        return VALUE_OF_NULL;
    if (a->from->id != TYPE_TIMESTAMP && time_zone_to_local(eval->time_zone, utc).u != local.u) {
        if (eval->is_strict)
            return VALUE_OF_NULL;
        eval_warn(eval, ERR_INVALID_TIMESTAMP, "Invalid TIMESTAMP value in column '%s' at row %" PRIu64, a->column,
                  a->row_number);
    }
    return utc;
}

static bool is_beyond_dates(const struct assignment *a)
{
    if (a->from->id > TYPE_DOUBLE)
        return false;
    double number = convert_to_double(a->eval, a->value, a->from);
    return number < 0 || number >= 1e14;
}

static struct value assign_datetime(const struct assignment *a)
{
    struct moment moment = read_moment(a->eval, a->value, a->from, false);
    struct value given = moment_datetime(a->eval, moment.value);
    struct value stored = VALUE_OF_NULL;
    if (!value_is_null(given) && date_is_allowed(value_datetime(given), a->eval->sql_mode))
        stored = round_seconds(a->eval, given, a->to->scale);
    if (!value_is_null(stored) && a->to->id == TYPE_TIMESTAMP)
        stored = to_timestamp(a, stored);
    if (value_is_null(stored) || moment.status != PARSE_OK)
        warn_bad_moment(a, value_is_null(given) ? is_beyond_dates(a) : value_is_null(stored));
    if (value_is_null(stored))
        return value_zero(a->to);
    if (a->to->id != TYPE_DATE)
        return stored;
    if (datetime_date(stored).u != stored.u && moment.status == PARSE_OK)
        note_part_dropped(a);
    return datetime_date(stored);
}

static struct value assign_json(const struct assignment *a)
{
    if (a->value.kind == VALUE_JSON || a->from->collation == COLLATION_BINARY)
        return convert_to_json_document(a->eval, a->value, a->from, "", 0);
    struct json_syntax_error error = {.reason = "not a JSON text, may need CAST"};
    struct slice json;
    if (a->from->collation != NULL && json_parse(read_text(a), a->eval->arena, &json, &error))
        return value_of_json(json);
    if (error.is_too_deep)
        return fail_json_too_deep(a->eval);
    return eval_fail(a->eval, ERR_INVALID_JSON_TEXT,
                     "Invalid JSON text: \"%s\" at position %zu in value for column '%s'.", error.reason,
                     error.position, a->column);
}

int eval_assign(struct eval *eval, struct value *value, const struct type *from, const struct type *to,
                const char *column, uint64_t row_number, struct error *err)
{
    static struct value (*const by_class[])(const struct assignment *) = {
        [CLASS_INTEGER] = assign_integer, [CLASS_DECIMAL] = assign_decimal, [CLASS_REAL] = assign_real,
        [CLASS_STRING] = assign_string,   [CLASS_MEMBER] = assign_member,   [CLASS_DATETIME] = assign_datetime,
        [CLASS_TIME] = assign_time,       [CLASS_JSON] = assign_json,
    };
    if (value_is_null(*value) || to->id == TYPE_NULL)
        return 0;
    struct assignment assignment = {eval, *value, from, to, column, row_number};
    *value = (to->id == TYPE_BIT ? assign_bits : by_class[type_class(to)])(&assignment);
    return eval_finish(eval, err);
}
