/* The one seam for clocks, randomness, the network, files and threads. Production runs on libuv (uv_io.h); the
 * simulator runs the same code on seeded models. Code above this seam calls none of those directly.
 *
 * A struct io is one event loop. Everything here belongs to that loop's thread, unless it says otherwise.
 * No callback runs inside the call that set it up, and none runs after the matching stop, cancel or close.
 * Callbacks never yield. */
#pragma once

#include "common/base/buf.h"
#include "common/base/error.h"
#include "common/base/list.h"

struct io;

/* ---- Clocks, randomness, diagnostics ---- */

#define NO_DEADLINE UINT64_MAX

/* Monotonic and above zero, as of this turn of the loop. Deadlines are points on this clock. */
uint64_t io_now_ms(struct io *io);
/* The same clock read afresh, counting suspension. Use it to check a lease. */
uint64_t io_exact_now_ms(struct io *io);
/* Since 1970. It may step either way. */
uint64_t io_wall_us(struct io *io);
/* The processor time that this loop's thread has used. */
uint64_t io_busy_us(struct io *io);
/* Not for secrets. */
uint64_t io_random(struct io *io);

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERROR };

/* One line. Control characters in it are escaped. */
void io_log(struct io *io, enum log_level level, const char *format, ...) PRINTF_LIKE(3, 4);

/* Logs the reason and stops the node as a crash would: for a failed sync, corrupt data, or a foreign cluster.
 * In production it does not return. In the simulator it does, and nothing that the node does afterwards has effect. */
void io_halt(struct io *io, const struct error *reason);

/* ---- Tasks and timers ---- */

/* A turn of the loop takes in events, then runs tasks until none is left, always from the earliest phase that has
 * one. So a batch is closed only once all work that could add to it has run, and no timer is needed to fill it. */
enum io_phase {
    IO_PHASE_RUN,       /* fibers and other work that makes requests */
    IO_PHASE_BATCH,     /* gathering: the TSO request, a region's Raft entry */
    IO_PHASE_SUBMIT,    /* handing over: the log sync, the store batch, a peer's Raft messages */
    IO_PHASE_FLUSH,     /* socket writes */
    IO_PHASE_NEXT_TURN, /* after the loop has looked for events again, without blocking */
};

/* Embed it, zeroed, and set `run`. */
struct io_task {
    void (*run)(struct io_task *task);
    struct list_link link;
};

/* Runs the task once. Does nothing if it is already waiting. */
void io_defer(struct io *io, struct io_task *task, enum io_phase phase);
void io_task_cancel(struct io_task *task);

/* Embed it, zeroed, and set `fire`. */
struct io_timer {
    void (*fire)(struct io_timer *timer);
    uint64_t deadline_ms;
    uint64_t sequence;
    size_t heap_position; /* 0 while stopped */
};

/* Fires once. Starting a running timer moves it; NO_DEADLINE stops it. */
void io_timer_start(struct io *io, struct io_timer *timer, uint64_t deadline_ms);
void io_timer_stop(struct io *io, struct io_timer *timer);

/* ---- Work off the loop ---- */

enum io_lane {
    IO_LANE_LOG,        /* one thread: jobs run and complete in order */
    IO_LANE_STORE,      /* likewise */
    IO_LANE_BACKGROUND, /* a few threads, in no order: scans, checkpoints, snapshots */
    IO_LANE_LOOKUP,     /* likewise, for short reads that a request waits for */
    IO_LANE_COUNT,
};

/* `work` runs off the loop. It may block, and of this seam it may use only file.h and store.h.
 * `done` then runs on the loop. The job must live until then; it cannot be cancelled. */
struct io_job {
    void (*work)(struct io_job *job);
    void (*done)(struct io_job *job);
    struct list_link link;
};

void io_submit(struct io *io, enum io_lane lane, struct io_job *job);

/* For shutting down, from outside any callback or fiber. From now on every fiber wait fails with ERR_SHUTDOWN.
 * Runs tasks, fibers and jobs until none is left; takes in no timers and no network events. May be repeated.
 * So a node stops in three steps: close what brings new work, io_drain(), free. */
void io_drain(struct io *io);

/* The only way to reach another thread's loop: runs `task` there. Any thread may call it, while `io` lives.
 * Does nothing if the task is already posted. A posted task is never deferred or cancelled. */
void io_post(struct io *io, struct io_task *task);

/* ---- Network. An address is "host:port", with an IPv6 host in brackets. ---- */

#define ADDRESS_BYTES_MAX 272

struct io_stream;
struct io_listener;

struct io_stream_handlers {
    /* `input` is all that has arrived and is not yet consumed, valid during the call. Returns how much it consumed;
     * the rest is offered again when more arrives, or when a paused stream resumes. It may close the stream. */
    size_t (*input)(void *owner, struct slice input);
    /* The connection ended (ERR_CONNECTION_LOST) or never opened (ERR_NOT_CONNECTED). The owner must still close it. */
    void (*ended)(void *owner, const struct error *reason);
    /* Optional: the backlog has fallen to zero. */
    void (*drained)(void *owner);
};

/* `accepted` owns the new stream: it starts it, or closes it. Several loops may listen on one address if all set
 * `shared`; an address that another process holds is ERR_IN_USE either way. */
MUST_CHECK int io_listen(struct io *io, const char *address, bool shared,
                         void (*accepted)(void *owner, struct io_stream *stream), void *owner,
                         struct io_listener **listener, struct error *err);
void io_listener_close(struct io_listener *listener);

/* Looks the name up afresh. Start the stream at once; output waits until it is connected. */
struct io_stream *io_connect(struct io *io, const char *address);

void io_stream_start(struct io_stream *stream, const struct io_stream_handlers *handlers, void *owner);
/* Append to this to send. It goes out in one write in IO_PHASE_FLUSH. Ask again after any yield or return. */
struct buf *io_stream_output(struct io_stream *stream);
/* Bytes of output that the system has not taken yet. */
size_t io_stream_backlog(const struct io_stream *stream);
/* While paused, no input is offered or read. */
void io_stream_pause(struct io_stream *stream, bool paused);
const char *io_stream_peer(const struct io_stream *stream);
/* Sends what it can of the output without waiting, and frees the stream. */
void io_stream_close(struct io_stream *stream);
