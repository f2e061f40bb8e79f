/* A free-running Y16 camera with mmap buffers, preloaded in place of libv4l2. Its device is any
 * FIFO, and it takes the size and the rate that it is asked for.
 *
 * A frame is lost if no buffer is queued when it is due. As with DMA, its pixels cost no CPU time:
 * they are noise that never changes, but for the first, which is the frame's sequence number. */
#include <errno.h>
#include <libv4l2.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"

enum { MOST_BUFFERS = 32 };

static struct {
    struct v4l2_pix_format format;
    struct v4l2_fract period;
    uint16_t *buffers[MOST_BUFFERS];
    struct {
        uint32_t index;
        int64_t since_ns;
    } queue[MOST_BUFFERS];
    uint32_t queued, dequeued, sequence;
    int64_t start_ns;
} camera = {{640, 480, V4L2_PIX_FMT_Y16, .bytesperline = 1280, .sizeimage = 614400}, {1, 500}};

static int64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static int64_t due_ns(void)
{
    return camera.start_ns +
           camera.sequence * NS_PER_S * camera.period.numerator / camera.period.denominator;
}

/* The device becomes readable when the next frame is due. */
static int arm(int fd)
{
    struct itimerspec due = {.it_value = {due_ns() / NS_PER_S, due_ns() % NS_PER_S}};
    return timerfd_settime(fd, TFD_TIMER_ABSTIME, &due, NULL) == 0 ? 0 : errno;
}

static int start(int fd)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
    if (timer < 0 || dup2(timer, fd) < 0 || close(timer) != 0)
        abort();
    camera.start_ns = now_ns() + NS_PER_MS;
    return arm(fd);
}

static int dequeue(int fd, struct v4l2_buffer *buffer)
{
    if (camera.dequeued == camera.queued)
        abort();
    while (due_ns() < camera.queue[camera.dequeued % MOST_BUFFERS].since_ns)
        camera.sequence++;
    if (due_ns() > now_ns())
        return arm(fd) ? EIO : EAGAIN;

    buffer->index = camera.queue[camera.dequeued++ % MOST_BUFFERS].index;
    buffer->bytesused = camera.format.sizeimage;
    buffer->timestamp = (struct timeval){due_ns() / NS_PER_S, due_ns() % NS_PER_S / NS_PER_US};
    buffer->sequence = camera.sequence++;
    camera.buffers[buffer->index][0] = (uint16_t)buffer->sequence;
    return arm(fd);
}

static int answer(int fd, uint32_t request, void *argument)
{
    struct v4l2_pix_format *format = &((struct v4l2_format *)argument)->fmt.pix;
    struct v4l2_fract *period = &((struct v4l2_streamparm *)argument)->parm.capture.timeperframe;
    struct v4l2_buffer *buffer = argument;
    switch (request) {
    case VIDIOC_QUERYCAP:
        *(struct v4l2_capability *)argument = (struct v4l2_capability){
            "clocked", "Clocked", .capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
        return 0;
    case VIDIOC_ENUM_FMT:
        ((struct v4l2_fmtdesc *)argument)->pixelformat = V4L2_PIX_FMT_Y16;
        return ((struct v4l2_fmtdesc *)argument)->index == 0 ? 0 : EINVAL;
    case VIDIOC_S_FMT:
        camera.format = (struct v4l2_pix_format){format->width, format->height, V4L2_PIX_FMT_Y16,
                                                 .bytesperline = 2 * format->width,
                                                 .sizeimage = 2 * format->width * format->height};
        __attribute__((fallthrough));
    case VIDIOC_G_FMT:
        *format = camera.format;
        return 0;
    case VIDIOC_S_PARM:
        camera.period = *period;
        __attribute__((fallthrough));
    case VIDIOC_G_PARM:
        *period = camera.period;
        return 0;
    case VIDIOC_REQBUFS:
        camera.queued = camera.dequeued = camera.sequence = 0;
        return ((struct v4l2_requestbuffers *)argument)->count <= MOST_BUFFERS ? 0 : EINVAL;
    case VIDIOC_QUERYBUF:
        buffer->flags = V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
        buffer->length = camera.format.sizeimage;
        buffer->m.offset = buffer->index;
        return 0;
    case VIDIOC_QBUF:
        camera.buffers[buffer->index][0] = UINT16_MAX; /* A late reader gets a wrong value. */
        camera.queue[camera.queued % MOST_BUFFERS].index = buffer->index;
        camera.queue[camera.queued++ % MOST_BUFFERS].since_ns = now_ns();
        return 0;
    case VIDIOC_DQBUF:
        return dequeue(fd, buffer);
    case VIDIOC_STREAMON:
        return start(fd);
    default:
        return request == VIDIOC_STREAMOFF ? 0 : ENOTTY;
    }
}

int v4l2_fd_open(int fd, int v4l2_flags)
{
    (void)v4l2_flags;
    return fd;
}

int v4l2_ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    errno = answer(fd, (uint32_t)request, va_arg(arguments, void *));
    va_end(arguments);
    return errno ? -1 : 0;
}

void *v4l2_mmap(void *start, size_t length, int prot, int flags, int fd, int64_t offset)
{
    (void)fd;
    uint16_t *pixels = mmap(start, length, prot, flags | MAP_ANONYMOUS, -1, 0);
    uint64_t state = 1;
    for (size_t i = 0; pixels != MAP_FAILED && i < length / 2; i++)
        pixels[i] = (uint16_t)random_next(&state);
    return camera.buffers[offset] = pixels;
}
