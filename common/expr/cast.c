/* CAST, CONVERT, COLLATE, and the casts that binding inserts. */
#include <float.h>
#include <math.h>

#include "common/expr/coerce.h"

static struct value cast_to_integer(struct eval *eval, struct value value, const struct type *from,
                                    const struct type *to)
{
    struct type plain = *from;
    plain.is_moment_text = false; /* here alone MySQL reads it as text */
    int128_t number = (to->is_unsigned ? convert_to_integer : convert_to_signed)(eval, value, &plain);
    bool wraps = to->is_unsigned ? number < 0 : number > INT64_MAX;
    if (wraps && value.kind == VALUE_STRING && !from->is_bit_literal)
        warnings_add(&eval->warnings, LEVEL_WARNING, ERR_UNKNOWN, "%s",
                     to->is_unsigned
                         ? "Cast to unsigned converted negative integer to its positive complement"
                         : "Cast to signed converted positive out-of-range integer to its negative complement");
    return to->is_unsigned ? value_of_uint((uint64_t)number) : value_of_int((int64_t)(uint64_t)number);
}

static struct value cast_to_year(struct eval *eval, struct value value, const struct type *from)
{
    if (type_is_temporal(from))
        return value_of_uint(value_datetime(convert_to_datetime(eval, value, from, DATES_LOOSE)).year);
    int128_t number;
    bool is_text = value.kind == VALUE_STRING;
    if (is_text && parse_integer(value_slice(value), &number) > PARSE_TRAILING)
        return eval_warn(eval, ERR_WRONG_VALUE, "Incorrect YEAR value: '%.*s'", QUOTED(value_slice(value)));
    int year = year_of_number(convert_to_integer(eval, value, from), is_text);
    if (year >= 0)
        return value_of_uint((uint64_t)year);
    struct slice text = convert_to_own_text(eval, value, from);
    return eval_warn(eval, ERR_TRUNCATED_WRONG_VALUE, "Truncated incorrect YEAR value: '%.*s'", QUOTED(text));
}

static struct value cast_to_decimal(struct eval *eval, const struct expr *call, struct value value,
                                    const struct type *from)
{
    const struct type *to = &call->type;
    struct value number;
    if (value.kind != VALUE_STRING || from->is_bit_literal || from->is_moment_text)
        number = convert_to_exact(eval, value, from);
    else if (parse_decimal(value_slice(value), eval->arena, &number) != PARSE_OK)
        eval_warn(eval, ERR_TRUNCATED_WRONG_VALUE, "Truncated incorrect DECIMAL value: '%.*s'",
                  QUOTED(value_slice(value)));
    number = decimal_round(number, to->scale, ROUND_HALF_UP, eval->arena);
    if (decimal_integer_digits(number) <= to->length - to->scale)
        return number;
    struct buf text = {0};
    expr_format(call, &text);
    eval_warn(eval, ERR_DATA_OUT_OF_RANGE, "Out of range value for column '%s' at row 1", buf_string(&text));
    buf_fini(&text);
    return decimal_limit(to->length, to->scale, decimal_sign(number) < 0, eval->arena);
}

static struct value cast_to_string(struct eval *eval, const struct expr *call, struct value value,
                                   const struct type *from)
{
    const struct type *to = &call->type;
    const struct charset *charset = to->collation->charset;
    value = convert_to_text(eval, value, from, charset);
    if (value_is_null(value) || call->argument_count == 1)
        return value;
    uint64_t length = call->arguments[1]->value.u;
    struct slice kept = charset_prefix(charset, value_slice(value), length);
    if (kept.len < value.len)
        eval_warn(eval, ERR_TRUNCATED_WRONG_VALUE, "Truncated incorrect %s(%u) value: '%.*s'",
                  charset->id == CHARSET_BINARY ? "BINARY" : "CHAR", (unsigned)length, QUOTED(value_slice(value)));
    if (charset->id != CHARSET_BINARY || kept.len == length)
        return value_of_string(kept);
    if (!result_fits_packet(eval, length, "cast_as_binary"))
        return VALUE_OF_NULL;
    uint8_t *padded = ARENA_ARRAY(eval->arena, uint8_t, length);
    if (kept.len > 0)
        memcpy(padded, kept.data, kept.len);
    return value_of_string(slice_of(padded, length));
}

static struct value cast_value(struct eval *eval, const struct expr *call, struct value value)
{
    const struct type *from = argument_type(call, 0);
    const struct type *to = &call->type;
    switch (to->id) {
    case TYPE_BIGINT:
        return cast_to_integer(eval, value, from, to);
    case TYPE_YEAR:
        return cast_to_year(eval, value, from);
    case TYPE_DECIMAL:
        return cast_to_decimal(eval, call, value, from);
    case TYPE_FLOAT: {
        double real = convert_to_double(eval, value, from);
        return fabs(real) > FLT_MAX ? call_out_of_range(eval, call, "DOUBLE") : value_of_double((float)real);
    }
    case TYPE_VARCHAR:
    case TYPE_TEXT:
        return cast_to_string(eval, call, value, from);
    case TYPE_DATE:
        return datetime_date(convert_to_datetime(eval, value, from, eval->sql_mode));
    case TYPE_DATETIME:
        return round_seconds(eval, convert_to_datetime(eval, value, from, eval->sql_mode), to->scale);
    case TYPE_TIME:
        return round_seconds(eval, convert_to_time(eval, value, from), to->scale);
    case TYPE_JSON:
        if (type_is_string(from) && from->collation != COLLATION_BINARY)
            return convert_to_json_document(eval, value, from, "cast_as_json", 1);
        return convert_to_json_value(eval, value, from);
    default:
        return convert_value(eval, value, from, to);
    }
}

