/* One host for all of a node's Raft groups. pd runs one group on it, and a kvnode one for each region.
 *
 * A group replicates some ranges of the node's store. The host owns all that this takes: the shared log, the
 * connections, leases, writing to the store, checkpoints, replay, and snapshots. Its owner says what an entry means,
 * by turning it into puts and deletes, and keeps one small byte string per group, the descriptor, which the host
 * stores with the applied index and carries in snapshots.
 *
 * Store keys that begin with a zero byte are the host's own. */
#pragma once

#include "common/io/store.h"
#include "common/rpc/rpc.h"

#define GROUP_MEMBERS_MAX 9
#define GROUP_RANGES_MAX 8
#define GROUP_ENTRY_BYTES_MAX (24 * MIB)
/* Of the first election in a group that was founded or split off. Whoever serves in it has had no predecessor. */
#define GROUP_FIRST_LEADER_TERM 6

struct raft_host;
struct raft_group;

struct group_member {
    uint64_t replica_id; /* within a group, a later replica on a node has a higher id */
    uint64_t node_id;
    bool is_voter;
};

struct group_members {
    struct group_member items[GROUP_MEMBERS_MAX];
    size_t len;
    uint64_t version; /* rises with each change */
};

/* None of these yields. `owner` is the host's; `user` is what `opened` returned for the group. */
struct raft_host_handlers {
    /* The group has its data in the store: it was founded, found at start, or installed from a snapshot. */
    void *(*opened)(void *owner, struct raft_group *group, struct slice descriptor);
    /* The group is about to be replaced by a snapshot or removed, or the host is being freed. Proposals have ended. */
    void (*closed)(void *user);

    /* A committed entry, in order, on every replica. Appends its effect to `batch` (see store.h).
     * After a crash, entries since the last checkpoint are applied again from the descriptor of that time, onto a
     * store that may hold their effects and later ones. So the effect may depend on the entry and the descriptor
     * alone, never on the store. Returns 0, or -1 to reject the entry, which then must have no effect. */
    int (*apply)(void *user, uint64_t index, struct slice entry, struct buf *batch, struct error *err);
    /* Optional: reads of the store now see every entry up to `index`. */
    void (*written)(void *user, uint64_t index);
    /* The leader, the members, or raft_group_is_serving() changed. */
    void (*changed)(void *user);

    /* The store ranges that hold the data of a group with this descriptor. Returns their number. */
    size_t (*ranges)(void *owner, struct slice descriptor, struct arena *arena,
                     struct key_range ranges[GROUP_RANGES_MAX]);
    /* NULL while unknown. */
    const char *(*address_of)(void *owner, uint64_t node_id);

    /* These two are for an owner whose groups merge. The group that may absorb one with this descriptor, or 0: */
    uint64_t (*heir_of)(void *owner, struct slice descriptor);
    /* Whether that heir, by its descriptor in a snapshot, has done so and has some of the keys. */
    bool (*has_absorbed)(void *owner, struct slice heir_descriptor, struct slice descriptor);
};

struct raft_host_options {
    const char *folder; /* for the log and staged snapshots */
    uint64_t node_id;
    uint64_t election_ms; /* the same on all nodes; 0 for the default, 1000 */
    size_t log_bytes_max; /* the log is trimmed to about this; 0 for the default */
    bool must_exist;      /* refuses to start a new log */
    const struct raft_host_handlers *handlers;
    void *owner;
};

/* Sets `*host`, recovers, and before it returns calls `opened` for each stored group and `apply` for the entries that
 * it replays. Serves its methods on `rpc`. After a failure, each group that was opened has been closed. */
MUST_CHECK int raft_host_open(struct io *io, struct rpc *rpc, struct store *store,
                              const struct raft_host_options *options, struct raft_host **host, struct error *err);
/* Stops timers and new work, and ends all proposals and waits. Follow with io_drain(), then raft_host_free(). */
void raft_host_stop(struct raft_host *host);
void raft_host_free(struct raft_host *host);

/* Starts a group that has no data yet. Every founder passes the same arguments. Does nothing if this node has or
 * had the group. `opened` follows. The first member campaigns at once. */
void raft_host_found(struct raft_host *host, uint64_t group_id, const struct group_members *members,
                     struct slice descriptor);

