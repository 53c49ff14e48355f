/* Comparisons, IN, BETWEEN, LIKE, and the functions that compare their arguments. */
#include "common/expr/functions/compare.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Shorter lists are scanned. */
#define SEARCHED_ITEMS_MIN 8

enum { IF_LESS = BIT(0), IF_EQUAL = BIT(1), IF_GREATER = BIT(2) };

static inline struct value verdict(enum expr_op op, int order)
{
    static const uint8_t true_if[] = {
        [OP_EQ] = IF_EQUAL,           [OP_NE] = IF_LESS | IF_GREATER, [OP_LT] = IF_LESS,
        [OP_LE] = IF_LESS | IF_EQUAL, [OP_GT] = IF_GREATER,           [OP_GE] = IF_GREATER | IF_EQUAL,
    };
    return value_of_int(true_if[op] >> (1 + (order > 0) - (order < 0)) & 1);
}

/* value_compare() for values that are not NULL, with the commonest cases inline. */
static inline int order_of(struct value a, struct value b, const struct expr *call)
{
    const unsigned signed_words = BIT(VALUE_INT) | BIT(VALUE_DECIMAL) | BIT(VALUE_DATETIME) | BIT(VALUE_TIME);
    if (LIKELY(a.kind == b.kind && a.scale == b.scale && (a.len | b.len) == 0 && (signed_words & BIT(a.kind)) != 0))
        return (a.i > b.i) - (a.i < b.i);
    return value_compare(a, b, argument_type(call, 0)->collation);
}

static struct value compare(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value a = expr_value(eval, call->arguments[0], row);
    if (value_is_null(a))
        return a;
    struct value b = expr_value(eval, call->arguments[1], row);
    return value_is_null(b) ? b : verdict(call->op, order_of(a, b, call));
}

/* Both arguments are signed integers, or both dates, or both times. */
static struct value compare_words(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value a = expr_value(eval, call->arguments[0], row);
    if (value_is_null(a))
        return a;
    struct value b = expr_value(eval, call->arguments[1], row);
    return value_is_null(b) ? b : verdict(call->op, (a.i > b.i) - (a.i < b.i));
}

static struct value null_safe_equal(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value a = expr_value(eval, call->arguments[0], row);
    struct value b = expr_value(eval, call->arguments[1], row);
    return value_of_int(value_compare(a, b, argument_type(call, 0)->collation) == 0);
}

static bool has_fraction(struct eval *eval, const struct expr *constant)
{
    if (constant->value.kind != VALUE_DECIMAL && constant->value.kind != VALUE_DOUBLE)
        return false;
    double number = convert_to_double(eval, constant->value, &constant->type);
    return number != trunc(number);
}

/* The constant as the column would store it; NULL if that would change its meaning. */
static const struct expr *as_stored(struct eval *eval, const struct expr *constant, const struct type *column)
{
    if (constant->kind != EXPR_CONSTANT || value_is_null(constant->value) || constant->coercibility <= COERCE_IMPLICIT)
        return NULL;
    struct value value = constant->value;
    struct error ignored;
    struct trial trial = trial_begin(eval);
    int status = eval_assign(eval, &value, &constant->type, column, "", 1, &ignored);
    if (!trial_end(eval, trial) || status < 0)
        return NULL;
    if (column->id == TYPE_YEAR)
        return has_fraction(eval, constant) ? NULL : expr_literal(eval, value);
    struct slice member = convert_to_own_text(eval, value, column);
    bool is_its_name = constant->value.kind == VALUE_STRING &&
                       collation_compare(column->collation, member, value_slice(constant->value)) == 0;
    return is_its_name && value.u != 0 ? expr_literal(eval, value) : NULL;
}

static size_t tested_argument(const struct expr *call)
{
    return call->argument_count == 2 && call->arguments[0]->kind == EXPR_CONSTANT;
}

static void adapt_constants(struct eval *eval, struct expr *call, size_t column)
{
    size_t count = call->argument_count;
    const struct type *type = argument_type(call, column);
    const struct expr **adapted = ARENA_ARRAY(eval->arena, const struct expr *, count);
    for (size_t i = 0; i < count; i++) {
        adapted[i] = i == column ? call->arguments[i] : as_stored(eval, call->arguments[i], type);
        if (adapted[i] == NULL && type->id == TYPE_ENUM)
            return;
        if (adapted[i] == NULL)
            adapted[i] = call->arguments[i];
    }
    call->arguments = adapted;
}

