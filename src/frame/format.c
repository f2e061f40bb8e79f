#include "frame/format.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BAYER(letters) .model = MODEL_BAYER, .order = (letters)
#define RGB(letters) .model = MODEL_RGB, .order = (letters)
#define YUV(letters) .model = MODEL_YUV, .order = (letters)
#define CHROMA(planes, across, down, order)                                                        \
    .chroma_planes = (planes), .chroma_across = (across), .chroma_down = (down), YUV(order)
#define PLANAR(planes, across, down, order) 8, PACKING_BYTES, CHROMA(planes, across, down, order)
#define PLANAR_WORDS(planes, across, down) 16, PACKING_WORDS, CHROMA(planes, across, down, "UV")
#define THROUGH_RGB(bytes)                                                                         \
    8, PACKING_RGB, CODING_CONVERTED, .converted_pixel_bytes = (bytes), .model = MODEL_RGB
#define THROUGH_YUV 8, PACKING_BYTES, .coding = CODING_CONVERTED, .model = MODEL_YUV

/* The fourccs are spelt out because the headers of Linux 4.9 lack many. */
static const struct pixel_format formats[] = {
    {"GREY", "GREY", 8, .packing = PACKING_BYTES},
    {"Y10", "Y10 ", 10, .packing = PACKING_WORDS},
    {"Y12", "Y12 ", 12, .packing = PACKING_WORDS},
    {"Y14", "Y14 ", 14, .packing = PACKING_WORDS},
    {"Y16", "Y16 ", 16, .packing = PACKING_WORDS},
    {"Y16_BE", "Y16 ", 16, .packing = PACKING_SWAPPED_WORDS, .is_big_endian = true},
    {"Y10P", "Y10P", 10, .packing = PACKING_MIPI_10},
    {"Y12P", "Y12P", 12, .packing = PACKING_MIPI_12},
    {"Y10BPACK", "Y10B", 10, .packing = PACKING_STREAM_10},

    {"SRGGB8", "RGGB", 8, .packing = PACKING_BYTES, BAYER("RGGB")},
    {"SGRBG8", "GRBG", 8, .packing = PACKING_BYTES, BAYER("GRBG")},
    {"SGBRG8", "GBRG", 8, .packing = PACKING_BYTES, BAYER("GBRG")},
    {"SBGGR8", "BA81", 8, .packing = PACKING_BYTES, BAYER("BGGR")},
    {"SRGGB10", "RG10", 10, .packing = PACKING_WORDS, BAYER("RGGB")},
    {"SGRBG10", "BA10", 10, .packing = PACKING_WORDS, BAYER("GRBG")},
    {"SGBRG10", "GB10", 10, .packing = PACKING_WORDS, BAYER("GBRG")},
    {"SBGGR10", "BG10", 10, .packing = PACKING_WORDS, BAYER("BGGR")},
    {"SRGGB12", "RG12", 12, .packing = PACKING_WORDS, BAYER("RGGB")},
    {"SGRBG12", "BA12", 12, .packing = PACKING_WORDS, BAYER("GRBG")},
    {"SGBRG12", "GB12", 12, .packing = PACKING_WORDS, BAYER("GBRG")},
    {"SBGGR12", "BG12", 12, .packing = PACKING_WORDS, BAYER("BGGR")},
    {"SRGGB14", "RG14", 14, .packing = PACKING_WORDS, BAYER("RGGB")},
    {"SGRBG14", "GR14", 14, .packing = PACKING_WORDS, BAYER("GRBG")},
    {"SGBRG14", "GB14", 14, .packing = PACKING_WORDS, BAYER("GBRG")},
    {"SBGGR14", "BG14", 14, .packing = PACKING_WORDS, BAYER("BGGR")},
    {"SRGGB16", "RG16", 16, .packing = PACKING_WORDS, BAYER("RGGB")},
    {"SGRBG16", "GR16", 16, .packing = PACKING_WORDS, BAYER("GRBG")},
    {"SGBRG16", "GB16", 16, .packing = PACKING_WORDS, BAYER("GBRG")},
    {"SBGGR16", "BYR2", 16, .packing = PACKING_WORDS, BAYER("BGGR")},
    {"SRGGB10P", "pRAA", 10, .packing = PACKING_MIPI_10, BAYER("RGGB")},
    {"SGRBG10P", "pgAA", 10, .packing = PACKING_MIPI_10, BAYER("GRBG")},
    {"SGBRG10P", "pGAA", 10, .packing = PACKING_MIPI_10, BAYER("GBRG")},
    {"SBGGR10P", "pBAA", 10, .packing = PACKING_MIPI_10, BAYER("BGGR")},
    {"SRGGB12P", "pRCC", 12, .packing = PACKING_MIPI_12, BAYER("RGGB")},
    {"SGRBG12P", "pgCC", 12, .packing = PACKING_MIPI_12, BAYER("GRBG")},
    {"SGBRG12P", "pGCC", 12, .packing = PACKING_MIPI_12, BAYER("GBRG")},
    {"SBGGR12P", "pBCC", 12, .packing = PACKING_MIPI_12, BAYER("BGGR")},

    {"YUYV", "YUYV", 8, .packing = PACKING_EVEN_BYTES, YUV("YUYV")},
    {"YVYU", "YVYU", 8, .packing = PACKING_EVEN_BYTES, YUV("YVYU")},
    {"UYVY", "UYVY", 8, .packing = PACKING_ODD_BYTES, YUV("UYVY")},
    {"VYUY", "VYUY", 8, .packing = PACKING_ODD_BYTES, YUV("VYUY")},
    {"NV12", "NV12", PLANAR(1, 2, 2, "UV")},
    {"NV21", "NV21", PLANAR(1, 2, 2, "VU")},
    {"NV16", "NV16", PLANAR(1, 2, 1, "UV")},
    {"NV61", "NV61", PLANAR(1, 2, 1, "VU")},
    {"NV24", "NV24", PLANAR(1, 1, 1, "UV")},
    {"NV42", "NV42", PLANAR(1, 1, 1, "VU")},
    {"NV12M", "NM12", PLANAR(1, 2, 2, "UV")},
    {"NV21M", "NM21", PLANAR(1, 2, 2, "VU")},
    {"NV16M", "NM16", PLANAR(1, 2, 1, "UV")},
    {"NV61M", "NM61", PLANAR(1, 2, 1, "VU")},
    {"YU12", "YU12", PLANAR(2, 2, 2, "UV")},
    {"YV12", "YV12", PLANAR(2, 2, 2, "VU")},
    {"YUV420M", "YM12", PLANAR(2, 2, 2, "UV")},
    {"YVU420M", "YM21", PLANAR(2, 2, 2, "VU")},
    {"YUV422P", "422P", PLANAR(2, 2, 1, "UV")},
    {"YUV411P", "411P", PLANAR(2, 4, 1, "UV")},
    {"YUV444P", "", PLANAR(2, 1, 1, "UV")},
    {"YUV420P16", "", PLANAR_WORDS(2, 2, 2)},
    {"YUV422P16", "", PLANAR_WORDS(2, 2, 1)},
    {"YUV444P16", "", PLANAR_WORDS(2, 1, 1)},
    {"P010", "P010", PLANAR_WORDS(1, 2, 2)},
    {"RGBX", "XB24", 8, .packing = PACKING_RGBX, RGB("RGBX")},
    {"XBGR", "RX24", 8, .packing = PACKING_XBGR, RGB("XBGR")},
    {"BGRX", "", 8, .packing = PACKING_BGRX, RGB("BGRX")},
    {"XRGB", "", 8, .packing = PACKING_XRGB, RGB("XRGB")},
    {"RGB48", "RGB6", 16, .packing = PACKING_RGB_WORDS, RGB("RGB")},
    {"RGB24", "RGB3", 8, .packing = PACKING_RGB, RGB("RGB")},
    {"BGR24", "BGR3", 8, .packing = PACKING_BGR, RGB("BGR")},
    {"MJPEG", "MJPG", 8, .packing = PACKING_BYTES, .coding = CODING_JPEG, .model = MODEL_YUV},
    {"JPEG", "JPEG", 8, .packing = PACKING_BYTES, .coding = CODING_JPEG, .model = MODEL_YUV},

    /* GenICam's packed formats, which V4L2 does not have. */
    {"Mono10p", "", 10, .packing = PACKING_PFNC_10},
    {"Mono12p", "", 12, .packing = PACKING_PFNC_12},
    {"Mono14p", "", 14, .packing = PACKING_PFNC_14},
    {"Mono10Packed", "", 10, .packing = PACKING_GIGE_10},
    {"Mono12Packed", "", 12, .packing = PACKING_GIGE_12},
    {"BayerRG10p", "", 10, .packing = PACKING_PFNC_10, BAYER("RGGB")},
    {"BayerRG12p", "", 12, .packing = PACKING_PFNC_12, BAYER("RGGB")},
    {"BayerRG10Packed", "", 10, .packing = PACKING_GIGE_10, BAYER("RGGB")},
    {"BayerRG12Packed", "", 12, .packing = PACKING_GIGE_12, BAYER("RGGB")},
    {"BayerGR10p", "", 10, .packing = PACKING_PFNC_10, BAYER("GRBG")},
    {"BayerGR12p", "", 12, .packing = PACKING_PFNC_12, BAYER("GRBG")},
    {"BayerGR10Packed", "", 10, .packing = PACKING_GIGE_10, BAYER("GRBG")},
    {"BayerGR12Packed", "", 12, .packing = PACKING_GIGE_12, BAYER("GRBG")},
    {"BayerGB10p", "", 10, .packing = PACKING_PFNC_10, BAYER("GBRG")},
    {"BayerGB12p", "", 12, .packing = PACKING_PFNC_12, BAYER("GBRG")},
    {"BayerGB10Packed", "", 10, .packing = PACKING_GIGE_10, BAYER("GBRG")},
    {"BayerGB12Packed", "", 12, .packing = PACKING_GIGE_12, BAYER("GBRG")},
    {"BayerBG10p", "", 10, .packing = PACKING_PFNC_10, BAYER("BGGR")},
    {"BayerBG12p", "", 12, .packing = PACKING_PFNC_12, BAYER("BGGR")},
    {"BayerBG10Packed", "", 10, .packing = PACKING_GIGE_10, BAYER("BGGR")},
    {"BayerBG12Packed", "", 12, .packing = PACKING_GIGE_12, BAYER("BGGR")},

    {"RGB565", "RGBP", THROUGH_RGB(2)},
    {"RGB32", "RGB4", THROUGH_RGB(4)},
    {"BGR32", "BGR4", THROUGH_RGB(4)},
    {"XRGB32", "BX24", THROUGH_RGB(4)},
    {"XBGR32", "XR24", THROUGH_RGB(4)},
    {"ARGB32", "BA24", THROUGH_RGB(4)},
    {"ABGR32", "AR24", THROUGH_RGB(4)},
    {"HSV24", "HSV3", THROUGH_RGB(3)},
    {"HSV32", "HSV4", THROUGH_RGB(4)},
    {"Y4", "Y04 ", THROUGH_RGB(1)},
    {"Y6", "Y06 ", THROUGH_RGB(1)},
    {"STV0680", "S680", THROUGH_RGB(0)},
    {"SPCA561", "S561", THROUGH_RGB(0)},
    {"SN9C10X", "S910", THROUGH_RGB(0)},
    {"SN9C2028", "SONX", THROUGH_RGB(0)},
    {"PAC207", "P207", THROUGH_RGB(0)},
    {"MR97310A", "M310", THROUGH_RGB(0)},
    {"JL2005BCD", "JL20", THROUGH_RGB(0)},
    {"SQ905C", "905C", THROUGH_RGB(0)},
    {"SE401", "S401", THROUGH_RGB(0)},
    {"PJPG", "PJPG", THROUGH_RGB(0)},
    {"M420", "M420", THROUGH_YUV},
    {"HM12", "HM12", THROUGH_YUV},
    {"SPCA501", "S501", THROUGH_YUV},
    {"SPCA505", "S505", THROUGH_YUV},
    {"SPCA508", "S508", THROUGH_YUV},
    {"CIT_YYVYUY", "CITV", THROUGH_YUV},
    {"KONICA420", "KONI", THROUGH_YUV},
    {"SN9C20X_I420", "S920", THROUGH_YUV},
    {"CPIA1", "CPIA", THROUGH_YUV},
    {"JPGL", "JPGL", THROUGH_YUV},
    {"OV511", "O511", THROUGH_YUV},
    {"OV518", "O518", THROUGH_YUV},
};

