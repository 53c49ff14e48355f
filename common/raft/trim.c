/* Keeping the shared log within its budget. Each checkpoint cuts it to half of that, and one is due once it is over.
 * Followers that need what was there get a snapshot. Two things in the older half cannot simply go:
 *
 * - Entries that are not applied, as in a group with no majority. They are written again at the end of the log.
 * - Entries after a snapshot that is on its way. They stay, up to a hard limit, or under steady writes the follower
 *   would need one snapshot after another. */
#include "common/raft/record.h"

#define PINNED_BYTES_EXTRA (64 * MIB)
#define RECORD_OVERHEAD_BYTES 24 /* about */

uint64_t trim_hard_limit(const struct raft_host *host)
{
    return 2 * (uint64_t)host->options.log_bytes_max + PINNED_BYTES_EXTRA;
}

static uint64_t segment_at(const struct raft_group *group, uint64_t index)
{
    return index > entries_last(&group->log) ? UINT64_MAX : wal_segment_of(entries_at(&group->log, index)->span.frame);
}

/* The last entry that could be dropped. */
static uint64_t droppable_index(const struct raft_group *group)
{
    const struct raft_host *host = group->host;
    uint64_t index = MIN(group->applied.index, group->durable_index);
    FOR_EACH_FOLLOWER (follower, group) {
        bool is_pinned = follower->pinned_index != 0 && io_now_ms(host->io) < follower->pinned_until_ms;
        if (is_pinned && wal_bytes(host->wal) < trim_hard_limit(host))
            index = MIN(index, MAX(follower->pinned_index, follower_match(group, follower)));
    }
    return MAX(index, group->log.base_index);
}

/* The entries are gathered over as many calls as the cache needs. They go into one frame, since in recovery the first
 * record cuts off the entries after it. */
static void rewrite_unapplied(struct raft_group *group)
{
    uint64_t first = group->applied.index + 1, last = entries_last(&group->log);
    for (uint64_t index = first; index <= last; index++) {
        struct entry_slot *slot = entries_at(&group->log, index);
        struct slice payload;
        if (slot->copy != NULL)
            continue;
        if (!wal_read(group->host->wal, slot->span, &payload))
            return;
        slot->copy = slice_clone(payload).data;
    }
    for (uint64_t index = first; index <= last; index++) {
        struct entry_slot *slot = entries_at(&group->log, index);
        struct entry entry = {slot->term, slot->kind, slice_of(slot->copy, slot->span.len)};
        slot->span = record_append_entry(group, index, &entry);
        if (slot->kind != ENTRY_MEMBERS)
            entry_slot_drop_copy(slot);
    }
}

/* What is committed will be applied soon, and needs no rewriting. */
static bool is_stuck(const struct raft_group *group, uint64_t goal)
{
    return group->applied.index >= raft_commit_index(group->raft) && segment_at(group, group->applied.index + 1) < goal;
}

/* Only where they are a small part of the log, or rewriting them would never end. */
static void rewrite_stuck_entries(struct raft_host *host, uint64_t goal)
{
    uint64_t unapplied_bytes = 0;
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        uint64_t applied = group->applied.index, last = entries_last(&group->log);
        unapplied_bytes += entries_bytes(&group->log, applied, last) + (last - applied) * RECORD_OVERHEAD_BYTES;
    }
    if (unapplied_bytes > wal_bytes(host->wal) / 4)
        return;
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        if (is_stuck(group, goal))
            rewrite_unapplied(group);
    }
}

/* The first segment that would be needed after compacting now. */
static uint64_t reachable_segment(struct raft_host *host)
{
    if (wal_bytes(host->wal) <= host->options.log_bytes_max / 2)
        return wal_first_segment(host->wal);
    uint64_t reachable = wal_segment_within(host->wal, host->options.log_bytes_max / 2);
    rewrite_stuck_entries(host, reachable);
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link)
        reachable = MIN(reachable, segment_at(group, droppable_index(group) + 1));
    return reachable;
}

uint64_t trim_compact(struct raft_host *host)
{
    uint64_t first_segment = reachable_segment(host);
    LIST_FOR_EACH (group, &host->groups, struct raft_group, groups_link) {
        uint64_t index = group->log.base_index;
        while (segment_at(group, index + 1) < first_segment)
            index++;
        if (index > group->log.base_index)
            replica_compact(group, index);
    }
    return first_segment;
}

void trim_check(struct raft_host *host)
{
    if (!host->is_checkpointing && wal_bytes(host->wal) > host->options.log_bytes_max &&
        reachable_segment(host) > wal_first_segment(host->wal))
        checkpoint_request(host);
}

/* A check can visit every group, so between heartbeats there is one for each new segment. */
void trim_note_sync(struct raft_host *host)
{
    uint64_t newest_segment = wal_segment_within(host->wal, 0);
    if (newest_segment != host->trim_checked_segment)
        trim_check(host);
    host->trim_checked_segment = newest_segment;
}
