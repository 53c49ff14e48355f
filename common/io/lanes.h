/* The threads that run jobs, and the inbox through which other threads reach a loop.
 * A thread is woken only if it is asleep, so under load neither direction costs a system call. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/io/io.h"

#define LANE_THREADS_MAX 4

struct inbox {
    pthread_mutex_t mutex; /* guards the lists */
    struct list finished_jobs;
    struct list posted_tasks;
    atomic_bool has_mail;
    atomic_bool loop_sleeps;
    int wake_fd; /* an eventfd */
};

MUST_CHECK int inbox_init(struct inbox *inbox, struct error *err);
void inbox_fini(struct inbox *inbox);

/* From any thread. */
void inbox_post(struct inbox *inbox, struct io_task *task);
void inbox_wake(struct inbox *inbox);

/* From the loop. After true it may block until `wake_fd` is readable; either way, inbox_end_sleep() follows. */
bool inbox_begin_sleep(struct inbox *inbox);
void inbox_end_sleep(struct inbox *inbox);
/* Makes `wake_fd` unreadable again. */
void inbox_clear_wake(struct inbox *inbox);
/* Completes the finished jobs and runs the posted tasks. */
void inbox_deliver(struct inbox *inbox, struct io *io);

struct lane {
    const char *name;
    bool is_background; /* see background.h */
    struct inbox *inbox;
    size_t thread_count_max;
    size_t thread_count; /* threads start when they are first needed */
    pthread_t threads[LANE_THREADS_MAX];
    size_t unsignalled_count; /* of jobs for which a thread is free */

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t has_work;
    struct list jobs;
    size_t busy_count;
    bool closing;
};

void lane_init(struct lane *lane, const char *name, size_t thread_count_max, bool is_background, struct inbox *inbox);
/* It must have no jobs. */
void lane_fini(struct lane *lane);
/* A sleeping thread takes the job only after lane_wake(). */
void lane_submit(struct lane *lane, struct io_job *job);
void lane_wake(struct lane *lane);
