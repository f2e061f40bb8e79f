/* Descriptors: all that the rest of the program knows about a measurement.
 *
 * A built-in measurement names passes, which sum the pixels of each tile in integers, and derives
 * its fields from those sums. A plugin has no passes, and takes whole batches of frames instead.
 *
 * Threads: `derive`, `derive_group` and `run` are real-time: they must not allocate or block. The
 *          other functions run while a plan is compiled or destroyed. */
#pragma once

#include "config/section.h"
#include "roi/kernel.h"
#include "roi/tiling.h"
#include "roicast/plugin.h"
#include "wire/record.h"

struct measurement;
struct plan;
struct plan_pass;
struct plan_roi;
struct reading;
struct reading_group;
struct roi_settings;
struct task_group;

/* Returns the kernel for cudaLaunchKernel. */
typedef const void *cuda_kernel(uint32_t sample_bytes);

/* Declares the function in cuda/NAME.cu. It is NULL in a build without nvcc. */
#define DECLARE_CUDA_KERNEL(name) __attribute__((weak)) cuda_kernel name

/* One kind of kernel, on every back end. Measurements that name the same pass share its sums. */
struct pass {
    const char *name;
    struct tile_size tile_size;
    size_t sums_bytes;                                   /* For each tile, unless it has: */
    size_t (*count_sums_bytes)(const struct tile *tile); /* A multiple of SUMS_ALIGNMENT. */

    bool reads_raw;        /* The frame before its correction. */
    bool reads_neighbours; /* The four around each pixel too, so it skips the frame's edge. */
    bool reads_border;     /* Only the pixels of `background = border N`. */

    bool is_prerequisite; /* Later passes read what it writes, so they wait for all of it. */

    cpu_kernel *scalar, *vector; /* Without a vector kernel, the scalar one runs. */
    bool fetches_from_list;      /* The vector kernel calls fetch_for. */

    cuda_kernel *cuda;
    bool takes_blocks;     /* A large tile gets a whole block. Otherwise each tile gets a warp. */
    uint32_t column_bytes; /* If the sums are by column, so that a large tile can be cut. */
    bool (*needs_block)(const struct tile *tile); /* Optional: whatever the tile's size. */
};

/* Whether this processor runs the vector kernels. */
static inline bool has_vector_kernels(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2");
#else
    return VECTOR_KERNEL(true);
#endif
}

static inline cpu_kernel *pass_kernel(const struct pass *pass, bool use_simd)
{
    return use_simd && pass->vector && has_vector_kernels() ? pass->vector : pass->scalar;
}

/* How a measurement uses a pass. The functions are optional, and `own` is its own settings. */
struct pass_use {
    const struct pass *pass;
    bool is_for_background; /* It runs only for an ROI that has one. */
    bool takes_threshold;   /* Its tiles get the ROI's. */
    void (*configure)(struct tile *tile, const struct roi_settings *roi, const void *own);
    void (*resize)(struct tile_size *size, const void *own);
};

/* What a measurement keeps for one ROI of a plan. */
struct instance {
    void *state;

    /* For one that takes batches. `create` sets the first two, and the plan the rest. */
    uint32_t result_bytes; /* What it writes for each frame. */
    bool is_on_gpu;
    uint32_t result_offset; /* In a frame's sums if it is on the GPU, or else its host results. */
    uint8_t *mask;          /* 1 for each pixel of the box that belongs to the ROI, otherwise 0. */
};

struct instance_request {
    const struct plan *plan; /* Still being compiled. */
    const struct plan_roi *roi;
    const struct span_list *pixels;
    struct measurement *measurement; /* The plan's copy, shared by the section's ROIs. */
};

enum { MEASURE_MAX_PASSES = 3 };

struct measure {
    const char *name;
    struct config_table keys; /* The [roi] keys that are its own. */
    const char *shared_keys;  /* Which of threshold, background and range it uses. */
    struct pass_use passes[MEASURE_MAX_PASSES];

    /* Only single numbers may come before a field with a dimension. */
    const struct wire_field *fields;
    size_t field_count;
    /* Optional. Adapts a copy of `fields` to an ROI's settings, and returns their new count. There
     * is room for WIRE_MAX_FIELDS. */
    size_t (*adapt_fields)(struct wire_field *fields, const struct roi_settings *roi,
                           const void *own);
    /* Writes the fields in order, each aligned to 8 bytes. An array that follows the ROI's size
     * must be the last. */
    void (*derive)(const struct reading *reading, void *out);
    /* In its place, for a measurement that gains by taking several ROIs at once. */
    void (*derive_group)(const struct reading_group *group);
    bool reads_reference; /* Its fields depend on `reference_sums`. */

    /* Optional. `destroy` is called for every `state` that is set, even if `create` failed. */
    bool (*create)(const struct instance_request *request, struct instance *instance,
                   struct error *err);
    void (*destroy)(void *state);
    bool keeps_box; /* Its state takes about a byte for each pixel of the box. */

    /* For one that takes batches. With a `cuda_stream` it only queues work, and only then can it
     * fail. */
    bool (*run)(void *state, const struct roicast_batch *batch, struct error *err);
    /* For one that works in another process, on all its tasks at once; `run` only writes nulls.
     * Each gets the first task's `state`. `prepare` may block, and comes before the first batch.
     * The other two are real-time, and the back end may do other work between them. */
    bool (*prepare)(void *state, struct error *err);
    void (*start)(void *state, const struct task_group *group);
    void (*finish)(void *state, const struct task_group *group);
    uint32_t timer;   /* Which of the plugins' lines in the latency table it has. */
    const void *code; /* Changes when the plugin is rebuilt. */
};

/* A measurement that an [roi] section asks for. */
struct measurement {
    const struct measure *type;
    void *settings; /* Filled from its own keys. */

    /* A plan fills these in its own copy. A pass that the section does not need is NULL. */
    struct plan_pass *passes[MEASURE_MAX_PASSES];
    uint32_t record_offset; /* Of its first field, within an ROI. */
};
