/* From committed entries to the store. The owner turns entries into one batch for all groups, which a job writes while
 * the next one gathers. A leader's clients wait for it, so its batch goes at the end of the turn. Nobody waits for a
 * follower's, which goes when it is large, or with the next heartbeat.
 *
 * A1. Batches reach the store in the order in which their entries were applied.
 * A2. A proposal ends with the outcome of its own entry, or else as unknown: all end before an entry is applied under
 *     another leader. */
#include "common/base/mem.h"
#include "common/raft/state.h"

#define FOLLOWER_BATCH_BYTES (256 * KIB)
#define BATCH_BYTES_MAX (4 * MIB) /* one entry may exceed it */
#define UNWRITTEN_BYTES_MAX (32 * MIB)

struct batch_member {
    uint64_t group_id;
    uint64_t index;
};

struct store_job {
    struct io_job job;
    struct raft_host *host;
    struct buf changes;
    struct buf members; /* an array of struct batch_member */
    bool is_awaited;
    int result;
    struct error error;
};

/* ---- Telling the owner ---- */

static void tell_changes(struct raft_group *group)
{
    uint64_t leader_node = raft_group_leader(group);
    uint64_t serving_term = raft_group_is_serving(group) ? group->term : 0;
    if (leader_node == group->told.leader_node && serving_term == group->told.serving_term &&
        group->applied.members_index == group->told.members_index)
        return;
    group->told.leader_node = leader_node;
    group->told.serving_term = serving_term;
    group->told.members_index = group->applied.members_index;
    fiber_cond_broadcast(&group->lease_waiters);
    group->host->options.handlers->changed(group->user);
}

static void end_lost_proposals(struct raft_group *group)
{
    if (group->proposals_term != group->lead.term)
        leader_end_proposals(group);
}

static void note_written(struct raft_host *host, const struct store_job *batch)
{
    const struct batch_member *members = (const void *)batch->members.data;
    for (size_t i = 0; i < batch->members.len / sizeof(*members) && !host->is_stopped; i++) {
        struct raft_group *group = group_find(host, members[i].group_id);
        if (group == NULL || group->state != GROUP_OPEN || members[i].index <= group->written_index)
            continue;
        group->written_index = members[i].index;
        if (host->options.handlers->written != NULL)
            host->options.handlers->written(group->user, group->written_index);
        if (!host->is_recovering) {
            end_lost_proposals(group);
            tell_changes(group);
        }
    }
}

/* ---- Batches ---- */

static void batch_free(struct store_job *batch)
{
    if (batch == NULL)
        return;
    buf_fini(&batch->changes);
    buf_fini(&batch->members);
    free(batch);
}

static void write_work(struct io_job *job)
{
    struct store_job *batch = CONTAINER_OF(job, struct store_job, job);
    if (batch->changes.len > 0)
        batch->result = store_write(batch->host->store, buf_slice(&batch->changes), &batch->error);
}

static void schedule_write(struct raft_host *host)
{
    const struct store_job *batch = host->batch;
    if (batch != NULL && (batch->is_awaited || batch->changes.len >= FOLLOWER_BATCH_BYTES) &&
        host->batches_running == 0 && !host->is_stopped)
        io_defer(host->io, &host->write_task, IO_PHASE_SUBMIT);
}

static void write_done(struct io_job *job)
{
    struct store_job *batch = CONTAINER_OF(job, struct store_job, job);
    struct raft_host *host = batch->host;
    bool was_backed_up = apply_is_backed_up(host);
    host->batches_running--;
    host->store_moved_ms = io_now_ms(host->io);
    host->unwritten_bytes -= batch->changes.len;
    if (batch->result < 0)
        host_halt(host, &batch->error);
    note_written(host, batch);
    batch_free(batch);
    schedule_write(host);
    if (was_backed_up)
        apply_wake_starved(host);
}

void apply_flush(struct raft_host *host)
{
    struct store_job *batch = host->batch;
    if (batch == NULL)
        return;
    host->batch = NULL;
    host->batches_running++;
    host->unwritten_bytes += batch->changes.len;
    io_submit(host->io, IO_LANE_STORE, &batch->job);
}

static void write_batch(struct io_task *task)
{
    apply_flush(CONTAINER_OF(task, struct raft_host, write_task));
}

int apply_write_now(struct raft_host *host, size_t bytes_min, struct error *err)
{
    struct store_job *batch = host->batch;
    if (batch == NULL || batch->changes.len < bytes_min)
        return 0;
    host->batch = NULL;
    write_work(&batch->job);
    int result = batch->result;
    if (result < 0)
        *err = batch->error;
    else
        note_written(host, batch);
    batch_free(batch);
    return result;
}

bool apply_is_backed_up(const struct raft_host *host)
{
    return host->unwritten_bytes >= UNWRITTEN_BYTES_MAX;
}

