/* What the system says of this process. For production loops only. */
#pragma once

#include "common/base/compiler.h"

/* A figure that the system does not give is 0. */
struct process_usage {
    double cpu_seconds;
    uint64_t resident_bytes;
    uint64_t open_files;
    uint64_t open_files_max;
};

struct process_usage process_usage(void);
/* The machine's, or its control group's if that is less. */
uint64_t process_memory_bytes_max(void);
