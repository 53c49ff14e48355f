#include "common/expr/convert.h"

#include <glib.h>
#include <math.h>

#define DESCRIBED_BYTES_MAX 6

struct value string_from_buf(struct eval *eval, struct buf *text)
{
    struct value string = value_of_string(arena_copy(eval->arena, buf_slice(text)));
    buf_fini(text);
    return string;
}

static void warn_truncated(struct eval *eval, const char *wanted, struct value value, const struct type *from)
{
    struct slice text = convert_to_own_text(eval, value, from);
    charset_convert(text_charset(from), &charsets[CHARSET_UTF8MB4], &text, eval->arena);
    eval_warn(eval, ERR_TRUNCATED_WRONG_VALUE, "Truncated incorrect %s value: '%.*s'", wanted, QUOTED(text));
}

static bool reads_as_text(struct value value, const struct type *from)
{
    return value.kind == VALUE_STRING && !from->is_bit_literal && !from->is_moment_text;
}

static struct value local_time(const struct eval *eval, struct value value, const struct type *from)
{
    return from->id == TYPE_TIMESTAMP ? time_zone_to_local(eval->time_zone, value) : value;
}

static struct value number_of_json(struct eval *eval, struct slice json)
{
    struct value scalar = json_scalar(json);
    double real = 0;
    if (json_is_number(json) || scalar.kind == VALUE_INT)
        return scalar;
    int128_t integer;
    if (json_tag(json) == JSON_STRING && parse_integer(value_slice(scalar), &integer) == PARSE_OK)
        return decimal_of_coefficient(integer, 0, eval->arena);
    if (json_tag(json) != JSON_STRING || parse_double(value_slice(scalar), &real) != PARSE_OK)
        eval_warn(eval, ERR_INVALID_JSON_VALUE_FOR_CAST, "Invalid JSON value for CAST to a number");
    return value_of_double(real);
}

struct value convert_to_number(struct eval *eval, struct value value, const struct type *from)
{
    if (reads_as_text(value, from)) {
        double real;
        enum parse_status status = parse_double(value_slice(value), &real);
        if (status != PARSE_OK && status != PARSE_BLANK)
            warn_truncated(eval, "DOUBLE", value, from);
        return value_of_double(real);
    }
    if (from->is_moment_text) {
        struct moment moment = read_moment(eval, value, from, false);
        return temporal_to_number(moment.value, moment.id, moment.scale, eval->arena);
    }
    switch (value.kind) {
    case VALUE_STRING: {
        size_t bytes = MIN(value.len, sizeof(uint64_t));
        return value_of_uint(bytes == 0 ? 0 : load_be(value.bytes + value.len - bytes, bytes));
    }
    case VALUE_DATETIME:
    case VALUE_TIME:
        return temporal_to_number(local_time(eval, value, from), from->id, from->scale, eval->arena);
    case VALUE_JSON:
        return number_of_json(eval, value_slice(value));
    default:
        return value;
    }
}

double convert_to_double(struct eval *eval, struct value value, const struct type *from)
{
    struct value number = convert_to_number(eval, value, from);
    return number.kind == VALUE_DOUBLE ? number.d : decimal_to_double(number);
}

struct value convert_to_exact(struct eval *eval, struct value value, const struct type *from)
{
    struct value exact;
    if (reads_as_text(value, from)) {
        enum parse_status status = parse_decimal(value_slice(value), eval->arena, &exact);
        if (status != PARSE_OK && status != PARSE_BLANK)
            warn_truncated(eval, "DOUBLE", value, from);
        return exact;
    }
    exact = convert_to_number(eval, value, from);
    if (exact.kind == VALUE_DOUBLE && !double_to_decimal(exact.d, eval->arena, &exact))
        warn_truncated(eval, "DECIMAL", value, from);
    return exact;
}

