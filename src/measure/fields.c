#include "measure/fields.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "measure/reading.h"

enum {
    PART_SUMS_BYTES = 8192, /* Some microseconds of work, which are worth sharing with a pool. */
    STEP_PIXELS = 65536,    /* Large ROIs get a step each, since their arrays may be long. */
};

/* Neighbouring targets of one measurement, of which the same fields are read. */
struct step {
    const struct measure *type; /* NULL for fill_nulls. */
    uint32_t fields;            /* As in a reading_group. */
    uint32_t first, count;
    uint64_t pixel_count;
};

struct derivation {
    const struct plan *plan;
    const uint8_t *reference_sums;
    struct target *targets;
    size_t target_count;
    struct step *steps;
    size_t step_count, step_capacity;
    bool skips_fields;
    atomic_bool wants_all;
    _Atomic uint64_t whole_from; /* A `seq`. No frame from there on lacks a field. */
};

/* Writes nulls wherever no measurement writes: behind an array that is shorter than the section's
 * longest, and in all of an ROI that is not measured. */
static void fill_nulls(const struct plan *plan, const struct plan_roi *roi, uint8_t *out)
{
    const struct wire_section *section = &plan->layout.sections[roi->section - plan->sections];
    const struct wire_roi *own = &section->rois[roi - plan->rois - roi->section->first_roi];
    for (const struct wire_field *field = section->fields;
         field < section->fields + section->field_count; field++)
        wire_fill_nulls(field->type, out + field->offset,
                        plan_roi_is_measured(roi) ? wire_length(field, own) : 0, field->length);
}

static void run_step(const struct measure *type, const struct reading_group *group)
{
    if (type && type->derive_group) {
        type->derive_group(group);
        return;
    }
    for (size_t i = 0; i < group->count; i++) {
        struct reading reading = reading_of(group, i);
        if (type)
            type->derive(&reading, fields_of(group, i));
        else
            fill_nulls(group->plan, reading.roi, fields_of(group, i));
    }
}

static void calibrate(const struct measure *type, const struct reading_group *group)
{
    for (size_t index = 0; index < type->field_count; index++) {
        const struct wire_field *field = &type->fields[index];
        if (field->dimension == DIMENSION_NONE || !(group->fields & FIELD_BIT(MIN(index, 31))))
            continue;
        struct conversion to_unit =
            calibration_conversion(&group->plan->calibration, field->dimension);
        for (size_t i = 0; i < group->count; i++) {
            const struct target *target = &group->targets[i];
            size_t length = wire_length(
                field, &(struct wire_roi){.width = target->width, .height = target->height});
            double *values = (double *)fields_of(group, i) + index;
            for (size_t j = 0; j < length; j++)
                values[j] = (values[j] - to_unit.zero) * to_unit.factor;
        }
    }
}

struct parts {
    const struct derivation *derivation;
    const struct summed_frame *frames;
    size_t count; /* For each frame. */
    uint32_t extra_fields;
};

static void measure_part(void *context, size_t task, bool follows_last)
{
    (void)follows_last;
    const struct parts *parts = context;
    const struct derivation *derivation = parts->derivation;
    const struct summed_frame *frame = &parts->frames[task / parts->count];
    size_t first = derivation->step_count * (task % parts->count) / parts->count;
    size_t end = derivation->step_count * (task % parts->count + 1) / parts->count;

    for (const struct step *step = derivation->steps + first; step < derivation->steps + end;
         step++) {
        struct reading_group group = {derivation->plan,
                                      frame->sums,
                                      frame->host_results,
                                      frame->has_previous,
                                      (uint8_t *)frame->record,
                                      derivation->targets + step->first,
                                      step->count,
                                      step->fields | parts->extra_fields,
                                      derivation->reference_sums};
        if (group.fields == 0)
            continue;
        run_step(step->type, &group);
        if (step->type && derivation->plan->calibration.pixel_size > 0)
            calibrate(step->type, &group);
    }
}

void measure_frames(struct derivation *derivation, const struct summed_frame *frames, size_t count,
                    struct thread_pool *pool)
{
    bool is_whole = !derivation->skips_fields || derivation->wants_all;
    if (!is_whole)
        derivation->whole_from = frames[count - 1].record->seq + 1;
    struct parts parts = {
        derivation, frames,
        MIN(derivation->step_count, derivation->plan->sums_bytes / PART_SUMS_BYTES + 1),
        is_whole ? UINT32_MAX : 0};
    thread_pool_run(pool, measure_part, &parts, count * parts.count);
}

void derivation_want_all(struct derivation *derivation, bool wants_all)
{
    derivation->wants_all = wants_all;
}

bool derivation_is_whole(const struct derivation *derivation, uint64_t seq)
{
    return seq >= derivation->whole_from;
}

