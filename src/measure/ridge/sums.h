/* What the ridge pass writes for each tile: one of these for each column. Also compiled as CUDA
 * C++. */
#pragma once

#include "roi/tile.h"

/* Over a column's lit pixels. `wy` is below 2^16 * 2^15. */
struct __attribute__((aligned(16))) ridge_column {
    uint32_t w, wy, n, y;
};
