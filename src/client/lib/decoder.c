#include "client/lib/decoder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "wire/message.h"

#define DAMAGED(err, ...) (error_format(err, ERROR_FAILURE, 0, __VA_ARGS__), ROICAST_DAMAGED)

/* UDP repeats hello each second. A stale hello is accepted after it was ignored this many times
 * with no message of the current run in between. */
enum { MOST_STALE_HELLOS_IN_A_ROW = 4 };

static const char *const type_names[] = {
    [ROICAST_HELLO] = "hello", [ROICAST_FRAME] = "frame",   [ROICAST_GAP] = "gap",
    [ROICAST_EVENT] = "event", [ROICAST_STATUS] = "status", [ROICAST_END] = "end"};

/* Without this limit, one datagram with a damaged `seq` would make all later ones seem late. */
enum { MOST_LATE_IN_A_ROW = 256 };

static uint64_t common_divisor(uint64_t first, uint64_t second)
{
    while (second > 0) {
        uint64_t rest = first % second;
        first = second;
        second = rest;
    }
    return first;
}

/* Whether this span was already delivered or reported as lost. */
static bool seq_tracker_is_late(struct seq_tracker *tracker, struct span span)
{
    return span.seq < tracker->next && tracker->late_count++ < MOST_LATE_IN_A_ROW;
}

/* Records a span, and returns the frames that are missing before it, from the first lost multiple
 * of `every` to the last. The count is 0 if none is missing. */
static struct span seq_tracker_advance(struct seq_tracker *tracker, struct span span, bool is_frame)
{
    if (is_frame)
        tracker->divisor = common_divisor(span.seq, tracker->divisor);
    /* `every` divides the divisor, so going by that in its place invents no loss. */
    uint64_t step = tracker->every > 0 ? tracker->every : tracker->divisor;

    /* An output may send gaps and no frames, and then the room between gaps is no loss. */
    struct span missing = {0};
    if (tracker->expects_frames && step > 0 && span.seq > tracker->next) {
        uint64_t first = (tracker->next + step - 1) / step * step;
        uint64_t last = (span.seq - 1) / step * step;
        missing = (struct span){first, first <= last ? last + 1 - first : 0};
    }
    tracker->expects_frames = tracker->expects_frames || is_frame;
    tracker->next = span.seq + span.count;
    tracker->late_count = 0;
    return missing;
}

static bool is_base64(const struct layout_field *field)
{
    return field->type == ROICAST_UINT8 || field->type == ROICAST_UINT16;
}

/* Bytes of 0xff are -1 as an integer, and NaN in both floating-point types. */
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
    int64_t whole;
    if (scan_null(scan))
        return;
    if (type == ROICAST_INT64)
        scan_integer(scan, (int64_t *)elements + index);
    else if (type == ROICAST_DOUBLE)
        scan_real(scan, (double *)elements + index);
    else if (type == ROICAST_FLOAT && scan_real(scan, &real))
        ((float *)elements)[index] = (float)real;
    else if (!scan_integer(scan, &whole) || whole < 0 || whole >> 8 * layout_element_bytes(type))
        scan->has_failed = true;
    else if (type == ROICAST_UINT8)
        ((uint8_t *)elements)[index] = (uint8_t)whole;
    else
        ((uint16_t *)elements)[index] = (uint16_t)whole;
}

