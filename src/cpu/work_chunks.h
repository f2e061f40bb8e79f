/* A frame's tiles, in runs that are each worth handing to another thread.
 *
 * Memory is twice as fast read in a few long runs as in the short rows of one ROI after another. So
 * the chunks of a pass with `fetches_from_list` go down the frame in bands, across all the ROIs,
 * and each has a list of its cache lines in that better order. They are fetched during the chunk
 * before. */
#pragma once

#include "roi/plan.h"

struct work_chunk {
    const struct plan_pass *pass;
    uint32_t first_tile, tile_count; /* In `tiles`. */
    uint32_t first_line, line_count; /* In `lines`, less those of the pass's earlier chunks. */
    uint64_t pixel_count;
};

/* All zeros is none. */
struct work_chunks {
    struct work_chunk *list; /* In the order of the passes. */
    size_t count, capacity;
    /* Where each prerequisite pass's chunks end. All later chunks must wait for those. */
    size_t barriers[PLAN_MAX_PASSES], barrier_count;
    struct tile *tiles;
    uint32_t *lines;
    size_t line_count, line_capacity;
    uint32_t stride; /* Of the frames that `lines` is for. */
};

/* Free `chunks` whatever the result. */
MUST_USE bool work_chunks_find(struct work_chunks *chunks, const struct plan *plan,
                               struct error *err);
void work_chunks_free(struct work_chunks *chunks);

/* Makes `lines` fit frames with another stride. It allocates nothing. */
void work_chunks_set_stride(struct work_chunks *chunks, uint32_t stride);
