#pragma once

#include <string.h>

#include "cpu/kernels.h"

static inline uint16_t sample_at(const uint8_t *pixels, const struct plane *plane, size_t x,
                                 size_t y)
{
    const uint8_t *row = pixels + y * plane->stride;
    return plane->sample_bytes == 2 ? ((const uint16_t *)row)[x] : row[x];
}

static inline uint16_t pixel_at(const struct cpu_frame *frame, size_t x, size_t y)
{
    return sample_at(frame->pixels, frame->plane, x, y);
}

/* A loop over `span`, and within it over `x`, a column of the frame. */
#define FOR_EACH_PIXEL(tile, spans)                                                                \
    for (const struct span *span = (spans); span < (spans) + (tile)->span_count; span++)           \
        for (uint32_t x = span->x; x < (uint32_t)span->x + span->length; x++)
