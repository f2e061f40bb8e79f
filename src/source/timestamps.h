/* From a driver's sequence numbers and timestamps to capture times and counts of lost frames. */
#pragma once

#include "source/source.h"

enum { TIMESTAMPS_INTERVALS = 9 };

/* Set the members before the empty line, and zero the rest. */
struct timestamps {
    double fps;          /* 0 if unknown. */
    bool counts_by_time; /* The driver numbers only what it delivers, and the rate is steady. */
    bool starts_fast;    /* The sensor may run faster than `fps` for its first frames. */
    bool has_bursts;     /* Frames may be stamped on arrival, and so several at once. */
    /* Unless 0, the driver gives up waiting for a frame after this long. It then uses up a number,
     * or fails its buffers and starts its count again, although no frame was lost. */
    int64_t timeout_ns;

    bool has_begun;
    uint32_t last_sequence;
    int64_t last_stamp_ns, last_mono_ns;
    uint64_t implausible_run; /* Frames in a row whose timestamp could not be used. */
    int64_t intervals[TIMESTAMPS_INTERVALS];
    uint64_t interval_count;
    uint32_t fast_count;  /* Intervals that were ignored because of `starts_fast`. */
    uint64_t error_count; /* Since the last frame. */
};

struct timestamps_reading {
    uint32_t sequence;
    int64_t stamp_ns;      /* 0 for none. */
    int64_t now_ns;        /* At the dequeue, on the monotonic clock. */
    int64_t driver_now_ns; /* The same moment, on the clock that the driver is known to use. */
};

/* Notes a failed buffer whose number and stamp mean nothing. The next frame shows what it cost. */
static inline void timestamps_note_error(struct timestamps *stamps)
{
    stamps->error_count++;
}

/* Sets `mono_ns`, which never goes back, and `lost_before`. */
void timestamps_interpret(struct timestamps *stamps, struct timestamps_reading reading,
                          struct frame_ref *frame);
