#include "source/gstreamer/receiver.h"

#include <gst/app/gstappsink.h>
#include <gst/base/gstbasesrc.h>
#include <gst/video/video.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "source/gstreamer/caps.h"

#define SINK_NAME "roicast"

enum { READ_AHEAD_FRAMES = 4 }; /* Of a pipeline that can wait. */

/* Cameras number their frames in the offsets. Other elements put byte positions there, or nothing.
 */
static bool is_numbered(const GstBuffer *buffer)
{
    return GST_BUFFER_OFFSET_IS_VALID(buffer) && GST_BUFFER_OFFSET_END_IS_VALID(buffer) &&
           GST_BUFFER_OFFSET_END(buffer) - GST_BUFFER_OFFSET(buffer) <= 1;
}

static struct frame_ref stamp_frame(struct receiver *receiver, GstSample *sample)
{
    const GstBuffer *buffer = gst_sample_get_buffer(sample);
    const GstSegment *segment = gst_sample_get_segment(sample);
    GstClockTime running_ns =
        segment->format == GST_FORMAT_TIME
            ? gst_segment_to_running_time(segment, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer))
            : GST_CLOCK_TIME_NONE;
    bool has_time = GST_CLOCK_TIME_IS_VALID(running_ns);
    struct timestamps *stamps = &receiver->stamps;
    int64_t now_ns = clock_now_ns();
    struct timestamps_reading reading = {
        .sequence =
            is_numbered(buffer) ? (uint32_t)GST_BUFFER_OFFSET(buffer) : stamps->last_sequence + 1,
        .stamp_ns = has_time && receiver->is_live
                        ? (int64_t)(gst_element_get_base_time(receiver->sink) + running_ns)
                        : 0,
        .now_ns = now_ns,
        .driver_now_ns = now_ns,
    };

    struct frame_ref frame = {0};
    stamps->fps = caps_fps(gst_sample_get_caps(sample));
    stamps->counts_by_time = receiver->has_period && !is_numbered(buffer);
    stamps->has_bursts = true;
    timestamps_interpret(stamps, reading, &frame);
    /* Without a stated rate a pause may be normal, so it counts only where GStreamer saw a loss. */
    if (!is_numbered(buffer) && stamps->fps == 0 && !GST_BUFFER_IS_DISCONT(buffer))
        frame.lost_before = 0;
    frame.is_damaged = GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_CORRUPTED);

    frame.file_ns = has_time ? (int64_t)running_ns : receiver->next_file_ns;
    receiver->next_file_ns = frame.file_ns;
    if (GST_BUFFER_DURATION_IS_VALID(buffer))
        receiver->next_file_ns += (int64_t)GST_BUFFER_DURATION(buffer);
    else if (stamps->fps > 0)
        receiver->next_file_ns += (int64_t)(NS_PER_S / stamps->fps);
    return frame;
}

static bool find_room(struct receiver *receiver)
{
    if (receiver->is_live)
        return queue_has_room(&receiver->queue, 1);
    while (!queue_has_room(&receiver->queue, 1 + RECEIVER_CAPACITY - READ_AHEAD_FRAMES)) {
        if (receiver->is_stopping)
            return false;
        wake_wait(&receiver->room, -1, NO_DEADLINE);
    }
    return true;
}

static uint64_t take_lost(struct receiver *receiver)
{
    return atomic_exchange(&receiver->lost, 0) +
           (receiver->is_live ? 0 : atomic_exchange(&receiver->undecoded, 0));
}

static void push(struct receiver *receiver, struct arrival arrival)
{
    struct queue *queue = &receiver->queue;
    receiver->arrivals[queue_slot(queue, queue_pushed(queue))] = arrival;
    queue_push(queue, 1);
}

/* The appsink's own queue stays empty, since it can only grow, or drop frames without a count. */
static GstFlowReturn on_sample(GstAppSink *sink, void *argument)
{
    struct receiver *receiver = argument;
    GstSample *sample = gst_app_sink_pull_sample(sink);
    if (!sample)
        return GST_FLOW_FLUSHING;
    struct frame_ref frame = stamp_frame(receiver, sample);
    if (find_room(receiver)) {
        frame.lost_before += take_lost(receiver);
        push(receiver, (struct arrival){sample, frame});
    } else {
        receiver->lost += frame.lost_before + 1;
        gst_sample_unref(sample);
    }
    return receiver->is_stopping ? GST_FLOW_FLUSHING : GST_FLOW_OK;
}

static void keep_first(GstMessage *_Atomic *kept, GstMessage *message)
{
    GstMessage *none = NULL;
    if (!atomic_compare_exchange_strong(kept, &none, gst_message_ref(message)))
        gst_message_unref(message);
}

const char *receiver_sender_of(GstMessage *message)
{
    GstObject *sender = GST_MESSAGE_SRC(message);
    GstElementFactory *factory =
        GST_IS_ELEMENT(sender) ? gst_element_get_factory(GST_ELEMENT(sender)) : NULL;
    return factory ? GST_OBJECT_NAME(factory) : "GStreamer";
}

