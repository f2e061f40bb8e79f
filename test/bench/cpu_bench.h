/* The C side of bench.py: the CPU back end on one workload, as the process thread runs it. */
#pragma once

#include "roi/plan.h"

struct bench;

/* Mirrored by `Description` in workload.py. */
struct description {
    struct bench *bench;
    uint8_t *frames;
    struct record_header *record;
    const char *kernels;
    uint64_t slot_bytes, slot_count, stride, width, height, sample_bytes, roi_count, record_bytes;
};

bool bench_open(size_t workload, bool with_centroid, uint32_t threads, size_t pool_bytes,
                struct description *out);

/* A square grid over a whole frame of 16 bits. Mirrored by `Job` in grid_job.py. */
struct grid_job {
    const char *measures;
    uint32_t width, height, cells, frames, threshold;
    bool is_share;
};

bool bench_open_grid(const struct grid_job *job, struct description *out);
bool bench_take_reference(struct bench *bench, uint32_t slot); /* At most once. */
void bench_box(const struct bench *bench, size_t roi, struct box *box);
void bench_mask(const struct bench *bench, uint8_t *mask);
bool bench_measure(struct bench *bench, const uint32_t *slots, size_t count);
void bench_close(struct bench *bench);
