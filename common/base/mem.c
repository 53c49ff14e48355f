#include "common/base/mem.h"

#include <string.h>

#include "common/base/assert.h"

static void *checked(void *memory)
{
    if (memory == NULL)
        PANIC("out of memory");
    return memory;
}

void *mem_alloc(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *mem_zalloc(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_realloc(void *memory, size_t size)
{
    return checked(realloc(memory, MAX(size, 1)));
}

char *mem_strdup(const char *text)
{
    return checked(strdup(text));
}
