#include "common/codec/key.h"

#include <inttypes.h>

#include "common/types/json.h"
#include "common/types/ordered.h"

#define TABLE_MARK "t"
#define ROW_MARK "_r"
#define INDEX_MARK "_i"

/* A descending datum has all its bytes inverted, so its flag is above 0x80. */
enum datum_flag {
    DATUM_NULL = 1,
    DATUM_BYTES = 2,
    DATUM_INT = 3,
    DATUM_UINT = 4,
    DATUM_DOUBLE = 5,
    DATUM_DECIMAL = 6,
};

void key_put_table_prefix(struct buf *key, int64_t table_id)
{
    buf_put(key, SLICE_LITERAL(TABLE_MARK));
    ordered_put_int(key, table_id);
}

void key_put_row_prefix(struct buf *key, int64_t table_id)
{
    key_put_table_prefix(key, table_id);
    buf_put(key, SLICE_LITERAL(ROW_MARK));
}

void key_put_index_prefix(struct buf *key, int64_t table_id, int64_t index_id)
{
    key_put_table_prefix(key, table_id);
    buf_put(key, SLICE_LITERAL(INDEX_MARK));
    ordered_put_int(key, index_id);
}

void key_put_integer_handle(struct buf *key, struct value handle)
{
    if (handle.kind == VALUE_UINT)
        buf_put_be(key, handle.u, KEY_INTEGER_HANDLE_BYTES);
    else
        ordered_put_int(key, handle.i);
}

struct value key_read_integer_handle(struct reader *key, bool is_unsigned)
{
    return is_unsigned ? value_of_uint(read_be(key, KEY_INTEGER_HANDLE_BYTES)) : value_of_int(ordered_read_int(key));
}

static struct slice indexed_prefix(struct slice text, struct key_part part)
{
    return part.prefix_length == 0 ? text : charset_prefix(part.type->collation->charset, text, part.prefix_length);
}

static void put_ascending(struct buf *key, struct value value, struct key_part part)
{
    size_t body = key->len + 1;
    switch (value.kind) {
    case VALUE_NULL:
        buf_put_byte(key, DATUM_NULL);
        break;
    case VALUE_STRING:
    case VALUE_JSON:
        buf_put_byte(key, DATUM_BYTES);
        if (value.kind == VALUE_JSON)
            json_sort_key(value_slice(value), key);
        else
            collation_sort_key(part.type->collation, indexed_prefix(value_slice(value), part), key);
        ordered_escape(key, body);
        ordered_terminate(key);
        break;
    case VALUE_DOUBLE:
        buf_put_byte(key, DATUM_DOUBLE);
        buf_put_be(key, value.d < 0 ? ~value.u : value.u | ORDERED_SIGN_BIT, 8);
        break;
    case VALUE_DECIMAL: {
        struct decimal_digits digits;
        decimal_get_digits(value, &digits);
        buf_put_byte(key, DATUM_DECIMAL);
        ordered_put_digits(key, &digits);
        break;
    }
    default:
        buf_put_byte(key, value.kind == VALUE_UINT ? DATUM_UINT : DATUM_INT);
        key_put_integer_handle(key, value);
    }
}

void key_put_datum(struct buf *key, struct value value, struct key_part part)
{
    size_t start = key->len;
    put_ascending(key, value, part);
    if (part.is_descending)
        ordered_invert(key, start);
}

void key_put_string_prefix(struct buf *key, struct slice prefix, struct key_part part)
{
    size_t start = key->len;
    buf_put_byte(key, DATUM_BYTES);
    collation_sort_key_prefix(part.type->collation, indexed_prefix(prefix, part), key);
    ordered_escape(key, start + 1);
    if (part.is_descending)
        ordered_invert(key, start);
}

void key_advance_past_prefix(struct buf *key)
{
    while (key->len > 0 && key->data[key->len - 1] == 0xff)
        key->len--;
    if (key->len > 0)
        key->data[key->len - 1]++;
}

bool key_part_is_decodable(struct key_part part)
{
    if (!type_is_string(part.type))
        return part.type->id != TYPE_JSON;
    return part.prefix_length == 0 && part.type->collation->weights == NULL && !part.type->collation->pads_spaces;
}

/* Reads the flag, and gives the mask that undoes a descending datum's inversion. */
static enum datum_flag read_flag(struct reader *key, uint8_t *mask)
{
    uint8_t flag = read_byte(key);
    *mask = flag >= 0x80 ? 0xff : 0;
    flag ^= *mask;
    if (flag < DATUM_NULL || flag > DATUM_DECIMAL)
        reader_fail(key);
    return key->failed ? DATUM_NULL : (enum datum_flag)flag;
}

