/* The GStreamer source, and the reader of video files to which the file source hands over.
 *
 * A live pipeline is a camera. Any other is a recording, which is read as a file is. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/module.h"
#include "source/gstreamer/caps.h"
#include "source/gstreamer/failure.h"
#include "source/gstreamer/film.h"
#include "source/gstreamer/settings.h"
#include "source/video_reader.h"

/* For a live pipeline's first frame, beyond the stall time. */
#define START_UP_NS (10 * NS_PER_S)

struct pipeline_source {
    struct source base;
    const struct source_settings *settings;
    struct video_file film; /* Without a path for a pipeline of the user's. */
    struct waiter *waiter;
    struct receiver receiver;
    GstCaps *caps; /* Of the last frame. */
    struct stream_layout layout;
    struct mapped_frame mapped;
    int64_t first_file_ns;
    int64_t loop_ns; /* The length of a film's earlier passes. */
};

static bool blame(const struct pipeline_source *source, struct error *err)
{
    if (source->film.path)
        error_prepend(err, "%s", source->film.path);
    config_place_error(err, source->settings->section, source->film.path ? "path" : "pipeline");
    return false;
}

static bool build(struct pipeline_source *source, struct error *err)
{
    const struct source_settings *settings = source->settings;
    if (source->film.path)
        return film_build(&source->receiver, source->film.path, err) || blame(source, err);
    const struct gstreamer_settings *own = settings->own;
    if (!own->pipeline)
        return config_fail(err, settings->section, "type",
                           "a gstreamer source needs a pipeline, such as pipeline = videotestsrc "
                           "is-live=true");
    return receiver_build(&source->receiver, own->pipeline, settings, err) || blame(source, err);
}

static bool start(struct pipeline_source *source, struct error *err)
{
    if (!build(source, err))
        return false;
    source->receiver.has_period = source->settings->stall_timeout_ms > 0;
    return receiver_start(&source->receiver, err) || blame(source, err);
}

/* Says what it means that the pipeline has no more frames. */
static enum source_result explain_end(struct pipeline_source *source, bool is_first,
                                      struct error *err)
{
    const struct receiver *receiver = &source->receiver;
    bool may_return = receiver->is_live;
    if (receiver->error) {
        failure_describe(receiver, source->film.path != NULL, err);
        may_return = may_return && !(is_first && err->code == ERROR_CONFIG);
    } else if (may_return && !receiver_is_limited(receiver)) {
        error_set(err, "the stream has ended");
    } else if (is_first) {
        error_set(err, "it ends before its first frame");
        may_return = false;
    } else {
        if (source->film.path)
            film_check_length(receiver, source->film.path);
        return SOURCE_END;
    }
    if (is_first && !may_return)
        err->code = ERROR_CONFIG;
    blame(source, err);
    return may_return ? SOURCE_AWAY : SOURCE_FAILED;
}

static enum source_result await_frame(struct pipeline_source *source, bool is_first,
                                      struct arrival **arrival, struct error *err)
{
    struct receiver *receiver = &source->receiver;
    int64_t stall_ns = source_stall_ns(source->settings, source->base.info.fps);
    int64_t timeout_ns = stall_ns + (is_first ? START_UP_NS : 0);
    int64_t deadline_ns =
        receiver->is_live && stall_ns > 0 ? clock_now_ns() + timeout_ns : NO_DEADLINE;
    enum wait_result waited = receiver_wait(receiver, source->waiter, deadline_ns, arrival);
    if (waited == WAIT_READY)
        return *arrival ? SOURCE_OK : explain_end(source, is_first, err);
    if (waited == WAIT_STOPPED)
        return SOURCE_END;
    if (!is_first)
        return SOURCE_STALLED;
    error_set(err, "it gives no frame in %g s", (double)timeout_ns / NS_PER_S);
    blame(source, err);
    return SOURCE_AWAY;
}

static bool describe(struct pipeline_source *source, struct error *err)
{
    struct source_settings settings = *source->settings;
    const struct stream_layout *layout = &source->layout;
    const char *name = source->film.path ? source->film.path : "the pipeline";
    if (settings.size.width > 0 &&
        (settings.size.width != layout->size.width || settings.size.height != layout->size.height))
        return config_fail(err, settings.section, "size",
                           "%s gives frames of %ux%u; correct the key or remove it", name,
                           layout->size.width, layout->size.height);
    if (settings.format && settings.format != layout->format)
        return config_fail(err, settings.section, "format",
                           "%s gives %s frames; correct the key or remove it", name,
                           layout->format->name);

    struct source_info *info = &source->base.info;
    bool is_live = source->receiver.is_live;
    if (is_live)
        settings.fps = caps_fps(source->caps);
    if (!source_describe(&settings, layout->format, layout->size, layout->max_value, info, err))
        return false;
    caps_state_colorimetry(layout, &settings, info);

    const struct gstreamer_settings *own = settings.own;
    info->is_recording = info->is_stream = !is_live;
    if (source->film.path)
        info->frame_count = film_count_frames(&source->receiver, caps_fps(source->caps));
    info->has_file_times =
        source->film.path ? source->film.has_file_times
                          : !is_live && (own->timestamps == TIMESTAMPS_FILE || settings.fps == 0);
    if (is_live || info->has_file_times)
        info->timestamp_source = is_live ? "driver" : "file";
    return true;
}

