/* Time, as integer nanoseconds. Everything but a frame's `time_us` uses the monotonic clock. */
#pragma once

#include <stdint.h>
#include <sys/time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define NO_DEADLINE INT64_MAX

int64_t clock_now_ns(void);

/* The Unix time of a monotonic instant, by the wall clock's present setting. */
int64_t clock_to_unix_ns(int64_t mono_ns);

struct timeval clock_timeval(int64_t duration_ns);
