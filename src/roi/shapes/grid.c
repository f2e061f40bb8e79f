#include "config/words.h"
#include "roi/shape.h"

static int32_t cell_start(int32_t start, int32_t length, uint32_t index, uint32_t count)
{
    return start + (int32_t)((int64_t)index * length / count);
}

static struct shape cell_at(const struct shape *whole, uint32_t index)
{
    uint32_t columns = whole->grid.width, rows = whole->grid.height;
    uint32_t row = index / columns, column = index % columns;
    int32_t x = cell_start(whole->x, whole->width, column, columns);
    int32_t y = cell_start(whole->y, whole->height, row, rows);
    return rect_make(x, y, cell_start(whole->x, whole->width, column + 1, columns) - x,
                     cell_start(whole->y, whole->height, row + 1, rows) - y);
}

static bool trace_each(const struct shape *whole, struct span_list *list, struct shape_sink *sink,
                       struct error *err)
{
    uint32_t columns = whole->grid.width, rows = whole->grid.height;
    for (uint32_t i = 0; i < columns * rows; i++) {
        uint32_t row = i / columns, column = i % columns;
        struct shape cell = cell_at(whole, i);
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

bool pupil_parse(const struct config_key *key, const char *text, void *field, struct error *err)
{
    size_t given = 0;
    for (const char *rest = text; list_next(&rest).length > 0;)
        given++;
    int32_t values[4] = {0};
    if (!config_parse_scaled(key, text,
                             given < 4 ? "cx, cy, radius" : "cx, cy, radius, inner radius",
                             SHAPE_UNITS, values, given < 4 ? 3 : 4, err))
        return false;
    if (values[3] < 0 || values[2] <= values[3])
        return error_set_config(err, "the radius must be above 0, and an inner radius, which comes "
                                     "after it, from 0 to below it");
    *(struct pupil *)field = (struct pupil){values[0], values[1], values[2], values[3]};
    return true;
}

static uint64_t square(int64_t value)
{
    return (uint64_t)value * (uint64_t)value;
}

bool pupil_has_cell(const struct pupil *pupil, const struct shape *grid, uint32_t label)
{
    if (pupil->radius == 0)
        return true;
    struct shape cell = cell_at(grid, label);
    uint64_t distance =
        square((2 * (int64_t)cell.x + cell.width - 1) * SHAPE_UNITS / 2 - pupil->x) +
        square((2 * (int64_t)cell.y + cell.height - 1) * SHAPE_UNITS / 2 - pupil->y);
    return distance >= square(pupil->inner_radius) && distance <= square(pupil->radius);
}
