/* Gives a camera the format, region, rate and controls that the settings ask for.
 *
 * Threads: call these before the device is published. */
#pragma once

#include "base/buffer.h"
#include "source/genicam/device.h"

/* Fills `info` with what the camera has granted. Where the settings are silent, it asks for frames
 * like those of `before`, which may be NULL. */
enum source_result setup_device(struct device *device, const struct source_settings *settings,
                                const struct source_info *before, struct waiter *waiter,
                                struct source_info *info, struct error *err);

/* Appends the camera's formats that roicast can read. */
void setup_print_formats(struct device *device, struct buffer *out);

/* Such as "USB3 Vision". */
const char *setup_transport(struct device *device);
