/* The state that the host's modules share, and what each offers the others. Private to common/raft and its tests.
 * docs/internals/raft.md is the map.
 *
 * H1. The owner's handlers run only from apply.c's task, from a job's completion, from a fiber of the host, or inside
 *     the owner's own call to found a group or to open or stop the host: never in the middle of a c-raft step.
 * H2. A group is freed only by apply.c's task, by recovery, by its heir's snapshot, or with the host, and never
 *     while it is restoring.
 *     Whatever outlives a turn holds the group's id, not its address. */
#pragma once

#include "common/base/hashmap.h"
#include "common/io/fiber.h"
#include "common/raft/applied.h"
#include "common/raft/members.h"
#include "common/raft/wire.h"

/* The rules that make c-raft safe and live. Each is described where it is enforced. */
enum guard {
    GUARD_HOLD,
    GUARD_VERS,
    GUARD_PERS,
    GUARD_STALE,
    GUARD_SOLO,
    GUARD_CSPLIT,
    GUARD_CPREV,
    GUARD_GATE,
    GUARD_FLOOR,
    GUARD_DISR,
    GUARD_VRES,
    GUARD_BUSY,
    GUARD_STICKY,
    GUARD_NONV,
    GUARD_PREV,
    GUARD_LEARN,
    GUARD_REJ,
    GUARD_PACE,
    GUARD_XFER,
    GUARD_HINT,
    GUARD_HEIR,
    GUARD_SOURCE,
    GUARD_COUNT,
};

/* Another node. It lives as long as the host. */
struct raft_peer {
    uint64_t node_id;
    char name[NODE_NAME_BYTES];
    struct rpc_peer *link; /* NULL while its address is unknown */
    struct buf outbox;
    bool has_mail;
    uint64_t boot_id;
    uint64_t heard_ms;
    uint64_t pinged_ms;
    bool is_silent;
    struct list_link peers_link;
};

/* What a leader knows of another replica, beyond c-raft's match index. */
struct follower {
    struct group_member member;
    struct raft_peer *peer;
    uint64_t sent_index;
    uint64_t wanted_index; /* c-raft has asked for the entries through this one to be sent */
    uint64_t rewound_index;
    bool has_rejected; /* since the last rewind */
    bool is_owed_heartbeat;
    bool is_asleep;
    bool is_getting_snapshot;
    uint64_t snapshot_retry_ms;
    uint64_t heard_ms;
    uint64_t echo_ms;
    uint64_t matched_ms;   /* when its match index last rose */
    uint64_t pinned_index; /* of its snapshot: later entries are kept for it */
    uint64_t pinned_until_ms;
};

enum transfer_state { TRANSFER_NONE, TRANSFER_CATCHING_UP, TRANSFER_HANDED_OVER };

/* One term as leader. All zero on other replicas. */
struct leadership {
    uint64_t term;
    uint64_t term_start; /* the index of its first entry */
    struct follower followers[GROUP_MEMBERS_MAX];
    size_t follower_count;
    uint64_t used_ms; /* of the last proposal or read */
    bool offers_sleep;
    enum transfer_state transfer;
    uint64_t transfer_replica;
    uint64_t transfer_deadline_ms;
};

enum group_state {
    GROUP_EMPTY,     /* known from messages alone; it votes, and waits for a snapshot or for its parent to split */
    GROUP_RESTORING, /* a snapshot is replacing its data */
    GROUP_OPEN,
};

struct raft_group {
    struct raft_host *host;
    uint64_t id;
    uint64_t replica_id;
    enum group_state state;
    bool is_dropped; /* it is to be removed */
    void *user;

    struct raft *raft; /* NULL during recovery */
    uint64_t term;
    uint64_t vote;
    uint64_t vote_frame; /* holds the record of those two */
    struct buf held;     /* messages that wait for that frame */
    struct entries log;
    uint64_t durable_index;
    uint64_t raft_snapshot_index; /* as c-raft has it */
    struct group_members members; /* the newest in the log, which is the one in force */
    uint64_t members_index;

    struct applied_state applied; /* owns its descriptor */
    uint64_t written_index;
    struct list proposals;
    uint64_t proposals_term;
    struct fiber_cond lease_waiters;
    struct {
        uint64_t leader_node;
        uint64_t members_index;
        uint64_t serving_term;
    } told; /* to the owner */

