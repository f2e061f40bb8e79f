/* The machine's own vector of 16-bit lanes, in the compiler's notation, for AVX2 and NEON alike.
 *
 * Where sums need 32 bits, a vector is split into its even and its odd lanes, which costs no
 * shuffle. Vectors are counted from the tile's left edge, so a lane always holds the same column.
 */
#pragma once

#include <string.h>

#include "roi/kernel.h"

#ifdef __aarch64__
#include <arm_neon.h>
enum { LANES = 8 };
#else
#include <immintrin.h>
enum { LANES = 16 };
#endif

typedef uint16_t words __attribute__((vector_size(2 * LANES)));
typedef uint32_t longs __attribute__((vector_size(2 * LANES)));
typedef int32_t signed_longs __attribute__((vector_size(2 * LANES)));
typedef int64_t quads __attribute__((vector_size(2 * LANES)));
typedef uint32_t four_longs __attribute__((vector_size(16)));

SPECIALISED words words_at(const void *bytes)
{
    words loaded;
    memcpy(&loaded, bytes, sizeof loaded);
    return loaded;
}

#ifdef __aarch64__

#define widen_bytes(bytes) ((words)vmovl_u8(vld1_u8(bytes)))
#define words_max(a, b) ((words)vmaxq_u16((uint16x8_t)(a), (uint16x8_t)(b)))
#define words_min(a, b) ((words)vminq_u16((uint16x8_t)(a), (uint16x8_t)(b)))
#define bytes_max(a, b) ((words)vmaxq_u8((uint8x16_t)(a), (uint8x16_t)(b)))
#define bytes_min(a, b) ((words)vminq_u8((uint8x16_t)(a), (uint8x16_t)(b)))
#define words_largest(a) vmaxvq_u16((uint16x8_t)(a))
#define longs_min(a, b) ((longs)vminq_u32((uint32x4_t)(a), (uint32x4_t)(b)))
#define longs_total(a) vaddvq_u32((uint32x4_t)(a))

/* Four of those at once, which is cheaper. */
SPECIALISED four_longs longs_totals(longs a, longs b, longs c, longs d)
{
    return (four_longs)vpaddq_u32(vpaddq_u32((uint32x4_t)a, (uint32x4_t)b),
                                  vpaddq_u32((uint32x4_t)c, (uint32x4_t)d));
}

/* Every second one of the lanes of `a` and then of `b`, from the first or from the second. */
#define longs_even(a, b) ((longs)vuzp1q_u32((uint32x4_t)(a), (uint32x4_t)(b)))
#define longs_odd(a, b) ((longs)vuzp2q_u32((uint32x4_t)(a), (uint32x4_t)(b)))

SPECIALISED quads add_squares(quads total, signed_longs values)
{
    int32x4_t all = (int32x4_t)values;
    int32x2_t low = vget_low_s32(all);
    return (quads)vmlal_high_s32(vmlal_s32((int64x2_t)total, low, low), all, all);
}

#define add_widened(total, a) ((quads)vpadalq_u32((uint64x2_t)(total), (uint32x4_t)(a)))
#define quads_total(a) vaddvq_u64((uint64x2_t)(a))

SPECIALISED quads add_products(quads total, longs a, longs b)
{
    uint64x2_t low =
        vmlal_u32((uint64x2_t)total, vget_low_u32((uint32x4_t)a), vget_low_u32((uint32x4_t)b));
    return (quads)vmlal_high_u32(low, (uint32x4_t)a, (uint32x4_t)b);
}

#else

#define widen_bytes(bytes) ((words)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)(bytes))))
#define words_max(a, b) ((words)_mm256_max_epu16((__m256i)(a), (__m256i)(b)))
#define words_min(a, b) ((words)_mm256_min_epu16((__m256i)(a), (__m256i)(b)))
#define bytes_max(a, b) ((words)_mm256_max_epu8((__m256i)(a), (__m256i)(b)))
#define bytes_min(a, b) ((words)_mm256_min_epu8((__m256i)(a), (__m256i)(b)))
#define longs_min(a, b) ((longs)_mm256_min_epu32((__m256i)(a), (__m256i)(b)))
#define longs_even(a, b)                                                                           \
    ((longs)_mm256_permute4x64_epi64((__m256i)_mm256_shuffle_ps((__m256)(a), (__m256)(b), 0x88),   \
                                     0xd8))
#define longs_odd(a, b)                                                                            \
    ((longs)_mm256_permute4x64_epi64((__m256i)_mm256_shuffle_ps((__m256)(a), (__m256)(b), 0xdd),   \
                                     0xd8))

SPECIALISED uint16_t words_largest(words lanes)
{
    __m128i half = _mm_max_epu16(_mm256_castsi256_si128((__m256i)lanes),
                                 _mm256_extracti128_si256((__m256i)lanes, 1));
    return (uint16_t)~_mm_cvtsi128_si32(_mm_minpos_epu16(~half));
}

SPECIALISED uint32_t longs_total(longs lanes)
{
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128((__m256i)lanes),
                                 _mm256_extracti128_si256((__m256i)lanes, 1));
    half = _mm_add_epi32(half, _mm_unpackhi_epi64(half, half));
    return (uint32_t)_mm_cvtsi128_si32(_mm_add_epi32(half, _mm_srli_epi64(half, 32)));
}

SPECIALISED __m256i interleaved_totals(longs a, longs b)
{
    return _mm256_add_epi32(_mm256_unpacklo_epi32((__m256i)a, (__m256i)b),
                            _mm256_unpackhi_epi32((__m256i)a, (__m256i)b));
}

