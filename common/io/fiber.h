/* Fibers: straight-line code that waits without blocking its loop. A function that "yields" needs a fiber.
 * A wait fails with ERR_TIMEOUT at its deadline, and with ERR_SHUTDOWN once io_drain() has begun. */
#pragma once

#include "common/io/io.h"

/* Address space, with a guard page below it. Only the pages that are touched take memory. */
#define FIBER_STACK_BYTES (1 * MIB)

/* Starts in IO_PHASE_RUN, and ends when `body` returns. Stacks are pooled, so this is cheap. */
void fiber_spawn(struct io *io, void (*body)(void *argument), void *argument);

/* Fails only with ERR_SHUTDOWN. */
MUST_CHECK int fiber_sleep(struct io *io, uint64_t duration_ms, struct error *err);
/* Lets the loop take in events and run other fibers. Long computations call it now and then. */
void fiber_yield(struct io *io);
/* For recursive code, which refuses its input rather than overflow. */
size_t fiber_stack_left(struct io *io);

/* A queue of waiting fibers. A zeroed one is ready. It has no memory of signals, so wait in a loop on a condition. */
struct fiber_cond {
    struct list waiters;
};

MUST_CHECK int fiber_cond_wait(struct io *io, struct fiber_cond *cond, uint64_t deadline_ms, struct error *err);
/* These do not yield, so callbacks may use them. A woken fiber does not touch the cond again. */
void fiber_cond_signal(struct fiber_cond *cond);
void fiber_cond_broadcast(struct fiber_cond *cond);

/* Counts work that borrows from a fiber's stack. A zeroed one is ready. */
struct fiber_group {
    size_t running;
    struct fiber_cond idle;
};

void fiber_group_spawn(struct io *io, struct fiber_group *group, void (*body)(void *argument), void *argument);
/* Yields until the group's fibers have ended. It cannot fail: their own waits are bounded. */
void fiber_group_join(struct io *io, struct fiber_group *group);

/* Runs `work` as a job (see io.h) and yields until it has finished. */
void fiber_run_job(struct io *io, enum io_lane lane, void (*work)(void *argument), void *argument);
