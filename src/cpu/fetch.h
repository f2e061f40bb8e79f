/* Fetching the next share's cache lines while a kernel works on this one's, at the pace of that
 * work. shares.h says why they come from a list. */
#pragma once

#include "base/common.h"

enum { FETCH_FRACTION_BITS = 16 };

/* All zeros fetches nothing. */
struct fetch {
    const uint32_t *next, *end; /* Offsets into the frame. */
    size_t lines_per_pixel;     /* With FETCH_FRACTION_BITS. */
};

/* A kernel calls this as it goes, for all the pixels of its tile. The lines are rounded up, since a
 * count that varied from call to call would be mispredicted. */
static inline __attribute__((always_inline)) void fetch_for(struct fetch *fetch,
                                                            const uint8_t *frame, size_t pixels)
{
    size_t due =
        (pixels * fetch->lines_per_pixel + (1 << FETCH_FRACTION_BITS) - 1) >> FETCH_FRACTION_BITS;
    const uint32_t *line = fetch->next;
    for (due = MIN(due, (size_t)(fetch->end - line)); due > 0; due--)
        __builtin_prefetch(frame + *line++);
    fetch->next = line;
}
