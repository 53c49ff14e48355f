/* Starting from the disk: the checkpoint, then the replacements that it left unfinished, then the shared log in the
 * order in which it was written.
 *
 * Records before the checkpoint's mark only restore the entries that were kept. Those after it are acted on again.
 * Each entry's record says how far its group had applied, so replay needs no leader, a parent splits before its child's
 * entries come up (P3), and every key is rewritten in the original order.
 *
 * V1. An entry is applied again only if it is after the checkpoint, and only to a group that the checkpoint or the
 *     replay has opened. A snapshot or a removal is in a checkpoint before it touches the store, so no older entry
 *     lands in its ranges.
 * V2. The store may still hold effects of entries beyond the replay. They are committed, so they are applied again
 *     before this replica can serve. */
#include <inttypes.h>

#include "common/io/file.h"
#include "common/raft/checkpoint_file.h"
#include "common/raft/record.h"
#include "common/raft/snapshot_file.h"

#define SEGMENTS_IN_BUDGET 8
#define SEGMENT_BYTES_MIN (4 * KIB)
#define SEGMENT_BYTES_MAX (8 * MIB)
#define CACHE_BYTES_MAX (8 * MIB)

struct recovery {
    struct raft_host *host;
    struct arena arena;
    struct checkpoint_header checkpoint;
    struct saved_log_ends log_ends;
    bool is_past_mark;
};

static int inconsistent(const struct raft_host *host, uint64_t group_id, struct error *err)
{
    return error_set(err, ERR_CORRUPT, "The Raft log in '%s' does not fit its checkpoint, for group %" PRIu64,
                     host->options.folder, group_id);
}

static int pass_mark(struct recovery *recovery, struct error *err)
{
    recovery->is_past_mark = true;
    for (size_t i = 0; i < recovery->log_ends.len; i++) {
        struct saved_log_end *end = &recovery->log_ends.items[i];
        struct raft_group *group = end->group;
        /* Entries beyond are from a log that a snapshot replaced. */
        entries_truncate(&group->log, end->last_index);
        if (entries_last(&group->log) != end->last_index ||
            entries_term(&group->log, group->applied.index) != group->applied.term)
            return inconsistent(recovery->host, group->id, err);
        group_open(group);
    }
    return 0;
}

/* An entry that follows a gap was later replaced, along with one whose record has been trimmed. */
static void restore_kept_entry(struct raft_group *group, const struct record *record, struct wal_span span)
{
    entries_truncate(&group->log, record->index - 1);
    if (record->index == entries_last(&group->log) + 1)
        entries_append(&group->log, &record->entry, span);
}

static int apply_through(struct raft_group *group, uint64_t index, struct error *err)
{
    struct raft_host *host = group->host;
    if (index > entries_last(&group->log))
        return inconsistent(host, group->id, err);
    while (group->applied.index < index) {
        struct slice payload;
        if (wal_read_now(host->wal, entries_at(&group->log, group->applied.index + 1)->span, &payload, err) < 0)
            return -1;
        if (apply_replay(group, payload, err) < 0)
            return -1;
    }
    return 0;
}

static int replay_progress(struct raft_group *group, const struct record *record, struct wal_span span,
                           struct error *err)
{
    if (apply_through(group, record->applied_index, err) < 0)
        return -1;
    if (record->kind == RECORD_APPLIED)
        return 0;
    if (record->index <= group->applied.index || record->index > entries_last(&group->log) + 1)
        return inconsistent(group->host, group->id, err);
    restore_kept_entry(group, record, span);
    return 0;
}

static int replay(struct recovery *recovery, const struct record *record, struct wal_span span, struct error *err)
{
    struct raft_host *host = recovery->host;
    struct raft_group *found = group_find(host, record->group_id);
    struct raft_group *group = found != NULL && found->replica_id == record->replica_id ? found : NULL;
    if (!recovery->is_past_mark) {
        if (record->kind == RECORD_ENTRY && group != NULL && group->applied.index != 0)
            restore_kept_entry(group, record, span);
        bool is_mark = record->kind == RECORD_MARK && span.frame == recovery->checkpoint.mark_frame;
        return is_mark ? pass_mark(recovery, err) : 0;
    }

    switch (record->kind) {
    case RECORD_VOTE:
        if (found == NULL)
            group = group_new(host, record->group_id, record->replica_id);
        if (group == NULL)
            return inconsistent(host, record->group_id, err);
        group->term = record->term;
        group->vote = record->vote;
        return 0;
    case RECORD_ENTRY:
    case RECORD_APPLIED:
        if (group == NULL || group->state != GROUP_OPEN)
            return inconsistent(host, record->group_id, err);
        return replay_progress(group, record, span, err);
    case RECORD_FOUND:
        group_found(host, record->group_id, record->replica_id, record->founding, false);
        return 0;
    case RECORD_REMOVE:
        tombstone_set(host, record->group_id, record->replica_id);
        if (group != NULL)
            group_remove(group);
        return 0;
    case RECORD_MARK:
        return 0;
    }
    UNREACHABLE();
}

