/* beam: a laser beam's position, diameters and power, after ISO 11146. The pass reduces the pixels
 * to the moments of small cells, so the window can follow the beam without reading them again. */
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "measure/beam/cells.h"
#include "measure/centroid/angle.h"
#include "measure/reading.h"

static void add_pixel(struct cell_sums *cell, uint32_t x, uint32_t y, uint32_t value)
{
    x %= CELL_SIDE;
    y %= CELL_SIDE;
    cell->w += value;
    cell->wx += value * x;
    cell->wy += value * y;
    cell->wxx += value * x * x;
    cell->wyy += value * y * y;
    cell->wxy += value * x * y;
}

static size_t count_sums_bytes(const struct tile *tile)
{
    return TILE_CELL_COLUMNS(*tile) * sizeof(struct cell_sums[TILE_CELL_ROWS]);
}

static uint32_t clamped_at(const struct cpu_frame *frame, size_t x, size_t y)
{
    uint32_t a = pixel_at(frame, x - 1, y), b = pixel_at(frame, x + 1, y);
    uint32_t c = pixel_at(frame, x, y - 1), d = pixel_at(frame, x, y + 1);
    uint32_t low_ab = MIN(a, b), high_ab = MAX(a, b), low_cd = MIN(c, d), high_cd = MAX(c, d);
    uint32_t least = MIN(low_ab, low_cd), largest = MAX(high_ab, high_cd);
    uint32_t second = MAX(MIN(high_ab, high_cd), MAX(low_ab, low_cd));
    largest = MIN(largest, second + NEIGHBOUR_RANGES * (second - least) + NEIGHBOUR_SLACK);
    uint32_t value = pixel_at(frame, x, y);
    return MIN(MAX(value, least), largest);
}

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    struct cell_sums *cells = memset(sums, 0, count_sums_bytes(tile));
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t y = span->y, value = clamped_at(frame, x, y);
        uint32_t row = y / CELL_SIDE - tile->y / CELL_SIDE;
        uint32_t column = x / CELL_SIDE - tile->x / CELL_SIDE;
        struct cell_sums *cell = &cells[row * TILE_CELL_COLUMNS(*tile) + column];
        add_pixel(cell, x, y, value);
        cell->w += (uint32_t)(value >= tile->threshold) << SATURATED_SHIFT;
    }
}

/* A little below full scale, since 12 bits that stand high in 16 never reach 65535. */
static void configure(struct tile *tile, const struct roi_settings *roi, const void *own)
{
    (void)own;
    tile->threshold = (uint16_t)MAX(roi->saturation - roi->saturation / 256, 1);
}

cpu_kernel vector_beam;
DECLARE_CUDA_KERNEL(cuda_beam);

static const struct pass pass = {
    .name = "beam",
    .tile_size = {NARROW_TILE_COLUMNS, BEAM_TILE_ROWS, TALL_TILE_SPANS},
    .count_sums_bytes = count_sums_bytes,
    .reads_neighbours = true,
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_beam),
    .cuda = cuda_beam,
};

static const struct wire_field fields[] = {
    {"beam_x", FIELD_REAL, .dimension = DIMENSION_X},
    {"beam_y", FIELD_REAL, .dimension = DIMENSION_Y},
    {"d_x", FIELD_REAL, .dimension = DIMENSION_LENGTH},
    {"d_y", FIELD_REAL, .dimension = DIMENSION_LENGTH},
    {"d_major", FIELD_REAL, .dimension = DIMENSION_LENGTH},
    {"d_minor", FIELD_REAL, .dimension = DIMENSION_LENGTH},
    {"beam_angle_deg", FIELD_REAL, .unit = "deg"},
    {"ellipticity", FIELD_REAL},
    {"beam_power", FIELD_REAL},
};

struct state {
    /* Workers may derive several frames of a batch at once. They take turns with the grid. */
    pthread_mutex_t lock;
    uint32_t x, y;         /* Of the first cell, in the frame. */
    struct cell_grid grid; /* Its arrays follow. */
};

static float *take_floats(float **next, size_t count)
{
    *next += count;
    return *next - count;
}

static struct background_terms take_terms(float **next, size_t count)
{
    float *first = take_floats(next, 4 * count);
    return (struct background_terms){first, first + count, first + 2 * count, first + 3 * count};
}

static struct state *allocate(size_t columns, size_t rows, struct error *err)
{
    size_t cells = columns * rows, pitch = columns + SPARE_FLOATS;
    size_t floats = 2 * cells + pitch * rows + 4 * (pitch + rows);
    size_t bytes = sizeof(struct state) + 2 * cells * sizeof(struct cell_sums) +
                   rows * sizeof(struct cell_range) + floats * sizeof(float);
    struct state *state = memory_new(1, bytes, "a beam's cells", err);
    if (!state)
        return NULL;
    memset(state, 0, bytes); /* So that the first frame takes no page faults. */

