/* The life of a replica on this node.
 *
 *     a message            founding, or its parent's split
 *    ----------->  EMPTY  --------------------------------->  OPEN  -----> removed, with a tombstone
 *                    |                                        |  ^
 *                    +------- a snapshot --->  RESTORING  <---+  |
 *                                                  +-------------+
 *
 * P1. A replica keeps its term and vote from the first message on, however it comes by its data.
 * P2. A replica that was removed never returns: it would have forgotten its vote and its entries.
 * P3. The shared log records that a parent has applied a split before it records anything of the child as an open
 *     group. So recovery opens the child before it meets the child's entries. */
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/raft/record.h"

#define APPEND_RESULT_VERSION 2

static const unsigned group_moves[] = {
    [GROUP_EMPTY] = BIT(GROUP_RESTORING) | BIT(GROUP_OPEN),
    [GROUP_RESTORING] = BIT(GROUP_OPEN),
    [GROUP_OPEN] = BIT(GROUP_RESTORING) | BIT(GROUP_EMPTY), /* empty only on its way out */
};

void group_move(struct raft_group *group, enum group_state state)
{
    ASSERT(group_moves[group->state] & BIT(state));
    group->state = state;
}

struct raft_group *group_find(const struct raft_host *host, uint64_t id)
{
    return hashmap_get(&host->groups_by_id, HASH_KEY(id));
}

struct raft_group *group_new(struct raft_host *host, uint64_t id, uint64_t replica_id)
{
    struct raft_group *group = MEM_NEW(struct raft_group);
    group->host = host;
    group->id = id;
    group->replica_id = replica_id;
    struct raft_group *replaced = hashmap_put(&host->groups_by_id, HASH_KEY(group->id), group);
    ASSERT(replaced == NULL);
    list_append(&host->groups, &group->groups_link);
    list_append(&host->awake, &group->awake_link);
    return group;
}

static void set_descriptor(struct raft_group *group, struct slice descriptor)
{
    struct slice old = group->applied.descriptor;
    group->applied.descriptor = slice_clone(descriptor);
    slice_free(old);
}

void group_free(struct raft_group *group)
{
    hashmap_remove(&group->host->groups_by_id, HASH_KEY(group->id));
    struct list_link *links[] = {&group->groups_link,  &group->awake_link, &group->syncing_link,
                                 &group->sending_link, &group->ready_link, &group->starved_link};
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        list_remove(links[i]);
    replica_close(group);
    entries_reset(&group->log, 0, 0);
    buf_fini(&group->held);
    slice_free(group->applied.descriptor);
    free(group);
}

void group_rebase(struct raft_group *group, const struct applied_state *applied)
{
    set_descriptor(group, applied->descriptor);
    struct slice descriptor = group->applied.descriptor;
    group->applied = *applied;
    group->applied.descriptor = descriptor;
    group->members = applied->members;
    group->members_index = applied->members_index;
    group->durable_index = group->written_index = applied->index;
    entries_reset(&group->log, applied->index, applied->term);
}

void group_open(struct raft_group *group)
{
    const struct raft_host_options *options = &group->host->options;
    group_move(group, GROUP_OPEN);
    group->told.leader_node = group->told.serving_term = 0;
    group->told.members_index = group->applied.members_index;
    group->user = options->handlers->opened(options->owner, group, group->applied.descriptor);
}

void group_close(struct raft_group *group)
{
    if (group->state != GROUP_OPEN)
        return;
    leader_end_proposals(group);
    fiber_cond_broadcast(&group->lease_waiters);
    group->host->options.handlers->closed(group->user);
    group->user = NULL;
}

/* ---- Removal ---- */

static bool is_buried(const struct raft_host *host, uint64_t group_id, uint64_t replica_id)
{
    const struct tombstone *tombstone = hashmap_get(&host->tombstones, HASH_KEY(group_id));
    return tombstone != NULL && replica_id <= tombstone->replica_id;
}

void tombstone_set(struct raft_host *host, uint64_t group_id, uint64_t replica_id)
{
    if (is_buried(host, group_id, replica_id))
        return;
    struct tombstone *tombstone = MEM_NEW(struct tombstone);
    *tombstone = (struct tombstone){group_id, replica_id};
    free(hashmap_remove(&host->tombstones, HASH_KEY(group_id)));
    hashmap_put(&host->tombstones, HASH_KEY(tombstone->group_id), tombstone);
}

static void bury(struct raft_host *host, uint64_t group_id, uint64_t replica_id)
{
    tombstone_set(host, group_id, replica_id);
    record_append(host, &(struct record){RECORD_REMOVE, group_id, replica_id});
}

static void purge(struct raft_host *host, uint64_t group_id, struct slice descriptor)
{
    replacement_start(replacement_new(host, group_id, descriptor, SLICE_NONE, 0));
}

void group_remove(struct raft_group *group)
{
    struct raft_host *host = group->host;
    group->is_dropped = true;
    bury(host, group->id, group->replica_id);
    if (group->state == GROUP_OPEN) {
        io_log(host->io, LOG_INFO, "group %" PRIu64 ": removing replica %" PRIu64, group->id, group->replica_id);
        group_close(group);
        group_move(group, GROUP_EMPTY);
        purge(host, group->id, group->applied.descriptor);
    }
    group_free(group);
}

static void drop(struct raft_group *group)
{
    group->is_dropped = true;
    apply_schedule(group);
}

