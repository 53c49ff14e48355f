/* When a replica campaigns. c-raft's own timer waits between one and two election timeouts, at random. Here the voters
 * take turns instead: the first in line campaigns as soon as the old lease is over, and the others only if it fails.
 * The line starts at a different voter for each group, which spreads a dead node's groups over the survivors. */
#include "common/base/rng.h"
#include "common/raft/state.h"

/* A pre-vote disturbs nobody, so it is repeated on every tick at first: the others may be a moment behind us. */
#define QUICK_PRE_VOTES 40
#define BACKOFF_DOUBLINGS_MAX 3

static uint64_t about(struct raft_group *group, uint64_t duration_ms)
{
    return duration_ms + io_random(group->host->io) % (duration_ms + 1);
}

static size_t place_in_line(const struct raft_group *group)
{
    uint64_t leader = raft_group_leader(group);
    size_t line = 0, ahead = 0;
    for (size_t i = 0; i < group->members.len; i++) {
        const struct group_member *member = &group->members.items[i];
        if (member->is_voter && member->node_id != leader) {
            line++;
            ahead += member->replica_id < group->replica_id;
        }
    }
    /* Ids come in steps that could share a factor with the line's length. */
    struct rng mixer = {group->id};
    return line == 0 ? 0 : (ahead + rng_below(&mixer, line)) % line;
}

void election_note_contact(struct raft_group *group, uint64_t contact_ms)
{
    const struct raft_host *host = group->host;
    group->votes_from_ms = MAX(group->votes_from_ms, contact_ms + host->options.election_ms);
    group->campaign_ms = group->votes_from_ms + place_in_line(group) * (host->heartbeat_ms + host->heartbeat_ms / 2);
}

void election_postpone(struct raft_group *group, uint64_t wait_ms)
{
    group->campaign_ms = MAX(group->campaign_ms, io_now_ms(group->host->io) + wait_ms);
}

void election_note_change(struct raft_group *group)
{
    uint64_t election_ms = group->host->options.election_ms;
    if (raft_state(group->raft) != RAFT_CANDIDATE) {
        election_postpone(group, about(group, election_ms / 2));
        return;
    }
    /* A real election needs a sync on each side. The wait grows, in case the disks are slow. */
    uint64_t failures = group->term - MAX(entries_term(&group->log, entries_last(&group->log)), 1) - 1;
    group->campaign_ms = 0;
    election_postpone(group, about(group, (election_ms / 4) << MIN(failures, BACKOFF_DOUBLINGS_MAX)));
}

void election_campaign(struct raft_group *group)
{
    struct raft_host *host = group->host;
    uint64_t now_ms = io_now_ms(host->io);
    /* Its vote for itself is bound by G1 like any other. */
    if (now_ms < group->votes_from_ms || host->is_disk_stalled || group->state != GROUP_OPEN ||
        group_is_leader(group) || group->durable_index < entries_last(&group->log) ||
        !group_members_has_voter(&group->members, group->replica_id))
        return;
    if (replica_is_sole_voter(group)) {
        replica_start(group); /* SOLO: a timeout would make it leader without a new term */
        return;
    }

    bool is_quick = group->campaigns++ < QUICK_PRE_VOTES;
    group->campaign_ms = now_ms + (is_quick ? host->tick_ms : about(group, host->options.election_ms / 3));
    raft_set_election_timeout(group->raft, 1);
    replica_step(group, &(struct replica_input){.event.type = RAFT_TIMEOUT});
    raft_set_election_timeout(group->raft, (unsigned)host->options.election_ms);
}
