/* The loops are plain, and the compiler vectorises a copy of each for every layout. YUV is
 * converted in single precision, which every processor rounds alike, and which holds 16 bits with 8
 * to spare. */
#include "frame/channel.h"

#include <string.h>

#define SPECIALISED static inline __attribute__((always_inline))

enum { PIECE_PIXELS = 512 };

const char *const channel_names[] = {"luma", "red", "green", "blue", NULL};

/* The shares of red and of blue in the luma. */
static const struct {
    double red, blue;
} matrices[] = {
    [MATRIX_UNSTATED] = {0.299, 0.114},  [MATRIX_BT601] = {0.299, 0.114},
    [MATRIX_BT709] = {0.2126, 0.0722},   [MATRIX_BT2020] = {0.2627, 0.0593},
    [MATRIX_SMPTE240M] = {0.212, 0.087},
};

static void find_weights(struct colorimetry colorimetry, struct channel_reader *reader)
{
    double red = matrices[colorimetry.matrix].red, blue = matrices[colorimetry.matrix].blue;
    double u = 2 * (1 - blue), v = 2 * (1 - red), green = 1 - red - blue;
    u *= reader->channel == CHANNEL_GREEN ? -blue / green : reader->channel == CHANNEL_BLUE;
    v *= reader->channel == CHANNEL_GREEN ? -red / green : reader->channel == CHANNEL_RED;

    reader->highest = (1 << colorimetry.bits) - 1;
    double unit = (reader->highest + 1) / 256.0, y = 1, black = 0;
    if (colorimetry.range != RANGE_FULL) {
        black = VIDEO_BLACK * unit;
        y = reader->highest / ((VIDEO_WHITE - VIDEO_BLACK) * unit);
        u *= reader->highest / (VIDEO_CHROMA_SPAN * unit);
        v *= reader->highest / (VIDEO_CHROMA_SPAN * unit);
    }
    reader->y = (float)y;
    reader->u = (float)u;
    reader->v = (float)v;
    reader->offset = (float)(0.5 - y * black - (u + v) * VIDEO_NEUTRAL * unit);
}

static struct frame_plane first_sample(const struct frame_ref *frame, char letter)
{
    const struct pixel_format *format = frame->format;
    size_t place = (size_t)(strchr(format->order, letter) - format->order);
    if (format->chroma_planes == 2)
        return frame->planes[1 + place];
    struct frame_plane plane = frame->planes[format->chroma_planes];
    plane.data += place * format_sample_bytes(format);
    return plane;
}

struct channel_reader channel_reader_make(const struct frame_ref *frame, enum channel channel,
                                          uint32_t width)
{
    const struct pixel_format *format = frame->format;
    bool is_paired = format->model == MODEL_YUV && format->chroma_planes == 0;
    if (channel == CHANNEL_LUMA || !frame_has_channels(frame) || (is_paired && width == 1))
        return (struct channel_reader){frame};

    struct channel_reader reader = {frame,
                                    width,
                                    channel,
                                    .step = (uint32_t)strlen(format->order) /
                                            MAX(format->chroma_planes, 1U),
                                    .across = is_paired ? 2 : format->chroma_across,
                                    .down = MAX(format->chroma_down, 1U)};
    if (format->model == MODEL_RGB) {
        reader.samples[0] = first_sample(frame, channel_letter(channel));
        return reader;
    }
    reader.samples[0] = first_sample(frame, 'U');
    reader.samples[1] = first_sample(frame, 'V');
    find_weights(frame->colorimetry, &reader);
    return reader;
}

/* A mapped file's words may lie at odd addresses. */
SPECIALISED uint16_t load(const uint8_t *samples, size_t index, size_t bytes)
{
    uint16_t word;
    if (bytes == 1)
        return samples[index];
    memcpy(&word, samples + 2 * index, sizeof word);
    return word;
}

SPECIALISED void store(uint8_t *samples, size_t index, size_t bytes, int32_t value)
{
    if (bytes == 1)
        samples[index] = (uint8_t)value;
    else
        memcpy(samples + 2 * index, &(uint16_t){(uint16_t)value}, 2);
}

SPECIALISED const uint8_t *sample_at(const struct channel_reader *reader, size_t which,
                                     size_t index, size_t y, size_t bytes)
{
    struct frame_plane plane = reader->samples[which];
    return plane.data + y / reader->down * plane.stride + index * reader->step * bytes;
}

SPECIALISED void pick(const uint8_t *restrict in, size_t step, size_t bytes, unsigned shift,
                      size_t count, uint8_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        store(out, i, bytes, load(in, i * step, bytes) >> shift);
}

