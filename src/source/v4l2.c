/* The camera source: streaming from the driver's memory-mapped buffers. */
#include <errno.h>
#include <libv4l2.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "source/v4l2_device.h"

/* Drivers grant 32 buffers at most, which is 64 ms at 500 Hz. */
#define BUFFER_BUDGET_BYTES (128 * MIB)
enum { MOST_BUFFERS = 32, FEWEST_BUFFERS = 4 };

/* Some sensors take seconds to give their first frame, and opening them again starts that anew. */
#define START_UP_NS (10 * NS_PER_S)

/* A step in the driver's count beyond this is a reset, not a loss. */
enum { LONGEST_GAP = 1 << 20 };

struct mapping {
    uint8_t *bytes;
    size_t length;
};

struct camera {
    struct source base;
    struct v4l2_device device;
    struct waiter *waiter;
    struct mapping mappings[MOST_BUFFERS];
    uint32_t buffer_count;
    bool is_streaming, has_sequence, trusts_timestamps;
    uint32_t last_sequence;
    int64_t last_mono_ns;
    struct v4l2_buffer held; /* Between `next` and `take`. */
};

static struct v4l2_buffer buffer_at(uint32_t index)
{
    return (struct v4l2_buffer){
        .index = index, .type = V4L2_BUF_TYPE_VIDEO_CAPTURE, .memory = V4L2_MEMORY_MMAP};
}

