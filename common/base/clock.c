#include "common/base/clock.h"

#include "common/base/invariant.h"

#include <time.h>

static uint64_t read_us(clockid_t clock)
{
    struct timespec now;
    int result = clock_gettime(clock, &now);
    INVARIANT(result == 0);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t clock_now_ms(void)
{
    return clock_now_us() / 1000;
}

uint64_t clock_now_us(void)
{
    return read_us(CLOCK_BOOTTIME);
}

uint64_t clock_wall_ms(void)
{
    return clock_wall_us() / 1000;
}

uint64_t clock_wall_us(void)
{
    return read_us(CLOCK_REALTIME);
}
