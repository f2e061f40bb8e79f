/* The V4L2 source: its keys, opening a camera, and handing out its frames. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "source/timestamps.h"
#include "source/v4l2/capabilities.h"
#include "source/v4l2/controls.h"
#include "source/v4l2/decoder.h"
#include "source/v4l2/setup.h"
#include "source/v4l2/stream.h"
#include "source/v4l2/tegra.h"

/* Some sensors take seconds to give their first frame, and opening them again restarts that wait.
 */
#define START_UP_NS (10 * NS_PER_S)

/* More than the driver can hold, so that a backlog of old frames does not count. */
enum { IMPLAUSIBLE_STAMPS_TO_WARN = 2 * STREAM_MOST_BUFFERS };

struct camera {
    struct source base;
    struct source_settings settings; /* With the rate that it had before, if none is set. */
    struct waiter *waiter;
    struct node node;
    struct tegra tegra;
    struct layout layout;
    struct stream stream;
    struct timestamps stamps;
    struct jpeg *jpeg;
    struct converter *converter;
    bool has_worked;    /* It was open before in this run. */
    bool has_delivered; /* A frame has come since the stream started. */
};

static bool inspect(const struct source_settings *settings, struct source_info *info,
                    struct error *err)
{
    const struct camera_settings *own = camera_settings_of(settings);
    struct stat status;
    if (stat(own->path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return config_fail(err, settings->section, "path",
                           "%s is no camera; for a file set type = file", own->path);
    struct config_size size = settings->size.width > 0 ? settings->size : own->crop.size;
    return size.width == 0 || !settings->format ||
           source_describe(settings, settings->format, size, 0, info, err);
}

static bool describe(struct camera *camera, double fps, struct error *err)
{
    const struct layout *layout = &camera->layout;
    struct source_settings settings = camera->settings;
    if (camera->node.is_tegra && settings.shift == CONFIG_AUTO)
        settings.shift = tegra_shift(&camera->tegra, layout->format);
    settings.fps = fps;
    if (!source_describe(&settings, layout->format,
                         (struct config_size){layout->pixels.width, layout->pixels.height}, 0,
                         &camera->base.info, err))
        return false;
    source_state_colorimetry(&settings, layout_matrix(layout), layout_range(layout),
                             &camera->base.info);
    return true;
}

static bool open_decoder(struct camera *camera, struct error *err)
{
    const struct pixel_format *format = camera->layout.format;
    if (format->coding == CODING_JPEG)
        return (camera->jpeg = jpeg_open(&camera->base.info.plane, err)) != NULL;
    if (format->coding != CODING_CONVERTED)
        return true;

    camera->converter = converter_open(&camera->node, &camera->layout, err);
    if (!camera->converter)
        return config_blame(err, camera->settings.section, "format");
    log_once(LOG_LEVEL_INFO, "%s is converted by libv4lconvert, which is slow", format->name);
    return true;
}

/* Shapes the plane so that the driver can fill it, or says why it cannot. `before` is what the
 * ring was made for, if there is a ring already. */
static const char *fit_plane_to_driver(struct camera *camera, const struct source_info *before)
{
    const struct v4l2_pix_format *pixels = &camera->layout.pixels;
    struct source_info *info = &camera->base.info;
    if (!format_is_plain(info->format, 0) || camera->layout.plane_count > 1)
        return "this format needs unpacking";
    if (pixels->bytesperline % PLANE_ALIGNMENT != 0)
        return "the driver's rows are no multiple of 64 bytes";

    size_t bytes = MAX(pixels->sizeimage, (size_t)pixels->bytesperline * pixels->height);
    if (before && info->shift > 0 && !before->fills_slots)
        return "the ring holds shifted samples";
    if (before)
        return before->plane.stride == pixels->bytesperline && before->plane.bytes >= bytes
                   ? NULL
                   : "the driver's rows are not the ring's";
    info->plane.stride = pixels->bytesperline;
    info->plane.bytes = round_up(bytes + PLANE_ALIGNMENT, (size_t)sysconf(_SC_PAGESIZE));
    return NULL;
}

static int request_memory(struct camera *camera, uint32_t memory)
{
    int failure = stream_request_buffers(&camera->stream, memory);
    /* The driver keeps half of its buffers. Decoded frames are not in those. */
    bool is_decoded = camera->layout.format->coding != CODING_ROWS;
    camera->base.max_held =
        memory == V4L2_MEMORY_MMAP && !is_decoded ? camera->stream.buffer_count / 2 : 0;
    camera->base.info.fills_slots = memory == V4L2_MEMORY_USERPTR;
    return failure;
}

static int use_mmap_because(struct camera *camera, const char *reason, int errnum)
{
    stream_close(&camera->stream);
    int failure = request_memory(camera, V4L2_MEMORY_MMAP);
    if (!failure)
        log_once(LOG_LEVEL_WARNING, "source.io: using mmap, not userptr, because %s%s%s", reason,
                 errnum ? ": " : "", errnum ? strerror(errnum) : "");
    return failure;
}

static int request_buffers(struct camera *camera, const struct source_info *before)
{
    if (camera_settings_of(&camera->settings)->io == IO_MMAP)
        return request_memory(camera, V4L2_MEMORY_MMAP);
    const char *reason = fit_plane_to_driver(camera, before);
    if (reason)
        return use_mmap_because(camera, reason, 0);
    int failure = request_memory(camera, V4L2_MEMORY_USERPTR);
    return failure ? use_mmap_because(camera, "the driver refuses it", failure) : 0;
}

static enum source_result try_open(const struct source_settings *given, bool is_first,
                                   const struct source_info *before, struct waiter *waiter,
                                   struct source **opened, struct error *err)
{
    struct camera *camera = memory_new(1, sizeof *camera, "the camera", err);
    if (!camera)
        return SOURCE_FAILED;
    *opened = &camera->base;
    camera->settings = *given;
    camera->has_worked = before != NULL;
    const struct source_settings *settings = &camera->settings;
    const struct camera_settings *own = camera_settings_of(settings);
    camera->waiter = waiter;
    camera->stream = (struct stream){.node = &camera->node, .layout = &camera->layout};

    enum source_result result =
        node_open_awaited(&camera->node, own->path, own->loads_plugins, err);
    if (result == SOURCE_FAILED) {
        struct error cause = *err;
        config_fail(err, settings->section, "path", "%s; choose one from roicastd --list-cameras",
                    cause.text);
        if (!is_first) /* Another device's node may have taken the number for a while. */
            result = SOURCE_AWAY;
    }
    if (result == SOURCE_OK && camera->node.is_tegra && !tegra_identify(&camera->tegra, err))
        result = SOURCE_AWAY;

    /* A Jetson's rate was only read, and writing it could change the sensor's. */
    if (before && given->fps == 0 && !camera->node.is_tegra)
        camera->settings.fps = before->fps;
    double fps = 0;
    if (result == SOURCE_OK)
        result = setup_camera(&camera->node, settings, before, &camera->layout, &fps, err);
    if (result == SOURCE_OK)
        result = failed_unless(describe(camera, fps, err) && open_decoder(camera, err));
    if (result != SOURCE_OK)
        return result;

    int failure = request_buffers(camera, before);
    if (failure)
        return node_unavailable(&camera->node, failure, "get the driver's buffers", err);
    camera->base.info.timestamp_source = camera->stream.has_monotonic_stamps ? "driver" : "dequeue";
    camera->stamps.fps = fps;
    if (camera->node.is_tegra) {
        /* A triggered camera has no period to count by. */
        camera->stamps.counts_by_time = settings->stall_timeout_ms > 0;
        camera->stamps.starts_fast = tegra_is_rate_given(settings);
        camera->stamps.timeout_ns = tegra_timeout_ns(&camera->tegra);
    }
    return SOURCE_OK;
}

static enum source_result open_camera(const struct source_settings *settings, struct waiter *waiter,
                                      struct source **opened, struct error *err)
{
    return try_open(settings, true, NULL, waiter, opened, err);
}

static enum source_result reopen(const struct source_settings *settings,
                                 const struct source_info *before, struct waiter *waiter,
                                 struct source **opened, struct error *err)
{
    return try_open(settings, false, before, waiter, opened, err);
}

/* Called when the first frame is wanted, so that no frame waits while the ring is being made. */
static int start(struct camera *camera)
{
    const struct node *node = &camera->node;
    const struct stream *stream = &camera->stream;
    int failure = stream_start(&camera->stream, camera->base.ring);
    if (failure)
        return failure;
    camera->has_delivered = false;
    if (node->is_tegra)
        tegra_rewrite_controls(node, &camera->settings);

    bool is_userptr = stream->memory == V4L2_MEMORY_USERPTR;
    if (camera->layout.format->coding == CODING_ROWS)
        camera->base.max_waiting =
            is_userptr ? stream->pool.limit : stream->buffer_count - camera->base.max_held;
    log_once(LOG_LEVEL_INFO,
             "camera: %s (%.32s, driver %.16s); rows of %u bytes, shift %u, "
             "%u buffers by %s",
             node->path, node->capability.card, node->capability.driver,
             camera->layout.pixels.bytesperline, camera->base.info.shift,
             is_userptr ? stream->pool.limit : stream->buffer_count,
             is_userptr ? "userptr" : "mmap");
    return 0;
}

static void stamp_frame(struct camera *camera, const struct stream_buffer *buffer,
                        struct frame_ref *frame)
{
    struct timestamps_reading reading = {buffer->sequence, buffer->stamp_ns, clock_now_ns(), 0};
    reading.driver_now_ns = camera->node.is_tegra ? tegra_now_ns(&camera->tegra) : reading.now_ns;
    timestamps_interpret(&camera->stamps, reading, frame);
    frame->is_damaged =
        buffer->has_error || buffer->planes[0].size < layout_least_bytes(&camera->layout);

    if (camera->stream.has_monotonic_stamps &&
        camera->stamps.implausible_run == IMPLAUSIBLE_STAMPS_TO_WARN)
        log_once(LOG_LEVEL_WARNING, "the driver's timestamps fit no clock, so frames are stamped "
                                    "when they are dequeued");
}

/* A media controller's driver checks its links when the stream starts. Trying again cannot cure a
 * mismatch, but a camera that has worked may be having its links set up again. */
static enum source_result explain_failed_start(const struct camera *camera, int failure,
                                               struct error *err)
{
    const struct layout *layout = &camera->layout;
    bool is_about_links = failure == EPIPE || failure == ENOLINK ||
                          (failure == EINVAL && camera->stream.memory == V4L2_MEMORY_MMAP);
    if (!camera->node.has_media_links || !is_about_links)
        return node_unavailable(&camera->node, failure, "start streaming", err);
    error_set_config(err,
                     "%s is a media-controller camera, and its links are not set up for %ux%u %s "
                     "(%s); enable them and give every pad that format with media-ctl (-p shows "
                     "them), or use source.type = gstreamer with libcamerasrc",
                     camera->node.path, layout->pixels.width, layout->pixels.height,
                     layout->format->name, strerror(failure));
    return camera->has_worked ? SOURCE_AWAY : SOURCE_FAILED;
}

/* tegra-video fails all of its buffers at once, after one error or when no trigger comes. So such
 * a buffer is not a frame. Returns whether `buffer` was one, and has been given back. */
static bool discard_if_failed(struct camera *camera, const struct stream_buffer *buffer,
                              struct frame_ref *frame)
{
    if (!camera->node.is_tegra || !buffer->has_error)
        return false;
    if (camera->settings.stall_timeout_ms > 0)
        log_once(LOG_LEVEL_WARNING, "%s reports capture errors; dmesg has the cause",
                 camera->node.path);
    timestamps_note_error(&camera->stamps);
    frame_release(frame);
    *frame = (struct frame_ref){0};
    return true;
}

/* On SOURCE_AWAY, `failure` has the errno. */
static enum source_result dequeue(struct camera *camera, struct stream_buffer *buffer,
                                  struct frame_ref *frame, int *failure, struct error *err)
{
    bool was_on = camera->stream.is_on;
    *failure = was_on ? stream_refill(&camera->stream) : start(camera);
    if (*failure)
        return was_on ? node_unavailable(&camera->node, *failure, "queue a buffer", err)
                      : explain_failed_start(camera, *failure, err);

    int64_t stall_ns = source_stall_ns(&camera->settings, camera->base.info.fps);
    int64_t timeout_ns = was_on ? stall_ns : stall_ns + START_UP_NS;
    int64_t deadline_ns = stall_ns > 0 ? clock_now_ns() + timeout_ns : NO_DEADLINE;
    struct waiter *waiter = camera->waiter;
    for (;;) {
        enum wait_result waited = waiter->wait(waiter, camera->node.fd, deadline_ns);
        if (waited != WAIT_READY)
            return waited == WAIT_STOPPED ? SOURCE_END : SOURCE_STALLED;
        *failure = stream_dequeue(&camera->stream, buffer, frame);
        if (!*failure && !discard_if_failed(camera, buffer, frame))
            return SOURCE_OK;
        if (!*failure)
            *failure = stream_refill(&camera->stream);
        if (*failure && *failure != EAGAIN)
            return node_unavailable(&camera->node, *failure, "get a frame", err);
        if (clock_now_ns() >= deadline_ns)
            return SOURCE_STALLED;
        if (*failure) /* The node polls as ready but has no frame. Sleep, in case that lasts. */
            waiter->wait(waiter, -1, clock_now_ns() + NS_PER_MS);
    }
}

/* Falls back to mmap if the driver turns out not to work with userptr. */
static enum source_result next_buffer(struct camera *camera, struct stream_buffer *buffer,
                                      struct frame_ref *frame, struct error *err)
{
    int failure;
    enum source_result result = dequeue(camera, buffer, frame, &failure, err);
    bool is_misplaced = failure == EILSEQ;
    bool is_frame_lost = is_misplaced && !discard_if_failed(camera, buffer, frame);
    if (result == SOURCE_AWAY && camera->stream.memory == V4L2_MEMORY_USERPTR &&
        !node_is_unavailable(failure) && failure != ENOLINK) {
        if (use_mmap_because(camera,
                             is_misplaced ? "the driver fills buffers out of order, or at an offset"
                                          : "the driver refuses the ring's memory",
                             is_misplaced ? 0 : failure) == 0)
            result = dequeue(camera, buffer, frame, &failure, err);
    }
    if (result != SOURCE_OK)
        return result;
    stamp_frame(camera, buffer, frame);
    frame->lost_before = MAX(frame->lost_before, is_frame_lost);
    if (camera->node.is_tegra && !camera->has_delivered)
        tegra_rewrite_controls(&camera->node, &camera->settings);
    camera->has_delivered = true;
    return SOURCE_OK;
}

/* Points `frame` at the decoded pixels. False if it is damaged. */
static bool decode(struct camera *camera, struct stream_memory coded, uint8_t *slot,
                   struct frame_ref *frame)
{
    if (camera->converter)
        return converter_run(camera->converter, coded.bytes, coded.size, frame);
    struct ring *ring = camera->base.ring;
    frame_set_unpacked(frame, &ring->plane, slot);
    return jpeg_decode(camera->jpeg, coded.bytes, coded.size, ring_keeps_colour(ring), slot, frame);
}

static enum source_result acquire(struct source *base, struct slot_provider *slots,
                                  struct frame_ref *frame, struct error *err)
{
    struct camera *camera = (struct camera *)base;
    struct stream_buffer buffer = {0};
    enum source_result result = next_buffer(camera, &buffer, frame, err);
    if (result != SOURCE_OK)
        return result;
    uint8_t *slot;
    if (!slots->offer(slots, frame, &slot)) {
        frame_release(frame);
        return SOURCE_END;
    }

    frame->is_uncached = camera->node.is_tegra;
    if (base->info.format->coding == CODING_ROWS)
        frame->shift = base->info.shift;
    else if (slot)
        frame->is_damaged = !decode(camera, buffer.planes[0], slot, frame);
    else
        frame_release(frame); /* A frame that is dropped is not decoded. */
    return SOURCE_OK;
}

static void close_camera(struct source *base)
{
    struct camera *camera = (struct camera *)base;
    stream_close(&camera->stream);
    jpeg_close(camera->jpeg);
    converter_close(camera->converter);
    node_close(&camera->node);
    free(camera);
}

static const struct config_key keys[] = {
    {SOURCE_KEY_PATH, KEY_TEXT(struct camera_settings, path)},
    {SOURCE_KEY_STRIDE, KEY_WHOLE(struct camera_settings, stride)},
    {SOURCE_KEY_CROP(struct camera_settings)},
    {
        .name = "io",
        KEY_WORD(struct camera_settings, io),
        .fallback = "mmap",
        .words = {.list = (const char *const[]){"mmap", "userptr", NULL}},
        .help = "mmap, or userptr to capture straight into the ring where that is possible.",
    },
    {
        .name = "plugins",
        KEY_BOOL(struct camera_settings, loads_plugins),
        .fallback = "yes",
        .help = "Let libv4l2 load its plugins; with no, every call goes straight to the kernel.",
    },
};

const struct source_type source_v4l2 = {
    .name = "v4l2",
    .keys = CONFIG_TABLE(keys, struct camera_settings),
    .is_camera = true,
    .inspect = inspect,
    .open = open_camera,
    .reopen = reopen,
    .acquire = acquire,
    .close = close_camera,
    .controls = &camera_control_ops,
    .list_cameras = capabilities_list_cameras,
};
