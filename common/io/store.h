/* A sorted, persistent map of byte strings: in production, a buffer in memory in front of LevelDB. Any thread may call
 * it; calls block.
 *
 * Writes are not durable. A crash keeps all that was flushed before the last completed store_checkpoint(), and any
 * subset of the later changes: a newer one may outlive an older one.
 * Failures are ERR_CORRUPT, ERR_DISK_FULL or ERR_IO. */
#pragma once

#include "common/base/arena.h"
#include "common/io/io.h"

struct store;
struct store_view;   /* the contents at one moment */
struct store_cursor; /* one thread uses it at a time */

struct store_options {
    size_t block_cache_bytes;  /* for cursors */
    size_t buffer_bytes;       /* 0 for no buffer: each write is then its own flush */
    size_t lookup_cache_bytes; /* for store_get(), where there is a buffer */
};

/* Creates the store if `path` has none. */
MUST_CHECK int store_open(struct io *io, const char *path, const struct store_options *options, struct store **store,
                          struct error *err);
/* Views and cursors must be gone. It keeps only what a crash would. */
void store_close(struct store *store);

/* A batch is packed bytes, so it can be carried in a Raft entry as it is, and batches join by concatenation.
 * Each change is: varint key length, key, varint (value length + 1, or 0 for a delete), value. */
void store_batch_put(struct buf *batch, struct slice key, struct slice value);
void store_batch_delete(struct buf *batch, struct slice key);
/* The next change, with a NULL `value->data` for a delete. False at the end, or with `batch->failed` set. */
bool store_batch_next(struct reader *batch, struct slice *key, struct slice *value);

/* Atomic for readers. With a buffer it touches no disk, and the caller has to keep store_fill() in bounds. */
MUST_CHECK int store_write(struct store *store, struct slice batch, struct error *err);

enum store_fill {
    STORE_HAS_ROOM,
    STORE_FULL,     /* time to flush */
    STORE_OVERFULL, /* time to stop writing until the flush ends */
};

enum store_fill store_fill(struct store *store);
/* Empties the buffer onto the disk, without a sync. Flushes must not overlap, so they belong on IO_LANE_STORE. */
MUST_CHECK int store_flush(struct store *store, struct error *err);
MUST_CHECK int store_flush_if_full(struct store *store, struct error *err);
/* Makes every completed flush durable. Slow. */
MUST_CHECK int store_checkpoint(struct store *store, struct error *err);
/* Whether a view or a cursor from before the end of some flush is still open. */
bool store_has_old_views(struct store *store);
/* Gives back the space of keys whose deletes are flushed, and that no view sees. Slow. */
MUST_CHECK int store_compact(struct store *store, struct key_range range, struct error *err);

struct store_view *store_view_new(struct store *store);
void store_view_free(struct store_view *view);

/* A NULL `view` reads the newest contents. `value->data` is NULL if the key is absent. */
MUST_CHECK int store_get(struct store *store, const struct store_view *view, struct slice key, struct arena *arena,
                         struct slice *value, struct error *err);
/* Reads the newest contents, but fails with ERR_WOULD_BLOCK where it can tell that it would wait for the disk. */
MUST_CHECK int store_try_get(struct store *store, struct slice key, struct arena *arena, struct slice *value,
                             struct error *err);

/* A NULL `view` means the contents now. Bulk readers pass false for `fill_cache`. */
struct store_cursor *store_cursor_new(struct store *store, const struct store_view *view, bool fill_cache);
void store_cursor_free(struct store_cursor *cursor);
/* Makes moves cheaper, but they may then pass over damage. Use nothing that was read until store_cursor_status() says
 * so. */
void store_cursor_check_late(struct store_cursor *cursor);

/* Each move returns whether the cursor is on a key. After false, ask store_cursor_status() whether that was the end. */
bool store_cursor_seek(struct store_cursor *cursor, struct slice key);        /* the first key at or after `key` */
bool store_cursor_seek_before(struct store_cursor *cursor, struct slice key); /* the last below it; empty: the last */
bool store_cursor_next(struct store_cursor *cursor);
bool store_cursor_prev(struct store_cursor *cursor);
MUST_CHECK int store_cursor_status(struct store_cursor *cursor, struct error *err);

/* Valid until the next move. */
struct slice store_cursor_key(const struct store_cursor *cursor);
struct slice store_cursor_value(const struct store_cursor *cursor);
