/* The scalar kernels are the reference that the others are checked against. Keep them obvious. */
#pragma once

#include "cpu/kernels.h"

static inline uint16_t pixel_at(const uint8_t *pixels, const struct plane *plane, size_t x,
                                size_t y)
{
    const uint8_t *row = pixels + y * plane->stride;
    return plane->sample_bytes == 2 ? ((const uint16_t *)row)[x] : row[x];
}
