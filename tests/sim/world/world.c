/* The clock of the world, and the queue of what happens next. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/mem.h"
#include "common/io/fiber.h"
#include "tests/sim/world/disk.h"

/* Read by jemalloc. Each seed would otherwise give its memory back, and fault it in again. With one thread, nobody
 * needs what its cache holds. */
const char *malloc_conf = "dirty_decay_ms:-1,oversize_threshold:0,lg_extent_max_active_fit:63,thp:always,"
                          "tcache_max:262144,tcache_gc_incr_bytes:1073741824,tcache_nslots_small_min:1024,"
                          "tcache_nslots_small_max:2048";

struct world *world_new(uint64_t seed)
{
    struct world *world = MEM_NEW(struct world);
    struct rng seeder = {seed};
    world->rng.state = rng_next(&seeder);
    world->test_rng.state = rng_next(&seeder);
    world->logs = getenv("SIM_LOG") != NULL;
    sim_net_delay(world, 50, 500);
    return world;
}

void world_free(struct world *world)
{
    for (size_t i = world->node_count; i > 0; i--)
        sim_node_stop(world->nodes[i - 1], SIM_SHUT_DOWN);
    net_fini(world);
    for (size_t i = 0; i < world->node_count; i++) {
        disk_free(world->nodes[i]->disk);
        free(world->nodes[i]->name);
        free(world->nodes[i]);
    }
    timer_heap_fini(&world->events);
    coroutine_pool_fini(&world->stacks);
    free(world);
}

struct rng *world_rng(struct world *world)
{
    return &world->test_rng;
}

uint64_t world_now_ms(const struct world *world)
{
    return world->now_us / 1000;
}

uint64_t world_now_us(const struct world *world)
{
    return world->now_us;
}

uint64_t world_hash(const struct world *world)
{
    ASSERT(!world->has_stopped_hashing);
    return world->hash;
}

void world_stop_hashing(struct world *world)
{
    world->has_stopped_hashing = true;
}

void world_record(struct sim_node *node, uint64_t number, struct slice bytes)
{
    struct world *world = node->world;
    if (world->has_stopped_hashing)
        return;
    uint64_t event[] = {world->hash, world->now_us, node->index, number, bytes.len > 0 ? slice_hash(bytes) : 0};
    world->hash = slice_hash(HASH_KEY(event));
}

void world_note(struct sim_node *node, const char *format, ...)
{
    if (!node->world->logs)
        return;
    uint64_t now_us = node->world->now_us;
    fprintf(stderr, "%4" PRIu64 ".%06" PRIu64 " %-8s ", now_us / 1000000, now_us % 1000000, node->name);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

uint64_t world_pick_us(struct world *world, struct time_range range)
{
    return range.min_us + rng_below(&world->rng, range.max_us - range.min_us + 1);
}

/* A test may hand work to any node at any time, so all are looked at. */
static void schedule_processes(struct world *world)
{
    for (size_t i = 0; i < world->node_count; i++) {
        if (world->nodes[i]->process != NULL)
            process_schedule(world->nodes[i]->process);
    }
}

/* Returns false if nothing more happens by `end_us`. */
static bool run_one_event(struct world *world, uint64_t end_us)
{
    if (!world->are_all_scheduled)
        schedule_processes(world);
    world->are_all_scheduled = true;
    struct io_timer *event = timer_heap_first(&world->events);
    if (event == NULL || event->deadline_ms > end_us) {
        world->now_us = end_us;
        return false;
    }
    world->now_us = MAX(world->now_us, event->deadline_ms);
    timer_heap_remove(&world->events, event);
    event->fire(event);
    return true;
}

bool world_run_until(struct world *world, bool (*reached)(void *argument), void *argument, uint64_t limit_ms)
{
    ASSERT(!world->running);
    world->running = true;
    uint64_t end_us = world->now_us + limit_ms * 1000;
    bool done = reached(argument);
    for (bool has_time = true; !done && has_time; done = reached(argument))
        has_time = run_one_event(world, end_us);
    schedule_processes(world);
    world->are_all_scheduled = world->running = false;
    return done;
}

static bool is_set(void *flag)
{
    return *(const bool *)flag;
}

bool world_run_until_set(struct world *world, const bool *flag, uint64_t limit_ms)
{
    return world_run_until(world, is_set, (void *)flag, limit_ms);
}

void world_run_for(struct world *world, uint64_t duration_ms)
{
    const bool never = false;
    ASSERT(!world_run_until_set(world, &never, duration_ms));
}

/* Whichever of the fiber and its watcher ends last frees this. */
struct watched_fiber {
    void (*body)(void *argument);
    void *argument;
    bool one_has_ended;
};

static void leave_watched_fiber(struct watched_fiber *watched)
{
    if (watched->one_has_ended)
        free(watched);
    else
        watched->one_has_ended = true;
}

static void run_watched_fiber(void *argument)
{
    struct watched_fiber *watched = argument;
    watched->body(watched->argument);
    leave_watched_fiber(watched);
}

bool world_run_fiber(struct sim_node *node, void (*body)(void *argument), void *argument, uint64_t limit_ms)
{
    ASSERT(sim_node_is_up(node));
    struct watched_fiber *watched = MEM_NEW(struct watched_fiber);
    *watched = (struct watched_fiber){body, argument};
    fiber_spawn(sim_node_io(node), run_watched_fiber, watched);
    bool ended = world_run_until_set(node->world, &watched->one_has_ended, limit_ms);
    leave_watched_fiber(watched);
    return ended;
}