    struct cell_grid *grid = &state->grid;
    grid->columns = (int)columns;
    grid->rows = (int)rows;
    grid->sums = (struct cell_sums *)(state + 1);
    grid->shapes = grid->sums + cells;
    grid->holes = (struct cell_range *)(grid->shapes + cells);
    float *next = (float *)(grid->holes + rows);
    grid->levels = take_floats(&next, cells);
    grid->bright = take_floats(&next, cells);
    grid->surround = take_floats(&next, pitch * rows);
    grid->background.by_column = take_terms(&next, pitch);
    grid->background.by_row = take_terms(&next, rows);
    pthread_mutex_init(&state->lock, NULL);
    return state;
}

static size_t index_at(const struct state *state, uint32_t x, uint32_t y)
{
    return cell_index(&state->grid, (int)((x - state->x) / CELL_SIDE),
                      (int)((y - state->y) / CELL_SIDE));
}

static bool create(const struct instance_request *request, struct instance *instance,
                   struct error *err)
{
    struct box box = request->roi->box;
    uint32_t left = box.x % CELL_SIDE, top = box.y % CELL_SIDE;
    struct state *state = instance->state = allocate((left + box.width - 1) / CELL_SIDE + 1,
                                                     (top + box.height - 1) / CELL_SIDE + 1, err);
    if (!state)
        return false;
    state->x = box.x - left;
    state->y = box.y - top;
    struct cell_grid *grid = &state->grid;
    grid->left = left;
    grid->top = top;
    grid->right = left + box.width - 1;
    grid->bottom = top + box.height - 1;
    grid->full_scale = request->roi->section->settings->saturation;

    /* The ROI is the plan's newest, so its tiles are the last. */
    const struct plan_pass *own = request->measurement->passes[0];
    for (size_t i = own->first_tiles[request->roi - request->plan->rois]; i < own->set.tile_count;
         i++) {
        const struct tile *tile = &own->set.tiles[i];
        FOR_EACH_PIXEL (tile, own->set.spans + tile->first_span)
            add_pixel(&grid->shapes[index_at(state, x, span->y)], x, span->y, 1);
    }
    return true;
}

static void destroy(void *state)
{
    pthread_mutex_destroy(&((struct state *)state)->lock);
    free(state);
}

/* Neighbouring tiles may each have a part of a cell. */
static void merge_tiles(const struct reading *reading, struct state *state)
{
    struct cell_grid *grid = &state->grid;
    size_t count = cell_index(grid, 0, grid->rows);
    memset(grid->sums, 0, count * sizeof grid->sums[0]);
    FOR_EACH_TILE (part, reading, 0) {
        const struct tile *tile = part.tile;
        size_t words = count_sums_bytes(tile) / TILE_CELL_ROWS / sizeof(uint32_t);
        const uint32_t *own = part.sums;
        for (uint32_t y = (uint32_t)tile->y / CELL_SIDE * CELL_SIDE;
             y <= part.spans[tile->span_count - 1].y; y += CELL_SIDE, own += words) {
            uint32_t *total = (uint32_t *)&grid->sums[index_at(state, tile->x, y)];
            for (size_t i = 0; i < words; i++)
                total[i] += own[i];
        }
    }
    for (size_t i = 0; i < count; i++) /* An empty cell's 0 / 0 is NaN. */
        grid->levels[i] =
            (float)(grid->sums[i].w % (1U << SATURATED_SHIFT)) / (float)grid->shapes[i].w;
}

static void derive(const struct reading *reading, void *out)
{
    struct state *state = reading->instance->state;
    struct beam beam;
    pthread_mutex_lock(&state->lock);
    merge_tiles(reading, state);
    bool is_found = beam_find(&state->grid, &beam);
    pthread_mutex_unlock(&state->lock);
    if (!is_found) {
        wire_fill_nulls(FIELD_REAL, out, 0, COUNT_OF(fields));
        return;
    }

    const struct ellipse *own = &beam.moments;
    double major, minor;
    axes_of(own, &major, &minor);
    const double values[COUNT_OF(fields)] = {
        state->x + own->x,
        state->y + own->y,
        4 * sqrt(own->xx),
        4 * sqrt(own->yy),
        4 * sqrt(major),
        4 * sqrt(minor),
        angle_deg(2 * own->xy, own->xx - own->yy) / 2,
        sqrt(minor / major),
        beam.power,
    };
    memcpy(out, values, sizeof values);
}

const struct measure measure_beam = {
    .name = "beam",
    .passes = {{&pass, .configure = configure}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
    .create = create,
    .destroy = destroy,
    .keeps_box = true,
};
