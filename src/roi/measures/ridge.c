#include <string.h>

#include "roi/measure.h"

static const struct wire_field fields[] = {{"ridge", FIELD_REAL, {AXIS_WIDTH}, "px"}};

struct column {
    int64_t wy;
    uint32_t w, n, y; /* Below 2^30. */
};

static void derive(const struct reading *reading, void *out)
{
    struct box box = reading->roi->box;
    struct column columns[PLANE_MAX_SIDE];
    memset(columns, 0, box.width * sizeof columns[0]);

    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_RIDGE, i)).tile; i++) {
        const struct ridge_column *from = part.sums;
        struct column *to = columns + part.dx;
        for (size_t x = 0; x < part.tile->width; x++) {
            to[x].w += from[x].w;
            to[x].wy += from[x].wy + part.dy * from[x].w;
            to[x].n += from[x].n;
            to[x].y += from[x].y + (uint32_t)part.dy * from[x].n;
        }
    }

    double *heights = out;
    for (size_t x = 0; x < box.width; x++) {
        wide_int w = less_background(reading, columns[x].w, columns[x].n);
        wide_int wy = less_background(reading, columns[x].wy, columns[x].y);
        bool is_defined = w > 0 && wy >= 0 && wy <= w * (box.height - 1);
        heights[x] = is_defined ? wide_to_double(wy + w * box.y) / wide_to_double(w) : NAN;
    }
}

const struct measure measure_ridge = {
    .name = "ridge",
    .keys = "threshold background",
    .passes = PASS_BIT(PASS_RIDGE),
    .background_passes = PASS_BIT(PASS_BORDER),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
