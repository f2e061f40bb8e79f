/* Encodes frames as JPEG previews and PGM files. Use a thumbnail from one thread at a time. */
#pragma once

#include "base/error.h"
#include "frame/format.h"

/* A frame shrunk to a preview's size, with the scratch space for making JPEGs of it. */
struct thumbnail;

struct contrast {
    uint32_t low, high; /* The values that black and white stand for. */
};

MUST_USE struct thumbnail *thumbnail_create(const struct plane *plane,
                                            const struct pixel_format *colour_format,
                                            struct error *err);
void thumbnail_destroy(struct thumbnail *thumbnail); /* Accepts NULL. */

/* `colours` is NULL, or the frame's red, green and blue. A Bayer frame has its colours in `pixels`.
 */
void thumbnail_downscale(struct thumbnail *thumbnail, const uint8_t *pixels,
                         const uint8_t *colours);

/* Leaves out the darkest 0.5% and the brightest 0.01%, such as hot pixels. */
struct contrast thumbnail_contrast(struct thumbnail *thumbnail);

/* Returns the JPEG's size, or 0. `out` has room for thumbnail_most_bytes. */
size_t thumbnail_encode(struct thumbnail *thumbnail, struct contrast contrast, uint8_t *out);
size_t thumbnail_most_bytes(const struct thumbnail *thumbnail);

uint32_t render_value(const struct plane *plane, const uint8_t *pixels, size_t x, size_t y);

/* `sums` has an element for each pixel, without padding. */
void render_add(const struct plane *plane, const uint8_t *pixels, uint32_t *sums);

/* The image is `pixels`. If `sums` is set, it is the rounded mean of `count` frames instead. */
struct pgm_input {
    const uint8_t *pixels;
    const uint32_t *sums;
    uint32_t count;
    uint64_t seq;
};

/* Returns the PGM's size. Its maxval is full scale, or the largest value if that is more. */
size_t render_pgm(const struct plane *plane, uint32_t full_scale, const struct pgm_input *input,
                  uint8_t *out);
size_t render_pgm_most_bytes(const struct plane *plane);
