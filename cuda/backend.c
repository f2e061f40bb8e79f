#include "cuda/backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "cuda/flight.h"

enum {
    FLIGHT_COUNT = BACKEND_STAGE_COUNT, /* One for each stream to work on. */
    TIMER_PAIRS = FLIGHT_COUNT * BACKEND_STAGE_COUNT,
    STUCK_SECONDS = 5,
};

/* All that is made anew for each plan. */
struct fleet {
    struct route route;
    struct flight flights[FLIGHT_COUNT];
    uint64_t started, landed;
    uint64_t frames_started;
    uint8_t *sums; /* In the heap, since pinned memory is slow to read on a TX2. */
    size_t sums_bytes;
    int64_t checked_ns, waited_ns; /* For the oldest flight. */
};

struct cuda_backend {
    struct backend base;
    struct device device;
    bool is_mapped;
    struct route frames; /* The part of a route that does not depend on the plan. */
    struct fleet *fleet;
};

static uint8_t *allocate_frames(struct backend *backend, const struct plane *plane,
                                uint32_t slot_count, struct error *err)
{
    struct cuda_backend *cuda = (struct cuda_backend *)backend;
    struct route *frames = &cuda->frames;
    size_t bytes = plane->bytes * slot_count;
    frames->slot_count = slot_count;
    if (!memory_check(bytes, "the frame ring", err) ||
        !pinned_allocate(&frames->ring, bytes, "pin the frame ring", err) ||
        (!cuda->is_mapped &&
         !device_allocate(&frames->device_frames, bytes, "allocate the ring's device copy", err)))
        return NULL;

    /* Kernels load whole chunks, so they read the rows' padding before they mask it. */
    memset(frames->ring.host, 0, bytes);
    return frames->ring.host;
}

static void destroy_fleet(struct fleet *fleet)
{
    if (!fleet)
        return;
    struct error reason;
    if (!device_wait(fleet->route.device, &reason))
        log_debug("%s", reason.text); /* Nothing runs after a failure either. */

    for (size_t i = 0; i < FLIGHT_COUNT; i++)
        flight_free(&fleet->flights[i]);
    timing_pool_destroy(fleet->route.timers);
    device_plan_free(&fleet->route.loaded);
    device_correction_free(&fleet->route.correction);
    memory_unmap(fleet->sums, fleet->sums_bytes);
    free(fleet);
}

static bool equip_fleet(struct fleet *fleet, uint32_t max_batch, struct error *err)
{
    struct route *route = &fleet->route;
    fleet->sums_bytes = route->plan->sums_bytes * max_batch;
    fleet->sums = memory_map(fleet->sums_bytes, "a batch's sums", err);
    if (!fleet->sums || !device_plan_load(&route->loaded, route->plan, route->device, err) ||
        !device_correction_load(&route->correction, route->plan, max_batch, route->device, err))
        return false;
    for (size_t i = 0; i < FLIGHT_COUNT; i++) {
        if (!flight_allocate(&fleet->flights[i], route, max_batch, err))
            return false;
    }

    route->timers = timing_pool_create(TIMER_PAIRS, route->device, route->listener, err);
    return route->timers && flight_rehearse(&fleet->flights[0], err);
}

static bool load_plan(struct backend *backend, const struct plan *plan, uint32_t max_batch,
                      const struct backend_listener *listener, struct error *err)
{
    struct cuda_backend *cuda = (struct cuda_backend *)backend;
    struct fleet *fleet = memory_new(1, sizeof *fleet, "the batches", err);
    if (!fleet)
        return false;
    fleet->route = cuda->frames;
    fleet->route.plan = plan;
    fleet->route.listener = listener;
    if (!equip_fleet(fleet, max_batch, err)) {
        destroy_fleet(fleet);
        return false;
    }
    destroy_fleet(cuda->fleet);
    cuda->fleet = fleet;
    return true;
}

static void start_waiting(struct fleet *fleet)
{
    fleet->checked_ns = clock_now_ns();
    fleet->waited_ns = 0;
}

