#include "client/lib/framing.h"

#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "wire/message.h"
#include "wire/piece.h"

#define MAGIC "ROIC"
#define JSON_HEADER MAGIC "\1\1"
#define HELLO "{\"type\":\"hello\""
#define NOT_OURS "this is not what roicastd sends with encoding = json or binary"

enum { MAGIC_BYTES = sizeof MAGIC - 1, KIND_JSON = 1, KIND_RECORD = 2 };
enum { HELLO_BYTES = sizeof HELLO - 1, RUN_START_BYTES = WIRE_HEADER_BYTES + HELLO_BYTES };

struct header {
    char magic[MAGIC_BYTES];
    uint8_t version, kind, zero[2];
    uint32_t payload_bytes, run;
};
_Static_assert(sizeof(struct header) == WIRE_HEADER_BYTES, "the header has no padding");

static struct payload damaged(struct error *err, const char *reason)
{
    error_set(err, "%s", reason);
    return (struct payload){PAYLOAD_DAMAGED};
}

static struct payload read_binary(const char *bytes, size_t size, struct error *err)
{
    struct header header;
    if (memcmp(bytes, MAGIC, MIN(size, MAGIC_BYTES)) != 0)
        return damaged(err, NOT_OURS);
    if (size < sizeof header)
        return (struct payload){PAYLOAD_NONE};
    memcpy(&header, bytes, sizeof header);
    if (header.version != WIRE_VERSION)
        return damaged(err, "a message is not of version 1 of the protocol; update this client");
    if (header.payload_bytes >
        (header.kind == KIND_RECORD ? WIRE_MAX_RECORD_BYTES : FRAMING_MOST_BYTES))
        return damaged(err, "a message passes the limit of 32 MiB a frame, or 256 MiB");
    if (size - sizeof header < header.payload_bytes)
        return (struct payload){PAYLOAD_NONE};

    enum payload_kind kind = header.kind == KIND_JSON     ? PAYLOAD_JSON
                             : header.kind == KIND_RECORD ? PAYLOAD_RECORD
                                                          : PAYLOAD_UNKNOWN;
    return (struct payload){kind, bytes + sizeof header, header.payload_bytes, header.run};
}

/* For bytes that must be exactly one message. */
static struct payload unwrap_message(const char *bytes, size_t size, struct error *err)
{
    if (size > 0 && bytes[0] == '{')
        return (struct payload){PAYLOAD_JSON, bytes, size};
    struct payload payload = read_binary(bytes, size, err);
    if (payload.kind == PAYLOAD_DAMAGED || payload.size + WIRE_HEADER_BYTES == size)
        return payload;
    return damaged(err, "a message is not as long as its header says");
}

static struct payload read_line(struct framing *framing, const char *bytes, size_t size,
                                struct error *err)
{
    const char *end = memchr(bytes + framing->searched, '\n', size - framing->searched);
    if (end || framing->has_ended)
        return (struct payload){PAYLOAD_JSON, bytes, end ? (size_t)(end - bytes) : size};
    framing->searched = size;
    return size > FRAMING_MOST_BYTES ? damaged(err, "a line passes the limit of 256 MiB")
                                     : (struct payload){PAYLOAD_NONE};
}

/* Goes to where a message may begin. False if more bytes are needed. */
static bool resynchronize(struct framing *framing)
{
    const char *bytes = framing->bytes.data;
    for (; framing->start + HELLO_BYTES <= framing->bytes.size; framing->start++) {
        const char *at = bytes + framing->start;
        if (memcmp(at, MAGIC, MAGIC_BYTES) == 0 || memcmp(at, "\n{", 2) == 0 ||
            memcmp(at, HELLO, HELLO_BYTES) == 0)
            return true;
    }
    return false;
}

/* Where another run begins inside the message that takes the first `length` bytes, or 0. */
static size_t find_next_run(const char *bytes, size_t size, size_t length)
{
    const char *end = bytes + MIN(size, length + RUN_START_BYTES);
    for (const char *at = bytes + 1; (at = memmem(at, (size_t)(end - at), HELLO, HELLO_BYTES));
         at++) {
        size_t start = (size_t)(at - bytes);
        if (start >= WIRE_HEADER_BYTES &&
            memcmp(at - WIRE_HEADER_BYTES, JSON_HEADER, strlen(JSON_HEADER)) == 0)
            start -= WIRE_HEADER_BYTES;
        if (start > 0)
            return start < length ? start : 0;
    }
    return 0;
}

