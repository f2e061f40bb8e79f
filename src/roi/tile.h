/* What the kernels of every back end read and write. Also compiled as CUDA C++.
 *
 * A pass is one kind of kernel. It runs over tiles, each a list of row spans of one ROI, and
 * writes integer sums for each tile in the tile's own coordinates. The limits below are what
 * keeps the kernels' narrow accumulators from wrapping; each kernel shows its arithmetic. */
#pragma once

#include <stdint.h>

/* In the order in which they run. pass.c has their tiles' sizes. */
enum pass {
    PASS_CORRECT,    /* Writes no sums, but the corrected frame that the others read. */
    PASS_MOMENTS,    /* Writes a struct tile_moments. */
    PASS_BORDER,     /* The same, for the pixels that give the background. */
    PASS_AREA,       /* Writes a struct tile_area. */
    PASS_SATURATION, /* The same, of the frame before its correction. */
    PASS_PEAK,       /* Writes a struct tile_peak. */
    PASS_COLUMNS,    /* Writes a uint32_t for each column: the sum of its pixels. */
    PASS_ROWS,       /* Writes a uint32_t for each span: the sum of its pixels. */
    PASS_RIDGE,      /* Writes a struct ridge_column for each column. */
    PASS_HISTOGRAM,  /* Writes a uint32_t for those below, for each bin, and for those above. */
    PASS_MOTION,     /* Writes a struct tile_motion. */
    PASS_FOCUS,      /* Writes a struct tile_focus. Its tiles keep off the frame's edge. */
    PASS_PIXELS,     /* Writes a uint16_t for each pixel, span after span. */
    PASS_COUNT,
};

enum {
    /* A tile lies within TILE_COLUMNS columns counted from a multiple of TILE_GRID. */
    TILE_COLUMNS = 512,
    TILE_GRID = 16,
    /* The most spans, and the most rows, in a tile of those passes. */
    MOMENTS_TILE_SPANS = 64,
    COLUMNS_TILE_SPANS = 256,
    /* The other passes have narrow tiles, short or tall. One warp of a GPU takes a short one. */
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
    uint16_t x, y, width;    /* Tight around the spans. */
    uint16_t threshold;      /* A pixel is lit at or above it. For a histogram, its low end. */
    uint16_t weighting;      /* enum weighting */
    uint16_t high, last_bin; /* Of a histogram. */
};

/* `w` is a pixel's value where that reaches the threshold, and otherwise 0. */
struct __attribute__((aligned(16))) tile_moments {
    uint64_t squares;
    uint64_t wx, wy, wxx, wyy, wxy;
    uint32_t sum, w, area;
    uint16_t min, max;
};

/* The moments of the lit pixels, each weighing 1. The largest is below 2^13 * 2^16. */
struct __attribute__((aligned(16))) tile_area {
    uint32_t n, x, y, xx, yy, xy;
    uint32_t zeros[2];
};

/* The largest PEAK_KEY is that of the first maximum in row order. */
#define PEAK_KEY(value, x, y) ((uint32_t)(value) << 16 | (0xffffU - ((y) << 8 | (x))))
struct __attribute__((aligned(16))) tile_peak {
    uint32_t key;
    uint32_t zeros[3];
};

/* Over a column's lit pixels. `wy` is below 2^16 * 2^15. */
struct __attribute__((aligned(16))) ridge_column {
    uint32_t w, wy, n, y;
};

/* Of the absolute changes since the previous frame: those above the threshold, and their sum. */
struct __attribute__((aligned(16))) tile_motion {
    uint32_t changed, sum;
    uint32_t zeros[2];
};

/* Of the Laplacians, each of which is within 2^18 of 0. */
struct __attribute__((aligned(16))) tile_focus {
    int64_t sum;
    uint64_t squares;
};

/* For PASS_CORRECT. The maps and the corrected frame have `pitch` elements to a row, and a kernel
 * may correct the whole of any TILE_GRID columns that a span touches. */
struct correction_maps {
    const uint16_t *dark;
    const uint32_t *gain; /* 65536 is 1. */
    uint32_t pitch, pedestal;
};

/* An array of sums, filled up with zeros to SUMS_ALIGNMENT: its uint32_t, or its uint16_t. */
#define PADDED_SUMS(count) (((uint32_t)(count) + 3U) / 4U * 4U)
#define PADDED_PIXELS(count) (((uint32_t)(count) + 7U) / 8U * 8U)
#define HISTOGRAM_SUMS(tile) PADDED_SUMS((tile).last_bin + 3U)