void raft_host_remove(struct raft_host *host, uint64_t group_id, uint64_t replica_id)
{
    struct raft_group *group = group_find(host, group_id);
    const struct raft_group *heir = group != NULL ? absorb_find_heir(group) : NULL;
    if (heir != NULL && heir->state == GROUP_RESTORING && guard_is_on(group, GUARD_SOURCE)) /* B3 */
        return;
    if (group != NULL && group->replica_id == replica_id)
        drop(group);
    else if (group == NULL && !is_buried(host, group_id, replica_id))
        bury(host, group_id, replica_id);
}

struct raft_group *group_for_message(struct raft_host *host, uint64_t id, uint64_t replica_id, uint64_t leader_term)
{
    struct raft_group *group = group_find(host, id);
    if (group == NULL && !is_buried(host, id, replica_id)) {
        group = group_new(host, id, replica_id);
        replica_start(group);
    }
    if (group == NULL || group->is_dropped)
        return NULL;
    /* A node has one replica of a group at most. So a current leader that knows a newer one here has dropped ours. */
    if (replica_id > group->replica_id && leader_term != 0 && leader_term >= group->term)
        drop(group);
    return replica_id == group->replica_id ? group : NULL;
}

/* ---- Founding and splitting ---- */

/* A leader that found this replica empty waits to send it a snapshot, and would learn only from its next heartbeat. */
static void tell_leader_of_founding(struct raft_group *group)
{
    struct wire_message message = {
        .raft.type = RAFT_APPEND_ENTRIES_RESULT,
        .raft.append_entries_result = {APPEND_RESULT_VERSION, group->term, .last_log_index = FOUNDING_INDEX},
    };
    transport_send(group, transport_peer(group->host, group->followed.node_id), group->followed.replica_id, &message);
}

static void give_first_data(struct raft_group *group, const struct applied_state *founding, bool campaigns)
{
    struct raft_host *host = group->host;
    group_rebase(group, founding);
    /* It also holds the group's messages until the record that made the group is synced. */
    replica_save_vote(group, MAX(group->term, FOUNDING_TERM), group->term >= FOUNDING_TERM ? group->vote : 0);
    if (host->is_recovering) {
        group_open(group);
        return;
    }

    if (group->followed.node_id != 0)
        tell_leader_of_founding(group);

    /* No lease can rest on a replica that has never heard from a leader, so it may vote at once. */
    uint64_t votes_from_ms = group->votes_from_ms;
    replica_start(group);
    election_note_contact(group, io_now_ms(host->io));
    group->votes_from_ms = votes_from_ms;
    group_open(group);
    if (campaigns && group->term == FOUNDING_TERM)
        election_campaign(group);
}

/* The empty replica that is to get the first data of a group, or NULL if that replica is no more. */
static struct raft_group *founder_for(struct raft_host *host, uint64_t group_id, uint64_t replica_id)
{
    struct raft_group *group = group_find(host, group_id);
    if (is_buried(host, group_id, replica_id))
        return NULL;
    if (group == NULL)
        return group_new(host, group_id, replica_id);
    return group->replica_id == replica_id && group->state == GROUP_EMPTY ? group : NULL;
}

void group_found(struct raft_host *host, uint64_t id, uint64_t replica_id, struct applied_state *founding,
                 bool campaigns)
{
    struct raft_group *group = founder_for(host, id, replica_id);
    if (group == NULL)
        return;
    record_append(host, &(struct record){RECORD_FOUND, id, replica_id, .founding = founding});
    give_first_data(group, founding, campaigns);
}

void raft_host_found(struct raft_host *host, uint64_t group_id, const struct group_members *members,
                     struct slice descriptor)
{
    ASSERT(group_members_are_valid(members));
    const struct group_member *self = group_members_on_node(members, host->options.node_id);
    if (self == NULL || host->is_stopped || ranges_are_taken(host, group_id, descriptor))
        return;
    struct applied_state founding = applied_state_founding(members, descriptor);
    group_found(host, group_id, self->replica_id, &founding, self == &members->items[0]);
}

void raft_group_split(struct raft_group *parent, uint64_t child_id, struct slice child_descriptor)
{
    struct raft_host *host = parent->host;
    const struct raft_group *existing = group_find(host, child_id);
    if (existing != NULL && existing->state != GROUP_EMPTY)
        return;
    raft_group_log_applied(parent);
    if (group_is_leader(parent))
        replication_reach_all(parent);

    /* A replica that joined the parent later replays the split too, but the child is not for it. */
    const struct group_member *self = group_members_on_node(&parent->applied.members, host->options.node_id);
    bool is_member = self != NULL && self->replica_id == parent->replica_id;
    struct raft_group *child = is_member ? founder_for(host, child_id, self->replica_id) : NULL;
    if (child == NULL) {
        if (is_member)
            bury(host, child_id, self->replica_id);
        purge(host, child_id, child_descriptor);
        return;
    }
    struct applied_state founding = applied_state_founding(&parent->applied.members, child_descriptor);
    give_first_data(child, &founding, group_is_leader(parent));
}

/* ---- For the owner ---- */

void raft_group_set_descriptor(struct raft_group *group, struct slice descriptor)
{
    set_descriptor(group, descriptor);
}

uint64_t raft_group_id(const struct raft_group *group)
{
    return group->id;
}

uint64_t raft_group_replica_id(const struct raft_group *group)
{
    return group->replica_id;
}

uint64_t raft_group_term(const struct raft_group *group)
{
    return group->term;
}

uint64_t raft_group_leader(const struct raft_group *group)
{
    return group_is_leader(group) ? group->host->options.node_id : group->followed.node_id;
}

const struct group_members *raft_group_members(const struct raft_group *group)
{
    return &group->applied.members;
}

bool raft_group_is_changing_members(const struct raft_group *group)
{
    return group->members_index > group->applied.index;
}
