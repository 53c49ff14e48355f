/* Checkpoints. The store is written without syncs, and after a crash it may hold a newer change without an older
 * one. So no applied index in the store could be trusted, and none is kept there. A checkpoint notes every group's
 * state at one moment, makes the store durable, and only then writes that state to a file of its own.
 *
 * C1. The store durably holds the effect of every entry that the checkpoint file calls applied.
 * C2. The file names a mark in the shared log. The mark is synced, and the file sums up every record before it.
 * C3. No segment is given up until a checkpoint that needs nothing from it is durable. */
#include "common/io/file.h"
#include "common/raft/checkpoint_file.h"
#include "common/raft/record.h"

struct checkpoint {
    struct raft_host *host;
    struct checkpoint_header header;
    struct buf contents;
    int result;
    struct error error;
};

static void stamp_and_flush(void *argument)
{
    struct checkpoint *checkpoint = argument;
    uint8_t number[8];
    store_le(number, checkpoint->header.number, sizeof(number));
    struct buf batch = {0};
    store_batch_put(&batch, CHECKPOINT_STORE_KEY, slice_of(number, sizeof(number)));
    checkpoint->result = store_write(checkpoint->host->store, buf_slice(&batch), &checkpoint->error);
    buf_fini(&batch);
    if (checkpoint->result == 0)
        checkpoint->result = store_flush(checkpoint->host->store, &checkpoint->error);
}

static void make_durable(void *argument)
{
    struct checkpoint *checkpoint = argument;
    struct raft_host *host = checkpoint->host;
    struct arena arena = {0};
    checkpoint->result = store_checkpoint(host->store, &checkpoint->error);
    if (checkpoint->result == 0)
        checkpoint->result = file_replace(host->io, checkpoint_file_path(host, &arena),
                                          buf_slice(&checkpoint->contents), &checkpoint->error);
    arena_fini(&arena);
}

static int wait_for_news(struct raft_host *host)
{
    struct error err;
    return host->is_stopped ? -1 : fiber_cond_wait(host->io, &host->checkpoint_moved, NO_DEADLINE, &err);
}

static int take(struct checkpoint *checkpoint)
{
    struct raft_host *host = checkpoint->host;
    struct checkpoint_header *header = &checkpoint->header;
    header->number = ++host->checkpoints_begun;
    header->first_segment = trim_compact(host);
    header->mark_frame = record_append(host, &(struct record){RECORD_MARK, .checkpoint_number = header->number}).frame;
    checkpoint_file_encode(host, header, &checkpoint->contents);

    fiber_run_job(host->io, IO_LANE_STORE, stamp_and_flush, checkpoint);
    while (!wal_is_synced(host->wal, header->mark_frame)) {
        if (wait_for_news(host) < 0)
            return -1;
    }
    if (checkpoint->result == 0 && !host->is_stopped)
        fiber_run_job(host->io, IO_LANE_BACKGROUND, make_durable, checkpoint);
    if (checkpoint->result < 0)
        host_halt(host, &checkpoint->error);
    if (host->is_stopped)
        return -1;

    wal_trim(host->wal, header->first_segment);
    host->checkpoints_done = header->number;
    fiber_cond_broadcast(&host->checkpoint_moved);
    return 0;
}

static void run_checkpoints(void *argument)
{
    struct raft_host *host = argument;
    int result = 0;
    while (result == 0 && !host->is_stopped && host->checkpoints_done < host->checkpoints_wanted) {
        struct checkpoint checkpoint = {.host = host};
        result = take(&checkpoint);
        buf_fini(&checkpoint.contents);
    }
    host->is_checkpointing = false;
}

void checkpoint_request(struct raft_host *host)
{
    host->checkpoints_wanted = host->checkpoints_begun + 1;
    if (!host->is_checkpointing && !host->is_stopped) {
        host->is_checkpointing = true;
        fiber_spawn(host->io, run_checkpoints, host);
    }
}

int checkpoint_await(struct raft_host *host)
{
    checkpoint_request(host);
    for (uint64_t wanted = host->checkpoints_wanted; host->checkpoints_done < wanted;) {
        if (wait_for_news(host) < 0)
            return -1;
    }
    return host->is_stopped ? -1 : 0;
}
