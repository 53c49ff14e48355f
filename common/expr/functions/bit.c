/* Bit operations: on 64-bit unsigned integers, or byte by byte on binary strings. */
#include "common/expr/builtin.h"

enum operation { BITS_AND, BITS_OR, BITS_XOR, BITS_INVERT, SHIFT_LEFT, SHIFT_RIGHT };

static uint64_t apply(enum operation operation, uint64_t a, uint64_t b)
{
    switch (operation) {
    case BITS_AND:
        return a & b;
    case BITS_OR:
        return a | b;
    case BITS_XOR:
        return a ^ b;
    case BITS_INVERT:
        return ~a;
    default:
        return b >= 64 ? 0 : operation == SHIFT_LEFT ? a << b : a >> b;
    }
}

static uint64_t bits_of(struct eval *eval, const struct expr *call, const struct value *arguments, size_t index)
{
    return index < call->argument_count
               ? (uint64_t)convert_to_signed(eval, arguments[index], argument_type(call, index))
               : 0;
}

/* The eight bits that start at bit `position`, with zeros outside the string. */
static uint8_t byte_at_bit(struct value string, int128_t position)
{
    int128_t index = position >> 3;
    unsigned high = index >= 0 && index < string.len ? string.bytes[index] : 0;
    unsigned low = index + 1 >= 0 && index + 1 < string.len ? string.bytes[index + 1] : 0;
    return (uint8_t)((high << 8 | low) >> (8 - (position & 7)));
}

static struct value on_strings(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    enum operation operation = (enum operation)call->builtin->variant;
    struct value a = arguments[0];
    if (operation < BITS_INVERT && arguments[1].len != a.len)
        return eval_fail(eval, ERR_BITWISE_OPERANDS_SIZE,
                         "Binary operands of bitwise operators must be of equal length");
    int128_t shift = operation >= SHIFT_LEFT ? bits_of(eval, call, arguments, 1) : 0;
    uint8_t *result = arena_alloc(eval->arena, a.len + 1);
    for (size_t i = 0; i < a.len; i++) {
        if (operation >= SHIFT_LEFT)
            result[i] = byte_at_bit(a, (int128_t)i * 8 + (operation == SHIFT_LEFT ? shift : -shift));
        else
            result[i] = (uint8_t)apply(operation, a.bytes[i], operation == BITS_INVERT ? 0 : arguments[1].bytes[i]);
    }
    return value_of_string(slice_of(result, a.len));
}

static struct value operate(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (call->type.collation != NULL)
        return on_strings(eval, call, arguments);
    uint64_t first = bits_of(eval, call, arguments, 0);
    return value_of_uint(apply((enum operation)call->builtin->variant, first, bits_of(eval, call, arguments, 1)));
}

static bool is_byte_string(const struct type *type)
{
    return type_is_string(type) && type->collation == COLLATION_BINARY && !type->is_bit_literal;
}

static int resolve_operation(struct eval *eval, struct expr *call, struct error *err)
{
    const struct type *a = argument_type(call, 0);
    const struct type *b = call->builtin->variant < BITS_INVERT ? argument_type(call, 1) : a;
    if (!(is_byte_string(a) && (is_byte_string(b) || b->is_bit_literal)) && !(is_byte_string(b) && a->is_bit_literal))
        return result_uint(eval, call, err);
    call->type = type_varchar(MAX(a->length, b->length), COLLATION_BINARY);
    return 0;
}

static struct value bit_count(struct eval *eval, const struct expr *call, const struct value *arguments)
{
    if (!is_byte_string(argument_type(call, 0)))
        return value_of_int(__builtin_popcountll(bits_of(eval, call, arguments, 0)));
    int64_t count = 0;
    for (size_t i = 0; i < arguments[0].len; i++)
        count += __builtin_popcount(arguments[0].bytes[i]);
    return value_of_int(count);
}

/* clang-format off */
const struct builtin bit_builtins[] = {
    {"&",         2, 2, {ARG_ANY}, resolve_operation, operate,   FN_TOTAL | FN_INFIX, BITS_AND},
    {"|",         2, 2, {ARG_ANY}, resolve_operation, operate,   FN_TOTAL | FN_INFIX, BITS_OR},
    {"^",         2, 2, {ARG_ANY}, resolve_operation, operate,   FN_TOTAL | FN_INFIX, BITS_XOR},
    {"<<",        2, 2, {ARG_ANY}, resolve_operation, operate,   FN_TOTAL | FN_INFIX, SHIFT_LEFT},
    {">>",        2, 2, {ARG_ANY}, resolve_operation, operate,   FN_TOTAL | FN_INFIX, SHIFT_RIGHT},
    {"~",         1, 1, {ARG_ANY}, resolve_operation, operate,   FN_TOTAL,            BITS_INVERT},
    {"BIT_COUNT", 1, 1, {ARG_ANY}, result_small_int,  bit_count, FN_TOTAL},
    {0},
};
/* clang-format on */
