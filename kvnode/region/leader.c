#include "kvnode/region/leader.h"

#include <inttypes.h>

#include "common/base/mem.h"

#define PROPOSE_RETRY_MS 2
#define LINGER_MS 5
#define LINGERING_BYTES_MAX (64 * KIB)
#define LEASE_WAIT_MS 1000
/* A transfer takes two round trips. After this long the leader goes on, without waiting for Raft to give it up. */
#define TRANSFER_PAUSE_MS 500
/* A transfer that has failed is not tried again at once, since each try holds up the requests. */
#define TRANSFER_RETRY_MS 1000
#define TIDY_PAUSE_MS 2
/* Tidying reads the whole region, so a larger one waits until it has more committed streams. */
#define REGION_BYTES_PER_STREAM (192 * KIB)
#define KEPT_ENCODED_BYTES_MAX (256 * KIB)

static const unsigned leader_moves[LEADER_STATE_COUNT] = {
    [LEADER_SERVING] = BIT(LEADER_RESHAPING) | BIT(LEADER_HANDING_OVER),
    [LEADER_RESHAPING] = BIT(LEADER_SERVING) | BIT(LEADER_FROZEN),
    [LEADER_FROZEN] = BIT(LEADER_RESHAPING),
    [LEADER_HANDING_OVER] = BIT(LEADER_TRANSFERRING) | BIT(LEADER_SERVING),
    [LEADER_TRANSFERRING] = BIT(LEADER_SERVING),
};

struct batch {
    struct leader *leader; /* NULL once it has ended; the proposal's end then frees the batch */
    uint64_t number;
    bool is_due; /* or else it lingers */
    struct range_size size;
    struct raft_proposal proposal;
    struct list waits;
    struct list_link link;

    struct arena arena;
    VEC(Region__Fence *) fences;
    VEC(Region__Sweep *) sweeps;
    uint64_t checksum_id;
    Region__Split *split;
    Region__Merge *merge;
    Region__HandOver *hand_over;
};

static struct io *io_of(const struct leader *leader)
{
    return leader->region->regions->io;
}

static void move_to(struct leader *leader, enum leader_state state)
{
    ASSERT(leader_moves[leader->state] & BIT(state));
    leader->state = state;
    if (state == LEADER_SERVING)
        region_announce_change(leader->region);
}

struct leader *leader_find(const struct regions *regions, uint64_t region_id, uint64_t range_epoch)
{
    const struct region *region = regions_find(regions, region_id);
    return region != NULL && region->descriptor->range_epoch == range_epoch ? region->leader : NULL;
}

void leader_note_news(struct leader *leader)
{
    leader->report.is_due = true;
    regions_tell_pd(leader->region->regions);
}

/* ---- Size ---- */

static void measure_if_due(struct leader *leader)
{
    struct regions *regions = leader->region->regions;
    bool is_due = leader->is_size_guess || leader->mvcc.size.bytes >= leader->measure_at_bytes;
    if (is_due && leader->unmeasured_link.list == NULL) {
        list_append(&regions->unmeasured, &leader->unmeasured_link);
        fiber_cond_signal(&regions->has_unmeasured);
    }
}

static void take_applied_size(struct leader *leader)
{
    const struct region *region = leader->region;
    leader->mvcc.size = leader->written_size = (struct range_size){region->size.bytes, region->size.keys};
    LIST_FOR_EACH (batch, &leader->batches, struct batch, link)
        batch->size = leader->mvcc.size;
    leader->is_size_guess = region->size.is_guess;
    leader->mvcc.safe_ts = region->descriptor->safe_ts;
    leader->mvcc.garbage_ts = region->descriptor->garbage_ts;
    leader->measure_at_bytes = region->regions->split_bytes;
}

static uint64_t corrected(uint64_t now, uint64_t before, uint64_t measured)
{
    return now + measured - MIN(before, now + measured);
}

static void correct(struct range_size *size, struct range_size before, struct range_size measured)
{
    size->bytes = corrected(size->bytes, before.bytes, measured.bytes);
    size->keys = corrected(size->keys, before.keys, measured.keys);
}

void leader_correct_size(struct leader *leader, struct range_size before, struct range_size measured)
{
    correct(&leader->mvcc.size, before, measured);
    correct(&leader->written_size, before, measured);
    LIST_FOR_EACH (batch, &leader->batches, struct batch, link)
        correct(&batch->size, before, measured);
    /* An entry saves the size, so that the next leader need not measure again. */
    if (leader->is_size_guess && leader->state == LEADER_SERVING)
        leader_flush(leader);
    leader->is_size_guess = false;
}

