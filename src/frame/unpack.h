/* Turning one row of a source into values. */
#pragma once

#include "base/common.h"

/* How values lie in a row. Each has a geometry and a definition in unpack.c. */
enum packing {
    PACKING_BYTES,
    PACKING_EVEN_BYTES,
    PACKING_ODD_BYTES,
    PACKING_RGB,
    PACKING_BGR,
    PACKING_RGBX,
    PACKING_BGRX,
    PACKING_XRGB,
    PACKING_XBGR,
    /* From here on the values take 16 bits, and are shifted. */
    PACKING_WORDS,
    PACKING_SWAPPED_WORDS,
    PACKING_RGB_WORDS,
    PACKING_MIPI_10,   /* The upper bits of four values, then a byte of their lower ones. */
    PACKING_MIPI_12,   /* The same for two values. */
    PACKING_STREAM_10, /* One big-endian stream of bits. */
    PACKING_PFNC_10,   /* GenICam's 10p, 12p and 14p: one little-endian stream of bits. */
    PACKING_PFNC_12,
    PACKING_PFNC_14,
    PACKING_GIGE_10, /* 10Packed and 12Packed: the lower bits of two values, between the upper. */
    PACKING_GIGE_12,
    PACKING_COUNT,
};

uint32_t packing_group_pixels(enum packing packing);

/* A group of values that share a byte is stored whole, also at the end of a row. */
uint32_t packing_row_bytes(enum packing packing, uint32_t width);

/* Reads no byte past the row, and writes none past `width` values. */
void unpack_row(enum packing packing, unsigned shift, const uint8_t *in, size_t width,
                uint8_t *out);

/* The definition: one value, before the shift. */
unsigned unpack_value(enum packing packing, const uint8_t *row, size_t x);

/* For unpack_row: does as much of the row as whole vectors can, and returns that count. */
size_t unpack_vectors(enum packing packing, unsigned shift, const uint8_t *in, size_t width,
                      uint8_t *out);
