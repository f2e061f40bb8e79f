#include "source/v4l2/setup.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "source/v4l2/controls.h"
#include "source/v4l2/offers.h"
#include "source/v4l2/rate.h"
#include "source/v4l2/tegra.h"
#include "source/v4l2/window.h"

struct setup {
    const struct node *node;
    const struct source_settings *settings;
    const struct pixel_format *format; /* These two are wanted; NULL and 0 keep the camera's. */
    struct config_size size;
    struct layout *layout;
    struct error *err;
};

/* 0 leaves it to the driver. */
static uint32_t wanted_stride(const struct setup *setup, const struct pixel_format *format,
                              uint32_t width)
{
    if (setup->settings->stride > 0 || !format)
        return setup->settings->stride;
    if (setup->node->is_tegra)
        return (uint32_t)round_up(format_row_bytes(format, width), TEGRA_ROW_ALIGNMENT);
    if (setup->settings->io == IO_USERPTR && format_is_plain(format, 0))
        return (uint32_t)round_up(format_row_bytes(format, width), PLANE_ALIGNMENT);
    return 0;
}

static int request_layout(const struct setup *setup)
{
    const struct node *node = setup->node;
    struct layout *layout = setup->layout;
    int failure = layout_get(node, layout);
    if (failure)
        return failure;

    struct layout request = *layout;
    struct v4l2_pix_format *pixels = &request.pixels;
    if (setup->format)
        pixels->pixelformat = format_fourcc(setup->format);
    if (setup->size.width > 0) {
        pixels->width = setup->size.width;
        pixels->height = setup->size.height;
    }
    uint32_t stride = wanted_stride(setup, format_of_fourcc(pixels->pixelformat), pixels->width);
    if (!setup->format && setup->size.width == 0 && stride == 0)
        return 0;
    pixels->bytesperline = stride;

    *layout = request;
    failure = layout_set(node, layout);
    uint32_t granted = layout->pixels.bytesperline;
    if (!failure && node->is_tegra &&
        (setup->settings->stride > 0 ? granted != stride : granted % TEGRA_ROW_ALIGNMENT != 0)) {
        tegra_prefer_stride(node, stride);
        *layout = request;
        failure = layout_set(node, layout);
    }
    /* Some drivers refuse where they should adjust. The checks then say what is on offer. */
    return failure == EINVAL || failure == ERANGE || failure == ENOTTY ? 0 : failure;
}

/* A format may change the crop, and the crop the format, so each is set around the other. */
static enum source_result agree_on_layout(struct setup *setup)
{
    const struct node *node = setup->node;
    const struct source_settings *settings = setup->settings;
    struct v4l2_rect whole, crop = window_of_crop(&settings->crop);
    if (settings->size.width > 0 && !window_get(node, V4L2_SEL_TGT_CROP_DEFAULT, &whole))
        window_ensure(node, V4L2_SEL_TGT_CROP, whole);

    int failure = request_layout(setup);
    if (!failure && crop.width > 0) {
        failure = window_set(node, V4L2_SEL_TGT_CROP, crop);
        if (setup->size.width == 0)
            setup->size = settings->crop.size;
        if (!node_is_unavailable(failure))
            failure = request_layout(setup);
    }
    if (failure)
        return node_away(node, failure, "set the format", setup->err);

    if (settings->size.width > 0 || crop.width > 0)
        window_ensure(node, V4L2_SEL_TGT_COMPOSE, window_of_frame(setup->layout));
    window_ensure(node, V4L2_SEL_TGT_CROP, crop);
    return SOURCE_OK;
}

static bool check_format(const struct setup *setup)
{
    const struct source_settings *settings = setup->settings;
    const struct layout *layout = setup->layout;
    if (layout->format && (!settings->format || layout->format == settings->format))
        return true;

    struct buffer text = {0};
    if (settings->format) {
        buffer_printf(&text, "does not grant %s", settings->format->name);
    } else {
        buffer_printf(&text, "is set to ");
        offers_name_format(layout->pixels.pixelformat, &text);
        buffer_printf(&text, ", which is not supported");
    }
    buffer_printf(&text, "; it offers: ");
    offers_list_formats(setup->node, &text);
    config_fail(setup->err, settings->section, "format", "%s %s", settings->path,
                buffer_text(&text));
    buffer_free(&text);
    return false;
}

static bool check_size(const struct setup *setup)
{
    const struct source_settings *settings = setup->settings;
    const struct v4l2_pix_format *granted = &setup->layout->pixels;
    if (settings->size.width > 0 &&
        (granted->width != settings->size.width || granted->height != settings->size.height)) {
        struct buffer sizes = {0};
        offers_list_sizes(setup->node, granted->pixelformat, false, ", ", &sizes);
        config_fail(setup->err, settings->section, "size",
                    "%s does not grant %ux%u in %s; the nearest that it offers is %ux%u%s%s",
                    settings->path, settings->size.width, settings->size.height,
                    setup->layout->format->name, granted->width, granted->height,
                    sizes.size > 0 ? ", of: " : "", buffer_text(&sizes));
        buffer_free(&sizes);
        return false;
    }
    if (MIN(granted->width, granted->height) < 1 ||
        MAX(granted->width, granted->height) > PLANE_MAX_SIDE)
        return config_fail(setup->err, settings->section, "size",
                           "%s is set to %ux%u; the limit is 1 to %d pixels a side", settings->path,
                           granted->width, granted->height, PLANE_MAX_SIDE);

    struct config_size crop = settings->crop.size;
    if (settings->size.width == 0 && crop.width > 0 &&
        (granted->width != crop.width || granted->height != crop.height))
        return config_fail(setup->err, settings->section, "crop",
                           "%s delivers this crop as %ux%u; set size = %ux%u to accept that",
                           settings->path, granted->width, granted->height, granted->width,
                           granted->height);
    return true;
}

