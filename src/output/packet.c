#include "output/packet.h"

#include <stdlib.h>
#include <string.h>

#include "wire/csv.h"

static void encode_row(struct encoder *encoder, const struct message *message)
{
    if (message->type == MESSAGE_HELLO) {
        encoder->cell_count = csv_count_cells(message->hello.layout);
        csv_append_header(message->hello.layout, &encoder->scratch);
    } else if (message->type == MESSAGE_FRAME) {
        csv_append_frame(message->frame, &encoder->scratch);
    } else {
        csv_append_gap(message->gap, encoder->cell_count, &encoder->scratch);
    }
}

void encoder_free(struct encoder *encoder)
{
    buffer_free(&encoder->scratch);
    free(encoder->spare);
    encoder->spare = NULL;
}

/* Frames in text vary in length, so a frame gets some slack for those that reuse its packet. */
static struct packet *allocate(struct encoder *encoder, enum message_type type, size_t size)
{
    struct packet *packet = NULL;
    size_t capacity = size;
    if (type == MESSAGE_FRAME) {
        packet = encoder->spare;
        encoder->spare = NULL;
        capacity += MIN(size / 4, 64 * KIB);
    }
    if (packet && packet->capacity >= size && packet->capacity <= 2 * size) {
        capacity = packet->capacity;
    } else {
        free(packet);
        packet = malloc(sizeof *packet + capacity);
    }
    if (!packet)
        return NULL;
    *packet = (struct packet){.references = 1,
                              .type = type,
                              .cell_count = encoder->cell_count,
                              .encoder = encoder,
                              .size = size,
                              .capacity = capacity};
    *encoder->memory_bytes += size;
    return packet;
}

struct packet *packet_encode(struct encoder *encoder, const struct message *message)
{
    struct buffer *encoded = &encoder->scratch;
    buffer_clear(encoded);
    if (encoder->encoding == ENCODING_CSV)
        encode_row(encoder, message);
    else
        message_encode(message, encoder->encoding, encoder->run, encoded);
    struct packet *packet =
        encoded->has_failed ? NULL : allocate(encoder, message->type, encoded->size);
    if (!packet)
        return NULL;

    if (message->type == MESSAGE_GAP)
        packet->span = message->gap;
    else if (message->type == MESSAGE_FRAME)
        packet->span = (struct gap){.seq = message->frame.header->seq, .count = 1};
    else if (message->type == MESSAGE_HELLO)
        packet->is_new_layout = !message->hello.has_same_rois;
    memcpy(packet->bytes, encoded->data, encoded->size);
    return packet;
}

struct packet *packet_hold(struct packet *packet)
{
    packet->references++;
    return packet;
}

void packet_release(struct packet *packet)
{
    while (packet && --packet->references == 0) {
        struct packet *shorter = packet->shorter;
        struct encoder *encoder = packet->encoder;
        *encoder->memory_bytes -= packet->size;
        if (packet->type == MESSAGE_FRAME && !encoder->spare)
            encoder->spare = packet;
        else
            free(packet);
        packet = shorter;
    }
}

void packet_replace(struct packet **place, struct packet *packet)
{
    struct packet *before = *place;
    *place = packet_hold(packet);
    packet_release(before);
}
