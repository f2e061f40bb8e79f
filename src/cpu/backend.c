#include "cpu/backend.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cpu/work_chunks.h"
#include "roi/coverage.h"
#include "roi/tasks.h"

#ifdef __aarch64__
#define VECTOR_NAME "NEON"
#else
#define VECTOR_NAME "AVX2"
#endif

enum { SPANS_PER_PART = 64 }; /* Of the unpacking that threads share. */

struct cpu_backend {
    struct backend base;
    bool use_simd;
    uint8_t *frames;
    size_t frames_bytes;
    uint32_t slot_count;
    struct batch_result finished; /* No frames when there is none to collect. */
};

/* A frame as the kernels read it: in place, or unpacked. */
struct view {
    struct plane plane;
    const uint8_t *pixels;
};

struct prepared_plan {
    const struct cpu_backend *cpu;
    const struct plan *plan;
    const struct backend_listener *listener;
    struct work_chunks chunks;
    struct task_runner tasks;
    uint8_t *sums;
    size_t sums_bytes;
    struct view *views; /* The frame before the batch, and then the batch's. */
    /* Two frames each, used in turn, or NULL if not needed. The unpacked luma is the back end's. */
    uint8_t *unpacked[CHANNEL_COUNT], *corrected;
    size_t corrected_bytes;
    size_t frames_before; /* The batch. */
};

static uint8_t *allocate_frames(struct backend *backend, const struct plane *plane,
                                uint32_t slot_count, struct error *err)
{
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    cpu->slot_count = slot_count;
    cpu->frames_bytes = plane->bytes * (slot_count + 2); /* And two for unpacking. */
    cpu->frames = memory_map(cpu->frames_bytes, "the frame ring", err);
    return cpu->frames;
}

static void release(struct prepared_plan *prepared)
{
    if (!prepared)
        return;
    memory_unmap(prepared->sums, prepared->sums_bytes);
    memory_unmap(prepared->corrected, prepared->corrected_bytes);
    for (enum channel colour = CHANNEL_RED; colour < CHANNEL_COUNT; colour++)
        free(prepared->unpacked[colour]);
    free(prepared->views);
    work_chunks_free(&prepared->chunks);
    task_runner_close(&prepared->tasks);
    free(prepared);
}

static bool allocate_colours(struct prepared_plan *prepared, struct error *err)
{
    const struct plan *plan = prepared->plan;
    for (enum channel colour = CHANNEL_RED; colour < CHANNEL_COUNT; colour++) {
        const struct span_list *read = &plan->channels[colour].read_spans;
        if (read->count > 0 && !(prepared->unpacked[colour] = coverage_allocate(
                                     read->spans, read->count, &plan->plane, 2, err)))
            return false;
    }
    return true;
}

static struct prepared_plan *prepare(struct backend *backend, const struct plan *plan,
                                     uint32_t max_batch, const struct backend_listener *listener,
                                     struct error *err)
{
    const struct cpu_backend *cpu = (struct cpu_backend *)backend;
    struct prepared_plan *prepared = memory_new(1, sizeof *prepared, "the plan", err);
    if (!prepared)
        return NULL;
    *prepared = (struct prepared_plan){
        .cpu = cpu,
        .plan = plan,
        .listener = listener,
        .tasks = {plan, listener, {&plan->plane, cpu->frames, cpu->slot_count}},
        .sums_bytes = plan->sums_bytes * max_batch,
        .unpacked = {cpu->frames + cpu->slot_count * plan->plane.bytes},
        .corrected_bytes = 2 * plan->correction.plane.bytes,
    };
    if ((prepared->sums = memory_map(prepared->sums_bytes, "a batch's sums", err)) &&
        (prepared->views = memory_new(max_batch + 1, sizeof(struct view), "a batch", err)) &&
        allocate_colours(prepared, err) && work_chunks_find(&prepared->chunks, plan, err) &&
        task_runner_open(&prepared->tasks, max_batch, cpu->use_simd, err) &&
        (prepared->corrected_bytes == 0 ||
         (prepared->corrected =
              memory_map(prepared->corrected_bytes, "the corrected frames", err))))
        return prepared;
    release(prepared);
    return NULL;
}

/* A range of the work chunks, in each of a range of a batch's frames. */
struct job {
    const struct prepared_plan *prepared;
    struct batch batch;
    size_t first_frame;
    const struct work_chunk *chunks;
    size_t chunk_count;
    enum channel channel; /* The one to unpack. */
};

