#include "test/support/results_file.h"

#include <stdlib.h>
#include <string.h>

#include "wire/csv.h"

static const struct wire_roi roi = {"", 0, 0, 0, 1, 1};
static const struct wire_field field = {"sum", FIELD_INTEGER, .length = 1, .name_length = 3};
static const struct wire_section section = {
    "a", .count = 1, .offset = 32, .stride = 8, .rois = &roi, .fields = &field, .field_count = 1};

void results_file_add(struct buffer *file, enum encoding encoding, enum message_type type,
                      uint32_t record_bytes, const struct buffer *pixels)
{
    struct wire_layout layout = {1, record_bytes, &section, 1};
    struct record_header *record = calloc(1, record_bytes);
    if (!record)
        abort();
    *record = (struct record_header){41, 1798187700123456, 2210123456, 1, 0};
    memcpy(record + 1, &(int64_t){61022}, sizeof(int64_t));
    if (pixels)
        memcpy((char *)record + record_bytes - pixels->size, pixels->data, pixels->size);

    struct message message = {type};
    if (type == MESSAGE_HELLO)
        message.hello = (struct hello){"a } in \"quotes\\", "cpu", "due", .layout = &layout};
    else if (type == MESSAGE_FRAME)
        message.frame = (struct frame_record){&layout, record};
    else
        message.gap = (struct gap){42, 3, CAUSE_RING_FULL};

    if (encoding != ENCODING_CSV)
        message_encode(&message, encoding, 7031, file);
    else if (type == MESSAGE_HELLO)
        csv_append_header(&layout, file);
    else if (type == MESSAGE_FRAME)
        csv_append_frame(message.frame, file);
    else
        csv_append_gap(message.gap, 1, file);
    free(record);
}

struct buffer results_file_run(enum encoding encoding, size_t frame_count)
{
    struct buffer file = {0};
    for (size_t i = 0; i <= frame_count; i++)
        results_file_add(&file, encoding, i == 0 ? MESSAGE_HELLO : MESSAGE_FRAME,
                         SMALL_RECORD_BYTES, NULL);
    return file;
}

bool results_file_is_open(const struct buffer *file, size_t start, size_t size,
                          enum encoding encoding)
{
    if (size == file->size || encoding == ENCODING_BINARY)
        return false;
    if (encoding == ENCODING_JSON)
        return size == file->size - 1;
    return file->data[start] != 's' && !memchr(file->data + size, ',', file->size - size);
}
