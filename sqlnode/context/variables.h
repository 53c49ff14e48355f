/* System variables, each a row of variables.def, and user variables. */
#pragma once

#include <pthread.h>

#include "common/base/hashmap.h"
#include "common/expr/eval.h"
#include "sqlnode/parse/parse.h"

#define SERVER_VERSION MYSQL_VERSION_TEXT "-Shoal-" SHOAL_VERSION

struct context;

enum variable_id {
#define VARIABLE(id, name, scope, type, default_text, flags, effect) VAR_##id,
#include "sqlnode/context/variables.def"
#undef VARIABLE
    VARIABLE_COUNT,
};

/* The positions of transaction_isolation's choices. */
enum isolation { READ_UNCOMMITTED, READ_COMMITTED, REPEATABLE_READ, SERIALIZABLE };

enum variable_type {
    VARIABLE_SWITCH,
    VARIABLE_NUMBER,
    VARIABLE_DURATION,
    VARIABLE_SECONDS, /* with a fraction; its `number` is in microseconds */
    VARIABLE_CHOICE,
    VARIABLE_SQL_MODE,
    VARIABLE_CHARSET,
    VARIABLE_COLLATION,
    VARIABLE_TEXT,
    VARIABLE_TIME_ZONE,
};

enum variable_flag {
    VARIABLE_IN_SESSION = BIT(0),
    VARIABLE_IN_GLOBAL = BIT(1),
    VARIABLE_READ_ONLY = BIT(2),
    VARIABLE_SESSION_READ_ONLY = BIT(3),
    VARIABLE_FIXED = BIT(4),     /* it may be set, but only to its default: Shoal lacks the other behaviours */
    VARIABLE_NO_EFFECT = BIT(5), /* it is stored and shown, and nothing reads it */
    VARIABLE_REPLANS = BIT(6),   /* plans depend on it */
    VARIABLE_NULLABLE = BIT(7),
};

struct variable_spec {
    const char *name;
    enum variable_type type;
    unsigned flags;
    enum variable_id slot; /* where its value is kept: its own id, unless it is a view of another */
    uint64_t min;
    uint64_t max;
    const char *choices; /* with commas between */
    const char *default_text;
    const char *effect;
};

extern const struct variable_spec variable_specs[VARIABLE_COUNT];

/* NULL comes with ERR_UNKNOWN_SYSTEM_VARIABLE. */
MUST_CHECK const struct variable_spec *variable_find(const char *name, struct error *err);

/* Read a setting as `context->variables.values[VAR_X]`, or with the shorthands in context.h. */
struct variable_value {
    union {
        uint64_t number; /* SWITCH: 0 or 1. NUMBER. DURATION: seconds. CHOICE: its position. SQL_MODE: its bits */
        const struct collation *collation; /* COLLATION, CHARSET; NULL for NULL */
    };
    const char *text; /* TEXT, TIME_ZONE */
};

/* Checks a value as SET does. A number out of range is clamped, with a warning. The text is in `eval->arena`. */
MUST_CHECK int variable_parse(const struct variable_spec *spec, struct value value, const struct type *type,
                              struct eval *eval, struct variable_value *parsed, struct error *err);
/* The same for what variable_format() gave. */
MUST_CHECK int variable_parse_text(const struct variable_spec *spec, const char *text, struct eval *eval,
                                   struct variable_value *parsed, struct error *err);
/* As SHOW VARIABLES has it. */
const char *variable_format(const struct variable_spec *spec, struct variable_value value, struct arena *arena);

/* It owns each text that is not its variable's default. */
struct variables {
    struct variable_value values[VARIABLE_COUNT];
};

void variables_init(struct variables *variables);
void variables_fini(struct variables *variables);
/* Copies the text. */
void variables_store(struct variables *variables, const struct variable_spec *spec, struct variable_value value);

/* A sqlnode's copy of the global values. Any thread may use it. */
struct globals {
    pthread_mutex_t mutex;
    struct variables variables;
    uint64_t revision;
    _Atomic bool logs_full_scans; /* log_queries_not_using_indexes, which too many statements read to take the mutex */
};

void globals_init(struct globals *globals);
void globals_fini(struct globals *globals);
/* The text is in `arena`. */
struct variable_value globals_get(struct globals *globals, const struct variable_spec *spec, struct arena *arena);
uint64_t globals_number(struct globals *globals, enum variable_id id);
/* Takes over what `variables` owns. Read-only values stay, since they describe this node. A revision that is older
 * than the present one is dropped. */
void globals_replace(struct globals *globals, struct variables *variables, uint64_t revision);
/* Initialises `copy`. */
void globals_copy(struct globals *globals, struct variables *copy);

/* The value of @@name, in `arena`. Its type depends on the name alone, but its value must be read at each run.
 * Fails with ERR_UNKNOWN_SYSTEM_VARIABLE or ERR_INCORRECT_GLOBAL_LOCAL_VAR. */
MUST_CHECK int system_variable_read(struct context *context, const char *name, enum ast_scope scope,
                                    struct arena *arena, struct value *value, struct type *type, struct error *err);

/* The names of user variables, prepared statements and named locks match in any case. `name` is valid UTF-8. */
const char *folded_name(struct slice name, struct arena *arena);

/* All of a connection's user variables together: ERR_CAPACITY_EXCEEDED. */
#define USER_VARIABLES_BYTES_MAX (256 * MIB)

/* A zeroed set is empty. */
struct user_variables {
    struct hashmap by_name;
    size_t bytes;
    struct user_variable *changed; /* since the last user_variables_keep() */
};

void user_variables_fini(struct user_variables *variables);
/* The value of @name, borrowed until the next write; NULL if it was never set. */
void user_variable_read(struct context *context, const char *name, struct value *value, struct type *type);
/* Copies the value. Raises the context's `planning_generation` if the variable's type changes. */
MUST_CHECK int user_variable_write(struct context *context, const char *name, struct value value,
                                   const struct type *type, struct error *err);
/* A statement that runs again, unseen by the client, first undoes the writes since the last user_variables_keep(). */
void user_variables_keep(struct context *context);
void user_variables_undo(struct context *context);