/* Which of a pair of frames is that of a view. */
static uint8_t *in_turn(const struct prepared_plan *prepared, uint8_t *pair,
                        const struct plane *plane, size_t view)
{
    return pair + (prepared->frames_before + view) % 2 * plane->bytes;
}

static struct cpu_frame frame_for(const struct job *job, size_t index,
                                  const struct plan_pass *planned)
{
    const struct pass *pass = planned->type;
    const struct prepared_plan *prepared = job->prepared;
    const struct plan *plan = prepared->plan;
    const struct plane *corrected = &plan->correction.plane;
    size_t own = index + 1, before = index > 0 || job->batch.has_previous ? index : own;
    if (plan_plane_for(plan, pass) == corrected)
        return (struct cpu_frame){corrected, in_turn(prepared, prepared->corrected, corrected, own),
                                  in_turn(prepared, prepared->corrected, corrected, before),
                                  corrected};

    if (planned->channel != CHANNEL_LUMA) {
        uint8_t *pair = prepared->unpacked[planned->channel];
        return (struct cpu_frame){&plan->plane, in_turn(prepared, pair, &plan->plane, own),
                                  in_turn(prepared, pair, &plan->plane, before), &plan->plane};
    }

    const struct view *views = prepared->views;
    struct cpu_frame raw = {&views[own].plane, views[own].pixels, views[before].pixels,
                            &views[before].plane};
    if (pass == &correction_pass) {
        raw.maps = correction_maps(&plan->correction);
        raw.corrected = (uint16_t *)in_turn(prepared, prepared->corrected, corrected, own);
    }
    return raw;
}

static struct frame_ref reference_of(const struct prepared_plan *prepared, struct batch batch,
                                     size_t view)
{
    return batch_frame(&prepared->tasks.ring, prepared->listener, batch, (int32_t)view - 1);
}

/* Returns false if the frame has to be unpacked first. */
static bool set_view(struct prepared_plan *prepared, struct batch batch, size_t index)
{
    struct frame_ref frame = reference_of(prepared, batch, index);
    const struct plane *plane = &prepared->plan->plane;
    struct view *view = &prepared->views[index];
    *view =
        (struct view){*plane, in_turn(prepared, prepared->unpacked[CHANNEL_LUMA], plane, index)};
    if (!frame_is_plain(&frame))
        return false;
    view->pixels = frame.planes[0].data;
    view->plane.stride = (uint32_t)frame.planes[0].stride;
    return true;
}

static void unpack_part(void *context, size_t task, bool follows_last)
{
    (void)follows_last;
    const struct job *job = context;
    const struct plan *plan = job->prepared->plan;
    size_t view = job->first_frame + 1, first = task * SPANS_PER_PART;
    struct frame_ref frame = reference_of(job->prepared, job->batch, view);
    const struct span_list *read = &plan->channels[job->channel].read_spans;
    coverage_unpack(
        read->spans + first, MIN(read->count - first, SPANS_PER_PART), &frame, job->channel,
        &plan->plane,
        in_turn(job->prepared, job->prepared->unpacked[job->channel], &plan->plane, view));
}

static void unpack_frame(struct job job, bool is_luma_in_place)
{
    for (job.channel = is_luma_in_place ? CHANNEL_RED : CHANNEL_LUMA; job.channel < CHANNEL_COUNT;
         job.channel++) {
        size_t count = job.prepared->plan->channels[job.channel].read_spans.count;
        if (count > 0)
            thread_pool_run(job.prepared->listener->pool, unpack_part, &job,
                            (count + SPANS_PER_PART - 1) / SPANS_PER_PART);
    }
}

