#include "common/types/ordered.h"

enum { ESCAPED_ZERO = 0xff, END_OF_BYTES = 0x01 };
enum { SIGN_NEGATIVE = 1, SIGN_ZERO = 2, SIGN_POSITIVE = 3 };

#define POINT_BIAS 0x8000

void ordered_invert(struct buf *out, size_t start)
{
    for (size_t i = start; i < out->len; i++)
        out->data[i] ^= 0xff;
}

void ordered_escape(struct buf *out, size_t start)
{
    size_t zeros = 0;
    size_t end = out->len;
    if (start == end || memchr(out->data + start, 0, end - start) == NULL)
        return;
    for (size_t i = start; i < end; i++)
        zeros += out->data[i] == 0;
    buf_extend(out, zeros);
    while (zeros > 0) {
        uint8_t byte = out->data[--end];
        if (byte == 0)
            out->data[end + zeros--] = ESCAPED_ZERO;
        out->data[end + zeros] = byte;
    }
}

void ordered_terminate(struct buf *out)
{
    buf_put_be(out, END_OF_BYTES, 2);
}

void ordered_put_bytes(struct buf *out, struct slice bytes)
{
    size_t start = out->len;
    buf_put(out, bytes);
    ordered_escape(out, start);
    ordered_terminate(out);
}

void ordered_read_bytes(struct reader *reader, uint8_t mask, struct buf *bytes)
{
    while (!reader->failed) {
        uint8_t byte = read_byte(reader) ^ mask;
        uint8_t escape = byte == 0 ? read_byte(reader) ^ mask : ESCAPED_ZERO;
        if (escape == END_OF_BYTES)
            return;
        if (escape != ESCAPED_ZERO)
            reader_fail(reader);
        if (bytes != NULL)
            buf_put_byte(bytes, byte);
    }
}

void ordered_put_digits(struct buf *out, const struct decimal_digits *digits)
{
    buf_put_byte(out, digits->count == 0 ? SIGN_ZERO : digits->is_negative ? SIGN_NEGATIVE : SIGN_POSITIVE);
    if (digits->count == 0)
        return;
    size_t start = out->len;
    buf_put_be(out, (uint16_t)(digits->point + POINT_BIAS), 2);
    for (size_t i = 0; i < digits->count; i += 2) {
        int low = i + 1 < digits->count ? digits->digits[i + 1] - '0' : 0;
        buf_put_byte(out, (uint8_t)(1 + (digits->digits[i] - '0') * 10 + low));
    }
    buf_put_byte(out, 0);
    if (digits->is_negative)
        ordered_invert(out, start);
}

void ordered_read_digits(struct reader *reader, uint8_t mask, struct decimal_digits *digits)
{
    uint8_t sign = read_byte(reader) ^ mask;
    digits->is_negative = sign == SIGN_NEGATIVE;
    digits->point = 0;
    digits->count = 0;
    if (sign == SIGN_ZERO)
        return;
    if (digits->is_negative)
        mask ^= 0xff;
    else if (sign != SIGN_POSITIVE)
        reader_fail(reader);
    digits->point = (int)(read_be(reader, 2) ^ (mask * 0x101u)) - POINT_BIAS;
    for (unsigned pair; !reader->failed && (pair = read_byte(reader) ^ mask) != 0;) {
        if (pair > 100 || digits->count + 2 > sizeof(digits->digits)) {
            reader_fail(reader);
            return;
        }
        digits->digits[digits->count++] = (char)('0' + (pair - 1) / 10);
        digits->digits[digits->count++] = (char)('0' + (pair - 1) % 10);
    }
    if (digits->count > 0 && digits->digits[digits->count - 1] == '0')
        digits->count--;
}
