/* A V4L2 camera's pixel format, crop and frame rate. The driver keeps them from one program to the
 * next. */
#pragma once

#include "source/v4l2/node.h"
#include "source/v4l2/settings.h"

/* How a camera lays out a frame, in one form for single-planar and multi-planar devices. */
struct layout {
    struct v4l2_pix_format pixels; /* Of the first plane, which has the luma. */
    uint32_t plane_count;
    uint32_t chroma_strides[FRAME_MAX_PLANES - 1]; /* If there is more than one plane. */
    const struct pixel_format *format;             /* NULL if it cannot be read. */
};

/* Both return 0 or an errno. A driver answers a request that it cannot meet with success and
 * something else, which is then in `layout`. */
int layout_get(const struct node *node, struct layout *layout);
int layout_set(const struct node *node, struct layout *layout);

/* What the driver states. A JPEG is always BT.601 in full range. */
enum yuv_matrix layout_matrix(const struct layout *layout);
enum video_range layout_range(const struct layout *layout);

/* The fewest bytes that the first plane of a complete frame has. */
size_t layout_least_bytes(const struct layout *layout);

/* A selection is the part of the sensor that is read (crop), or the part of the frame that it fills
 * (compose). Both calls return 0 or an errno. `target` is a V4L2_SEL_TGT. */
int selection_get(const struct node *node, uint32_t target, struct v4l2_rect *rect);
int selection_set(const struct node *node, uint32_t target, struct v4l2_rect rect);

/* Sets the selection if the driver has it and it differs from `rect`. */
void selection_ensure(const struct node *node, uint32_t target, struct v4l2_rect rect);

struct v4l2_rect selection_of_crop(const struct source_crop *crop);

static inline struct v4l2_rect selection_of_frame(const struct layout *layout)
{
    return (struct v4l2_rect){0, 0, layout->pixels.width, layout->pixels.height};
}

/* Checks that the crop is the configured one. Warns if the picture does not fill the frame. */
MUST_USE bool selection_check(const struct node *node, const struct source_settings *settings,
                              const struct layout *layout, struct error *err);

/* Asks for the nearest rate that the camera has. Returns that rate, or 0 if none can be set. */
double rate_set(const struct node *node, double fps);

/* Returns 0 if the driver does not say. `was_set` tells whether this program has set the rate. */
double rate_get(const struct node *node, bool was_set);

/* The highest rate that the frame_rate control takes at present, or 0 if there is none. */
double rate_highest(const struct node *node);
