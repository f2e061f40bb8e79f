#include "roi/spans.h"

#include <string.h>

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
