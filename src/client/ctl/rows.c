#include "client/ctl/rows.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/ctl/text.h"
#include "client/lib/layout.h"
#include "wire/json.h"

static void append_text(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

static void append_element(struct buffer *out, struct roicast_field *field, size_t index,
                           const char *null)
{
    double real = roicast_field_real(field, index);
    char text[JSON_NUMBER_BYTES + JSON_SLACK_BYTES];
    if (!isfinite(real)) {
        append_text(out, null);
        return;
    }
    char *end = selection_is_integer(field)
                    ? json_put_signed(text, roicast_field_integer(field, index))
                    : json_put_real(text, real);
    buffer_append(out, text, (size_t)(end - text));
}

static void append_base64(struct buffer *out, const uint8_t *bytes, size_t count)
{
    char *end = buffer_reserve(out, json_base64_bytes(count));
    if (end)
        out->size += (size_t)(json_put_base64(end, bytes, count) - end);
}

static void append_json_value(struct buffer *out, struct roicast_field *field)
{
    int type = roicast_field_type(field);
    size_t length = roicast_field_length(field);
    if (!roicast_field_is_array(field) || !roicast_field_data(field)) {
        append_element(out, field, 0, "null");
    } else if (type == ROICAST_UINT8 || type == ROICAST_UINT16) {
        append_base64(out, roicast_field_data(field), length * (type == ROICAST_UINT8 ? 1 : 2));
    } else {
        for (size_t i = 0; i < length; i++) {
            append_text(out, i == 0 ? "[" : ",");
            append_element(out, field, i, "null");
        }
        append_text(out, "]");
    }
}

/* The library lets no name through that JSON or CSV would have to quote. */
static void append_key(struct buffer *out, const char *name, bool is_first)
{
    append_text(out, is_first ? "\"" : ",\"");
    append_text(out, name);
    append_text(out, "\":");
}

void rows_append_json_rois(struct buffer *out, const struct selection *selection)
{
    append_text(out, "{");
    for (size_t i = 0; i < selection->row_count; i++) {
        const struct row *row = &selection->rows[i];
        append_key(out, row->name, i == 0);
        append_text(out, "{");
        for (size_t j = 0; j < row->count; j++) {
            append_key(out, selection->cells[row->first + j].name, j == 0);
            append_json_value(out, selection->cells[row->first + j].field);
        }
        append_text(out, "}");
    }
    append_text(out, "}");
}

void rows_append_json_frame(struct buffer *out, const struct selection *selection,
                            const struct roicast *client)
{
    static const char *const members[] = {"run", "seq", "layout", "time_us", "mono_us"};
    append_text(out, "{\"type\":\"frame\"");
    for (size_t i = 0; i < COUNT_OF(members); i++)
        buffer_printf(out, ",\"%s\":%" PRId64, members[i], roicast_integer(client, members[i]));
    append_key(out, "rois", false);
    rows_append_json_rois(out, selection);
    append_text(out, "}\n");
}

/* Goes into the array that `scan` is at, and copies the text from `copied` up to there. */
static void enter_list(struct buffer *out, const char *copied, struct scan *scan)
{
    scan_enter(scan, '[');
    buffer_append(out, copied, (size_t)(scan->at - copied));
}

/* Copies the text from `copied` to the end of `value`. */
static void append_rest(struct buffer *out, const char *copied, struct scan value)
{
    scan_skip(&value);
    buffer_append(out, copied, (size_t)(value.at - copied));
}

static void append_section(struct buffer *out, struct scan section, const struct cell *cells,
                           size_t count)
{
    struct scan fields = scan_find(section, "fields");
    enter_list(out, section.at, &fields);
    for (size_t found = 0; scan_item(&fields); scan_skip(&fields)) {
        char name[LAYOUT_NAME_BYTES];
        scan_string_at(fields, "name", name, sizeof name);
        if (found < count && strcmp(name, cells[found].name) == 0) {
            append_text(out, found++ == 0 ? "" : ",");
            append_rest(out, fields.at, fields);
        }
    }
    append_text(out, "]");
    append_rest(out, fields.at, section);
}

/* The library has checked the hello, and the selection is in its order. */
void rows_append_json_hello(struct buffer *out, const struct selection *selection,
                            const struct roicast *client)
{
    const char *text = roicast_json(client);
    struct scan hello = scan_start(text, strlen(text)), sections = scan_find(hello, "rois");
    struct buffer json = {0};
    enter_list(&json, text, &sections);
    for (size_t next = 0; scan_item(&sections); scan_skip(&sections)) {
        char name[LAYOUT_NAME_BYTES];
        scan_string_at(sections, "name", name, sizeof name);
        size_t first = next;
        while (next < selection->row_count &&
               selection_word_chooses(name, strlen(name), selection->rows[next].name))
            next++;
        if (next > first) {
            const struct row *row = &selection->rows[first];
            append_text(&json, first == 0 ? "" : ",");
            append_section(&json, sections, &selection->cells[row->first], row->count);
        }
    }
    append_text(&json, "]");
    append_rest(&json, sections.at, hello);
    text_append_built_json(out, &json);
}

void rows_append_csv_header(struct buffer *out, const struct selection *selection)
{
    append_text(out, "seq,time_us,mono_us,gap_count,gap_cause");
    for (size_t i = 0; i < selection->cell_count; i++) {
        const struct cell *cell = &selection->cells[i];
        /* A spreadsheet takes a leading minus for a formula. */
        if (!cell->is_array)
            buffer_printf(out, ",%s%s.%s", cell->roi[0] == '-' ? "'" : "", cell->roi, cell->name);
    }
    append_text(out, "\n");
}

void rows_append_csv_frame(struct buffer *out, const struct selection *selection,
                           const struct roicast *client)
{
    buffer_printf(out, "%" PRId64 ",%" PRId64 ",%" PRId64 ",,", roicast_integer(client, "seq"),
                  roicast_integer(client, "time_us"), roicast_integer(client, "mono_us"));
    for (size_t i = 0; i < selection->cell_count; i++) {
        if (selection->cells[i].is_array)
            continue;
        append_text(out, ",");
        append_element(out, selection->cells[i].field, 0, "");
    }
    append_text(out, "\n");
}

void rows_append_csv_gap(struct buffer *out, const struct selection *selection,
                         struct roicast *client)
{
    const char *cause = roicast_text(client, "cause");
    bool is_word = cause && !cause[strspn(cause, "abcdefghijklmnopqrstuvwxyz0123456789_")];
    buffer_printf(out, "%" PRId64 ",,,%" PRId64 ",%s", roicast_integer(client, "seq"),
                  roicast_integer(client, "count"), is_word ? cause : "unknown");
    for (size_t i = 0; i < selection->cell_count; i++)
        append_text(out, selection->cells[i].is_array ? "" : ",");
    append_text(out, "\n");
}
