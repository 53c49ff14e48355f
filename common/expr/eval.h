/* What expressions are bound and evaluated in: settings, the running statement, and its warnings. */
#pragma once

#include "common/base/effort.h"
#include "common/base/rng.h"
#include "common/expr/sql_mode.h"
#include "common/types/time_zone.h"

struct eval;
struct io;

enum warning_level { LEVEL_NOTE, LEVEL_WARNING, LEVEL_ERROR };

struct warning {
    enum warning_level level;
    enum error_code code;
    const char *message;
};

#define WARNINGS_KEPT_MAX 1024

/* A zeroed list is empty. */
struct warnings {
    uint64_t count; /* with those that were not kept */
    VEC(struct warning) kept;
    struct arena arena;
};

void warnings_add(struct warnings *warnings, enum warning_level level, enum error_code code, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Also frees all that the list holds. */
void warnings_clear(struct warnings *warnings);

enum variable_scope {
    SCOPE_USER,    /* @name */
    SCOPE_DEFAULT, /* @@name */
    SCOPE_SESSION,
    SCOPE_GLOBAL,
};

/* The functions that only a session can answer, with their arguments, which may be NULL, and their results. */
enum session_function {
    SESSION_DATABASE,          /* () string or NULL */
    SESSION_USER,              /* () string */
    SESSION_CURRENT_USER,      /* () string */
    SESSION_CURRENT_ROLE,      /* () string */
    SESSION_VERSION,           /* () string */
    SESSION_CONNECTION_ID,     /* () unsigned */
    SESSION_LAST_INSERT_ID,    /* ([unsigned]) unsigned */
    SESSION_ROW_COUNT,         /* () signed */
    SESSION_FOUND_ROWS,        /* () signed */
    SESSION_UUID_SHORT,        /* () unsigned */
    SESSION_SLEEP,             /* (double seconds, neither NULL nor negative) signed */
    SESSION_GET_LOCK,          /* (string, double seconds) signed or NULL */
    SESSION_RELEASE_LOCK,      /* (string) signed or NULL */
    SESSION_RELEASE_ALL_LOCKS, /* () signed */
    SESSION_IS_FREE_LOCK,      /* (string) signed or NULL */
    SESSION_IS_USED_LOCK,      /* (string) unsigned or NULL */
};

/* Each finds its session by CONTAINER_OF(eval). Names and the functions' strings are UTF-8. What a hook returns is
 * copied at once, and what it is given lasts only for the call. */
struct session_hooks {
    /* A user variable that was never set is NULL, of TYPE_NULL. */
    int (*read_variable)(struct eval *eval, enum variable_scope scope, const char *name, struct value *value,
                         struct type *type, struct error *err);
    int (*write_user_variable)(struct eval *eval, const char *name, struct value value, const struct type *type,
                               struct error *err);
    /* May yield. */
    int (*call)(struct eval *eval, enum session_function function, const struct value *arguments, size_t count,
                struct value *result, struct error *err);
};

/* Where a call of RAND() with a constant seed has got to. */
struct random_sequence {
    const struct expr *call;
    uint64_t first, second;
};

/* The values of block_encryption_mode. */
#define AES_MODES \
    "aes-128-ecb,aes-192-ecb,aes-256-ecb,aes-128-cbc,aes-192-cbc,aes-256-cbc,aes-128-cfb1,aes-192-cfb1,aes-256-cfb1," \
    "aes-128-cfb8,aes-192-cfb8,aes-256-cfb8,aes-128-cfb128,aes-192-cfb128,aes-256-cfb128,aes-128-ofb,aes-192-ofb," \
    "aes-256-ofb"

struct eval {
    /* Where new expressions and computed values go. Point it at the plan's arena to bind, and at one that is reset
     * between rows or batches to evaluate. */
    struct arena *arena;

    /* Settings. An expression serves only under those that it was bound with. */
    uint64_t sql_mode;
    const struct time_zone *time_zone;
    const struct collation *collation; /* collation_connection */
    uint64_t max_allowed_packet;
    uint64_t group_concat_max_len;
    uint8_t div_precision_increment;
    uint8_t default_week_format;
    uint8_t aes_mode;                    /* a position in AES_MODES */
    const struct session_hooks *session; /* NULL where there is no session */
    const _Atomic bool *interrupted;     /* may be NULL */
    struct io *shared_loop;              /* if only one fiber evaluates here, its loop: a long evaluation then yields */

    /* The running statement. */
    int64_t now_micros; /* since 1970, UTC */
    struct rng rng;     /* the owner seeds it */
    const struct value *parameters;
    /* Set for a statement that writes, in a strict mode, without IGNORE: a bad value is an error, not a warning. */
    bool is_strict;
    /* Set before binding a statement that has @name := in it, so that its variables are read afresh for each row. */
    bool assigns_user_variables;
    struct warnings warnings;

    /* Private. */
    struct error failure;         /* the first error of the evaluation under way */
    size_t spent_bytes;           /* of the arena, by that evaluation */
    uint64_t borrowed_date_count; /* of times that were given the statement's date */
    struct effort effort;
    struct random_sequence sequences[16];
    size_t sequence_count;
};

/* MySQL's default settings, in UTC, with no session. */
void eval_init(struct eval *eval, struct arena *arena);
void eval_fini(struct eval *eval);
/* Sets the statement's time, and restarts the sequences of RAND(seed). */
void eval_start_statement(struct eval *eval, int64_t now_micros);

/* The statement's time as a value of `type`, which is DATETIME or TIMESTAMP. */
struct value eval_now(const struct eval *eval, const struct type *type);
/* What a NOT NULL column without a default takes. */
struct value eval_implicit_default(const struct eval *eval, const struct type *type);

/* Converts `*value` for storing in a column, as INSERT does. A value that does not fit is an error if
 * `eval->is_strict`; otherwise the nearest one is taken, with a warning. NULL stays NULL, whatever the column allows.
 * `column` and `row_number` (from 1) are for messages. The result borrows from the value or from `eval->arena`. */
MUST_CHECK int eval_assign(struct eval *eval, struct value *value, const struct type *from, const struct type *to,
                           const char *column, uint64_t row_number, struct error *err);

/* Converts `*value` as an implicit cast does: to the class, signedness, scale and character set of `to`, but not to
 * its length. */
MUST_CHECK int eval_convert(struct eval *eval, struct value *value, const struct type *from, const struct type *to,
                            struct error *err);

enum fit {
    FIT_EXACT,
    FIT_ROUNDED_DOWN, /* the result is the column's greatest value below the given one */
    FIT_ROUNDED_UP,   /* the result is the column's least value above the given one */
    FIT_UNKNOWN,      /* no single value stands for it: leave this bound open, and filter */
};

/* For index ranges and partition pruning. `*value`, which is not NULL, is one argument of a comparison, and the other
 * is a column of type `column`, perhaps under a cast that expr_compared_operand() removes. Makes it a value of the
 * column's type. Never warns. */
enum fit eval_fit(struct eval *eval, struct value *value, const struct type *from, const struct type *column);
