/* Decodes the camera formats that cannot be unpacked row by row: JPEG with libjpeg-turbo, and the
 * converted formats with libv4lconvert. Both libraries may allocate for each frame.
 *
 * Threads: one at a time. */
#pragma once

#include "source/v4l2/format.h"

struct jpeg;

MUST_USE struct jpeg *jpeg_open(const struct plane *plane, struct error *err);
void jpeg_close(struct jpeg *jpeg); /* Accepts NULL. */

/* `frame` refers to `slot`, which gets the luma. With colour, it is pointed at memory that
 * lasts until the next call. False for a frame that is damaged, cut short, or of another size. */
MUST_USE bool jpeg_decode(struct jpeg *jpeg, const uint8_t *bytes, size_t size, bool wants_colour,
                          uint8_t *slot, struct frame_ref *frame);

struct converter;

/* `node` and `layout` must outlive it. Fails with ERROR_CONFIG if this machine's library is too
 * old for the format. */
MUST_USE struct converter *converter_open(struct node *node, const struct layout *layout,
                                          struct error *err);
void converter_close(struct converter *converter); /* Accepts NULL. */

/* Points `frame` at the RGB or YUV result, which lasts until the next call. `size` must be
 * layout_least_bytes at least. False for a damaged frame. */
MUST_USE bool converter_run(struct converter *converter, const uint8_t *bytes, size_t size,
                            struct frame_ref *frame);
