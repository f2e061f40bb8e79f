#include "cuda/channel_ring.h"

#include "base/memory.h"
#include "roi/coverage.h"

bool channel_ring_allocate(struct channel_ring *ring, const struct plane *plane,
                           uint32_t slot_count, bool is_mapped, struct error *err)
{
    size_t bytes = plane->bytes * slot_count;
    ring->slot_count = slot_count;
    if (!memory_check(bytes, "a colour channel's frames", err) ||
        !pinned_allocate(&ring->staged, bytes, "pin a colour channel's frames", err))
        return false;
    memset(ring->staged.host, 0, bytes); /* Kernels read the rows' padding before they mask it. */
    return is_mapped ||
           device_allocate(&ring->device_frames, bytes, "allocate a colour channel's frames", err);
}

void channel_ring_free(struct channel_ring *ring)
{
    device_free(ring->device_frames);
    pinned_free(&ring->staged);
}

void channel_ring_fill(const struct channel_ring *ring, enum channel channel, uint32_t first_slot,
                       const struct task_runner *tasks, struct batch batch)
{
    const struct plane *plane = &tasks->plan->plane;
    const struct span_list *read = &tasks->plan->channels[channel].read_spans;
    for (uint32_t i = 0; i < batch.frame_count; i++) {
        struct frame_ref frame = batch_frame(&tasks->ring, tasks->listener, batch, (int32_t)i);
        coverage_unpack(read->spans, read->count, &frame, channel, plane,
                        ring->staged.host + (first_slot + i) % ring->slot_count * plane->bytes);
    }
}
