#include "client/lib/decoder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "client/lib/json_record.h"
#include "wire/message.h"

#define DAMAGED(err, ...) (error_format(err, ERROR_FAILURE, 0, __VA_ARGS__), ROICAST_DAMAGED)

/* UDP repeats a hello each second. One that was passed over this often, with no sign of life from
 * the one in force, takes its place. */
enum { MOST_RIVALS_IN_A_ROW = 4 };

static const char *const type_names[] = {
    [ROICAST_HELLO] = "hello", [ROICAST_FRAME] = "frame",   [ROICAST_GAP] = "gap",
    [ROICAST_EVENT] = "event", [ROICAST_STATUS] = "status", [ROICAST_END] = "end"};

static bool note_set(struct note *note, const char *json, size_t size, struct error *err)
{
    buffer_clear(&note->json);
    buffer_clear(&note->strings);
    buffer_append(&note->json, json, size);
    return (!note->json.has_failed && buffer_reserve(&note->strings, size)) ||
           error_set(err, "there is no memory for a message of %zu bytes", size);
}

static void note_free(struct note *note)
{
    buffer_free(&note->json);
    buffer_free(&note->strings);
}

static bool is_same(const struct buffer *text, struct parcel parcel)
{
    return text->size == parcel.size && memcmp(text->data, parcel.bytes, parcel.size) == 0;
}

static void forget_layout(struct decoder *decoder)
{
    layout_destroy(decoder->layout);
    free(decoder->record);
    free(decoder->incoming);
    note_free(&decoder->hello);
}

