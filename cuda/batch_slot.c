#include "cuda/batch_slot.h"

#include "measure/histogram/sums.h"

/* Up to this size, writing a batch's sums to the host piece by piece is quicker than a download. */
enum { DIRECT_SUMS_BYTES = 16 * KIB };

_Static_assert(DIRECT_SUMS_BYTES <= sizeof(uint32_t) * BLOCK_WARPS * WARP_HISTOGRAM_SUMS,
               "a histogram that outgrows shared memory takes atomics, which need device memory");

static bool create_event(cudaEvent_t *event, struct error *err)
{
    return cuda_check(cudaEventCreateWithFlags(event, cudaEventDisableTiming), "create an event",
                      err);
}

bool batch_slot_allocate(struct batch_slot *slot, struct batch_context *context, uint32_t max_batch,
                         struct error *err)
{
    size_t bytes = context->plan->sums_bytes * max_batch;
    slot->context = context;
    return device_allocate(&slot->device_sums, bytes, "allocate a batch's sums", err) &&
           pinned_allocate(&slot->sums, bytes, "pin a batch's sums", err) &&
           create_event(&slot->uploaded, err) && create_event(&slot->computed, err) &&
           create_event(&slot->finished, err);
}

void batch_slot_free(struct batch_slot *slot)
{
    cudaEvent_t events[] = {slot->uploaded, slot->computed, slot->finished};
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

static cudaStream_t stream_of(const struct batch_slot *slot, enum backend_stage stage)
{
    bool is_moved = slot->is_alone && stage == BACKEND_UPLOAD;
    return slot->context->device->streams[is_moved ? BACKEND_COMPUTE : stage];
}

static bool begin_stage(const struct batch_slot *slot, enum backend_stage stage, struct error *err)
{
    return timing_pool_begin(slot->context->timers, (struct stage_time){stage, slot->batch},
                             stream_of(slot, stage), err);
}

static uint32_t blocks_for(size_t bytes)
{
    const size_t block_bytes = (size_t)BLOCK_THREADS * CHUNK_BYTES;
    return (uint32_t)((bytes + block_bytes - 1) / block_bytes);
}

static uint32_t first_device_slot(const struct batch_slot *slot)
{
    return (uint32_t)(slot->frames_before % slot->context->device_slot_count);
}

static uint32_t first_colour_slot(const struct batch_slot *slot, enum channel colour)
{
    return (uint32_t)(slot->frames_before % MAX(slot->context->colours[colour].slot_count, 1));
}

/* A channel of the batch in pinned memory, by the host's addresses. */
static struct frame_slots on_host(const struct batch_slot *slot, enum channel channel)
{
    const struct batch_context *context = slot->context;
    const struct channel_ring *ring = &context->colours[channel];
    if (channel == CHANNEL_LUMA)
        return (struct frame_slots){&context->plan->plane, context->ring.host, context->slot_count,
                                    slot->batch.first_slot};
    return (struct frame_slots){&context->plan->plane, ring->staged.host, ring->slot_count,
                                first_colour_slot(slot, channel)};
}

/* The same where the kernels read it. */
static struct frame_slots on_device(const struct batch_slot *slot, enum channel channel)
{
    const struct batch_context *context = slot->context;
    const struct channel_ring *ring = &context->colours[channel];
    struct frame_slots frames = on_host(slot, channel);
    if (channel != CHANNEL_LUMA)
        frames.pixels = ring->device_frames ? ring->device_frames : ring->staged.device;
    else if (!slot->uploads)
        frames.pixels = context->ring.device;
    else
        frames = (struct frame_slots){frames.plane, context->device_frames,
                                      context->device_slot_count, first_device_slot(slot)};
    return frames;
}

/* One copy, whose "rows" are the band in each frame, and one more where either ring wraps. */
static bool copy_band(const struct batch_slot *slot, enum channel channel, size_t offset,
                      size_t bytes, cudaStream_t stream, struct error *err)
{
    struct frame_slots host = on_host(slot, channel), device = on_device(slot, channel);
    size_t pitch = host.plane->bytes;
    for (size_t done = 0; done < slot->batch.frame_count;) {
        /* NOLINTNEXTLINE(*DivideZero): a channel with frames on the device has slots. */
        size_t from = (host.first_slot + done) % host.slot_count;
        size_t to = (device.first_slot + done) % device.slot_count;
        size_t before_wrap = MIN(host.slot_count - from, device.slot_count - to);
        size_t count = MIN(slot->batch.frame_count - done, before_wrap);
        if (!cuda_check(cudaMemcpy2DAsync((uint8_t *)device.pixels + to * pitch + offset, pitch,
                                          host.pixels + from * pitch + offset, pitch, bytes, count,
                                          cudaMemcpyHostToDevice, stream),
                        "upload frames", err))
            return false;
        done += count;
    }
    return true;
}

static bool shift_band(const struct batch_slot *slot, size_t offset, size_t bytes,
                       cudaStream_t stream, struct error *err)
{
    const struct batch_context *context = slot->context;
    struct kernel_job job = {.frames = context->ring.device + offset,
                             .slot_bytes = context->plan->plane.bytes,
                             .slot_count = context->slot_count,
                             .first_slot = slot->batch.first_slot,
                             .corrected = context->device_frames + offset,
                             .corrected_slot_count = context->device_slot_count,
                             .first_corrected_slot = first_device_slot(slot),
                             .band_bytes = (uint32_t)bytes,
                             .shift = slot->batch.shift};
    return device_launch(stream, shift_kernel(), blocks_for(bytes), slot->batch.frame_count, &job,
                         err);
}

/* A colour was shifted when it was unpacked. */
static bool upload_channel(const struct batch_slot *slot, enum channel channel, cudaStream_t stream,
                           struct error *err)
{
    const struct row_bands *bands = &slot->context->loaded.bands[channel];
    size_t stride = slot->context->plan->plane.stride;
    for (size_t i = 0; i < bands->count; i++) {
        size_t offset = bands->list[i].first * stride, bytes = bands->list[i].count * stride;
        if (channel == CHANNEL_LUMA && slot->batch.shift > 0
                ? !shift_band(slot, offset, bytes, stream, err)
                : !copy_band(slot, channel, offset, bytes, stream, err))
            return false;
    }
    return true;
}

static bool upload(struct batch_slot *slot, const struct batch_slot *ahead, struct error *err)
{
    const struct batch_context *context = slot->context;
    cudaStream_t stream = stream_of(slot, BACKEND_UPLOAD);
    if (!context->device_frames)
        return error_set(err, "a batch has a shift, but the plan was prepared for none");
    /* Uploads take turns, or this one would slow the older down and count its time as its own. */
    if (ahead && ahead->is_alone && ahead->uploads && !wait_for(ahead->uploaded, stream, err))
        return false;
    if (!begin_stage(slot, BACKEND_UPLOAD, err))
        return false;

    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        if ((channel == CHANNEL_LUMA || context->colours[channel].device_frames) &&
            !upload_channel(slot, channel, stream, err))
            return false;
    }
    return (slot->is_alone || timing_pool_end(context->timers, stream, err)) &&
           record(slot->uploaded, stream, err);
}

