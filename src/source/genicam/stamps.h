/* From a camera's frame ids and timestamps to counts of lost frames and capture times. */
#pragma once

#include "frame/frame_ref.h"

/* Set `has_short_ids`, and zero the rest. */
struct stamps {
    bool has_short_ids; /* The ids may wrap from 65535 to 1, as GigE Vision's do. */

    bool has_begun;
    uint64_t last_id, last_camera_ns;
    int64_t last_mono_ns;
    uint64_t damaged_count; /* Since the last whole frame. */
};

struct stamps_reading {
    uint64_t id;
    uint64_t camera_ns; /* On the camera's clock. */
    int64_t arrival_ns; /* Of the frame's first packet, on the monotonic clock. */
};

/* Notes a frame that the caller counts as lost. Its id may be stale, so it is not used. */
static inline void stamps_note_damaged(struct stamps *stamps)
{
    stamps->damaged_count++;
}

/* Sets `lost_before`, and `mono_ns`, which always rises. */
void stamps_interpret(struct stamps *stamps, struct stamps_reading reading,
                      struct frame_ref *frame);
