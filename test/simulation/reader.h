/* Holds one binary stream against the protocol and the facts, as far as it has come. */
#pragma once

#include "base/buffer.h"
#include "test/simulation/story.h"

enum { MOST_ROIS = 4 };

struct read_roi {
    uint32_t x, y, width, height, offset;
    bool has_motion;
};

/* Fill the first four members, with zeros after them. */
struct reader {
    uint32_t every;
    bool is_from_start; /* It is owed seq 0. */
    bool is_prompt;     /* It reads at once, so each frame must come in time. */
    bool may_fail;      /* Its output may lose frames to an error. */

    struct buffer unread;
    bool has_hello, has_seq, has_ended, was_behind, is_raised, knows_state;
    uint32_t layout, record_bytes;
    struct read_roi rois[MOST_ROIS];
    size_t roi_count;
    uint64_t next_seq, frames, camera_losses, raises;
    uint64_t measured;    /* As `end` says. */
    uint32_t last_layout; /* Of the frame before `next_seq`; 0 if that was in a gap. */
};

void reader_feed(struct reader *reader, const void *bytes, size_t count);
