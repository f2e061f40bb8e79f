/* Runs each vector kernel once between two calls of `mark`, and prints its name and its pixels.
 * test_arm.py counts the instructions between the marks in QEMU's trace. */
#include <stdio.h>

#include "cpu/kernels.h"
#include "frame/unpack.h"

#ifdef __aarch64__
#define KERNEL(pass) neon_##pass
#else
#define KERNEL(pass) avx2_##pass
#endif

enum { WIDTH = 256, ROW = 1280 };

static uint8_t pixels[2 * WIDTH * (MOMENTS_TILE_SPANS + 1)];
static uint32_t lines[sizeof pixels / 64];
static _Alignas(SUMS_ALIGNMENT) uint8_t sums[2 * ROW];

__attribute__((noinline)) static void mark(void)
{
    __asm__ volatile("" ::: "memory");
}

static void trace_pass(const char *name, cpu_kernel *kernel, uint16_t weighting)
{
    struct span spans[MOMENTS_TILE_SPANS + SPAN_LOOKAHEAD] = {0};
    for (size_t y = 0; y < MOMENTS_TILE_SPANS; y++)
        spans[y] = (struct span){0, (uint16_t)y, WIDTH};
    struct tile tile = {.pixel_count = WIDTH * MOMENTS_TILE_SPANS,
                        .span_count = MOMENTS_TILE_SPANS,
                        .width = WIDTH,
                        .threshold = weighting == WEIGH_ABOVE_THRESHOLD,
                        .weighting = weighting};
    for (uint32_t sample_bytes = 2; sample_bytes > 0; sample_bytes--) {
        struct plane plane = plane_make(WIDTH, MOMENTS_TILE_SPANS, sample_bytes);
        struct fetch fetch = {lines, lines + COUNT_OF(lines),
                              (sample_bytes << FETCH_FRACTION_BITS) / 64};
        mark();
        kernel(&(struct cpu_frame){&plane, pixels, .fetch = &fetch}, &tile, spans, sums);
        mark();
        printf("%s, %u bits: %u\n", name, 8 * sample_bytes, tile.pixel_count);
    }
}

static void trace_unpacking(const char *name, enum packing packing, unsigned shift)
{
    mark();
    unpack_row(packing, shift, pixels, ROW, sums);
    mark();
    printf("%s: %d\n", name, ROW);
}

int main(void)
{
    trace_pass("rectangle, stats", vector_moments, WEIGH_NONE);
    trace_pass("rectangle, centroid", vector_moments, WEIGH_ALL);
    trace_pass("rectangle, centroid above a threshold", vector_moments, WEIGH_ABOVE_THRESHOLD);
    trace_pass("stats", KERNEL(moments), WEIGH_NONE);
    trace_pass("centroid", KERNEL(moments), WEIGH_ALL);
    trace_pass("centroid above a threshold", KERNEL(moments), WEIGH_ABOVE_THRESHOLD);
    trace_pass("columns", KERNEL(columns), WEIGH_NONE);
    trace_unpacking("Y10 shifted", PACKING_WORDS, 4);
    trace_unpacking("Y16_BE", PACKING_SWAPPED_WORDS, 0);
    trace_unpacking("Y10P", PACKING_MIPI_10, 0);
    trace_unpacking("Y12P", PACKING_MIPI_12, 0);
    trace_unpacking("YUYV", PACKING_EVEN_BYTES, 0);
    trace_unpacking("RGB24", PACKING_RGB, 0);
    return 0;
}
