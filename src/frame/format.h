/* Pixel formats, and unpacking them into a plane during the one copy. */
#pragma once

#include "frame/plane.h"

struct pixel_format {
    const char *name;
    uint32_t fourcc;
    uint8_t bits;       /* Of a value. */
    uint8_t pixel_bits; /* That a pixel takes in a row of the source. */
    void (*unpack_row)(uint8_t *out, const uint8_t *in, size_t width, unsigned shift);
};

/* The table, to its end at NULL. */
const struct pixel_format *format_at(size_t index);

/* By V4L2 name or by fourcc, in any case. NULL if unknown. */
const struct pixel_format *format_named(const char *name);
const struct pixel_format *format_of_fourcc(uint32_t fourcc);

/* Public format names, space-separated, that this version cannot read. */
extern const char format_reserved_names[];

uint32_t format_sample_bytes(const struct pixel_format *format);
uint32_t format_row_bytes(const struct pixel_format *format, uint32_t width);

/* Whether the source's bytes are the plane's already. */
bool format_is_plain(const struct pixel_format *format, unsigned shift);

void format_unpack(const struct pixel_format *format, unsigned shift, const uint8_t *in,
                   size_t in_stride, const struct plane *plane, uint8_t *out);
