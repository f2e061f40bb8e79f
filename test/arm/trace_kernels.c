/* Runs each vector kernel once between two calls of `mark`, and prints its name and its pixels.
 * test_arm.py counts the instructions between the marks in QEMU's trace. */
#include <stdio.h>

#include "frame/unpack.h"
#include "measure/passes/moments/kernels.h"

#ifdef __aarch64__
#define KERNEL(pass) neon_##pass
#else
#define KERNEL(pass) avx2_##pass
#endif

cpu_kernel vector_columns;

enum { WIDTH = 256, ROW = 1280 };

static uint8_t pixels[2 * WIDTH * (MOMENTS_TILE_SPANS + 1)];
static uint32_t lines[sizeof pixels / 64];
static _Alignas(SUMS_ALIGNMENT) uint8_t sums[2 * ROW];

__attribute__((noinline)) static void mark(void)
{
    __asm__ volatile("" ::: "memory");
}

static void trace_pass(const char *name, cpu_kernel *kernel, uint16_t weighting, uint16_t width,
                       uint16_t height)
{
    struct span spans[MOMENTS_TILE_SPANS + SPAN_LOOKAHEAD] = {0};
    for (size_t y = 0; y < height; y++)
        spans[y] = (struct span){0, (uint16_t)y, width};
    struct tile tile = {.pixel_count = (uint32_t)width * height,
                        .span_count = height,
                        .width = width,
                        .threshold = weighting == WEIGH_ABOVE_THRESHOLD,
                        .options[OPTION_WEIGHTING] = weighting};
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
    static const char *const jobs[] = {"stats", "centroid", "centroid above a threshold"};
    for (size_t weighting = 0; weighting < COUNT_OF(jobs); weighting++) {
        char name[64];
        trace_pass(jobs[weighting], KERNEL(moments), (uint16_t)weighting, WIDTH,
                   MOMENTS_TILE_SPANS);
        snprintf(name, sizeof name, "%s, 16x16 by rows", jobs[weighting]);
        trace_pass(name, KERNEL(moments), (uint16_t)weighting, 16, 16);
        snprintf(name, sizeof name, "%s, 16x16 as a block", jobs[weighting]);
        trace_pass(name, vector_moments, (uint16_t)weighting, 16, 16);
    }
    trace_pass("columns", vector_columns, WEIGH_NONE, WIDTH, MOMENTS_TILE_SPANS);
    trace_unpacking("Y10 shifted", PACKING_WORDS, 4);
    trace_unpacking("Y16_BE", PACKING_SWAPPED_WORDS, 0);
    trace_unpacking("Y10P", PACKING_MIPI_10, 0);
    trace_unpacking("Y12P", PACKING_MIPI_12, 0);
    trace_unpacking("YUYV", PACKING_EVEN_BYTES, 0);
    trace_unpacking("RGB24", PACKING_RGB, 0);
    return 0;
}
