/* A plan as the GPU runs it: its tiles, maps and masks in device memory, and the rows to upload. */
#pragma once

#include "cuda/device.h"
#include "cuda/kernels.h"
#include "roi/tasks.h"

/* Rows go up in at most this many bands, so the calls for a batch do not grow with the ROIs. */
enum { MAX_UPLOAD_BANDS = 4 };

struct row_band {
    uint32_t first, count;
};

struct row_bands {
    struct row_band list[MAX_UPLOAD_BANDS];
    size_t count;
};

struct device_pass {
    const void *kernel;
    enum channel channel;
    bool reads_corrected;
    struct device_tile *tiles;
    struct span *spans; /* In the same allocation. */
    uint32_t tile_count, large_tile_count;
};

/* The correction's maps, and a small ring for the corrected frames. Only the compute stream touches
 * that ring, one batch after the other, so it holds one batch and the frame before it. */
struct device_correction {
    uint8_t *memory;
    struct correction_maps maps;
    uint8_t *frames;
    uint32_t slot_count; /* 0 without a correction. */
};

struct device_plan {
    struct device_pass passes[PLAN_MAX_PASSES];
    size_t pass_count;
    struct device_correction correction;
    uint8_t *masks; /* Of the GPU's tasks, one after the other. */
    struct row_bands bands[CHANNEL_COUNT];
};

/* `loaded` starts as all zeros. Blocks. Free it whatever the result. */
MUST_USE bool device_plan_load(struct device_plan *loaded, const struct plan *plan,
                               uint32_t max_batch, const struct device *device, struct error *err);
void device_plan_free(struct device_plan *loaded);

/* One launch for each pass that has tiles. `batch_job` brings the sums' place, and `frames` each
 * channel's frames. */
MUST_USE bool device_plan_launch(const struct device_plan *loaded, struct kernel_job batch_job,
                                 const struct frame_slots frames[CHANNEL_COUNT],
                                 uint32_t frame_count, cudaStream_t stream, struct error *err);
