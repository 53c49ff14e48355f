#include "common/expr/serial.h"

#include "common/base/assert.h"
#include "common/codec/pack.h"
#include "common/expr/builtin.h"

#define SERIAL_VERSION 1

static int malformed(struct error *err)
{
    return error_set(err, ERR_BAD_REQUEST, "A pushed-down expression is malformed");
}

void eval_pack(struct buf *out, const struct eval *eval)
{
    buf_put_byte(out, SERIAL_VERSION);
    buf_put_varint(out, eval->sql_mode);
    buf_put_sized(out, slice_of_string(time_zone_name(eval->time_zone)));
    buf_put_varint(out, eval->collation->id);
    buf_put_varint(out, eval->max_allowed_packet);
    buf_put_varint(out, eval->group_concat_max_len);
    buf_put_byte(out, eval->div_precision_increment);
    buf_put_byte(out, eval->default_week_format);
    buf_put_byte(out, eval->aes_mode);
    buf_put_varint(out, (uint64_t)eval->now_micros);
    buf_put_byte(out, eval->is_strict);
}

int eval_unpack(struct reader *reader, struct eval *eval, struct time_zone **zone, struct error *err)
{
    *zone = NULL;
    uint8_t version = read_byte(reader);
    if (!reader->failed && version != SERIAL_VERSION)
        return error_set(err, ERR_UNKNOWN_FORMAT, "A pushed-down expression has format %u; this version reads %d",
                         version, SERIAL_VERSION);
    eval->sql_mode = read_varint(reader);
    const char *zone_name = arena_string(eval->arena, read_sized(reader));
    const struct collation *collation = collation_by_id((unsigned)read_varint(reader));
    eval->max_allowed_packet = read_varint(reader);
    eval->group_concat_max_len = read_varint(reader);
    eval->div_precision_increment = read_byte(reader);
    eval->default_week_format = read_byte(reader);
    eval->aes_mode = read_byte(reader);
    eval->now_micros = (int64_t)read_varint(reader);
    eval->is_strict = read_byte(reader) != 0;
    if (reader->failed || collation == NULL)
        return malformed(err);
    eval->collation = collation;
    if (time_zone_new(zone_name, zone, err) < 0)
        return -1;
    eval->time_zone = *zone;
    return 0;
}

static void pack_arguments(struct buf *out, const struct eval *eval, const char *name,
                           const struct expr *const *arguments, size_t count)
{
    buf_put_sized(out, slice_of_string(name));
    buf_put_varint(out, count);
    for (size_t i = 0; i < count; i++)
        expr_pack(out, eval, arguments[i]);
}

void expr_pack(struct buf *out, const struct eval *eval, const struct expr *expr)
{
    ASSERT(expr_can_push(expr));
    buf_put_byte(out, (uint8_t)expr->kind);
    if (expr->kind == EXPR_COLUMN) {
        buf_put_varint(out, expr->slot);
        buf_put_sized(out, slice_of_string(expr->name != NULL ? expr->name : ""));
        return;
    }
    pack_type(out, &expr->type);
    buf_put_byte(out, expr->coercibility);
    if (expr->kind == EXPR_CALL)
        pack_arguments(out, eval, expr->name, expr->arguments, expr->argument_count);
    else
        pack_value(out, expr->kind == EXPR_PARAMETER ? eval->parameters[expr->slot] : expr->value);
}

struct unpacker {
    struct reader *reader;
    struct eval *eval;
    const struct type *column_types;
    size_t column_count;
};

struct unpacked_call {
    const char *name;
    const struct expr **arguments;
    size_t count;
};

static struct value read_sent(struct eval *eval, const struct expr *parameter, const struct value *row)
{
    return parameter->arguments[0]->value;
}

static const struct expr *sent_parameter(struct eval *eval, const struct expr *constant)
{
    struct expr *parameter = expr_new(eval, EXPR_PARAMETER, constant->type, &constant, 1);
    parameter->evaluate = read_sent;
    parameter->uses = USES_STATEMENT;
    return parameter;
}

