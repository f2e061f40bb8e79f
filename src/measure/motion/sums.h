/* What the motion pass writes for each tile. Also compiled as CUDA C++. */
#pragma once

#include "roi/tile.h"

/* Of the absolute changes since the previous frame: those above the threshold, and their sum. */
struct __attribute__((aligned(16))) tile_motion {
    uint32_t changed, sum;
    uint32_t zeros[2];
};
