/* One mapping holds, from low addresses to high: a guard, the stack, and the struct coroutine.
 * A pooled coroutine is parked inside run_bodies(), so using it again costs one switch. */
#include "common/io/coroutine.h"

#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>

#include "common/io/fiber.h"

/* Wider than any frame of ours, and a whole number of pages on every system. */
#define GUARD_BYTES (64 * KIB)
#define POOL_STACKS_MAX 512
/* A stack that has grown past this depth is unmapped rather than pooled. */
#define POOLED_DEPTH_BYTES_MAX (128 * KIB)
#define TRIPWIRE_WORDS 128

/* gcc has no __has_feature, and clang no __SANITIZE_ADDRESS__; asan_interface.h defines the former where it lacks. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define SWITCH_BEGINS(fake_stack, bottom, bytes) __sanitizer_start_switch_fiber((fake_stack), (bottom), (bytes))
#define SWITCH_ENDED(fake_stack, bottom, bytes) __sanitizer_finish_switch_fiber((fake_stack), (bottom), (bytes))
#else
#define SWITCH_BEGINS(fake_stack, bottom, bytes) ((void)(fake_stack))
#define SWITCH_ENDED(fake_stack, bottom, bytes) ((void)(fake_stack))
#endif

/* Boost.Context gives these C linkage, but declares them only in a C++ header. */
struct fcontext_transfer {
    void *from;
    void *data;
};
struct fcontext_transfer jump_fcontext(void *to, void *data);
void *make_fcontext(void *stack_top, size_t stack_bytes, void (*entry)(struct fcontext_transfer transfer));

struct coroutine {
    void *context;                /* of the side that is not running */
    void (*body)(void *argument); /* NULL once it has returned */
    void *argument;
    uint8_t *stack_bottom;
    const void *resumer_stack_bottom; /* for AddressSanitizer */
    size_t resumer_stack_bytes;
    struct coroutine_pool *pool;
    struct list_link link;
};

#define USABLE_STACK_BYTES (FIBER_STACK_BYTES - sizeof(struct coroutine))

static void switch_into(struct coroutine *coroutine)
{
    void *fake_stack = NULL;
    SWITCH_BEGINS(&fake_stack, coroutine->stack_bottom, USABLE_STACK_BYTES);
    coroutine->context = jump_fcontext(coroutine->context, coroutine).from;
    SWITCH_ENDED(fake_stack, NULL, NULL);
}

void coroutine_suspend(struct coroutine *coroutine)
{
    void *fake_stack = NULL;
    SWITCH_BEGINS(&fake_stack, coroutine->resumer_stack_bottom, coroutine->resumer_stack_bytes);
    coroutine->context = jump_fcontext(coroutine->context, NULL).from;
    SWITCH_ENDED(fake_stack, &coroutine->resumer_stack_bottom, &coroutine->resumer_stack_bytes);
}

/* This frame never returns, so it must leave no poison on memory that is about to be unmapped. */
__attribute__((no_sanitize("address"))) static void run_bodies(struct fcontext_transfer transfer)
{
    struct coroutine *coroutine = transfer.data;
    coroutine->context = transfer.from;
    SWITCH_ENDED(NULL, &coroutine->resumer_stack_bottom, &coroutine->resumer_stack_bytes);
    while (coroutine->body != NULL) {
        coroutine->body(coroutine->argument);
        coroutine->body = NULL;
        coroutine_suspend(coroutine);
    }
    SWITCH_BEGINS(NULL, coroutine->resumer_stack_bottom, coroutine->resumer_stack_bytes);
    jump_fcontext(coroutine->context, NULL);
}

static struct coroutine *map_coroutine(struct coroutine_pool *pool)
{
    uint8_t *mapping = mmap(NULL, GUARD_BYTES + FIBER_STACK_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping, GUARD_BYTES, PROT_NONE) < 0)
        PANIC("cannot map a fiber's stack: %s", strerror(errno));
    uint8_t *bottom = mapping + GUARD_BYTES;
    struct coroutine *coroutine = (void *)(bottom + USABLE_STACK_BYTES);
    coroutine->stack_bottom = bottom;
    coroutine->pool = pool;
    coroutine->context = make_fcontext(coroutine, USABLE_STACK_BYTES, run_bodies);
    return coroutine;
}

static void unmap_coroutine(struct coroutine *coroutine)
{
    switch_into(coroutine); /* with no body it exits, which frees the sanitizer's records of it */
    munmap(coroutine->stack_bottom - GUARD_BYTES, GUARD_BYTES + FIBER_STACK_BYTES);
}

/* Fresh pages are zero, and a deep chain of calls leaves return addresses. Unlike mincore(), this needs no system call.
 * A single huge frame can step over the tripwire; that costs only memory, and the pool is bounded. */
__attribute__((no_sanitize("address", "undefined"))) static bool has_run_deep(const struct coroutine *coroutine)
{
    const uint64_t *tripwire = (const void *)(coroutine->stack_bottom + FIBER_STACK_BYTES - POOLED_DEPTH_BYTES_MAX);
    uint64_t bits = 0;
    for (size_t i = 0; i < TRIPWIRE_WORDS; i++)
        bits |= tripwire[i];
    return bits != 0;
}

void coroutine_pool_fini(struct coroutine_pool *pool)
{
    while (pool->idle.len > 0)
        unmap_coroutine(LIST_ITEM(list_pop(&pool->idle), struct coroutine, link));
}

struct coroutine *coroutine_new(struct coroutine_pool *pool, void (*body)(void *argument), void *argument)
{
    struct coroutine *coroutine = LIST_ITEM(list_pop(&pool->idle), struct coroutine, link);
    if (coroutine == NULL)
        coroutine = map_coroutine(pool);
    coroutine->body = body;
    coroutine->argument = argument;
    return coroutine;
}

bool coroutine_resume(struct coroutine *coroutine)
{
    switch_into(coroutine);
    if (coroutine->body != NULL)
        return false;
    struct list *idle = &coroutine->pool->idle;
    if (idle->len >= POOL_STACKS_MAX || has_run_deep(coroutine))
        unmap_coroutine(coroutine);
    else
        list_insert(idle, &coroutine->link, idle->first); /* the warmest stack is used first */
    return true;
}

size_t coroutine_stack_left(const struct coroutine *coroutine)
{
    return (size_t)((const uint8_t *)__builtin_frame_address(0) - coroutine->stack_bottom);
}
