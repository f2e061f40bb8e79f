#include "roi/shape.h"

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
