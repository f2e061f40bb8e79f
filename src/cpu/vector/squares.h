/* The sum of a tile's values and of their squares, in each machine's cheapest way. A tile has up to
 * 2^15 pixels. `lanes` counts all that were added, the masked zeros too. */
#pragma once

#include "cpu/vector/lanes.h"

#ifdef __aarch64__

struct squares {
    uint64x2_t low, high; /* Two, so that neither waits for the other. */
    uint32x4_t of_bytes;
};

SPECIALISED longs sum_add(longs sum, words values, size_t sample_bytes)
{
    (void)sample_bytes;
    return (longs)vpadalq_u16((uint32x4_t)sum, (uint16x8_t)values);
}

SPECIALISED uint32_t sum_total(longs sum, size_t lanes, size_t sample_bytes)
{
    (void)lanes;
    (void)sample_bytes;
    return longs_total(sum);
}

SPECIALISED void squares_add(struct squares *squares, words values, size_t sample_bytes)
{
    uint16x8_t all = (uint16x8_t)values;
    if (sample_bytes == 1) {
        squares->of_bytes = vpadalq_u16(squares->of_bytes, all * all);
        return;
    }
    squares->low = vpadalq_u32(squares->low, vmull_u16(vget_low_u16(all), vget_low_u16(all)));
    squares->high = vpadalq_u32(squares->high, vmull_high_u16(all, all));
}

SPECIALISED uint64_t squares_total(const struct squares *squares, uint32_t sum, size_t lanes,
                                   size_t sample_bytes)
{
    (void)sum;
    (void)lanes;
    return sample_bytes == 1 ? vaddlvq_u32(squares->of_bytes)
                             : vaddvq_u64(squares->low + squares->high);
}

#else

/* Two squares fill a lane, so `wrapped` wraps. The sum of their upper halves does not, and the two
 * together give the exact total. */
struct squares {
    longs wrapped, upper;
};

/* AVX2 multiplies 16-bit lanes as signed, so 16-bit values are lowered by this. */
SPECIALISED uint16_t bias_for(size_t sample_bytes)
{
    return sample_bytes == 2 ? 32768 : 0;
}

SPECIALISED longs sum_add(longs sum, words values, size_t sample_bytes)
{
    return sum + (longs)_mm256_madd_epi16((__m256i)(values ^ bias_for(sample_bytes)),
                                          _mm256_set1_epi16(1));
}

SPECIALISED uint32_t sum_total(longs sum, size_t lanes, size_t sample_bytes)
{
    return longs_total(sum) + (uint32_t)lanes * bias_for(sample_bytes);
}

SPECIALISED void squares_add(struct squares *squares, words values, size_t sample_bytes)
{
    __m256i lowered = (__m256i)(values ^ bias_for(sample_bytes));
    longs two = (longs)_mm256_madd_epi16(lowered, lowered);
    squares->wrapped += two;
    if (sample_bytes == 2)
        squares->upper += two >> 16;
}

/* v^2 = (v - b)^2 + 2 b v - b^2. */
SPECIALISED uint64_t squares_total(const struct squares *squares, uint32_t sum, size_t lanes,
                                   size_t sample_bytes)
{
    uint64_t bias = bias_for(sample_bytes), upper = (uint64_t)longs_total(squares->upper) << 16;
    uint32_t lower = longs_total(squares->wrapped) - (uint32_t)upper;
    return upper + lower + 2 * bias * sum - bias * bias * lanes;
}

#endif
