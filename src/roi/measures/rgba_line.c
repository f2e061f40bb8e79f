#include "roi/colormap.h"
#include "roi/measure.h"

static const struct wire_field fields[] = {
    {"rgba_line", FIELD_BYTES, {AXIS_WIDTH, sizeof(struct rgba)}}};

/* floor(255 (mean - low) / (high - low)), clamped. In integers, because a mean that lands on a
 * step must not be rounded down to the one below. */
static uint8_t level_of(uint64_t sum, uint64_t count, struct value_range range)
{
    uint64_t low = range.low * count, high = range.high * count;
    if (sum <= low)
        return 0;
    return (uint8_t)(UINT8_MAX * (MIN(sum, high) - low) / (high - low));
}

static void derive(const struct reading *reading, void *out)
{
    const struct plan_roi *roi = reading->roi;
    const struct roi_settings *settings = &roi->section->settings;
    struct rgba *line = out;
    for (size_t x = 0; x < roi->box.width; x++) {
        uint16_t count = roi->column_counts[x];
        uint8_t level = level_of(reading->column_sums[x], count, settings->range);
        line[x] = count > 0 ? colormap_colour(settings->colormap, level) : (struct rgba){0};
    }
}

const struct measure measure_rgba_line = {
    .name = "rgba_line",
    .keys = "range colormap",
    .passes = PASS_BIT(PASS_COLUMNS),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
