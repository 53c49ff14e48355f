/* Making the shared log, and reading it at a start. It rests on invariants W1 to W4 in wal.c. */
#include <inttypes.h>

#include "common/raft/wal_private.h"

struct segment_numbers VEC_OF(uint64_t);

static int list_segments(struct io *io, const char *folder, struct arena *arena, struct segment_numbers *numbers,
                         struct error *err)
{
    struct folder_names names = {0};
    if (folder_list(io, folder, arena, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.len; i++) {
        uint64_t number;
        if (wal_segment_parse_name(names.items[i], &number))
            VEC_PUSH(arena, numbers, number);
    }
    return 0;
}

static int create(struct io *io, const char *folder, struct arena *arena, struct error *err)
{
    struct segment_numbers numbers = {0};
    if (folder_create(io, folder, err) < 0 || list_segments(io, folder, arena, &numbers, err) < 0)
        return -1;
    struct file *file;
    uint64_t size = 0;
    const char *path = wal_segment_path(folder, numbers.len > 0 ? numbers.items[0] : WAL_FIRST_SEGMENT, arena);
    if (file_open(io, path, numbers.len > 0 ? FILE_READ : FILE_CREATE, &file, err) < 0)
        return -1;
    int result = file_size(file, &size, err);
    file_close(file);
    if (result < 0)
        return -1;
    if (size > 0 || numbers.len > 1)
        return error_set(err, ERR_CORRUPT, "'%s' holds a Raft log, but not its checkpoint", folder);
    return folder_sync(io, folder, err);
}

int wal_create(struct io *io, const char *folder, struct error *err)
{
    struct arena arena = {0};
    int result = create(io, folder, &arena, err);
    arena_fini(&arena);
    return result;
}

static int damaged(const struct wal *wal, uint64_t position, struct error *err)
{
    return error_set(err, ERR_CORRUPT,
                     "The Raft log in '%s' is damaged in segment %" PRIu64 " at byte %" PRIu64 ", before its end",
                     wal->options.folder, wal_segment_of(position), wal_offset_of(position));
}

static int replay_segment(struct wal *wal, uint64_t number, struct slice rest, wal_visitor *visit, void *visitor,
                          struct error *err)
{
    uint64_t position = wal_position(number, 0);
    struct frame_header header;
    while (wal_header_parse(rest, position, wal->options.salt, &header)) {
        if (wal_header_check_version(&header, err) < 0)
            return -1;
        bool starts_log = position == wal_position(wal_first_segment(wal), 0);
        if (!starts_log && header.previous_end != wal->end)
            return damaged(wal, wal->end, err);
        /* Writing goes on here even if this frame is torn: its header must not outlive the end that it names. */
        if (wal_active_segment(wal)->number != number)
            wal_segment_add(&wal->segments, number);
        if (!wal_frame_is_whole(rest, &header))
            break;

        struct slice frame = slice_of(rest.data, header.frame_bytes);
        struct wal_span span = {position, FRAME_HEADER_BYTES, (uint32_t)(frame.len - FRAME_HEADER_BYTES)};
        wal_cache_add(wal, wal_frame_new(position, frame));
        wal_segments_account(wal, frame.len);
        position += frame.len;
        wal->end = wal->synced_end = position;
        wal->lacks_cap = span.len > 0;
        rest = slice_after(rest, frame.len);
        if (visit(visitor, span, slice_after(frame, FRAME_HEADER_BYTES), err) < 0)
            return -1;
    }
    return wal_header_follows(rest, position, wal->options.salt) ? damaged(wal, position, err) : 0;
}

/* A killed process may leave writes and names that can be read but are not durable. */
static int load_durably(struct wal *wal, const char *path, struct buf *contents, struct error *err)
{
    struct file *file;
    uint64_t size;
    if (file_open(wal->io, path, FILE_UPDATE, &file, err) < 0)
        return -1;
    contents->len = 0;
    bool failed = file_size(file, &size, err) < 0 || (size > 0 && file_sync(file, err) < 0) ||
                  file_read(file, 0, size, contents, err) < 0;
    file_close(file);
    return failed ? -1 : 0;
}

static int recover(struct wal *wal, uint64_t first_segment, wal_visitor *visit, void *visitor, struct arena *arena,
                   struct buf *contents, struct error *err)
{
    const char *folder = wal->options.folder;
    struct segment_numbers numbers = {0};
    if (folder_sync(wal->io, folder, err) < 0 || list_segments(wal->io, folder, arena, &numbers, err) < 0)
        return -1;
    wal_segment_add(&wal->segments, first_segment);
    wal->end = wal->synced_end = wal_position(first_segment, 0);

    uint64_t expected = first_segment;
    for (size_t i = 0; i < numbers.len; i++) {
        uint64_t number = numbers.items[i];
        if (number < first_segment) {
            wal_segment_add(&wal->recycled, number);
            continue;
        }
        if (number != expected)
            return damaged(wal, wal_position(expected, 0), err);
        expected++;
        if (load_durably(wal, wal_segment_path(folder, number, arena), contents, err) < 0 ||
            replay_segment(wal, number, buf_slice(contents), visit, visitor, err) < 0)
            return -1;
        if (wal_active_segment(wal)->number == number)
            wal->active_is_filled = contents->len >= wal->options.segment_bytes / 2;
        else
            wal->spare = SPARE_READY;
    }
    /* Only the one segment after the last in use is ever made ahead. */
    uint64_t unused = wal_active_segment(wal)->number + 1;
    if (expected == first_segment || expected > unused + 1)
        return damaged(wal, wal->end, err);
    return 0;
}

int wal_recover(struct wal *wal, uint64_t first_segment, wal_visitor *visit, void *visitor, struct error *err)
{
    struct arena arena = {0};
    struct buf contents = {0};
    int result = recover(wal, first_segment, visit, visitor, &arena, &contents, err);
    wal->lacks_cap &= result == 0; /* a log that is refused is left as it is */
    buf_fini(&contents);
    arena_fini(&arena);
    return result;
}
