#include "source/genicam/setup.h"

#include <math.h>

#include "base/log.h"
#include "source/genicam/features.h"
#include "source/genicam/network.h"
#include "source/genicam/settings.h"

struct setup {
    struct device *device;
    const struct source_settings *settings;
    const struct source_info *before;
    struct waiter *waiter;
    struct source_info *info;
    struct error *err;
};

static enum source_result blame(struct setup *setup, enum source_result result, const char *key)
{
    if (result == SOURCE_FAILED)
        config_place_error(setup->err, setup->settings->section, key);
    return result;
}

/* Feeds the watchdog between calls to the camera. */
static bool is_stopped(struct setup *setup)
{
    return setup->waiter->wait(setup->waiter, -1, 0) == WAIT_STOPPED;
}

const char *setup_transport(struct device *device)
{
    return arv_camera_is_gv_device(device->camera)   ? "GigE Vision"
           : arv_camera_is_uv_device(device->camera) ? "USB3 Vision"
                                                     : "simulated";
}

static const struct pixel_format *readable_format(const char *name)
{
    const struct pixel_format *format = name ? format_named(name) : NULL;
    return format && format->coding == CODING_ROWS ? format : NULL;
}

void setup_print_formats(struct device *device, struct buffer *out)
{
    guint count = 0;
    g_autofree const char **names =
        arv_camera_dup_available_pixel_formats_as_strings(device->camera, &count, NULL);
    const char *comma = "";
    for (guint i = 0; i < count; i++) {
        if (readable_format(names[i])) {
            buffer_printf(out, "%s%s", comma, names[i]);
            comma = ", ";
        }
    }
    buffer_printf(out, "%s", comma[0] ? "" : "none that roicast can read");
}

static enum source_result refuse_format(struct setup *setup, const char *problem, const char *name)
{
    struct buffer offer = {0};
    setup_print_formats(setup->device, &offer);
    error_set_config(setup->err, "%s %s %s; choose one of: %s", setup->device->name, problem, name,
                     buffer_text(&offer));
    buffer_free(&offer);
    return blame(setup, SOURCE_FAILED, "format");
}

static enum source_result set_format(struct setup *setup)
{
    const struct pixel_format *wanted = setup->settings->format;
    if (!wanted && setup->before)
        wanted = setup->before->format;
    if (!wanted)
        return SOURCE_OK;

    ArvCamera *camera = setup->device->camera;
    GError *error = NULL;
    guint count = 0;
    g_autofree const char **names =
        arv_camera_dup_available_pixel_formats_as_strings(camera, &count, &error);
    guint i = 0;
    while (i < count && readable_format(names[i]) != wanted)
        i++;
    const char *given = config_given_text(setup->settings->section, "format");
    if (!error && i == count)
        return refuse_format(setup, "does not offer", given ? given : wanted->name);
    /* A camera with one format may not let it be written. */
    if (!error && g_strcmp0(arv_camera_get_pixel_format_as_string(camera, NULL), names[i]) != 0)
        arv_camera_set_pixel_format_from_string(camera, names[i], &error);
    return blame(setup, device_result(setup->device, &error, setup->err), "format");
}

/* Writes only what differs, since a camera that cannot crop has these read only, or not at all. */
static enum source_result set_side(struct setup *setup, const char *name, int64_t value)
{
    if (arv_camera_get_integer(setup->device->camera, name, NULL) == value)
        return SOURCE_OK;
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, (gint64)value);
    return feature_set_named(setup->device, name, text, setup->err);
}

static enum source_result set_region(struct setup *setup)
{
    struct source_crop crop = genicam_settings_of(setup->settings)->crop;
    const char *key = crop.size.width > 0 ? "crop" : "size";
    if (crop.size.width == 0)
        crop.size = setup->settings->size;
    if (crop.size.width == 0 && setup->before) {
        arv_camera_get_region(setup->device->camera, &crop.x, &crop.y, NULL, NULL, NULL);
        crop.size = (struct config_size){setup->before->plane.width, setup->before->plane.height};
    }

    /* The old offsets would limit the size. */
    const struct {
        const char *name;
        int64_t value;
    } steps[] = {{"OffsetX", 0},
                 {"OffsetY", 0},
                 {"Width", crop.size.width},
                 {"Height", crop.size.height},
                 {"OffsetX", crop.x},
                 {"OffsetY", crop.y}};
    enum source_result result = SOURCE_OK;
    for (size_t i = 0; crop.size.width > 0 && result == SOURCE_OK && i < COUNT_OF(steps); i++)
        result = is_stopped(setup) ? SOURCE_END : set_side(setup, steps[i].name, steps[i].value);
    return blame(setup, result, key);
}

/* So that TriggerMode in [controls] needs no selector before it. Not every camera has this one. */
static enum source_result select_frame_trigger(struct setup *setup)
{
    arv_camera_set_string(setup->device->camera, "TriggerSelector", "FrameStart", NULL);
    return SOURCE_OK;
}

static enum source_result set_rate(struct setup *setup)
{
    ArvCamera *camera = setup->device->camera;
    double fps = setup->settings->fps;
    if (!arv_camera_is_frame_rate_available(camera, NULL))
        return SOURCE_OK;
    if (fps == 0 && setup->before && arv_camera_get_frame_rate(camera, NULL) != setup->before->fps)
        fps = setup->before->fps;
    GError *error = NULL;
    if (fps > 0) /* This also turns every trigger off. */
        arv_camera_set_frame_rate(camera, fps, &error);
    return blame(setup, device_result(setup->device, &error, setup->err), "fps");
}

