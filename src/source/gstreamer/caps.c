#include "source/gstreamer/caps.h"

#include <string.h>

#define BAYER(lower, upper)                                                                        \
    {lower, "S" upper "8"}, {lower "10le", "S" upper "10"}, {lower "12le", "S" upper "12"},        \
        {lower "14le", "S" upper "14"},                                                            \
    {                                                                                              \
        lower "16le", "S" upper "16"                                                               \
    }

/* By name, since an older GStreamer lacks some. An element that can give any takes the first. */
static const struct known_format {
    const char *in_gstreamer, *in_roicast;
    uint32_t max_value; /* 0 if the values fill the format. */
} known_formats[] = {
    {"I420", "YU12"},
    {"YV12", "YV12"},
    {"NV12", "NV12"},
    {"NV21", "NV21"},
    {"NV16", "NV16"},
    {"NV61", "NV61"},
    {"NV24", "NV24"},
    {"Y41B", "YUV411P"},
    {"Y42B", "YUV422P"},
    {"Y444", "YUV444P"},
    {"YUY2", "YUYV"},
    {"YVYU", "YVYU"},
    {"UYVY", "UYVY"},
    {"VYUY", "VYUY"},
    {"I420_10LE", "YUV420P16", 1023},
    {"I422_10LE", "YUV422P16", 1023},
    {"Y444_10LE", "YUV444P16", 1023},
    {"I420_12LE", "YUV420P16", 4095},
    {"I422_12LE", "YUV422P16", 4095},
    {"Y444_12LE", "YUV444P16", 4095},
    {"Y444_16LE", "YUV444P16"},
    {"P010_10LE", "P010", 1023 << 6},
    {"P012_LE", "P010", 4095 << 4},
    {"P016_LE", "P010"},
    {"GRAY8", "GREY"},
    {"GRAY10_LE16", "Y10"},
    {"GRAY16_LE", "Y16"},
    {"GRAY16_BE", "Y16_BE"},
    {"RGB", "RGB24"},
    {"BGR", "BGR24"},
    {"RGBx", "RGBX"},
    {"RGBA", "RGBX"},
    {"BGRx", "BGRX"},
    {"BGRA", "BGRX"},
    {"xRGB", "XRGB"},
    {"ARGB", "XRGB"},
    {"xBGR", "XBGR"},
    {"ABGR", "XBGR"},
    BAYER("rggb", "RGGB"),
    BAYER("grbg", "GRBG"),
    BAYER("gbrg", "GBRG"),
    BAYER("bggr", "BGGR"),
};

static void append_formats(GstCaps *caps, const struct source_settings *wishes)
{
    for (size_t i = 0; i < COUNT_OF(known_formats); i++) {
        const struct pixel_format *format = format_named(known_formats[i].in_roicast);
        if (wishes->format && wishes->format != format)
            continue;
        GstStructure *one =
            gst_structure_new(format->model == MODEL_BAYER ? "video/x-bayer" : "video/x-raw",
                              "format", G_TYPE_STRING, known_formats[i].in_gstreamer, NULL);
        if (wishes->size.width > 0)
            gst_structure_set(one, "width", G_TYPE_INT, (int)wishes->size.width, "height",
                              G_TYPE_INT, (int)wishes->size.height, NULL);
        if (wishes->fps > 0) {
            int frames, seconds;
            gst_util_double_to_fraction(wishes->fps, &frames, &seconds);
            gst_structure_set(one, "framerate", GST_TYPE_FRACTION, frames, seconds, NULL);
        }
        gst_caps_append_structure(caps, one);
    }
}

GstCaps *caps_accepted(const struct source_settings *wishes)
{
    GstCaps *caps = gst_caps_new_empty();
    if (wishes && wishes->fps > 0)
        append_formats(caps, wishes);
    if (wishes && (wishes->format || wishes->size.width > 0))
        append_formats(caps,
                       &(struct source_settings){.size = wishes->size, .format = wishes->format});
    append_formats(caps, &(struct source_settings){0});
    return caps;
}

double caps_fps(const GstCaps *caps)
{
    int frames, seconds;
    return caps && gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &frames,
                                              &seconds)
               ? (double)frames / seconds
               : 0;
}

static const struct known_format *find_format(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(known_formats); i++) {
        if (strcmp(known_formats[i].in_gstreamer, name) == 0)
            return &known_formats[i];
    }
    return NULL;
}

/* All unknown if the caps state nothing. */
static GstVideoColorimetry stated_colorimetry(const GstStructure *fields)
{
    GstVideoColorimetry stated = {0};
    const char *text = gst_structure_get_string(fields, "colorimetry");
    if (text)
        gst_video_colorimetry_from_string(&stated, text);
    return stated;
}

bool caps_read_layout(const GstCaps *caps, struct stream_layout *layout, struct error *err)
{
    const GstStructure *fields = caps ? gst_caps_get_structure(caps, 0) : NULL;
    const struct known_format *known =
        fields ? find_format(gst_structure_get_string(fields, "format")) : NULL;
    int width, height;
    if (!known || !gst_structure_get_int(fields, "width", &width) ||
        !gst_structure_get_int(fields, "height", &height))
        return error_set_config(err, "its data has no format or size; end the pipeline with a "
                                     "decoder, such as ! decodebin, or with caps");
    if (width < 1 || width > PLANE_MAX_SIDE || height < 1 || height > PLANE_MAX_SIDE)
        return error_set_config(err, "the size is %dx%d; the limit is 1 to %d pixels a side", width,
                                height, PLANE_MAX_SIDE);

    *layout = (struct stream_layout){
        format_named(known->in_roicast), known->max_value, {(uint32_t)width, (uint32_t)height}};
    if (layout->format->model != MODEL_BAYER && !gst_video_info_from_caps(&layout->video, caps))
        return error_set_config(err, "this GStreamer cannot describe frames of %s",
                                known->in_gstreamer);

    /* Where the matrix is not stated, GStreamer has put its defaults in place of the range too. */
    GstVideoColorimetry stated = stated_colorimetry(fields);
    if (stated.matrix == GST_VIDEO_COLOR_MATRIX_UNKNOWN)
        layout->video.colorimetry.range = stated.range;
    return true;
}

