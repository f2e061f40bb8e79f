#include "client/lib/json_record.h"

#include <string.h>

static bool is_base64(const struct layout_field *field)
{
    return field->type == ROICAST_UINT8 || field->type == ROICAST_UINT16;
}

/* All ones is -1 as an integer, and NaN in both floating-point types. */
static void make_null(const struct layout *layout, uint8_t *record)
{
    memset(record, 0xff, layout->record_bytes);
    for (size_t i = 0; i < layout->roi_count; i++) {
        const struct layout_roi *roi = &layout->rois[i];
        for (size_t j = 0; j < roi->field_count; j++) {
            const struct layout_field *field = &layout->fields[roi->first_field + j];
            if (is_base64(field))
                memset(record + roi->offset + field->offset, 0,
                       field->length * layout_element_bytes(field->type));
        }
    }
}

static void read_element(struct scan *scan, enum roicast_type type, void *elements, size_t index)
{
    double real;
    if (scan_null(scan))
        return;
    if (type == ROICAST_INT64)
        scan_integer(scan, (int64_t *)elements + index);
    else if (type == ROICAST_DOUBLE)
        scan_real(scan, (double *)elements + index);
    else if (scan_real(scan, &real))
        ((float *)elements)[index] = (float)real;
}

static void read_field(struct scan *scan, const struct layout_field *field, uint8_t *elements)
{
    struct scan array = *scan;
    if (is_base64(field)) {
        if (!scan_null(scan))
            scan_base64(scan, elements, field->length * layout_element_bytes(field->type));
    } else if (scan_enter(&array, '[')) {
        for (size_t i = 0; scan_item(&array); i++) {
            if (i < field->length)
                read_element(&array, field->type, elements, i);
            else
                scan_skip(&array);
        }
        *scan = array;
    } else {
        read_element(scan, field->type, elements, 0);
    }
}

/* Here and below, the daemon keeps the order of hello, so the next in it is tried first. */
static void read_roi(struct scan *scan, const struct layout *layout, const struct layout_roi *roi,
                     uint8_t *record)
{
    char name[LAYOUT_NAME_BYTES];
    scan_enter(scan, '{');
    for (size_t i = 0; scan_member(scan, name, sizeof name); i++) {
        const struct layout_field *field =
            i < roi->field_count && strcmp(layout->fields[roi->first_field + i].name, name) == 0
                ? &layout->fields[roi->first_field + i]
                : layout_find_field(layout, roi, name);
        if (field)
            read_field(scan, field, record + roi->offset + field->offset);
        else
            scan_skip(scan);
    }
}

bool json_record_read(const struct layout *layout, struct scan frame, uint8_t *record)
{
    struct record_header header = {.layout = layout->number};
    int64_t seq;
    if (!scan_integer_at(frame, "seq", 0, INT64_MAX, &seq) ||
        !scan_integer_at(frame, "time_us", INT64_MIN, INT64_MAX, &header.time_us) ||
        !scan_integer_at(frame, "mono_us", INT64_MIN, INT64_MAX, &header.mono_us))
        return false;
    header.seq = (uint64_t)seq;
    make_null(layout, record);
    memcpy(record, &header, sizeof header);

    char name[LAYOUT_ROI_NAME_BYTES];
    struct scan scan = scan_find(frame, "rois");
    scan_enter(&scan, '{');
    for (size_t i = 0; scan_member(&scan, name, sizeof name); i++) {
        const struct layout_roi *roi =
            i < layout->roi_count && strcmp(layout->rois[i].name, name) == 0
                ? &layout->rois[i]
                : layout_find_roi(layout, name);
        if (roi)
            read_roi(&scan, layout, roi, record);
        else
            scan_skip(&scan);
    }
    return !scan.has_failed;
}
