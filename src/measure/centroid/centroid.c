/* centroid: the position, widths and angle of the lit pixels, weighted by their values. */
#include "measure/centroid/angle.h"
#include "measure/passes/passes.h"

enum { MOMENTS, BORDER, AREA }; /* Its passes. */

/* The fields that need the second moments. */
enum { WIDTHS = FIELD_BIT(4) | FIELD_BIT(5) | FIELD_BIT(6), ANGLE = FIELD_BIT(7) };

struct centroid {
    int64_t area;
    double weight, x, y, sigma_x, sigma_y, cov_xy, angle_deg;
};

static const struct wire_field fields[] = {
    {"area", FIELD_INTEGER},
    {"weight", FIELD_REAL},
    {"x", FIELD_REAL, .dimension = DIMENSION_X},
    {"y", FIELD_REAL, .dimension = DIMENSION_Y},
    {"sigma_x", FIELD_REAL, .dimension = DIMENSION_LENGTH},
    {"sigma_y", FIELD_REAL, .dimension = DIMENSION_LENGTH},
    {"cov_xy", FIELD_REAL, .dimension = DIMENSION_AREA},
    {"angle_deg", FIELD_REAL, .unit = "deg"},
};

/* With coordinates counted from the corner of the ROI's box. */
struct moments {
    int64_t w, wx, wy;
    wide_int wxx, wyy, wxy;
};

/* Adds a tile's moments, moved from its corner to the box's. With w below 2^31 and the offsets
 * below 2^14, each tile's terms fit in 64 bits. */
static inline void moments_add(struct moments *total, struct tile_moments tile, int64_t dx,
                               int64_t dy)
{
    int64_t w = tile.w, wx = (int64_t)tile.wx, wy = (int64_t)tile.wy;
    total->w += w;
    total->wx += wx + dx * w;
    total->wy += wy + dy * w;
    total->wxx += (int64_t)tile.wxx + dx * (2 * wx + dx * w);
    total->wyy += (int64_t)tile.wyy + dy * (2 * wy + dy * w);
    total->wxy += (int64_t)tile.wxy + dx * wy + dy * (wx + dx * w);
}

/* An integer of up to 173 bits: its lowest 128, and an estimate that is good for the rest. */
struct int173 {
    __extension__ unsigned __int128 low;
    double estimate;
};

/* A central moment times weight^2: ab w - a b. */
static struct int173 central(wide_int ab, wide_int w, wide_int a, wide_int b)
{
    struct int173 result = {(typeof(result.low))ab * (typeof(result.low))w,
                            wide_to_double(ab) * wide_to_double(w)};
    result.low -= (typeof(result.low))a * (typeof(result.low))b;
    result.estimate -= wide_to_double(a) * wide_to_double(b);
    return result;
}

static double int173_to_double(struct int173 value)
{
    double low = wide_to_double((wide_int)value.low), rest = value.estimate - low;
    return fabs(rest) < 0x1p127 ? low : low + round(rest / 0x1p128) * 0x1p128;
}

/* The weight, the position times it, the central moments times its square, and their xx - yy. */
struct spot {
    double scale, x, y;
    double xx, yy, xy, longer;
};

/* The moments of the lit pixels with a weight of 1 each. All 0 without a background. */
static struct moments merge_area(const struct reading *reading)
{
    struct moments ones = {0};
    FOR_EACH_TILE (part, reading, AREA) {
        const struct tile_area *area = part.sums;
        struct tile_moments tile = {.w = area->n,
                                    .wx = area->x,
                                    .wy = area->y,
                                    .wxx = area->xx,
                                    .wyy = area->yy,
                                    .wxy = area->xy};
        moments_add(&ones, tile, part.dx, part.dy);
    }
    return ones;
}

/* False if the centroid has no place in the box. */
__attribute__((noinline)) static bool find_any_spot(const struct reading *reading,
                                                    struct moments moments,
                                                    struct fraction background, struct spot *spot)
{
    const struct moments *values = &moments, ones = merge_area(reading);
    struct box box = reading->roi->box;
    wide_int w = less_background(background, values->w, ones.w);
    wide_int wx = less_background(background, values->wx, ones.wx);
    wide_int wy = less_background(background, values->wy, ones.wy);
    spot->scale = wide_to_double(w);
    if (w <= 0 || wx < 0 || wx > w * (box.width - 1) || wy < 0 || wy > w * (box.height - 1))
        return false;

    struct int173 xx = central(less_background(background, values->wxx, ones.wxx), w, wx, wx);
    struct int173 yy = central(less_background(background, values->wyy, ones.wyy), w, wy, wy);
    spot->x = wide_to_double(wx + w * box.x);
    spot->y = wide_to_double(wy + w * box.y);
    spot->xx = int173_to_double(xx);
    spot->yy = int173_to_double(yy);
    spot->xy =
        int173_to_double(central(less_background(background, values->wxy, ones.wxy), w, wx, wy));
    spot->longer = int173_to_double((struct int173){xx.low - yy.low, xx.estimate - yy.estimate});
    return true;
}

/* The same numbers, sooner, with no background and a weight below 2^34: the sums then fit in 64
 * bits, and their products in 128. */
static bool find_plain_spot(const struct reading *reading, const struct moments *values,
                            struct spot *spot)
{
    int64_t w = values->w, wx = values->wx, wy = values->wy;
    wide_int xx = (wide_int)(int64_t)values->wxx * w - (wide_int)wx * wx;
    wide_int yy = (wide_int)(int64_t)values->wyy * w - (wide_int)wy * wy;
    spot->scale = (double)w;
    spot->x = (double)(wx + w * reading->roi->box.x);
    spot->y = (double)(wy + w * reading->roi->box.y);
    spot->xx = wide_to_double(xx);
    spot->yy = wide_to_double(yy);
    spot->xy = wide_to_double((wide_int)(int64_t)values->wxy * w - (wide_int)wx * wy);
    spot->longer = wide_to_double(xx - yy);
    return w > 0;
}

