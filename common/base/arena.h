/* Memory that is freed all at once. A zeroed arena is ready for use, and holds nothing until then. */
#pragma once

#include <stdarg.h>

#include "common/base/slice.h"

struct arena {
    struct arena_block *block; /* the newest */
    size_t used;               /* of that block */
    size_t reserved_bytes;     /* in all blocks, for quotas */
};

/* Zeroed objects. */
#define ARENA_NEW(arena, type) ((type *)arena_zalloc((arena), 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zalloc((arena), (count), sizeof(type)))

/* Aligned for any type; not zeroed. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((malloc, returns_nonnull));
void *arena_zalloc(struct arena *arena, size_t count, size_t size) __attribute__((malloc, returns_nonnull));

/* The copy is followed by a zero byte, which `len` does not count. Its `data` is never NULL. */
struct slice arena_copy(struct arena *arena, struct slice bytes);
char *arena_string(struct arena *arena, struct slice bytes);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Frees every object, but keeps one small block for the next user. */
void arena_reset(struct arena *arena);
/* Frees everything. The arena may be used again. */
void arena_fini(struct arena *arena);

/* A growing array in an arena: `VEC(struct column) columns = {0}; VEC_PUSH(arena, &columns, column);`.
 * Pushing may move the items. Give a vector that crosses functions a name: `struct columns VEC_OF(struct column);`. */
#define VEC_OF(type) \
    { \
        type *items; \
        size_t len; \
        size_t capacity; \
    }
#define VEC(type) struct VEC_OF(type)

#define VEC_PUSH(arena, vec, ...) \
    do { \
        __typeof__(*(vec)->items) pushed_item = __VA_ARGS__; \
        if ((vec)->len == (vec)->capacity) \
            (vec)->items = arena_grow((arena), (vec)->items, &(vec)->capacity, sizeof(pushed_item)); \
        (vec)->items[(vec)->len++] = pushed_item; \
    } while (0)

/* For VEC_PUSH: a copy of a full array with twice the room. */
void *arena_grow(struct arena *arena, const void *items, size_t *capacity, size_t item_size);
