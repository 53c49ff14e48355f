/* A function that runs on a stack of its own, and can be suspended. It knows nothing of scheduling. */
#pragma once

#include "common/base/list.h"

struct coroutine;

/* Spare stacks, for one thread. A zeroed pool is empty. */
struct coroutine_pool {
    struct list idle;
};

void coroutine_pool_fini(struct coroutine_pool *pool);

/* `body` starts at the first resume. */
struct coroutine *coroutine_new(struct coroutine_pool *pool, void (*body)(void *argument), void *argument);
/* Runs it until it suspends itself (false), or until `body` returns (true), which frees it. */
bool coroutine_resume(struct coroutine *coroutine);

/* From inside the coroutine only. */
void coroutine_suspend(struct coroutine *coroutine);
size_t coroutine_stack_left(const struct coroutine *coroutine);
