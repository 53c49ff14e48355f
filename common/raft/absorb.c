/* One group, the heir, takes over the data of another, the source, which ends. The owner decides when that is safe;
 * this file keeps it so through snapshots and crashes.
 *
 * B1. No record says that the source has ended. That is part of the heir's entry or snapshot, so after a crash the node
 *     has either both as they were, or the heir alone with all the keys.
 * B2. The heir applies nothing while a snapshot is being installed in its source (HEIR).
 * B3. The source is not removed while a snapshot is being installed in its heir, which a crash could undo
 *     (SOURCE). */
#include "common/raft/record.h"

static uint64_t heir_id_of(const struct raft_host *host, struct slice descriptor)
{
    const struct raft_host_options *options = &host->options;
    return options->handlers->heir_of != NULL && descriptor.len > 0
               ? options->handlers->heir_of(options->owner, descriptor)
               : 0;
}

struct raft_group *absorb_find_heir(const struct raft_group *source)
{
    return group_find(source->host, heir_id_of(source->host, source->applied.descriptor));
}

bool absorb_holds_up(const struct raft_group *heir)
{
    LIST_FOR_EACH (replacement, &heir->host->replacements, struct replacement, link) {
        if (!replacement->was_redone && heir_id_of(heir->host, replacement->new_descriptor) == heir->id)
            return true;
    }
    return false;
}

bool absorb_is_shown_by(const struct raft_group *source, uint64_t heir_id, struct slice heir_descriptor)
{
    const struct raft_host_options *options = &source->host->options;
    return source->state == GROUP_OPEN && heir_id_of(source->host, source->applied.descriptor) == heir_id &&
           options->handlers->has_absorbed(options->owner, heir_descriptor, source->applied.descriptor);
}

struct raft_group *absorb_find_source(struct raft_host *host, uint64_t heir_id, struct slice heir_descriptor)
{
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        if (absorb_is_shown_by(group, heir_id, heir_descriptor))
            return group;
    }
    return NULL;
}

void absorb_end_source(struct raft_group *source)
{
    source->is_dropped = true;
    tombstone_set(source->host, source->id, UINT64_MAX);
    group_close(source);
    group_free(source);
}

uint64_t raft_group_log_applied(struct raft_group *group)
{
    struct record record = {RECORD_APPLIED, group->id, group->replica_id, .applied_index = group->applied.index};
    return record_append(group->host, &record).frame;
}

int raft_host_await_log(struct raft_host *host, uint64_t position, struct error *err)
{
    while (!host->is_stopped && !wal_is_synced(host->wal, position)) {
        if (fiber_cond_wait(host->io, &host->checkpoint_moved, NO_DEADLINE, err) < 0)
            return -1;
    }
    return host->is_stopped ? error_set(err, ERR_SHUTDOWN, "The node is stopping") : 0;
}

void raft_group_absorb(struct raft_group *heir, struct raft_group *source)
{
    ASSERT(source->state == GROUP_OPEN);
    raft_group_log_applied(heir);
    if (group_is_leader(heir))
        replication_reach_all(heir);
    absorb_end_source(source);
}