static void read_field(struct scan *scan, const struct layout_field *field, uint8_t *elements)
{
    struct scan array = *scan;
    if (is_base64(field) && field->shape[0] > 0) {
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

/* Turns a JSON frame into the record that the binary encoding would have sent. Missing fields
 * become null, and unknown ones are skipped. Returns false if a value has the wrong type. */
static bool json_record_read(const struct layout *layout, struct scan frame, uint8_t *record)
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

static bool text_message_set(struct text_message *message, const char *json, size_t size,
                             struct error *err)
{
    buffer_clear(&message->json);
    buffer_clear(&message->strings);
    buffer_append(&message->json, json, size);
    return (!message->json.has_failed && buffer_reserve(&message->strings, size)) ||
           error_set(err, "there is no memory for a message of %zu bytes", size);
}

static void text_message_free(struct text_message *message)
{
    buffer_free(&message->json);
    buffer_free(&message->strings);
}

static bool is_same(const struct buffer *text, struct payload payload)
{
    return text->size == payload.size && memcmp(text->data, payload.bytes, payload.size) == 0;
}

static void forget_layout(struct decoder *decoder)
{
    layout_destroy(decoder->layout);
    free(decoder->record);
    free(decoder->incoming);
    text_message_free(&decoder->hello);
}

/* After a failure the layout before stays in force, since the caller holds its names. */
static bool adopt_layout(struct decoder *decoder, struct payload payload, struct error *err)
{
    struct layout *layout = layout_create(scan_start(payload.bytes, payload.size), err);
    uint8_t *record = layout ? memory_new(1, layout->record_bytes, "a frame", err) : NULL;
    uint8_t *incoming = record ? memory_new(1, layout->record_bytes, "a frame", err) : NULL;
    struct text_message hello = {0};
    if (!incoming || !text_message_set(&hello, payload.bytes, payload.size, err)) {
        layout_destroy(layout);
        free(record);
        free(incoming);
        text_message_free(&hello);
        return false;
    }
    forget_layout(decoder);
    decoder->layout = layout;
    decoder->record = record;
    decoder->incoming = incoming;
    decoder->hello = hello;
    decoder->has_frame = false;
    decoder->generation++;
    return true;
}

/* Over UDP: whether this hello arrived out of order, or comes from a second daemon. */
static bool is_stale_hello(struct decoder *decoder, uint32_t run, int64_t number)
{
    bool is_former =
        run == decoder->run ? number < decoder->layout->number : recent_has(&decoder->runs, run);
    return is_former && decoder->stale_count++ < MOST_STALE_HELLOS_IN_A_ROW;
}

static enum roicast_kind ignore_stale_hello(struct decoder *decoder, uint32_t run,
                                            struct error *err)
{
    if (run == decoder->run || decoder->has_reported_second_daemon)
        return ROICAST_NOTHING;
    decoder->has_reported_second_daemon = true;
    return DAMAGED(err, "a second daemon sends here; give each a port of its own");
}

static void begin_run(struct decoder *decoder, uint32_t run)
{
    /* A client that had frames before a restart expects the new run from seq 0. */
    bool expects_frames = decoder->tracker.expects_frames && !decoder->framing.is_recording;
    decoder->tracker = (struct seq_tracker){.expects_frames = expects_frames};
    decoder->run = run;
    decoder->has_reported_second_daemon = false;
    recent_add(&decoder->runs, run);
}

static enum roicast_kind take_hello(struct decoder *decoder, struct payload payload,
                                    struct error *err)
{
    struct scan json = scan_start(payload.bytes, payload.size);
    int64_t version, number = 0, every = 0;
    bool is_same_run = decoder->layout && decoder->run == payload.run;
    scan_integer_at(json, "layout", 0, UINT32_MAX, &number);
    if (decoder->has_datagrams && decoder->layout) {
        if (is_stale_hello(decoder, payload.run, number))
            return ignore_stale_hello(decoder, payload.run, err);
        decoder->stale_count = 0;
        if (is_same(&decoder->hello.json, payload))
            return ROICAST_NOTHING;
    }

    if (!scan_integer_at(json, "version", WIRE_VERSION, WIRE_VERSION, &version))
        return DAMAGED(err, "hello is not of version 1 of the protocol; update this client");
    if (!adopt_layout(decoder, payload, err)) {
        error_prepend(err, "hello cannot be used");
        return ROICAST_DAMAGED;
    }
    if (!is_same_run)
        begin_run(decoder, payload.run);
    scan_integer_at(json, "every", 1, UINT32_MAX, &every);
    decoder->tracker.every = (uint64_t)every;
    decoder->has_reported_no_hello = false;
    return ROICAST_HELLO;
}

/* A message whose hello has not come. Over UDP that is usual, and hello will be repeated. */
static enum roicast_kind take_without_hello(struct decoder *decoder, struct error *err)
{
    if (decoder->has_datagrams || decoder->has_reported_no_hello)
        return ROICAST_NOTHING;
    decoder->has_reported_no_hello = true;
    return DAMAGED(err, "messages come without the hello that describes them");
}

/* `kind` is a frame, a gap or the end. It is held back if a gap must come before it. */
static enum roicast_kind track_seq(struct decoder *decoder, enum roicast_kind kind,
                                   struct span span, struct error *err)
{
    decoder->stale_count = 0;
    if (decoder->has_datagrams && seq_tracker_is_late(&decoder->tracker, span))
        return ROICAST_NOTHING;
    const char *cause = decoder->has_datagrams     ? "network"
                        : decoder->was_interrupted ? "disconnected"
                                                   : "unknown";
    decoder->was_interrupted = false;
    struct span missing = seq_tracker_advance(&decoder->tracker, span, kind == ROICAST_FRAME);
    if (missing.count == 0)
        return kind;

    char json[160];
    int size = snprintf(json, sizeof json,
                        "{\"type\":\"gap\",\"run\":%" PRIu32 ",\"seq\":%" PRIu64
                        ",\"count\":%" PRIu64 ",\"cause\":\"%s\"}",
                        decoder->run, missing.seq, missing.count, cause);
    decoder->held = kind;
    return text_message_set(&decoder->found_gap, json, (size_t)size, err) ? ROICAST_GAP
                                                                          : ROICAST_DAMAGED;
}

static enum roicast_kind track_frame(struct decoder *decoder, struct error *err)
{
    uint64_t seq = ((const struct record_header *)decoder->incoming)->seq;
    return seq > MOST_SEQ ? DAMAGED(err, "a frame's seq is beyond any run")
                          : track_seq(decoder, ROICAST_FRAME, (struct span){seq, 1}, err);
}

static enum roicast_kind take_record(struct decoder *decoder, struct payload payload,
                                     struct error *err)
{
    struct record_header header;
    if (payload.size < sizeof header)
        return DAMAGED(err, "a frame is shorter than its header");
    memcpy(&header, payload.bytes, sizeof header);
    if (!decoder->layout || payload.run != decoder->run || header.layout != decoder->layout->number)
        return take_without_hello(decoder, err);
    if (payload.size != decoder->layout->record_bytes)
        return DAMAGED(err, "a frame has %zu bytes, and hello says %" PRIu32, payload.size,
                       decoder->layout->record_bytes);
    memcpy(decoder->incoming, payload.bytes, payload.size);
    return track_frame(decoder, err);
}

static enum roicast_kind take_json_frame(struct decoder *decoder, struct scan json,
                                         struct error *err)
{
    int64_t number = decoder->layout->number;
    if (!scan_integer_at(json, "layout", number, number, &number))
        return take_without_hello(decoder, err);
    return json_record_read(decoder->layout, json, decoder->incoming)
               ? track_frame(decoder, err)
               : DAMAGED(err, "a frame's values are not as hello describes them");
}

static enum roicast_kind take_gap(struct decoder *decoder, struct scan json, struct error *err)
{
    int64_t seq, count;
    if (!scan_integer_at(json, "seq", 0, MOST_SEQ, &seq) ||
        !scan_integer_at(json, "count", 1, MOST_SEQ, &count))
        return DAMAGED(err, "a gap has no valid seq and count");
    return track_seq(decoder, ROICAST_GAP, (struct span){(uint64_t)seq, (uint64_t)count}, err);
}

/* There were at least as many sequence numbers as measured frames. */
static enum roicast_kind take_end(struct decoder *decoder, struct scan json, struct error *err)
{
    int64_t frames;
    if (!scan_integer_at(json, "frames", 0, MOST_SEQ, &frames) ||
        (uint64_t)frames <= decoder->tracker.next)
        return ROICAST_END;
    return track_seq(decoder, ROICAST_END, (struct span){(uint64_t)frames, 0}, err);
}

/* JSON datagrams are not numbered. Events and ends are unique in a run, so compare their hashes. */
static bool is_duplicate(struct decoder *decoder, struct payload payload)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < payload.size; i++)
        hash = random_next(&(uint64_t){hash ^ (uint8_t)payload.bytes[i]});
    if (recent_has(&decoder->event_hashes, hash))
        return true;
    recent_add(&decoder->event_hashes, hash);
    return false;
}

