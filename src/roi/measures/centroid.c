#include "roi/angle.h"
#include "roi/measure.h"

struct centroid {
    int64_t area;
    double weight, x, y, sigma_x, sigma_y, cov_xy, angle_deg;
};

static const struct wire_field fields[] = {
    {"area", FIELD_INTEGER},
    {"weight", FIELD_REAL},
    {"x", FIELD_REAL, .unit = "px"},
    {"y", FIELD_REAL, .unit = "px"},
    {"sigma_x", FIELD_REAL, .unit = "px"},
    {"sigma_y", FIELD_REAL, .unit = "px"},
    {"cov_xy", FIELD_REAL, .unit = "px^2"},
    {"angle_deg", FIELD_REAL, .unit = "deg"},
};

/* An integer of up to 173 bits: its lowest 128, and an estimate that is good for the rest. */
struct vast {
    __extension__ unsigned __int128 low;
    double estimate;
};

/* A central moment times weight^2: ab w - a b. */
static struct vast central(wide_int ab, wide_int w, wide_int a, wide_int b)
{
    struct vast result = {(typeof(result.low))ab * (typeof(result.low))w,
                          wide_to_double(ab) * wide_to_double(w)};
    result.low -= (typeof(result.low))a * (typeof(result.low))b;
    result.estimate -= wide_to_double(a) * wide_to_double(b);
    return result;
}

static double vast_to_double(struct vast value)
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
    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_AREA, i)).tile; i++) {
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
                                                    struct spot *spot)
{
    const struct moments *values = &reading->moments, ones = merge_area(reading);
    struct box box = reading->roi->box;
    wide_int w = less_background(reading, values->w, ones.w);
    wide_int wx = less_background(reading, values->wx, ones.wx);
    wide_int wy = less_background(reading, values->wy, ones.wy);
    spot->scale = wide_to_double(w);
    if (w <= 0 || wx < 0 || wx > w * (box.width - 1) || wy < 0 || wy > w * (box.height - 1))
        return false;

    struct vast xx = central(less_background(reading, values->wxx, ones.wxx), w, wx, wx);
    struct vast yy = central(less_background(reading, values->wyy, ones.wyy), w, wy, wy);
    spot->x = wide_to_double(wx + w * box.x);
    spot->y = wide_to_double(wy + w * box.y);
    spot->xx = vast_to_double(xx);
    spot->yy = vast_to_double(yy);
    spot->xy = vast_to_double(central(less_background(reading, values->wxy, ones.wxy), w, wx, wy));
    spot->longer = vast_to_double((struct vast){xx.low - yy.low, xx.estimate - yy.estimate});
    return true;
}

/* The same numbers, sooner, with no background and a weight below 2^34: the sums then fit in 64
 * bits, and their products in 128. */
static bool find_plain_spot(const struct reading *reading, struct spot *spot)
{
    const struct moments *values = &reading->moments;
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

static double root_or_null(double value)
{
    return value < 0 ? NAN : sqrt(value);
}

static void derive(const struct reading *reading, void *out)
{
    struct spot spot;
    bool is_plain = !has_background(reading) && reading->moments.w < INT64_C(1) << 34;
    bool is_found = is_plain ? find_plain_spot(reading, &spot) : find_any_spot(reading, &spot);
    double weight = is_plain ? spot.scale : spot.scale / (double)reading->background.denominator;

    struct centroid *centroid = out;
    if (!is_found) {
        *centroid = (struct centroid){reading->area, weight, NAN, NAN, NAN, NAN, NAN, NAN};
        return;
    }
    double angle = angle_deg(2 * spot.xy, spot.longer) / 2; /* First, since it takes longest. */
    *centroid = (struct centroid){
        .area = reading->area,
        .weight = weight,
        .x = spot.x / spot.scale,
        .y = spot.y / spot.scale,
        .sigma_x = root_or_null(spot.xx) / spot.scale,
        .sigma_y = root_or_null(spot.yy) / spot.scale,
        .cov_xy = spot.xy / (spot.scale * spot.scale),
        .angle_deg = angle,
    };
}

const struct measure measure_centroid = {
    .name = "centroid",
    .keys = "threshold background",
    .passes = PASS_BIT(PASS_MOMENTS),
    .background_passes = PASS_BIT(PASS_BORDER) | PASS_BIT(PASS_AREA),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
