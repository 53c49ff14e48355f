/* Preloaded into a program, puts its wall clock an hour ahead. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STEP_SECONDS 3600

int read_later_clock(clockid_t clock, struct timespec *now) __asm__("clock_gettime");

int read_later_clock(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && clock == CLOCK_REALTIME)
        now->tv_sec += STEP_SECONDS;
    return result;
}