SPECIALISED four_longs longs_totals(longs a, longs b, longs c, longs d)
{
    __m256i ab = interleaved_totals(a, b), cd = interleaved_totals(c, d);
    __m256i all = _mm256_add_epi32(_mm256_unpacklo_epi64(ab, cd), _mm256_unpackhi_epi64(ab, cd));
    return (four_longs)_mm_add_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
}

SPECIALISED quads add_squares(quads total, signed_longs values)
{
    __m256i even = (__m256i)values, odd = _mm256_srli_epi64(even, 32);
    return total + (quads)_mm256_mul_epi32(even, even) + (quads)_mm256_mul_epi32(odd, odd);
}

SPECIALISED quads add_widened(quads total, longs values)
{
    return total + ((quads)values & UINT32_MAX) + (quads)_mm256_srli_epi64((__m256i)values, 32);
}

SPECIALISED uint64_t quads_total(quads lanes)
{
    __m128i half = _mm_add_epi64(_mm256_castsi256_si128((__m256i)lanes),
                                 _mm256_extracti128_si256((__m256i)lanes, 1));
    return (uint64_t)_mm_cvtsi128_si64(_mm_add_epi64(half, _mm_unpackhi_epi64(half, half)));
}

SPECIALISED quads add_products(quads total, longs a, longs b)
{
    __m256i odd =
        _mm256_mul_epu32(_mm256_srli_epi64((__m256i)a, 32), _mm256_srli_epi64((__m256i)b, 32));
    return total + (quads)_mm256_mul_epu32((__m256i)a, (__m256i)b) + (quads)odd;
}

#endif

SPECIALISED longs evens(words lanes)
{
    return (longs)lanes & UINT16_MAX;
}

SPECIALISED longs odds(words lanes)
{
    return (longs)lanes >> 16;
}

SPECIALISED longs pairs(words lanes)
{
    return evens(lanes) + odds(lanes);
}

/* Each lane's column, counted from the tile's left edge. */
SPECIALISED words columns_from(size_t x)
{
    static const uint16_t ramp[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return words_at(ramp) + (uint16_t)x;
}

/* All ones in the first `count` bytes. */
SPECIALISED words first_bytes(size_t count)
{
    static const int64_t ramp[8] = {-1, -1, -1, -1};
    return words_at((const uint8_t *)&ramp[4] - count);
}

/* One span of a tile. Its vectors start at `first`, `first + LANES` and so on, up to `end`. */
struct run {
    size_t offset; /* In the frame, in bytes, of the tile's left edge in this row. */
    size_t first, end;
    uint16_t begin, length, y;
};

SPECIALISED struct run run_of(const struct cpu_frame *frame, const struct tile *tile,
                              const struct span *span, size_t sample_bytes)
{
    size_t stride = frame->plane->stride, begin = (size_t)span->x - tile->x;
    /* Rows lie a stride apart, which the hardware's prefetcher does not follow. */
    const struct span *later = span + 8;
    const uint8_t *ahead = span_pixels(frame->pixels, stride, later, sample_bytes);
    size_t bytes = later->length * sample_bytes;
    prefetch(ahead, bytes);
    __builtin_prefetch(ahead + bytes); /* A span that starts within a line may reach one more. */

    return (struct run){span->y * stride + tile->x * sample_bytes,
                        begin / LANES * LANES,
                        begin + span->length,
                        (uint16_t)begin,
                        span->length,
                        (uint16_t)(span->y - tile->y)};
}

/* Unmasked. */
SPECIALISED words run_load(const struct run *run, const uint8_t *pixels, size_t x,
                           size_t sample_bytes)
{
    const uint8_t *bytes = pixels + run->offset + x * sample_bytes;
    return sample_bytes == 2 ? words_at(bytes) : widen_bytes(bytes);
}

/* All ones in the lanes that belong to the span. */
SPECIALISED words run_mask(const struct run *run, size_t x)
{
    return (words)(columns_from(x) - run->begin < run->length);
}

/* A strip is one vector's columns of a tile, from top to bottom. That suits small tiles, whose sums
 * then stay in registers. A rectangle's rows need no span, and all have the same mask. */
struct strip_walk {
    const uint8_t *pixels; /* The strip's first in the frame's row 0. */
    size_t stride, sample_bytes;
    bool is_rectangle;
    words columns, mask;
};

struct strip_row {
    words values, mask; /* The values are unmasked. */
    uint16_t y;         /* From the tile's top. */
};

SPECIALISED bool tile_is_rectangle(const struct tile *tile, const struct span *spans)
{
    return tile->pixel_count == (uint32_t)tile->span_count * tile->width &&
           spans[tile->span_count - 1].y + 1 == tile->y + tile->span_count;
}

SPECIALISED struct strip_walk strip_walk_of(const struct cpu_frame *frame, const struct tile *tile,
                                            size_t left, size_t sample_bytes, bool is_rectangle)
{
    return (struct strip_walk){frame->pixels + (tile->x + left) * sample_bytes,
                               frame->plane->stride,
                               sample_bytes,
                               is_rectangle,
                               columns_from(tile->x + left),
                               first_bytes(MIN(tile->width - left, LANES) * sizeof(uint16_t))};
}

SPECIALISED struct strip_row strip_row_of(const struct strip_walk *walk, const struct tile *tile,
                                          const struct span *spans, size_t index)
{
    const struct span *span = &spans[index];
    size_t y = walk->is_rectangle ? tile->y + index : span->y;
    const uint8_t *row = walk->pixels + y * walk->stride;
    return (struct strip_row){walk->sample_bytes == 2 ? words_at(row) : widen_bytes(row),
                              walk->is_rectangle ? walk->mask
                                                 : (words)(walk->columns - span->x < span->length),
                              (uint16_t)(y - tile->y)};
}
