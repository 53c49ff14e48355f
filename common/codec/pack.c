#include "common/codec/pack.h"

#include "common/codec/cell.h"

enum {
    FLAG_UNSIGNED = BIT(0),
    FLAG_ZEROFILL = BIT(1),
    FLAG_NULLABLE = BIT(2),
    FLAG_BOOLEAN = BIT(3),
    FLAG_BIT_LITERAL = BIT(4),
    FLAG_MOMENT_TEXT = BIT(5),
};

void pack_value(struct buf *out, struct value value)
{
    buf_put_varint(out, cell_bytes(value));
    cell_put(out, value);
}

struct value unpack_value(struct reader *reader)
{
    struct slice cell = read_sized(reader);
    struct value value;
    if (cell_get(cell.data, cell.len, &value))
        return value;
    reader_fail(reader);
    return VALUE_OF_NULL;
}

void pack_type(struct buf *out, const struct type *type)
{
    buf_put_byte(out, (uint8_t)type->id);
    buf_put_byte(out, (uint8_t)(type->is_unsigned * FLAG_UNSIGNED | type->is_zerofill * FLAG_ZEROFILL |
                                type->is_nullable * FLAG_NULLABLE | type->is_boolean * FLAG_BOOLEAN |
                                type->is_bit_literal * FLAG_BIT_LITERAL | type->is_moment_text * FLAG_MOMENT_TEXT));
    buf_put_byte(out, type->scale);
    buf_put_varint(out, type->length);
    buf_put_varint(out, type->collation != NULL ? type->collation->id : 0);
    buf_put_varint(out, type->member_count);
    for (size_t i = 0; i < type->member_count; i++)
        buf_put_sized(out, type->members[i]);
}

/* Whether the type's users can index and shift by its fields. */
static bool is_usable(const struct type *type)
{
    if (type->id > TYPE_JSON || type->scale > (type_is_temporal(type) ? SECOND_SCALE_MAX : SCALE_FLOATING))
        return false;
    if (type->id == TYPE_BIT && (type->length == 0 || type->length > 64))
        return false;
    if (type->id == TYPE_SET && type->member_count > 64)
        return false;
    return type->collation != NULL || (type_of(type->id).collation == NULL && type->member_count == 0);
}

struct type unpack_type(struct reader *reader, struct arena *arena)
{
    struct type type = {.id = (enum type_id)read_byte(reader)};
    uint8_t flags = read_byte(reader);
    type.is_unsigned = (flags & FLAG_UNSIGNED) != 0;
    type.is_zerofill = (flags & FLAG_ZEROFILL) != 0;
    type.is_nullable = (flags & FLAG_NULLABLE) != 0;
    type.is_boolean = (flags & FLAG_BOOLEAN) != 0;
    type.is_bit_literal = (flags & FLAG_BIT_LITERAL) != 0;
    type.is_moment_text = (flags & FLAG_MOMENT_TEXT) != 0;
    type.scale = read_byte(reader);
    type.length = (uint32_t)read_varint(reader);
    type.collation = collation_by_id((unsigned)read_varint(reader));
    type.member_count = (uint16_t)read_varint(reader);
    if (!is_usable(&type) || type.member_count > reader->rest.len) {
        reader_fail(reader);
        return type_of(TYPE_NULL);
    }
    struct slice *members = type.member_count == 0 ? NULL : ARENA_ARRAY(arena, struct slice, type.member_count);
    for (size_t i = 0; i < type.member_count; i++)
        members[i] = arena_copy(arena, read_sized(reader));
    type.members = members;
    return type;
}
