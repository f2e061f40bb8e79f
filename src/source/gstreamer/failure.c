#include "source/gstreamer/failure.h"

#include <gst/app/gstappsink.h>
#include <string.h>

static void refuse_offer(const GstCaps *offer, struct error *err)
{
    const GstStructure *first = gst_caps_get_structure(offer, 0);
    const char *type = gst_structure_get_name(first);
    const char *format = gst_structure_get_string(first, "format");
    if (gst_caps_features_contains(gst_caps_get_features(offer, 0), "memory:NVMM"))
        error_set_config(err, "the frames are in NVIDIA's memory; end the pipeline with "
                              "! nvvidconv ! video/x-raw");
    else if (strcmp(type, "video/x-raw") == 0 || strcmp(type, "video/x-bayer") == 0)
        error_set_config(err,
                         "roicast does not read frames of %s%s%s; a pipeline can convert them, "
                         "which may change their values, with ! videoconvert",
                         type, format ? " in format " : "", format ? format : "");
    else if (g_str_has_prefix(type, "audio/"))
        error_set_config(err, "it gives sound, and no video");
    else
        error_set_config(err,
                         "it gives %s, not raw video; end the pipeline with a decoder, such "
                         "as ! decodebin",
                         type);
}

/* Fills `err` if the sink takes nothing that the pad can give. Releases the pad, which may be NULL.
 */
static bool blame_pad(const struct receiver *receiver, GstPad *pad, struct error *err)
{
    if (!pad)
        return false;
    GstCaps *offer = gst_pad_query_caps(pad, NULL);
    GstCaps *wanted = gst_app_sink_get_caps(GST_APP_SINK(receiver->sink));
    bool is_refused = gst_caps_get_size(offer) > 0 && !gst_caps_can_intersect(offer, wanted);
    if (is_refused)
        refuse_offer(offer, err);
    gst_caps_unref(wanted);
    gst_caps_unref(offer);
    gst_object_unref(pad);
    return is_refused;
}

/* A decodebin leaves a pad unlinked if nothing takes its format. */
static bool blame_offer(const struct receiver *receiver, struct error *err)
{
    return blame_pad(receiver, gst_pad_get_peer(GST_BASE_SINK_PAD(receiver->sink)), err) ||
           blame_pad(receiver, gst_bin_find_unlinked_pad(GST_BIN(receiver->pipeline), GST_PAD_SRC),
                     err);
}

/* A source says only "Internal data stream error" when a later element refuses its frames. */
static bool is_mismatch(GstMessage *message, const GError *error)
{
    const GstStructure *details = NULL;
    int flow = GST_FLOW_OK;
    gst_message_parse_error_details(message, &details);
    if (details)
        gst_structure_get_int(details, "flow-return", &flow);
    return flow == GST_FLOW_NOT_NEGOTIATED || flow == GST_FLOW_NOT_LINKED ||
           g_error_matches(error, GST_CORE_ERROR, GST_CORE_ERROR_NEGOTIATION) ||
           g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT);
}

static bool lacks_plugin(const GError *error)
{
    return g_error_matches(error, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) ||
           g_error_matches(error, GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND);
}

void failure_describe(const struct receiver *receiver, bool is_film, struct error *err)
{
    GstMessage *message = receiver->error, *missing = receiver->missing_plugin;
    const char *element = receiver_sender_of(message);
    GError *error;
    char *debug;
    gst_message_parse_error(message, &error, &debug);
    /* The first line is a place in GStreamer's code. The second often has the real reason. */
    char *reason = debug ? strchr(debug, '\n') : NULL;
    reason = reason ? g_strdelimit(g_strstrip(reason), "\n", ' ') : NULL;

    if (missing && (lacks_plugin(error) || is_mismatch(message, error))) {
        const char *name = gst_structure_get_string(gst_message_get_structure(missing), "name");
        error_set_config(err,
                         "GStreamer has no %s; install the package that has it, which may be "
                         "gstreamer1.0-libav, or gstreamer1.0-plugins-good, -bad or -ugly",
                         name ? name : "plugin for this");
    } else if (!is_mismatch(message, error)) {
        bool is_lasting = lacks_plugin(error) ||
                          g_error_matches(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_SETTINGS);
        error_format(err, is_lasting ? ERROR_CONFIG : ERROR_FAILURE, 0, "%s: %s%s%s%s", element,
                     error->message, reason ? " (" : "", reason ? reason : "", reason ? ")" : "");
    } else if (!blame_offer(receiver, err)) {
        if (is_film)
            error_set_config(
                err, "its pixel format cannot be read as it is; to convert it, set type = "
                     "gstreamer and pipeline = filesrc location=FILE ! decodebin ! videoconvert");
        else
            error_set_config(
                err,
                "%s: the elements do not agree on a format, a size or a rate (%s); check "
                "the caps between them",
                element, reason ? reason : error->message);
    }
    g_error_free(error);
    g_free(debug);
}
