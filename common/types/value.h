/* One SQL value. It borrows whatever it points at. A zeroed value is NULL. */
#pragma once

#include "common/types/type.h"

/* A value's kind follows from its static type, unless it is NULL. */
enum value_kind {
    VALUE_NULL,
    VALUE_INT,
    VALUE_UINT, /* the unsigned integers, BIT and YEAR; also ENUM and SET, by number */
    VALUE_DOUBLE,
    VALUE_DECIMAL,
    VALUE_STRING,   /* in its type's character set */
    VALUE_DATETIME, /* also DATE and TIMESTAMP */
    VALUE_TIME,
    VALUE_JSON,
};

struct value {
    uint8_t kind;
    uint8_t scale; /* of a decimal */
    uint32_t len;  /* of `bytes` */
    union {
        int64_t i;
        uint64_t u;
        double d;
        const uint8_t *bytes;
    };
};

_Static_assert(sizeof(struct value) == 16, "a value travels in two registers");

#define VALUE_OF_NULL ((struct value){0})

static inline struct value value_of_int(int64_t number)
{
    return (struct value){.kind = VALUE_INT, .i = number};
}

static inline struct value value_of_uint(uint64_t number)
{
    return (struct value){.kind = VALUE_UINT, .u = number};
}

static inline struct value value_of_double(double number)
{
    return (struct value){.kind = VALUE_DOUBLE, .d = number};
}

static inline struct value value_of_string(struct slice text)
{
    return (struct value){.kind = VALUE_STRING, .len = (uint32_t)text.len, .bytes = text.data};
}

static inline struct slice value_slice(struct value value)
{
    return slice_of(value.bytes, value.len);
}

static inline bool value_is_null(struct value value)
{
    return value.kind == VALUE_NULL;
}
