/* Heap memory. Allocation aborts rather than return NULL; release with free(). */
#pragma once

#include <stdlib.h>

#include "common/base/compiler.h"

#define MEM_NEW(type) ((type *)mem_zalloc(1, sizeof(type)))
#define MEM_ARRAY(type, count) ((type *)mem_zalloc((count), sizeof(type)))

void *mem_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_zalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *mem_realloc(void *memory, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *text) __attribute__((malloc, returns_nonnull));
