#include "roi/tasks.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "roi/coverage.h"

struct frame_ref batch_frame(const struct frame_slots *ring,
                             const struct backend_listener *listener, struct batch batch,
                             int32_t index)
{
    size_t slot = (batch.first_slot + ring->slot_count + (uint32_t)index) % ring->slot_count;
    if (listener->frames)
        return listener->frames[slot];
    struct frame_ref frame = {0};
    frame_set_plane(&frame, format_of_plane(ring->plane), batch.shift,
                    ring->pixels + slot * ring->plane->bytes, ring->plane->stride);
    return frame;
}

/* Unpacks, and corrects, the part of a frame that the host's tasks read. */
static void copy_frame(const struct task_runner *runner, const struct frame_ref *frame,
                       enum channel channel, uint8_t *copy)
{
    const struct plan *plan = runner->plan;
    const struct tile_set *set = &plan->channels[channel].host_tiles;
    coverage_unpack(set->spans, set->span_count - SPAN_LOOKAHEAD, frame, channel, &plan->plane,
                    runner->unpacked ? runner->unpacked : copy);
    if (!runner->unpacked)
        return;
    struct cpu_frame raw = {&plan->plane, runner->unpacked,
                            .maps = correction_maps(&plan->correction),
                            .corrected = (uint16_t *)copy};
    for (const struct tile *tile = set->tiles; tile < set->tiles + set->tile_count; tile++)
        runner->correct(&raw, tile, set->spans + tile->first_span, NULL);
}

/* The batch as the host's tasks get it: in place if it is plain and evenly spaced, else a copy.
 * `plane` is for the result to point at. */
static struct frame_slots gather(const struct task_runner *runner, struct batch batch,
                                 enum channel channel, struct plane *plane)
{
    struct frame_ref first = batch_frame(&runner->ring, runner->listener, batch, 0);
    *plane = runner->plan->plane;
    plane->stride = (uint32_t)first.planes[0].stride;
    bool is_in_place = channel == CHANNEL_LUMA && !runner->unpacked && !runner->is_pinned;
    for (uint32_t i = 0; is_in_place && i < batch.frame_count; i++) {
        struct frame_ref frame = batch_frame(&runner->ring, runner->listener, batch, (int32_t)i);
        size_t distance = (uintptr_t)frame.planes[0].data - (uintptr_t)first.planes[0].data;
        if (i == 1)
            plane->bytes = distance;
        is_in_place = frame_is_plain(&frame) && frame.planes[0].stride == plane->stride &&
                      distance == i * plane->bytes && distance <= PTRDIFF_MAX &&
                      (i == 0 || plane->bytes >= (size_t)plane->stride * plane->height);
    }
    if (is_in_place)
        return (struct frame_slots){plane, first.planes[0].data, batch.frame_count};

    *plane = *plan_plane_for(runner->plan, NULL);
    for (uint32_t i = 0; i < batch.frame_count; i++) {
        struct frame_ref frame = batch_frame(&runner->ring, runner->listener, batch, (int32_t)i);
        copy_frame(runner, &frame, channel, runner->copies[channel] + i * plane->bytes);
    }
    return (struct frame_slots){plane, runner->copies[channel], batch.frame_count};
}

static bool prepare_plugins(struct task_runner *runner, uint32_t max_batch, struct error *err)
{
    const struct task_list *list = &runner->plan->host_tasks;
    for (size_t i = 0; i < list->count; i = tasks_end_of_plugin(list, i)) {
        const struct plan_task *task = &list->tasks[i];
        if (!task->type->prepare)
            continue;
        if (!runner->has_failed)
            runner->has_failed = memory_new(max_batch, sizeof(bool), "a batch", err);
        if (!runner->has_failed || !task->type->prepare(task->instance->state, err))
            return false;
    }
    return true;
}

static bool allocate_copies(struct task_runner *runner, enum channel channel, uint32_t max_batch,
                            struct error *err)
{
    const struct plan *plan = runner->plan;
    const struct tile_set *set = &plan->channels[channel].host_tiles;
    if (set->tile_count == 0)
        return true;
    size_t count = set->span_count - SPAN_LOOKAHEAD;
    return (runner->copies[channel] =
                coverage_allocate(set->spans, count, plan_plane_for(plan, NULL), max_batch, err)) &&
           (!plan->correction.dark ||
            (runner->unpacked = coverage_allocate(set->spans, count, &plan->plane, 1, err)));
}

bool task_runner_open(struct task_runner *runner, uint32_t max_batch, bool use_simd,
                      struct error *err)
{
    const struct plan *plan = runner->plan;
    if (!(runner->stamps = memory_new(max_batch, sizeof *runner->stamps, "a batch", err)))
        return false;
    if (plan->host_tasks.count == 0)
        return true;

    runner->correct = pass_kernel(&correction_pass, use_simd);
    runner->result_bytes = plan->host_result_bytes * max_batch;
    if (!(runner->results = memory_map(runner->result_bytes, "the plugins' results", err)))
        return false;

    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        if (!allocate_copies(runner, channel, max_batch, err))
            return false;
    }
    return prepare_plugins(runner, max_batch, err);
}

void task_runner_close(struct task_runner *runner)
{
    memory_unmap(runner->results, runner->result_bytes);
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        free(runner->copies[i]);
    free(runner->unpacked);
    free(runner->stamps);
    free(runner->has_failed);
}

size_t tasks_end_of_plugin(const struct task_list *list, size_t first)
{
    size_t end = first;
    while (end < list->count && list->tasks[end].type == list->tasks[first].type)
        end++;
    return end;
}

