/* One value as bytes whose length is known from outside. Private to the codecs.
 *
 * A NULL takes no bytes. Any other value is its kind, a decimal's scale, and then either the bytes that it points at,
 * or its 64-bit word, lowest byte first, without the high bytes that only repeat the sign. */
#pragma once

#include "common/types/decimal.h"
#include "common/types/json.h"

static inline bool cell_holds_bytes(struct value value)
{
    return value.len > 0 || value.kind == VALUE_STRING;
}

static inline size_t cell_payload_bytes(struct value value)
{
    return cell_holds_bytes(value) ? value.len : 8 - (size_t)__builtin_clrsbll(value.i) / 8;
}

static inline size_t cell_bytes(struct value value)
{
    return value_is_null(value) ? 0 : 1 + (value.kind == VALUE_DECIMAL) + cell_payload_bytes(value);
}

static inline void cell_put(struct buf *out, struct value value)
{
    if (value_is_null(value))
        return;
    buf_put_byte(out, value.kind);
    if (value.kind == VALUE_DECIMAL)
        buf_put_byte(out, value.scale);
    if (cell_holds_bytes(value))
        buf_put(out, value_slice(value));
    else
        buf_put_le(out, value.u, cell_payload_bytes(value));
}

/* False if it is malformed. */
static inline bool cell_get(const uint8_t *cell, size_t len, struct value *value)
{
    if (len == 0) {
        *value = VALUE_OF_NULL;
        return true;
    }
    uint8_t kind = cell[0];
    size_t header = kind == VALUE_DECIMAL ? 2 : 1;
    if (UNLIKELY(kind == VALUE_NULL || kind > VALUE_JSON || len < header + (kind != VALUE_STRING)))
        return false;
    uint8_t scale = kind == VALUE_DECIMAL ? cell[1] : 0;
    size_t payload = len - header;
    if (kind == VALUE_STRING || kind == VALUE_JSON || payload > 8) {
        *value = (struct value){.kind = kind, .scale = scale, .len = (uint32_t)payload, .bytes = cell + header};
        return kind == VALUE_STRING || (kind == VALUE_JSON && json_is_well_formed(value_slice(*value))) ||
               (kind == VALUE_DECIMAL && payload <= DECIMAL_WIDE_BYTES_MAX && scale <= DECIMAL_DIGITS_MAX);
    }
    uint64_t word = (uint64_t)(int8_t)cell[len - 1];
    for (size_t i = len - 1; i > header; i--)
        word = word << 8 | cell[i - 1];
    *value = (struct value){.kind = kind, .scale = scale, .u = word};
    return scale <= DECIMAL_DIGITS_MAX;
}
