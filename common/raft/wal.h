/* The log that all of a host's groups share. It carries opaque records; record.h says what they mean.
 * What one turn of the loop appends, or what gathers during a sync, is one frame: one write and one fdatasync. */
#pragma once

#include "common/io/io.h"

struct wal;

/* A frame's position is its segment's number, then 32 bits of offset. Later frames have higher positions. */
#define WAL_FIRST_SEGMENT 1

static inline uint64_t wal_position(uint64_t segment, uint64_t offset)
{
    return segment << 32 | offset;
}

static inline uint64_t wal_segment_of(uint64_t position)
{
    return position >> 32;
}

/* Some bytes of a frame. */
struct wal_span {
    uint64_t frame;
    uint32_t offset;
    uint32_t len;
};

struct wal_options {
    const char *folder;
    uint64_t salt; /* seeds the checksums, so that no payload can pass for a frame */
    size_t segment_bytes;
    size_t recycled_max; /* trimmed segments kept for reuse */
    size_t cache_bytes;
    void (*synced)(void *owner); /* wal_is_synced() holds for one more frame */
    void (*loaded)(void *owner); /* a wal_read() that failed is worth repeating */
    void *owner;
};

/* Makes an empty log, durably. Refuses a folder whose log has contents. */
MUST_CHECK int wal_create(struct io *io, const char *folder, struct error *err);

/* Follow with wal_recover(). */
struct wal *wal_new(struct io *io, const struct wal_options *options);
/* No more writes. Follow with io_drain(), then wal_free(). */
void wal_stop(struct wal *wal);
/* It may block, to write one last empty frame. */
void wal_free(struct wal *wal);

/* `records` begins at `span`, and is valid during the call. */
typedef int wal_visitor(void *visitor, struct wal_span span, struct slice records, struct error *err);

/* Visits each frame from the start of `first_segment`. Blocks. A torn last frame is dropped; any other damage is
 * ERR_CORRUPT. `visit` may use wal_read_now(). */
MUST_CHECK int wal_recover(struct wal *wal, uint64_t first_segment, wal_visitor *visit, void *visitor,
                           struct error *err);

/* The open frame, to append whole records to. It is written in IO_PHASE_SUBMIT, or after the running sync.
 * An offset in this buffer and `*frame` make a span. */
struct buf *wal_append(struct wal *wal, uint64_t *frame);
/* Call it now and then. If nothing was written since the last call, an empty frame vouches for the one before. */
void wal_cap_if_quiet(struct wal *wal);
/* Whether that frame can still grow, which moves its bytes. */
bool wal_is_open(const struct wal *wal, uint64_t frame);
bool wal_is_synced(const struct wal *wal, uint64_t frame);
size_t wal_unsynced_bytes(const struct wal *wal);

/* The bytes, until control returns to the loop. If they have left the cache: false, and `loaded` follows. */
MUST_CHECK bool wal_read(struct wal *wal, struct wal_span span, struct slice *bytes);
/* For recovery: blocks instead. The bytes are valid until the next read. */
MUST_CHECK int wal_read_now(struct wal *wal, struct wal_span span, struct slice *bytes, struct error *err);

uint64_t wal_bytes(const struct wal *wal);
uint64_t wal_first_segment(const struct wal *wal);
/* The oldest segment from which the log holds at most `bytes`, or else the one being written. */
uint64_t wal_segment_within(const struct wal *wal, uint64_t bytes);
/* Gives up the segments before this one. */
void wal_trim(struct wal *wal, uint64_t first_segment);
