/* What planning and the back ends need to know of each pass. roi/tile.h says what they write. */
#pragma once

#include "roi/settings.h"

struct pass_type {
    uint32_t max_columns, max_rows, max_spans;     /* Of a tile. The first is a power of two. */
    bool reads_raw;                                /* The frame before its correction. */
    bool reads_neighbours;                         /* The four around each pixel too. */
    size_t (*sums_bytes)(const struct tile *tile); /* Or, where all tiles are alike: */
    size_t fixed_bytes;
    /* Optional. Puts the ROI's settings into a tile. */
    void (*configure)(struct tile *tile, const struct roi_settings *settings);
};

extern const struct pass_type pass_types[PASS_COUNT];

/* That of the table, with the tiles' size for one ROI. */
struct pass_type pass_type_for(enum pass pass, const struct roi_settings *settings);

#define PASS_BIT(pass) (1U << (pass))
