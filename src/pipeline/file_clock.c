#include "pipeline/file_clock.h"

#include <inttypes.h>

#include "base/clock.h"

/* The year 2112. Sums of such times still fit in nanoseconds. */
#define MOST_STORED (INT64_C(1) << 52)

static bool check(const struct stored_stamp *stored, struct error *err)
{
    return (stored->seq <= MOST_STORED && stored->time_us >= 0 && stored->time_us <= MOST_STORED &&
            stored->mono_us >= 0 && stored->mono_us <= MOST_STORED) ||
           error_set_config(err,
                            "the file is damaged: it gives a frame seq %" PRIu64
                            ", time_us %" PRId64 " and mono_us %" PRId64,
                            stored->seq, stored->time_us, stored->mono_us);
}

bool file_clock_follow(struct file_clock *clock, struct stored_stamp *stored, struct error *err)
{
    const struct stored_stamp *last = &clock->last;
    if (!check(stored, err))
        return false;
    if (last->has_seq && stored->seq + clock->added_seq <= last->seq) {
        clock->added_seq = last->seq + 1 - stored->seq;
        clock->added_us = last->mono_us + MAX(clock->last_step_us, 1) - stored->mono_us;
    }
    stored->seq += clock->added_seq;
    if (stored->has_times) {
        stored->time_us += clock->added_us;
        stored->mono_us += clock->added_us;
    }
    clock->last_step_us = last->has_times ? stored->mono_us - last->mono_us : 0;
    clock->last = *stored;
    return check(stored, err);
}

void file_clock_stamp(struct file_clock *clock, const struct frame_ref *frame,
                      struct frame_stamp *stamp)
{
    int64_t read_ns = stamp->mono_ns;
    if (frame->stored.has_times) {
        stamp->mono_ns = frame->stored.mono_us * NS_PER_US;
        stamp->unix_ns = frame->stored.time_us * NS_PER_US;
    } else {
        if (!clock->has_start) {
            clock->has_start = true;
            clock->start_mono_ns = stamp->mono_ns / NS_PER_US * NS_PER_US - frame->file_ns;
            clock->start_unix_ns = stamp->unix_ns / NS_PER_US * NS_PER_US - frame->file_ns;
        }
        stamp->mono_ns = clock->start_mono_ns + frame->file_ns;
        stamp->unix_ns = clock->start_unix_ns + frame->file_ns;
    }
    stamp->ahead_ns = stamp->mono_ns - read_ns;
}
