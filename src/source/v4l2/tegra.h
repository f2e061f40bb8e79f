/* What tegra-video, the driver of every Jetson's CSI cameras, needs beyond the V4L2 standard. */
#pragma once

#include "source/v4l2/format.h"

enum { TEGRA_ROW_ALIGNMENT = 64 }; /* Other strides shear the picture. */

struct tegra {
    unsigned chip; /* 210 is the Nano and TX1, 186 the TX2, 194 Xavier, 234 Orin; 0 if unknown. */
    bool has_offset;
    int64_t offset_ns; /* Of the hardware's counter from CLOCK_MONOTONIC_RAW. */
};

/* Fails only for want of memory or descriptors. */
MUST_USE bool tegra_identify(struct tegra *tegra, struct error *err);

/* Undoes what Argus and earlier programs may have left set. Call it before the format is set. */
void tegra_prepare(const struct node *node);

/* For when the driver has not granted the `bytesperline` that was asked for. */
void tegra_prefer_stride(const struct node *node, uint32_t stride);

/* How far this chip moves the format's samples up within their 16 bits. */
uint32_t tegra_shift(const struct tegra *tegra, const struct pixel_format *format);

/* Whether the settings make roicast write the frame_rate control. */
bool tegra_is_rate_given(const struct source_settings *settings);

/* The sensor's mode, or -1 if it has no such control. tegra_set_mode ignores -1. */
int64_t tegra_mode(const struct node *node);
void tegra_set_mode(const struct node *node, int64_t mode);

/* Whether the sensor's list of sizes, which has one entry for each mode, has `size` for `mode`. */
bool tegra_mode_has_size(const struct node *node, int64_t mode, uint32_t fourcc,
                         struct config_size size);

/* A little less than the time for which this chip's driver waits for a frame. */
int64_t tegra_timeout_ns(const struct tegra *tegra);

/* Call it after VIDIOC_STREAMON, and again after the first frame: on a TX2 or Nano the sensor's
 * mode table is written between the two. */
void tegra_rewrite_controls(const struct node *node, const struct source_settings *settings);

/* The present, on the clock that stamps the frames. */
int64_t tegra_now_ns(const struct tegra *tegra);
