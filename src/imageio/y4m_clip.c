#include "imageio/y4m_clip.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Players scale the picture by this. The samples are the same words in each. */
static const char *depth_of(const struct clip_format *format)
{
    if (format->plane.sample_bytes == 1)
        return "";
    return format->full_scale == 1023 ? "10" : format->full_scale == 4095 ? "12" : "16";
}

size_t y4m_write_header(const struct clip_format *format, uint64_t first_seq,
                        char header[Y4M_HEADER_BYTES + 1])
{
    double fps = format->fps > 0 ? format->fps : 25;
    unsigned seconds = fps == round(fps) || fps > 1000 ? 1 : 1000;
    int length = snprintf(header, Y4M_HEADER_BYTES + 1,
                          "YUV4MPEG2 W%u H%u F%ld:%u Cmono%s " Y4M_CLIP_TAG "%u,%" PRIu64 "\n",
                          format->plane.width, format->plane.height, MAX(lround(fps * seconds), 1),
                          seconds, depth_of(format), format->full_scale, first_seq);
    return (size_t)MIN(length, Y4M_HEADER_BYTES);
}

size_t y4m_frame_bytes(const struct clip_format *format)
{
    return (size_t)format->plane.width * format->plane.sample_bytes * format->plane.height;
}

uint64_t y4m_clip_bytes(const struct clip_format *format, uint32_t frame_count)
{
    return Y4M_HEADER_BYTES + frame_count * (strlen(Y4M_FRAME_LINE) + y4m_frame_bytes(format));
}