    struct leadership lead;
    struct group_member followed; /* this term's leader, or zero; c-raft remembers one from an earlier term */
    uint64_t votes_from_ms;       /* no vote is given before this, not even to itself */
    uint64_t campaign_ms;
    unsigned campaigns; /* since it last knew a leader */
    uint64_t disrupt_term;
    uint64_t echo_ms;

    struct list_link groups_link;
    struct list_link awake_link;
    struct list_link syncing_link;
    struct list_link sending_link;
    struct list_link ready_link;
    struct list_link starved_link;
};

struct tombstone {
    uint64_t group_id;
    uint64_t replica_id; /* this one and all lower are gone from the node */
};

/* Store ranges that are to be emptied, and perhaps filled from a staged snapshot. See replace.c. */
struct replacement {
    struct raft_host *host;
    uint64_t group_id;
    struct slice old_descriptor; /* each is owned, or absent */
    struct slice new_descriptor;
    uint64_t file_id; /* 0 for none */
    bool was_redone;
    struct list_link link;
};

struct store_flusher {
    struct io_job job;
    bool is_running;
    bool is_overfull; /* only while it runs */
    bool was_needed;  /* a checkpoint ahead of it in the lane may have emptied the buffer */
    int result;
    struct error error;
};

struct raft_host {
    struct io *io;
    struct rpc *rpc;
    struct store *store;
    struct raft_host_options options; /* with the defaults filled in; owns `folder` */
    uint64_t heartbeat_ms;
    uint64_t tick_ms;
    uint64_t boot_id;
    uint64_t salt;
    bool is_recovering;
    bool is_stopped;
    unsigned guards_off; /* set by tests alone, to show what each guard prevents */

    struct wal *wal;
    struct hashmap groups_by_id;
    struct hashmap tombstones;
    struct list groups;
    struct list awake;
    struct list syncing; /* groups that wait for the shared log */
    struct list sending; /* leaders with something for their followers */
    struct list ready;   /* groups with something for the owner */
    struct list starved; /* groups that wait for the log cache or the store */

    struct hashmap peers_by_id;
    struct list peers;
    struct io_task send_task;

    struct io_task apply_task;
    struct buf changes; /* these two: of the entry that is being applied */
    struct io_task *entry_task;
    struct store_flusher flusher;

    struct io_timer tick;
    uint64_t next_tick_ms;
    uint64_t next_heartbeat_ms;
    uint64_t calm_until_ms;
    uint64_t log_moved_ms; /* when each last finished a write, or had none to do */
    uint64_t store_moved_ms;
    bool is_disk_stalled;

    uint64_t checkpoints_begun;
    uint64_t checkpoints_done;
    uint64_t checkpoints_wanted;
    bool is_checkpointing;
    uint64_t trim_checked_segment;
    struct fiber_cond checkpoint_moved; /* also told of each sync */

    struct list replacements;
    struct list arrivals;   /* snapshots being received */
    struct list departures; /* snapshots that wait for their turn to be sent */
    size_t snapshot_senders;
};

static inline bool guard_is_on(const struct raft_group *group, enum guard guard)
{
    return (group->host->guards_off & BIT(guard)) == 0;
}

static inline bool group_is_leader(const struct raft_group *group)
{
    return group->lead.term != 0;
}

static inline bool group_is_asleep(const struct raft_group *group)
{
    return group->awake_link.list == NULL;
}

static inline void list_append_once(struct list *list, struct list_link *link)
{
    if (link->list == NULL)
        list_append(list, link);
}

#define FOR_EACH_FOLLOWER(item, group) \
    for (struct follower *item = (struct follower *)(group)->lead.followers; \
         item < (group)->lead.followers + (group)->lead.follower_count; item++)

/* ---- host.c ---- */

/* Halts the node. In the simulator it returns, with the host quiet. */
void host_halt(struct raft_host *host, const struct error *reason);
/* So much waits for the disk that no more entries are taken. */
bool host_is_congested(const struct raft_host *host);

/* ---- group.c: the life of a replica ---- */

struct raft_group *group_find(const struct raft_host *host, uint64_t id);
/* Empty. Outside recovery, follow with replica_start(). */
struct raft_group *group_new(struct raft_host *host, uint64_t id, uint64_t replica_id);
void group_free(struct raft_group *group);
/* The replica that a leader or candidate of `term` addresses, made now if it is new. NULL if it cannot be had. */
struct raft_group *group_for_message(struct raft_host *host, uint64_t id, uint64_t replica_id, uint64_t leader_term);
/* Does nothing if that replica has had data, or is gone. */
void group_found(struct raft_host *host, uint64_t id, uint64_t replica_id, struct applied_state *founding,
                 bool campaigns);
