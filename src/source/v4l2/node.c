#include "source/v4l2/node.h"

#include <errno.h>
#include <fcntl.h>
#include <libv4l2.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Not in the headers of Linux 4.9. */
#define CAP_META_CAPTURE 0x00800000
#define CAP_IO_MC 0x20000000

enum { UDEV_ARRIVAL_S = 10, UDEV_STEP_S = 2 };

static _Thread_local struct {
    uint32_t count;
    int last;
} transient_errors;

static int note_failure(int errnum)
{
    if (errnum == ENODEV || errnum == EIO || errnum == ETIMEDOUT || errnum == EPROTO ||
        errnum == EPIPE || errnum == EREMOTEIO || errnum == ENOMEM || errnum == EMFILE ||
        errnum == ENFILE) {
        transient_errors.count++;
        transient_errors.last = errnum;
    }
    return errnum;
}

uint32_t node_transient_error_mark(void)
{
    return transient_errors.count;
}

int node_transient_error_since(uint32_t mark)
{
    return transient_errors.count != mark ? transient_errors.last : 0;
}

int node_ioctl(const struct node *node, unsigned long request, void *argument)
{
    while (v4l2_ioctl(node->fd, request, argument) < 0) {
        if (errno != EINTR)
            return note_failure(errno);
    }
    return 0;
}

static bool is_missing(int errnum)
{
    return errnum == ENOENT || errnum == ENODEV || errnum == ENXIO;
}

bool node_is_unavailable(int errnum)
{
    return is_missing(errnum) || errnum == EBUSY || errnum == EIO || errnum == ETIMEDOUT ||
           errnum == EPROTO || errnum == EPIPE || errnum == EREMOTEIO;
}

enum source_result node_unavailable(const struct node *node, int errnum, const char *action,
                                    struct error *err)
{
    const char *path = node->path;
    /* One text for an unplug and for all the failed opens after it, so that it is logged once. */
    if (is_missing(errnum))
        error_set(err, "%s is not there: it is unplugged, or its driver is not loaded", path);
    else if (errnum == EACCES || errnum == EPERM)
        error_set(
            err,
            "%s: no permission to %s; add this user to group video (sudo usermod -aG video USER), "
            "and see that ls -lL %s lets that group read and write",
            path, action, path);
    else if (errnum == EBUSY)
        error_set(err, "%s is in use; find the other program with: sudo fuser -v %s", path, path);
    else if (errnum == ENOSPC)
        error_set(err,
                  "%s: the USB bus has no bandwidth left; lower the size or the rate, "
                  "or use another bus",
                  path);
    else
        error_set_errno(err, errnum, "%s: cannot %s", path, action);
    return SOURCE_AWAY;
}

static const char *unfit_because(uint32_t capabilities)
{
    if (capabilities & (V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_VIDEO_CAPTURE_MPLANE))
        return capabilities & V4L2_CAP_STREAMING ? NULL : "its driver cannot stream";
    if (capabilities & CAP_META_CAPTURE)
        return "it carries a camera's metadata";
    if (capabilities & (V4L2_CAP_VIDEO_OUTPUT | V4L2_CAP_VIDEO_OUTPUT_MPLANE))
        return "it is an output";
    return "it gives no video";
}

/* A node is root's alone until udev has given it its group, and then its mode. udev may also have
 * done both since the open that failed. */
bool node_is_settling(const struct stat *status, time_t now)
{
    return llabs(now - status->st_ctime) <= (status->st_gid == 0 ? UDEV_ARRIVAL_S : UDEV_STEP_S);
}

static bool is_coming_or_going(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? node_is_settling(&status, time(NULL)) : errno == ENOENT;
}

static enum source_result open_node(struct node *node, const char *path, bool loads_plugins,
                                    bool is_awaited, struct error *err)
{
    *node =
        (struct node){.fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY), .path = path};
    if (node->fd < 0) {
        int failure = errno == ENODEV ? errno : note_failure(errno);
        if (failure == EACCES && is_awaited && is_coming_or_going(path))
            failure = ENOENT;
        return node_unavailable(node, failure, "open the camera", err);
    }

    const struct v4l2_capability *capability = &node->capability;
    int failure = node_ioctl(node, VIDIOC_QUERYCAP, &node->capability);
    if (failure && failure != ENOTTY && failure != EINVAL)
        return node_unavailable(node, failure, "query the camera", err);

    /* `capabilities` covers all the nodes of a camera, its metadata node too. */
    uint32_t own = capability->capabilities & V4L2_CAP_DEVICE_CAPS ? capability->device_caps
                                                                   : capability->capabilities;
    const char *reason = failure ? "it is no V4L2 device" : unfit_because(own);
    if (reason) {
        error_set_config(err, "%s is not a capture node: %s", path, reason);
        return SOURCE_FAILED;
    }
    node->is_multiplanar = !(own & V4L2_CAP_VIDEO_CAPTURE);
    node->buffer_type =
        node->is_multiplanar ? V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE : V4L2_BUF_TYPE_VIDEO_CAPTURE;
    node->has_media_links = own & CAP_IO_MC;
    node->is_tegra = strcmp((const char *)capability->driver, "tegra-video") == 0;

    /* libv4l2 passes calls straight to the kernel for a descriptor that it was not given. It is not
     * given those that its plugins would spoil: one disguises multi-planar devices, and JetPack's
     * are known to crash. Its conversions stay off, since they hide the camera's own formats. */
    if (loads_plugins && !node->is_multiplanar && !node->is_tegra &&
        v4l2_fd_open(node->fd, V4L2_DISABLE_CONVERSION) < 0)
        return node_unavailable(node, note_failure(errno), "query the camera", err);
    return SOURCE_OK;
}

enum source_result node_open(struct node *node, const char *path, bool loads_plugins,
                             struct error *err)
{
    return open_node(node, path, loads_plugins, false, err);
}

enum source_result node_open_awaited(struct node *node, const char *path, bool loads_plugins,
                                     struct error *err)
{
    return open_node(node, path, loads_plugins, true, err);
}

void node_close(struct node *node)
{
    if (node->fd >= 0)
        v4l2_close(node->fd);
    node->fd = -1;
}