/* A group's spots, side by side for the vectors. The fields then take the places of their sums. */
struct spots {
    double scale[GROUP_SIZE], x[GROUP_SIZE], y[GROUP_SIZE];
    double xx[GROUP_SIZE], yy[GROUP_SIZE], xy[GROUP_SIZE], longer[GROUP_SIZE];
};

SPECIALISED void put_spot(struct spots *spots, size_t i, struct spot spot)
{
    spots->scale[i] = spot.scale;
    spots->x[i] = spot.x;
    spots->y[i] = spot.y;
    spots->xx[i] = spot.xx;
    spots->yy[i] = spot.yy;
    spots->xy[i] = spot.xy;
    spots->longer[i] = spot.longer;
}

/* Writes the area and the weight, and puts the spot. One that is not found has a scale of 0. */
__attribute__((noinline)) static void merge_tiles(const struct reading_group *group, size_t index,
                                                  struct spots *spots)
{
    struct reading reading = reading_of(group, index);
    int64_t area = 0;
    struct moments moments = {0};
    FOR_EACH_TILE (part, &reading, MOMENTS) {
        const struct tile_moments *tile = part.sums;
        area += tile->area;
        moments_add(&moments, *tile, part.dx, part.dy);
    }

    struct spot spot;
    struct fraction background = find_background(&reading, BORDER);
    bool is_plain = is_zero(background) && moments.w < INT64_C(1) << 34;
    bool is_found = is_plain ? find_plain_spot(&reading, &moments, &spot)
                             : find_any_spot(&reading, moments, background, &spot);
    struct centroid *centroid = fields_of(group, index);
    centroid->area = area;
    centroid->weight = is_plain ? spot.scale : spot.scale / (double)background.denominator;
    put_spot(spots, index, is_found ? spot : (struct spot){0});
}

/* The same for a simple ROI whose second moments are below 2^32, as those of 16x16 pixels always
 * are: the products then fit in 64 bits. False for any other. */
SPECIALISED bool take_tile(const struct reading_group *group, size_t index, struct spots *spots)
{
    const struct target *target = &group->targets[index];
    if (target->simple_sums == NOT_SIMPLE)
        return false;
    const struct tile_moments *tile = (const void *)(group->sums + target->simple_sums);
    if ((tile->wxx | tile->wyy) > UINT32_MAX)
        return false;

    int64_t w = tile->w, wx = (int64_t)tile->wx, wy = (int64_t)tile->wy;
    int64_t xx = (int64_t)tile->wxx * w - wx * wx, yy = (int64_t)tile->wyy * w - wy * wy;
    put_spot(spots, index,
             (struct spot){(double)w, (double)(wx + w * target->x), (double)(wy + w * target->y),
                           (double)xx, (double)yy, (double)((int64_t)tile->wxy * w - wx * wy),
                           (double)(xx - yy)});
    struct centroid *centroid = fields_of(group, index);
    centroid->area = tile->area;
    centroid->weight = (double)w;
    return true;
}

SPECIALISED void derive_all(const struct reading_group *shared)
{
    const struct reading_group group = *shared; /* Which the writes to the record cannot change. */
    struct spots s;
    for (size_t i = 0; i < group.count; i++) {
        if (!take_tile(&group, i, &s))
            merge_tiles(shared, i, &s);
    }

    for (size_t i = 0; i < group.count; i++) {
        s.x[i] /= s.scale[i];
        s.y[i] /= s.scale[i];
    }
    if (group.fields & ANGLE) {
        for (size_t i = 0; i < group.count; i++)
            s.longer[i] = angle_deg(2 * s.xy[i], s.longer[i]) / 2;
    }
    if (group.fields & WIDTHS) {
        for (size_t i = 0; i < group.count; i++) {
            double sigma_x = sqrt(s.xx[i]) / s.scale[i], sigma_y = sqrt(s.yy[i]) / s.scale[i];
            s.xx[i] = s.xx[i] < 0 ? NAN : sigma_x;
            s.yy[i] = s.yy[i] < 0 ? NAN : sigma_y;
            s.xy[i] /= s.scale[i] * s.scale[i];
        }
    }

    for (size_t i = 0; i < group.count; i++) {
        struct centroid *out = fields_of(&group, i);
        if (s.scale[i] == 0) {
            *out = (struct centroid){out->area, out->weight, NAN, NAN, NAN, NAN, NAN, NAN};
            continue;
        }
        out->x = s.x[i];
        out->y = s.y[i];
        if (group.fields & WIDTHS) {
            out->sigma_x = s.xx[i];
            out->sigma_y = s.yy[i];
            out->cov_xy = s.xy[i];
        }
        if (group.fields & ANGLE)
            out->angle_deg = s.longer[i];
    }
}

DEFINE_DERIVE_GROUP(derive_group, derive_all)

static void use_weights(struct tile *tile, const struct roi_settings *roi, const void *own)
{
    (void)roi;
    (void)own;
    tile->options[OPTION_WEIGHTING] = WEIGH_ABOVE_THRESHOLD;
}

const struct measure measure_centroid = {
    .name = "centroid",
    .shared_keys = "threshold background",
    .passes = {[MOMENTS] = {&moments_pass, .takes_threshold = true, .configure = use_weights},
               [BORDER] = {&border_pass},
               [AREA] = {&area_pass, .is_for_background = true, .takes_threshold = true}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive_group = derive_group,
};
