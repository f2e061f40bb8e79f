/* What the focus pass writes for each tile. Also compiled as CUDA C++. */
#pragma once

#include "roi/tile.h"

/* Of the Laplacians, each of which is within 2^18 of 0. */
struct __attribute__((aligned(16))) tile_focus {
    int64_t sum;
    uint64_t squares;
};
