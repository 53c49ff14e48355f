#include "common/io/timer_heap.h"

#include "common/base/mem.h"

#define CAPACITY_MIN ((size_t)32)

static bool fires_before(const struct io_timer *a, const struct io_timer *b)
{
    return a->deadline_ms != b->deadline_ms ? a->deadline_ms < b->deadline_ms : a->sequence < b->sequence;
}

static void place(struct timer_heap *heap, struct io_timer *timer, size_t position)
{
    heap->timers[position] = timer;
    timer->heap_position = position;
}

/* Moves the hole at `position` to where `timer` belongs, and puts it there. */
static void settle(struct timer_heap *heap, struct io_timer *timer, size_t position)
{
    for (; position > 1 && fires_before(timer, heap->timers[position / 2]); position /= 2)
        place(heap, heap->timers[position / 2], position);
    for (size_t child; (child = position * 2) <= heap->len; position = child) {
        if (child < heap->len && fires_before(heap->timers[child + 1], heap->timers[child]))
            child++;
        if (!fires_before(heap->timers[child], timer))
            break;
        place(heap, heap->timers[child], position);
    }
    place(heap, timer, position);
}

void timer_heap_fini(struct timer_heap *heap)
{
    free(heap->timers);
    *heap = (struct timer_heap){0};
}

void timer_heap_set(struct timer_heap *heap, struct io_timer *timer, uint64_t deadline)
{
    timer->deadline_ms = deadline;
    timer->sequence = heap->next_sequence++;
    if (timer->heap_position == 0) {
        timer->heap_position = ++heap->len;
        if (heap->len >= heap->capacity) {
            heap->capacity = MAX(heap->capacity * 2, CAPACITY_MIN);
            heap->timers = mem_realloc(heap->timers, heap->capacity * sizeof(*heap->timers));
        }
    }
    settle(heap, timer, timer->heap_position);
}

void timer_heap_remove(struct timer_heap *heap, struct io_timer *timer)
{
    size_t position = timer->heap_position;
    if (position == 0)
        return;
    ASSERT(position <= heap->len && heap->timers[position] == timer);
    timer->heap_position = 0;
    struct io_timer *last = heap->timers[heap->len--];
    if (last != timer)
        settle(heap, last, position);
}
