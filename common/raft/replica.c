/* Drives c-raft for one group: makes its events, and acts on its updates. c-raft holds terms, indexes and members, but
 * no entries, and its asserts are compiled out.
 *
 * R1. Between steps, `group->log` has the same last index and terms as c-raft's trail, and all that it can ask for.
 * R2. `group->term` and `group->vote` are in the shared log before any message that follows from them is sent (HOLD).
 * R3. c-raft is told that an index is durable only if the entry that is there now has been synced (PERS).
 * R4. An update is fully acted on before the next step, since the next step reuses its memory.
 * R5. A replica leads a term in one run of c-raft at most, so an index and a term name one entry (SOLO). */
#include <inttypes.h>

#include "common/base/mem.h"
#include "common/raft/record.h"

/* c-raft campaigns only on a timer of at least this age. Its clock runs this far ahead, except at a start. */
#define TIMER_AGE_MS 2

static struct raft_entry raft_entry_of(uint64_t term, enum entry_kind kind, struct slice payload)
{
    struct raft_entry entry = {.term = term, .type = kind == ENTRY_BARRIER ? RAFT_BARRIER : RAFT_COMMAND};
    if (kind == ENTRY_MEMBERS) {
        struct group_members members;
        bool is_valid = group_members_decode(payload, &members);
        struct raft_configuration configuration = group_members_configuration(&members);
        int status = raft_configuration_encode(&configuration, &entry.buf);
        ASSERT(is_valid && status == 0);
        raft_configuration_close(&configuration);
        entry.type = RAFT_CHANGE;
    }
    return entry;
}

static void free_payloads(struct raft_entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (entries[i].type == RAFT_CHANGE)
            raft_free(entries[i].buf.base);
    }
}

uint64_t replica_members_at(const struct raft_group *group, uint64_t index, struct group_members *members)
{
    for (; index > group->applied.index; index--) {
        const struct entry_slot *slot = entries_at(&group->log, index);
        if (slot->kind == ENTRY_MEMBERS && group_members_decode(slice_of(slot->copy, slot->span.len), members))
            return index;
    }
    *members = group->applied.members;
    return group->applied.members_index;
}

bool replica_is_sole_voter(const struct raft_group *group)
{
    return group_members_voters(&group->members) == 1 && group_members_has_voter(&group->members, group->replica_id);
}

void replica_save_vote(struct raft_group *group, uint64_t term, uint64_t vote)
{
    if (term != group->term) {
        group->echo_ms = 0;
        group->followed = (struct group_member){0};
    }
    group->term = term;
    group->vote = vote;
    struct record record = {RECORD_VOTE, group->id, group->replica_id, .term = term, .vote = vote};
    group->vote_frame = record_append(group->host, &record).frame;
    list_append_once(&group->host->syncing, &group->syncing_link);
}

/* c-raft does not know of a vote given under NONV, so within a term its "no vote" does not replace ours. And we take
 * a leader's term just before it does. */
static bool take_vote(struct raft_group *group)
{
    uint64_t term = raft_current_term(group->raft), vote = raft_voted_for(group->raft);
    if (term < group->term || (term == group->term && (vote == 0 || vote == group->vote)))
        return false;
    replica_save_vote(group, term, vote);
    return true;
}

static void take_entries(struct raft_group *group, uint64_t index, const struct entry *entries, size_t count)
{
    bool members_changed = group->members_index >= index;
    ASSERT(index > group->applied.index && index <= entries_last(&group->log) + 1);
    entries_truncate(&group->log, index - 1);
    if (guard_is_on(group, GUARD_PERS))
        group->durable_index = MIN(group->durable_index, index - 1);

    for (size_t i = 0; i < count; i++) {
        entries_append(&group->log, &entries[i], record_append_entry(group, index + i, &entries[i]));
        members_changed |= entries[i].kind == ENTRY_MEMBERS;
    }
    list_append_once(&group->host->syncing, &group->syncing_link);
    if (members_changed) {
        group->members_index = replica_members_at(group, entries_last(&group->log), &group->members);
        if (group_is_leader(group))
            replication_track_members(group);
    }
}

