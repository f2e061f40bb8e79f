#include "roi/shape.h"

#include <string.h>

#include "base/memory.h"

bool span_list_add(struct span_list *list, int32_t y, int32_t begin, int32_t end, struct error *err)
{
    if (begin >= end)
        return true;
    int32_t width = (int32_t)list->plane->width;
    bool is_row_inside = y >= 0 && y < (int32_t)list->plane->height;
    list->was_clipped = list->was_clipped || !is_row_inside || begin < 0 || end > width;
    begin = MAX(begin, 0);
    end = MIN(end, width);
    if (!is_row_inside || begin >= end)
        return true;

    struct span *last = list->count > 0 ? &list->spans[list->count - 1] : NULL;
    if (last && last->y == y && begin <= last->x + last->length) {
        last->length = (uint16_t)MAX(last->length, end - last->x);
        return true;
    }

    struct span *spans = memory_grow(list->spans, &list->capacity, list->count + 1, sizeof *spans,
                                     "an ROI's rows", err);
    if (!spans)
        return false;
    list->spans = spans;
    spans[list->count++] = (struct span){(uint16_t)begin, (uint16_t)y, (uint16_t)(end - begin)};
    return true;
}

struct row_range shape_rows(const struct span_list *list, int64_t top, int64_t bottom)
{
    return (struct row_range){MAX(pixel_from(top), -1),
                              MIN(pixel_after(bottom), (int32_t)list->plane->height + 1)};
}

bool spans_without(const struct span_list *list, const uint8_t *is_bad, struct span_list *out,
                   struct error *err)
{
    out->count = 0;
    for (const struct span *span = list->spans; span < list->spans + list->count; span++) {
        const uint8_t *row = is_bad ? is_bad + (size_t)span->y * list->plane->width : NULL;
        for (int32_t x = span->x, end = x + span->length; x < end;) {
            const uint8_t *bad = row ? memchr(row + x, 1, (size_t)(end - x)) : NULL;
            int32_t stop = bad ? (int32_t)(bad - row) : end;
            if (!span_list_add(out, span->y, x, stop, err))
                return false;
            x = stop + 1;
        }
    }
    return true;
}

bool spans_of_colour(const struct span_list *list, const char *mosaic, char letter,
                     struct span_list *out, struct error *err)
{
    out->count = 0;
    for (const struct span *span = list->spans; span < list->spans + list->count; span++) {
        for (int32_t x = span->x; x < span->x + span->length; x++) {
            if (mosaic[span->y % 2 * 2 + x % 2] == letter &&
                !span_list_add(out, span->y, x, x + 1, err))
                return false;
        }
    }
    return true;
}

static bool cut(const struct span_list *list, struct box box, bool keeps_inside,
                struct span_list *out, struct error *err)
{
    out->count = 0;
    for (const struct span *span = list->spans; span < list->spans + list->count; span++) {
        bool is_row_inside = span->y >= box.y && span->y < box.y + box.height;
        int32_t begin = span->x, end = begin + span->length;
        int32_t left = (int32_t)box.x, right = left + (is_row_inside ? (int32_t)box.width : 0);
        if (keeps_inside ? !span_list_add(out, span->y, MAX(begin, left), MIN(end, right), err)
                         : !span_list_add(out, span->y, begin, MIN(end, left), err) ||
                               !span_list_add(out, span->y, MAX(begin, right), end, err))
            return false;
    }
    return true;
}

bool spans_inside(const struct span_list *list, struct box box, struct span_list *out,
                  struct error *err)
{
    return cut(list, box, true, out, err);
}

bool spans_outside(const struct span_list *list, struct box box, struct span_list *out,
                   struct error *err)
{
    return cut(list, box, false, out, err);
}

struct box box_shrink(struct box box, uint32_t margin)
{
    return (struct box){box.x + margin, box.y + margin, box.width - MIN(box.width, 2 * margin),
                        box.height - MIN(box.height, 2 * margin)};
}
