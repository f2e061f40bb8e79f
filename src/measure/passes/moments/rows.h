/* The walk down a tile's rows, for avx2.c and neon.c. Each defines what is only declared here. */
#pragma once

#include "measure/passes/moments/kernels.h"
#include "measure/passes/row.h"

struct kernel;
struct tile_lanes;

SPECIALISED void add_row(const struct kernel *kernel, struct tile_lanes *tile,
                         const struct row *row, uint32_t y);

SPECIALISED void add_rows(const struct kernel *kernel, struct tile_lanes *lanes,
                          const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, size_t sample_bytes)
{
    const uint8_t *pixels = frame->pixels;
    size_t stride = frame->plane->stride, left = tile->x;
    size_t mean_length = (tile->pixel_count + tile->span_count - 1) / tile->span_count;
    struct fetch fetch = *frame->fetch;
    uint32_t top = tile->y;

    for (const struct span *span = spans, *end = spans + tile->span_count; span < end; span++) {
        fetch_for(&fetch, pixels, mean_length);
        struct row row = row_of(pixels, stride, left, span, sample_bytes);
        add_row(kernel, lanes, &row, span->y - top);
    }
    frame->fetch->next = fetch.next;
}
