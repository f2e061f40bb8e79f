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

/* Call it after VIDIOC_STREAMON. */
void tegra_rewrite_controls(const struct node *node, const struct source_settings *settings);

/* The present, on the clock that stamps the frames. */
int64_t tegra_now_ns(const struct tegra *tegra);
