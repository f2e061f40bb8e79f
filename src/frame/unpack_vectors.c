/* Unpacking in 128-bit vectors, written once for SSSE3 and NEON. The memory is the limit, so wider
 * vectors would gain little. */
#include <string.h>

#include "frame/unpack.h"

#if defined __SSSE3__
#include <tmmintrin.h>
#elif defined __aarch64__
#include <arm_neon.h>
#endif

#define SPECIALISED static inline __attribute__((always_inline))

typedef uint8_t bytes __attribute__((vector_size(16)));
typedef uint16_t words __attribute__((vector_size(16)));

enum {
    LANES = 8,
    NIL = 0x80,         /* As a position: no byte, but 0. */
    AHEAD_BYTES = 4096, /* The processor's own prefetcher stops at the end of a page. */
};

/* Byte i of the result is from[positions[i]]. */
SPECIALISED words gather(const void *from, bytes positions)
{
    bytes all;
    memcpy(&all, from, sizeof all);
#if defined __SSSE3__
    return (words)_mm_shuffle_epi8((__m128i)all, (__m128i)positions);
#elif defined __aarch64__
    return (words)vqtbl1q_u8((uint8x16_t)all, (uint8x16_t)positions);
#else
    bytes chosen;
    for (size_t i = 0; i < sizeof chosen; i++)
        chosen[i] = positions[i] < NIL ? all[positions[i]] : 0;
    return (words)chosen;
#endif
}

/* Multiplying moves each lane's lower bits by its own distance, up against its upper ones. */
SPECIALISED words eight_words(enum packing packing, const uint8_t *in)
{
    words w;
    switch (packing) {
    case PACKING_SWAPPED_WORDS:
        return gather(in, (bytes){1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14});
    case PACKING_MIPI_10:
        w = gather(in, (bytes){4, 0, 4, 1, 4, 2, 4, 3, 9, 5, 9, 6, 9, 7, 9, 8});
        return ((w & 0xff00) | (w * (words){64, 16, 4, 1, 64, 16, 4, 1} & 0xff)) >> 6;
    case PACKING_MIPI_12:
        w = gather(in, (bytes){2, 0, 2, 1, 5, 3, 5, 4, 8, 6, 8, 7, 11, 9, 11, 10});
        return ((w & 0xff00) | (w * (words){16, 1, 16, 1, 16, 1, 16, 1} & 0xff)) >> 4;
    case PACKING_STREAM_10:
        w = gather(in, (bytes){1, 0, 2, 1, 3, 2, 4, 3, 6, 5, 7, 6, 8, 7, 9, 8});
        return w * (words){1, 4, 16, 64, 1, 4, 16, 64} >> 6;
    case PACKING_PFNC_10:
        w = gather(in, (bytes){0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 6, 7, 7, 8, 8, 9});
        return w * (words){64, 16, 4, 1, 64, 16, 4, 1} >> 6;
    case PACKING_PFNC_12:
        w = gather(in, (bytes){0, 1, 1, 2, 3, 4, 4, 5, 6, 7, 7, 8, 9, 10, 10, 11});
        return w * (words){16, 1, 16, 1, 16, 1, 16, 1} >> 4;
    case PACKING_GIGE_10:
        w = gather(in, (bytes){1, 0, 1, 2, 4, 3, 4, 5, 7, 6, 7, 8, 10, 9, 10, 11});
        return ((w & 0xff00) | (w * (words){64, 4, 64, 4, 64, 4, 64, 4} & 0xff)) >> 6;
    case PACKING_GIGE_12:
        w = gather(in, (bytes){1, 0, 1, 2, 4, 3, 4, 5, 7, 6, 7, 8, 10, 9, 10, 11});
        return ((w & 0xff00) | (w * (words){16, 1, 16, 1, 16, 1, 16, 1} & 0xff)) >> 4;
    default:
        memcpy(&w, in, sizeof w);
        return w;
    }
}

/* `step` is the bytes that eight values take. A load takes 16, whatever it uses. */
SPECIALISED size_t unpack_words(enum packing packing, size_t step, unsigned shift,
                                const uint8_t *in, size_t width, uint8_t *out)
{
    size_t row_bytes = width * step / LANES;
    size_t count = row_bytes < sizeof(bytes) ? 0 : (row_bytes - sizeof(bytes)) / step + 1;
    size_t i = 0;
    for (; i + 2 <= count; i += 2) {
        words first = eight_words(packing, in + i * step) >> shift;
        words second = eight_words(packing, in + (i + 1) * step) >> shift;
        memcpy(out + i * sizeof first, &first, sizeof first);
        memcpy(out + (i + 1) * sizeof first, &second, sizeof second);
    }
    if (i < count) {
        words last = eight_words(packing, in + i * step) >> shift;
        memcpy(out + i * sizeof last, &last, sizeof last);
    }
    return count * LANES;
}