/* V4L2's names for formats that everybody calls by their fourcc, and GenICam's names. */
static const char *const aliases[][2] = {
    {"YUV420", "YU12"},
    {"YVU420", "YV12"},
    {"Mono8", "GREY"},
    {"Mono10", "Y10"},
    {"Mono12", "Y12"},
    {"Mono14", "Y14"},
    {"Mono16", "Y16"},
    {"BayerRG8", "SRGGB8"},
    {"BayerGR8", "SGRBG8"},
    {"BayerGB8", "SGBRG8"},
    {"BayerBG8", "SBGGR8"},
    {"BayerRG10", "SRGGB10"},
    {"BayerGR10", "SGRBG10"},
    {"BayerGB10", "SGBRG10"},
    {"BayerBG10", "SBGGR10"},
    {"BayerRG12", "SRGGB12"},
    {"BayerGR12", "SGRBG12"},
    {"BayerGB12", "SGBRG12"},
    {"BayerBG12", "SBGGR12"},
    {"BayerRG14", "SRGGB14"},
    {"BayerGR14", "SGRBG14"},
    {"BayerGB14", "SGBRG14"},
    {"BayerBG14", "SBGGR14"},
    {"BayerRG16", "SRGGB16"},
    {"BayerGR16", "SGRBG16"},
    {"BayerGB16", "SGBRG16"},
    {"BayerBG16", "SBGGR16"},
    {"RGB8", "RGB24"},
    {"RGB8Packed", "RGB24"},
    {"BGR8", "BGR24"},
    {"BGR8Packed", "BGR24"},
    {"YUV422_8", "YUYV"},
    {"YUV422_YUYV_Packed", "YUYV"},
    {"YCbCr422_8", "YUYV"},
    {"YUV422_8_UYVY", "UYVY"},
    {"YUV422Packed", "UYVY"},
    {"YCbCr422_8_CbYCrY", "UYVY"},
};

