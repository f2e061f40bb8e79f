/* The queue of buffers. */
#include <libv4l2.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "test/fake_camera/fake.h"

enum { BUFFER_COUNT = 4, MOST_PLANES = 3, BUFFER_BYTES = 1 << 16 };

static struct {
    uint32_t memory;
    uint8_t *targets[BUFFER_COUNT]; /* NULL unless queued. */
    uint32_t order[BUFFER_COUNT], queued, dequeued;
    int mapping_count;
    uint8_t own[MOST_PLANES * BUFFER_COUNT][BUFFER_BYTES]; /* The first planes come first. */
} buffers;

void buffers_reset(void)
{
    if (buffers.mapping_count > 0)
        abort();
    memset(&buffers, 0, sizeof buffers);
}

void *v4l2_mmap(void *start, size_t length, int prot, int flags, int fd, int64_t offset)
{
    (void)start;
    (void)prot;
    (void)fd;
    if (length != BUFFER_BYTES || !(flags & MAP_SHARED))
        abort();
    buffers.mapping_count++;
    return buffers.own[offset / BUFFER_BYTES];
}

int v4l2_munmap(void *_start, size_t length)
{
    memset(_start, 0xee, length);
    buffers.mapping_count--;
    return 0;
}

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

static int request_buffers(struct v4l2_requestbuffers *request)
{
    if (fake.model.buffers_errno)
        return (int)fake.model.buffers_errno;
    if (fake.is_streaming || buffers.mapping_count > 0)
        return EBUSY;
    if (request->type != fake_buffer_type() ||
        (request->memory == V4L2_MEMORY_USERPTR && fake.model.userptr == USERPTR_NO_BUFFERS))
        return EINVAL;
    buffers_reset();
    buffers.memory = request->memory;
    fake.has_buffers = request->count > 0;
    request->count = fake.has_buffers ? BUFFER_COUNT : 0;
    return 0;
}

static int queue_buffer(uint32_t index, const struct v4l2_plane *plane)
{
    uint8_t *target = buffers.own[index];
    if (buffers.memory == V4L2_MEMORY_USERPTR) {
        target = (uint8_t *)plane->m.userptr; /* NOLINT(performance-no-int-to-ptr) */
        if (fake.model.userptr == USERPTR_NO_QUEUEING)
            return EFAULT;
        if (plane->length < fake_image_bytes())
            return EINVAL;
    }
    for (size_t i = 0; i < BUFFER_COUNT; i++) {
        if (buffers.targets[i] == target || buffers.targets[index])
            abort();
    }
    buffers.targets[index] = target;
    buffers.order[buffers.queued++ % BUFFER_COUNT] = index;
    memset(target, 0xdd, fake_image_bytes()); /* It is the driver's again. */
    return 0;
}

static int dequeue_buffer(int fd, struct v4l2_buffer *buffer, struct v4l2_plane *plane)
{
    if (!fake.is_streaming || buffers.dequeued == buffers.queued ||
        controls_value("Bypass Mode") != 0)
        abort();
    if (fake.awaits_mode_table)
        trace("mode table");
    fake.awaits_mode_table = false;
    bool skips = buffers.memory == V4L2_MEMORY_USERPTR &&
                 fake.model.userptr == USERPTR_OUT_OF_ORDER && buffers.dequeued == 2;
    uint32_t index = buffers.order[(buffers.dequeued++ + skips) % BUFFER_COUNT];
    uint8_t *target = buffers.targets[index];
    buffers.targets[index] = NULL;

    /* Nobody else may have written to it. */
    for (size_t i = 0; i < fake_image_bytes(); i++) {
        if (target[i] != 0xdd)
            abort();
    }
    struct event event;
    read_exactly(fd, &event, sizeof event);
    read_exactly(fd, target + fake.model.data_offset, event.bytes);

    buffer->index = index;
    buffer->sequence = event.sequence;
    buffer->flags |= event.flags;
    buffer->timestamp =
        (struct timeval){event.timestamp_us / 1000000, event.timestamp_us % 1000000};
    plane->data_offset = fake.model.data_offset;
    plane->bytesused = plane->data_offset + event.bytes;
    return (int)event.error;
}

static int answer_for_buffer(int fd, uint32_t request, struct v4l2_buffer *buffer)
{
    bool is_multiplanar = buffer->type == V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
    if (!fake.has_buffers || buffer->type != fake_buffer_type() ||
        buffer->memory != buffers.memory || buffer->index >= BUFFER_COUNT ||
        (is_multiplanar && buffer->length < fake.model.plane_count))
        return EINVAL;

    struct v4l2_plane single = {.length = buffer->length, .m.userptr = buffer->m.userptr};
    struct v4l2_plane *plane = is_multiplanar ? buffer->m.planes : &single;
    buffer->flags = V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
    int failure = 0;
    if (request == VIDIOC_QBUF)
        failure = queue_buffer(buffer->index, plane);
    else if (request == VIDIOC_DQBUF)
        failure = dequeue_buffer(fd, buffer, plane);
    for (uint32_t i = 0; i < (is_multiplanar ? fake.model.plane_count : 1); i++) {
        plane[i].length = BUFFER_BYTES;
        plane[i].m.mem_offset = (i * BUFFER_COUNT + buffer->index) * BUFFER_BYTES;
    }

    if (!is_multiplanar) {
        buffer->length = plane->length;
        buffer->m.offset = plane->m.mem_offset;
        buffer->bytesused = plane->bytesused;
    }
    return failure;
}

int buffers_answer(int fd, uint32_t request, void *argument)
{
    switch (request) {
    case VIDIOC_REQBUFS:
        return request_buffers(argument);
    case VIDIOC_QUERYBUF:
    case VIDIOC_QBUF:
    case VIDIOC_DQBUF:
        return answer_for_buffer(fd, request, argument);
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        if (request == VIDIOC_STREAMON && fake.model.start_errno)
            return (int)fake.model.start_errno;
        fake.is_streaming = request == VIDIOC_STREAMON;
        fake.awaits_mode_table = fake.model.starts_late;
        if (fake.is_streaming)
            trace("start");
        return 0;
    default:
        return ENOTTY;
    }
}
