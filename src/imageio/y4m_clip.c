#include "imageio/y4m_clip.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Players scale the picture by this. The samples are the same words in each. */
static const char *depth_of(const struct film *film)
{
    if (film->plane.sample_bytes == 1)
        return "";
    return film->full_scale == 1023 ? "10" : film->full_scale == 4095 ? "12" : "16";
}

size_t y4m_write_header(const struct film *film, uint64_t first_seq,
                        char header[Y4M_HEADER_BYTES + 1])
{
    double fps = film->fps > 0 ? film->fps : 25;
    unsigned seconds = fps == round(fps) || fps > 1000 ? 1 : 1000;
    int length = snprintf(header, Y4M_HEADER_BYTES + 1,
                          "YUV4MPEG2 W%u H%u F%ld:%u Cmono%s " Y4M_CLIP_TAG "%u,%" PRIu64 "\n",
                          film->plane.width, film->plane.height, MAX(lround(fps * seconds), 1),
                          seconds, depth_of(film), film->full_scale, first_seq);
    return (size_t)MIN(length, Y4M_HEADER_BYTES);
}

size_t y4m_frame_bytes(const struct film *film)
{
    return (size_t)film->plane.width * film->plane.sample_bytes * film->plane.height;
}

uint64_t y4m_clip_bytes(const struct film *film, uint32_t frame_count)
{
    return Y4M_HEADER_BYTES + frame_count * (strlen(Y4M_FRAME_LINE) + y4m_frame_bytes(film));
}