static void sum_chunk(void *context, size_t task, bool follows_last)
{
    const struct job *job = context;
    const struct plan *plan = job->prepared->plan;
    const struct work_chunks *chunks = &job->prepared->chunks;
    size_t index = job->first_frame + task / job->chunk_count, place = task % job->chunk_count;
    const struct work_chunk *chunk = &job->chunks[place];
    struct cpu_frame frame = frame_for(job, index, chunk->pass);

    for (size_t i = 0; (place == 0 || !follows_last) && i < chunk->line_count; i++)
        __builtin_prefetch(frame.pixels + chunks->lines[chunk->first_line + i]);
    struct fetch fetch = {0};
    if (place + 1 < job->chunk_count && chunk[1].line_count > 0) {
        fetch.next = chunks->lines + chunk[1].first_line;
        fetch.end = fetch.next + chunk[1].line_count;
        fetch.lines_per_pixel =
            ((size_t)chunk[1].line_count << FETCH_FRACTION_BITS) / chunk->pixel_count;
    }
    frame.fetch = &fetch;

    const struct span *spans = chunk->pass->set.spans;
    const struct tile *tiles = chunks->tiles + chunk->first_tile;
    cpu_kernel *kernel = pass_kernel(chunk->pass->type, job->prepared->cpu->use_simd);
    uint8_t *sums = job->prepared->sums + index * plan->sums_bytes;
    for (const struct tile *tile = tiles, *end = tiles + chunk->tile_count; tile < end; tile++) {
        struct tile copy;
        if (tile->threshold_offset > 0) {
            copy = *tile;
            memcpy(&copy.threshold, sums + tile->threshold_offset, sizeof copy.threshold);
        }
        kernel(&frame, tile->threshold_offset > 0 ? &copy : tile, spans + tile->first_span,
               sums + tile->sums_offset);
    }
}

static void sum_batch(struct prepared_plan *prepared, struct batch batch)
{
    struct thread_pool *pool = prepared->listener->pool;
    struct work_chunks *chunks = &prepared->chunks;
    if (batch.has_previous)
        set_view(prepared, batch, 0);
    bool is_in_place = !prepared->plan->reads_colour;
    for (size_t i = 1; i <= batch.frame_count; i++)
        is_in_place = set_view(prepared, batch, i) && is_in_place;
    if (!prepared->corrected && !prepared->plan->reads_colour)
        work_chunks_set_stride(chunks, prepared->views[1].plane.stride);

    if (is_in_place && chunks->barrier_count == 0) {
        thread_pool_run(pool, sum_chunk,
                        &(struct job){prepared, batch, 0, chunks->list, chunks->count},
                        chunks->count * batch.frame_count);
        return;
    }

    /* There are only two unpacked and two corrected frames, so one frame follows the other. */
    for (size_t i = 0; i < batch.frame_count; i++) {
        struct job job = {prepared, batch, i};
        unpack_frame(job, set_view(prepared, batch, i + 1));
        for (size_t stage = 0, first = 0; stage <= chunks->barrier_count; stage++) {
            size_t end = stage < chunks->barrier_count ? chunks->barriers[stage] : chunks->count;
            job.chunks = chunks->list + first;
            job.chunk_count = end - first;
            thread_pool_run(pool, sum_chunk, &job, job.chunk_count);
            first = end;
        }
    }
}

static bool submit(struct backend *backend, struct batch batch, struct error *err)
{
    (void)err;
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    struct prepared_plan *prepared = backend->committed;
    task_runner_start(&prepared->tasks, batch);
    struct stage_time time = {BACKEND_COMPUTE, batch, clock_now_ns()};
    sum_batch(prepared, batch);
    prepared->frames_before += batch.frame_count;
    time.duration_ns = clock_now_ns() - time.start_ns;
    prepared->listener->stage_timed(prepared->listener->context, &time);
    cpu->finished =
        (struct batch_result){batch, prepared->sums, task_runner_run(&prepared->tasks, batch)};
    return true;
}

static enum collect_result collect(struct backend *backend, struct batch_result *result,
                                   struct error *err)
{
    (void)err;
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    if (cpu->finished.batch.frame_count == 0)
        return COLLECT_NOTHING;
    *result = cpu->finished;
    cpu->finished.batch.frame_count = 0;
    return COLLECT_DONE;
}

static void destroy(struct backend *backend)
{
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    release(backend->committed);
    memory_unmap(cpu->frames, cpu->frames_bytes);
    free(cpu);
}

struct backend *cpu_backend_create(bool use_simd, struct error *err)
{
    static const struct backend_ops ops = {allocate_frames, prepare, release,
                                           submit,          collect, destroy};

    struct cpu_backend *cpu = memory_new(1, sizeof *cpu, "the CPU back end", err);
    if (!cpu)
        return NULL;
    cpu->base =
        (struct backend){.ops = &ops, .name = "cpu", .computes_in_submit = true, .depth = 1};
    cpu->use_simd = use_simd;
    snprintf(cpu->base.description, sizeof cpu->base.description, "cpu (%s)",
             use_simd && has_vector_kernels() ? VECTOR_NAME : "scalar");
    return &cpu->base;
}
