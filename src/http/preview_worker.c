#include "http/preview_worker.h"

#include <stdlib.h>

#include "base/memory.h"

struct encoded_image *encoded_image_create(size_t room, size_t *live_count)
{
    struct encoded_image *image = malloc(sizeof *image + room);
    if (!image)
        return NULL;
    *image = (struct encoded_image){1, live_count};
    if (live_count)
        ++*live_count;
    return image;
}

void encoded_image_release(struct encoded_image *image)
{
    if (!image || --image->references > 0)
        return;
    if (image->live_count)
        --*image->live_count;
    free(image);
}

static void on_sent(const void *bytes, size_t size, void *image)
{
    (void)bytes;
    (void)size;
    encoded_image_release(image);
}

bool encoded_image_append(struct encoded_image *image, struct evbuffer *out)
{
    bool is_added = evbuffer_add_reference(out, image->bytes, image->size, on_sent, image) == 0;
    image->references += is_added;
    return is_added;
}

static void make_previews(struct preview_worker *worker)
{
    struct image_job *job = &worker->job;
    bool is_downscaled = false;
    for (struct preview_job *preview = job->previews; preview < job->previews + job->preview_count;
         preview++) {
        if (worker->latest.number <= preview->after)
            continue;
        if (!is_downscaled)
            thumbnail_downscale(worker->thumbnail, worker->latest.pixels,
                                worker->latest.has_colours ? worker->colours : NULL);
        is_downscaled = true;
        preview->used =
            preview->wanted.high > 0 ? preview->wanted : thumbnail_contrast(worker->thumbnail);
        preview->jpeg->size =
            thumbnail_encode(worker->thumbnail, preview->used, preview->jpeg->bytes);
    }
}

static void make_pgm(const struct preview_worker *worker, const uint32_t *sums, uint32_t count,
                     struct encoded_image *pgm)
{
    struct pgm_input input = {worker->latest.pixels, sums, count, worker->latest.seq};
    pgm->size = render_pgm(&worker->plane, worker->full_scale, &input, pgm->bytes);
}

/* Skips the first frame, which was captured before the request. */
static void add_to_mean(struct preview_worker *worker, struct mean_job *mean)
{
    if (mean->has_started && worker->latest.number > mean->after) {
        render_add(&worker->plane, worker->latest.pixels, mean->sums);
        if (++mean->count == mean->wanted)
            make_pgm(worker, mean->sums, mean->count, mean->pgm);
    }
    mean->has_started = true;
    mean->after = worker->latest.number;
}

static void run_job(void *argument)
{
    struct preview_worker *worker = argument;
    struct image_job *job = &worker->job;
    if (!async_worker_await(&worker->thread, &worker->latest.is_answered))
        return;
    make_previews(worker);
    if (job->snapshot && worker->latest.number > 0)
        make_pgm(worker, NULL, 1, job->snapshot);
    if (job->mean.sums)
        add_to_mean(worker, &job->mean);
}

void preview_worker_start(struct preview_worker *worker, struct pipeline *pipeline,
                          bool has_viewers)
{
    worker->latest.colours = has_viewers ? worker->colours : NULL;
    pipeline_request_snapshot(pipeline, &worker->latest);
    async_worker_start(&worker->thread, run_job, worker);
}

bool preview_worker_open(struct preview_worker *worker, struct error *err)
{
    worker->latest.wake = &worker->thread.work;
    return async_worker_open(&worker->thread, "pictures", THREAD_IDLE, err);
}

bool preview_worker_allocate(struct preview_worker *worker, const struct source_info *info,
                             struct error *err)
{
    if (worker->latest.pixels)
        return true;
    worker->plane = info->plane;
    worker->full_scale = info->full_scale;
    return (worker->thumbnail ||
            (worker->thumbnail = thumbnail_create(&info->plane, info->colour_format, err))) &&
           (worker->colours || !format_has_channels(info->colour_format) ||
            (worker->colours = memory_map(3 * info->plane.bytes, "a copy of the frame", err))) &&
           (worker->latest.pixels = memory_map(info->plane.bytes, "a copy of the frame", err));
}

bool preview_worker_close(struct preview_worker *worker)
{
    if (!async_worker_close(&worker->thread))
        return false;
    thumbnail_destroy(worker->thumbnail);
    memory_unmap(worker->colours, 3 * worker->plane.bytes);
    memory_unmap(worker->latest.pixels, worker->plane.bytes);
    return true;
}
