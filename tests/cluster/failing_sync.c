/* For LD_PRELOAD: syncs fail while the file named by FAIL_SYNCS_WHILE exists. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int sync_unless_failing(long call, int fd)
{
    const char *trigger = getenv("FAIL_SYNCS_WHILE");
    if (trigger == NULL || access(trigger, F_OK) != 0)
        return (int)syscall(call, fd);
    errno = EIO;
    return -1;
}

int fsync(int fd)
{
    return sync_unless_failing(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return sync_unless_failing(SYS_fdatasync, fildes);
}
