/* What the files of the production backend share. */
#pragma once

#include <uv.h>

#include "common/io/backend.h"
#include "common/io/lanes.h"
#include "common/io/lookup.h"
#include "common/io/send_batch.h"

#define READ_BUFFER_BYTES (256 * KIB)

struct uv_io {
    struct io io;
    uv_loop_t loop;
    uv_timer_t alarm;
    uv_signal_t signals[2];
    int last_signal;
    bool polling; /* no event of this turn has been seen yet, so the clock is stale */
    atomic_bool stopping;
    struct coroutine_pool stacks;
    void (*halting)(void *argument, const struct error *reason);
    void *halting_argument;

    struct inbox inbox;
    uv_poll_t inbox_poll;
    struct lane lanes[IO_LANE_COUNT];
    struct lookups lookups;

    uint8_t *read_buffer; /* for all streams */
    struct send_batcher batcher;
};

extern const struct net_backend socket_backend;
extern const struct file_backend posix_file_backend;
extern const struct store_backend leveldb_backend;

static inline struct uv_io *uv_io_of(struct io *io)
{
    ASSERT(io->backend->net == &socket_backend);
    return CONTAINER_OF(io, struct uv_io, io);
}

/* Every libuv callback that leads to an owner's code calls this first. */
void uv_io_begin_turn(struct uv_io *uv);

/* A descriptor of an accepted socket that outlives its stream, or -1. */
int socket_duplicate(struct io_stream *stream);
