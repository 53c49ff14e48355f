#include "common/types/value.h"

#include "common/base/assert.h"
#include "common/base/rng.h"
#include "common/types/json.h"
#include "common/types/number.h"
#include "common/types/time_zone.h"

int value_compare(struct value a, struct value b, const struct collation *collation)
{
    if (value_is_null(a) || value_is_null(b))
        return !value_is_null(a) - !value_is_null(b);
    if (a.kind != b.kind)
        return decimal_compare(a, b);
    switch (a.kind) {
    case VALUE_UINT:
        return (a.u > b.u) - (a.u < b.u);
    case VALUE_DOUBLE:
        return (a.d > b.d) - (a.d < b.d);
    case VALUE_DECIMAL:
        return decimal_compare(a, b);
    case VALUE_STRING:
        return collation_compare(collation, value_slice(a), value_slice(b));
    case VALUE_JSON:
        return json_compare(value_slice(a), value_slice(b));
    default:
        return (a.i > b.i) - (a.i < b.i);
    }
}

static uint64_t hash_word(uint64_t word)
{
    return rng_next(&(struct rng){word});
}

/* The coefficient without its trailing zeros after the point, modulo 2^64: for an integer, its own bits. */
static uint64_t hash_decimal(struct value value)
{
    if (value.len == 0) {
        for (; value.scale > 0 && value.i % 10 == 0; value.scale--)
            value.i /= 10;
        return hash_word(value.u);
    }
    struct decimal_digits digits;
    decimal_get_digits(value, &digits);
    uint64_t word = 0;
    for (int i = 0; i < MAX((int)digits.count, digits.point); i++)
        word = word * 10 + (i < (int)digits.count ? (uint64_t)(digits.digits[i] - '0') : 0);
    return hash_word(digits.is_negative ? -word : word);
}

static uint64_t hash_json(struct slice json)
{
    struct buf key = {0};
    json_sort_key(json, &key);
    uint64_t hash = slice_hash(buf_slice(&key));
    buf_fini(&key);
    return hash;
}

uint64_t value_hash(struct value value, const struct collation *collation)
{
    switch (value.kind) {
    case VALUE_NULL:
        return 0;
    case VALUE_DOUBLE:
        return hash_word(value.d == 0 ? 0 : value.u);
    case VALUE_DECIMAL:
        return hash_decimal(value);
    case VALUE_STRING:
        return collation_hash(collation, value_slice(value));
    case VALUE_JSON:
        return hash_json(value_slice(value));
    default:
        return hash_word(value.u);
    }
}

bool value_identical(struct value a, struct value b)
{
    if (a.kind != b.kind || a.scale != b.scale || a.len != b.len)
        return false;
    if (a.len > 0 || a.kind == VALUE_STRING)
        return slice_equal(value_slice(a), value_slice(b));
    return value_is_null(a) || a.u == b.u;
}

static void format_members(uint64_t number, const struct type *type, struct buf *out)
{
    if (type->id == TYPE_ENUM) {
        if (number > 0 && number <= type->member_count)
            buf_put(out, type->members[number - 1]);
        return;
    }
    bool is_first = true;
    for (size_t i = 0; i < type->member_count; i++) {
        if ((number >> i & 1) == 0)
            continue;
        buf_put_string(out, is_first ? "" : ",");
        buf_put(out, type->members[i]);
        is_first = false;
    }
}

static void format_number(struct value value, const struct type *type, struct buf *out)
{
    size_t start = out->len;
    if (value.kind == VALUE_DOUBLE)
        double_format(value.d, type->id == TYPE_FLOAT, type->scale, out);
    else
        decimal_format(value, type->id == TYPE_DECIMAL ? type->scale : 0, out);
    size_t len = out->len - start;
    if ((type->is_zerofill || type->id == TYPE_YEAR) && len < type_display_length(type)) {
        size_t zeros = type_display_length(type) - len;
        buf_extend(out, zeros);
        memmove(out->data + start + zeros, out->data + start, len);
        memset(out->data + start, '0', zeros);
    }
}

void value_format(struct value value, const struct type *type, const struct time_zone *zone, struct buf *out)
{
    ASSERT(!value_is_null(value));
    if (value.kind == VALUE_STRING)
        buf_put(out, value_slice(value));
    else if (value.kind == VALUE_JSON)
        json_format(value_slice(value), false, out);
    else if (type_is_temporal(type))
        temporal_format(type->id == TYPE_TIMESTAMP ? time_zone_to_local(zone, value) : value, type->id, type->scale,
                        out);
    else if (type_class(type) == CLASS_MEMBER)
        format_members(value.u, type, out);
    else if (type->id == TYPE_BIT)
        buf_put_be(out, value.u, type_storage_bytes(type));
    else
        format_number(value, type, out);
}

void quote_string(struct slice text, struct buf *out)
{
    static const char *const escapes[] = {
        ['\0'] = "\\0", ['\n'] = "\\n", ['\r'] = "\\r", ['\''] = "''", ['\\'] = "\\\\"};
    buf_put_byte(out, '\'');
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];
        if (byte < ARRAY_LEN(escapes) && escapes[byte] != NULL)
            buf_put_string(out, escapes[byte]);
        else
            buf_put_byte(out, byte);
    }
    buf_put_byte(out, '\'');
}

