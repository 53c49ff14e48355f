/* Typed expression trees. A tree never changes once built, so statements and threads may share it. Constructors
 * allocate in `eval->arena`, and borrow the subtrees, values, types and names that they are given. */
#pragma once

#include "common/expr/eval.h"

/* A deeper tree is refused with ERR_STACK_OVERRUN. AND, OR and IN take any number of arguments at one level. */
#define EXPR_DEPTH_MAX 1000

enum expr_kind {
    EXPR_CONSTANT,
    EXPR_COLUMN,    /* row[slot] */
    EXPR_PARAMETER, /* eval->parameters[slot] */
    EXPR_CALL,
    EXPR_CALLBACK,
};

/* The calls that a planner looks into. The arguments of a comparison, IN, BETWEEN or LIKE come already cast, so that
 * value_compare() and value_hash() take them as they are, under `arguments[0]->type.collation`. */
enum expr_op {
    OP_NONE, /* any other call, or no call */
    OP_EQ,
    OP_NULL_SAFE_EQ,
    OP_NE,
    OP_LT,
    OP_LE,
    OP_GT,
    OP_GE,
    OP_AND,
    OP_OR,
    OP_NOT,
    OP_IS_NULL,
    OP_IN,
    OP_BETWEEN,
    OP_LIKE,
    OP_CAST,
};

/* What a tree's value depends on. */
enum {
    USES_ROW = BIT(0),
    USES_STATEMENT = BIT(1), /* parameters, or the time: fixed for one run */
    USES_SESSION = BIT(2),   /* it needs `eval->session` */
    USES_CALLBACK = BIT(3),
    USES_VOLATILE = BIT(4), /* each evaluation counts, as with RAND(), SLEEP() or @a := 1 */
};

/* How firmly a string holds to its collation; the lowest wins. The numbers are those of COERCIBILITY(). */
enum coercibility {
    COERCE_EXPLICIT,
    COERCE_NONE,
    COERCE_IMPLICIT,
    COERCE_SYSTEM,
    COERCE_LITERAL,
    COERCE_NUMERIC,
    COERCE_IGNORABLE,
};

struct expr;

/* A node that an upper layer owns, such as a subquery. Two are equal if their class, state and arguments are. */
struct expr_callback {
    const char *name;
    /* May yield. Evaluates `expr->arguments` itself, if it wants them. */
    int (*evaluate)(struct eval *eval, const struct expr *expr, const struct value *row, struct value *result,
                    struct error *err);
};

typedef struct value expr_evaluator(struct eval *eval, const struct expr *expr, const struct value *row);

struct expr {
    enum expr_kind kind;
    enum expr_op op;
    uint32_t slot;
    uint32_t argument_count;
    const struct expr *const *arguments;
    struct value value; /* of a constant */
    struct type type;
    uint8_t uses;
    uint8_t coercibility;
    uint16_t depth;
    bool is_computed; /* of a column: its slot stands for an expression of this query, such as an aggregate */
    const char *name; /* of a call, in upper case; of a column or outer reference, for printing, or NULL */
    const struct expr_callback *callback;
    void *state; /* the callback's */

    /* Private. */
    uint8_t own_uses; /* without those of the arguments */
    expr_evaluator *evaluate;
    const struct builtin *builtin;
    const struct collation *collation; /* that a call's text arguments are brought to */
    const void *prepared;              /* what a call worked out from its constant arguments */
};

/* Leaves. */

const struct expr *expr_constant(struct eval *eval, struct value value, struct type type);
/* A constant of the type that value_type() gives; a string has the connection's collation. */
const struct expr *expr_literal(struct eval *eval, struct value value);
/* TRUE or FALSE. */
const struct expr *expr_boolean(struct eval *eval, bool truth);
/* x'..' or b'..', given its bytes. */
const struct expr *expr_bit_literal(struct eval *eval, struct slice bytes);
/* DATE '..', TIME '..' or TIMESTAMP '..' (which is TYPE_DATETIME). */
MUST_CHECK int expr_temporal_literal(struct eval *eval, enum type_id id, struct slice text, const struct expr **result,
                                     struct error *err);
const struct expr *expr_column(struct eval *eval, uint32_t slot, struct type type, const char *name);
const struct expr *expr_parameter(struct eval *eval, uint32_t slot, struct type type);
/* `uses` is added to USES_CALLBACK and to what the arguments use. It copies the array. */
const struct expr *expr_callback(struct eval *eval, const struct expr_callback *callback, void *state, struct type type,
                                 unsigned uses, const struct expr *const *arguments, size_t count);

/* Calls. Each checks its arguments, casts them, and gives a constant if they are all constant and evaluation neither
 * warns nor fails. So the result need not be a call, or the call that was named. */

