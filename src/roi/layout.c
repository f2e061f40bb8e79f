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

/* Returns the ROI's size. Each field follows the one before it, which is the order of the structs
 * that the measurements write. */
static uint32_t place_fields(struct plan_roi *roi, uint32_t roi_offset, struct wire_field *out)
{
    uint32_t bytes = 0;
    for (size_t i = 0; measure_at(i); i++) {
        if (!(roi->settings.measures >> i & 1))
            continue;
        roi->measure_offsets[i] = roi_offset + bytes;
        for (size_t j = 0; j < measure_at(i)->field_count; j++) {
            const struct measure_field *field = &measure_at(i)->fields[j];
            bool is_array = field->per_column > 0;
            uint32_t length = is_array ? field->per_column * roi->box.width : 1;
            *out++ = (struct wire_field){field->name, field->type, is_array, bytes, length};
            bytes += (uint32_t)round_up(length * wire_element_bytes(field->type), FIELD_ALIGNMENT);
        }
    }
    return bytes;
}

bool layout_build(struct plan *plan, struct error *err)
{
    struct wire_layout *layout = &plan->layout;
    struct wire_section *sections =
        memory_new(plan->roi_count, sizeof *sections, "the record's layout", err);
    if (!sections)
        return false;
    layout->sections = sections;
    layout->record_bytes = sizeof(struct record_header);

    for (size_t i = 0; i < plan->roi_count; i++) {
        struct plan_roi *roi = &plan->rois[i];
        size_t field_count = count_fields(roi->settings.measures);
        struct wire_field *fields =
            memory_new(field_count, sizeof *fields, "the record's layout", err);
        if (!fields)
            return false;

        sections[layout->section_count++] = (struct wire_section){
            .name = roi->settings.name,
            .box = {roi->box.x, roi->box.y, roi->box.width, roi->box.height},
            .count = 1,
            .offset = layout->record_bytes,
            .stride = place_fields(roi, layout->record_bytes, fields),
            .fields = fields,
            .field_count = field_count,
        };
        layout->record_bytes += sections[i].stride;
        if (layout->record_bytes > WIRE_MAX_RECORD_BYTES)
            return config_fail(err, roi->settings.section, "measure",
                               "with this a frame's record passes the limit of 32 MiB; measure "
                               "fewer or narrower lines");
    }
    return true;
}

void layout_free(struct wire_layout *layout)
{
    for (size_t i = 0; i < layout->section_count; i++)
        free((void *)layout->sections[i].fields);
    free((void *)layout->sections);
}
