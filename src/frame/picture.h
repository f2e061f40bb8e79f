/* A whole PGM image in memory, for those that belong to the configuration. */
#pragma once

#include "base/error.h"
#include "frame/plane.h"

struct picture {
    uint32_t width, height;
    uint16_t *values; /* Row by row, without padding. */
};

/* With a `frame`, it must have that size. Errors name the file. Free it whatever the result. */
MUST_USE bool picture_load(const char *path, const struct plane *frame, struct picture *picture,
                           struct error *err);
void picture_free(struct picture *picture);
