#include "roi/tiling.h"

#include <stdlib.h>

#include "base/memory.h"

struct box tiling_box(const struct span_list *list)
{
    uint32_t left = UINT32_MAX, right = 0;
    for (size_t i = 0; i < list->count; i++) {
        left = MIN(left, list->spans[i].x);
        right = MAX(right, (uint32_t)list->spans[i].x + list->spans[i].length);
    }
    uint32_t top = list->spans[0].y, bottom = list->spans[list->count - 1].y + 1U;
    return (struct box){left, top, right - left, bottom - top};
}

struct box tiling_join(struct box a, struct box b)
{
    uint32_t x = MIN(a.x, b.x), y = MIN(a.y, b.y);
    return (struct box){x, y, MAX(a.x + a.width, b.x + b.width) - x,
                        MAX(a.y + a.height, b.y + b.height) - y};
}

static bool append_span(struct tile_set *set, struct span span, struct error *err)
{
    struct span *spans = memory_grow(set->spans, &set->span_capacity, set->span_count + 1,
                                     sizeof *spans, "the ROIs' rows", err);
    if (!spans)
        return false;
    set->spans = spans;
    spans[set->span_count++] = span;
    return true;
}

static struct tile *append_tile(struct tile_set *set, struct span first, struct error *err)
{
    struct tile *tiles = memory_grow(set->tiles, &set->tile_capacity, set->tile_count + 1,
                                     sizeof *tiles, "the ROIs' tiles", err);
    if (!tiles)
        return NULL;
    set->tiles = tiles;
    tiles[set->tile_count] =
        (struct tile){.first_span = (uint32_t)set->span_count, .x = first.x, .y = first.y};
    return &tiles[set->tile_count++];
}

static void include_span(struct tile *tile, struct span span)
{
    int right = MAX(tile->x + tile->width, span.x + span.length);
    tile->x = MIN(tile->x, span.x);
    tile->width = (uint16_t)(right - tile->x);
    tile->span_count++;
    tile->pixel_count += span.length;
}

/* Tiles the part of a band of rows that lies in one tile's columns from `left`. */
static bool add_strip(struct tile_set *set, const struct span *band, size_t count, uint32_t left,
                      const struct pass_type *pass, struct error *err)
{
    struct tile *tile = NULL;
    for (size_t i = 0; i < count; i++) {
        uint32_t begin = MAX(band[i].x, left);
        uint32_t end = MIN((uint32_t)band[i].x + band[i].length, left + pass->max_columns);
        if (begin >= end)
            continue;

        struct span piece = {(uint16_t)begin, band[i].y, (uint16_t)(end - begin)};
        if (!tile || tile->span_count == pass->max_spans)
            tile = append_tile(set, piece, err);
        if (!tile)
            return false;
        piece.before = (uint16_t)tile->pixel_count;
        if (!append_span(set, piece, err))
            return false;
        include_span(tile, piece);
    }
    return true;
}

bool tiling_add(struct tile_set *set, const struct span_list *list, const struct pass_type *pass,
                struct error *err)
{
    struct box box = tiling_box(list);
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        while (end < list->count && list->spans[end].y < list->spans[first].y + pass->max_rows)
            end++;
        for (uint32_t left = box.x / TILE_GRID * TILE_GRID; left < box.x + box.width;
             left += pass->max_columns) {
            if (!add_strip(set, list->spans + first, end - first, left, pass, err))
                return false;
        }
    }
    return true;
}

bool tiling_finish(struct tile_set *set, struct error *err)
{
    for (size_t i = 0; set->tile_count > 0 && i < SPAN_LOOKAHEAD; i++) {
        if (!append_span(set, set->spans[set->span_count - 1], err))
            return false;
    }
    return true;
}

void tiling_free(struct tile_set *set)
{
    free(set->tiles);
    free(set->spans);
}
