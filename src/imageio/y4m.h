/* YUV4MPEG2 files: parsing their headers from memory, and writing the header of a clip.
 *
 * A clip is a Y4M as roicast writes it. It has one plane, and a tag in its header which gives the
 * full scale and says that the samples are already unpacked and shifted. Each FRAME line has
 * the frame's seq and capture times, except in clips of the first release. */
#pragma once

#include "imageio/image_header.h"

#define Y4M_CLIP_TAG "XROICAST="
#define Y4M_FRAME_LINE "FRAME\n"

/* Older versions of ffmpeg cannot read a longer header. */
enum { Y4M_HEADER_BYTES = 80, Y4M_FRAME_LINE_BYTES = 72 };

struct clip_format {
    struct plane plane;
    uint32_t full_scale;
    double fps;      /* 0 if there is no set rate. */
    bool is_limited; /* Its range. */
};

/* Returns the header's length. */
size_t y4m_write_header(const struct clip_format *format, uint64_t first_seq,
                        char header[Y4M_HEADER_BYTES + 1]);

/* Returns the line's length. */
size_t y4m_write_frame_line(const struct stored_stamp *stamp, char line[Y4M_FRAME_LINE_BYTES + 1]);

size_t y4m_frame_bytes(const struct clip_format *format); /* The pixels alone. */

/* The largest size of a clip with this many frames. */
uint64_t y4m_clip_bytes(const struct clip_format *format, uint32_t frame_count);

image_parser y4m_parse_header;
image_parser y4m_parse_frame_header; /* Sets only `header->stored`. */
