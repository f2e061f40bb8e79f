/* A frame's tiles, in runs that are each worth handing to another thread.
 *
 * Memory is twice as fast read in a few long runs as in the short rows of one ROI after another. So
 * the shares of the moments pass go down the frame in bands, across all the ROIs, and each has a
 * list of its cache lines in that better order. They are fetched during the share before. */
#pragma once

#include "roi/plan.h"

struct share {
    enum pass pass;
    uint32_t first_tile, tile_count; /* In `tiles`. */
    uint32_t first_line, line_count; /* In `lines`, less those of the pass's earlier shares. */
    uint64_t pixel_count;
};

/* All zeros is none. */
struct shares {
    struct share *list; /* In the order of the passes. */
    size_t count, capacity;
    size_t correction_count; /* The first so many, which all the others must wait for. */
    struct tile *tiles;
    uint32_t *lines;
    size_t line_count, line_capacity;
};

/* Free `shares` whatever the result. */
MUST_USE bool shares_find(struct shares *shares, const struct plan *plan, struct error *err);
void shares_free(struct shares *shares);
