/* A delete frees no space until the store compacts the files that hold the key. Each replica does that by itself for
 * the ranges that a sweep names. Neighbours are joined, since a file holds parts of many regions. */
#include "common/base/mem.h"
#include "kvnode/engine/layout.h"
#include "kvnode/region/region.h"

#define GATHER_MS 1000 /* for the sweeps of neighbours to end */
/* Compacting takes the store's only background thread, so it gets a quarter of the time at most. */
#define REST_FACTOR 3
#define QUEUED_MAX 1024
#define OLD_VIEWS_WAIT_MS 30000
#define OLD_VIEWS_POLL_MS 20

struct compaction {
    struct key_range range; /* on the heap; its end is never empty */
    struct list_link link;
};

static void compaction_free(struct compaction *compaction)
{
    list_remove(&compaction->link);
    slice_free(compaction->range.start);
    slice_free(compaction->range.end);
    free(compaction);
}

static void absorb(struct compaction *compaction, struct compaction *other)
{
    struct key_range *range = &compaction->range;
    struct key_range was = *range;
    if (slice_compare(other->range.start, was.start) < 0) {
        range->start = other->range.start;
        other->range.start = was.start;
    }
    if (slice_compare(other->range.end, was.end) > 0) {
        range->end = other->range.end;
        other->range.end = was.end;
    }
    compaction_free(other);
}

static void enqueue(struct list *queue, struct key_range range)
{
    struct compaction *added = MEM_NEW(struct compaction);
    added->range = (struct key_range){slice_clone(range.start), slice_clone(range.end)};
    struct list_link *next = NULL;
    LIST_FOR_EACH (queued, queue, struct compaction, link) {
        if (slice_compare(queued->range.start, added->range.end) > 0) {
            next = &queued->link;
            break;
        }
        if (slice_compare(queued->range.end, added->range.start) >= 0)
            absorb(added, queued);
    }
    list_insert(queue, &added->link, next);
    if (queue->len > QUEUED_MAX)
        absorb(added, LIST_ITEM(next != NULL ? next : added->link.prev, struct compaction, link));
}

void compaction_request(struct sweeper *sweeper, const Region__Sweep *sweep)
{
    struct arena arena = {0};
    for (size_t i = 0; i < sweep->compacted_spaces.len; i++)
        enqueue(&sweeper->compactions, layout_range(sweep->compacted_spaces.data[i], sweep_range(sweep), &arena));
    arena_fini(&arena);
    fiber_cond_signal(&sweeper->has_compaction);
}

struct store_work {
    struct store *store;
    struct key_range range;
    int result;
    struct error error;
};

static void flush_work(void *argument)
{
    struct store_work *work = argument;
    work->result = store_flush(work->store, &work->error);
}

static int run_work(struct regions *regions, enum io_lane lane, void (*body)(void *work), struct key_range range)
{
    struct store_work work = {regions->store, range};
    fiber_run_job(regions->io, lane, body, &work);
    if (work.result < 0)
        io_halt(regions->io, &work.error);
    return work.result;
}

static void compact_work(void *argument)
{
    struct store_work *work = argument;
    work->result = store_compact(work->store, work->range, &work->error);
}

static int compact(struct regions *regions, struct key_range range, struct error *err)
{
    uint64_t began_ms = io_now_ms(regions->io);
    if (run_work(regions, IO_LANE_BACKGROUND, compact_work, range) < 0)
        return -1;
    return fiber_sleep(regions->io, REST_FACTOR * (io_now_ms(regions->io) - began_ms), err);
}

/* A compaction keeps what a view still sees, and in the store's lowest level no later one would drop it. */
static int await_old_views(struct regions *regions, struct error *err)
{
    uint64_t deadline_ms = io_now_ms(regions->io) + OLD_VIEWS_WAIT_MS;
    while (store_has_old_views(regions->store) && io_now_ms(regions->io) < deadline_ms) {
        if (fiber_sleep(regions->io, OLD_VIEWS_POLL_MS, err) < 0)
            return -1;
    }
    return 0;
}

/* What is asked for meanwhile waits for the next round. */
static int compact_queued(struct regions *regions, struct error *err)
{
    struct list taken = {0};
    while (regions->sweeper.compactions.len > 0)
        list_append(&taken, list_pop(&regions->sweeper.compactions));
    /* A compaction sees only the deletes that have left the buffer. */
    int result = run_work(regions, IO_LANE_STORE, flush_work, (struct key_range){0});
    if (result == 0)
        result = await_old_views(regions, err);
    LIST_FOR_EACH (compaction, &taken, struct compaction, link) {
        if (result == 0)
            result = compact(regions, compaction->range, err);
        compaction_free(compaction);
    }
    return result;
}

void compaction_run(void *argument)
{
    struct regions *regions = argument;
    struct sweeper *sweeper = &regions->sweeper;
    struct error err;
    while ((sweeper->compactions.len > 0 ||
            fiber_cond_wait(regions->io, &sweeper->has_compaction, NO_DEADLINE, &err) == 0) &&
           fiber_sleep(regions->io, GATHER_MS, &err) == 0 && compact_queued(regions, &err) == 0)
        continue;
}

void sweeper_fini(struct sweeper *sweeper)
{
    LIST_FOR_EACH (compaction, &sweeper->compactions, struct compaction, link)
        compaction_free(compaction);
}
