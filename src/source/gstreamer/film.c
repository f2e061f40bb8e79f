#include "source/gstreamer/film.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "source/gstreamer/caps.h"

/* videoconvert passes on what roicast reads. The filter lets nothing else reach it except
 * REORDERED_FORMATS, whose values it only moves. */
#define PIPELINE                                                                                   \
    "filesrc name=file ! decodebin name=decodebin ! capsfilter name=filter ! videoconvert "        \
    "dither=none"
#define REORDERED_FORMATS "video/x-raw, format={GBR, GBRA, RGB8P}"

enum { AUTOPLUG_TRY, AUTOPLUG_EXPOSE, AUTOPLUG_SKIP }; /* decodebin has no header for these. */

static gboolean needs_decoding(GstElement *bin, GstPad *pad, GstCaps *caps, void *unused)
{
    (void)bin, (void)pad, (void)unused;
    return gst_caps_get_size(caps) == 0 ||
           !g_str_has_prefix(gst_structure_get_name(gst_caps_get_structure(caps, 0)), "audio/");
}

/* A hardware decoder may keep its frames in memory of its own, as a Jetson's does, or change their
 * format. Passing it over gives the same values on every machine. */
static int select_decoder(GstElement *bin, GstPad *pad, GstCaps *caps, GstElementFactory *factory,
                          void *unused)
{
    (void)bin, (void)pad, (void)caps, (void)unused;
    const char *class = gst_element_factory_get_metadata(factory, GST_ELEMENT_METADATA_KLASS);
    bool is_hardware = class && strstr(class, "Hardware");
    for (const GList *item = gst_element_factory_get_static_pad_templates(factory); item;
         item = item->next) {
        const GstStaticPadTemplate *template = item->data;
        is_hardware = is_hardware || strstr(template->static_caps.string, "video/x-raw(memory:");
    }
    return is_hardware ? AUTOPLUG_SKIP : AUTOPLUG_TRY;
}

/* By default jpegdec trades accuracy for speed. This gives the values of a camera's MJPEG. */
static void on_element(GstBin *bin, GstElement *element, void *unused)
{
    (void)bin, (void)unused;
    if (g_object_class_find_property(G_OBJECT_GET_CLASS(element), "idct-method"))
        gst_util_set_object_arg(G_OBJECT(element), "idct-method", "islow");
}

bool film_build(struct receiver *receiver, const char *path, struct error *err)
{
    if (!receiver_build(receiver, PIPELINE, NULL, err))
        return false;
    GstCaps *decoded = gst_caps_merge(caps_accepted(NULL), gst_caps_from_string(REORDERED_FORMATS));
    gst_child_proxy_set(GST_CHILD_PROXY(receiver->pipeline), "file::location", path, "filter::caps",
                        decoded, NULL);
    gst_caps_unref(decoded);

    GstElement *decodebin = gst_bin_get_by_name(GST_BIN(receiver->pipeline), "decodebin");
    g_signal_connect(decodebin, "autoplug-continue", G_CALLBACK(needs_decoding), NULL);
    g_signal_connect(decodebin, "autoplug-select", G_CALLBACK(select_decoder), NULL);
    g_signal_connect(decodebin, "element-added", G_CALLBACK(on_element), NULL);
    gst_object_unref(decodebin);
    return true;
}

uint64_t film_count_frames(const struct receiver *receiver, double fps)
{
    gint64 length_ns;
    bool is_known = gst_element_query_duration(receiver->pipeline, GST_FORMAT_TIME, &length_ns) &&
                    length_ns > 0;
    return is_known ? (uint64_t)MIN((double)length_ns / NS_PER_S * fps + 0.5, 1e15) : 0;
}

void film_check_length(const struct receiver *receiver, const char *path)
{
    gint64 length_ns;
    if (gst_element_query_duration(receiver->pipeline, GST_FORMAT_TIME, &length_ns) &&
        length_ns - receiver->next_file_ns > NS_PER_S / 2)
        log_once(LOG_LEVEL_INFO,
                 "%s: the frames end at %.1f s of %.1f s; the file is cut short or damaged, or its "
                 "sound is longer",
                 path, (double)receiver->next_file_ns / NS_PER_S, (double)length_ns / NS_PER_S);
}
