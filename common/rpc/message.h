/* Protobuf messages to and from our own memory types. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/arena.h"
#include "common/base/buf.h"

static inline ProtobufCBinaryData bytes_of(struct slice slice)
{
    return (ProtobufCBinaryData){slice.len, (uint8_t *)slice.data};
}

/* Its `data` is never NULL. */
static inline struct slice slice_of_bytes(ProtobufCBinaryData bytes)
{
    return bytes.len == 0 ? SLICE_LITERAL("") : slice_of(bytes.data, bytes.len);
}

/* Appends the encoding. */
void message_encode(const void *message, struct buf *out);
/* The message lives in `arena`, and does not borrow from `bytes`. NULL if they are malformed.
 * A sub-message that the sender left out is NULL: check each one before use. */
MUST_CHECK void *message_decode(const ProtobufCMessageDescriptor *type, struct slice bytes, struct arena *arena);
/* A deep copy. */
void *message_copy(const void *message, struct arena *arena);
