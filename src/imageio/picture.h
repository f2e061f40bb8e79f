/* Loads an image that the configuration names, such as a mask or a dark frame. It is the first page
 * of its file. Of a colour image it takes the luma; in a mask, any colour but black counts. */
#pragma once

#include "frame/plane.h"
#include "imageio/values.h"

struct picture {
    uint32_t width, height;
    uint16_t *values; /* Row by row, without padding. */
    /* How many of these values make one of a frame's. It is 1 but for a flat that was scaled, and 0
     * for one that is not in the frames' units at all. */
    double scale;
};

/* With a `frame`, it must have that size. `range` is the source's. It maps an image of floats, or
 * of signed or wide numbers; another is taken to be mapped already, as a snapshot is.
 * Errors name the file. Free the picture whatever the result. */
MUST_USE bool picture_load(enum image_use use, const char *path, const struct plane *frame,
                           struct sample_range range, struct picture *picture, struct error *err);
void picture_free(struct picture *picture);

/* Gives the errors that show without decoding the pixels. For a PGM or Y4M those are all. */
MUST_USE bool picture_check(enum image_use use, const char *path, struct error *err);
