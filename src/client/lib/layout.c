#include "client/lib/layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

enum { MOST_ROIS = 65536, MOST_SIDE = 16384, MOST_FIELDS = 256, MOST_ELEMENTS = 32 << 20 };

static const struct {
    const char *dtype;
    size_t bytes;
} types[] = {
    [ROICAST_INT64] = {"<i8", 8}, [ROICAST_DOUBLE] = {"<f8", 8}, [ROICAST_FLOAT] = {"<f4", 4},
    [ROICAST_UINT8] = {"|u1", 1}, [ROICAST_UINT16] = {"<u2", 2},
};

struct section {
    struct scan json;
    char name[LAYOUT_NAME_BYTES];
    int64_t count, offset, stride;
    int64_t field_bytes;
    size_t first_field, first_roi;
};

size_t layout_element_bytes(enum roicast_type type)
{
    return types[type].bytes;
}

static bool read_name(struct scan object, char name[LAYOUT_NAME_BYTES])
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (!scan_string_at(object, "name", name, LAYOUT_NAME_BYTES))
        return false;
    for (const char *at = name; *at;) {
        uint32_t character;
        size_t length = utf8_decode(at, &character);
        if (length == 0 || (character <= 0xa0 && !strchr(plain, *at)))
            return false;
        at += length;
    }
    return name[0] != '\0';
}

static enum roicast_type type_of(struct scan json)
{
    char dtype[8];
    scan_string_at(json, "dtype", dtype, sizeof dtype);
    for (size_t type = ROICAST_ABSENT + 1; type < COUNT_OF(types); type++) {
        if (strcmp(dtype, types[type].dtype) == 0)
            return (enum roicast_type)type;
    }
    return ROICAST_ABSENT;
}

/* Whether the field's shape has from 1 to `length` elements in each of the section's ROIs. */
static bool fits_each_box(const struct layout *layout, const struct section *section,
                          const struct layout_field *field)
{
    for (size_t i = section->first_roi; i < layout->roi_count; i++) {
        uint32_t length = layout_length(&layout->rois[i], field);
        if (length == 0 || length > field->length)
            return false;
    }
    return true;
}

/* The first release sent no shapes. These are all the arrays that it had. */
static void infer_shape(const struct layout *layout, const struct section *section,
                        struct layout_field *field)
{
    const struct {
        const char *name;
        uint32_t shape[WIRE_MAX_AXES];
    } arrays[] = {
        {"profile_x", {AXIS_WIDTH}},           {"ridge", {AXIS_WIDTH}},
        {"rgba_line", {AXIS_WIDTH, 4}},        {"profile_y", {AXIS_HEIGHT}},
        {"pixels", {AXIS_HEIGHT, AXIS_WIDTH}}, {"histogram", {field->length}},
    };
    bool is_array =
        field->length > 1 || field->type == ROICAST_UINT8 || field->type == ROICAST_UINT16;
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        if (strcmp(field->name, arrays[i].name) != 0)
            continue;
        memcpy(field->shape, arrays[i].shape, sizeof field->shape);
        if (fits_each_box(layout, section, field))
            return;
        is_array = true;
    }
    memset(field->shape, 0, sizeof field->shape);
    field->shape[0] = is_array ? field->length : 0;
}

static bool read_axes(struct scan list, uint32_t shape[WIRE_MAX_AXES])
{
    memset(shape, 0, WIRE_MAX_AXES * sizeof *shape);
    scan_enter(&list, '[');
    for (size_t i = 0; scan_item(&list); i++) {
        char word[8];
        struct scan text = list;
        int64_t number;
        if (i == WIRE_MAX_AXES)
            return false;
        if (scan_string(&text, word, sizeof word)) {
            list = text;
            shape[i] = strcmp(word, "width") == 0    ? AXIS_WIDTH
                       : strcmp(word, "height") == 0 ? AXIS_HEIGHT
                                                     : 0;
        } else if (scan_integer(&list, &number) && number > 0 && number <= MOST_ELEMENTS) {
            shape[i] = (uint32_t)number;
        }
        if (shape[i] == 0)
            return false;
    }
    return !list.has_failed;
}

static bool read_shape(const struct layout *layout, const struct section *section, struct scan json,
                       struct layout_field *field, struct error *err)
{
    struct scan shape = scan_find(json, "shape"), box_shape = scan_find(json, "box_shape");
    if (shape.has_failed) {
        infer_shape(layout, section, field);
        return true;
    }
    /* In an ROI without a box, an axis that is given by name has length 0 and is refused. */
    if (!read_axes(shape, field->shape) ||
        layout_length(&(struct layout_roi){0}, field) != field->length)
        return error_set(err, "a shape is not up to %d numbers whose product is the field's length",
                         WIRE_MAX_AXES);
    if (!box_shape.has_failed && (!read_axes(box_shape, field->shape) || field->shape[0] == 0 ||
                                  !fits_each_box(layout, section, field)))
        return error_set(err, "a box_shape is not valid, or does not fit the boxes and the length");
    return true;
}

