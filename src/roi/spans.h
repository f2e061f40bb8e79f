/* Parts of a list of spans. Each function empties `out` and fills it. */
#pragma once

#include "roi/tiling.h"

/* Without the pixels that are 1 in `is_bad`, a map of the frame; with NULL, all. */
MUST_USE bool spans_without(const struct span_list *list, const uint8_t *is_bad,
                            struct span_list *out, struct error *err);

/* The pixels inside `box`, or those outside it. */
MUST_USE bool spans_inside(const struct span_list *list, struct box box, struct span_list *out,
                           struct error *err);
MUST_USE bool spans_outside(const struct span_list *list, struct box box, struct span_list *out,
                            struct error *err);

/* Less `margin` on every side; it may be left with no pixel. */
struct box box_shrink(struct box box, uint32_t margin);
