/* Nodes: their clocks, the turns of their processes, and how those start and end. */
#include <inttypes.h>

#include "common/base/mem.h"
#include "tests/sim/world/disk.h"

#define TURN_COST_US 20 /* as io_busy_us() reports it; a turn takes no simulated time */
#define MILLION 1000000
#define WORLD_BEGINS_UNIX_US (UINT64_C(1800000000) * MILLION)
#define HOUR_MS UINT64_C(3600000)
/* From the arrival of work to the turn that does it. Other work may join it meanwhile. */
#define WAKE_UP_DELAY ((struct time_range){2, 40})

static uint64_t monotonic_us(const struct sim_node *node)
{
    int64_t elapsed_us = (int64_t)(node->world->now_us - node->clock_set_us);
    return node->clock_us + (uint64_t)(elapsed_us + elapsed_us * node->drift_ppm / MILLION);
}

void sim_clock_step(struct sim_node *node, int64_t wall_step_ms)
{
    world_note(node, "-- wall clock steps by %" PRId64 " ms", wall_step_ms);
    node->wall_offset_us += (uint64_t)(wall_step_ms * 1000);
}

void sim_clock_drift(struct sim_node *node, int64_t drift_ppm)
{
    ASSERT(drift_ppm > -MILLION);
    world_note(node, "-- clocks drift by %" PRId64 " ppm", drift_ppm);
    node->clock_us = monotonic_us(node);
    node->clock_set_us = node->world->now_us;
    node->drift_ppm = drift_ppm;
    if (node->process != NULL)
        timer_heap_remove(&node->world->events, &node->process->turn);
}

static uint64_t exact_now_ms(struct io *io)
{
    return monotonic_us(process_of(io)->node) / 1000;
}

static uint64_t stopwatch_us(struct io *io)
{
    return monotonic_us(process_of(io)->node);
}

static uint64_t wall_us(struct io *io)
{
    const struct sim_node *node = process_of(io)->node;
    return monotonic_us(node) + node->wall_offset_us;
}

static uint64_t busy_us(struct io *io)
{
    return process_of(io)->turn_count * TURN_COST_US;
}

static void write_log(struct io *io, const char *level, const char *line)
{
    if (!process_of(io)->dead)
        world_note(process_of(io)->node, "%s: %s", level, line);
}

static void halt(struct io *io, const struct error *reason)
{
    struct process *process = process_of(io);
    if (process->dead)
        return;
    process->node->halt_reason = *reason;
    /* The test may have called the node's code directly, so it is not safe to free the node yet. */
    bool was_executing = process->executing;
    process->executing = true;
    sim_node_stop(process->node, SIM_KILL);
    process->executing = was_executing;
}

/* Those that the tasks add wait for the next call. */
static void run_waiting(struct list *tasks)
{
    for (size_t count = tasks->len; count > 0 && tasks->len > 0; count--) {
        struct io_task *task = LIST_ITEM(list_pop(tasks), struct io_task, link);
        task->run(task);
    }
}

static void await_jobs(struct io *io)
{
    jobs_rush(process_of(io));
    jobs_complete(process_of(io));
    run_waiting(&process_of(io)->posted);
}

static void post(struct io *io, struct io_task *task)
{
    if (task->link.list == NULL)
        list_append(&process_of(io)->posted, &task->link);
}

static const struct io_backend sim_backend = {
    .exact_now_ms = exact_now_ms,
    .stopwatch_us = stopwatch_us,
    .wall_us = wall_us,
    .busy_us = busy_us,
    .log = write_log,
    .halt = halt,
    .submit = jobs_submit,
    .await_jobs = await_jobs,
    .post = post,
    .net = &sim_net_backend,
    .files = &sim_file_backend,
    .stores = &sim_store_backend,
};

void process_add_event(struct process *process, struct io_task *event)
{
    if (event->link.list == NULL)
        list_append(&process->events, &event->link);
    if (process->node->world->are_all_scheduled && !process->dead)
        process_schedule(process);
}

void process_schedule(struct process *process)
{
    struct sim_node *node = process->node;
    struct world *world = node->world;
    uint64_t clock_us = monotonic_us(node);
    process->io.now_ms = clock_us / 1000;
    bool has_work = process->events.len + process->posted.len + process->finished_jobs.len > 0;
    uint64_t due_ms = has_work || io_has_tasks(&process->io) ? 0 : timer_heap_deadline(&process->io.timers);
    if (node->paused || due_ms == NO_DEADLINE ||
        (process->turn.heap_position != 0 && due_ms >= process->turn_is_for_ms))
        return;

    uint64_t wait_us = world_pick_us(world, WAKE_UP_DELAY);
    if (due_ms > process->io.now_ms) {
        uint64_t own_wait_us = MIN(due_ms, process->io.now_ms + HOUR_MS) * 1000 - clock_us;
        wait_us += own_wait_us * MILLION / (uint64_t)(MILLION + node->drift_ppm);
    }
    process->turn_is_for_ms = due_ms;
    timer_heap_set(&world->events, &process->turn, world->now_us + wait_us);
}

