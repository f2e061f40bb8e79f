/* How a camera lays out a frame, the same for single-planar and multi-planar devices. */
#pragma once

#include "source/v4l2/node.h"

struct layout {
    struct v4l2_pix_format pixels; /* Of the first plane, which has the luma. */
    uint32_t plane_count;
    const struct pixel_format *format; /* NULL if it cannot be read. */
};

/* Both return 0 or an errno. A driver answers a request that it cannot meet with success and
 * something else, which is then in `layout`. */
int layout_get(const struct node *node, struct layout *layout);
int layout_set(const struct node *node, struct layout *layout);

/* What the first plane of a whole frame holds at least. */
size_t layout_least_bytes(const struct layout *layout);
