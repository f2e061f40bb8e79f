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

/* A host function adds about 100 us, and sleeping as much again. So the oldest batch is polled for
 * this long first, which covers a lone frame on most GPUs. */
#define POLLING_NS (250 * NS_PER_US)

struct prepared_plan {
    struct batch_context context;
    struct task_runner tasks;
    struct batch_slot slots[BATCH_SLOTS];
    uint32_t uncollected; /* Batches. */
    uint8_t *sums;        /* In the heap, since pinned memory is slow to read on a TX2. */
    size_t sums_bytes;
};

struct cuda_backend {
    struct backend base;
    struct device device;
    struct batch_context frames; /* The part of a context that does not depend on the plan. */
    struct prepared_plan *plans[BATCH_SLOTS]; /* Of the batches in flight, by their slot. */
    uint32_t max_batch;                       /* 0 until there is a device ring. */
    uint64_t started, collected, frames_started;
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
        !pinned_allocate(&frames->ring, bytes, "pin the frame ring", err))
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
                                  : !device_wait_for(device, SETUP_STREAM, &reason))
        log_debug("%s", reason.text);
    if (prepared->context.callbacks > 0 && !device_wait_for(device, CALLBACK_STREAM, &reason))
        log_debug("%s", reason.text);

    for (size_t i = 0; i < BATCH_SLOTS; i++)
        batch_slot_free(&prepared->slots[i]);
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        channel_ring_free(&prepared->context.colours[i]);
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
    for (enum channel colour = CHANNEL_RED; colour < CHANNEL_COUNT; colour++) {
        if (plan->channels[colour].read_spans.count > 0 &&
            !channel_ring_allocate(&context->colours[colour], &plan->plane,
                                   MIN(BATCH_SLOTS * max_batch + 1, context->slot_count),
                                   context->is_mapped, err))
            return false;
    }

    uint32_t timers = BACKEND_STAGE_COUNT;
    for (size_t i = 0; i < plan->gpu_tasks.count; i = tasks_end_of_plugin(&plan->gpu_tasks, i))
        timers++;
    context->timers =
        timing_pool_create(2 * BATCH_SLOTS * timers, context->device, context->listener, err);
    return context->timers && batch_slot_warm_up(&prepared->slots[0], err);
}

/* The first plan brings it, and all plans share it. */
static bool allocate_device_ring(struct cuda_backend *cuda, const struct plane *plane,
                                 uint32_t max_batch, struct error *err)
{
    if (cuda->max_batch > 0)
        return max_batch <= cuda->max_batch ||
               error_set(err, "the GPU's ring is for batches of up to %u frames", cuda->max_batch);

    struct batch_context *frames = &cuda->frames;
    frames->device_slot_count = MIN(BATCH_SLOTS * max_batch + 1, frames->slot_count);
    size_t bytes = plane->bytes * frames->device_slot_count;
    if ((cuda->device.is_integrated && !memory_check(bytes, "the GPU's frames", err)) ||
        !device_allocate(&frames->device_frames, bytes, "allocate the GPU's frames", err))
        return error_add_context(err,
                                 "%u frames (%zu MiB) can be in flight; lower pipeline.max_batch",
                                 frames->device_slot_count, round_up(bytes, MIB) / MIB);
    cuda->max_batch = max_batch;
    return true;
}

static struct prepared_plan *prepare(struct backend *backend, const struct plan *plan,
                                     uint32_t max_batch, const struct backend_listener *listener,
                                     struct error *err)
{
    struct cuda_backend *cuda = (struct cuda_backend *)backend;
    const struct batch_context *frames = &cuda->frames;
    if ((!frames->is_mapped || listener->may_shift) &&
        !allocate_device_ring(cuda, &plan->plane, max_batch, err))
        return NULL;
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

static struct batch_slot *slot_in_flight(const struct cuda_backend *cuda, uint64_t number)
{
    size_t index = number % BATCH_SLOTS;
    return &cuda->plans[index]->slots[index];
}

static bool submit(struct backend *backend, struct batch batch, struct error *err)
{
    struct cuda_backend *cuda = (struct cuda_backend *)backend;
    const struct batch_slot *ahead =
        cuda->started > cuda->collected ? slot_in_flight(cuda, cuda->started - 1) : NULL;
    struct prepared_plan *prepared = cuda->plans[cuda->started % BATCH_SLOTS] = backend->committed;
    prepared->uncollected++;
    if (!batch_slot_start(slot_in_flight(cuda, cuda->started++), batch, cuda->frames_started, ahead,
                          err)) {
        backend->is_broken = true;
        return false;
    }
    cuda->frames_started += batch.frame_count;
    if (ahead)
        return true;

    start_waiting(cuda);
    const struct backend_listener *listener = prepared->context.listener;
    if (!listener->spins)
        wake_signal(listener->wake);
    return true;
}

/* Sees to it that `collect` is called again. To poll, it signals the wake and returns, so that the
 * caller can submit the next batch meanwhile. */
static bool keep_waiting(struct cuda_backend *cuda, struct batch_slot *slot, struct error *err)
{
    int64_t now_ns = clock_now_ns();
    /* Time that this process spent suspended is not the GPU's fault. */
    cuda->waited_ns += MIN(now_ns - cuda->checked_ns, 5 * BACKEND_POLL_NS);
    cuda->checked_ns = now_ns;
    if (cuda->waited_ns >= STUCK_SECONDS * NS_PER_S)
        return error_set(err, "a batch has been stuck on the GPU for %d seconds", STUCK_SECONDS);

    const struct backend_listener *listener = slot->context->listener;
    if (listener->spins)
        return true;
    if (cuda->waited_ns >= POLLING_NS)
        return batch_slot_queue_callback(slot, err);
    wake_signal(listener->wake);
    return true;
}

/* So that every batch has every stage, in the latency table and in the trace. */
static void report_empty_download(const struct batch_slot *slot)
{
    const struct backend_listener *listener = slot->context->listener;
    struct stage_time time = {BACKEND_DOWNLOAD, slot->batch,
                              listener->wants_starts ? clock_now_ns() : 0};
    listener->stage_timed(listener->context, &time);
}

static enum collect_result collect_oldest(struct cuda_backend *cuda, struct batch_result *result,
                                          struct error *err)
{
    if (cuda->collected == cuda->started)
        return COLLECT_NOTHING;
    struct prepared_plan *prepared = cuda->plans[cuda->collected % BATCH_SLOTS];
    struct batch_slot *slot = slot_in_flight(cuda, cuda->collected);
    cudaError_t status = cudaEventQuery(slot->finished);
    if (status == cudaErrorNotReady)
        return keep_waiting(cuda, slot, err) ? COLLECT_NOTHING : COLLECT_FAILED;
    if (!cuda_check(status, "finish a batch", err) ||
        !timing_pool_poll(prepared->context.timers, err))
        return COLLECT_FAILED;
    if (!slot->downloads)
        report_empty_download(slot);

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
    cuda->frames.is_mapped = options->is_mapped;
    cuda->frames.device = &cuda->device;
    cuda->frames.downloads_by_kernel = options->download == CUDA_DOWNLOAD_AUTO
                                           ? cuda->device.copy_engines < 2
                                           : options->download == CUDA_DOWNLOAD_BY_KERNEL;
    snprintf(cuda->base.description, sizeof cuda->base.description,
             "cuda (%s; %s frames, results by %s)", cuda->device.name,
             cuda->frames.is_mapped ? "mapped" : "copied",
             cuda->frames.downloads_by_kernel ? "kernel" : "copy");
    return &cuda->base;
}
