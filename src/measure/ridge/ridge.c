/* ridge: a laser line's height in each column. */
#include "measure/passes/passes.h"
#include "measure/ridge/sums.h"

enum { RIDGE, BORDER }; /* Its passes. */

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    struct ridge_column *columns = memset(sums, 0, tile->width * sizeof *columns);
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t value = pixel_at(frame, x, span->y), dy = (uint32_t)span->y - tile->y;
        if (value < tile->threshold)
            continue;
        struct ridge_column *column = &columns[x - tile->x];
        column->w += value;
        column->wy += value * dy;
        column->n++;
        column->y += dy;
    }
}

static size_t count_sums_bytes(const struct tile *tile)
{
    return tile->width * sizeof(struct ridge_column);
}

cpu_kernel vector_ridge;
DECLARE_CUDA_KERNEL(cuda_ridge);

static const struct pass pass = {
    .name = "ridge",
    .tile_size = TALL_TILES,
    .count_sums_bytes = count_sums_bytes,
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_ridge),
    .cuda = cuda_ridge,
    .takes_blocks = true,
    .column_bytes = sizeof(struct ridge_column),
};

static const struct wire_field fields[] = {
    {"ridge", FIELD_REAL, {AXIS_WIDTH}, .dimension = DIMENSION_Y}};

struct column {
    int64_t wy;
    uint32_t w, n, y; /* Below 2^30. */
};

static void derive(const struct reading *reading, void *out)
{
    struct box box = reading->roi->box;
    struct column columns[PLANE_MAX_SIDE];
    memset(columns, 0, box.width * sizeof columns[0]);

    FOR_EACH_TILE (part, reading, RIDGE) {
        const struct ridge_column *from = part.sums;
        struct column *to = columns + part.dx;
        for (size_t x = 0; x < part.tile->width; x++) {
            to[x].w += from[x].w;
            to[x].wy += from[x].wy + part.dy * from[x].w;
            to[x].n += from[x].n;
            to[x].y += from[x].y + (uint32_t)part.dy * from[x].n;
        }
    }

    struct fraction background = find_background(reading, BORDER);
    double *heights = out;
    for (size_t x = 0; x < box.width; x++) {
        wide_int w = less_background(background, columns[x].w, columns[x].n);
        wide_int wy = less_background(background, columns[x].wy, columns[x].y);
        bool is_defined = w > 0 && wy >= 0 && wy <= w * (box.height - 1);
        heights[x] = is_defined ? wide_to_double(wy + w * box.y) / wide_to_double(w) : NAN;
    }
}

const struct measure measure_ridge = {
    .name = "ridge",
    .shared_keys = "threshold background",
    .passes = {[RIDGE] = {&pass, .takes_threshold = true}, [BORDER] = {&border_pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
