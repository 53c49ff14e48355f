/* Writes to many sockets in one system call. Between separate calls, each receiver that wakes may take the processor
 * from the sender, which then pays two switches for every answer.
 *
 * It is Linux's io_submit(), which writes to a socket at once; containers often forbid io_uring. */
#pragma once

#include <linux/aio_abi.h>
#include <sys/types.h>

#include "common/base/slice.h"

#define SEND_BATCH_MAX 64

/* Starts zeroed. */
struct send_batcher {
    aio_context_t context;
    bool is_refused; /* by the system, so each write takes its own call */
};

struct socket_write {
    int fd; /* does not block */
    struct slice bytes;
    ssize_t result; /* the bytes taken, or a negated errno */
};

void send_batch(struct send_batcher *batcher, struct socket_write *writes, size_t count);
void send_batcher_fini(struct send_batcher *batcher);
