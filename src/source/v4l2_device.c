#include "source/v4l2_device.h"

#include <errno.h>
#include <fcntl.h>
#include <libv4l2.h>
#include <math.h>
#include <unistd.h>

#include "base/buffer.h"

enum { MOST_LISTED = 24 };

int v4l2_device_ioctl(const struct v4l2_device *device, unsigned long request, void *argument)
{
    while (v4l2_ioctl(device->fd, request, argument) < 0) {
        if (errno != EINTR)
            return errno;
    }
    return 0;
}

enum source_result v4l2_device_away(const struct v4l2_device *device, int errnum,
                                    const char *action, struct error *err)
{
    const char *path = device->settings->path;
    if (errnum == EACCES || errnum == EPERM)
        error_set(err, "%s: no permission to %s; add this user to group video", path, action);
    else if (errnum == EBUSY)
        error_set(err, "%s is in use; find the other program with: fuser -v %s", path, path);
    else
        error_set_errno(err, errnum, "%s: cannot %s", path, action);
    return SOURCE_AWAY;
}

static enum source_result refuse_path(const struct v4l2_device *device, struct error *err)
{
    config_fail(err, device->settings->section, "path",
                "%s is not a single-planar V4L2 capture device; find one with "
                "v4l2-ctl --list-devices",
                device->settings->path);
    return SOURCE_FAILED;
}

