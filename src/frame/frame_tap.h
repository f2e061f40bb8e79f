/* Copies measured frames out of the ring to a buffer, on a thread of its own, for a reader that may
 * be slow. Frames are named by the ring's item numbers, which count the measured frames from 0.
 *
 * Threads:   each group of calls says whose it is.
 * Ownership: taps form a list, which must outlive the pipeline and the readers.
 * When full: frames are passed over, and so are those that would hold more than the tap's share of
 *            the ring. With `may_wait` they stay in the ring instead. */
#pragma once

#include "base/thread.h"
#include "frame/ring.h"

/* The source's. A tap copies only the luma, or the mosaic. */
struct tap_colour {
    const struct pixel_format *format;
    struct colorimetry colorimetry;
};

struct frame_tap {
    struct frame_tap *next;
    size_t buffer_bytes;
    uint32_t every; /* Only frames whose seq is a multiple of this are copied. */

    /* From frame_taps_start on. The reader pops `queue`. */
    struct plane plane; /* Its rows and frames have no padding. */
    struct tap_colour colour;
    struct queue queue;
    uint8_t *pixels;
    uint64_t *frames; /* The frame in each slot. */

    /* The rest is private. */
    struct ring *ring;
    const struct wake *ring_owner;
    uint32_t most_held;
    _Atomic uint64_t wanted_end, measured;
    _Atomic uint64_t cursor; /* Twice the next frame, plus 1 while that is being copied. */
    atomic_bool may_wait, should_stop;
    struct wake work, advanced;
    struct thread thread;
};

/* For the event loop. A new tap wants no frame. */
MUST_USE struct frame_tap *frame_tap_add(struct frame_tap **list, size_t buffer_bytes,
                                         uint32_t every, struct error *err);
void frame_taps_destroy(struct frame_tap *list);
void frame_tap_want_until(struct frame_tap *tap, uint64_t end);
void frame_tap_stop_waiting(struct frame_tap *tap);

/* Before the process thread starts. The ring must have `most_held` slots to spare. */
MUST_USE bool frame_taps_start(struct frame_tap *list, struct ring *ring,
                               const struct wake *ring_owner, uint32_t most_held,
                               struct tap_colour colour, bool may_wait, struct error *err);

/* For the process thread. Offers the frames before `measured`, and returns the oldest that must
 * stay as it is in the ring. It neither blocks nor allocates. */
uint64_t frame_taps_offer(struct frame_tap *list, uint64_t measured);

/* Waits for the copies in progress. No tap reads the ring afterwards. May be called again. */
void frame_taps_stop(struct frame_tap *list);

/* For the reader. Whether this frame has been copied or passed over; and a wait until it has. */
bool frame_tap_is_past(const struct frame_tap *tap, uint64_t frame);
void frame_tap_await(const struct frame_tap *tap, uint64_t frame);