/* ---- Batches ---- */

static void batch_free(struct batch *batch)
{
    list_remove(&batch->link);
    arena_fini(&batch->arena);
    free(batch);
}

static void on_proposal_done(struct raft_proposal *proposal, const struct error *err)
{
    struct batch *batch = CONTAINER_OF(proposal, struct batch, proposal);
    struct leader *leader = batch->leader;
    if (leader != NULL && err != NULL)
        leader_leave_office(leader->region); /* R3 */
    region_waits_end(&batch->waits, err);
    if (batch->leader == NULL) {
        batch_free(batch);
        return;
    }
    leader->committed_batch = batch->number;
    if (batch->hand_over != NULL && leader->state == LEADER_HANDING_OVER)
        io_timer_start(io_of(leader), &leader->transfer_timer, io_now_ms(io_of(leader)));
}

static void begin_batch(struct leader *leader)
{
    leader->open = MEM_NEW(struct batch);
    leader->open->leader = leader;
    leader->open->number = leader->mvcc.batch;
    leader->open->proposal.done = on_proposal_done;
}

void leader_hurry(struct leader *leader)
{
    if (leader->open == NULL || leader->open->is_due)
        return;
    leader->open->is_due = true;
    io_timer_stop(io_of(leader), &leader->propose_timer);
    io_defer(io_of(leader), &leader->propose_task, IO_PHASE_BATCH);
}

static struct batch *open_batch(struct leader *leader)
{
    if (leader->open == NULL)
        begin_batch(leader);
    leader_hurry(leader);
    return leader->open;
}

uint64_t leader_flush(struct leader *leader)
{
    return open_batch(leader)->number;
}

void leader_flush_soon(struct leader *leader)
{
    if (leader->open == NULL) {
        begin_batch(leader);
        io_timer_start(io_of(leader), &leader->propose_timer, io_now_ms(io_of(leader)) + LINGER_MS);
    }
    if (leader->mvcc.writes.len > LINGERING_BYTES_MAX)
        leader_hurry(leader);
}

static void encode_entry(const struct leader *leader, const struct batch *batch, struct buf *out)
{
    Region__Size size = REGION__SIZE__INIT;
    size.bytes = leader->mvcc.size.bytes;
    size.keys = leader->mvcc.size.keys;
    size.is_guess = leader->is_size_guess;
    Region__Entry entry = REGION__ENTRY__INIT;
    entry.range_epoch = leader->region->descriptor->range_epoch;
    entry.writes = bytes_of(buf_slice(&leader->mvcc.writes));
    entry.size = &size;
    entry.safe_ts = leader->mvcc.safe_ts;
    entry.garbage_ts = leader->mvcc.garbage_ts;
    entry.checksum_id = batch->checksum_id;
    entry.sweeps = batch->sweeps.items;
    entry.n_sweeps = batch->sweeps.len;
    entry.fences = batch->fences.items;
    entry.n_fences = batch->fences.len;
    entry.split = batch->split;
    entry.merge = batch->merge;
    entry.hand_over = batch->hand_over;
    struct buf roster = {0};
    entry.changes_roster = leader->mvcc.is_roster_changed;
    if (entry.changes_roster)
        mvcc_export_roster(&leader->mvcc, &roster);
    entry.roster = bytes_of(buf_slice(&roster));
    out->len = 0;
    message_encode(&entry, out);
    buf_fini(&roster);
}

static size_t open_bytes(const struct leader *leader)
{
    return leader->mvcc.writes.len + (leader->open != NULL ? leader->open->arena.reserved_bytes : 0);
}

static bool is_congested(const struct leader *leader)
{
    return open_bytes(leader) >= MVCC_BATCH_BYTES;
}

