/* The formats that only libv4lconvert reads. The library may allocate for a frame. */
#pragma once

#include "source/v4l2/layout.h"

struct foreign;

/* `node` and `layout` must outlive it. Fails with ERROR_CONFIG if this machine's library is too
 * old for the format. */
MUST_USE struct foreign *foreign_open(struct node *node, const struct layout *layout,
                                      struct error *err);
void foreign_close(struct foreign *foreign); /* Accepts NULL. */

/* False for a damaged frame. `size` is layout_least_bytes at least. */
MUST_USE bool foreign_decode(struct foreign *foreign, const uint8_t *bytes, size_t size,
                             const struct plane *plane, uint8_t *pixels);
