/* Buffers for colour frames that cannot stay in their source's memory. A ring's slot holds only the
 * luma; these hold all the planes, in the source's format.
 *
 * The lowest free buffer is always taken, and pages are resident only once they have been used. So
 * the memory follows the longest backlog, and a job that reads only the luma takes none.
 *
 * Threads: any. */
#pragma once

#include <stdatomic.h>

#include "frame/frame_ref.h"

/* All zeros is a closed pool. */
struct colour_pool {
    uint8_t *buffers;
    size_t buffer_bytes;
    uint32_t count;
    atomic_bool *is_taken;
};

/* `format` is the source's, and may be a coded one. Close the pool whatever the result. */
MUST_USE bool colour_pool_open(struct colour_pool *pool, const struct pixel_format *format,
                               const struct plane *plane, uint32_t count, struct error *err);
void colour_pool_close(struct colour_pool *pool);

/* Returns a copy of a frame that has channels. Fewer than `count` copies may be unreleased. */
struct frame_ref colour_pool_copy(struct colour_pool *pool, const struct frame_ref *frame,
                                  const struct plane *plane);

static inline bool colour_pool_has(const struct colour_pool *pool, const struct frame_ref *frame)
{
    return frame->owner == pool;
}