GstCaps *caps_without_container_range(const GstCaps *caps)
{
    const GstStructure *fields = gst_caps_get_structure(caps, 0);
    GstVideoColorimetry stated = stated_colorimetry(fields);
    if (stated.range != GST_VIDEO_COLOR_RANGE_16_235 ||
        !(gst_structure_has_name(fields, "video/x-h264") ||
          gst_structure_has_name(fields, "video/x-h265")))
        return NULL;
    GstCaps *changed = gst_caps_copy(caps);
    char text[64];
    snprintf(text, sizeof text, "%d:%d:%d:%d", GST_VIDEO_COLOR_RANGE_UNKNOWN, (int)stated.matrix,
             (int)stated.transfer, (int)stated.primaries);
    gst_caps_set_simple(changed, "colorimetry", G_TYPE_STRING, text, NULL);
    return changed;
}

static enum yuv_matrix matrix_of(GstVideoColorMatrix matrix)
{
    switch (matrix) {
    case GST_VIDEO_COLOR_MATRIX_BT601:
        return MATRIX_BT601;
    case GST_VIDEO_COLOR_MATRIX_BT709:
        return MATRIX_BT709;
    case GST_VIDEO_COLOR_MATRIX_BT2020:
        return MATRIX_BT2020;
    case GST_VIDEO_COLOR_MATRIX_SMPTE240M:
        return MATRIX_SMPTE240M;
    default:
        return MATRIX_UNSTATED;
    }
}

void caps_state_colorimetry(const struct stream_layout *layout,
                            const struct source_settings *settings, struct source_info *info)
{
    const GstVideoColorimetry *stated = &layout->video.colorimetry;
    enum video_range range =
        stated->range == GST_VIDEO_COLOR_RANGE_0_255 ? RANGE_FULL : RANGE_LIMITED;
    if (layout->format->model == MODEL_YUV)
        source_state_colorimetry(settings, matrix_of(stated->matrix), range, info);
}

static void unmap(const struct frame_ref *frame)
{
    struct mapped_frame *mapped = frame->owner;
    if (mapped->rows.data)
        gst_buffer_unmap(mapped->buffer, &mapped->rows);
    else
        gst_video_frame_unmap(&mapped->video);
    gst_buffer_unref(mapped->buffer);
}

/* For a buffer that is not laid out as GStreamer's raw video is: Bayer, which some elements pad and
 * some do not, and a file's uncompressed frames, which may have no padding. */
static bool map_rows(const struct stream_layout *layout, uint32_t shift,
                     struct mapped_frame *mapped, struct frame_ref *frame)
{
    const struct pixel_format *format = layout->format;
    const GstVideoMeta *meta = gst_buffer_get_video_meta(mapped->buffer);
    uint32_t height = layout->size.height;
    size_t size = gst_buffer_get_size(mapped->buffer), offset = meta ? meta->offset[0] : 0;
    size_t row_bytes = format_row_bytes(format, layout->size.width), stride = row_bytes;
    if (meta)
        stride = (size_t)MAX(meta->stride[0], 0);
    else if (format->model == MODEL_BAYER)
        stride = size % height == 0 ? size / height : round_up(row_bytes, 4);
    size_t end = offset + stride * height + format_chroma_bytes(format, stride, height);
    bool fits = format->model == MODEL_BAYER ? stride >= row_bytes && end <= size : end == size;
    if (!fits || !gst_buffer_map(mapped->buffer, &mapped->rows, GST_MAP_READ))
        return false;
    frame_set_plane(frame, format, shift, mapped->rows.data + offset, stride);
    frame_add_chroma(frame, height, size);
    return true;
}

static bool map_video(struct stream_layout *layout, uint32_t shift, struct mapped_frame *mapped,
                      struct frame_ref *frame)
{
    GstVideoFrame *video = &mapped->video;
    if (!gst_video_frame_map(video, &layout->video, mapped->buffer, GST_MAP_READ))
        return false;
    frame_set_plane(frame, layout->format, shift, video->data[0], (size_t)video->info.stride[0]);
    for (size_t i = 1; i <= layout->format->chroma_planes; i++)
        frame_add_plane(frame, video->data[i], (size_t)video->info.stride[i]);
    return true;
}

bool caps_map_frame(struct stream_layout *layout, GstBuffer *buffer, uint32_t shift,
                    struct mapped_frame *mapped, struct frame_ref *frame)
{
    *mapped = (struct mapped_frame){buffer};
    bool is_video =
        layout->format->model != MODEL_BAYER &&
        (gst_buffer_get_video_meta(buffer) || gst_buffer_get_size(buffer) >= layout->video.size);
    if (!(is_video ? map_video(layout, shift, mapped, frame)
                   : map_rows(layout, shift, mapped, frame)))
        return false;
    gst_buffer_ref(buffer);
    frame->owner = mapped;
    frame->release = unmap;
    return true;
}
