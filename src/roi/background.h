/* The `background` key: a number, or the mean of an ROI's border in each frame. */
#pragma once

#include "config/key.h"

struct fraction {
    int64_t numerator, denominator;
};

/* All zeros is none. */
struct background {
    struct fraction level;
    uint32_t border; /* Its width. */
};

config_parser background_parse;

static inline bool background_is_given(const struct background *background)
{
    return background->level.denominator > 0 || background->border > 0;
}
