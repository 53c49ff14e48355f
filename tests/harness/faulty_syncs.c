/* For LD_PRELOAD: syncs fail while the file named by FAIL_SYNCS_WHILE exists, and wait while STALL_SYNCS_WHILE does.
 * SYNC_DELAY_US is added to each. */
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STALL_POLL_US 10000

static bool is_triggered(const char *variable)
{
    const char *trigger = getenv(variable);
    return trigger != NULL && access(trigger, F_OK) == 0;
}

static int sync_with_faults(long call, int fd)
{
    while (is_triggered("STALL_SYNCS_WHILE"))
        usleep(STALL_POLL_US);
    const char *delay = getenv("SYNC_DELAY_US");
    if (delay != NULL)
        usleep((useconds_t)strtoul(delay, NULL, 10));
    if (!is_triggered("FAIL_SYNCS_WHILE"))
        return (int)syscall(call, fd);
    errno = EIO;
    return -1;
}

int fsync(int fd)
{
    return sync_with_faults(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return sync_with_faults(SYS_fdatasync, fildes);
}
