#include "roi/measure.h"

struct stats {
    int64_t count, sum;
    double mean, stddev;
    int64_t min, max;
};

static const struct measure_field fields[] = {
    {"count", FIELD_INTEGER, 0}, {"sum", FIELD_INTEGER, 0}, {"mean", FIELD_REAL, 0},
    {"stddev", FIELD_REAL, 0},   {"min", FIELD_INTEGER, 0}, {"max", FIELD_INTEGER, 0},
};

static void derive(const struct plan_roi *roi, const struct roi_totals *totals, void *out)
{
    /* The variance times count^2, in integers: subtracting two doubles would cancel its digits. */
    wide_int spread =
        (wide_int)totals->squares * roi->pixel_count - (wide_int)totals->sum * totals->sum;

    *(struct stats *)out = (struct stats){
        .count = roi->pixel_count,
        .sum = totals->sum,
        .mean = (double)totals->sum / roi->pixel_count,
        .stddev = sqrt(wide_to_double(spread)) / roi->pixel_count,
        .min = totals->min,
        .max = totals->max,
    };
}

const struct measure measure_stats = {
    .name = "stats",
    .pass = PASS_MOMENTS,
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
