#include "source/v4l2/lender.h"

#include "base/memory.h"

enum { FEWEST_LOANS = 4 };

bool lender_open(struct lender *lender, const struct ring *ring, uint32_t buffer_count,
                 struct error *err)
{
    /* The other half of the ring is for the frames that are being measured. */
    uint32_t affordable = MAX(ring->queue.capacity / 2, FEWEST_LOANS);
    *lender = (struct lender){.limit = MIN(MIN(buffer_count, LENDER_MOST_LOANS), affordable)};
    lender->spare_bytes = lender->limit * ring->plane.bytes;
    lender->spares = memory_map(lender->spare_bytes, "the camera's spare buffers", err);
    return lender->spares != NULL;
}

void lender_close(struct lender *lender)
{
    memory_unmap(lender->spares, lender->spare_bytes);
    *lender = (struct lender){0};
}

static bool is_lent(const struct lender *lender, const uint8_t *slot)
{
    for (uint64_t loan = lender->returned; loan < lender->lent; loan++) {
        if (lender->loans[loan % lender->limit] == slot)
            return true;
    }
    return false;
}

uint8_t *lender_lend(struct lender *lender, const struct ring *ring, uint32_t *index)
{
    uint64_t ahead = lender->lent - lender->returned;
    if (ahead == lender->limit)
        return NULL;

    uint64_t frame = queue_pushed(&ring->queue) + ahead;
    uint8_t *memory = ring_pixels(ring, frame);
    *index = (uint32_t)(lender->lent % lender->limit);
    if (frame >= queue_popped(&ring->queue) + ring->queue.capacity || is_lent(lender, memory))
        memory = lender->spares + *index * ring->plane.bytes;
    lender->lent++;
    return lender->loans[*index] = memory;
}

uint8_t *lender_take_back(struct lender *lender, uint32_t index)
{
    if (lender->returned == lender->lent || lender->returned % lender->limit != index)
        return NULL;
    lender->returned++;
    return lender->loans[index];
}
