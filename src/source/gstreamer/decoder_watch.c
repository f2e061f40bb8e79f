#include "source/gstreamer/decoder_watch.h"

#include <gst/video/gstvideodecoder.h>

#include "source/gstreamer/caps.h"

/* A film that was trimmed keeps frames that are decoded, but not meant to be shown. */
static bool is_shown(GstPad *pad, GstBuffer *buffer)
{
    GstSegment segment = {0};
    GstEvent *event = gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0);
    if (event) {
        gst_event_copy_segment(event, &segment);
        gst_event_unref(event);
    }
    GstClockTime time = GST_BUFFER_PTS(buffer);
    return segment.format == GST_FORMAT_TIME && time >= segment.start && time < segment.stop &&
           !GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_DECODE_ONLY) &&
           gst_buffer_get_size(buffer) > 0;
}

/* decodebin may try several decoders, and a file may have several streams. */
static bool is_watched(struct decoder_watch *watch, GstPad *pad)
{
    if (!watch->decoder)
        watch->decoder = GST_PAD_PARENT(pad);
    return watch->decoder == GST_PAD_PARENT(pad);
}

static GstPadProbeReturn on_input(GstPad *pad, GstPadProbeInfo *probe, void *argument)
{
    struct decoder_watch *watch = argument;
    GstBuffer *buffer = GST_PAD_PROBE_INFO_BUFFER(probe);
    g_mutex_lock(&watch->lock);
    if (is_watched(watch, pad) && is_shown(pad, buffer) &&
        watch->inside_count < DECODER_MOST_FRAMES)
        watch->inside[watch->inside_count++] = GST_BUFFER_PTS(buffer);
    g_mutex_unlock(&watch->lock);
    return GST_PAD_PROBE_OK;
}

/* Frames come out in the order of their times, so all up to this one's are due. */
static void settle(struct decoder_watch *watch, GstClockTime time)
{
    size_t kept = 0;
    for (size_t i = 0; i < watch->inside_count; i++) {
        if (watch->inside[i] > time)
            watch->inside[kept++] = watch->inside[i];
    }
    watch->due += watch->inside_count - kept;
    watch->inside_count = kept;
    if (watch->due > watch->accounted) {
        *watch->lost += watch->due - watch->accounted;
        watch->accounted = watch->due;
    }
}

static GstPadProbeReturn on_output(GstPad *pad, GstPadProbeInfo *probe, void *argument)
{
    struct decoder_watch *watch = argument;
    void *data = GST_PAD_PROBE_INFO_DATA(probe);
    g_mutex_lock(&watch->lock);
    bool is_ours = watch->decoder == GST_PAD_PARENT(pad);
    if (is_ours && GST_IS_BUFFER(data)) {
        watch->accounted++;
        if (GST_BUFFER_PTS_IS_VALID(data))
            settle(watch, GST_BUFFER_PTS(data));
    } else if (is_ours && GST_EVENT_TYPE(data) == GST_EVENT_EOS) {
        settle(watch, GST_CLOCK_TIME_NONE);
    }
    g_mutex_unlock(&watch->lock);
    return GST_PAD_PROBE_OK;
}

static GstPadProbeReturn on_input_event(GstPad *pad, GstPadProbeInfo *probe, void *unused)
{
    (void)pad, (void)unused;
    GstEvent *event = GST_PAD_PROBE_INFO_EVENT(probe);
    if (GST_EVENT_TYPE(event) != GST_EVENT_CAPS)
        return GST_PAD_PROBE_OK;
    GstCaps *caps;
    gst_event_parse_caps(event, &caps);
    if ((caps = caps_without_container_range(caps))) {
        probe->data = gst_event_new_caps(caps);
        gst_caps_unref(caps);
        gst_event_unref(event);
    }
    return GST_PAD_PROBE_OK;
}

static void on_element(GstBin *pipeline, GstBin *parent, GstElement *element, void *argument)
{
    (void)pipeline, (void)parent;
    struct decoder_watch *watch = argument;
    if (!GST_IS_VIDEO_DECODER(element))
        return;
    gst_pad_add_probe(GST_VIDEO_DECODER_SINK_PAD(element), GST_PAD_PROBE_TYPE_BUFFER, on_input,
                      watch, NULL);
    gst_pad_add_probe(GST_VIDEO_DECODER_SINK_PAD(element), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
                      on_input_event, NULL, NULL);
    gst_pad_add_probe(GST_VIDEO_DECODER_SRC_PAD(element),
                      GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_output,
                      watch, NULL);
}

static void on_existing(const GValue *item, void *watch)
{
    on_element(NULL, NULL, g_value_get_object(item), watch);
}

void decoder_watch_start(struct decoder_watch *watch, GstElement *pipeline, _Atomic uint64_t *lost)
{
    watch->lost = lost;
    g_mutex_init(&watch->lock);
    g_signal_connect(pipeline, "deep-element-added", G_CALLBACK(on_element), watch);
    GstIterator *elements = gst_bin_iterate_recurse(GST_BIN(pipeline));
    gst_iterator_foreach(elements, on_existing, watch);
    gst_iterator_free(elements);
}

void decoder_watch_finish(struct decoder_watch *watch)
{
    if (watch->lost)
        g_mutex_clear(&watch->lock);
}
