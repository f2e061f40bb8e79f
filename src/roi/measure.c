#include "roi/measure.h"

#include <string.h>

static const struct measure *const measures[] = {
    &measure_stats,     &measure_centroid,  &measure_peak,   &measure_profile_x,
    &measure_profile_y, &measure_rgba_line, &measure_ridge,  &measure_histogram,
    &measure_motion,    &measure_focus,     &measure_pixels,
};
_Static_assert(COUNT_OF(measures) <= PLAN_MAX_MEASURES, "a plan has an offset for each");

const struct measure *measure_at(size_t index)
{
    return index < COUNT_OF(measures) ? measures[index] : NULL;
}

uint32_t measure_bit(const struct measure *measure)
{
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        if (measures[i] == measure)
            return 1U << i;
    }
    return 0;
}

uint32_t measure_all_bits(void)
{
    return UINT32_MAX >> (32 - COUNT_OF(measures));
}

bool measure_is_wanted(const struct measure *measure, const struct roi_settings *settings)
{
    return settings->measures & measure_bit(measure);
}

size_t measure_field_count(const struct measure *measure, const struct roi_settings *settings)
{
    if (!measure_is_wanted(measure, settings))
        return 0;
    return measure->field_count -
           (background_is_given(&settings->background) ? 0 : measure->background_field_count);
}

uint32_t measure_passes(const struct roi_settings *settings)
{
    uint32_t passes = 0;
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        if (!(settings->measures >> i & 1))
            continue;
        passes |= measures[i]->passes;
        if (background_is_given(&settings->background))
            passes |= measures[i]->background_passes;
    }
    return settings->background.border > 0 ? passes : passes & ~PASS_BIT(PASS_BORDER);
}

static void merge_moments(struct reading *reading)
{
    reading->sum = reading->squares = reading->max = reading->area = 0;
    reading->min = UINT16_MAX;
    reading->moments = (struct moments){0};
    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_MOMENTS, i)).tile; i++) {
        const struct tile_moments *tile = part.sums;
        reading->sum += tile->sum;
        reading->squares += (int64_t)tile->squares;
        reading->min = MIN(reading->min, tile->min);
        reading->max = MAX(reading->max, tile->max);
        if (part.tile->weighting == WEIGH_NONE)
            continue;
        reading->area += tile->area;
        moments_add(&reading->moments, *tile, part.dx, part.dy);
    }
}

static void merge_columns(const struct reading *reading, uint32_t *column_sums)
{
    struct tile_reading part;
    if (!reading->roi->column_counts)
        return;
    memset(column_sums, 0, reading->roi->box.width * sizeof *column_sums);
    for (uint32_t i = 0; (part = tile_at(reading, PASS_COLUMNS, i)).tile; i++) {
        const uint32_t *tile_sums = part.sums;
        uint32_t *out = column_sums + part.dx;
        for (size_t x = 0; x < part.tile->width; x++)
            out[x] += tile_sums[x];
    }
}

static struct fraction find_background(const struct reading *reading)
{
    struct fraction level = reading->roi->section->settings.background.level;
    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_BORDER, i)).tile; i++) {
        level.numerator += ((const struct tile_moments *)part.sums)->sum;
        level.denominator += part.tile->pixel_count;
    }
    return (struct fraction){level.numerator, MAX(level.denominator, 1)};
}

/* To the length of the section's longest, with nulls. */
static void fill_up_arrays(const struct wire_section *section, const struct wire_roi *roi,
                           uint8_t *out)
{
    for (const struct wire_field *field = section->fields;
         field < section->fields + section->field_count; field++) {
        size_t length = wire_length(field, roi), bytes = wire_element_bytes(field->type);
        for (size_t i = length; field->type == FIELD_REAL && i < field->length; i++)
            ((double *)(out + field->offset))[i] = NAN;
        if (field->type != FIELD_REAL && length < field->length)
            memset(out + field->offset + length * bytes, 0, (field->length - length) * bytes);
    }
}

/* Each frame's ROIs in parts of some microseconds of work, for a pool to share. */
enum { PART_SUMS_BYTES = 8192 };

struct parts {
    const struct plan *plan;
    const struct summed_frame *frames;
    size_t count; /* For each frame. */
};

static void measure_part(void *context, size_t task, bool follows_last)
{
    (void)follows_last;
    const struct parts *parts = context;
    const struct plan *plan = parts->plan;
    struct summed_frame frame = parts->frames[task / parts->count];
    size_t first_roi = plan->roi_count * (task % parts->count) / parts->count;
    size_t end_roi = plan->roi_count * (task % parts->count + 1) / parts->count;

    uint32_t column_sums[PLANE_MAX_SIDE]; /* A column sums to less than 2^30. */
    struct reading reading = {plan, NULL, frame.sums, frame.has_previous,
                              .column_sums = column_sums};
    for (size_t index = first_roi; index < end_roi; index++) {
        reading.roi = &plan->rois[index];
        merge_moments(&reading);
        merge_columns(&reading, column_sums);
        reading.background = find_background(&reading);

        const struct plan_section *section = reading.roi->section;
        uint8_t *out = (uint8_t *)frame.record + reading.roi->record_offset;
        for (uint32_t rest = section->settings.measures; rest; rest &= rest - 1) {
            int i = __builtin_ctz(rest);
            measures[i]->derive(&reading, out + section->measure_offsets[i]);
        }
        if (section->has_short_arrays) {
            const struct wire_section *wire = &plan->layout.sections[section - plan->sections];
            fill_up_arrays(wire, &wire->rois[index - section->first_roi], out);
        }
    }
}

void measure_frames(const struct plan *plan, const struct summed_frame *frames, size_t count,
                    struct thread_pool *pool)
{
    size_t parts = MIN(plan->roi_count, plan->sums_bytes / PART_SUMS_BYTES + 1);
    thread_pool_run(pool, measure_part, &(struct parts){plan, frames, parts}, count * parts);
}
