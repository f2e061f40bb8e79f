#include "wire/json_frame.h"

#include <string.h>

#include "wire/json.h"

#define PUT_LITERAL(out, text) ((char *)mempcpy(out, text, sizeof(text) - 1))

/* The members before "rois" at their longest, and the braces and line feed after it. */
enum { ENVELOPE_BYTES = 160 };

static bool is_base64(enum field_type type)
{
    return type == FIELD_BYTES || type == FIELD_WORDS;
}

static size_t section_max_bytes(const struct wire_section *section)
{
    size_t bytes = strlen(section->name) + strlen("\"\":{},");
    bytes += strlen(section->rois[section->count - 1].suffix); /* The last is the longest. */
    for (size_t i = 0; i < section->field_count; i++) {
        const struct wire_field *field = &section->fields[i];
        bytes += field->name_length + strlen("\"\":[],");
        bytes += is_base64(field->type)
                     ? json_base64_bytes(field->length * wire_element_bytes(field->type))
                     : (size_t)field->length * (JSON_NUMBER_BYTES + 1);
    }
    return bytes * section->count;
}

size_t json_frame_max_bytes(const struct wire_layout *layout)
{
    size_t bytes = ENVELOPE_BYTES;
    for (size_t i = 0; i < layout->section_count; i++)
        bytes += section_max_bytes(&layout->sections[i]);
    return bytes;
}

static char *put_key(char *out, const char *name, const char *suffix, bool is_first)
{
    if (!is_first)
        *out++ = ',';
    *out++ = '"';
    while (*name)
        *out++ = *name++;
    while (*suffix)
        *out++ = *suffix++;
    return PUT_LITERAL(out, "\":");
}

static inline char *put_number(char *out, enum field_type type, const uint8_t *element)
{
    if (type == FIELD_REAL) {
        double value;
        memcpy(&value, element, sizeof value);
        return json_put_real(out, value);
    }
    int64_t value;
    memcpy(&value, element, sizeof value);
    return value == WIRE_NULL_INTEGER ? PUT_LITERAL(out, "null") : json_put_signed(out, value);
}

static char *put_field(char *out, const struct wire_field *field, const struct wire_roi *roi,
                       const uint8_t *fields)
{
    *out++ = '"';
    memcpy(out, field->name, JSON_SLACK_BYTES); /* Most names fit one fixed-size copy. */
    if (field->name_length > JSON_SLACK_BYTES)
        memcpy(out, field->name, field->name_length);
    out = PUT_LITERAL(out + field->name_length, "\":");

    const uint8_t *elements = fields + field->offset;
    if (!wire_is_array(field))
        return put_number(out, field->type, elements);
    size_t length = wire_length(field, roi);
    if (is_base64(field->type))
        return json_put_base64(out, elements, length * wire_element_bytes(field->type));

    *out++ = '[';
    for (size_t i = 0; i < length; i++) {
        if (i > 0)
            *out++ = ',';
        out = put_number(out, field->type, elements + i * wire_element_bytes(field->type));
    }
    *out++ = ']';
    return out;
}

static char *put_section(char *out, const struct wire_section *section, bool is_first,
                         const uint8_t *record)
{
    for (size_t i = 0; i < section->count; i++) {
        const struct wire_roi *roi = &section->rois[i];
        out = put_key(out, section->name, roi->suffix, is_first && i == 0);
        *out++ = '{';
        for (size_t j = 0; j < section->field_count; j++) {
            out = put_field(out, &section->fields[j], roi,
                            record + section->offset + i * section->stride);
            *out++ = ',';
        }
        out[-1] = '}'; /* A section has one field at least. */
    }
    return out;
}

void json_frame_append(const struct wire_layout *layout, const struct record_header *record,
                       uint32_t run, struct buffer *out)
{
    char *end = buffer_reserve(out, json_frame_max_bytes(layout) + JSON_SLACK_BYTES);
    if (!end)
        return;

    end = json_put_unsigned(PUT_LITERAL(end, "{\"type\":\"frame\",\"run\":"), run);
    end = json_put_unsigned(PUT_LITERAL(end, ",\"seq\":"), record->seq);
    end = json_put_unsigned(PUT_LITERAL(end, ",\"layout\":"), record->layout);
    end = json_put_signed(PUT_LITERAL(end, ",\"time_us\":"), record->time_us);
    end = json_put_signed(PUT_LITERAL(end, ",\"mono_us\":"), record->mono_us);
    end = PUT_LITERAL(end, ",\"rois\":{");

    for (size_t i = 0; i < layout->section_count; i++)
        end = put_section(end, &layout->sections[i], i == 0, (const uint8_t *)record);
    end = PUT_LITERAL(end, "}}");
    out->size = (size_t)(end - out->data);
}