int128_t convert_to_integer(struct eval *eval, struct value value, const struct type *from)
{
    int128_t integer;
    if (value.kind == VALUE_INT || value.kind == VALUE_UINT)
        return value_integer(value);
    if (reads_as_text(value, from)) {
        if (parse_integer(value_slice(value), &integer) != PARSE_OK)
            warn_truncated(eval, "INTEGER", value, from);
        return integer;
    }
    if (type_is_temporal(from) && !value_is_null(temporal_round(value, 0, false)))
        value = temporal_round(value, 0, false);
    struct value number = convert_to_number(eval, value, from);
    if (number.kind == VALUE_DOUBLE)
        return number.d >= 0x1p63 ? INT64_MAX : number.d <= -0x1p63 ? INT64_MIN : llrint(number.d);
    integer = decimal_to_integer(number, ROUND_HALF_UP);
    if (integer < INT64_MIN || integer > UINT64_MAX)
        warn_truncated(eval, "DECIMAL", value, from);
    return CLAMP(integer, INT64_MIN, (int128_t)UINT64_MAX);
}

int128_t convert_to_signed(struct eval *eval, struct value value, const struct type *from)
{
    if (value.kind != VALUE_DECIMAL || decimal_to_integer(value, ROUND_HALF_UP) <= INT64_MAX)
        return convert_to_integer(eval, value, from);
    warn_truncated(eval, "DECIMAL", value, from);
    return INT64_MAX;
}

const struct charset *text_charset(const struct type *type)
{
    if (type->collation != NULL)
        return type->collation->charset;
    return &charsets[type->id == TYPE_BIT ? CHARSET_BINARY : CHARSET_UTF8MB4];
}

struct slice convert_to_own_text(struct eval *eval, struct value value, const struct type *from)
{
    if (value.kind == VALUE_STRING)
        return value_slice(value);
    struct buf text = {0};
    if (is_floating(value, from))
        double_format_within(value.d, from->id == TYPE_FLOAT, type_of(TYPE_DOUBLE).length, false, &text);
    else
        value_format(value, from, eval->time_zone, &text);
    return value_slice(string_from_buf(eval, &text));
}

const char *describe_bytes(struct eval *eval, struct slice bytes, bool is_bare)
{
    struct buf text = {0};
    for (size_t i = 0; i < MIN(bytes.len, DESCRIBED_BYTES_MAX); i++)
        buf_printf(&text, is_bare ? "%02X" : g_ascii_isprint(bytes.data[i]) ? "%c" : "\\x%02X", bytes.data[i]);
    buf_put_string(&text, bytes.len > DESCRIBED_BYTES_MAX && !is_bare ? "..." : "");
    return (const char *)string_from_buf(eval, &text).bytes;
}

struct value convert_to_text(struct eval *eval, struct value value, const struct type *from, const struct charset *to)
{
    struct slice source = convert_to_own_text(eval, value, from);
    struct slice text = source;
    if (text_charset(from) == to)
        return value_of_string(text);
    size_t loss = charset_convert(text_charset(from), to, &text, eval->arena);
    if (loss != CHARSET_LOSSLESS && text_charset(from)->id == CHARSET_BINARY)
        return eval_warn(eval, ERR_INVALID_CHARACTER_STRING, "Invalid %s character string: '%s'", to->name,
                         describe_bytes(eval, slice_after(source, loss), true));
    return value_of_string(text);
}

struct value convert_to_text_exactly(struct eval *eval, struct value value, const struct type *from,
                                     const struct charset *to)
{
    struct slice source = convert_to_own_text(eval, value, from);
    struct slice text = source;
    if (text_charset(from) == to || charset_convert(text_charset(from), to, &text, eval->arena) == CHARSET_LOSSLESS)
        return value_of_string(text);
    return eval_fail(eval, ERR_CANNOT_CONVERT_STRING, "Cannot convert string '%s' from %s to %s",
                     describe_bytes(eval, source, false), text_charset(from)->name, to->name);
}

struct value convert_to_text_implicitly(struct eval *eval, struct value value, const struct type *from,
                                        const struct charset *to)
{
    bool is_binary = text_charset(from)->id == CHARSET_BINARY;
    return (is_binary ? convert_to_text : convert_to_text_exactly)(eval, value, from, to);
}

bool date_is_allowed(struct datetime parts, uint64_t rules)
{
    if (value_of_datetime(parts).u == 0)
        return (rules & MODE_NO_ZERO_DATE) == 0;
    if (parts.month == 0 || parts.day == 0)
        return (rules & MODE_NO_ZERO_IN_DATE) == 0;
    return (rules & MODE_ALLOW_INVALID_DATES) != 0 || parts.day <= days_in_month(parts.year, parts.month);
}

