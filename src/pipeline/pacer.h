/* The schedule by which a file or the synthetic source acts as a camera. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set `fps` and `is_stream`; the rest starts as zeros. */
struct pacer {
    double fps;
    bool is_stream;
    int64_t start_ns;
    uint64_t count;
    int64_t lead_ns;                /* How long before its time a frame should be read. */
    int64_t late_ns, late_since_ns; /* How late a stream was when it last gained, and when. */
};

/* The time at which the next frame is due. Each is computed from the start, so errors do not add
 * up. A camera keeps only so many frames for a reader that falls behind: `is_lost` is set for one
 * that is a second overdue. A stream that falls far behind, or does not catch up, moves the
 * schedule instead. */
int64_t pacer_next(struct pacer *pacer, int64_t now_ns, bool *is_lost);

/* Adjusts `lead_ns` to the time that reading a frame took. */
void pacer_note_read(struct pacer *pacer, int64_t duration_ns);

/* After the first frame: when the next is due, unless a stream's schedule moves. */
int64_t pacer_due_ns(const struct pacer *pacer);
