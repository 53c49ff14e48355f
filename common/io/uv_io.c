/* libuv waits for events, one pass per turn. Tasks and timers are ours, so that the simulator orders them alike. */
#include "common/io/uv_io.h"

#include <glib.h>
#include <poll.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "common/base/mem.h"
#include "common/io/uv_loop.h"

static uint64_t read_clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static uint64_t exact_now_ms(struct io *io)
{
    return read_clock_us(CLOCK_BOOTTIME) / 1000 + 1;
}

static uint64_t stopwatch_us(struct io *io)
{
    return read_clock_us(CLOCK_MONOTONIC);
}

static uint64_t wall_us(struct io *io)
{
    return read_clock_us(CLOCK_REALTIME);
}

static uint64_t busy_us(struct io *io)
{
    return read_clock_us(CLOCK_THREAD_CPUTIME_ID);
}

static void write_log(struct io *io, const char *level, const char *line)
{
    uint64_t now_ms = wall_us(io) / 1000;
    time_t seconds = (time_t)(now_ms / 1000);
    struct tm utc;
    char date[32];
    strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    fprintf(stderr, "%s.%03uZ %s: %s\n", date, (unsigned)(now_ms % 1000), level, line);
}

static void halt(struct io *io, const struct error *reason)
{
    struct uv_io *uv = uv_io_of(io);
    if (uv->halting != NULL)
        uv->halting(uv->halting_argument, reason);
    _exit(EXIT_HALTED);
}

void uv_io_on_halt(struct io *io, void (*halting)(void *argument, const struct error *reason), void *argument)
{
    uv_io_of(io)->halting = halting;
    uv_io_of(io)->halting_argument = argument;
}

static void submit(struct io *io, enum io_lane lane, struct io_job *job)
{
    lane_submit(&uv_io_of(io)->lanes[lane], job);
}

/* Only once the turn is over: a thread that wakes may take the loop's processor, while peers wait for its output. */
static void wake_lanes(struct uv_io *uv)
{
    for (size_t i = 0; i < IO_LANE_COUNT; i++)
        lane_wake(&uv->lanes[i]);
}

static void await_jobs(struct io *io)
{
    wake_lanes(uv_io_of(io));
    struct inbox *inbox = &uv_io_of(io)->inbox;
    if (io->jobs_running > 0 && !io_has_tasks(io) && inbox_begin_sleep(inbox)) {
        poll(&(struct pollfd){.fd = inbox->wake_fd, .events = POLLIN}, 1, -1);
        inbox_clear_wake(inbox);
    }
    inbox_end_sleep(inbox);
    io->now_ms = exact_now_ms(io);
    inbox_deliver(inbox, io);
}

static void post(struct io *io, struct io_task *task)
{
    inbox_post(&uv_io_of(io)->inbox, task);
}

static const struct io_backend uv_backend = {
    .exact_now_ms = exact_now_ms,
    .stopwatch_us = stopwatch_us,
    .wall_us = wall_us,
    .busy_us = busy_us,
    .log = write_log,
    .halt = halt,
    .submit = submit,
    .await_jobs = await_jobs,
    .post = post,
    .net = &socket_backend,
    .files = &posix_file_backend,
    .stores = &leveldb_backend,
};

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < files.rlim_max) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void on_inbox_wake(uv_poll_t *handle, int status, int events)
{
    inbox_clear_wake(&CONTAINER_OF(handle, struct uv_io, inbox_poll)->inbox);
}

