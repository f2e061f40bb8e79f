#include "wire/csv.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "wire/json.h"

enum { FIXED_COLUMNS = 5 };

size_t csv_count_cells(const struct wire_layout *layout)
{
    size_t count = 0;
    for (size_t i = 0; i < layout->section_count; i++)
        count += layout->sections[i].count * layout->sections[i].field_count;
    return count;
}

/* A name holds no comma or quote. Of the signs that start a spreadsheet's formula it can start with
 * just one, and its field keeps it from looking like a number or a date. */
void csv_append_header(const struct wire_layout *layout, struct buffer *out)
{
    buffer_printf(out, CSV_HEADER_START);
    for (const struct wire_section *section = layout->sections;
         section < layout->sections + layout->section_count; section++) {
        for (size_t i = 0; i < section->count; i++) {
            for (size_t j = 0; j < section->field_count; j++)
                buffer_printf(out, ",%s%s%s.%s", section->name[0] == '-' ? "'" : "", section->name,
                              section->rois[i].suffix, section->fields[j].name);
        }
    }
    buffer_append(out, "\n", 1);
}

static char *put_cell(char *out, enum field_type type, const uint8_t *element)
{
    *out++ = ',';
    if (type == FIELD_REAL) {
        double value;
        memcpy(&value, element, sizeof value);
        return isfinite(value) ? json_put_real(out, value) : out;
    }
    int64_t value;
    memcpy(&value, element, sizeof value);
    return value == WIRE_NULL_INTEGER ? out : json_put_signed(out, value);
}

void csv_append_frame(struct frame_record frame, struct buffer *out)
{
    const struct wire_layout *layout = frame.layout;
    char *end =
        buffer_reserve(out, (FIXED_COLUMNS + csv_count_cells(layout)) * (JSON_NUMBER_BYTES + 1) +
                                JSON_SLACK_BYTES);
    if (!end)
        return;

    end = json_put_unsigned(end, frame.header->seq);
    *end++ = ',';
    end = json_put_signed(end, frame.header->time_us);
    *end++ = ',';
    end = json_put_signed(end, frame.header->mono_us);
    end = mempcpy(end, ",,", 2);
    for (const struct wire_section *section = layout->sections;
         section < layout->sections + layout->section_count; section++) {
        const uint8_t *roi = (const uint8_t *)frame.header + section->offset;
        for (size_t i = 0; i < section->count; i++, roi += section->stride) {
            for (size_t j = 0; j < section->field_count; j++)
                end = put_cell(end, section->fields[j].type, roi + section->fields[j].offset);
        }
    }
    *end++ = '\n';
    out->size = (size_t)(end - out->data);
}

void csv_append_gap(struct gap gap, size_t cell_count, struct buffer *out)
{
    buffer_printf(out, "%" PRIu64 ",,,%" PRIu64 ",%s", gap.seq, gap.count, cause_names[gap.cause]);
    for (size_t i = 0; i < cell_count; i++)
        buffer_append(out, ",", 1);
    buffer_append(out, "\n", 1);
}
