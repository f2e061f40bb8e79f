/* Cuts an ROI's spans into the tiles of a pass. */
#pragma once

#include "roi/shape.h"

/* The most that one tile holds. `columns` is a power of two. */
struct tile_size {
    uint32_t columns, rows, spans;
};

/* A short tile has at most 8,192 pixels, so a sum of its 16-bit values fits in 32 bits. */
#define SHORT_TILES                                                                                \
    {                                                                                              \
        NARROW_TILE_COLUMNS, SHORT_TILE_SPANS, SHORT_TILE_SPANS                                    \
    }
#define TALL_TILES                                                                                 \
    {                                                                                              \
        NARROW_TILE_COLUMNS, TALL_TILE_SPANS, TALL_TILE_SPANS                                      \
    }

/* All the tiles of one pass. The spans stand in the order of their tiles, so a kernel that walks
 * the tiles can prefetch across them. */
struct tile_set {
    struct tile *tiles;
    size_t tile_count, tile_capacity;
    struct span *spans;
    size_t span_count, span_capacity;
};

/* The tightest box around a list that is not empty. */
struct box tiling_box(const struct span_list *list);

/* The tightest box around both. */
struct box tiling_join(struct box a, struct box b);

/* How many spans tiling_add would append for a list that is not empty. */
size_t tiling_count(const struct span_list *list, struct tile_size size);

/* Appends tiles of that size, with only their geometry filled in. */
MUST_USE bool tiling_add(struct tile_set *set, const struct span_list *list, struct tile_size size,
                         struct error *err);

/* Call once, after the last tiling_add: adds the spans of SPAN_LOOKAHEAD. */
MUST_USE bool tiling_finish(struct tile_set *set, struct error *err);

void tiling_free(struct tile_set *set);
