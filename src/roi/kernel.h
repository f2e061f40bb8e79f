/* For the authors of CPU kernels: what a kernel is given, and helpers that walk a tile.
 *
 * Each pass has a scalar kernel, which is its definition. It may also have a vector kernel, in
 * files named vector*.c, avx2*.c or neon*.c, which the Makefile builds only for processors that
 * have those instructions. */
#pragma once

#include <string.h>

#include "frame/plane.h"
#include "roi/tile.h"

enum { FETCH_FRACTION_BITS = 16 };

/* The cache lines of the next work chunk, which a kernel prefetches as it works on this one.
 * cpu/work_chunks.h says why they come from a list. All zeros fetches nothing. */
struct fetch {
    const uint32_t *next, *end; /* Offsets into the frame. */
    size_t lines_per_pixel;     /* With FETCH_FRACTION_BITS. */
};

/* How many lines to prefetch while summing so many pixels. They are rounded up, since a count that
 * varied from call to call would be mispredicted. */
static inline size_t fetch_lines_due(const struct fetch *fetch, size_t pixels)
{
    size_t due =
        (pixels * fetch->lines_per_pixel + (1 << FETCH_FRACTION_BITS) - 1) >> FETCH_FRACTION_BITS;
    return MIN(due, (size_t)(fetch->end - fetch->next));
}

/* A kernel calls this as it goes, for all the pixels of its tile. */
static inline __attribute__((always_inline)) void fetch_for(struct fetch *fetch,
                                                            const uint8_t *frame, size_t pixels)
{
    const uint32_t *line = fetch->next;
    for (size_t due = fetch_lines_due(fetch, pixels); due > 0; due--)
        __builtin_prefetch(frame + *line++);
    fetch->next = line;
}

struct cpu_frame {
    const struct plane *plane;
    const uint8_t *pixels;
    const uint8_t *previous;            /* The frame before; for the first, this one. */
    const struct plane *previous_plane; /* Its stride may differ. */
    struct correction_maps maps;
    uint16_t *corrected;
    struct fetch *fetch; /* For passes with `fetches_from_list`. */
};

/* `spans` are the tile's own, and `sums` is the place of its sums. */
typedef void cpu_kernel(const struct cpu_frame *frame, const struct tile *tile,
                        const struct span *spans, void *sums);

/* A pass's vector kernel, or NULL on a processor that has none. */
#if defined __x86_64__ || defined __aarch64__
#define VECTOR_KERNEL(name) name
#else
#define VECTOR_KERNEL(name) NULL
#endif

static inline uint16_t sample_at(const uint8_t *pixels, const struct plane *plane, size_t x,
                                 size_t y)
{
    const uint8_t *row = pixels + y * plane->stride;
    return plane->sample_bytes == 2 ? ((const uint16_t *)row)[x] : row[x];
}

static inline uint16_t pixel_at(const struct cpu_frame *frame, size_t x, size_t y)
{
    return sample_at(frame->pixels, frame->plane, x, y);
}

/* A loop over `span`, and within it over `x`, a column of the frame. */
#define FOR_EACH_PIXEL(tile, spans)                                                                \
    for (const struct span *span = (spans); span < (spans) + (tile)->span_count; span++)           \
        for (uint32_t x = span->x; x < (uint32_t)span->x + span->length; x++)

/* Kernels are written once and specialised by constant arguments. */
#define SPECIALISED static inline __attribute__((always_inline))

SPECIALISED const uint8_t *span_pixels(const uint8_t *pixels, size_t stride,
                                       const struct span *span, size_t sample_bytes)
{
    return pixels + span->y * stride + span->x * sample_bytes;
}

/* Defines the cpu_kernel `name`, with a copy of `body` for each sample size. */
#define DEFINE_KERNEL(name, body)                                                                  \
    cpu_kernel name;                                                                               \
    void name(const struct cpu_frame *frame, const struct tile *tile, const struct span *spans,    \
              void *sums)                                                                          \
    {                                                                                              \
        if (frame->plane->sample_bytes == 2)                                                       \
            body(frame, tile, spans, sums, 2);                                                     \
        else                                                                                       \
            body(frame, tile, spans, sums, 1);                                                     \
    }
