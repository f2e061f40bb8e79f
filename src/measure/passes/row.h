/* Walking a span in vectors of 16 pixels, for the AVX2 and NEON kernels.
 *
 * Vectors are counted from the tile's left edge, so a lane always holds the same column and a
 * 16-pixel ROI is one vector wherever it lies. Loads are unaligned, and a span's ends are masked.
 */
#pragma once

#include "roi/kernel.h"

enum { VECTOR_PIXELS = 16, TILE_VECTORS = TILE_COLUMNS / VECTOR_PIXELS };

/* A span's vectors: one masked head if it starts inside a vector, whole ones from `first_whole`
 * up to `end_whole`, and one masked tail if it ends inside another. */
struct row {
    const uint8_t *pixels; /* At the tile's left edge. */
    const uint8_t *ahead;  /* The same place in a span that is still to come. */
    size_t begin, end;     /* In pixels from the tile's left edge. */
    size_t first_whole, end_whole;
    bool has_head, has_tail, looks_ahead;
};

static inline size_t tile_vector_count(const struct tile *tile)
{
    return ((size_t)tile->width + VECTOR_PIXELS - 1) / VECTOR_PIXELS;
}

/* Rows lie a stride apart, which the hardware prefetcher does not follow. Fetching about 4 KiB
 * ahead hides the memory's latency. */
static inline size_t prefetch_distance(const struct tile *tile, size_t sample_bytes)
{
    size_t spans = 4096 / (tile->width * sample_bytes + 64) + 1;
    return MIN(spans, SPAN_LOOKAHEAD);
}

SPECIALISED struct row row_of(const uint8_t *pixels, size_t stride, size_t left,
                              const struct span *span, size_t sample_bytes)
{
    struct row row = {.pixels = pixels + span->y * stride + left * sample_bytes,
                      .begin = span->x - left};
    row.end = row.begin + span->length;
    row.first_whole = (row.begin + VECTOR_PIXELS - 1) / VECTOR_PIXELS;
    row.end_whole = row.end / VECTOR_PIXELS;
    row.has_head = row.begin % VECTOR_PIXELS != 0;
    row.has_tail = row.end % VECTOR_PIXELS != 0 && row.end_whole >= row.first_whole;
    return row;
}

/* Makes the row's loads fetch a later span too. */
SPECIALISED void row_look_ahead(struct row *row, const uint8_t *pixels, size_t stride,
                                const struct span *later, size_t sample_bytes)
{
    const uint8_t *start = span_pixels(pixels, stride, later, sample_bytes);
    __builtin_prefetch(start + later->length * sample_bytes - 1);
    row->ahead = start - MIN(row->begin, later->x) * sample_bytes;
    row->looks_ahead = true;
}

/* Where a vector is to be loaded from. */
SPECIALISED const uint8_t *row_fetch(const struct row *row, size_t vector, size_t sample_bytes)
{
    size_t offset = vector * VECTOR_PIXELS * sample_bytes;
    if (row->looks_ahead)
        __builtin_prefetch(row->ahead + offset);
    return row->pixels + offset;
}

/* The lane at which the head ends: the span may end inside it too. */
static inline size_t row_head_end(const struct row *row)
{
    size_t end = row->end - (row->first_whole - 1) * VECTOR_PIXELS;
    return MIN(end, VECTOR_PIXELS);
}
