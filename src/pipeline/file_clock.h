/* Gives a file's frames the seq and the capture times that the file has for them. Where the stored
 * seq goes back, as in a file that loops, both go on from the frame before.
 *
 * Threads: whichever has the turn to capture. */
#pragma once

#include "frame/ring.h"

/* All zeros is the start of a run. */
struct file_clock {
    int64_t start_mono_ns, start_unix_ns; /* The capture time that a `file_ns` of 0 stands for. */
    bool has_start;
    struct stored_stamp last;
    int64_t last_step_us;
    uint64_t added_seq;
    int64_t added_us;
};

/* Call it for each frame that has a stored seq, which it may move on. Refuses absurd numbers. */
MUST_USE bool file_clock_follow(struct file_clock *clock, struct stored_stamp *stored,
                                struct error *err);

/* Replaces the times at which the frame was read. Without stored times, the first frame keeps
 * those, and the others follow by their `file_ns`. */
void file_clock_stamp(struct file_clock *clock, const struct frame_ref *frame,
                      struct frame_stamp *stamp);
