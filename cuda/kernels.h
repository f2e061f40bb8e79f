/* What the host code and the kernels agree on. Compiled as C and as CUDA C++.
 *
 * Kernels are integer-only C++14 and include no system header but <stdint.h>, so that they build
 * with CUDA 10.2. Each writes all of the sums that it owns, so nothing is cleared beforehand, and
 * no two blocks write one address. */
#pragma once

#ifndef __cplusplus
#include <stdbool.h>
#endif

#include "roi/tile.h"

enum {
    WARP_THREADS = 32,
    BLOCK_THREADS = 256, /* A TX2 has 32,768 registers for a block. */
    BLOCK_WARPS = BLOCK_THREADS / WARP_THREADS,
    CHUNK_BYTES = 16, /* What a thread loads at once. */
};

/* A tile of the plan, or where sums are by column, some of its columns with all of its spans. */
struct device_tile {
    struct tile tile;
    bool is_rectangle; /* One span in each row, which has all the columns. */
};

/* The one argument of every kernel. One launch covers every tile of a pass in every frame of a
 * batch: blockIdx.y is the frame, and blockIdx.x takes one large tile or, past those, a small
 * tile for each of its warps. */
struct kernel_job {
    const uint8_t *frames;
    uint64_t slot_bytes;
    uint32_t stride, slot_count, first_slot;
    bool has_previous;               /* As in a struct batch. */
    const struct device_tile *tiles; /* The large ones first. */
    const struct span *spans;
    uint32_t tile_count, large_tile_count;
    uint8_t *sums;
    uint32_t sums_bytes;  /* Of one frame. */
    uint8_t *mapped_sums; /* Where the publish kernel copies them. */

    /* For the correction pass: its maps, and the ring that it fills. */
    struct correction_maps maps;
    uint8_t *corrected;
    uint64_t corrected_slot_bytes;
    uint32_t corrected_slot_count, first_corrected_slot;

    /* For the shift kernel, which takes one band of rows from `frames` to `corrected`. */
    uint32_t band_bytes, shift;
};

/* Defines `name`, the function by which a pass finds its kernel for each sample size. NVRTC, which
 * stands for CUDA 10.2 in the tests, takes no host function. */
#ifdef __CUDACC_RTC__
#define EXPORT_KERNEL(name, kernel)
#else
/* NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot stand in parentheses. */
#define EXPORT_KERNEL(name, kernel)                                                                \
    extern "C" const void *name(uint32_t sample_bytes)                                             \
    {                                                                                              \
        return sample_bytes == 2 ? (const void *)kernel<uint16_t> : (const void *)kernel<uint8_t>; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#ifdef __cplusplus
extern "C" {
#endif
const void *publish_kernel(void);
const void *shift_kernel(void);
#ifdef __cplusplus
}
#endif
#endif
