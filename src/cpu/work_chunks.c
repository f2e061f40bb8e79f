#include "cpu/work_chunks.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    LINE_BYTES = 64,
    /* A share is some microseconds of work. Two of the largest fit in a level 2 cache. */
    FEWEST_BYTES = 64 * KIB,
    MOST_BYTES = 192 * KIB,
    STREAMS = 4, /* The processor's prefetcher follows several runs at once. */
};

struct finder {
    struct shares *shares;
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

static bool reserve_lines(struct shares *shares, size_t count, struct error *err)
{
    uint32_t *lines = memory_grow(shares->lines, &shares->line_capacity, shares->line_count + count,
                                  sizeof *lines, "the plan", err);
    if (lines)
        shares->lines = lines;
    return lines != NULL;
}

static bool list_lines(const struct finder *finder, const struct tile *tile, struct error *err)
{
    struct shares *shares = finder->shares;
    const struct span *spans = finder->set->spans + tile->first_span;
    size_t sample_bytes = finder->plane->sample_bytes;
    if (!reserve_lines(shares,
                       tile->pixel_count * sample_bytes / LINE_BYTES + 2 * (size_t)tile->span_count,
                       err))
        return false;

    for (const struct span *span = spans; span < spans + tile->span_count; span++) {
        size_t start = (size_t)span->y * finder->plane->stride + span->x * sample_bytes;
        size_t last = (start + span->length * sample_bytes - 1) / LINE_BYTES;
        for (size_t line = start / LINE_BYTES; line <= last; line++) {
            if (!finder->is_listed[line])
                shares->lines[shares->line_count++] = (uint32_t)(line * LINE_BYTES);
            finder->is_listed[line] = true;
        }
    }
    return true;
}

/* By address, cut into runs that take turns. */
static bool order_lines(struct shares *shares, const struct share *share, struct error *err)
{
    size_t count = share->line_count, run = (count + STREAMS - 1) / STREAMS;
    if (!reserve_lines(shares, count, err))
        return false;
    uint32_t *out = shares->lines + share->first_line, *sorted = out + count;
    qsort(memcpy(sorted, out, count * sizeof *out), count, sizeof *out, compare_lines);
    for (size_t step = 0; step < run; step++) {
        for (size_t i = step; i < count; i += run)
            *out++ = sorted[i];
    }
    return true;
}

/* Takes tiles from `share->first_tile` on, and ends a band only where the next starts lower. */
static bool fill_share(const struct finder *finder, struct share *share, size_t end_tile,
                       struct error *err)
{
    struct shares *shares = finder->shares;
    const struct tile *tile = shares->tiles + share->first_tile;
    for (size_t bytes = 0; tile < shares->tiles + end_tile && bytes < MOST_BYTES; tile++) {
        if (bytes >= FEWEST_BYTES && (!finder->is_listed || tile->y != tile[-1].y))
            break;
        if (finder->is_listed && !list_lines(finder, tile, err))
            return false;
        bytes +=
            tile->pixel_count * finder->plane->sample_bytes + tile->span_count * (size_t)LINE_BYTES;
        share->pixel_count += tile->pixel_count;
        share->tile_count++;
    }
    share->line_count = (uint32_t)shares->line_count - share->first_line;
    return share->line_count == 0 || order_lines(shares, share, err);
}

static bool share_out(const struct finder *finder, enum pass pass, uint32_t first_tile,
                      struct error *err)
{
    struct shares *shares = finder->shares;
    size_t tile_count = finder->set->tile_count, end_tile = first_tile + tile_count;
    memcpy(shares->tiles + first_tile, finder->set->tiles, tile_count * sizeof(struct tile));
    if (finder->is_listed)
        qsort(shares->tiles + first_tile, tile_count, sizeof(struct tile), compare_places);

    while (first_tile < end_tile) {
        struct share *list = memory_grow(shares->list, &shares->capacity, shares->count + 1,
                                         sizeof *list, "the plan", err);
        if (!list)
            return false;
        shares->list = list;
        struct share *share = &list[shares->count++];
        *share = (struct share){pass, first_tile, .first_line = (uint32_t)shares->line_count};
        if (!fill_share(finder, share, end_tile, err))
            return false;
        first_tile += share->tile_count;
        shares->correction_count += pass == PASS_CORRECT;
    }
    return true;
}

bool shares_find(struct shares *shares, const struct plan *plan, struct error *err)
{
    size_t tile_count = 0;
    for (enum pass pass = 0; pass < PASS_COUNT; pass++)
        tile_count += plan->passes[pass].tile_count;
    shares->tiles = memory_new(tile_count, sizeof *shares->tiles, "the plan", err);
    bool is_found = shares->tiles != NULL;

    uint32_t first_tile = 0;
    for (enum pass pass = 0; is_found && pass < PASS_COUNT; pass++) {
        struct finder finder = {shares, &plan->passes[pass],
                                plan_corrects_for(plan, pass) ? &plan->correction.plane
                                                              : &plan->plane};
        if (finder.set->tile_count == 0)
            continue;
        if (pass == PASS_MOMENTS)
            finder.is_listed = memory_new(finder.plane->bytes / LINE_BYTES, 1, "the plan", err);
        is_found =
            (pass != PASS_MOMENTS || finder.is_listed) && share_out(&finder, pass, first_tile, err);
        free(finder.is_listed);
        first_tile += (uint32_t)finder.set->tile_count;
    }
    return is_found;
}

void shares_free(struct shares *shares)
{
    free(shares->list);
    free(shares->tiles);
    free(shares->lines);
}
