/* The time from frames in the pinned ring to their sums in the heap, on W1 with centroid: the back
 * end, beside one stream that uploads, computes, downloads and then blocks, or spins on a core. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cuda/backend.h"
#include "cuda/device_plan.h"
#include "test/bench/gpu_bench.h"
#include "test/support/workloads.h"

#define FRAME_PERIOD_NS (2 * NS_PER_MS)

enum { BURST_BATCHES = 3 };
enum contender { BLOCKING, SPINNING, COPIED, MAPPED, BUSY_POLL, CONTENDER_COUNT };

struct race {
    const struct device *device;
    struct plan *plan;
    uint32_t max_batch;
    struct wake wake;
    struct backend_listener listener, spinning_listener;
    struct backend *backends[CONTENDER_COUNT];

    /* The blocking pipeline's. */
    struct device_plan loaded;
    struct pinned frames, pinned_sums;
    uint8_t *device_frames, *device_sums, *sums;
};

/* `batch_count` batches that become ready at the same moment. */
struct arrival {
    uint32_t batch_frames, batch_count;
};

static bool set_up_backend(struct race *race, enum contender contender, struct error *err)
{
    const struct plane *plane = &race->plan->plane;
    uint32_t slots = BURST_BATCHES * race->max_batch;
    struct backend *backend = race->backends[contender] =
        cuda_backend_create(&(struct cuda_options){.is_mapped = contender == MAPPED}, err);
    uint8_t *ring = backend ? backend->ops->allocate_frames(backend, plane, slots, err) : NULL;
    if (!ring)
        return false;
    memcpy(ring, race->frames.host, slots * plane->bytes);
    return backend_load(backend, race->plan, race->max_batch,
                        contender == BUSY_POLL ? &race->spinning_listener : &race->listener, err);
}

static bool set_up(struct race *race, struct error *err)
{
    const char *action = "allocate the benchmark's frames";
    size_t frames_bytes = race->plan->plane.bytes * BURST_BATCHES * race->max_batch;
    size_t sums_bytes = race->plan->sums_bytes * race->max_batch;
    race->listener = race->spinning_listener = backend_null_listener(&race->wake);
    race->spinning_listener.spins = true;
    if (!wake_open(&race->wake, err) ||
        !device_plan_load(&race->loaded, race->plan, race->max_batch, race->device, err) ||
        !pinned_allocate(&race->frames, frames_bytes, action, err) ||
        !pinned_allocate(&race->pinned_sums, sums_bytes, action, err) ||
        !device_allocate(&race->device_frames, frames_bytes, action, err) ||
        !device_allocate(&race->device_sums, sums_bytes, action, err) ||
        !(race->sums = memory_new(1, sums_bytes, "the sums", err)))
        return false;
    fill_randomly(race->frames.host, frames_bytes, 2);
    return set_up_backend(race, COPIED, err) && set_up_backend(race, MAPPED, err) &&
           set_up_backend(race, BUSY_POLL, err);
}

static void tear_down(struct race *race)
{
    for (size_t i = 0; i < CONTENDER_COUNT; i++) {
        if (race->backends[i])
            race->backends[i]->ops->destroy(race->backends[i]);
    }
    device_free(race->device_frames);
    device_free(race->device_sums);
    pinned_free(&race->frames);
    pinned_free(&race->pinned_sums);
    device_plan_free(&race->loaded);
    plan_destroy(race->plan);
    wake_close(&race->wake);
    free(race->sums);
}

static bool run_blocking(struct race *race, struct batch batch, bool spins, struct error *err)
{
    const struct plan *plan = race->plan;
    cudaStream_t stream = race->device->streams[BACKEND_COMPUTE];
    size_t sums_bytes = plan->sums_bytes * batch.frame_count;
    struct frame_slots frames[CHANNEL_COUNT] = {
        {.pixels = race->device_frames, .slot_count = batch.frame_count}};
    struct kernel_job job = {.slot_bytes = plan->plane.bytes,
                             .stride = plan->plane.stride,
                             .sums = race->device_sums,
                             .sums_bytes = (uint32_t)plan->sums_bytes};

    if (!cuda_check(cudaMemcpyAsync(race->device_frames,
                                    race->frames.host + batch.first_slot * plan->plane.bytes,
                                    plan->plane.bytes * batch.frame_count, cudaMemcpyHostToDevice,
                                    stream),
                    "upload", err) ||
        !device_plan_launch(&race->loaded, job, frames, batch.frame_count, stream, err) ||
        !cuda_check(cudaMemcpyAsync(race->pinned_sums.host, race->device_sums, sums_bytes,
                                    cudaMemcpyDeviceToHost, stream),
                    "download", err))
        return false;

    cudaError_t status = spins ? cudaErrorNotReady : cudaStreamSynchronize(stream);
    while (status == cudaErrorNotReady)
        status = cudaStreamQuery(stream);
    if (!cuda_check(status, "wait", err))
        return false;
    memcpy(race->sums, race->pinned_sums.host, sums_bytes);
    return true;
}