/* Makes `applied` its state, with an empty log after it. */
void group_rebase(struct raft_group *group, const struct applied_state *applied);
void group_move(struct raft_group *group, enum group_state state);
/* Each tells the owner. */
void group_open(struct raft_group *group);
void group_close(struct raft_group *group);
/* Removes it now, data and all. */
void group_remove(struct raft_group *group);
void tombstone_set(struct raft_host *host, uint64_t group_id, uint64_t replica_id);

/* ---- absorb.c ---- */

/* Each returns NULL if there is none on this node. */
struct raft_group *absorb_find_heir(const struct raft_group *source);
struct raft_group *absorb_find_source(struct raft_host *host, uint64_t heir_id, struct slice heir_descriptor);
bool absorb_is_shown_by(const struct raft_group *source, uint64_t heir_id, struct slice heir_descriptor);
bool absorb_holds_up(const struct raft_group *heir);
void absorb_end_source(struct raft_group *source);

/* ---- replica.c: driving c-raft ---- */

/* An event, and what acting on its update must know. */
struct replica_input {
    struct raft_event event;
    const struct entry *entries; /* those of a SUBMIT or an AppendEntries; c-raft's form of them is made here */
    size_t entry_count;
    bool is_from_old_leader;
    bool must_grant_vote;
};

/* Starts c-raft, or starts it afresh as a follower. The log must be durable. */
void replica_start(struct raft_group *group);
void replica_close(struct raft_group *group);
/* False if c-raft refused a SUBMIT or a TRANSFER, which changes nothing. */
bool replica_step(struct raft_group *group, struct replica_input *input);
/* The same on a leader, where it also reaches followers that c-raft is only probing. */
bool replica_step_eagerly(struct raft_group *group, struct replica_input *input);
void replica_commit_members(struct raft_group *group, uint64_t index, const struct group_members *members);
/* Forgets the entries through `index`, which are applied and durable. */
void replica_compact(struct raft_group *group, uint64_t index);
void replica_finish_install(struct raft_group *group);
void replica_save_vote(struct raft_group *group, uint64_t term, uint64_t vote);
void replica_on_synced(void *owner);
/* The newest membership at or before `index`. Returns its own index. */
uint64_t replica_members_at(const struct raft_group *group, uint64_t index, struct group_members *members);
bool replica_is_sole_voter(const struct raft_group *group);

/* ---- guards.c: between c-raft and its peers ---- */

/* `sent_ms` is on the sender's clock, and `received_ms` on ours, read after the message arrived. */
void guard_receive(struct raft_group *group, struct raft_peer *from, struct wire_message *message, uint64_t sent_ms,
                   uint64_t received_ms);
/* Whether c-raft has begun to install it. */
bool guard_receive_snapshot(struct raft_group *group, struct raft_peer *from, uint64_t from_replica,
                            uint64_t leader_term, const struct applied_state *applied);
void guard_send(struct raft_group *group, const struct raft_message *message, const struct replica_input *cause);

/* ---- replication.c: a leader's followers ---- */

struct follower *follower_find(struct raft_group *group, uint64_t replica_id);
uint64_t follower_match(const struct raft_group *group, const struct follower *follower);
void replication_track_members(struct raft_group *group);
void replication_want(struct raft_group *group, struct follower *follower, const struct raft_append_entries *request);
/* Every follower gets an AppendEntries in this turn. */
void replication_reach_all(struct raft_group *group);
void replication_schedule(struct raft_group *group);
void replication_send(struct raft_group *group);

/* ---- leader.c, lease.c ---- */

void leader_begin(struct raft_group *group);
/* After the step that made it leader. */
void leader_open_term(struct raft_group *group);
void leader_end(struct raft_group *group);
bool leader_may_feed(const struct raft_group *group, const struct follower *follower);
void leader_heartbeat(struct raft_group *group);
void leader_drive_transfer(struct raft_group *group);
/* Has the leader stand again in a new term, which forgets what its followers had acknowledged. */
void leader_start_over(struct raft_group *group);
void leader_end_proposals(struct raft_group *group);
MUST_CHECK int leader_refuse(const struct raft_group *group, struct error *err);