static void propose(struct io_task *task)
{
    struct leader *leader = CONTAINER_OF(task, struct leader, propose_task);
    struct region *region = leader->region;
    struct buf *encoded = &region->regions->encoded;
    struct batch *batch = leader->open;
    struct error err;
    if (leader->state == LEADER_SERVING)
        mvcc_prune(&leader->mvcc);
    encode_entry(leader, batch, encoded);
    int result = raft_group_propose(region->group, buf_slice(encoded), &batch->proposal, &err);
    if (encoded->capacity > KEPT_ENCODED_BYTES_MAX)
        buf_fini(encoded);
    if (result < 0) {
        ASSERT(err.code != ERR_ENTRY_TOO_LARGE); /* requests are bounded, and a full batch admits none */
        /* The table already shows these writes, so they must go in, unless the term ends first. */
        io_timer_start(io_of(leader), &leader->propose_timer, io_now_ms(io_of(leader)) + PROPOSE_RETRY_MS);
        return;
    }
    if (is_congested(leader))
        region_announce_change(region);
    batch->size = leader->mvcc.size;
    list_append(&leader->batches, &batch->link);
    leader->open = NULL;
    mvcc_next_batch(&leader->mvcc);
}

static void propose_now(struct io_timer *timer)
{
    struct leader *leader = CONTAINER_OF(timer, struct leader, propose_timer);
    leader->open->is_due = true;
    io_defer(io_of(leader), &leader->propose_task, IO_PHASE_BATCH);
}

void leader_await_commit(struct leader *leader, uint64_t number, struct region_wait *wait)
{
    struct batch *batch = leader->open;
    for (struct list_link *link = leader->batches.last; batch == NULL || batch->number != number; link = link->prev) {
        ASSERT(link != NULL);
        batch = LIST_ITEM(link, struct batch, link);
    }
    list_append(&batch->waits, &wait->link);
}

static void tidy_if_due(struct leader *leader)
{
    if (leader->is_tidying || !mvcc_is_untidy(&leader->mvcc))
        return;
    leader->is_tidying = true;
    io_timer_start(io_of(leader), &leader->tidy_timer, io_now_ms(io_of(leader)) + TIDY_PAUSE_MS);
}

static void tidy(struct io_timer *timer)
{
    struct leader *leader = CONTAINER_OF(timer, struct leader, tidy_timer);
    struct arena arena = {0};
    struct step step = {&leader->mvcc, &arena, io_now_ms(io_of(leader))};
    struct error err;
    int result = leader_admits(leader, true) ? mvcc_tidy(&step, leader->region->range, &err) : 0;
    arena_fini(&arena);
    if (step.has_written)
        leader_flush(leader);
    if (result < 0) {
        io_halt(io_of(leader), &err);
        return;
    }
    leader->is_tidying = false;
    tidy_if_due(leader);
}

/* G3 of merge.h */
static void start_afresh(struct region *region)
{
    uint64_t now_ms = io_now_ms(region->regions->io);
    region_drop_bequest(region);
    region->bequest = (struct bequest){region->led_term, now_ms, .locks = region->merge_locks};
    region->merge_locks = (struct buf){0};
    mvcc_export_locks(&region->leader->mvcc, region->range, now_ms, &region->bequest.locks);
    leader_leave_office(region);
    leader_take_office(region);
    region_drop_bequest(region);
    if (region->leader != NULL)
        leader_note_news(region->leader);
}

void leader_written(struct leader *leader, uint64_t index)
{
    uint64_t number = 0;
    LIST_FOR_EACH (batch, &leader->batches, struct batch, link) {
        if (batch->proposal.index > index)
            break;
        ASSERT(leader_has_committed(leader, batch->number));
        number = batch->number;
        leader->written_size = batch->size;
        batch_free(batch);
    }
    if (number != 0) {
        mvcc_written(&leader->mvcc, number);
        measure_if_due(leader);
        tidy_if_due(leader);
    }
    if (leader->absorbed_index != 0 && index >= leader->absorbed_index)
        start_afresh(leader->region);
}

/* ---- Admission ---- */

struct lease_wait {
    struct regions *regions;
    uint64_t region_id;
};

static void await_lease(void *argument)
{
    struct lease_wait wait = *(struct lease_wait *)argument;
    free(argument);
    struct io *io = wait.regions->io;
    struct region *region = regions_find(wait.regions, wait.region_id);
    struct error err;
    /* A failure may come at once, and those who wait would only ask again. */
    if (region != NULL && raft_group_await_lease(region->group, io_now_ms(io) + LEASE_WAIT_MS, &err) < 0 &&
        fiber_sleep(io, PROPOSE_RETRY_MS, &err) < 0)
        return;
    region = regions_find(wait.regions, wait.region_id);
    if (region != NULL && region->leader != NULL) {
        region->leader->is_awaiting_lease = false;
        region_announce_change(region);
    }
}

