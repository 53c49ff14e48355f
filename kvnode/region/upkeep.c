#include "kvnode/region/upkeep.h"

#include <inttypes.h>

#include "kvnode/region/leader.h"

#define PD_TIMEOUT_MS 2000
#define RETRY_MS 100
#define EVEN_DRIFT_DIVISOR 8

/* False once the node is stopping. */
static bool await_work(struct io *io, const struct list *work, struct fiber_cond *has_work)
{
    struct error err;
    while (work->len == 0) {
        if (fiber_cond_wait(io, has_work, NO_DEADLINE, &err) < 0)
            return false;
    }
    return true;
}

static void move_all(struct list *from, struct list *to)
{
    while (from->len > 0)
        list_append(to, list_pop(from));
}

/* A timestamp serves only the leaders that were elected before it was asked for. */
static void mark_leaders(void *argument)
{
    struct regions *regions = argument;
    struct list elected = {0};
    while (await_work(regions->io, &regions->unmarked, &regions->has_unmarked)) {
        move_all(&regions->unmarked, &elected);
        struct tso tso;
        struct error err;
        if (pd_tso(regions->pd, io_now_ms(regions->io) + PD_TIMEOUT_MS, &tso, &err) < 0) {
            move_all(&elected, &regions->unmarked);
            if (fiber_sleep(regions->io, RETRY_MS, &err) < 0)
                return;
            continue;
        }
        regions_note_issued(regions, tso.ts);
        LIST_FOR_EACH (leader, &elected, struct leader, unmarked_link) {
            list_remove(&leader->unmarked_link);
            mvcc_learn_read_mark(&leader->mvcc, tso.ts);
        }
    }
}

struct measurement {
    struct regions *regions;
    uint64_t region_id;
    uint64_t range_epoch;
    uint64_t term;
    struct arena arena;
    struct key_range range;
    struct store_view *view;

    int result;
    struct range_size size;
    struct slice middle;
    struct error err;
};

static struct leader *measured_leader(const struct measurement *measurement)
{
    struct leader *leader = leader_find(measurement->regions, measurement->region_id, measurement->range_epoch);
    return leader != NULL && leader->region->led_term == measurement->term ? leader : NULL;
}

static void measure_off_loop(void *argument)
{
    struct measurement *job = argument;
    job->result =
        measure_range(job->regions->store, job->view, job->range, &job->arena, &job->size, &job->middle, &job->err);
}

static int split_in_half(struct measurement *measurement, struct error *err)
{
    struct regions *regions = measurement->regions;
    uint64_t child_id;
    if (pd_allocate_ids(regions->pd, COUNTER_CLUSTER, 1, io_now_ms(regions->io) + PD_TIMEOUT_MS, &child_id, err) < 0)
        return -1;
    struct leader *leader;
    while ((leader = measured_leader(measurement)) != NULL && !leader_admits(leader, false)) {
        if (fiber_sleep(regions->io, RETRY_MS, err) < 0)
            return -1;
    }
    if (leader == NULL)
        return 0;

    /* What has been written since the measurement may all lie on one side. */
    bool is_even = !size_has_drifted(measurement->size.bytes, leader->mvcc.size.bytes, EVEN_DRIFT_DIVISOR);
    leader_split_at(leader, measurement->middle, child_id, is_even);
    io_log(regions->io, LOG_INFO, "splitting region %" PRIu64 ", which holds %" PRIu64 " bytes", leader->region->id,
           measurement->size.bytes);
    return 0;
}

static int measure(struct measurement *measurement, struct range_size before, struct error *err)
{
    struct regions *regions = measurement->regions;
    measurement->view = store_view_new(regions->store);
    fiber_run_job(regions->io, IO_LANE_BACKGROUND, measure_off_loop, measurement);
    store_view_free(measurement->view);
    if (measurement->result < 0) {
        io_halt(regions->io, &measurement->err);
        return 0;
    }
    struct leader *leader = measured_leader(measurement);
    if (leader == NULL)
        return 0;
    leader_correct_size(leader, before, measurement->size);
    list_remove(&leader->unmeasured_link);
    /* Should this not end in a split, the region is read again only once it has grown by a good part. */
    leader->measure_at_bytes = MAX(regions->split_bytes, leader->mvcc.size.bytes + leader->mvcc.size.bytes / 8);
    if (measurement->size.bytes < regions->split_bytes || measurement->middle.len == 0)
        return 0;
    return split_in_half(measurement, err);
}

/* One at a time, since each reads a whole region. */
static void measure_leaders(void *argument)
{
    struct regions *regions = argument;
    while (await_work(regions->io, &regions->unmeasured, &regions->has_unmeasured)) {
        struct leader *leader = LIST_ITEM(list_pop(&regions->unmeasured), struct leader, unmeasured_link);
        const struct region *region = leader->region;
        if (!leader->is_size_guess && leader->mvcc.size.bytes < leader->measure_at_bytes)
            continue;
        struct measurement measurement = {regions, region->id, region->descriptor->range_epoch, region->led_term};
        measurement.range.start = arena_copy(&measurement.arena, region->range.start);
        measurement.range.end = arena_copy(&measurement.arena, region->range.end);
        struct error err;
        if (measure(&measurement, leader->written_size, &err) < 0 && err.code != ERR_SHUTDOWN)
            io_log(regions->io, LOG_WARNING, "cannot split region %" PRIu64 " yet: %s", measurement.region_id,
                   err.message);
        arena_fini(&measurement.arena);
    }
}

void upkeep_start(struct regions *regions)
{
    fiber_spawn(regions->io, mark_leaders, regions);
    fiber_spawn(regions->io, measure_leaders, regions);
}
