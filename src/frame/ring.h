/* The frame ring. Each frame in it has a reference, which points either at the source's own memory
 * or at the frame's slot. The back end supplies the slots, pinned or not; all else is in the heap,
 * because pinned memory is uncached on a TX2 and takes no atomics there.
 *
 * Threads:   the thread that captures puts frames in and pushes `queue`; the process thread pops.
 * When full: the caller drops the newest frame, or waits. */
#pragma once

#include "base/queue.h"
#include "frame/frame_ref.h"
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
    uint8_t *pixels; /* The slots. Not owned. */
    bool is_pinned;
    uint32_t shift;           /* Still to be applied to the slots' samples. */
    _Atomic uint32_t held;    /* The frames that are in the source's memory. */
    struct frame_ref *frames; /* One for each slot, as are the stamps. */
    struct frame_stamp stamps[];
};

/* Release it with free(). */
MUST_USE struct ring *ring_create(const struct plane *plane, uint8_t *pixels, uint32_t slot_count,
                                  const struct wake *producer, const struct wake *consumer,
                                  struct error *err);

/* By the queue's item number. */
uint8_t *ring_pixels(const struct ring *ring, uint64_t frame);
struct frame_stamp *ring_stamp(struct ring *ring, uint64_t frame);
struct frame_ref *ring_frame(const struct ring *ring, uint64_t frame);
bool ring_is_in_slot(const struct ring *ring, uint64_t frame);

/* Two ways to put in the frame that is pushed next. The first takes the reference over. The second
 * copies the pixels to the slot, unless they are there already, and releases the reference. */
void ring_hold(struct ring *ring, const struct frame_ref *reference);
void ring_copy(struct ring *ring, struct frame_ref *reference);

/* Moves a held frame into its slot. False if the source has lost it: see frame_check. */
bool ring_detach(struct ring *ring, uint64_t frame);

/* Releases and pops the frames before this one. */
void ring_pop_until(struct ring *ring, uint64_t frame);