static bool add_target(struct derivation *derivation, const struct measure *type, uint32_t fields,
                       struct target target, struct error *err)
{
    struct step *step =
        derivation->step_count > 0 ? &derivation->steps[derivation->step_count - 1] : NULL;
    if (!step || step->type != type || step->fields != fields || step->count == GROUP_SIZE ||
        step->pixel_count >= STEP_PIXELS) {
        struct step *steps =
            memory_grow(derivation->steps, &derivation->step_capacity, derivation->step_count + 1,
                        sizeof *steps, "the plan", err);
        if (!steps)
            return false;
        derivation->steps = steps;
        step = &steps[derivation->step_count++];
        *step = (struct step){type, fields, (uint32_t)derivation->target_count};
    }
    step->count++;
    step->pixel_count += target.pixel_count;
    derivation->targets[derivation->target_count++] = target;
    return true;
}

/* Which fields of one of the ROI's measurements are read. The last bit also stands for the rest. */
static uint32_t find_read_fields(struct derivation *derivation, const struct plan_roi *roi,
                                 size_t index, const bool *is_read)
{
    const struct plan *plan = derivation->plan;
    const struct wire_section *section = &plan->layout.sections[roi->section - plan->sections];
    const struct roi_settings *settings = roi->section->settings;
    uint32_t start = settings->measurements[index].record_offset, fields = 0, place = 0;
    uint32_t end = index + 1 < settings->measurement_count
                       ? settings->measurements[index + 1].record_offset
                       : section->stride;
    for (size_t i = 0; i < section->field_count; i++) {
        uint32_t offset = section->fields[i].offset;
        if (offset < start || offset >= end)
            continue;
        if (!is_read || is_read[(roi->record_offset + offset) / FIELD_ALIGNMENT])
            fields |= FIELD_BIT(MIN(place, 31));
        else
            derivation->skips_fields = true;
        place++;
    }
    return fields;
}

static struct target target_for(const struct plan *plan, uint32_t roi_index,
                                const struct measurement *measurement)
{
    const struct plan_roi *roi = &plan->rois[roi_index];
    const struct plan_pass *pass = measurement->passes[0];
    struct target target = {measurement,
                            roi_index,
                            roi->record_offset + measurement->record_offset,
                            roi->pixel_count,
                            NOT_SIMPLE,
                            (uint16_t)roi->box.x,
                            (uint16_t)roi->box.y,
                            (uint16_t)roi->box.width,
                            (uint16_t)roi->box.height};
    if (pass && pass->first_tiles[roi_index + 1] == pass->first_tiles[roi_index] + 1 &&
        !background_is_given(&roi->section->settings->background))
        target.simple_sums = pass->set.tiles[pass->first_tiles[roi_index]].sums_offset;
    return target;
}

/* The first measurement of each ROI, then the second, and so on, so that equal ones are neighbours.
 */
static bool add_block(struct derivation *derivation, uint32_t first, uint32_t end,
                      const bool *is_read, struct error *err)
{
    const struct plan *plan = derivation->plan;
    bool is_added = true;
    for (size_t index = 0, most = 1; index < most; index++) {
        for (uint32_t i = first; is_added && i < end; i++) {
            const struct roi_settings *settings = plan->rois[i].section->settings;
            most = MAX(most, settings->measurement_count);
            if (index < settings->measurement_count && plan_roi_is_measured(&plan->rois[i]))
                is_added = add_target(derivation, settings->measurements[index].type,
                                      find_read_fields(derivation, &plan->rois[i], index, is_read),
                                      target_for(plan, i, &settings->measurements[index]), err);
        }
    }
    for (uint32_t i = first; is_added && i < end; i++) {
        const struct plan_roi *roi = &plan->rois[i];
        if (roi->section->has_short_arrays || !plan_roi_is_measured(roi))
            is_added = add_target(derivation, NULL, UINT32_MAX,
                                  (struct target){NULL, i, roi->record_offset}, err);
    }
    return is_added;
}

struct derivation *derivation_compile(const struct plan *plan, const bool *is_read,
                                      const uint8_t *reference_sums, struct error *err)
{
    struct derivation *derivation = memory_new(1, sizeof *derivation, "the plan", err);
    if (!derivation)
        return NULL;
    size_t most_targets = 0;
    for (size_t i = 0; i < plan->section_count; i++)
        most_targets += plan->sections[i].roi_count * (plan->settings[i].measurement_count + 1);
    derivation->plan = plan;
    derivation->reference_sums = reference_sums;
    derivation->targets = memory_new(most_targets, sizeof *derivation->targets, "the plan", err);

    bool is_compiled = derivation->targets != NULL;
    for (uint32_t first = 0; is_compiled && first < plan->roi_count; first += GROUP_SIZE)
        is_compiled = add_block(derivation, first,
                                (uint32_t)MIN(first + GROUP_SIZE, plan->roi_count), is_read, err);
    if (is_compiled)
        return derivation;
    derivation_destroy(derivation);
    return NULL;
}

void derivation_destroy(struct derivation *derivation)
{
    if (!derivation)
        return;
    free(derivation->targets);
    free(derivation->steps);
    free(derivation);
}
