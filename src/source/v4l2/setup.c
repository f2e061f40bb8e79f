#include "source/v4l2/setup.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "source/v4l2/capabilities.h"
#include "source/v4l2/controls.h"
#include "source/v4l2/format.h"
#include "source/v4l2/tegra.h"

enum { MOST_SENSOR_MODES = 32 };

struct setup {
    const struct node *node;
    const struct source_settings *settings;
    const struct camera_settings *own;
    const struct pixel_format *format; /* What to ask for. NULL and 0 keep what the camera has. */
    struct config_size size;
    struct layout *layout;
    struct error *err;
};

/* 0 leaves it to the driver. */
static uint32_t wanted_stride(const struct setup *setup, const struct pixel_format *format,
                              uint32_t width)
{
    if (setup->own->stride > 0 || !format)
        return setup->own->stride;
    if (setup->node->is_tegra)
        return (uint32_t)round_up(format_row_bytes(format, width), TEGRA_ROW_ALIGNMENT);
    if (setup->own->io == IO_USERPTR && format_is_plain(format, 0))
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
        (setup->own->stride > 0 ? granted != stride : granted % TEGRA_ROW_ALIGNMENT != 0)) {
        tegra_prefer_stride(node, stride);
        *layout = request;
        failure = layout_set(node, layout);
    }
    /* Some drivers refuse where they should adjust. The checks then say what is on offer. */
    return failure == EINVAL || failure == ERANGE || failure == ENOTTY ? 0 : failure;
}

/* Enters the mode, and returns the rate nearest to source.fps that it can give. Returns -1 if it
 * does not have the size or the format. */
static double try_sensor_mode(const struct setup *setup, int64_t mode, uint32_t fourcc)
{
    if (!tegra_mode_has_size(setup->node, mode, fourcc, setup->size))
        return -1;
    tegra_set_mode(setup->node, mode);
    if (request_layout(setup) || (setup->format && setup->layout->format != setup->format))
        return -1;
    double highest = rate_highest(setup->node), wanted = setup->settings->fps;
    return highest > 0 ? MIN(highest, wanted) : wanted;
}

/* Some of tegra-video's sensors grant only the size of their sensor_mode. Of the modes with the
 * wanted size, this takes the current one or else the first that is fast enough, or the fastest. */
static void choose_sensor_mode(const struct setup *setup)
{
    const struct node *node = setup->node;
    if (setup->size.width == 0 || config_is_given(setup->settings->controls, "sensor_mode"))
        return;
    int64_t current = tegra_mode(node), best = current;
    if (current < 0 || layout_get(node, setup->layout))
        return;

    uint32_t fourcc =
        setup->format ? format_fourcc(setup->format) : setup->layout->pixels.pixelformat;
    double best_fps = try_sensor_mode(setup, current, fourcc);
    for (int64_t mode = 0; mode < MOST_SENSOR_MODES && best_fps < setup->settings->fps; mode++) {
        double fps = try_sensor_mode(setup, mode, fourcc);
        if (fps > best_fps) {
            best = mode;
            best_fps = fps;
        }
    }
    tegra_set_mode(node, best);
}

/* A format may change the crop, and the crop the format, so the format is set twice. */
static enum source_result negotiate_layout(struct setup *setup)
{
    const struct node *node = setup->node;
    const struct source_settings *settings = setup->settings;
    struct v4l2_rect whole, crop = selection_of_crop(&setup->own->crop);
    if (settings->size.width > 0 && !selection_get(node, V4L2_SEL_TGT_CROP_DEFAULT, &whole))
        selection_ensure(node, V4L2_SEL_TGT_CROP, whole);

    int failure = request_layout(setup);
    if (!failure && crop.width > 0) {
        failure = selection_set(node, V4L2_SEL_TGT_CROP, crop);
        if (setup->size.width == 0)
            setup->size = setup->own->crop.size;
        if (!node_is_unavailable(failure))
            failure = request_layout(setup);
    }
    if (failure)
        return node_unavailable(node, failure, "set the format", setup->err);

    if (settings->size.width > 0 || crop.width > 0)
        selection_ensure(node, V4L2_SEL_TGT_COMPOSE, selection_of_frame(setup->layout));
    selection_ensure(node, V4L2_SEL_TGT_CROP, crop);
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
        capabilities_name_format(layout->pixels.pixelformat, &text);
        buffer_printf(&text, ", which is not supported");
    }
    buffer_printf(&text, "; it offers: ");
    capabilities_list_formats(setup->node, &text);
    config_fail(setup->err, settings->section, "format", "%s %s", setup->node->path,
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
        capabilities_list_sizes(setup->node, granted->pixelformat, false, ", ", &sizes);
        bool has_mode = config_is_given(settings->controls, "sensor_mode");
        config_fail(setup->err, settings->section, "size",
                    "%s does not grant %ux%u in %s; the nearest that it offers is %ux%u%s%s%s",
                    setup->node->path, settings->size.width, settings->size.height,
                    setup->layout->format->name, granted->width, granted->height,
                    sizes.size > 0 ? ", of: " : "", buffer_text(&sizes),
                    has_mode ? ". Remove controls.sensor_mode to have it chosen by the size" : "");
        buffer_free(&sizes);
        return false;
    }
    if (MIN(granted->width, granted->height) < 1 ||
        MAX(granted->width, granted->height) > PLANE_MAX_SIDE)
        return config_fail(setup->err, settings->section, "size",
                           "%s is set to %ux%u; the limit is 1 to %d pixels a side",
                           setup->node->path, granted->width, granted->height, PLANE_MAX_SIDE);

    struct config_size crop = setup->own->crop.size;
    if (settings->size.width == 0 && crop.width > 0 &&
        (granted->width != crop.width || granted->height != crop.height))
        return config_fail(setup->err, settings->section, "crop",
                           "%s delivers this crop as %ux%u; set size = %ux%u to accept that",
                           setup->node->path, granted->width, granted->height, granted->width,
                           granted->height);
    return true;
}

