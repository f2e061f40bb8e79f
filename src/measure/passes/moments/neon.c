/* Statistics and centroid moments in one pass over the pixels, by the method of avx2.c:
 * column sums give the x moments, and row sums the y moments.
 *
 * A Cortex-A57 has one pipe that multiplies and one that accumulates pairs, so the inner loop
 * multiplies only for the squares. A tile has at most 64 spans of 32 vectors, which the bounds
 * below rest on. */
#include "measure/passes/moments/rows.h"
#include "measure/passes/row_neon.h"

_Static_assert(MOMENTS_TILE_SPANS <= 64 && TILE_VECTORS <= 32, "see the bounds in this file");

struct tile_lanes {
    uint16x8_t min, max; /* Lanes of a pixel's width. */
    uint16x8_t area;
    uint32x4_t sum;                    /* At most 2^16 * 2^13. */
    uint32x4_t byte_squares;           /* At most 2^16 * 2^13. */
    uint64x2_t squares, other_squares; /* Two, so that neither waits for the other. */
    uint64x2_t wy, wyy, wxy;
};

/* Lane j of `low` takes columns 2j and 2j + 1 of each vector, and that of `high` the two that are
 * 8 further on. `running` and `odd` take both. */
struct row_lanes {
    uint32x4_t low, high; /* At most 2^22. */
    uint32x4_t running; /* The sum of those after each vector: it weighs a pair by its distance. */
    uint32x4_t odd;
    /* 8-bit pixels gather in these first: at most 2 * 255 * 32. */
    uint16x8_t byte_pairs, byte_odd, byte_sum;
    uint8x16_t byte_area;
};

struct kernel {
    size_t sample_bytes;
    enum weighting weighting;
    uint16x8_t below_threshold; /* In lanes of a pixel's width. */
    union column_sums *columns;
};

SPECIALISED uint64x2_t add_squares(uint64x2_t total, uint16x8_t values)
{
    total = vpadalq_u32(total, vmull_u16(vget_low_u16(values), vget_low_u16(values)));
    return vpadalq_u32(total, vmull_high_u16(values, values));
}

SPECIALISED void add_words(const struct kernel *kernel, struct tile_lanes *tile,
                           struct row_lanes *row, size_t vector, struct vector values,
                           struct vector for_min)
{
    tile->min = vminq_u16(tile->min, vminq_u16(for_min.low, for_min.high));
    tile->max = vmaxq_u16(tile->max, vmaxq_u16(values.low, values.high));
    tile->squares = add_squares(tile->squares, values.low);
    tile->other_squares = add_squares(tile->other_squares, values.high);
    if (kernel->weighting != WEIGH_ALL) /* Then the weights add up to the sum anyway. */
        tile->sum = vpadalq_u16(vpadalq_u16(tile->sum, values.low), values.high);
    if (kernel->weighting == WEIGH_NONE)
        return;

    if (kernel->weighting == WEIGH_ABOVE_THRESHOLD) {
        struct vector is_lit = {vcgtq_u16(values.low, kernel->below_threshold),
                                vcgtq_u16(values.high, kernel->below_threshold)};
        tile->area -= is_lit.low + is_lit.high;
        values = vector_and(values, is_lit);
    }
    columns_add(kernel->columns, vector, values, 2);
    row->low = vpadalq_u16(row->low, values.low);
    row->high = vpadalq_u16(row->high, values.high);
    row->running += row->low + row->high;
    row->odd = vsraq_n_u32(row->odd, vreinterpretq_u32_u16(values.low), 16);
    row->odd = vsraq_n_u32(row->odd, vreinterpretq_u32_u16(values.high), 16);
}

