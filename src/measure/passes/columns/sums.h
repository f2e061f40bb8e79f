/* What the columns pass writes for each tile: a uint32_t sum for each column. Also compiled as CUDA
 * C++. */
#pragma once

#include "roi/tile.h"

enum { COLUMNS_TILE_SPANS = 256 }; /* The most spans in a tile, and the most rows. */