static bool check_stride(const struct setup *setup)
{
    const struct source_settings *settings = setup->settings;
    uint32_t granted = setup->layout->pixels.bytesperline;
    if (setup->own->stride > 0 && granted != setup->own->stride)
        return config_fail(setup->err, settings->section, "stride",
                           "%s does not grant %u; it offers %u. Remove the key to take that",
                           setup->node->path, setup->own->stride, granted);
    return true;
}

static void warn_of_shear(const struct setup *setup)
{
    uint32_t granted = setup->layout->pixels.bytesperline;
    if (setup->node->is_tegra && granted % TEGRA_ROW_ALIGNMENT != 0)
        log_once(LOG_LEVEL_WARNING,
                 "%s has rows of %u bytes, and a Jetson shears the picture unless that is a "
                 "multiple of %d; choose another source.size or source.stride",
                 setup->node->path, granted, TEGRA_ROW_ALIGNMENT);
}

static enum source_result verify(const struct setup *setup)
{
    int failure = layout_get(setup->node, setup->layout);
    if (failure)
        return node_unavailable(setup->node, failure, "read the format", setup->err);
    return failed_unless(check_format(setup) &&
                         selection_check(setup->node, setup->settings, setup->layout, setup->err) &&
                         check_size(setup));
}

static enum source_result configure(struct setup *setup, double *fps)
{
    const struct node *node = setup->node;
    const struct source_settings *settings = setup->settings;
    if (node->is_tegra) {
        tegra_prepare(node);
        choose_sensor_mode(setup);
    }
    enum source_result result = controls_apply(node, settings->controls, "sensor_mode", setup->err);
    if (result == SOURCE_OK)
        result = negotiate_layout(setup);
    if (result != SOURCE_OK)
        return result;
    double granted = settings->fps > 0 ? rate_set(node, settings->fps) : 0;

    /* Controls come last, because their ranges depend on the format and the rate. */
    result = controls_apply(node, settings->controls, NULL, setup->err);
    if (result == SOURCE_OK)
        result = verify(setup);
    double current = rate_get(node, tegra_is_rate_given(settings));
    *fps = current > 0 ? current : granted;
    return result == SOURCE_OK ? failed_unless(check_stride(setup)) : result;
}

/* Tries once more after a transient error, which may have left the rate or the crop unset. Some
 * cameras always fail one query and still work, so a second success counts even with an error. */
static enum source_result configure_with_retry(const struct setup *wanted, double *fps)
{
    enum source_result result = SOURCE_OK;
    int transient_error = 0;
    for (int round = 0; round == 0 || (round == 1 && transient_error && result != SOURCE_AWAY);
         round++) {
        struct setup setup = *wanted;
        uint32_t mark = node_transient_error_mark();
        result = configure(&setup, fps);
        transient_error = node_transient_error_since(mark);
    }
    if (result != SOURCE_FAILED || !transient_error)
        return result;
    struct error refusal = *wanted->err;
    error_set(wanted->err, "%s fails a query (%s), which may be why: %s", wanted->node->path,
              strerror(transient_error), refusal.text);
    return SOURCE_AWAY;
}

/* The camera's state before the set-up. It is restored if a setting is refused. */
struct saved_state {
    struct layout layout;
    struct v4l2_rect crop, compose;
    double fps;          /* 0 if it is not to be restored. */
    int64_t sensor_mode; /* -1 for none. */
};

static struct saved_state save_state(const struct node *node)
{
    /* A Jetson's sensor takes its mode's rate at each start, so it has none to restore. */
    struct saved_state saved = {.fps = node->is_tegra ? 0 : rate_get(node, false),
                                .sensor_mode = node->is_tegra ? tegra_mode(node) : -1};
    layout_get(node, &saved.layout);
    selection_get(node, V4L2_SEL_TGT_CROP, &saved.crop);
    selection_get(node, V4L2_SEL_TGT_COMPOSE, &saved.compose);
    return saved;
}

static void restore(const struct node *node, const struct saved_state *saved)
{
    tegra_set_mode(node, saved->sensor_mode);
    for (int round = 0; round < 2 && saved->layout.plane_count > 0; round++) {
        struct layout layout = saved->layout;
        layout_set(node, &layout);
        selection_ensure(node, V4L2_SEL_TGT_CROP, saved->crop);
        selection_ensure(node, V4L2_SEL_TGT_COMPOSE, saved->compose);
    }
    rate_set(node, saved->fps);
}

enum source_result setup_camera(const struct node *node, const struct source_settings *settings,
                                const struct source_info *before, struct layout *layout,
                                double *fps, struct error *err)
{
    struct setup setup = {
        node,   settings, camera_settings_of(settings), settings->format, settings->size,
        layout, err};
    if (before) {
        setup.format = before->format;
        setup.size = (struct config_size){before->plane.width, before->plane.height};
    }

    /* Controls can be set on a camera that another program uses, so check for that first. */
    struct v4l2_requestbuffers none = {.type = node->buffer_type, .memory = V4L2_MEMORY_MMAP};
    if (node_ioctl(node, VIDIOC_REQBUFS, &none) == EBUSY)
        return node_unavailable(node, EBUSY, "get the driver's buffers", err);

    struct saved_state saved = save_state(node);
    enum source_result result = configure_with_retry(&setup, fps);
    if (result == SOURCE_OK)
        warn_of_shear(&setup);
    if (result == SOURCE_FAILED)
        restore(node, &saved);
    return result;
}