#ifdef __aarch64__
/* NEON sorts interleaved bytes without a table. */
SPECIALISED void store_alternate(const uint8_t *in, uint8_t start, uint8_t *out)
{
    uint8x16_t first = vld1q_u8(in), second = vld1q_u8(in + sizeof(bytes));
    vst1q_u8(out, start ? vuzp2q_u8(first, second) : vuzp1q_u8(first, second));
}

SPECIALISED void store_luma(const uint8_t *in, uint8_t red, uint8_t blue, uint8_t *out)
{
    uint8x16x3_t pixels = vld3q_u8(in);
    uint8x16_t r = pixels.val[red], g = pixels.val[1], b = pixels.val[blue];
    uint16x8_t low = vmull_u8(vget_low_u8(r), vdup_n_u8(77));
    uint16x8_t high = vmull_high_u8(r, vdupq_n_u8(77));
    low = vmlal_u8(vmlal_u8(low, vget_low_u8(g), vdup_n_u8(150)), vget_low_u8(b), vdup_n_u8(29));
    high = vmlal_high_u8(vmlal_high_u8(high, g, vdupq_n_u8(150)), b, vdupq_n_u8(29));
    vst1q_u8(out, vrshrn_high_n_u16(vrshrn_n_u16(low, 8), high, 8));
}
#elif defined __SSSE3__
/* Every second one of 32 bytes, from `start` on. */
SPECIALISED void store_alternate(const void *in, uint8_t start, uint8_t *out)
{
    bytes lower = {0, 2, 4, 6, 8, 10, 12, 14, NIL, NIL, NIL, NIL, NIL, NIL, NIL, NIL};
    bytes upper = {NIL, NIL, NIL, NIL, NIL, NIL, NIL, NIL, 0, 2, 4, 6, 8, 10, 12, 14};
    words both =
        gather(in, lower + start) | gather((const uint8_t *)in + sizeof(bytes), upper + start);
    memcpy(out, &both, sizeof both);
}

/* Of eight pixels. Green's weight of 150 is split between the two other channels, so that each pair
 * of bytes has 128 and its sum fits a signed word. One load gives both pairs of four pixels. */
SPECIALISED __m128i luma_of(const uint8_t *in, bool is_rgb)
{
    bytes lower = {0, 1, 3, 4, 6, 7, 9, 10, 2, 1, 5, 4, 8, 7, 11, 10};
    bytes upper = {6, 5, 9, 8, 12, 11, 15, 14, 4, 5, 7, 8, 10, 11, 13, 14};
    __m128i red_first =
        _mm_setr_epi8(77, 51, 77, 51, 77, 51, 77, 51, 29, 99, 29, 99, 29, 99, 29, 99);
    __m128i blue_first = _mm_alignr_epi8(red_first, red_first, 8);
    __m128i a = _mm_maddubs_epi16((__m128i)gather(in, lower), is_rgb ? red_first : blue_first);
    __m128i b = _mm_maddubs_epi16((__m128i)gather(in + 8, upper), is_rgb ? blue_first : red_first);
    words sums = (words)_mm_move_sd((__m128d)b, (__m128d)a) + (words)_mm_alignr_epi8(b, a, 8);
    return (__m128i)((sums + 128) >> 8);
}

/* Of 16 pixels. */
SPECIALISED void store_luma(const uint8_t *in, uint8_t red, uint8_t blue, uint8_t *out)
{
    __m128i first = luma_of(in, red < blue), second = luma_of(in + 3 * (size_t)LANES, red < blue);
    _mm_storeu_si128((__m128i *)out, _mm_packus_epi16(first, second));
}
#else
SPECIALISED void store_alternate(const uint8_t *in, uint8_t start, uint8_t *out)
{
    for (size_t x = 0; x < sizeof(bytes); x++)
        out[x] = in[2 * x + start];
}

