/* SQL types, of columns and of expressions. */
#pragma once

#include "common/base/error.h"
#include "common/types/collation.h"

/* These numbers are stored in the catalog. */
enum type_id {
    TYPE_NULL = 0,
    TYPE_TINYINT = 1,
    TYPE_SMALLINT = 2,
    TYPE_MEDIUMINT = 3,
    TYPE_INT = 4,
    TYPE_BIGINT = 5,
    TYPE_BIT = 6,
    TYPE_DECIMAL = 7,
    TYPE_FLOAT = 8,
    TYPE_DOUBLE = 9,
    TYPE_CHAR = 10,    /* BINARY under the binary collation */
    TYPE_VARCHAR = 11, /* likewise VARBINARY */
    TYPE_TEXT = 12,    /* likewise BLOB; `length` tells TINY from LONG */
    TYPE_ENUM = 13,
    TYPE_SET = 14,
    TYPE_DATE = 15,
    TYPE_TIME = 16,
    TYPE_DATETIME = 17,
    TYPE_TIMESTAMP = 18,
    TYPE_YEAR = 19,
    TYPE_JSON = 20,
};

/* The scale of a FLOAT or DOUBLE that declares none. */
#define SCALE_FLOATING 31

#define DECIMAL_PRECISION_MAX 65
#define DECIMAL_SCALE_MAX 30
#define SECOND_SCALE_MAX 6

#define TINY_TEXT_BYTES 0xffu
#define TEXT_BYTES 0xffffu
#define MEDIUM_TEXT_BYTES 0xffffffu
#define LONG_TEXT_BYTES 0xffffffffu

/* Small enough to pass and copy by value. It borrows `members`. */
struct type {
    enum type_id id;
    uint32_t length; /* characters of CHAR and VARCHAR, bytes of TEXT, digits of DECIMAL, bits, or display width */
    uint8_t scale;   /* digits after the point, of numbers and of seconds */
    bool is_unsigned;
    bool is_zerofill;
    bool is_nullable;
    bool is_boolean;     /* of an expression that gives a truth value, which JSON shows as true or false */
    bool is_bit_literal; /* x'41' or b'1': a binary string that reads as a number where one is wanted */
    bool is_moment_text; /* of DATE_ADD on a string: text that is still a date or a time to what reads it */
    uint16_t member_count;
    const struct slice *members;       /* of ENUM and SET */
    const struct collation *collation; /* of the string types, ENUM and SET; otherwise NULL */
};

/* Types of one class have values of one kind, but for the signed and unsigned integers. */
enum type_class {
    CLASS_NULL,
    CLASS_INTEGER, /* also BIT and YEAR */
    CLASS_DECIMAL,
    CLASS_REAL,
    CLASS_STRING,
    CLASS_MEMBER,   /* ENUM and SET */
    CLASS_DATETIME, /* also DATE and TIMESTAMP */
    CLASS_TIME,
    CLASS_JSON,
};

enum type_class type_class(const struct type *type);

/* TINYINT to BIGINT. */
static inline bool type_is_integer(const struct type *type)
{
    return type->id >= TYPE_TINYINT && type->id <= TYPE_BIGINT;
}

/* CHAR, VARCHAR, TEXT and their binary forms. */
static inline bool type_is_string(const struct type *type)
{
    return type->id >= TYPE_CHAR && type->id <= TYPE_TEXT;
}

/* DATE, TIME, DATETIME and TIMESTAMP. */
static inline bool type_is_temporal(const struct type *type)
{
    return type->id >= TYPE_DATE && type->id <= TYPE_TIMESTAMP;
}

/* Whether its values are VALUE_UINT. */
bool type_has_unsigned_values(const struct type *type);

/* Each gives a nullable type. type_of() has the length and scale that the bare keyword has in CREATE TABLE, and for a
 * string the default collation. */
struct type type_of(enum type_id id);
struct type type_integer(enum type_id id, bool is_unsigned);
struct type type_decimal(unsigned precision, unsigned scale);
struct type type_temporal(enum type_id id, unsigned scale);
/* VARCHAR, or a TEXT if `characters` is too many for it. */
struct type type_varchar(uint64_t characters, const struct collation *collation);
/* The smallest TEXT that holds so many bytes. */
struct type type_text(uint64_t bytes, const struct collation *collation);

/* Refuses a declared length, scale or member list that MySQL refuses, with its error. */
MUST_CHECK int type_check_column(const struct type *type, const char *column, struct error *err);

/* Ignores `is_nullable`. */
bool type_equal(const struct type *a, const struct type *b);
/* A copy that borrows only from `arena`. */
struct type type_copy(const struct type *type, struct arena *arena);

/* The type that holds the values of both, as in UNION and CASE. A string result takes `collation`, which may be NULL
 * if neither has one. expr_merge_types() also chooses the collation. */
struct type type_merge(const struct type *a, const struct type *b, const struct collation *collation);

/* As in information_schema: DATA_TYPE ("varbinary"), and COLUMN_TYPE ("int unsigned", "enum('a','b')") in UTF-8. */
const char *type_name(const struct type *type);
void type_format(const struct type *type, struct buf *out);

/* The most characters in a value's text form. */
uint32_t type_display_length(const struct type *type);
/* The most decimal digits in a value, read as a number. */
unsigned type_precision(const struct type *type);
/* What a value counts toward MySQL's limits on the size of a key or a row. */
uint32_t type_storage_bytes(const struct type *type);

/* The range of an integer type. */
int64_t type_integer_min(const struct type *type);
uint64_t type_integer_max(const struct type *type);
