/* Loads, masks and column sums for the NEON kernels. 8-bit pixels stay as they are, in one
 * register.
 *
 * Only intrinsics that gcc 7 has are used. */
#pragma once

#include <arm_neon.h>
#include <string.h>

#include "measure/passes/columns/sums.h"
#include "measure/passes/row.h"

/* 16 pixels. `high` is unused when they have 8 bits. */
struct vector {
    uint16x8_t low, high;
};

#define AS_BYTES vreinterpretq_u8_u16
#define AS_WORDS vreinterpretq_u16_u8

SPECIALISED struct vector vector_at(const uint8_t *bytes, size_t sample_bytes)
{
    uint16x8_t low = AS_WORDS(vld1q_u8(bytes));
    return (struct vector){low, sample_bytes == 2 ? AS_WORDS(vld1q_u8(bytes + 16)) : low};
}

SPECIALISED struct vector vector_and(struct vector a, struct vector b)
{
    return (struct vector){a.low & b.low, a.high & b.high};
}

SPECIALISED struct vector row_load(const struct row *row, size_t vector, size_t sample_bytes)
{
    return vector_at(row_fetch(row, vector, sample_bytes), sample_bytes);
}

/* All ones in the first `count` lanes. */
SPECIALISED struct vector first_lanes(size_t count, size_t sample_bytes)
{
    static const int64_t ramp[8] = {-1, -1, -1, -1};
    return vector_at((const uint8_t *)&ramp[4] - count * sample_bytes, sample_bytes);
}

SPECIALISED struct vector row_head_mask(const struct row *row, size_t sample_bytes)
{
    struct vector before = first_lanes(row->begin % VECTOR_PIXELS, sample_bytes);
    return vector_and(first_lanes(row_head_end(row), sample_bytes),
                      (struct vector){~before.low, ~before.high});
}

SPECIALISED struct vector row_tail_mask(const struct row *row, size_t sample_bytes)
{
    return first_lanes(row->end % VECTOR_PIXELS, sample_bytes);
}

/* A sum for each column of a tile, twice as wide as a pixel. */
union column_sums {
    uint16x8_t narrow[TILE_VECTORS][2];
    uint32x4_t wide[TILE_VECTORS][4];
};

_Static_assert(COLUMNS_TILE_SPANS *UINT8_MAX <= UINT16_MAX, "a narrow sum would wrap");

SPECIALISED void columns_clear(union column_sums *sums, const struct tile *tile,
                               size_t sample_bytes)
{
    memset(sums, 0, tile_vector_count(tile) * VECTOR_PIXELS * 2 * sample_bytes);
}

SPECIALISED void columns_add(union column_sums *sums, size_t vector, struct vector values,
                             size_t sample_bytes)
{
    if (sample_bytes == 2) {
        uint32x4_t *wide = sums->wide[vector];
        uint32x4_t a = wide[0], b = wide[1], c = wide[2], d = wide[3];
        wide[0] = vaddw_u16(a, vget_low_u16(values.low));
        wide[1] = vaddw_high_u16(b, values.low);
        wide[2] = vaddw_u16(c, vget_low_u16(values.high));
        wide[3] = vaddw_high_u16(d, values.high);
    } else {
        uint16x8_t *narrow = sums->narrow[vector];
        uint16x8_t a = narrow[0], b = narrow[1];
        narrow[0] = vaddw_u8(a, vget_low_u8(AS_BYTES(values.low)));
        narrow[1] = vaddw_high_u8(b, AS_BYTES(values.low));
    }
}

/* The four sums from column `x` on, which is a multiple of 4. */
SPECIALISED uint32x4_t columns_at(const union column_sums *sums, size_t x, size_t sample_bytes)
{
    const uint8_t *bytes = (const uint8_t *)sums + x * 2 * sample_bytes;
    return sample_bytes == 2 ? vreinterpretq_u32_u8(vld1q_u8(bytes))
                             : vmovl_u16(vreinterpret_u16_u8(vld1_u8(bytes)));
}
