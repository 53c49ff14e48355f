#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *err, enum error_code code, const char *format, ...)
{
    char message[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    err->code = code;
    memcpy(err->message, message, strlen(message) + 1);
}

const char *error_sqlstate(enum error_code code)
{
    switch (code) {
#define ERROR_CODE(name, number, sqlstate) \
    case name: \
        return sqlstate;
#include "common/base/error_codes.def"
#undef ERROR_CODE
    default:
        return "HY000";
    }
}
