#include "roi/measure.h"

struct stats {
    int64_t count, sum;
    double mean, stddev;
    int64_t min, max;
    double net;
};

static const struct wire_field fields[] = {
    {"count", FIELD_INTEGER}, {"sum", FIELD_INTEGER}, {"mean", FIELD_REAL}, {"stddev", FIELD_REAL},
    {"min", FIELD_INTEGER},   {"max", FIELD_INTEGER}, {"net", FIELD_REAL},
};

static void derive(const struct reading *reading, void *out)
{
    struct stats *stats = out;
    uint32_t count = reading->roi->pixel_count;
    stats->count = count;
    stats->sum = reading->sum;
    stats->mean = (double)reading->sum / count;
    stats->stddev = sqrt(spread_of(reading->squares, reading->sum, count)) / count;
    stats->min = reading->min;
    stats->max = reading->max;
    if (background_is_given(&reading->roi->section->settings.background))
        stats->net = wide_to_double(less_background(reading, reading->sum, count)) /
                     (double)reading->background.denominator;
}

const struct measure measure_stats = {
    .name = "stats",
    .keys = "background",
    .passes = PASS_BIT(PASS_MOMENTS),
    .background_passes = PASS_BIT(PASS_BORDER),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .background_field_count = 1,
    .derive = derive,
};