static void act_on_update(struct raft_group *group, const struct replica_input *input, const struct raft_entry *given,
                          struct raft_update *update)
{
    bool vote_changed = take_vote(group);
    if (update->flags & RAFT_UPDATE_SNAPSHOT) {
        raft_configuration_close(&update->snapshot.metadata.configuration);
        group->raft_snapshot_index = update->snapshot.metadata.index;
    }
    if (update->flags & RAFT_UPDATE_ENTRIES) {
        /* Where we gave none, it is the barrier of a new leader. */
        struct entry barrier = {.term = group->term, .kind = ENTRY_BARRIER};
        const struct entry *first =
            input->entry_count > 0 ? input->entries + (update->entries.batch - given) : &barrier;
        take_entries(group, update->entries.index, first, update->entries.n);
        raft_free(update->entries.batch[0].batch);
    }

    if (raft_state(group->raft) != RAFT_FOLLOWER && raft_current_term(group->raft) == group->term)
        group->followed = (struct group_member){0};
    bool leads = raft_state(group->raft) == RAFT_LEADER;
    bool was_elected = leads && !group_is_leader(group), was_deposed = !leads && group_is_leader(group);
    if (was_elected)
        leader_begin(group);
    if (was_deposed)
        leader_end(group);
    if (vote_changed || was_deposed)
        election_note_change(group);

    for (unsigned i = 0; (update->flags & RAFT_UPDATE_MESSAGES) && i < update->messages.n; i++)
        guard_send(group, &update->messages.batch[i], input);
    if (vote_changed || (update->flags & (RAFT_UPDATE_STATE | RAFT_UPDATE_COMMIT_INDEX)))
        apply_schedule(group);
    if (was_elected)
        leader_open_term(group);
}

bool replica_step(struct raft_group *group, struct replica_input *input)
{
    struct raft_event *event = &input->event;
    event->time = io_now_ms(group->host->io) + (event->type == RAFT_START ? 0 : TIMER_AGE_MS);

    /* c-raft frees `batch` unless it takes the entries. A token stands in, so that payloads stay where they are. */
    struct raft_entry given[WIRE_ENTRIES_MAX];
    ASSERT(input->entry_count <= ARRAY_LEN(given));
    void *token = input->entry_count > 0 ? raft_malloc(1) : NULL;
    for (size_t i = 0; i < input->entry_count; i++) {
        given[i] = raft_entry_of(input->entries[i].term, input->entries[i].kind, input->entries[i].payload);
        given[i].batch = token;
    }
    if (event->type == RAFT_SUBMIT) {
        event->submit.entries = given;
        event->submit.n = (unsigned)input->entry_count;
    } else if (event->type == RAFT_RECEIVE && event->receive.message->type == RAFT_APPEND_ENTRIES) {
        event->receive.message->append_entries.entries = input->entry_count > 0 ? given : NULL;
        event->receive.message->append_entries.n_entries = (unsigned)input->entry_count;
    }

    struct raft_update update;
    int status = raft_step(group->raft, event, &update);
    free_payloads(given, input->entry_count);
    if (status == 0) {
        act_on_update(group, input, given, &update);
    } else if (event->type == RAFT_SUBMIT && (status == RAFT_NOTLEADER || status == RAFT_CANTCHANGE)) {
        raft_free(token);
    } else if (event->type != RAFT_TRANSFER || status == RAFT_NOMEM) {
        struct error reason;
        error_format(&reason, ERR_CORRUPT, "Raft group %" PRIu64 " cannot go on after event %d: %s", group->id,
                     event->type, raft_strerror(status));
        host_halt(group->host, &reason);
    }
    return status == 0;
}

bool replica_step_eagerly(struct raft_group *group, struct replica_input *input)
{
    if (guard_is_on(group, GUARD_PACE))
        raft_set_heartbeat_timeout(group->raft, 0);
    bool accepted = replica_step(group, input);
    raft_set_heartbeat_timeout(group->raft, (unsigned)group->host->heartbeat_ms);
    return accepted;
}

static struct raft_snapshot_metadata metadata_at(const struct raft_group *group, uint64_t index)
{
    return (struct raft_snapshot_metadata){
        .index = index,
        .term = entries_term(&group->log, index),
        .configuration = group_members_configuration(&group->applied.members),
        .configuration_index = group->applied.members_index,
    };
}

