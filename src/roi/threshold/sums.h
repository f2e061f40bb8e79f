/* What the two passes of a threshold in percent read and write. Also compiled as CUDA C++. */
#pragma once

#include "roi/tile.h"

enum { WHOLE_SHARE = 1000000 };

enum { OPTION_IS_BORDER }; /* In the `options` of a tile of the levels pass. */

/* `sum` and `count` are 0 but in a tile of the border. */
struct __attribute__((aligned(16))) tile_levels {
    uint32_t max, sum, count, zero;
};

/* The threshold pass has one tile for each ROI. Its `pixel_count` is the number of the ROI's
 * tile_levels, which lie just before its own sums. Its `threshold` and `options` are one number of
 * 64 bits: the share, and above that the part of a fixed background b, which is
 * ceil(b * (WHOLE_SHARE - share)). */
enum { SHARE_BITS = 20 };
#define THRESHOLD_KEYS(tile)                                                                       \
    ((uint64_t)((uint32_t)(tile).options[2] << 16 | (tile).options[1]) << 32 |                     \
     ((uint32_t)(tile).options[0] << 16 | (tile).threshold))

struct __attribute__((aligned(16))) roi_threshold {
    uint16_t value;
    uint16_t zeros[7];
};
