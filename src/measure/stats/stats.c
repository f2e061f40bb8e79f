/* stats: count, sum, mean, spread and extremes. */
#include "measure/passes/passes.h"

enum { MOMENTS, BORDER }; /* Its passes. */

enum { STDDEV = 3 }; /* Among its fields. */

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

/* Writes the fields that need no root, but for the mean. Returns the variance times count^2. */
__attribute__((noinline)) static double merge_tiles(const struct reading_group *group, size_t index)
{
    struct reading reading = reading_of(group, index);
    int64_t sum = 0, squares = 0, min = UINT16_MAX, max = 0, count = reading.roi->pixel_count;
    FOR_EACH_TILE (part, &reading, MOMENTS) {
        const struct tile_moments *tile = part.sums;
        sum += tile->sum;
        squares += (int64_t)tile->squares;
        min = MIN(min, tile->min);
        max = MAX(max, tile->max);
    }

    struct stats *stats = fields_of(group, index);
    stats->sum = sum;
    stats->min = min;
    stats->max = max;
    if (background_is_given(&reading.settings->background)) {
        struct fraction background = find_background(&reading, BORDER);
        stats->net = wide_to_double(less_background(background, sum, count)) /
                     (double)background.denominator;
    }
    return spread_of(squares, sum, count);
}

/* The same for a simple ROI. With at most 2^15 pixels, the products fit in 64 bits. */
SPECIALISED double take_tile(const struct tile_moments *tile, int64_t count, struct stats *stats)
{
    int64_t sum = stats->sum = tile->sum;
    stats->min = tile->min;
    stats->max = tile->max;
    return (double)((int64_t)tile->squares * count - sum * sum);
}

SPECIALISED void derive_all(const struct reading_group *shared)
{
    const struct reading_group group = *shared; /* Which the writes to the record cannot change. */
    double counts[GROUP_SIZE], means[GROUP_SIZE], stddevs[GROUP_SIZE];
    for (size_t i = 0; i < group.count; i++) {
        const struct target *target = &group.targets[i];
        struct stats *stats = fields_of(&group, i);
        stats->count = target->pixel_count;
        counts[i] = target->pixel_count;
        stddevs[i] = target->simple_sums == NOT_SIMPLE
                         ? merge_tiles(shared, i)
                         : take_tile((const void *)(group.sums + target->simple_sums),
                                     target->pixel_count, stats);
        means[i] = (double)stats->sum;
    }

    for (size_t i = 0; i < group.count; i++)
        means[i] /= counts[i];
    if (group.fields & FIELD_BIT(STDDEV)) {
        for (size_t i = 0; i < group.count; i++)
            stddevs[i] = sqrt(stddevs[i]) / counts[i];
    }
    for (size_t i = 0; i < group.count; i++) {
        struct stats *stats = fields_of(&group, i);
        stats->mean = means[i];
        stats->stddev = group.fields & FIELD_BIT(STDDEV) ? stddevs[i] : NAN;
    }
}

DEFINE_DERIVE_GROUP(derive_group, derive_all)

const struct measure measure_stats = {
    .name = "stats",
    .shared_keys = "background",
    .passes = {[MOMENTS] = {&moments_pass}, [BORDER] = {&border_pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .adapt_fields = adapt_fields,
    .derive_group = derive_group,
};