const struct pixel_format *format_at(size_t index)
{
    return index < COUNT_OF(formats) ? &formats[index] : NULL;
}

const struct pixel_format *format_of_plane(const struct plane *plane)
{
    const struct pixel_format *format = formats;
    while (format->bits !=
           8 * plane->sample_bytes) /* GREY and Y16 are the first of their depths. */
        format++;
    return format;
}

uint32_t format_fourcc(const struct pixel_format *format)
{
    uint32_t fourcc;
    memcpy(&fourcc, format->fourcc, sizeof fourcc);
    return fourcc | (uint32_t)format->is_big_endian << 31;
}

const struct pixel_format *format_of_fourcc(uint32_t fourcc)
{
    for (size_t i = 0; fourcc != 0 && i < COUNT_OF(formats); i++) {
        if (format_fourcc(&formats[i]) == fourcc)
            return &formats[i];
    }
    return NULL;
}

const struct pixel_format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (strcasecmp(aliases[i][0], name) == 0)
            name = aliases[i][1];
    }
    char padded[6];
    snprintf(padded, sizeof padded, "%-4s", name);

    /* Case counts where it is all that tells two fourccs apart, as with pgAA and pGAA. */
    const struct pixel_format *loose = NULL;
    for (const struct pixel_format *format = formats; format < formats + COUNT_OF(formats);
         format++) {
        if (strcasecmp(format->name, name) == 0 || strcmp(format->fourcc, padded) == 0)
            return format;
        if (!loose && strcasecmp(format->fourcc, padded) == 0)
            loose = format;
    }
    return loose;
}

