#include "wire/message.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "wire/json.h"
#include "wire/json_frame.h"

enum { KIND_JSON = 1, KIND_RECORD = 2 };

struct binary_header {
    char magic[4];
    uint8_t version, kind, zero[2];
    uint32_t payload_bytes, run;
};
_Static_assert(sizeof(struct binary_header) == WIRE_HEADER_BYTES, "the header has no padding");

const char *const message_names[] = {"hello", "frame", "gap", "event", "status", "end", NULL};

#define MAX_HTTP_HELLO_BYTES (32 * MIB)

/* The first release sent no shapes and units, and those of its fields follow from their names. Its
 * other fields are single numbers without a unit. They are left out of a hello that could not be
 * sent otherwise, so that every job of that release still runs. This list never changes. */
static const struct wire_field first_release_fields[] = {
    {"x", .unit = "px"},
    {"y", .unit = "px"},
    {"sigma_x", .unit = "px"},
    {"sigma_y", .unit = "px"},
    {"cov_xy", .unit = "px^2"},
    {"angle_deg", .unit = "deg"},
    {"peak_x", .unit = "px"},
    {"peak_y", .unit = "px"},
    {"histogram", .shape = {1}}, /* Of any length. */
    {"profile_x", .shape = {AXIS_WIDTH}},
    {"profile_y", .shape = {AXIS_HEIGHT}},
    {"ridge", .shape = {AXIS_WIDTH}, .unit = "px"},
    {"rgba_line", .shape = {AXIS_WIDTH, 4}},
    {"pixels", .shape = {AXIS_HEIGHT, AXIS_WIDTH}},
};

bool wire_is_first_array_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(first_release_fields); i++) {
        if (strcmp(first_release_fields[i].name, name) == 0)
            return wire_is_array(&first_release_fields[i]);
    }
    return false;
}

/* Whether the field's shape and unit follow from its name. */
static bool is_inferable(const struct wire_field *field)
{
    struct wire_field known = {""};
    for (size_t i = 0; i < COUNT_OF(first_release_fields); i++) {
        if (strcmp(first_release_fields[i].name, field->name) == 0)
            known = first_release_fields[i];
    }
    if (known.shape[0] == 1)
        known.shape[0] = field->length;
    return memcmp(known.shape, field->shape, sizeof known.shape) == 0 &&
           strcmp(known.unit, field->unit) == 0;
}

static bool follows_box(const struct wire_field *field)
{
    bool follows = false;
    for (size_t i = 0; i < WIRE_MAX_AXES; i++)
        follows = follows || field->shape[i] >= AXIS_HEIGHT;
    return follows;
}

bool wire_has_one_shape(const struct wire_field *field, const struct wire_section *section)
{
    for (size_t i = 0; i < WIRE_MAX_AXES; i++) {
        for (size_t roi = 1; field->shape[i] >= AXIS_HEIGHT && roi < section->count; roi++) {
            if (wire_axis(field->shape[i], &section->rois[roi]) !=
                wire_axis(field->shape[i], &section->rois[0]))
                return false;
        }
    }
    return true;
}

/* Without a `roi`, the axes that follow the box are given by name. */
static void append_shape(const char *member, const struct wire_field *field,
                         const struct wire_roi *roi, struct buffer *out)
{
    buffer_printf(out, ",\"%s\":[", member);
    for (size_t i = 0; i < WIRE_MAX_AXES && field->shape[i]; i++) {
        uint32_t axis = roi ? wire_axis(field->shape[i], roi) : field->shape[i];
        const char *comma = i > 0 ? "," : "";
        if (axis >= AXIS_HEIGHT)
            buffer_printf(out, "%s\"%s\"", comma, axis == AXIS_WIDTH ? "width" : "height");
        else
            buffer_printf(out, "%s%u", comma, axis);
    }
    buffer_printf(out, "]");
}

