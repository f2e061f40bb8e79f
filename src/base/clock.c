#include "base/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t clock_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_to_unix_ns(int64_t mono_ns)
{
    /* Being pre-empted between the two clocks would put the result off by the time lost. */
    for (int attempt = 0;; attempt++) {
        int64_t before_ns = clock_now_ns();
        int64_t unix_ns = read_clock(CLOCK_REALTIME);
        if (clock_now_ns() - before_ns < 5 * NS_PER_US || attempt == 2)
            return mono_ns + (unix_ns - before_ns);
    }
}

struct timeval clock_timeval(int64_t duration_ns)
{
    return (struct timeval){.tv_sec = duration_ns / NS_PER_S,
                            .tv_usec = duration_ns % NS_PER_S / NS_PER_US};
}
