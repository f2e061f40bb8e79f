#include "roi/shape.h"

static bool trace(const struct shape *rect, struct span_list *list, struct error *err)
{
    int64_t top = rect->y, bottom = top + rect->height - 1;
    struct row_range rows = shape_rows(list, top * SHAPE_UNITS, bottom * SHAPE_UNITS);
    for (int32_t y = rows.first; y < rows.end; y++) {
        if (!span_list_add(list, y, rect->x, rect->x + rect->width, err))
            return false;
    }
    return true;
}

static const struct shape_type rect_type = {.key = "rect", .trace = trace};

struct shape rect_make(int32_t x, int32_t y, int32_t width, int32_t height)
{
    return (struct shape){&rect_type, x, y, width, height};
}

bool rect_parse(const struct config_key *key, const char *text, void *field, struct error *err)
{
    int32_t values[4];
    if (!config_parse_wholes(key, text, "x, y, width, height", values, COUNT_OF(values), err))
        return false;
    if (values[2] < 1 || values[3] < 1)
        return error_set_config(err,
                                "a size of %dx%d holds no pixel; width and height must be "
                                "1 or more",
                                values[2], values[3]);
    *(struct shape *)field = rect_make(values[0], values[1], values[2], values[3]);
    return true;
}
