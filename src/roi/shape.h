/* Shapes. All that the rest of the program knows of a shape is the row spans that it gives. Each is
 * a file in shapes/ and a key in measure/roi_section.c. */
#pragma once

#include "config/key.h"
#include "frame/plane.h"
#include "roi/tile.h"

enum {
    SHAPE_MAX_COORDINATE = 1000000,
    /* Fractions are whole numbers of this many to a pixel, so that "on the edge" is exact. */
    SHAPE_UNITS = 1000,
};

struct shape;

struct box {
    uint32_t x, y, width, height;
};

static inline size_t box_area(struct box box)
{
    return (size_t)box.width * box.height;
}

/* Top to bottom, left to right, and none overlapping. */
struct span_list {
    struct span *spans;
    size_t count, capacity;
    const struct plane *plane;
    bool was_clipped;
};

/* Takes the ROIs of a shape that has many, one after the other. */
struct shape_sink {
    /* Empties `list`. `label` is a cell's index, or a label's value. */
    bool (*take)(struct shape_sink *sink, struct span_list *list, uint32_t label,
                 struct error *err);
};

/* Either `trace` or `trace_each` is set. */
struct shape_type {
    const char *key;
    bool (*trace)(const struct shape *shape, struct span_list *list, struct error *err);
    bool (*trace_each)(const struct shape *shape, struct span_list *list, struct shape_sink *sink,
                       struct error *err);
    /* Optional: what can be checked of `text` before the frame's size is known. */
    bool (*check)(const struct shape *shape, struct error *err);
};

struct shape {
    const struct shape_type *type;
    /* A rect in pixels; an ellipse's or ring's four numbers in units. */
    int32_t x, y, width, height;
    const char *text;        /* A polygon's corners, or a file's path. */
    struct config_size grid; /* Columns and rows; 0 for none. */
};

/* Adds the columns from `begin` up to `end` of row `y`, as far as they lie in the frame. They join
 * the last span if they touch or overlap it. */
MUST_USE bool span_list_add(struct span_list *list, int32_t y, int32_t begin, int32_t end,
                            struct error *err);

/* These four empty `out` and fill it with a part of the list. The first leaves out the pixels that
 * are 1 in `is_bad`, which is a map of the frame or NULL. */
MUST_USE bool spans_without(const struct span_list *list, const uint8_t *is_bad,
                            struct span_list *out, struct error *err);

/* The pixels that have this letter in `mosaic`, which is the `order` of a Bayer format. */
MUST_USE bool spans_of_colour(const struct span_list *list, const char *mosaic, char letter,
                              struct span_list *out, struct error *err);

/* The pixels inside `box`, or those outside it. */
MUST_USE bool spans_inside(const struct span_list *list, struct box box, struct span_list *out,
                           struct error *err);
MUST_USE bool spans_outside(const struct span_list *list, struct box box, struct span_list *out,
                            struct error *err);

/* Less `margin` on every side; it may be left with no pixel. */
struct box box_shrink(struct box box, uint32_t margin);

/* The rows between two heights in units, from `first` up to `end`. They reach one row past each
 * edge of the frame at most, which is enough for the list to know that the shape was clipped. */
struct row_range {
    int32_t first, end;
};
struct row_range shape_rows(const struct span_list *list, int64_t top, int64_t bottom);

/* `divisor` is positive. */
static inline int64_t floor_divide(int64_t value, int64_t divisor)
{
    return value / divisor - (value % divisor < 0);
}

/* The first pixel at or after a place in units, and the first one after it. */
static inline int32_t pixel_from(int64_t units)
{
    return (int32_t)-floor_divide(-units, SHAPE_UNITS);
}

static inline int32_t pixel_after(int64_t units)
{
    return (int32_t)floor_divide(units, SHAPE_UNITS) + 1;
}

struct shape rect_make(int32_t x, int32_t y, int32_t width, int32_t height);

/* Turns a rect into its cells. */
MUST_USE bool grid_divide(struct shape *shape, struct config_size grid, struct error *err);

/* The cells of a grid that are measured. In units. All zeros is all of them. */
struct pupil {
    int32_t x, y, radius, inner_radius;
};

bool pupil_has_cell(const struct pupil *pupil, const struct shape *grid, uint32_t label);

config_parser pupil_parse;
config_parser rect_parse, ellipse_parse, ring_parse, polygon_parse, mask_parse, labels_parse;