uint32_t format_sample_bytes(const struct pixel_format *format)
{
    return format->bits > 8 ? 2 : 1;
}

uint32_t format_row_bytes(const struct pixel_format *format, uint32_t width)
{
    return format->coding == CODING_ROWS ? packing_row_bytes(format->packing, width)
                                         : width * format->converted_pixel_bytes;
}

uint32_t format_width_multiple(const struct pixel_format *format)
{
    return format->fourcc[0] ? 1 : packing_group_pixels(format->packing);
}

uint32_t format_chroma_rows(const struct pixel_format *format, uint32_t height)
{
    return format->chroma_planes ? (height + format->chroma_down - 1) / format->chroma_down : 0;
}

size_t format_chroma_stride(const struct pixel_format *format, size_t stride)
{
    if (format->chroma_planes == 0)
        return 0;
    size_t group = (size_t)format->chroma_across * format_sample_bytes(format);
    return 2 * round_up(stride, group) / format->chroma_across / format->chroma_planes;
}

size_t format_chroma_bytes(const struct pixel_format *format, size_t stride, uint32_t height)
{
    return format->chroma_planes * format_chroma_stride(format, stride) *
           format_chroma_rows(format, height);
}

bool format_is_plain(const struct pixel_format *format, unsigned shift)
{
    return shift == 0 && format->coding == CODING_ROWS &&
           (format->packing == PACKING_BYTES || format->packing == PACKING_WORDS);
}

void format_unpack(const struct pixel_format *format, unsigned shift, const uint8_t *in,
                   size_t in_stride, const struct plane *plane, uint8_t *out)
{
    if (format_is_plain(format, shift) && in_stride == plane->stride) {
        memcpy(out, in, in_stride * (plane->height - 1) + format_row_bytes(format, plane->width));
        return;
    }
    for (size_t y = 0; y < plane->height; y++)
        unpack_row(format->packing, shift, in + y * in_stride, plane->width,
                   out + y * plane->stride);
}
