/* Ellipses and rings, in integers: a pixel exactly on the edge belongs. */
#include <math.h>

#include "roi/shape.h"

static int64_t whole_root(int64_t square)
{
    int64_t root = (int64_t)sqrt((double)square);
    while (root * root > square)
        root--;
    while ((root + 1) * (root + 1) <= square)
        root++;
    return root;
}

static bool trace_ellipse(const struct shape *ellipse, struct span_list *list, struct error *err)
{
    int64_t rx = ellipse->width, ry = ellipse->height;
    struct row_range rows = shape_rows(list, ellipse->y - ry, ellipse->y + ry);
    for (int32_t y = rows.first; y < rows.end; y++) {
        int64_t dy = (int64_t)y * SHAPE_UNITS - ellipse->y;
        __extension__ __int128 scaled = (__int128)rx * rx * (ry * ry - dy * dy);
        int64_t reach = whole_root((int64_t)(scaled / ry / ry));
        if (!span_list_add(list, y, pixel_from(ellipse->x - reach), pixel_after(ellipse->x + reach),
                           err))
            return false;
    }
    return true;
}

static bool trace_ring(const struct shape *ring, struct span_list *list, struct error *err)
{
    int64_t inner = ring->width, outer = ring->height;
    struct row_range rows = shape_rows(list, ring->y - outer, ring->y + outer);
    for (int32_t y = rows.first; y < rows.end; y++) {
        int64_t dy = (int64_t)y * SHAPE_UNITS - ring->y;
        int64_t reach = whole_root(outer * outer - dy * dy);
        int32_t begin = pixel_from(ring->x - reach), end = pixel_after(ring->x + reach);

        int64_t hole_square = inner * inner - dy * dy - 1; /* The hole lacks its edge. */
        if (hole_square >= 0) {
            int64_t hole = whole_root(hole_square);
            if (!span_list_add(list, y, begin, pixel_from(ring->x - hole), err))
                return false;
            begin = pixel_after(ring->x + hole);
        }
        if (!span_list_add(list, y, begin, end, err))
            return false;
    }
    return true;
}

static bool parse(const struct config_key *key, const char *text, const char *form,
                  struct shape *shape, struct error *err)
{
    int32_t units[4];
    if (!config_parse_scaled(key, text, form, SHAPE_UNITS, units, COUNT_OF(units), err))
        return false;
    *shape = (struct shape){.x = units[0], .y = units[1], .width = units[2], .height = units[3]};
    return true;
}

bool ellipse_parse(const struct config_key *key, const char *text, void *field, struct error *err)
{
    static const struct shape_type type = {.key = "ellipse", .trace = trace_ellipse};
    struct shape *shape = field;
    if (!parse(key, text, "cx, cy, rx, ry", shape, err))
        return false;
    shape->type = &type;
    return (shape->width > 0 && shape->height > 0) ||
           error_set_config(err, "both radii must be above 0");
}

bool ring_parse(const struct config_key *key, const char *text, void *field, struct error *err)
{
    static const struct shape_type type = {.key = "ring", .trace = trace_ring};
    struct shape *shape = field;
    if (!parse(key, text, "cx, cy, inner radius, outer radius", shape, err))
        return false;
    shape->type = &type;
    return (shape->width >= 0 && shape->width < shape->height) ||
           error_set_config(err, "the inner radius must be 0 or more, and below the outer one");
}
