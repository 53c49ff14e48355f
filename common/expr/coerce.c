#include "common/expr/coerce.h"

const struct collation *expr_text_collation(const struct eval *eval, const struct expr *expr)
{
    if (expr->type.collation != NULL)
        return expr->type.collation;
    if (expr->type.id == TYPE_BIT || expr->type.id == TYPE_NULL)
        return COLLATION_BINARY;
    return expr->type.id == TYPE_JSON ? COLLATION_DEFAULT : eval->collation;
}

struct claim {
    const struct collation *collation;
    enum coercibility coercibility;
    bool is_ascii; /* all its values are, so it converts to any character set */
};

static bool holds_only_ascii(const struct expr *expr)
{
    if (expr->type.collation == NULL)
        return expr->type.id != TYPE_JSON;
    if (expr->kind == EXPR_CONSTANT && expr->value.kind == VALUE_STRING)
        return text_is_ascii(value_slice(expr->value));
    return expr->type.collation->charset->id == CHARSET_ASCII;
}

static struct claim claim_of(const struct eval *eval, const struct expr *expr)
{
    return (struct claim){expr_text_collation(eval, expr), (enum coercibility)expr->coercibility,
                          holds_only_ascii(expr)};
}

/* Whether `a` prevails over `b`, which is of another character set. */
static bool prevails(struct claim a, struct claim b)
{
    const struct charset *own = a.collation->charset;
    const struct charset *other = b.collation->charset;
    if (own->id == CHARSET_BINARY)
        return a.coercibility <= b.coercibility;
    if (a.coercibility < b.coercibility)
        return other->id == CHARSET_BINARY || own->character_bytes_max > 1 || b.is_ascii ||
               b.coercibility >= COERCE_SYSTEM;
    if (a.coercibility > b.coercibility || other->id == CHARSET_BINARY)
        return false;
    return own->character_bytes_max > other->character_bytes_max || (b.is_ascii && !a.is_ascii);
}

static bool merge_claims(struct claim *a, struct claim b)
{
    bool is_ascii = a->is_ascii && b.is_ascii;
    if (a->collation->charset != b.collation->charset) {
        if (!prevails(*a, b) && !prevails(b, *a))
            return false;
        *a = prevails(*a, b) ? *a : b;
    } else if (a->coercibility != b.coercibility) {
        *a = a->coercibility < b.coercibility ? *a : b;
    } else if (a->collation != b.collation) {
        if (a->coercibility == COERCE_EXPLICIT)
            return false;
        /* utf8mb4_bin yields to utf8mb4_0900_bin, as the default collation that it stands in for does in MySQL. */
        if (b.collation->weights == NULL && a->collation != &collations[COLLATE_UTF8MB4_0900_BIN])
            *a = b;
        else if (a->collation->weights != NULL)
            *a = (struct claim){a->collation->charset->default_collation, COERCE_NONE};
    }
    a->is_ascii = is_ascii;
    return true;
}

static int illegal_mix(struct eval *eval, const char *operation, const struct expr *const *exprs, size_t count,
                       struct error *err)
{
    static const char *const names[] = {"EXPLICIT",  "NONE",    "IMPLICIT", "SYSCONST",
                                        "COERCIBLE", "NUMERIC", "IGNORABLE"};
    struct buf list = {0};
    for (size_t i = 0; i < count && count <= 3; i++)
        buf_printf(&list, "%s(%s,%s)",
                   i == 0       ? " "
                   : count == 2 ? " and "
                                : ", ",
                   expr_text_collation(eval, exprs[i])->name, names[exprs[i]->coercibility]);
    enum error_code code = count == 2   ? ERR_CANT_AGGREGATE_COLLATIONS
                           : count == 3 ? ERR_CANT_AGGREGATE_3_COLLATIONS
                                        : ERR_CANT_AGGREGATE_N_COLLATIONS;
    error_format(err, code, "Illegal mix of collations%s for operation '%s'", buf_string(&list), operation);
    buf_fini(&list);
    return -1;
}

