/* Y4M as roicast writes it: one plane, and a tag in the header which says that its samples are
 * values already, and what their full scale is. */
#pragma once

#include "frame/plane.h"

#define Y4M_CLIP_TAG "XROICAST="
#define Y4M_FRAME_LINE "FRAME\n"

/* Older versions of ffmpeg read no longer a header. */
enum { Y4M_HEADER_BYTES = 80 };

struct clip_format {
    struct plane plane;
    uint32_t full_scale;
    double fps; /* 0 if there is no set rate. */
};

/* Returns its length. */
size_t y4m_write_header(const struct clip_format *format, uint64_t first_seq,
                        char header[Y4M_HEADER_BYTES + 1]);

size_t y4m_frame_bytes(const struct clip_format *format); /* The pixels alone. */

/* The most that a file of so many frames takes. */
uint64_t y4m_clip_bytes(const struct clip_format *format, uint32_t frame_count);