static struct value run_cast(struct eval *eval, const struct expr *call, const struct value *row)
{
    struct value value = expr_value(eval, call->arguments[0], row);
    if (value_is_null(value) || eval_has_failed(eval))
        return VALUE_OF_NULL;
    size_t reserved = eval->arena->reserved_bytes;
    value = call->builtin == &explicit_cast ? cast_value(eval, call, value)
                                            : convert_value(eval, value, argument_type(call, 0), &call->type);
    return eval_charged(eval, reserved, value);
}

const struct builtin implicit_cast = {"IMPLICIT CAST", 1, 1, {ARG_ANY}, NULL, run_cast, FN_LAZY | FN_OPERATOR, OP_CAST};
/* A cast to a string of a given length has that as a second argument. */
const struct builtin explicit_cast = {"CAST", 1, 2, {ARG_ANY}, NULL, run_cast, FN_LAZY | FN_OPERATOR, OP_CAST};

const struct expr *cast_new(struct eval *eval, const struct builtin *cast, const struct expr *const *arguments,
                            size_t count, struct type to, enum coercibility coercibility)
{
    struct expr *call = call_new(eval, cast, arguments, count);
    call->type = to;
    call->coercibility = (uint8_t)usual_coercibility(&to, coercibility);
    return expr_fold(eval, call, 0);
}

int expr_cast(struct eval *eval, const struct expr *operand, struct type to, const struct expr **result,
              struct error *err)
{
    const struct expr *arguments[2] = {operand};
    size_t count = 1;
    if (operand->depth >= EXPR_DEPTH_MAX)
        return fail_too_deep_nesting(err);
    if (type_is_string(&to)) {
        const struct collation *collation = to.collation != NULL ? to.collation : eval->collation;
        uint64_t length = type_display_length(&operand->type);
        if (to.length != CAST_ANY_LENGTH)
            arguments[count++] = expr_literal(eval, value_of_uint(length = to.length));
        else if (collation == COLLATION_BINARY && operand->type.collation != NULL)
            length *= operand->type.collation->charset->character_bytes_max;
        to = type_varchar(length, collation);
    } else if (type_check_column(&to, "", err) < 0) {
        return -1;
    }
    to.is_nullable = operand->type.is_nullable || to.id > TYPE_DOUBLE;
    *result = cast_new(eval, &explicit_cast, arguments, count, to, COERCE_IMPLICIT);
    return 0;
}

static bool values_stay(const struct type *from, const struct type *to)
{
    if (type_class(from) != type_class(to))
        return from->id == TYPE_NULL;
    switch (type_class(to)) {
    case CLASS_INTEGER:
        return type_has_unsigned_values(from) == type_has_unsigned_values(to);
    case CLASS_DECIMAL:
        return false; /* a quotient has more digits than its type shows */
    case CLASS_STRING:
        return from->collation == to->collation;
    case CLASS_DATETIME:
    case CLASS_TIME:
        return from->scale <= to->scale && (from->id == to->id || (from->id == TYPE_DATE && to->id == TYPE_DATETIME));
    default:
        return true;
    }
}

const struct expr *expr_convert(struct eval *eval, const struct expr *operand, struct type to)
{
    if (values_stay(&operand->type, &to))
        return operand;
    bool may_be_malformed = to.id == TYPE_TIME ? !type_is_temporal(&operand->type)
                                               : operand->type.collation == COLLATION_BINARY && to.collation != NULL;
    to.is_nullable = operand->type.is_nullable || may_be_malformed;
    return cast_new(eval, &implicit_cast, &operand, 1, to, (enum coercibility)operand->coercibility);
}

int expr_collate(struct eval *eval, const struct expr *operand, const struct collation *collation,
                 const struct expr **result, struct error *err)
{
    const struct charset *charset = expr_text_collation(eval, operand)->charset;
    if (operand->depth >= EXPR_DEPTH_MAX)
        return fail_too_deep_nesting(err);
    if (charset != collation->charset && operand->coercibility != COERCE_NUMERIC)
        return error_set(err, ERR_COLLATION_CHARSET_MISMATCH, "COLLATION '%s' is not valid for CHARACTER SET '%s'",
                         collation->name, charset->name);
    struct type to = type_varchar(type_display_length(&operand->type), collation);
    to.is_nullable = operand->type.is_nullable;
    *result = cast_new(eval, &implicit_cast, &operand, 1, to, COERCE_EXPLICIT);
    return 0;
}
