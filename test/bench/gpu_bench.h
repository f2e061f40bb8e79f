/* The GPU benchmark. Each part prints a table, after checking its variants against the scalar sums.
 */
#pragma once

#include "cuda/device.h"

struct gpu_options {
    uint32_t batch_frames;
    size_t pool_bytes; /* Frames rotate through this much, so that none is found in a cache. */
    unsigned rounds;   /* The variants take turns, and each figure is the median of its rounds. */
    unsigned latency_samples;
};

MUST_USE bool gpu_bench_kernels(const struct device *device, const struct gpu_options *options,
                                struct error *err);
MUST_USE bool gpu_bench_measurements(const struct device *device, const struct gpu_options *options,
                                     struct error *err);
MUST_USE bool gpu_bench_latency(const struct device *device, const struct gpu_options *options,
                                struct error *err);

/* Sorts the samples. */
double quantile(double *samples, size_t count, double fraction);

/* Whether `sums` are the scalar kernels' for these consecutive frames. `variant` is for the error.
 */
MUST_USE bool check_sums(const struct plan *plan, const uint8_t *frames, uint32_t frame_count,
                         const uint8_t *sums, const char *variant, struct error *err);
