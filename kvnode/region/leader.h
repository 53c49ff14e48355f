/* A region's leader, for one term: it turns each turn's steps into one Raft entry, and tells who waits when that
 * entry has committed. All of its state dies with the term.
 *
 * R1. A step runs only under a lease, so the table and the store together are the newest state of the region.
 * R2. From the moment a split or merge enters a batch until it is applied, no step runs. So no entry is evaluated under
 *     an epoch that it will not meet, and nothing is read here that a child's leader may already have overwritten.
 * R3. Batches commit in order, or the leader ends: each was evaluated on top of those before it.
 * R4. While locks are being handed over no step runs either, so the next leader gets all of them. */
#pragma once

#include "kvnode/mvcc/mvcc.h"
#include "kvnode/region/halving.h"
#include "kvnode/region/region.h"

enum leader_state {
    LEADER_SERVING,
    LEADER_RESHAPING,
    LEADER_FROZEN,
    LEADER_HANDING_OVER,
    LEADER_TRANSFERRING,
    LEADER_STATE_COUNT
};

struct traffic {
    uint64_t written_bytes;
    uint64_t written_keys;
    uint64_t read_bytes;
    uint64_t read_keys;
    uint64_t requests;
};

/* What heartbeat.c keeps for each leader. */
struct report_state {
    bool is_due;
    struct range_size size;
    unsigned lagging_members; /* a bit each */
    struct traffic per_second;
    uint64_t sampled_ms;
};

struct leader {
    struct region *region;
    struct mvcc mvcc;
    struct traffic traffic; /* since `report.sampled_ms`; whoever runs a step adds to it */
    struct report_state report;
    struct halving *halving; /* NULL unless pd has asked for a split by load */
    uint64_t halving_id;     /* of the last such order */

    struct list_link unmarked_link;
    struct list_link unmeasured_link;
    bool is_size_guess;
    uint64_t measure_at_bytes;
    struct range_size written_size; /* as of the last batch that the store has */

    /* The rest is private. */
    enum leader_state state;
    struct batch *open;  /* NULL until something goes into it */
    struct list batches; /* proposed and not yet written */
    uint64_t committed_batch;
    struct io_task propose_task;
    struct io_timer propose_timer;
    struct io_timer tidy_timer;
    bool is_tidying;
    bool is_awaiting_lease;
    uint64_t absorbed_index; /* of an entry that has widened the range; 0 if none */
    uint64_t successor;
    uint64_t next_transfer_ms;
    struct io_timer transfer_timer;
};

/* For region.c and apply.c. */
void leader_take_office(struct region *region);
void leader_leave_office(struct region *region); /* harmless if it has no leader */
void leader_written(struct leader *leader, uint64_t index);
void leader_split_applied(struct leader *leader);
void leader_merge_applied(struct leader *leader, Region__Merge__Step step, uint64_t index);
void leader_note_news(struct leader *leader);

/* NULL unless this store leads the region, and its range is still that of `range_epoch`. */
struct leader *leader_find(const struct regions *regions, uint64_t region_id, uint64_t range_epoch);

/* Whether a step may run now. If not, region_await_change() tells when to ask again. */
bool leader_admits(struct leader *leader, bool may_write);
/* Has the open batch proposed in this turn, and returns its number. Call it after a step that has written. */
uint64_t leader_flush(struct leader *leader);
/* For writes that no client waits for: the batch lingers for a few milliseconds, to share a later write's Raft round.
 */
void leader_flush_soon(struct leader *leader);
/* Ends that lingering, if there is any. */
void leader_hurry(struct leader *leader);

static inline bool leader_has_committed(const struct leader *leader, uint64_t batch)
{
    return batch <= leader->committed_batch;
}

/* Waits for a batch that has not committed yet. The wait fails with ERR_OUTCOME_UNKNOWN if it still may. */
void leader_await_commit(struct leader *leader, uint64_t number, struct region_wait *wait);

/* These need leader_admits(). They copy their arguments into the open batch, and return its number. */
uint64_t leader_fence(struct leader *leader, struct key_range range, uint64_t min_schema_version);
uint64_t leader_note_sweep(struct leader *leader, const Region__Sweep *sweep);
uint64_t leader_start_checksum(struct leader *leader, uint64_t id);
uint64_t leader_split(struct leader *leader, const Region__Split *split);

/* Splits in two, if the key is inside the region. It needs leader_admits(). */
void leader_split_at(struct leader *leader, struct slice key, uint64_t child_id, bool is_even);
/* It needs leader_admits(), or for a thaw leader_is_frozen(). */
void leader_merge(struct leader *leader, const Region__Merge *merge);

static inline bool leader_is_frozen(const struct leader *leader)
{
    return leader->state == LEADER_FROZEN;
}

void leader_end_halving(struct leader *leader);

/* Hands the locks and then the leadership to that store, or quietly does not. */
void leader_transfer(struct leader *leader, uint64_t store_id);
/* Starts one step of raft_group_change_members(), or quietly does not. */
void leader_change_members(struct leader *leader, const struct group_members *members);
/* The size was `before` when the store held `measured`. */
void leader_correct_size(struct leader *leader, struct range_size before, struct range_size measured);
