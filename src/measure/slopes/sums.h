/* What the spot pass writes for each tile. Also compiled as CUDA C++. */
#pragma once

#include "roi/tile.h"

enum { OPTION_HAS_BACKGROUND }; /* In a tile's `options`. */

/* The first moments of the lit pixels. In `n`, `x` and `y` each weighs 1. Those are for subtracting
 * a background, and are 0 without one. */
struct __attribute__((aligned(16))) tile_spot {
    uint64_t wx, wy;
    uint32_t w, n, x, y;
};
