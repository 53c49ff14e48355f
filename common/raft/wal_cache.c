/* The frames most lately written or read. Older ones are read back from their segment, with those that follow them,
 * since a reader that is behind goes forward. */
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/raft/wal_private.h"

#define LOADS_MAX 4
#define READ_AHEAD_SHARE 32 /* of the cache, for each load */
/* However large they are, so that a frame is still there when its reader is told of it. */
#define FRAMES_MIN 2

struct wal_load {
    struct io_job job;
    struct wal *wal;
    uint64_t position;
    uint64_t synced_end;
    struct list frames;
    int result;
    struct error error;
    struct list_link link;
};

static size_t footprint(const struct wal_frame *frame)
{
    return sizeof(*frame) + frame->bytes.capacity;
}

static void evict_oldest(struct wal *wal)
{
    struct wal_frame *frame = LIST_ITEM(list_pop(&wal->cache_order), struct wal_frame, link);
    hashmap_remove(&wal->cache, HASH_KEY(frame->position));
    wal->cached_bytes -= footprint(frame);
    wal_frame_free(frame);
}

static void insert(struct wal *wal, struct wal_frame *frame)
{
    if (hashmap_get(&wal->cache, HASH_KEY(frame->position)) != NULL) {
        wal_frame_free(frame);
        return;
    }
    hashmap_put(&wal->cache, HASH_KEY(frame->position), frame);
    list_append(&wal->cache_order, &frame->link);
    wal->cached_bytes += footprint(frame);
}

static void shrink(struct wal *wal, size_t frames_min)
{
    while (wal->cached_bytes > wal->options.cache_bytes && wal->cache_order.len > frames_min)
        evict_oldest(wal);
}

void wal_cache_add(struct wal *wal, struct wal_frame *frame)
{
    insert(wal, frame);
    shrink(wal, FRAMES_MIN);
}

void wal_cache_fini(struct wal *wal)
{
    while (wal->cache_order.len > 0)
        evict_oldest(wal);
    hashmap_fini(&wal->cache);
}

static int read_frames(struct wal_load *load, struct file *file, struct buf *bytes, struct error *err)
{
    const struct wal_options *options = &load->wal->options;
    uint64_t offset = wal_offset_of(load->position);
    struct frame_header header;
    if (file_read(file, offset, FRAME_HEADER_BYTES + options->cache_bytes / READ_AHEAD_SHARE, bytes, err) < 0)
        return -1;
    if (wal_header_parse(buf_slice(bytes), load->position, options->salt, &header) && header.frame_bytes > bytes->len &&
        file_read(file, offset + bytes->len, header.frame_bytes - bytes->len, bytes, err) < 0)
        return -1;

    struct slice rest = buf_slice(bytes);
    for (uint64_t position = load->position; position < load->synced_end; position += header.frame_bytes) {
        if (!wal_header_parse(rest, position, options->salt, &header) || !wal_frame_is_whole(rest, &header))
            break;
        list_append(&load->frames, &wal_frame_new(position, slice_of(rest.data, header.frame_bytes))->link);
        rest = slice_after(rest, header.frame_bytes);
    }
    if (load->frames.len == 0)
        return error_set(err, ERR_CORRUPT, "The Raft log in '%s' is damaged in segment %" PRIu64 " at byte %" PRIu64,
                         options->folder, wal_segment_of(load->position), offset);
    return 0;
}

static void load_work(struct io_job *job)
{
    struct wal_load *load = CONTAINER_OF(job, struct wal_load, job);
    struct arena arena = {0};
    struct buf bytes = {0};
    struct file *file;
    const char *path = wal_segment_path(load->wal->options.folder, wal_segment_of(load->position), &arena);
    load->result = file_open(load->wal->io, path, FILE_READ, &file, &load->error);
    if (load->result == 0) {
        load->result = read_frames(load, file, &bytes, &load->error);
        file_close(file);
    }
    buf_fini(&bytes);
    arena_fini(&arena);
}

static void keep_frames(struct wal_load *load)
{
    size_t count = load->frames.len;
    while (load->frames.len > 0)
        insert(load->wal, LIST_ITEM(list_pop(&load->frames), struct wal_frame, link));
    shrink(load->wal, MAX(count, FRAMES_MIN));
}

static void load_done(struct io_job *job)
{
    struct wal_load *load = CONTAINER_OF(job, struct wal_load, job);
    struct wal *wal = load->wal;
    list_remove(&load->link);
    keep_frames(load);
    /* A segment that was trimmed meanwhile may be gone or rewritten, and is no longer wanted. */
    if (load->result < 0 && wal_segment_of(load->position) >= wal_first_segment(wal))
        io_halt(wal->io, &load->error);
    else if (!wal->stopped)
        wal->options.loaded(wal->options.owner);
    free(load);
}

static void start_load(struct wal *wal, uint64_t position)
{
    if (wal->loads.len >= LOADS_MAX || wal->stopped)
        return;
    LIST_FOR_EACH (running, &wal->loads, struct wal_load, link) {
        if (running->position == position)
            return;
    }
    struct wal_load *load = MEM_NEW(struct wal_load);
    load->job = (struct io_job){.work = load_work, .done = load_done};
    load->wal = wal;
    load->position = position;
    load->synced_end = wal->synced_end;
    list_append(&wal->loads, &load->link);
    io_submit(wal->io, IO_LANE_BACKGROUND, &load->job);
}

static bool read_from_memory(const struct wal *wal, struct wal_span span, struct slice *bytes)
{
    const struct wal_frame *frame;
    if (wal_is_synced(wal, span.frame))
        frame = hashmap_get(&wal->cache, HASH_KEY(span.frame));
    else
        frame = wal_is_open(wal, span.frame) ? wal->open : wal->writing;
    if (frame == NULL)
        return false;
    ASSERT(frame->position == span.frame && (size_t)span.offset + span.len <= frame->bytes.len);
    *bytes = slice_of(frame->bytes.data + span.offset, span.len);
    return true;
}

bool wal_read(struct wal *wal, struct wal_span span, struct slice *bytes)
{
    if (read_from_memory(wal, span, bytes))
        return true;
    start_load(wal, span.frame);
    return false;
}

int wal_read_now(struct wal *wal, struct wal_span span, struct slice *bytes, struct error *err)
{
    while (!read_from_memory(wal, span, bytes)) {
        struct wal_load load = {.wal = wal, .position = span.frame, .synced_end = wal->synced_end};
        load_work(&load.job);
        if (load.result < 0) {
            *err = load.error;
            return -1;
        }
        keep_frames(&load);
    }
    return 0;
}