static bool submit(struct backend *backend, struct batch batch, struct error *err)
{
    struct fleet *fleet = ((struct cuda_backend *)backend)->fleet;
    if (fleet->started == fleet->landed)
        start_waiting(fleet);
    uint64_t frames_before = fleet->frames_started;
    fleet->frames_started += batch.frame_count;
    if (flight_start(&fleet->flights[fleet->started++ % FLIGHT_COUNT], batch, frames_before, err))
        return true;
    backend->is_broken = true;
    return false;
}

/* A callback never comes after an error on the GPU, nor from a kernel that hangs. So while none
 * has come, ask the event from time to time. */
static bool is_worth_waiting(struct fleet *fleet, const struct flight *flight, struct error *err)
{
    int64_t now_ns = clock_now_ns();
    int64_t elapsed_ns = now_ns - fleet->checked_ns;
    if (elapsed_ns < BACKEND_POLL_NS)
        return true;
    fleet->checked_ns = now_ns;
    /* Time that this process spent suspended is not the GPU's fault. */
    fleet->waited_ns += MIN(elapsed_ns, 5 * BACKEND_POLL_NS);

    cudaError_t status = cudaEventQuery(flight->downloaded);
    if (status != cudaErrorNotReady && !cuda_check(status, "finish a batch", err))
        return false;
    return fleet->waited_ns < STUCK_SECONDS * NS_PER_S ||
           error_set(err, "a batch has been stuck on the GPU for %d seconds", STUCK_SECONDS);
}

static enum collect_result land(struct fleet *fleet, struct batch_result *result, struct error *err)
{
    if (fleet->landed == fleet->started)
        return COLLECT_NOTHING;
    const struct flight *flight = &fleet->flights[fleet->landed % FLIGHT_COUNT];
    if (!atomic_load(&flight->was_called_back))
        return is_worth_waiting(fleet, flight, err) ? COLLECT_NOTHING : COLLECT_FAILED;

    /* The callback was queued after the event, so anything but success here is a failure. */
    if (!cuda_check(cudaEventQuery(flight->downloaded), "finish a batch", err) ||
        !timing_pool_poll(fleet->route.timers, err))
        return COLLECT_FAILED;

    memcpy(fleet->sums, flight->sums.host,
           fleet->route.plan->sums_bytes * flight->batch.frame_count);
    *result = (struct batch_result){flight->batch, fleet->sums};
    fleet->landed++;
    start_waiting(fleet);
    return COLLECT_DONE;
}

static enum collect_result collect(struct backend *backend, struct batch_result *result,
                                   struct error *err)
{
    enum collect_result outcome = land(((struct cuda_backend *)backend)->fleet, result, err);
    backend->is_broken = backend->is_broken || outcome == COLLECT_FAILED;
    return outcome;
}

static void destroy(struct backend *backend)
{
    struct cuda_backend *cuda = (struct cuda_backend *)backend;
    destroy_fleet(cuda->fleet);
    device_free(cuda->frames.device_frames);
    pinned_free(&cuda->frames.ring);
    device_close(&cuda->device);
    free(cuda);
}

struct backend *cuda_backend_create(const struct cuda_options *options, struct error *err)
{
    static const struct backend_ops ops = {allocate_frames, load_plan, submit, collect, destroy};

    struct cuda_backend *cuda = memory_new(1, sizeof *cuda, "the CUDA back end", err);
    if (!cuda)
        return NULL;
    cuda->base =
        (struct backend){.ops = &ops, .name = "cuda", .is_pinned = true, .depth = FLIGHT_COUNT};
    if (!device_open(&cuda->device, err)) {
        destroy(&cuda->base);
        return NULL;
    }

    cuda->is_mapped = options->is_mapped;
    cuda->frames.device = &cuda->device;
    cuda->frames.downloads_by_kernel = options->download == CUDA_DOWNLOAD_AUTO
                                           ? cuda->device.copy_engines < 2
                                           : options->download == CUDA_DOWNLOAD_BY_KERNEL;
    snprintf(cuda->base.description, sizeof cuda->base.description,
             "cuda (%s; %s frames, results by %s)", cuda->device.name,
             cuda->is_mapped ? "mapped" : "copied",
             cuda->frames.downloads_by_kernel ? "kernel" : "copy");
    return &cuda->base;
}
