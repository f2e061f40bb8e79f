#include "frame/ring.h"

#include <stdlib.h>

#include "base/memory.h"

struct ring *ring_create(const struct plane *plane, uint8_t *pixels, uint32_t slot_count,
                         const struct wake *producer, const struct wake *consumer,
                         struct error *err)
{
    size_t slot_bytes = sizeof(struct frame_stamp) + sizeof(struct frame_ref);
    struct ring *ring =
        memory_new(1, sizeof *ring + slot_count * slot_bytes, "the frame ring", err);
    if (!ring)
        return NULL;
    queue_init(&ring->queue, slot_count, producer, consumer);
    ring->plane = *plane;
    ring->pixels = pixels;
    ring->frames = (struct frame_ref *)(ring->stamps + slot_count);
    return ring;
}

void ring_destroy(struct ring *ring)
{
    if (ring)
        colour_pool_close(&ring->colour);
    free(ring);
}

uint8_t *ring_pixels(const struct ring *ring, uint64_t frame)
{
    return ring->pixels + queue_slot(&ring->queue, frame) * ring->plane.bytes;
}

struct frame_stamp *ring_stamp(struct ring *ring, uint64_t frame)
{
    return &ring->stamps[queue_slot(&ring->queue, frame)];
}

struct frame_ref *ring_frame(const struct ring *ring, uint64_t frame)
{
    return &ring->frames[queue_slot(&ring->queue, frame)];
}

bool ring_is_in_slot(const struct ring *ring, uint64_t frame)
{
    return ring_frame(ring, frame)->planes[0].data == ring_pixels(ring, frame);
}

static bool is_held(const struct ring *ring, uint64_t frame)
{
    return !ring_is_in_slot(ring, frame) &&
           !colour_pool_has(&ring->colour, ring_frame(ring, frame));
}

void ring_hold(struct ring *ring, const struct frame_ref *reference)
{
    *ring_frame(ring, queue_pushed(&ring->queue)) = *reference;
    ring->held++;
}

static bool copy_to_slot(struct ring *ring, uint64_t frame, struct frame_ref reference)
{
    struct error unused;
    uint8_t *slot = ring_pixels(ring, frame);
    reference.shift -= ring->shift;
    frame_unpack(&reference, &ring->plane, slot);
    bool is_whole = frame_check(&reference, &unused);
    frame_release(&reference);

    struct frame_ref *own = ring_frame(ring, frame);
    *own = (struct frame_ref){.is_uncached = ring->is_pinned};
    frame_set_plane(own, format_of_plane(&ring->plane), ring->shift, slot, ring->plane.stride);
    return is_whole;
}

/* Each thread writes its own member before it reads the other's, so one of them sees the change. */
bool ring_keeps_colour(struct ring *ring)
{
    uint64_t before = atomic_exchange(&ring->colour_from, queue_pushed(&ring->queue) + 1);
    if (ring->demand == COLOUR_UNWANTED)
        return false;
    ring->colour_from = before;
    return true;
}

void ring_drop(struct ring *ring)
{
    ring->colour_from = MIN(ring->colour_from, queue_pushed(&ring->queue));
}

void ring_copy(struct ring *ring, struct frame_ref *reference)
{
    uint64_t frame = queue_pushed(&ring->queue);
    if (ring->colour.buffers && ring_keeps_colour(ring) && frame_has_channels(reference)) {
        *ring_frame(ring, frame) = colour_pool_copy(&ring->colour, reference, &ring->plane);
        frame_release(reference);
        return;
    }
    copy_to_slot(ring, frame, *reference);
    reference->release = NULL;
    reference->plane_count = 0;
}

bool ring_detach(struct ring *ring, uint64_t frame)
{
    if (!is_held(ring, frame))
        return true;
    bool is_whole = copy_to_slot(ring, frame, *ring_frame(ring, frame));
    ring->held--;
    return is_whole;
}

void ring_pop_until(struct ring *ring, uint64_t frame)
{
    uint64_t first = queue_popped(&ring->queue);
    for (uint64_t item = first; item < frame; item++) {
        if (ring_is_in_slot(ring, item))
            continue;
        frame_release(ring_frame(ring, item));
        if (is_held(ring, item))
            ring->held--;
    }
    if (frame > first)
        queue_pop(&ring->queue, (uint32_t)(frame - first));
}
