/* A fiber is a task that resumes a coroutine. It takes its stack when it first runs, so a burst of fibers that never
 * wait shares one. */
#include "common/io/fiber.h"

#include "common/base/mem.h"
#include "common/io/backend.h"

struct fiber {
    struct io *io;
    void (*body)(void *argument);
    void *argument;
    struct fiber_group *group;
    struct coroutine *coroutine;
    struct io_task resume;

    /* While it waits. */
    struct list_link cond_link;
    struct list_link waiting_link;
    struct io_timer timeout;
    enum error_code wait_result;
};

static void resume(struct io_task *task)
{
    struct fiber *fiber = CONTAINER_OF(task, struct fiber, resume);
    struct io *io = fiber->io;
    if (fiber->coroutine == NULL)
        fiber->coroutine = coroutine_new(io->stacks, fiber->body, fiber->argument);
    io->current_fiber = fiber;
    bool ended = coroutine_resume(fiber->coroutine);
    io->current_fiber = NULL;
    if (!ended)
        return;
    if (fiber->group != NULL && --fiber->group->running == 0)
        fiber_cond_broadcast(&fiber->group->idle);
    free(fiber);
}

static struct fiber *current(struct io *io)
{
    ASSERT(io->current_fiber != NULL); /* callbacks never yield */
    return io->current_fiber;
}

static void wake(struct fiber *fiber, enum error_code result)
{
    list_remove(&fiber->cond_link);
    list_remove(&fiber->waiting_link);
    io_timer_stop(fiber->io, &fiber->timeout);
    fiber->wait_result = result;
    io_defer(fiber->io, &fiber->resume, IO_PHASE_RUN);
}

static void time_out(struct io_timer *timer)
{
    wake(CONTAINER_OF(timer, struct fiber, timeout), ERR_TIMEOUT);
}

void fiber_group_spawn(struct io *io, struct fiber_group *group, void (*body)(void *argument), void *argument)
{
    struct fiber *fiber = mem_alloc(sizeof(*fiber));
    *fiber = (struct fiber){
        .io = io, .body = body, .argument = argument, .group = group, .resume.run = resume, .timeout.fire = time_out};
    if (group != NULL)
        group->running++;
    io_defer(io, &fiber->resume, IO_PHASE_RUN);
}

void fiber_spawn(struct io *io, void (*body)(void *argument), void *argument)
{
    fiber_group_spawn(io, NULL, body, argument);
}

int fiber_cond_wait(struct io *io, struct fiber_cond *cond, uint64_t deadline_ms, struct error *err)
{
    struct fiber *fiber = current(io);
    fiber->wait_result = ERR_SHUTDOWN;
    if (!io->draining) {
        list_append(&cond->waiters, &fiber->cond_link);
        list_append(&io->waiting_fibers, &fiber->waiting_link);
        io_timer_start(io, &fiber->timeout, deadline_ms);
        coroutine_suspend(fiber->coroutine);
    }
    if (fiber->wait_result == ERR_NONE)
        return 0;
    return error_set(err, fiber->wait_result,
                     fiber->wait_result == ERR_TIMEOUT ? "Timed out" : "Server shutdown in progress");
}

void fiber_cond_signal(struct fiber_cond *cond)
{
    if (cond->waiters.first != NULL)
        wake(CONTAINER_OF(cond->waiters.first, struct fiber, cond_link), ERR_NONE);
}

void fiber_cond_broadcast(struct fiber_cond *cond)
{
    while (cond->waiters.first != NULL)
        fiber_cond_signal(cond);
}

void fiber_interrupt_all(struct io *io)
{
    LIST_FOR_EACH (fiber, &io->waiting_fibers, struct fiber, waiting_link)
        wake(fiber, ERR_SHUTDOWN);
}

int fiber_sleep(struct io *io, uint64_t duration_ms, struct error *err)
{
    struct fiber_cond never = {0};
    struct error ending;
    uint64_t deadline_ms = io->now_ms + MIN(duration_ms, NO_DEADLINE - io->now_ms);
    if (fiber_cond_wait(io, &never, deadline_ms, &ending) == 0 || ending.code == ERR_TIMEOUT)
        return 0;
    *err = ending;
    return -1;
}

void fiber_yield(struct io *io)
{
    struct fiber *fiber = current(io);
    io_defer(io, &fiber->resume, IO_PHASE_NEXT_TURN);
    coroutine_suspend(fiber->coroutine);
}

size_t fiber_stack_left(struct io *io)
{
    return coroutine_stack_left(current(io)->coroutine);
}

/* Unlike a cond wait, draining does not end this one. */
void fiber_group_join(struct io *io, struct fiber_group *group)
{
    while (group->running > 0) {
        struct fiber *fiber = current(io);
        list_append(&group->idle.waiters, &fiber->cond_link);
        coroutine_suspend(fiber->coroutine);
    }
}

struct fiber_job {
    struct io_job job;
    void (*work)(void *argument);
    void *argument;
    struct fiber *fiber;
};

static void do_fiber_job(struct io_job *job)
{
    struct fiber_job *fiber_job = CONTAINER_OF(job, struct fiber_job, job);
    fiber_job->work(fiber_job->argument);
}

static void end_fiber_job(struct io_job *job)
{
    wake(CONTAINER_OF(job, struct fiber_job, job)->fiber, ERR_NONE);
}

void fiber_run_job(struct io *io, enum io_lane lane, void (*work)(void *argument), void *argument)
{
    struct fiber_job fiber_job = {{.work = do_fiber_job, .done = end_fiber_job}, work, argument, current(io)};
    io_submit(io, lane, &fiber_job.job);
    coroutine_suspend(fiber_job.fiber->coroutine);
}
