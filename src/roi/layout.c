#include "roi/layout.h"

#include <stdlib.h>

#include "base/memory.h"

void layout_name_roi(const struct shape *shape, uint32_t label, char suffix[WIRE_SUFFIX_BYTES])
{
    uint32_t columns = shape->grid.width;
    suffix[0] = '\0';
    if (columns > 0)
        snprintf(suffix, WIRE_SUFFIX_BYTES, ".%u.%u", label / columns, label % columns);
    else if (shape->type->trace_each)
        snprintf(suffix, WIRE_SUFFIX_BYTES, ".%u", label);
}

static size_t field_bytes(const struct wire_field *field, size_t length)
{
    return round_up(length * wire_element_bytes(field->type), FIELD_ALIGNMENT);
}

size_t layout_roi_bytes(const struct roi_settings *settings, struct box box)
{
    struct wire_roi roi = {.width = box.width, .height = box.height};
    struct wire_field fields[WIRE_MAX_FIELDS];
    size_t bytes = 0;
    for (size_t i = 0; i < settings->measurement_count; i++) {
        size_t count =
            settings->measurements[i].type->run ? 0 : roi_settings_list_fields(settings, i, fields);
        for (size_t j = 0; j < count; j++)
            bytes += field_bytes(&fields[j], wire_length(&fields[j], &roi));
    }
    return bytes;
}

static void size_field(struct wire_field *field, struct plan_section *section,
                       const struct wire_roi *rois)
{
    field->name_length = (uint32_t)strlen(field->name);
    field->length = wire_length(field, &rois[0]);
    for (size_t i = 1; wire_is_array(field) && i < section->roi_count; i++) {
        uint32_t length = wire_length(field, &rois[i]);
        section->has_short_arrays = section->has_short_arrays || length != field->length;
        field->length = MAX(field->length, length);
    }
}

/* A section's fields, while they are being gathered. */
struct field_list {
    struct wire_field fields[WIRE_MAX_FIELDS];
    const struct measure *owners[WIRE_MAX_FIELDS];
    size_t count, bytes;
};

static bool add_field(struct field_list *list, struct wire_field field, const struct measure *owner,
                      struct error *err)
{
    if (list->count == WIRE_MAX_FIELDS)
        return error_set_config(err, "with %s this ROI passes the limit of %d fields", owner->name,
                                WIRE_MAX_FIELDS);
    for (size_t i = 0; owner->run && i < list->count; i++) {
        if (strcmp(list->fields[i].name, field.name) == 0)
            return error_set_config(err,
                                    "%s and %s both have a field '%s'; rename the plugin's field, "
                                    "or measure them on separate ROIs",
                                    list->owners[i]->name, owner->name, field.name);
    }
    field.offset = (uint32_t)list->bytes;
    list->bytes += field_bytes(&field, field.length);
    list->owners[list->count] = owner;
    list->fields[list->count++] = field;
    return layout_check_bytes(list->bytes, err);
}

/* Each field follows the one before it, as in the structs that the measurements write. */
static bool place_fields(struct plan_section *section, const struct wire_roi *rois,
                         struct field_list *list, struct error *err)
{
    struct roi_settings *settings = section->settings;
    list->count = list->bytes = 0;
    for (size_t i = 0; i < settings->measurement_count; i++) {
        struct wire_field own[WIRE_MAX_FIELDS];
        settings->measurements[i].record_offset = (uint32_t)list->bytes;
        for (size_t j = 0, count = roi_settings_list_fields(settings, i, own); j < count; j++) {
            size_field(&own[j], section, rois);
            if (!add_field(list, own[j], settings->measurements[i].type, err))
                return false;
        }
    }
    return true;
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
    const struct roi_settings *settings = section->settings;
    struct wire_layout *layout = &plan->layout;
    struct box box = section->box;
    struct wire_roi *rois = memory_new(section->roi_count, sizeof *rois, "the ROIs' names", err);
    *out = (struct wire_section){
        .name = settings->name,
        .box = {box.x, box.y, box.width, box.height},
        .grid = {settings->shape.grid.width, settings->shape.grid.height},
        .has_labels = settings->shape.type->trace_each && settings->shape.grid.width == 0,
        .count = section->roi_count,
        .offset = layout->record_bytes,
        .rois = rois,
    };
    if (!rois)
        return false;

    for (size_t i = 0; i < section->roi_count; i++) {
        const struct plan_roi *roi = &plan->rois[section->first_roi + i];
        rois[i] = (struct wire_roi){"",         roi->label,     roi->box.x,
                                    roi->box.y, roi->box.width, roi->box.height};
        layout_name_roi(&settings->shape, roi->label, rois[i].suffix);
    }
    struct field_list list;
    if (!place_fields(section, rois, &list, err) ||
        !layout_check_bytes(layout->record_bytes + list.bytes * out->count, err))
        return config_blame(err, settings->section, "measure");
    struct wire_field *fields = memory_new(list.count, sizeof *fields, "the record's layout", err);
    if (!fields)
        return false;
    for (size_t i = 0; i < list.count; i++)
        calibration_set_unit(&plan->calibration, &list.fields[i]);
    out->fields = memcpy(fields, list.fields, list.count * sizeof *fields);
    out->field_count = list.count;
    out->stride = (uint32_t)list.bytes;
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

const struct plan_roi *layout_roi_at(const struct plan *plan, uint32_t offset)
{
    size_t first = 0;
    for (size_t end = plan->roi_count; end - first > 1;) {
        size_t middle = (first + end) / 2;
        *(plan->rois[middle].record_offset <= offset ? &first : &end) = middle;
    }
    return &plan->rois[first];
}

const struct measure *layout_measure_at(const struct plan *plan, uint32_t offset)
{
    const struct plan_roi *roi = layout_roi_at(plan, offset);
    const struct roi_settings *settings = roi->section->settings;
    size_t i = settings->measurement_count - 1;
    while (roi->record_offset + settings->measurements[i].record_offset > offset)
        i--;
    return settings->measurements[i].type;
}

void layout_free(struct wire_layout *layout)
{
    for (size_t i = 0; i < layout->section_count; i++) {
        free((void *)layout->sections[i].fields);
        free((void *)layout->sections[i].rois);
    }
    free((void *)layout->sections);
}
