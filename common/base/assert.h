/* Asserts stay on in release builds. They are for our own bugs, never for bytes from outside. */
#pragma once

#include "common/base/compiler.h"

#define ASSERT(condition) (LIKELY(condition) ? (void)0 : panic_at(__FILE__, __LINE__, "assert failed: %s", #condition))
#define UNREACHABLE() panic_at(__FILE__, __LINE__, "unreachable code")
#define PANIC(...) panic_at(__FILE__, __LINE__, __VA_ARGS__)

_Noreturn void panic_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);
