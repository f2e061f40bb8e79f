/* A whole image in memory, for those that belong to the configuration: the first of a PGM or Y4M
 * file. */
#pragma once

#include "frame/plane.h"
#include "imageio/image_header.h"

struct picture {
    uint32_t width, height;
    uint16_t *values; /* Row by row, without padding. */
};

/* With a `frame`, it must have that size. Errors name the file. Free it whatever the result.
 * The first is for IMAGE_FOR_VALUES. */
MUST_USE bool picture_load(const char *path, const struct plane *frame, struct picture *picture,
                           struct error *err);
MUST_USE bool picture_load_for(enum image_use use, const char *path, const struct plane *frame,
                               struct picture *picture, struct error *err);
void picture_free(struct picture *picture);

/* Finds what loading it without a frame would, without reading binary pixels. */
MUST_USE bool picture_check(enum image_use use, const char *path, struct error *err);
