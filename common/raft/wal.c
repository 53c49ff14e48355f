/* Writing the shared log.
 *
 * The log is a chain of frames in numbered segment files. Records are appended to the open frame in memory. One job at
 * a time writes a frame and syncs it, so a slow disk makes frames larger rather than more. The same buffer then serves
 * as the cache, so a payload is copied once on its way in.
 *
 * W1. A frame is written only after the one before it is synced. So a crash can tear the last frame alone, and a bad
 *     frame with another after it is corruption.
 * W2. A frame names its own position, and positions are never reused across segments. So what a recycled file held
 *     before is never taken for live.
 * W3. A frame names the end of the one before it. So a segment that lost frames from its end is noticed.
 * W4. A segment's name is durable before anything is written to it.
 * W5. After a failed write or sync the node halts, and nothing more is reported as synced.
 * W6. A log that falls quiet or is closed gets an empty frame. By W1, damage to its last records is then noticed, and
 *     not taken for a torn write. */
#include "common/base/mem.h"
#include "common/io/stopwatch.h"
#include "common/raft/wal_private.h"

static int write_frame(struct wal *wal, struct error *err)
{
    struct wal_frame *frame = wal->writing;
    uint64_t segment = wal_segment_of(frame->position);
    if (wal->file == NULL || wal->file_segment != segment) {
        if (wal->file != NULL)
            file_close(wal->file);
        wal->file = NULL;
        wal->file_segment = segment;
        struct arena arena = {0};
        const char *path = wal_segment_path(wal->options.folder, segment, &arena);
        int result = file_open(wal->io, path, FILE_UPDATE, &wal->file, err);
        arena_fini(&arena);
        if (result < 0)
            return -1;
    }
    wal_frame_seal(frame, wal->options.salt);
    if (file_write(wal->file, wal_offset_of(frame->position), buf_slice(&frame->bytes), err) < 0)
        return -1;
    return file_sync(wal->file, err);
}

static void write_work(struct io_job *job)
{
    struct wal *wal = CONTAINER_OF(job, struct wal, write_job);
    wal->write_result = write_frame(wal, &wal->write_error);
}

static void write_done(struct io_job *job)
{
    struct wal *wal = CONTAINER_OF(job, struct wal, write_job);
    if (wal->write_result < 0) {
        wal_stop(wal);
        io_halt(wal->io, &wal->write_error);
        return;
    }
    histogram_observe(&wal->sync_time, io_stopwatch_us(wal->io) - wal->write_started_us);
    wal->logged_bytes += wal->writing->bytes.len;
    wal->synced_end = wal->writing->position + wal->writing->bytes.len;
    wal->lacks_cap = wal->writing->bytes.len > FRAME_HEADER_BYTES;
    wal_cache_add(wal, wal->writing);
    wal->writing = NULL;
    if (wal->stopped)
        return;
    if (wal->open != NULL)
        io_defer(wal->io, &wal->flush, IO_PHASE_SUBMIT);
    wal->options.synced(wal->options.owner);
}

static void flush(struct io_task *task)
{
    struct wal *wal = CONTAINER_OF(task, struct wal, flush);
    struct wal_frame *frame = wal->open;
    if (wal_offset_of(frame->position) + frame->bytes.len > UINT32_MAX) {
        struct error reason;
        error_format(&reason, ERR_IO, "No new segment could be made in '%s'", wal->options.folder);
        wal_stop(wal);
        io_halt(wal->io, &reason);
        return;
    }
    wal->open = NULL;
    wal->writing = frame;
    wal->write_started_us = io_stopwatch_us(wal->io);
    wal->end = frame->position + frame->bytes.len;
    wal_segments_account(wal, frame->bytes.len);
    io_submit(wal->io, IO_LANE_LOG, &wal->write_job);
}

struct buf *wal_append(struct wal *wal, uint64_t *frame)
{
    if (wal->open == NULL) {
        wal->open = wal_frame_new(wal_segments_place(wal), SLICE_NONE);
        wal->open->previous_end = wal->end;
        buf_extend(&wal->open->bytes, FRAME_HEADER_BYTES);
        if (wal->writing == NULL && !wal->stopped)
            io_defer(wal->io, &wal->flush, IO_PHASE_SUBMIT);
    }
    *frame = wal->open->position;
    return &wal->open->bytes;
}

void wal_cap_if_quiet(struct wal *wal)
{
    uint64_t frame;
    if (wal->lacks_cap && wal->synced_end == wal->end_at_last_look && wal_unsynced_bytes(wal) == 0)
        wal_append(wal, &frame);
    wal->end_at_last_look = wal->synced_end;
}

/* In place of the open frame, of which nobody has been told. A failure loses only the cap. */
static void cap_now(struct wal *wal)
{
    uint64_t frame;
    wal_append(wal, &frame)->len = FRAME_HEADER_BYTES;
    wal->writing = wal->open;
    wal->open = NULL;
    struct error err;
    if (write_frame(wal, &err) < 0)
        io_log(wal->io, LOG_WARNING, "raft log: %s", err.message);
}

bool wal_is_open(const struct wal *wal, uint64_t frame)
{
    return wal->open != NULL && wal->open->position == frame;
}

bool wal_is_synced(const struct wal *wal, uint64_t frame)
{
    return frame < wal->synced_end;
}

size_t wal_unsynced_bytes(const struct wal *wal)
{
    return (wal->open != NULL ? wal->open->bytes.len : 0) + (wal->writing != NULL ? wal->writing->bytes.len : 0);
}

struct wal *wal_new(struct io *io, const struct wal_options *options)
{
    struct wal *wal = MEM_NEW(struct wal);
    wal->io = io;
    wal->options = *options;
    wal->options.folder = mem_strdup(options->folder);
    wal->flush.run = flush;
    wal->write_job = (struct io_job){.work = write_work, .done = write_done};
    return wal;
}

void wal_stop(struct wal *wal)
{
    wal->stopped = true;
    io_task_cancel(&wal->flush);
}

void wal_free(struct wal *wal)
{
    wal_stop(wal);
    if (wal->lacks_cap && wal->writing == NULL)
        cap_now(wal);
    if (wal->file != NULL)
        file_close(wal->file);
    wal_frame_free(wal->open);
    wal_frame_free(wal->writing);
    wal_cache_fini(wal);
    wal_segments_fini(wal);
    free((char *)wal->options.folder);
    free(wal);
}
