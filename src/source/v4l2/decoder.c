#include "source/v4l2/decoder.h"

#include <errno.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <jpeglib.h>
#include <libv4l-plugin.h>
#include <libv4lconvert.h>

#include <jerror.h>

#include "base/memory.h"

struct jpeg {
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    bool is_created;
    size_t width, height;
    const struct pixel_format *planar, *rgb;
    uint8_t colour[]; /* Three bytes for each pixel. */
};

static void on_error(j_common_ptr decoder)
{
    longjmp(((struct jpeg *)decoder)->escape, 1);
}

/* After a warning the library invents pixels, so a warning counts as damage unless working cameras
 * also cause it. A baseline frame that lacks more than its end marker gets a second warning. */
static void on_message(j_common_ptr decoder, int level)
{
    int code = decoder->err->msg_code;
    bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                       code == JWRN_NOT_SEQUENTIAL ||
                       (code == JWRN_JPEG_EOF && !((j_decompress_ptr)decoder)->progressive_mode &&
                        !((j_decompress_ptr)decoder)->arith_code);
    if (level < 0 && !is_harmless)
        on_error(decoder);
}

struct jpeg *jpeg_open(const struct plane *plane, struct error *err)
{
    struct jpeg *jpeg = memory_new(1, sizeof *jpeg + 3 * (size_t)plane->width * plane->height,
                                   "the JPEG decoder", err);
    if (jpeg) {
        jpeg->width = plane->width;
        jpeg->height = plane->height;
        jpeg->planar = format_named("YUV444P");
        jpeg->rgb = format_named("RGB24");
        jpeg->decoder.err = jpeg_std_error(&jpeg->errors);
        jpeg->errors.error_exit = on_error;
        jpeg->errors.emit_message = on_message;
    }
    return jpeg;
}

static void reset_jpeg(struct jpeg *jpeg)
{
    jpeg_destroy_decompress(&jpeg->decoder);
    jpeg->is_created = false;
}

void jpeg_close(struct jpeg *jpeg)
{
    if (jpeg)
        reset_jpeg(jpeg);
    free(jpeg);
}

static bool read_header(struct jpeg *jpeg, const uint8_t *bytes, size_t size)
{
    struct jpeg_decompress_struct *decoder = &jpeg->decoder;
    if (!jpeg->is_created)
        jpeg_create_decompress(decoder);
    jpeg->is_created = true;

    jpeg_mem_src(decoder, bytes, size);
    jpeg_read_header(decoder, TRUE);
    return decoder->image_width == jpeg->width && decoder->image_height == jpeg->height;
}

static bool read_rows(struct jpeg *jpeg, J_COLOR_SPACE space, uint8_t *out, size_t stride)
{
    jpeg->decoder.out_color_space = space;
    jpeg_start_decompress(&jpeg->decoder);
    for (size_t y = 0; y < jpeg->height; y++) {
        if (jpeg_read_scanlines(&jpeg->decoder, &(JSAMPROW){out + y * stride}, 1) != 1)
            return false;
    }
    return true;
}

/* The luma is the same as without the colour. */
static bool read_planes(struct jpeg *jpeg, struct frame_ref *frame)
{
    size_t width = jpeg->width, area = width * jpeg->height;
    uint8_t *luma = jpeg->colour, *u = luma + area, *v = u + area, row[3 * PLANE_MAX_SIDE];
    frame_set_plane(frame, jpeg->planar, 0, luma, width);
    frame_add_plane(frame, u, width);
    frame_add_plane(frame, v, width);

    jpeg->decoder.out_color_space = JCS_YCbCr;
    jpeg->decoder.do_fancy_upsampling = FALSE;
    jpeg_start_decompress(&jpeg->decoder);
    for (size_t y = 0; y < jpeg->height; y++, luma += width, u += width, v += width) {
        if (jpeg_read_scanlines(&jpeg->decoder, &(JSAMPROW){row}, 1) != 1)
            return false;
        for (size_t x = 0; x < width; x++) {
            luma[x] = row[3 * x];
            u[x] = row[3 * x + 1];
            v[x] = row[3 * x + 2];
        }
    }
    return true;
}

