#include "common/expr/fragment.h"

#include "common/codec/pack.h"
#include "common/expr/serial.h"
#include "common/rpc/message.h"
#include "proto/fragment.pb-c.h"

#define LIGHT_NODES_MAX 64

bool fragment_takes_aggregate(const struct aggregate *aggregate)
{
    if (aggregate->kind == AGGREGATE_SUM || aggregate->kind == AGGREGATE_AVG)
        return aggregate->type.id == TYPE_DECIMAL;
    return aggregate->kind <= AGGREGATE_BIT_XOR;
}

/* ---- Weighing ---- */

static bool holds_bytes(const struct type *type)
{
    return type->collation != NULL || type->id == TYPE_JSON;
}

/* Counts the nodes that are evaluated for each row. One that works on text is too many by itself. */
static bool weigh(const struct expr *node, void *context)
{
    size_t *weight = context;
    if (node->kind != EXPR_CALL || expr_is_fixed(node))
        return false;
    bool only_compares = node->op != OP_NONE && node->op != OP_LIKE && node->op != OP_CAST;
    bool has_bytes = holds_bytes(&node->type);
    for (size_t i = 0; i < node->argument_count && !only_compares; i++)
        has_bytes |= holds_bytes(&node->arguments[i]->type);
    *weight += has_bytes ? LIGHT_NODES_MAX + 1 : 1;
    return *weight <= LIGHT_NODES_MAX;
}

static void weigh_all(const struct expr *const *exprs, size_t count, size_t *weight)
{
    for (size_t i = 0; i < count; i++)
        expr_walk(exprs[i], weigh, weight);
}

bool fragment_is_light(const struct fragment *fragment)
{
    size_t weight = fragment->aggregates.len + fragment->keys.len;
    weigh_all(fragment->conditions.items, fragment->conditions.len, &weight);
    weigh_all(fragment->definitions.items, fragment->definitions.len, &weight);
    for (size_t i = 0; i < fragment->aggregates.len; i++)
        weigh_all(fragment->aggregates.items[i].arguments, fragment->aggregates.items[i].argument_count, &weight);
    return weight <= LIGHT_NODES_MAX;
}

/* ---- Packing ---- */

struct packer {
    struct eval *eval;
    struct arena *arena;
    struct buf bytes;
    bool is_unfit;
};

static ProtobufCBinaryData take_bytes(struct packer *packer)
{
    struct slice taken = arena_copy(packer->arena, buf_slice(&packer->bytes));
    packer->bytes.len = 0;
    return bytes_of(taken);
}

static bool find_unfit_constant(const struct expr *node, void *context)
{
    struct packer *packer = context;
    packer->is_unfit |= node->kind == EXPR_CALL ? expr_is_fixed(node) : node->value.len > FRAGMENT_BYTES_MAX;
    return !packer->is_unfit;
}

/* Constants are worked out here, once, rather than by a kvnode for each page. */
static const struct expr *specialize(struct packer *packer, const struct expr *expr)
{
    expr = expr_specialize(packer->eval, expr);
    expr_walk(expr, find_unfit_constant, packer);
    return expr;
}

static ProtobufCBinaryData *pack_exprs(struct packer *packer, const struct fragment_exprs *exprs, size_t *count)
{
    ProtobufCBinaryData *packed = ARENA_ARRAY(packer->arena, ProtobufCBinaryData, exprs->len);
    for (*count = 0; *count < exprs->len; ++*count) {
        const struct expr *expr = specialize(packer, exprs->items[*count]);
        if (!packer->is_unfit)
            expr_pack(&packer->bytes, packer->eval, expr);
        packed[*count] = take_bytes(packer);
    }
    return packed;
}

static ProtobufCBinaryData pack_aggregate(struct packer *packer, struct aggregate aggregate)
{
    const struct expr **arguments = ARENA_ARRAY(packer->arena, const struct expr *, aggregate.argument_count);
    for (size_t i = 0; i < aggregate.argument_count; i++)
        arguments[i] = specialize(packer, aggregate.arguments[i]);
    aggregate.arguments = arguments;
    if (!packer->is_unfit)
        aggregate_pack(&packer->bytes, packer->eval, &aggregate);
    return take_bytes(packer);
}

static uint32_t *pack_parts(struct packer *packer, struct entry_parts parts, size_t *count)
{
    uint32_t *packed = ARENA_ARRAY(packer->arena, uint32_t, parts.len);
    for (size_t i = 0; i < parts.len; i++)
        packed[i] = parts.items[i].type != NULL ? parts.items[i].slot + 1 : 0;
    *count = parts.len;
    return packed;
}

