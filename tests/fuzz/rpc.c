/* What a connection between nodes carries after its greeting. A message that decodes must survive a round trip. */
#include "common/rpc/frame.h"
#include "common/rpc/message.h"
#include "tests/fuzz/targets.h"

static void decode(const ProtobufCMessageDescriptor *type, struct slice payload, struct arena *arena)
{
    const void *message = type != NULL ? message_decode(type, payload, arena) : NULL;
    if (message == NULL)
        return;
    struct buf once = {0};
    struct buf twice = {0};
    message_encode(message, &once);
    message_encode(message_copy(message, arena), &twice);
    ASSERT(slice_equal(buf_slice(&once), buf_slice(&twice)));
    buf_fini(&once);
    buf_fini(&twice);
}

static void run(void *rig, struct slice input, struct arena *arena)
{
    struct frame frame;
    struct error err;
    struct slice first = input;
    if (frame_take(&first, &(struct greeting){0}, 1, &frame, &err) == 1)
        ASSERT(frame.kind == FRAME_HELLO);
    for (struct greeting greeting = {true, 1}; frame_take(&input, &greeting, 1, &frame, &err) == 1;) {
        const struct method_types *types = &rpc_methods[frame.number % RPC_METHOD_LIMIT];
        decode(frame.kind == FRAME_RESPONSE ? types->response : types->request, frame.payload, arena);
    }
}

const struct fuzz_target fuzz_rpc = {"rpc", run};
