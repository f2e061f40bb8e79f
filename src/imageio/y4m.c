/* A Y4M has a line of parameters, then for each frame a "FRAME" line and its planes.
 * Samples of more than 8 bits are little-endian words. */
#include "imageio/y4m.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The usual tag for limited range would not fit in a clip's header. */
#define LIMITED_CLIP_TAG "XL"

/* Each stem may be followed by a number of bits: mono12, 420p10. */
static const struct {
    const char *stem;
    unsigned extra_planes, pixels_across, pixels_down; /* The pixels that share a sample there. */
} colour_spaces[] = {
    {"mono", 0, 1, 1}, {"420jpeg", 2, 2, 2},  {"420mpeg2", 2, 2, 2}, {"420paldv", 2, 2, 2},
    {"420p", 2, 2, 2}, {"420", 2, 2, 2},      {"422p", 2, 2, 1},     {"422", 2, 2, 1},
    {"411", 2, 4, 1},  {"444alpha", 3, 1, 1}, {"444p", 2, 1, 1},     {"444", 2, 1, 1},
};

static const struct pixel_format *format_for(unsigned long bits)
{
    char name[24];
    snprintf(name, sizeof name, "Y%lu", bits);
    const struct pixel_format *format = format_named(bits == 8 ? "GREY" : name);
    return format ? format : format_named("Y16");
}

/* No writer has 411 in words, and there is no format for it. */
static const struct pixel_format *planar_format(size_t across, size_t down, unsigned long bits)
{
    const char *name = down == 2     ? "YUV420"
                       : across == 1 ? "YUV444"
                       : across == 2 ? "YUV422"
                                     : "YUV411";
    char full[16];
    snprintf(full, sizeof full, "%s%s", name, bits > 8 ? "P16" : down == 2 ? "" : "P");
    return format_named(full);
}

/* Some releases of GStreamer, 1.22.0 among them, write a frame as it lies in memory, with every row
 * filled up to four bytes and, for 420, to an even number of rows. */
static void allow_padding(struct image_header *header, size_t planes, size_t across, size_t down)
{
    size_t stride = round_up(header->width, 4), rows = round_up(header->height, down);
    struct chroma_layout chroma = {(rows - header->height) * stride,
                                   round_up((header->width + across - 1) / across, 4)};
    size_t trailing_bytes = chroma.gap + planes * chroma.stride * rows / down;
    if (stride != header->width || trailing_bytes != header->trailing_bytes) {
        header->quirk_stride = stride;
        header->quirk_trailing_bytes = trailing_bytes;
        header->quirk_chroma = chroma;
    }
}

/* ffmpeg 5.1 divides a row's bytes where it should divide its pixels, so with words and an odd
 * width each row of chroma lacks its last byte. Only the luma is read then. */
static void allow_short_chroma(struct image_header *header, size_t planes, size_t down)
{
    header->quirk_stride = 2 * (size_t)header->width;
    header->quirk_trailing_bytes = planes * header->width * ((header->height + down - 1) / down);
}

static bool set_colour_space(struct image_header *header, const char *name, bool may_be_padded,
                             struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(colour_spaces); i++) {
        size_t stem = strlen(colour_spaces[i].stem);
        if (strncmp(name, colour_spaces[i].stem, stem) != 0)
            continue;
        char *end = (char *)name + stem;
        unsigned long bits = *end ? strtoul(end, &end, 10) : 8;
        if (*end || bits < 8 || bits > 16)
            break;

        size_t across = colour_spaces[i].pixels_across, down = colour_spaces[i].pixels_down;
        header->format = header->storage = format_for(bits);
        const struct pixel_format *planar = planar_format(across, down, bits);
        if (colour_spaces[i].extra_planes > 0 && planar) {
            header->storage = planar;
            header->chroma.stride =
                format_chroma_stride(planar, format_row_bytes(planar, header->width));
        }
        header->max_value = (1U << bits) - 1;
        header->trailing_bytes =
            (header->width + across - 1) / across * ((header->height + down - 1) / down) *
            colour_spaces[i].extra_planes * format_sample_bytes(header->format);
        if (may_be_padded && bits == 8)
            allow_padding(header, colour_spaces[i].extra_planes, across, down);
        else if (bits > 8 && across == 2 && header->width % 2 == 1)
            allow_short_chroma(header, colour_spaces[i].extra_planes, down);
        return true;
    }
    return error_set_config(err,
                            "the Y4M colour space '%s' is not mono, 420, 411, 422 or 444 "
                            "of 8 to 16 bits",
                            name);
}

static unsigned long read_whole(const char *digits)
{
    return digits[strspn(digits, "0123456789")] == '\0' ? strtoul(digits, NULL, 10) : 0;
}

/* From a rate such as 30000:1001. 0 for one that is unknown or makes no sense. */
static double read_period_ns(const char *rate)
{
    char *end;
    unsigned long frames = strtoul(rate, &end, 10), seconds = *end == ':' ? read_whole(end + 1) : 0;
    return frames > 0 && frames <= UINT32_MAX ? 1e9 * (double)seconds / (double)frames : 0;
}

/* Returns the full scale. */
static unsigned long read_clip_tag(const char *value, uint64_t *first_seq)
{
    char *end;
    unsigned long full_scale = strtoul(value, &end, 10);
    *first_seq = *end == ',' ? strtoull(end + 1, NULL, 10) : 0;
    return full_scale;
}

static bool read_frame_tag(const uint8_t *line, size_t length, struct stored_stamp *stored,
                           struct error *err)
{
    char text[Y4M_FRAME_LINE_BYTES + 1] = "";
    memcpy(text, line, MIN(length, sizeof text - 1));
    char *at = strstr(text, " " Y4M_CLIP_TAG);
    *stored = (struct stored_stamp){0};
    if (!at)
        return true;

