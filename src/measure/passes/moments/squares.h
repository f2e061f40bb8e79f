/* The sum of a tile's values and of their squares, in each machine's cheapest way, for vectors of
 * words and of bytes. A tile has up to 2^15 pixels. `lanes` counts all that were added, the masked
 * zeros too. */
#pragma once

#include "roi/vector.h"

#ifdef __aarch64__

struct squares {
    uint64x2_t low, high; /* Two, so that neither waits for the other. */
    uint32x4_t of_bytes;
};

#define small_pairs(values) ((longs)vpaddlq_u16((uint16x8_t)(values)))
#define sum_add_bytes(sum, values) ((words)vpadalq_u8((uint16x8_t)(sum), (uint8x16_t)(values)))
#define sum_add_words(sum, values) ((longs)vpadalq_u16((uint32x4_t)(sum), (uint16x8_t)(values)))
#define sum_of_words(sum, lanes) ((void)(lanes), longs_total(sum))
#define squares_of_words(squares, sum, lanes) vaddvq_u64((squares)->low + (squares)->high)
#define squares_of_bytes(squares) vaddvq_u32((squares)->of_bytes)

SPECIALISED void squares_add_words(struct squares *squares, words values)
{
    uint16x8_t all = (uint16x8_t)values;
    squares->low = vpadalq_u32(squares->low, vmull_u16(vget_low_u16(all), vget_low_u16(all)));
    squares->high = vpadalq_u32(squares->high, vmull_high_u16(all, all));
}

SPECIALISED void squares_add_bytes(struct squares *squares, words values)
{
    uint8x16_t all = (uint8x16_t)values;
    squares->of_bytes =
        vpadalq_u16(squares->of_bytes, vmull_u8(vget_low_u8(all), vget_low_u8(all)));
    squares->of_bytes = vpadalq_u16(squares->of_bytes, vmull_high_u8(all, all));
}

#else

/* Two squares of words fill a lane, so `wrapped` wraps. The sum of their upper halves does not, and
 * the two together give the exact total. */
struct squares {
    longs wrapped, upper;
};

/* AVX2 multiplies 16-bit lanes as signed, so words are lowered by this. */
#define BIAS UINT64_C(32768)

SPECIALISED longs pair_products(words a, words b)
{
    return (longs)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

/* As `pairs`, for words below 2^15. */
SPECIALISED longs small_pairs(words values)
{
    return pair_products(values, (words){0} + 1);
}

SPECIALISED words sum_add_bytes(words sum, words values)
{
    return sum + (words)_mm256_maddubs_epi16((__m256i)values, _mm256_set1_epi8(1));
}

SPECIALISED longs sum_add_words(longs sum, words values)
{
    return sum + small_pairs(values ^ (uint16_t)BIAS);
}

SPECIALISED uint32_t sum_of_words(longs sum, size_t lanes)
{
    return longs_total(sum) + (uint32_t)(lanes * BIAS);
}

SPECIALISED void squares_add_words(struct squares *squares, words values)
{
    longs two = pair_products(values ^ (uint16_t)BIAS, values ^ (uint16_t)BIAS);
    squares->wrapped += two;
    squares->upper += two >> 16;
}

SPECIALISED void squares_add_bytes(struct squares *squares, words values)
{
    words even = values & UINT8_MAX, odd = values >> 8;
    squares->wrapped += pair_products(even, even) + pair_products(odd, odd);
}

/* v^2 = (v - b)^2 + 2 b v - b^2. */
SPECIALISED uint64_t squares_of_words(const struct squares *squares, uint32_t sum, size_t lanes)
{
    uint64_t upper = (uint64_t)longs_total(squares->upper) << 16;
    uint32_t lower = longs_total(squares->wrapped) - (uint32_t)upper;
    return upper + lower + 2 * BIAS * sum - BIAS * BIAS * lanes;
}

SPECIALISED uint64_t squares_of_bytes(const struct squares *squares)
{
    return longs_total(squares->wrapped);
}

#endif
