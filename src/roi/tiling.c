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

static bool reserve_spans(struct tile_set *set, size_t count, struct error *err)
{
    struct span *spans = memory_grow(set->spans, &set->span_capacity, set->span_count + count,
                                     sizeof *spans, "the ROIs' rows", err);
    if (spans)
        set->spans = spans;
    return spans != NULL;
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

/* The columns of a box, in strips as wide as a tile. */
struct strips {
    uint32_t left, shift, count;
};

enum { MOST_STRIPS = PLANE_MAX_SIDE / NARROW_TILE_COLUMNS };

static struct strips strips_of(const struct span_list *list, struct tile_size size)
{
    struct box box = tiling_box(list);
    uint32_t left = box.x / TILE_GRID * TILE_GRID;
    uint32_t shift = (uint32_t)__builtin_ctz(size.columns);
    return (struct strips){left, shift, ((box.x + box.width - 1 - left) >> shift) + 1};
}

static uint32_t strip_at(struct strips strips, uint32_t x)
{
    return (x - strips.left) >> strips.shift;
}

/* One sweep of a counting sort. Advances each strip's place by the pieces that a band of rows has
 * in it, and with `sorted` also puts them there. */
static void sweep(const struct span *band, size_t count, struct strips strips, size_t *places,
                  struct span *sorted)
{
    for (const struct span *span = band; span < band + count; span++) {
        for (uint32_t x = span->x, end = x + span->length; x < end;) {
            uint32_t strip = strip_at(strips, x);
            uint32_t stop = MIN(end, strips.left + ((strip + 1) << strips.shift));
            if (sorted)
                sorted[places[strip]] = (struct span){(uint16_t)x, span->y, (uint16_t)(stop - x)};
            places[strip]++;
            x = stop;
        }
    }
}

/* Makes tiles of the pieces that lie behind the set's spans, up to `end`. */
static bool add_strip(struct tile_set *set, size_t end, struct tile_size size, struct error *err)
{
    for (struct tile *tile = NULL; set->span_count < end; set->span_count++) {
        struct span *piece = &set->spans[set->span_count];
        if (!tile || tile->span_count == size.spans)
            tile = append_tile(set, *piece, err);
        if (!tile)
            return false;
        piece->before = (uint16_t)tile->pixel_count;
        include_span(tile, *piece);
    }
    return true;
}

static bool add_band(struct tile_set *set, const struct span *band, size_t count,
                     struct strips strips, struct tile_size size, struct error *err)
{
    size_t places[MOST_STRIPS] = {0}, end = set->span_count;
    sweep(band, count, strips, places, NULL);
    for (size_t strip = 0; strip < strips.count; strip++) {
        size_t pieces = places[strip];
        places[strip] = end;
        end += pieces;
    }
    if (!reserve_spans(set, end - set->span_count, err))
        return false;
    sweep(band, count, strips, places, set->spans);
    for (size_t strip = 0; strip < strips.count; strip++) {
        if (!add_strip(set, places[strip], size, err))
            return false;
    }
    return true;
}

size_t tiling_count(const struct span_list *list, struct tile_size size)
{
    struct strips strips = strips_of(list, size);
    size_t count = list->count;
    for (size_t i = 0; strips.count > 1 && i < list->count; i++) {
        struct span span = list->spans[i];
        uint32_t last_x = (uint32_t)span.x + span.length - 1;
        count += strip_at(strips, last_x) - strip_at(strips, span.x);
    }
    return count;
}

bool tiling_add(struct tile_set *set, const struct span_list *list, struct tile_size size,
                struct error *err)
{
    struct strips strips = strips_of(list, size);
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        while (end < list->count && list->spans[end].y < list->spans[first].y + size.rows)
            end++;
        if (!add_band(set, list->spans + first, end - first, strips, size, err))
            return false;
    }
    return true;
}

bool tiling_finish(struct tile_set *set, struct error *err)
{
    if (set->tile_count == 0)
        return true;
    if (!reserve_spans(set, SPAN_LOOKAHEAD, err))
        return false;
    for (size_t i = 0; i < SPAN_LOOKAHEAD; i++, set->span_count++)
        set->spans[set->span_count] = set->spans[set->span_count - 1];
    return true;
}

void tiling_free(struct tile_set *set)
{
    free(set->tiles);
    free(set->spans);
}