static enum source_result open_node(struct v4l2_device *device, struct error *err)
{
    int fd = open(device->settings->path, O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return v4l2_device_away(device, errno, "open the camera", err);

    /* v4l2_open would turn on the library's conversions, which hide the camera's own formats. */
    if (v4l2_fd_open(fd, V4L2_DISABLE_CONVERSION) < 0) {
        int failure = errno;
        close(fd);
        return failure == ENOTTY || failure == EINVAL
                   ? refuse_path(device, err)
                   : v4l2_device_away(device, failure, "query the camera", err);
    }
    device->fd = fd;

    struct v4l2_capability capability = {0};
    int failure = v4l2_device_ioctl(device, VIDIOC_QUERYCAP, &capability);
    if (failure)
        return v4l2_device_away(device, failure, "query the camera", err);

    /* `capabilities` speaks for all the nodes of a camera, its metadata node too. */
    uint32_t own = capability.capabilities & V4L2_CAP_DEVICE_CAPS ? capability.device_caps
                                                                  : capability.capabilities;
    if (!(own & V4L2_CAP_VIDEO_CAPTURE) || !(own & V4L2_CAP_STREAMING))
        return refuse_path(device, err);
    return SOURCE_OK;
}

static void refuse_format(const struct v4l2_device *device, struct error *err)
{
    struct buffer offered = {0};
    struct v4l2_fmtdesc entry = {.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
    for (; entry.index < MOST_LISTED && !v4l2_device_ioctl(device, VIDIOC_ENUM_FMT, &entry);
         entry.index++) {
        const struct pixel_format *format = format_of_fourcc(entry.pixelformat);
        buffer_printf(&offered, "%s", entry.index > 0 ? ", " : "");
        if (format && format->coding == CODING_ROWS)
            buffer_printf(&offered, "%s", format->name);
        else
            buffer_printf(&offered, "%.4s (not supported)", (const char *)&entry.pixelformat);
    }

    const struct source_settings *settings = device->settings;
    if (settings->format)
        error_set_config(err, "%s does not grant %s; it offers: %s", settings->path,
                         settings->format->name, buffer_text(&offered));
    else
        error_set_config(err,
                         "%s is set to a format that this version cannot read; choose from: %s",
                         settings->path, buffer_text(&offered));
    config_place_error(err, settings->section, "format");
    buffer_free(&offered);
}

static bool check_granted(const struct v4l2_device *device, const struct v4l2_pix_format *granted,
                          struct error *err)
{
    /* A driver answers a request that it cannot meet with success and something else. */
    const struct source_settings *settings = device->settings;
    const struct pixel_format *format = format_of_fourcc(granted->pixelformat);
    if (!format || format->coding != CODING_ROWS ||
        (settings->format && format != settings->format)) {
        refuse_format(device, err);
        return false;
    }
    if (settings->size.width > 0 &&
        (granted->width != settings->size.width || granted->height != settings->size.height))
        return config_fail(err, settings->section, "size",
                           "%s does not grant %ux%u; the nearest that it offers is %ux%u",
                           settings->path, settings->size.width, settings->size.height,
                           granted->width, granted->height);
    if (MIN(granted->width, granted->height) < 1 ||
        MAX(granted->width, granted->height) > PLANE_MAX_SIDE)
        return config_fail(err, settings->section, "size",
                           "%s is set to %ux%u; the limit is 1 to %d pixels a side", settings->path,
                           granted->width, granted->height, PLANE_MAX_SIDE);
    if (settings->stride > 0 && device->stride != settings->stride)
        return config_fail(err, settings->section, "stride",
                           "%s does not grant %u; it offers %u. Remove the key to take that",
                           settings->path, settings->stride, device->stride);
    return true;
}

static enum source_result agree_on_format(struct v4l2_device *device, struct source_info *info,
                                          struct error *err)
{
    const struct source_settings *settings = device->settings;
    struct v4l2_format request = {.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
    struct v4l2_pix_format *pixels = &request.fmt.pix;
    int failure = v4l2_device_ioctl(device, VIDIOC_G_FMT, &request);
    if (!failure && (settings->format || settings->size.width > 0 || settings->stride > 0)) {
        if (settings->format)
            pixels->pixelformat = format_fourcc(settings->format);
        if (settings->size.width > 0) {
            pixels->width = settings->size.width;
            pixels->height = settings->size.height;
        }
        pixels->bytesperline = settings->stride;
        pixels->sizeimage = 0;
        failure = v4l2_device_ioctl(device, VIDIOC_S_FMT, &request);
    }
    if (failure)
        return v4l2_device_away(device, failure, "set the format", err);

    const struct pixel_format *format = format_of_fourcc(pixels->pixelformat);
    if (format) /* Some drivers leave bytesperline at 0. */
        device->stride = MAX(pixels->bytesperline, format_row_bytes(format, pixels->width));
    return check_granted(device, pixels, err) &&
                   source_describe(settings, format,
                                   (struct config_size){pixels->width, pixels->height}, 0, info,
                                   err)
               ? SOURCE_OK
               : SOURCE_FAILED;
}

/* Returns the granted rate, or 0 if the driver does not say. */
static double agree_on_rate(const struct v4l2_device *device)
{
    double wanted = device->settings->fps;
    struct v4l2_streamparm parameters = {.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
    struct v4l2_fract *period = &parameters.parm.capture.timeperframe;
    *period = (struct v4l2_fract){1000, (uint32_t)lround(wanted * 1000)};

    bool is_known = (wanted > 0 && !v4l2_device_ioctl(device, VIDIOC_S_PARM, &parameters)) ||
                    !v4l2_device_ioctl(device, VIDIOC_G_PARM, &parameters);
    return is_known && period->numerator > 0 ? (double)period->denominator / period->numerator : 0;
}

enum source_result v4l2_device_open(struct v4l2_device *device,
                                    const struct source_settings *settings,
                                    struct source_info *info, struct error *err)
{
    *device = (struct v4l2_device){.fd = -1, .settings = settings};
    enum source_result result = open_node(device, err);
    if (result == SOURCE_OK)
        result = agree_on_format(device, info, err);
    if (result == SOURCE_OK)
        info->fps = agree_on_rate(device);
    return result;
}

void v4l2_device_close(struct v4l2_device *device)
{
    if (device->fd >= 0)
        v4l2_close(device->fd);
    device->fd = -1;
}
