/* Files. Every call blocks, so make it from a job or while starting up. One thread uses a file at a time.
 * Errors name the path: ERR_FILE_NOT_FOUND, ERR_DISK_FULL or ERR_IO.
 * A power cut may lose or tear whatever is unsynced, and that includes changes to a folder's names. */
#pragma once

#include "common/base/arena.h"
#include "common/io/io.h"

struct file;

enum file_mode {
    FILE_READ,
    FILE_UPDATE, /* reads and writes a file that exists */
    FILE_CREATE, /* likewise, starting empty */
};

MUST_CHECK int file_open(struct io *io, const char *path, enum file_mode mode, struct file **file, struct error *err);
void file_close(struct file *file);

MUST_CHECK int file_size(struct file *file, uint64_t *size, struct error *err);
/* Appends up to `len` bytes to `out`; fewer only at the end of the file. */
MUST_CHECK int file_read(struct file *file, uint64_t offset, size_t len, struct buf *out, struct error *err);
MUST_CHECK int file_write(struct file *file, uint64_t offset, struct slice bytes, struct error *err);
/* fdatasync. After a failure the file's contents are unknown: halt. */
MUST_CHECK int file_sync(struct file *file, struct error *err);

MUST_CHECK int file_rename(struct io *io, const char *from, const char *to, struct error *err);
MUST_CHECK int file_remove(struct io *io, const char *path, struct error *err);

/* Appends the whole file to `out`. */
MUST_CHECK int file_load(struct io *io, const char *path, struct buf *out, struct error *err);
/* Durable on return. A crash leaves the old contents or the new, never a mix, and may leave a draft: a file
 * whose name is `path` and this suffix. */
#define FILE_DRAFT_SUFFIX ".new"
MUST_CHECK int file_replace(struct io *io, const char *path, struct slice contents, struct error *err);

struct folder_names VEC_OF(const char *);

/* Durably, with its parents. A folder that exists is fine. */
MUST_CHECK int folder_create(struct io *io, const char *path, struct error *err);
/* Makes the creations, renames and removals in it durable. */
MUST_CHECK int folder_sync(struct io *io, const char *path, struct error *err);
/* Sorted. */
MUST_CHECK int folder_list(struct io *io, const char *path, struct arena *arena, struct folder_names *names,
                           struct error *err);
MUST_CHECK int folder_space(struct io *io, const char *path, uint64_t *capacity_bytes, uint64_t *available_bytes,
                            struct error *err);
/* Keeps other processes out until `*lock` is closed or this one dies. Fails with ERR_IN_USE. */
MUST_CHECK int folder_lock(struct io *io, const char *path, struct file **lock, struct error *err);
