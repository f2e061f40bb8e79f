/* What part of the sensor a camera reads (crop), and where in the frame it puts that (compose). A
 * driver keeps both from one program to the next. */
#pragma once

#include "source/v4l2/layout.h"

/* Both return 0 or an errno. `target` is a V4L2_SEL_TGT. */
int window_get(const struct node *node, uint32_t target, struct v4l2_rect *rect);
int window_set(const struct node *node, uint32_t target, struct v4l2_rect rect);

/* Sets it where the driver has it and it differs. */
void window_ensure(const struct node *node, uint32_t target, struct v4l2_rect rect);

struct v4l2_rect window_of_crop(const struct source_crop *crop);

static inline struct v4l2_rect window_of_frame(const struct layout *layout)
{
    return (struct v4l2_rect){0, 0, layout->pixels.width, layout->pixels.height};
}

/* That the crop is the configured one, and that its picture fills the frame. */
MUST_USE bool window_check(const struct node *node, const struct source_settings *settings,
                           const struct layout *layout, struct error *err);