/* ---- election.c, sleep.c, timers.c ---- */

/* A leader was alive at `contact_ms`, or may have been. */
void election_note_contact(struct raft_group *group, uint64_t contact_ms);
/* Gives another replica time to win. */
void election_postpone(struct raft_group *group, uint64_t wait_ms);
/* After a change of term or vote, or a step down. */
void election_note_change(struct raft_group *group);
void election_campaign(struct raft_group *group);

void sleep_enter(struct raft_group *group);
void sleep_wake(struct raft_group *group);
/* Notes that a leader is in use. */
void sleep_postpone(struct raft_group *group);
/* In place of a heartbeat, if it returns true. */
bool sleep_leader(struct raft_group *group);
/* It fell silent, came back, or restarted. */
void sleep_note_peer(struct raft_host *host, const struct raft_peer *peer);

void timers_start(struct raft_host *host);

/* ---- transport.c ---- */

void transport_init(struct raft_host *host);
void transport_start(struct raft_host *host);
void transport_fini(struct raft_host *host);
struct raft_peer *transport_peer(struct raft_host *host, uint64_t node_id);
/* NULL while its address is unknown. */
struct rpc_peer *transport_link(struct raft_host *host, struct raft_peer *peer);
void transport_send(struct raft_group *group, struct raft_peer *to, uint64_t to_replica, struct wire_message *message);
/* Whether the group's messages wait for its term and vote to be synced. */
bool transport_is_holding(const struct raft_group *group);
void transport_release(struct raft_group *group);
bool transport_has_room(const struct raft_peer *peer);
void transport_schedule(struct raft_host *host);
void transport_ping(struct raft_host *host);
void transport_watch_peers(struct raft_host *host);

/* ---- apply.c ---- */

void apply_init(struct raft_host *host);
void apply_fini(struct raft_host *host);
void apply_schedule(struct raft_group *group);
/* For recovery: applies the next entry, whose payload is given. */
MUST_CHECK int apply_replay(struct raft_group *group, struct slice payload, struct error *err);
void apply_wake_starved(void *owner);
bool apply_is_backed_up(const struct raft_host *host);

/* ---- checkpoint.c, trim.c, recovery.c ---- */

/* Yields until a checkpoint that began after this call is durable. Fails only if the host stops. */
MUST_CHECK int checkpoint_await(struct raft_host *host);
void checkpoint_request(struct raft_host *host);

void trim_check(struct raft_host *host);
void trim_note_sync(struct raft_host *host);
/* Compacts what the budget calls for. Returns the first segment that is still needed. */
uint64_t trim_compact(struct raft_host *host);
/* Past this the log is trimmed even of what a follower is waiting for. */
uint64_t trim_hard_limit(const struct raft_host *host);

MUST_CHECK int recovery_run(struct raft_host *host, struct error *err);

/* ---- replace.c, snapshot_send.c, snapshot_receive.c ---- */

struct group_ranges {
    struct key_range items[GROUP_RANGES_MAX];
    size_t len;
};

/* None for an absent descriptor. */
struct group_ranges ranges_of_descriptor(struct raft_host *host, struct slice descriptor, struct arena *arena);
/* Copies the descriptors. Follow with replacement_start() or replacement_redo(). */
struct replacement *replacement_new(struct raft_host *host, uint64_t group_id, struct slice old_descriptor,
                                    struct slice new_descriptor, uint64_t file_id);
void replacement_free(struct replacement *replacement);
void replacement_start(struct replacement *replacement);
/* For recovery: blocks. */
MUST_CHECK int replacement_redo(struct replacement *replacement, struct error *err);
/* Starts those that recovery left. */
void replacements_resume(struct raft_host *host);
/* Whether another group, or a replacement, has any of the ranges of this descriptor. One group that it has absorbed
 * does not count. */
bool ranges_are_taken(struct raft_host *host, uint64_t group_id, struct slice descriptor);

void snapshot_send(struct raft_group *group, struct follower *follower);
void snapshot_serve(struct raft_host *host);
void snapshot_fini(struct raft_host *host);
/* Gives up on the senders that have been quiet since before `quiet_ms`. */
void snapshot_expire_arrivals(struct raft_host *host, uint64_t quiet_ms);
