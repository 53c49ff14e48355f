/* A snapshot that is staged on disk until it has been installed. These block: see file.h. */
#pragma once

#include "common/io/file.h"
#include "common/raft/state.h"

/* A zeroed one, with `host` and `id` set, is ready. */
struct snapshot_file {
    struct raft_host *host;
    uint64_t id;
    struct file *file;
    uint64_t offset;
};

/* `batch` is a store batch. The last call makes the file durable. */
MUST_CHECK int snapshot_file_append(struct snapshot_file *staged, struct slice batch, bool is_last, struct error *err);
/* Replaces `batch` with the next one. It is empty at the end. */
MUST_CHECK int snapshot_file_read(struct snapshot_file *staged, struct buf *batch, struct error *err);
void snapshot_file_close(struct snapshot_file *staged);
/* Closes and deletes it, if it exists. What a failure leaves is deleted at the next start. */
void snapshot_file_discard(struct snapshot_file *staged);

/* Deletes the staged files that none of the host's replacements needs. */
MUST_CHECK int snapshot_files_tidy(struct raft_host *host, struct error *err);
