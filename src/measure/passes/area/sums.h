/* What the area pass writes for each tile. Also compiled as CUDA C++. */
#pragma once

#include "roi/tile.h"

/* The moments of the lit pixels, each weighing 1. The largest is below 2^13 * 2^16. */
struct __attribute__((aligned(16))) tile_area {
    uint32_t n, x, y, xx, yy, xy;
    uint32_t zeros[2];
};
