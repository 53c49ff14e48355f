/* A growing byte string on the heap. A zeroed buf is empty; set `len` to cut it short. */
#pragma once

#include "common/base/bytes.h"

struct buf {
    uint8_t *data;
    size_t len;
    size_t capacity;
};

void buf_fini(struct buf *buf);
void buf_grow(struct buf *buf, size_t extra);

/* Room for `extra` more bytes, which the caller fills and then adds to `len`. */
static inline uint8_t *buf_reserve(struct buf *buf, size_t extra)
{
    if (UNLIKELY(buf->data == NULL || extra > buf->capacity - buf->len))
        buf_grow(buf, extra);
    return buf->data + buf->len;
}

/* Adds `count` bytes for the caller to fill. */
static inline uint8_t *buf_extend(struct buf *buf, size_t count)
{
    uint8_t *added = buf_reserve(buf, count);
    buf->len += count;
    return added;
}

/* Valid until the buf next grows. */
static inline struct slice buf_slice(const struct buf *buf)
{
    return slice_of(buf->data, buf->len);
}

static inline void buf_put(struct buf *buf, struct slice bytes)
{
    if (bytes.len > 0)
        memcpy(buf_extend(buf, bytes.len), bytes.data, bytes.len);
}

static inline void buf_put_byte(struct buf *buf, uint8_t byte)
{
    *buf_extend(buf, 1) = byte;
}

static inline void buf_put_string(struct buf *buf, const char *text)
{
    buf_put(buf, slice_of_string(text));
}

static inline void buf_put_le(struct buf *buf, uint64_t value, size_t size)
{
    store_le(buf_extend(buf, size), value, size);
}

static inline void buf_put_be(struct buf *buf, uint64_t value, size_t size)
{
    store_be(buf_extend(buf, size), value, size);
}

static inline void buf_put_varint(struct buf *buf, uint64_t value)
{
    size_t len = store_varint(buf_reserve(buf, VARINT_BYTES_MAX), value);
    buf->len += len;
}

/* What read_sized() reads. */
static inline void buf_put_sized(struct buf *buf, struct slice bytes)
{
    buf_put_varint(buf, bytes.len);
    buf_put(buf, bytes);
}

void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
/* Two lower-case digits a byte. */
void buf_put_hex(struct buf *buf, struct slice bytes);
/* The contents with a zero byte after them, which `len` does not count. */
const char *buf_string(struct buf *buf);
/* Removes the first `count` bytes. */
void buf_consume(struct buf *buf, size_t count);