static struct batch batch_of(struct arrival arrival, uint32_t index)
{
    return (struct batch){index * arrival.batch_frames, arrival.batch_frames};
}

static bool spin_for_batch(struct backend *backend, struct batch_result *result, struct error *err)
{
    enum collect_result outcome;
    while ((outcome = backend->ops->collect(backend, result, err)) == COLLECT_NOTHING)
        continue;
    return outcome == COLLECT_DONE;
}

/* Returns the last batch's sums once all are in. */
static const uint8_t *serve(struct race *race, enum contender contender, struct arrival arrival,
                            struct error *err)
{
    struct backend *backend = race->backends[contender];
    struct batch_result result = {.sums = race->sums};
    for (uint32_t i = 0; i < arrival.batch_count; i++) {
        if (backend ? !backend->ops->submit(backend, batch_of(arrival, i), err)
                    : !run_blocking(race, batch_of(arrival, i), contender == SPINNING, err))
            return NULL;
    }
    for (uint32_t i = 0; backend && i < arrival.batch_count; i++) {
        if (contender == BUSY_POLL ? !spin_for_batch(backend, &result, err)
                                   : !backend_await(backend, &race->wake, &result, err))
            return NULL;
    }
    return result.sums;
}

static bool take_sample(struct race *race, enum contender contender, struct arrival arrival,
                        bool checks, double *latency_us, struct error *err)
{
    /* Idle for as long as a 500 Hz camera would leave it, since waking up is part of the cost. */
    wake_wait(&(struct wake){.fd = -1}, -1,
              clock_now_ns() + arrival.batch_frames * FRAME_PERIOD_NS);
    int64_t start_ns = clock_now_ns();
    const uint8_t *sums = serve(race, contender, arrival, err);
    *latency_us = (double)(clock_now_ns() - start_ns) / NS_PER_US;

    size_t last_slot = batch_of(arrival, arrival.batch_count - 1).first_slot;
    return sums && (!checks ||
                    check_sums(race->plan, race->frames.host + last_slot * race->plan->plane.bytes,
                               arrival.batch_frames, sums, "a pipeline", err));
}

static bool print_row(struct race *race, struct arrival arrival, size_t count, struct error *err)
{
    double *samples = memory_new(CONTENDER_COUNT * count, sizeof *samples, "the samples", err);
    bool is_done = samples != NULL;
    /* The first turn of each is checked, and its time is then overwritten. */
    for (size_t turn = 0; is_done && turn < CONTENDER_COUNT * (count + 1); turn++) {
        enum contender contender = turn % CONTENDER_COUNT;
        is_done = take_sample(race, contender, arrival, turn < CONTENDER_COUNT,
                              &samples[contender * count + turn / CONTENDER_COUNT % count], err);
    }

    if (is_done) {
        printf("| %u x %u |", arrival.batch_count, arrival.batch_frames);
        double medians[CONTENDER_COUNT];
        for (size_t i = 0; i < CONTENDER_COUNT; i++) {
            medians[i] = quantile(samples + i * count, count, 0.5);
            printf(" %.0f / %.0f |", medians[i], quantile(samples + i * count, count, 0.99));
        }
        printf(" %.2f | %.2f |\n", medians[COPIED] / medians[BLOCKING],
               medians[BUSY_POLL] / medians[SPINNING]);
        fflush(stdout);
    }
    free(samples);
    return is_done;
}

bool gpu_bench_latency(const struct device *device, const struct gpu_options *options,
                       struct error *err)
{
    printf("\nLatency of W1 with centroid, ring to last result: microseconds, p50 / p99. The "
           "targets for one frame are 0.9 and 1.1 at most.\n\n"
           "| Batches x frames | One blocking stream | The same, spinning | roicast, copy | "
           "roicast, mapped | roicast, busy_poll | Copy over blocking, p50 | "
           "busy_poll over spinning, p50 |\n"
           "|---|---|---|---|---|---|---|---|\n");

    struct race race = {.device = device,
                        .plan = workload_compile(0, true, err),
                        .max_batch = options->batch_frames};
    const struct arrival arrivals[] = {
        {1, 1}, {race.max_batch, 1}, {race.max_batch, BURST_BATCHES}};
    bool is_done = race.plan && set_up(&race, err);
    for (size_t i = 0; is_done && i < COUNT_OF(arrivals); i++)
        is_done = print_row(&race, arrivals[i], options->latency_samples, err);
    tear_down(&race);
    return is_done;
}
