/* SQL types, of columns and of expressions. */
#pragma once

#include "common/base/slice.h"

struct collation;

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

/* Small enough to pass and copy by value. It borrows `members`. */
struct type {
    enum type_id id;
    uint32_t length; /* characters of CHAR and VARCHAR, bytes of TEXT, digits of DECIMAL, bits, or display width */
    uint8_t scale;   /* digits after the point, of numbers and of seconds */
    bool is_unsigned;
    bool is_zerofill;
    bool is_nullable;
    uint16_t member_count;
    const struct slice *members;       /* of ENUM and SET */
    const struct collation *collation; /* of the string types, ENUM and SET; otherwise NULL */
};