bool leader_admits(struct leader *leader, bool may_write)
{
    struct region *region = leader->region;
    if (leader->state != LEADER_SERVING || (may_write && is_congested(leader)))
        return false;
    if (LIKELY(raft_group_has_lease(region->group)))
        return true;
    if (!leader->is_awaiting_lease) {
        leader->is_awaiting_lease = true;
        struct lease_wait *wait = MEM_NEW(struct lease_wait);
        *wait = (struct lease_wait){region->regions, region->id};
        fiber_spawn(io_of(leader), await_lease, wait);
    }
    return false;
}

/* ---- Fences, splits, merges, transfers and members ---- */

uint64_t leader_fence(struct leader *leader, struct key_range range, uint64_t min_schema_version)
{
    struct batch *batch = open_batch(leader);
    range = (struct key_range){arena_copy(&batch->arena, range.start), arena_copy(&batch->arena, range.end)};
    VEC_PUSH(&batch->arena, &batch->fences, fence_new(range, min_schema_version, &batch->arena));
    return batch->number;
}

uint64_t leader_note_sweep(struct leader *leader, const Region__Sweep *sweep)
{
    struct batch *batch = open_batch(leader);
    VEC_PUSH(&batch->arena, &batch->sweeps, message_copy(sweep, &batch->arena));
    return batch->number;
}

/* Of two in one turn, the first is dropped, and its caller tries again. */
uint64_t leader_start_checksum(struct leader *leader, uint64_t id)
{
    open_batch(leader)->checksum_id = id;
    return leader->open->number;
}

uint64_t leader_split(struct leader *leader, const Region__Split *split)
{
    ASSERT(descriptor_can_split(leader->region->descriptor, split));
    move_to(leader, LEADER_RESHAPING);
    struct batch *batch = open_batch(leader);
    batch->split = message_copy(split, &batch->arena);
    return batch->number;
}

void leader_split_at(struct leader *leader, struct slice key, uint64_t child_id, bool is_even)
{
    ProtobufCBinaryData start_key = bytes_of(key);
    Region__Split split = REGION__SPLIT__INIT;
    split.child_start_keys = &start_key;
    split.child_ids = &child_id;
    split.n_child_start_keys = split.n_child_ids = 1;
    split.is_even = is_even;
    if (descriptor_can_split(leader->region->descriptor, &split) && !mvcc_would_part_shares(&leader->mvcc, key))
        leader_split(leader, &split);
}

void leader_merge(struct leader *leader, const Region__Merge *merge)
{
    move_to(leader, LEADER_RESHAPING);
    struct batch *batch = open_batch(leader);
    batch->merge = message_copy(merge, &batch->arena);
}

void leader_merge_applied(struct leader *leader, Region__Merge__Step step, uint64_t index)
{
    if (step == REGION__MERGE__STEP__ABSORB) {
        leader->absorbed_index = index;
        return;
    }
    leader_note_news(leader);
    move_to(leader, step == REGION__MERGE__STEP__FREEZE ? LEADER_FROZEN : LEADER_SERVING);
}

void leader_end_halving(struct leader *leader)
{
    if (leader->halving != NULL)
        arena_fini(&leader->halving->arena);
    free(leader->halving);
    leader->halving = NULL;
}

void leader_split_applied(struct leader *leader)
{
    struct slice end = leader->region->range.end;
    if (end.len > 0)
        mvcc_give_up(&leader->mvcc, (struct key_range){.start = end});
    take_applied_size(leader);
    leader_note_news(leader);
    move_to(leader, LEADER_SERVING);
}

/* Raft refuses proposals during a transfer, so the locks and all open writes go first. */
void leader_transfer(struct leader *leader, uint64_t store_id)
{
    struct region *region = leader->region;
    if (leader->state != LEADER_SERVING || store_id == region->regions->store_id ||
        io_now_ms(io_of(leader)) < leader->next_transfer_ms || !raft_group_is_caught_up(region->group, store_id))
        return;
    struct buf locks = {0};
    mvcc_export_locks(&leader->mvcc, region->range, io_now_ms(io_of(leader)), &locks);
    if (open_bytes(leader) + locks.len <= MVCC_BATCH_BYTES) {
        move_to(leader, LEADER_HANDING_OVER);
        leader->successor = store_id;
        struct batch *batch = open_batch(leader);
        batch->hand_over = ARENA_NEW(&batch->arena, Region__HandOver);
        region__hand_over__init(batch->hand_over);
        batch->hand_over->to_store_id = store_id;
        batch->hand_over->term = region->led_term;
        batch->hand_over->locks = bytes_of(arena_copy(&batch->arena, buf_slice(&locks)));
    }
    buf_fini(&locks);
}