static enum roicast_kind kind_of(struct scan json)
{
    char type[16];
    scan_string_at(json, "type", type, sizeof type);
    for (size_t kind = ROICAST_HELLO; kind < COUNT_OF(type_names); kind++) {
        if (strcmp(type, type_names[kind]) == 0)
            return (enum roicast_kind)kind;
    }
    return ROICAST_NOTHING;
}

static enum roicast_kind take_json(struct decoder *decoder, struct payload payload,
                                   struct error *err)
{
    while (payload.size > 0 &&
           (payload.bytes[payload.size - 1] == '\n' || payload.bytes[payload.size - 1] == '\r'))
        payload.size--;
    struct scan json = scan_start(payload.bytes, payload.size);
    if (!scan_is_valid(json))
        return DAMAGED(err, "a message is not valid JSON");
    enum roicast_kind kind = kind_of(json);
    if (kind == ROICAST_NOTHING)
        return kind;

    int64_t run;
    if (!scan_integer_at(json, "run", 0, UINT32_MAX, &run))
        return DAMAGED(err, "a message has no valid run");
    payload.run = (uint32_t)run;
    if (kind == ROICAST_HELLO)
        return take_hello(decoder, payload, err);
    if (!decoder->layout || payload.run != decoder->run)
        return take_without_hello(decoder, err);
    if (kind == ROICAST_FRAME)
        return take_json_frame(decoder, json, err);

