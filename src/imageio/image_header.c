#include "imageio/image_header.h"

#include <ctype.h>
#include <string.h>

#define MAGIC(offset, bytes) offset, bytes, sizeof(bytes) - 1
#define SAVE_AS_PICTURE "save it as PNG or TIFF"

static const struct file_type {
    size_t offset;
    const char *magic;
    size_t length;
    enum image_container container; /* CONTAINER_RAW for a type that is only refused. */
    const char *name, *advice;
} types[] = {
    {MAGIC(0, PNG_MAGIC), CONTAINER_PNG, "a PNG image"},
    {MAGIC(0, "II*\0"), CONTAINER_TIFF, "a TIFF image"},
    {MAGIC(0, "MM\0*"), CONTAINER_TIFF, "a TIFF image"},
    {MAGIC(0, "II+\0\x08\0\0\0"), CONTAINER_TIFF, "a TIFF image"},
    {MAGIC(0, "MM\0+\0\x08\0\0"), CONTAINER_TIFF, "a TIFF image"},
    {MAGIC(0, JPEG_MAGIC), CONTAINER_JPEG, "a JPEG image"},
    {MAGIC(0, "\x93NUMPY"), CONTAINER_NPY, "a NumPy array"},
    {MAGIC(0, "SIMPLE  ="), CONTAINER_FITS, "a FITS image"},
    {MAGIC(0, "YUV4MPEG2"), CONTAINER_Y4M, "a Y4M video"},
    {MAGIC(4, "ftyp"), CONTAINER_VIDEO, "an MP4 or QuickTime video"},
    {MAGIC(8, "AVI "), CONTAINER_VIDEO, "an AVI video"},
    {MAGIC(0, "\x1a\x45\xdf\xa3"), CONTAINER_VIDEO, "a Matroska video"},
    {MAGIC(0, "GIF87a"), .name = "a GIF image", SAVE_AS_PICTURE},
    {MAGIC(0, "GIF89a"), .name = "a GIF image", SAVE_AS_PICTURE},
    {MAGIC(8, "WEBP"), .name = "a WebP image", SAVE_AS_PICTURE},
    {MAGIC(0, "PK\x03\x04"), .name = "a ZIP or NPZ archive", "unpack it"},
    {MAGIC(0, "\x1f\x8b\x08\x08"), .name = "a gzip file", "unpack it"},
    {MAGIC(0, "\x1f\x8b\x08\0"), .name = "a gzip file", "unpack it"},
    {MAGIC(0, "\xff\xfeP\0002\0"), .name = "a plain PGM in UTF-16", "save it as UTF-8"},
};

static bool has_at(const uint8_t *bytes, size_t count, size_t offset, const char *magic,
                   size_t length)
{
    return count >= offset + length && memcmp(bytes + offset, magic, length) == 0;
}

/* The digit after the P of a Netpbm file, or 0. */
static uint8_t netpbm_digit(const uint8_t *bytes, size_t count)
{
    size_t at = has_at(bytes, count, MAGIC(0, PGM_MARKED_MAGIC)) ? PGM_MARK_BYTES : 0;
    bool is_netpbm =
        count > at + 2 && bytes[at] == 'P' && (isspace(bytes[at + 2]) || bytes[at + 2] == '#');
    return is_netpbm ? bytes[at + 1] : 0;
}

static struct file_type find_type(const uint8_t *bytes, size_t count)
{
    uint8_t digit = netpbm_digit(bytes, count);
    if (digit == '2' || digit == '5')
        return (struct file_type){.container = CONTAINER_PGM};
    if (digit == '1' || digit == '4')
        return (struct file_type){.name = "a PBM image", SAVE_AS_PICTURE};
    if (digit == '3' || digit == '6')
        return (struct file_type){.name = "a colour PPM image", SAVE_AS_PICTURE};
    if (has_at(bytes, count, MAGIC(0, "BM")) && has_at(bytes, count, MAGIC(6, "\0\0\0\0")))
        return (struct file_type){.name = "a BMP image", SAVE_AS_PICTURE};
    for (const struct file_type *type = types; type < types + COUNT_OF(types); type++) {
        if (has_at(bytes, count, type->offset, type->magic, type->length))
            return *type;
    }
    return (struct file_type){.container = CONTAINER_RAW};
}

bool image_recognise(const uint8_t *bytes, size_t count, enum image_use use,
                     enum image_container *container, struct error *err)
{
    struct file_type type = find_type(bytes, count);
    *container = type.container;
    if (type.advice)
        return error_set_config(err, "this is %s, which roicast does not read; %s", type.name,
                                type.advice);
    if ((type.container == CONTAINER_VIDEO && use != IMAGE_AS_SOURCE) ||
        (type.container == CONTAINER_Y4M && use == IMAGE_AS_MASK))
        return error_set_config(err, "this is %s, not a picture; %s", type.name,
                                use == IMAGE_AS_MASK
                                    ? SAVE_AS_PICTURE ", with black at 0"
                                    : "play it as a source, and save one with roicastctl snapshot");
    return true;
}

const char *image_container_name(enum image_container container)
{
    const struct file_type *type = types;
    while (type->container != container)
        type++;
    return type->name;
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
