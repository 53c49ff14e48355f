#include "common/base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdio.h>

#include "common/base/assert.h"
#include "common/base/mem.h"

#define ALIGNMENT ((size_t)16)
#define BLOCK_BYTES_MIN (2 * KIB)
#define BLOCK_BYTES_MAX (256 * KIB)
#define KEPT_BLOCK_BYTES_MAX (32 * KIB)

struct arena_block {
    struct arena_block *older;
    size_t capacity;
    _Alignas(ALIGNMENT) uint8_t bytes[];
};

static struct arena_block *block_new(struct arena *arena, size_t capacity, struct arena_block *older)
{
    struct arena_block *block = mem_alloc(sizeof(*block) + capacity);
    block->older = older;
    block->capacity = capacity;
    ASAN_POISON_MEMORY_REGION(block->bytes, capacity);
    arena->reserved_bytes += capacity;
    return block;
}

static void blocks_free(struct arena_block *block)
{
    while (block != NULL) {
        struct arena_block *older = block->older;
        free(block);
        block = older;
    }
}

static void *alloc_in_new_block(struct arena *arena, size_t size)
{
    /* A large object gets a block of its own behind the newest, whose free room stays in use. */
    if (arena->block != NULL && size > BLOCK_BYTES_MAX / 4) {
        arena->block->older = block_new(arena, size, arena->block->older);
        return arena->block->older->bytes;
    }
    size_t capacity = arena->block == NULL ? BLOCK_BYTES_MIN : MIN(arena->block->capacity * 2, BLOCK_BYTES_MAX);
    arena->block = block_new(arena, MAX(capacity - sizeof(struct arena_block), size), arena->block);
    arena->used = size;
    return arena->block->bytes;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    ASSERT(size <= SIZE_MAX / 2);
    size_t padded = (size + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
    void *memory;
    if (LIKELY(arena->block != NULL && padded <= arena->block->capacity - arena->used)) {
        memory = arena->block->bytes + arena->used;
        arena->used += padded;
    } else {
        memory = alloc_in_new_block(arena, padded);
    }
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_zalloc(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    ASSERT(!__builtin_mul_overflow(count, size, &total));
    return memset(arena_alloc(arena, total), 0, total);
}

char *arena_string(struct arena *arena, struct slice bytes)
{
    char *copy = arena_alloc(arena, bytes.len + 1);
    if (bytes.len > 0)
        memcpy(copy, bytes.data, bytes.len);
    copy[bytes.len] = '\0';
    return copy;
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    return slice_of(arena_string(arena, bytes), bytes.len);
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
    va_list measured;
    va_copy(measured, arguments);
    int len = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    ASSERT(len >= 0);
    char *text = arena_alloc(arena, (size_t)len + 1);
    vsnprintf(text, (size_t)len + 1, format, arguments);
    return text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_grow(struct arena *arena, const void *items, size_t *capacity, size_t item_size)
{
    size_t old_bytes = *capacity * item_size;
    *capacity = MAX(*capacity * 2, 4);
    void *grown = arena_alloc(arena, *capacity * item_size);
    if (old_bytes > 0)
        memcpy(grown, items, old_bytes);
    return grown;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->block;
    if (kept == NULL || kept->capacity > KEPT_BLOCK_BYTES_MAX) {
        arena_fini(arena);
        return;
    }
    blocks_free(kept->older);
    kept->older = NULL;
    ASAN_POISON_MEMORY_REGION(kept->bytes, kept->capacity);
    arena->used = 0;
    arena->reserved_bytes = kept->capacity;
}

void arena_fini(struct arena *arena)
{
    blocks_free(arena->block);
    *arena = (struct arena){0};
}
