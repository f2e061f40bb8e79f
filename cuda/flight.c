#include "cuda/flight.h"

static bool create_event(cudaEvent_t *event, struct error *err)
{
    return cuda_check(cudaEventCreateWithFlags(event, cudaEventDisableTiming), "create an event",
                      err);
}

bool flight_allocate(struct flight *flight, const struct route *route, uint32_t max_batch,
                     struct error *err)
{
    size_t bytes = route->plan->sums_bytes * max_batch;
    flight->route = route;
    return device_allocate(&flight->device_sums, bytes, "allocate a batch's sums", err) &&
           pinned_allocate(&flight->sums, bytes, "pin a batch's sums", err) &&
           create_event(&flight->uploaded, err) && create_event(&flight->computed, err) &&
           create_event(&flight->downloaded, err);
}

void flight_free(struct flight *flight)
{
    cudaEvent_t events[] = {flight->uploaded, flight->computed, flight->downloaded};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        if (events[i])
            cudaEventDestroy(events[i]);
    }
    pinned_free(&flight->sums);
    device_free(flight->device_sums);
}

static bool record(cudaEvent_t event, cudaStream_t stream, struct error *err)
{
    return cuda_check(cudaEventRecord(event, stream), "record an event", err);
}

static bool wait_for(cudaEvent_t event, cudaStream_t stream, struct error *err)
{
    return cuda_check(cudaStreamWaitEvent(stream, event, 0), "order two streams", err);
}

/* One copy for each band: its "rows" are that band in each of the slots. */
static bool copy_slots(const struct route *route, size_t first_slot, size_t slot_count,
                       cudaStream_t stream, struct error *err)
{
    const struct plane *plane = &route->plan->plane;
    for (size_t i = 0; slot_count > 0 && i < route->loaded.band_count; i++) {
        struct row_band band = route->loaded.bands[i];
        size_t offset = first_slot * plane->bytes + (size_t)band.first * plane->stride;
        if (!cuda_check(cudaMemcpy2DAsync(route->device_frames + offset, plane->bytes,
                                          route->ring.host + offset, plane->bytes,
                                          (size_t)band.count * plane->stride, slot_count,
                                          cudaMemcpyHostToDevice, stream),
                        "upload frames", err))
            return false;
    }
    return true;
}

static bool upload(struct flight *flight, struct error *err)
{
    const struct route *route = flight->route;
    cudaStream_t stream = route->device->streams[BACKEND_UPLOAD];
    struct batch batch = flight->batch;
    size_t before_wrap = MIN(batch.frame_count, route->slot_count - batch.first_slot);

    return timing_pool_begin(route->timers, BACKEND_UPLOAD, flight->batch, stream, err) &&
           copy_slots(route, batch.first_slot, before_wrap, stream, err) &&
           copy_slots(route, 0, batch.frame_count - before_wrap, stream, err) &&
           timing_pool_end(route->timers, stream, err) && record(flight->uploaded, stream, err);
}

static struct kernel_job job_of(const struct flight *flight)
{
    const struct route *route = flight->route;
    return (struct kernel_job){
        .frames = route->device_frames ? route->device_frames : route->ring.device,
        .slot_bytes = route->plan->plane.bytes,
        .stride = route->plan->plane.stride,
        .slot_count = route->slot_count,
        .first_slot = flight->batch.first_slot,
        .has_previous = flight->batch.has_previous,
        .sums = flight->device_sums,
        .sums_bytes = (uint32_t)route->plan->sums_bytes,
        .mapped_sums = flight->sums.device,
        .maps = route->correction.maps,
        .corrected = route->correction.frames,
        .corrected_slot_bytes = route->plan->correction.plane.bytes,
        .corrected_slot_count = route->correction.slot_count,
        .first_corrected_slot =
            (uint32_t)(flight->frames_before % MAX(route->correction.slot_count, 1)),
    };
}

static bool compute(struct flight *flight, struct error *err)
{
    const struct route *route = flight->route;
    cudaStream_t stream = route->device->streams[BACKEND_COMPUTE];
    if (route->device_frames && !wait_for(flight->uploaded, stream, err))
        return false;

    return timing_pool_begin(route->timers, BACKEND_COMPUTE, flight->batch, stream, err) &&
           device_plan_launch(&route->loaded, job_of(flight), flight->batch.frame_count, stream,
                              err) &&
           timing_pool_end(route->timers, stream, err) && record(flight->computed, stream, err);
}

static bool bring_sums(struct flight *flight, cudaStream_t stream, struct error *err)
{
    struct kernel_job job = job_of(flight);
    uint32_t frame_count = flight->batch.frame_count;
    if (flight->route->downloads_by_kernel) {
        uint32_t block_bytes = BLOCK_THREADS * CHUNK_BYTES;
        return device_launch(stream, publish_kernel(),
                             (job.sums_bytes + block_bytes - 1) / block_bytes, frame_count, &job,
                             err);
    }
    return cuda_check(cudaMemcpyAsync(flight->sums.host, flight->device_sums,
                                      (size_t)job.sums_bytes * frame_count, cudaMemcpyDeviceToHost,
                                      stream),
                      "download results", err);
}

/* Runs on a thread of the runtime's, where no CUDA call is allowed. */
static void CUDART_CB call_back(void *argument)
{
    struct flight *flight = argument;
    const struct wake *wake = flight->route->listener->wake;
    atomic_store(&flight->was_called_back, true); /* From here the flight may be used again. */
    wake_signal(wake);
}

static bool download(struct flight *flight, struct error *err)
{
    const struct route *route = flight->route;
    cudaStream_t stream = route->device->streams[BACKEND_DOWNLOAD];
    if (!wait_for(flight->computed, stream, err))
        return false;

    return timing_pool_begin(route->timers, BACKEND_DOWNLOAD, flight->batch, stream, err) &&
           bring_sums(flight, stream, err) && timing_pool_end(route->timers, stream, err) &&
           record(flight->downloaded, stream, err) &&
           cuda_check(cudaLaunchHostFunc(stream, call_back, flight), "queue a callback", err);
}

bool flight_start(struct flight *flight, struct batch batch, uint64_t frames_before,
                  struct error *err)
{
    flight->batch = batch;
    flight->frames_before = frames_before;
    atomic_store(&flight->was_called_back, false);
    return (!flight->route->device_frames || upload(flight, err)) && compute(flight, err) &&
           download(flight, err);
}

bool flight_rehearse(struct flight *flight, struct error *err)
{
    const struct route *route = flight->route;
    cudaStream_t stream = route->device->streams[BACKEND_DOWNLOAD];
    for (size_t i = 0; i < PASS_COUNT; i++) {
        const struct device_pass *pass = &route->loaded.passes[i];
        if (pass->tile_count > 0 &&
            !device_launch(stream, pass->kernel, 1, 1, &(struct kernel_job){0}, err))
            return false;
    }
    return cuda_check(cudaLaunchHostFunc(stream, call_back, flight), "queue a callback", err) &&
           device_wait(route->device, err);
}