    long long numbers[3];
    at += strlen(Y4M_CLIP_TAG);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if ((i > 0 && *at != ',') || !isdigit((unsigned char)at[1]))
            return error_set_config(err, "a FRAME line's " Y4M_CLIP_TAG
                                         " is not followed by SEQ,TIME_US,MONO_US");
        numbers[i] = strtoll(at + 1, &at, 10);
    }
    *stored = (struct stored_stamp){(uint64_t)numbers[0], numbers[1], numbers[2], true, true};
    return true;
}

enum parse_result y4m_parse_header(const uint8_t *bytes, size_t count, struct image_header *header,
                                   size_t *used, struct error *err)
{
    const uint8_t *end = memchr(bytes, '\n', count);
    if (!end)
        return PARSE_NEEDS_MORE;

    unsigned long width = 0, height = 0, full_scale = 0;
    uint64_t first_seq = 0;
    double period_ns = 0;
    char colour_space[32] = "420";
    enum video_range range = RANGE_UNSTATED;
    for (const uint8_t *at = bytes; at < end;) {
        const uint8_t *space = memchr(at, ' ', (size_t)(end - at));
        size_t length = (size_t)((space ? space : end) - at);
        char parameter[48] = "";
        memcpy(parameter, at, MIN(length, sizeof parameter - 1));
        at += length + 1;

        if (parameter[0] == 'W')
            width = read_whole(parameter + 1);
        else if (parameter[0] == 'H')
            height = read_whole(parameter + 1);
        else if (parameter[0] == 'F')
            period_ns = read_period_ns(parameter + 1);
        else if (parameter[0] == 'C')
            snprintf(colour_space, sizeof colour_space, "%.31s", parameter + 1);
        else if (strcmp(parameter, "XCOLORRANGE=FULL") == 0)
            range = RANGE_FULL;
        else if (strcmp(parameter, "XCOLORRANGE=LIMITED") == 0 ||
                 strcmp(parameter, LIMITED_CLIP_TAG) == 0)
            range = RANGE_LIMITED;
        else if (strncmp(parameter, Y4M_CLIP_TAG, strlen(Y4M_CLIP_TAG)) == 0)
            full_scale = read_clip_tag(parameter + strlen(Y4M_CLIP_TAG), &first_seq);
    }

    *used = (size_t)(end + 1 - bytes);
    *header = (struct image_header){.range = range, .period_ns = period_ns, .first_seq = first_seq};
    /* Other writers put the size first. */
    bool is_from_gstreamer = *used > strlen("YUV4MPEG2 ") && bytes[strlen("YUV4MPEG2 ")] == 'C';
    if (!image_set_size(header, width, height, err) ||
        !set_colour_space(header, colour_space, is_from_gstreamer, err))
        return PARSE_FAILED;
    header->is_clip = full_scale > 0 && full_scale <= UINT16_MAX;
    if (header->is_clip)
        header->max_value = (uint32_t)full_scale;
    return PARSE_DONE;
}

enum parse_result y4m_parse_frame_header(const uint8_t *bytes, size_t count,
                                         struct image_header *header, size_t *used,
                                         struct error *err)
{
    if (memcmp(bytes, "FRAME", MIN(count, 5)) != 0) {
        error_set_config(err, "no FRAME line stands where the frame should start; the Y4M "
                              "header's size or colour space does not fit the data");
        return PARSE_FAILED;
    }
    const uint8_t *end = memchr(bytes, '\n', count);
    if (!end)
        return PARSE_NEEDS_MORE;
    *used = (size_t)(end + 1 - bytes);
    return read_frame_tag(bytes, *used, &header->stored, err) ? PARSE_DONE : PARSE_FAILED;
}

/* Players scale the picture by this. The samples are the same words in each. */
static const char *depth_of(const struct clip_format *format)
{
    if (format->plane.sample_bytes == 1)
        return "";
    return format->full_scale == 1023 ? "10" : format->full_scale == 4095 ? "12" : "16";
}

size_t y4m_write_header(const struct clip_format *format, uint64_t first_seq,
                        char header[Y4M_HEADER_BYTES + 1])
{
    double fps = format->fps > 0 ? format->fps : 25;
    unsigned seconds = fps == round(fps) || fps > 1000 ? 1 : 1000;
    int length = snprintf(header, Y4M_HEADER_BYTES + 1,
                          "YUV4MPEG2 W%u H%u F%ld:%u Cmono%s " Y4M_CLIP_TAG "%u,%" PRIu64 "%s\n",
                          format->plane.width, format->plane.height, MAX(lround(fps * seconds), 1),
                          seconds, depth_of(format), format->full_scale, first_seq,
                          format->is_limited ? " " LIMITED_CLIP_TAG : "");
    return (size_t)MIN(length, Y4M_HEADER_BYTES);
}

size_t y4m_write_frame_line(const struct stored_stamp *stamp, char line[Y4M_FRAME_LINE_BYTES + 1])
{
    int length = snprintf(line, Y4M_FRAME_LINE_BYTES + 1,
                          "FRAME " Y4M_CLIP_TAG "%" PRIu64 ",%" PRId64 ",%" PRId64 "\n", stamp->seq,
                          MAX(stamp->time_us, 0), MAX(stamp->mono_us, 0));
    return (size_t)MIN(length, Y4M_FRAME_LINE_BYTES);
}

size_t y4m_frame_bytes(const struct clip_format *format)
{
    return (size_t)format->plane.width * format->plane.sample_bytes * format->plane.height;
}

uint64_t y4m_clip_bytes(const struct clip_format *format, uint32_t frame_count)
{
    return Y4M_HEADER_BYTES + frame_count * (Y4M_FRAME_LINE_BYTES + y4m_frame_bytes(format));
}
