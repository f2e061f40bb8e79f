#include "pipeline/overrange.h"

#include "base/log.h"

enum { FRAMES_PER_CHECK = 64, ROWS_PER_CHECK = 16 };

static uint32_t peak_of(const struct plane *plane, const uint8_t *row)
{
    const uint16_t *words = (const uint16_t *)row;
    uint16_t peak = 0;
    for (size_t x = 0; x < plane->width; x++) {
        uint16_t value = plane->sample_bytes == 2 ? words[x] : row[x];
        peak = MAX(peak, value);
    }
    return peak;
}

void overrange_check(struct overrange *overrange, const struct source_info *info,
                     const uint8_t *pixels)
{
    const struct plane *plane = &info->plane;
    uint64_t frame = overrange->frames++;
    uint32_t highest = plane->sample_bytes == 2 ? (uint32_t)UINT16_MAX >> info->shift : UINT8_MAX;
    if (overrange->has_warned || frame % FRAMES_PER_CHECK != 0 || info->full_scale >= highest)
        return;

    /* Each check takes other rows, so that in the end all are seen. */
    size_t spacing = (plane->height + ROWS_PER_CHECK - 1) / ROWS_PER_CHECK;
    uint32_t peak = 0;
    for (size_t y = frame / FRAMES_PER_CHECK % spacing; y < plane->height; y += spacing) {
        uint32_t row_peak = peak_of(plane, pixels + y * plane->stride);
        peak = MAX(peak, row_peak);
    }
    if (peak <= info->full_scale)
        return;

    overrange->has_warned = true;
    if (plane->sample_bytes == 1)
        log_warning("a value of %u is above source.full_scale, %u", peak, info->full_scale);
    else
        log_warning("a value of %u is above the full scale of %u: source.shift (%u) is probably "
                    "too small, or else source.full_scale is",
                    peak, info->full_scale, info->shift);
}
