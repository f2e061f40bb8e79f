/* slopes: how far the centroid has moved from that of the reference picture. It has a pass of its
 * own, since without the second moments a small cell takes a third of the time. */
#include "measure/passes/passes.h"
#include "measure/slopes/sums.h"

enum { SPOT, BORDER }; /* Its passes. */

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    struct tile_spot spot = {0};
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t value = pixel_at(frame, x, span->y);
        if (value < tile->threshold)
            continue;
        uint32_t dx = x - tile->x, dy = (uint32_t)span->y - tile->y;
        spot.w += value;
        spot.wx += (uint64_t)value * dx;
        spot.wy += (uint64_t)value * dy;
        if (tile->options[OPTION_HAS_BACKGROUND]) {
            spot.n++;
            spot.x += dx;
            spot.y += dy;
        }
    }
    *(struct tile_spot *)sums = spot;
}

cpu_kernel vector_spot;
DECLARE_CUDA_KERNEL(cuda_spot);

static const struct pass pass = {
    .name = "spot",
    .tile_size = SHORT_TILES,
    .sums_bytes = sizeof(struct tile_spot),
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_spot),
    .fetches_from_list = true,
    .cuda = cuda_spot,
};

static void note_background(struct tile *tile, const struct roi_settings *roi, const void *own)
{
    (void)own;
    tile->options[OPTION_HAS_BACKGROUND] = background_is_given(&roi->background);
}

static const struct wire_field fields[] = {{"slope_x", FIELD_REAL, .dimension = DIMENSION_LENGTH},
                                           {"slope_y", FIELD_REAL, .dimension = DIMENSION_LENGTH}};

/* These two give the centroid less the centre of the box, in the frame that has these sums. */
__attribute__((noinline)) static struct point merge_tiles(const struct reading_group *group,
                                                          size_t index, const uint8_t *sums)
{
    struct reading reading = reading_of(group, index);
    reading.sums = sums;
    int64_t value = 0, value_x = 0, value_y = 0, n = 0, x = 0, y = 0;
    FOR_EACH_TILE (part, &reading, SPOT) {
        const struct tile_spot *spot = part.sums;
        value += spot->w;
        value_x += (int64_t)spot->wx + part.dx * spot->w;
        value_y += (int64_t)spot->wy + part.dy * spot->w;
        n += spot->n;
        x += spot->x + part.dx * spot->n;
        y += spot->y + part.dy * spot->n;
    }

    struct fraction background = find_background(&reading, BORDER);
    wide_int w = less_background(background, value, n);
    wide_int wx = less_background(background, value_x, x), right = w * (reading.roi->box.width - 1);
    wide_int wy = less_background(background, value_y, y),
             bottom = w * (reading.roi->box.height - 1);
    if (w <= 0 || wx < 0 || wx > right || wy < 0 || wy > bottom)
        return (struct point){NAN, NAN};
    double twice = wide_to_double(2 * w);
    return (struct point){wide_to_double(2 * wx - right) / twice,
                          wide_to_double(2 * wy - bottom) / twice};
}

SPECIALISED struct point find_spot(const struct reading_group *group, size_t index,
                                   const uint8_t *sums)
{
    const struct target *target = &group->targets[index];
    if (target->simple_sums == NOT_SIMPLE)
        return merge_tiles(group, index, sums);
    const struct tile_spot *spot = (const void *)(sums + target->simple_sums);
    int64_t w = spot->w;
    double twice = w > 0 ? (double)(2 * w) : NAN;
    return (struct point){(double)(2 * (int64_t)spot->wx - w * (target->width - 1)) / twice,
                          (double)(2 * (int64_t)spot->wy - w * (target->height - 1)) / twice};
}

static void derive_group(const struct reading_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        struct point spot = find_spot(group, i, group->sums), zero = {0, 0};
        if (group->reference_sums)
            zero = find_spot(group, i, group->reference_sums);
        *(struct point *)fields_of(group, i) = (struct point){spot.x - zero.x, spot.y - zero.y};
    }
}

const struct measure measure_slopes = {
    .name = "slopes",
    .shared_keys = "threshold background",
    .passes = {[SPOT] = {&pass, .takes_threshold = true, .configure = note_background},
               [BORDER] = {&border_pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive_group = derive_group,
    .reads_reference = true,
};
