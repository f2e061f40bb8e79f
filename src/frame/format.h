/* Pixel formats, and unpacking them into a plane during the one copy. */
#pragma once

#include "frame/plane.h"
#include "frame/unpack.h"

/* Only cameras deliver the last two; source/v4l2/ reads them. */
enum coding {
    CODING_ROWS,
    CODING_JPEG,
    CODING_FOREIGN, /* libv4lconvert turns it into rows of the format's `packing`. */
};

struct pixel_format {
    const char *name;
    char fourcc[5];
    uint8_t bits; /* Of a value. */
    enum packing packing;
    enum coding coding;
    /* Where two chroma channels follow the luma plane: the pixels that share a sample. */
    uint8_t chroma_across, chroma_down;
    uint8_t foreign_pixel_bytes; /* Of a foreign format that comes in plain rows. */
    bool is_big_endian;          /* Which V4L2 marks in the fourcc's top bit. */
};

/* The table, to its end at NULL. The foreign formats come last. */
const struct pixel_format *format_at(size_t index);

/* By V4L2 name or by fourcc, in any case. NULL if unknown. */
const struct pixel_format *format_named(const char *name);
const struct pixel_format *format_of_fourcc(uint32_t fourcc);
uint32_t format_fourcc(const struct pixel_format *format);

uint32_t format_sample_bytes(const struct pixel_format *format);

/* In the source. 0 for a format that has no rows. */
uint32_t format_row_bytes(const struct pixel_format *format, uint32_t width);

/* What follows the luma plane. */
size_t format_chroma_bytes(const struct pixel_format *format, size_t stride, uint32_t height);

/* Whether the source's rows are the plane's already. */
bool format_is_plain(const struct pixel_format *format, unsigned shift);

void format_unpack(const struct pixel_format *format, unsigned shift, const uint8_t *in,
                   size_t in_stride, const struct plane *plane, uint8_t *out);
