/* Built-in functions and operators. Each is a row in the table of its family's file, under functions/. */
#pragma once

#include "common/expr/convert.h"
#include "common/expr/expr.h"

/* What an argument is converted to before the body sees it. */
enum argument_kind {
    ARG_AS_BEFORE, /* the last kind that the row lists goes on to the end */
    ARG_ANY,
    ARG_INT,  /* VALUE_INT; a larger number stops at the greatest BIGINT */
    ARG_BITS, /* VALUE_UINT; a negative number wraps around */
    ARG_DOUBLE,
    ARG_EXACT,     /* an integer or a decimal */
    ARG_TEXT,      /* in `call->collation`, which all such arguments agree on */
    ARG_MORE_TEXT, /* converted to `call->collation`, in which it has no say */
    ARG_BYTES,     /* text in its own character set */
    ARG_UTF8,
    ARG_DATETIME, /* it may have zero parts */
    ARG_DAY,      /* a DATETIME on a day that exists */
    ARG_TIME,
    ARG_JSON, /* a string is parsed */
};

enum {
    FN_TAKES_NULL = BIT(0), /* without this, a NULL argument gives NULL, and the body does not run */
    FN_LAZY = BIT(1),       /* the body gets the row, and evaluates its arguments itself */
    FN_TOTAL = BIT(2),      /* it gives NULL only if an argument is NULL */
    FN_NEVER_NULL = BIT(3),
    FN_INFIX = BIT(4),     /* printed between its arguments */
    FN_OPERATOR = BIT(5),  /* `variant` is its enum expr_op */
    FN_STATEMENT = BIT(6), /* these three are for USES_STATEMENT and the like */
    FN_SESSION = BIT(7),
    FN_VOLATILE = BIT(8),
    FN_COMPARES = BIT(9), /* its ARG_TEXT arguments must agree on a collation that is more than a fallback */
};

#define ARGS_MANY UINT32_MAX

/* Sets `call->type`. It may also cast the arguments, choose a faster `call->evaluate`, and fill `call->prepared`.
 * Binding a call again, on the arguments that came out, must give the same call. */
typedef int builtin_resolver(struct eval *eval, struct expr *call, struct error *err);

struct builtin {
    const char *name;
    uint32_t arguments_min;
    uint32_t arguments_max;
    uint8_t arguments[6];
    builtin_resolver *resolve;
    expr_evaluator *body; /* gets the converted arguments in place of the row, unless FN_LAZY */
    unsigned flags;
    int variant; /* tells rows that share a body apart */
};

/* Each ends with a zeroed row. */
extern const struct builtin compare_builtins[], logic_builtins[], arithmetic_builtins[], control_builtins[],
    session_builtins[], bit_builtins[], math_builtins[], string_builtins[], encoding_builtins[], hash_builtins[],
    date_builtins[], interval_builtins[], date_format_builtins[], json_query_builtins[], json_modify_builtins[],
    json_value_builtins[], json_schema_builtins[], compress_builtins[], regexp_builtins[];

/* All of those, and then NULL. */
extern const struct builtin *const builtin_families[];

/* Casts take their type from outside, so they are in no table. */
extern const struct builtin implicit_cast, explicit_cast;

/* Evaluates an argument, or any other node. */
static inline struct value expr_value(struct eval *eval, const struct expr *expr, const struct value *row)
{
    if (expr->kind == EXPR_COLUMN)
        return row[expr->slot];
    return expr->kind == EXPR_CONSTANT ? expr->value : expr->evaluate(eval, expr, row);
}

enum truth { TRUTH_FALSE, TRUTH_TRUE, TRUTH_UNKNOWN };

static inline enum truth expr_truth(struct eval *eval, const struct expr *expr, const struct value *row)
{
    struct value value = expr_value(eval, expr, row);
    if (LIKELY(value.kind == VALUE_INT))
        return value.i != 0;
    if (value.kind == VALUE_JSON && !json_is_number(value_slice(value)))
        return TRUTH_TRUE; /* it is compared with 0, as JSON */
    return value_is_null(value) ? TRUTH_UNKNOWN : convert_to_double(eval, value, &expr->type) != 0;
}

static inline const struct type *argument_type(const struct expr *call, size_t index)
{
    return &call->arguments[index]->type;
}

/* For resolvers: the call is not shared yet. */
static inline const struct expr **call_arguments(struct expr *call)
{
    return (const struct expr **)call->arguments;
}

/* The name in lower case, as MySQL's messages have it. */
const char *call_label(struct eval *eval, const struct expr *call);
/* Reports ERR_VALUE_OUT_OF_RANGE for the call. */
struct value call_out_of_range(struct eval *eval, const struct expr *call, const char *type_label);
int call_wrong_count(const char *name, struct error *err);
int fail_too_deep_nesting(struct error *err);

/* Whether the node is a constant that is not NULL and is cleanly a number; if so, its value as an ARG_INT. */
bool constant_integer(struct eval *eval, const struct expr *expr, int64_t *number);

/* A node that the caller completes. It copies the array. */
struct expr *expr_new(struct eval *eval, enum expr_kind kind, struct type type, const struct expr *const *arguments,
                      size_t count);
/* Works out `uses` and `depth` from the arguments. */
void expr_inherit(struct expr *expr);
/* `of_text` for a string; the other types each have theirs. */
enum coercibility usual_coercibility(const struct type *type, enum coercibility of_text);

/* A call of `builtin` that is not resolved yet. It copies the array. */
struct expr *call_new(struct eval *eval, const struct builtin *builtin, const struct expr *const *arguments,
                      size_t count);
/* Binds `like` again on other arguments, and keeps its type. */
MUST_CHECK int call_rebind(struct eval *eval, const struct expr *like, const struct expr *const *arguments,
                           const struct expr **result, struct error *err);
const struct builtin *builtin_find(const char *name);
/* The constant that it evaluates to, if it uses nothing outside `allowed_uses` and neither warns nor fails. */
const struct expr *expr_fold(struct eval *eval, const struct expr *expr, unsigned allowed_uses);
/* A cast node, even where expr_convert() would need none. */
const struct expr *cast_new(struct eval *eval, const struct builtin *cast, const struct expr *const *arguments,
                            size_t count, struct type to, enum coercibility coercibility);

/* Resolvers that many rows share. The text ones are in `call->collation`. */
builtin_resolver result_boolean, result_int, result_uint, result_double, result_json, result_blob;
builtin_resolver result_small_int;  /* up to ten digits */
builtin_resolver result_text;       /* of any length */
builtin_resolver result_short_text; /* up to 255 characters */
builtin_resolver result_first_text; /* no longer than the first argument */
