#include "common/io/send_batch.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/assert.h"

/* Returns how many of the first writes it made. */
static size_t submit(struct send_batcher *batcher, struct socket_write *writes, size_t count)
{
    if (batcher->context == 0 && !batcher->is_refused)
        batcher->is_refused = syscall(SYS_io_setup, SEND_BATCH_MAX, &batcher->context) < 0;
    if (batcher->is_refused)
        return 0;
    struct iocb requests[SEND_BATCH_MAX];
    struct iocb *pointers[SEND_BATCH_MAX];
    for (size_t i = 0; i < count; i++) {
        requests[i] = (struct iocb){.aio_data = i,
                                    .aio_lio_opcode = IOCB_CMD_PWRITE,
                                    .aio_fildes = (uint32_t)writes[i].fd,
                                    .aio_buf = (uintptr_t)writes[i].bytes.data,
                                    .aio_nbytes = writes[i].bytes.len};
        pointers[i] = &requests[i];
    }
    long made = syscall(SYS_io_submit, batcher->context, count, pointers);
    if (made <= 0)
        return 0;
    struct io_event results[SEND_BATCH_MAX];
    for (long ended = 0; ended < made;) {
        long more =
            TEMP_FAILURE_RETRY(syscall(SYS_io_getevents, batcher->context, 1, made - ended, results + ended, NULL));
        ASSERT(more > 0);
        ended += more;
    }
    for (long i = 0; i < made; i++)
        writes[results[i].data].result = results[i].res;
    return (size_t)made;
}

void send_batch(struct send_batcher *batcher, struct socket_write *writes, size_t count)
{
    ASSERT(count <= SEND_BATCH_MAX);
    for (size_t i = count > 1 ? submit(batcher, writes, count) : 0; i < count; i++) {
        ssize_t sent = send(writes[i].fd, writes[i].bytes.data, writes[i].bytes.len, MSG_NOSIGNAL);
        writes[i].result = sent < 0 ? -errno : sent;
    }
}

void send_batcher_fini(struct send_batcher *batcher)
{
    if (batcher->context != 0)
        syscall(SYS_io_destroy, batcher->context);
}
