#include "cpu/backend.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cpu/kernels.h"

struct kernel_set {
    const char *name;
    cpu_kernel *passes[PASS_COUNT];
};

struct cpu_backend {
    struct backend base;
    const struct kernel_set *kernels;
    uint8_t *frames;
    size_t frames_bytes;
    uint32_t slot_count;
    const struct plan *plan;
    const struct backend_listener *listener;
    uint8_t *sums;
    size_t sums_bytes;
    uint8_t *corrected; /* Two frames, used in turn. NULL without a correction. */
    size_t corrected_bytes, corrected_count;
    struct batch finished; /* No frames when there is none to collect. */
};

/* A histogram gains nothing from vectors. */
#define KERNELS(tuned, other)                                                                      \
    {                                                                                              \
        [PASS_CORRECT] = other##_correct, [PASS_MOMENTS] = other##_moments,                        \
        [PASS_BORDER] = other##_moments, [PASS_AREA] = other##_area,                               \
        [PASS_SATURATION] = other##_area, [PASS_PEAK] = other##_peak,                              \
        [PASS_COLUMNS] = tuned##_columns, [PASS_ROWS] = other##_rows,                              \
        [PASS_RIDGE] = other##_ridge, [PASS_HISTOGRAM] = scalar_histogram,                         \
        [PASS_MOTION] = other##_motion, [PASS_FOCUS] = other##_focus,                              \
        [PASS_PIXELS] = other##_pixels,                                                            \
    }

static const struct kernel_set *choose_kernels(bool use_simd)
{
    static const struct kernel_set scalar = {"scalar", KERNELS(scalar, scalar)};
#ifdef __x86_64__
    static const struct kernel_set avx2 = {"AVX2", KERNELS(avx2, vector)};
    if (use_simd && __builtin_cpu_supports("avx2"))
        return &avx2;
#elif defined __aarch64__
    static const struct kernel_set neon = {"NEON", KERNELS(neon, vector)};
    if (use_simd)
        return &neon;
#endif
    (void)use_simd;
    return &scalar;
}

static uint8_t *allocate_frames(struct backend *backend, const struct plane *plane,
                                uint32_t slot_count, struct error *err)
{
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    cpu->slot_count = slot_count;
    cpu->frames_bytes = plane->bytes * slot_count;
    cpu->frames = memory_map(cpu->frames_bytes, "the frame ring", err);
    return cpu->frames;
}

static bool load_plan(struct backend *backend, const struct plan *plan, uint32_t max_batch,
                      const struct backend_listener *listener, struct error *err)
{
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    size_t sums_bytes = plan->sums_bytes * max_batch;
    uint8_t *sums = memory_map(sums_bytes, "a batch's sums", err);
    if (!sums)
        return false;
    size_t corrected_bytes = 2 * plan->correction.plane.bytes;
    uint8_t *corrected = NULL;
    if (corrected_bytes > 0 &&
        !(corrected = memory_map(corrected_bytes, "the corrected frames", err))) {
        memory_unmap(sums, sums_bytes);
        return false;
    }

    memory_unmap(cpu->corrected, cpu->corrected_bytes);
    cpu->corrected = corrected;
    cpu->corrected_bytes = corrected_bytes;
    memory_unmap(cpu->sums, cpu->sums_bytes);
    cpu->sums = sums;
    cpu->sums_bytes = sums_bytes;
    cpu->plan = plan;
    cpu->listener = listener;
    return true;
}

static void sum_frame(struct cpu_backend *cpu, size_t slot, bool has_previous, uint8_t *sums)
{
    const struct plan *plan = cpu->plan;
    size_t slot_before = (slot + cpu->slot_count - has_previous) % cpu->slot_count;
    struct cpu_frame raw = {&plan->plane, cpu->frames + slot * plan->plane.bytes,
                            cpu->frames + slot_before * plan->plane.bytes};
    struct cpu_frame corrected = {&plan->correction.plane};
    if (cpu->corrected) {
        size_t bytes = plan->correction.plane.bytes, turn = cpu->corrected_count++;
        raw.maps = correction_maps(&plan->correction);
        raw.corrected = (uint16_t *)(cpu->corrected + turn % 2 * bytes);
        corrected.pixels = (const uint8_t *)raw.corrected;
        corrected.previous = cpu->corrected + (turn + has_previous) % 2 * bytes;
    }

    for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
        const struct tile_set *set = &plan->passes[pass];
        const struct cpu_frame *frame = plan_corrects_for(plan, pass) ? &corrected : &raw;
        for (size_t i = 0; i < set->tile_count; i++) {
            const struct tile *tile = &set->tiles[i];
            cpu->kernels->passes[pass](frame, tile, set->spans + tile->first_span,
                                       sums + tile->sums_offset);
        }
    }
}

static bool submit(struct backend *backend, struct batch batch, struct error *err)
{
    (void)err;
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    int64_t start_ns = clock_now_ns();
    for (size_t i = 0; i < batch.frame_count; i++) {
        size_t slot = (batch.first_slot + i) % cpu->slot_count;
        sum_frame(cpu, slot, i > 0 || batch.has_previous, cpu->sums + i * cpu->plan->sums_bytes);
    }
    cpu->listener->stage_timed(
        cpu->listener->context,
        &(struct stage_time){BACKEND_COMPUTE, batch, start_ns, clock_now_ns() - start_ns});
    cpu->finished = batch;
    return true;
}

static enum collect_result collect(struct backend *backend, struct batch_result *result,
                                   struct error *err)
{
    (void)err;
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    if (cpu->finished.frame_count == 0)
        return COLLECT_NOTHING;
    *result = (struct batch_result){cpu->finished, cpu->sums};
    cpu->finished.frame_count = 0;
    return COLLECT_DONE;
}

static void destroy(struct backend *backend)
{
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    memory_unmap(cpu->sums, cpu->sums_bytes);
    memory_unmap(cpu->corrected, cpu->corrected_bytes);
    memory_unmap(cpu->frames, cpu->frames_bytes);
    free(cpu);
}

struct backend *cpu_backend_create(bool use_simd, struct error *err)
{
    static const struct backend_ops ops = {allocate_frames, load_plan, submit, collect, destroy};

    struct cpu_backend *cpu = memory_new(1, sizeof *cpu, "the CPU back end", err);
    if (!cpu)
        return NULL;
    cpu->base = (struct backend){.ops = &ops, .name = "cpu", .depth = 1};
    cpu->kernels = choose_kernels(use_simd);
    snprintf(cpu->base.description, sizeof cpu->base.description, "cpu (%s)", cpu->kernels->name);
    return &cpu->base;
}
