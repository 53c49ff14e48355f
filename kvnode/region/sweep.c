#include "kvnode/region/sweep.h"

#include <inttypes.h>

#include "kvnode/region/leader.h"

#define PAGE_PAUSE_MS 5
#define POLL_MS_MAX 100
/* Compacting rewrites whole files, so it is for a good share of a region, or for so many deleted records that walking
 * over them would slow reads down. Anything less is left to the store's own compactions. */
#define COMPACT_SHARE_DIVISOR 8
#define COMPACT_BYTES_MIN (64 * KIB)
#define COMPACT_RECORDS_MIN 10000

struct sweep {
    struct regions *regions;
    uint64_t region_id;
    uint64_t range_epoch;
    uint64_t term;
    uint64_t safe_ts;
    bool is_dropped;
    uint64_t deadline_ms;
    struct key_range range;

    struct leader *leader; /* valid from await_turn() until the next yield */
    uint64_t batch;        /* the last that it wrote to */
    struct range_size size_before;
    struct garbage_walk walk;
    int walk_result;
    struct error walk_error;
};

/* Yields until the store has the sweep's last batch, and the leader admits the next. */
static int await_turn(struct sweep *sweep, struct error *err)
{
    for (uint64_t pause_ms = 1;; pause_ms = MIN(2 * pause_ms, POLL_MS_MAX)) {
        struct leader *leader = sweep->leader = leader_find(sweep->regions, sweep->region_id, sweep->range_epoch);
        if (leader == NULL || (sweep->term != 0 && leader->region->led_term != sweep->term))
            return error_set(err, ERR_NOT_LEADER, "Region %" PRIu64 " has changed its leader or its range",
                             sweep->region_id);
        sweep->term = leader->region->led_term;
        if (leader->mvcc.written_batch >= sweep->batch && leader_admits(leader, true))
            return 0;
        if (fiber_sleep(sweep->regions->io, pause_ms, err) < 0)
            return -1;
    }
}

static void read_page(void *argument)
{
    struct sweep *sweep = argument;
    sweep->walk_result = garbage_walk_next(&sweep->walk, &sweep->walk_error);
}

static int halt(struct sweep *sweep, struct error *err)
{
    io_halt(sweep->regions->io, &sweep->walk_error);
    *err = sweep->walk_error;
    return -1;
}

static int delete_page(struct sweep *sweep, struct error *err)
{
    const struct garbage_page *page = &sweep->walk.page;
    fiber_run_job(sweep->regions->io, IO_LANE_BACKGROUND, read_page, sweep);
    if (sweep->walk_result < 0)
        return halt(sweep, err);
    if (await_turn(sweep, err) < 0)
        return -1;
    if (page->deletes.len > 0 || page->candidates.len > 0) {
        sweep->batch = leader_flush(sweep->leader);
        if (mvcc_collect(&sweep->leader->mvcc, page, &sweep->walk_error) < 0)
            return halt(sweep, err);
    }
    return fiber_sleep(sweep->regions->io, PAGE_PAUSE_MS, err);
}

static bool is_worth_compacting(const struct sweep *sweep, enum space space)
{
    /* Locks are never swept, but one that was flushed before its commit left a copy of its row in the store's files. */
    if (space == SPACE_LOCK)
        return is_worth_compacting(sweep, SPACE_NEWEST);
    struct garbage_tally tally = sweep->walk.tallies[layout_space_index(space)];
    struct range_size before = sweep->size_before;
    if (space != SPACE_NEWEST)
        return tally.records >= COMPACT_RECORDS_MIN ||
               tally.bytes >= MAX(COMPACT_BYTES_MIN, before.bytes / COMPACT_SHARE_DIVISOR);
    /* A tombstone is small, but the store may still hold the row beneath it. */
    uint64_t freed_bytes = tally.bytes + sweep->walk.tallies[layout_space_index(SPACE_HISTORY)].bytes;
    return tally.records > before.keys / COMPACT_SHARE_DIVISOR && freed_bytes >= COMPACT_BYTES_MIN;
}

static void conclude(struct sweep *sweep)
{
    struct leader *leader = sweep->leader;
    uint8_t spaces[SPACE_COUNT];
    Region__Sweep record = REGION__SWEEP__INIT;
    record.start_key = bytes_of(sweep->range.start);
    record.end_key = bytes_of(sweep->range.end);
    record.is_dropped = sweep->is_dropped;
    record.compacted_spaces.data = spaces;
    for (size_t i = 0; i < SPACE_COUNT; i++) {
        if (is_worth_compacting(sweep, layout_space_at(i)))
            spaces[record.compacted_spaces.len++] = layout_space_at(i);
    }
    if (!sweep->is_dropped)
        mvcc_end_sweep(&leader->mvcc, &sweep->walk);
    /* What an estimate was off by may be most of what is left. */
    leader->is_size_guess |= leader->mvcc.size.bytes < sweep->size_before.bytes / 2;
    sweep->batch = leader_note_sweep(leader, &record);
}

