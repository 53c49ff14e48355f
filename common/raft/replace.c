/* Replacing the contents of store ranges: with a staged snapshot, or with nothing when a replica is removed. It takes
 * many batches, so it is made crash-safe by being repeatable:
 *
 *   1. A checkpoint records the replacement, and the group's state as it will be afterwards.
 *   2. The old and new ranges are emptied, and the snapshot is loaded, in steps between other groups' batches.
 *   3. The group opens. A second checkpoint no longer has the replacement, and the staged file is deleted.
 *
 * X1. Recovery repeats step 2 for every replacement in its checkpoint, before it replays anything.
 * X2. No two groups or replacements of a node have a key in common. So a group that missed a split must shrink, by its
 *     log or by a snapshot, before the snapshots of its children are taken. */
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/raft/snapshot_file.h"

#define CLEAR_BATCH_BYTES (256 * KIB)
/* Compacting a range takes the store's one background thread, which a few deleted keys do not justify. */
#define COMPACT_KEYS_MIN 10000

struct group_ranges ranges_of_descriptor(struct raft_host *host, struct slice descriptor, struct arena *arena)
{
    struct group_ranges ranges = {0};
    if (descriptor.data != NULL)
        ranges.len = host->options.handlers->ranges(host->options.owner, descriptor, arena, ranges.items);
    /* Keys that begin with a zero byte are the host's, even where an owner's range has no lower bound. */
    for (size_t i = 0; i < ranges.len; i++) {
        if (slice_compare(ranges.items[i].start, SLICE_LITERAL("\1")) < 0)
            ranges.items[i].start = SLICE_LITERAL("\1");
    }
    return ranges;
}

static bool overlaps(struct raft_host *host, const struct group_ranges *ranges, struct slice descriptor,
                     struct arena *scratch)
{
    arena_reset(scratch);
    struct group_ranges others = ranges_of_descriptor(host, descriptor, scratch);
    for (size_t i = 0; i < ranges->len; i++) {
        for (size_t j = 0; j < others.len; j++) {
            if (key_range_overlaps(ranges->items[i], others.items[j]))
                return true;
        }
    }
    return false;
}

bool ranges_are_taken(struct raft_host *host, uint64_t group_id, struct slice descriptor)
{
    struct arena arena = {0}, scratch = {0};
    struct group_ranges ranges = ranges_of_descriptor(host, descriptor, &arena);
    bool taken = false;
    size_t absorbed_count = 0;
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        if (!taken && group->id != group_id && overlaps(host, &ranges, group->applied.descriptor, &scratch))
            taken = !absorb_is_shown_by(group, group_id, descriptor) || ++absorbed_count > 1;
    }
    LIST_FOR_EACH (replacement, &host->replacements, struct replacement, link)
        taken = taken || overlaps(host, &ranges, replacement->old_descriptor, &scratch);
    arena_fini(&scratch);
    arena_fini(&arena);
    return taken;
}

static struct slice clone_if_present(struct slice bytes)
{
    return bytes.data != NULL ? slice_clone(bytes) : SLICE_NONE;
}

struct replacement *replacement_new(struct raft_host *host, uint64_t group_id, struct slice old_descriptor,
                                    struct slice new_descriptor, uint64_t file_id)
{
    struct replacement *replacement = MEM_NEW(struct replacement);
    *replacement = (struct replacement){host, group_id, clone_if_present(old_descriptor),
                                        clone_if_present(new_descriptor), file_id};
    list_append(&host->replacements, &replacement->link);
    return replacement;
}

void replacement_free(struct replacement *replacement)
{
    list_remove(&replacement->link);
    slice_free(replacement->old_descriptor);
    slice_free(replacement->new_descriptor);
    free(replacement);
}

/* ---- Step 2 ---- */

struct rewrite {
    struct store *store;
    struct arena arena;
    struct key_range ranges[2 * GROUP_RANGES_MAX];
    size_t range_count;
    size_t ranges_cleared;
    struct store_cursor *cursor; /* in the range being cleared */
    uint64_t keys_cleared;
    struct snapshot_file staged;
    struct buf batch;
    bool is_done;
    int result;
    struct error error;
};

static void rewrite_init(struct rewrite *rewrite, const struct replacement *replacement)
{
    struct raft_host *host = replacement->host;
    *rewrite = (struct rewrite){.store = host->store, .staged = {host, replacement->file_id}};
    struct slice descriptors[] = {replacement->old_descriptor, replacement->new_descriptor};
    for (size_t i = 0; i < ARRAY_LEN(descriptors); i++) {
        struct group_ranges ranges = ranges_of_descriptor(host, descriptors[i], &rewrite->arena);
        for (size_t j = 0; j < ranges.len; j++) {
            rewrite->ranges[rewrite->range_count++] = (struct key_range){
                arena_copy(&rewrite->arena, ranges.items[j].start), arena_copy(&rewrite->arena, ranges.items[j].end)};
        }
    }
}