static void format_bits(uint64_t bits, struct buf *out)
{
    buf_put_string(out, "b'");
    for (int bit = 63 - __builtin_clzll(bits | 1); bit >= 0; bit--)
        buf_put_byte(out, (uint8_t)('0' + (bits >> bit & 1)));
    buf_put_byte(out, '\'');
}

static void format_quoted(struct value value, const struct type *type, const struct time_zone *zone, struct buf *out)
{
    struct arena scratch = {0};
    struct buf formatted = {0};
    value_format(value, type, zone, &formatted);
    struct slice text = buf_slice(&formatted);
    const struct collation *collation = type->collation != NULL ? type->collation : COLLATION_DEFAULT;
    if (charset_convert(collation->charset, &charsets[CHARSET_UTF8MB4], &text, &scratch) == CHARSET_LOSSLESS) {
        quote_string(text, out);
    } else {
        buf_put_string(out, "0x");
        buf_put_hex(out, buf_slice(&formatted));
    }
    buf_fini(&formatted);
    arena_fini(&scratch);
}

void value_format_literal(struct value value, const struct type *type, const struct time_zone *zone, struct buf *out)
{
    if (value_is_null(value))
        buf_put_string(out, "NULL");
    else if (type->id == TYPE_BIT)
        format_bits(value.u, out);
    else if (type->id <= TYPE_DOUBLE || type->id == TYPE_YEAR)
        format_number(value, type, out);
    else
        format_quoted(value, type, zone, out);
}

static struct type nullable_type_of(struct value value, const struct collation *collation)
{
    switch (value.kind) {
    case VALUE_INT:
    case VALUE_UINT: {
        struct type type = type_integer(TYPE_BIGINT, value.kind == VALUE_UINT);
        unsigned digits = decimal_integer_digits(value);
        type.length = MAX(digits, 1) + !type.is_unsigned;
        return type;
    }
    case VALUE_DOUBLE:
        return type_of(TYPE_DOUBLE);
    case VALUE_DECIMAL: {
        unsigned scale = MIN(value.scale, DECIMAL_SCALE_MAX);
        unsigned digits = decimal_integer_digits(value);
        return type_decimal(MIN(MAX(digits, 1) + scale, DECIMAL_PRECISION_MAX), scale);
    }
    case VALUE_STRING:
        return type_varchar(charset_count(collation->charset, value_slice(value)), collation);
    case VALUE_DATETIME:
    case VALUE_TIME:
        return type_temporal(value.kind == VALUE_TIME ? TYPE_TIME : TYPE_DATETIME,
                             value_datetime(value).microsecond == 0 ? 0 : SECOND_SCALE_MAX);
    case VALUE_JSON:
        return type_of(TYPE_JSON);
    default:
        return type_of(TYPE_NULL);
    }
}

struct type value_type(struct value value, const struct collation *collation)
{
    struct type type = nullable_type_of(value, collation);
    type.is_nullable = value_is_null(value);
    return type;
}

int value_parse_number(struct slice text, struct arena *arena, struct value *value, struct type *type,
                       struct error *err)
{
    bool has_exponent = memchr(text.data, 'e', text.len) != NULL || memchr(text.data, 'E', text.len) != NULL;
    int128_t integer;
    double real;
    if (parse_integer(text, &integer) == PARSE_OK) {
        *value = integer > INT64_MAX ? value_of_uint((uint64_t)integer) : value_of_int((int64_t)integer);
    } else if (has_exponent || parse_decimal(text, arena, value) != PARSE_OK) {
        if (parse_double(text, &real) != PARSE_OK)
            return error_set(err, ERR_ILLEGAL_VALUE_FOR_TYPE, "Illegal double '%.*s' value found during parsing",
                             SLICE_PRINTF(text));
        *value = value_of_double(real);
    }
    *type = value_type(*value, NULL);
    return 0;
}

struct value value_zero(const struct type *type)
{
    static const uint8_t zeros[UINT8_MAX];
    static const uint8_t json_null[] = {JSON_NULL};
    switch (type_class(type)) {
    case CLASS_INTEGER:
        return type_has_unsigned_values(type) ? value_of_uint(0) : value_of_int(0);
    case CLASS_DECIMAL:
        return value_of_decimal(0, type->scale);
    case CLASS_REAL:
        return value_of_double(0);
    case CLASS_STRING: {
        bool is_padded = type->id == TYPE_CHAR && type->collation == COLLATION_BINARY;
        return value_of_string(slice_of(zeros, is_padded ? MIN(type->length, sizeof(zeros)) : 0));
    }
    case CLASS_MEMBER:
        return value_of_uint(type->id == TYPE_ENUM);
    case CLASS_DATETIME:
        return value_of_datetime((struct datetime){0});
    case CLASS_TIME:
        return value_of_time(0);
    case CLASS_JSON:
        return value_of_json(slice_of(json_null, sizeof(json_null)));
    default:
        return VALUE_OF_NULL;
    }
}

void values_keep(struct value *values, size_t count, struct arena *arena)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += values[i].len;
    uint8_t *bytes = total > 0 ? arena_alloc(arena, total) : NULL;
    for (size_t i = 0; total > 0 && i < count; i++) {
        if (values[i].len > 0) {
            values[i].bytes = memcpy(bytes, values[i].bytes, values[i].len);
            bytes += values[i].len;
        }
    }
}
