/* Which part of a frame a plan reads, and so has to be unpacked, uploaded and corrected. */
#pragma once

#include "roi/plan.h"

/* From the other passes and the tasks, fills the plan's `channels` and the correction pass.
 * Their spans start on multiples of TILE_GRID. */
MUST_USE bool coverage_find(struct plan *plan, struct error *err);
void coverage_free(struct plan *plan);

/* Writes the values under such spans to `pixels`, which has the layout of `plane`. */
void coverage_unpack(const struct span *spans, size_t count, const struct frame_ref *frame,
                     enum channel channel, const struct plane *plane, uint8_t *pixels);

/* Frames for free(), of which only the pages under the spans are resident. */
MUST_USE uint8_t *coverage_allocate(const struct span *spans, size_t count,
                                    const struct plane *plane, size_t frame_count,
                                    struct error *err);
