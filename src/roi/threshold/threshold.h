/* `threshold = 20%`, which is found anew for each ROI in each frame, on the back end.
 *
 * The levels pass finds each tile's largest value, and the sum of the border that gives a
 * background. The threshold pass merges those into one value for the ROI. It leaves that in the
 * frame's sums, where the later passes' tiles find it by their `threshold_offset`. */
#pragma once

#include "roi/plan.h"

extern const struct pass levels_pass, threshold_pass;

/* Adds the tiles of both passes for one ROI, and returns their `threshold_offset`, or 0 for an
 * error. `border` is NULL unless the background is that of a border. */
MUST_USE uint32_t threshold_add(struct plan *plan, const struct plan_section *section,
                                const struct span_list *pixels, const struct span_list *border,
                                struct error *err);
