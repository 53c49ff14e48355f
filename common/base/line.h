/* Text from outside, on its way into a log. */
#pragma once

#include "common/base/buf.h"

/* Appends it with each control character as \xNN, so that it can neither start a line nor drive a terminal. */
static inline void buf_put_one_line(struct buf *buf, const char *text)
{
    for (const uint8_t *next = (const uint8_t *)text; *next != '\0'; next++) {
        if (*next < ' ' || *next == 0x7f)
            buf_printf(buf, "\\x%02x", *next);
        else
            buf_put_byte(buf, *next);
    }
}