static struct value value_of_parsed(const struct eval *eval, const struct parsed_temporal *parsed)
{
    struct datetime parts = parsed->parts;
    parts.microsecond += parsed->rounds_up && (eval->sql_mode & MODE_TIME_TRUNCATE_FRACTIONAL) == 0;
    if (parsed->id == TYPE_TIME)
        return value_of_time(CLAMP(datetime_time_micros(parts), -TIME_MICROS_MAX, TIME_MICROS_MAX));
    if (parts.microsecond < MICROS_PER_SECOND && !parsed->has_offset)
        return value_of_datetime(parts);
    if (!date_is_allowed(parsed->parts, DATES_REAL))
        return VALUE_OF_NULL;
    struct value shifted = datetime_from_micros(datetime_to_micros(parts) - parsed->offset_seconds * MICROS_PER_SECOND);
    return parsed->has_offset ? time_zone_to_local(eval->time_zone, shifted) : shifted;
}

struct moment read_moment(struct eval *eval, struct value value, const struct type *from, bool wants_time)
{
    if (type_is_temporal(from))
        return (struct moment){local_time(eval, value, from), from->id == TYPE_TIMESTAMP ? TYPE_DATETIME : from->id,
                               from->scale};
    if (value.kind == VALUE_JSON) {
        enum json_tag tag = json_tag(value_slice(value));
        value = json_scalar(value_slice(value));
        if (tag >= JSON_DATE && tag <= JSON_TIME)
            return (struct moment){value,
                                   tag == JSON_DATE   ? TYPE_DATE
                                   : tag == JSON_TIME ? TYPE_TIME
                                                      : TYPE_DATETIME,
                                   SECOND_SCALE_MAX};
        if (tag != JSON_STRING)
            return (struct moment){.status = PARSE_INVALID};
    }
    if (from->is_moment_text)
        wants_time = value.len < 2 || memchr(value.bytes + 1, '-', value.len - 1) == NULL;
    struct parsed_temporal parsed;
    enum parse_status status;
    if (value.kind == VALUE_STRING || type_class(from) == CLASS_MEMBER) {
        status = (wants_time ? parse_time : parse_datetime)(convert_to_own_text(eval, value, from), &parsed);
    } else {
        if (value.kind == VALUE_DOUBLE)
            double_to_decimal(value.d, eval->arena, &value);
        status = (wants_time ? number_to_time : number_to_datetime)(value, &parsed);
    }
    if (status == PARSE_BLANK || status == PARSE_INVALID)
        return (struct moment){.status = status};
    value = value_of_parsed(eval, &parsed);
    return (struct moment){value, parsed.id, parsed.scale, value_is_null(value) ? PARSE_INVALID : status};
}

struct value moment_datetime(struct eval *eval, struct value moment)
{
    if (moment.kind != VALUE_TIME)
        return moment;
    eval->borrowed_date_count++;
    struct type date = type_of(TYPE_DATE);
    return datetime_from_micros(datetime_to_micros(value_datetime(datetime_date(eval_now(eval, &date)))) + moment.i);
}

struct value moment_time(struct value moment)
{
    return moment.kind == VALUE_DATETIME ? value_of_time(datetime_time_micros(value_datetime(moment))) : moment;
}

struct value convert_to_datetime(struct eval *eval, struct value value, const struct type *from, uint64_t rules)
{
    struct moment moment = read_moment(eval, value, from, false);
    struct value datetime = moment_datetime(eval, moment.value);
    if (type_is_temporal(from))
        return date_is_allowed(value_datetime(datetime), rules | MODE_ALLOW_INVALID_DATES) ? datetime : VALUE_OF_NULL;
    if (value_is_null(datetime) ||
        !date_is_allowed(value_datetime(datetime), rules | (eval->sql_mode & MODE_ALLOW_INVALID_DATES))) {
        struct slice text = convert_to_own_text(eval, value, from);
        return eval_warn(eval, ERR_TRUNCATED_WRONG_VALUE, "Incorrect datetime value: '%.*s'", QUOTED(text));
    }
    if (moment.status != PARSE_OK)
        warn_truncated(eval, moment.id == TYPE_DATE ? "date" : "datetime", value, from);
    return datetime;
}

