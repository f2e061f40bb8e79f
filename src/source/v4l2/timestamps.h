/* From a driver's sequence numbers and timestamps to capture times and counts of lost frames. */
#pragma once

#include "source/source.h"

enum { TIMESTAMPS_INTERVALS = 9 };

/* Set the first two members, and zero the rest. */
struct timestamps {
    double fps;          /* 0 if unknown. */
    bool counts_by_time; /* The driver numbers only what it delivers, and the rate is steady. */

    bool has_begun;
    uint32_t last_sequence;
    int64_t last_stamp_ns, last_mono_ns;
    uint64_t implausible_run; /* Frames in a row whose timestamp could not be used. */
    int64_t intervals[TIMESTAMPS_INTERVALS];
    uint64_t interval_count;
};

struct timestamps_reading {
    uint32_t sequence;
    int64_t stamp_ns;      /* 0 for none. */
    int64_t now_ns;        /* At the dequeue, on the monotonic clock. */
    int64_t driver_now_ns; /* The same moment, on the clock that the driver is known to use. */
};

/* Sets `mono_ns`, which never goes back, and `lost_before`. */
void timestamps_interpret(struct timestamps *stamps, struct timestamps_reading reading,
                          struct frame_ref *frame);