/* After a failure the layout before stays in force, since the caller holds its names. */
static bool adopt_layout(struct decoder *decoder, struct parcel parcel, struct error *err)
{
    struct layout *layout = layout_create(scan_start(parcel.bytes, parcel.size), err);
    uint8_t *record = layout ? memory_new(1, layout->record_bytes, "a frame", err) : NULL;
    uint8_t *incoming = record ? memory_new(1, layout->record_bytes, "a frame", err) : NULL;
    struct note hello = {0};
    if (!incoming || !note_set(&hello, parcel.bytes, parcel.size, err)) {
        layout_destroy(layout);
        free(record);
        free(incoming);
        note_free(&hello);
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

/* Over UDP: a hello that was overtaken, or is that of a second daemon. */
static bool is_rival(struct decoder *decoder, uint32_t run, int64_t number)
{
    bool is_former =
        run == decoder->run ? number < decoder->layout->number : recent_has(&decoder->runs, run);
    return is_former && decoder->rival_count++ < MOST_RIVALS_IN_A_ROW;
}

static enum roicast_kind take_rival(struct decoder *decoder, uint32_t run, struct error *err)
{
    if (run == decoder->run || decoder->has_reported_rival)
        return ROICAST_NOTHING;
    decoder->has_reported_rival = true;
    return DAMAGED(err, "a second daemon sends here; give each a port of its own");
}

static void begin_run(struct decoder *decoder, uint32_t run)
{
    /* Who had frames before a restart has missed all of the new run that does not come. */
    bool expects_frames = decoder->sequence.expects_frames && !decoder->framing.is_recording;
    decoder->sequence = (struct sequence){.expects_frames = expects_frames};
    decoder->run = run;
    decoder->has_reported_rival = false;
    recent_add(&decoder->runs, run);
}

static enum roicast_kind take_hello(struct decoder *decoder, struct parcel parcel,
                                    struct error *err)
{
    struct scan json = scan_start(parcel.bytes, parcel.size);
    int64_t version, number = 0, every = 0;
    bool is_same_run = decoder->layout && decoder->run == parcel.run;
    scan_integer_at(json, "layout", 0, UINT32_MAX, &number);
    if (decoder->has_datagrams && decoder->layout) {
        if (is_rival(decoder, parcel.run, number))
            return take_rival(decoder, parcel.run, err);
        decoder->rival_count = 0;
        if (is_same(&decoder->hello.json, parcel))
            return ROICAST_NOTHING;
    }

    if (!scan_integer_at(json, "version", WIRE_VERSION, WIRE_VERSION, &version))
        return DAMAGED(err, "hello is not of version 1 of the protocol; update this client");
    if (!adopt_layout(decoder, parcel, err)) {
        error_prepend(err, "hello cannot be used");
        return ROICAST_DAMAGED;
    }
    if (!is_same_run)
        begin_run(decoder, parcel.run);
    scan_integer_at(json, "every", 1, UINT32_MAX, &every);
    decoder->sequence.every = (uint64_t)every;
    decoder->has_reported_strays = false;
    return ROICAST_HELLO;
}

/* A message whose hello has not come. Over UDP that is usual, and hello will be repeated. */
static enum roicast_kind take_stray(struct decoder *decoder, struct error *err)
{
    if (decoder->has_datagrams || decoder->has_reported_strays)
        return ROICAST_NOTHING;
    decoder->has_reported_strays = true;
    return DAMAGED(err, "messages come without the hello that describes them");
}

/* `kind` is a frame, a gap or the end. It is held back if a gap must come before it. */
static enum roicast_kind account(struct decoder *decoder, enum roicast_kind kind, struct span span,
                                 struct error *err)
{
    decoder->rival_count = 0;
    if (decoder->has_datagrams && sequence_is_late(&decoder->sequence, span))
        return ROICAST_NOTHING;
    const char *cause = decoder->has_datagrams     ? "network"
                        : decoder->was_interrupted ? "disconnected"
                                                   : "unknown";
    decoder->was_interrupted = false;
    struct span missing = sequence_advance(&decoder->sequence, span, kind == ROICAST_FRAME);
    if (missing.count == 0)
        return kind;

    char json[160];
    int size = snprintf(json, sizeof json,
                        "{\"type\":\"gap\",\"run\":%" PRIu32 ",\"seq\":%" PRIu64
                        ",\"count\":%" PRIu64 ",\"cause\":\"%s\"}",
                        decoder->run, missing.seq, missing.count, cause);
    decoder->held = kind;
    return note_set(&decoder->found_gap, json, (size_t)size, err) ? ROICAST_GAP : ROICAST_DAMAGED;
}

static enum roicast_kind account_frame(struct decoder *decoder, struct error *err)
{
    uint64_t seq = ((const struct record_header *)decoder->incoming)->seq;
    return seq > SEQUENCE_MOST ? DAMAGED(err, "a frame's seq is beyond any run")
                               : account(decoder, ROICAST_FRAME, (struct span){seq, 1}, err);
}

static enum roicast_kind take_record(struct decoder *decoder, struct parcel parcel,
                                     struct error *err)
{
    struct record_header header;
    if (parcel.size < sizeof header)
        return DAMAGED(err, "a frame is shorter than its header");
    memcpy(&header, parcel.bytes, sizeof header);
    if (!decoder->layout || parcel.run != decoder->run || header.layout != decoder->layout->number)
        return take_stray(decoder, err);
    if (parcel.size != decoder->layout->record_bytes)
        return DAMAGED(err, "a frame has %zu bytes, and hello says %" PRIu32, parcel.size,
                       decoder->layout->record_bytes);
    memcpy(decoder->incoming, parcel.bytes, parcel.size);
    return account_frame(decoder, err);
}

static enum roicast_kind take_json_frame(struct decoder *decoder, struct scan json,
                                         struct error *err)
{
    int64_t number = decoder->layout->number;
    if (!scan_integer_at(json, "layout", number, number, &number))
        return take_stray(decoder, err);
    return json_record_read(decoder->layout, json, decoder->incoming)
               ? account_frame(decoder, err)
               : DAMAGED(err, "a frame's values are not as hello describes them");
}

static enum roicast_kind take_gap(struct decoder *decoder, struct scan json, struct error *err)
{
    int64_t seq, count;
    if (!scan_integer_at(json, "seq", 0, SEQUENCE_MOST, &seq) ||
        !scan_integer_at(json, "count", 1, SEQUENCE_MOST, &count))
        return DAMAGED(err, "a gap has no valid seq and count");
    return account(decoder, ROICAST_GAP, (struct span){(uint64_t)seq, (uint64_t)count}, err);
}

/* There were at least as many sequence numbers as measured frames. */
static enum roicast_kind take_end(struct decoder *decoder, struct scan json, struct error *err)
{
    int64_t frames;
    if (!scan_integer_at(json, "frames", 0, SEQUENCE_MOST, &frames) ||
        (uint64_t)frames <= decoder->sequence.next)
        return ROICAST_END;
    return account(decoder, ROICAST_END, (struct span){(uint64_t)frames, 0}, err);
}

/* A JSON datagram has no number, but no two events or ends of a run are alike. */
static bool is_doubled(struct decoder *decoder, struct parcel parcel)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < parcel.size; i++)
        hash = random_next(&(uint64_t){hash ^ (uint8_t)parcel.bytes[i]});
    if (recent_has(&decoder->news, hash))
        return true;
    recent_add(&decoder->news, hash);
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

static enum roicast_kind take_json(struct decoder *decoder, struct parcel parcel, struct error *err)
{
    while (parcel.size > 0 &&
           (parcel.bytes[parcel.size - 1] == '\n' || parcel.bytes[parcel.size - 1] == '\r'))
        parcel.size--;
    struct scan json = scan_start(parcel.bytes, parcel.size);
    if (!scan_is_valid(json))
        return DAMAGED(err, "a message is not valid JSON");
    enum roicast_kind kind = kind_of(json);
    if (kind == ROICAST_NOTHING)
        return kind;

    int64_t run;
    if (!scan_integer_at(json, "run", 0, UINT32_MAX, &run))
        return DAMAGED(err, "a message has no valid run");
    parcel.run = (uint32_t)run;
    if (kind == ROICAST_HELLO)
        return take_hello(decoder, parcel, err);
    if (!decoder->layout || parcel.run != decoder->run)
        return take_stray(decoder, err);
    if (kind == ROICAST_FRAME)
        return take_json_frame(decoder, json, err);

    if (decoder->has_datagrams && (kind == ROICAST_EVENT || kind == ROICAST_END) &&
        is_doubled(decoder, parcel))
        return ROICAST_NOTHING;
    if (!note_set(&decoder->received, parcel.bytes, parcel.size, err))
        return ROICAST_DAMAGED;
    return kind == ROICAST_GAP   ? take_gap(decoder, json, err)
           : kind == ROICAST_END ? take_end(decoder, json, err)
                                 : kind;
}

static struct parcel next_parcel(struct decoder *decoder, struct error *err)
{
    struct buffer *bytes = &decoder->framing.bytes;
    if (!decoder->has_datagrams)
        return framing_next(&decoder->framing, err);
    size_t size = bytes->size;
    buffer_clear(bytes);
    return size > 0 ? pieces_add(&decoder->pieces, bytes->data, size, err)
                    : (struct parcel){PARCEL_NONE};
}

static enum roicast_kind take_next(struct decoder *decoder, struct error *err)
{
    enum roicast_kind kind = decoder->held;
    decoder->held = ROICAST_NOTHING;
    while (kind == ROICAST_NOTHING) {
        struct parcel parcel = next_parcel(decoder, err);
        if (parcel.kind == PARCEL_NONE)
            break;
        kind = parcel.kind == PARCEL_JSON      ? take_json(decoder, parcel, err)
               : parcel.kind == PARCEL_RECORD  ? take_record(decoder, parcel, err)
               : parcel.kind == PARCEL_DAMAGED ? ROICAST_DAMAGED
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
    decoder->note = !has_text                          ? NULL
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
    note_free(&decoder->received);
    note_free(&decoder->found_gap);
}