static bool constant_survives(struct eval *eval, const struct expr *expr, const struct charset *to)
{
    if (expr->kind != EXPR_CONSTANT || expr->value.kind != VALUE_STRING || expr->type.collation->charset == to)
        return true;
    struct slice text = value_slice(expr->value);
    return charset_convert(expr->type.collation->charset, to, &text, eval->arena) == CHARSET_LOSSLESS;
}

int derive_collation(struct eval *eval, const char *operation, const struct expr *const *exprs, size_t count,
                     bool is_comparison, struct derived_collation *derived, struct error *err)
{
    struct claim claim = claim_of(eval, exprs[0]);
    for (size_t i = 1; i < count; i++) {
        if (!merge_claims(&claim, claim_of(eval, exprs[i])))
            return illegal_mix(eval, operation, exprs, count, err);
    }
    if (is_comparison && claim.coercibility == COERCE_NONE)
        return illegal_mix(eval, operation, exprs, count, err);
    for (size_t i = 0; i < count; i++) {
        if (!constant_survives(eval, exprs[i], claim.collation->charset))
            return illegal_mix(eval, operation, exprs, count, err);
    }
    *derived = (struct derived_collation){claim.collation,
                                          claim.coercibility == COERCE_NUMERIC ? COERCE_LITERAL : claim.coercibility};
    return 0;
}

static bool is_text(const struct type *type)
{
    return type->collation != NULL;
}

/* Whether a number that meets a date or a time is read as one. */
static bool is_constant_moment(struct eval *eval, const struct expr *expr, bool wants_time)
{
    if (expr->kind != EXPR_CONSTANT || value_is_null(expr->value))
        return expr->kind == EXPR_CONSTANT;
    struct moment moment = read_moment(eval, expr->value, &expr->type, wants_time);
    return moment.status == PARSE_OK &&
           (wants_time || date_is_allowed(value_datetime(moment.value), eval->sql_mode & MODE_ALLOW_INVALID_DATES));
}

/* TYPE_NULL if the operands are not compared as dates or times. */
static enum type_id temporal_comparison(struct eval *eval, const struct expr *const *operands, size_t count)
{
    enum type_id id = TYPE_NULL;
    bool has_text = false;
    for (size_t i = 0; i < count; i++) {
        enum type_id own = operands[i]->type.id;
        has_text |= is_text(&operands[i]->type);
        if (type_is_temporal(&operands[i]->type))
            id = id == TYPE_NULL || id == own ? own : TYPE_DATETIME;
    }
    for (size_t i = 0; i < count && id != TYPE_NULL; i++) {
        const struct type *type = &operands[i]->type;
        if (type_is_temporal(type) || type->id == TYPE_NULL)
            continue;
        if (!has_text && !is_constant_moment(eval, operands[i], id == TYPE_TIME))
            return TYPE_NULL;
        id = id == TYPE_TIME ? id : TYPE_DATETIME;
    }
    return id;
}

/* A string that is fixed for the statement is read exactly, so that id = '9007199254740993' finds one row. */
static bool compares_exactly(const struct expr *operand)
{
    if (type_is_string(&operand->type) && !operand->type.is_bit_literal)
        return expr_is_fixed(operand);
    return type_class(&operand->type) != CLASS_REAL;
}

/* A FLOAT(m, d) is compared at the digits that the operands show, so that it equals the 1.1 that was stored in it. */
static struct type real_comparison(const struct expr *const *operands, size_t count)
{
    bool has_float = false;
    unsigned scale = 0;
    for (size_t i = 0; i < count; i++) {
        const struct type *type = &operands[i]->type;
        has_float |= type->id == TYPE_FLOAT;
        scale = MAX(scale, is_text(type) ? SCALE_FLOATING : type->scale);
    }
    return has_float && scale < SCALE_FLOATING ? type_decimal(DECIMAL_PRECISION_MAX, scale) : type_of(TYPE_DOUBLE);
}

