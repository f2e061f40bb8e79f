/* The C library's decoder, and all that a program can then ask of it. A stream must give the same
 * messages however it is cut up, and fields must lie where they can be read.
 *
 * The first byte says what the rest is: 'S' a stream, 'R' a recording, 'P' one from a pipe, 'A' an
 * address, 'U' datagrams, 'C' one connection after another. For the last two, each is behind its
 * length as a little-endian u16. */
#include <sanitizer/asan_interface.h>
#include <string.h>

#include "base/random.h"
#include "client/lib/client.h"
#include "test/fuzz/fuzz.h"

/* A hello of a few bytes may describe 65,536 ROIs. The first and the last are read. */
enum { ROIS_AT_EACH_END = 2 };

struct reader {
    struct roicast client;
    struct roicast_field *follower; /* It outlives the layouts. */
    uint64_t hash;                  /* Of all that was read. */
};

static void note(struct reader *reader, uint64_t value)
{
    reader->hash = random_next(&(uint64_t){reader->hash ^ value});
}

static void note_text(struct reader *reader, const char *text)
{
    note(reader, text ? strlen(text) : SIZE_MAX);
}

static void read_field(struct reader *reader, struct roicast_field *field)
{
    size_t length = roicast_field_length(field);
    const uint8_t *data = roicast_field_data(field);
    REQUIRE(roicast_field_is_array(field) || length <= 1);
    size_t product = roicast_field_type(field) == ROICAST_ABSENT ? 0 : 1;
    for (size_t axis = 0; axis < roicast_field_rank(field); axis++)
        product *= roicast_field_shape(field, axis);
    REQUIRE(product == length);
    note_text(reader, roicast_field_unit(field));
    REQUIRE(roicast_field_integer(field, length) == -1);
    if (!data)
        return;
    const struct decoder *decoder = &reader->client.decoder;
    size_t bytes = layout_element_bytes((enum roicast_type)roicast_field_type(field));
    REQUIRE((uintptr_t)data % bytes == 0 && data >= decoder->record + sizeof(struct record_header));
    REQUIRE(data + length * bytes <= decoder->record + decoder->layout->record_bytes);
    note(reader, (uint64_t)roicast_field_integer(field, 0));
    note(reader, roicast_field_real(field, length - 1) > 1);
}

static void read_rois(struct reader *reader)
{
    const struct roicast *client = &reader->client;
    size_t count = client->decoder.layout->roi_count;
    for (size_t i = 0; i < count; i++) {
        if (i == ROIS_AT_EACH_END)
            i = MAX(i, count - ROIS_AT_EACH_END);
        const char *roi = roicast_roi_name(client, i), *name;
        for (size_t j = 0; (name = roicast_field_name(client, roi, j)); j++) {
            struct roicast_field *field = roicast_field_create(client, roi, name);
            REQUIRE(field && roicast_field_type(field) != ROICAST_ABSENT);
            read_field(reader, field);
            roicast_field_destroy(field);
        }
    }
    REQUIRE(!roicast_roi_name(client, count));
}

static void read_message(struct reader *reader, enum roicast_kind kind)
{
    static const char *const members[] = {"type", "seq", "cause", "latency_us.total.p99",
                                          "hello.name"};
    struct roicast *client = &reader->client;
    note(reader, (uint64_t)kind);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        note(reader, (uint64_t)roicast_integer(client, members[i]));
        note(reader, roicast_real(client, members[i]) > 1);
        note_text(reader, roicast_text(client, members[i]));
    }
    note_text(reader, roicast_json(client));
    read_field(reader, reader->follower);
    if (kind == ROICAST_FRAME || kind == ROICAST_GAP)
        REQUIRE(roicast_integer(client, "seq") >= 0);
    if (kind == ROICAST_FRAME)
        read_rois(reader);
}

static void drain(struct reader *reader)
{
    struct roicast *client = &reader->client;
    for (enum roicast_kind kind;
         (kind = decoder_next(&client->decoder, &client->error)) != ROICAST_NOTHING;) {
        if (kind == ROICAST_DAMAGED)
            note_text(reader, roicast_error(client));
        else
            read_message(reader, kind);
    }
}

/* The room that is left is poisoned, or ASan would not see a read past the bytes. */
static void receive(struct reader *reader, const uint8_t *data, size_t size)
{
    struct decoder *decoder = &reader->client.decoder;
    const struct buffer *bytes = &decoder->framing.bytes;
    ASAN_UNPOISON_MEMORY_REGION(bytes->data, bytes->capacity);
    char *room = decoder_room(decoder);
    REQUIRE(room && size <= DECODER_ROOM_BYTES);
    memcpy(room, data, size);
    decoder_add(decoder, size);
    ASAN_POISON_MEMORY_REGION(room + size, bytes->capacity - bytes->size);
    drain(reader);
}

static void receive_each(struct reader *reader, const uint8_t *data, size_t size)
{
    for (size_t at = 2, length; at <= size; at += length + 2) {
        length = MIN(data[at - 2] + 256U * data[at - 1], size - at);
        receive(reader, data + at, length);
        if (!reader->client.decoder.has_datagrams)
            decoder_interrupt(&reader->client.decoder);
    }
}

/* A stream comes in pieces that start at `piece_bytes`, and grow. */
static uint64_t read_all(uint8_t mode, const uint8_t *data, size_t size, size_t piece_bytes)
{
    struct reader reader = {.client.decoder.has_datagrams = mode == 'U'};
    REQUIRE((reader.follower = roicast_field_create(&reader.client, "beam", "x")));
    reader.client.decoder.framing.is_recording = mode == 'R' || mode == 'P';
    reader.client.decoder.framing.looks_ahead = mode == 'R';
    if (mode != 'U' && mode != 'C') {
        for (size_t at = 0; at < size; at += piece_bytes, piece_bytes += 1 + piece_bytes / 4)
            receive(&reader, data + at, MIN(piece_bytes, size - at));
        decoder_end(&reader.client.decoder);
        drain(&reader);
    } else {
        receive_each(&reader, data, size);
    }
    roicast_field_destroy(reader.follower);
    decoder_free(&reader.client.decoder);
    return reader.hash;
}

static void read_address(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct url url;
    struct error err;
    if (!url_parse(text, &url, &err))
        REQUIRE(err.code == ERROR_USAGE);
    else if (url.transport != TRANSPORT_FILE)
        REQUIRE(url.address.host[0] && url.address.port[0] && strlen(url.interface) < IF_NAMESIZE);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    uint8_t mode = *data++;
    size--;
    if (mode == 'A')
        read_address(data, size);
    else if (mode == 'S')
        REQUIRE(read_all(mode, data, size, size) == read_all(mode, data, size, 1 + size % 16));
    else if (mode == 'R' || mode == 'P' || mode == 'U' || mode == 'C')
        read_all(mode, data, size, 1 + size % 16);
    return 0;
}