/* Appends a copy of a message to a repeated field that has room for it. */
#define ADD_MESSAGE(packer, parent, field, message) \
    ((parent)->field[(parent)->n_##field++] = \
         memcpy(arena_alloc((packer)->arena, sizeof(message)), &(message), sizeof(message)))

static Pushdown__Layout pack_layout(struct packer *packer, const struct entry_layout *layout)
{
    Pushdown__Layout packed = PUSHDOWN__LAYOUT__INIT;
    packed.prefix_bytes = layout->prefix_bytes;
    packed.is_row = layout->is_row;
    packed.has_integer_handle = layout->has_integer_handle;
    packed.key = pack_parts(packer, layout->key, &packed.n_key);
    packed.handle = pack_parts(packer, layout->handle, &packed.n_handle);
    packed.stored = ARENA_ARRAY(packer->arena, Pushdown__StoredColumn *, layout->column_count);
    for (size_t i = 0; i < layout->column_count; i++) {
        Pushdown__StoredColumn column = PUSHDOWN__STORED_COLUMN__INIT;
        column.slot = layout->columns[i].slot;
        column.id = layout->columns[i].id;
        pack_value(&packer->bytes, layout->columns[i].missing);
        column.missing = take_bytes(packer);
        ADD_MESSAGE(packer, &packed, stored, column);
    }
    return packed;
}

static void pack_lists(struct packer *packer, const struct fragment *fragment, Pushdown__Fragment *packed)
{
    packed->columns = ARENA_ARRAY(packer->arena, Pushdown__Column *, fragment->column_count);
    for (uint32_t slot = 0; slot < fragment->column_count; slot++) {
        if (fragment->types[slot].id == TYPE_NULL)
            continue;
        Pushdown__Column column = PUSHDOWN__COLUMN__INIT;
        column.slot = slot;
        pack_type(&packer->bytes, &fragment->types[slot]);
        column.type = take_bytes(packer);
        ADD_MESSAGE(packer, packed, columns, column);
    }
    packed->keys = ARENA_ARRAY(packer->arena, Pushdown__Key *, fragment->keys.len);
    for (size_t i = 0; i < fragment->keys.len; i++) {
        Pushdown__Key key = PUSHDOWN__KEY__INIT;
        key.slot = fragment->keys.items[i].slot;
        key.is_descending = fragment->keys.items[i].is_descending;
        ADD_MESSAGE(packer, packed, keys, key);
    }
    packed->aggregates = ARENA_ARRAY(packer->arena, ProtobufCBinaryData, fragment->aggregates.len);
    for (size_t i = 0; i < fragment->aggregates.len; i++)
        packed->aggregates[packed->n_aggregates++] = pack_aggregate(packer, fragment->aggregates.items[i]);
    packed->conditions = pack_exprs(packer, &fragment->conditions, &packed->n_conditions);
    packed->definitions = pack_exprs(packer, &fragment->definitions, &packed->n_definitions);
}

struct slice fragment_pack(const struct fragment *fragment, struct eval *eval)
{
    struct packer packer = {eval, eval->arena};
    Pushdown__Layout layout = pack_layout(&packer, &fragment->layout);
    Pushdown__Fragment packed = PUSHDOWN__FRAGMENT__INIT;
    packed.kind = (Pushdown__Fragment__Kind)fragment->kind;
    packed.layout = &layout;
    packed.column_count = (uint32_t)fragment->column_count;
    packed.outputs = fragment->outputs.items;
    packed.n_outputs = fragment->outputs.len;
    packed.keeps_keys = fragment->keeps_keys;
    packed.limit = fragment->limit;
    packed.distinct_parts = fragment->distinct_parts;
    eval_pack(&packer.bytes, eval);
    packed.settings = take_bytes(&packer);
    pack_lists(&packer, fragment, &packed);

    message_encode(&packed, &packer.bytes);
    bool is_fit = !packer.is_unfit && packer.bytes.len <= FRAGMENT_BYTES_MAX;
    struct slice bytes = is_fit ? arena_copy(eval->arena, buf_slice(&packer.bytes)) : SLICE_NONE;
    buf_fini(&packer.bytes);
    return bytes;
}

/* ---- Unpacking ---- */

static int malformed(const char *what, struct error *err)
{
    return error_set(err, ERR_BAD_REQUEST, "A fragment is malformed: %s", what);
}

static bool is_read_whole(const struct reader *reader)
{
    return !reader->failed && reader->rest.len == 0;
}

static bool unpack_parts(const struct fragment *fragment, const uint32_t *packed, size_t count, struct arena *arena,
                         struct entry_parts *parts)
{
    struct entry_part *items = ARENA_ARRAY(arena, struct entry_part, count);
    *parts = (struct entry_parts){items, count};
    for (size_t i = 0; i < count; i++) {
        if (packed[i] > fragment->column_count)
            return false;
        if (packed[i] > 0)
            items[i] = (struct entry_part){packed[i] - 1, &fragment->types[packed[i] - 1]};
    }
    return true;
}

static bool unpack_layout(struct fragment *fragment, const Pushdown__Layout *packed, struct arena *arena)
{
    struct row_column *columns = ARENA_ARRAY(arena, struct row_column, packed->n_stored);
    struct entry_layout *layout = &fragment->layout;
    *layout = (struct entry_layout){packed->prefix_bytes, packed->is_row, packed->has_integer_handle,
                                    .columns = columns, .column_count = packed->n_stored};
    for (size_t i = 0; i < packed->n_stored; i++) {
        struct reader missing = reader_of(slice_of_bytes(packed->stored[i]->missing));
        columns[i] = (struct row_column){packed->stored[i]->id, packed->stored[i]->slot, unpack_value(&missing)};
        if (!is_read_whole(&missing) || columns[i].slot >= fragment->column_count)
            return false;
    }
    return unpack_parts(fragment, packed->key, packed->n_key, arena, &layout->key) &&
           unpack_parts(fragment, packed->handle, packed->n_handle, arena, &layout->handle);
}

static bool unpack_columns(struct fragment *fragment, const Pushdown__Fragment *packed, struct arena *arena)
{
    for (size_t i = 0; i < packed->n_columns; i++) {
        struct reader type = reader_of(slice_of_bytes(packed->columns[i]->type));
        if (packed->columns[i]->slot >= fragment->column_count)
            return false;
        fragment->types[packed->columns[i]->slot] = unpack_type(&type, arena);
        if (!is_read_whole(&type))
            return false;
    }
    return true;
}

static int unpack_expr(struct eval *eval, const struct fragment *fragment, ProtobufCBinaryData packed,
                       size_t slot_count, struct fragment_exprs *exprs, struct error *err)
{
    struct reader reader = reader_of(slice_of_bytes(packed));
    const struct expr *expr;
    if (expr_unpack(&reader, eval, fragment->types, slot_count, &expr, err) < 0)
        return -1;
    VEC_PUSH(eval->arena, exprs, expr);
    return is_read_whole(&reader) && expr_can_push(expr) ? 0 : malformed("an expression", err);
}

/* `fragment->types` has room for those of the definitions. */
static int unpack_exprs(struct eval *eval, struct fragment *fragment, const Pushdown__Fragment *packed,
                        struct error *err)
{
    size_t slot_count = fragment->column_count;
    for (size_t i = 0; i < packed->n_conditions; i++) {
        if (unpack_expr(eval, fragment, packed->conditions[i], slot_count, &fragment->conditions, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < packed->n_definitions; i++) {
        if (unpack_expr(eval, fragment, packed->definitions[i], slot_count, &fragment->definitions, err) < 0)
            return -1;
        fragment->types[slot_count++] = fragment->definitions.items[i]->type;
    }
    for (size_t i = 0; i < packed->n_aggregates; i++) {
        struct reader reader = reader_of(slice_of_bytes(packed->aggregates[i]));
        struct aggregate aggregate;
        if (aggregate_unpack(&reader, eval, fragment->types, slot_count, &aggregate, err) < 0)
            return -1;
        if (!is_read_whole(&reader) || !fragment_takes_aggregate(&aggregate))
            return malformed("an aggregate", err);
        VEC_PUSH(eval->arena, &fragment->aggregates, aggregate);
    }
    return 0;
}

static bool unpack_slots(struct fragment *fragment, const Pushdown__Fragment *packed, struct arena *arena)
{
    size_t slot_count = fragment->column_count + packed->n_definitions;
    bool are_valid = true;
    for (size_t i = 0; i < packed->n_keys; i++) {
        are_valid &= packed->keys[i]->slot < slot_count;
        VEC_PUSH(arena, &fragment->keys, (struct fragment_key){packed->keys[i]->slot, packed->keys[i]->is_descending});
    }
    for (size_t i = 0; i < packed->n_outputs; i++) {
        are_valid &= packed->outputs[i] < slot_count;
        VEC_PUSH(arena, &fragment->outputs, packed->outputs[i]);
    }
    return are_valid;
}

int fragment_unpack(struct slice bytes, struct eval *eval, struct time_zone **zone, struct fragment *fragment,
                    struct error *err)
{
    *zone = NULL;
    const Pushdown__Fragment *packed =
        bytes.len > FRAGMENT_BYTES_MAX ? NULL : message_decode(&pushdown__fragment__descriptor, bytes, eval->arena);
    if (packed == NULL || packed->layout == NULL || packed->column_count > FRAGMENT_COLUMNS_MAX)
        return malformed("its size or its encoding", err);
    if ((unsigned)packed->kind > FRAGMENT_TOP)
        return error_set(err, ERR_UNKNOWN_FORMAT, "A fragment is of the unknown kind %d", (int)packed->kind);
    struct reader settings = reader_of(slice_of_bytes(packed->settings));
    if (eval_unpack(&settings, eval, zone, err) < 0)
        return -1;
    *fragment = (struct fragment){
        .kind = (enum fragment_kind)packed->kind,
        .column_count = packed->column_count,
        .types = ARENA_ARRAY(eval->arena, struct type, packed->column_count + packed->n_definitions),
        .keeps_keys = packed->keeps_keys,
        .limit = packed->limit,
        .distinct_parts = packed->distinct_parts,
    };
    if (fragment->kind == FRAGMENT_TOP && (fragment->limit == 0 || fragment->limit > FRAGMENT_TOP_ROWS_MAX))
        return malformed("its limit", err);
    if (!unpack_columns(fragment, packed, eval->arena) || !unpack_layout(fragment, packed->layout, eval->arena))
        return malformed("its columns", err);
    return unpack_slots(fragment, packed, eval->arena) ? unpack_exprs(eval, fragment, packed, err)
                                                       : malformed("its keys or outputs", err);
}
