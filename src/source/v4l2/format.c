#include "source/v4l2/format.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "source/v4l2/controls.h"

static int format_ioctl(const struct node *node, unsigned long request, struct v4l2_format *format,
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
        for (size_t i = 1; i < FRAME_MAX_PLANES; i++)
            layout->chroma_strides[i - 1] = planar->plane_fmt[i].bytesperline;
        *pixels = (struct v4l2_pix_format){.width = planar->width,
                                           .height = planar->height,
                                           .pixelformat = planar->pixelformat,
                                           .field = planar->field,
                                           .colorspace = planar->colorspace,
                                           .ycbcr_enc = planar->ycbcr_enc,
                                           .quantization = planar->quantization,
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
    return format_ioctl(node, VIDIOC_G_FMT, &(struct v4l2_format){.type = node->buffer_type},
                        layout);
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
    return format_ioctl(node, VIDIOC_S_FMT, &format, layout);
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

enum yuv_matrix layout_matrix(const struct layout *layout)
{
    uint32_t encoding = layout->pixels.ycbcr_enc;
    if (encoding == V4L2_YCBCR_ENC_DEFAULT)
        encoding = V4L2_MAP_YCBCR_ENC_DEFAULT(layout->pixels.colorspace);
    switch (layout->format->coding == CODING_JPEG ? V4L2_YCBCR_ENC_601 : encoding) {
    case V4L2_YCBCR_ENC_709:
    case V4L2_YCBCR_ENC_XV709:
        return MATRIX_BT709;
    case V4L2_YCBCR_ENC_BT2020:
    case V4L2_YCBCR_ENC_BT2020_CONST_LUM:
        return MATRIX_BT2020;
    case V4L2_YCBCR_ENC_SMPTE240M:
        return MATRIX_SMPTE240M;
    default:
        return MATRIX_BT601;
    }
}

/* A sensor's raw values use the full range, whatever its driver fills in. */
enum video_range layout_range(const struct layout *layout)
{
    const struct pixel_format *format = layout->format;
    if (!format_has_channels(format) || format->coding == CODING_JPEG)
        return RANGE_FULL;
    uint32_t quantization = layout->pixels.quantization;
    bool is_limited =
        quantization == V4L2_QUANTIZATION_DEFAULT
            ? format->model == MODEL_YUV && layout->pixels.colorspace != V4L2_COLORSPACE_JPEG
            : quantization == V4L2_QUANTIZATION_LIM_RANGE;
    return is_limited ? RANGE_LIMITED : RANGE_FULL;
}

#define RECT_FORMAT "%d, %d, %u, %u"
#define SHOW_RECT(rect) (rect).left, (rect).top, (rect).width, (rect).height

static bool is_same_rect(struct v4l2_rect a, struct v4l2_rect b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static int selection_ioctl(const struct node *node, bool sets, uint32_t target,
                           struct v4l2_rect *rect)
{
    unsigned long request = sets ? VIDIOC_S_SELECTION : VIDIOC_G_SELECTION;
    struct v4l2_selection selection = {
        .type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .target = target, .r = *rect};
    int failure = node_ioctl(node, request, &selection);
    if (failure == EINVAL && node->is_multiplanar) { /* Before Linux 4.13, drivers disagree. */
        selection.type = node->buffer_type;
        failure = node_ioctl(node, request, &selection);
    }

    struct v4l2_crop older = {.type = node->buffer_type, .c = selection.r};
    if (failure == ENOTTY && target == V4L2_SEL_TGT_CROP)
        failure = node_ioctl(node, sets ? VIDIOC_S_CROP : VIDIOC_G_CROP, &older);
    *rect = older.c;
    return failure;
}

int selection_get(const struct node *node, uint32_t target, struct v4l2_rect *rect)
{
    *rect = (struct v4l2_rect){0};
    return selection_ioctl(node, false, target, rect);
}

int selection_set(const struct node *node, uint32_t target, struct v4l2_rect rect)
{
    return selection_ioctl(node, true, target, &rect);
}

/* False also where the driver has no such rectangle. */
static bool differs(const struct node *node, uint32_t target, struct v4l2_rect wanted,
                    struct v4l2_rect *actual)
{
    return !selection_get(node, target, actual) && actual->width > 0 &&
           !is_same_rect(*actual, wanted);
}

void selection_ensure(const struct node *node, uint32_t target, struct v4l2_rect rect)
{
    struct v4l2_rect actual;
    if (rect.width > 0 && differs(node, target, rect, &actual))
        selection_set(node, target, rect);
}

struct v4l2_rect selection_of_crop(const struct source_crop *crop)
{
    return (struct v4l2_rect){crop->x, crop->y, crop->size.width, crop->size.height};
}

static bool check_crop(const struct node *node, const struct source_settings *settings,
                       struct error *err)
{
    struct v4l2_rect granted, bounds,
        wanted = selection_of_crop(&camera_settings_of(settings)->crop);
    if (wanted.width == 0) {
        if (!selection_get(node, V4L2_SEL_TGT_CROP_DEFAULT, &bounds) &&
            differs(node, V4L2_SEL_TGT_CROP, bounds, &granted))
            log_once(LOG_LEVEL_WARNING,
                     "%s reads only " RECT_FORMAT " of " RECT_FORMAT "; set source.crop to choose",
                     node->path, SHOW_RECT(granted), SHOW_RECT(bounds));
        return true;
    }
    if (selection_get(node, V4L2_SEL_TGT_CROP, &granted))
        return config_fail(err, settings->section, "crop",
                           "%s cannot crop; remove the key, and measure a part with an ROI",
                           node->path);
    if (is_same_rect(granted, wanted))
        return true;

    char sensor[96] = "";
    if (!selection_get(node, V4L2_SEL_TGT_CROP_BOUNDS, &bounds))
        snprintf(sensor, sizeof sensor, ", within " RECT_FORMAT, SHOW_RECT(bounds));
    return config_fail(err, settings->section, "crop",
                       "%s does not grant this; the nearest that it offers is " RECT_FORMAT "%s",
                       node->path, SHOW_RECT(granted), sensor);
}

bool selection_check(const struct node *node, const struct source_settings *settings,
                     const struct layout *layout, struct error *err)
{
    struct v4l2_rect filled;
    if (!check_crop(node, settings, err))
        return false;
    if (differs(node, V4L2_SEL_TGT_COMPOSE, selection_of_frame(layout), &filled))
        log_once(LOG_LEVEL_WARNING,
                 "%s puts its picture only into " RECT_FORMAT
                 " of the %ux%u frame; set source.size",
                 node->path, SHOW_RECT(filled), layout->pixels.width, layout->pixels.height);
    return true;
}

/* Only the device tree states the unit of frame_rate. Of the three units in use, this picks the one
 * that gives a plausible highest rate. */
static double units_per_hertz(const struct control *control)
{
    int64_t highest = control->query.maximum;
    return highest >= 1000000 ? 1e6 : highest >= 10000 ? 1e3 : 1;
}

static bool find_rate_control(const struct node *node, struct control *control)
{
    return control_find(node, "frame_rate", control) &&
           (control->query.type == V4L2_CTRL_TYPE_INTEGER ||
            control->query.type == V4L2_CTRL_TYPE_INTEGER64);
}

/* In this function and the next, an `fps` of 0 reads the rate without setting it. */
static double rate_by_control(const struct node *node, double fps)
{
    struct control control;
    if (!find_rate_control(node, &control))
        return 0;
    double unit = units_per_hertz(&control);
    int64_t value = MIN(MAX(llround(fps * unit), control.query.minimum), control.query.maximum);
    int failure =
        fps > 0 ? control_set(node, &control, &value) : control_get(node, &control, &value);
    return failure || value < 0 ? 0 : (double)value / unit;
}

static double rate_by_parameters(const struct node *node, double fps)
{
    struct v4l2_streamparm parameters = {.type = node->buffer_type};
    struct v4l2_fract *period = &parameters.parm.capture.timeperframe;
    if (fps > 0)
        *period = (struct v4l2_fract){1000, (uint32_t)lround(fps * 1000)};
    if (node_ioctl(node, fps > 0 ? VIDIOC_S_PARM : VIDIOC_G_PARM, &parameters) ||
        period->numerator == 0)
        return 0;
    return (double)period->denominator / period->numerator;
}

double rate_set(const struct node *node, double fps)
{
    /* tegra-video either lacks VIDIOC_S_PARM, or answers it with success and changes nothing. */
    double granted = node->is_tegra ? rate_by_control(node, fps) : rate_by_parameters(node, fps);
    if (granted > 0)
        return granted;
    return node->is_tegra ? rate_by_parameters(node, fps) : rate_by_control(node, fps);
}

/* With override_enable, tegra-video gives the sensor the controls' values when it starts. */
static bool has_override(const struct node *node)
{
    struct control control;
    int64_t value;
    return control_find(node, "override_enable", &control) &&
           !control_get(node, &control, &value) && value != 0;
}

double rate_get(const struct node *node, bool was_set)
{
    /* The value of tegra-video's control is not read from the sensor, which starts at its mode's
     * rate. That rate is the control's default. */
    struct control control;
    if (node->is_tegra && !was_set && !has_override(node) && find_rate_control(node, &control))
        return (double)MAX(control.query.default_value, 0) / units_per_hertz(&control);
    return rate_set(node, 0);
}

double rate_highest(const struct node *node)
{
    struct control control;
    return find_rate_control(node, &control)
               ? (double)control.query.maximum / units_per_hertz(&control)
               : 0;
}
