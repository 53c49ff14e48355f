/* Tasks, timers, fibers and jobs. */
#include <pthread.h>

#include "common/io/uv_io.h"
#include "tests/unit/io/rig.h"

struct marker {
    struct io_task task;
    struct io *io;
    struct buf *trace;
    char name;
    struct marker *then;
};

static void mark(struct io_task *task)
{
    struct marker *marker = CONTAINER_OF(task, struct marker, task);
    buf_put_byte(marker->trace, (uint8_t)marker->name);
    if (marker->then != NULL)
        io_defer(marker->io, &marker->then->task, IO_PHASE_RUN);
}

RIG_TEST(tasks_run_from_the_earliest_phase)
{
    struct buf trace = {0};
    struct marker markers[6];
    for (size_t i = 0; i < ARRAY_LEN(markers); i++)
        markers[i] = (struct marker){{mark}, rig->io, &trace, (char)('a' + i)};
    markers[0].then = &markers[1];
    io_defer(rig->io, &markers[4].task, IO_PHASE_NEXT_TURN);
    io_defer(rig->io, &markers[3].task, IO_PHASE_FLUSH);
    io_defer(rig->io, &markers[0].task, IO_PHASE_BATCH);
    io_defer(rig->io, &markers[2].task, IO_PHASE_BATCH);
    io_defer(rig->io, &markers[2].task, IO_PHASE_BATCH);
    io_defer(rig->io, &markers[5].task, IO_PHASE_RUN);
    io_task_cancel(&markers[5].task);
    fiber_yield(rig->io);
    ck_assert_str_eq(buf_string(&trace), "abcde");
    buf_fini(&trace);
}

struct alarm {
    struct io_timer timer;
    struct io *io;
    uint64_t *last_deadline_ms;
    size_t *fired_count;
};

static void ring(struct io_timer *timer)
{
    struct alarm *alarm = CONTAINER_OF(timer, struct alarm, timer);
    ck_assert_uint_ge(io_now_ms(alarm->io), timer->deadline_ms);
    ck_assert_uint_ge(timer->deadline_ms, *alarm->last_deadline_ms);
    *alarm->last_deadline_ms = timer->deadline_ms;
    ++*alarm->fired_count;
}

