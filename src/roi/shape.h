/* Shapes. All that the rest of the program knows of a shape is the row spans that it gives. */
#pragma once

#include "config/key.h"
#include "frame/plane.h"
#include "roi/tile.h"

enum { SHAPE_MAX_COORDINATE = 1000000 };

struct shape;

/* Top to bottom, left to right, and none overlapping. */
struct span_list {
    struct span *spans;
    size_t count, capacity;
    const struct plane *plane;
    bool was_clipped;
};

struct shape_type {
    const char *key;
    bool (*trace)(const struct shape *shape, struct span_list *list, struct error *err);
};

struct shape {
    const struct shape_type *type;
    int32_t x, y, width, height;
};

/* Adds the columns from `begin` up to `end` of row `y`, as far as they lie in the frame. */
MUST_USE bool span_list_add(struct span_list *list, int32_t y, int32_t begin, int32_t end,
                            struct error *err);

struct shape rect_make(int32_t x, int32_t y, int32_t width, int32_t height);
config_parser rect_parse;
