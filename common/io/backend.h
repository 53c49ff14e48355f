/* What a backend of the seam provides, and what the shared half offers it. Only backends include this.
 * A backend embeds each struct here in one of its own. An operation without a comment is that of the public header. */
#pragma once

#include "common/base/rng.h"
#include "common/io/coroutine.h"
#include "common/io/file.h"
#include "common/io/store.h"
#include "common/io/timer_heap.h"

/* ---- The loop ---- */

#define IO_SPARE_BUFFERS_MAX 64

struct io_backend {
    uint64_t (*exact_now_ms)(struct io *io);
    uint64_t (*stopwatch_us)(struct io *io);
    uint64_t (*wall_us)(struct io *io);
    uint64_t (*busy_us)(struct io *io);
    void (*log)(struct io *io, const char *level, const char *line);
    void (*halt)(struct io *io, const struct error *reason);
    /* Ends in io_complete_job(). */
    void (*submit)(struct io *io, enum io_lane lane, struct io_job *job);
    /* For draining: completes at least one job if any is running, and runs posted tasks. */
    void (*await_jobs)(struct io *io);
    void (*post)(struct io *io, struct io_task *task);

    const struct net_backend *net;
    const struct file_backend *files;
    const struct store_backend *stores;
};

struct io {
    const struct io_backend *backend;
    uint64_t now_ms; /* the backend sets it before each turn */
    struct rng random;
    enum log_level log_level;
    struct tls *cluster_tls;

    struct list tasks[IO_PHASE_NEXT_TURN + 1];
    struct timer_heap timers;
    size_t jobs_running;
    bool draining;

    struct coroutine_pool *stacks;
    struct fiber *current_fiber;
    struct list waiting_fibers;

    struct list unflushed_streams;
    struct io_task flush;
    /* Streams borrow their buffers from here, so that an idle one holds none. */
    struct buf spare_buffers[IO_SPARE_BUFFERS_MAX];
    size_t spare_buffer_count;
};

/* The rest of a turn, once the backend has delivered its events: timers, then tasks. */
void io_finish_turn(struct io *io);
bool io_has_tasks(const struct io *io);
void io_complete_job(struct io *io, struct io_job *job);
/* After io_drain(). */
void io_fini(struct io *io);

/* For io_drain(): ends every wait with ERR_SHUTDOWN. */
void fiber_interrupt_all(struct io *io);

/* ---- The network ---- */

#define STREAM_SENDS_MAX 64

struct stream_send {
    struct io_stream *stream;
    struct slice bytes;
    size_t taken; /* if that is not all, stream_writable() or stream_end() follows */
};

struct net_backend {
    int (*listen)(struct io *io, const char *address, bool shared, struct io_listener **listener, struct error *err);
    void (*close_listener)(struct io_listener *listener);
    /* The stream starts `blocked`. */
    struct io_stream *(*connect)(struct io *io, const char *address);
    /* The streams are distinct, and of one loop. */
    void (*send)(struct stream_send *sends, size_t count);
    /* stream_wants_input() has become true. The backend notices by itself when it becomes false. */
    void (*resume_input)(struct io_stream *stream);
    /* Closes the connection and frees the stream. */
    void (*release)(struct io_stream *stream);
};

struct io_listener {
    struct io *io;
    void (*accepted)(void *owner, struct io_stream *stream);
    void *owner;
    bool is_exposed; /* set by the backend */
};

enum stream_state { STREAM_OPEN, STREAM_ENDING, STREAM_ENDED, STREAM_CLOSED };

struct io_stream {
    struct io *io;
    const struct io_stream_handlers *handlers;
    void *owner;
    char *peer;
    enum stream_state state;
    struct error *end_reason; /* until the owner is told */

    bool paused;
    bool offering; /* the input handler is running, so closing must not free the stream yet */
    struct buf input;
    size_t input_consumed;
    struct io_task notify;

    bool blocked; /* the backend takes no output for now */
    struct buf output;
    size_t output_sent;
    struct list_link unflushed_link;
    struct io_task tell_drained;