/* Names meet an ENUM for equality as their numbers, so that an index serves. */
static void adapt_to_enum(struct eval *eval, struct expr *call)
{
    if (argument_type(call, tested_argument(call))->id == TYPE_ENUM && (call->op <= OP_NE || call->op == OP_IN))
        adapt_constants(eval, call, tested_argument(call));
}

/* Outside a list, a constant time meets a YEAR as the statement's year. Runs may differ in that, so it is a cast. */
static int adapt_times(struct eval *eval, struct expr *call, struct error *err)
{
    if (call->op == OP_IN && call->argument_count > 2)
        return 0;
    for (size_t i = 0; i < call->argument_count; i++) {
        const struct expr *constant = call->arguments[i];
        if (constant->kind == EXPR_CONSTANT && constant->type.id == TYPE_TIME &&
            expr_cast(eval, constant, type_of(TYPE_YEAR), &call_arguments(call)[i], err) < 0)
            return -1;
    }
    return 0;
}

static bool might_be_adapted_to_year(const struct expr *argument)
{
    return argument->kind == EXPR_CONSTANT && !(argument->value.kind == VALUE_INT && argument->value.i > 99);
}

int adapt_to_year(struct eval *eval, struct expr *call, size_t tested, struct error *err)
{
    const struct expr *year = call->arguments[tested];
    if (year->type.id != TYPE_YEAR)
        return 0;
    if (year->kind == EXPR_COLUMN && !year->is_computed) {
        adapt_constants(eval, call, tested);
        return adapt_times(eval, call, err);
    }
    /* The cast keeps it a number, should a rewrite put a column in its place and a kvnode resolve the call again. */
    for (size_t i = 0; i < call->argument_count; i++) {
        if (i != tested && might_be_adapted_to_year(call->arguments[i]))
            return expr_cast(eval, year, type_of(TYPE_BIGINT), &call_arguments(call)[tested], err);
    }
    return 0;
}

/* Doubles that are whole numbers meet a BIGINT column as integers, since several of its values are the same double. */
static void adapt_whole_doubles(struct eval *eval, struct expr *call)
{
    const struct expr *column = call->arguments[tested_argument(call)];
    if (column->kind != EXPR_COLUMN || column->type.id != TYPE_BIGINT)
        return;
    for (size_t i = 0; i < call->argument_count; i++) {
        const struct expr *constant = call->arguments[i];
        if (constant->kind != EXPR_CONSTANT || constant->value.kind != VALUE_DOUBLE)
            continue;
        double number = constant->value.d;
        if (number == trunc(number) && number >= -0x1p63 && number < 0x1p64)
            call_arguments(call)[i] =
                expr_literal(eval, number < 0x1p63 ? value_of_int((int64_t)number) : value_of_uint((uint64_t)number));
    }
}

/* A comparison refuses a constant string that is no date, where IN and BETWEEN only warn. */
static int check_date_constant(struct eval *eval, const struct expr *dated, const struct expr *other, struct error *err)
{
    if (type_class(&dated->type) != CLASS_DATETIME || other->value.kind != VALUE_STRING)
        return 0;
    struct value moment = read_moment(eval, other->value, &other->type, false).value;
    if (!value_is_null(moment) && date_is_allowed(value_datetime(moment), eval->sql_mode))
        return 0;
    enum type_id id = dated->type.id;
    return error_set(err, ERR_WRONG_VALUE, "Incorrect %s value: '%.*s'",
                     id == TYPE_DATE        ? "DATE"
                     : id == TYPE_TIMESTAMP ? "TIMESTAMP"
                                            : "DATETIME",
                     QUOTED(value_slice(other->value)));
}

static int resolve_comparable(struct eval *eval, struct expr *call, struct error *err)
{
    for (size_t i = 0; i < 2 && call->argument_count == 2; i++) {
        if (check_date_constant(eval, call->arguments[i], call->arguments[1 - i], err) < 0)
            return -1;
    }
    adapt_to_enum(eval, call);
    adapt_whole_doubles(eval, call);
    if (adapt_to_year(eval, call, tested_argument(call), err) < 0 ||
        expr_make_comparable(eval, call->name, call_arguments(call), call->argument_count, err) < 0)
        return -1;
    for (size_t i = 1; i < call->argument_count; i++)
        call_arguments(call)[i] = expr_scaled_like(eval, call->arguments[i], call->arguments[0]);
    return result_boolean(eval, call, err);
}

static bool has_signed_words(const struct type *type)
{
    return type_is_temporal(type) || (type_is_integer(type) && !type->is_unsigned);
}

