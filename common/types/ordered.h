/* Encodings whose order under memcmp is that of their values, and of which none is a prefix of another.
 * Keys are made of them, so they never change. */
#pragma once

#include "common/types/decimal.h"

#define ORDERED_SIGN_BIT (UINT64_C(1) << 63)

static inline void ordered_put_int(struct buf *out, int64_t number)
{
    buf_put_be(out, (uint64_t)number ^ ORDERED_SIGN_BIT, 8);
}

static inline int64_t ordered_read_int(struct reader *reader)
{
    return (int64_t)(read_be(reader, 8) ^ ORDERED_SIGN_BIT);
}

/* Reverses the order of what `out` holds from `start` on. */
void ordered_invert(struct buf *out, size_t start);

/* Each zero byte is followed by 0xff, and 0x00 0x01 ends the string. */
void ordered_put_bytes(struct buf *out, struct slice bytes);
/* The same in steps, for bytes that `out` already holds from `start` on. */
void ordered_escape(struct buf *out, size_t start);
void ordered_terminate(struct buf *out);

/* A sign byte, the position of the point, two digits to a byte, and a zero byte. */
void ordered_put_digits(struct buf *out, const struct decimal_digits *digits);

/* `mask` is 0xff for bytes that were inverted, or else 0. `bytes` may be NULL, to skip. */
void ordered_read_bytes(struct reader *reader, uint8_t mask, struct buf *bytes);
void ordered_read_digits(struct reader *reader, uint8_t mask, struct decimal_digits *digits);