static void append_shape_and_unit(const struct wire_field *field,
                                  const struct wire_section *section, struct buffer *out)
{
    if (wire_has_one_shape(field, section)) {
        append_shape("shape", field, &section->rois[0], out);
    } else {
        buffer_printf(out, ",\"shape\":[%u]", field->length);
        append_shape("box_shape", field, NULL, out);
    }
    if (field->unit[0]) {
        buffer_printf(out, ",\"unit\":");
        json_append_string(out, field->unit);
    }
}

static void append_field(const struct wire_field *field, const struct wire_section *section,
                         bool is_short, struct buffer *out)
{
    static const char *const dtypes[] = {[FIELD_INTEGER] = "<i8",
                                         [FIELD_REAL] = "<f8",
                                         [FIELD_SHORT_REAL] = "<f4",
                                         [FIELD_BYTES] = "|u1",
                                         [FIELD_WORDS] = "<u2"};

    buffer_printf(out, "{\"name\":\"%s\",\"dtype\":\"%s\",\"offset\":%u,\"length\":%u", field->name,
                  dtypes[field->type], field->offset, field->length);
    if (!is_short || !is_inferable(field))
        append_shape_and_unit(field, section, out);
    buffer_printf(out, "}");
}

/* Only where they are needed to place an array, since they make hello long. */
static void append_boxes(const struct wire_section *section, struct buffer *out)
{
    bool is_needed = false;
    for (size_t i = 0; i < section->field_count; i++)
        is_needed = is_needed || follows_box(&section->fields[i]);
    if (!is_needed || (!section->has_labels && section->grid[0] == 0))
        return;
    for (size_t i = 0; i < section->count; i++) {
        const struct wire_roi *roi = &section->rois[i];
        buffer_printf(out, "%s[%u,%u,%u,%u]%s", i == 0 ? "\"boxes\":[" : "", roi->x, roi->y,
                      roi->width, roi->height, i + 1 < section->count ? "," : "],");
    }
}

/* All but its fields and the closing brackets. */
static void append_section_start(const struct wire_section *section, struct buffer *out)
{
    buffer_printf(out, "{\"name\":\"%s\",\"box\":[%u,%u,%u,%u],", section->name, section->box[0],
                  section->box[1], section->box[2], section->box[3]);
    if (section->grid[0] > 0)
        buffer_printf(out, "\"grid\":[%u,%u],", section->grid[0], section->grid[1]);
    for (size_t i = 0; section->has_labels && i < section->count; i++)
        buffer_printf(out, "%s%u%s", i == 0 ? "\"labels\":[" : "", section->rois[i].label,
                      i + 1 < section->count ? "," : "],");
    append_boxes(section, out);
    buffer_printf(out, "\"count\":%u,\"offset\":%u,\"stride\":%u,\"fields\":[", section->count,
                  section->offset, section->stride);
}

static void append_fields(const struct wire_section *section, bool is_short, struct buffer *out)
{
    for (size_t i = 0; i < section->field_count; i++) {
        if (i > 0)
            buffer_printf(out, ",");
        append_field(&section->fields[i], section, is_short, out);
    }
    buffer_printf(out, "]}");
}

static bool has_same_fields(const struct wire_section *one, const struct wire_section *other)
{
    bool is_same = one->field_count == other->field_count;
    for (size_t i = 0; is_same && i < one->field_count; i++) {
        const struct wire_field *a = &one->fields[i], *b = &other->fields[i];
        is_same = strcmp(a->name, b->name) == 0 && strcmp(a->unit, b->unit) == 0 &&
                  a->type == b->type && a->offset == b->offset && a->length == b->length &&
                  memcmp(a->shape, b->shape, sizeof a->shape) == 0 && !follows_box(a);
    }
    return is_same;
}

/* Stops early, and returns false, once `out` is longer than `max_size`. Frames wait while a hello
 * is encoded, so the text of the fields is used again for as long as sections have the same. */
