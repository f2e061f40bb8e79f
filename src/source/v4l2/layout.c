#include "source/v4l2/layout.h"

static int exchange(const struct node *node, unsigned long request, struct v4l2_format *format,
                    struct layout *layout)
{
    int failure = node_ioctl(node, request, format);
    if (failure)
        return failure;

    const struct v4l2_pix_format_mplane *planar = &format->fmt.pix_mp;
    *layout = (struct layout){.pixels = format->fmt.pix, .plane_count = 1};
    struct v4l2_pix_format *pixels = &layout->pixels;
    if (node->is_multiplanar) {
        layout->plane_count = MIN(planar->num_planes, VIDEO_MAX_PLANES);
        *pixels = (struct v4l2_pix_format){.width = planar->width,
                                           .height = planar->height,
                                           .pixelformat = planar->pixelformat,
                                           .field = planar->field,
                                           .colorspace = planar->colorspace,
                                           .bytesperline = planar->plane_fmt[0].bytesperline,
                                           .sizeimage = planar->plane_fmt[0].sizeimage};
    }
    layout->format = format_of_fourcc(pixels->pixelformat);
    if (layout->format) /* Some drivers leave bytesperline at 0. */
        pixels->bytesperline =
            MAX(pixels->bytesperline, format_row_bytes(layout->format, pixels->width));
    return 0;
}

int layout_get(const struct node *node, struct layout *layout)
{
    return exchange(node, VIDIOC_G_FMT, &(struct v4l2_format){.type = node->buffer_type}, layout);
}

int layout_set(const struct node *node, struct layout *layout)
{
    const struct v4l2_pix_format *pixels = &layout->pixels;
    struct v4l2_format format = {.type = node->buffer_type};
    if (node->is_multiplanar) {
        format.fmt.pix_mp =
            (struct v4l2_pix_format_mplane){.width = pixels->width,
                                            .height = pixels->height,
                                            .pixelformat = pixels->pixelformat,
                                            .field = pixels->field,
                                            .colorspace = pixels->colorspace,
                                            .num_planes = (uint8_t)layout->plane_count,
                                            .plane_fmt = {{.bytesperline = pixels->bytesperline}}};
    } else {
        format.fmt.pix = *pixels;
        format.fmt.pix.sizeimage = 0;
    }
    return exchange(node, VIDIOC_S_FMT, &format, layout);
}

size_t layout_least_bytes(const struct layout *layout)
{
    const struct v4l2_pix_format *pixels = &layout->pixels;
    size_t stride = pixels->bytesperline, row = format_row_bytes(layout->format, pixels->width);
    if (row == 0) /* It is compressed, and only the decoder can tell. */
        return 1;

    /* The last row needs no padding. Missing chroma is not read, but it shows that something was
     * lost on the way, and then what came after it has moved. */
    size_t chroma =
        layout->plane_count == 1 ? format_chroma_bytes(layout->format, row, pixels->height) : 0;
    size_t luma = stride * (pixels->height - 1) + row;
    return MAX(luma, MIN(luma + chroma, pixels->sizeimage));
}
