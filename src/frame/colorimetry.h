/* What a source says about the meaning of its values. */
#pragma once

#include "base/common.h"

/* YUV that does not state these is read as BT.601 in limited range, as players read it. */
enum yuv_matrix { MATRIX_UNSTATED, MATRIX_BT601, MATRIX_BT709, MATRIX_BT2020, MATRIX_SMPTE240M };
enum video_range { RANGE_UNSTATED, RANGE_LIMITED, RANGE_FULL };

struct colorimetry {
    enum yuv_matrix matrix;
    enum video_range range;
    uint32_t bits; /* Of a value, after the shift. */
};

/* Levels of limited-range video, at 8 bits. */
enum { VIDEO_BLACK = 16, VIDEO_WHITE = 235, VIDEO_NEUTRAL = 128, VIDEO_CHROMA_SPAN = 224 };

/* Such a level at the source's depth. */
static inline uint32_t video_level(struct colorimetry colorimetry, uint32_t level)
{
    return level << colorimetry.bits >> 8;
}