/* Commands run in the first pass, and only the last pass must succeed with the other features. */
static enum source_result set_controls(struct setup *setup, bool is_last_pass)
{
    const struct config_section *controls = setup->settings->controls;
    for (size_t i = 0; controls && i < controls->pair_count; i++) {
        const struct config_pair *pair = &controls->pairs[i];
        if (!pair->entry.value)
            continue;
        if (is_stopped(setup))
            return SOURCE_END;
        ArvGcFeatureNode *feature = feature_find(setup->device, pair->key, setup->err);
        bool is_command = feature && feature_type(feature) == CONTROL_BUTTON;
        if (is_command && is_last_pass)
            continue;
        enum source_result result =
            feature ? feature_set(setup->device, feature, pair->entry.value, setup->err)
                    : SOURCE_FAILED;
        if (result == SOURCE_AWAY)
            return result;
        if (result == SOURCE_OK || !(is_last_pass || is_command))
            continue;
        config_place_error(setup->err, controls, pair->key);
        if (!pair->entry.origin.is_saved)
            return result;
        /* A saved edit may have been made for another camera. */
        log_once(LOG_LEVEL_WARNING, "%s; going on without it", setup->err->text);
    }
    return SOURCE_OK;
}

/* Binning limits the size, exposure limits the rate, and UserSetLoad replaces everything. */
static enum source_result set_controls_first(struct setup *setup)
{
    return set_controls(setup, false);
}

/* The format and the rate limit other features, or have changed them. */
static enum source_result set_controls_last(struct setup *setup)
{
    return set_controls(setup, true);
}

static enum source_result set_transport(struct setup *setup)
{
    /* Some cameras have only this mode, and no feature for it. */
    arv_camera_set_acquisition_mode(setup->device->camera, ARV_ACQUISITION_MODE_CONTINUOUS, NULL);
    return blame(setup, network_configure(setup->device, setup->settings, setup->err),
                 "packet_size");
}

static enum source_result describe(struct setup *setup)
{
    ArvCamera *camera = setup->device->camera;
    GError *error = NULL;
    gint width = 0, height = 0;
    arv_camera_get_region(camera, NULL, NULL, &width, &height, &error);
    const char *name = error ? NULL : arv_camera_get_pixel_format_as_string(camera, &error);
    if (error)
        return device_result(setup->device, &error, setup->err);
    const struct pixel_format *format = readable_format(name);
    if (!format)
        return refuse_format(setup, "is set to a format that roicast cannot read,",
                             name ? name : "?");

    struct source_settings granted = *setup->settings;
    struct config_size crop = genicam_settings_of(&granted)->crop.size;
    struct config_size size = {(uint32_t)width, (uint32_t)height};
    struct config_size wanted = crop.width > 0           ? crop
                                : granted.size.width > 0 ? granted.size
                                                         : size;
    if (size.width != wanted.width || size.height != wanted.height ||
        (granted.format && format != granted.format)) {
        error_set_config(setup->err,
                         "%s gives %dx%d %s, not what is asked for here; does a line of [controls] "
                         "change that?",
                         setup->device->name, width, height, name);
        return blame(setup, SOURCE_FAILED, NULL);
    }
    if (width < 1 || height < 1 || width > PLANE_MAX_SIDE || height > PLANE_MAX_SIDE) {
        error_set_config(setup->err, "%s gives %dx%d, and a side can be 1 to %d; set size or crop",
                         setup->device->name, width, height, PLANE_MAX_SIDE);
        return blame(setup, SOURCE_FAILED, NULL);
    }

    features_note_trigger(setup->device);
    bool has_rate =
        !setup->device->is_triggered && arv_camera_is_frame_rate_available(camera, NULL);
    double fps = has_rate ? arv_camera_get_frame_rate(camera, NULL) : 0;
    granted.fps = isfinite(fps) && fps > 0 ? fps : 0;
    if (!source_describe(&granted, format, size, 0, setup->info, setup->err))
        return SOURCE_FAILED;
    setup->info->timestamp_source = "camera";
    return SOURCE_OK;
}

static enum source_result check_control(struct setup *setup)
{
    ArvDevice *device = arv_camera_get_device(setup->device->camera);
    if (ARV_IS_GV_DEVICE(device) && !arv_gv_device_is_controller(ARV_GV_DEVICE(device))) {
        error_set(setup->err, "%s is in use by another program", setup->device->name);
        return SOURCE_AWAY;
    }
    /* A program that was killed may have left it streaming, with its features locked. */
    arv_camera_stop_acquisition(setup->device->camera, NULL);
    return SOURCE_OK;
}

enum source_result setup_device(struct device *device, const struct source_settings *settings,
                                const struct source_info *before, struct waiter *waiter,
                                struct source_info *info, struct error *err)
{
    static enum source_result (*const steps[])(struct setup *) = {
        check_control, select_frame_trigger, set_controls_first,
        set_format,    set_region,           set_transport,
        set_rate,      select_frame_trigger, set_controls_last,
        describe,
    };
    struct setup setup = {device, settings, before, waiter, info, err};
    enum source_result result = SOURCE_OK;
    for (size_t i = 0; result == SOURCE_OK && i < COUNT_OF(steps); i++)
        result = is_stopped(&setup) ? SOURCE_END : steps[i](&setup);

    /* A camera that has just gone can seem to lack a feature. */
    struct error refusal = *err;
    if (result == SOURCE_FAILED && device_probe(device, err) == SOURCE_AWAY)
        return SOURCE_AWAY;
    *err = refusal;
    return result;
}
