/* A spot check for values above full scale, which mean that the samples are not where `shift` says.
 * It reads a few rows of every 64th frame, and warns once. */
#pragma once

#include "source/source.h"

struct overrange {
    uint64_t frames;
    bool has_warned;
};

void overrange_check(struct overrange *overrange, const struct source_info *info,
                     const uint8_t *pixels);
