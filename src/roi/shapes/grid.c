#include "roi/shape.h"

static int32_t cell_start(int32_t start, int32_t length, uint32_t index, uint32_t count)
{
    return start + (int32_t)((int64_t)index * length / count);
}

static bool trace_each(const struct shape *whole, struct span_list *list, struct shape_sink *sink,
                       struct error *err)
{
    uint32_t columns = whole->grid.width, rows = whole->grid.height;
    for (uint32_t i = 0; i < columns * rows; i++) {
        uint32_t row = i / columns, column = i % columns;
        int32_t x = cell_start(whole->x, whole->width, column, columns);
        int32_t y = cell_start(whole->y, whole->height, row, rows);
        struct shape cell =
            rect_make(x, y, cell_start(whole->x, whole->width, column + 1, columns) - x,
                      cell_start(whole->y, whole->height, row + 1, rows) - y);
        if (!cell.type->trace(&cell, list, err))
            return false;
        if (list->count == 0)
            return error_set_config(err,
                                    "the cell in row %u and column %u has no pixel in the %ux%u "
                                    "frame; move the rect or make it smaller",
                                    row, column, list->plane->width, list->plane->height);
        if (!sink->take(sink, list, i, err))
            return false;
    }
    return true;
}

bool grid_divide(struct shape *shape, struct config_size grid, struct error *err)
{
    static const struct shape_type type = {.key = "grid", .trace_each = trace_each};
    if (shape->type != rect_make(0, 0, 1, 1).type)
        return error_set_config(err, "only a rect can be divided; remove it, or the key %s",
                                shape->type->key);
    if (grid.width > (uint32_t)shape->width || grid.height > (uint32_t)shape->height)
        return error_set_config(err, "%ux%u cells are more than the rect's %dx%d pixels",
                                grid.width, grid.height, shape->width, shape->height);
    shape->type = &type;
    shape->grid = grid;
    return true;
}
