#include "cpu/work_chunks.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    /* A chunk is some microseconds of work. Two of the largest fit in a level 2 cache. */
    FEWEST_BYTES = 64 * KIB,
    MOST_BYTES = 192 * KIB,
    STREAMS = 4, /* The processor's prefetcher follows several runs at once. */
    /* Equal runs often start a whole number of pages apart, which is slower. */
    STAGGER_LINES = 16,
};

struct finder {
    struct work_chunks *chunks;
    const struct tile_set *set;
    const struct plane *plane;
    uint8_t *is_listed; /* For each line of the frame. NULL for a pass without lists. */
};

static int compare_places(const void *left, const void *right)
{
    const struct tile *a = left, *b = right;
    return a->y != b->y ? a->y - b->y : a->x - b->x;
}

static int compare_lines(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static bool reserve_lines(struct work_chunks *chunks, size_t count, struct error *err)
{
    uint32_t *lines = memory_grow(chunks->lines, &chunks->line_capacity, chunks->line_count + count,
                                  sizeof *lines, "the plan", err);
    if (lines)
        chunks->lines = lines;
    return lines != NULL;
}

static bool list_lines(const struct finder *finder, const struct tile *tile, struct error *err)
{
    struct work_chunks *chunks = finder->chunks;
    const struct span *spans = finder->set->spans + tile->first_span;
    size_t sample_bytes = finder->plane->sample_bytes;
    if (!reserve_lines(chunks,
                       tile->pixel_count * sample_bytes / CACHE_LINE + 2 * (size_t)tile->span_count,
                       err))
        return false;

    for (const struct span *span = spans; span < spans + tile->span_count; span++) {
        size_t start = (size_t)span->y * finder->plane->stride + span->x * sample_bytes;
        size_t last = (start + span->length * sample_bytes - 1) / CACHE_LINE;
        for (size_t line = start / CACHE_LINE; line <= last; line++) {
            if (!finder->is_listed[line])
                chunks->lines[chunks->line_count++] = (uint32_t)(line * CACHE_LINE);
            finder->is_listed[line] = true;
        }
    }
    return true;
}

/* By address, cut into runs that take turns. */
static bool order_lines(struct work_chunks *chunks, const struct work_chunk *chunk,
                        struct error *err)
{
    size_t count = chunk->line_count, run = (count + STREAMS - 1) / STREAMS + STAGGER_LINES;
    if (!reserve_lines(chunks, count, err))
        return false;
    uint32_t *out = chunks->lines + chunk->first_line, *sorted = out + count;
    qsort(memcpy(sorted, out, count * sizeof *out), count, sizeof *out, compare_lines);
    for (size_t step = 0; step < run; step++) {
        for (size_t i = step; i < count; i += run)
            *out++ = sorted[i];
    }
    return true;
}

/* Takes tiles from `chunk->first_tile` on, and ends a band only where the next starts lower. */
static bool fill_chunk(const struct finder *finder, struct work_chunk *chunk, size_t end_tile,
                       struct error *err)
{
    struct work_chunks *chunks = finder->chunks;
    const struct tile *tile = chunks->tiles + chunk->first_tile;
    for (size_t bytes = 0; tile < chunks->tiles + end_tile && bytes < MOST_BYTES; tile++) {
        if (bytes >= FEWEST_BYTES && (!finder->is_listed || tile->y != tile[-1].y))
            break;
        if (finder->is_listed && !list_lines(finder, tile, err))
            return false;
        bytes += tile->pixel_count * finder->plane->sample_bytes + tile->span_count * CACHE_LINE;
        chunk->pixel_count += tile->pixel_count;
        chunk->tile_count++;
    }
    chunk->line_count = (uint32_t)chunks->line_count - chunk->first_line;
    return chunk->line_count == 0 || order_lines(chunks, chunk, err);
}

static bool split_pass(const struct finder *finder, const struct plan_pass *pass,
                       uint32_t first_tile, struct error *err)
{
    struct work_chunks *chunks = finder->chunks;
    size_t tile_count = finder->set->tile_count, end_tile = first_tile + tile_count;
    memcpy(chunks->tiles + first_tile, finder->set->tiles, tile_count * sizeof(struct tile));
    if (finder->is_listed)
        qsort(chunks->tiles + first_tile, tile_count, sizeof(struct tile), compare_places);

    while (first_tile < end_tile) {
        struct work_chunk *list = memory_grow(chunks->list, &chunks->capacity, chunks->count + 1,
                                              sizeof *list, "the plan", err);
        if (!list)
            return false;
        chunks->list = list;
        struct work_chunk *chunk = &list[chunks->count++];
        *chunk = (struct work_chunk){pass, first_tile, .first_line = (uint32_t)chunks->line_count};
        if (!fill_chunk(finder, chunk, end_tile, err))
            return false;
        first_tile += chunk->tile_count;
    }
    if (pass->type->is_prerequisite)
        chunks->barriers[chunks->barrier_count++] = chunks->count;
    return true;
}

bool work_chunks_find(struct work_chunks *chunks, const struct plan *plan, struct error *err)
{
    size_t tile_count = 0;
    for (size_t i = 0; i < plan->pass_count; i++)
        tile_count += plan->passes[i].set.tile_count;
    chunks->tiles = memory_new(tile_count, sizeof *chunks->tiles, "the plan", err);
    chunks->stride = plan_plane_for(plan, NULL)->stride;
    bool is_found = chunks->tiles != NULL;

    uint32_t first_tile = 0;
    for (size_t i = 0; is_found && i < plan->pass_count; i++) {
        const struct plan_pass *pass = &plan->passes[i];
        struct finder finder = {chunks, &pass->set, plan_plane_for(plan, pass->type)};
        if (finder.set->tile_count == 0)
            continue;
        if (pass->type->fetches_from_list)
            finder.is_listed = memory_new(finder.plane->bytes / CACHE_LINE, 1, "the plan", err);
        is_found = (!pass->type->fetches_from_list || finder.is_listed) &&
                   split_pass(&finder, pass, first_tile, err);
        free(finder.is_listed);
        first_tile += (uint32_t)finder.set->tile_count;
    }
    return is_found;
}

void work_chunks_set_stride(struct work_chunks *chunks, uint32_t stride)
{
    for (size_t i = 0; stride != chunks->stride && i < chunks->line_count; i++)
        chunks->lines[i] =
            chunks->lines[i] / chunks->stride * stride + chunks->lines[i] % chunks->stride;
    chunks->stride = stride;
}

void work_chunks_free(struct work_chunks *chunks)
{
    free(chunks->list);
    free(chunks->tiles);
    free(chunks->lines);
}
