/* stats: count, sum, mean, spread and extremes. */
#include "measure/passes/passes.h"

enum { MOMENTS, BORDER }; /* Its passes. */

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

/* `net` comes only with a background. */
static size_t adapt_fields(struct wire_field *copy, const struct roi_settings *roi, const void *own)
{
    (void)copy;
    (void)own;
    return COUNT_OF(fields) - !background_is_given(&roi->background);
}

static void derive(const struct reading *reading, void *out)
{
    int64_t sum = 0, squares = 0, min = UINT16_MAX, max = 0;
    FOR_EACH_TILE (part, reading, MOMENTS) {
        const struct tile_moments *tile = part.sums;
        sum += tile->sum;
        squares += (int64_t)tile->squares;
        min = MIN(min, tile->min);
        max = MAX(max, tile->max);
    }

    struct stats *stats = out;
    uint32_t count = reading->roi->pixel_count;
    stats->count = count;
    stats->sum = sum;
    stats->mean = (double)sum / count;
    stats->stddev = sqrt(spread_of(squares, sum, count)) / count;
    stats->min = min;
    stats->max = max;
    if (!background_is_given(&reading->settings->background))
        return;
    struct fraction background = find_background(reading, BORDER);
    stats->net =
        wide_to_double(less_background(background, sum, count)) / (double)background.denominator;
}

const struct measure measure_stats = {
    .name = "stats",
    .shared_keys = "background",
    .passes = {[MOMENTS] = {&moments_pass}, [BORDER] = {&border_pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .adapt_fields = adapt_fields,
    .derive = derive,
};
