#include "frame/ring.h"

#include "base/memory.h"

struct ring *ring_create(const struct plane *plane, uint8_t *pixels, uint32_t slot_count,
                         const struct wake *producer, const struct wake *consumer,
                         struct error *err)
{
    struct ring *ring =
        memory_new(1, sizeof *ring + slot_count * sizeof ring->stamps[0], "the frame ring", err);
    if (!ring)
        return NULL;
    queue_init(&ring->queue, slot_count, producer, consumer);
    ring->plane = *plane;
    ring->pixels = pixels;
    return ring;
}

uint8_t *ring_pixels(const struct ring *ring, uint64_t frame)
{
    return ring->pixels + queue_slot(&ring->queue, frame) * ring->plane.bytes;
}

struct frame_stamp *ring_stamp(struct ring *ring, uint64_t frame)
{
    return &ring->stamps[queue_slot(&ring->queue, frame)];
}