static bool inspect(const struct source_settings *settings, struct source_info *info,
                    struct error *err)
{
    struct stat status;
    if (stat(settings->path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return config_fail(err, settings->section, "path",
                           "%s is no camera; for a file set type = file", settings->path);
    return settings->size.width == 0 || !settings->format ||
           source_describe(settings, settings->format, settings->size, 0, info, err);
}

/* The last row needs no padding. */
static size_t frame_bytes(const struct camera *camera)
{
    const struct source_info *info = &camera->base.info;
    return (size_t)camera->device.stride * (info->plane.height - 1) +
           format_row_bytes(info->format, info->plane.width);
}

static int map_buffers(struct camera *camera)
{
    size_t affordable = BUFFER_BUDGET_BYTES / frame_bytes(camera);
    struct v4l2_requestbuffers request = {
        .count = (uint32_t)MAX(MIN(affordable, MOST_BUFFERS), FEWEST_BUFFERS),
        .type = V4L2_BUF_TYPE_VIDEO_CAPTURE,
        .memory = V4L2_MEMORY_MMAP};
    int failure = v4l2_device_ioctl(&camera->device, VIDIOC_REQBUFS, &request);
    if (failure || request.count < 2)
        return failure ? failure : ENOMEM;

    while (camera->buffer_count < MIN(request.count, MOST_BUFFERS)) {
        struct v4l2_buffer buffer = buffer_at(camera->buffer_count);
        failure = v4l2_device_ioctl(&camera->device, VIDIOC_QUERYBUF, &buffer);
        if (failure)
            return failure;
        void *bytes = v4l2_mmap(NULL, buffer.length, PROT_READ | PROT_WRITE, MAP_SHARED,
                                camera->device.fd, buffer.m.offset);
        if (bytes == MAP_FAILED)
            return errno;
        camera->mappings[camera->buffer_count++] = (struct mapping){bytes, buffer.length};
        camera->trusts_timestamps =
            (buffer.flags & V4L2_BUF_FLAG_TIMESTAMP_MASK) == V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC;
    }
    return 0;
}

static enum source_result open_camera(const struct source_settings *settings, struct waiter *waiter,
                                      struct source **opened, struct error *err)
{
    struct camera *camera = memory_new(1, sizeof *camera, "the camera", err);
    if (!camera)
        return SOURCE_FAILED;
    *opened = &camera->base;
    camera->waiter = waiter;

    enum source_result result =
        v4l2_device_open(&camera->device, settings, &camera->base.info, err);
    if (result != SOURCE_OK)
        return result;
    int failure = map_buffers(camera);
    if (failure)
        return v4l2_device_away(&camera->device, failure, "get the driver's buffers", err);
    camera->base.info.timestamp_source = camera->trusts_timestamps ? "driver" : "dequeue";
    return SOURCE_OK;
}

/* Put off until the first frame is wanted, so that none grows old while the ring is made. */
static int start_streaming(struct camera *camera)
{
    for (uint32_t i = 0; i < camera->buffer_count; i++) {
        struct v4l2_buffer buffer = buffer_at(i);
        int failure = v4l2_device_ioctl(&camera->device, VIDIOC_QBUF, &buffer);
        if (failure)
            return failure;
    }
    int type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    int failure = v4l2_device_ioctl(&camera->device, VIDIOC_STREAMON, &type);
    camera->is_streaming = failure == 0;
    return failure;
}

/* Some drivers stamp frames with another clock than the one that their flags name. */
static int64_t capture_time_ns(struct camera *camera)
{
    int64_t now_ns = clock_now_ns();
    struct timeval stamp = camera->held.timestamp;
    int64_t stamp_ns = 0;
    if (stamp.tv_sec >= 0 && stamp.tv_sec <= now_ns / NS_PER_S)
        stamp_ns = stamp.tv_sec * NS_PER_S + stamp.tv_usec % 1000000 * NS_PER_US;

    double fps = camera->base.info.fps;
    int64_t oldest_ns = NS_PER_S + (fps > 0 ? (int64_t)(3 * NS_PER_S / fps) : 0);
    bool is_plausible = camera->trusts_timestamps && stamp_ns > camera->last_mono_ns &&
                        stamp_ns <= now_ns && now_ns - stamp_ns <= oldest_ns;
    camera->last_mono_ns = is_plausible ? stamp_ns : now_ns;
    return camera->last_mono_ns;
}

static struct source_frame describe_held(struct camera *camera)
{
    const struct v4l2_buffer *held = &camera->held;
    uint32_t skipped = held->sequence - camera->last_sequence - 1; /* Right across a wrap. */
    bool is_gap = camera->has_sequence && skipped <= LONGEST_GAP;
    camera->has_sequence = true;
    camera->last_sequence = held->sequence;

    size_t usable = MIN(held->bytesused, camera->mappings[held->index].length);
    return (struct source_frame){
        .mono_ns = capture_time_ns(camera),
        .lost_before = is_gap ? skipped : 0,
        .is_damaged = held->flags & V4L2_BUF_FLAG_ERROR || usable < frame_bytes(camera),
    };
}

static enum source_result next(struct source *base, struct source_frame *frame, struct error *err)
{
    struct camera *camera = (struct camera *)base;
    int failure = camera->is_streaming ? 0 : start_streaming(camera);
    if (failure)
        return v4l2_device_away(&camera->device, failure, "start streaming", err);

    int64_t stall_ns = source_stall_ns(camera->device.settings, base->info.fps);
    int64_t patience_ns = camera->has_sequence ? stall_ns : stall_ns + START_UP_NS;
    int64_t deadline_ns = stall_ns > 0 ? clock_now_ns() + patience_ns : NO_DEADLINE;
    do {
        enum wait_result waited =
            camera->waiter->wait(camera->waiter, camera->device.fd, deadline_ns);
        if (waited != WAIT_READY)
            return waited == WAIT_STOPPED ? SOURCE_END : SOURCE_STALLED;
        camera->held = buffer_at(0);
        failure = v4l2_device_ioctl(&camera->device, VIDIOC_DQBUF, &camera->held);
    } while (failure == EAGAIN && clock_now_ns() < deadline_ns);

    if (failure || camera->held.index >= camera->buffer_count)
        return v4l2_device_away(&camera->device, failure ? failure : EPROTO, "get a frame", err);
    *frame = describe_held(camera);
    return SOURCE_OK;
}

static enum source_result take(struct source *base, uint8_t *pixels, struct error *err)
{
    (void)err;
    struct camera *camera = (struct camera *)base;
    if (pixels)
        format_unpack(base->info.format, base->info.shift,
                      camera->mappings[camera->held.index].bytes, camera->device.stride,
                      &base->info.plane, pixels);

    /* This frame is whole in any case. If the buffer does not go back, `next` meets the same
     * fault, or in the end a stall. */
    struct v4l2_buffer buffer = buffer_at(camera->held.index);
    v4l2_device_ioctl(&camera->device, VIDIOC_QBUF, &buffer);
    return SOURCE_OK;
}

static void close_camera(struct source *base)
{
    struct camera *camera = (struct camera *)base;
    int type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
    if (camera->is_streaming)
        v4l2_device_ioctl(&camera->device, VIDIOC_STREAMOFF, &type);
    for (uint32_t i = 0; i < camera->buffer_count; i++)
        v4l2_munmap(camera->mappings[i].bytes, camera->mappings[i].length);
    v4l2_device_close(&camera->device);
    free(camera);
}

const struct source_type source_v4l2 = {
    .name = "v4l2",
    .is_camera = true,
    .inspect = inspect,
    .open = open_camera,
    .next = next,
    .take = take,
    .close = close_camera,
};
