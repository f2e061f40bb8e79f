/* What the kernels of every back end read and write. Also compiled as CUDA C++.
 *
 * A pass is one kind of kernel. It runs over tiles, each a list of row spans of one ROI, and
 * writes integer sums for each tile in the tile's own coordinates. The limits below are what
 * keeps the kernels' narrow accumulators from wrapping; each kernel shows its arithmetic. */
#pragma once

#include <stdint.h>

enum pass {
    PASS_MOMENTS, /* Writes a struct tile_moments. */
    PASS_COLUMNS, /* Writes a uint32_t for each column: the sum of its pixels. */
    PASS_COUNT,
};

enum {
    /* A tile lies within TILE_COLUMNS columns counted from a multiple of TILE_GRID. */
    TILE_COLUMNS = 512,
    TILE_GRID = 16,
    /* The most spans, and the most rows, in a tile of each pass. */
    MOMENTS_TILE_SPANS = 64,
    COLUMNS_TILE_SPANS = 256,
    /* This many valid spans follow the last tile's, for kernels that prefetch. */
    SPAN_LOOKAHEAD = 32,
    /* Each tile's sums start on this boundary, and so do each frame's. */
    SUMS_ALIGNMENT = 16,
};

/* A run of pixels in one row, in frame coordinates. cuda/tile_walk.cuh reads it as one word. */
struct __attribute__((aligned(8))) span {
    uint16_t x, y, length;
};

/* Kernels are specialised for each, so that none pays for a threshold that it does not have. */
enum weighting {
    WEIGH_NONE, /* No centroid: the weighted sums are all 0. */
    WEIGH_ALL,
    WEIGH_ABOVE_THRESHOLD, /* It is at least 1, so a masked pixel is never above it. */
};

struct tile {
    uint32_t first_span;
    uint32_t sums_offset; /* In bytes, into a frame's sums. */
    uint32_t pixel_count;
    uint16_t span_count;
    uint16_t x, y, width; /* Tight around the spans. */
    uint16_t threshold;
    uint16_t weighting; /* enum weighting */
};

/* `w` is a pixel's value where that reaches the threshold, and otherwise 0. */
struct __attribute__((aligned(16))) tile_moments {
    uint64_t squares;
    uint64_t wx, wy, wxx, wyy, wxy;
    uint32_t sum, w, area;
    uint16_t min, max;
};

/* The sums of a tile of the columns pass, with zeros up to SUMS_ALIGNMENT. */
#define COLUMN_SUMS_COUNT(width) (((uint32_t)(width) + 3U) / 4U * 4U)
