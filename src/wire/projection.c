#include "wire/projection.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Where a kept field lies in the whole record. */
struct origin {
    uint32_t offset, stride;
};

struct projection {
    struct wire_layout layout;
    struct wire_section *sections;
    struct wire_field *fields; /* Of all the sections, and an origin for each. */
    struct origin *origins;
    size_t field_count;
    uint8_t *record;
};

static void add_section(struct projection *projection, const struct wire_section *whole,
                        const struct projection_choice *choice)
{
    size_t first = projection->field_count, bytes = 0, alignment = 1;
    for (size_t i = 0; i < whole->field_count; i++) {
        struct wire_field field = whole->fields[i];
        if (!choice->keeps_field(choice->context, field.name))
            continue;
        projection->origins[projection->field_count] =
            (struct origin){whole->offset + field.offset, whole->stride};

        if (field.type == FIELD_REAL && choice->has_short_floats)
            field.type = FIELD_SHORT_REAL;
        size_t element_bytes = wire_element_bytes(field.type);
        field.offset = (uint32_t)round_up(bytes, element_bytes);
        bytes = field.offset + field.length * element_bytes;
        alignment = MAX(alignment, element_bytes);
        projection->fields[projection->field_count++] = field;
    }
    if (projection->field_count == first)
        return;

    struct wire_layout *layout = &projection->layout;
    struct wire_section *section = &projection->sections[layout->section_count++];
    *section = *whole;
    section->fields = projection->fields + first;
    section->field_count = projection->field_count - first;
    section->offset = (uint32_t)round_up(layout->record_bytes, alignment);
    section->stride = (uint32_t)round_up(bytes, alignment);
    layout->record_bytes = section->offset + section->stride * section->count;
}

static bool build(struct projection *projection, const struct wire_layout *whole,
                  const struct projection_choice *choice, struct error *err)
{
    static const char what[] = "an output's layout";
    size_t section_count = 0, field_count = 0;
    for (size_t i = 0; i < whole->section_count; i++) {
        if (!choice->keeps_section(choice->context, whole->sections[i].name))
            continue;
        section_count++;
        field_count += whole->sections[i].field_count;
    }
    projection->sections = memory_new(section_count, sizeof *projection->sections, what, err);
    projection->fields = memory_new(field_count, sizeof *projection->fields, what, err);
    projection->origins = memory_new(field_count, sizeof *projection->origins, what, err);
    if (!projection->sections || !projection->fields || !projection->origins)
        return false;

    projection->layout =
        (struct wire_layout){whole->number, sizeof(struct record_header), projection->sections, 0};
    for (size_t i = 0; i < whole->section_count; i++) {
        if (choice->keeps_section(choice->context, whole->sections[i].name))
            add_section(projection, &whole->sections[i], choice);
    }
    projection->record = memory_new(1, projection->layout.record_bytes, "an output's record", err);
    return projection->record != NULL;
}

struct projection *projection_create(const struct wire_layout *whole,
                                     const struct projection_choice *choice, struct error *err)
{
    struct projection *projection = memory_new(1, sizeof *projection, "an output's layout", err);
    if (projection && build(projection, whole, choice, err))
        return projection;
    projection_destroy(projection);
    return NULL;
}

void projection_destroy(struct projection *projection)
{
    if (!projection)
        return;
    free(projection->sections);
    free(projection->fields);
    free(projection->origins);
    free(projection->record);
    free(projection);
}

const struct wire_layout *projection_layout(const struct projection *projection)
{
    return &projection->layout;
}

void projection_mark_fields(const struct projection *projection, bool *is_read)
{
    const struct origin *origin = projection->origins;
    for (size_t i = 0; i < projection->layout.section_count; i++) {
        const struct wire_section *section = &projection->sections[i];
        for (size_t j = 0; j < section->field_count; j++, origin++) {
            for (size_t roi = 0; roi < section->count; roi++)
                is_read[(origin->offset + roi * origin->stride) / FIELD_ALIGNMENT] = true;
        }
    }
}

static void copy_field(const struct wire_field *field, const uint8_t *from, uint8_t *to)
{
    if (field->type != FIELD_SHORT_REAL) {
        memcpy(to, from, field->length * wire_element_bytes(field->type));
        return;
    }
    for (size_t i = 0; i < field->length; i++)
        ((float *)to)[i] = (float)((const double *)from)[i];
}

const struct record_header *projection_apply(struct projection *projection,
                                             const struct record_header *whole)
{
    memcpy(projection->record, whole, sizeof *whole);
    for (size_t i = 0; i < projection->layout.section_count; i++) {
        const struct wire_section *section = &projection->sections[i];
        const struct origin *origins = projection->origins + (section->fields - projection->fields);
        for (size_t roi = 0; roi < section->count; roi++) {
            uint8_t *out = projection->record + section->offset + roi * section->stride;
            for (size_t j = 0; j < section->field_count; j++)
                copy_field(&section->fields[j],
                           (const uint8_t *)whole + origins[j].offset + roi * origins[j].stride,
                           out + section->fields[j].offset);
        }
    }
    return (const struct record_header *)projection->record;
}