static bool read_pixels(struct jpeg *jpeg, bool wants_colour, uint8_t *slot,
                        struct frame_ref *frame)
{
    if (!wants_colour)
        return read_rows(jpeg, JCS_GRAYSCALE, slot, frame->planes[0].stride);
    if (jpeg->decoder.jpeg_color_space == JCS_YCbCr)
        return read_planes(jpeg, frame);
    frame_set_plane(frame, jpeg->rgb, 0, jpeg->colour, 3 * jpeg->width);
    return read_rows(jpeg, JCS_RGB, jpeg->colour, 3 * jpeg->width);
}

bool jpeg_decode(struct jpeg *jpeg, const uint8_t *bytes, size_t size, bool wants_colour,
                 uint8_t *slot, struct frame_ref *frame)
{
    if (setjmp(jpeg->escape) == 0) {
        if (read_header(jpeg, bytes, size) && read_pixels(jpeg, wants_colour, slot, frame)) {
            jpeg_abort_decompress(&jpeg->decoder);
            return true;
        }
    }
    reset_jpeg(jpeg); /* A damaged frame's tables must not serve the next one. */
    return false;
}

struct converter {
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

static bool convert(struct converter *converter, const uint8_t *bytes, size_t size)
{
    /* Passed as a copy, since the library rewrites it for some formats. */
    struct v4l2_format from = converter->from;
    return v4lconvert_convert(converter->library, &from, &converter->to, (uint8_t *)bytes,
                              (int)size, converter->converted,
                              (int)converter->to.fmt.pix.sizeimage) > 0;
}

static bool prepare_converter(struct converter *converter, struct node *node, struct error *err)
{
    static const struct libv4l_dev_ops operations = {.ioctl = pass_ioctl};
    const struct pixel_format *format = converter->layout->format;
    struct v4l2_pix_format *from = &converter->from.fmt.pix, *to = &converter->to.fmt.pix;
    converter->from.type = converter->to.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    *from = *to = converter->layout->pixels;
    to->pixelformat = format->packing == PACKING_RGB ? V4L2_PIX_FMT_RGB24 : V4L2_PIX_FMT_YUV420;
    v4lconvert_fixup_fmt(&converter->to);

    uint32_t row_bytes = format_row_bytes(format, from->width);
    converter->rows_bytes = (size_t)row_bytes * from->height;
    if (row_bytes > 0)
        from->bytesperline = row_bytes;
    converter->rows = memory_new(1, converter->rows_bytes, "a frame to convert", err);
    converter->converted = memory_new(1, to->sizeimage, "a converted frame", err);
    if (!converter->rows || !converter->converted)
        return false;

    converter->library = v4lconvert_create_with_dev_ops(node->fd, node, &operations);
    if (!converter->library)
        return error_set_errno(err, errno, "cannot start libv4lconvert");
    /* Every release knows the compressed formats, but not all of those with plain rows. */
    return row_bytes == 0 || convert(converter, converter->rows, converter->rows_bytes) ||
           error_set_config(err,
                            "this machine's libv4lconvert cannot read %s; choose another "
                            "format from roicastd --list-cameras",
                            format->name);
}

struct converter *converter_open(struct node *node, const struct layout *layout, struct error *err)
{
    struct converter *converter = memory_new(1, sizeof *converter, "the converter", err);
    if (!converter)
        return NULL;
    converter->layout = layout;
    if (prepare_converter(converter, node, err))
        return converter;
    converter_close(converter);
    return NULL;
}

void converter_close(struct converter *converter)
{
    if (!converter)
        return;
    if (converter->library)
        v4lconvert_destroy(converter->library);
    free(converter->rows);
    free(converter->converted);
    free(converter);
}

bool converter_run(struct converter *converter, const uint8_t *bytes, size_t size,
                   struct frame_ref *frame)
{
    size_t stride = converter->layout->pixels.bytesperline;
    size_t row_bytes = converter->from.fmt.pix.bytesperline;
    if (stride != row_bytes) {
        for (size_t y = 0; y < converter->layout->pixels.height; y++)
            memcpy(converter->rows + y * row_bytes, bytes + y * stride, row_bytes);
        bytes = converter->rows;
        size = converter->rows_bytes;
    }
    if (!convert(converter, bytes, size))
        return false;
    const struct v4l2_pix_format *to = &converter->to.fmt.pix;
    frame_set_plane(frame, format_of_fourcc(to->pixelformat), 0, converter->converted,
                    to->bytesperline);
    frame_add_chroma(frame, to->height, to->sizeimage);
    return true;
}
