#include "source/v4l2/stream.h"

#include <errno.h>
#include <libv4l2.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/memory.h"

#define BUFFER_BUDGET_BYTES (128 * MIB)
enum { FEWEST_BUFFERS = 4 };

bool userptr_pool_open(struct userptr_pool *pool, const struct ring *ring, uint32_t buffer_count,
                       struct error *err)
{
    /* The other half of the ring is for the frames that are being measured. */
    uint32_t affordable = MAX(ring->queue.capacity / 2, FEWEST_BUFFERS);
    *pool = (struct userptr_pool){.limit = MIN(MIN(buffer_count, STREAM_MOST_BUFFERS), affordable)};
    pool->spare_bytes = pool->limit * ring->plane.bytes;
    pool->spares = memory_map(pool->spare_bytes, "the camera's spare buffers", err);
    return pool->spares != NULL;
}

void userptr_pool_close(struct userptr_pool *pool)
{
    memory_unmap(pool->spares, pool->spare_bytes);
    *pool = (struct userptr_pool){0};
}

static bool is_queued(const struct userptr_pool *pool, const uint8_t *slot)
{
    for (uint64_t i = pool->returned; i < pool->queued; i++) {
        if (pool->memory[i % pool->limit] == slot)
            return true;
    }
    return false;
}

uint8_t *userptr_pool_next(struct userptr_pool *pool, const struct ring *ring, uint32_t *index)
{
    uint64_t ahead = pool->queued - pool->returned;
    if (ahead == pool->limit)
        return NULL;

    uint64_t frame = queue_pushed(&ring->queue) + ahead;
    uint8_t *memory = ring_pixels(ring, frame);
    *index = (uint32_t)(pool->queued % pool->limit);
    if (frame >= queue_popped(&ring->queue) + ring->queue.capacity || is_queued(pool, memory))
        memory = pool->spares + *index * ring->plane.bytes;
    pool->queued++;
    return pool->memory[*index] = memory;
}

uint8_t *userptr_pool_return(struct userptr_pool *pool, uint32_t index)
{
    if (pool->returned == pool->queued || pool->returned % pool->limit != index)
        return NULL;
    pool->returned++;
    return pool->memory[index];
}

/* A buffer's description. Whatever the kind of device, `planes[0]` describes its first plane. */
struct description {
    struct v4l2_buffer buffer;
    struct v4l2_plane planes[VIDEO_MAX_PLANES];
};

static int buffer_ioctl(const struct stream *stream, unsigned long request,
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
    int failure = buffer_ioctl(stream, VIDIOC_QUERYBUF, &description);
    if (failure)
        return failure;
    stream->has_monotonic_stamps = (description.buffer.flags & V4L2_BUF_FLAG_TIMESTAMP_MASK) ==
                                   V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;

    stream->buffer_count++;
    if (stream->memory != V4L2_MEMORY_MMAP)
        return 0;
    for (size_t i = 0; i < MIN(stream->layout->plane_count, FRAME_MAX_PLANES); i++) {
        const struct v4l2_plane *plane = &description.planes[i];
        uint8_t *room = memory_reserve_guarded(plane->length);
        if (!room)
            return errno;
        void *bytes = v4l2_mmap(room, plane->length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                                stream->node->fd, plane->m.mem_offset);
        failure = bytes == MAP_FAILED ? errno : 0;
        if (bytes != room) /* A libv4l plugin may have memory of its own. */
            memory_unmap_guarded(room, plane->length, 0);
        if (failure)
            return failure;
        stream->is_guarded = bytes == room;
        stream->mappings[index][i] = (struct stream_memory){bytes, plane->length};
    }
    stream->idle |= 1U << index;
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
            uint8_t *memory =
                userptr_pool_next(&stream->pool, stream->ring, &description.buffer.index);
            if (!memory)
                return 0;
            description.planes[0].m.userptr = (unsigned long)memory;
            description.planes[0].length = (uint32_t)stream->ring->plane.bytes;
        } else {
            uint32_t idle = stream->idle;
            if (!idle)
                return 0;
            description.buffer.index = (uint32_t)__builtin_ctz(idle);
            stream->idle &= ~(1U << description.buffer.index);
        }
        int failure = buffer_ioctl(stream, VIDIOC_QBUF, &description);
        if (failure)
            return failure;
    }
}