RIG_TEST(timers_fire_in_order_unless_stopped)
{
    enum { COUNT = 300, SPREAD_MS = 40 };
    uint64_t last_deadline_ms = 0;
    size_t fired_count = 0;
    struct alarm *alarms = ARENA_ARRAY(&rig->arena, struct alarm, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        alarms[i] = (struct alarm){{ring}, rig->io, &last_deadline_ms, &fired_count};
    for (size_t i = 0; i < 2 * (size_t)COUNT; i++)
        io_timer_start(rig->io, &alarms[i % COUNT].timer, io_now_ms(rig->io) + i * 7919 % 251 % SPREAD_MS);
    for (size_t i = 0; i < COUNT; i += 3)
        io_timer_stop(rig->io, &alarms[i].timer);
    RIG_OK(rig, fiber_sleep(rig->io, SPREAD_MS, &rig->err));
    ck_assert_uint_eq(fired_count, COUNT - COUNT / 3);
}

struct waiters {
    struct io *io;
    struct fiber_cond cond;
    size_t woken_count;
    enum error_code failure;
};

static void wait_for_signal(void *argument)
{
    struct waiters *waiters = argument;
    struct error err;
    if (fiber_cond_wait(waiters->io, &waiters->cond, NO_DEADLINE, &err) == 0)
        waiters->woken_count++;
    else
        waiters->failure = err.code;
}

RIG_TEST(waits_end_by_signal_or_deadline)
{
    enum { COUNT = 600 }; /* more than the pool of stacks keeps */
    struct waiters waiters = {rig->io};
    struct fiber_group group = {0};
    for (size_t i = 0; i < COUNT; i++)
        fiber_group_spawn(rig->io, &group, wait_for_signal, &waiters);
    RIG_FAILS(rig, fiber_cond_wait(rig->io, &waiters.cond, io_now_ms(rig->io) + 2, &rig->err), ERR_TIMEOUT);
    fiber_cond_signal(&waiters.cond);
    fiber_yield(rig->io);
    ck_assert_uint_eq(waiters.woken_count, 1);
    fiber_cond_broadcast(&waiters.cond);
    fiber_group_join(rig->io, &group);
    ck_assert_uint_eq(waiters.woken_count, COUNT);
}

START_TEST(draining_ends_waits)
{
    struct waiters waiters = {0};
    struct error err;
    ck_assert_int_eq(uv_io_new(&waiters.io, &err), 0);
    fiber_spawn(waiters.io, wait_for_signal, &waiters);
    io_drain(waiters.io);
    ck_assert_int_eq(waiters.failure, ERR_SHUTDOWN);
    uv_io_free(waiters.io);
}
END_TEST

static size_t descend(struct io *io)
{
    volatile size_t depth = fiber_stack_left(io) < 64 * KIB ? 0 : descend(io) + 1;
    return depth;
}

RIG_TEST(recursion_can_stop_short_of_the_guard)
{
    ck_assert_uint_gt(fiber_stack_left(rig->io), FIBER_STACK_BYTES - 16 * KIB);
    ck_assert_uint_gt(descend(rig->io), 1000);
}

struct numbered_job {
    struct io_job job;
    size_t number;
    size_t *worked_count;
    size_t *done_count;
    bool in_order;
};

static void count_work(struct io_job *job)
{
    struct numbered_job *numbered = CONTAINER_OF(job, struct numbered_job, job);
    numbered->in_order = (*numbered->worked_count)++ == numbered->number;
}

static void count_done(struct io_job *job)
{
    struct numbered_job *numbered = CONTAINER_OF(job, struct numbered_job, job);
    ck_assert(numbered->in_order && (*numbered->done_count)++ == numbered->number);
}

static void increment(void *counter)
{
    ++*(size_t *)counter;
}

RIG_TEST(a_serial_lane_keeps_its_order)
{
    enum { COUNT = 500 };
    size_t worked_count = 0;
    size_t done_count = 0;
    struct numbered_job *jobs = ARENA_ARRAY(&rig->arena, struct numbered_job, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        jobs[i] = (struct numbered_job){{count_work, count_done}, i, &worked_count, &done_count};
        io_submit(rig->io, IO_LANE_LOG, &jobs[i].job);
    }
    ck_assert_uint_eq(done_count, 0);
    fiber_run_job(rig->io, IO_LANE_LOG, increment, &worked_count);
    ck_assert_uint_eq(done_count, COUNT);
    /* One lost wake-up would hang this. */
    for (size_t i = 0; i < COUNT; i++)
        fiber_run_job(rig->io, IO_LANE_BACKGROUND, increment, &worked_count);
    ck_assert_uint_eq(worked_count, 2 * COUNT + 1);
}

struct rally {
    struct io_task task;
    struct io *loops[2];
    size_t strokes;
};

#define RALLY_STROKES 1000

static void return_ball(struct io_task *task)
{
    struct rally *rally = CONTAINER_OF(task, struct rally, task);
    if (++rally->strokes < RALLY_STROKES) {
        io_post(rally->loops[rally->strokes % 2], task);
        return;
    }
    uv_io_stop(rally->loops[0]);
    uv_io_stop(rally->loops[1]);
}

static void *run_loop(void *io)
{
    uv_io_run(io);
    return NULL;
}

START_TEST(loops_on_two_threads_post_to_each_other)
{
    struct rally rally = {{return_ball}};
    struct error err;
    ck_assert(uv_io_new(&rally.loops[0], &err) == 0 && uv_io_new(&rally.loops[1], &err) == 0);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, run_loop, rally.loops[1]), 0);
    io_post(rally.loops[0], &rally.task);
    uv_io_run(rally.loops[0]);
    pthread_join(thread, NULL);
    ck_assert_uint_eq(rally.strokes, RALLY_STROKES);
    uv_io_free(rally.loops[0]);
    uv_io_free(rally.loops[1]);
}
END_TEST

void add_loop_tests(TCase *tests)
{
    add_on_both(tests, tasks_run_from_the_earliest_phase);
    add_on_both(tests, timers_fire_in_order_unless_stopped);
    add_on_both(tests, waits_end_by_signal_or_deadline);
    add_on_both(tests, recursion_can_stop_short_of_the_guard);
    add_on_both(tests, a_serial_lane_keeps_its_order);
    tcase_add_test(tests, draining_ends_waits);
    tcase_add_test(tests, loops_on_two_threads_post_to_each_other);
}