static struct value read_decimal(struct reader *key, uint8_t mask, unsigned type_scale, struct arena *arena)
{
    struct decimal_digits digits;
    ordered_read_digits(key, mask, &digits);
    int scale = MAX((int)digits.count - digits.point, (int)type_scale);
    int count = digits.count == 0 ? 0 : digits.point + scale;
    if (key->failed || count > DECIMAL_DIGITS_MAX || scale > DECIMAL_DIGITS_MAX) {
        reader_fail(key);
        return VALUE_OF_NULL;
    }
    memset(digits.digits + digits.count, '0', (size_t)count - digits.count);
    return decimal_of_digits(digits.is_negative, slice_of(digits.digits, (size_t)count), (unsigned)scale, arena);
}

struct value key_read_datum(struct reader *key, struct key_part part, struct arena *arena)
{
    uint8_t mask;
    enum datum_flag flag = read_flag(key, &mask);
    if (flag == DATUM_NULL)
        return VALUE_OF_NULL;
    if (flag == DATUM_DECIMAL)
        return read_decimal(key, mask, part.type->scale, arena);
    if (flag == DATUM_BYTES) {
        struct buf bytes = {0};
        ordered_read_bytes(key, mask, &bytes);
        struct value text = value_of_string(arena_copy(arena, buf_slice(&bytes)));
        buf_fini(&bytes);
        return text;
    }
    uint64_t word = read_be(key, 8) ^ (mask != 0 ? UINT64_MAX : 0);
    if (flag == DATUM_UINT)
        return value_of_uint(word);
    if (flag == DATUM_DOUBLE)
        return (struct value){.kind = VALUE_DOUBLE, .u = word >= ORDERED_SIGN_BIT ? word ^ ORDERED_SIGN_BIT : ~word};
    enum value_kind kind = !type_is_temporal(part.type) ? VALUE_INT
                           : part.type->id == TYPE_TIME ? VALUE_TIME
                                                        : VALUE_DATETIME;
    return (struct value){.kind = kind, .u = word ^ ORDERED_SIGN_BIT};
}

struct slice key_skip_datum(struct reader *key)
{
    struct slice start = key->rest;
    uint8_t mask;
    struct decimal_digits digits;
    enum datum_flag flag = read_flag(key, &mask);
    if (flag == DATUM_BYTES)
        ordered_read_bytes(key, mask, NULL);
    else if (flag == DATUM_DECIMAL)
        ordered_read_digits(key, mask, &digits);
    else if (flag != DATUM_NULL)
        read_bytes(key, 8);
    return key->failed ? SLICE_NONE : slice_of(start.data, start.len - key->rest.len);
}

struct key_info key_parse(struct slice key)
{
    if (key.len < KEY_TABLE_PREFIX_BYTES || !slice_has_prefix(key, SLICE_LITERAL(TABLE_MARK)))
        return (struct key_info){.kind = KEY_OTHER, .rest = key};
    struct reader reader = reader_of(slice_after(key, strlen(TABLE_MARK)));
    struct key_info info = {.kind = KEY_TABLE, .table_id = ordered_read_int(&reader)};
    if (slice_has_prefix(reader.rest, SLICE_LITERAL(ROW_MARK))) {
        info.kind = KEY_ROW;
        read_bytes(&reader, strlen(ROW_MARK));
    } else if (key.len >= KEY_INDEX_PREFIX_BYTES && slice_has_prefix(reader.rest, SLICE_LITERAL(INDEX_MARK))) {
        info.kind = KEY_INDEX;
        read_bytes(&reader, strlen(INDEX_MARK));
        info.index_id = ordered_read_int(&reader);
    }
    info.rest = reader.rest;
    return info;
}

void key_format(struct slice key, enum handle_form form, struct buf *out)
{
    struct key_info info = key_parse(key);
    if (info.kind != KEY_OTHER)
        buf_printf(out, "t_%" PRId64 "_", info.table_id);
    if (info.kind == KEY_INDEX)
        buf_printf(out, "i_%" PRId64 "_", info.index_id);
    if (info.kind == KEY_ROW)
        buf_put_string(out, info.rest.len == 0 ? "r" : "r_");
    if (info.kind == KEY_ROW && form != HANDLE_DATUMS && info.rest.len == KEY_INTEGER_HANDLE_BYTES) {
        struct reader handle = reader_of(info.rest);
        decimal_format(key_read_integer_handle(&handle, form == HANDLE_UNSIGNED), 0, out);
    } else {
        buf_put_hex(out, info.rest);
    }
}
