#include "http/darkroom.h"

#include <stdlib.h>

#include "base/memory.h"

struct print *print_create(size_t room, size_t *tally)
{
    struct print *print = malloc(sizeof *print + room);
    if (!print)
        return NULL;
    *print = (struct print){1, tally};
    if (tally)
        ++*tally;
    return print;
}

void print_release(struct print *print)
{
    if (!print || --print->references > 0)
        return;
    if (print->tally)
        --*print->tally;
    free(print);
}

static void on_sent(const void *bytes, size_t size, void *print)
{
    (void)bytes;
    (void)size;
    print_release(print);
}

bool print_append(struct print *print, struct evbuffer *out)
{
    bool is_added = evbuffer_add_reference(out, print->bytes, print->size, on_sent, print) == 0;
    print->references += is_added;
    return is_added;
}

static void make_previews(struct darkroom *darkroom)
{
    struct order *order = &darkroom->order;
    bool is_taken = false;
    for (struct preview_order *preview = order->previews;
         preview < order->previews + order->preview_count; preview++) {
        if (darkroom->latest.number <= preview->after)
            continue;
        if (!is_taken)
            thumbnail_take(darkroom->thumbnail, darkroom->latest.pixels);
        is_taken = true;
        preview->used =
            preview->wanted.high > 0 ? preview->wanted : thumbnail_contrast(darkroom->thumbnail);
        preview->jpeg->size =
            thumbnail_encode(darkroom->thumbnail, preview->used, preview->jpeg->bytes);
    }
}

static void make_pgm(const struct darkroom *darkroom, const uint32_t *sums, uint32_t count,
                     struct print *pgm)
{
    struct exposure exposure = {darkroom->latest.pixels, sums, count, darkroom->latest.seq};
    pgm->size = render_pgm(&darkroom->plane, darkroom->full_scale, &exposure, pgm->bytes);
}

/* The frame that is there at first may be from before the lens was covered. */
static void add_to_mean(struct darkroom *darkroom, struct mean_order *mean)
{
    if (mean->has_looked && darkroom->latest.number > mean->after) {
        render_add(&darkroom->plane, darkroom->latest.pixels, mean->sums);
        if (++mean->count == mean->wanted)
            make_pgm(darkroom, mean->sums, mean->count, mean->pgm);
    }
    mean->has_looked = true;
    mean->after = darkroom->latest.number;
}

static void develop(void *argument)
{
    struct darkroom *darkroom = argument;
    struct order *order = &darkroom->order;
    if (!async_worker_await(&darkroom->worker, &darkroom->latest.is_answered))
        return;
    make_previews(darkroom);
    if (order->snapshot && darkroom->latest.number > 0)
        make_pgm(darkroom, NULL, 1, order->snapshot);
    if (order->mean.sums)
        add_to_mean(darkroom, &order->mean);
}

void darkroom_start(struct darkroom *darkroom, struct pipeline *pipeline)
{
    pipeline_request_snapshot(pipeline, &darkroom->latest);
    async_worker_start(&darkroom->worker, develop, darkroom);
}

bool darkroom_open(struct darkroom *darkroom, struct error *err)
{
    darkroom->latest.wake = &darkroom->worker.work;
    return async_worker_open(&darkroom->worker, "pictures", THREAD_IDLE, err);
}

bool darkroom_equip(struct darkroom *darkroom, const struct source_info *info, struct error *err)
{
    if (darkroom->latest.pixels)
        return true;
    darkroom->plane = info->plane;
    darkroom->full_scale = info->full_scale;
    return (darkroom->thumbnail || (darkroom->thumbnail = thumbnail_create(&info->plane, err))) &&
           (darkroom->latest.pixels = memory_map(info->plane.bytes, "a copy of the frame", err));
}

bool darkroom_close(struct darkroom *darkroom)
{
    if (!async_worker_close(&darkroom->worker))
        return false;
    thumbnail_destroy(darkroom->thumbnail);
    memory_unmap(darkroom->latest.pixels, darkroom->plane.bytes);
    return true;
}