static struct store_job *join_batch(struct raft_group *group, uint64_t index)
{
    struct raft_host *host = group->host;
    if (host->batch == NULL) {
        host->batch = MEM_NEW(struct store_job);
        host->batch->job = (struct io_job){.work = write_work, .done = write_done};
        host->batch->host = host;
        host->batch_number++;
    }
    struct store_job *batch = host->batch;
    struct batch_member member = {group->id, index};
    if (group->batch_number != host->batch_number) {
        group->batch_number = host->batch_number;
        group->batch_slot = batch->members.len;
        buf_extend(&batch->members, sizeof(member));
    }
    memcpy(batch->members.data + group->batch_slot, &member, sizeof(member));
    batch->is_awaited |= group_is_leader(group);
    return batch;
}

/* ---- Entries ---- */

static void apply_command(struct raft_group *group, struct slice payload, struct buf *changes)
{
    uint64_t index = group->applied.index;
    size_t len_before = changes->len;
    struct error rejection;
    int result = group->host->options.handlers->apply(group->user, index, payload, changes, &rejection);
    if (result < 0)
        changes->len = len_before;

    struct raft_proposal *proposal = LIST_ITEM(group->proposals.first, struct raft_proposal, link);
    if (proposal != NULL && proposal->index == index) {
        ASSERT(group->applied.term == group->proposals_term);
        list_remove(&proposal->link);
        proposal->done(proposal, result < 0 ? &rejection : NULL);
    }
}

static void apply_members(struct raft_group *group, struct slice payload)
{
    struct applied_state *applied = &group->applied;
    bool is_valid = group_members_decode(payload, &applied->members);
    ASSERT(is_valid); /* entry_read() checked it */
    applied->members_index = applied->index;
    if (group->raft != NULL)
        replica_commit_members(group, applied->index, &applied->members);
    if (group_is_leader(group))
        replication_reach_all(group);
}

void apply_entry(struct raft_group *group, struct slice payload)
{
    const struct entry_slot *slot = entries_at(&group->log, ++group->applied.index);
    group->applied.term = slot->term;
    struct store_job *batch = join_batch(group, group->applied.index);
    if (slot->kind == ENTRY_COMMAND)
        apply_command(group, payload, &batch->changes);
    else if (slot->kind == ENTRY_MEMBERS)
        apply_members(group, payload);
}

bool raft_group_follow_entry(struct raft_group *group, struct io_job *job)
{
    struct raft_host *host = group->host;
    ASSERT(host->entry_job == NULL);
    if (!host->is_recovering)
        host->entry_job = job;
    return !host->is_recovering;
}

static void apply_committed(struct raft_group *group)
{
    struct raft_host *host = group->host;
    if (absorb_holds_up(group)) /* B2 */
        return;
    while (group->applied.index < raft_commit_index(group->raft) && !host->is_stopped) {
        struct wal_span span = entries_at(&group->log, group->applied.index + 1)->span;
        struct slice payload;
        if (apply_is_backed_up(host) || !wal_read(host->wal, span, &payload)) {
            list_append_once(&host->starved, &group->starved_link);
            return;
        }
        /* A split appends to the open frame, which would move the payload under the owner. */
        bool must_copy = wal_is_open(host->wal, span.frame);
        if (must_copy)
            payload = slice_clone(payload);
        apply_entry(group, payload);
        if (must_copy)
            slice_free(payload);
        if (host->batch != NULL && (host->batch->changes.len >= BATCH_BYTES_MAX || host->entry_job != NULL))
            apply_flush(host);
        if (host->entry_job != NULL)
            io_submit(host->io, IO_LANE_STORE, host->entry_job);
        host->entry_job = NULL;
    }
}

static void advance(struct raft_group *group)
{
    if (group->state != GROUP_RESTORING && group->is_dropped) {
        group_remove(group);
    } else if (group->state == GROUP_OPEN) {
        end_lost_proposals(group);
        tell_changes(group);
        apply_committed(group);
        tell_changes(group);
        leader_drive_transfer(group);
    }
}

static void advance_all(struct io_task *task)
{
    struct raft_host *host = CONTAINER_OF(task, struct raft_host, apply_task);
    while (host->ready.len > 0 && !host->is_stopped)
        advance(LIST_ITEM(list_pop(&host->ready), struct raft_group, ready_link));
    schedule_write(host);
}

void apply_schedule(struct raft_group *group)
{
    struct raft_host *host = group->host;
    list_append_once(&host->ready, &group->ready_link);
    if (!host->is_stopped)
        io_defer(host->io, &host->apply_task, IO_PHASE_RUN);
}

void apply_wake_starved(void *owner)
{
    struct raft_host *host = owner;
    while (host->starved.len > 0) {
        struct raft_group *group = LIST_ITEM(list_pop(&host->starved), struct raft_group, starved_link);
        apply_schedule(group);
        replication_schedule(group);
    }
}

void apply_init(struct raft_host *host)
{
    host->apply_task.run = advance_all;
    host->write_task.run = write_batch;
}

void apply_fini(struct raft_host *host)
{
    batch_free(host->batch);
}