static bool check_stride(const struct setup *setup)
{
    const struct source_settings *settings = setup->settings;
    uint32_t granted = setup->layout->pixels.bytesperline;
    if (settings->stride > 0 && granted != settings->stride)
        return config_fail(setup->err, settings->section, "stride",
                           "%s does not grant %u; it offers %u. Remove the key to take that",
                           settings->path, settings->stride, granted);
    return true;
}

static void warn_of_shear(const struct setup *setup)
{
    uint32_t granted = setup->layout->pixels.bytesperline;
    if (setup->node->is_tegra && granted % TEGRA_ROW_ALIGNMENT != 0)
        log_once(LOG_LEVEL_WARNING,
                 "%s has rows of %u bytes, and a Jetson shears the picture unless that is a "
                 "multiple of %d; choose another source.size or source.stride",
                 setup->settings->path, granted, TEGRA_ROW_ALIGNMENT);
}

static enum source_result verify(const struct setup *setup)
{
    int failure = layout_get(setup->node, setup->layout);
    if (failure)
        return node_away(setup->node, failure, "read the format", setup->err);
    return failed_unless(check_format(setup) &&
                         window_check(setup->node, setup->settings, setup->layout, setup->err) &&
                         check_size(setup));
}

static enum source_result configure(struct setup *setup, double *fps)
{
    const struct node *node = setup->node;
    const struct source_settings *settings = setup->settings;
    if (node->is_tegra)
        tegra_prepare(node);
    enum source_result result = controls_apply(node, settings->controls, "sensor_mode", setup->err);
    if (result == SOURCE_OK)
        result = agree_on_layout(setup);
    if (result != SOURCE_OK)
        return result;
    double granted = settings->fps > 0 ? rate_set(node, settings->fps) : 0;

    /* Last, since their ranges follow the format and the rate. Some change those in turn. */
    result = controls_apply(node, settings->controls, NULL, setup->err);
    if (result == SOURCE_OK)
        result = verify(setup);
    double current = rate_get(node);
    *fps = current > 0 ? current : granted;
    return result == SOURCE_OK ? failed_unless(check_stride(setup)) : result;
}

/* A stumble may have left the rate or the crop unset. Some cameras fail the same query each time
 * and work all the same, so a second success stands. */
static enum source_result configure_warily(const struct setup *wanted, double *fps)
{
    enum source_result result = SOURCE_OK;
    int stumble = 0;
    for (int round = 0; round == 0 || (round == 1 && stumble && result != SOURCE_AWAY); round++) {
        struct setup setup = *wanted;
        uint32_t mark = node_stumble_mark();
        result = configure(&setup, fps);
        stumble = node_stumble_since(mark);
    }
    if (result != SOURCE_FAILED || !stumble)
        return result;
    struct error refusal = *wanted->err;
    error_set(wanted->err, "%s fails a query (%s), which may be why: %s", wanted->node->path,
              strerror(stumble), refusal.text);
    return SOURCE_AWAY;
}

/* What a run without `size`, `format` or `fps` would find. A refusal must not change it. */
struct found {
    struct layout layout;
    struct v4l2_rect crop, compose;
    double fps;
};

static struct found remember(const struct node *node)
{
    struct found found = {.fps = rate_get(node)};
    layout_get(node, &found.layout);
    window_get(node, V4L2_SEL_TGT_CROP, &found.crop);
    window_get(node, V4L2_SEL_TGT_COMPOSE, &found.compose);
    return found;
}

static void restore(const struct node *node, const struct found *found)
{
    for (int round = 0; round < 2 && found->layout.plane_count > 0; round++) {
        struct layout layout = found->layout;
        layout_set(node, &layout);
        window_ensure(node, V4L2_SEL_TGT_CROP, found->crop);
        window_ensure(node, V4L2_SEL_TGT_COMPOSE, found->compose);
    }
    rate_set(node, found->fps);
}

enum source_result setup_camera(const struct node *node, const struct source_settings *settings,
                                const struct source_info *before, struct layout *layout,
                                double *fps, struct error *err)
{
    struct setup setup = {node, settings, settings->format, settings->size, layout, err};
    if (before) {
        setup.format = before->format;
        setup.size = (struct config_size){before->plane.width, before->plane.height};
    }

    /* Anybody may set a camera's controls, so find out first whether it is somebody else's. */
    struct v4l2_requestbuffers none = {.type = node->buffer_type, .memory = V4L2_MEMORY_MMAP};
    if (node_ioctl(node, VIDIOC_REQBUFS, &none) == EBUSY)
        return node_away(node, EBUSY, "get the driver's buffers", err);

    struct found found = remember(node);
    enum source_result result = configure_warily(&setup, fps);
    if (result == SOURCE_OK)
        warn_of_shear(&setup);
    if (result == SOURCE_FAILED)
        restore(node, &found);
    return result;
}