static void log_pipeline_warning(GstMessage *message)
{
    GError *warning;
    gst_message_parse_warning(message, &warning, NULL);
    if (warning->domain != GST_PARSE_ERROR) /* A link that failed. Its error follows. */
        log_once(LOG_LEVEL_WARNING, "%s: %s", receiver_sender_of(message), warning->message);
    g_error_free(warning);
}

static GstBusSyncReply on_message(GstBus *bus, GstMessage *message, void *argument)
{
    (void)bus;
    struct receiver *receiver = argument;
    GstMessageType type = GST_MESSAGE_TYPE(message);
    if (type == GST_MESSAGE_ERROR)
        keep_first(&receiver->error, message);
    else if (type == GST_MESSAGE_EOS)
        receiver->has_ended = true;
    else if (type == GST_MESSAGE_WARNING)
        log_pipeline_warning(message);
    else if (gst_message_has_name(message, "missing-plugin"))
        keep_first(&receiver->missing_plugin, message);

    if (type == GST_MESSAGE_ERROR || type == GST_MESSAGE_EOS)
        wake_signal(&receiver->news);
    gst_message_unref(message);
    return GST_BUS_DROP;
}

/* Says that any stride will do. Otherwise the pipeline copies each frame that has an unusual one.
 */
static GstPadProbeReturn on_query(GstPad *pad, GstPadProbeInfo *probe, void *unused)
{
    (void)pad;
    (void)unused;
    GstQuery *query = GST_PAD_PROBE_INFO_QUERY(probe);
    if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION)
        return GST_PAD_PROBE_OK;
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return GST_PAD_PROBE_HANDLED;
}

/* The text is split as a shell would split it, so that a command's quotes can stay. */
static GstElement *parse(const char *text, GError **failure)
{
    char *whole = g_strconcat(text, " ! appsink name=" SINK_NAME, NULL), **words = NULL;
    GstElement *pipeline = g_shell_parse_argv(whole, NULL, &words, failure)
                               ? gst_parse_launchv_full((const char **)words, NULL,
                                                        GST_PARSE_FLAG_FATAL_ERRORS, failure)
                               : NULL;
    g_strfreev(words);
    g_free(whole);
    return pipeline ? gst_object_ref_sink(pipeline) : NULL;
}

static bool has_element(const struct receiver *receiver, bool (*test)(GstElement *element))
{
    GstIterator *elements = gst_bin_iterate_recurse(GST_BIN(receiver->pipeline));
    GValue item = G_VALUE_INIT;
    bool is_found = false;
    while (!is_found && gst_iterator_next(elements, &item) == GST_ITERATOR_OK) {
        is_found = test(g_value_get_object(&item));
        g_value_unset(&item);
    }
    gst_iterator_free(elements);
    return is_found;
}

static bool is_source(GstElement *element)
{
    return element->numsinkpads == 0;
}

static bool has_frame_limit(GstElement *element)
{
    return GST_IS_BASE_SRC(element) && GST_BASE_SRC(element)->num_buffers >= 0;
}

static const char *advice_for(const GError *failure)
{
    if (g_error_matches(failure, GST_PARSE_ERROR, GST_PARSE_ERROR_NO_SUCH_ELEMENT))
        return "; check its name with gst-inspect-1.0, or install the plugin that has it";
    if (g_error_matches(failure, GST_PARSE_ERROR, GST_PARSE_ERROR_LINK) &&
        g_str_has_suffix(failure->message, SINK_NAME))
        return "; leave the sink out, since roicast adds its own";
    if (g_error_matches(failure, GST_PARSE_ERROR, GST_PARSE_ERROR_SYNTAX))
        return "; give only the elements, with ! between them";
    return "";
}

bool receiver_build(struct receiver *receiver, const char *text,
                    const struct source_settings *wishes, struct error *err)
{
    GError *failure = NULL;
    if (gst_init_check(NULL, NULL, &failure))
        receiver->pipeline = parse(text, &failure);
    if (GST_IS_PIPELINE(receiver->pipeline))
        receiver->sink = gst_bin_get_by_name(GST_BIN(receiver->pipeline), SINK_NAME);
    if (failure) {
        error_set_config(err, "%s%s", failure->message, advice_for(failure));
        g_error_free(failure);
        return false;
    }
    if (!GST_IS_APP_SINK(receiver->sink))
        return error_set_config(err, "roicast cannot add its sink to the end of this pipeline");
    if (!has_element(receiver, is_source))
        return error_set_config(err, "it must start with a source, such as videotestsrc");

    GstCaps *caps = caps_accepted(wishes);
    g_object_set(receiver->sink, "caps", caps, "sync", FALSE, "enable-last-sample", FALSE, NULL);
    gst_caps_unref(caps);
    return true;
}

