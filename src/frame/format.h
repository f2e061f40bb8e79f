/* Pixel formats, and unpacking them into a plane. */
#pragma once

#include "frame/plane.h"
#include "frame/unpack.h"

/* Only cameras deliver the last two; source/v4l2/ reads them. */
enum coding {
    CODING_ROWS,
    CODING_JPEG,
    CODING_CONVERTED, /* libv4lconvert turns it into rows of the format's `packing`. */
};

enum colour_model { MODEL_GRAY, MODEL_BAYER, MODEL_RGB, MODEL_YUV };

struct pixel_format {
    const char *name;
    char fourcc[5]; /* Empty if only GenICam has the format. */
    uint8_t bits;   /* Of a value. */
    enum packing packing;
    enum coding coding;
    enum colour_model model;
    /* The colours as they lie in memory: those of a Bayer cell's two rows, of a pixel ("BGRX"), of
     * a pair of pixels ("YUYV"), or of the chroma planes ("VU"). NULL for gray, and if it is coded.
     */
    const char *order;
    /* The planes after the luma: 1 if they interleave the two chroma channels, else 2 or 0. */
    uint8_t chroma_planes;
    uint8_t chroma_across, chroma_down; /* The pixels that share a chroma sample. */
    uint8_t converted_pixel_bytes;      /* Of a converted format that is not compressed. */
    bool is_big_endian;                 /* Which V4L2 marks in the fourcc's top bit. */
};

/* The table, to its end at NULL. The converted formats come last. */
const struct pixel_format *format_at(size_t index);

/* By V4L2 name, GenICam name or fourcc, in any case. NULL if unknown. */
const struct pixel_format *format_named(const char *name);
const struct pixel_format *format_of_fourcc(uint32_t fourcc);
uint32_t format_fourcc(const struct pixel_format *format);

/* GREY or Y16: the format of values that are already unpacked. */
const struct pixel_format *format_of_plane(const struct plane *plane);

uint32_t format_sample_bytes(const struct pixel_format *format);

/* The bytes of a row as the source stores it. 0 for a compressed format. */
uint32_t format_row_bytes(const struct pixel_format *format, uint32_t width);

/* GenICam does not pad a row to whole groups, so with other widths a row starts inside a byte. */
uint32_t format_width_multiple(const struct pixel_format *format);

/* The rows and the stride of each chroma plane, and the bytes of all of them. `stride` is that of
 * the luma. */
uint32_t format_chroma_rows(const struct pixel_format *format, uint32_t height);
size_t format_chroma_stride(const struct pixel_format *format, size_t stride);
size_t format_chroma_bytes(const struct pixel_format *format, size_t stride, uint32_t height);

/* Whether the rows hold the values as they are, so that unpacking is only a copy. */
bool format_is_plain(const struct pixel_format *format, unsigned shift);

void format_unpack(const struct pixel_format *format, unsigned shift, const uint8_t *in,
                   size_t in_stride, const struct plane *plane, uint8_t *out);
