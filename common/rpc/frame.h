/* The wire format. A frame is a header of 16 bytes, little-endian, and a payload:
 *
 *   payload length (4)   kind (2)   number (2)   id (8)
 *
 *   kind       number             id           payload
 *   HELLO      protocol version   cluster id   "ShoalRPC"
 *   REQUEST    method             call         the request
 *   NOTICE     method             0            the message
 *   RESPONSE   0                  call         the response
 *   FAILURE    error code         call         the error's text
 *   ALIVE      0                  0            none
 *
 * Each side begins with HELLO, and repeats it on learning its cluster id. HELLO is the same in all versions. */
#pragma once

#include "common/rpc/rpc.h"

#define RPC_PROTOCOL_VERSION 1
#define FRAME_HEADER_BYTES 16
/* Above every method's number. */
#define RPC_METHOD_LIMIT 256

enum frame_kind { FRAME_HELLO = 1, FRAME_REQUEST, FRAME_NOTICE, FRAME_RESPONSE, FRAME_FAILURE, FRAME_ALIVE };

struct frame {
    enum frame_kind kind;
    uint16_t number;
    uint64_t id;
    struct slice payload;
};

struct method_types {
    const char *name;
    const ProtobufCMessageDescriptor *request;
    const ProtobufCMessageDescriptor *response; /* NULL for a notice */
};

extern const struct method_types rpc_methods[RPC_METHOD_LIMIT];

void frame_put(struct buf *out, struct frame frame);
void frame_put_hello(struct buf *out, uint64_t cluster_id);
/* Takes `message` for the payload. Fails with ERR_PACKET_TOO_LARGE, and then appends nothing. */
MUST_CHECK int frame_put_message(struct buf *out, struct frame frame, const void *message, struct error *err);

/* What one side knows of the other. Zeroed at the start of a connection. */
struct greeting {
    bool received;
    uint64_t cluster_id;
};

/* Fails with ERR_WRONG_CLUSTER. */
MUST_CHECK int greeting_check(const struct greeting *greeting, uint64_t own_cluster_id, struct error *err);

/* Takes the next frame off `input`, and checks it if it is a HELLO. Returns 1, or 0 if it has not all arrived.
 * Fails with ERR_UNKNOWN_FORMAT or ERR_WRONG_CLUSTER. */
MUST_CHECK int frame_take(struct slice *input, struct greeting *greeting, uint64_t own_cluster_id, struct frame *frame,
                          struct error *err);
/* The error for a frame that makes no sense where it is. Returns -1. */
int frame_malformed(const struct frame *frame, struct error *err);