/* From here on, nothing that the process does is seen. */
static void cut_off(struct process *process, bool silently)
{
    struct sim_node *node = process->node;
    process->dead = true;
    net_drop_process(process, silently);
    node->disk = disk_clone(process->disk);
    node->process = NULL;
    node->dying = process;
    node->paused = false;
}

static void free_process(struct process *process, bool started)
{
    struct sim_node *node = process->node;
    process->executing = true;
    if (started && node->program.stop != NULL)
        node->program.stop(node->owner);
    io_drain(&process->io);
    if (process->open_handles > 0)
        PANIC("%s left %zu streams, listeners, files or stores open", node->name, process->open_handles);
    if (process->dead)
        disk_free(process->disk);
    timer_heap_remove(&node->world->events, &process->turn);
    io_fini(&process->io);
    free(process);
    node->process = node->dying = NULL;
    node->paused = false;
}

static void take_turn(struct io_timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, turn);
    process->node->world->are_all_scheduled = false;
    if (!process->dead) {
        world_record(process->node, process->io.random.state, SLICE_NONE);
        process->io.now_ms = exact_now_ms(&process->io);
        process->executing = true;
        process->turn_count++;
        jobs_complete(process);
        run_waiting(&process->events);
        run_waiting(&process->posted);
        io_finish_turn(&process->io);
        process->executing = false;
    }
    if (process->dead)
        free_process(process, true);
}

struct sim_node *world_add_node(struct world *world, const char *name, const struct sim_program *program, void *owner)
{
    ASSERT(world->node_count < SIM_NODES_MAX);
    struct sim_node *node = MEM_NEW(struct sim_node);
    node->world = world;
    node->index = world->node_count;
    world->nodes[world->node_count++] = node;
    node->name = mem_strdup(name);
    if (program != NULL)
        node->program = *program;
    node->owner = owner;
    node->clock_us = world_pick_us(world, (struct time_range){MILLION, 24 * HOUR_MS * 1000});
    node->wall_offset_us = WORLD_BEGINS_UNIX_US - node->clock_us;
    node->disk = disk_new();
    node->disk_capacity_bytes = (uint64_t)64 * 1024 * MIB;
    sim_disk_delay(node, 100, 2000);
    return node;
}

/* Frees a process that crashed outside a turn of its own. */
static void bury_dying(struct sim_node *node)
{
    if (node->dying != NULL && !node->dying->executing)
        free_process(node->dying, true);
}

int sim_node_start(struct sim_node *node, struct error *err)
{
    struct world *world = node->world;
    bury_dying(node);
    ASSERT(node->process == NULL && node->dying == NULL);
    world_note(node, "-- starts");
    node->halt_reason.code = ERR_NONE;
    node->powered_off = false;
    net_retransmit(world);

    struct process *process = node->process = MEM_NEW(struct process);
    process->node = node;
    process->disk = node->disk;
    process->turn.fire = take_turn;
    process->io.backend = &sim_backend;
    process->io.now_ms = exact_now_ms(&process->io);
    process->io.random.state = rng_next(&world->rng);
    process->io.log_level = world->logs ? LOG_DEBUG : LOG_ERROR;
    process->io.stacks = &world->stacks;

    process->executing = true;
    bool started = node->program.start == NULL || node->program.start(node->owner, &process->io, err) == 0;
    process->executing = false;
    if (started && !process->dead)
        return 0;
    if (started)
        *err = node->halt_reason;
    free_process(process, started);
    return -1;
}

void sim_node_stop(struct sim_node *node, enum sim_stop how)
{
    static const char *const notes[] = {"shuts down", "is killed", "loses power"};
    struct process *process = node->process;
    world_record(node, how, SLICE_LITERAL("stop"));
    if (process != NULL || how == SIM_POWER_CUT)
        world_note(node, "-- %s", notes[how]);
    if (process != NULL && how == SIM_SHUT_DOWN) {
        ASSERT(!process->executing);
        free_process(process, true);
    } else if (process != NULL) {
        cut_off(process, how == SIM_POWER_CUT);
        timer_heap_set(&node->world->events, &process->turn, node->world->now_us);
    }
    if (how == SIM_POWER_CUT) {
        node->powered_off = true;
        disk_lose_power(node->disk, node->world);
    }
    bury_dying(node);
}

void sim_node_pause(struct sim_node *node, bool paused)
{
    if (node->process == NULL)
        return;
    world_note(node, "-- %s", paused ? "pauses" : "resumes");
    node->paused = paused;
    timer_heap_remove(&node->world->events, &node->process->turn);
}

bool sim_node_is_up(const struct sim_node *node)
{
    return node->process != NULL;
}

const char *sim_node_name(const struct sim_node *node)
{
    return node->name;
}

struct io *sim_node_io(struct sim_node *node)
{
    return node->process == NULL ? NULL : &node->process->io;
}

const struct error *sim_node_halt_reason(const struct sim_node *node)
{
    return node->halt_reason.code == ERR_NONE ? NULL : &node->halt_reason;
}
