#include "alarm/clip_buffer.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Short clips of small frames can come in bursts of many. */
#define FEWEST_BYTES (4 * MIB)
enum { MOST_SPARE_FRAMES = 256 };

static uint32_t capacity_for(const struct reel_order *order)
{
    size_t spare = MIN(FEWEST_BYTES / y4m_frame_bytes(&order->film), MOST_SPARE_FRAMES);
    return MAX(2 * (order->before + 1 + order->after), (uint32_t)spare);
}

size_t reel_bytes(const struct reel_order *order)
{
    return capacity_for(order) * y4m_frame_bytes(&order->film);
}

bool reel_check(const struct reel_order *order, struct error *err)
{
    return memory_check(reel_bytes(order), "two such clips", err);
}

struct reel *reel_create(const struct reel_order *order, struct error *err)
{
    struct reel *reel = memory_new(1, sizeof *reel, "the clips", err);
    if (!reel)
        return NULL;
    *reel = (struct reel){1, *order, capacity_for(order)};
    if ((reel->frames = memory_map(reel_bytes(order), "two such clips", err)) &&
        (reel->seqs = memory_new(reel->capacity, sizeof *reel->seqs, "the clips", err)) &&
        (reel->takes = memory_new(reel->capacity, sizeof *reel->takes, "the clips", err)))
        return reel;
    reel_release(reel);
    return NULL;
}

struct reel *reel_hold(struct reel *reel)
{
    reel->references++;
    return reel;
}

void reel_release(struct reel *reel)
{
    if (!reel || --reel->references > 0)
        return;
    memory_unmap(reel->frames, reel_bytes(&reel->order));
    free(reel->seqs);
    free(reel->takes);
    free(reel);
}

bool reel_is_for(const struct reel *reel, const struct reel_order *order)
{
    const struct reel_order *own = &reel->order;
    return own->before == order->before && own->after == order->after &&
           own->quota_bytes == order->quota_bytes && strcmp(own->folder, order->folder) == 0;
}

uint8_t *reel_frame(const struct reel *reel, uint64_t position)
{
    return reel->frames + position % reel->capacity * y4m_frame_bytes(&reel->order.film);
}
