#include "common/io/process.h"

#include <glib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <uv.h>

#define DESCRIPTOR_FOLDER "/proc/self/fd"

static uint64_t count_open_files(void)
{
    struct stat status;
    if (stat(DESCRIPTOR_FOLDER, &status) == 0 && status.st_size > 0) /* since Linux 6.2 */
        return (uint64_t)status.st_size;
    uint64_t count = 0;
    g_autoptr(GDir) descriptors = g_dir_open(DESCRIPTOR_FOLDER, 0, NULL);
    while (descriptors != NULL && g_dir_read_name(descriptors) != NULL)
        count++;
    return count;
}

struct process_usage process_usage(void)
{
    struct timespec cpu = {0};
    size_t resident_bytes = 0;
    struct rlimit files = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    uv_resident_set_memory(&resident_bytes);
    getrlimit(RLIMIT_NOFILE, &files);
    return (struct process_usage){(double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9, resident_bytes, count_open_files(),
                                  files.rlim_cur};
}

uint64_t process_memory_bytes_max(void)
{
    uint64_t constrained = uv_get_constrained_memory();
    return MIN(uv_get_total_memory(), constrained != 0 ? constrained : UINT64_MAX);
}
