/* The camera source, which puts the other files of this folder together. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "source/v4l2/foreign.h"
#include "source/v4l2/jpeg.h"
#include "source/v4l2/setup.h"
#include "source/v4l2/stamps.h"
#include "source/v4l2/stream.h"
#include "source/v4l2/tegra.h"

/* Some sensors take seconds to give their first frame, and opening them again starts that anew. */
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
    struct stamps stamps;
    struct jpeg *jpeg;
    struct foreign *foreign;
    struct stream_frame held; /* Between `next` and `take`. */
};

static bool inspect(const struct source_settings *settings, struct source_info *info,
                    struct error *err)
{
    struct stat status;
    if (stat(settings->path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return config_fail(err, settings->section, "path",
                           "%s is no camera; for a file set type = file", settings->path);
    struct config_size size = settings->size.width > 0 ? settings->size : settings->crop.size;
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
    return source_describe(&settings, layout->format,
                           (struct config_size){layout->pixels.width, layout->pixels.height}, 0,
                           &camera->base.info, err);
}

static bool open_decoder(struct camera *camera, struct error *err)
{
    const struct pixel_format *format = camera->layout.format;
    if (format->coding == CODING_JPEG)
        return (camera->jpeg = jpeg_open(err)) != NULL;
    if (format->coding != CODING_FOREIGN)
        return true;

    camera->foreign = foreign_open(&camera->node, &camera->layout, err);
    if (!camera->foreign)
        return config_blame(err, camera->settings.section, "format");
    log_once(LOG_LEVEL_INFO, "%s is converted by libv4lconvert, which is slow", format->name);
    return true;
}

/* Shapes the plane so that the driver can fill it, or says why it cannot. `fixed` is the ring's
 * plane, if there is a ring already. */
static const char *fit_plane_to_driver(struct camera *camera, const struct plane *fixed)
{
    const struct v4l2_pix_format *pixels = &camera->layout.pixels;
    struct source_info *info = &camera->base.info;
    if (!format_is_plain(info->format, 0) || camera->layout.plane_count > 1)
        return "this format needs unpacking";
    if (info->shift > 0)
        return "the samples need shifting";
    if (pixels->bytesperline % PLANE_ALIGNMENT != 0)
        return "the driver's rows are no multiple of 64 bytes";

    size_t bytes = MAX(pixels->sizeimage, (size_t)pixels->bytesperline * pixels->height);
    if (fixed)
        return fixed->stride == pixels->bytesperline && fixed->bytes >= bytes
                   ? NULL
                   : "the driver's rows are not the ring's";
    info->plane.stride = pixels->bytesperline;
    info->plane.bytes = round_up(bytes + PLANE_ALIGNMENT, (size_t)sysconf(_SC_PAGESIZE));
    return NULL;
}

static int use_mmap_because(struct camera *camera, const char *reason, int errnum)
{
    stream_release(&camera->stream);
    int failure = stream_request_buffers(&camera->stream, V4L2_MEMORY_MMAP);
    if (!failure)
        log_once(LOG_LEVEL_WARNING, "source.io: using mmap, not userptr, because %s%s%s", reason,
                 errnum ? ": " : "", errnum ? strerror(errnum) : "");
    return failure;
}

static int request_buffers(struct camera *camera, const struct source_info *before)
{
    if (camera->settings.io == IO_MMAP)
        return stream_request_buffers(&camera->stream, V4L2_MEMORY_MMAP);
    const char *reason = fit_plane_to_driver(camera, before ? &before->plane : NULL);
    if (reason)
        return use_mmap_because(camera, reason, 0);
    int failure = stream_request_buffers(&camera->stream, V4L2_MEMORY_USERPTR);
    return failure ? use_mmap_because(camera, "the driver refuses it", failure) : 0;
}

static enum source_result attempt(const struct source_settings *given, bool is_first,
                                  const struct source_info *before, struct waiter *waiter,
                                  struct source **opened, struct error *err)
{
    struct camera *camera = memory_new(1, sizeof *camera, "the camera", err);
    if (!camera)
        return SOURCE_FAILED;
    *opened = &camera->base;
    camera->settings = *given;
    if (before && given->fps == 0)
        camera->settings.fps = before->fps;
    const struct source_settings *settings = &camera->settings;
    camera->waiter = waiter;
    camera->stream = (struct stream){.node = &camera->node, .layout = &camera->layout};

    enum source_result result =
        node_open_awaited(&camera->node, settings->path, settings->loads_plugins, err);
    if (result == SOURCE_FAILED) {
        struct error cause = *err;
        config_fail(err, settings->section, "path", "%s; choose one from roicastd --list-cameras",
                    cause.text);
        if (!is_first) /* Another device's node may have taken the number for a while. */
            result = SOURCE_AWAY;
    }
    if (result == SOURCE_OK && camera->node.is_tegra && !tegra_identify(&camera->tegra, err))
        result = SOURCE_AWAY;

    double fps = 0;
    if (result == SOURCE_OK)
        result = setup_camera(&camera->node, settings, before, &camera->layout, &fps, err);
    if (result == SOURCE_OK)
        result = failed_unless(describe(camera, fps, err) && open_decoder(camera, err));
    if (result != SOURCE_OK)
        return result;

    if (before && fabs(fps - before->fps) > before->fps / 1000)
        log_once(LOG_LEVEL_WARNING,
                 "the camera is back with %g frames a second, not the %g of hello", fps,
                 before->fps);
    int failure = request_buffers(camera, before);
    if (failure)
        return node_away(&camera->node, failure, "get the driver's buffers", err);
    camera->base.info.timestamp_source = camera->stream.has_monotonic_stamps ? "driver" : "dequeue";
    /* A triggered camera has no period to count by. */
    camera->stamps = (struct stamps){
        .fps = fps, .counts_by_time = camera->node.is_tegra && settings->stall_timeout_ms > 0};
    return SOURCE_OK;
}

static enum source_result open_camera(const struct source_settings *settings, struct waiter *waiter,
                                      struct source **opened, struct error *err)
{
    return attempt(settings, true, NULL, waiter, opened, err);
}

static enum source_result reopen(const struct source_settings *settings,
                                 const struct source_info *before, struct waiter *waiter,
                                 struct source **opened, struct error *err)
{
    return attempt(settings, false, before, waiter, opened, err);
}

/* Put off until the first frame is wanted, so that none grows old while the ring is made. */
static int start(struct camera *camera)
{
    const struct node *node = &camera->node;
    const struct stream *stream = &camera->stream;
    int failure = stream_start(&camera->stream, camera->base.ring);
    if (failure)
        return failure;
    if (node->is_tegra)
        tegra_rewrite_controls(node, &camera->settings);

    bool is_lent = stream->memory == V4L2_MEMORY_USERPTR;
    log_once(LOG_LEVEL_INFO,
             "camera: %s (%.32s, driver %.16s); rows of %u bytes, shift %u, "
             "%u buffers by %s",
             node->path, node->capability.card, node->capability.driver,
             camera->layout.pixels.bytesperline, camera->base.info.shift,
             is_lent ? stream->lender.limit : stream->buffer_count, is_lent ? "userptr" : "mmap");
    return 0;
}

static void describe_held(struct camera *camera, struct source_frame *frame)
{
    const struct stream_frame *held = &camera->held;
    struct stamps_reading reading = {held->sequence, held->stamp_ns, clock_now_ns(), 0};
    reading.driver_now_ns = camera->node.is_tegra ? tegra_now_ns(&camera->tegra) : reading.now_ns;
    stamps_interpret(&camera->stamps, reading, frame);
    frame->is_damaged = held->has_error || held->size < layout_least_bytes(&camera->layout);

    if (camera->stream.has_monotonic_stamps &&
        camera->stamps.implausible_run == IMPLAUSIBLE_STAMPS_TO_WARN)
        log_once(LOG_LEVEL_WARNING, "the driver's timestamps fit no clock, so frames are stamped "
                                    "when they are dequeued");
}

/* On SOURCE_AWAY, `failure` has the errno. */
static enum source_result dequeue(struct camera *camera, int *failure, struct error *err)
{
    /* The last frame's buffer goes back only now, so that the call does not delay that frame. */
    bool was_on = camera->stream.is_on;
    *failure = was_on ? stream_refill(&camera->stream) : start(camera);
    if (*failure)
        return node_away(&camera->node, *failure, was_on ? "queue a buffer" : "start streaming",
                         err);

    int64_t stall_ns = source_stall_ns(&camera->settings, camera->base.info.fps);
    int64_t patience_ns = was_on ? stall_ns : stall_ns + START_UP_NS;
    int64_t deadline_ns = stall_ns > 0 ? clock_now_ns() + patience_ns : NO_DEADLINE;
    struct waiter *waiter = camera->waiter;
    for (;;) {
        enum wait_result waited = waiter->wait(waiter, camera->node.fd, deadline_ns);
        if (waited != WAIT_READY)
            return waited == WAIT_STOPPED ? SOURCE_END : SOURCE_STALLED;
        *failure = stream_dequeue(&camera->stream, &camera->held);
        if (*failure != EAGAIN)
            return *failure ? node_away(&camera->node, *failure, "get a frame", err) : SOURCE_OK;
        if (clock_now_ns() >= deadline_ns)
            return SOURCE_STALLED;
        /* The node says that it is ready and has nothing. That may last. */
        waiter->wait(waiter, -1, clock_now_ns() + NS_PER_MS);
    }
}

static enum source_result next(struct source *base, struct source_frame *frame, struct error *err)
{
    struct camera *camera = (struct camera *)base;
    int failure;
    enum source_result result = dequeue(camera, &failure, err);
    bool is_unruly = failure == EILSEQ;
    if (result == SOURCE_AWAY && camera->stream.memory == V4L2_MEMORY_USERPTR &&
        !node_is_unavailable(failure)) {
        if (use_mmap_because(camera,
                             is_unruly ? "the driver fills buffers out of order, or at an offset"
                                       : "the driver refuses the ring's memory",
                             is_unruly ? 0 : failure) == 0)
            result = dequeue(camera, &failure, err);
    }
    if (result != SOURCE_OK)
        return result;
    describe_held(camera, frame);
    frame->lost_before = MAX(frame->lost_before, is_unruly); /* The frame that showed it. */
    return SOURCE_OK;
}

static enum source_result take(struct source *base, uint8_t *pixels, struct error *err)
{
    (void)err;
    struct camera *camera = (struct camera *)base;
    const struct stream_frame *held = &camera->held;
    const struct plane *plane = &base->ring->plane;
    if (!pixels || pixels == held->bytes)
        return SOURCE_OK;

    bool is_whole = true;
    if (camera->jpeg)
        is_whole = jpeg_decode(camera->jpeg, held->bytes, held->size, plane, pixels);
    else if (camera->foreign)
        is_whole = foreign_decode(camera->foreign, held->bytes, held->size, plane, pixels);
    else
        format_unpack(base->info.format, base->info.shift, held->bytes,
                      camera->layout.pixels.bytesperline, plane, pixels);
    return is_whole ? SOURCE_OK : SOURCE_DAMAGED;
}

static void close_camera(struct source *base)
{
    struct camera *camera = (struct camera *)base;
    stream_release(&camera->stream);
    jpeg_close(camera->jpeg);
    foreign_close(camera->foreign);
    node_close(&camera->node);
    free(camera);
}

const struct source_type source_v4l2 = {
    .name = "v4l2",
    .is_camera = true,
    .inspect = inspect,
    .open = open_camera,
    .reopen = reopen,
    .next = next,
    .take = take,
    .close = close_camera,
};
