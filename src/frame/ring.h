/* The frame ring. Each frame in it has a reference, which points either at the source's own memory
 * or at a copy: the luma in the frame's slot or, while colour is wanted, all of it in the pool. The
 * back end supplies the slots, pinned or not; all else is in the heap, because pinned memory is
 * uncached on a TX2 and takes no atomics there.
 *
 * Threads:   the thread that captures puts frames in and pushes `queue`; the process thread pops.
 * When full: the caller drops the newest frame, or waits. */
#pragma once

#include "base/clock.h"
#include "base/queue.h"
#include "frame/channel.h"
#include "frame/colour_pool.h"
#include "wire/message.h"

/* What is known about a frame besides its pixels. */
struct frame_stamp {
    uint64_t seq;
    int64_t mono_ns, unix_ns; /* The capture time. */
    int64_t ahead_ns; /* With a file's own times: how far they are ahead of when it was read. */
    /* Frames lost since the start of the run. Carried by the next frame, so that a gap needs no
     * room in any queue. */
    uint64_t lost[CAPTURE_CAUSE_COUNT];
    bool follows_outage; /* The source had stalled, or was away. */
    int64_t ready_ns;    /* When the latest stage finished with the frame. */
};

static inline struct stored_stamp ring_stamp_to_store(const struct frame_stamp *stamp)
{
    return (struct stored_stamp){stamp->seq, stamp->unix_ns / NS_PER_US, stamp->mono_ns / NS_PER_US,
                                 true, true};
}

enum colour_demand { COLOUR_UNWANTED, COLOUR_FOR_PICTURE, COLOUR_FOR_ROIS };

struct ring {
    struct queue queue;
    struct plane plane;
    uint8_t *pixels; /* The slots. Not owned. */
    bool is_pinned;
    uint32_t shift;                    /* Still to be applied to the slots' samples. */
    _Atomic uint32_t held;             /* The frames that are in the source's memory. */
    struct colour_pool colour;         /* Open for a source whose frames have channels. */
    _Atomic enum colour_demand demand; /* Set by the process thread. */
    /* While there is a demand, this frame and all later ones keep their colour. */
    _Atomic uint64_t colour_from;
    struct frame_ref *frames; /* One for each slot, as are the stamps. */
    struct frame_stamp stamps[];
};

MUST_USE struct ring *ring_create(const struct plane *plane, uint8_t *pixels, uint32_t slot_count,
                                  const struct wake *producer, const struct wake *consumer,
                                  struct error *err);

void ring_destroy(struct ring *ring); /* Accepts NULL. */

/* By the queue's item number. */
uint8_t *ring_pixels(const struct ring *ring, uint64_t frame);
struct frame_stamp *ring_stamp(struct ring *ring, uint64_t frame);
struct frame_ref *ring_frame(const struct ring *ring, uint64_t frame);
bool ring_is_in_slot(const struct ring *ring, uint64_t frame);

/* Two ways to put in the frame that is pushed next. The first takes the reference over. The second
 * copies the pixels, unless they are in the slot already, and releases the reference. */
void ring_hold(struct ring *ring, const struct frame_ref *reference);
void ring_copy(struct ring *ring, struct frame_ref *reference);

/* Whether the frame that is pushed next has to keep its colour. ring_copy asks this itself; a
 * decoder may ask first, to save its work. Call ring_drop if that frame is not pushed after all. */
bool ring_keeps_colour(struct ring *ring);
void ring_drop(struct ring *ring);

/* Moves a held frame into its slot. False if the source has lost it: see frame_check. */
bool ring_detach(struct ring *ring, uint64_t frame);

/* Releases and pops the frames before this one. */
void ring_pop_until(struct ring *ring, uint64_t frame);