int stream_start(struct stream *stream, const struct ring *ring)
{
    struct error unused;
    stream->ring = ring;
    if (stream->memory == V4L2_MEMORY_USERPTR &&
        !userptr_pool_open(&stream->pool, ring, stream->buffer_count, &unused))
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

/* The next stream_refill queues the buffer, so that no system call delays this frame. */
static void release_mapped(const struct frame_ref *frame)
{
    struct stream *stream = frame->owner;
    stream->idle |= 1U << frame->buffer_index;
}

static struct stream_memory filled_part(struct stream_memory memory, const struct v4l2_plane *plane)
{
    size_t end = MIN(plane->bytesused, memory.size), start = MIN(plane->data_offset, end);
    return (struct stream_memory){memory.bytes + start, end - start};
}

static void set_planes(const struct layout *layout, const struct stream_buffer *filled,
                       struct frame_ref *frame)
{
    const struct pixel_format *format = layout->format;
    frame_set_plane(frame, format, 0, filled->planes[0].bytes, layout->pixels.bytesperline);
    if (layout->plane_count == 1) {
        frame_add_chroma(frame, layout->pixels.height, filled->planes[0].size);
        return;
    }
    size_t rows = format_chroma_rows(format, layout->pixels.height);
    for (size_t i = 1; i <= format->chroma_planes; i++) {
        size_t stride = layout->chroma_strides[i - 1];
        if (stride == 0 || filled->planes[i].size < stride * rows)
            return;
        frame->planes[i] = (struct frame_plane){filled->planes[i].bytes, stride};
    }
    frame->plane_count += format->chroma_planes;
}

int stream_dequeue(struct stream *stream, struct stream_buffer *filled, struct frame_ref *frame)
{
    struct description description = {0};
    const struct v4l2_buffer *buffer = &description.buffer;
    int failure = buffer_ioctl(stream, VIDIOC_DQBUF, &description);
    if (failure || buffer->index >= stream->buffer_count)
        return failure ? failure : EPROTO;

    *filled = (struct stream_buffer){
        .sequence = buffer->sequence,
        .stamp_ns = stream->has_monotonic_stamps ? stamp_ns(buffer->timestamp) : 0,
        .has_error = buffer->flags & V4L2_BUF_FLAG_ERROR,
    };
    if (stream->memory == V4L2_MEMORY_USERPTR) {
        struct stream_memory memory = {userptr_pool_return(&stream->pool, buffer->index),
                                       stream->ring->plane.bytes};
        if (!memory.bytes || description.planes[0].data_offset > 0)
            return EILSEQ;
        filled->planes[0] = filled_part(memory, &description.planes[0]);
    } else {
        const struct stream_memory *mappings = stream->mappings[buffer->index];
        for (size_t i = 0; i < FRAME_MAX_PLANES && mappings[i].bytes; i++)
            filled->planes[i] = filled_part(mappings[i], &description.planes[i]);
        frame->release = release_mapped;
        frame->owner = stream;
        frame->buffer_index = buffer->index;
    }
    set_planes(stream->layout, filled, frame);
    return 0;
}

void stream_close(struct stream *stream)
{
    if (!stream->memory)
        return;
    /* This also takes back the queued buffers of a stream that never started. */
    uint32_t type = stream->node->buffer_type;
    node_ioctl(stream->node, VIDIOC_STREAMOFF, &type);
    for (uint32_t i = 0; i < stream->buffer_count; i++) {
        for (size_t plane = 0; plane < FRAME_MAX_PLANES && stream->mappings[i][plane].bytes;
             plane++) {
            struct stream_memory mapping = stream->mappings[i][plane];
            v4l2_munmap(mapping.bytes, mapping.size);
            if (stream->is_guarded)
                memory_unmap_guarded(mapping.bytes, mapping.size, mapping.size);
        }
    }
    node_ioctl(stream->node, VIDIOC_REQBUFS,
               &(struct v4l2_requestbuffers){.type = type, .memory = stream->memory});
    userptr_pool_close(&stream->pool);
    *stream = (struct stream){.node = stream->node, .layout = stream->layout};
}