static int replay_frame(void *owner, struct wal_span frame, struct slice records, struct error *err)
{
    struct recovery *recovery = owner;
    struct applied_state founding;
    for (struct reader reader = reader_of(records); reader.rest.len > 0;) {
        struct record record = {.founding = &founding};
        record_read(&reader, &record);
        if (reader.failed)
            return error_set(err, ERR_CORRUPT, "The Raft log in '%s' holds a malformed record",
                             recovery->host->options.folder);
        /* An entry's payload ends its record. */
        struct wal_span span = {.frame = frame.frame, .len = (uint32_t)record.entry.payload.len};
        span.offset = frame.offset + (uint32_t)(records.len - reader.rest.len) - span.len;
        if (replay(recovery, &record, span, err) < 0)
            return -1;
    }
    return 0;
}

static int create_files(struct raft_host *host, const char *path, struct buf *contents, struct error *err)
{
    host->salt = io_random(host->io);
    checkpoint_file_encode(host, &(struct checkpoint_header){.first_segment = WAL_FIRST_SEGMENT}, contents);
    if (wal_create(host->io, host->options.folder, err) < 0)
        return -1;
    return file_replace(host->io, path, buf_slice(contents), err);
}

/* The store is stamped by each checkpoint. One that was emptied, or put back from an older copy, would otherwise pass
 * for whole; and with an emptied log, replicas would forget their votes. */
static int load_checkpoint(struct recovery *recovery, struct buf *contents, struct error *err)
{
    struct raft_host *host = recovery->host;
    struct slice stamp;
    if (store_get(host->store, NULL, CHECKPOINT_STORE_KEY, &recovery->arena, &stamp, err) < 0)
        return -1;
    uint64_t stamped = stamp.len == sizeof(stamped) ? load_le(stamp.data, sizeof(stamped)) : 0;

    const char *path = checkpoint_file_path(host, &recovery->arena);
    if (file_load(host->io, path, contents, err) < 0) {
        if (err->code != ERR_FILE_NOT_FOUND)
            return -1;
        if (stamped != 0 || host->options.must_exist)
            return error_set(err, ERR_CORRUPT, "This node has held data before, but '%s' is missing", path);
        if (create_files(host, path, contents, err) < 0)
            return -1;
    }
    if (checkpoint_file_decode(host, buf_slice(contents), &recovery->checkpoint, &recovery->arena, &recovery->log_ends,
                               err) < 0)
        return -1;

    uint64_t number = host->checkpoints_begun = host->checkpoints_done = recovery->checkpoint.number;
    if (stamped != number && stamped != number + 1)
        return error_set(err, ERR_CORRUPT, "The store is at checkpoint %" PRIu64 ", but '%s' is checkpoint %" PRIu64,
                         stamped, path, number);
    return 0;
}

static struct wal *new_wal(struct raft_host *host)
{
    size_t budget = host->options.log_bytes_max;
    size_t segment_bytes = MAX(MIN(budget / SEGMENTS_IN_BUDGET, SEGMENT_BYTES_MAX), SEGMENT_BYTES_MIN);
    struct wal_options options = {
        .folder = host->options.folder,
        .salt = host->salt,
        .segment_bytes = segment_bytes,
        .recycled_max = budget / segment_bytes / 2 + 1,
        .cache_bytes = MIN(budget / 2, CACHE_BYTES_MAX),
        .synced = replica_on_synced,
        .loaded = apply_wake_starved,
        .owner = host,
    };
    return wal_new(host->io, &options);
}

static int recover(struct recovery *recovery, struct buf *contents, struct error *err)
{
    struct raft_host *host = recovery->host;
    if (load_checkpoint(recovery, contents, err) < 0 || snapshot_files_tidy(host, err) < 0)
        return -1;
    LIST_FOR_EACH (replacement, &host->replacements, struct replacement, link) {
        if (replacement_redo(replacement, err) < 0)
            return -1;
    }

    host->wal = new_wal(host);
    recovery->is_past_mark = recovery->checkpoint.number == 0;
    if (wal_recover(host->wal, recovery->checkpoint.first_segment, replay_frame, recovery, err) < 0)
        return -1;
    if (!recovery->is_past_mark)
        return error_set(err, ERR_CORRUPT, "The Raft log in '%s' ends before its checkpoint", host->options.folder);
    return 0;
}

int recovery_run(struct raft_host *host, struct error *err)
{
    struct recovery recovery = {.host = host};
    struct buf contents = {0};
    host->is_recovering = true;
    int result = recover(&recovery, &contents, err);
    host->is_recovering = false;
    buf_fini(&contents);
    arena_fini(&recovery.arena);
    return result;
}
