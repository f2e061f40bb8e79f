/* What the peak pass writes for each tile. Also compiled as CUDA C++. */
#pragma once

#include "roi/tile.h"

/* The largest PEAK_KEY is that of the first maximum in row order. */
#define PEAK_KEY(value, x, y) ((uint32_t)(value) << 16 | (0xffffU - ((y) << 8 | (x))))
struct __attribute__((aligned(16))) tile_peak {
    uint32_t key;
    uint32_t zeros[3];
};