static int resolve_comparison(struct eval *eval, struct expr *call, struct error *err)
{
    if (resolve_comparable(eval, call, err) < 0)
        return -1;
    if (has_signed_words(argument_type(call, 0)) && has_signed_words(argument_type(call, 1)))
        call->evaluate = compare_words;
    return 0;
}

static struct value between(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value value = expr_value(eval, call->arguments[0], row);
    if (value_is_null(value))
        return value;
    struct value low = expr_value(eval, call->arguments[1], row);
    struct value high = expr_value(eval, call->arguments[2], row);
    if ((!value_is_null(low) && order_of(value, low, call) < 0) ||
        (!value_is_null(high) && order_of(value, high, call) > 0))
        return value_of_int(false);
    return value_is_null(low) || value_is_null(high) ? VALUE_OF_NULL : value_of_int(true);
}

int prepare_pairwise(struct eval *eval, struct expr *call, size_t step, size_t end, struct error *err)
{
    struct type *types = ARENA_ARRAY(eval->arena, struct type, call->argument_count);
    for (size_t i = 1; i < end; i += step) {
        const struct expr *pair[] = {call->arguments[0], call->arguments[i]};
        if (comparison_type(eval, call_label(eval, call), pair, 2, &types[i], err) < 0)
            return -1;
    }
    call->prepared = types;
    return 0;
}

enum truth pairwise_equal(struct eval *eval, const struct expr *call, struct value first, size_t index,
                          const struct value *row)
{
    const struct type *type = (const struct type *)call->prepared + index;
    struct value other =
        convert_value(eval, expr_value(eval, call->arguments[index], row), argument_type(call, index), type);
    if (value_is_null(first) || value_is_null(other))
        return TRUTH_UNKNOWN;
    return value_compare(convert_value(eval, first, argument_type(call, 0), type), other, type->collation) == 0;
}

static struct value in_scan(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value value = expr_value(eval, call->arguments[0], row);
    struct value result = value_is_null(value) ? value : value_of_int(false);
    for (size_t i = 1; i < call->argument_count && !value_is_null(value); i++) {
        enum truth found;
        if (call->op == OP_IN) {
            struct value item = expr_value(eval, call->arguments[i], row);
            found = value_is_null(item) ? TRUTH_UNKNOWN : order_of(value, item, call) == 0;
        } else {
            found = pairwise_equal(eval, call, value, i, row);
        }
        if (found == TRUTH_TRUE)
            return value_of_int(true);
        if (found == TRUTH_UNKNOWN)
            result = VALUE_OF_NULL;
    }
    return result;
}

