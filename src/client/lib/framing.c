#include "client/lib/framing.h"

#include <string.h>

#include "wire/message.h"

#define MAGIC "ROIC"
#define JSON_HEADER MAGIC "\1\1"
#define HELLO "{\"type\":\"hello\""
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NOT_OURS "this is not what roicastd sends with encoding = json or binary"

enum { MAGIC_BYTES = sizeof MAGIC - 1, KIND_JSON = 1, KIND_RECORD = 2 };
enum { HELLO_BYTES = sizeof HELLO - 1, RUN_START_BYTES = WIRE_HEADER_BYTES + HELLO_BYTES };

struct header {
    char magic[MAGIC_BYTES];
    uint8_t version, kind, zero[2];
    uint32_t payload_bytes, run;
};
_Static_assert(sizeof(struct header) == WIRE_HEADER_BYTES, "the header has no padding");

static struct parcel damaged(struct error *err, const char *reason)
{
    error_set(err, "%s", reason);
    return (struct parcel){PARCEL_DAMAGED};
}

static struct parcel read_binary(const char *bytes, size_t size, struct error *err)
{
    struct header header;
    if (memcmp(bytes, MAGIC, MIN(size, MAGIC_BYTES)) != 0)
        return damaged(err, NOT_OURS);
    if (size < sizeof header)
        return (struct parcel){PARCEL_NONE};
    memcpy(&header, bytes, sizeof header);
    if (header.version != WIRE_VERSION)
        return damaged(err, "a message is not of version 1 of the protocol; update this client");
    if (header.payload_bytes >
        (header.kind == KIND_RECORD ? WIRE_MAX_RECORD_BYTES : FRAMING_MOST_BYTES))
        return damaged(err, "a message passes the limit of 32 MiB a frame, or 256 MiB");
    if (size - sizeof header < header.payload_bytes)
        return (struct parcel){PARCEL_NONE};

    enum parcel_kind kind = header.kind == KIND_JSON     ? PARCEL_JSON
                            : header.kind == KIND_RECORD ? PARCEL_RECORD
                                                         : PARCEL_UNKNOWN;
    return (struct parcel){kind, bytes + sizeof header, header.payload_bytes, header.run};
}

struct parcel framing_unwrap(const char *bytes, size_t size, struct error *err)
{
    if (size > 0 && bytes[0] == '{')
        return (struct parcel){PARCEL_JSON, bytes, size};
    struct parcel parcel = read_binary(bytes, size, err);
    if (parcel.kind == PARCEL_DAMAGED || parcel.size + WIRE_HEADER_BYTES == size)
        return parcel;
    return damaged(err, "a message is not as long as its header says");
}

static struct parcel read_line(struct framing *framing, const char *bytes, size_t size,
                               struct error *err)
{
    const char *end = memchr(bytes + framing->searched, '\n', size - framing->searched);
    if (end || framing->has_ended)
        return (struct parcel){PARCEL_JSON, bytes, end ? (size_t)(end - bytes) : size};
    framing->searched = size;
    return size > FRAMING_MOST_BYTES ? damaged(err, "a line passes the limit of 256 MiB")
                                     : (struct parcel){PARCEL_NONE};
}

/* Goes to where a message may begin. False if more bytes are needed. */
static bool find_footing(struct framing *framing)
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
static size_t find_tear(const char *bytes, size_t size, size_t length)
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

/* Moves past `parcel`, which is that of the first message and seems whole. */
static struct parcel take(struct framing *framing, struct parcel parcel, struct error *err)
{
    const char *first = framing->bytes.data + framing->start;
    size_t size = framing->bytes.size - framing->start;
    size_t length = (size_t)(parcel.bytes - first) + parcel.size;
    if (framing->looks_ahead && !framing->has_ended && size < length + RUN_START_BYTES)
        return (struct parcel){PARCEL_NONE};

    size_t tear = framing->is_recording ? find_tear(first, size, length) : 0;
    framing->start += tear > 0 ? tear : length;
    framing->searched = tear > 0 && *first == '{' ? length - tear : 0;
    return tear > 0 ? damaged(err, "a message is cut short by the next run") : parcel;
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

struct parcel framing_next(struct framing *framing, struct error *err)
{
    const char *bytes = framing->bytes.data;
    if (!skip_mark(framing) || (framing->is_lost && !find_footing(framing)))
        return (struct parcel){PARCEL_NONE};
    framing->is_lost = false;
    while (framing->start < framing->bytes.size &&
           (bytes[framing->start] == '\n' || bytes[framing->start] == '\r'))
        framing->start++;
    size_t size = framing->bytes.size - framing->start;
    if (size == 0)
        return (struct parcel){PARCEL_NONE};

    const char *first = bytes + framing->start;
    struct parcel parcel =
        *first == '{' ? read_line(framing, first, size, err) : read_binary(first, size, err);
    if (parcel.kind == PARCEL_NONE && framing->has_ended)
        parcel = damaged(err, "the last message is cut short");
    if (parcel.kind == PARCEL_NONE)
        return parcel;
    if (parcel.kind != PARCEL_DAMAGED)
        return take(framing, parcel, err);

    unsigned long long position = framing->dropped + framing->start;
    if (framing->is_recording && position > 0)
        error_prepend(err, "at byte %llu", position);
    framing->is_lost = true;
    framing->start++;
    framing->searched = 0;
    return parcel;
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
