#include "frame/format.h"

#include <linux/videodev2.h>
#include <string.h>
#include <strings.h>

#ifndef V4L2_PIX_FMT_Y14 /* Linux 4.9 lacks it. */
#define V4L2_PIX_FMT_Y14 v4l2_fourcc('Y', '1', '4', ' ')
#endif

/* Eight samples: one SSE2 or NEON register, whatever the optimisation level. */
typedef uint16_t samples __attribute__((vector_size(16)));
enum { LANES = sizeof(samples) / sizeof(uint16_t) };

static inline void convert_words(uint8_t *out, const uint8_t *in, size_t count, bool swap,
                                 unsigned shift)
{
    samples words = {0};
    memcpy(&words, in, count * 2);
    if (swap)
        words = words << 8 | words >> 8;
    words >>= shift;
    memcpy(out, &words, count * 2);
}

static inline void unpack_words(uint8_t *out, const uint8_t *in, size_t width, bool swap,
                                unsigned shift)
{
    size_t x = 0;
    for (; x + LANES <= width; x += LANES)
        convert_words(out + 2 * x, in + 2 * x, LANES, swap, shift);
    convert_words(out + 2 * x, in + 2 * x, width - x, swap, shift);
}

static void unpack_bytes(uint8_t *out, const uint8_t *in, size_t width, unsigned shift)
{
    (void)shift;
    memcpy(out, in, width);
}

static void unpack_little_endian(uint8_t *out, const uint8_t *in, size_t width, unsigned shift)
{
    if (shift == 0)
        memcpy(out, in, width * 2);
    else
        unpack_words(out, in, width, false, shift);
}

static void unpack_big_endian(uint8_t *out, const uint8_t *in, size_t width, unsigned shift)
{
    unpack_words(out, in, width, true, shift);
}

static void unpack_yuyv(uint8_t *restrict out, const uint8_t *restrict in, size_t width,
                        unsigned shift)
{
    (void)shift;
    size_t x = 0;
    for (; x + 16 <= width; x += 16) { /* A fixed count, which compilers vectorise at -O2. */
        for (size_t i = 0; i < 16; i++)
            out[x + i] = in[2 * (x + i)];
    }
    for (; x < width; x++)
        out[x] = in[2 * x];
}

static const struct pixel_format formats[] = {
    {"GREY", V4L2_PIX_FMT_GREY, 8, 8, unpack_bytes},
    {"Y10", V4L2_PIX_FMT_Y10, 10, 16, unpack_little_endian},
    {"Y12", V4L2_PIX_FMT_Y12, 12, 16, unpack_little_endian},
    {"Y14", V4L2_PIX_FMT_Y14, 14, 16, unpack_little_endian},
    {"Y16", V4L2_PIX_FMT_Y16, 16, 16, unpack_little_endian},
    {"Y16_BE", V4L2_PIX_FMT_Y16_BE, 16, 16, unpack_big_endian},
    {"YUYV", V4L2_PIX_FMT_YUYV, 8, 16, unpack_yuyv},
};

const char format_reserved_names[] =
    "Y10P Y12P UYVY NV12 YU12 YUV420 RGB24 RGB3 BGR24 BGR3 MJPEG MJPG "
    "SRGGB8 SGRBG8 SGBRG8 SBGGR8 RGGB GRBG GBRG BA81 SRGGB10 SGRBG10 SGBRG10 SBGGR10 "
    "RG10 BA10 GB10 BG10 SRGGB12 SGRBG12 SGBRG12 SBGGR12 RG12 BA12 GB12 BG12 "
    "SRGGB14 SGRBG14 SGBRG14 SBGGR14 SRGGB16 SGRBG16 SGBRG16 SBGGR16 RG16 GR16 GB16 BYR2 "
    "SRGGB10P SGRBG10P SGBRG10P SBGGR10P SRGGB12P SGRBG12P SGBRG12P SBGGR12P";

const struct pixel_format *format_at(size_t index)
{
    return index < COUNT_OF(formats) ? &formats[index] : NULL;
}

const struct pixel_format *format_of_fourcc(uint32_t fourcc)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i].fourcc == fourcc)
            return &formats[i];
    }
    return NULL;
}

const struct pixel_format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcasecmp(formats[i].name, name) == 0)
            return &formats[i];
    }

    char padded[4] = {' ', ' ', ' ', ' '};
    uint32_t fourcc;
    if (strlen(name) > sizeof padded)
        return NULL;
    for (size_t i = 0; name[i]; i++)
        padded[i] = name[i];
    memcpy(&fourcc, padded, sizeof fourcc);
    return format_of_fourcc(fourcc);
}

uint32_t format_sample_bytes(const struct pixel_format *format)
{
    return format->bits > 8 ? 2 : 1;
}

uint32_t format_row_bytes(const struct pixel_format *format, uint32_t width)
{
    return (width * format->pixel_bits + 7) / 8;
}

bool format_is_plain(const struct pixel_format *format, unsigned shift)
{
    return shift == 0 &&
           (format->unpack_row == unpack_bytes || format->unpack_row == unpack_little_endian);
}

void format_unpack(const struct pixel_format *format, unsigned shift, const uint8_t *in,
                   size_t in_stride, const struct plane *plane, uint8_t *out)
{
    for (size_t y = 0; y < plane->height; y++)
        format->unpack_row(out + y * plane->stride, in + y * in_stride, plane->width, shift);
}
