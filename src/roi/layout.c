#include "roi/layout.h"

#include <stdlib.h>

#include "base/memory.h"
#include "roi/measure.h"

enum { FIELD_ALIGNMENT = 8 };

static size_t count_fields(uint32_t measures)
{
    size_t count = 0;
    for (size_t i = 0; measure_at(i); i++)
        count += measures >> i & 1 ? measure_at(i)->field_count : 0;
    return count;
}

/* Returns the size of one ROI. Each field follows the one before it, which is the order of the
 * structs that the measurements write. */
static uint32_t place_fields(struct plan_section *section, struct wire_field *out)
{
    uint32_t bytes = 0;
    for (size_t i = 0; measure_at(i); i++) {
        if (!(section->settings.measures >> i & 1))
            continue;
        section->measure_offsets[i] = bytes;
        for (size_t j = 0; j < measure_at(i)->field_count; j++) {
            const struct measure_field *field = &measure_at(i)->fields[j];
            uint32_t length = field->per_column > 0 ? field->per_column * section->widest : 1;
            *out++ =
                (struct wire_field){field->name, field->type, field->per_column, bytes, length};
            bytes += (uint32_t)round_up(length * wire_element_bytes(field->type), FIELD_ALIGNMENT);
        }
    }
    return bytes;
}

static void describe_rois(const struct plan_section *section, const struct plan_roi *rois,
                          struct wire_roi *out)
{
    const struct shape *shape = &section->settings.shape;
    for (size_t i = 0; i < section->roi_count; i++) {
        uint32_t label = rois[i].label, columns = shape->grid.width;
        out[i] = (struct wire_roi){.label = label, .width = rois[i].box.width};
        if (columns > 0)
            snprintf(out[i].suffix, sizeof out[i].suffix, ".%u.%u", label / columns,
                     label % columns);
        else if (shape->type->trace_each)
            snprintf(out[i].suffix, sizeof out[i].suffix, ".%u", label);
    }
}

static bool add_section(struct plan *plan, struct plan_section *section, struct wire_section *out,
                        struct error *err)
{
    const struct roi_settings *settings = &section->settings;
    struct wire_layout *layout = &plan->layout;
    struct box box = section->box;
    size_t field_count = count_fields(settings->measures);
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

    describe_rois(section, plan->rois + section->first_roi, rois);
    out->stride = place_fields(section, fields);
    if (layout->record_bytes + (size_t)out->stride * out->count > WIRE_MAX_RECORD_BYTES)
        return config_fail(err, settings->section, "measure",
                           "with this a frame's record passes the limit of 32 MiB; measure "
                           "fewer or narrower lines");
    layout->record_bytes += out->stride * out->count;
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
