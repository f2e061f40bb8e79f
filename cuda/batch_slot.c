#include "cuda/batch_slot.h"

static bool create_event(cudaEvent_t *event, struct error *err)
{
    return cuda_check(cudaEventCreateWithFlags(event, cudaEventDisableTiming), "create an event",
                      err);
}

bool batch_slot_allocate(struct batch_slot *slot, const struct batch_context *context,
                         uint32_t max_batch, struct error *err)
{
    size_t bytes = context->plan->sums_bytes * max_batch;
    slot->context = context;
    return device_allocate(&slot->device_sums, bytes, "allocate a batch's sums", err) &&
           pinned_allocate(&slot->sums, bytes, "pin a batch's sums", err) &&
           create_event(&slot->uploaded, err) && create_event(&slot->computed, err) &&
           create_event(&slot->downloaded, err);
}

void batch_slot_free(struct batch_slot *slot)
{
    cudaEvent_t events[] = {slot->uploaded, slot->computed, slot->downloaded};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        if (events[i])
            cudaEventDestroy(events[i]);
    }
    pinned_free(&slot->sums);
    device_free(slot->device_sums);
}

static bool record(cudaEvent_t event, cudaStream_t stream, struct error *err)
{
    return cuda_check(cudaEventRecord(event, stream), "record an event", err);
}

static bool wait_for(cudaEvent_t event, cudaStream_t stream, struct error *err)
{
    return cuda_check(cudaStreamWaitEvent(stream, event, 0), "order two streams", err);
}

static bool begin_stage(const struct batch_slot *slot, enum backend_stage stage, struct error *err)
{
    const struct batch_context *context = slot->context;
    return timing_pool_begin(context->timers, (struct stage_time){stage, slot->batch},
                             context->device->streams[stage], err);
}

/* One copy for each band: its "rows" are that band in each of the slots. */
static bool copy_frames(const struct batch_context *context, size_t first_slot, size_t slot_count,
                        cudaStream_t stream, struct error *err)
{
    const struct plane *plane = &context->plan->plane;
    for (size_t i = 0; slot_count > 0 && i < context->loaded.band_count; i++) {
        struct row_band band = context->loaded.bands[i];
        size_t offset = first_slot * plane->bytes + (size_t)band.first * plane->stride;
        if (!cuda_check(cudaMemcpy2DAsync(context->device_frames + offset, plane->bytes,
                                          context->ring.host + offset, plane->bytes,
                                          (size_t)band.count * plane->stride, slot_count,
                                          cudaMemcpyHostToDevice, stream),
                        "upload frames", err))
            return false;
    }
    return true;
}

static bool upload(struct batch_slot *slot, struct error *err)
{
    const struct batch_context *context = slot->context;
    cudaStream_t stream = context->device->streams[BACKEND_UPLOAD];
    struct batch batch = slot->batch;
    size_t before_wrap = MIN(batch.frame_count, context->slot_count - batch.first_slot);

    return begin_stage(slot, BACKEND_UPLOAD, err) &&
           copy_frames(context, batch.first_slot, before_wrap, stream, err) &&
           copy_frames(context, 0, batch.frame_count - before_wrap, stream, err) &&
           timing_pool_end(context->timers, stream, err) && record(slot->uploaded, stream, err);
}

static struct kernel_job job_of(const struct batch_slot *slot)
{
    const struct batch_context *context = slot->context;
    return (struct kernel_job){
        .frames = context->device_frames ? context->device_frames : context->ring.device,
        .slot_bytes = context->plan->plane.bytes,
        .stride = context->plan->plane.stride,
        .slot_count = context->slot_count,
        .first_slot = slot->batch.first_slot,
        .has_previous = slot->batch.has_previous,
        .sums = slot->device_sums,
        .sums_bytes = (uint32_t)context->plan->sums_bytes,
        .mapped_sums = slot->sums.device,
        .maps = context->loaded.correction.maps,
        .corrected = context->loaded.correction.frames,
        .corrected_slot_bytes = context->plan->correction.plane.bytes,
        .corrected_slot_count = context->loaded.correction.slot_count,
        .first_corrected_slot =
            (uint32_t)(slot->frames_before % MAX(context->loaded.correction.slot_count, 1)),
    };
}