/* Moves past `payload`, which is that of the first message and seems whole. */
static struct payload take(struct framing *framing, struct payload payload, struct error *err)
{
    const char *first = framing->bytes.data + framing->start;
    size_t size = framing->bytes.size - framing->start;
    size_t length = (size_t)(payload.bytes - first) + payload.size;
    if (framing->looks_ahead && !framing->has_ended && size < length + RUN_START_BYTES)
        return (struct payload){PAYLOAD_NONE};

    size_t tear = framing->is_recording ? find_next_run(first, size, length) : 0;
    framing->start += tear > 0 ? tear : length;
    framing->searched = tear > 0 && *first == '{' ? length - tear : 0;
    return tear > 0 ? damaged(err, "a message is cut short by the next run") : payload;
}

/* An editor may put one before a recording. False if more bytes are needed to tell. */
static bool skip_mark(struct framing *framing)
{
    size_t size = MIN(framing->bytes.size, strlen(BYTE_ORDER_MARK));
    if (!framing->is_recording || framing->dropped + framing->start > 0 || size == 0 ||
        memcmp(framing->bytes.data, BYTE_ORDER_MARK, size) != 0)
        return true;
    if (size == strlen(BYTE_ORDER_MARK))
        framing->start = size;
    return framing->start > 0 || framing->has_ended;
}

struct payload framing_next(struct framing *framing, struct error *err)
{
    const char *bytes = framing->bytes.data;
    if (!skip_mark(framing) || (framing->is_lost && !resynchronize(framing)))
        return (struct payload){PAYLOAD_NONE};
    framing->is_lost = false;
    while (framing->start < framing->bytes.size &&
           (bytes[framing->start] == '\n' || bytes[framing->start] == '\r'))
        framing->start++;
    size_t size = framing->bytes.size - framing->start;
    if (size == 0)
        return (struct payload){PAYLOAD_NONE};

    const char *first = bytes + framing->start;
    struct payload payload =
        *first == '{' ? read_line(framing, first, size, err) : read_binary(first, size, err);
    if (payload.kind == PAYLOAD_NONE && framing->has_ended)
        payload = damaged(err, "the last message is cut short");
    if (payload.kind == PAYLOAD_NONE)
        return payload;
    if (payload.kind != PAYLOAD_DAMAGED)
        return take(framing, payload, err);

    unsigned long long position = framing->dropped + framing->start;
    if (framing->is_recording && position > 0)
        error_prepend(err, "at byte %llu", position);
    framing->is_lost = true;
    framing->start++;
    framing->searched = 0;
    return payload;
}

void framing_compact(struct framing *framing)
{
    if (framing->start == 0)
        return;
    framing->dropped += framing->start;
    framing->bytes.size -= framing->start;
    memmove(framing->bytes.data, framing->bytes.data + framing->start, framing->bytes.size);
    framing->start = 0;
}

void framing_free(struct framing *framing)
{
    buffer_free(&framing->bytes);
    *framing = (struct framing){0};
}

struct place {
    uint32_t offset, size; /* No piece is empty, so a size of 0 has not arrived. */
};

static void release(struct pieces *pieces, struct assembly *assembly)
{
    pieces->held_bytes -= assembly->bytes.size;
    free(assembly->places);
    buffer_free(&assembly->bytes);
    *assembly = (struct assembly){0};
}

void pieces_free(struct pieces *pieces)
{
    for (size_t i = 0; i < PIECES_MOST_MESSAGES; i++)
        release(pieces, &pieces->assemblies[i]);
    buffer_free(&pieces->whole);
}

static struct payload finish(struct pieces *pieces, uint64_t name, const char *bytes, size_t size,
                             struct error *err)
{
    recent_add(&pieces->finished, name);
    return unwrap_message(bytes, size, err);
}

