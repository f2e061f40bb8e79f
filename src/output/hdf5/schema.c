#include "output/hdf5/schema.h"

#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"

static const struct column stamps[] = {
    {"time_us", "us", FIELD_INTEGER, offsetof(struct record_header, time_us), 1, 0, 8, 1},
    {"mono_us", "us", FIELD_INTEGER, offsetof(struct record_header, mono_us), 1, 0, 8, 1},
    {"seq", "", FIELD_INTEGER, offsetof(struct record_header, seq), 1, 0, 8, 1},
};

size_t schema_count_fields(const struct wire_layout *layout)
{
    size_t count = 0;
    for (size_t i = 0; i < layout->section_count; i++)
        count += layout->sections[i].field_count;
    return count;
}

static struct column column_of(const struct wire_section *section, const struct wire_field *field)
{
    struct column column = {.type = field->type,
                            .offset = section->offset + field->offset,
                            .count = section->count,
                            .stride = section->stride,
                            .bytes = field->length * (uint32_t)wire_element_bytes(field->type),
                            .rank = 1};
    snprintf(column.path, sizeof column.path, "rois/%s/%s", section->name, field->name);
    memcpy(column.unit, field->unit, sizeof column.unit);
    if (section->grid[0] > 0) {
        column.dims[column.rank++] = section->grid[1];
        column.dims[column.rank++] = section->grid[0];
    } else if (section->has_labels) {
        column.dims[column.rank++] = section->count;
    }
    if (!wire_has_one_shape(field, section))
        column.dims[column.rank++] = field->length;
    else
        for (size_t i = 0; i < WIRE_MAX_AXES && field->shape[i]; i++)
            column.dims[column.rank++] = wire_axis(field->shape[i], &section->rois[0]);
    return column;
}

static bool add_section(struct schema *schema, const struct wire_section *section,
                        struct error *err)
{
    for (size_t i = 0; i < section->field_count; i++)
        schema->columns[schema->column_count++] = column_of(section, &section->fields[i]);
    struct schema_group *group = &schema->groups[schema->group_count++];
    snprintf(group->path, sizeof group->path, "rois/%s", section->name);
    memcpy(group->box, section->box, sizeof group->box);
    if (!section->has_labels)
        return true;
    if (!(group->labels = memory_new(section->count, sizeof *group->labels, "the labels", err)))
        return false;
    for (; group->label_count < section->count; group->label_count++)
        group->labels[group->label_count] = section->rois[group->label_count].label;
    return true;
}

static bool fill(struct schema *schema, const struct output *output, const struct hello *hello,
                 struct error *err)
{
    const struct wire_layout *layout = hello->layout;
    const char *what = "a recording's datasets";
    if (!(schema->groups =
              memory_new(layout->section_count + 1, sizeof *schema->groups, what, err)) ||
        !(schema->columns = memory_new(schema_count_fields(layout) + COUNT_OF(stamps),
                                       sizeof *schema->columns, what, err)))
        return false;
    for (size_t i = 0; i < layout->section_count; i++) {
        if (!add_section(schema, &layout->sections[i], err))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(stamps); i++)
        schema->columns[schema->column_count++] = stamps[i];

    schema->full_scale = hello->full_scale;
    schema->fps = hello->fps;
    schema->record_bytes = layout->record_bytes;
    message_encode(&(struct message){MESSAGE_HELLO, .hello = *hello}, ENCODING_JSON,
                   output->encoder.run, &schema->hello);
    buffer_print_with(&schema->config, output->context->print_config, output->context->argument);
    if (schema->hello.has_failed || schema->config.has_failed)
        return error_set_errno(err, ENOMEM, "cannot describe the recording");
    schema->hello.data[--schema->hello.size] = '\0'; /* The end of the line. */
    return true;
}

struct schema *schema_create(const struct output *output, const struct hello *hello,
                             struct error *err)
{
    struct schema *schema = memory_new(1, sizeof *schema, "a recording's datasets", err);
    if (!schema || fill(schema, output, hello, err))
        return schema;
    schema_destroy(schema);
    return NULL;
}

void schema_destroy(struct schema *schema)
{
    if (!schema)
        return;
    for (size_t i = 0; i < schema->group_count; i++)
        free(schema->groups[i].labels);
    free(schema->groups);
    free(schema->columns);
    buffer_free(&schema->hello);
    buffer_free(&schema->config);
    free(schema);
}
