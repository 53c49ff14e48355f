/* System variables, each a row of variables.def, and user variables. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"
#include "common/base/hashmap.h"
#include "common/types/value.h"
#include "sqlnode/parse/ast_expr.h"

struct context;

enum variable_id {
#define VARIABLE(id, name, scope, type, default_text, flags, effect) VAR_##id,
#include "sqlnode/context/variables.def"
#undef VARIABLE
    VARIABLE_COUNT,
};

/* Read a setting as `context->variables.values[VAR_X]`, or with the shorthands in context.h. */
struct variable_value {
    union {
        uint64_t number;                   /* SWITCH: 0 or 1. NUMBER. CHOICE: its position. SQL_MODE: its bits */
        const struct collation *collation; /* COLLATION, CHARSET; NULL for NULL */
    };
    char *text; /* TEXT, TIME_ZONE; owned, and NULL while it is the default */
};

struct variables {
    struct variable_value values[VARIABLE_COUNT];
};

/* The value of @@name, in `arena`. Its type depends on the name alone, but its value must be read at each run.
 * Fails with ERR_UNKNOWN_SYSTEM_VARIABLE or ERR_INCORRECT_GLOBAL_LOCAL_VAR. */
MUST_CHECK int system_variable_read(struct context *context, const char *name, enum ast_scope scope,
                                    struct arena *arena, struct value *value, struct type *type, struct error *err);

/* The value of @name, in `arena`; NULL if it was never set. */
void user_variable_read(const struct context *context, const char *name, struct arena *arena, struct value *value,
                        struct type *type);
/* Copies the value. Raises the context's `planning_generation` if the variable's type changes. */
MUST_CHECK int user_variable_write(struct context *context, const char *name, struct value value,
                                   const struct type *type, struct error *err);
