/* Timers by deadline, and among equal deadlines in the order that they were set. A zeroed heap is empty. */
#pragma once

#include "common/io/io.h"

struct timer_heap {
    struct io_timer **timers; /* from position 1 */
    size_t len;
    size_t capacity;
    uint64_t next_sequence;
};

void timer_heap_fini(struct timer_heap *heap);
/* Adds the timer, or moves it. */
void timer_heap_set(struct timer_heap *heap, struct io_timer *timer, uint64_t deadline);
/* Does nothing to a timer that is stopped. */
void timer_heap_remove(struct timer_heap *heap, struct io_timer *timer);

static inline struct io_timer *timer_heap_first(const struct timer_heap *heap)
{
    return heap->len == 0 ? NULL : heap->timers[1];
}

static inline uint64_t timer_heap_deadline(const struct timer_heap *heap)
{
    return heap->len == 0 ? NO_DEADLINE : heap->timers[1]->deadline_ms;
}
