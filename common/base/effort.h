/* Lets a long computation share its thread, and be stopped. A step is about the work of looking at one byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define EFFORT_STEPS_PER_PAUSE ((size_t)1 << 20)

struct effort {
    size_t steps;                         /* since the last pause */
    bool (*pause)(struct effort *effort); /* may yield; returns whether to give up */
};

/* Returns whether to give up. With no `effort`, the computation runs to its end. */
static inline bool effort_add(struct effort *effort, size_t steps)
{
    if (effort == NULL)
        return false;
    effort->steps += steps;
    if (effort->steps < EFFORT_STEPS_PER_PAUSE)
        return false;
    effort->steps = 0;
    return effort->pause(effort);
}