struct moment convert_to_moment(struct eval *eval, struct value value, const struct type *from)
{
    struct moment moment = read_moment(eval, value, from, true);
    if (moment.value.kind == VALUE_DATETIME && !type_is_temporal(from) &&
        !date_is_allowed(value_datetime(moment.value), DATES_LOOSE))
        moment = (struct moment){.status = PARSE_INVALID};
    if (moment.status != PARSE_OK)
        warn_truncated(eval, "time", value, from);
    if (moment.status == PARSE_OVERFLOW && value.kind != VALUE_STRING)
        moment.value = VALUE_OF_NULL;
    return moment;
}

struct value convert_to_time(struct eval *eval, struct value value, const struct type *from)
{
    return moment_time(convert_to_moment(eval, value, from).value);
}

struct value round_seconds(const struct eval *eval, struct value value, unsigned scale)
{
    if (value_is_null(value))
        return value;
    return temporal_round(value, scale, (eval->sql_mode & MODE_TIME_TRUNCATE_FRACTIONAL) != 0);
}

int year_of_number(int128_t number, bool zero_is_2000)
{
    if (number == 0 && !zero_is_2000)
        return 0;
    if (number >= 0 && number <= 99)
        return (int)year_of_two_digits((unsigned)number);
    return number >= 1901 && number <= 2155 ? (int)number : -1;
}

static enum json_tag json_tag_of(struct value value, const struct type *from)
{
    static const enum json_tag by_kind[] = {
        [VALUE_NULL] = JSON_NULL,     [VALUE_INT] = JSON_INT,         [VALUE_UINT] = JSON_UINT,
        [VALUE_DOUBLE] = JSON_DOUBLE, [VALUE_DECIMAL] = JSON_DECIMAL, [VALUE_DATETIME] = JSON_DATETIME,
        [VALUE_TIME] = JSON_TIME,
    };
    if (value_is_null(value))
        return JSON_NULL;
    if (from->is_boolean)
        return value.i != 0 ? JSON_TRUE : JSON_FALSE;
    if (from->collation != NULL || from->id == TYPE_BIT)
        return text_charset(from)->id == CHARSET_BINARY ? JSON_BLOB : JSON_STRING;
    return from->id == TYPE_DATE ? JSON_DATE : by_kind[value.kind];
}

void convert_write_json(struct eval *eval, struct value value, const struct type *from, struct json_writer *writer)
{
    if (value.kind == VALUE_JSON) {
        json_write_document(writer, value_slice(value));
        return;
    }
    enum json_tag tag = json_tag_of(value, from);
    if (tag == JSON_STRING || tag == JSON_BLOB)
        value = convert_to_text(eval, value, from, &charsets[tag == JSON_BLOB ? CHARSET_BINARY : CHARSET_UTF8MB4]);
    json_write_scalar(writer, tag, local_time(eval, value, from));
}

struct value convert_to_json_value(struct eval *eval, struct value value, const struct type *from)
{
    if (value.kind == VALUE_JSON)
        return value;
    struct json_writer writer = {0};
    convert_write_json(eval, value, from, &writer);
    return value_of_json(json_finish(&writer, eval->arena));
}

static struct value fail_binary_json(struct eval *eval)
{
    return eval_fail(eval, ERR_INVALID_JSON_CHARSET,
                     "Cannot create a JSON value from a string with CHARACTER SET 'binary'.");
}

struct slice convert_to_json_key(struct eval *eval, struct value value, const struct type *from)
{
    if (value_is_null(value))
        return value_slice(eval_fail(eval, ERR_JSON_NULL_KEY, "JSON documents may not contain NULL member names."));
    return value_slice(from->collation == COLLATION_BINARY
                           ? fail_binary_json(eval)
                           : convert_to_text(eval, value, from, &charsets[CHARSET_UTF8MB4]));
}

struct value fail_json_too_deep(struct eval *eval)
{
    return eval_fail(eval, ERR_JSON_TOO_DEEP, "The JSON document exceeds the maximum depth.");
}

