/* A frame as the kernels see it: one plane of 8-bit or 16-bit values, and no format. */
#pragma once

#include "base/common.h"

enum {
    PLANE_MAX_SIDE = 16384,
    /* Rows start on this boundary, and this much follows the last row, so a vector load that
     * starts at any pixel stays inside the plane. */
    PLANE_ALIGNMENT = 64,
};

struct plane {
    uint32_t width, height;
    uint32_t sample_bytes; /* 1 or 2. */
    uint32_t stride;       /* In bytes. */
    size_t bytes;          /* With the padding; also the distance between two slots of a ring. */
};

static inline struct plane plane_make(uint32_t width, uint32_t height, uint32_t sample_bytes)
{
    size_t stride = round_up((size_t)width * sample_bytes, PLANE_ALIGNMENT);
    return (struct plane){width, height, sample_bytes, (uint32_t)stride,
                          stride * height + PLANE_ALIGNMENT};
}
