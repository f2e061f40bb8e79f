#include "roi/measure.h"

struct centroid {
    int64_t area;
    double weight, x, y, sigma_x, sigma_y, cov_xy, angle_deg;
};

static const struct measure_field fields[] = {
    {"area", FIELD_INTEGER}, {"weight", FIELD_REAL},    {"x", FIELD_REAL},
    {"y", FIELD_REAL},       {"sigma_x", FIELD_REAL},   {"sigma_y", FIELD_REAL},
    {"cov_xy", FIELD_REAL},  {"angle_deg", FIELD_REAL},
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

/* The central moments times weight^2, and xx - yy. */
struct spreads {
    double xx, yy, xy, longer;
};

static struct spreads spreads_of(wide_int w, wide_int wx, wide_int wy, wide_int wxx, wide_int wyy,
                                 wide_int wxy)
{
    if (w == (int32_t)w && wxx == (int64_t)wxx && wyy == (int64_t)wyy && wxy == (int64_t)wxy) {
        /* Most ROIs, and then 128 bits are plenty. */
        int64_t weight = (int64_t)w, x = (int64_t)wx, y = (int64_t)wy;
        wide_int xx = (wide_int)(int64_t)wxx * weight - (wide_int)x * x;
        wide_int yy = (wide_int)(int64_t)wyy * weight - (wide_int)y * y;
        wide_int xy = (wide_int)(int64_t)wxy * weight - (wide_int)x * y;
        return (struct spreads){wide_to_double(xx), wide_to_double(yy), wide_to_double(xy),
                                wide_to_double(xx - yy)};
    }
    struct vast xx = central(wxx, w, wx, wx), yy = central(wyy, w, wy, wy);
    return (struct spreads){
        vast_to_double(xx), vast_to_double(yy), vast_to_double(central(wxy, w, wx, wy)),
        vast_to_double((struct vast){xx.low - yy.low, xx.estimate - yy.estimate})};
}

/* The moments of the lit pixels with a weight of 1 each. All 0 without a background. */
static struct moments merge_area(const struct reading *reading)
{
    struct moments ones = {0};
    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_AREA, i)).tile; i++) {
        const struct tile_area *area = part.sums;
        moments_add(&ones,
                    (struct tile_moments){.w = area->n,
                                          .wx = area->x,
                                          .wy = area->y,
                                          .wxx = area->xx,
                                          .wyy = area->yy,
                                          .wxy = area->xy},
                    part.dx, part.dy);
    }
    return ones;
}

static double root_or_null(double value)
{
    return value < 0 ? NAN : sqrt(value);
}

static void derive(const struct reading *reading, void *out)
{
    const struct moments *values = &reading->moments, ones = merge_area(reading);
    struct box box = reading->roi->box;
    wide_int w = less_background(reading, values->w, ones.w);
    wide_int wx = less_background(reading, values->wx, ones.wx);
    wide_int wy = less_background(reading, values->wy, ones.wy);
    double scale = wide_to_double(w), weight = scale / (double)reading->background.denominator;

    struct centroid *centroid = out;
    if (w <= 0 || wx < 0 || wx > w * (box.width - 1) || wy < 0 || wy > w * (box.height - 1)) {
        *centroid = (struct centroid){reading->area, weight, NAN, NAN, NAN, NAN, NAN, NAN};
        return;
    }

    struct spreads spreads = spreads_of(w, wx, wy, less_background(reading, values->wxx, ones.wxx),
                                        less_background(reading, values->wyy, ones.wyy),
                                        less_background(reading, values->wxy, ones.wxy));
    *centroid = (struct centroid){
        .area = reading->area,
        .weight = weight,
        .x = wide_to_double(wx + w * box.x) / scale,
        .y = wide_to_double(wy + w * box.y) / scale,
        .sigma_x = root_or_null(spreads.xx) / scale,
        .sigma_y = root_or_null(spreads.yy) / scale,
        .cov_xy = spreads.xy / (scale * scale),
        .angle_deg = atan2(2 * spreads.xy, spreads.longer) * (90 / M_PI),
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
