/* What the moments pass writes for each tile. Also compiled as CUDA C++. */
#pragma once

#include "roi/tile.h"

enum { MOMENTS_TILE_SPANS = 64 }; /* The most spans in a tile, and the most rows. */

enum { OPTION_WEIGHTING }; /* In a tile's `options`. */

/* Kernels are specialised for each, so that none pays for a threshold that it does not have. Which
 * of the last two runs depends only on the threshold, since that may change with each frame. */
enum weighting {
    WEIGH_NONE, /* No centroid: the weighted sums are all 0. */
    WEIGH_ALL,
    WEIGH_ABOVE_THRESHOLD, /* It is at least 1, so a masked pixel is never above it. */
};

/* `w` is a pixel's value where that reaches the threshold, and otherwise 0. */
struct __attribute__((aligned(16))) tile_moments {
    uint64_t squares;
    uint64_t wx, wy, wxx, wyy, wxy;
    uint32_t sum, w, area;
    uint16_t min, max;
};