static struct raft *raft_new(const struct raft_group *group)
{
    struct raft_host *host = group->host;
    char name[NODE_NAME_BYTES];
    node_name_format(host->options.node_id, name);
    struct raft *raft = MEM_NEW(struct raft);
    int status = raft_init(raft, NULL, NULL, group->replica_id, name);
    ASSERT(status == 0);
    raft->tracer = NULL; /* the default one formats every message into static memory, even when it prints nothing */
    raft_seed(raft, (unsigned)io_random(host->io));
    raft_set_pre_vote(raft, true);
    /* Once the log is trimmed again, only this timeout makes c-raft ask anew for a snapshot that has failed. */
    raft_set_install_snapshot_timeout(raft, (unsigned)host->options.election_ms);
    raft_set_election_timeout(raft, (unsigned)host->options.election_ms);
    raft_set_heartbeat_timeout(raft, (unsigned)host->heartbeat_ms);
    raft_set_max_inflight_entries(raft, WIRE_ENTRIES_MAX);
    return raft;
}

void replica_start(struct raft_group *group)
{
    struct entries *log = &group->log;
    if (group_is_leader(group))
        leader_end(group);
    replica_close(group);
    group->raft = raft_new(group);
    group->durable_index = entries_last(log);
    group->raft_snapshot_index = group->applied.index;
    group->members_index = replica_members_at(group, entries_last(log), &group->members);
    sleep_wake(group);

    /* SOLO. c-raft makes a sole voter leader of whatever term it is in. */
    if (replica_is_sole_voter(group) && guard_is_on(group, GUARD_SOLO))
        replica_save_vote(group, group->term + 1, group->replica_id);

    struct raft_entry *entries = MEM_ARRAY(struct raft_entry, log->len + 1);
    for (size_t i = 0; i < log->len; i++) {
        const struct entry_slot *slot = entries_at(log, log->base_index + 1 + i);
        entries[i] = raft_entry_of(slot->term, slot->kind, slice_of(slot->copy, slot->span.len));
    }
    struct raft_snapshot_metadata metadata;
    struct replica_input input = {
        .event = {.type = RAFT_START,
                  .start = {group->term, group->vote, NULL, log->base_index + 1, entries, (unsigned)log->len}},
    };
    if (group->applied.index != 0) {
        metadata = metadata_at(group, group->applied.index);
        input.event.start.metadata = &metadata;
    }
    replica_step(group, &input);
    free_payloads(entries, input.event.start.n_entries);
    free(entries);
    apply_schedule(group);
}

void replica_close(struct raft_group *group)
{
    if (group->raft != NULL)
        raft_close(group->raft, NULL);
    free(group->raft);
    group->raft = NULL;
}

void replica_commit_members(struct raft_group *group, uint64_t index, const struct group_members *members)
{
    struct replica_input input = {
        .event = {.type = RAFT_CONFIGURATION, .configuration = {index, group_members_configuration(members)}},
    };
    replica_step(group, &input);
}

void replica_compact(struct raft_group *group, uint64_t index)
{
    ASSERT(index <= group->applied.index && index <= group->durable_index);
    uint64_t snapshot_index = MAX(index, group->raft_snapshot_index);
    struct replica_input input = {
        .event = {.type = RAFT_SNAPSHOT,
                  .snapshot = {metadata_at(group, snapshot_index), (unsigned)(snapshot_index - index)}},
    };
    replica_step(group, &input);
    group->raft_snapshot_index = snapshot_index;
    entries_compact(&group->log, index);
}

void replica_finish_install(struct raft_group *group)
{
    struct replica_input input = {
        .event = {.type = RAFT_PERSISTED_SNAPSHOT,
                  .persisted_snapshot = {metadata_at(group, group->applied.index), .last = true}},
    };
    replica_step(group, &input);
}

static void note_synced(struct raft_group *group)
{
    const struct wal *wal = group->host->wal;
    transport_release(group);

    uint64_t durable = group->durable_index, last = entries_last(&group->log);
    while (durable < last && wal_is_synced(wal, entries_at(&group->log, durable + 1)->span.frame))
        durable++;
    if (durable >= last && !transport_is_holding(group))
        list_remove(&group->syncing_link);
    if (durable > group->durable_index) {
        group->durable_index = durable;
        struct replica_input input = {.event = {.type = RAFT_PERSISTED_ENTRIES, .persisted_entries.index = durable}};
        replica_step(group, &input);
    }
}

void replica_on_synced(void *owner)
{
    struct raft_host *host = owner;
    LIST_FOR_EACH (group, &host->syncing, struct raft_group, syncing_link)
        note_synced(group);
    fiber_cond_broadcast(&host->checkpoint_moved);
    host->log_moved_ms = io_now_ms(host->io);
    trim_note_sync(host);
}
