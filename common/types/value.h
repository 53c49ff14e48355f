/* One SQL value. It borrows whatever it points at. A zeroed value is NULL. */
#pragma once

#include "common/types/type.h"

struct time_zone;

/* A value's kind follows from its static type, unless it is NULL. */
enum value_kind {
    VALUE_NULL,
    VALUE_INT,
    VALUE_UINT, /* the unsigned integers, BIT and YEAR; also ENUM and SET, by number */
    VALUE_DOUBLE,
    VALUE_DECIMAL,  /* see decimal.h */
    VALUE_STRING,   /* in its type's character set */
    VALUE_DATETIME, /* also DATE, and TIMESTAMP in UTC; see temporal.h */
    VALUE_TIME,     /* microseconds in `i` */
    VALUE_JSON,     /* see json.h */
};

struct value {
    uint8_t kind;
    uint8_t scale; /* of a decimal */
    uint32_t len;  /* of `bytes`; 0 for a value that points at nothing */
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

/* A copy that borrows only from `arena`. */
static inline struct value value_copy(struct value value, struct arena *arena)
{
    if (value.len > 0)
        value.bytes = arena_copy(arena, value_slice(value)).data;
    return value;
}

/* Makes the values borrow only from `arena`. */
void values_keep(struct value *values, size_t count, struct arena *arena);

/* Negative, zero or positive, in the order of ORDER BY: NULL is first, and equals NULL. The values are of one kind, or
 * any two of VALUE_INT, VALUE_UINT and VALUE_DECIMAL. `collation` is their type's. */
int value_compare(struct value a, struct value b, const struct collation *collation);
/* Equal for values that compare equal. It may change between versions, so never store it. */
uint64_t value_hash(struct value value, const struct collation *collation);
/* The same kind and the same bytes: whether an UPDATE left a column as it was. */
bool value_identical(struct value a, struct value b);

/* Appends the text form of a value that is not NULL. Strings, ENUM and SET are in their own character set, BIT is raw
 * bytes, and the rest is UTF-8. A TIMESTAMP is shown in `zone`; NULL means UTC. */
void value_format(struct value value, const struct type *type, const struct time_zone *zone, struct buf *out);
/* Appends it as a SQL literal in UTF-8, quoted and escaped where needed. Takes NULL too. */
void value_format_literal(struct value value, const struct type *type, const struct time_zone *zone, struct buf *out);
/* Appends `text` between single quotes, escaped as SHOW CREATE TABLE does. */
void quote_string(struct slice text, struct buf *out);

/* The type that a literal or a parameter with this value has. `collation` is for a string. */
struct type value_type(struct value value, const struct collation *collation);
/* An unsigned numeric literal, such as 12, 1.50 or 1e3: an integer if it fits, else a decimal, else a double.
 * Fails with ERR_ILLEGAL_VALUE_FOR_TYPE if it is too large even for that. */
MUST_CHECK int value_parse_number(struct slice text, struct arena *arena, struct value *value, struct type *type,
                                  struct error *err);
/* What a NOT NULL column without a default takes: zero, an empty string, the first member. It borrows nothing.
 * For a TIMESTAMP it is the zero date; eval_implicit_default() gives the current time instead. */
struct value value_zero(const struct type *type);
