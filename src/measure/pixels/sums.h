/* What the pixels pass writes for each tile: a uint16_t for each pixel, span after span. Also
 * compiled as CUDA C++. */
#pragma once

#include "roi/tile.h"

/* Their count, padded with zeros to SUMS_ALIGNMENT. */
#define PADDED_PIXELS(count) (((uint32_t)(count) + 7U) / 8U * 8U)
