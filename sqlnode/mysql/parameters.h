/* The values of COM_STMT_EXECUTE. */
#pragma once

#include "sqlnode/context/context.h"
#include "sqlnode/mysql/protocol.h"

/* As the client declares it. */
struct parameter_type {
    uint8_t wire_type;
    uint8_t flags;
};

/* Reads a value that is not NULL. It borrows from the request or `arena`. A request that is cut short fails the
 * reader; a value that is not one of its type is ERR_WRONG_ARGUMENTS. */
MUST_CHECK int parameter_read(const struct context *context, struct parameter_type declared, struct reader *request,
                              struct arena *arena, struct value *value, struct type *type, struct error *err);
/* The same for bytes that came as long data. */
void parameter_of_bytes(const struct context *context, struct parameter_type declared, struct slice bytes,
                        struct arena *arena, struct value *value, struct type *type);