SPECIALISED void read_rgb(const struct channel_reader *reader, uint32_t x, uint32_t y,
                          uint32_t count, uint8_t *out, size_t bytes)
{
    const uint8_t *in = sample_at(reader, 0, x, y, bytes);
    unsigned shift = bytes == 2 ? reader->frame->shift : 0;
    if (reader->step == 3)
        pick(in, 3, bytes, shift, count, out);
    else
        pick(in, 4, bytes, shift, count, out);
}

/* Writes what the chroma adds to each pixel, for so many chroma samples. */
SPECIALISED void weigh_chroma(const struct channel_reader *shared, const uint8_t *u,
                              const uint8_t *v, size_t step, size_t across, size_t bytes,
                              size_t count, float *restrict terms)
{
    const struct channel_reader reader = *shared;
    unsigned shift = bytes == 2 ? reader.frame->shift : 0;
    for (size_t i = 0; i < count; i++) {
        float term = reader.u * (float)(load(u, i * step, bytes) >> shift) +
                     reader.v * (float)(load(v, i * step, bytes) >> shift) + reader.offset;
        for (size_t j = 0; j < across; j++)
            terms[i * across + j] = term;
    }
}

SPECIALISED void read_yuv(const struct channel_reader *reader, uint32_t x, uint32_t y,
                          uint32_t count, uint8_t *out, size_t bytes)
{
    float terms[PIECE_PIXELS + 2];
    size_t step = reader->step, across = reader->across;
    size_t first = x / across, samples = (count + across - 1) / across;
    /* A row of pairs may end in half a pair. That pixel takes the chroma of the pair before it. */
    bool is_cut = step == 4 && x + count == reader->width && reader->width % 2 == 1;
    if (is_cut && count == 1)
        first--;
    else if (is_cut)
        samples--;

    const uint8_t *u = sample_at(reader, 0, first, y, bytes),
                  *v = sample_at(reader, 1, first, y, bytes);
    if (step == 4)
        weigh_chroma(reader, u, v, 4, 2, bytes, samples, terms);
    else if (step == 2 && across == 2)
        weigh_chroma(reader, u, v, 2, 2, bytes, samples, terms);
    else if (step == 1 && across == 2)
        weigh_chroma(reader, u, v, 1, 2, bytes, samples, terms);
    else if (step == 1 && across == 1)
        weigh_chroma(reader, u, v, 1, 1, bytes, samples, terms);
    else
        weigh_chroma(reader, u, v, step, across, bytes, samples, terms);
    if (is_cut)
        terms[count - 1] = terms[2 * samples - 1];

    uint8_t luma[2 * PIECE_PIXELS]; /* Not in `out`, which may be uncached. */
    frame_unpack_run(reader->frame, x, y, count, luma);
    float weight = reader->y;
    int32_t highest = reader->highest;
    for (size_t i = 0; i < count; i++) {
        int32_t value = (int32_t)(weight * (float)load(luma, i, bytes) + terms[i]);
        store(out, i, bytes, MIN(MAX(value, 0), highest));
    }
}

SPECIALISED void read_samples(const struct channel_reader *reader, uint32_t x, uint32_t y,
                              uint32_t count, uint8_t *out, size_t bytes)
{
    if (reader->frame->format->model == MODEL_RGB) {
        read_rgb(reader, x, y, count, out, bytes);
        return;
    }
    for (uint32_t done = 0; done < count; done += PIECE_PIXELS)
        read_yuv(reader, x + done, y, MIN(count - done, PIECE_PIXELS), out + done * bytes, bytes);
}

SPECIALISED void read_colour(const struct channel_reader *reader, uint32_t x, uint32_t y,
                             uint32_t count, uint8_t *out)
{
    if (format_sample_bytes(reader->frame->format) == 1)
        read_samples(reader, x, y, count, out, 1);
    else
        read_samples(reader, x, y, count, out, 2);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void read_colour_avx2(const struct channel_reader *reader,
                                                             uint32_t x, uint32_t y, uint32_t count,
                                                             uint8_t *out)
{
    read_colour(reader, x, y, count, out);
}
#endif

void channel_read(const struct channel_reader *reader, uint32_t x, uint32_t y, uint32_t count,
                  uint8_t *out)
{
    if (reader->channel == CHANNEL_LUMA)
        frame_unpack_run(reader->frame, x, y, count, out);
#ifdef __x86_64__
    else if (__builtin_cpu_supports("avx2"))
        read_colour_avx2(reader, x, y, count, out);
#endif
    else
        read_colour(reader, x, y, count, out);
}

void channel_unpack(const struct frame_ref *frame, enum channel channel, const struct plane *plane,
                    uint8_t *pixels)
{
    struct channel_reader reader = channel_reader_make(frame, channel, plane->width);
    for (uint32_t y = 0; y < plane->height; y++)
        channel_read(&reader, 0, y, plane->width, pixels + (size_t)y * plane->stride);
}
