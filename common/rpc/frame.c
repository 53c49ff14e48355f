#include "common/rpc/frame.h"

#include <inttypes.h>

#include "proto/dashboard.pb-c.h"
#include "proto/kv.pb-c.h"
#include "proto/pd.pb-c.h"
#include "proto/raft.pb-c.h"

#define HELLO_PAYLOAD SLICE_LITERAL("ShoalRPC")

const struct method_types rpc_methods[RPC_METHOD_LIMIT] = {
#define RPC_METHOD(name, number, request, response) [name] = {#name, &request##__descriptor, &response##__descriptor},
#define RPC_NOTICE(name, number, message) [name] = {#name, &message##__descriptor, NULL},
#include "common/rpc/methods.def"
#undef RPC_METHOD
#undef RPC_NOTICE
};

/* Returns the room for the payload. */
static uint8_t *put_header(struct buf *out, struct frame frame, size_t payload_bytes)
{
    uint8_t *header = buf_extend(out, FRAME_HEADER_BYTES + payload_bytes);
    store_le(header, payload_bytes, 4);
    store_le(header + 4, frame.kind, 2);
    store_le(header + 6, frame.number, 2);
    store_le(header + 8, frame.id, 8);
    return header + FRAME_HEADER_BYTES;
}

void frame_put(struct buf *out, struct frame frame)
{
    uint8_t *payload = put_header(out, frame, frame.payload.len);
    if (frame.payload.len > 0)
        memcpy(payload, frame.payload.data, frame.payload.len);
}

void frame_put_hello(struct buf *out, uint64_t cluster_id)
{
    frame_put(out, (struct frame){FRAME_HELLO, RPC_PROTOCOL_VERSION, cluster_id, HELLO_PAYLOAD});
}

int frame_put_message(struct buf *out, struct frame frame, const void *message, struct error *err)
{
    size_t bytes = protobuf_c_message_get_packed_size(message);
    if (bytes > RPC_MESSAGE_BYTES_MAX)
        return error_set(err, ERR_PACKET_TOO_LARGE, "a message between nodes has %zu bytes; the limit is %zu", bytes,
                         RPC_MESSAGE_BYTES_MAX);
    protobuf_c_message_pack(message, put_header(out, frame, bytes));
    return 0;
}

int greeting_check(const struct greeting *greeting, uint64_t own_cluster_id, struct error *err)
{
    if (greeting->cluster_id == 0 || own_cluster_id == 0 || greeting->cluster_id == own_cluster_id)
        return 0;
    return error_set(err, ERR_WRONG_CLUSTER, "it belongs to cluster %" PRIu64 ", and this node to cluster %" PRIu64,
                     greeting->cluster_id, own_cluster_id);
}

static int foreign_protocol(struct error *err)
{
    return error_set(err, ERR_UNKNOWN_FORMAT, "it does not speak the protocol of Shoal's nodes");
}

static int take_hello(const struct frame *hello, struct greeting *greeting, uint64_t own_cluster_id, struct error *err)
{
    if (!slice_equal(hello->payload, HELLO_PAYLOAD))
        return foreign_protocol(err);
    if (hello->number != RPC_PROTOCOL_VERSION)
        return error_set(err, ERR_UNKNOWN_FORMAT, "it speaks protocol version %u, and this node version %u",
                         hello->number, RPC_PROTOCOL_VERSION);
    *greeting = (struct greeting){.received = true, .cluster_id = hello->id};
    return greeting_check(greeting, own_cluster_id, err);
}

int frame_take(struct slice *input, struct greeting *greeting, uint64_t own_cluster_id, struct frame *frame,
               struct error *err)
{
    if (input->len < FRAME_HEADER_BYTES)
        return 0;
    const uint8_t *header = input->data;
    *frame = (struct frame){(enum frame_kind)load_le(header + 4, 2), (uint16_t)load_le(header + 6, 2),
                            load_le(header + 8, 8), slice_of(header + FRAME_HEADER_BYTES, load_le(header, 4))};
    if (!greeting->received && (frame->kind != FRAME_HELLO || frame->payload.len != HELLO_PAYLOAD.len))
        return foreign_protocol(err);
    if (frame->payload.len > RPC_MESSAGE_BYTES_MAX)
        return frame_malformed(frame, err);
    if (frame->payload.len > input->len - FRAME_HEADER_BYTES)
        return 0;
    *input = slice_after(*input, FRAME_HEADER_BYTES + frame->payload.len);
    return frame->kind == FRAME_HELLO && take_hello(frame, greeting, own_cluster_id, err) < 0 ? -1 : 1;
}

int frame_malformed(const struct frame *frame, struct error *err)
{
    return error_set(err, ERR_UNKNOWN_FORMAT, "it sent a malformed frame (kind %u, number %u, %zu bytes)",
                     (unsigned)frame->kind, frame->number, frame->payload.len);
}
