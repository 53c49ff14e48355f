/* The seam in production: libuv, sockets, files and LevelDB. A process may have many loops, one to a thread.
 * The log goes to standard error; with SHOAL_LOG=debug in the environment it includes LOG_DEBUG. */
#pragma once

#include "common/io/io.h"

/* The status with which io_halt() ends the process. */
#define EXIT_HALTED 3

/* Also makes the process ignore SIGPIPE, and raises its limit on open files as far as it may.
 * The loop may be handed to another thread before it first runs. */
MUST_CHECK int uv_io_new(struct io **io, struct error *err);
/* Runs turns until uv_io_stop(). It may be run again. */
void uv_io_run(struct io *io);
/* Ends uv_io_run() after its turn, or the next one at once. Any thread may call it. */
void uv_io_stop(struct io *io);
/* From now on SIGINT and SIGTERM stop the loop. */
void uv_io_stop_on_signals(struct io *io);
/* io_halt() calls this before it ends the process, while other threads still run. */
void uv_io_on_halt(struct io *io, void (*halting)(void *argument, const struct error *reason), void *argument);
/* The number of the last such signal, or 0. */
int uv_io_last_signal(struct io *io);
/* Drains it first. Its streams and listeners must be closed. */
void uv_io_free(struct io *io);