/* Any function of docs/sql/functions.md by its name in any case, or special syntax under these names:
 *
 *   = <=> <> < <= > >= + - * / DIV % & | ^ << >> XOR   two arguments; "-" also one
 *   ~  NOT  BINARY                                     one
 *   AND OR                                             two or more; nested ones are flattened
 *   "IS NULL" "IS TRUE" "IS FALSE"                     one; IS NOT, NOT IN, NOT LIKE and so on are NOT around these
 *   IN (x, item...)   BETWEEN (x, low, high)   LIKE (x, pattern[, escape])   REGEXP (x, pattern)
 *   CASE (when, then, ...[, else])   "CASE OF" (x, when, then, ...[, else])   "MEMBER OF" (x, array)
 *   -> and ->> (document, path)
 *   TRIM, LTRIM, RTRIM (text[, removed])               BOTH, LEADING, TRAILING
 *   POSITION (wanted, text)   SUBSTRING (text, from[, for])   CHAR (code...), to cast for USING
 *   DATE_ADD, DATE_SUB, ADDDATE, SUBDATE (x, amount, unit)   EXTRACT (unit, x)   TIMESTAMPADD (unit, amount, x)
 *   TIMESTAMPDIFF (unit, from, to)   GET_FORMAT (kind, standard)     a unit or kind is a string constant: 'DAY_HOUR'
 *
 * Comparisons of rows are the caller's to expand. It copies the array. Fails with ERR_DOES_NOT_EXIST for an unknown
 * name, and with ERR_WRONG_PARAMCOUNT. */
MUST_CHECK int expr_call(struct eval *eval, const char *name, const struct expr *const *arguments, size_t count,
                         const struct expr **result, struct error *err);
bool expr_function_exists(const char *name);

/* A length for CAST(x AS CHAR) or AS BINARY that gives none. */
#define CAST_ANY_LENGTH LONG_TEXT_BYTES

/* CAST and CONVERT. SIGNED and UNSIGNED are TYPE_BIGINT. CHAR, BINARY and USING are TYPE_VARCHAR, where a NULL
 * collation means the connection's. */
MUST_CHECK int expr_cast(struct eval *eval, const struct expr *operand, struct type to, const struct expr **result,
                         struct error *err);
/* The implicit cast of eval_convert(); `operand` itself if its values would not change. */
const struct expr *expr_convert(struct eval *eval, const struct expr *operand, struct type to);
MUST_CHECK int expr_collate(struct eval *eval, const struct expr *operand, const struct collation *collation,
                            const struct expr **result, struct error *err);
/* A variable is typed by the value that it has now, and later values are converted to that type. */
MUST_CHECK int expr_variable(struct eval *eval, enum variable_scope scope, const char *name, const struct expr **result,
                             struct error *err);
/* @name := operand */
MUST_CHECK int expr_set_user_variable(struct eval *eval, const char *name, const struct expr *operand,
                                      const struct expr **result, struct error *err);

/* The type that holds the values of them all; expr_convert() each to it. `operation` is for messages. */
MUST_CHECK int expr_merge_types(struct eval *eval, const char *operation, const struct expr *const *exprs, size_t count,
                                struct type *type, struct error *err);
/* The same for a column of UNION or VALUES, whose branches must settle on a collation. */
MUST_CHECK int expr_merge_column(struct eval *eval, const struct expr *const *exprs, size_t count, struct type *type,
                                 struct error *err);
/* Casts `operands` in place, as a comparison of them would: for IN (SELECT ...) and USING. */
MUST_CHECK int expr_make_comparable(struct eval *eval, const char *operation, const struct expr **operands,
                                    size_t count, struct error *err);
/* An argument of a comparison without its cast, if that cast keeps order, so that an index on it serves. */
const struct expr *expr_compared_operand(const struct expr *argument);
/* The escape character of an OP_LIKE, for collation_like_prefix(). False if it is not a constant. */
bool expr_like_escape(const struct eval *eval, const struct expr *like, uint32_t *escape);

/* Evaluation. It yields only through a callback or the session. */

/* The result borrows from the row, the tree, the parameters or `eval->arena`. */
MUST_CHECK int expr_eval(struct eval *eval, const struct expr *expr, const struct value *row, struct value *result,
                         struct error *err);
/* As WHERE does: NULL is not true. */
MUST_CHECK int expr_test(struct eval *eval, const struct expr *expr, const struct value *row, bool *is_true,
                         struct error *err);

/* Whether one evaluation, with no row, serves for a whole run of the statement. */
static inline bool expr_is_fixed(const struct expr *expr)
{
    return (expr->uses & ~(USES_STATEMENT | USES_SESSION)) == 0;
}

/* Trees. */

/* Visits parents first; `visit` returns whether to go on into the node's arguments. */
void expr_walk(const struct expr *expr, bool (*visit)(const struct expr *node, void *context), void *context);
/* Visits parents first. `replace` returns a node's replacement, which has its type but for `is_nullable`, or NULL to
 * go on into its arguments. Subtrees that do not change are shared. */
const struct expr *expr_rewrite(struct eval *eval, const struct expr *expr,
                                const struct expr *(*replace)(const struct expr *node, void *context), void *context);
/* A tree for this run alone, in which every part that expr_is_fixed() is a constant, unless it warns or fails.
 * Worth it before a long scan (an IN list of parameters is then searched, not scanned). */
const struct expr *expr_specialize(struct eval *eval, const struct expr *expr);
bool expr_equal(const struct expr *a, const struct expr *b);
/* Whether it cannot be true when every column for which `is_null` holds is NULL: for simplifying outer joins. */
bool expr_rejects_nulls(const struct expr *expr, bool (*is_null)(const struct expr *column, void *context),
                        void *context);
/* Appends SQL, for EXPLAIN and messages. */
void expr_format(const struct expr *expr, struct buf *out);
