/* From committed entries to the store. Its buffer takes them on the loop, and a job flushes that when it is full.
 *
 * A1. Between tasks, the store has every entry that is applied.
 * A2. A proposal ends with the outcome of its own entry, or else as unknown: all end before an entry is applied under
 *     another leader. */
#include "common/raft/state.h"

#define KEPT_CHANGES_BYTES_MAX (1 * MIB)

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

static void tell_written(struct raft_group *group)
{
    if (group->state != GROUP_OPEN || group->written_index >= group->applied.index || group->host->is_stopped)
        return;
    group->written_index = group->applied.index;
    if (group->host->options.handlers->written != NULL)
        group->host->options.handlers->written(group->user, group->written_index);
}

/* ---- Flushing ---- */

static void flush_work(struct io_job *job)
{
    struct store_flusher *flusher = CONTAINER_OF(job, struct store_flusher, job);
    struct raft_host *host = CONTAINER_OF(flusher, struct raft_host, flusher);
    flusher->was_needed = store_fill(host->store) != STORE_HAS_ROOM;
    flusher->result = flusher->was_needed ? store_flush(host->store, &flusher->error) : 0;
}

static void flush_if_full(struct raft_host *host)
{
    struct store_flusher *flusher = &host->flusher;
    enum store_fill fill = store_fill(host->store);
    flusher->is_overfull = fill == STORE_OVERFULL;
    if (fill == STORE_HAS_ROOM || flusher->is_running || host->is_stopped)
        return;
    flusher->is_running = true;
    io_submit(host->io, IO_LANE_STORE, &flusher->job);
}

static void flush_done(struct io_job *job)
{
    struct raft_host *host = CONTAINER_OF(job, struct raft_host, flusher.job);
    host->flusher.is_running = false;
    host->store_moved_ms = io_now_ms(host->io);
    if (host->flusher.result < 0)
        host_halt(host, &host->flusher.error);
    /* It frees LevelDB's copy of the buffer, and shortens the next start. */
    if (host->flusher.was_needed)
        checkpoint_request(host);
    flush_if_full(host);
    apply_wake_starved(host);
}

bool apply_is_backed_up(const struct raft_host *host)
{
    return host->flusher.is_overfull;
}

/* ---- Entries ---- */

static int apply_command(struct raft_group *group, struct slice payload, struct error *err)
{
    struct raft_host *host = group->host;
    uint64_t index = group->applied.index;
    struct error rejection;
    host->changes.len = 0;
    int result = host->options.handlers->apply(group->user, index, payload, &host->changes, &rejection);
    if (result == 0 && host->changes.len > 0 && store_write(host->store, buf_slice(&host->changes), err) < 0)
        return -1;
    if (host->changes.capacity > KEPT_CHANGES_BYTES_MAX)
        buf_fini(&host->changes);
    struct io_task *task = host->entry_task;
    host->entry_task = NULL;
    if (task != NULL)
        task->run(task);

    struct raft_proposal *proposal = LIST_ITEM(group->proposals.first, struct raft_proposal, link);
    if (proposal != NULL && proposal->index == index) {
        ASSERT(group->applied.term == group->proposals_term);
        list_remove(&proposal->link);
        proposal->done(proposal, result < 0 ? &rejection : NULL);
    }
    return 0;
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

static int apply_entry(struct raft_group *group, struct slice payload, struct error *err)
{
    const struct entry_slot *slot = entries_at(&group->log, ++group->applied.index);
    group->applied.term = slot->term;
    if (slot->kind == ENTRY_MEMBERS)
        apply_members(group, payload);
    return slot->kind == ENTRY_COMMAND ? apply_command(group, payload, err) : 0;
}

int apply_replay(struct raft_group *group, struct slice payload, struct error *err)
{
    if (apply_entry(group, payload, err) < 0)
        return -1;
    tell_written(group);
    return store_flush_if_full(group->host->store, err);
}

bool raft_group_follow_entry(struct raft_group *group, struct io_task *task)
{
    struct raft_host *host = group->host;
    ASSERT(host->entry_task == NULL);
    if (!host->is_recovering)
        host->entry_task = task;
    /* Whoever waits for the task waits for the followers' too, and they would learn of the commit only by heartbeat. */
    if (group_is_leader(group))
        replication_reach_all(group);
    return !host->is_recovering;
}

static void apply_committed(struct raft_group *group)
{
    struct raft_host *host = group->host;
    if (absorb_holds_up(group) && guard_is_on(group, GUARD_HEIR)) /* B2 */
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
        struct error err;
        if (apply_entry(group, payload, &err) < 0)
            host_halt(host, &err);
        if (must_copy)
            slice_free(payload);
        flush_if_full(host);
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
        tell_written(group);
        end_lost_proposals(group);
        tell_changes(group);
        leader_drive_transfer(group);
    }
}

static void advance_all(struct io_task *task)
{
    struct raft_host *host = CONTAINER_OF(task, struct raft_host, apply_task);
    while (host->ready.len > 0 && !host->is_stopped)
        advance(LIST_ITEM(list_pop(&host->ready), struct raft_group, ready_link));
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
    host->flusher.job = (struct io_job){.work = flush_work, .done = flush_done};
}

void apply_fini(struct raft_host *host)
{
    buf_fini(&host->changes);
}