SPECIALISED void add_bytes(const struct kernel *kernel, struct tile_lanes *tile,
                           struct row_lanes *row, size_t vector, uint8x16_t values,
                           uint8x16_t for_min)
{
    tile->min = AS_WORDS(vminq_u8(AS_BYTES(tile->min), for_min));
    tile->max = AS_WORDS(vmaxq_u8(AS_BYTES(tile->max), values));
    tile->byte_squares =
        vpadalq_u16(tile->byte_squares, vmull_u8(vget_low_u8(values), vget_low_u8(values)));
    tile->byte_squares = vpadalq_u16(tile->byte_squares, vmull_high_u8(values, values));
    if (kernel->weighting != WEIGH_ALL)
        row->byte_sum = vpadalq_u8(row->byte_sum, values);
    if (kernel->weighting == WEIGH_NONE)
        return;

    if (kernel->weighting == WEIGH_ABOVE_THRESHOLD) {
        uint8x16_t is_lit = vcgtq_u8(values, AS_BYTES(kernel->below_threshold));
        row->byte_area -= is_lit;
        values &= is_lit;
    }
    columns_add(kernel->columns, vector, (struct vector){.low = AS_WORDS(values)}, 1);
    row->byte_pairs = vpadalq_u8(row->byte_pairs, values);
    row->running = vaddw_u16(row->running, vget_low_u16(row->byte_pairs));
    row->running = vaddw_high_u16(row->running, row->byte_pairs);
    row->byte_odd = vsraq_n_u16(row->byte_odd, AS_WORDS(values), 8);
}

/* Pixels outside the span are 0 in `values` and all ones in `for_min`. */
SPECIALISED void add_vector(const struct kernel *kernel, struct tile_lanes *tile,
                            struct row_lanes *row, size_t vector, struct vector values,
                            struct vector for_min)
{
    if (kernel->sample_bytes == 2)
        add_words(kernel, tile, row, vector, values, for_min);
    else
        add_bytes(kernel, tile, row, vector, AS_BYTES(values.low), AS_BYTES(for_min.low));
}

SPECIALISED void add_masked(const struct kernel *kernel, struct tile_lanes *tile,
                            struct row_lanes *row, size_t vector, struct vector values,
                            struct vector mask)
{
    add_vector(kernel, tile, row, vector, vector_and(values, mask),
               (struct vector){values.low | ~mask.low, values.high | ~mask.high});
}

SPECIALISED void widen_row(const struct kernel *kernel, struct tile_lanes *tile,
                           struct row_lanes *row)
{
    if (kernel->weighting != WEIGH_ALL)
        tile->sum = vpadalq_u16(tile->sum, row->byte_sum);
    if (kernel->weighting == WEIGH_ABOVE_THRESHOLD)
        tile->area = vpadalq_u8(tile->area, row->byte_area);
    row->low = vmovl_u16(vget_low_u16(row->byte_pairs));
    row->high = vmovl_high_u16(row->byte_pairs);
    row->odd = vaddl_u16(vget_low_u16(row->byte_odd), vget_high_u16(row->byte_odd));
}

SPECIALISED uint64x2_t add_products(uint64x2_t total, uint32x4_t a, uint32x4_t b)
{
    return vmlal_high_u32(vmlal_u32(total, vget_low_u32(a), vget_low_u32(b)), a, b);
}

SPECIALISED void finish_row(struct tile_lanes *tile, const struct row_lanes *row, size_t end_vector,
                            uint32_t y)
{
    /* The sum of w * x: a lane has 128 columns, whose x add up to 33,088 at most. */
    uint32x4_t pairs = row->low + row->high;
    uint32x4_t end = (uint32x4_t){0, 2, 4, 6} + (uint32_t)(end_vector * VECTOR_PIXELS);
    uint32x4_t wx = pairs * end + ((row->high - row->running - row->running) << 3) + row->odd;

    uint32x4_t ys = vdupq_n_u32(y), wy = pairs * ys; /* Below 2^29. */
    tile->wy = vpadalq_u32(tile->wy, wy);
    tile->wyy = add_products(tile->wyy, wy, ys);
    tile->wxy = add_products(tile->wxy, wx, ys);
}

