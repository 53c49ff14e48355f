/* How the system schedules threads that compute for long. */
#pragma once

#include <stdbool.h>

/* A background thread keeps its share of the processors, so it cannot starve, but gives way at once to a thread that
 * wakes. Threads that it starts inherit that. It is a hint, which kernels before 6.12 take only in part. */
void thread_set_background(bool is_background);
