#include "cpu/backend.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cpu/kernels.h"
#include "cpu/work_chunks.h"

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
    struct shares shares;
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
    struct shares shares = {0};
    if (!shares_find(&shares, plan, err) ||
        (corrected_bytes > 0 &&
         !(corrected = memory_map(corrected_bytes, "the corrected frames", err)))) {
        shares_free(&shares);
        memory_unmap(sums, sums_bytes);
        return false;
    }

    memory_unmap(cpu->corrected, cpu->corrected_bytes);
    cpu->corrected = corrected;
    cpu->corrected_bytes = corrected_bytes;
    memory_unmap(cpu->sums, cpu->sums_bytes);
    cpu->sums = sums;
    cpu->sums_bytes = sums_bytes;
    shares_free(&cpu->shares);
    cpu->shares = shares;
    cpu->plan = plan;
    cpu->listener = listener;
    return true;
}

/* Some of the shares of each of some of a batch's frames. */
struct job {
    const struct cpu_backend *cpu;
    struct batch batch;
    size_t first_frame;
    const struct share *shares;
    size_t share_count;
};

static struct cpu_frame frame_for(const struct job *job, size_t index, enum pass pass)
{
    const struct cpu_backend *cpu = job->cpu;
    const struct plan *plan = cpu->plan;
    size_t back = index > 0 || job->batch.has_previous;
    size_t bytes = plan->correction.plane.bytes, turn = cpu->corrected_count + index;
    if (plan_corrects_for(plan, pass))
        return (struct cpu_frame){&plan->correction.plane, cpu->corrected + turn % 2 * bytes,
                                  cpu->corrected + (turn + back) % 2 * bytes};

    size_t slot = job->batch.first_slot + index + cpu->slot_count;
    struct cpu_frame raw = {&plan->plane, cpu->frames + slot % cpu->slot_count * plan->plane.bytes,
                            cpu->frames + (slot - back) % cpu->slot_count * plan->plane.bytes};
    if (pass == PASS_CORRECT) {
        raw.maps = correction_maps(&plan->correction);
        raw.corrected = (uint16_t *)(cpu->corrected + turn % 2 * bytes);
    }
    return raw;
}

static void sum_share(void *context, size_t task, bool follows_last)
{
    const struct job *job = context;
    const struct plan *plan = job->cpu->plan;
    const struct shares *shares = &job->cpu->shares;
    size_t index = job->first_frame + task / job->share_count, place = task % job->share_count;
    const struct share *share = &job->shares[place];
    struct cpu_frame frame = frame_for(job, index, share->pass);

    for (size_t i = 0; (place == 0 || !follows_last) && i < share->line_count; i++)
        __builtin_prefetch(frame.pixels + shares->lines[share->first_line + i]);
    struct fetch fetch = {0};
    if (place + 1 < job->share_count && share[1].line_count > 0) {
        fetch.next = shares->lines + share[1].first_line;
        fetch.end = fetch.next + share[1].line_count;
        fetch.lines_per_pixel =
            ((size_t)share[1].line_count << FETCH_FRACTION_BITS) / share->pixel_count;
    }
    frame.fetch = &fetch;

    const struct span *spans = plan->passes[share->pass].spans;
    const struct tile *tiles = shares->tiles + share->first_tile;
    cpu_kernel *kernel = job->cpu->kernels->passes[share->pass];
    uint8_t *sums = job->cpu->sums + index * plan->sums_bytes;
    for (const struct tile *tile = tiles, *end = tiles + share->tile_count; tile < end; tile++)
        kernel(&frame, tile, spans + tile->first_span, sums + tile->sums_offset);
}

static void sum_batch(struct cpu_backend *cpu, struct batch batch)
{
    struct thread_pool *pool = cpu->listener->pool;
    const struct shares *shares = &cpu->shares;
    size_t first = shares->correction_count, rest = shares->count - first;
    if (first == 0) {
        thread_pool_run(pool, sum_share, &(struct job){cpu, batch, 0, shares->list, rest},
                        rest * batch.frame_count);
        return;
    }

    /* There are only two corrected frames, so one frame follows the other. */
    for (size_t i = 0; i < batch.frame_count; i++) {
        thread_pool_run(pool, sum_share, &(struct job){cpu, batch, i, shares->list, first}, first);
        thread_pool_run(pool, sum_share, &(struct job){cpu, batch, i, shares->list + first, rest},
                        rest);
    }
    cpu->corrected_count += batch.frame_count;
}

static bool submit(struct backend *backend, struct batch batch, struct error *err)
{
    (void)err;
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    struct stage_time time = {BACKEND_COMPUTE, batch, clock_now_ns()};
    sum_batch(cpu, batch);
    time.duration_ns = clock_now_ns() - time.start_ns;
    cpu->listener->stage_timed(cpu->listener->context, &time);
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
    shares_free(&cpu->shares);
    free(cpu);
}

struct backend *cpu_backend_create(bool use_simd, struct error *err)
{
    static const struct backend_ops ops = {allocate_frames, load_plan, submit, collect, destroy};

    struct cpu_backend *cpu = memory_new(1, sizeof *cpu, "the CPU back end", err);
    if (!cpu)
        return NULL;
    cpu->base =
        (struct backend){.ops = &ops, .name = "cpu", .computes_in_submit = true, .depth = 1};
    cpu->kernels = choose_kernels(use_simd);
    snprintf(cpu->base.description, sizeof cpu->base.description, "cpu (%s)", cpu->kernels->name);
    return &cpu->base;
}
