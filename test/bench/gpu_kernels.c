/* The kernels on frames that are already on the device, beside a copy of the same bytes and the
 * same kernels launched once for each ROI; and each measurement beside `stats`. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "cuda/device_plan.h"
#include "measure/table.h"
#include "test/bench/gpu_bench.h"
#include "test/support/rois.h"
#include "test/support/workloads.h"

enum { MOST_ROUNDS = 64 };

struct run {
    const struct device *device;
    struct plan *plan;
    struct device_plan loaded;
    uint32_t batch_frames, batch_count;
    size_t frames_bytes, sums_bytes; /* Of one batch. */
    struct pinned host_frames, host_sums;
    uint8_t *frames, *copies, *sums; /* Each with room for every batch. */
};

typedef bool variant(const struct run *run, uint32_t batch, struct error *err);

static bool launch_batch(const struct run *run, const struct device_plan *loaded, uint32_t batch,
                         cudaStream_t stream, struct error *err)
{
    struct frame_slots frames[CHANNEL_COUNT] = {
        {.pixels = run->frames + batch * run->frames_bytes, .slot_count = run->batch_frames}};
    struct kernel_job job = {.slot_bytes = run->plan->plane.bytes,
                             .stride = run->plan->plane.stride,
                             .sums = run->sums + batch * run->sums_bytes,
                             .sums_bytes = (uint32_t)run->plan->sums_bytes};
    return device_plan_launch(loaded, job, frames, run->batch_frames, stream, err);
}

static bool copy(const struct run *run, void *to, const void *from, size_t bytes,
                 enum cudaMemcpyKind kind, struct error *err)
{
    return cuda_check(cudaMemcpyAsync(to, from, bytes, kind, run->device->streams[0]), "copy", err);
}

static bool device_copy(const struct run *run, uint32_t batch, struct error *err)
{
    size_t offset = batch * run->frames_bytes;
    return copy(run, run->copies + offset, run->frames + offset,
                workload_bytes(run->plan) * run->batch_frames, cudaMemcpyDeviceToDevice, err);
}

static bool one_launch(const struct run *run, uint32_t batch, struct error *err)
{
    return launch_batch(run, &run->loaded, batch, run->device->streams[0], err);
}

/* In these workloads all tiles are large or all are small, so they are still in the plan's order.
 */
static bool launch_for_each_roi(const struct run *run, uint32_t batch, struct error *err)
{
    for (size_t i = 0; i < run->plan->roi_count; i++) {
        const uint32_t *first = plan_pass_named(run->plan, "moments")->first_tiles + i;
        struct device_plan part = run->loaded;
        struct device_pass *pass = &part.passes[0]; /* The only one. */
        pass->tiles += first[0];
        pass->tile_count = first[1] - first[0];
        pass->large_tile_count = MIN(pass->large_tile_count, pass->tile_count);
        if (!launch_batch(run, &part, batch, run->device->streams[i % BACKEND_STAGE_COUNT], err))
            return false;
    }
    return true;
}

static bool set_up(struct run *run, const struct gpu_options *options, struct error *err)
{
    const char *action = "allocate the benchmark's frames";
    run->batch_frames = options->batch_frames;
    run->frames_bytes = run->plan->plane.bytes * run->batch_frames;
    run->sums_bytes = run->plan->sums_bytes * run->batch_frames;
    run->batch_count = (uint32_t)MAX(options->pool_bytes / run->frames_bytes, 1);
    if (!device_plan_load(&run->loaded, run->plan, run->batch_frames, run->device, err) ||
        !pinned_allocate(&run->host_frames, run->frames_bytes, action, err) ||
        !pinned_allocate(&run->host_sums, run->sums_bytes, action, err) ||
        !device_allocate(&run->frames, run->frames_bytes * run->batch_count, action, err) ||
        !device_allocate(&run->copies, run->frames_bytes * run->batch_count, action, err) ||
        !device_allocate(&run->sums, run->sums_bytes * run->batch_count, action, err))
        return false;

    fill_randomly(run->host_frames.host, run->frames_bytes, 1);
    for (uint32_t batch = 0; batch < run->batch_count; batch++) {
        if (!copy(run, run->frames + batch * run->frames_bytes, run->host_frames.host,
                  run->frames_bytes, cudaMemcpyHostToDevice, err))
            return false;
    }
    return device_wait(run->device, err);
}

static void tear_down(struct run *run)
{
    device_free(run->frames);
    device_free(run->copies);
    device_free(run->sums);
    pinned_free(&run->host_frames);
    pinned_free(&run->host_sums);
    device_plan_free(&run->loaded);
    plan_destroy(run->plan);
}

