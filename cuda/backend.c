#include "cuda/backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "cuda/batch_slot.h"

enum {
    BATCH_SLOTS = BACKEND_STAGE_COUNT, /* One for each stream to work on. */
    STUCK_SECONDS = 5,
};

struct prepared_plan {
    struct batch_context context;
    struct task_runner tasks;
    struct batch_slot slots[BATCH_SLOTS];
    uint32_t uncollected; /* Batches. */
    uint64_t frames_started;
    uint8_t *sums; /* In the heap, since pinned memory is slow to read on a TX2. */
    size_t sums_bytes;
};

struct cuda_backend {
    struct backend base;
    struct device device;
    bool is_mapped;
    struct batch_context frames; /* The part of a context that does not depend on the plan. */
    struct prepared_plan *plans[BATCH_SLOTS]; /* Of the batches in flight, by their slot. */
    uint64_t started, collected;
    int64_t checked_ns, waited_ns; /* For the oldest batch. */
};

static uint8_t *allocate_frames(struct backend *backend, const struct plane *plane,
                                uint32_t slot_count, struct error *err)
{
    struct cuda_backend *cuda = (struct cuda_backend *)backend;
    struct batch_context *frames = &cuda->frames;
    size_t bytes = plane->bytes * slot_count;
    frames->slot_count = slot_count;
    if (plane->bytes > INT32_MAX) { /* The longest pitch of a copy. */
        error_set(err, "a frame with its padding takes %zu MiB, and CUDA allows less than 2048",
                  plane->bytes / MIB);
        return NULL;
    }
    if (!memory_check(bytes, "the frame ring", err) ||
        !pinned_allocate(&frames->ring, bytes, "pin the frame ring", err) ||
        (!cuda->is_mapped &&
         !device_allocate(&frames->device_frames, bytes, "allocate the ring's device copy", err)))
        return NULL;

    /* Kernels load whole chunks, so they read the rows' padding before they mask it. */
    memset(frames->ring.host, 0, bytes);
    return frames->ring.host;
}

static void release(struct prepared_plan *prepared)
{
    if (!prepared)
        return;
    /* Nothing runs after a failure either. */
    const struct device *device = prepared->context.device;
    struct error reason;
    if (prepared->uncollected > 0 ? !device_wait(device, &reason)
                                  : !device_wait_for_setup(device, &reason))
        log_debug("%s", reason.text);

    for (size_t i = 0; i < BATCH_SLOTS; i++)
        batch_slot_free(&prepared->slots[i]);
    timing_pool_destroy(prepared->context.timers);
    device_plan_free(&prepared->context.loaded);
    task_runner_close(&prepared->tasks);
    memory_unmap(prepared->sums, prepared->sums_bytes);
    free(prepared);
}

static bool allocate_for_plan(struct prepared_plan *prepared, uint32_t max_batch, struct error *err)
{
    struct batch_context *context = &prepared->context;
    const struct plan *plan = context->plan;
    prepared->sums_bytes = plan->sums_bytes * max_batch;
    prepared->sums = memory_map(prepared->sums_bytes, "a batch's sums", err);
    if (!prepared->sums || !task_runner_open(&prepared->tasks, max_batch, true, err) ||
        !device_plan_load(&context->loaded, plan, max_batch, context->device, err))
        return false;
    for (size_t i = 0; i < BATCH_SLOTS; i++) {
        if (!batch_slot_allocate(&prepared->slots[i], context, max_batch, err))
            return false;
    }

    uint32_t timers = BACKEND_STAGE_COUNT;
    for (size_t i = 0; i < plan->gpu_tasks.count; i = tasks_end_of_plugin(&plan->gpu_tasks, i))
        timers++;
    context->timers =
        timing_pool_create(BATCH_SLOTS * timers, context->device, context->listener, err);
    return context->timers && batch_slot_warm_up(&prepared->slots[0], err);
}

static struct prepared_plan *prepare(struct backend *backend, const struct plan *plan,
                                     uint32_t max_batch, const struct backend_listener *listener,
                                     struct error *err)
{
    const struct batch_context *frames = &((struct cuda_backend *)backend)->frames;
    struct prepared_plan *prepared = memory_new(1, sizeof *prepared, "the batches", err);
    if (!prepared)
        return NULL;
    prepared->tasks = (struct task_runner){
        plan, listener, {&plan->plane, frames->ring.host, frames->slot_count}, .is_pinned = true};
    prepared->context = *frames;
    prepared->context.plan = plan;
    prepared->context.listener = listener;
    prepared->context.tasks = &prepared->tasks;
    if (allocate_for_plan(prepared, max_batch, err))
        return prepared;
    release(prepared);
    return NULL;
}

