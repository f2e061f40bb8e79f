/* Statistics and centroid moments in one pass over the pixels.
 *
 * The inner loop multiplies nothing by a coordinate. It adds weights into column sums, which give
 * the x moments at the end of the tile, and into row sums, which give the y moments at the end of
 * each row. A tile has at most 64 spans of 32 vectors, which the bounds below rest on. */
#include <string.h>

#include "measure/passes/moments/rows.h"
#include "measure/passes/row_avx2.h"

_Static_assert(MOMENTS_TILE_SPANS <= 64 && TILE_VECTORS <= 32, "see the bounds in this file");

/* AVX2 multiplies and compares 16-bit lanes as signed, so 16-bit values are lowered by this. */
enum { BIAS = 32768 };

struct tile_lanes {
    __m256i min, max, area; /* 16-bit lanes. */
    __m256i sum;            /* 32-bit lanes from here on: at most 2^16 * 2^11 each. */
    /* Two squares fill a lane, so `squares` wraps. The sum of their upper halves does not, and
     * the two together give the exact total. */
    __m256i squares, squares_high;
    __m256i wy, wyy, wxy; /* 64-bit lanes. */
    size_t vector_count;
};

/* Lane j takes columns 2j and 2j + 1 of each vector. */
struct row_lanes {
    __m256i pairs;   /* At most 2^22. */
    __m256i running; /* The sum of `pairs` after each vector: it weighs a pair by its distance. */
    __m256i odd;
};

struct column_lanes {
    __m256i even, odd; /* At most 2^22. */
};

struct kernel {
    size_t sample_bytes;
    enum weighting weighting;
    __m256i below_threshold;
    struct column_lanes *columns;
};

static inline __m256i pair_columns(size_t vector)
{
    return _mm256_add_epi32(_mm256_set1_epi32((int)(vector * VECTOR_PIXELS)),
                            _mm256_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14));
}

/* Pixels outside the span are 0 in `values` and all ones in `for_min`. */
SPECIALISED void add_vector(const struct kernel *kernel, struct tile_lanes *tile,
                            struct row_lanes *row, size_t vector, __m256i values, __m256i for_min)
{
    bool is_wide = kernel->sample_bytes == 2;
    tile->min = _mm256_min_epu16(tile->min, for_min);
    tile->max = _mm256_max_epu16(tile->max, values);

    __m256i lowered = _mm256_xor_si256(values, _mm256_set1_epi16(is_wide ? INT16_MIN : 0));
    __m256i squares = _mm256_madd_epi16(lowered, lowered);
    tile->squares = _mm256_add_epi32(tile->squares, squares);
    if (is_wide)
        tile->squares_high = _mm256_add_epi32(tile->squares_high, _mm256_srli_epi32(squares, 16));
    if (kernel->weighting != WEIGH_ALL) /* Then the weights add up to the sum anyway. */
        tile->sum = _mm256_add_epi32(tile->sum, _mm256_madd_epi16(lowered, _mm256_set1_epi16(1)));
    if (kernel->weighting == WEIGH_NONE)
        return;

    if (kernel->weighting == WEIGH_ABOVE_THRESHOLD) {
        __m256i is_lit = _mm256_cmpgt_epi16(lowered, kernel->below_threshold);
        tile->area = _mm256_sub_epi16(tile->area, is_lit);
        values &= is_lit;
    }
    __m256i even = values & _mm256_set1_epi32(UINT16_MAX), odd = _mm256_srli_epi32(values, 16);
    struct column_lanes *column = &kernel->columns[vector];
    column->even = _mm256_add_epi32(column->even, even);
    column->odd = _mm256_add_epi32(column->odd, odd);
    row->pairs = _mm256_add_epi32(row->pairs, _mm256_add_epi32(even, odd));
    row->running = _mm256_add_epi32(row->running, row->pairs);
    row->odd = _mm256_add_epi32(row->odd, odd);
}

SPECIALISED void add_masked(const struct kernel *kernel, struct tile_lanes *tile,
                            struct row_lanes *row, size_t vector, __m256i values, __m256i mask)
{
    add_vector(kernel, tile, row, vector, values & mask, values | ~mask);
}

/* Adds neighbouring 32-bit lanes, into the halves that _mm256_mul_epu32 reads. */
static inline __m256i fold_pairs(__m256i lanes)
{
    return _mm256_add_epi32(lanes, _mm256_srli_epi64(lanes, 32));
}

SPECIALISED void finish_row(struct tile_lanes *tile, const struct row_lanes *row, size_t end_vector,
                            int y)
{
    /* The sum of w * x: at most 2^22 * 264 a lane, so two lanes still fit in 32 bits. */
    __m256i wx = _mm256_mullo_epi32(row->pairs, pair_columns(end_vector));
    wx = _mm256_add_epi32(_mm256_sub_epi32(wx, _mm256_slli_epi32(row->running, 4)), row->odd);

    __m256i ys = _mm256_set1_epi32(y);
    __m256i wy = _mm256_mul_epu32(fold_pairs(row->pairs), ys); /* Below 2^29. */
    tile->wy = _mm256_add_epi64(tile->wy, wy);
    tile->wyy = _mm256_add_epi64(tile->wyy, _mm256_mul_epu32(wy, ys));
    tile->wxy = _mm256_add_epi64(tile->wxy, _mm256_mul_epu32(fold_pairs(wx), ys));
}

