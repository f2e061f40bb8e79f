/* One rule's room for the frames of its clips, on their way from the ring to the disk: a circle
 * that takes two whole clips. Clips that overlap share their frames. Frames are at positions that
 * count from 0 for ever.
 *
 * Threads:   the process thread has the ring's reader fill it, and the clip writer reads what it is
 * told of. Ownership: reference-counted, by any thread. A buffer survives a reload if its spec is
 * unchanged, or while it has clips to save. */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "config/document.h"
#include "imageio/y4m.h"

struct clip_spec {
    char rule[CONFIG_NAME_BYTES + 1], folder[PATH_MAX];
    uint32_t before, after;
    uint64_t quota_bytes;
    struct clip_format format;
};

/* A clip that is not whole yet. Frames are named by the ring's item numbers. */
struct pending_clip {
    uint64_t first, end;
    uint64_t seq; /* This and the next are the raising frame's. */
    int64_t unix_ns;
};

struct clip_buffer {
    _Atomic size_t references;
    struct clip_spec spec;
    uint32_t capacity;
    uint8_t *frames;
    struct stored_stamp *stamps;

    /* The recorder's. */
    LIST_ENTRY(clip_buffer) link;
    struct pending_clip *pending; /* A circle of `capacity`. */
    uint64_t pending_begun, pending_ended;
    uint64_t run_first; /* The frames from here up to `next_frame` end at `next_position`. */
    uint64_t next_frame, next_position;
};

size_t clip_buffer_bytes(const struct clip_spec *spec);
MUST_USE bool clip_buffer_check(const struct clip_spec *spec, struct error *err); /* Its memory. */
MUST_USE struct clip_buffer *clip_buffer_create(const struct clip_spec *spec, struct error *err);
struct clip_buffer *clip_buffer_hold(struct clip_buffer *buffer);
void clip_buffer_release(struct clip_buffer *buffer); /* Accepts NULL. */

bool clip_buffer_is_for(const struct clip_buffer *buffer, const struct clip_spec *spec);

/* Its rows have no padding. */
uint8_t *clip_buffer_frame(const struct clip_buffer *buffer, uint64_t position);
