/* Between GStreamer's descriptions of frames and roicast's. */
#pragma once

#include <gst/video/video.h>

#include "source/source.h"

/* How the frames of a stream lie in their buffers. */
struct stream_layout {
    const struct pixel_format *format;
    uint32_t max_value;
    struct config_size size;
    GstVideoInfo video; /* Not for Bayer, which GStreamer does not count as raw video. */
};

struct mapped_frame {
    GstBuffer *buffer;
    GstVideoFrame video;
    GstMapInfo rows; /* In place of `video`. */
};

/* All that roicast reads. The size, format and rate of `wishes`, unless that is NULL, come first.
 * The caller owns the caps. */
GstCaps *caps_accepted(const struct source_settings *wishes);

/* 0 if the rate is unknown or variable. */
double caps_fps(const GstCaps *caps);

MUST_USE bool caps_read_layout(const GstCaps *caps, struct stream_layout *layout,
                               struct error *err);

/* For a decoder's input. GStreamer 1.22 calls every MP4 with a colour tag limited, and the decoder
 * believes that over the stream's own word. H.264 and H.265 always have one, so for them this
 * returns new caps that leave the range open. NULL if `caps` can stay. */
GstCaps *caps_without_container_range(const GstCaps *caps);

/* After source_describe: passes on the matrix and the range. */
void caps_state_colorimetry(const struct stream_layout *layout,
                            const struct source_settings *settings, struct source_info *info);

/* Points `frame` at the buffer's planes, until frame_release. `mapped` must stay in place for as
 * long. False if the buffer does not hold a whole frame. */
MUST_USE bool caps_map_frame(struct stream_layout *layout, GstBuffer *buffer, uint32_t shift,
                             struct mapped_frame *mapped, struct frame_ref *frame);