/* `call->prepared` is the items in order, so any NULL is first. */
static struct value in_search(struct eval *eval, const struct expr *call, const struct value *row)
{
    const struct value *items = call->prepared;
    struct value value = expr_value(eval, call->arguments[0], row);
    if (value_is_null(value))
        return value;
    for (size_t low = 0, high = call->argument_count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        int order = order_of(items[middle], value, call);
        if (order == 0)
            return value_of_int(true);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return value_is_null(items[0]) ? VALUE_OF_NULL : value_of_int(false);
}

static int order_items(const void *a, const void *b, void *collation)
{
    return value_compare(*(const struct value *)a, *(const struct value *)b, collation);
}

/* Whether one type for all would change a pair's answer: 'b' IN ('a', 1) is false, though both strings are 0, and a
 * double in the list must not blur the comparison of two long exact numbers. */
static bool needs_pairwise(const struct expr *call)
{
    const unsigned texts = BIT(CLASS_STRING) | BIT(CLASS_MEMBER);
    const unsigned exacts = BIT(CLASS_INTEGER) | BIT(CLASS_DECIMAL);
    const struct type *first = argument_type(call, 0);
    unsigned items = 0;
    for (size_t i = 1; i < call->argument_count; i++)
        items |= BIT(type_class(argument_type(call, i))) & ~BIT(CLASS_NULL);
    if (first->collation != NULL)
        return (items & texts) != 0 && (items & ~texts) != 0;
    bool is_long = (BIT(type_class(first)) & exacts) != 0 && type_precision(first) > DBL_DIG;
    return is_long && (items & exacts) != 0 && (items & BIT(CLASS_REAL)) != 0;
}

static int resolve_in(struct eval *eval, struct expr *call, struct error *err)
{
    if (needs_pairwise(call)) {
        call->op = OP_NONE;
        return prepare_pairwise(eval, call, 1, call->argument_count, err) < 0 ? -1 : result_boolean(eval, call, err);
    }
    if (resolve_comparable(eval, call, err) < 0)
        return -1;
    size_t count = call->argument_count - 1;
    if (count < SEARCHED_ITEMS_MIN)
        return 0;
    for (size_t i = 1; i <= count; i++) {
        if (call->arguments[i]->kind != EXPR_CONSTANT)
            return 0;
    }
    struct value *items = ARENA_ARRAY(eval->arena, struct value, count);
    for (size_t i = 0; i < count; i++)
        items[i] = call->arguments[i + 1]->value;
    qsort_r(items, count, sizeof(items[0]), order_items, (void *)argument_type(call, 0)->collation);
    call->prepared = items;
    call->evaluate = in_search;
    return 0;
}

static uint32_t default_escape(const struct eval *eval)
{
    return (eval->sql_mode & MODE_NO_BACKSLASH_ESCAPES) != 0 ? LIKE_NO_ESCAPE : '\\';
}

/* False if the text is more than one character. */
static bool read_escape(const struct expr *like, struct value text, uint32_t *escape)
{
    struct slice rest = value_slice(text);
    *escape = rest.len == 0 ? LIKE_NO_ESCAPE : charset_next(argument_type(like, 0)->collation->charset, &rest);
    return rest.len == 0;
}

bool expr_like_escape(const struct eval *eval, const struct expr *like, uint32_t *escape)
{
    *escape = default_escape(eval);
    if (like->argument_count == 2)
        return true;
    const struct expr *given = like->arguments[2];
    return given->kind == EXPR_CONSTANT && (value_is_null(given->value) || read_escape(like, given->value, escape));
}

static struct value like(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value text = expr_value(eval, call->arguments[0], row);
    struct value pattern = expr_value(eval, call->arguments[1], row);
    struct value given = call->argument_count > 2 ? expr_value(eval, call->arguments[2], row) : VALUE_OF_NULL;
    uint32_t escape = default_escape(eval);
    if (!value_is_null(given) && !read_escape(call, given, &escape))
        return eval_fail(eval, ERR_WRONG_ARGUMENTS, "Incorrect arguments to ESCAPE");
    if (value_is_null(text) || value_is_null(pattern))
        return VALUE_OF_NULL;
    return value_of_int(collation_like(argument_type(call, 0)->collation, value_slice(text), value_slice(pattern),
                                       escape, &eval->effort));
}

static int resolve_like(struct eval *eval, struct expr *call, struct error *err)
{
    struct derived_collation derived;
    if (derive_collation(eval, "like", call->arguments, call->argument_count, true, &derived, err) < 0)
        return -1;
    struct type text = type_text(LONG_TEXT_BYTES, derived.collation);
    for (size_t i = 0; i < call->argument_count; i++)
        call_arguments(call)[i] = expr_as_text(eval, call->arguments[i], text);
    return result_boolean(eval, call, err);
}

static struct value strcmp_body(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    int order = value_compare(arguments[0], arguments[1], call->collation);
    return value_of_int((order > 0) - (order < 0));
}

/* GREATEST and LEAST. With a date among them, the arguments are compared as dates, whatever the result's type. */
static struct value extreme(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const struct type *as = call->prepared != NULL ? call->prepared : &call->type;
    struct value best = VALUE_OF_NULL;
    for (size_t i = 0; i < call->argument_count; i++) {
        /* A decimal keeps the digits that its type does not show. */
        bool stays = as->id == TYPE_DECIMAL && arguments[i].kind == VALUE_DECIMAL;
        struct value value = stays ? arguments[i] : convert_value(eval, arguments[i], argument_type(call, i), as);
        if (i == 0 || (value_compare(value, best, as->collation) >= 0) == (call->builtin->variant > 0))
            best = value;
    }
    return as == &call->type ? best : convert_value(eval, best, as, &call->type);
}

static int resolve_extreme(struct eval *eval, struct expr *call, struct error *err)
{
    if (call_merge_results(eval, call, call->arguments, call->argument_count, err) < 0)
        return -1;
    if (call->type.id == TYPE_JSON)
        call->type = type_text(LONG_TEXT_BYTES, COLLATION_DEFAULT);
    struct type *dated = NULL;
    for (size_t i = 0; i < call->argument_count && !type_is_temporal(&call->type); i++) {
        const struct type *type = argument_type(call, i);
        if (type_class(type) != CLASS_DATETIME)
            continue;
        dated = dated != NULL ? dated : memcpy(ARENA_NEW(eval->arena, struct type), type, sizeof(*type));
        *dated = type_merge(dated, type, NULL);
        if (dated->id == TYPE_TIMESTAMP)
            dated->id = TYPE_DATETIME; /* the others may lie outside its range */
    }
    for (size_t i = 0; dated != NULL && dated->id != TYPE_DATE && i < call->argument_count; i++) {
        unsigned scale = expr_second_scale(eval, call->arguments[i], false);
        dated->scale = (uint8_t)MAX(dated->scale, scale);
    }
    call->prepared = dated;
    call->type.is_moment_text = dated != NULL && call->type.collation != NULL;
    return 0;
}

static struct value interval(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (value_is_null(arguments[0]))
        return value_of_int(-1);
    size_t passed = 1;
    while (passed < call->argument_count && (value_is_null(arguments[passed]) || arguments[passed].d <= arguments[0].d))
        passed++;
    return value_of_int((int64_t)passed - 1);
}

/* Strings meet in the first one's collation. */
static struct value field(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    const struct collation *collation = argument_type(call, 0)->collation;
    for (size_t i = 1; i < call->argument_count && !value_is_null(arguments[0]); i++) {
        struct value item = arguments[i];
        if (arguments[0].kind == VALUE_STRING && !value_is_null(item))
            item = convert_to_text_exactly(eval, item, argument_type(call, i), collation->charset);
        if (value_compare(arguments[0], item, collation) == 0)
            return value_of_int((int64_t)i);
    }
    return value_of_int(0);
}

static int resolve_field(struct eval *eval, struct expr *call, struct error *err)
{
    bool are_texts = true, are_exact = true;
    for (size_t i = 0; i < call->argument_count; i++) {
        enum type_class class = type_class(argument_type(call, i));
        are_texts &= class >= CLASS_STRING || class == CLASS_NULL;
        are_exact &= class <= CLASS_DECIMAL;
    }
    struct type as =
        are_texts ? type_text(LONG_TEXT_BYTES, expr_text_collation(eval, call->arguments[0])) : type_of(TYPE_DOUBLE);
    for (size_t i = 0; i < (are_exact ? 0 : are_texts ? 1 : call->argument_count); i++)
        call_arguments(call)[i] = expr_convert(eval, call->arguments[i], as);
    return result_small_int(eval, call, err);
}

#define OPERATOR (FN_LAZY | FN_INFIX | FN_OPERATOR | FN_TOTAL)

/* clang-format off */
const struct builtin compare_builtins[] = {
    {"=",        2, 2,         {ARG_ANY},    resolve_comparison, compare,         OPERATOR, OP_EQ},
    {"<>",       2, 2,         {ARG_ANY},    resolve_comparison, compare,         OPERATOR, OP_NE},
    {"<",        2, 2,         {ARG_ANY},    resolve_comparison, compare,         OPERATOR, OP_LT},
    {"<=",       2, 2,         {ARG_ANY},    resolve_comparison, compare,         OPERATOR, OP_LE},
    {">",        2, 2,         {ARG_ANY},    resolve_comparison, compare,         OPERATOR, OP_GT},
    {">=",       2, 2,         {ARG_ANY},    resolve_comparison, compare,         OPERATOR, OP_GE},
    {"<=>",      2, 2,         {ARG_ANY},    resolve_comparable, null_safe_equal,
     FN_LAZY | FN_INFIX | FN_OPERATOR | FN_TAKES_NULL | FN_NEVER_NULL, OP_NULL_SAFE_EQ},
    {"BETWEEN",  3, 3,         {ARG_ANY},    resolve_comparable, between,         OPERATOR | FN_TAKES_NULL, OP_BETWEEN},
    {"IN",       2, ARGS_MANY, {ARG_ANY},    resolve_in,         in_scan,         OPERATOR | FN_TAKES_NULL, OP_IN},
    {"LIKE",     2, 3,         {ARG_ANY},    resolve_like,       like,            OPERATOR, OP_LIKE},
    {"STRCMP",   2, 2,         {ARG_TEXT},   result_small_int,   strcmp_body,     FN_TOTAL | FN_COMPARES},
    {"GREATEST", 2, ARGS_MANY, {ARG_ANY},    resolve_extreme,    extreme,         FN_TOTAL, 1},
    {"LEAST",    2, ARGS_MANY, {ARG_ANY},    resolve_extreme,    extreme,         FN_TOTAL, -1},
    {"INTERVAL", 2, ARGS_MANY, {ARG_DOUBLE}, result_small_int,   interval,        FN_TAKES_NULL | FN_NEVER_NULL},
    {"FIELD",    2, ARGS_MANY, {ARG_ANY},    resolve_field,      field,           FN_TAKES_NULL | FN_NEVER_NULL},
    {0},
};
/* clang-format on */