static int run(struct sweep *sweep, bool *is_done, struct error *err)
{
    struct io *io = sweep->regions->io;
    if (await_turn(sweep, err) < 0)
        return -1;
    struct mvcc *mvcc = &sweep->leader->mvcc;
    mvcc_prepare_walk(mvcc, sweep->safe_ts); /* S2 */
    uint64_t limit_ts = sweep->is_dropped ? 0 : mvcc_begin_sweep(mvcc);
    sweep->batch = leader_flush(sweep->leader);
    if (await_turn(sweep, err) < 0) /* S3 */
        return -1;

    sweep->size_before = sweep->leader->mvcc.size;
    garbage_walk_init(&sweep->walk, sweep->regions->store, sweep->range,
                      sweep->is_dropped ? GARBAGE_ALL : MIN(sweep->safe_ts, limit_ts));
    int result;
    do
        result = delete_page(sweep, err);
    while (result == 0 && !sweep->walk.is_done && io_now_ms(io) < sweep->deadline_ms);
    if (result == 0 && (result = await_turn(sweep, err)) == 0)
        conclude(sweep);
    *is_done = sweep->walk.is_done;
    garbage_walk_fini(&sweep->walk);
    return result < 0 ? -1 : await_turn(sweep, err);
}

int sweep_dropped_range(struct regions *regions, uint64_t region_id, uint64_t range_epoch, struct key_range range,
                        uint64_t safe_ts, uint64_t deadline_ms, bool *is_done, struct error *err)
{
    struct sweep sweep = {
        regions,       region_id, range_epoch, .safe_ts = safe_ts, .is_dropped = true, .deadline_ms = deadline_ms,
        .range = range};
    return run(&sweep, is_done, err);
}

/* ---- The store's regions, one at a time ---- */

static const struct region *first_due_from(const struct regions *regions, struct slice key)
{
    const struct region *region = regions_from(regions, key);
    while (region != NULL &&
           (region->leader == NULL || !garbage_is_due(region->leader->mvcc.garbage_ts, regions->sweeper.safe_ts)))
        region = region_next(region);
    return region;
}

static int sweep_due_regions(struct regions *regions, struct error *err)
{
    struct buf next = {0};
    int result = 0;
    for (const struct region *region; result == 0 && (region = first_due_from(regions, buf_slice(&next))) != NULL;) {
        struct arena arena = {0};
        struct sweep sweep = {regions, region->id, region->descriptor->range_epoch, .safe_ts = regions->sweeper.safe_ts,
                              .deadline_ms = NO_DEADLINE};
        sweep.range =
            (struct key_range){arena_copy(&arena, region->range.start), arena_copy(&arena, region->range.end)};
        next.len = 0;
        buf_put(&next, sweep.range.end);
        bool is_done;
        if (run(&sweep, &is_done, err) < 0 && err->code != ERR_NOT_LEADER)
            result = -1;
        arena_fini(&arena);
        if (next.len == 0)
            break;
    }
    buf_fini(&next);
    return result;
}

static void keep_sweeping(void *argument)
{
    struct regions *regions = argument;
    struct error err;
    while (fiber_cond_wait(regions->io, &regions->sweeper.has_due_region, NO_DEADLINE, &err) == 0 &&
           sweep_due_regions(regions, &err) == 0)
        continue;
}

void sweeper_start(struct regions *regions)
{
    fiber_spawn(regions->io, keep_sweeping, regions);
    fiber_spawn(regions->io, compaction_run, regions);
}

uint64_t sweeper_garbage_ts(const struct regions *regions)
{
    uint64_t garbage_ts = 0;
    for (const struct region *region = regions_from(regions, SLICE_NONE); region != NULL;
         region = region_next(region)) {
        if (region->leader != NULL)
            garbage_ts = earliest_garbage_ts(garbage_ts, region->leader->mvcc.garbage_ts);
    }
    return garbage_ts;
}

void sweeper_learn(struct regions *regions, uint64_t safe_ts)
{
    struct sweeper *sweeper = &regions->sweeper;
    sweeper->safe_ts = MAX(sweeper->safe_ts, safe_ts);
    if (sweeper->safe_ts != 0 && first_due_from(regions, SLICE_NONE) != NULL)
        fiber_cond_signal(&sweeper->has_due_region);
}
