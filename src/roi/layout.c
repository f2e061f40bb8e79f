#include "roi/layout.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "roi/measure.h"

enum { FIELD_ALIGNMENT = 8 };

void layout_name_roi(const struct shape *shape, uint32_t label, char suffix[WIRE_SUFFIX_BYTES])
{
    uint32_t columns = shape->grid.width;
    suffix[0] = '\0';
    if (columns > 0)
        snprintf(suffix, WIRE_SUFFIX_BYTES, ".%u.%u", label / columns, label % columns);
    else if (shape->type->trace_each)
        snprintf(suffix, WIRE_SUFFIX_BYTES, ".%u", label);
}

static struct wire_field describe_field(const struct wire_field *field,
                                        struct plan_section *section, const struct wire_roi *rois)
{
    struct wire_field out = *field;
    if (out.shape[0] == 1)
        out.shape[0] = section->settings.bins;
    out.name_length = (uint32_t)strlen(out.name);
    for (size_t i = 0; i < (wire_is_array(&out) ? section->roi_count : 1); i++) {
        uint32_t length = wire_length(&out, &rois[i]);
        section->has_short_arrays = section->has_short_arrays || (i > 0 && length != out.length);
        out.length = MAX(out.length, length);
    }
    return out;
}

/* Returns the size of one ROI. Each field follows the one before it, which is the order of the
 * structs that the measurements write. */
static size_t place_fields(struct plan_section *section, const struct wire_roi *rois,
                           struct wire_field *out)
{
    size_t bytes = 0;
    for (size_t i = 0; measure_at(i); i++) {
        section->measure_offsets[i] = (uint32_t)bytes;
        size_t count = measure_field_count(measure_at(i), &section->settings);
        for (size_t j = 0; j < count; j++, out++) {
            *out = describe_field(&measure_at(i)->fields[j], section, rois);
            out->offset = (uint32_t)bytes;
            bytes += round_up(out->length * wire_element_bytes(out->type), FIELD_ALIGNMENT);
        }
    }
    return bytes;
}

size_t layout_roi_bytes(const struct roi_settings *settings, struct box box)
{
    struct wire_field fields[MEASURE_MOST_FIELDS];
    return place_fields(&(struct plan_section){*settings, .roi_count = 1},
                        &(struct wire_roi){.width = box.width, .height = box.height}, fields);
}

bool layout_check_bytes(size_t record_bytes, struct error *err)
{
    return record_bytes <= WIRE_MAX_RECORD_BYTES ||
           error_set_config(err, "with this a frame's record passes the limit of 32 MiB; measure "
                                 "fewer or shorter arrays");
}

static bool add_section(struct plan *plan, struct plan_section *section, struct wire_section *out,
                        struct error *err)
{
    const struct roi_settings *settings = &section->settings;
    struct wire_layout *layout = &plan->layout;
    struct box box = section->box;
    size_t field_count = 0;
    for (size_t i = 0; measure_at(i); i++)
        field_count += measure_field_count(measure_at(i), settings);
    struct wire_field *fields = memory_new(field_count, sizeof *fields, "the record's layout", err);
    struct wire_roi *rois = memory_new(section->roi_count, sizeof *rois, "the ROIs' names", err);
    *out = (struct wire_section){
        .name = settings->name,
        .box = {box.x, box.y, box.width, box.height},
        .grid = {settings->shape.grid.width, settings->shape.grid.height},
        .has_labels = settings->shape.type->trace_each && settings->shape.grid.width == 0,
        .count = section->roi_count,
        .offset = layout->record_bytes,
        .rois = rois,
        .fields = fields,
        .field_count = field_count,
    };
    if (!fields || !rois)
        return false;

    for (size_t i = 0; i < section->roi_count; i++) {
        const struct plan_roi *roi = &plan->rois[section->first_roi + i];
        rois[i] = (struct wire_roi){"",         roi->label,     roi->box.x,
                                    roi->box.y, roi->box.width, roi->box.height};
        layout_name_roi(&settings->shape, roi->label, rois[i].suffix);
    }
    size_t stride = place_fields(section, rois, fields);
    if (!layout_check_bytes(layout->record_bytes + stride * out->count, err))
        return config_blame(err, settings->section, "measure");
    out->stride = (uint32_t)stride;
    for (size_t i = 0; i < section->roi_count; i++, layout->record_bytes += out->stride)
        plan->rois[section->first_roi + i].record_offset = layout->record_bytes;
    return true;
}

bool layout_build(struct plan *plan, struct error *err)
{
    struct wire_layout *layout = &plan->layout;
    struct wire_section *sections =
        memory_new(plan->section_count, sizeof *sections, "the record's layout", err);
    if (!sections)
        return false;
    layout->sections = sections;
    layout->record_bytes = sizeof(struct record_header);

    for (size_t i = 0; i < plan->section_count; i++) {
        if (!add_section(plan, &plan->sections[i], &sections[layout->section_count++], err))
            return false;
    }
    return true;
}

void layout_free(struct wire_layout *layout)
{
    for (size_t i = 0; i < layout->section_count; i++) {
        free((void *)layout->sections[i].fields);
        free((void *)layout->sections[i].rois);
    }
    free((void *)layout->sections);
}
