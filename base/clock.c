#include "base/clock.h"

#include <time.h>

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * HPU_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t hpu_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t hpu_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

void hpu_sleep_ns(uint64_t duration_ns)
{
    struct timespec duration = {(time_t)(duration_ns / HPU_SECOND),
                                (long)(duration_ns % HPU_SECOND)};

    nanosleep(&duration, NULL);
}
