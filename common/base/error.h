/* The one error type. A function that can fail returns 0 or -1, and fills the error once, where the cause is known. */
#pragma once

#include "common/base/compiler.h"

/* A code's value is the number that a MySQL client sees, and is what travels between nodes. */
enum error_code {
    ERR_NONE = 0,
#define ERROR_CODE(name, number, sqlstate) name = (number),
#include "common/base/error_codes.def"
#undef ERROR_CODE
};

#define ERROR_MESSAGE_BYTES 512

struct error {
    enum error_code code;
    char message[ERROR_MESSAGE_BYTES];
};

/* Fills `err` and evaluates to -1. A long message is cut. The arguments may include `err->message`. */
#define error_set(err, code, ...) (error_format((err), (code), __VA_ARGS__), error_result())

void error_format(struct error *err, enum error_code code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Inline, so that the compiler sees that a failed call leaves its outputs unused. */
static inline int error_result(void)
{
    return -1;
}

/* Five characters; "HY000" for a number that is not in the table. */
const char *error_sqlstate(enum error_code code);