int uv_io_new(struct io **io, struct error *err)
{
    prepare_process();
    struct uv_io *uv = MEM_NEW(struct uv_io);
    if (inbox_init(&uv->inbox, err) < 0) {
        free(uv);
        return -1;
    }
    int status = uv_random(NULL, NULL, &uv->io.random, sizeof(uv->io.random), 0, NULL);
    if (status < 0 || (status = uv_loop_init(&uv->loop)) < 0) {
        inbox_fini(&uv->inbox);
        free(uv);
        return error_set(err, ERR_IO, "cannot create an event loop: %s", uv_strerror(status));
    }
    uv->io.backend = &uv_backend;
    uv->io.now_ms = exact_now_ms(&uv->io);
    uv->io.log_level = g_strcmp0(getenv("SHOAL_LOG"), "debug") == 0 ? LOG_DEBUG : LOG_INFO;
    uv->io.stacks = &uv->stacks;
    uv->read_buffer = mem_alloc(READ_BUFFER_BYTES);
    lane_init(&uv->lanes[IO_LANE_LOG], "shoal-log", 1, false, &uv->inbox);
    lane_init(&uv->lanes[IO_LANE_STORE], "shoal-store", 1, true, &uv->inbox);
    lane_init(&uv->lanes[IO_LANE_BACKGROUND], "shoal-jobs", LANE_THREADS_MAX, true, &uv->inbox);
    lane_init(&uv->lanes[IO_LANE_LOOKUP], "shoal-lookup", LANE_THREADS_MAX, false, &uv->inbox);

    uv_timer_init(&uv->loop, &uv->alarm);
    if (uv_poll_init(&uv->loop, &uv->inbox_poll, uv->inbox.wake_fd) < 0)
        PANIC("cannot watch an eventfd");
    uv_poll_start(&uv->inbox_poll, UV_READABLE, on_inbox_wake);
    *io = &uv->io;
    return 0;
}

void uv_io_begin_turn(struct uv_io *uv)
{
    if (!uv->polling)
        return;
    uv->polling = false;
    inbox_end_sleep(&uv->inbox);
    uv->io.now_ms = exact_now_ms(&uv->io);
}

/* libuv may fire a due timer before it polls, and would then block with no timeout. */
static void on_alarm(uv_timer_t *alarm)
{
    uv_stop(alarm->loop);
}

static void poll_events(struct uv_io *uv)
{
    wake_lanes(uv);
    uint64_t deadline_ms = timer_heap_deadline(&uv->io.timers);
    bool may_block = !io_has_tasks(&uv->io) && deadline_ms > uv->io.now_ms && inbox_begin_sleep(&uv->inbox);
    if (may_block && deadline_ms != NO_DEADLINE)
        uv_timer_start(&uv->alarm, on_alarm, deadline_ms - uv->io.now_ms, 0);
    uv->polling = true;
    uv_run(&uv->loop, may_block ? UV_RUN_ONCE : UV_RUN_NOWAIT);
    uv_timer_stop(&uv->alarm);
    uv_io_begin_turn(uv);
}

void uv_io_run(struct io *io)
{
    struct uv_io *uv = uv_io_of(io);
    uv_update_time(&uv->loop);
    io->now_ms = exact_now_ms(io);
    while (!atomic_exchange(&uv->stopping, false)) {
        poll_events(uv);
        inbox_deliver(&uv->inbox, io);
        io_finish_turn(io);
    }
}

void uv_io_stop(struct io *io)
{
    struct uv_io *uv = uv_io_of(io);
    atomic_store(&uv->stopping, true);
    inbox_wake(&uv->inbox);
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    uv_io_of(handle->data)->last_signal = number;
    uv_io_stop(handle->data);
}

int uv_io_last_signal(struct io *io)
{
    return uv_io_of(io)->last_signal;
}

void uv_io_stop_on_signals(struct io *io)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    struct uv_io *uv = uv_io_of(io);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        uv_signal_init(&uv->loop, &uv->signals[i]);
        uv->signals[i].data = io;
        uv_signal_start(&uv->signals[i], on_stop_signal, numbers[i]);
    }
}

void uv_io_free(struct io *io)
{
    struct uv_io *uv = uv_io_of(io);
    lookups_fini(&uv->lookups);
    io_drain(io);
    for (size_t i = 0; i < IO_LANE_COUNT; i++)
        lane_fini(&uv->lanes[i]);
    for (size_t i = 0; i < ARRAY_LEN(uv->signals); i++) {
        if (uv->signals[i].data != NULL)
            uv_close((uv_handle_t *)&uv->signals[i], NULL);
    }
    uv_close((uv_handle_t *)&uv->alarm, NULL);
    uv_close((uv_handle_t *)&uv->inbox_poll, NULL);
    /* Sockets do not keep a loop alive, so one that was left open fails the assert instead of hanging here. */
    uv_run(&uv->loop, UV_RUN_DEFAULT);
    ASSERT(uv_loop_close(&uv->loop) == 0);

    inbox_fini(&uv->inbox);
    send_batcher_fini(&uv->batcher);
    coroutine_pool_fini(&uv->stacks);
    io_fini(io);
    free(uv->read_buffer);
    free(uv);
}
