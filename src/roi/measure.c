#include "roi/measure.h"

#include <string.h>

static const struct measure *const measures[] = {
    &measure_stats,
    &measure_centroid,
    &measure_profile_x,
    &measure_rgba_line,
};
_Static_assert(COUNT_OF(measures) <= PLAN_MAX_MEASURES, "a plan has an offset for each");

const struct measure *measure_at(size_t index)
{
    return index < COUNT_OF(measures) ? measures[index] : NULL;
}

/* Adds a tile's moments, moved by (dx, dy) from its corner to the box's. With w below 2^31 and
 * the offsets below 2^14, each tile's terms fit in 64 bits. */
static void add_moments(struct roi_totals *totals, const struct tile_moments *tile, int64_t dx,
                        int64_t dy)
{
    totals->sum += tile->sum;
    totals->squares += (int64_t)tile->squares;
    totals->min = MIN(totals->min, tile->min);
    totals->max = MAX(totals->max, tile->max);

    int64_t w = tile->w, wx = (int64_t)tile->wx, wy = (int64_t)tile->wy;
    totals->area += tile->area;
    totals->w += w;
    totals->wx += wx + dx * w;
    totals->wy += wy + dy * w;
    totals->wxx += (int64_t)tile->wxx + dx * (2 * wx + dx * w);
    totals->wyy += (int64_t)tile->wyy + dy * (2 * wy + dy * w);
    totals->wxy += (int64_t)tile->wxy + dx * wy + dy * (wx + dx * w);
}

static void merge_moments(const struct plan *plan, const struct plan_roi *roi, const uint8_t *sums,
                          struct roi_totals *totals)
{
    struct tile_range range = roi->tiles[PASS_MOMENTS];
    for (uint32_t i = range.first; i < range.first + range.count; i++) {
        const struct tile *tile = &plan->passes[PASS_MOMENTS].tiles[i];
        add_moments(totals, (const struct tile_moments *)(sums + tile->sums_offset),
                    tile->x - roi->box.x, tile->y - roi->box.y);
    }
}

static void merge_columns(const struct plan *plan, const struct plan_roi *roi, const uint8_t *sums,
                          uint32_t *column_sums)
{
    struct tile_range range = roi->tiles[PASS_COLUMNS];
    if (range.count > 0)
        memset(column_sums, 0, roi->box.width * sizeof *column_sums);
    for (uint32_t i = range.first; i < range.first + range.count; i++) {
        const struct tile *tile = &plan->passes[PASS_COLUMNS].tiles[i];
        const uint32_t *tile_sums = (const uint32_t *)(sums + tile->sums_offset);
        uint32_t *out = column_sums + (tile->x - roi->box.x);
        for (size_t x = 0; x < tile->width; x++)
            out[x] += tile_sums[x];
    }
}

static void measure_roi(const struct plan *plan, const struct plan_roi *roi, const uint8_t *sums,
                        uint8_t *out)
{
    uint32_t column_sums[PLANE_MAX_SIDE]; /* A column sums to less than 2^30. */
    struct roi_totals totals = {.min = UINT16_MAX, .column_sums = column_sums};
    merge_moments(plan, roi, sums, &totals);
    merge_columns(plan, roi, sums, column_sums);

    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        if (roi->section->settings.measures >> i & 1)
            measures[i]->derive(roi, &totals, out + roi->section->measure_offsets[i]);
    }
}

void measure_frame(const struct plan *plan, const uint8_t *sums, struct record_header *record)
{
    const struct plan_roi *roi = plan->rois;
    for (size_t i = 0; i < plan->layout.section_count; i++) {
        const struct wire_section *section = &plan->layout.sections[i];
        for (size_t j = 0; j < section->count; j++)
            measure_roi(plan, roi++, sums,
                        (uint8_t *)record + section->offset + j * section->stride);
    }
}
