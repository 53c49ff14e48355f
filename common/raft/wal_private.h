/* What the files of the shared log have in common. wal.c opens with the design. */
#pragma once

#include "common/base/hashmap.h"
#include "common/base/histogram.h"
#include "common/io/file.h"
#include "common/raft/wal.h"

#define FRAME_HEADER_BYTES 40

/* A frame in memory: being filled, being written, or cached. */
struct wal_frame {
    uint64_t position;
    uint64_t previous_end;
    struct buf bytes; /* with the header */
    struct list_link link;
};

struct wal_segment {
    uint64_t number;
    uint64_t used_bytes;
    struct list_link link;
};

enum spare_state { SPARE_NONE, SPARE_PREPARING, SPARE_READY };

struct wal {
    struct io *io;
    struct wal_options options;
    bool stopped;

    struct wal_frame *open;    /* NULL until the next append */
    struct wal_frame *writing; /* NULL between syncs */
    uint64_t end;              /* of the last frame that was closed */
    uint64_t synced_end;
    bool lacks_cap; /* the last synced frame has records (W6) */
    uint64_t end_at_last_look;
    struct io_task flush;
    struct io_job write_job;
    int write_result;
    struct error write_error;
    struct file *file; /* IO_LANE_LOG's own, as is the next field */
    uint64_t file_segment;

    struct list segments; /* live, oldest first; the last is being written */
    uint64_t used_bytes;  /* in those */
    struct list recycled;
    bool active_is_filled; /* writes to the last segment do not make its file longer */
    enum spare_state spare;
    uint64_t spare_retry_ms;

    struct hashmap cache; /* synced frames by position */
    struct list cache_order;
    size_t cached_bytes;
    struct list loads;

    uint64_t write_started_us;
    struct histogram sync_time;
    uint64_t logged_bytes;
};

static inline uint64_t wal_offset_of(uint64_t position)
{
    return position & UINT32_MAX;
}

static inline struct wal_segment *wal_active_segment(const struct wal *wal)
{
    return LIST_ITEM(wal->segments.last, struct wal_segment, link);
}

/* ---- wal_frame.c: the format. Any thread. ---- */

struct frame_header {
    uint8_t version;
    size_t frame_bytes;
    uint64_t previous_end;
    uint64_t body_hash;
};

struct wal_frame *wal_frame_new(uint64_t position, struct slice bytes);
void wal_frame_free(struct wal_frame *frame);
/* Fills in the header. */
void wal_frame_seal(struct wal_frame *frame, uint64_t salt);
/* Whether `bytes` begin with a header that was written for `position`. */
bool wal_header_parse(struct slice bytes, uint64_t position, uint64_t salt, struct frame_header *header);
MUST_CHECK int wal_header_check_version(const struct frame_header *header, struct error *err);
/* Whether `bytes` begin with all of that header's frame. */
bool wal_frame_is_whole(struct slice bytes, const struct frame_header *header);
/* Whether a header starts anywhere in `bytes` but at their start, which is at `position`. */
bool wal_header_follows(struct slice bytes, uint64_t position, uint64_t salt);

/* ---- wal_segments.c ---- */

/* Any thread. */
const char *wal_segment_path(const char *folder, uint64_t number, struct arena *arena);
/* False for a file that is no segment. */
bool wal_segment_parse_name(const char *name, uint64_t *number);
void wal_segment_add(struct list *list, uint64_t number);
/* Where the next frame goes. It moves on to the spare segment, or has one prepared, when that is due. */
uint64_t wal_segments_place(struct wal *wal);
void wal_segments_account(struct wal *wal, uint64_t bytes);
void wal_segments_fini(struct wal *wal);

/* ---- wal_cache.c ---- */

/* Takes the frame. */
void wal_cache_add(struct wal *wal, struct wal_frame *frame);
void wal_cache_fini(struct wal *wal);
