#include "roi/measure.h"

struct centroid {
    int64_t area;
    double weight, x, y, sigma_x, sigma_y, cov_xy, angle_deg;
};

static const struct measure_field fields[] = {
    {"area", FIELD_INTEGER, 0}, {"weight", FIELD_REAL, 0},    {"x", FIELD_REAL, 0},
    {"y", FIELD_REAL, 0},       {"sigma_x", FIELD_REAL, 0},   {"sigma_y", FIELD_REAL, 0},
    {"cov_xy", FIELD_REAL, 0},  {"angle_deg", FIELD_REAL, 0},
};

static void derive(const struct plan_roi *roi, const struct roi_totals *totals, void *out)
{
    struct centroid *centroid = out;
    double weight = (double)totals->w;
    if (totals->w <= 0) {
        *centroid = (struct centroid){totals->area, weight, NAN, NAN, NAN, NAN, NAN, NAN};
        return;
    }

    /* The central moments times weight^2, in integers of up to 116 bits. */
    wide_int xx = totals->wxx * totals->w - (wide_int)totals->wx * totals->wx;
    wide_int yy = totals->wyy * totals->w - (wide_int)totals->wy * totals->wy;
    wide_int xy = totals->wxy * totals->w - (wide_int)totals->wx * totals->wy;

    *centroid = (struct centroid){
        .area = totals->area,
        .weight = weight,
        .x = (double)(totals->wx + totals->w * roi->box.x) / weight,
        .y = (double)(totals->wy + totals->w * roi->box.y) / weight,
        .sigma_x = sqrt(wide_to_double(xx)) / weight,
        .sigma_y = sqrt(wide_to_double(yy)) / weight,
        .cov_xy = wide_to_double(xy) / (weight * weight),
        .angle_deg = atan2(wide_to_double(2 * xy), wide_to_double(xx - yy)) * (90 / M_PI),
    };
}

const struct measure measure_centroid = {
    .name = "centroid",
    .keys = "threshold",
    .pass = PASS_MOMENTS,
    .wants_centroid = true,
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