/* The first frame shows what the frames are like. It stays in the queue. */
static enum source_result open_source(const struct source_settings *settings,
                                      struct video_file film, struct waiter *waiter,
                                      struct source **opened, struct error *err)
{
    struct pipeline_source *source = memory_new(1, sizeof *source, "the GStreamer source", err);
    if (!source)
        return SOURCE_FAILED;
    *opened = &source->base;
    source->settings = settings;
    source->film = film;
    source->waiter = waiter;
    if (!start(source, err))
        return SOURCE_FAILED;

    struct arrival *first;
    enum source_result result = await_frame(source, true, &first, err);
    if (result != SOURCE_OK)
        return result;
    gst_caps_replace(&source->caps, gst_sample_get_caps(first->sample));
    bool is_read = caps_read_layout(source->caps, &source->layout, err) || blame(source, err);
    return is_read && describe(source, err) ? SOURCE_OK : SOURCE_FAILED;
}

static bool follow_caps(struct pipeline_source *source, GstCaps *caps, struct error *err)
{
    if (!gst_caps_replace(&source->caps, caps))
        return true;
    struct stream_layout before = source->layout, *now = &source->layout;
    if (!caps_read_layout(caps, now, err))
        return false;
    return (now->format == before.format && now->max_value == before.max_value &&
            now->size.width == before.size.width && now->size.height == before.size.height) ||
           error_set(err, "its frames change from %ux%u %s to %ux%u %s; all must be alike",
                     before.size.width, before.size.height, before.format->name, now->size.width,
                     now->size.height, now->format->name);
}

static enum source_result next_arrival(struct pipeline_source *source, struct arrival **arrival,
                                       struct error *err)
{
    struct receiver *receiver = &source->receiver;
    enum source_result result = await_frame(source, false, arrival, err);
    if (result != SOURCE_END || !receiver->has_ended || !source->film.loops)
        return result;
    source->loop_ns += receiver->next_file_ns;
    receiver_stop(receiver);
    return start(source, err) ? await_frame(source, true, arrival, err) : SOURCE_FAILED;
}

/* A bare stream of JPEGs has no times, which shows only in its second frame. */
static void check_times(struct pipeline_source *source, const struct frame_ref *frame)
{
    uint64_t number = queue_popped(&source->receiver.queue);
    if (number == 0)
        source->first_file_ns = frame->file_ns;
    if (number != 1 || frame->is_damaged || frame->file_ns != source->first_file_ns ||
        !source->base.info.has_file_times)
        return;
    log_warning("the frames have no times of their own, so they are stamped when they are read");
    source->base.info.has_file_times = false;
}

static enum source_result acquire(struct source *base, struct slot_provider *slots,
                                  struct frame_ref *frame, struct error *err)
{
    struct pipeline_source *source = (struct pipeline_source *)base;
    struct arrival *arrival;
    enum source_result result = next_arrival(source, &arrival, err);
    if (result != SOURCE_OK)
        return result;
    GstSample *sample = arrival->sample;
    if (sample && !follow_caps(source, gst_sample_get_caps(sample), err)) {
        blame(source, err);
        return source->receiver.is_live ? SOURCE_AWAY : SOURCE_FAILED;
    }

    *frame = arrival->frame;
    check_times(source, frame);
    frame->file_ns += source->loop_ns;
    uint8_t *slot;
    if (!slots->offer(slots, frame, &slot))
        return SOURCE_END;
    /* With `max_held` at 0 the frame is copied at once. A camera's pool may have only a few. */
    if (arrival->frame.is_damaged ||
        (slot && !caps_map_frame(&source->layout, gst_sample_get_buffer(sample), base->info.shift,
                                 &source->mapped, frame)))
        frame->is_damaged = true;
    receiver_pop(&source->receiver);
    return SOURCE_OK;
}

static void close_source(struct source *base)
{
    struct pipeline_source *source = (struct pipeline_source *)base;
    receiver_stop(&source->receiver);
    gst_caps_replace(&source->caps, NULL);
    free(source);
}

static bool inspect_pipeline(const struct source_settings *settings, struct source_info *info,
                             struct error *err)
{
    struct pipeline_source source = {.settings = settings};
    bool is_built = build(&source, err);
    receiver_stop(&source.receiver);
    return is_built && (settings->size.width == 0 || !settings->format ||
                        source_describe(settings, settings->format, settings->size, 0, info, err));
}

static enum source_result open_pipeline(const struct source_settings *settings,
                                        struct waiter *waiter, struct source **opened,
                                        struct error *err)
{
    return open_source(settings, (struct video_file){0}, waiter, opened, err);
}

static enum source_result reopen_pipeline(const struct source_settings *settings,
                                          const struct source_info *before, struct waiter *waiter,
                                          struct source **opened, struct error *err)
{
    (void)before;
    return open_source(settings, (struct video_file){0}, waiter, opened, err);
}

MODULE_EXPORT const struct source_type module_source = {
    .is_camera = true,
    .inspect = inspect_pipeline,
    .open = open_pipeline,
    .reopen = reopen_pipeline,
    .acquire = acquire,
    .close = close_source,
};

static enum source_result open_film(const struct source_settings *settings, struct video_file file,
                                    struct waiter *waiter, struct source **opened,
                                    struct error *err)
{
    enum source_result result = open_source(settings, file, waiter, opened, err);
    if (*opened)
        (*opened)->delegate = &module_source;
    return result;
}

MODULE_EXPORT const struct video_reader module_video_reader = {open_film};
