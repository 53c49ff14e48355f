/* The buffering of streams, which all backends share. Input is offered straight from the backend's buffer, and only
 * what the owner leaves is copied. */
#include "common/base/mem.h"
#include "common/io/backend.h"
#include "common/io/tls_session.h"

#define SPARE_BUFFER_BYTES_MAX (128 * KIB)

static const struct net_backend *net(const struct io_stream *stream)
{
    return stream->io->backend->net;
}

static struct buf *borrow_buffer(struct io *io, struct buf *buffer)
{
    if (buffer->data == NULL && io->spare_buffer_count > 0)
        *buffer = io->spare_buffers[--io->spare_buffer_count];
    return buffer;
}

static void return_buffer(struct io *io, struct buf *buffer)
{
    if (buffer->data == NULL)
        return;
    if (buffer->capacity > SPARE_BUFFER_BYTES_MAX || io->spare_buffer_count == IO_SPARE_BUFFERS_MAX) {
        buf_fini(buffer);
        return;
    }
    buffer->len = 0;
    io->spare_buffers[io->spare_buffer_count++] = *buffer;
    *buffer = (struct buf){0};
}

/* Counts `count` more bytes as done with. The rest moves only when that is paid for, so the cost stays linear. */
static void advance(struct io *io, struct buf *buffer, size_t *done, size_t count)
{
    *done += count;
    if (*done < buffer->len - *done)
        return;
    buf_consume(buffer, *done);
    *done = 0;
    if (buffer->len == 0)
        return_buffer(io, buffer);
}

static void flush_all(struct io_task *task);

static void schedule_flush(struct io_stream *stream)
{
    struct io *io = stream->io;
    if (stream->unflushed_link.list == NULL)
        list_append(&io->unflushed_streams, &stream->unflushed_link);
    io->flush.run = flush_all;
    io_defer(io, &io->flush, IO_PHASE_FLUSH);
}

static void destroy(struct io_stream *stream)
{
    return_buffer(stream->io, &stream->input);
    return_buffer(stream->io, &stream->output);
    return_buffer(stream->io, &stream->unsealed_output);
    if (stream->tls != NULL)
        tls_session_free(stream->tls);
    free(stream->end_reason);
    free(stream->peer);
    net(stream)->release(stream);
}

/* Returns false if the owner closed the stream. */
static bool offer(struct io_stream *stream, struct slice input, size_t *consumed)
{
    stream->offering = true;
    *consumed = stream->handlers->input(stream->owner, input);
    stream->offering = false;
    if (stream->state == STREAM_CLOSED) {
        destroy(stream);
        return false;
    }
    ASSERT(*consumed <= input.len);
    return true;
}

static bool offer_buffered(struct io_stream *stream)
{
    size_t consumed;
    if (!offer(stream, slice_after(buf_slice(&stream->input), stream->input_consumed), &consumed))
        return false;
    advance(stream->io, &stream->input, &stream->input_consumed, consumed);
    return true;
}

/* Returns whether it added to the input. */
static bool decrypt(struct io_stream *stream, struct slice bytes)
{
    size_t len_before = stream->input.len;
    const char *failure =
        tls_session_open(stream->tls, bytes, borrow_buffer(stream->io, &stream->input), &stream->output);
    if (io_stream_backlog(stream) > 0)
        schedule_flush(stream);
    if (failure != NULL)
        stream_end(stream, ERR_CONNECTION_LOST, failure);
    if (stream->input.len == 0)
        return_buffer(stream->io, &stream->input);
    return stream->input.len > len_before;
}

void stream_receive(struct io_stream *stream, struct slice bytes)
{
    size_t consumed;
    if (stream->tls != NULL) {
        if (decrypt(stream, bytes))
            offer_buffered(stream);
    } else if (stream->input.len > 0) {
        buf_put(&stream->input, bytes);
        offer_buffered(stream);
    } else if (offer(stream, bytes, &consumed) && consumed < bytes.len) {
        buf_put(borrow_buffer(stream->io, &stream->input), slice_after(bytes, consumed));
    }
}

/* Tells the owner of input that waited through a pause, then of the end. */
static void notify(struct io_task *task)
{
    struct io_stream *stream = CONTAINER_OF(task, struct io_stream, notify);
    if (stream->handlers == NULL || stream->state == STREAM_ENDED || stream->io->draining)
        return;
    if (!stream->paused && stream->input.len > 0 && !offer_buffered(stream))
        return;
    if (stream->state == STREAM_ENDING) {
        struct error reason = *stream->end_reason;
        stream->state = STREAM_ENDED;
        stream->handlers->ended(stream->owner, &reason);
    }
}

void stream_end(struct io_stream *stream, enum error_code code, const char *cause)
{
    if (stream->state != STREAM_OPEN)
        return;
    stream->state = STREAM_ENDING;
    stream->end_reason = MEM_NEW(struct error);
    error_format(stream->end_reason, code, "%s %s: %s",
                 code == ERR_NOT_CONNECTED ? "cannot connect to" : "lost the connection to", stream->peer, cause);
    io_defer(stream->io, &stream->notify, IO_PHASE_RUN);
}

static void encrypt_output(struct io_stream *stream)
{
    const char *failure =
        tls_session_seal(stream->tls, &stream->unsealed_output, borrow_buffer(stream->io, &stream->output));
    if (failure != NULL)
        stream_end(stream, ERR_CONNECTION_LOST, failure);
    if (stream->unsealed_output.len == 0)
        return_buffer(stream->io, &stream->unsealed_output);
}

