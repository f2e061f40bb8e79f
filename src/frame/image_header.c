#include "frame/image_header.h"

#include <ctype.h>
#include <string.h>

#define TO_PGM "ffmpeg -i FILE -pix_fmt gray16be converted.pgm"
#define TO_Y4M "ffmpeg -i FILE -strict -1 -f yuv4mpegpipe converted.y4m"

static const struct {
    size_t offset, length;
    const char *magic, *name, *command;
} foreign_types[] = {
    {0, 8, "\x89PNG\r\n\x1a\n", "a PNG image", TO_PGM},
    {0, 4, "II*\0", "a TIFF image", TO_PGM},
    {0, 4, "MM\0*", "a TIFF image", TO_PGM},
    {0, 3, "\xff\xd8\xff", "a JPEG image", TO_PGM},
    {0, 3, "P2\n", "a plain-text PGM image", TO_PGM},
    {0, 3, "P2\r", "a plain-text PGM image", TO_PGM},
    {0, 3, "P2 ", "a plain-text PGM image", TO_PGM},
    {0, 3, "P6\n", "a colour PPM image", TO_PGM},
    {4, 4, "ftyp", "an MP4 or QuickTime video", TO_Y4M},
    {8, 4, "AVI ", "an AVI video", TO_Y4M},
    {0, 4, "\x1a\x45\xdf\xa3", "a Matroska video", TO_Y4M},
};

static bool has_at(const uint8_t *bytes, size_t count, size_t offset, const char *magic,
                   size_t length)
{
    return count >= offset + length && memcmp(bytes + offset, magic, length) == 0;
}

bool image_recognise(const uint8_t *bytes, size_t count, enum image_container *container,
                     struct error *err)
{
    *container = CONTAINER_RAW;
    if (count > 2 && has_at(bytes, count, 0, "P5", 2) && (isspace(bytes[2]) || bytes[2] == '#'))
        *container = CONTAINER_PGM;
    if (has_at(bytes, count, 0, "YUV4MPEG2", 9))
        *container = CONTAINER_Y4M;

    for (size_t i = 0; *container == CONTAINER_RAW && i < COUNT_OF(foreign_types); i++) {
        if (has_at(bytes, count, foreign_types[i].offset, foreign_types[i].magic,
                   foreign_types[i].length))
            return error_set_config(err,
                                    "this is %s, not binary PGM, Y4M or raw frames; "
                                    "convert it with: %s",
                                    foreign_types[i].name, foreign_types[i].command);
    }
    return true;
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