static bool append_sections(const struct wire_layout *layout, bool is_short, size_t max_size,
                            struct buffer *out)
{
    struct buffer fields = {0};
    for (size_t i = 0; i < layout->section_count && out->size <= max_size; i++) {
        const struct wire_section *section = &layout->sections[i];
        if (i == 0 || !has_same_fields(section, section - 1)) {
            buffer_clear(&fields);
            append_fields(section, is_short, &fields);
        }
        out->has_failed = out->has_failed || fields.has_failed;
        buffer_append(out, ",", i > 0);
        append_section_start(section, out);
        buffer_append(out, buffer_text(&fields), fields.size);
    }
    buffer_free(&fields);
    return out->size <= max_size;
}

static void append_real(const char *before, double value, struct buffer *out)
{
    char text[JSON_NUMBER_BYTES + JSON_SLACK_BYTES];
    *json_put_real(text, value) = '\0';
    buffer_printf(out, "%s%s", before, text);
}

static void append_calibration(const struct calibration *calibration, struct buffer *out)
{
    append_real(",\"calibration\":{\"pixel_size\":", calibration->pixel_size, out);
    append_real(",\"origin\":[", calibration->origin.x, out);
    append_real(",", calibration->origin.y, out);
    buffer_printf(out, "],\"unit\":");
    json_append_string(out, calibration->unit);
    buffer_printf(out, "}");
}

/* The message starts at `start` in `out`. */
static void append_hello(const struct hello *hello, size_t start, struct buffer *out)
{
    const struct wire_layout *layout = hello->layout;
    buffer_printf(out, "\"version\":%d,\"layout\":%u,\"name\":", WIRE_VERSION, layout->number);
    json_append_string(out, hello->name);

    if (hello->format)
        buffer_printf(out, ",\"width\":%u,\"height\":%u,\"format\":\"%s\",\"full_scale\":%u",
                      hello->width, hello->height, hello->format, hello->full_scale);
    else
        buffer_printf(out, ",\"width\":null,\"height\":null,\"format\":null,\"full_scale\":null");

    append_real(",\"fps\":", hello->fps > 0 ? hello->fps : NAN, out);
    buffer_printf(out, ",\"backend\":\"%s\",\"pinned\":%s,\"timestamp_source\":", hello->backend,
                  hello->is_pinned ? "true" : "false");
    json_append_string(out, hello->timestamp_source);
    if (hello->calibration.pixel_size > 0)
        append_calibration(&hello->calibration, out);

    buffer_printf(out, ",\"every\":%u,\"rules\":[", MAX(hello->every, 1));
    for (size_t i = 0; i < hello->rules.count; i++) {
        const struct rule_state *rule = &hello->rules.states[i];
        buffer_printf(out, "%s{\"name\":\"%s\",\"when\":\"%s\"}", i > 0 ? "," : "", rule->name,
                      rule->when);
    }

    buffer_printf(out, "],\"record_bytes\":%u,\"rois\":[", layout->record_bytes);
    size_t max_bytes = hello->max_bytes ? hello->max_bytes : MAX_HTTP_HELLO_BYTES;
    size_t sections_start = out->size;
    if (!append_sections(layout, false, start + max_bytes - MIN(max_bytes, strlen("]}\n")), out)) {
        out->size = sections_start;
        append_sections(layout, true, SIZE_MAX, out);
    }
    buffer_printf(out, "]");
}

size_t hello_estimate_bytes(const struct wire_layout *layout)
{
    enum { SECTION_BYTES = 120, FIELD_TEXT_BYTES = 80, ROI_BYTES = 24 };
    size_t bytes = 0;
    for (size_t i = 0; i < layout->section_count; i++)
        bytes += SECTION_BYTES + layout->sections[i].field_count * FIELD_TEXT_BYTES +
                 layout->sections[i].count * (size_t)ROI_BYTES;
    return bytes;
}

const char *const cause_names[CAUSE_COUNT] = {"camera", "ring_full", "slow_client", "output_error"};

static void append_event(const struct rule_event *event, struct buffer *out)
{
    char value[JSON_NUMBER_BYTES + JSON_SLACK_BYTES];
    *(event->is_integer ? json_put_signed(value, (int64_t)event->value)
                        : json_put_real(value, event->value)) = '\0';
    buffer_printf(
        out,
        "\"rule\":\"%s\",\"state\":\"%s\",\"seq\":%" PRIu64 ",\"time_us\":%" PRId64 ",\"value\":%s",
        event->rule, rule_state_name(event->is_raised), event->seq, event->time_us, value);
}

