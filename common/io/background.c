#include "common/io/background.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of two threads, the one with the shorter time slice preempts the other. */
#define BACKGROUND_SLICE_NS 50000000

void thread_set_background(bool is_background)
{
    struct sched_attr attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) < 0 ||
        attributes.sched_policy != (is_background ? SCHED_NORMAL : SCHED_BATCH))
        return;
    attributes.sched_policy = is_background ? SCHED_BATCH : SCHED_NORMAL;
    attributes.sched_runtime = is_background ? BACKGROUND_SLICE_NS : 0;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