int comparison_type(struct eval *eval, const char *operation, const struct expr *const *operands, size_t count,
                    struct type *type, struct error *err)
{
    size_t texts = 0, nulls = 0, exacts = 0, documents = 0;
    bool has_varying_text = false; /* a TIME meets it as text */
    for (size_t i = 0; i < count; i++) {
        texts += is_text(&operands[i]->type);
        nulls += operands[i]->type.id == TYPE_NULL;
        documents += operands[i]->type.id == TYPE_JSON;
        exacts += compares_exactly(operands[i]);
        has_varying_text |= is_text(&operands[i]->type) && !expr_is_fixed(operands[i]);
    }
    enum type_id temporal = temporal_comparison(eval, operands, count);
    if (documents > 0) {
        *type = type_of(TYPE_JSON);
    } else if (texts > 0 && (texts + nulls == count || (temporal == TYPE_TIME && has_varying_text))) {
        struct derived_collation derived;
        if (derive_collation(eval, operation, operands, count, true, &derived, err) < 0)
            return -1;
        *type = type_text(LONG_TEXT_BYTES, derived.collation);
    } else if (temporal != TYPE_NULL) {
        *type = type_temporal(temporal, SECOND_SCALE_MAX);
    } else {
        *type =
            exacts == count ? type_decimal(DECIMAL_PRECISION_MAX, DECIMAL_SCALE_MAX) : real_comparison(operands, count);
    }
    return 0;
}

static bool has_exact_values(const struct type *type)
{
    return type_class(type) == CLASS_INTEGER || type_class(type) == CLASS_DECIMAL || type_class(type) == CLASS_MEMBER;
}

const struct expr *expr_as_text(struct eval *eval, const struct expr *expr, struct type text)
{
    if (expr->type.id == TYPE_NULL)
        return cast_new(eval, &implicit_cast, &expr, 1, text, COERCE_IGNORABLE);
    return expr_convert(eval, expr, text);
}