/* Fires once the hand-over has committed, and again if the transfer takes too long. */
static void advance_transfer(struct io_timer *timer)
{
    struct leader *leader = CONTAINER_OF(timer, struct leader, transfer_timer);
    if (leader->state == LEADER_TRANSFERRING) {
        leader->next_transfer_ms = io_now_ms(io_of(leader)) + TRANSFER_RETRY_MS;
        move_to(leader, LEADER_SERVING);
        return;
    }
    struct region *region = leader->region;
    struct error err;
    move_to(leader, LEADER_TRANSFERRING);
    io_timer_start(io_of(leader), timer, io_now_ms(io_of(leader)) + TRANSFER_PAUSE_MS);
    if (raft_group_transfer(region->group, leader->successor, &err) < 0) {
        io_log(io_of(leader), LOG_DEBUG, "region %" PRIu64 " keeps its leader: %s", region->id, err.message);
        io_timer_stop(io_of(leader), timer);
        move_to(leader, LEADER_SERVING);
    }
}

void leader_change_members(struct leader *leader, const struct group_members *members)
{
    struct error err;
    if (leader->state == LEADER_SERVING && raft_group_change_members(leader->region->group, members, &err) < 0)
        io_log(io_of(leader), LOG_DEBUG, "region %" PRIu64 " keeps its members: %s", leader->region->id, err.message);
}

/* ---- Beginning and ending ---- */

void leader_take_office(struct region *region)
{
    struct regions *regions = region->regions;
    uint64_t now_ms = io_now_ms(regions->io);
    struct leader *leader = region->leader = MEM_NEW(struct leader);
    leader->region = region;
    leader->state = region->descriptor->freeze != NULL ? LEADER_FROZEN : LEADER_SERVING;
    leader->propose_task.run = propose;
    leader->propose_timer.fire = propose_now;
    leader->tidy_timer.fire = tidy;
    leader->transfer_timer.fire = advance_transfer;
    leader->report.sampled_ms = now_ms;

    struct error err;
    if (mvcc_open(&leader->mvcc, regions->store, region->range, now_ms, &err) < 0 ||
        mvcc_import_roster(&leader->mvcc, slice_of_bytes(region->descriptor->roster), now_ms, &err) < 0) {
        io_halt(regions->io, &err);
        leader_leave_office(region);
        return;
    }
    mvcc_import_locks(&leader->mvcc, buf_slice(&region->bequest.locks), now_ms);
    if (region->bequest.read_mark != 0) {
        mvcc_learn_read_mark(&leader->mvcc, region->bequest.read_mark);
    } else {
        list_append(&regions->unmarked, &leader->unmarked_link);
        fiber_cond_signal(&regions->has_unmarked);
    }
    take_applied_size(leader);
    measure_if_due(leader);
    leader->mvcc.committed_streams_max = regions->split_bytes / REGION_BYTES_PER_STREAM + 1;
    tidy_if_due(leader);
    io_log(regions->io, LOG_DEBUG, "leading region %" PRIu64 " in term %" PRIu64, region->id, region->led_term);
}

void leader_leave_office(struct region *region)
{
    struct leader *leader = region->leader;
    if (leader == NULL)
        return;
    region->leader = NULL;
    if (leader->open != NULL) {
        struct error err;
        error_format(&err, ERR_NOT_LEADER, "Region %" PRIu64 " has lost its leader", region->id);
        region_waits_end(&leader->open->waits, &err);
        batch_free(leader->open);
    }
    LIST_FOR_EACH (batch, &leader->batches, struct batch, link) {
        batch->leader = NULL;
        list_remove(&batch->link);
        if (leader_has_committed(leader, batch->number))
            batch_free(batch);
    }
    mvcc_close(&leader->mvcc);
    leader_end_halving(leader);
    io_task_cancel(&leader->propose_task);
    io_timer_stop(io_of(leader), &leader->propose_timer);
    io_timer_stop(io_of(leader), &leader->tidy_timer);
    io_timer_stop(io_of(leader), &leader->transfer_timer);
    list_remove(&leader->unmarked_link);
    list_remove(&leader->unmeasured_link);
    free(leader);
    region_announce_change(region);
}
