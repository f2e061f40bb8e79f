/* The frame ring. The back end supplies the pixel memory, pinned or not; indices and stamps are
 * always in the heap, because pinned memory is uncached on a TX2 and takes no atomics there.
 *
 * Threads:   the capture thread fills slots and pushes `queue`; the process thread pops it.
 * When full: the caller drops the newest frame, or waits. */
#pragma once

#include "base/queue.h"
#include "frame/plane.h"
#include "wire/message.h"

/* What is known about a frame besides its pixels. */
struct frame_stamp {
    uint64_t seq;
    int64_t mono_ns, unix_ns; /* The capture time. */
    /* Frames lost since the start of the run. Carried by the next frame, so that a gap needs no
     * room in any queue. */
    uint64_t lost[CAPTURE_CAUSE_COUNT];
    bool follows_outage; /* The source had stalled, or was away. */
    int64_t ready_ns;    /* When the latest stage finished with the frame. */
};

struct ring {
    struct queue queue;
    struct plane plane;
    uint8_t *pixels; /* Not owned. */
    struct frame_stamp stamps[];
};

/* Release it with free(). */
MUST_USE struct ring *ring_create(const struct plane *plane, uint8_t *pixels, uint32_t slot_count,
                                  const struct wake *producer, const struct wake *consumer,
                                  struct error *err);

/* By the queue's item number. */
uint8_t *ring_pixels(const struct ring *ring, uint64_t frame);
struct frame_stamp *ring_stamp(struct ring *ring, uint64_t frame);
