#include "cpu/backend.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cpu/work_chunks.h"
#include "roi/tasks.h"

#ifdef __aarch64__
#define VECTOR_NAME "NEON"
#else
#define VECTOR_NAME "AVX2"
#endif

struct cpu_backend {
    struct backend base;
    bool use_simd;
    uint8_t *frames;
    size_t frames_bytes;
    uint32_t slot_count;
    struct batch_result finished; /* No frames when there is none to collect. */
};

struct prepared_plan {
    const struct cpu_backend *cpu;
    const struct plan *plan;
    const struct backend_listener *listener;
    struct work_chunks chunks;
    struct task_runner tasks;
    uint8_t *sums;
    size_t sums_bytes;
    uint8_t *corrected; /* Two frames, used in turn. NULL without a correction. */
    size_t corrected_bytes, corrected_count;
};

static uint8_t *allocate_frames(struct backend *backend, const struct plane *plane,
                                uint32_t slot_count, struct error *err)
{
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    cpu->slot_count = slot_count;
    cpu->frames_bytes = plane->bytes * slot_count;
    cpu->frames = memory_map(cpu->frames_bytes, "the frame ring", err);
    return cpu->frames;
}

static void release(struct prepared_plan *prepared)
{
    if (!prepared)
        return;
    memory_unmap(prepared->sums, prepared->sums_bytes);
    memory_unmap(prepared->corrected, prepared->corrected_bytes);
    work_chunks_free(&prepared->chunks);
    task_runner_close(&prepared->tasks);
    free(prepared);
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
        .corrected_bytes = 2 * plan->correction.plane.bytes,
    };
    if ((prepared->sums = memory_map(prepared->sums_bytes, "a batch's sums", err)) &&
        work_chunks_find(&prepared->chunks, plan, err) &&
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
};

static struct cpu_frame frame_for(const struct job *job, size_t index, const struct pass *pass)
{
    const struct prepared_plan *prepared = job->prepared;
    const struct cpu_backend *cpu = prepared->cpu;
    const struct plan *plan = prepared->plan;
    size_t back = index > 0 || job->batch.has_previous;
    size_t bytes = plan->correction.plane.bytes, turn = prepared->corrected_count + index;
    if (plan_plane_for(plan, pass) != &plan->plane)
        return (struct cpu_frame){&plan->correction.plane, prepared->corrected + turn % 2 * bytes,
                                  prepared->corrected + (turn + back) % 2 * bytes};

    size_t slot = job->batch.first_slot + index + cpu->slot_count;
    struct cpu_frame raw = {&plan->plane, cpu->frames + slot % cpu->slot_count * plan->plane.bytes,
                            cpu->frames + (slot - back) % cpu->slot_count * plan->plane.bytes};
    if (pass == &correction_pass) {
        raw.maps = correction_maps(&plan->correction);
        raw.corrected = (uint16_t *)(prepared->corrected + turn % 2 * bytes);
    }
    return raw;
}

static void sum_chunk(void *context, size_t task, bool follows_last)
{
    const struct job *job = context;
    const struct plan *plan = job->prepared->plan;
    const struct work_chunks *chunks = &job->prepared->chunks;
    size_t index = job->first_frame + task / job->chunk_count, place = task % job->chunk_count;
    const struct work_chunk *chunk = &job->chunks[place];
    struct cpu_frame frame = frame_for(job, index, chunk->pass->type);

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
    for (const struct tile *tile = tiles, *end = tiles + chunk->tile_count; tile < end; tile++)
        kernel(&frame, tile, spans + tile->first_span, sums + tile->sums_offset);
}

static void sum_batch(struct prepared_plan *prepared, struct batch batch)
{
    struct thread_pool *pool = prepared->listener->pool;
    const struct work_chunks *chunks = &prepared->chunks;
    size_t first = chunks->correction_count, rest = chunks->count - first;
    if (first == 0) {
        thread_pool_run(pool, sum_chunk, &(struct job){prepared, batch, 0, chunks->list, rest},
                        rest * batch.frame_count);
        return;
    }

    /* There are only two corrected frames, so one frame follows the other. */
    for (size_t i = 0; i < batch.frame_count; i++) {
        thread_pool_run(pool, sum_chunk, &(struct job){prepared, batch, i, chunks->list, first},
                        first);
        thread_pool_run(pool, sum_chunk,
                        &(struct job){prepared, batch, i, chunks->list + first, rest}, rest);
    }
    prepared->corrected_count += batch.frame_count;
}

static bool submit(struct backend *backend, struct batch batch, struct error *err)
{
    (void)err;
    struct cpu_backend *cpu = (struct cpu_backend *)backend;
    struct prepared_plan *prepared = backend->committed;
    struct stage_time time = {BACKEND_COMPUTE, batch, clock_now_ns()};
    sum_batch(prepared, batch);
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
