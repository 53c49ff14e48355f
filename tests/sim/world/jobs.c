/* A job runs as a coroutine, and sleeps in simulated time inside each write and sync. So a crash can fall between any
 * two of its steps, and the loop runs meanwhile, as it does beside a real thread. */
#include <errno.h>

#include "common/base/mem.h"
#include "common/io/lanes.h"
#include "tests/sim/world/model.h"

#define START_DELAY ((struct time_range){5, 100})
#define STALL_POLL_US 10000

struct running_job {
    struct process *process;
    struct io_job *job;
    enum io_lane lane;
    struct coroutine *coroutine;
    struct io_timer wake_up;
    struct io_task step;
    struct list_link link;
};

static void start_jobs(struct process *process, enum io_lane lane);

static void step(struct io_task *task)
{
    struct running_job *running = CONTAINER_OF(task, struct running_job, step);
    struct process *process = running->process;
    process->current_job = running;
    bool finished = coroutine_resume(running->coroutine);
    process->current_job = NULL;
    if (!finished)
        return;
    list_remove(&running->link);
    list_append(&process->finished_jobs, &running->job->link);
    process->lane_load[running->lane]--;
    start_jobs(process, running->lane);
    free(running);
}

static void wake_up(struct io_timer *timer)
{
    struct running_job *running = CONTAINER_OF(timer, struct running_job, wake_up);
    process_add_event(running->process, &running->step);
}

static void step_after(struct running_job *running, uint64_t delay_us)
{
    struct world *world = running->process->node->world;
    timer_heap_set(&world->events, &running->wake_up, world->now_us + delay_us);
}

static void work(void *argument)
{
    struct io_job *job = argument;
    job->work(job);
}

static void start_jobs(struct process *process, enum io_lane lane)
{
    struct world *world = process->node->world;
    size_t threads = lane == IO_LANE_LOG || lane == IO_LANE_STORE ? 1 : LANE_THREADS_MAX;
    while (process->lane_load[lane] < threads && process->queued_jobs[lane].len > 0) {
        struct io_job *job = LIST_ITEM(list_pop(&process->queued_jobs[lane]), struct io_job, link);
        struct running_job *running = MEM_NEW(struct running_job);
        *running = (struct running_job){
            process, job, lane, coroutine_new(&world->stacks, work, job), .wake_up.fire = wake_up, .step.run = step};
        list_append(&process->running_jobs, &running->link);
        process->lane_load[lane]++;
        step_after(running, world_pick_us(world, START_DELAY));
    }
}

void jobs_submit(struct io *io, enum io_lane lane, struct io_job *job)
{
    list_append(&process_of(io)->queued_jobs[lane], &job->link);
    start_jobs(process_of(io), lane);
}

void jobs_complete(struct process *process)
{
    while (process->finished_jobs.len > 0)
        io_complete_job(&process->io, LIST_ITEM(list_pop(&process->finished_jobs), struct io_job, link));
}

void jobs_rush(struct process *process)
{
    while (process->running_jobs.len > 0) {
        struct running_job *running = LIST_ITEM(process->running_jobs.first, struct running_job, link);
        timer_heap_remove(&process->node->world->events, &running->wake_up);
        io_task_cancel(&running->step);
        step(&running->step);
    }
}

static void await_disk(struct process *process, uint64_t delay_us)
{
    struct running_job *running = process->current_job;
    if (running == NULL)
        return;
    for (bool waits = true; waits && !process->io.draining; waits = process->node->disk_stalled) {
        step_after(running, delay_us);
        coroutine_suspend(running->coroutine);
        delay_us = STALL_POLL_US;
    }
}

void jobs_await_transfer(struct process *process)
{
    await_disk(process, world_pick_us(process->node->world, process->node->sync_delay) / 10);
}

int jobs_await_sync(struct process *process, const char *path, struct error *err)
{
    await_disk(process, world_pick_us(process->node->world, process->node->sync_delay));
    return process->node->syncs_fail ? file_error(err, EIO, "sync", path) : 0;
}
