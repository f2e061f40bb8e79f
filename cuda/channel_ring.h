/* One colour channel of the frames in flight, and of the frame before them. The luma goes through
 * the frame ring; each colour that a plan reads has a short ring of the plan's own. */
#pragma once

#include "cuda/device.h"
#include "roi/tasks.h"

/* All zeros for a channel that is not read. */
struct channel_ring {
    struct pinned staged;
    uint8_t *device_frames; /* NULL if the kernels read `staged` in place. */
    uint32_t slot_count;
};

/* Blocks. Free it whatever the result. */
MUST_USE bool channel_ring_allocate(struct channel_ring *ring, const struct plane *plane,
                                    uint32_t slot_count, bool is_mapped, struct error *err);
void channel_ring_free(struct channel_ring *ring);

/* Unpacks what the plan reads of a batch, from `first_slot` on. */
void channel_ring_fill(const struct channel_ring *ring, enum channel channel, uint32_t first_slot,
                       const struct task_runner *tasks, struct batch batch);
