/* The vector kernels of the moments pass. vector_moments gives rectangles and small tiles to
 * kernels of their own, and the rest to avx2_moments or neon_moments. */
#pragma once

#include "measure/passes/moments/sums.h"
#include "roi/kernel.h"

enum { SMALL_TILE_COLUMNS = 16, SMALL_TILE_ROWS = 32 };

cpu_kernel vector_moments, vector_block_moments, vector_cell_moments, vector_small_moments,
    avx2_moments, neon_moments;

/* As DEFINE_KERNEL, with a copy for each weighting too. */
#define DEFINE_WEIGHTED_KERNEL(name, body)                                                         \
    SPECIALISED void name##_of_size(const struct cpu_frame *frame, const struct tile *tile,        \
                                    const struct span *spans, void *sums, size_t sample_bytes)     \
    {                                                                                              \
        if (tile->options[OPTION_WEIGHTING] == WEIGH_NONE)                                         \
            body(frame, tile, spans, sums, sample_bytes, WEIGH_NONE);                              \
        else if (tile->threshold == 0)                                                             \
            body(frame, tile, spans, sums, sample_bytes, WEIGH_ALL);                               \
        else                                                                                       \
            body(frame, tile, spans, sums, sample_bytes, WEIGH_ABOVE_THRESHOLD);                   \
    }                                                                                              \
    DEFINE_KERNEL(name, name##_of_size)