/* Returns false if it has nothing that the backend would take. */
static bool prepare_send(struct io_stream *stream, struct stream_send *send)
{
    if (stream->tls != NULL)
        encrypt_output(stream);
    *send = (struct stream_send){stream, slice_after(buf_slice(&stream->output), stream->output_sent)};
    if (send->bytes.len == 0)
        advance(stream->io, &stream->output, &stream->output_sent, 0);
    return send->bytes.len > 0 && !stream->blocked;
}

static void tell_drained(struct io_task *task)
{
    struct io_stream *stream = CONTAINER_OF(task, struct io_stream, tell_drained);
    if (io_stream_backlog(stream) == 0)
        stream->handlers->drained(stream->owner);
}

static void send_prepared(struct io *io, struct stream_send *sends, size_t count)
{
    io->backend->net->send(sends, count);
    for (size_t i = 0; i < count; i++) {
        struct io_stream *stream = sends[i].stream;
        stream->blocked = sends[i].taken < sends[i].bytes.len;
        advance(io, &stream->output, &stream->output_sent, sends[i].taken);
        if (!stream->blocked && stream->handlers != NULL && stream->handlers->drained != NULL)
            io_defer(io, &stream->tell_drained, IO_PHASE_RUN);
    }
}

static void flush_all(struct io_task *task)
{
    struct io *io = CONTAINER_OF(task, struct io, flush);
    while (io->unflushed_streams.len > 0) {
        struct stream_send sends[STREAM_SENDS_MAX];
        size_t count = 0;
        while (count < STREAM_SENDS_MAX && io->unflushed_streams.len > 0)
            count += prepare_send(LIST_ITEM(list_pop(&io->unflushed_streams), struct io_stream, unflushed_link),
                                  &sends[count]);
        if (count > 0)
            send_prepared(io, sends, count);
    }
}

void stream_writable(struct io_stream *stream)
{
    stream->blocked = false;
    schedule_flush(stream);
}

void stream_init(struct io_stream *stream, struct io *io, const char *peer)
{
    *stream =
        (struct io_stream){.io = io, .peer = mem_strdup(peer), .notify.run = notify, .tell_drained.run = tell_drained};
}

int io_listen(struct io *io, const char *address, bool shared, void (*accepted)(void *owner, struct io_stream *stream),
              void *owner, struct io_listener **listener, struct error *err)
{
    if (io->backend->net->listen(io, address, shared, listener, err) < 0)
        return -1;
    **listener = (struct io_listener){io, accepted, owner, (*listener)->is_exposed};
    return 0;
}

void io_listener_close(struct io_listener *listener)
{
    listener->io->backend->net->close_listener(listener);
}

struct io_stream *io_connect(struct io *io, const char *address)
{
    return io->backend->net->connect(io, address);
}

static void resume_input(struct io_stream *stream)
{
    if (stream->input.len > 0 || stream->offering || stream->state == STREAM_ENDING)
        io_defer(stream->io, &stream->notify, IO_PHASE_RUN);
    if (stream_wants_input(stream))
        net(stream)->resume_input(stream);
}

void io_stream_start(struct io_stream *stream, const struct io_stream_handlers *handlers, void *owner)
{
    stream->handlers = handlers;
    stream->owner = owner;
    resume_input(stream);
}

struct buf *io_stream_output(struct io_stream *stream)
{
    if (!stream->blocked)
        schedule_flush(stream);
    return borrow_buffer(stream->io, stream->tls != NULL ? &stream->unsealed_output : &stream->output);
}

size_t io_stream_backlog(const struct io_stream *stream)
{
    return stream->output.len - stream->output_sent + stream->unsealed_output.len;
}

void io_stream_pause(struct io_stream *stream, bool paused)
{
    bool resumes = stream->paused && !paused;
    stream->paused = paused;
    if (resumes)
        resume_input(stream);
}

const char *io_stream_peer(const struct io_stream *stream)
{
    return stream->peer;
}

void io_stream_close(struct io_stream *stream)
{
    stream->state = STREAM_CLOSED;
    struct stream_send last;
    if (prepare_send(stream, &last))
        send_prepared(stream->io, &last, 1);
    io_task_cancel(&stream->notify);
    io_task_cancel(&stream->tell_drained);
    list_remove(&stream->unflushed_link);
    if (!stream->offering)
        destroy(stream);
}

/* ---- TLS ---- */

void io_stream_start_tls(struct io_stream *stream, struct tls *tls, enum tls_role role)
{
    ASSERT(stream->tls == NULL && !stream->offering);
    stream->tls = tls_session_new(tls, role);
    struct buf early = stream->input;
    struct slice unconsumed = slice_after(buf_slice(&early), stream->input_consumed);
    stream->input = (struct buf){0};
    stream->input_consumed = 0;
    /* No plain text can come of it before this end has answered. */
    decrypt(stream, unconsumed);
    return_buffer(stream->io, &early);
}

const char *io_stream_tls_version(const struct io_stream *stream)
{
    return stream->tls != NULL ? tls_session_version(stream->tls) : NULL;
}

const char *io_stream_tls_cipher(const struct io_stream *stream)
{
    return stream->tls != NULL ? tls_session_cipher(stream->tls) : NULL;
}

void io_set_cluster_tls(struct io *io, struct tls *tls)
{
    io->cluster_tls = tls;
}

struct tls *io_cluster_tls(const struct io *io)
{
    return io->cluster_tls;
}

bool io_listener_is_exposed(const struct io_listener *listener)
{
    return listener->is_exposed;
}