static int unpack_node(const struct unpacker *unpacker, unsigned depth, const struct expr **result, struct error *err);

static int unpack_arguments(const struct unpacker *unpacker, unsigned depth, struct unpacked_call *call,
                            struct error *err)
{
    struct reader *reader = unpacker->reader;
    call->name = arena_string(unpacker->eval->arena, read_sized(reader));
    VEC(const struct expr *) arguments = {0};
    for (uint64_t missing = read_varint(reader); missing > 0; missing--) {
        const struct expr *argument;
        if (unpack_node(unpacker, depth + 1, &argument, err) < 0)
            return -1;
        VEC_PUSH(unpacker->eval->arena, &arguments, argument);
    }
    call->arguments = arguments.items;
    call->count = arguments.len;
    return reader->failed ? malformed(err) : 0;
}

static const struct builtin *find_builtin_or_cast(const struct unpacked_call *call)
{
    const struct builtin *cast = strcmp(call->name, implicit_cast.name) == 0 ? &implicit_cast : &explicit_cast;
    if (strcmp(call->name, cast->name) != 0)
        return builtin_find(call->name);
    return call->count >= cast->arguments_min && call->count <= cast->arguments_max ? cast : NULL;
}

static int unpack_node(const struct unpacker *unpacker, unsigned depth, const struct expr **result, struct error *err)
{
    struct reader *reader = unpacker->reader;
    struct eval *eval = unpacker->eval;
    uint8_t kind = read_byte(reader);
    if (kind == EXPR_COLUMN) {
        uint64_t slot = read_varint(reader);
        struct slice name = read_sized(reader);
        if (reader->failed || slot >= unpacker->column_count)
            return malformed(err);
        *result = expr_column(eval, (uint32_t)slot, unpacker->column_types[slot],
                              name.len > 0 ? arena_string(eval->arena, name) : NULL);
        return 0;
    }
    struct expr *node = expr_new(eval, EXPR_CONSTANT, unpack_type(reader, eval->arena), NULL, 0);
    node->coercibility = read_byte(reader);
    /* Casts that binding inserted may stand above the deepest call that it allows. */
    if (reader->failed || node->coercibility > COERCE_IGNORABLE || depth > 2 * EXPR_DEPTH_MAX)
        return malformed(err);
    if (kind == EXPR_CONSTANT || kind == EXPR_PARAMETER) {
        node->value = unpack_value(reader);
        /* A parameter stays unknown until the tree is bound, as it was for the sender. */
        *result = kind == EXPR_CONSTANT ? node : sent_parameter(eval, node);
        bool suits_type = value_is_null(node->value) || node->value.kind == value_zero(&node->type).kind;
        return reader->failed || !suits_type ? malformed(err) : 0;
    }
    struct unpacked_call call;
    if (kind != EXPR_CALL)
        return malformed(err);
    if (unpack_arguments(unpacker, depth, &call, err) < 0)
        return -1;
    node->builtin = find_builtin_or_cast(&call);
    node->argument_count = (uint32_t)call.count;
    return node->builtin == NULL ? malformed(err) : call_rebind(eval, node, call.arguments, result, err);
}

int expr_unpack(struct reader *reader, struct eval *eval, const struct type *column_types, size_t column_count,
                const struct expr **result, struct error *err)
{
    if (unpack_node(&(struct unpacker){reader, eval, column_types, column_count}, 0, result, err) < 0)
        return -1;
    *result = expr_specialize(eval, *result);
    return 0;
}

void aggregate_pack(struct buf *out, const struct eval *eval, const struct aggregate *aggregate)
{
    pack_arguments(out, eval, aggregate->name, aggregate->arguments, aggregate->argument_count);
}

int aggregate_unpack(struct reader *reader, struct eval *eval, const struct type *column_types, size_t column_count,
                     struct aggregate *aggregate, struct error *err)
{
    struct unpacked_call call;
    if (unpack_arguments(&(struct unpacker){reader, eval, column_types, column_count}, 0, &call, err) < 0)
        return -1;
    return aggregate_bind(eval, call.name, call.arguments, call.count, aggregate, err);
}
