#include "source/v4l2/stream.h"

#include <errno.h>
#include <libv4l2.h>
#include <sys/mman.h>

#include "base/clock.h"

#define BUFFER_BUDGET_BYTES (128 * MIB)
enum { FEWEST_BUFFERS = 4 };

/* A buffer's description. Whatever the kind of device, `planes[0]` speaks for its first plane. */
struct description {
    struct v4l2_buffer buffer;
    struct v4l2_plane planes[VIDEO_MAX_PLANES];
};

static int exchange(const struct stream *stream, unsigned long request,
                    struct description *description)
{
    struct v4l2_buffer *buffer = &description->buffer;
    struct v4l2_plane *first = description->planes;
    buffer->type = stream->node->buffer_type;
    buffer->memory = stream->memory;
    if (stream->node->is_multiplanar) {
        buffer->m.planes = description->planes;
        buffer->length = stream->layout->plane_count;
        return node_ioctl(stream->node, request, buffer);
    }

    buffer->m.userptr = first->m.userptr;
    buffer->length = first->length;
    int failure = node_ioctl(stream->node, request, buffer);
    *first = (struct v4l2_plane){
        .bytesused = buffer->bytesused, .length = buffer->length, .m.mem_offset = buffer->m.offset};
    return failure;
}

static int add_buffer(struct stream *stream)
{
    uint32_t index = stream->buffer_count;
    struct description description = {.buffer.index = index};
    int failure = exchange(stream, VIDIOC_QUERYBUF, &description);
    if (failure)
        return failure;
    stream->has_monotonic_stamps = (description.buffer.flags & V4L2_BUF_FLAG_TIMESTAMP_MASK) ==
                                   V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;

    if (stream->memory == V4L2_MEMORY_MMAP) {
        const struct v4l2_plane *first = description.planes;
        void *bytes = v4l2_mmap(NULL, first->length, PROT_READ | PROT_WRITE, MAP_SHARED,
                                stream->node->fd, first->m.mem_offset);
        if (bytes == MAP_FAILED)
            return errno;
        stream->mappings[index].bytes = bytes;
        stream->mappings[index].length = first->length;
        stream->idle |= 1U << index;
    }
    stream->buffer_count++;
    return 0;
}

int stream_request_buffers(struct stream *stream, uint32_t memory)
{
    const struct layout *layout = stream->layout;
    size_t affordable =
        BUFFER_BUDGET_BYTES / MAX(layout->pixels.sizeimage, layout_least_bytes(layout));
    struct v4l2_requestbuffers request = {
        .count = (uint32_t)MAX(MIN(affordable, STREAM_MOST_BUFFERS), FEWEST_BUFFERS),
        .type = stream->node->buffer_type,
        .memory = memory};
    int failure = node_ioctl(stream->node, VIDIOC_REQBUFS, &request);
    if (failure)
        return failure;

    stream->memory = memory;
    failure = request.count < 2 ? ENOMEM : 0;
    while (!failure && stream->buffer_count < MIN(request.count, STREAM_MOST_BUFFERS))
        failure = add_buffer(stream);
    return failure;
}

int stream_refill(struct stream *stream)
{
    for (;;) {
        struct description description = {0};
        if (stream->memory == V4L2_MEMORY_USERPTR) {
            uint8_t *memory = lender_lend(&stream->lender, stream->ring, &description.buffer.index);
            if (!memory)
                return 0;
            description.planes[0].m.userptr = (unsigned long)memory;
            description.planes[0].length = (uint32_t)stream->ring->plane.bytes;
        } else {
            if (!stream->idle)
                return 0;
            description.buffer.index = (uint32_t)__builtin_ctz(stream->idle);
            stream->idle &= stream->idle - 1;
        }
        int failure = exchange(stream, VIDIOC_QBUF, &description);
        if (failure)
            return failure;
    }
}

int stream_start(struct stream *stream, const struct ring *ring)
{
    struct error unused;
    stream->ring = ring;
    if (stream->memory == V4L2_MEMORY_USERPTR &&
        !lender_open(&stream->lender, ring, stream->buffer_count, &unused))
        return ENOMEM;

    uint32_t type = stream->node->buffer_type;
    int failure = stream_refill(stream);
    if (!failure)
        failure = node_ioctl(stream->node, VIDIOC_STREAMON, &type);
    stream->is_on = !failure;
    return failure;
}

static int64_t stamp_ns(struct timeval stamp)
{
    bool is_valid = stamp.tv_sec >= 0 && stamp.tv_sec < INT64_MAX / NS_PER_S / 2 &&
                    stamp.tv_usec >= 0 && stamp.tv_usec < 1000000;
    return is_valid ? stamp.tv_sec * NS_PER_S + stamp.tv_usec * NS_PER_US : 0;
}

int stream_dequeue(struct stream *stream, struct stream_frame *frame)
{
    struct description description = {0};
    const struct v4l2_buffer *buffer = &description.buffer;
    const struct v4l2_plane *first = description.planes;
    int failure = exchange(stream, VIDIOC_DQBUF, &description);
    if (failure || buffer->index >= stream->buffer_count)
        return failure ? failure : EPROTO;

    const uint8_t *bytes = stream->mappings[buffer->index].bytes;
    size_t length = stream->mappings[buffer->index].length;
    if (stream->memory == V4L2_MEMORY_USERPTR) {
        bytes = lender_take_back(&stream->lender, buffer->index);
        length = stream->ring->plane.bytes;
        if (!bytes || first->data_offset > 0)
            return EILSEQ;
    } else {
        stream->idle |= 1U << buffer->index;
    }

    size_t end = MIN(first->bytesused, length), start = MIN(first->data_offset, end);
    *frame = (struct stream_frame){
        .bytes = bytes + start,
        .size = end - start,
        .sequence = buffer->sequence,
        .stamp_ns = stream->has_monotonic_stamps ? stamp_ns(buffer->timestamp) : 0,
        .has_error = buffer->flags & V4L2_BUF_FLAG_ERROR,
    };
    return 0;
}

void stream_release(struct stream *stream)
{
    if (!stream->memory)
        return;
    /* Also where it never started: this takes back what was queued. */
    uint32_t type = stream->node->buffer_type;
    node_ioctl(stream->node, VIDIOC_STREAMOFF, &type);
    for (uint32_t i = 0; i < stream->buffer_count && stream->mappings[i].bytes; i++)
        v4l2_munmap(stream->mappings[i].bytes, stream->mappings[i].length);
    node_ioctl(stream->node, VIDIOC_REQBUFS,
               &(struct v4l2_requestbuffers){.type = type, .memory = stream->memory});
    lender_close(&stream->lender);
    *stream = (struct stream){.node = stream->node, .layout = stream->layout};
}
