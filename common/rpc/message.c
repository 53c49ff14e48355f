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

void *message_decode(const ProtobufCMessageDescriptor *type, struct slice bytes, struct arena *arena)
{
    ProtobufCAllocator allocator = {allocate_in_arena, leave_in_arena, arena};
    return protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);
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