SPECIALISED void store_luma(const uint8_t *in, uint8_t red, uint8_t blue, uint8_t *out)
{
    for (size_t x = 0; x < sizeof(bytes); x++)
        out[x] = (uint8_t)unpack_value(red < blue ? PACKING_RGB : PACKING_BGR, in, x);
}
#endif

SPECIALISED size_t unpack_colour(uint8_t red, uint8_t blue, const uint8_t *in, size_t width,
                                 uint8_t *out)
{
    size_t x = 0;
    for (; x + sizeof(bytes) <= width; x += sizeof(bytes)) {
        __builtin_prefetch(in + 3 * x + AHEAD_BYTES);
        store_luma(in + 3 * x, red, blue, out + x);
    }
    return x;
}

/* One byte of each of eight pixels that have four. */
SPECIALISED words every_fourth(const uint8_t *in, uint8_t start)
{
    bytes lower = {0, NIL, 4, NIL, 8, NIL, 12, NIL, NIL, NIL, NIL, NIL, NIL, NIL, NIL, NIL};
    bytes upper = {NIL, NIL, NIL, NIL, NIL, NIL, NIL, NIL, 0, NIL, 4, NIL, 8, NIL, 12, NIL};
    return gather(in, lower + start) | gather(in + sizeof(bytes), upper + start);
}

SPECIALISED size_t unpack_padded_colour(uint8_t red, uint8_t blue, const uint8_t *in, size_t width,
                                        uint8_t *out)
{
    size_t x = 0;
    for (; x + sizeof(bytes) <= width; x += sizeof(bytes)) {
        __builtin_prefetch(in + 4 * x + AHEAD_BYTES);
        words sums[2];
        for (size_t i = 0; i < 2; i++) {
            const uint8_t *pixels = in + 4 * (x + i * LANES);
            sums[i] = 77 * every_fourth(pixels, red) +
                      150 * every_fourth(pixels, (uint8_t)((red + blue) / 2)) +
                      29 * every_fourth(pixels, blue) + 128;
        }
        store_alternate((const uint8_t *)sums, 1, out + x);
    }
    return x;
}

SPECIALISED size_t unpack_alternate(uint8_t start, const uint8_t *in, size_t width, uint8_t *out)
{
    size_t x = 0;
    for (; x + sizeof(bytes) <= width; x += sizeof(bytes)) {
        __builtin_prefetch(in + 2 * x + AHEAD_BYTES);
        store_alternate(in + 2 * x, start, out + x);
    }
    return x;
}

size_t unpack_vectors(enum packing packing, unsigned shift, const uint8_t *in, size_t width,
                      uint8_t *out)
{
    switch (packing) {
    case PACKING_EVEN_BYTES:
        return unpack_alternate(0, in, width, out);
    case PACKING_ODD_BYTES:
        return unpack_alternate(1, in, width, out);
    case PACKING_RGB:
        return unpack_colour(0, 2, in, width, out);
    case PACKING_BGR:
        return unpack_colour(2, 0, in, width, out);
    case PACKING_RGBX:
        return unpack_padded_colour(0, 2, in, width, out);
    case PACKING_BGRX:
        return unpack_padded_colour(2, 0, in, width, out);
    case PACKING_XRGB:
        return unpack_padded_colour(1, 3, in, width, out);
    case PACKING_XBGR:
        return unpack_padded_colour(3, 1, in, width, out);
    case PACKING_WORDS:
        return unpack_words(PACKING_WORDS, 16, shift, in, width, out);
    case PACKING_SWAPPED_WORDS:
        return unpack_words(PACKING_SWAPPED_WORDS, 16, shift, in, width, out);
    case PACKING_MIPI_10:
        return unpack_words(PACKING_MIPI_10, 10, shift, in, width, out);
    case PACKING_MIPI_12:
        return unpack_words(PACKING_MIPI_12, 12, shift, in, width, out);
    case PACKING_STREAM_10:
        return unpack_words(PACKING_STREAM_10, 10, shift, in, width, out);
    case PACKING_PFNC_10:
        return unpack_words(PACKING_PFNC_10, 10, shift, in, width, out);
    case PACKING_PFNC_12:
        return unpack_words(PACKING_PFNC_12, 12, shift, in, width, out);
    case PACKING_GIGE_10:
        return unpack_words(PACKING_GIGE_10, 12, shift, in, width, out);
    case PACKING_GIGE_12:
        return unpack_words(PACKING_GIGE_12, 12, shift, in, width, out);
    default:
        return 0;
    }
}