/* The oldest of those that are `least_age` or younger. There must be one. */
static struct assembly *oldest(struct pieces *pieces, uint64_t least_age)
{
    struct assembly *found = pieces->assemblies;
    for (size_t i = 1; i < PIECES_MOST_MESSAGES; i++) {
        struct assembly *other = &pieces->assemblies[i];
        if (other->age >= least_age && (found->age < least_age || other->age < found->age))
            found = other;
    }
    return found;
}

/* Its `places` are NULL without memory. */
static struct assembly *find_or_begin(struct pieces *pieces, uint64_t name, uint32_t piece_count)
{
    for (size_t i = 0; i < PIECES_MOST_MESSAGES; i++) {
        if (pieces->assemblies[i].age > 0 && pieces->assemblies[i].name == name)
            return &pieces->assemblies[i];
    }
    struct assembly *assembly = oldest(pieces, 0);
    release(pieces, assembly);
    *assembly = (struct assembly){name, ++pieces->begun_count, piece_count,
                                  .places = calloc(piece_count, sizeof(struct place))};
    return assembly;
}

static struct payload give_up(struct pieces *pieces, struct assembly *assembly, const char *reason,
                              struct error *err)
{
    release(pieces, assembly);
    error_set(err, "%s", reason);
    return (struct payload){PAYLOAD_DAMAGED};
}

static struct payload join(struct pieces *pieces, struct assembly *assembly, struct error *err)
{
    uint64_t name = assembly->name;
    buffer_clear(&pieces->whole);
    for (size_t i = 0; i < assembly->piece_count; i++)
        buffer_append(&pieces->whole, assembly->bytes.data + assembly->places[i].offset,
                      assembly->places[i].size);
    if (pieces->whole.has_failed)
        return give_up(pieces, assembly, "there is no memory for a message", err);
    release(pieces, assembly);
    return finish(pieces, name, pieces->whole.data, pieces->whole.size, err);
}

static struct payload keep(struct pieces *pieces, struct assembly *assembly, uint32_t piece,
                           const char *slice, size_t size, struct error *err)
{
    if (assembly->places[piece].size > 0)
        return (struct payload){PAYLOAD_NONE};
    while (pieces->held_bytes + size > PIECES_MOST_BYTES) {
        struct assembly *victim = oldest(pieces, 1);
        if (victim == assembly)
            return give_up(pieces, assembly, "unfinished messages pass the limit of 64 MiB", err);
        release(pieces, victim);
    }

    assembly->places[piece] = (struct place){(uint32_t)assembly->bytes.size, (uint32_t)size};
    buffer_append(&assembly->bytes, slice, size);
    if (assembly->bytes.has_failed)
        return give_up(pieces, assembly, "there is no memory for a message", err);
    pieces->held_bytes += size;
    return ++assembly->arrived_count == assembly->piece_count ? join(pieces, assembly, err)
                                                              : (struct payload){PAYLOAD_NONE};
}

struct payload pieces_add(struct pieces *pieces, const char *datagram, size_t size,
                          struct error *err)
{
    struct piece_header header;
    if (size <= sizeof header || memcmp(datagram, "ROIP", sizeof header.magic) != 0)
        return unwrap_message(datagram, size, err);
    memcpy(&header, datagram, sizeof header);
    if (header.piece >= header.pieces) {
        error_set(err, "a piece's number is beyond its message");
        return (struct payload){PAYLOAD_DAMAGED};
    }

    uint64_t name = (uint64_t)header.run << 32 | header.message;
    const char *slice = datagram + sizeof header;
    if (recent_has(&pieces->finished, name))
        return (struct payload){PAYLOAD_NONE};
    if (header.pieces == 1)
        return finish(pieces, name, slice, size - sizeof header, err);

    struct assembly *assembly = find_or_begin(pieces, name, header.pieces);
    if (!assembly->places)
        return give_up(pieces, assembly, "there is no memory for a message", err);
    if (assembly->piece_count != header.pieces)
        return give_up(pieces, assembly, "the pieces of a message disagree on their number", err);
    return keep(pieces, assembly, header.piece, slice, size - sizeof header, err);
}
