/* A copy of the latest measured frame, for previews and snapshots. The ring's reader makes it,
 * and only when asked, so that nobody else ever holds a frame of the ring.
 *
 * Ownership: the asker's, except from pipeline_request_snapshot until `is_answered` is set. */
#pragma once

#include "frame/ring.h"

struct snapshot_request {
    uint8_t *pixels;         /* Room for one of the ring's slots. */
    uint8_t *colours;        /* Room for three more: red, green and blue. NULL if not wanted. */
    const struct wake *wake; /* Signalled after `is_answered` is set. */
    atomic_bool is_answered;
    uint64_t number; /* Of the frame in `pixels` among those measured, from 1; 0 for none. */
    uint64_t seq;
    bool has_colours;
    bool is_lost; /* There is none because the source has lost it: see frame_check. */
};

struct process;

/* For the process thread: serves its request, if it has one, from the newest measured frame. That
 * frame stays in the ring. */
void snapshot_take(struct process *process, int64_t now_ns);
