/* The half of the loop that all backends share: tasks, timers, jobs and the log. */
#include <stdarg.h>
#include <stdio.h>

#include "common/base/line.h"
#include "common/io/backend.h"
#include "common/io/stopwatch.h"

#define LOG_LINE_BYTES_MAX 2048

uint64_t io_now_ms(struct io *io)
{
    return io->now_ms;
}

uint64_t io_exact_now_ms(struct io *io)
{
    return io->backend->exact_now_ms(io);
}

uint64_t io_stopwatch_us(struct io *io)
{
    return io->backend->stopwatch_us(io);
}

uint64_t io_busy_us(struct io *io)
{
    return io->backend->busy_us(io);
}

uint64_t io_wall_us(struct io *io)
{
    return io->backend->wall_us(io);
}

uint64_t io_random(struct io *io)
{
    return rng_next(&io->random);
}

void io_log(struct io *io, enum log_level level, const char *format, ...)
{
    static const char *const level_names[] = {"debug", "info", "warning", "error"};
    if (level < io->log_level)
        return;
    char text[LOG_LINE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    struct buf line = {0};
    buf_put_one_line(&line, text);
    io->backend->log(io, level_names[level], buf_string(&line));
    buf_fini(&line);
}

void io_halt(struct io *io, const struct error *reason)
{
    io_log(io, LOG_ERROR, "halting: %s", reason->message);
    io->backend->halt(io, reason);
}

void io_defer(struct io *io, struct io_task *task, enum io_phase phase)
{
    if (task->link.list == NULL)
        list_append(&io->tasks[phase], &task->link);
}

void io_task_cancel(struct io_task *task)
{
    list_remove(&task->link);
}

void io_post(struct io *io, struct io_task *task)
{
    io->backend->post(io, task);
}

bool io_has_tasks(const struct io *io)
{
    for (size_t phase = 0; phase < ARRAY_LEN(io->tasks); phase++) {
        if (io->tasks[phase].first != NULL)
            return true;
    }
    return false;
}

static void run_tasks(struct io *io)
{
    for (enum io_phase phase = IO_PHASE_RUN; phase < IO_PHASE_NEXT_TURN;) {
        struct io_task *task = LIST_ITEM(list_pop(&io->tasks[phase]), struct io_task, link);
        if (task == NULL) {
            phase++;
            continue;
        }
        task->run(task);
        phase = IO_PHASE_RUN;
    }
    for (struct list_link *link; (link = list_pop(&io->tasks[IO_PHASE_NEXT_TURN])) != NULL;)
        list_append(&io->tasks[IO_PHASE_RUN], link);
}

void io_timer_start(struct io *io, struct io_timer *timer, uint64_t deadline_ms)
{
    if (deadline_ms == NO_DEADLINE)
        timer_heap_remove(&io->timers, timer);
    else /* never ahead of timers that are already due, or one that restarts itself in the past would starve them */
        timer_heap_set(&io->timers, timer, MAX(deadline_ms, io->now_ms));
}

void io_timer_stop(struct io *io, struct io_timer *timer)
{
    timer_heap_remove(&io->timers, timer);
}

/* A timer that is set while this runs waits for the next turn, so that the turn ends. */
static void fire_timers(struct io *io)
{
    uint64_t first_new_sequence = io->timers.next_sequence;
    for (;;) {
        struct io_timer *timer = timer_heap_first(&io->timers);
        if (timer == NULL || timer->deadline_ms > io->now_ms || timer->sequence >= first_new_sequence)
            return;
        timer_heap_remove(&io->timers, timer);
        timer->fire(timer);
    }
}

void io_finish_turn(struct io *io)
{
    fire_timers(io);
    run_tasks(io);
}

void io_submit(struct io *io, enum io_lane lane, struct io_job *job)
{
    io->jobs_running++;
    io->backend->submit(io, lane, job);
}

void io_complete_job(struct io *io, struct io_job *job)
{
    io->jobs_running--;
    job->done(job);
}

void io_drain(struct io *io)
{
    ASSERT(io->current_fiber == NULL);
    io->draining = true;
    fiber_interrupt_all(io);
    do {
        run_tasks(io);
        io->backend->await_jobs(io);
    } while (io_has_tasks(io) || io->jobs_running > 0);
}

void io_fini(struct io *io)
{
    timer_heap_fini(&io->timers);
    while (io->spare_buffer_count > 0)
        buf_fini(&io->spare_buffers[--io->spare_buffer_count]);
}
