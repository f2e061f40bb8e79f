/* The ROIs' fields, by name. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/client.h"

struct roicast_field {
    const struct decoder *decoder;
    const char *roi, *name;

    /* What the names mean in the layout of this generation. */
    uint64_t generation;
    enum roicast_type type;
    uint32_t offset, length;
    bool is_array;
};

static void look_up(struct roicast_field *field)
{
    const struct layout *layout = field->decoder->layout;
    const struct layout_roi *roi = layout_find_roi(layout, field->roi);
    const struct layout_field *found = layout_find_field(layout, roi, field->name);
    field->generation = field->decoder->generation;
    field->type = found ? found->type : ROICAST_ABSENT;
    field->offset = found ? roi->offset + found->offset : 0;
    field->length = found ? layout_length(roi, found) : 0;
    field->is_array = found && found->extent != EXTENT_ONE;
}

static const struct roicast_field *current(struct roicast_field *field)
{
    if (field->generation != field->decoder->generation)
        look_up(field);
    return field;
}

const char *roicast_roi_name(const struct roicast *client, size_t index)
{
    const struct layout *layout = client->decoder.layout;
    return layout && index < layout->roi_count ? layout->rois[index].name : NULL;
}

const char *roicast_field_name(const struct roicast *client, const char *roi, size_t index)
{
    const struct layout *layout = client->decoder.layout;
    const struct layout_roi *found = layout_find_roi(layout, roi);
    return found && index < found->field_count ? layout->fields[found->first_field + index].name
                                               : NULL;
}

double roicast_value(const struct roicast *client, const char *roi, const char *field)
{
    return roicast_field_real(&(struct roicast_field){&client->decoder, roi, field}, 0);
}

struct roicast_field *roicast_field_create(const struct roicast *client, const char *roi,
                                           const char *name)
{
    size_t roi_size = strlen(roi) + 1, name_size = strlen(name) + 1;
    struct roicast_field *field = malloc(sizeof *field + roi_size + name_size);
    if (!field)
        return NULL;
    char *names = (char *)(field + 1);
    *field = (struct roicast_field){&client->decoder, memcpy(names, roi, roi_size),
                                    memcpy(names + roi_size, name, name_size)};
    return field;
}

void roicast_field_destroy(struct roicast_field *field)
{
    free(field);
}

int roicast_field_type(struct roicast_field *field)
{
    return (int)current(field)->type;
}

int roicast_field_is_array(struct roicast_field *field)
{
    return current(field)->is_array;
}

size_t roicast_field_length(struct roicast_field *field)
{
    return current(field)->length;
}

const void *roicast_field_data(struct roicast_field *field)
{
    const struct decoder *decoder = field->decoder;
    return current(field)->length > 0 && decoder->has_frame ? decoder->record + field->offset
                                                            : NULL;
}

int64_t roicast_field_integer(struct roicast_field *field, size_t index)
{
    const void *data = roicast_field_data(field);
    return !data || index >= field->length ? WIRE_NULL_INTEGER
           : field->type == ROICAST_INT64  ? ((const int64_t *)data)[index]
           : field->type == ROICAST_UINT8  ? ((const uint8_t *)data)[index]
           : field->type == ROICAST_UINT16 ? ((const uint16_t *)data)[index]
                                           : WIRE_NULL_INTEGER;
}

double roicast_field_real(struct roicast_field *field, size_t index)
{
    const void *data = roicast_field_data(field);
    if (!data || index >= field->length)
        return NAN;
    if (field->type == ROICAST_DOUBLE)
        return ((const double *)data)[index];
    if (field->type == ROICAST_FLOAT)
        return ((const float *)data)[index];
    int64_t whole = roicast_field_integer(field, index);
    return whole == WIRE_NULL_INTEGER ? NAN : (double)whole;
}