SPECIALISED void add_row(const struct kernel *kernel, struct tile_lanes *tile,
                         const struct row *row, uint32_t y)
{
    struct row_lanes lanes = {0};
    size_t vector = row->first_whole, sample_bytes = kernel->sample_bytes;
    if (row->has_head)
        add_masked(kernel, tile, &lanes, vector - 1, row_load(row, vector - 1, sample_bytes),
                   row_head_mask(row, sample_bytes));
    for (; vector < row->end_whole; vector++) {
        struct vector values = row_load(row, vector, sample_bytes);
        add_vector(kernel, tile, &lanes, vector, values, values);
    }
    if (row->has_tail) {
        add_masked(kernel, tile, &lanes, vector, row_load(row, vector, sample_bytes),
                   row_tail_mask(row, sample_bytes));
        vector++;
    }

    if (sample_bytes == 1)
        widen_row(kernel, tile, &lanes);
    if (kernel->weighting != WEIGH_NONE)
        finish_row(tile, &lanes, vector, y);
}

SPECIALISED void finish_columns(const struct kernel *kernel, size_t width,
                                struct tile_moments *moments)
{
    uint32x4_t w = {0}, xs = {0, 1, 2, 3};
    uint64x2_t wx = {0}, wxx = {0};
    for (size_t x = 0; x < width; x += 4, xs += 4) {
        uint32x4_t sums = columns_at(kernel->columns, x, kernel->sample_bytes);
        uint32x4_t weighted = sums * xs; /* At most 2^22 * 511. */
        w += sums;
        wx = vpadalq_u32(wx, weighted);
        wxx = add_products(wxx, weighted, xs);
    }
    moments->w = vaddvq_u32(w);
    moments->wx = vaddvq_u64(wx);
    moments->wxx = vaddvq_u64(wxx);
}

SPECIALISED void finish_tile(const struct kernel *kernel, const struct tile_lanes *lanes,
                             const struct tile *tile, struct tile_moments *moments)
{
    bool is_wide = kernel->sample_bytes == 2;
    *moments = (struct tile_moments){
        .min = is_wide ? vminvq_u16(lanes->min) : vminvq_u8(AS_BYTES(lanes->min)),
        .max = is_wide ? vmaxvq_u16(lanes->max) : vmaxvq_u8(AS_BYTES(lanes->max)),
        .squares = is_wide ? vaddvq_u64(lanes->squares + lanes->other_squares)
                           : vaddlvq_u32(lanes->byte_squares),
    };
    if (kernel->weighting != WEIGH_NONE) {
        finish_columns(kernel, tile->width, moments);
        moments->wy = vaddvq_u64(lanes->wy);
        moments->wyy = vaddvq_u64(lanes->wyy);
        moments->wxy = vaddvq_u64(lanes->wxy);
        moments->area =
            kernel->weighting == WEIGH_ALL ? tile->pixel_count : vaddlvq_u16(lanes->area);
    }
    moments->sum = kernel->weighting == WEIGH_ALL ? moments->w : vaddvq_u32(lanes->sum);
}

SPECIALISED void sum_moments(const struct cpu_frame *frame, const struct tile *tile,
                             const struct span *spans, void *sums, size_t sample_bytes,
                             enum weighting weighting)
{
    union column_sums columns;
    if (weighting != WEIGH_NONE)
        columns_clear(&columns, tile, sample_bytes);

    uint16_t below = (uint16_t)(tile->threshold - 1);
    struct kernel kernel = {sample_bytes, weighting,
                            sample_bytes == 2
                                ? vdupq_n_u16(below)
                                : AS_WORDS(vdupq_n_u8((uint8_t)MIN(below, UINT8_MAX))),
                            &columns};
    struct tile_lanes lanes = {.min = vdupq_n_u16(UINT16_MAX)};
    add_rows(&kernel, &lanes, frame, tile, spans, sample_bytes);
    finish_tile(&kernel, &lanes, tile, sums);
}

DEFINE_WEIGHTED_KERNEL(neon_moments, sum_moments)