/* Each plugin is timed by itself. */
static bool enqueue_tasks(struct batch_slot *slot, const struct kernel_job *job,
                          cudaStream_t stream, struct error *err)
{
    const struct batch_context *context = slot->context;
    const struct task_list *list = &context->plan->gpu_tasks;
    const struct plane *plane = plan_plane_for(context->plan, NULL);
    struct frame_slots frames = {plane, job->frames, job->slot_count, job->first_slot};
    if (job->corrected)
        frames = (struct frame_slots){plane, job->corrected, job->corrected_slot_count,
                                      job->first_corrected_slot};

    const uint8_t *mask = context->loaded.masks;
    for (size_t i = 0; i < list->count;) {
        struct stage_time time = {BACKEND_COMPUTE, slot->batch, .plugin = list->tasks[i].type};
        if (!timing_pool_begin(context->timers, time, stream, err))
            return false;
        for (size_t end = tasks_end_of_plugin(list, i); i < end; i++) {
            if (!task_runner_enqueue(context->tasks, &list->tasks[i], slot->batch, frames, mask,
                                     slot->device_sums, err))
                return false;
            mask += box_area(list->tasks[i].box);
        }
        if (!timing_pool_end(context->timers, stream, err))
            return false;
    }
    return true;
}

static bool compute(struct batch_slot *slot, struct error *err)
{
    const struct batch_context *context = slot->context;
    cudaStream_t stream = context->device->streams[BACKEND_COMPUTE];
    if (context->device_frames && !wait_for(slot->uploaded, stream, err))
        return false;

    struct kernel_job job = job_of(slot);
    return begin_stage(slot, BACKEND_COMPUTE, err) &&
           device_plan_launch(&context->loaded, job, slot->batch.frame_count, stream, err) &&
           timing_pool_end(context->timers, stream, err) &&
           enqueue_tasks(slot, &job, stream, err) && record(slot->computed, stream, err);
}

static bool bring_sums(struct batch_slot *slot, cudaStream_t stream, struct error *err)
{
    struct kernel_job job = job_of(slot);
    uint32_t frame_count = slot->batch.frame_count;
    if (slot->context->downloads_by_kernel) {
        uint32_t block_bytes = BLOCK_THREADS * CHUNK_BYTES;
        return device_launch(stream, publish_kernel(),
                             (job.sums_bytes + block_bytes - 1) / block_bytes, frame_count, &job,
                             err);
    }
    return cuda_check(cudaMemcpyAsync(slot->sums.host, slot->device_sums,
                                      (size_t)job.sums_bytes * frame_count, cudaMemcpyDeviceToHost,
                                      stream),
                      "download results", err);
}

/* Runs on a thread of the runtime's, where no CUDA call is allowed. */
static void CUDART_CB call_back(void *argument)
{
    struct batch_slot *slot = argument;
    const struct wake *wake = slot->context->listener->wake;
    atomic_store(&slot->was_called_back, true); /* From here the slot may be used again. */
    wake_signal(wake);
}

static bool download(struct batch_slot *slot, struct error *err)
{
    const struct batch_context *context = slot->context;
    cudaStream_t stream = context->device->streams[BACKEND_DOWNLOAD];
    if (!wait_for(slot->computed, stream, err))
        return false;

    return begin_stage(slot, BACKEND_DOWNLOAD, err) && bring_sums(slot, stream, err) &&
           timing_pool_end(context->timers, stream, err) && record(slot->downloaded, stream, err) &&
           cuda_check(cudaLaunchHostFunc(stream, call_back, slot), "queue a callback", err);
}

bool batch_slot_start(struct batch_slot *slot, struct batch batch, uint64_t frames_before,
                      struct error *err)
{
    slot->batch = batch;
    slot->frames_before = frames_before;
    atomic_store(&slot->was_called_back, false);
    return (!slot->context->device_frames || upload(slot, err)) && compute(slot, err) &&
           download(slot, err);
}

bool batch_slot_warm_up(struct batch_slot *slot, struct error *err)
{
    const struct batch_context *context = slot->context;
    cudaStream_t stream = context->device->streams[SETUP_STREAM];
    for (size_t i = 0; i < context->loaded.pass_count; i++) {
        if (!device_launch(stream, context->loaded.passes[i].kernel, 1, 1, &(struct kernel_job){0},
                           err))
            return false;
    }
    return cuda_check(cudaLaunchHostFunc(stream, call_back, slot), "queue a callback", err) &&
           device_wait_for_setup(context->device, err);
}
