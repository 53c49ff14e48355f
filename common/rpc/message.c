#include "common/rpc/message.h"

#include "common/base/assert.h"

static void *allocate_in_arena(void *arena, size_t size)
{
    return arena_alloc(arena, size);
}

static void leave_in_arena(void *arena, void *memory)
{
}

void message_encode(const void *message, struct buf *out)
{
    protobuf_c_message_pack(message, buf_extend(out, protobuf_c_message_get_packed_size(message)));
}

/* protobuf-c refuses field number 0, unless it is written in two bytes or more. It then keeps it as an unknown field,
 * and encodes the message in a form that it cannot decode. */
static bool has_field_zero(const ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        if (message->unknown_fields[i].tag == 0)
            return true;
    }
    const char *base = (const char *)message;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE ||
            ((field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) &&
             *(const uint32_t *)(base + field->quantifier_offset) != field->id))
            continue;
        const ProtobufCMessage *const *children = (const void *)(base + field->offset);
        size_t count = *children != NULL;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(const size_t *)(base + field->quantifier_offset);
            children = (const void *)*children;
        }
        for (size_t j = 0; j < count; j++) {
            if (has_field_zero(children[j]))
                return true;
        }
    }
    return false;
}

void *message_decode(const ProtobufCMessageDescriptor *type, struct slice bytes, struct arena *arena)
{
    ProtobufCAllocator allocator = {allocate_in_arena, leave_in_arena, arena};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);
    return message != NULL && !has_field_zero(message) ? message : NULL;
}

void *message_copy(const void *message, struct arena *arena)
{
    struct buf bytes = {0};
    message_encode(message, &bytes);
    void *copy = message_decode(((const ProtobufCMessage *)message)->descriptor, buf_slice(&bytes), arena);
    buf_fini(&bytes);
    ASSERT(copy != NULL);
    return copy;
}