/* Over poisoned sums, so that a variant cannot pass on its predecessor's. */
static bool check_variant(const struct run *run, variant *launch, const char *name,
                          struct error *err)
{
    uint8_t *host = run->host_sums.host;
    memset(host, 0xee, run->sums_bytes);
    return copy(run, run->sums, host, run->sums_bytes, cudaMemcpyHostToDevice, err) &&
           device_wait(run->device, err) && launch(run, 0, err) && device_wait(run->device, err) &&
           copy(run, host, run->sums, run->sums_bytes, cudaMemcpyDeviceToHost, err) &&
           device_wait(run->device, err) &&
           check_sums(run->plan, run->host_frames.host, run->batch_frames, host, name, err);
}

/* By the host's clock, since the cost of launching is what the variants differ in. It polls for
 * the end: waking from a blocking wait would take longer than some of the work. */
static bool time_variant(const struct run *run, variant *launch, double *frame_us,
                         struct error *err)
{
    int64_t start_ns = clock_now_ns();
    for (uint32_t batch = 0; batch < run->batch_count; batch++) {
        if (!launch(run, batch, err))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(run->device->streams); i++) {
        cudaError_t status;
        while ((status = cudaStreamQuery(run->device->streams[i])) == cudaErrorNotReady)
            continue;
        if (!cuda_check(status, "run the benchmark", err))
            return false;
    }
    *frame_us =
        (double)(clock_now_ns() - start_ns) / NS_PER_US / run->batch_count / run->batch_frames;
    return true;
}

static bool print_row(const struct run *run, const char *name, bool with_centroid, unsigned rounds,
                      struct error *err)
{
    static variant *const variants[] = {device_copy, one_launch, launch_for_each_roi};
    double samples[COUNT_OF(variants)][MOST_ROUNDS], medians[COUNT_OF(variants)];
    if (!check_variant(run, one_launch, "one launch", err) ||
        !check_variant(run, launch_for_each_roi, "a launch for each ROI", err))
        return error_add_context(err, "%s", name);

    for (size_t turn = 0; turn < rounds * COUNT_OF(variants); turn++) {
        size_t i = turn % COUNT_OF(variants);
        if (!time_variant(run, variants[i], &samples[i][turn / COUNT_OF(variants)], err))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        medians[i] = quantile(samples[i], rounds, 0.5);

    printf("| %s %s | %.2f | %.2f | %.2f | %.0f%% | %.1fx |\n", name,
           with_centroid ? "+ centroid" : "stats", medians[0], medians[1], medians[2],
           100 * medians[0] / medians[1], medians[2] / medians[1]);
    fflush(stdout);
    return true;
}

/* `stats` takes its turns again beside each measurement, so that both meet the same clocks. */
static bool print_measurement(const struct run *stats, const struct run *run, const char *name,
                              unsigned rounds, struct error *err)
{
    double stats_samples[MOST_ROUNDS], samples[MOST_ROUNDS];
    if (!check_variant(run, one_launch, name, err))
        return false;
    for (size_t i = 0; i < rounds; i++) {
        if (!time_variant(stats, one_launch, &stats_samples[i], err) ||
            !time_variant(run, one_launch, &samples[i], err))
            return false;
    }
    double median = quantile(samples, rounds, 0.5);
    printf("| %s | %.2f | %.1fx |\n", name, median, median / quantile(stats_samples, rounds, 0.5));
    fflush(stdout);
    return true;
}

bool gpu_bench_measurements(const struct device *device, const struct gpu_options *options,
                            struct error *err)
{
    printf("\nEach measurement alone on W1, over white noise. The target is 4x at most.\n\n"
           "| Measurement | Microseconds a frame | Over stats |\n"
           "|---|---|---|\n");

    struct run stats = {.device = device, .plan = workload_compile(0, false, err)};
    bool is_done = stats.plan && set_up(&stats, options, err);
    for (size_t i = 0; is_done && measure_at(i); i++) {
        const char *name = measure_at(i)->name;
        struct run run = {.device = device, .plan = workload_compile_measuring(0, name, err)};
        is_done = run.plan && set_up(&run, options, err) &&
                  print_measurement(&stats, &run, name, MIN(options->rounds, MOST_ROUNDS), err);
        tear_down(&run);
    }
    tear_down(&stats);
    return is_done;
}

bool gpu_bench_kernels(const struct device *device, const struct gpu_options *options,
                       struct error *err)
{
    printf("Kernels: microseconds a frame, in batches of %u. The target for stats is 80%% of the "
           "copy's speed.\n\n"
           "| Workload | Device copy | roicast | Launch per ROI | Of the copy's speed | Against "
           "per ROI |\n"
           "|---|---|---|---|---|---|\n",
           options->batch_frames);

    bool is_done = true;
    for (size_t row = 0; is_done && row < (size_t)2 * WORKLOAD_COUNT; row++) {
        struct run run = {.device = device, .plan = workload_compile(row / 2, row % 2, err)};
        is_done = run.plan && set_up(&run, options, err) &&
                  print_row(&run, workload_name(row / 2), row % 2,
                            MIN(options->rounds, MOST_ROUNDS), err);
        tear_down(&run);
    }
    return is_done;
}
