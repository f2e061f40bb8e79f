/* Loads an image that the configuration names, such as a mask or a dark frame. It is the first
 * image of a PGM or Y4M file. */
#pragma once

#include "frame/plane.h"
#include "imageio/image_header.h"

struct picture {
    uint32_t width, height;
    uint16_t *values; /* Row by row, without padding. */
};

/* With a `frame`, it must have that size. Errors name the file. Free it whatever the result.
 * picture_load is for IMAGE_FOR_VALUES. */
MUST_USE bool picture_load(const char *path, const struct plane *frame, struct picture *picture,
                           struct error *err);
MUST_USE bool picture_load_for(enum image_use use, const char *path, const struct plane *frame,
                               struct picture *picture, struct error *err);
void picture_free(struct picture *picture);

/* Gives the errors that loading without a `frame` would give, but reads no binary pixels. */
MUST_USE bool picture_check(enum image_use use, const char *path, struct error *err);