int expr_make_comparable(struct eval *eval, const char *operation, const struct expr **operands, size_t count,
                         struct error *err)
{
    struct type type;
    if (comparison_type(eval, operation, operands, count, &type, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const struct expr *operand = operands[i];
        if (type.id == TYPE_DECIMAL && has_exact_values(&operand->type))
            continue;
        operands[i] = (type.collation != NULL ? expr_as_text : expr_convert)(eval, operand, type);
        if (operands[i]->value.kind == VALUE_DECIMAL)
            operands[i] = expr_literal(eval, operands[i]->value); /* so that it prints with its own digits */
    }
    return 0;
}

const struct expr *expr_compared_operand(const struct expr *argument)
{
    if (argument->builtin != &implicit_cast)
        return argument;
    const struct expr *operand = argument->arguments[0];
    bool keeps_order = (argument->type.id == TYPE_DOUBLE && has_exact_values(&operand->type)) ||
                       (argument->type.id == TYPE_DATETIME && operand->type.id == TYPE_TIMESTAMP);
    return keeps_order ? operand : argument;
}

static int merge_types(struct eval *eval, const char *operation, const struct expr *const *exprs, size_t count,
                       struct type *type, struct derived_collation *derived, struct error *err)
{
    *derived = (struct derived_collation){eval->collation, COERCE_NUMERIC};
    *type = exprs[0]->type;
    for (size_t i = 0; i < count; i++)
        *type = type_merge(type, &exprs[i]->type, eval->collation);
    if (type->collation == NULL)
        return 0;
    if (derive_collation(eval, operation, exprs, count, false, derived, err) < 0)
        return -1;
    *type = exprs[0]->type;
    for (size_t i = 0; i < count; i++)
        *type = type_merge(type, &exprs[i]->type, derived->collation);
    return 0;
}

int expr_merge_types(struct eval *eval, const char *operation, const struct expr *const *exprs, size_t count,
                     struct type *type, struct error *err)
{
    struct derived_collation derived;
    return merge_types(eval, operation, exprs, count, type, &derived, err);
}

int expr_merge_column(struct eval *eval, const struct expr *const *exprs, size_t count, struct type *type,
                      struct error *err)
{
    struct derived_collation derived;
    if (merge_types(eval, "UNION", exprs, count, type, &derived, err) < 0)
        return -1;
    if (derived.coercibility == COERCE_NONE)
        return error_set(err, ERR_CANT_AGGREGATE_N_COLLATIONS, "Illegal mix of collations for operation 'UNION'");
    return 0;
}

int call_merge_results(struct eval *eval, struct expr *call, const struct expr *const *results, size_t count,
                       struct error *err)
{
    struct derived_collation derived;
    if (merge_types(eval, call_label(eval, call), results, count, &call->type, &derived, err) < 0)
        return -1;
    call->coercibility = (uint8_t)derived.coercibility;
    return 0;
}

enum type_class numeric_class(const struct type *type)
{
    if (type_is_temporal(type))
        return type->scale == 0 ? CLASS_INTEGER : CLASS_DECIMAL;
    if (type->is_bit_literal)
        return CLASS_INTEGER;
    return type_class(type) == CLASS_INTEGER || type_class(type) == CLASS_DECIMAL ? type_class(type) : CLASS_REAL;
}

const struct expr *expr_as_number(struct eval *eval, const struct expr *expr)
{
    const struct type *type = &expr->type;
    if (numeric_class(type) == type_class(type))
        return expr;
    if (numeric_class(type) == CLASS_INTEGER)
        return expr_convert(eval, expr, type_integer(TYPE_BIGINT, type->is_bit_literal));
    return expr_convert(eval, expr,
                        numeric_class(type) == CLASS_REAL ? type_of(TYPE_DOUBLE)
                                                          : type_decimal(type_precision(type), type->scale));
}

unsigned expr_precision(const struct expr *expr)
{
    unsigned precision = type_precision(&expr->type);
    if (expr->kind == EXPR_CONSTANT && (expr->value.kind == VALUE_INT || expr->value.kind == VALUE_UINT))
        precision = decimal_integer_digits(expr->value);
    else if (expr->kind == EXPR_CALL && (expr->builtin->flags & FN_TAKES_NULL) == 0 && expr->type.id == TYPE_BIGINT)
        precision = MIN(precision, expr->type.length - !expr->type.is_unsigned);
    return MAX(precision, 1);
}

const struct expr *expr_scaled_like(struct eval *eval, const struct expr *expr, const struct expr *other)
{
    bool is_exact_constant = expr->value.kind == VALUE_INT || expr->value.kind == VALUE_DECIMAL;
    if (!is_exact_constant || other->type.id != TYPE_DECIMAL || other->kind == EXPR_CONSTANT ||
        expr->value.scale >= other->type.scale)
        return expr;
    struct value scaled = decimal_round(expr->value, other->type.scale, ROUND_HALF_UP, eval->arena);
    return scaled.len > 0 ? expr : expr_constant(eval, scaled, type_decimal(expr_precision(expr), expr->type.scale));
}

struct type decimal_result(unsigned whole_digits, unsigned scale)
{
    scale = MIN(scale, DECIMAL_SCALE_MAX);
    return type_decimal(MAX(MIN(whole_digits + scale, DECIMAL_PRECISION_MAX), 1), scale);
}

unsigned expr_second_scale(struct eval *eval, const struct expr *expr, bool wants_time)
{
    if (!is_text(&expr->type) && expr->type.id != TYPE_JSON)
        return MIN(expr->type.scale, SECOND_SCALE_MAX);
    if (expr->kind != EXPR_CONSTANT || value_is_null(expr->value))
        return SECOND_SCALE_MAX;
    struct moment moment = read_moment(eval, expr->value, &expr->type, wants_time);
    return value_is_null(moment.value) ? SECOND_SCALE_MAX : moment.scale;
}
