/* A camera driver for the tests, preloaded in place of libv4l2. See fake_camera.py.
 *
 * The device is a FIFO, so that poll works. Each `struct event` written to it, followed by its
 * bytes, answers one VIDIOC_DQBUF. What the camera offers is a `struct model` in the file that
 * FAKE_CAMERA_MODEL names, read at each open. Calls out of order fail, as a driver's would. */
#include <errno.h>
#include <fcntl.h>
#include <libv4l2.h>
#include <linux/videodev2.h>
#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BUFFER_COUNT = 3, BUFFER_BYTES = 1 << 16 };

struct model {
    uint32_t width, height, padding, fps; /* An fps of 0: no VIDIOC_S_PARM or G_PARM. */
    uint32_t formats[2];                  /* The first is the current one. */
    uint32_t capabilities, set_format_errno;
};

struct event {
    uint32_t sequence, flags, bytes, error;
    int64_t timestamp_us;
};

static struct {
    struct model model;
    uint32_t format;
    bool is_open, has_buffers, is_streaming;
    bool is_queued[BUFFER_COUNT];
    uint32_t next;
    int mapping_count;
    uint8_t buffers[BUFFER_COUNT][BUFFER_BYTES];
} camera;

static void read_exactly(int fd, void *out, size_t count)
{
    for (size_t done = 0; done < count;) {
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
        ssize_t result = read(fd, (char *)out + done, count - done);
        if (result == 0 || (result < 0 && errno != EAGAIN))
            abort();
        done += result > 0 ? (size_t)result : 0;
    }
}

int v4l2_fd_open(int fd, int v4l2_flags)
{
    const char *path = getenv("FAKE_CAMERA_MODEL");
    if (!path || camera.is_open || camera.mapping_count > 0 ||
        !(v4l2_flags & V4L2_DISABLE_CONVERSION))
        abort();
    memset(&camera, 0, sizeof camera);
    int model = open(path, O_RDONLY);
    read_exactly(model, &camera.model, sizeof camera.model);
    close(model);
    camera.format = camera.model.formats[0];
    camera.is_open = true;
    return fd;
}

int v4l2_close(int fd)
{
    camera.is_open = false;
    return close(fd);
}

void *v4l2_mmap(void *start, size_t length, int prot, int flags, int fd, int64_t offset)
{
    (void)start;
    (void)prot;
    (void)fd;
    if (length != BUFFER_BYTES || !(flags & MAP_SHARED))
        abort();
    camera.mapping_count++;
    return camera.buffers[offset / BUFFER_BYTES];
}

int v4l2_munmap(void *_start, size_t length)
{
    memset(_start, 0xee, length);
    camera.mapping_count--;
    return 0;
}

static int get_format(struct v4l2_format *format)
{
    uint32_t stride = camera.model.width * (camera.format == V4L2_PIX_FMT_GREY ? 1 : 2);
    format->fmt.pix = (struct v4l2_pix_format){.width = camera.model.width,
                                               .height = camera.model.height,
                                               .pixelformat = camera.format,
                                               .bytesperline = stride + camera.model.padding};
    return 0;
}

static int set_format(struct v4l2_format *format)
{
    if (format->fmt.pix.pixelformat == camera.model.formats[1])
        camera.format = camera.model.formats[1];
    get_format(format);
    return camera.has_buffers ? EBUSY : (int)camera.model.set_format_errno;
}

static int queue_buffer(const struct v4l2_buffer *buffer)
{
    if (!camera.has_buffers || camera.is_queued[buffer->index])
        return EINVAL;
    camera.is_queued[buffer->index] = true;
    memset(camera.buffers[buffer->index], 0xdd, BUFFER_BYTES); /* It is the driver's again. */
    return 0;
}

static int dequeue_buffer(int fd, struct v4l2_buffer *buffer)
{
    uint32_t index = camera.next++ % BUFFER_COUNT;
    if (!camera.is_streaming || !camera.is_queued[index])
        abort();
    struct event event;
    read_exactly(fd, &event, sizeof event);
    read_exactly(fd, camera.buffers[index], event.bytes);

    camera.is_queued[index] = false;
    buffer->index = index;
    buffer->sequence = event.sequence;
    buffer->flags = event.flags | V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
    buffer->bytesused = event.bytes;
    buffer->timestamp =
        (struct timeval){event.timestamp_us / 1000000, event.timestamp_us % 1000000};
    return (int)event.error;
}

static int answer(int fd, uint32_t request, void *argument)
{
    struct v4l2_capability *capability = argument;
    struct v4l2_fmtdesc *entry = argument;
    struct v4l2_buffer *buffer = argument;

    switch (request) {
    case VIDIOC_QUERYCAP:
        capability->capabilities =
            V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING | V4L2_CAP_DEVICE_CAPS;
        capability->device_caps = camera.model.capabilities;
        return 0;
    case VIDIOC_ENUM_FMT:
        entry->pixelformat = camera.model.formats[entry->index % 2];
        return entry->index < 2 ? 0 : EINVAL;
    case VIDIOC_G_FMT:
        return get_format(argument);
    case VIDIOC_S_FMT:
        return set_format(argument);
    case VIDIOC_S_PARM:
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe =
            (struct v4l2_fract){1, camera.model.fps};
        return camera.model.fps > 0 ? 0 : ENOTTY;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFER_COUNT;
        camera.has_buffers = true;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BUFFER_BYTES;
        buffer->m.offset = buffer->index * BUFFER_BYTES;
        buffer->flags = V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
        return buffer->index < BUFFER_COUNT ? 0 : EINVAL;
    case VIDIOC_QBUF:
        return queue_buffer(buffer);
    case VIDIOC_DQBUF:
        return dequeue_buffer(fd, buffer);
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        camera.is_streaming = request == VIDIOC_STREAMON;
        return 0;
    default:
        return ENOTTY;
    }
}

int v4l2_ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    errno = answer(fd, (uint32_t)request, va_arg(arguments, void *));
    va_end(arguments);
    return errno ? -1 : 0;
}