/* ---- Inside `apply` only ---- */

void raft_group_set_descriptor(struct raft_group *group, struct slice descriptor);
/* Gives part of the group's data to a new group with the same members, and calls `opened` for it unless this node
 * already got it by snapshot. The leader of `parent` campaigns there at once. */
void raft_group_split(struct raft_group *parent, uint64_t child_id, struct slice child_descriptor);
/* Runs the task when the store has this entry, and no later one. Once for an entry at most.
 * Returns false, and does nothing, during recovery. */
MUST_CHECK bool raft_group_follow_entry(struct raft_group *group, struct io_task *task);
/* Ends `source` for good and leaves its data in the store, to `heir`. `closed` runs for it. Every replica that can
 * apply this entry must have applied the source's last change durably: see raft_group_log_applied(). */
void raft_group_absorb(struct raft_group *heir, struct raft_group *source);

/* ---- Making the applied state durable ---- */

/* Once the log is synced to the position that this returns, a restart applies at least what the group has now. */
uint64_t raft_group_log_applied(struct raft_group *group);
/* Yields until then. Fails only if the host stops. */
MUST_CHECK int raft_host_await_log(struct raft_host *host, uint64_t position, struct error *err);

/* ---- Leading ---- */

/* Leader, with every entry of earlier terms applied and written. Stays true for one term at most. */
bool raft_group_is_serving(const struct raft_group *group);
/* Serving, and no other node can have been elected as of this call. */
bool raft_group_has_lease(struct raft_group *group);
/* Yields until raft_group_has_lease(). Fails with ERR_NOT_LEADER if another leads, or at the deadline.
 * After a failure the group may be gone. */
MUST_CHECK int raft_group_await_lease(struct raft_group *group, uint64_t deadline_ms, struct error *err);

struct raft_proposal {
    /* Runs once. With a NULL `err`, right after `apply` succeeded: a majority has synced the entry, and the
     * store shows it. ERR_OUTCOME_UNKNOWN means that it may still commit; any other error, that it never
     * takes effect. */
    void (*done)(struct raft_proposal *proposal, const struct error *err);
    uint64_t index; /* set by raft_group_propose() */
    struct list_link link;
};

/* Copies `entry`. Call it once a turn for each group, in IO_PHASE_BATCH. Fails with ERR_NOT_LEADER, also during a
 * transfer, with ERR_STORE_BUSY while too much is uncommitted or unwritten, or with ERR_ENTRY_TOO_LARGE; `done` does
 * not run then. */
MUST_CHECK int raft_group_propose(struct raft_group *group, struct slice entry, struct raft_proposal *proposal,
                                  struct error *err);

/* Each starts a change that may fail quietly; `changed` tells of success. */
MUST_CHECK int raft_group_transfer(struct raft_group *group, uint64_t node_id, struct error *err);
/* One step: add a standby, promote one that has caught up, or remove a member other than the leader.
 * The host sets the new `version`. */
MUST_CHECK int raft_group_change_members(struct raft_group *group, const struct group_members *members,
                                         struct error *err);
/* Deletes a replica that its group has dropped, data and all, and leaves a tombstone. `closed` follows. */
void raft_host_remove(struct raft_host *host, uint64_t group_id, uint64_t replica_id);

/* ---- Looking ---- */

uint64_t raft_group_id(const struct raft_group *group);
uint64_t raft_group_replica_id(const struct raft_group *group);
uint64_t raft_group_term(const struct raft_group *group);
/* The leader's node id, or 0 if none is known. */
uint64_t raft_group_leader(const struct raft_group *group);
/* As applied. */
const struct group_members *raft_group_members(const struct raft_group *group);
/* Whether the log has a later membership than that. */
bool raft_group_is_changing_members(const struct raft_group *group);
/* On the leader: whether that node answers and has nearly all of the log. */
bool raft_group_is_caught_up(const struct raft_group *group, uint64_t node_id);
/* On the leader: another voter that is caught up, or 0. Successive `turn`s give each such voter in turn. */
uint64_t raft_group_successor(const struct raft_group *group, size_t turn);
/* Whether the log or the store has made no progress for two election timeouts. */
bool raft_host_is_disk_stalled(const struct raft_host *host);
