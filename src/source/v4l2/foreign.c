#include "source/v4l2/foreign.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <libv4l-plugin.h>
#include <libv4lconvert.h>

#include "base/memory.h"

struct foreign {
    const struct layout *layout;
    struct v4lconvert_data *library;
    struct v4l2_format from, to;
    uint8_t *rows; /* The frame without its padding, which some of the converters ignore. */
    size_t rows_bytes;
    uint8_t *converted;
};

static int pass_ioctl(void *node, int fd, unsigned long request, void *argument)
{
    (void)fd;
    errno = node_ioctl(node, request, argument);
    return errno ? -1 : 0;
}

static bool convert(struct foreign *foreign, const uint8_t *bytes, size_t size)
{
    /* Passed as a copy, since the library rewrites it for some formats. */
    struct v4l2_format from = foreign->from;
    return v4lconvert_convert(foreign->library, &from, &foreign->to, (uint8_t *)bytes, (int)size,
                              foreign->converted, (int)foreign->to.fmt.pix.sizeimage) > 0;
}

static bool prepare(struct foreign *foreign, struct node *node, struct error *err)
{
    static const struct libv4l_dev_ops operations = {.ioctl = pass_ioctl};
    const struct pixel_format *format = foreign->layout->format;
    struct v4l2_pix_format *from = &foreign->from.fmt.pix, *to = &foreign->to.fmt.pix;
    foreign->from.type = foreign->to.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    *from = *to = foreign->layout->pixels;
    to->pixelformat = format->packing == PACKING_RGB ? V4L2_PIX_FMT_RGB24 : V4L2_PIX_FMT_YUV420;
    v4lconvert_fixup_fmt(&foreign->to);

    uint32_t row_bytes = format_row_bytes(format, from->width);
    foreign->rows_bytes = (size_t)row_bytes * from->height;
    if (row_bytes > 0)
        from->bytesperline = row_bytes;
    foreign->rows = memory_new(1, foreign->rows_bytes, "a frame to convert", err);
    foreign->converted = memory_new(1, to->sizeimage, "a converted frame", err);
    if (!foreign->rows || !foreign->converted)
        return false;

    foreign->library = v4lconvert_create_with_dev_ops(node->fd, node, &operations);
    if (!foreign->library)
        return error_set_errno(err, errno, "cannot start libv4lconvert");
    /* Every release knows the compressed formats, but not all of those with plain rows. */
    return row_bytes == 0 || convert(foreign, foreign->rows, foreign->rows_bytes) ||
           error_set_config(err,
                            "this machine's libv4lconvert cannot read %s; choose another "
                            "format from roicastd --list-cameras",
                            format->name);
}

struct foreign *foreign_open(struct node *node, const struct layout *layout, struct error *err)
{
    struct foreign *foreign = memory_new(1, sizeof *foreign, "the converter", err);
    if (!foreign)
        return NULL;
    foreign->layout = layout;
    if (prepare(foreign, node, err))
        return foreign;
    foreign_close(foreign);
    return NULL;
}

void foreign_close(struct foreign *foreign)
{
    if (!foreign)
        return;
    if (foreign->library)
        v4lconvert_destroy(foreign->library);
    free(foreign->rows);
    free(foreign->converted);
    free(foreign);
}

bool foreign_decode(struct foreign *foreign, const uint8_t *bytes, size_t size,
                    const struct plane *plane, uint8_t *pixels)
{
    size_t stride = foreign->layout->pixels.bytesperline;
    size_t row_bytes = foreign->from.fmt.pix.bytesperline;
    if (stride != row_bytes) {
        for (size_t y = 0; y < plane->height; y++)
            memcpy(foreign->rows + y * row_bytes, bytes + y * stride, row_bytes);
        bytes = foreign->rows;
        size = foreign->rows_bytes;
    }
    if (!convert(foreign, bytes, size))
        return false;
    format_unpack(foreign->layout->format, 0, foreign->converted, foreign->to.fmt.pix.bytesperline,
                  plane, pixels);
    return true;
}
