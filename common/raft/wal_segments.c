/* The shared log's files. A sync that need not record a new file size is about twice as fast, so the next segment is
 * made ahead of use, in the background: from a trimmed one if there is any, or else filled with zeros. The writer never
 * waits for it, and runs past the end of its segment instead. The first segment starts empty, so that a new node
 * starts at once and an idle one takes no space. */
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/raft/wal_private.h"

#define NAME_DIGITS 10
#define NAME_SUFFIX ".log"
#define UNFILLED_BYTES_MAX (128 * KIB)
#define FILL_STEP_BYTES (256 * KIB)
#define SPARE_RETRY_MS 1000

const char *wal_segment_path(const char *folder, uint64_t number, struct arena *arena)
{
    return arena_printf(arena, "%s/%0*" PRIu64 NAME_SUFFIX, folder, NAME_DIGITS, number);
}

bool wal_segment_parse_name(const char *name, uint64_t *number)
{
    if (strspn(name, "0123456789") != NAME_DIGITS || strcmp(name + NAME_DIGITS, NAME_SUFFIX) != 0)
        return false;
    *number = strtoull(name, NULL, 10);
    return true;
}

void wal_segment_add(struct list *list, uint64_t number)
{
    struct wal_segment *segment = MEM_NEW(struct wal_segment);
    segment->number = number;
    list_append(list, &segment->link);
}

struct segment_job {
    struct io_job job;
    struct wal *wal;
    uint64_t old_number; /* to reuse or remove; 0 for none */
    uint64_t new_number; /* to make; 0 for none */
    int result;
    struct error error;
};

static int fill_with_zeros(struct wal *wal, const char *path, struct error *err)
{
    struct file *file;
    if (file_open(wal->io, path, FILE_CREATE, &file, err) < 0)
        return -1;
    size_t total = wal->options.segment_bytes;
    uint8_t *zeros = mem_zalloc(1, MIN(total, FILL_STEP_BYTES));
    int result = 0;
    for (size_t offset = 0; offset < total && result == 0; offset += FILL_STEP_BYTES)
        result = file_write(file, offset, slice_of(zeros, MIN(total - offset, FILL_STEP_BYTES)), err);
    if (result == 0)
        result = file_sync(file, err);
    free(zeros);
    file_close(file);
    return result;
}

static int change_files(struct segment_job *job, struct arena *arena, struct error *err)
{
    struct wal *wal = job->wal;
    const char *old_path = wal_segment_path(wal->options.folder, job->old_number, arena);
    const char *new_path = wal_segment_path(wal->options.folder, job->new_number, arena);
    if (job->new_number == 0)
        return file_remove(wal->io, old_path, err);
    if ((job->old_number != 0 ? file_rename(wal->io, old_path, new_path, err) : fill_with_zeros(wal, new_path, err)) <
        0)
        return -1;
    return folder_sync(wal->io, wal->options.folder, err);
}

static void segment_work(struct io_job *io_job)
{
    struct segment_job *job = CONTAINER_OF(io_job, struct segment_job, job);
    struct arena arena = {0};
    job->result = change_files(job, &arena, &job->error);
    arena_fini(&arena);
}

static void segment_done(struct io_job *io_job)
{
    struct segment_job *job = CONTAINER_OF(io_job, struct segment_job, job);
    struct wal *wal = job->wal;
    if (job->result < 0)
        io_log(wal->io, LOG_WARNING, "raft log: %s", job->error.message);
    if (job->new_number != 0) {
        wal->spare = job->result == 0 ? SPARE_READY : SPARE_NONE;
        wal->spare_retry_ms = job->result == 0 ? 0 : io_now_ms(wal->io) + SPARE_RETRY_MS;
    }
    free(job);
}

static void start_job(struct wal *wal, struct wal_segment *old, uint64_t new_number)
{
    struct segment_job *job = MEM_NEW(struct segment_job);
    job->job = (struct io_job){.work = segment_work, .done = segment_done};
    job->wal = wal;
    job->old_number = old != NULL ? old->number : 0;
    job->new_number = new_number;
    free(old);
    io_submit(wal->io, IO_LANE_BACKGROUND, &job->job);
}

uint64_t wal_segments_place(struct wal *wal)
{
    struct wal_segment *active = wal_active_segment(wal);
    size_t limit = wal->options.segment_bytes;
    if (!wal->active_is_filled)
        limit = MIN(limit, UNFILLED_BYTES_MAX);

    /* Leaving a little early keeps most frames inside the filled part. */
    if (wal->spare == SPARE_READY && active->used_bytes >= limit - limit / 64) {
        wal_segment_add(&wal->segments, active->number + 1);
        wal->spare = SPARE_NONE;
        wal->active_is_filled = true;
        return wal_position(active->number + 1, 0);
    }
    /* Recovery takes two unused segments for damage, so the next waits until this one has something synced. */
    bool is_due = active->used_bytes >= limit / 2 && wal_segment_of(wal->synced_end) == active->number;
    if (wal->spare == SPARE_NONE && is_due && !wal->stopped && io_now_ms(wal->io) >= wal->spare_retry_ms) {
        wal->spare = SPARE_PREPARING;
        start_job(wal, LIST_ITEM(list_pop(&wal->recycled), struct wal_segment, link), active->number + 1);
    }
    return wal_position(active->number, active->used_bytes);
}

void wal_segments_account(struct wal *wal, uint64_t bytes)
{
    wal_active_segment(wal)->used_bytes += bytes;
    wal->used_bytes += bytes;
}

uint64_t wal_bytes(const struct wal *wal)
{
    return wal->used_bytes;
}

uint64_t wal_first_segment(const struct wal *wal)
{
    return LIST_ITEM(wal->segments.first, struct wal_segment, link)->number;
}

uint64_t wal_segment_within(const struct wal *wal, uint64_t bytes)
{
    uint64_t remaining = wal->used_bytes;
    LIST_FOR_EACH (segment, &wal->segments, struct wal_segment, link) {
        if (remaining <= bytes)
            return segment->number;
        remaining -= segment->used_bytes;
    }
    return wal_active_segment(wal)->number;
}

void wal_trim(struct wal *wal, uint64_t first_segment)
{
    ASSERT(first_segment <= wal_active_segment(wal)->number);
    size_t usual_bytes = wal->options.segment_bytes;
    LIST_FOR_EACH (segment, &wal->segments, struct wal_segment, link) {
        if (segment->number >= first_segment)
            break;
        list_remove(&segment->link);
        wal->used_bytes -= segment->used_bytes;
        bool is_usual = segment->used_bytes > usual_bytes / 2 && segment->used_bytes < usual_bytes * 2;
        if (is_usual && wal->recycled.len < wal->options.recycled_max)
            list_append(&wal->recycled, &segment->link);
        else
            start_job(wal, segment, 0);
    }
}

static void free_segments(struct list *list)
{
    LIST_FOR_EACH (segment, list, struct wal_segment, link)
        free(segment);
}

void wal_segments_fini(struct wal *wal)
{
    free_segments(&wal->segments);
    free_segments(&wal->recycled);
}
