#include "common/base/buf.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/assert.h"
#include "common/base/mem.h"

#define CAPACITY_MIN ((size_t)64)

void buf_fini(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_grow(struct buf *buf, size_t extra)
{
    ASSERT(extra <= SIZE_MAX / 2);
    size_t doubled = MAX(buf->capacity * 2, CAPACITY_MIN);
    buf->capacity = MAX(buf->len + extra, doubled);
    buf->data = mem_realloc(buf->data, buf->capacity);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    for (size_t room = CAPACITY_MIN;;) {
        va_list arguments;
        va_start(arguments, format);
        int len = vsnprintf((char *)buf_reserve(buf, room), room, format, arguments);
        va_end(arguments);
        ASSERT(len >= 0);
        if ((size_t)len < room) {
            buf->len += (size_t)len;
            return;
        }
        room = (size_t)len + 1;
    }
}

void buf_put_hex(struct buf *buf, struct slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.len; i++) {
        buf_put_byte(buf, (uint8_t)digits[bytes.data[i] >> 4]);
        buf_put_byte(buf, (uint8_t)digits[bytes.data[i] & 15]);
    }
}

const char *buf_string(struct buf *buf)
{
    *buf_reserve(buf, 1) = '\0';
    return (const char *)buf->data;
}

void buf_consume(struct buf *buf, size_t count)
{
    ASSERT(count <= buf->len);
    buf->len -= count;
    if (count > 0 && buf->len > 0)
        memmove(buf->data, buf->data + count, buf->len);
}
