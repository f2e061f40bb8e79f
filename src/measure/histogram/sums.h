/* What the histogram pass writes for each tile: a uint32_t count of the pixels below the range, one
 * for each bin, and one of those above. Also compiled as CUDA C++. */
#pragma once

#include "roi/tile.h"

enum { OPTION_LOW, OPTION_HIGH, OPTION_LAST_BIN }; /* In a tile's `options`. */

#define HISTOGRAM_SUMS(tile) PADDED_SUMS((tile).options[OPTION_LAST_BIN] + 3U)

/* The counts that fit a warp's shared memory on a GPU. A block has eight times as many, which is
 * enough for 4,096 bins. */
enum { WARP_HISTOGRAM_SUMS = 516 };
