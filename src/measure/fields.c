#include "measure/fields.h"

#include "measure/reading.h"

/* Writes nulls wherever no measurement has written: behind an array that is shorter than the
 * section's longest, and in all of an ROI that is not measured. */
static void fill_nulls(const struct plan *plan, const struct plan_roi *roi, uint8_t *out)
{
    const struct wire_section *section = &plan->layout.sections[roi->section - plan->sections];
    const struct wire_roi *own = &section->rois[roi - plan->rois - roi->section->first_roi];
    for (const struct wire_field *field = section->fields;
         field < section->fields + section->field_count; field++)
        wire_fill_nulls(field->type, out + field->offset,
                        plan_roi_is_measured(roi) ? wire_length(field, own) : 0, field->length);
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

    struct reading reading = {
        .sums = frame.sums, .host_results = frame.host_results, .has_previous = frame.has_previous};
    for (size_t index = first_roi; index < end_roi; index++) {
        const struct plan_roi *roi = &plan->rois[index];
        const struct plan_section *section = roi->section;
        const struct roi_settings *settings = section->settings;
        uint8_t *out = (uint8_t *)frame.record + roi->record_offset;
        if (!plan_roi_is_measured(roi)) {
            fill_nulls(plan, roi, out);
            continue;
        }
        reading.roi = roi;
        reading.roi_index = index;
        reading.settings = settings;
        for (size_t i = 0; i < settings->measurement_count; i++) {
            const struct measurement *measurement = &settings->measurements[i];
            reading.measurement = measurement;
            reading.instance = roi->instances ? &roi->instances[i] : NULL;
            measurement->type->derive(&reading, out + measurement->record_offset);
        }
        if (section->has_short_arrays)
            fill_nulls(plan, roi, out);
    }
}

void measure_frames(const struct plan *plan, const struct summed_frame *frames, size_t count,
                    struct thread_pool *pool)
{
    size_t parts = MIN(plan->roi_count, plan->sums_bytes / PART_SUMS_BYTES + 1);
    thread_pool_run(pool, measure_part, &(struct parts){plan, frames, parts}, count * parts);
}
