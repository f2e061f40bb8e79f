/* --list-cameras for GenICam cameras. */
#include <string.h>

#include "source/genicam/controls.h"
#include "source/genicam/features.h"
#include "source/genicam/setup.h"

enum { COMMENT_COLUMN = 40 };

/* A camera's own text may hold anything. */
static void print_line(FILE *out, struct buffer *line)
{
    for (const char *at = buffer_text(line); *at; at++)
        fputc(g_ascii_isprint(*at) ? *at : '?', out);
    fputc('\n', out);
    buffer_free(line);
}

static const char *or_unknown(const char *text)
{
    return text ? text : "?";
}

static void print_state(struct device *device, FILE *out)
{
    ArvCamera *camera = device->camera;
    struct buffer line = {0};
    buffer_printf(&line, "%s: %s", device->name,
                  or_unknown(arv_camera_get_vendor_name(camera, NULL)));
    buffer_printf(&line, " %s (%s)", or_unknown(arv_camera_get_model_name(camera, NULL)),
                  setup_transport(device));
    print_line(out, &line);

    gint x = 0, y = 0, width = 0, height = 0;
    arv_camera_get_region(camera, &x, &y, &width, &height, NULL);
    buffer_printf(&line, "  now: %dx%d at %d, %d; %s", width, height, x, y,
                  or_unknown(arv_camera_get_pixel_format_as_string(camera, NULL)));
    double slowest = 0, fastest = 0;
    if (arv_camera_is_frame_rate_available(camera, NULL)) {
        arv_camera_get_frame_rate_bounds(camera, &slowest, &fastest, NULL);
        buffer_printf(&line, "; %g fps, of %g to %g", arv_camera_get_frame_rate(camera, NULL),
                      slowest, fastest);
    }
    print_line(out, &line);

    buffer_printf(&line, "  formats: ");
    setup_print_formats(device, &line);
    print_line(out, &line);
}

/* As a line for [controls]. */
static void print_feature(ArvGcFeatureNode *feature, const struct control_info *info, FILE *out)
{
    struct buffer line = {0};
    buffer_printf(&line, "    %s", info->name);
    bool has_value =
        info->type != CONTROL_BUTTON && arv_gc_feature_node_is_available(feature, NULL);
    g_autoptr(GError) error = NULL;
    const char *value = has_value ? arv_gc_feature_node_get_value_as_string(feature, &error) : NULL;
    if (value && !error)
        buffer_printf(&line, " = %s", value);
    buffer_printf(&line, "%*s ; ", (int)(COMMENT_COLUMN - MIN(line.size, COMMENT_COLUMN)), "");
    if (info->is_read_only || info->is_inactive)
        buffer_printf(&line, "%s", info->is_read_only ? "read only" : "inactive");
    else
        feature_print_offer(feature, info, &line);
    print_line(out, &line);
}

static bool print_camera(const char *path, FILE *out, struct error *err)
{
    struct device *device;
    if (device_connect(path, NULL, &device, err) != SOURCE_OK)
        return false;
    print_state(device, out);
    fputs("  controls:\n", out);
    bool is_there = true;
    for (guint i = 0; is_there && i < device->listed->len; i++) {
        GError *error = NULL;
        struct control_info info;
        if (feature_describe(device->listed->pdata[i], &info, &error))
            print_feature(device->listed->pdata[i], &info, out);
        is_there = device_result(device, &error, err) != SOURCE_AWAY;
    }
    device_disconnect(device);
    return is_there;
}

bool genicam_list_cameras(const char *path, FILE *out, struct error *err)
{
    if (path)
        return print_camera(path, out, err);

    arv_update_device_list();
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < arv_get_n_devices(); i++)
        g_ptr_array_add(ids, g_strdup(arv_get_device_id(i)));
    if (ids->len == 0)
        fputs("No GenICam camera was found. A GigE camera needs an address in the subnet of one of "
              "this machine's interfaces, and a USB camera needs the udev rules. To try without "
              "one, set source.path = " FAKE_CAMERA ".\n",
              out);
    for (guint i = 0; i < ids->len; i++) {
        fputs(i > 0 ? "\n" : "", out);
        if (!print_camera(ids->pdata[i], out, err))
            fprintf(out, "%s\n", err->text);
    }
    return true;
}