static void fill_stamps(struct task_runner *runner, struct batch batch)
{
    for (size_t i = 0; runner->listener->stamps && i < batch.frame_count; i++) {
        const struct frame_stamp *stamp =
            &runner->listener->stamps[(batch.first_slot + i) % runner->ring.slot_count];
        runner->stamps[i] = (struct roicast_stamp){stamp->seq, stamp->unix_ns / NS_PER_US,
                                                   stamp->mono_ns / NS_PER_US};
    }
}

/* `whole` has the members that depend on where the task runs. A plugin's frames are evenly spaced,
 * so a batch that wraps around the end of the device's ring takes two calls. */
static bool call_task(const struct plan_task *task, struct frame_slots frames,
                      struct roicast_batch whole, struct error *err)
{
    const struct plane *plane = frames.plane;
    struct box box = task->box;
    for (uint32_t done = 0; done < whole.frame_count;) {
        uint32_t slot = (frames.first_slot + done) % frames.slot_count;
        struct roicast_batch part = {
            .size = sizeof part,
            .frame_count = MIN(whole.frame_count - done, frames.slot_count - slot),
            .width = box.width,
            .height = box.height,
            .sample_bytes = plane->sample_bytes,
            .mask = whole.mask,
            .pixels = frames.pixels + slot * plane->bytes + (size_t)box.y * plane->stride +
                      (size_t)box.x * plane->sample_bytes,
            .row_stride = plane->stride,
            .frame_stride = plane->bytes,
            .results = roicast_result(&whole, done, task->instance->result_offset),
            .result_stride = whole.result_stride,
            .stamps = whole.stamps + done,
            .cuda_stream = whole.cuda_stream,
        };
        done += part.frame_count;
        if (!task->type->run(task->instance->state, &part, err))
            return false;
    }
    return true;
}

/* Of the plugin whose first task is at `first`. */
static struct task_group group_at(const struct task_runner *runner, size_t first,
                                  struct batch batch)
{
    const struct task_list *list = &runner->plan->host_tasks;
    return (struct task_group){.tasks = list->tasks + first,
                               .task_count = tasks_end_of_plugin(list, first) - first,
                               .listener = runner->listener,
                               .frames = runner->frames,
                               .frame_count = batch.frame_count,
                               .stamps = runner->stamps,
                               .results = runner->results,
                               .result_stride = runner->plan->host_result_bytes,
                               .has_failed = runner->has_failed};
}

static void start_batch(struct task_runner *runner, struct batch batch)
{
    runner->is_started = true;
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        if (runner->copies[channel])
            runner->frames[channel] = gather(runner, batch, channel, &runner->planes[channel]);
    }
    fill_stamps(runner, batch);
    for (size_t i = 0; runner->has_failed && i < runner->plan->host_tasks.count;) {
        struct task_group group = group_at(runner, i, batch);
        if (group.tasks->type->start)
            group.tasks->type->start(group.tasks->instance->state, &group);
        i += group.task_count;
    }
}

void task_runner_start(struct task_runner *runner, struct batch batch)
{
    if (runner->has_failed)
        start_batch(runner, batch);
}

static void finish_batch(struct task_runner *runner, struct batch batch)
{
    memset(runner->has_failed, 0, batch.frame_count);
    for (size_t i = 0; i < runner->plan->host_tasks.count;) {
        struct task_group group = group_at(runner, i, batch);
        if (group.tasks->type->finish)
            group.tasks->type->finish(group.tasks->instance->state, &group);
        i += group.task_count;
    }
    uint32_t failures = 0;
    for (uint32_t i = 0; i < batch.frame_count; i++)
        failures += runner->has_failed[i];
    const struct backend_listener *listener = runner->listener;
    if (failures > 0 && listener->plugin_host)
        listener->plugin_host->count_errors(listener->context, failures);
}

const uint8_t *task_runner_run(struct task_runner *runner, struct batch batch)
{
    const struct plan *plan = runner->plan;
    const struct task_list *list = &plan->host_tasks;
    if (list->count == 0)
        return NULL;

    struct stage_time time = {BACKEND_COMPUTE, batch, clock_now_ns()};
    if (!runner->is_started)
        start_batch(runner, batch);
    for (size_t i = 0; i < list->count; time.start_ns += time.duration_ns) {
        time.plugin = list->tasks[i].type;
        for (size_t end = tasks_end_of_plugin(list, i); i < end; i++) {
            struct roicast_batch whole = {.frame_count = batch.frame_count,
                                          .mask = list->tasks[i].instance->mask,
                                          .results = runner->results,
                                          .result_stride = plan->host_result_bytes,
                                          .stamps = runner->stamps};
            call_task(&list->tasks[i], runner->frames[list->tasks[i].channel], whole, NULL);
        }
        time.duration_ns = clock_now_ns() - time.start_ns;
        if (!time.plugin->finish) /* Those time their own calls. */
            runner->listener->stage_timed(runner->listener->context, &time);
    }
    if (runner->has_failed)
        finish_batch(runner, batch);
    runner->is_started = false;
    return runner->results;
}

bool task_runner_enqueue(struct task_runner *runner, const struct plan_task *task,
                         struct batch batch, struct frame_slots frames, const uint8_t *mask,
                         uint8_t *sums, struct error *err)
{
    fill_stamps(runner, batch);
    return call_task(task, frames,
                     (struct roicast_batch){.frame_count = batch.frame_count,
                                            .mask = mask,
                                            .results = sums,
                                            .result_stride = runner->plan->sums_bytes,
                                            .stamps = runner->stamps,
                                            .cuda_stream = runner->plan->target.cuda_stream},
                     err);
}