    /* With TLS, `input` holds plain text and `output` cipher text. */
    struct tls_session *tls;
    struct buf unsealed_output;
};

void stream_init(struct io_stream *stream, struct io *io, const char *peer);

static inline bool stream_wants_input(const struct io_stream *stream)
{
    return stream->state == STREAM_OPEN && stream->handlers != NULL && !stream->paused;
}

/* Only while stream_wants_input(). It may free the stream. */
void stream_receive(struct io_stream *stream, struct slice bytes);
/* These two call no handler. */
void stream_writable(struct io_stream *stream);
void stream_end(struct io_stream *stream, enum error_code code, const char *cause);

/* ---- Files ---- */

struct file_backend {
    int (*open)(struct io *io, const char *path, enum file_mode mode, struct file **file, struct error *err);
    void (*close)(struct file *file);
    int (*size)(struct file *file, uint64_t *size, struct error *err);
    int (*read)(struct file *file, uint64_t offset, size_t len, struct buf *out, struct error *err);
    int (*write)(struct file *file, uint64_t offset, struct slice bytes, struct error *err);
    int (*sync)(struct file *file, struct error *err);
    int (*rename)(struct io *io, const char *from, const char *to, struct error *err);
    int (*remove)(struct io *io, const char *path, struct error *err);

    /* One level, not yet durably. Fails with ERR_FILE_NOT_FOUND without its parent; one that exists is fine. */
    int (*make_folder)(struct io *io, const char *path, struct error *err);
    int (*sync_folder)(struct io *io, const char *path, struct error *err);
    /* In any order. */
    int (*list_folder)(struct io *io, const char *path, struct arena *arena, struct folder_names *names,
                       struct error *err);
    int (*space)(struct io *io, const char *path, uint64_t *capacity_bytes, uint64_t *available_bytes,
                 struct error *err);
    int (*lock)(struct io *io, const char *path, struct file **lock, struct error *err);
};

struct file {
    const struct file_backend *backend;
};

/* Fills `err` from an errno value, as "cannot <action> <path>: <cause>", and returns -1. */
int file_error(struct error *err, int number, const char *action, const char *path);

/* ---- The store ---- */

enum cursor_move { CURSOR_SEEK, CURSOR_SEEK_BEFORE, CURSOR_NEXT, CURSOR_PREV };

struct store_backend {
    int (*open)(struct io *io, const char *path, const struct store_options *options, struct store **store,
                struct error *err);
    void (*close)(struct store *store);
    int (*write)(struct store *store, struct slice batch, struct error *err);
    /* These three are NULL where there is no buffer. */
    enum store_fill (*fill)(struct store *store);
    bool (*has_old_views)(struct store *store);
    int (*flush)(struct store *store, struct error *err);
    int (*checkpoint)(struct store *store, struct error *err);
    int (*compact)(struct store *store, struct key_range range, struct error *err);
    struct store_view *(*view_new)(struct store *store);
    void (*view_free)(struct store_view *view);
    int (*get)(struct store *store, const struct store_view *view, struct slice key, struct arena *arena,
               struct slice *value, struct error *err);
    int (*try_get)(struct store *store, struct slice key, struct arena *arena, struct slice *value, struct error *err);
    struct store_cursor *(*cursor_new)(struct store *store, const struct store_view *view, bool fill_cache);
    void (*cursor_free)(struct store_cursor *cursor);
    /* Sets the cursor's key and value if it lands on one. */
    bool (*cursor_move)(struct store_cursor *cursor, enum cursor_move move, struct slice key);
    int (*cursor_status)(struct store_cursor *cursor, struct error *err);
};

struct store {
    const struct store_backend *backend;
};

struct store_view {
    struct store *store;
};

struct store_cursor {
    const struct store_backend *backend;
    bool on_key;
    bool checks_late;
    struct slice key;
    struct slice value;
};

/* Takes `disk`. */
struct store *buffered_store_new(struct store *disk, const struct store_options *options);

/* The error for a batch that store_batch_next() cannot read. Returns -1. */
int store_batch_error(struct error *err);