static bool add_field(struct layout *layout, struct section *section, struct scan json,
                      struct error *err)
{
    struct layout_field field = {.type = type_of(json)};
    if (field.type == ROICAST_ABSENT)
        return true;

    int64_t offset, length, element = (int64_t)types[field.type].bytes;
    if (!read_name(json, field.name))
        return error_set(err, "a field has no valid name");
    if (!scan_integer_at(json, "offset", 0, section->stride, &offset) ||
        !scan_integer_at(json, "length", 1, (section->stride - offset) / element, &length))
        return error_set(err, "a field does not lie within its ROI's stride");
    if (offset % element != 0 || section->offset % element != 0 ||
        (section->count > 1 && section->stride % element != 0))
        return error_set(err, "a field is not aligned");
    /* Fields that share bytes would let a small record cost its readers any amount of work. */
    section->field_bytes += length * element;
    if (section->field_bytes > section->stride)
        return error_set(err, "fields overlap");
    if (layout->field_count - section->first_field == MOST_FIELDS)
        return error_set(err, "an ROI passes the limit of %d fields", MOST_FIELDS);

    field.offset = (uint32_t)offset;
    field.length = (uint32_t)length;
    struct scan unit = scan_find(json, "unit");
    if (!unit.has_failed && !scan_string(&unit, field.unit, sizeof field.unit))
        return error_set(err, "a unit is not text, or is too long");
    if (!read_shape(layout, section, json, &field, err))
        return false;

    struct layout_field *fields = memory_grow(layout->fields, &layout->field_capacity,
                                              layout->field_count + 1, sizeof field, "fields", err);
    if (!fields)
        return false;
    layout->fields = fields;
    fields[layout->field_count++] = field;
    return true;
}

/* An array of exactly `count` numbers from 0 to `most`. */
static bool read_numbers(struct scan *scan, int64_t *numbers, size_t count, int64_t most)
{
    scan_enter(scan, '[');
    for (size_t i = 0; i < count; i++) {
        if (!scan_item(scan) || !scan_integer(scan, &numbers[i]) || numbers[i] < 0 ||
            numbers[i] > most)
            return false;
    }
    return !scan_item(scan) && !scan->has_failed;
}

static bool name_rois(const struct section *section, struct layout_roi *rois)
{
    struct scan grid = scan_find(section->json, "grid");
    struct scan labels = scan_find(section->json, "labels");
    uint32_t count = (uint32_t)section->count;
    if (!grid.has_failed) {
        int64_t sides[2];
        if (!read_numbers(&grid, sides, 2, MOST_ROIS) || sides[0] * sides[1] != count)
            return false;
        for (uint32_t i = 0, columns = (uint32_t)sides[0]; i < count; i++)
            snprintf(rois[i].name, sizeof rois[i].name, "%s.%u.%u", section->name, i / columns,
                     i % columns);
        return true;
    }
    if (labels.has_failed) {
        memcpy(rois->name, section->name, sizeof section->name);
        return count == 1;
    }

    scan_enter(&labels, '[');
    for (uint32_t i = 0; i < count; i++) {
        int64_t label;
        if (!scan_item(&labels) || !scan_integer(&labels, &label) || label < 0 ||
            label > UINT32_MAX)
            return false;
        snprintf(rois[i].name, sizeof rois[i].name, "%s.%u", section->name, (uint32_t)label);
    }
    return !scan_item(&labels);
}

static bool read_box(struct scan *scan, struct layout_roi *roi)
{
    int64_t box[4];
    if (!read_numbers(scan, box, COUNT_OF(box), MOST_SIDE))
        return false;
    roi->width = (uint32_t)box[2];
    roi->height = (uint32_t)box[3];
    return true;
}

static bool size_rois(const struct section *section, struct layout_roi *rois)
{
    struct scan boxes = scan_find(section->json, "boxes");
    if (boxes.has_failed) {
        struct scan box = scan_find(section->json, "box");
        return section->count > 1 || box.has_failed || read_box(&box, rois);
    }
    scan_enter(&boxes, '[');
    for (int64_t i = 0; i < section->count; i++) {
        if (!scan_item(&boxes) || !read_box(&boxes, &rois[i]))
            return false;
    }
    return !scan_item(&boxes);
}

static bool add_rois(struct layout *layout, const struct section *section, struct error *err)
{
    size_t total = layout->roi_count + (size_t)section->count;
    struct layout_roi *rois =
        memory_grow(layout->rois, &layout->roi_capacity, total, sizeof *rois, "ROIs", err);
    if (!rois)
        return false;
    layout->rois = rois;
    rois += layout->roi_count;
    layout->roi_count = total;
    for (int64_t i = 0; i < section->count; i++)
        rois[i] = (struct layout_roi){.offset = (uint32_t)(section->offset + i * section->stride),
                                      .first_field = (uint32_t)section->first_field};
    return (name_rois(section, rois) && size_rois(section, rois)) ||
           error_set(err, "a section's grid, labels or boxes do not match its count");
}

