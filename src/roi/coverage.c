#include "roi/coverage.h"

#include <stdlib.h>

#include "base/memory.h"

/* To unpack a gap of this many pixels is faster than to start another span. */
enum { BRIDGED_COLUMNS = 64 };

struct coverage {
    const struct plane *plane;
    enum channel channel;
    bool *row_is_read; /* May be NULL. */
    uint8_t *cells;    /* A flag for every TILE_GRID columns of every row. */
    size_t cells_across;
};

static void mark_box(const struct coverage *coverage, struct box box)
{
    size_t first = box.x / TILE_GRID, last = (box.x + box.width - 1) / TILE_GRID;
    for (size_t y = box.y; y < box.y + box.height; y++) {
        if (coverage->row_is_read)
            coverage->row_is_read[y] = true;
        memset(coverage->cells + y * coverage->cells_across + first, 1, last + 1 - first);
    }
}

static void mark_pass(const struct coverage *coverage, const struct plan_pass *pass)
{
    uint32_t reach = pass->type->reads_neighbours;
    for (size_t i = 0; i < pass->set.span_count; i++) {
        struct span span = pass->set.spans[i];
        mark_box(coverage, (struct box){span.x - reach, span.y - reach, span.length + 2 * reach,
                                        1 + 2 * reach});
    }
}

static void mark_tasks(const struct coverage *coverage, const struct task_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->tasks[i].channel == coverage->channel)
            mark_box(coverage, list->tasks[i].box);
    }
}

static bool allocate_cells(struct coverage *coverage, struct error *err)
{
    coverage->cells_across = (coverage->plane->width + TILE_GRID - 1) / TILE_GRID;
    coverage->cells = memory_new(coverage->cells_across, coverage->plane->height, "the plan", err);
    return coverage->cells != NULL;
}

static bool list_cells(const struct coverage *coverage, uint32_t bridged_columns,
                       struct span_list *list, struct error *err)
{
    *list = (struct span_list){.plane = coverage->plane};
    const uint8_t *cell = coverage->cells;
    for (int32_t y = 0; y < (int32_t)coverage->plane->height; y++) {
        int32_t end = -1; /* Of the row's last span. */
        for (int32_t x = 0; x < (int32_t)coverage->plane->width; x += TILE_GRID) {
            if (!*cell++)
                continue;
            int32_t begin = end >= 0 && x - end <= (int32_t)bridged_columns ? end : x;
            end = x + TILE_GRID;
            if (!span_list_add(list, y, begin, end, err))
                return false;
        }
    }
    return true;
}

static bool tile_cells(const struct coverage *coverage, struct tile_set *set, struct error *err)
{
    struct span_list list;
    bool is_tiled = list_cells(coverage, 0, &list, err) &&
                    (list.count == 0 || tiling_add(set, &list, correction_pass.tile_size, err));
    free(list.spans);
    return is_tiled;
}

static bool cover_host_tasks(struct plan *plan, enum channel channel, struct error *err)
{
    struct tile_set *tiles = &plan->channels[channel].host_tiles;
    struct coverage coverage = {&plan->plane, channel};
    if (!allocate_cells(&coverage, err))
        return false;
    mark_tasks(&coverage, &plan->host_tasks);
    bool is_tiled = tile_cells(&coverage, tiles, err);
    free(coverage.cells);
    return is_tiled && (tiles->tile_count == 0 || tiling_finish(tiles, err));
}

static bool cover_channel(struct plan *plan, enum channel channel, struct error *err)
{
    struct plan_channel *own = &plan->channels[channel];
    own->row_is_read = memory_new(plan->plane.height, sizeof(bool), "the plan", err);
    struct coverage coverage = {&plan->plane, channel, own->row_is_read};
    if (!own->row_is_read || !allocate_cells(&coverage, err))
        return false;

    for (size_t i = 0; i < plan->pass_count; i++) {
        if (plan->passes[i].channel == channel)
            mark_pass(&coverage, &plan->passes[i]);
    }
    mark_tasks(&coverage, &plan->gpu_tasks);
    bool is_found =
        list_cells(&coverage, BRIDGED_COLUMNS, &own->read_spans, err) &&
        (!plan->correction.dark || tile_cells(&coverage, &plan->passes[PLAN_CORRECTION].set, err));
    free(coverage.cells);
    return is_found && (plan->host_tasks.count == 0 || cover_host_tasks(plan, channel, err));
}

bool coverage_find(struct plan *plan, struct error *err)
{
    bool is_used[CHANNEL_COUNT] = {[CHANNEL_LUMA] = true};
    for (size_t i = 0; i < plan->section_count; i++)
        is_used[plan->sections[i].channel] = true;
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        if (is_used[channel] && !cover_channel(plan, channel, err))
            return false;
    }
    return true;
}

void coverage_free(struct plan *plan)
{
    for (struct plan_channel *own = plan->channels; own < plan->channels + CHANNEL_COUNT; own++) {
        free(own->row_is_read);
        free(own->read_spans.spans);
        tiling_free(&own->host_tiles);
    }
}

static size_t offset_of(struct span span, const struct plane *plane)
{
    return (size_t)span.y * plane->stride + (size_t)span.x * plane->sample_bytes;
}

void coverage_unpack(const struct span *spans, size_t count, const struct frame_ref *frame,
                     enum channel channel, const struct plane *plane, uint8_t *pixels)
{
    struct channel_reader reader = channel_reader_make(frame, channel, plane->width);
    for (size_t i = 0; i < count; i++)
        channel_read(&reader, spans[i].x, spans[i].y, spans[i].length,
                     pixels + offset_of(spans[i], plane));
}

uint8_t *coverage_allocate(const struct span *spans, size_t count, const struct plane *plane,
                           size_t frame_count, struct error *err)
{
    uint8_t *frames = memory_new(frame_count, plane->bytes, "the ROIs' pixels", err);
    for (size_t frame = 0; frames && frame < frame_count; frame++) {
        for (size_t i = 0; i < count; i++)
            memset(frames + frame * plane->bytes + offset_of(spans[i], plane), 0,
                   (size_t)spans[i].length * plane->sample_bytes);
    }
    return frames;
}