static struct kernel_job job_of(const struct batch_slot *slot)
{
    const struct batch_context *context = slot->context;
    return (struct kernel_job){
        .slot_bytes = context->plan->plane.bytes,
        .stride = context->plan->plane.stride,
        .has_previous = slot->batch.has_previous,
        .sums = slot->downloads ? slot->device_sums : slot->sums.device,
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
    struct frame_slots corrected = {&context->plan->correction.plane, job->corrected,
                                    job->corrected_slot_count, job->first_corrected_slot};

    const uint8_t *mask = context->loaded.masks;
    for (size_t i = 0; i < list->count;) {
        struct stage_time time = {BACKEND_COMPUTE, slot->batch, .plugin = list->tasks[i].type};
        if (!timing_pool_begin(context->timers, time, stream, err))
            return false;
        for (size_t end = tasks_end_of_plugin(list, i); i < end; i++) {
            struct frame_slots frames =
                job->corrected ? corrected : on_device(slot, list->tasks[i].channel);
            if (!task_runner_enqueue(context->tasks, &list->tasks[i], slot->batch, frames, mask,
                                     slot->device_sums, err))
                return false;
            mask += box_area(list->tasks[i].box);
        }
    }
    return true;
}

static bool compute(struct batch_slot *slot, struct error *err)
{
    const struct batch_context *context = slot->context;
    cudaStream_t stream = stream_of(slot, BACKEND_COMPUTE);
    if (slot->uploads && !slot->is_alone && !wait_for(slot->uploaded, stream, err))
        return false;

    struct kernel_job job = job_of(slot);
    struct frame_slots frames[CHANNEL_COUNT];
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
        frames[channel] = on_device(slot, channel);
    return begin_stage(slot, BACKEND_COMPUTE, err) &&
           device_plan_launch(&context->loaded, job, frames, slot->batch.frame_count, stream,
                              err) &&
           enqueue_tasks(slot, &job, stream, err) &&
           timing_pool_end(context->timers, stream, err) &&
           record(slot->downloads ? slot->computed : slot->finished, stream, err);
}

static bool bring_sums(struct batch_slot *slot, cudaStream_t stream, struct error *err)
{
    struct kernel_job job = job_of(slot);
    uint32_t frame_count = slot->batch.frame_count;
    if (slot->context->downloads_by_kernel)
        return device_launch(stream, publish_kernel(), blocks_for(job.sums_bytes), frame_count,
                             &job, err);
    return cuda_check(cudaMemcpyAsync(slot->sums.host, slot->device_sums,
                                      (size_t)job.sums_bytes * frame_count, cudaMemcpyDeviceToHost,
                                      stream),
                      "download results", err);
}

static bool download(struct batch_slot *slot, struct error *err)
{
    cudaStream_t stream = stream_of(slot, BACKEND_DOWNLOAD);
    return wait_for(slot->computed, stream, err) && begin_stage(slot, BACKEND_DOWNLOAD, err) &&
           bring_sums(slot, stream, err) && timing_pool_end(slot->context->timers, stream, err) &&
           record(slot->finished, stream, err);
}

bool batch_slot_start(struct batch_slot *slot, struct batch batch, uint64_t frames_before,
                      const struct batch_slot *ahead, struct error *err)
{
    const struct plan *plan = slot->context->plan;
    slot->batch = batch;
    slot->frames_before = frames_before;
    slot->has_callback = false;
    slot->is_alone = !ahead;
    slot->uploads = !slot->context->is_mapped || batch.shift > 0;
    /* Plugins are promised device memory for their results. */
    slot->downloads = !slot->is_alone || plan->gpu_tasks.count > 0 ||
                      plan->sums_bytes * batch.frame_count > DIRECT_SUMS_BYTES;
    for (enum channel colour = CHANNEL_RED; colour < CHANNEL_COUNT; colour++) {
        if (slot->context->colours[colour].slot_count > 0)
            channel_ring_fill(&slot->context->colours[colour], colour,
                              first_colour_slot(slot, colour), slot->context->tasks, batch);
    }
    return (!slot->uploads || upload(slot, ahead, err)) && compute(slot, err) &&
           (!slot->downloads || download(slot, err));
}

/* Runs on a thread of the runtime's, where no CUDA call is allowed. */
static void CUDART_CB call_back(void *argument)
{
    struct batch_context *context = argument;
    wake_signal(context->listener->wake);
    context->callbacks--; /* From here the plan may be released. */
}

static bool queue_callback(struct batch_context *context, cudaStream_t stream, struct error *err)
{
    context->callbacks++;
    return cuda_check(cudaLaunchHostFunc(stream, call_back, context), "queue a callback", err);
}

bool batch_slot_queue_callback(struct batch_slot *slot, struct error *err)
{
    if (slot->has_callback)
        return true;
    slot->has_callback = true;
    cudaStream_t stream = slot->context->device->streams[CALLBACK_STREAM];
    return wait_for(slot->finished, stream, err) && queue_callback(slot->context, stream, err);
}

bool batch_slot_warm_up(struct batch_slot *slot, struct error *err)
{
    struct batch_context *context = slot->context;
    cudaStream_t stream = context->device->streams[SETUP_STREAM];
    const struct kernel_job nothing = {0};
    for (size_t i = 0; i < context->loaded.pass_count; i++) {
        if (!device_launch(stream, context->loaded.passes[i].kernel, 1, 1, &nothing, err))
            return false;
    }
    return (!context->listener->may_shift ||
            device_launch(stream, shift_kernel(), 1, 1, &nothing, err)) &&
           (context->listener->spins || queue_callback(context, stream, err)) &&
           device_wait_for(context->device, SETUP_STREAM, err);
}