/* Of an element that failed before the pipeline could say whether it is live. */
static bool is_live_source(GstObject *element)
{
    if (GST_IS_BASE_SRC(element))
        return gst_base_src_is_live(GST_BASE_SRC(element));
    return GST_IS_ELEMENT(element) && !GST_IS_BIN(element) && is_source(GST_ELEMENT(element));
}

bool receiver_start(struct receiver *receiver, struct error *err)
{
    if (!wake_open(&receiver->news, err) || !wake_open(&receiver->room, err))
        return false;
    queue_init(&receiver->queue, RECEIVER_CAPACITY, &receiver->room, &receiver->news);

    GstBus *bus = gst_element_get_bus(receiver->pipeline);
    gst_bus_set_sync_handler(bus, on_message, receiver, NULL);
    gst_object_unref(bus);
    gst_app_sink_set_callbacks(GST_APP_SINK(receiver->sink),
                               &(GstAppSinkCallbacks){.new_sample = on_sample}, receiver, NULL);
    gst_pad_add_probe(GST_BASE_SINK_PAD(receiver->sink), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM,
                      on_query, NULL, NULL);
    decoder_watch_start(&receiver->watch, receiver->pipeline, &receiver->undecoded);
    /* This is CLOCK_MONOTONIC. An element could otherwise bring a clock of its own. */
    GstClock *clock = gst_system_clock_obtain();
    gst_pipeline_use_clock(GST_PIPELINE(receiver->pipeline), clock);
    gst_object_unref(clock);

    GstStateChangeReturn result = gst_element_set_state(receiver->pipeline, GST_STATE_PAUSED);
    GstMessage *error = receiver->error;
    if (result == GST_STATE_CHANGE_FAILURE) {
        receiver->is_live = error && is_live_source(GST_MESSAGE_SRC(error));
    } else {
        receiver->is_live = result == GST_STATE_CHANGE_NO_PREROLL;
        result = gst_element_set_state(receiver->pipeline, GST_STATE_PLAYING);
    }
    return result != GST_STATE_CHANGE_FAILURE || receiver->error ||
           error_set_config(err, "the pipeline does not start, and gives no reason; GST_DEBUG=3 in "
                                 "the environment shows more");
}

/* Frames that were lost at the very end have no later frame to carry their count. */
static struct arrival *make_last(struct receiver *receiver)
{
    uint64_t lost = take_lost(receiver);
    if (lost == 0)
        return NULL;
    receiver->last.frame = (struct frame_ref){.lost_before = lost - 1, .is_damaged = true};
    return &receiver->last;
}

enum wait_result receiver_wait(struct receiver *receiver, struct waiter *waiter,
                               int64_t deadline_ns, struct arrival **oldest)
{
    struct queue *queue = &receiver->queue;
    for (;;) {
        bool is_over = receiver->has_ended || receiver->error; /* Read before the queue is. */
        uint64_t popped = queue_popped(queue);
        if (queue_pushed(queue) > popped) {
            *oldest = &receiver->arrivals[queue_slot(queue, popped)];
            return WAIT_READY;
        }
        if (is_over) {
            *oldest = popped > 0 ? make_last(receiver) : NULL;
            return WAIT_READY;
        }
        enum wait_result waited = waiter->wait(waiter, receiver->news.fd, deadline_ns);
        if (waited == WAIT_TIMED_OUT && popped > 0 && (*oldest = make_last(receiver)))
            return WAIT_READY;
        if (waited != WAIT_READY)
            return waited;
        wake_clear(&receiver->news);
    }
}

void receiver_pop(struct receiver *receiver)
{
    struct queue *queue = &receiver->queue;
    if (receiver->last.frame.is_damaged) {
        receiver->last.frame.is_damaged = false;
        return;
    }
    gst_sample_unref(receiver->arrivals[queue_slot(queue, queue_popped(queue))].sample);
    queue_pop(queue, 1);
}

bool receiver_is_limited(const struct receiver *receiver)
{
    return has_element(receiver, has_frame_limit);
}

void receiver_stop(struct receiver *receiver)
{
    struct queue *queue = &receiver->queue;
    receiver->is_stopping = true;
    if (receiver->room.is_open)
        wake_signal(&receiver->room);
    if (receiver->pipeline)
        gst_element_set_state(receiver->pipeline, GST_STATE_NULL);
    while (queue_popped(queue) < queue_pushed(queue))
        receiver_pop(receiver);

    if (receiver->error)
        gst_message_unref(receiver->error);
    if (receiver->missing_plugin)
        gst_message_unref(receiver->missing_plugin);
    g_clear_object(&receiver->sink);
    g_clear_object(&receiver->pipeline);
    decoder_watch_finish(&receiver->watch);
    wake_close(&receiver->news);
    wake_close(&receiver->room);
    memset(receiver, 0, sizeof *receiver);
}
