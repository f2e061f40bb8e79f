/* What the beam pass writes for each tile: the moments of its cells, row by row. The cells are
 * squares on a grid that starts at the frame's corner. Also compiled as CUDA C++.
 *
 * A pixel's value is first clamped to the range of its four neighbours, which removes a lone hot or
 * dead pixel. A neighbour that stands far above the other three is lowered for this, which removes
 * a pair of hot pixels. A smooth beam changes only at its very top. */
#pragma once

#include "roi/tile.h"

enum {
    CELL_SIDE = 8,
    /* A tile may start in any row of a cell, so it is one cell less tall than its sums. With
     * more rows, a megapixel would have too few tiles to fill a TX2. */
    TILE_CELL_ROWS = 6,
    BEAM_TILE_ROWS = (TILE_CELL_ROWS - 1) * CELL_SIDE,
    SATURATED_SHIFT = 24,
    /* The largest neighbour counts as at most the second largest, plus this many times the range of
     * the other three, plus some slack for rounding. */
    NEIGHBOUR_RANGES = 4,
    NEIGHBOUR_SLACK = 2,
};

/* x and y are counted from the cell's corner. The largest sum, wxx, is below 2^27. */
struct cell_sums {
    uint32_t w; /* Below 2^22. From SATURATED_SHIFT up: the pixels that reach `threshold`. */
    uint32_t wx, wy, wxx, wyy, wxy;
};

#define TILE_CELL_COLUMNS(tile)                                                                    \
    (((uint32_t)(tile).x % CELL_SIDE + (tile).width + CELL_SIDE - 1U) / CELL_SIDE)