static void end_cursor(struct rewrite *rewrite)
{
    if (rewrite->cursor != NULL)
        store_cursor_free(rewrite->cursor);
    rewrite->cursor = NULL;
}

static void rewrite_fini(struct rewrite *rewrite)
{
    end_cursor(rewrite);
    snapshot_file_close(&rewrite->staged);
    buf_fini(&rewrite->batch);
    arena_fini(&rewrite->arena);
}

static int gather_deletes(struct rewrite *rewrite, struct error *err)
{
    struct key_range range = rewrite->ranges[rewrite->ranges_cleared];
    bool is_on_key = true;
    if (rewrite->cursor == NULL) {
        rewrite->cursor = store_cursor_new(rewrite->store, NULL, false);
        is_on_key = store_cursor_seek(rewrite->cursor, range.start);
    }
    for (; is_on_key && key_before_end(store_cursor_key(rewrite->cursor), range.end);
         is_on_key = store_cursor_next(rewrite->cursor)) {
        if (rewrite->batch.len >= CLEAR_BATCH_BYTES)
            return 0;
        store_batch_delete(&rewrite->batch, store_cursor_key(rewrite->cursor));
        rewrite->keys_cleared++;
    }
    int result = store_cursor_status(rewrite->cursor, err);
    end_cursor(rewrite);
    rewrite->ranges_cleared++;
    return result;
}

static void rewrite_step(void *argument)
{
    struct rewrite *rewrite = argument;
    rewrite->batch.len = 0;
    if (rewrite->ranges_cleared < rewrite->range_count) {
        rewrite->result = gather_deletes(rewrite, &rewrite->error);
    } else {
        if (rewrite->staged.id != 0)
            rewrite->result = snapshot_file_read(&rewrite->staged, &rewrite->batch, &rewrite->error);
        rewrite->is_done = rewrite->batch.len == 0;
    }
    if (rewrite->result == 0 && rewrite->batch.len > 0)
        rewrite->result = store_write(rewrite->store, buf_slice(&rewrite->batch), &rewrite->error);
    if (rewrite->result == 0)
        rewrite->result = store_flush_if_full(rewrite->store, &rewrite->error);
}

/* ---- Step 3 ---- */

static void tidy_up(void *argument)
{
    struct rewrite *rewrite = argument;
    if (rewrite->staged.id != 0)
        snapshot_file_discard(&rewrite->staged);
    for (size_t i = 0; i < rewrite->range_count && rewrite->keys_cleared >= COMPACT_KEYS_MIN && rewrite->result == 0;
         i++)
        rewrite->result = store_compact(rewrite->store, rewrite->ranges[i], &rewrite->error);
}

static void open_restored(struct raft_host *host, uint64_t group_id)
{
    struct raft_group *group = group_find(host, group_id);
    io_log(host->io, LOG_INFO, "group %" PRIu64 ": installed snapshot at index %" PRIu64 ", term %" PRIu64, group_id,
           group->applied.index, group->applied.term);
    replica_finish_install(group);
    group_open(group);
    apply_schedule(group);
    struct raft_group *heir = absorb_find_heir(group);
    if (heir != NULL)
        apply_schedule(heir);
}

static void replace(void *argument)
{
    struct replacement *replacement = argument;
    struct raft_host *host = replacement->host;
    bool was_redone = replacement->was_redone;
    if (host->is_stopped || (!was_redone && checkpoint_await(host) < 0)) {
        replacement_free(replacement);
        return;
    }

    struct rewrite rewrite;
    rewrite_init(&rewrite, replacement);
    while (!was_redone && !rewrite.is_done && !host->is_stopped) {
        fiber_run_job(host->io, IO_LANE_STORE, rewrite_step, &rewrite);
        if (rewrite.result < 0)
            host_halt(host, &rewrite.error);
    }
    if (!was_redone && !host->is_stopped && replacement->file_id != 0)
        open_restored(host, replacement->group_id);
    replacement_free(replacement);
    if (checkpoint_await(host) == 0) {
        fiber_run_job(host->io, IO_LANE_BACKGROUND, tidy_up, &rewrite);
        if (rewrite.result < 0)
            host_halt(host, &rewrite.error);
    }
    rewrite_fini(&rewrite);
}

void replacement_start(struct replacement *replacement)
{
    /* A start that fails must leave no fiber behind, so those of recovery wait for its end. */
    if (!replacement->host->is_recovering)
        fiber_spawn(replacement->host->io, replace, replacement);
}

int replacement_redo(struct replacement *replacement, struct error *err)
{
    struct rewrite rewrite;
    rewrite_init(&rewrite, replacement);
    while (!rewrite.is_done && rewrite.result == 0)
        rewrite_step(&rewrite);
    if (rewrite.result < 0)
        *err = rewrite.error;
    rewrite_fini(&rewrite);
    replacement->was_redone = true;
    return rewrite.result;
}

void replacements_resume(struct raft_host *host)
{
    LIST_FOR_EACH (replacement, &host->replacements, struct replacement, link) {
        if (replacement->was_redone)
            list_remove(&replacement->link);
        replacement_start(replacement);
    }
}
