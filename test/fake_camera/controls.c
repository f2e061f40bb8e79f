/* The controls of a USB camera, or of tegra-video. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "test/fake_camera/fake.h"

enum { FIRST_ID = 0x009a2000 };
enum { FRAME_RATE = 3, OVERRIDE_ENABLE = 6 }; /* Rows of tegra_controls. */

struct control {
    const char *title;
    uint32_t type;
    int64_t minimum, maximum, step, value;
    uint32_t flags;
    int64_t default_value; /* controls_reset takes it from `value`. */
};

static const struct control usb_controls[] = {
    {"Camera Controls", V4L2_CTRL_TYPE_CTRL_CLASS, 0, 0, 0, 0, 0},
    {"Gain", V4L2_CTRL_TYPE_INTEGER, -8, 100, 2, 0, 0},
    {"Auto Exposure", V4L2_CTRL_TYPE_MENU, 0, 3, 1, 3, 0},
    {"Exposure Time, Absolute", V4L2_CTRL_TYPE_INTEGER, 1, 5000, 1, 156, 0},
    {"Horizontal Flip", V4L2_CTRL_TYPE_BOOLEAN, 0, 1, 1, 0, 0},
    {"Temperature (C)", V4L2_CTRL_TYPE_INTEGER, 0, 99, 1, 41, V4L2_CTRL_FLAG_READ_ONLY},
    {0},
};

/* As Argus and another program have left them. */
static const struct control tegra_controls[] = {
    {"Sensor Mode", V4L2_CTRL_TYPE_INTEGER64, 0, 3, 1, 0, 0},
    {"Gain", V4L2_CTRL_TYPE_INTEGER64, 16, 170, 1, 16, 0},
    {"Exposure", V4L2_CTRL_TYPE_INTEGER64, 13, 10000000000, 1, 2495, 0},
    {"Frame Rate", V4L2_CTRL_TYPE_INTEGER64, 2000000, 600000000, 1, 30000000, 0},
    {"Bypass Mode", V4L2_CTRL_TYPE_INTEGER_MENU, 0, 1, 1, 1, 0},
    {"Preferred Stride", V4L2_CTRL_TYPE_INTEGER, 0, 65535, 1, 1000, 0},
    {"Override Enable", V4L2_CTRL_TYPE_INTEGER_MENU, 0, 1, 1, 0, 0},
    {0},
};

static struct control controls[8];

void controls_reset(void)
{
    memset(controls, 0, sizeof controls);
    const struct control *model = fake.model.is_tegra ? tegra_controls : usb_controls;
    for (size_t i = 0; model[i].title; i++) {
        controls[i] = model[i];
        controls[i].default_value = model[i].value;
    }
    if (!fake.model.is_tegra)
        return;
    /* The driver creates it as 0, and the kernel clamps that. */
    controls[FRAME_RATE].value = controls[FRAME_RATE].minimum;
    controls[OVERRIDE_ENABLE].value = fake.model.overrides;
}

void controls_limit_rate(uint32_t fps)
{
    struct control *rate = &controls[FRAME_RATE];
    rate->maximum = rate->default_value = (int64_t)fps * 1000000;
    rate->value = MIN(rate->value, rate->maximum);
}

int64_t controls_value(const char *title)
{
    for (const struct control *control = controls; control->title; control++) {
        if (strcmp(control->title, title) == 0)
            return control->value;
    }
    return 0;
}

static struct control *control_of(uint32_t id)
{
    uint32_t index = id - FIRST_ID;
    return index < COUNT_OF(controls) && controls[index].title ? &controls[index] : NULL;
}

static int query(struct v4l2_query_ext_ctrl *answer)
{
    uint32_t id = answer->id & ~V4L2_CTRL_FLAG_NEXT_CTRL;
    if (id != answer->id)
        id = MAX(id + 1, FIRST_ID);
    const struct control *control = control_of(id);
    if (!control)
        return EINVAL;
    bool is_automatic = strstr(control->title, "Absolute") && controls_value("Auto Exposure") != 1;
    *answer = (struct v4l2_query_ext_ctrl){.id = id,
                                           .type = control->type,
                                           .minimum = control->minimum,
                                           .maximum = control->maximum,
                                           .step = (uint64_t)control->step,
                                           .default_value = control->default_value,
                                           .flags = control->flags |
                                                    (is_automatic ? V4L2_CTRL_FLAG_INACTIVE : 0)};
    snprintf(answer->name, sizeof answer->name, "%s", control->title);
    return 0;
}

static int name_item(struct v4l2_querymenu *item)
{
    const struct control *control = control_of(item->id);
    if (control && control->type == V4L2_CTRL_TYPE_INTEGER_MENU) {
        item->value = item->index;
        return 0;
    }
    snprintf((char *)item->name, sizeof item->name, "%s",
             item->index == 1 ? "Manual Mode" : "Aperture Priority Mode");
    return item->index % 2 == 1 ? 0 : EINVAL;
}

static void set(struct control *control, int64_t value)
{
    if (!fake.model.is_tegra && control->maximum == 5000)
        value = MIN(value, 2000); /* The frame's period limits it. */
    /* The kernel passes on only changes, and a Jetson's sensor is off until it streams. */
    bool is_lost = fake.model.is_tegra && !fake.is_streaming &&
                   control->type == V4L2_CTRL_TYPE_INTEGER64 && control != controls;
    if (value != control->value && !is_lost)
        trace("%s=%" PRId64, control->title, value);
    control->value = value;
}

static int exchange(struct v4l2_ext_control *one, bool sets)
{
    struct control *control = control_of(one->id);
    if (!control)
        return EINVAL;
    bool is_long = control->type == V4L2_CTRL_TYPE_INTEGER64;
    if (sets)
        set(control, is_long ? one->value64 : one->value);
    if (is_long)
        one->value64 = control->value;
    else
        one->value = (int32_t)control->value;
    return 0;
}

int controls_answer(uint32_t request, void *argument)
{
    switch (request) {
    case VIDIOC_QUERY_EXT_CTRL:
        return query(argument);
    case VIDIOC_QUERYMENU:
        return name_item(argument);
    case VIDIOC_G_EXT_CTRLS:
    case VIDIOC_S_EXT_CTRLS:
        return exchange(((struct v4l2_ext_controls *)argument)->controls,
                        request == VIDIOC_S_EXT_CTRLS);
    default:
        return ENOTTY;
    }
}