SPECIALISED void add_row(const struct kernel *kernel, struct tile_lanes *tile,
                         const struct row *row, uint32_t y)
{
    struct row_lanes lanes = {0};
    size_t vector = row->first_whole;
    if (row->has_head)
        add_masked(kernel, tile, &lanes, vector - 1,
                   row_load(row, vector - 1, kernel->sample_bytes), row_head_mask(row));
    for (; vector < row->end_whole; vector++) {
        __m256i values = row_load(row, vector, kernel->sample_bytes);
        add_vector(kernel, tile, &lanes, vector, values, values);
    }
    if (row->has_tail) {
        add_masked(kernel, tile, &lanes, vector, row_load(row, vector, kernel->sample_bytes),
                   row_tail_mask(row));
        vector++;
    }

    tile->vector_count += vector - row->begin / VECTOR_PIXELS;
    if (kernel->weighting != WEIGH_NONE)
        finish_row(tile, &lanes, vector, (int)y);
}

static inline uint64_t total_64(__m256i lanes)
{
    __m128i half = _mm_add_epi64(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    return (uint64_t)_mm_cvtsi128_si64(_mm_add_epi64(half, _mm_unpackhi_epi64(half, half)));
}

/* Modulo 2^32. */
static inline uint32_t total_32(__m256i lanes)
{
    return (uint32_t)total_64(fold_pairs(lanes));
}

static inline uint16_t smallest_16(__m256i lanes)
{
    __m128i half = _mm_min_epu16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    return (uint16_t)_mm_cvtsi128_si32(_mm_minpos_epu16(half));
}

/* Adds the products of all eight 32-bit lanes into four 64-bit ones. */
static inline __m256i add_products(__m256i total, __m256i a, __m256i b)
{
    __m256i upper = _mm256_mul_epu32(_mm256_srli_epi64(a, 32), _mm256_srli_epi64(b, 32));
    return _mm256_add_epi64(total, _mm256_add_epi64(_mm256_mul_epu32(a, b), upper));
}

static inline void finish_columns(const struct column_lanes *columns, size_t count,
                                  struct tile_moments *moments)
{
    __m256i w = {0}, odd = {0}, wx = {0}, wxx = {0};
    for (size_t vector = 0; vector < count; vector++) {
        /* With x the even column: x^2 even + (x + 1)^2 odd = x (x pair + 2 odd) + odd. The
         * bracket is at most 1022 * 64 * 65535, just below 2^32. */
        __m256i x = pair_columns(vector);
        __m256i pair = _mm256_add_epi32(columns[vector].even, columns[vector].odd);
        __m256i bracket = _mm256_add_epi32(_mm256_mullo_epi32(x, pair),
                                           _mm256_slli_epi32(columns[vector].odd, 1));
        w = _mm256_add_epi32(w, pair);
        odd = _mm256_add_epi32(odd, columns[vector].odd);
        wx = add_products(wx, x, pair);
        wxx = add_products(wxx, x, bracket);
    }
    moments->w = total_32(w);
    moments->wx = total_64(wx) + total_32(odd);
    moments->wxx = total_64(wxx) + total_32(odd);
}

SPECIALISED void finish_tile(const struct kernel *kernel, const struct tile_lanes *lanes,
                             const struct tile *tile, struct tile_moments *moments)
{
    *moments = (struct tile_moments){.min = smallest_16(lanes->min),
                                     .max = (uint16_t)~smallest_16(~lanes->max)};
    if (kernel->weighting != WEIGH_NONE) {
        finish_columns(kernel->columns, tile_vector_count(tile), moments);
        moments->wy = total_64(lanes->wy);
        moments->wyy = total_64(lanes->wyy);
        moments->wxy = total_64(lanes->wxy);
        moments->area = kernel->weighting == WEIGH_ALL
                            ? tile->pixel_count
                            : total_32(_mm256_madd_epi16(lanes->area, _mm256_set1_epi16(1)));
    }

    /* Every lane was lowered, the masked zeros too. Undo it: v^2 = (v - b)^2 + 2 b v - b^2. */
    uint64_t bias = kernel->sample_bytes == 2 ? BIAS : 0;
    uint64_t lane_count = lanes->vector_count * VECTOR_PIXELS;
    moments->sum = kernel->weighting == WEIGH_ALL
                       ? moments->w
                       : total_32(lanes->sum) + (uint32_t)(bias * lane_count);
    uint64_t high = (uint64_t)total_32(lanes->squares_high) << 16;
    uint32_t low = total_32(lanes->squares) - (uint32_t)high;
    moments->squares = high + low + 2 * bias * moments->sum - bias * bias * lane_count;
}

SPECIALISED void sum_moments(const struct cpu_frame *frame, const struct tile *tile,
                             const struct span *spans, void *sums, size_t sample_bytes,
                             enum weighting weighting)
{
    struct column_lanes columns[TILE_VECTORS];
    if (weighting != WEIGH_NONE)
        memset(columns, 0, tile_vector_count(tile) * sizeof columns[0]);

    int below =
        sample_bytes == 2 ? tile->threshold - 1 - BIAS : MIN(tile->threshold - 1, UINT8_MAX);
    struct kernel kernel = {sample_bytes, weighting, _mm256_set1_epi16((short)below), columns};
    struct tile_lanes lanes = {.min = _mm256_set1_epi16(-1)};
    add_rows(&kernel, &lanes, frame, tile, spans, sample_bytes);
    finish_tile(&kernel, &lanes, tile, sums);
}

DEFINE_WEIGHTED_KERNEL(avx2_moments, sum_moments)
