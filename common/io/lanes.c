/* The inbox has an eventfd of its own, not a uv_async_t: libuv's loop spins while a sender is inside uv_async_send(),
 * and on a busy machine the wake-up itself tends to preempt the sender there. */
#include "common/io/lanes.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/io/backend.h"
#include "common/io/background.h"

int inbox_init(struct inbox *inbox, struct error *err)
{
    *inbox = (struct inbox){.mutex = PTHREAD_MUTEX_INITIALIZER, .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (inbox->wake_fd < 0)
        return file_error(err, errno, "create", "an eventfd");
    return 0;
}

void inbox_fini(struct inbox *inbox)
{
    close(inbox->wake_fd);
    pthread_mutex_destroy(&inbox->mutex);
}

/* The sender sets `has_mail` and then reads `loop_sleeps`; the loop does the reverse. So one of them sees the other. */
void inbox_wake(struct inbox *inbox)
{
    atomic_store(&inbox->has_mail, true);
    if (atomic_exchange(&inbox->loop_sleeps, false))
        eventfd_write(inbox->wake_fd, 1);
}

bool inbox_begin_sleep(struct inbox *inbox)
{
    atomic_store(&inbox->loop_sleeps, true);
    return !atomic_load(&inbox->has_mail);
}

void inbox_end_sleep(struct inbox *inbox)
{
    atomic_store(&inbox->loop_sleeps, false);
}

void inbox_clear_wake(struct inbox *inbox)
{
    eventfd_t count;
    eventfd_read(inbox->wake_fd, &count);
}

static void inbox_add(struct inbox *inbox, struct list *list, struct list_link *link)
{
    pthread_mutex_lock(&inbox->mutex);
    if (link->list == NULL)
        list_append(list, link);
    pthread_mutex_unlock(&inbox->mutex);
    inbox_wake(inbox);
}

void inbox_post(struct inbox *inbox, struct io_task *task)
{
    inbox_add(inbox, &inbox->posted_tasks, &task->link);
}

static struct list_link *inbox_take(struct inbox *inbox, struct list *list)
{
    pthread_mutex_lock(&inbox->mutex);
    struct list_link *link = list_pop(list);
    pthread_mutex_unlock(&inbox->mutex);
    return link;
}

void inbox_deliver(struct inbox *inbox, struct io *io)
{
    if (!atomic_exchange(&inbox->has_mail, false))
        return;
    /* What arrives from here on waits for the next turn, so that a busy sender cannot starve the network. */
    pthread_mutex_lock(&inbox->mutex);
    size_t job_count = inbox->finished_jobs.len;
    size_t task_count = inbox->posted_tasks.len;
    pthread_mutex_unlock(&inbox->mutex);
    for (; job_count > 0; job_count--)
        io_complete_job(io, LIST_ITEM(inbox_take(inbox, &inbox->finished_jobs), struct io_job, link));
    for (; task_count > 0; task_count--) {
        struct io_task *task = LIST_ITEM(inbox_take(inbox, &inbox->posted_tasks), struct io_task, link);
        task->run(task);
    }
}

static void *run_jobs(void *argument)
{
    struct lane *lane = argument;
    pthread_setname_np(pthread_self(), lane->name);
    if (lane->is_background)
        thread_set_background(true);
    pthread_mutex_lock(&lane->mutex);
    while (!lane->closing) {
        struct io_job *job = LIST_ITEM(list_pop(&lane->jobs), struct io_job, link);
        if (job == NULL) {
            pthread_cond_wait(&lane->has_work, &lane->mutex);
            continue;
        }
        lane->busy_count++;
        pthread_mutex_unlock(&lane->mutex);
        job->work(job);
        inbox_add(lane->inbox, &lane->inbox->finished_jobs, &job->link);
        pthread_mutex_lock(&lane->mutex);
        lane->busy_count--;
    }
    pthread_mutex_unlock(&lane->mutex);
    return NULL;
}

void lane_init(struct lane *lane, const char *name, size_t thread_count_max, bool is_background, struct inbox *inbox)
{
    ASSERT(thread_count_max <= LANE_THREADS_MAX);
    *lane = (struct lane){.name = name,
                          .is_background = is_background,
                          .inbox = inbox,
                          .thread_count_max = thread_count_max,
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .has_work = PTHREAD_COND_INITIALIZER};
}

void lane_fini(struct lane *lane)
{
    pthread_mutex_lock(&lane->mutex);
    ASSERT(lane->jobs.len == 0);
    lane->closing = true;
    pthread_mutex_unlock(&lane->mutex);
    pthread_cond_broadcast(&lane->has_work);
    for (size_t i = 0; i < lane->thread_count; i++)
        pthread_join(lane->threads[i], NULL);
    pthread_cond_destroy(&lane->has_work);
    pthread_mutex_destroy(&lane->mutex);
}

void lane_submit(struct lane *lane, struct io_job *job)
{
    pthread_mutex_lock(&lane->mutex);
    list_append(&lane->jobs, &job->link);
    bool has_free_thread = lane->busy_count + lane->jobs.len <= lane->thread_count;
    pthread_mutex_unlock(&lane->mutex);

    if (has_free_thread) {
        lane->unsignalled_count++;
    } else if (lane->thread_count < lane->thread_count_max) {
        int failure = pthread_create(&lane->threads[lane->thread_count++], NULL, run_jobs, lane);
        if (failure != 0)
            PANIC("cannot start a thread: %s", strerror(failure));
    }
}

void lane_wake(struct lane *lane)
{
    for (; lane->unsignalled_count > 0; lane->unsignalled_count--)
        pthread_cond_signal(&lane->has_work);
}
