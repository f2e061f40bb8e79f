/* The colours of rgba_line. */
#pragma once

#include "base/common.h"

enum colormap { COLORMAP_GRAY, COLORMAP_VIRIDIS };

struct rgba {
    uint8_t red, green, blue, alpha;
};

/* `colormap` is an enum colormap. */
struct rgba colormap_colour(uint32_t colormap, uint8_t level);
