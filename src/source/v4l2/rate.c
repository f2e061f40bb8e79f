#include "source/v4l2/rate.h"

#include <math.h>

#include "source/v4l2/control.h"

/* The unit of frame_rate stands in the device tree alone. Of the three in use, only one gives a
 * believable highest rate. */
static double units_per_hertz(const struct control *control)
{
    int64_t highest = control->query.maximum;
    return highest >= 1000000 ? 1e6 : highest >= 10000 ? 1e3 : 1;
}

static bool find_control(const struct node *node, struct control *control)
{
    return control_find(node, "frame_rate", control) &&
           (control->query.type == V4L2_CTRL_TYPE_INTEGER ||
            control->query.type == V4L2_CTRL_TYPE_INTEGER64);
}

/* Here and below an `fps` of 0 only reads. */
static double by_control(const struct node *node, double fps)
{
    struct control control;
    if (!find_control(node, &control))
        return 0;
    double unit = units_per_hertz(&control);
    int64_t value = MIN(MAX(llround(fps * unit), control.query.minimum), control.query.maximum);
    int failure =
        fps > 0 ? control_set(node, &control, &value) : control_get(node, &control, &value);
    return failure || value < 0 ? 0 : (double)value / unit;
}

static double by_parameters(const struct node *node, double fps)
{
    struct v4l2_streamparm parameters = {.type = node->buffer_type};
    struct v4l2_fract *period = &parameters.parm.capture.timeperframe;
    if (fps > 0)
        *period = (struct v4l2_fract){1000, (uint32_t)lround(fps * 1000)};
    if (node_ioctl(node, fps > 0 ? VIDIOC_S_PARM : VIDIOC_G_PARM, &parameters) ||
        period->numerator == 0)
        return 0;
    return (double)period->denominator / period->numerator;
}

double rate_set(const struct node *node, double fps)
{
    /* tegra-video either lacks VIDIOC_S_PARM, or answers it with success and changes nothing. */
    double granted = node->is_tegra ? by_control(node, fps) : by_parameters(node, fps);
    if (granted > 0)
        return granted;
    return node->is_tegra ? by_parameters(node, fps) : by_control(node, fps);
}

double rate_get(const struct node *node)
{
    return rate_set(node, 0);
}
