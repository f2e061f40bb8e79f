/* rgba_line: the mean of each column as a colour. */
#include <stdlib.h>

#include "measure/passes/passes.h"
#include "measure/rgba_line/colormap.h"

struct settings {
    uint32_t colormap; /* enum colormap */
};

static const struct config_key keys[] = {
    {
        .name = "colormap",
        KEY_WORD(struct settings, colormap),
        .fallback = "gray",
        .words = {.list = (const char *const[]){"gray", "viridis", NULL}},
        .help = "The colours of rgba_line.",
    },
};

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
    uint32_t sums[PLANE_MAX_SIDE];
    columns_merge(reading, 0, sums);
    const uint16_t *counts = reading->instance->state;
    const struct settings *settings = reading->measurement->settings;
    struct rgba *line = out;
    for (size_t x = 0; x < reading->roi->box.width; x++) {
        uint8_t level = level_of(sums[x], counts[x], reading->settings->range);
        line[x] = counts[x] > 0 ? colormap_colour(settings->colormap, level) : (struct rgba){0};
    }
}

const struct measure measure_rgba_line = {
    .name = "rgba_line",
    .keys = CONFIG_TABLE(keys, struct settings),
    .shared_keys = "range",
    .passes = {{&columns_pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
    .create = columns_count_pixels,
    .destroy = free,
};