    if (decoder->has_datagrams && (kind == ROICAST_EVENT || kind == ROICAST_END) &&
        is_duplicate(decoder, payload))
        return ROICAST_NOTHING;
    if (!text_message_set(&decoder->received, payload.bytes, payload.size, err))
        return ROICAST_DAMAGED;
    return kind == ROICAST_GAP   ? take_gap(decoder, json, err)
           : kind == ROICAST_END ? take_end(decoder, json, err)
                                 : kind;
}

static struct payload next_payload(struct decoder *decoder, struct error *err)
{
    struct buffer *bytes = &decoder->framing.bytes;
    if (!decoder->has_datagrams)
        return framing_next(&decoder->framing, err);
    size_t size = bytes->size;
    buffer_clear(bytes);
    return size > 0 ? pieces_add(&decoder->pieces, bytes->data, size, err)
                    : (struct payload){PAYLOAD_NONE};
}

static enum roicast_kind take_next(struct decoder *decoder, struct error *err)
{
    enum roicast_kind kind = decoder->held;
    decoder->held = ROICAST_NOTHING;
    while (kind == ROICAST_NOTHING) {
        struct payload payload = next_payload(decoder, err);
        if (payload.kind == PAYLOAD_NONE)
            break;
        kind = payload.kind == PAYLOAD_JSON      ? take_json(decoder, payload, err)
               : payload.kind == PAYLOAD_RECORD  ? take_record(decoder, payload, err)
               : payload.kind == PAYLOAD_DAMAGED ? ROICAST_DAMAGED
                                                 : ROICAST_NOTHING;
    }
    return kind;
}

enum roicast_kind decoder_next(struct decoder *decoder, struct error *err)
{
    enum roicast_kind kind = decoder->kind = take_next(decoder, err);
    if (kind == ROICAST_FRAME) {
        uint8_t *previous = decoder->record;
        decoder->record = decoder->incoming;
        decoder->incoming = previous;
        decoder->has_frame = true;
    }
    bool has_text = kind != ROICAST_NOTHING && kind != ROICAST_FRAME && kind != ROICAST_DAMAGED;
    decoder->message = !has_text                          ? NULL
                       : kind == ROICAST_HELLO            ? &decoder->hello
                       : decoder->held != ROICAST_NOTHING ? &decoder->found_gap
                                                          : &decoder->received;
    return kind;
}

char *decoder_room(struct decoder *decoder)
{
    framing_compact(&decoder->framing);
    decoder->framing.bytes.has_failed = false;
    return buffer_reserve(&decoder->framing.bytes, DECODER_ROOM_BYTES);
}

void decoder_add(struct decoder *decoder, size_t size)
{
    decoder->framing.bytes.size += size;
}

void decoder_end(struct decoder *decoder)
{
    decoder->framing.has_ended = true;
}

void decoder_interrupt(struct decoder *decoder)
{
    framing_free(&decoder->framing);
    decoder->was_interrupted = true;
}

void decoder_free(struct decoder *decoder)
{
    framing_free(&decoder->framing);
    pieces_free(&decoder->pieces);
    forget_layout(decoder);
    text_message_free(&decoder->received);
    text_message_free(&decoder->found_gap);
}
