/* What the kernels of every back end read and write. Also compiled as CUDA C++.
 *
 * A pass is one kind of kernel. It runs over tiles, each a list of row spans of one ROI, and
 * writes integer sums for each tile in the tile's own coordinates. The limits below are what
 * keeps the kernels' narrow accumulators from wrapping; each kernel shows its arithmetic. */
#pragma once

#include <stdint.h>

enum {
    /* A tile lies within TILE_COLUMNS columns counted from a multiple of TILE_GRID. */
    TILE_COLUMNS = 512,
    TILE_GRID = 16,
    /* Most passes have narrow tiles, short or tall. One warp of a GPU takes a short one. */
    NARROW_TILE_COLUMNS = 256,
    SHORT_TILE_SPANS = 32,
    TALL_TILE_SPANS = 256,
    /* This many valid spans follow the last tile's, for kernels that prefetch. */
    SPAN_LOOKAHEAD = 32,
    /* Each tile's sums start on this boundary, and so do each frame's. */
    SUMS_ALIGNMENT = 16,
};

/* A run of pixels in one row, in frame coordinates. cuda/tile_walk.cuh reads it as one word. */
struct __attribute__((aligned(8))) span {
    uint16_t x, y, length;
    uint16_t before; /* In a short tile: the pixels of its earlier spans. */
};

struct tile {
    uint32_t first_span;
    uint32_t sums_offset; /* In bytes, into a frame's sums. */
    uint32_t pixel_count;
    /* Unless 0: where in the frame's sums the uint16_t is that takes the place of `threshold`. */
    uint32_t threshold_offset;
    uint16_t span_count;
    uint16_t x, y, width; /* Tight around the spans. */
    uint16_t threshold;   /* A pixel is lit at or above it. */
    uint16_t options[3];  /* Each pass gives these its own meaning. */
};

/* For the correction pass. The maps and the corrected frame have `pitch` elements to a row, and a
 * kernel may correct the whole of any TILE_GRID columns that a span touches. */
struct correction_maps {
    const uint16_t *dark;
    const uint32_t *gain; /* 65536 is 1. */
    uint32_t pitch, pedestal;
};

/* The length of an array of uint32_t sums, padded with zeros to SUMS_ALIGNMENT. */
#define PADDED_SUMS(count) (((uint32_t)(count) + 3U) / 4U * 4U)