static void append_status(const struct status *status, struct buffer *out)
{
    buffer_printf(out, "\"source\":\"%s\",\"frames\":%" PRIu64 ",\"dropped\":{", status->source,
                  status->frames);
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        buffer_printf(out, "%s\"%s\":%" PRIu64, cause > 0 ? "," : "", cause_names[cause],
                      status->dropped[cause]);

    buffer_printf(out,
                  "},\"late\":%" PRIu64 ",\"early\":%" PRIu64 ",\"timing_skipped\":%" PRIu64
                  ",\"plugin_errors\":%" PRIu64 ",\"rules\":{",
                  status->late, status->early, status->timing_skipped, status->plugin_errors);
    for (size_t i = 0; i < status->rules.count; i++) {
        const struct rule_state *rule = &status->rules.states[i];
        buffer_printf(out, "%s\"%s\":\"%s\"", i > 0 ? "," : "", rule->name,
                      rule_state_name(rule->is_raised));
    }

    buffer_printf(out, "},\"clips\":{\"saved\":%" PRIu64 ",\"lost\":%" PRIu64 "},\"latency_us\":{",
                  status->clips_saved, status->clips_lost);
    for (size_t i = 0; i < status->latency_count; i++) {
        const struct stage_latency *latency = &status->latencies[i];
        buffer_printf(out,
                      "%s\"%s\":{\"p50\":%" PRId64 ",\"p99\":%" PRId64 ",\"p999\":%" PRId64
                      ",\"max\":%" PRId64 "}",
                      i > 0 ? "," : "", latency->stage, latency->p50_us, latency->p99_us,
                      latency->p999_us, latency->max_us);
    }
    buffer_printf(out, "}");
}

static void append_end(const struct end *end, struct buffer *out)
{
    buffer_printf(out, "\"frames\":%" PRIu64, end->frames);
    if (end->error) {
        buffer_printf(out, ",\"error\":");
        json_append_string(out, end->error);
    }
}

/* The message starts at `start` in `out`. */
static void append_json(const struct message *message, uint32_t run, size_t start,
                        struct buffer *out)
{
    if (message->type == MESSAGE_FRAME) {
        json_frame_append(message->frame.layout, message->frame.header, run, out);
        return;
    }

    buffer_printf(out, "{\"type\":\"%s\",\"run\":%u,", message_names[message->type], run);
    if (message->type == MESSAGE_HELLO)
        append_hello(&message->hello, start, out);
    else if (message->type == MESSAGE_GAP)
        buffer_printf(out, "\"seq\":%" PRIu64 ",\"count\":%" PRIu64 ",\"cause\":\"%s\"",
                      message->gap.seq, message->gap.count, cause_names[message->gap.cause]);
    else if (message->type == MESSAGE_EVENT)
        append_event(&message->event, out);
    else if (message->type == MESSAGE_STATUS)
        append_status(&message->status, out);
    else
        append_end(&message->end, out);
    buffer_printf(out, "}");
}

void message_encode(const struct message *message, enum encoding encoding, uint32_t run,
                    struct buffer *out)
{
    size_t start = out->size;
    if (encoding == ENCODING_JSON) {
        append_json(message, run, start, out);
        buffer_append(out, "\n", 1);
        return;
    }

    bool is_frame = message->type == MESSAGE_FRAME;
    struct binary_header header = {.magic = {'R', 'O', 'I', 'C'},
                                   .version = WIRE_VERSION,
                                   .kind = is_frame ? KIND_RECORD : KIND_JSON,
                                   .run = run};
    buffer_append(out, &header, sizeof header);
    if (is_frame)
        buffer_append(out, message->frame.header, message->frame.layout->record_bytes);
    else
        append_json(message, run, start, out);

    if (!out->has_failed) {
        header.payload_bytes = (uint32_t)(out->size - start - sizeof header);
        memcpy(out->data + start, &header, sizeof header);
    }
}
