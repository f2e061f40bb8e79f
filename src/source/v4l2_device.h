/* Opening a V4L2 capture device and agreeing on its format and rate. */
#pragma once

#include <linux/videodev2.h>

#include "source/source.h"

struct v4l2_device {
    int fd; /* -1 when closed. */
    const struct source_settings *settings;
    uint32_t stride; /* As the driver grants it. */
};

/* Fills `info` with what the driver granted. Close the device whatever the result. */
MUST_USE enum source_result v4l2_device_open(struct v4l2_device *device,
                                             const struct source_settings *settings,
                                             struct source_info *info, struct error *err);
void v4l2_device_close(struct v4l2_device *device);

/* Returns 0 or an errno. */
int v4l2_device_ioctl(const struct v4l2_device *device, unsigned long request, void *argument);

/* Explains an errno, with the cure where there is a usual one. `action` follows "cannot". */
enum source_result v4l2_device_away(const struct v4l2_device *device, int errnum,
                                    const char *action, struct error *err);