struct value convert_to_json_document(struct eval *eval, struct value value, const struct type *from,
                                      const char *function, size_t position)
{
    if (value.kind == VALUE_JSON)
        return value;
    if (!type_is_string(from))
        return eval_fail(
            eval, ERR_INVALID_TYPE_FOR_JSON,
            "Invalid data type for JSON data in argument %zu to function %s; a JSON string or JSON type is required.",
            position, function);
    if (from->collation == COLLATION_BINARY)
        return fail_binary_json(eval);
    struct slice text = value_slice(convert_to_text(eval, value, from, &charsets[CHARSET_UTF8MB4]));
    struct slice json;
    struct json_syntax_error error;
    if (json_parse(text, eval->arena, &json, &error))
        return value_of_json(json);
    if (error.is_too_deep)
        return fail_json_too_deep(eval);
    return eval_fail(eval, ERR_INVALID_JSON_TEXT_IN_PARAM,
                     "Invalid JSON text in argument %zu to function %s: \"%s\" at position %zu.", position, function,
                     error.reason, error.position);
}

bool result_fits_packet(struct eval *eval, int128_t bytes, const char *function)
{
    if (bytes > eval->max_allowed_packet)
        eval_warn(eval, ERR_RESULT_LARGER_THAN_PACKET,
                  "Result of %s() was larger than max_allowed_packet (%llu) - truncated", function,
                  (unsigned long long)eval->max_allowed_packet);
    return bytes <= eval->max_allowed_packet;
}

struct value json_result(struct eval *eval, struct json_writer *writer, const char *function)
{
    struct slice json = json_finish(writer, eval->arena);
    if (!result_fits_packet(eval, json.len, function))
        return VALUE_OF_NULL;
    return json_depth(json) > JSON_DEPTH_MAX + 1 ? fail_json_too_deep(eval) : value_of_json(json);
}

static struct value convert_to_decimal(struct eval *eval, struct value value, const struct type *from, unsigned scale)
{
    struct value exact = convert_to_exact(eval, value, from);
    return decimal_round(exact, (int)MIN(exact.scale, scale), ROUND_HALF_UP, eval->arena);
}

/* What is no date at all compares as the zero date. */
static struct value convert_to_dated(struct eval *eval, struct value value, const struct type *from,
                                     const struct type *to)
{
    if (from->id != TYPE_TIMESTAMP || to->id != TYPE_TIMESTAMP) {
        value = convert_to_datetime(eval, value, from, DATES_LOOSE);
        value = to->id == TYPE_TIMESTAMP ? time_zone_to_utc(eval->time_zone, value) : value;
    }
    value = to->id == TYPE_DATE ? datetime_date(value) : round_seconds(eval, value, to->scale);
    return value_is_null(value) ? value_zero(to) : value;
}

struct value convert_value(struct eval *eval, struct value value, const struct type *from, const struct type *to)
{
    if (value_is_null(value))
        return value;
    switch (type_class(to)) {
    case CLASS_INTEGER: {
        uint64_t bits = (uint64_t)convert_to_integer(eval, value, from);
        return type_has_unsigned_values(to) ? value_of_uint(bits) : value_of_int((int64_t)bits);
    }
    case CLASS_DECIMAL:
        return convert_to_decimal(eval, value, from, to->scale);
    case CLASS_REAL:
        return value_of_double(convert_to_double(eval, value, from));
    case CLASS_STRING:
        return convert_to_text_implicitly(eval, value, from, to->collation->charset);
    case CLASS_MEMBER:
        return value_of_uint((uint64_t)convert_to_integer(eval, value, from));
    case CLASS_DATETIME:
        return convert_to_dated(eval, value, from, to);
    case CLASS_TIME:
        return round_seconds(eval, convert_to_time(eval, value, from), to->scale);
    case CLASS_JSON:
        return convert_to_json_value(eval, value, from);
    default:
        return VALUE_OF_NULL;
    }
}

int eval_convert(struct eval *eval, struct value *value, const struct type *from, const struct type *to,
                 struct error *err)
{
    *value = convert_value(eval, *value, from, to);
    return eval_finish(eval, err);
}
