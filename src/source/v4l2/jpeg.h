/* The luma of JPEG frames, by libjpeg-turbo. The library allocates for each frame. */
#pragma once

#include "base/error.h"
#include "frame/plane.h"

struct jpeg;

MUST_USE struct jpeg *jpeg_open(struct error *err);
void jpeg_close(struct jpeg *jpeg); /* Accepts NULL. */

/* False for a frame that is damaged, cut short, or not of the plane's size. */
MUST_USE bool jpeg_decode(struct jpeg *jpeg, const uint8_t *bytes, size_t size,
                          const struct plane *plane, uint8_t *pixels);