static void start_waiting(struct cuda_backend *cuda)
{
    cuda->checked_ns = clock_now_ns();
    cuda->waited_ns = 0;
}

static bool submit(struct backend *backend, struct batch batch, struct error *err)
{
    struct cuda_backend *cuda = (struct cuda_backend *)backend;
    if (cuda->started == cuda->collected)
        start_waiting(cuda);
    size_t index = cuda->started++ % BATCH_SLOTS;
    struct prepared_plan *prepared = cuda->plans[index] = backend->committed;
    uint64_t frames_before = prepared->frames_started;
    prepared->frames_started += batch.frame_count;
    prepared->uncollected++;
    if (batch_slot_start(&prepared->slots[index], batch, frames_before, err))
        return true;
    backend->is_broken = true;
    return false;
}

/* A callback never comes after an error on the GPU, nor from a kernel that hangs. So while none
 * has come, ask the event from time to time. */
static bool is_worth_waiting(struct cuda_backend *cuda, const struct batch_slot *slot,
                             struct error *err)
{
    int64_t now_ns = clock_now_ns();
    int64_t elapsed_ns = now_ns - cuda->checked_ns;
    if (elapsed_ns < BACKEND_POLL_NS)
        return true;
    cuda->checked_ns = now_ns;
    /* Time that this process spent suspended is not the GPU's fault. */
    cuda->waited_ns += MIN(elapsed_ns, 5 * BACKEND_POLL_NS);

    cudaError_t status = cudaEventQuery(slot->downloaded);
    if (status != cudaErrorNotReady && !cuda_check(status, "finish a batch", err))
        return false;
    return cuda->waited_ns < STUCK_SECONDS * NS_PER_S ||
           error_set(err, "a batch has been stuck on the GPU for %d seconds", STUCK_SECONDS);
}

static enum collect_result collect_oldest(struct cuda_backend *cuda, struct batch_result *result,
                                          struct error *err)
{
    if (cuda->collected == cuda->started)
        return COLLECT_NOTHING;
    size_t index = cuda->collected % BATCH_SLOTS;
    struct prepared_plan *prepared = cuda->plans[index];
    const struct batch_slot *slot = &prepared->slots[index];
    if (!atomic_load(&slot->was_called_back))
        return is_worth_waiting(cuda, slot, err) ? COLLECT_NOTHING : COLLECT_FAILED;

    /* The callback was queued after the event, so anything but success here is a failure. */
    if (!cuda_check(cudaEventQuery(slot->downloaded), "finish a batch", err) ||
        !timing_pool_poll(prepared->context.timers, err))
        return COLLECT_FAILED;

    memcpy(prepared->sums, slot->sums.host,
           prepared->context.plan->sums_bytes * slot->batch.frame_count);
    *result = (struct batch_result){slot->batch, prepared->sums,
                                    task_runner_run(&prepared->tasks, slot->batch)};
    prepared->uncollected--;
    cuda->collected++;
    start_waiting(cuda);
    return COLLECT_DONE;
}

static enum collect_result collect(struct backend *backend, struct batch_result *result,
                                   struct error *err)
{
    enum collect_result outcome = collect_oldest((struct cuda_backend *)backend, result, err);
    if (outcome == COLLECT_FAILED)
        backend->is_broken = true;
    return outcome;
}

static void destroy(struct backend *backend)
{
    struct cuda_backend *cuda = (struct cuda_backend *)backend;
    release(backend->committed);
    device_free(cuda->frames.device_frames);
    pinned_free(&cuda->frames.ring);
    device_close(&cuda->device);
    free(cuda);
}

struct backend *cuda_backend_create(const struct cuda_options *options, struct error *err)
{
    static const struct backend_ops ops = {allocate_frames, prepare, release,
                                           submit,          collect, destroy};

    struct cuda_backend *cuda = memory_new(1, sizeof *cuda, "the CUDA back end", err);
    if (!cuda)
        return NULL;
    cuda->base =
        (struct backend){.ops = &ops, .name = "cuda", .is_pinned = true, .depth = BATCH_SLOTS};
    if (!device_open(&cuda->device, err)) {
        destroy(&cuda->base);
        return NULL;
    }

    cuda->base.cuda_stream = cuda->device.streams[BACKEND_COMPUTE];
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
