#include "roi/measure.h"

struct rgba {
    uint8_t red, green, blue, alpha;
};

static const struct measure_field fields[] = {{"rgba_line", FIELD_BYTES, sizeof(struct rgba)}};

/* floor(255 (mean - low) / (high - low)), clamped. In integers, because a mean that lands on a
 * step must not be rounded down to the one below. */
static uint8_t level_of(uint64_t sum, uint64_t count, struct value_range range)
{
    uint64_t low = range.low * count, high = range.high * count;
    if (sum <= low)
        return 0;
    return (uint8_t)(UINT8_MAX * (MIN(sum, high) - low) / (high - low));
}

static void derive(const struct plan_roi *roi, const struct roi_totals *totals, void *out)
{
    struct rgba *line = out;
    for (size_t x = 0; x < roi->box.width; x++) {
        uint16_t count = roi->column_counts[x];
        uint8_t level = level_of(totals->column_sums[x], count, roi->section->settings.range);
        line[x] = (struct rgba){level, level, level, count > 0 ? UINT8_MAX : 0};
    }
    for (size_t x = roi->box.width; x < roi->section->widest; x++)
        line[x] = (struct rgba){0};
}

const struct measure measure_rgba_line = {
    .name = "rgba_line",
    .keys = "range colormap",
    .pass = PASS_COLUMNS,
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
