#include "imageio/image_header.h"

#include <ctype.h>
#include <string.h>

/* These change no grey value. For that ffmpeg must be left to choose the depth, be told that a
 * video's range is the full one already, and take a palette through RGB, not straight to grey. */
#define STILL_TO_PGM                                                                               \
    "convert it with: ffmpeg -i FILE -vf 'noformat=pal8,scale,format=gray|gray16be' converted.pgm"
#define FILM_TO_Y4M                                                                                \
    "convert it with: ffmpeg -i FILE -vf 'noformat=pal8,scale=in_range=pc:out_range=pc,"           \
    "format=gray|gray10|gray12|gray16|yuv420p|yuv420p10|yuv420p12' -strict -1 converted.y4m"
#define FILM_TO_MASK                                                                               \
    "convert it with: ffmpeg -i FILE -frames:v 1 -vf 'format=gray,lut=255*floor(val/128)' "        \
    "converted.pgm"

#define Y4M_MAGIC "YUV4MPEG2"

#define STILL STILL_TO_PGM, STILL_TO_PGM
#define FILM FILM_TO_Y4M, FILM_TO_MASK
/* ffmpeg takes the first page alone, and does not say so. */
#define PAGES                                                                                      \
    "for a stack of pages use ImageMagick's convert FILE converted.pgm; otherwise " STILL_TO_PGM,  \
        STILL_TO_PGM
#define BY_HAND(advice) advice, advice
#define MAGIC(offset, bytes) offset, bytes, sizeof(bytes) - 1

static const struct unsupported_type {
    size_t offset;
    const char *magic;
    size_t length;
    const char *name, *for_values, *as_mask;
    bool is_video; /* GStreamer reads it as a source. */
} unsupported_types[] = {
    {MAGIC(0, "\x89PNG\r\n\x1a\n"), "a PNG image", STILL},
    {MAGIC(0, "II*\0"), "a TIFF image", PAGES},
    {MAGIC(0, "MM\0*"), "a TIFF image", PAGES},
    {MAGIC(0, "II+\0\x08\0\0\0"), "a BigTIFF image",
     BY_HAND("convert it with ImageMagick: convert FILE converted.pgm")},
    {MAGIC(0, "\xff\xd8\xff"), "a JPEG image or video", FILM, true},
    {MAGIC(0, "GIF87a"), "a GIF image", FILM},
    {MAGIC(0, "GIF89a"), "a GIF image", FILM},
    {MAGIC(8, "WEBP"), "a WebP image", FILM},
    {MAGIC(4, "ftyp"), "an MP4 or QuickTime video", FILM, true},
    {MAGIC(8, "AVI "), "an AVI video", FILM, true},
    {MAGIC(0, "\x1a\x45\xdf\xa3"), "a Matroska video", FILM, true},
    {MAGIC(0, "\x93NUMPY"), "a NumPy array", BY_HAND("save it as a PGM, with cv2.imwrite for one")},
    {MAGIC(0, "SIMPLE  ="), "a FITS image", BY_HAND("save it as a PGM, PNG or TIFF")},
    {MAGIC(0, "\xff\xfeP\0002\0"), "a plain PGM in UTF-16", BY_HAND("save it as UTF-8")},
};

static bool has_at(const uint8_t *bytes, size_t count, size_t offset, const char *magic,
                   size_t length)
{
    return count >= offset + length && memcmp(bytes + offset, magic, length) == 0;
}

/* The digit after the P of a Netpbm file, or 0. */
static uint8_t netpbm_digit(const uint8_t *bytes, size_t count)
{
    bool is_netpbm = count > 2 && bytes[0] == 'P' && (isspace(bytes[2]) || bytes[2] == '#');
    return is_netpbm ? bytes[1] : 0;
}

static const struct unsupported_type *find_unsupported(const uint8_t *bytes, size_t count)
{
    static const struct unsupported_type bmp = {.name = "a BMP image", STILL},
                                         pbm = {.name = "a PBM image", STILL},
                                         ppm = {.name = "a colour PPM image", STILL},
                                         y4m = {.name = "a Y4M video", FILM};
    uint8_t digit = netpbm_digit(bytes, count);
    if (digit == '1' || digit == '4')
        return &pbm;
    if (digit == '3' || digit == '6')
        return &ppm;
    if (has_at(bytes, count, MAGIC(0, "BM")) && has_at(bytes, count, MAGIC(6, "\0\0\0\0")))
        return &bmp;
    if (has_at(bytes, count, MAGIC(0, Y4M_MAGIC)))
        return &y4m;
    for (const struct unsupported_type *type = unsupported_types;
         type < unsupported_types + COUNT_OF(unsupported_types); type++) {
        if (has_at(bytes, count, type->offset, type->magic, type->length))
            return type;
    }
    return NULL;
}

bool image_recognise(const uint8_t *bytes, size_t count, enum image_use use,
                     enum image_container *container, struct error *err)
{
    size_t mark = has_at(bytes, count, MAGIC(0, PGM_MARKED_MAGIC)) ? PGM_MARK_BYTES : 0;
    uint8_t digit = netpbm_digit(bytes + mark, count - mark);
    *container = digit == '2' || digit == '5' ? CONTAINER_PGM : CONTAINER_RAW;
    if (use != IMAGE_AS_MASK && has_at(bytes, count, MAGIC(0, Y4M_MAGIC)))
        *container = CONTAINER_Y4M;

    const struct unsupported_type *type =
        *container == CONTAINER_RAW ? find_unsupported(bytes, count) : NULL;
    if (type && type->is_video && use == IMAGE_AS_SOURCE) {
        *container = CONTAINER_VIDEO;
        return true;
    }
    return !type || error_set_config(err, "this is %s, not %s; %s", type->name,
                                     use == IMAGE_AS_MASK ? "a PGM" : "PGM or Y4M",
                                     use == IMAGE_AS_MASK ? type->as_mask : type->for_values);
}

bool image_set_size(struct image_header *header, unsigned long width, unsigned long height,
                    struct error *err)
{
    if (width < 1 || width > PLANE_MAX_SIDE || height < 1 || height > PLANE_MAX_SIDE)
        return error_set_config(err, "the size is %lux%lu; the limit is 1 to %d pixels a side",
                                width, height, PLANE_MAX_SIDE);
    header->width = (uint32_t)width;
    header->height = (uint32_t)height;
    return true;
}