/* `room` is what the sections before it have left of the record. */
static bool add_section(struct layout *layout, struct scan json, int64_t *room, struct error *err)
{
    struct section section = {json, .first_field = layout->field_count,
                              .first_roi = layout->roi_count};
    int64_t end = layout->record_bytes;
    if (!read_name(json, section.name))
        return error_set(err, "a section has no valid name");
    if (!scan_integer_at(json, "count", 1, MOST_ROIS - (int64_t)layout->roi_count, &section.count))
        return error_set(err, "a count is missing, or passes the limit of %d ROIs", MOST_ROIS);
    if (!scan_integer_at(json, "offset", sizeof(struct record_header), end, &section.offset) ||
        !scan_integer_at(json, "stride", 0, MIN(end - section.offset, *room) / section.count,
                         &section.stride))
        return error_set(err, "a section does not lie within the record");
    *room -= section.stride * section.count;
    if (!add_rois(layout, &section, err))
        return false;

    struct scan fields = scan_find(json, "fields");
    for (scan_enter(&fields, '['); scan_item(&fields); scan_skip(&fields)) {
        if (!add_field(layout, &section, fields, err))
            return false;
    }
    for (size_t i = section.first_roi; i < layout->roi_count; i++)
        layout->rois[i].field_count = (uint32_t)(layout->field_count - section.first_field);
    return !fields.has_failed || error_set(err, "a section has no list of fields");
}

static int compare_rois(const void *first, const void *second)
{
    return strcmp((*(const struct layout_roi *const *)first)->name,
                  (*(const struct layout_roi *const *)second)->name);
}

static bool sort_rois(struct layout *layout, struct error *err)
{
    size_t pointer_bytes = sizeof(const struct layout_roi *);
    if (!(layout->by_name = memory_new(layout->roi_count, pointer_bytes, "ROIs", err)))
        return false;
    for (size_t i = 0; i < layout->roi_count; i++)
        layout->by_name[i] = &layout->rois[i];
    qsort(layout->by_name, layout->roi_count, pointer_bytes, compare_rois);
    for (size_t i = 1; i < layout->roi_count; i++) {
        if (compare_rois(&layout->by_name[i - 1], &layout->by_name[i]) == 0)
            return error_set(err, "two ROIs have one name");
    }
    return true;
}

static bool read_layout(struct layout *layout, struct scan hello, struct error *err)
{
    int64_t number, bytes;
    if (!scan_integer_at(hello, "layout", 0, UINT32_MAX, &number))
        return error_set(err, "the layout has no number");
    if (!scan_integer_at(hello, "record_bytes", 0, WIRE_MAX_RECORD_BYTES, &bytes))
        return error_set(err, "record_bytes is missing, or passes the limit of 32 MiB");
    layout->number = (uint32_t)number;
    /* It is 0 while no camera has been seen. */
    layout->record_bytes = (uint32_t)MAX((size_t)bytes, sizeof(struct record_header));

    int64_t room = layout->record_bytes - (int64_t)sizeof(struct record_header);
    struct scan sections = scan_find(hello, "rois");
    for (scan_enter(&sections, '['); scan_item(&sections); scan_skip(&sections)) {
        if (!add_section(layout, sections, &room, err))
            return false;
    }
    return sections.has_failed ? error_set(err, "there is no list of ROIs")
                               : sort_rois(layout, err);
}

struct layout *layout_create(struct scan hello, struct error *err)
{
    struct layout *layout = memory_new(1, sizeof *layout, "a layout", err);
    if (layout && read_layout(layout, hello, err))
        return layout;
    layout_destroy(layout);
    return NULL;
}

void layout_destroy(struct layout *layout)
{
    if (!layout)
        return;
    free(layout->rois);
    free(layout->fields);
    free(layout->by_name);
    free(layout);
}

static int compare_name(const void *name, const void *roi)
{
    return strcmp(name, (*(const struct layout_roi *const *)roi)->name);
}

const struct layout_roi *layout_find_roi(const struct layout *layout, const char *name)
{
    const struct layout_roi *const *found =
        layout ? bsearch(name, layout->by_name, layout->roi_count,
                         sizeof(const struct layout_roi *), compare_name)
               : NULL;
    return found ? *found : NULL;
}

const struct layout_field *layout_find_field(const struct layout *layout,
                                             const struct layout_roi *roi, const char *name)
{
    for (size_t i = 0; layout && roi && i < roi->field_count; i++) {
        if (strcmp(layout->fields[roi->first_field + i].name, name) == 0)
            return &layout->fields[roi->first_field + i];
    }
    return NULL;
}

uint32_t layout_axis(const struct layout_roi *roi, const struct layout_field *field, size_t axis)
{
    struct wire_roi box = {.width = roi->width, .height = roi->height};
    return axis < WIRE_MAX_AXES ? wire_axis(field->shape[axis], &box) : 0;
}

/* It saturates, because it is also called on shapes that are not yet validated. */
uint32_t layout_length(const struct layout_roi *roi, const struct layout_field *field)
{
    uint64_t length = 1;
    for (size_t i = 0; i < WIRE_MAX_AXES && field->shape[i]; i++)
        length = MIN(length * layout_axis(roi, field, i), UINT32_MAX);
    return (uint32_t)length;
}
